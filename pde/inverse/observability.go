package inverse

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// observability is how the features respond to the user's basis under one density.
type observability struct {
	// jacobian is J, the covariance of each feature (a row) with each function.
	jacobian *mat.Dense
	view     *view
	// spreads and featureSpreads hold the standard deviations, and covariance
	// the functions' matrix.
	spreads, featureSpreads []float64
	covariance              *mat.SymDense
}

func (b *basis) observe(v *view) *observability {
	n, t := b.size(), b.plain().tabulate(v.cloud)
	plain := &view{sensors: &sensors{cloud: v.cloud, table: t, features: v.features}, mass: v.mass}
	o := &observability{view: plain, jacobian: mat.NewDense(len(v.features), n, slices.Concat(plain.jacobian()...)), covariance: mat.NewSymDense(n, fisher(t, v.mass))}
	for k := range n {
		o.spreads = append(o.spreads, deviation(t.direction(unit(n, k)), v.mass))
	}
	for _, f := range v.features {
		o.featureSpreads = append(o.featureSpreads, deviation(f, v.mass))
	}
	return o
}

// numbers returns JᵀJ and its eigenvalues, the largest first.
func (o *observability) numbers() (numbers []number) {
	var matrix mat.SymDense
	matrix.SymOuterK(1, o.jacobian.T())
	signal := floats.Dot(o.featureSpreads, o.featureSpreads)
	for k, a := range o.spreads {
		for l, b := range o.spreads {
			q := pde.Quantity{Name: "observability", Index: []int{k, l}, Value: matrix.At(k, l), Scale: math.Sqrt(matrix.At(k, k)) * math.Sqrt(matrix.At(l, l))}
			numbers = append(numbers, number{q, signal * a * b})
		}
	}
	// The singular values keep the small eigenvalues' digits.
	spectrum := make([]float64, len(o.spreads))
	var svd mat.SVD
	if scalar.Finite(mat.Sum(o.jacobian)) && svd.Factorize(o.jacobian, mat.SVDNone) {
		copy(spectrum, svd.Values(nil))
	}
	for k, value := range spectrum {
		numbers = append(numbers, number{Quantity: pde.Quantity{Name: "observability_spectrum", Index: []int{k},
			Value: value * value, Scale: value * value, Role: pde.Estimated}})
	}
	return numbers
}

// correlations returns J for orthonormal combinations of the chosen features, so
// that it tells what they can see together, whatever their units.
func (v *view) correlations(chosen func(j int) bool) (rows [][]float64) {
	var done, weights [][]float64
	for j, f := range v.features {
		if !chosen(j) {
			continue
		}
		f = slices.Clone(f)
		centre(f, v.mass)
		whole := deviation(f, v.mass)
		for l := range 2 * len(done) {
			floats.AddScaled(f, -floats.Dot(f, weights[l%len(done)]), done[l%len(done)])
		}
		if left := deviation(f, v.mass); left > 1e-10*whole {
			floats.Scale(1/left, f)
			done, weights = append(done, f), append(weights, covariate(f, v.mass))
			rows = append(rows, v.table.project(weights[len(weights)-1]))
		}
	}
	return rows
}

// blind returns the combinations of the functions whose correlations with all the
// rows are below threshold. Each ends with a function that the others lack.
func (o *observability) blind(rows [][]float64, threshold float64) (combinations [][]float64) {
	n := len(o.spreads)
	seen := gram(append(rows, make([]float64, n)), func(int) float64 { return 1 })
	values, vectors, ok := eigenpairs(mat.NewDense(n, n, seen), mat.DenseCopyOf(o.covariance))
	for k := 0; ok && k < n && values[k] < threshold*threshold; k++ {
		combinations = append(combinations, mat.Col(nil, k, vectors))
	}
	for i, c := range combinations {
		sizes := floats.MulTo(make([]float64, n), c, o.spreads)
		last := n - 1
		for math.Abs(sizes[last]) < 0.01*floats.Norm(sizes, math.Inf(1)) {
			last--
		}
		floats.Scale(1/c[last], c)
		for j, other := range combinations {
			if j != i {
				floats.AddScaled(other, -other[last], c)
			}
		}
	}
	return combinations
}

// unseen returns sentences that name, in the user's basis, the directions that
// the features cannot see: at any time, or else at one.
func (r *run) unseen(o *optimum) (notes []string) {
	b, ok := o.family.(*basis)
	if !ok {
		return nil
	}
	threshold := max(1e-6, min(1e-3, 10*o.scheme.accuracy))
	measured := make([]bool, len(r.Features))
	for _, observation := range r.Data {
		for j, d := range observation.Values {
			measured[j] = measured[j] || scalar.Finite(d)
		}
	}
	frames, rows := make([]*observability, len(r.Data)), make([][][]float64, len(r.Data))
	par.For(len(frames), 1, func(_, k, _ int) {
		frames[k] = b.observe(o.scheme.sensors.view(o.frame(r.Data[k].Time)))
		rows[k], frames[k].view = frames[k].view.correlations(func(j int) bool { return measured[j] }), nil
	})
	list := func(at *observability, combinations [][]float64) string {
		var names []string
		for _, c := range combinations {
			names = append(names, spell(r.Basis, c, at.spreads))
		}
		return strings.Join(names, "; ")
	}
	never := frames[0].blind(slices.Concat(rows...), threshold*math.Sqrt(float64(len(frames))))
	if len(never) > 0 {
		notes = append(notes, fmt.Sprintf("The features cannot see, at any time, the log-density move along: %s.", list(frames[0], never)))
	}
	const mostNamed = 2
	named := 0
	for k, at := range frames {
		now := at.blind(rows[k], threshold)
		if len(now) <= len(never) {
			continue
		}
		if named++; named <= mostNamed {
			notes = append(notes, fmt.Sprintf("At t = %g the features cannot see the log-density move along: %s.", r.Data[k].Time, list(at, now)))
		}
	}
	if named > mostNamed {
		notes = append(notes, fmt.Sprintf("They are blind to some direction at %d more time(s): see observability_spectrum.", named-mostNamed))
	}
	return notes
}
