package problems

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// spreadPoints returns the origin or the domain's centre, and then points that fill the
// domain's box or, on the whole space, boxes of growing size.
func (r *reader) spreadPoints() pde.Points {
	const count = 64
	x := pde.NewPoints(len(r.coordinates), count)
	for k := range x {
		stride := math.Sqrt([]float64{2, 3, 5, 7}[k])
		for i := range x[k] {
			_, share := math.Modf(0.5 + float64(i)*stride)
			if x[k][i] = (share - 0.5) * math.Exp2(float64(i)/4); r.shape != nil {
				box := r.shape.Bounds()
				if lo, hi := box.Min[k], box.Max[k]; scalar.Finite(hi - lo) {
					x[k][i] = lo + share*(hi-lo)
				} else if scalar.Finite(lo) {
					x[k][i] = lo + math.Abs(x[k][i])
				} else if scalar.Finite(hi) {
					x[k][i] = hi - math.Abs(x[k][i])
				}
			}
		}
	}
	return x
}

func valuesAt(f pde.Func, x pde.Points, t float64) []float64 {
	values := make([]float64, x.Len())
	f(values, x, t)
	return values
}

func never(float64) bool { return false }

// lowest returns the point of the domain's box at which f is lowest, or one at which it is low
// enough, and the value there.
func (r *reader) lowest(f pde.Func, t float64, enough func(float64) bool) (pde.Points, float64) {
	// Most formulas need no bounds for that.
	x := r.spreadPoints()
	if values := valuesAt(f, x, t); slices.ContainsFunc(values, enough) {
		i := slices.IndexFunc(values, enough)
		return x.Slice(i, i+1), values[i]
	}
	space := audit.Whole(len(x))
	if domain := (pde.Domain{Dim: len(x), Shape: r.shape}); domain.Bounded() {
		space = audit.Within(len(x), audit.BoxOf(r.shape.Bounds()))
	} else if r.shape != nil {
		space, _ = audit.NewSpace(domain)
	}
	at, least := space.Lowest(f, t, enough)
	return pde.PointsOf(at[:len(x)]), least
}
