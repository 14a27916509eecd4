package fokkerplanck

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/flow"
	"github.com/fempde/fempde/pde/internal/paths"
)

// constant returns the formula of a number.
func (p *Problem) constant(value float64) pde.Func {
	return pde.MustFormula("1", []string{"x", "y"}[:min(max(p.Domain.Dim, 1), 2)]...).Scaled(value)
}

// full returns a matrix that may be given by one entry, as that multiple of the identity, or not at all.
func (p *Problem) full(matrix [][]pde.Func) [][]pde.Func {
	if matrix == nil {
		matrix = [][]pde.Func{{p.constant(1)}}
	}
	if p.Domain.Dim == 2 && len(matrix) == 1 {
		return [][]pde.Func{{matrix[0][0], p.constant(0)}, {p.constant(0), matrix[0][0]}}
	}
	return matrix
}

// dot returns Σ aₖbₖ.
func dot(a, b []pde.Func) pde.Func {
	sum := a[0].Times(b[0])
	for k := 1; k < len(a); k++ {
		sum = sum.Plus(a[k].Times(b[k]))
	}
	return sum
}

// upper returns the entries xx, xy and yy of a symmetric matrix, or the one on the line.
func upper(matrix [][]pde.Func) []pde.Func {
	if len(matrix) == 1 {
		return matrix[0]
	}
	return []pde.Func{matrix[0][0], matrix[0][1], matrix[1][1]}
}

// Diffusion returns the matrix D of a checked problem, which is σσᵀ/2 or TM.
func (p *Problem) Diffusion() (d [][]pde.Func) {
	temperature, factor := p.Schedule, p.full(p.Mobility)
	if p.Noise != nil {
		factor = p.full(p.Noise)
	} else if temperature == nil {
		temperature = p.constant(p.Diffusivity())
	}
	for i, row := range factor {
		d = append(d, nil)
		for j, other := range factor {
			if p.Noise != nil {
				d[i] = append(d[i], dot(row, other).Scaled(0.5))
			} else {
				d[i] = append(d[i], row[j].Times(temperature))
			}
		}
	}
	return d
}

// divergence returns that of each row of a matrix of formulas.
func divergence(matrix [][]pde.Func) (sums []pde.Func) {
	for _, row := range matrix {
		sum := row[0].Derivative(0)
		if len(row) == 2 {
			sum = sum.Plus(row[1].Derivative(1))
		}
		sums = append(sums, sum)
	}
	return sums
}

// carrying returns the a of the flux aρ − D∇ρ.
func (p *Problem) carrying() (a []pde.Func) {
	dim := p.Domain.Dim
	if p.Drift == nil {
		for _, row := range p.full(p.Mobility) {
			a = append(a, dot(row, p.Gradient.Components(dim)).Scaled(-1))
		}
		return a
	}
	a = p.Drift.Components(dim)
	for k := 0; k < dim && p.Noise != nil; k++ {
		a[k] = a[k].Plus(divergence(p.Diffusion())[k].Scaled(-1))
	}
	return a
}

// ItoDrift returns the b of a checked problem's process dX = b dt + √(2D) dW. With
// a potential, which must have its gradient, that is T div M − M∇V.
func (p *Problem) ItoDrift() pde.VectorFunc {
	if p.Drift != nil {
		return p.Drift
	}
	b := p.carrying()
	for k := 0; k < len(b) && p.Mobility != nil; k++ {
		b[k] = b[k].Plus(divergence(p.Diffusion())[k])
	}
	return pde.Stack(b...)
}

// generalise states a flow whose diffusion is not one constant temperature.
func (p *Problem) generalise(f *flow.Flow) {
	f.Model, f.Diffusion = nil, pde.Stack(upper(p.Diffusion())...)
	switch {
	case p.Potential != nil && p.Schedule == nil:
		f.Diffusion = pde.Stack(upper(p.full(p.Mobility))...)
	case p.Potential != nil && p.keepsWarm():
		// The flux is −TM(∇ρ + ρ∇(V/T)).
		f.Potential, f.Temperature = p.Potential.Over(p.Schedule), 1
		f.Gradient, f.PotentialRate = f.Potential.Gradient(), f.Potential.Derivative(pde.TimeAxis)
	default:
		f.Potential, f.Gradient, f.Drift, f.Temperature = nil, nil, p.carrying(), 1
	}
	if p.Domain.Shape == nil && p.Exits == nil && p.Point == nil && p.noiseless() && f.Drift != nil && f.Drift[0].IsFormula() {
		f.Velocity = liouville(f.Drift)
	}
}

// noiseless reports whether the diffusion is zero throughout.
func (p *Problem) noiseless() bool {
	far := []float64{audit.Farthest, audit.Farthest}
	return !slices.ContainsFunc(upper(p.Diffusion()), func(f pde.Func) bool {
		lo, hi := f.Bounds([]float64{-far[0], -far[1]}, far, p.Time.Start, p.Time.End)
		return lo != 0 || hi != 0
	})
}

// liouville returns the velocity of a flow without noise, which is its drift.
func liouville(drift []pde.Func) func() paths.Velocity {
	field, rate := pde.Stack(drift...), divergence([][]pde.Func{drift})[0]
	return func() paths.Velocity {
		return func(speed pde.Points, divergence []float64, c *paths.Cloud, t, _ float64) float64 {
			par.For(len(c.Mass), 2048, func(_, lo, hi int) {
				if field(speed.Slice(lo, hi), c.X.Slice(lo, hi), t); divergence != nil {
					rate(divergence[lo:hi], c.X.Slice(lo, hi), t)
				}
			})
			return c.Spread()
		}
	}
}

// keepsWarm reports whether the temperature stays clear of zero.
func (p *Problem) keepsWarm() bool {
	return !audit.Within(p.Domain.Dim, audit.Box{}).MayVanish(context.Background(), []pde.Func{p.Schedule}, 0, p.Time.Start, p.Time.End)
}

// Check returns a [*pde.InputError] for a completed problem whose coefficients have no meaning. [Solve] does so too.
func (p *Problem) Check() error {
	_, err := p.begin(context.Background())
	return err
}

// checkKeys refuses keys that have no meaning beside each other.
func (p *Problem) checkKeys() error {
	switch t := p.Diffusivity(); {
	case (p.Potential == nil) == (p.Drift == nil):
		return pde.Refuse(equation, "give either a potential or a drift")
	case !(t > 0) || math.IsInf(t, 0):
		return pde.Refuse(equation+".temperature", "%g is not a positive number", t)
	case p.Noise != nil && p.Potential != nil:
		return pde.Refuse(equation+".noise", "it goes with a drift, not with a potential: give the drift, or a mobility in place of the noise")
	case p.Noise != nil && (p.Temperature != 0 || p.Schedule != nil):
		return pde.Refuse(equation+".noise", "it takes the place of the temperature: give one of them")
	case p.Mobility != nil && p.Potential == nil:
		return pde.Refuse(equation+".mobility", "it goes with a potential, not with a drift: give the noise instead")
	case p.Schedule.Uses(0) || p.Schedule.Uses(1):
		return pde.Refuse(equation+".temperature", "it must be a formula in t alone: for one that varies in space, give a drift and the noise")
	case (p.Mobility != nil || p.Schedule != nil) && p.Potential != nil && !p.Potential.IsFormula():
		return pde.Refuse(equation+".potential", "beside a mobility or a temperature that changes, it must be made with pde.Formula")
	}
	if err := p.Validate(); err != nil {
		return err
	}
	if err := cmp.Or(p.checkShape(noiseKey, p.Noise, len(slices.Concat(p.Noise...))/max(1, len(p.Noise)), "of one length"), p.checkShape(mobilityKey, p.Mobility, p.Domain.Dim, "of as many entries")); err != nil {
		return err
	}
	return p.checkTerms()
}

const noiseKey, mobilityKey = equation + ".noise", equation + ".mobility"

// checkCoefficients refuses values that have no meaning, in a problem without means.
func (p *Problem) checkCoefficients() error {
	for _, check := range []func() error{p.checkSchedule, p.checkNoise, p.checkMobility, p.checkRepeats, p.checkExits} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (p *Problem) checkSchedule() error {
	if p.Schedule == nil {
		return nil
	}
	const samples = 1000
	times, value := slices.Clone(p.Time.Frames()), make([]float64, 1)
	roots, _ := audit.Whole(p.Domain.Dim).Roots(context.Background(), p.Schedule, audit.Point{}, p.Time.Start, pde.TimeAxis, p.Time.Start, p.Time.End)
	for i := 1; i < len(roots); i++ {
		times = append(times, roots[i-1]/2+roots[i]/2)
	}
	for i := range samples + 1 {
		times = append(times, min(p.Time.End, p.Time.Start+(p.Time.End-p.Time.Start)*float64(i)/samples))
	}
	for _, t := range slices.Sorted(slices.Values(times)) {
		if p.Schedule(value, pde.NewPoints(p.Domain.Dim, 1), t); !(value[0] >= -1e-15 && value[0] <= math.MaxFloat64) {
			return pde.Refuse(equation+".temperature", "at t = %.6g it is %g, but a temperature is finite and not negative", t, value[0])
		}
	}
	return nil
}

// checkShape refuses a matrix that has not a row for each coordinate, each of the given length, or whose entries are no formulas.
func (p *Problem) checkShape(key string, matrix [][]pde.Func, length int, wanted string) error {
	if matrix == nil {
		return nil
	}
	entries := slices.Concat(matrix...)
	ragged := slices.ContainsFunc(matrix, func(row []pde.Func) bool { return len(row) != length || len(row) == 0 })
	if (len(matrix) != 1 || len(entries) != 1) && (len(matrix) != p.Domain.Dim || ragged) {
		return pde.Refuse(key, "the matrix has the wrong shape: give one formula, or %d row(s) %s", p.Domain.Dim, wanted)
	}
	if slices.ContainsFunc(entries, func(f pde.Func) bool { return !f.IsFormula() }) {
		return pde.Refuse(key, "its derivatives are needed: make its entries with pde.Formula")
	}
	return nil
}

func (p *Problem) checkNoise() error {
	const key = noiseKey
	if p.Noise == nil {
		return nil
	}
	// A root has been multiplied out, and shows as a negative variance where it has no value.
	if at, t, found := flow.Indefinite(&p.Settings, upper(p.Diffusion())); found {
		return pde.Refuse(key, "at t = %g it is undefined at %s: change the formula, or restrict the domain", t, audit.Format(at))
	}
	return nil
}

func (p *Problem) checkMobility() error {
	const key = mobilityKey
	if p.Mobility == nil {
		return nil
	}
	m := p.full(p.Mobility)
	if len(m) == 2 {
		// This is not negative just where the two entries agree.
		skew, size := m[0][1].Plus(m[1][0].Scaled(-1)), m[0][0].Plus(m[1][1]).Scaled(1e-10)
		if at, t, found := flow.Indefinite(&p.Settings, []pde.Func{size.Times(size).Plus(skew.Times(skew).Scaled(-1))}); found {
			return pde.Refuse(key, "at t = %g it is not symmetric at %s", t, audit.Format(at))
		}
	}
	if at, t, found := flow.Indefinite(&p.Settings, upper(m)); found {
		return pde.Refuse(key, "at t = %g it is negative in some direction at %s, but it must be positive semidefinite", t, audit.Format(at))
	}
	return nil
}

func (p *Problem) checkRepeats() error {
	if p.Domain.Periods() == nil {
		return nil
	}
	// The noise may change its sign on the way round.
	key, matrix := equation+".mobility", p.Mobility
	if p.Noise != nil {
		key, matrix = equation+".noise", p.Diffusion()
	}
	if err := p.CheckRepeats(key, slices.Concat(matrix...)...); err != nil {
		return err
	}
	if refusal, ok := errors.AsType[*pde.InputError](p.CheckRepeats(equation+".potential", p.Potential)); ok {
		return pde.Refuse(refusal.Key, "%s; for a tilted potential, give the drift", refusal.Cause)
	}
	return p.CheckRepeats(equation+".drift", p.Drift.Components(p.Domain.Dim)...)
}

func (p *Problem) checkExits() error {
	f := p.bare()
	return f.CheckExits()
}
