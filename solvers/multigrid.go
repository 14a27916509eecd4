package solvers

import (
	"context"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/par"
)

// mostCycles is where elimination would have been cheaper several times over.
const mostCycles = 80

var trace func(it int, e, w float64)

// load gives the cycle a residual, and returns the unit in which it will answer.
func (c *cycle) load(r []float64) (unit float64) {
	unit = largest(len(r), func(lo, hi int) (worst float64) {
		for i := lo; i < hi; i++ {
			if v := math.Abs(r[i]); v > worst*c.diagonal[i] {
				worst = max(worst, v*inverse(c.diagonal[i]))
			}
		}
		return worst
	})
	scale := inverse(unit)
	par.For(len(r), rowGrain, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			c.r[0][i] = float32(r[i] * inverse(c.diagonal[i]) * scale)
		}
	})
	return unit
}

// largest returns the largest result of body over the chunks of n rows.
func largest(n int, body func(lo, hi int) float64) float64 {
	parts := make([]float64, par.Chunks(n, rowGrain)+1)
	par.For(n, rowGrain, func(_, lo, hi int) { parts[lo/rowGrain] = body(lo, hi) })
	return slices.Max(parts)
}

func (h *hierarchy) precondition(dst, r []float64) {
	c := h.getCycle()
	defer h.cycles.Put(c)
	unit := c.load(r)
	c.run(0)
	for i, v := range c.x[0] {
		dst[i] = unit * float64(v)
	}
}

// A descent is the state of conjugate gradients around a cycle. The direction is
// in single precision and in the cycle's unit; since its product with the matrix is
// exact, rounding it costs no accuracy.
type descent struct {
	*cycle
	solution, defect, product []float64
	direction                 []float32
	unit                      float64
	typical                   float64 // the solution's root mean square, weighted by the diagonal
}

// solve runs preconditioned conjugate gradients. The energy norm is blind to light
// rows, so it goes on until the cycle's correction z, which estimates the error in
// each row whatever its weight, is small there too. Then z is added as a last step.
func (h *hierarchy) solve(ctx context.Context, x, b []float64) (stats Stats, energy float64, err error) {
	d := &descent{cycle: h.getCycle(), solution: x, defect: slices.Clone(b),
		product: make([]float64, len(x)), direction: make([]float32, len(x))}
	defer h.cycles.Put(d.cycle)
	clear(x)
	d.unit = d.load(b)
	tolerance := h.system.options.tolerance()
	stats.Method = Multigrid
	for before := math.Inf(1); ; {
		if err := ctx.Err(); err != nil {
			return stats, 0, err
		}
		d.run(0)
		stats.Iterations++
		rz, worst := d.measure()
		if trace != nil {
			trace(stats.Iterations, math.Sqrt(rz/energy), worst)
		}
		if rz <= 4*tolerance*tolerance*energy && worst <= 10*tolerance {
			break
		}
		if stats.Iterations == mostCycles || !(rz > 0) {
			return stats, 0, &AccuracyError{stats.Iterations, worst, tolerance}
		}
		step := rz / d.turn(rz/before)
		d.advance(step)
		energy, before = energy+step*rz, rz
	}
	d.finish()
	stats.BackwardError, energy = h.system.residual(d.defect, x, b, d.typical)
	if !(stats.BackwardError <= tolerance) {
		err = &AccuracyError{stats.Iterations, stats.BackwardError, tolerance}
	}
	return stats, energy, err
}

// measure returns rᵀz and the largest |zᵢ| / (|xᵢ| + typical).
func (d *descent) measure() (rz, worst float64) {
	parts := make([]float64, par.Chunks(len(d.defect), rowGrain))
	worst = largest(len(d.defect), func(lo, hi int) (worst float64) {
		x, r, sum := d.solution[lo:hi], d.defect[lo:hi], 0.0
		for i, v := range d.x[0][lo:hi] {
			z := d.unit * float64(v)
			sum += r[i] * z
			if size := math.Abs(x[i]) + d.typical; math.Abs(z) > worst*size {
				worst = math.Abs(z) / size
			}
		}
		parts[lo/rowGrain] = sum
		return worst
	})
	for _, part := range parts {
		rz += part
	}
	return rz, worst
}

// turn sets the direction p to z + βp and the product to Ap, and returns pᵀAp.
func (d *descent) turn(beta float64) float64 {
	p, a := d.direction, d.system.a
	par.For(len(p), rowGrain, func(_, lo, hi int) {
		p, beta := p[lo:hi], float32(beta)
		for i, z := range d.x[0][lo:hi] {
			p[i] = z + beta*p[i]
		}
	})
	curvature := par.Sum(len(p), rowGrain, func(lo, hi int) float64 { return d.multiply(a, lo, hi) })
	for _, i := range d.system.pins {
		force := springFraction * d.diagonal[i] * d.unit * float64(p[i])
		d.product[i] += force
		curvature += force * float64(p[i])
	}
	return curvature * d.unit
}

func (d *descent) multiply(a *CSR, lo, hi int) (curvature float64) {
	p := d.direction
	for i := lo; i < hi; i++ {
		cols, vals := a.Row(i)
		sum := 0.0
		for k, j := range cols {
			sum += vals[k] * float64(p[j])
		}
		sum *= d.unit
		d.product[i] = sum
		curvature += sum * float64(p[i])
	}
	return curvature
}

// advance moves along the direction and loads the cycle with the new residual.
func (d *descent) advance(step float64) {
	masses := make([]float64, par.Chunks(len(d.defect), rowGrain))
	stride, scale := step*d.unit, 1/d.unit
	square := par.Sum(len(d.defect), rowGrain, func(lo, hi int) (square float64) {
		x, r, q, diagonal, next := d.solution[lo:hi], d.defect[lo:hi], d.product[lo:hi], d.diagonal[lo:hi], d.r[0][lo:hi]
		mass := 0.0
		for i, p := range d.direction[lo:hi] {
			x[i] += stride * float64(p)
			r[i] -= step * q[i]
			next[i] = float32(r[i] * inverse(diagonal[i]) * scale)
			mass, square = mass+diagonal[i], square+diagonal[i]*x[i]*x[i]
		}
		masses[lo/rowGrain] = mass
		return square
	})
	mass := 0.0
	for _, part := range masses {
		mass += part
	}
	d.typical = math.Sqrt(square / mass)
}

// finish adds the last correction, and the constants that make the pins zero.
func (d *descent) finish() {
	x, z, component := d.solution, d.x[0], d.system.component
	atPin := make([]float64, len(d.system.pins))
	for _, i := range d.system.pins {
		atPin[component[i]] = x[i] + float64(d.unit*float64(z[i]))
	}
	par.For(len(x), rowGrain, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			x[i] += float64(d.unit * float64(z[i]))
			if component != nil {
				x[i] -= atPin[component[i]]
			}
		}
	})
}
