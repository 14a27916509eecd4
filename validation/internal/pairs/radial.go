package pairs

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/convolve"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
)

// Radial is [Stein] for any kernel. A smooth one goes through a grid, to 10⁻⁶. Every pair
// is taken for any other, for few particles, and for those that no grid can hold.
type Radial struct {
	sums convolve.Stein
}

// Sum is [Stein.Sum] for the kernel k, a function of the distance and the bandwidth.
func (s *Radial) Sum(field, x, a [][]float64, w []float64, k pde.Func, bandwidth float64) {
	const accuracy, few, nudge = 1e-6, 400, 1e-6
	n, last := len(x[0]), len(x)-1
	if w == nil {
		w = slices.Repeat([]float64{1}, n)
	}
	profile := convolve.Profile(func(out, r []float64) { k(out, pde.Points{r, slices.Repeat([]float64{bandwidth}, len(r))}, 0) })
	width := profile.Width()
	if n > few && s.sums.Sum(field, nil, x, a, w, profile, profile.Spacing(width, accuracy)) {
		return
	}
	par.For(n, 16, func(_, lo, hi int) {
		r, moved, values, slopes, before := make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n)
		for i := lo; i < hi; i++ {
			for j := range r {
				dx, dy := x[0][i]-x[0][j], float64(last)*(x[last][i]-x[last][j])
				r[j] = math.Sqrt(dx*dx + dy*dy)
			}
			profile(values, r)
			for side, out := range [][]float64{before, slopes} {
				for j := range r {
					moved[j] = math.Abs(r[j] + float64(2*side-1)*nudge*width)
				}
				profile(out, moved)
			}
			for axis, coordinate := range x {
				sum := 0.0
				for j, distance := range r {
					if sum += values[j] * a[axis][j]; distance > 0 {
						sum -= w[j] * (slopes[j] - before[j]) / (2 * nudge * width) * (coordinate[i] - coordinate[j]) / distance
					}
				}
				field[axis][i] = sum
			}
		}
	})
}
