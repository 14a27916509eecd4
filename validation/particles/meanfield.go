package particles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/validation/internal/field"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/wall"
)

// meanField gives one system of a McKean–Vlasov diffusion its coefficients, with the cloud in place of the density.
// Each particle has the mass 1/N, however many have left by an exit.
type meanField struct {
	*plan
	*terms
	interaction *field.Interaction
	masses      []float64
	// stages holds the means at the start of a step, and then at its predicted end, or at the start again.
	stages [2]stage
	// longest is the step that the coupling allows, and age the number of steps since that was measured.
	longest float64
	age     int
	// The rest is scratch: the points within their periods, W∗ρ and its gradient, and the mobility's entries.
	within, force, matrix pde.Points
	energy                []float64
}

type stage struct {
	t     float64
	means []float64
}

// terms holds the formulas that all the systems share. Each may use the means.
type terms struct {
	problem *fokkerplanck.Problem
	// local is the drift without the interaction, and mobility is nil for the identity.
	local, kernelGradient, mobility pde.VectorFunc
}

func newTerms(problem *fokkerplanck.Problem) *terms {
	t := &terms{problem: problem, local: problem.ItoDrift(), kernelGradient: problem.Interaction.Gradient()}
	if m := problem.Mobility; len(m) == 1 {
		t.mobility = pde.Stack(m[0][0], m[0][0].Scaled(0), m[0][0])
	} else if m != nil {
		t.mobility = pde.Stack(m[0][0], m[0][1], m[1][1])
	}
	return t
}

func newMeanField(p *plan, t *terms, x pde.Points) *meanField {
	n := x.Len()
	f := &meanField{plan: p, terms: t, interaction: field.NewInteraction(t.problem.Domain), masses: slices.Repeat([]float64{1 / float64(n)}, n),
		within: pde.NewPoints(p.dim, n), force: pde.NewPoints(p.dim, n), energy: make([]float64, n)}
	if t.mobility != nil {
		f.matrix = pde.NewPoints(entries, n)
	}
	f.stages[1] = stage{p.start, t.problem.Means.Of(x, f.masses, p.start)}
	f.begin()
	return f
}

// begin makes the latest stage the start of a step.
func (f *meanField) begin() { f.stages[0] = f.stages[1] }

// rewind forgets any prediction.
func (f *meanField) rewind() { f.stages[1] = f.stages[0] }

// meansAt returns the means at a time within the step.
func (f *meanField) meansAt(t float64) []float64 {
	from, to := f.stages[0], f.stages[1]
	if from.t == to.t {
		return from.means
	}
	means := floats.SubTo(make([]float64, len(from.means)), to.means, from.means)
	return floats.AddScaledTo(means, from.means, (t-from.t)/(to.t-from.t), means)
}

// following returns g with the means of whatever time it is taken at.
func (f *meanField) following(g pde.VectorFunc) pde.VectorFunc {
	return func(out [][]float64, x pde.Points, t float64) { g.Given(f.problem.Means, f.meansAt(t))(out, x, t) }
}

// wrapped returns the images of x within the periods, which are valid until the next call.
func (f *meanField) wrapped(x pde.Points) pde.Points {
	if f.wrap == nil {
		return x
	}
	within := f.within.Slice(0, x.Len())
	assign(within, x)
	f.wrap(within)
	return within
}

// drift sets that of the cloud x, which becomes the latest stage.
func (f *meanField) drift(out, x pde.Points, t float64) {
	if !finite(x) {
		out[0][0] = math.NaN()
		return
	}
	x, masses := f.wrapped(x), f.masses[:x.Len()]
	means := f.problem.Means.Of(x, masses, t)
	f.stages[1] = stage{t, means}
	if evaluate(f.local.Given(f.problem.Means, means), out, x, t); f.problem.Interaction != nil {
		_, force := f.convolve(x, masses, means, t)
		f.mobilise(x, t, force)
		addScaled(out, out, -1, force)
	}
}

// convolve returns W∗ρ and its gradient at the points x, which are valid until the next call.
func (f *meanField) convolve(x pde.Points, masses, means []float64, t float64) (energy []float64, force pde.Points) {
	energy, force = f.energy[:x.Len()], f.force.Slice(0, x.Len())
	f.interaction.Sum(energy, force, x, masses,
		field.Kernel{Value: f.problem.Interaction.Given(f.problem.Means, means), Gradient: f.kernelGradient.Given(f.problem.Means, means), Time: t})
	return energy, force
}

// mobilise multiplies some vectors at the points x of the latest stage by the mobility.
func (f *meanField) mobilise(x pde.Points, t float64, vectors ...pde.Points) {
	if f.mobility == nil {
		return
	}
	m := f.matrix.Slice(0, x.Len())
	evaluate(f.mobility.Given(f.problem.Means, f.stages[1].means), m, x, t)
	for _, v := range vectors {
		for i := range m[0] {
			wall.Put(v, i, symmetric{m[0][i], m[1][i], m[2][i]}.times(wall.At(v, i)))
		}
	}
}

// pace returns the longest step that resolves how the cloud moves as a whole. The paths do not show that
// rate while such a motion is still small, as where a symmetry is about to break. So it is taken, now and then,
// from the drift's response to a slight shift of the cloud, and to slight waves in it.
func (f *meanField) pace(x pde.Points, t float64) float64 {
	const often, slight, waveSize = 16, 0.05, 0.0745
	if f.age++; f.age < often && f.longest > 0 && !math.IsInf(f.longest, 1) {
		return f.longest
	}
	rest, moved, response := pde.NewPoints(f.dim, x.Len()), law.Clone(x), pde.NewPoints(f.dim, x.Len())
	f.drift(rest, x, t)
	box, rate := f.problem.Domain.Box(), 0.0
	parabola := func(u float64) float64 {
		u -= math.Floor(u)
		return (u*(1-u) - 1.0/6) / waveSize
	}
	for _, wave := range []func(u float64) float64{func(float64) float64 { return 1 }, parabola, func(u float64) float64 { return parabola(u + 0.25) }} {
		size := 0.0
		for k, coordinate := range x {
			mean, deviation := stat.PopMeanStdDev(coordinate, nil)
			length := min(4*deviation, box.Max[k]-box.Min[k])
			for i := 0; i < len(coordinate) && length > 0; i++ {
				moved[k][i] = coordinate[i] + slight*deviation*wave((coordinate[i]-mean)/length)
			}
			size = math.Hypot(size, slight*deviation)
		}
		f.wall.Keep(x, moved)
		f.drift(response, moved, t)
		if addScaled(response, response, -1, rest); finite(response) {
			rate = max(rate, ratio(rootMeanSquare(response), size))
		}
	}
	f.age, f.longest = 0, math.Sqrt(samplingNoise(f.Particles))/rate
	return f.longest
}
