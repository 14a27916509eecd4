package band

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// flow is the equation on one grid, as a system for the evolution engine. Its state is the
// coupling's masses, followed by those of each marginal evolved alone.
type flow struct {
	*Grid
	sides [2]*side
	// masses and rate are in the second view.
	masses, rate []float64
	preconditioner
	// work counts the evaluations of the rate, and what else costs as much.
	work float64
}

// side is the part of the equation that moves mass along one axis. Its arrays over the grid
// are in that axis's view, with each face in the place of the node before it.
type side struct {
	*Axis
	view
	epsilon float64
	// held is whether the marginal has no flux.
	held bool
	// pull is the cost's slope, and lowest and highest bound it on each line of faces.
	pull, lowest, highest []float64
	// confinement is εU′ at each face.
	confinement []float64
	// line is the view of the marginal, and through the mass that crosses each face in it.
	line    view
	through []float64
	// flux and damping are those of the last rate, and room holds one panel's readings.
	flux, damping, room, weights []float64
	// fastest is the most cells that anything passed in unit time, as of the last rate.
	fastest float64
	anchor
}

func (e *Equation) newFlow(g *Grid, held [2]bool) *flow {
	f := &flow{Grid: g, masses: make([]float64, g.Size()), rate: make([]float64, g.Size())}
	for a, axis := range g.Axes {
		axis.assemble()
		s := &side{Axis: axis, view: g.views[a], epsilon: e.Epsilon, held: held[a] || e.Epsilon == 0, line: lineView(axis),
			through: make([]float64, tile*axis.tiles()), flux: make([]float64, g.Size()), damping: make([]float64, g.Size()),
			room: make([]float64, readings*tile*g.views[a].widest()), weights: make([]float64, g.views[a].widest())}
		pulls, forces := pde.NewPoints(2, g.Size()), pde.NewPoints(1, len(axis.faces))
		e.CostGradient(pulls, g.points(a, axis.faces), e.Time.Start)
		e.Gradients[a](forces, pde.Points{axis.faces}, e.Time.Start)
		floats.Scale(e.Epsilon, forces[0])
		s.pull, s.confinement = pulls[a], forces[0]
		s.lowest, s.highest = make([]float64, len(axis.faces)), make([]float64, len(axis.faces))
		for face := range axis.faces {
			if pulls := s.row(s.pull, face); len(pulls) > 0 {
				s.lowest[face], s.highest[face] = floats.Min(pulls), floats.Max(pulls)
			}
		}
		f.sides[a] = s
	}
	return f
}

// state returns that of some masses.
func (f *flow) state(masses []float64) []float64 {
	y := masses[:f.Size():f.Size()]
	for a, v := range f.views {
		y = append(y, v.sums(f.seen(a, masses, f.masses))...)
	}
	return y
}

// alone returns the part of a state that is marginal a evolved alone.
func (f *flow) alone(y []float64, a int) []float64 {
	return y[f.aloneAt(a):][:len(f.sides[a].through)]
}

func (f *flow) aloneAt(a int) int { return f.Size() + a*len(f.sides[0].through) }

// apart is the number of unknowns from which the two sides are worth a core each.
const apart = 3000

// eachSide calls visit with the masses of a state in each view.
func (f *flow) eachSide(y []float64, visit func(a int, masses []float64)) {
	grain := 2
	if f.Size() > apart {
		grain = 1
	}
	par.For(2, grain, func(_, lo, hi int) {
		for a := lo; a < hi; a++ {
			visit(a, f.seen(a, y, f.masses))
		}
	})
}

// Rate implements [evolve.System].
func (f *flow) Rate(dst, y []float64, _ float64) {
	f.work++
	f.eachSide(y, func(a int, masses []float64) {
		s := f.sides[a]
		s.relax(f.alone(dst, a), f.alone(y, a))
		s.findFluxes(masses)
		s.exchange([2][]float64{dst[:f.Size()], f.rate}[a], masses)
	})
	for k, at := range f.turned {
		dst[at] += f.rate[k]
	}
}

// eachFace calls visit with the readings of an array on each line of faces.
func (s *side) eachFace(v view, masses []float64, visit func(f int, values, slopes, rough []float64)) {
	for r := range v {
		width := v[r].width
		v.apply(s.room, s.read, r, masses)
		for f := r * tile; f < min(len(s.faces), (r+1)*tile) && width > 0; f++ {
			line := func(reading int) []float64 { return s.room[(reading*tile+f%tile)*width:][:width] }
			visit(f, line(value), line(slope), line(roughness))
		}
	}
}

// unresolved returns the speed that diffusion across a face leaves to the upwind flux.
func unresolved(velocity, diffusive float64) float64 { return positive(math.Abs(velocity) - diffusive) }

// relax sets the rate of the marginal by its own Fokker–Planck equation, and what crosses each face.
func (s *side) relax(rate, marginal []float64) {
	if clear(rate); s.held {
		return
	}
	flux, damping := s.flux[:len(rate)], s.damping[:len(rate)]
	clear(flux)
	s.eachFace(s.line, marginal, func(f int, values, slopes, rough []float64) {
		flux[f] = s.epsilon*slopes[0] + s.confinement[f]*values[0]
		damping[f] = unresolved(s.confinement[f], 2*s.epsilon/s.gaps[f]) * rough[0]
	})
	for r := range s.line {
		s.line.apply(s.through[r*tile:], s.spread, r, flux)
	}
	for f := range s.faces {
		if s.through[f] += damping[f]; s.across(f) == nil {
			s.through[f] = 0
		}
		rate[f], rate[f+1] = rate[f]+s.through[f], rate[f+1]-s.through[f]
	}
}

// meanPull returns the conditional mean of the cost's slope on a line of faces.
//
// Only positive masses steer, here and in [side.exchange]. Under a law of both signs the
// equation is ill posed, and the noise in a far tail would blow up.
func (s *side) meanPull(f int, values []float64) float64 {
	if s.holds(f) {
		return s.means[f]
	}
	weights := s.weights[:len(values)]
	simd.OpMax.Apply(weights, values, zero, nil)
	if total := simd.Sum(weights); total > 0 {
		return floats.Dot(weights, s.row(s.pull, f)) / total
	}
	return (s.lowest[f] + s.highest[f]) / 2
}

var zero = []float64{0}

// positive returns the positive part of x, without a branch.
func positive(x float64) float64 { return (x + math.Abs(x)) / 2 }

// findFluxes sets the flux toward the lower end, ε∂P + P(∂c − E[∂c] + εU′), and the damping that makes it upwind.
func (s *side) findFluxes(masses []float64) {
	s.fastest = 0
	for f := len(s.faces); f < len(s.through); f++ {
		clear(s.row(s.flux, f))
	}
	s.eachFace(s.view, masses, func(f int, values, slopes, rough []float64) {
		shift, diffusive := s.confinement[f]-s.meanPull(f, values), 2*s.epsilon/s.gaps[f]
		s.fastest = max(s.fastest, max(s.highest[f]+shift, -s.lowest[f]-shift)/s.gaps[f])
		pulls, epsilon := s.row(s.pull, f), s.epsilon
		n := len(pulls)
		flux, damping := s.row(s.flux, f)[:n], s.row(s.damping, f)[:n]
		values, slopes, rough = values[:n], slopes[:n], rough[:n]
		for k, pull := range pulls {
			flux[k] = epsilon*slopes[k] + (pull+shift)*values[k]
			damping[k] = unresolved(pull+shift, diffusive) * rough[k]
		}
	})
}

// exchange sets the rate from the fluxes. What they lack of the marginal's own, by the error
// of the elements and at the rim of the grid, is made up in proportion to the masses.
func (s *side) exchange(rate, masses []float64) {
	clear(rate)
	for r := range s.view {
		width := s.view[r].width
		s.apply(s.room, s.spread, r, s.flux)
		for f := r * tile; f < min(len(s.faces), (r+1)*tile); f++ {
			crossing, weights := s.room[f%tile*width:][:width], s.weights
			damping, tail, head := s.row(s.damping, f), s.row(masses, f), s.row(masses, f+1)
			if s.holds(f) {
				tail, head = s.row(s.law, f), s.row(s.law, f+1)
			}
			lack, total := s.through[f], 0.0
			for _, run := range s.across(f) {
				crossing := crossing[run.own:][:run.width]
				n := len(crossing)
				weights, damping, tail, head := weights[run.own:][:n], damping[run.own:][:n], tail[run.own:][:n], head[run.other:][:n]
				for k, flux := range crossing {
					crossing[k], weights[k] = flux+damping[k], positive(tail[k])+positive(head[k])
					lack, total = lack-crossing[k], total+weights[k]
				}
			}
			share := 0.0
			if total > 0 {
				share = lack / total
			}
			tail, head = s.row(rate, f), s.row(rate, f+1)
			for _, run := range s.across(f) {
				crossing := crossing[run.own:][:run.width]
				n := len(crossing)
				weights, tail, head := weights[run.own:][:n], tail[run.own:][:n], head[run.other:][:n]
				for k, flux := range crossing {
					flux += share * weights[k]
					tail[k], head[k] = tail[k]+flux, -flux
				}
			}
		}
	}
}

// eulerStep returns the longest stable step of the explicit method, in its Euler steps, as of the last rate.
func (f *flow) eulerStep([]float64, float64) float64 {
	// The largest eigenvalues on unit cells, each over the radius of stability in its direction.
	const advective, diffusive = 2.3 / 0.82, 7.6 / 2.3
	rate := 0.0
	for _, s := range f.sides {
		narrowest := floats.Min(s.gaps)
		rate += advective*s.fastest + diffusive*s.epsilon/(narrowest*narrowest)
	}
	return 1 / rate
}
