package particles

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/pde"
)

// regression fits a vector field on the line or the plane by tensor products of
// quadratic B-splines, whose number grows with that of the points. A light penalty on
// third differences continues the fit as a quadratic where points are few, and does not
// touch the linear fields of a Gaussian coupling.
type regression struct {
	dim int
	// pieces is the number along each axis, from lo on and 1/scale long.
	pieces    int
	lo, scale [2]float64
	normal    *mat.SymDense
	// order sorts the points on the line.
	order []int
}

const mostTerms = 9

// row is one linear form in the coefficients, by its terms that are not zero.
type row struct {
	terms  int
	places [mostTerms]int
	values [mostTerms]float64
}

func (r *regression) side() int { return r.pieces + 2 }

// cover spreads the pieces over the bulk of x. The outermost pieces reach on for ever.
func (r *regression) cover(x pde.Points) {
	n := float64(x.Len())
	r.dim, r.pieces = len(x), int(min(max(math.Cbrt(n), 1), 60))
	if r.dim == 2 {
		r.pieces = int(min(max(0.8*math.Sqrt(math.Sqrt(n)), 1), 16))
	}
	for k, coordinate := range x {
		some := sortedSample(coordinate)
		lo, hi := some[len(some)/250], some[len(some)-1-len(some)/250]
		if r.lo[k], r.scale[k] = lo-0.1*(hi-lo), float64(r.pieces)/(1.2*(hi-lo)); hi == lo {
			r.scale[k] = 1
		}
	}
}

// rowAt sets out to the splines at point i of x, or to their derivatives along an axis
// if that is not negative.
func (r *regression) rowAt(out *row, x pde.Points, i, along int) {
	out.terms, out.places[0], out.values[0] = 1, 0, 1
	for k := range x {
		u := (x[k][i] - r.lo[k]) * r.scale[k]
		piece := min(max(int(u), 0), r.pieces-1)
		u -= float64(piece)
		values := [3]float64{(1 - u) * (1 - u) / 2, 0.5 + u*(1-u), u * u / 2}
		if beyond := u - min(max(u, 0), 1); along < 0 {
			// A field goes on straight, since a parabola's noise would drive an outlier away.
			values[0], values[1], values[2] = values[0]-beyond*beyond/2, values[1]+beyond*beyond, values[2]-beyond*beyond/2
		} else if k == along {
			s := r.scale[k] / r.scale[0]
			values = [3]float64{s * (u - 1), s * (1 - 2*u), s * u}
		}
		for j := out.terms - 1; j >= 0; j-- {
			place, value := out.places[j]*r.side()+piece, out.values[j]
			for a, v := range &values {
				out.places[3*j+a], out.values[3*j+a] = place+a, value*v
			}
		}
		out.terms *= 3
	}
}

// add adds a form's square to the normal equations. Its places ascend.
func (r *regression) add(form *row) {
	raw := r.normal.RawSymmetric()
	for a, va := range form.values[:form.terms] {
		line := raw.Data[form.places[a]*raw.Stride:]
		for b := a; b < form.terms; b++ {
			line[form.places[b]] += va * form.values[b]
		}
	}
}

// penalise starts the normal equations with the penalty.
func (r *regression) penalise() (size int) {
	const stiffness, ridge = 0.3, 1e-7
	if size = int(math.Pow(float64(r.side()), float64(r.dim))); r.normal == nil {
		r.normal = mat.NewSymDense(size, nil)
	}
	r.normal.Zero()
	for first := range size {
		r.normal.SetSym(first, first, r.normal.At(first, first)+ridge)
		for stride := 1; stride < size; stride *= r.side() {
			if first/stride%r.side()+3 < r.side() {
				r.add(&row{4, [mostTerms]int{first, first + stride, first + 2*stride, first + 3*stride},
					[mostTerms]float64{stiffness, -3 * stiffness, 3 * stiffness, -stiffness}})
			}
		}
	}
	return size
}

// removeFit takes from a field at the points x its fit: that of each component by
// itself or, with gradient, the nearest gradient. Each point is left out of its own fit
// (Allen, Technometrics 16, 1974), or one that is alone in a tail would feel no force.
func (r *regression) removeFit(field, x pde.Points, gradient bool) {
	r.cover(x)
	size, form := r.penalise(), row{}
	// visit gives each component at each point its form, and the column of its coefficients.
	visit := func(body func(k, i, column int, fresh bool)) {
		for i := range x.Len() {
			for k := range field {
				if gradient {
					r.rowAt(&form, x, i, k)
					body(k, i, 0, true)
					continue
				}
				if k == 0 {
					r.rowAt(&form, x, i, -1)
				}
				body(k, i, k, k == 0)
			}
		}
	}
	for _, component := range field { // a constant is a gradient, and the ridge should not see it
		floats.AddConst(-floats.Sum(component)/float64(len(component)), component)
	}
	values := make([]float64, size*r.dim)
	visit(func(k, i, column int, fresh bool) {
		if fresh {
			r.add(&form)
		}
		for a, v := range form.values[:form.terms] {
			values[form.places[a]*r.dim+column] += v * field[k][i]
		}
	})
	var factor mat.Cholesky
	if !factor.Factorize(r.normal) {
		copy(field[0], slices.Repeat([]float64{math.NaN()}, x.Len())) // the points have diverged
		return
	}
	coefficients := mat.NewDense(size, r.dim, values)
	_ = factor.SolveTo(coefficients, coefficients) // the ridge is small on purpose
	var inverse mat.SymDense
	_ = factor.InverseTo(&inverse)
	gain := 0.0
	visit(func(k, i, column int, fresh bool) {
		if fresh {
			gain = 1 / (1 - min(mostLeverage, form.square(&inverse)))
		}
		for a, v := range form.values[:form.terms] {
			field[k][i] -= v * values[form.places[a]*r.dim+column]
		}
		field[k][i] *= gain
	})
	if r.dim == 1 {
		r.removeDetail(field[0], x[0])
	}
}

// removeDetail takes from a residual on the line the mean of each point's neighbours, over ever
// fewer of them, as far as that predicts it. A cold coupling's conditional mean is steep at walls
// and between modes.
func (r *regression) removeDetail(residual, x []float64) {
	n := len(x)
	if len(r.order) != n {
		r.order = make([]int, n)
		for i := range r.order {
			r.order[i] = i
		}
	}
	slices.SortFunc(r.order, func(i, j int) int { return cmp.Compare(x[i], x[j]) })
	sorted, sums, means := make([]float64, n), make([]float64, n+1), make([]float64, n)
	for j, i := range r.order {
		sorted[j] = residual[i]
	}
	// A mean of k points moves their law by about 1/k, which is to stay near the sampling noise.
	fewest := 0.1 / samplingNoise(n)
	for reach := n / r.pieces / 2; float64(reach) >= fewest; reach /= 2 {
		floats.CumSum(sums[1:], sorted)
		for j, own := range sorted {
			side := min(reach, j, n-1-j)
			means[j] = (sums[j+side+1] - sums[j-side] - own) / float64(2*reach)
		}
		if gain := floats.Dot(means, sorted) / floats.Dot(means, means); gain > 0 {
			floats.AddScaled(sorted, -min(gain, 1), means)
		}
	}
	for j, i := range r.order {
		residual[i] = sorted[j]
	}
}

// mostLeverage bounds the share of a point's fit that is taken to come from itself.
const mostLeverage = 0.99

// square returns the quadratic form of a matrix on the row.
func (form *row) square(matrix *mat.SymDense) (sum float64) {
	raw := matrix.RawSymmetric()
	for a, va := range form.values[:form.terms] {
		line := raw.Data[form.places[a]*raw.Stride:]
		sum += va * va * line[form.places[a]]
		for b := a + 1; b < form.terms; b++ {
			sum += 2 * va * form.values[b] * line[form.places[b]]
		}
	}
	return sum
}
