package main

import (
	"fmt"
	"math"
	"slices"
)

func steadies() []entry {
	return []entry{{
		name: "stein-gap", title: "Weighted SVGD: the gap over the bandwidth",
		about:   "The Stein–Poincaré constant with the Bessel kernel. It stays bounded below as σ shrinks, and tends to that of the local equation.",
		command: "study stein-gap.toml --vary svgd.bandwidth=1,0.5,0.25,0.125,0.0625,0.03125 --quantity rates",
		picture: "convergence.png", judge: func(d document) (string, bool) {
			table := "| σ | gap |\n|---|---|"
			sigmas, rates := d.rates()
			for i, sigma := range sigmas {
				table += fmt.Sprintf("\n| %g | **%.4f** |", sigma, rates[i])
			}
			return table, slices.IsSorted(rates) && rates[len(rates)-1] < 1.01*rates[len(rates)-2]
		},
	}, {
		name: "coupling-gap", title: "Projected Langevin: the gap over ε",
		about: "Open Problem 2 of *Projected Langevin dynamics and a gradient flow for entropic optimal transport* asks how fast `kl` falls at a small ε.\n" +
			"For double wells the paper has no bound there. Its bound for unit Gaussians, the best case, is beside the rate near the plan, which is twice the gap.",
		command: "study coupling-gap.toml --vary projected-langevin.epsilon=1,0.5,0.2,0.1,0.05,0.02 --quantity rates",
		picture: "values.png", judge: func(d document) (string, bool) {
			table := "| ε | twice the gap | bound for Gaussians |\n|---|---|---|"
			epsilons, rates := d.rates()
			for i, eps := range epsilons {
				table += fmt.Sprintf("\n| %g | **%.2f** | %.2f |", eps, 2*rates[i], gaussianBound(eps))
			}
			return table, 2*slices.Min(rates) > gaussianBound(1)
		},
	}, {
		name: "kramers", title: "Kramers' law",
		about:   "Over a barrier of height 1 the gap tends to (4√2/π)·e^(−β).",
		command: "study kramers.toml --vary parameters.beta=5,10,20,30,50,70 --quantity rates",
		picture: "values.png", judge: func(d document) (string, bool) {
			table, nearest := "| β | gap | over Kramers' |\n|---|---|---|", 1.0
			betas, rates := d.rates()
			for i, beta := range betas {
				ratio := rates[i] / (4 * math.Sqrt2 / math.Pi * math.Exp(-beta))
				nearest = min(nearest, math.Abs(ratio-1))
				table += fmt.Sprintf("\n| %g | %.4g | **%.4f** |", beta, rates[i], ratio)
			}
			return table, nearest < 0.01
		},
	}, {
		name: "ordering", title: "Mean fields: the Desai–Zwanzig transition",
		about:   "Below a temperature of 0.457 the mean leaves zero. The gap closes there from both sides.",
		command: "study ordering.toml --vary fokker-planck.temperature=0.7,0.6,0.55,0.5,0.47,0.45,0.43,0.4,0.35,0.3,0.25,0.2 --quantity observables.mean --quantity rates",
		picture: "values.png", judge: func(d document) (string, bool) {
			const critical = 0.457
			temperatures, rates := d.rates()
			least := slices.Index(rates, slices.Min(rates))
			expected := math.Abs(temperatures[least]-critical) < 0.02
			for i, run := range d.Runs {
				expected = expected && run.Summary.Frames[0].Observables["mean"] > 0.01 == (temperatures[i] < critical)
			}
			return fmt.Sprintf("The gap is least at a temperature of **%g**, where it is %.2g.", temperatures[least], rates[least]), expected
		},
	}, {
		name: "friction", title: "Kinetic Langevin: the best friction",
		about:   "With little friction a particle seldom gains the energy to cross the barrier, and with much it crawls.",
		command: "study mixing --set steady.modes=1 --vary parameters.friction=0.25,0.4,0.6,0.8,1,1.5,2,3,4 --quantity rates",
		picture: "values.png", judge: func(d document) (string, bool) {
			frictions, rates := d.rates()
			best := slices.Index(rates, slices.Max(rates))
			return fmt.Sprintf("The gap is largest at a friction of **%g**, where it is %.3f.", frictions[best], rates[best]), 0 < best && best < len(rates)-1
		},
	}}
}

// rates returns the values that a study varies, and the first rate at each, from the largest value down.
func (d document) rates() (varied, rates []float64) {
	for i, rate := range d.Series[0].Quantities["results.rates.0"].Values {
		varied, rates = append(varied, float64(d.Series[0].H[i])), append(rates, float64(rate))
	}
	return varied, rates
}

// gaussianBound returns the proved rate at which kl falls for unit Gaussian marginals.
func gaussianBound(eps float64) float64 {
	kappa := 1 + math.Sqrt(1+4/(eps*eps))
	return 2 * eps * kappa * (1 - 4/(eps*eps*kappa*kappa))
}
