package transport

import (
	"errors"
	"fmt"
	"math"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

const (
	// firstContrast is the least share of its cell's largest weight that a point
	// conducts with. Below that, a matrix of high degree is singular to rounding.
	// If it is so all the same, the share is raised, as far as lastContrast.
	firstContrast, lastContrast = 1e-11, 1e-3
	// rimContrast is that share in a cell through which the edge of the support
	// runs. The few points with weight could not hold a polynomial still.
	rimContrast = 0.02
	// cutContrast bounds that share where it is raised to a region's level. What lies below the level counts for
	// nothing, and a lower floor only lets the solution swing between the points of a cell that plunges through it.
	cutContrast = 1e-4
	// leastWeight is where weights stop, short of underflow.
	leastWeight = 1e-265
	// A solve starts with cells that count as stretched by at most firstStretch, where the errors of rounding
	// and of softening are both small. It may then move between the other two.
	leastStretch, firstStretch, mostStretch = 1e3, 1e5, 1e9
	// shallow is the depth below the top down to which weights need no shift.
	shallow = 580
)

// weighting turns rates into the coefficients of the weak form. The weight is
// exp(h − shift), and each rate has a typical value taken off, so that neither a
// constant in h nor one in a rate costs digits.
type weighting struct {
	rates
	time     float64
	shift    float64
	typical  []float64
	contrast float64
	// stretch is the most that cells of an adaptive solve count as stretched.
	stretch float64
	// region is that of an adaptive solve, if the batches are its cells and it leaves something out.
	region *region.Region
	// tabulated, if set, holds h and the rates at all the points, in place of eval.
	tabulated [][]float64
}

// newWeighting returns a weighting that is right down to the log-density level.
func newWeighting(r rates, t float64, top, level float64, heart []float64) *weighting {
	w := &weighting{rates: r, time: t, contrast: firstContrast, stretch: firstStretch, shift: min(top, level+shallow), typical: make([]float64, len(r.keys))}
	values := pde.NewPoints(len(r.keys), 1)
	r.eval(make([]float64, 1), values, pde.PointsOf(heart))
	for k, value := range values {
		if scalar.Finite(value[0]) {
			w.typical[k] = value[0]
		}
	}
	return w
}

// coefficients holds arrays over a batch's points.
type coefficients struct {
	// rho is the weight, and conductance the same with its floors.
	rho, conductance []float64
	// h is the logarithm of rho.
	h     []float64
	rates [][]float64
}

// retry calls solve with ever less contrast, for as long as elimination breaks down.
func (w *weighting) retry(solve func() error) error {
	for {
		err := solve()
		if !errors.As(err, new(*fem.CellError)) && !errors.As(err, new(*solvers.PivotError)) && !errors.As(err, new(*solvers.AccuracyError)) {
			return err
		}
		if w.contrast > lastContrast/2 {
			return &pde.ToleranceError{Limit: fmt.Sprintf("at t = %g, round-off defeats the solve (%v): rescale the axes, or change variables to even out the density's widths", w.time, err)}
		}
		w.contrast, w.stretch = 100*w.contrast, max(w.stretch/math.Sqrt(10), leastStretch)
	}
}

// on evaluates the coefficients on a batch. It refuses a function that is
// undefined at several points of a cell that has mass.
func (w *weighting) on(b *fem.Batch) (c coefficients, err error) {
	c = coefficients{rho: b.Array(), conductance: b.Array(), h: b.Array(), rates: make([][]float64, len(w.keys))}
	for k := range c.rates {
		c.rates[k] = b.Array()
	}
	h := c.h
	if w.tabulated == nil {
		w.eval(h, c.rates, b.X)
	}
	for k, values := range w.tabulated {
		copy(append([][]float64{h}, c.rates...)[k], within(b, values))
	}
	simd.OpSub.Apply(h, h, []float64{w.shift}, nil)
	simd.Exp(c.rho, h)
	if !scalar.Finite(simd.Sum(c.rho)) {
		err = w.mend(b, key, c.rho, nil)
	}
	for k, rate := range c.rates {
		simd.OpSub.Apply(rate, rate, w.typical[k:k+1], nil)
		if !scalar.Finite(simd.Sum(rate)) && err == nil {
			err = w.mend(b, w.keys[k], rate, c.rho)
		}
	}
	n := len(h) / b.Cells
	for lo := 0; lo < len(h); lo += n {
		rho, top, share := c.rho[lo:lo+n], 0.0, w.contrast
		if w.region != nil {
			share = max(share, min(cutContrast, math.Exp(w.region.Level-w.region.Top(b.First+lo/n))))
		}
		for _, value := range rho {
			if value > top {
				top = value
			}
			if value == 0 {
				share = rimContrast
			}
		}
		floor := max(share*top, leastWeight)
		for i, value := range rho {
			if value < floor {
				value = floor
			}
			c.conductance[lo+i] = value
		}
	}
	return c, err
}

// mend zeroes the values that are not finite, which is right at isolated
// singularities and where overflow has struck far from the mass. rho is nil
// when the values are the weight itself. name is their key in a refusal.
func (w *weighting) mend(b *fem.Batch, name string, values, rho []float64) error {
	n := len(values) / b.Cells
	for lo := 0; lo < len(values); lo += n {
		bad, last, heaviest, infinite := 0, 0, 0.0, false
		for i := lo; i < lo+n; i++ {
			switch {
			case scalar.Finite(values[i]) && rho == nil:
				heaviest = max(heaviest, values[i])
			case scalar.Finite(values[i]):
			case b.W[i] == 0:
				values[i] = 0
			case rho == nil:
				values[i], bad, last = 0, bad+1, i
			case rho[i] > 0:
				infinite = infinite || math.IsInf(values[i], 0)
				values[i], bad, last, heaviest = 0, bad+1, i, max(heaviest, rho[i])
			default:
				values[i] = 0
			}
		}
		if bad > 1 && heaviest > 1e-100 && infinite && name == key {
			return pde.Refuse(name, "at t = %g, the density's rate of change is infinite, and so is the speed, as at the start of the schedule √t: "+
				"change the schedule, or start the run later", w.time)
		} else if bad > 1 && heaviest > 1e-100 {
			what := "the density is negative or undefined"
			if name != key {
				what = "it is undefined"
			} else if rho != nil {
				what = "the density's rate of change is undefined"
			}
			return pde.Refuse(name, "at t = %g, %s on a region around %s: change the formula, or restrict the domain",
				w.time, what, audit.Format(pde.Points(b.X).At(last)))
		}
	}
	return nil
}

// integrands fills in the weight, and the weight times each rate.
func (w *weighting) integrands(out, x [][]float64) {
	w.eval(out[0], out[1:], x)
	for i, h := range out[0] {
		rho := math.Exp(h - w.shift)
		for k, typical := range w.typical {
			if out[1+k][i] = rho * (out[1+k][i] - typical); !(rho > 0) {
				out[1+k][i] = 0
			}
		}
		out[0][i] = rho
	}
}
