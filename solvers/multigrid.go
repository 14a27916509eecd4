package solvers

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/par"
)

// A descent is the state of conjugate gradients around a cycle. The vector z holds
// in turn the cycle's correction and the direction's product with the matrix.
type descent struct {
	*hierarchy
	x, r, z, direction []float64
	typical            float64   // x's root mean square, weighted by the diagonal
	parts              []float64 // a second result of each chunk of a pass
}

// solve runs preconditioned conjugate gradients. The energy norm is blind to light
// rows, so it goes on until the error is small in those too. It gives up as soon as
// that is seen to take too long.
func (h *hierarchy) solve(ctx context.Context, x, b []float64) (stats Stats, energy float64, err error) {
	n := len(x)
	d := &descent{hierarchy: h, x: x, r: huge.Clone(b), z: huge.Make[float64](n), direction: huge.Make[float64](n),
		parts: make([]float64, par.Chunks(n, rowGrain)+1)}
	clear(x)
	tolerance := h.system.options.tolerance()
	stats.Method = Multigrid
	var p progress
	for before := math.Inf(1); ; {
		if err := ctx.Err(); err != nil {
			return stats, 0, err
		}
		h.precondition(d.z, d.r)
		stats.Iterations++
		rz, worst := d.measure()
		if h.system.options.EnergyOnly && worst > 0 {
			worst = math.Sqrt(rz / (p.energy + rz))
		}
		p.rz, p.worst = append(p.rz, rz), append(p.worst, worst)
		excess, rate := p.excess(tolerance)
		if excess <= 1 {
			break
		}
		if p.hopeless(excess, rate, n) || !(rz > 0 && excess > 1) {
			return stats, 0, &AccuracyError{stats.Iterations, worst, tolerance}
		}
		step := rz / d.turn(rz/before)
		d.advance(step)
		p.step, p.energy, before = max(p.step, step), p.energy+step*rz, rz
	}
	d.finish()
	stats.BackwardError, energy = h.system.residual(d.r, x, b, d.typical)
	if !(stats.BackwardError <= 10*tolerance) && !h.system.options.EnergyOnly {
		err = &AccuracyError{stats.Iterations, stats.BackwardError, 10 * tolerance}
	}
	return stats, energy, err
}

// measure returns rᵀz and the largest |zᵢ| / (|xᵢ| + typical).
func (d *descent) measure() (rz, worst float64) {
	rz = par.Sum(len(d.x), rowGrain, func(lo, hi int) (sum float64) {
		x, r, worst := d.x[lo:hi], d.r[lo:hi], 0.0
		for i, z := range d.z[lo:hi] {
			sum += r[i] * z
			if size := math.Abs(x[i]) + d.typical; math.Abs(z) > worst*size {
				worst = math.Abs(z) / size
			}
		}
		d.parts[lo/rowGrain] = worst
		return sum
	})
	return rz, slices.Max(d.parts)
}

// turn sets the direction p to z + βp and then z to Ap, and returns pᵀAp.
func (d *descent) turn(beta float64) float64 {
	p, q := d.direction, d.z
	par.For(len(p), rowGrain, func(_, lo, hi int) { floats.AddScaledTo(p[lo:hi], d.z[lo:hi], beta, p[lo:hi]) })
	curvature := par.Sum(len(p), rowGrain, func(lo, hi int) float64 {
		d.system.a.mulRows(q, p, lo, hi)
		return floats.Dot(p[lo:hi], q[lo:hi])
	})
	for k, i := range d.system.pins {
		q[i] += d.springs[k] * p[i]
		curvature += d.springs[k] * p[i] * p[i]
	}
	return curvature
}

// advance moves along the direction.
func (d *descent) advance(step float64) {
	square := par.Sum(len(d.x), rowGrain, func(lo, hi int) (square float64) {
		x, r, q, inverse, mass := d.x[lo:hi], d.r[lo:hi], d.z[lo:hi], d.levels[0].inverse[lo:hi], 0.0
		for i, p := range d.direction[lo:hi] {
			x[i] += step * p
			r[i] -= step * q[i]
			if inverse[i] > 0 {
				weight := 1 / inverse[i]
				mass, square = mass+weight, square+weight*x[i]*x[i]
			}
		}
		d.parts[lo/rowGrain] = mass
		return square
	})
	d.typical = math.Sqrt(square / floats.Sum(d.parts))
}

// finish adds the last correction, and the constants that make the pins zero.
func (d *descent) finish() {
	x, z, component := d.x, d.z, d.system.component
	atPin := make([]float64, len(d.system.pins))
	for _, i := range d.system.pins {
		atPin[component[i]] = x[i] + z[i]
	}
	par.For(len(x), rowGrain, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			x[i] += z[i]
			if component != nil {
				x[i] -= atPin[component[i]]
			}
		}
	})
}
