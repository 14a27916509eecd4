package particles

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/field"
	"github.com/fempde/fempde/validation/internal/wall"
)

// births kills and duplicates particles at the rate α(μ − Eμ), where μ = T ln ρ + V + W∗ρ has a kernel estimate
// of the density (Lu, Lu and Nolen, Accelerating Langevin sampling with birth-death, arXiv 1905.09863).
// It alternates with the diffusion, half a step ahead, which is Strang's splitting.
type births struct {
	*meanField
	rng *rand.Rand
	// inside is nil where nothing bounds the particles.
	inside func(out []float64, x pde.Points)
	// reached is the time up to which they have been born, and longest the step that their rates allow.
	reached, longest float64
	// The rest is scratch.
	entropy, offspring []float64
}

func newBirths(f *meanField, edge *support, rng *rand.Rand) *births {
	b := &births{meanField: f, rng: rng, reached: f.start, entropy: make([]float64, len(f.masses)), offspring: make([]float64, len(f.masses))}
	if f.wall != nil || edge != nil {
		b.inside = func(out []float64, x pde.Points) {
			for i := range out {
				if out[i] = 1; f.wall != nil && !f.wall.Contains(wall.At(x, i)) {
					out[i] = 0
				}
			}
			if edge != nil {
				for _, i := range edge.outside(x) {
					out[i] = 0
				}
			}
		}
	}
	return b
}

// catchUp lets the particles x be born and die until a time. It reports whether their rates are finite.
func (b *births) catchUp(x pde.Points, until float64) bool {
	problem, duration := b.problem, max(0, until-b.reached)
	t, rate := b.reached+duration/2, problem.BirthDeath
	b.reached += duration
	field.LogDensity(b.entropy, x, problem.Domain, b.inside)
	temperature := b.chemicalPotential(x, b.masses, t)
	spread := stat.PopStdDev(b.offspring, nil)
	if !scalar.Finite(spread) {
		return false
	}
	b.longest = math.Sqrt(samplingNoise(b.Particles)) / (rate * (spread + temperature))
	if problem.Interaction != nil || problem.Means != nil {
		// The midpoint rule, with weights for the cloud halfway.
		b.weigh(rate*duration/2, temperature)
		masses := slices.Clone(b.offspring)
		floats.Scale(b.masses[0], masses)
		temperature = b.chemicalPotential(x, masses, t)
	}
	b.weigh(rate*duration, temperature)
	b.branch(x)
	return true
}

// chemicalPotential sets offspring to μ, with the means and W∗ρ of some masses. It returns the temperature.
func (b *births) chemicalPotential(x pde.Points, masses []float64, t float64) float64 {
	problem, means := b.problem, b.problem.Means.Of(x, masses, t)
	temperature := []float64{problem.Diffusivity()}
	if problem.Schedule != nil {
		problem.Schedule.Given(problem.Means, means)(temperature, x.Slice(0, 1), t)
	}
	problem.Potential.Given(problem.Means, means)(b.offspring, x, t)
	if floats.AddScaled(b.offspring, temperature[0], b.entropy); problem.Interaction != nil {
		energy, _ := b.convolve(x, masses, means, t)
		floats.Add(b.offspring, energy)
	}
	return temperature[0]
}

// weigh turns μ into each particle's expected offspring after the time s/α. Meanwhile μ itself decays as exp(−Ts).
func (b *births) weigh(s, temperature float64) {
	if temperature > 0 {
		s = -math.Expm1(-temperature*s) / temperature
	}
	floats.AddConst(-floats.Min(b.offspring), b.offspring)
	floats.Scale(-s, b.offspring)
	simd.Exp(b.offspring, b.offspring)
	floats.Scale(float64(len(b.offspring))/floats.Sum(b.offspring), b.offspring)
}

// branch gives each particle its expected offspring, and keeps their number: one that dies becomes the copy of one that gives birth.
//
// The paper makes up for each death and each birth with a particle that is picked at random. That has the same
// expectation and more noise, which the plain method has too.
func (b *births) branch(x pde.Points) {
	var dead []int
	surplus := 0.0
	for i, expected := range b.offspring {
		if expected < 1 && b.rng.Float64() > expected {
			dead = append(dead, i)
		}
		surplus += positive(expected - 1)
		b.offspring[i] = surplus
	}
	for _, i := range dead {
		parent, _ := slices.BinarySearch(b.offspring, surplus*b.rng.Float64())
		wall.Put(x, i, wall.At(x, parent))
	}
	for i := 0; i < len(dead) && b.Plain; i++ {
		wall.Put(x, b.rng.IntN(x.Len()), wall.At(x, b.rng.IntN(x.Len())))
	}
}
