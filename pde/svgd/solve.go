package svgd

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/flow"
)

const equation = "svgd"

// Solve evolves the density to the problem's tolerance. If that is missed, or
// the run fails or is interrupted, the frames that were finished come with a
// [*pde.ToleranceError].
func Solve(ctx context.Context, p Problem) (pde.Solution, error) {
	p.Complete()
	if err := p.Check(); err != nil {
		return nil, err
	}
	if err := p.checkGap(); err != nil {
		return nil, err
	}
	var refusal atomic.Pointer[error]
	solution, err := flow.Solve(ctx, p.flow(func(err error) { refusal.CompareAndSwap(nil, &err) }))
	if refused := refusal.Load(); refused != nil {
		return nil, *refused
	}
	if stop := (*pde.ToleranceError)(nil); p.Kernel != Local && p.Minorant != nil && p.Steady == nil && ctx.Err() == nil && errors.As(err, &stop) {
		stop.Limit += "; the equation is the stiffer, the farther the minorant falls below the potential"
	}
	return solution, err
}

// Restore rebuilds a solution of p from its report and state, without solving.
func Restore(p Problem, report *pde.Report, state pde.State) (pde.Solution, error) {
	return flow.Restore(p.flow(nil), report, state)
}

// Check returns a [*pde.InputError] for a completed problem whose equation has no meaning. [Solve] calls it.
func (p *Problem) Check() error {
	switch {
	case p.Potential == nil:
		return pde.Refuse(equation+".potential", "none is given; it may be 0")
	case !(p.Langevin >= 0 && scalar.Finite(p.Langevin)):
		return pde.Refuse(equation+".langevin", "%g is negative or not finite: give the share of noise, or 0", p.Langevin)
	case p.Langevin > 0 && p.Kernel == Local && p.Minorant != nil:
		return pde.Refuse(equation+".langevin", "the weighted local equation takes no noise: remove the minorant, or give a kernel")
	case p.Kernel < Local || p.Kernel > Radial:
		return pde.Refuse(equation+".kernel", "there is no kernel number %d", p.Kernel)
	case p.Kernel != Local && p.Domain.Shape != nil:
		return pde.Refuse(equation+".kernel", "a nonlocal kernel needs the whole line or plane: remove the walls, or use the local equation")
	case p.Kernel != Local && p.Bandwidth.At == nil:
		return pde.Refuse(equation+".bandwidth", "this kernel needs one: give a positive number, or a formula in t and median")
	case p.Kernel == Radial:
		return p.checkProfile()
	}
	return cmp.Or(p.CheckRepeats(equation+".potential", p.Potential), p.CheckRepeats(minorantKey, p.Minorant))
}

// flow states the equation. Its models call refuse for a bad bandwidth, which
// may show only on the way.
func (p *Problem) flow(refuse func(error)) flow.Flow {
	p.Complete()
	f := flow.Flow{
		Settings: p.Settings, Equation: equation, Autonomous: p.Autonomous, Model: p.newLocal,
		LogInitial: p.LogInitial, Potential: p.Potential, Gradient: p.Gradient, PotentialRate: p.PotentialRate, Temperature: 1, ReportsEnergy: true, Degenerate: p.Langevin == 0, Weight: p.Minorant, KSD: p.KSD,
	}
	if p.Kernel != Local {
		f.Rule = p.Bandwidth.Formula
		f.Even, f.Model = true, func(net *flow.Network) flow.Model { return p.newNonlocal(net, refuse) }
	}
	if f.Response = p.response; p.Minorant != nil {
		f.Check, f.Diffusion = p.checkMinorant, p.squaredWeight
	}
	if p.Kernel != Local && p.Kernel != Bessel && p.Langevin == 0 && p.Gradient != nil && (p.Minorant == nil || p.MinorantGradient != nil) {
		f.Velocity = p.newVelocity
	}
	if p.Steady != nil {
		f.Pace, f.Even, f.Degenerate = p.pace, false, false
		if p.Kernel == Bessel {
			f.Screening = p.Bandwidth.At(0, 0)
		}
	}
	return f
}

// field holds V at the nodes of a network, and the weight on its edges.
type field struct {
	*Problem
	net       *flow.Network
	potential []float64
	// thresholds is 1/w² over its largest value, and nil in the plain equation.
	thresholds     []float64
	leastThreshold float64
	// weight is a power of w on each edge.
	weight []float64
	// noise is nil without a share of Langevin's flux.
	noise *noise
}

func (p *Problem) newField(net *flow.Network) field {
	return field{Problem: p, net: net, potential: net.NewNodal(), weight: net.NewEdgewise(), noise: newNoise(net, p.Langevin)}
}

// weightRange bounds ln w above its least value. Where it binds, whatever mass
// there is to speak of is swept away at once in any case.
const weightRange = 20

// update sets the potential, and the weight to the given power of w.
func (f *field) update(t, power float64) {
	f.net.Sample(f.potential, f.Potential, t, 0)
	if f.noise.follow(f.potential); f.Minorant == nil {
		for e := range f.weight {
			f.weight[e] = 1
		}
		return
	}
	if f.thresholds == nil {
		f.thresholds = f.net.NewNodal()
	}
	logWeight, least := f.thresholds, math.Inf(1)
	f.net.Sample(logWeight, f.Minorant, t, 0)
	for v, potential := range f.potential {
		if logWeight[v] = potential - logWeight[v]/2; logWeight[v] < least {
			least = logWeight[v]
		}
	}
	most := min(least+weightRange, f.weightLimit(logWeight))
	f.net.Ends(logWeight, func(e int, from, to []float64) {
		for k := range from {
			f.weight[e+k] = math.Exp(power * min((from[k]+to[k])/2, most))
		}
	})
	f.leastThreshold = math.Exp(2 * (least - most))
	for v, log := range logWeight {
		if f.thresholds[v] = f.leastThreshold; log < most {
			f.thresholds[v] = math.Exp(2 * (least - log))
		}
	}
}

// weightLimit returns the largest ln w that matters. In the corners of an even
// grid, far from the mass of both the start and the target, the nonlocal flux
// would only multiply its own rounding errors.
func (f *field) weightLimit(logWeight []float64) float64 {
	if f.Kernel == Local {
		return math.Inf(1)
	}
	start := f.net.NewNodal()
	f.net.Sample(start, f.LogInitial, f.Time.Start, 1)
	top, lowest, most := floats.Max(start), floats.Min(f.potential), math.Inf(-1)
	depth := 9 - math.Log(f.Target())
	for v, log := range logWeight {
		if log > most && (start[v] > top-depth || f.potential[v] < lowest+depth) {
			most = log
		}
	}
	return most
}

func (f *field) Thresholds() ([]float64, float64) { return f.thresholds, f.leastThreshold }
