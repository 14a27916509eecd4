package band

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde/evolve"
	"github.com/fempde/fempde/pde/langevin/internal/jump"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// Implicit steps are preconditioned by the scheme of lowest order on the same nodes (Orszag,
// J. Comput. Phys. 37, 1980): Scharfetter–Gummel fluxes, with the conditional drift held still.

// preconditioner is that scheme's factors, for the coupling and both marginals alone.
type preconditioner struct {
	step jump.Step
	// shift is the one that the factors were made for, or zero if they are stale.
	shift float64
}

// anchor is the state at the start of an implicit step. A conditional mean does not depend on how
// much mass its line has, so in the far tails it would follow the iteration's noise, and that
// would not converge. On light lines the equation is therefore linearised about the anchor.
type anchor struct {
	// law holds the positive masses, and means the cost's mean slope under them at each face.
	law, means []float64
	// light tells which faces are linearised, and is nil in explicit steps.
	light    []bool
	heaviest int
}

func (a *anchor) holds(face int) bool { return a.light != nil && a.light[face] }

// drop sets the anchors to the state y. Lines are light up to the given mass.
func (f *flow) drop(y []float64, light float64) {
	f.eachSide(y, func(a int, masses []float64) {
		s := f.sides[a]
		sums := s.sums(masses)
		s.anchor = anchor{law: append(s.law[:0], masses...), means: make([]float64, len(s.faces)), heaviest: floats.MaxIdx(sums)}
		simd.OpMax.Apply(s.law, s.law, []float64{slab.Vacuum}, nil)
		s.eachFace(s.view, masses, func(face int, values, _, _ []float64) { s.means[face] = s.meanPull(face, values) })
		for face := range s.faces {
			s.light = append(s.light, sums[face] < light)
		}
	})
}

// Strengthen implements [tuning.Strengthener].
func (f *flow) Strengthen(int) { f.shift = 0 }

// Temper implements [tuning.Temperer]. A mass that is predicted to double or vanish is noise, which a long step has multiplied.
func (f *flow) Temper(guess, y []float64, _ float64) {
	for k, mass := range y {
		if math.Abs(guess[k]-mass) > math.Abs(mass) {
			guess[k] = mass
		}
	}
}

// Prepare implements [evolve.System].
func (f *flow) Prepare(y []float64, _, shift float64) error {
	// Factors serve for shifts up to this many times larger or smaller.
	const leeway = 1.5
	if shift < leeway*f.shift && f.shift < leeway*shift {
		return nil
	}
	f.shift, f.work = shift, f.work+factorCost
	places := make([][2]int, len(y))
	f.Each(func(at, i, j int) { places[at] = [2]int{i, j} })
	for a, s := range f.sides {
		for i := range s.through {
			places[f.aloneAt(a)+i][a], places[f.aloneAt(a)+i][1-a] = i, -1
		}
	}
	return f.step.Factor(len(y), func(at int) (int, int) { return places[at][0], places[at][1] }, func(visit func(from, to int, rate float64)) {
		for a, s := range f.sides {
			s.eachJump(s.view, func(face, k int) float64 { return s.row(s.pull, face)[k] + s.confinement[face] - s.means[face] }, func(from, to int, rate float64) {
				if a == 1 {
					from, to = int(f.turned[from]), int(f.turned[to])
				}
				visit(from, to, shift*rate)
			})
			if first := f.aloneAt(a); !s.held {
				s.eachJump(s.line, func(face, _ int) float64 { return s.confinement[face] }, func(from, to int, rate float64) { visit(first+from, first+to, shift*rate) })
			}
		}
	})
}

// eachJump calls visit with the rates across each face of a view, given the velocity toward the lower end at entry k of a face.
func (s *side) eachJump(v view, velocity func(face, k int) float64, visit func(from, to int, rate float64)) {
	rises, forward, backward := make([]float64, v.widest()), make([]float64, v.widest()), make([]float64, v.widest())
	for f, gap := range s.gaps {
		for _, run := range v.across(f) {
			for k := range run.width {
				rises[k] = velocity(f, run.own+k) * gap / s.epsilon
			}
			evolve.Bernoulli(forward[:run.width], backward, rises[:run.width])
			tail, head := v.start(f)+run.own, v.start(f+1)+run.other
			for k := range run.width {
				visit(tail+k, head+k, forward[k]*s.epsilon/(gap*s.Widths[f]))
				visit(head+k, tail+k, backward[k]*s.epsilon/(gap*s.Widths[f+1]))
			}
		}
	}
}

// Precondition implements [evolve.System]. As the conditional drift would, a flux in
// proportion to the coupling gives each marginal the change that it has alone.
func (f *flow) Precondition(dst, r []float64) {
	f.work += solveCost
	f.step.Solve(dst, r)
	for a, v := range f.views {
		wanted := v.sums(f.seen(a, r, f.masses))
		floats.Add(wanted, f.alone(dst, a))
		floats.Sub(wanted, f.alone(r, a))
		changes, n := f.seen(a, dst, f.masses), f.Axes[a].size()
		for face, crossing := range owed(v.sums(changes)[:n], wanted[:n], f.sides[a].heaviest) {
			v.move(changes, face, crossing, f.sides[a].law, 0.5)
		}
		f.put(a, dst, changes)
	}
}

// The work of a factorisation and of a preconditioning, in evaluations of the rate.
const factorCost, solveCost = 100, 4

// pacer chooses between explicit and implicit steps by the time that they gain for their work.
type pacer struct {
	implicit bool
	// spent is the work of the explicit steps since the last implicit one, and failures the number of returns to them.
	spent, failures float64
}

// An explicit step spans eulerSteps forward Euler steps, for explicitCost evaluations of the rate. An
// implicit one takes about implicitCost.
const eulerSteps, explicitCost, implicitCost = 6, 10, 150

// choose decides after a step, from the work that it took, the longest step that was
// accurate, and the longest explicit one that is stable.
func (p *pacer) choose(work, accurate, stable float64) {
	if p.implicit {
		if p.implicit = accurate/work > stable/explicitCost/2; !p.implicit {
			p.spent, p.failures = 0, p.failures+1
		}
		return
	}
	// Trials that fail take an ever smaller share of the work.
	p.spent += work
	p.implicit = accurate/implicitCost > stable/explicitCost && p.spent > implicitCost*(math.Pow(4, p.failures)-1)
}
