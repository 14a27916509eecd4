package main

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"github.com/fempde/fempde/internal/output"
)

func entries() []entry {
	const degrees = " --vary mesh.degree=1,2,3,4 --quantity exact_errors.velocity"
	velocity := orders("frames.0.exact_errors.velocity", 0.15, 1, 2, 3, 4)
	return append([]entry{{
		name: "grid", title: "Transport: degrees 1 to 4 on a grid",
		about:   "Elements of degree p give the velocity to order p in L²(ρ).",
		command: "study manufactured.toml --vary mesh.cells=4,8,16,32" + degrees,
		picture: "convergence.png", judge: velocity,
	}, {
		name: "unstructured", title: "Transport: the same on unstructured meshes",
		about:   "The square is given as a polygon, and each size gets a Delaunay mesh of its own.",
		command: "study manufactured.toml --set domain.shape=polygon --set 'domain.vertices=[[0,0],[1,0],[1,1],[0,1]]' --vary mesh.size=0.2,0.1,0.05,0.025" + degrees,
		picture: "convergence.png", judge: velocity,
	}, {
		name: "step", title: "Fokker–Planck: the time step",
		about:   "Fixed steps on the Ornstein–Uhlenbeck process, against its exact density.",
		command: "study ou.toml --vary time.step=0.1,0.05,0.025,0.0125 --quantity exact_errors.density",
		picture: "convergence.png", judge: orders("frames.0.exact_errors.density", 0.15, 4),
	}, {
		name: "bandwidth", title: "SVGD: the nonlocal equation tends to the local one",
		about: "The L¹ distance between their densities as the bandwidth shrinks, plain and weighted.",
		command: "study plain.toml --vary problem=plain.toml,weighted.toml --set svgd.kernel=gaussian --set tolerance=1e-6" +
			" --vary svgd.bandwidth=0.2,0.1,0.05,0.025 --against svgd.kernel=local --quantity density_distance",
		picture: "convergence.png", judge: orders("frames.10.density_distance", 0.2, 2, 2),
	}, {
		name: "decay", title: "SVGD: the weight restores exponential decay",
		about:   "From one start, the KL divergence of weighted SVGD falls at a steady rate, like that of the diffusion. Plain SVGD slows down.",
		command: "study plain.toml --vary problem=weighted.toml,plain.toml,diffusion.toml --quantity kl --quantity decay_rate",
		picture: "history.png", judge: decay,
	}, {
		name: "riccati", title: "Projected Langevin: Gaussian marginals over ε",
		about: "With unit marginals the covariance s obeys s′ = 2(1 − s(s + ε)). The bound on the rate is Corollary 1.3 of\n*Projected Langevin dynamics and a gradient flow for entropic optimal transport*:\n" +
			"2εκ(1 − 4/(εκ)²), with κ = 1 + √(1 + 4/ε²).",
		command: "study coupling --set parameters.b=1 --set parameters.s=-0.5 --set time.end=1 --vary parameters.eps=0.25,0.5,1,2 --quantity observables.covariance --quantity decay_rate",
		picture: "history.png", judge: riccati(0.25, 0.5, 1, 2),
	}, {
		name: "draws", title: "Exact draws",
		about:   "The distance of n independent draws from their density, as a mean over replicas with its 95% band.",
		command: "study banana --set 'time.outputs=[1]' --vary particles=100,1000,10000,100000 --method exact",
		picture: "convergence.png", judge: orders("distance", 0.1, 0.5),
	}, {
		name: "particles", title: "SVGD particles tend to the local equation",
		about: "The bandwidth shrinks as a power of the number of particles.",
		command: "study plain.toml --set time.end=1 --set svgd.kernel=gaussian --set 'svgd.bandwidth=particles^(-1/5)'" +
			" --vary particles=100,400,1600,6400 --against svgd.kernel=local",
		picture: "convergence.png", judge: falls,
	}, {
		name: "chaos", title: "Mean fields: propagation of chaos",
		about:   "N Kuramoto oscillators lie within N^(−1/2) of the McKean–Vlasov density, as independent draws of it would, though they all interact.\nEach point is a mean over replicas, with its 95% band.",
		command: "study kuramoto --set 'time.outputs=[2]' --set sampler.replicas=100 --vary particles=100,400,1600,6400,25600",
		picture: "convergence.png", judge: orders("distance", 0.1, 0.5),
	}, {
		name: "bias", title: "The bias of someone else's sampler",
		about: "Each file holds a million points of the unadjusted Langevin algorithm, x ← x − hx + √(2h)·N(0, 1), run from N(2, ¼) to t = 1.\n" +
			"The gallery's script writes them.",
		command: "study ou.toml --samples 'ula_{}.npz' --vary samples=0.2,0.1,0.05,0.025",
		picture: "convergence.png", prepare: writeLangevinSamples, judge: orders("distance", 0.2, 1),
	}, {
		name: "rejections", title: "Coulomb gas: Metropolis rejections over the step",
		about:   "The constrained chain for 50 Ginibre particles whose mean is held.",
		command: "study gas-shift -n 50 --steps 20000 --vary sampler.step=0.4,0.2,0.1,0.05 --quantity sample.rejection.metropolis",
		picture: "convergence.png", judge: orders("sample.rejection.metropolis", 0.3, 3),
	}, {
		name: "rate", title: "Coulomb gas: the rate function",
		about:   "Holding the mean of the Ginibre gas at c costs an energy of c².",
		command: "study gas-shift --vary coulomb.constraint.0.equals=0.25,0.5,0.75,1,1.25,1.5,1.75,2 --quantity excess_energy",
		picture: "values.png", judge: squares,
	}, {
		name: "ball", title: "Coulomb gas: the shift theorem in three dimensions",
		about:   "The unit ball only shifts too, and at the same cost.",
		command: "study gas-ball --vary coulomb.constraint.0.equals=0.25,0.5,0.75,1,1.25,1.5,1.75,2 --quantity excess_energy",
		picture: "values.png", judge: squares,
	}, {
		name: "crossover", title: "Coulomb gas: from the semicircle to the Gaussian",
		about:   "The fourth moment of the warm log-gas is (1 + T)(2 + 3T)/4, so its kurtosis rises from the semicircle's 2 to the Gaussian's 3.",
		command: "study log-gas-warm --vary coulomb.temperature=0.001,0.01,0.1,1,10,100 --quantity observables.fourth",
		picture: "values.png", judge: crossover,
	}}, slices.Concat(steadies(), inverses(), gases())...)
}

// gases returns the experiments of the paper on conditioned gases, each at its n.
func gases() (list []entry) {
	for _, gas := range []struct {
		name, title string
		n           int
	}{
		{"gas-shift", "the Ginibre gas with its mean at 1", 300},
		{"gas-quartic", "a quartic well with its mean at 0.5", 300},
		{"gas-weak", "a weak well with its mean at 0.5", 300},
		{"gas-ripples", "a mean of cosines at 0.2", 300},
		{"gas-cross", "a mean of cosines at 0.5", 300},
		{"gas-distance", "a mean distance of at least 1.4", 50},
		{"gas-horizontal", "a mean horizontal distance of at least 1", 50},
		{"log-gas-dent", "the log-gas with the mean of ln|x| at −0.5", 300},
		{"log-gas-split", "the log-gas with the mean of ln|x| at 0", 300},
		{"log-gas-warm", "the log-gas at a high temperature", 300},
		{"gas-sphere", "a hole in the spherical ensemble", 300},
	} {
		list = append(list, entry{
			name: gas.name, title: "Coulomb gas: " + gas.title, about: "The chain's particles over the mesh solution, after *Coulomb gases under constraint: some theoretical and numerical results*.",
			command: fmt.Sprintf("validate %s -n %d", gas.name, gas.n), picture: "validation.png", judge: consistent,
		})
	}
	return list
}

// writeLangevinSamples stands in for a user's own sampler.
func writeLangevinSamples(dir string) error {
	rng := rand.New(rand.NewPCG(1, 2))
	x := make([]float64, 1_000_000)
	for _, h := range []float64{0.2, 0.1, 0.05, 0.025} {
		for i := range x {
			x[i] = 2 + rng.NormFloat64()/2
			for range int(math.Round(1 / h)) {
				x[i] += -h*x[i] + math.Sqrt(2*h)*rng.NormFloat64()
			}
		}
		file, err := os.Create(filepath.Join(dir, fmt.Sprintf("ula_%g.npz", h)))
		if err != nil {
			return err
		}
		if err := errors.Join(output.WriteNPZ(file, output.Named("samples", []int{len(x), 1}, x)), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
