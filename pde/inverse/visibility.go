package inverse

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// The visibility is how strongly the data see a unit of motion: the stationary values of |Cov(f, ξ)|²/g(ξ, ξ).

// maxVisible is the most features whose visibility is reported without a basis.
const maxVisible = 200

func visibility(k int, value, err float64) number {
	return number{Quantity: pde.Quantity{Name: "visibility", Index: []int{k}, Value: value, Error: err, Scale: value, Role: pde.Estimated}}
}

// visibility returns the eigenvalues of J H⁻¹ Jᵀ, the largest first. solved holds the transport form H.
func (o *observability) visibility(solved pde.Quantities) (numbers []number) {
	features, n := o.jacobian.Dims()
	form, errors, seen := mat.NewDense(n, n, nil), mat.NewDense(n, n, nil), new(mat.Dense)
	for _, q := range solved {
		if q.Name == "transport_form" {
			form.Set(q.Index[0], q.Index[1], q.Value)
			errors.Set(q.Index[0], q.Index[1], q.Error)
		}
	}
	seen.Mul(o.jacobian.T(), o.jacobian)
	values, vectors, ok := eigenpairs(seen, form)
	for k := range features {
		switch {
		case k >= n:
			numbers = append(numbers, visibility(k, 0, 0))
		case !ok:
			numbers = append(numbers, visibility(k, math.NaN(), math.NaN()))
		default:
			v := mat.Col(nil, n-1-k, vectors)
			for i := range v {
				v[i] = math.Abs(v[i])
			}
			value := max(0, values[n-1-k])
			numbers = append(numbers, visibility(k, value, value*mat.Inner(mat.NewVecDense(n, v), errors, mat.NewVecDense(n, v))+1e-14*values[n-1]))
		}
	}
	return numbers
}

// slopes holds the gradients of the features, as the kernel leaves them, on a rule that shows them all.
type slopes struct {
	*cloud
	// gradients holds an array for each axis, with a row of all the features for each point.
	gradients pde.Points
}

// newSlopes returns nil if a feature jumps or has a pole, so that its visibility is infinite, or is too narrow for a mesh.
func (r *run) newSlopes(ctx context.Context, s *scheme) *slopes {
	if len(r.Features) > maxVisible {
		return nil
	}
	m, functions := s.mesh, make([]Function, len(r.Features))
	for j, w := range r.features {
		var err error
		if functions[j] = (Function{Value: s.sensors.seen[j]}); r.kernel == nil && w.sizes != nil {
			if m, err = r.fitSizes(m, w.sizes); err != nil || w.f.IsFormula() && !scalar.Finite(boundOf(w.f, w.space.Box, 0)) {
				return nil
			}
			functions[j] = r.Features[j].differentiated(m.Dim, false)
		}
		if functions[j].Gradient == nil {
			step := 1e-3 * r.width
			if r.kernel != nil && r.kernel.spread > 0 {
				step = min(step, 0.1*r.kernel.spread/r.kernel.stretch)
			}
			functions[j].Gradient = differences(functions[j].Value, step)
		}
	}
	rule := &slopes{cloud: newCloud(m, s.sensors.pattern)}
	n := rule.x.Len()
	rule.gradients = pde.NewPoints(m.Dim, n*len(functions))
	jumps := make([]bool, len(functions))
	par.For(len(functions), 1, func(_, j, _ int) {
		if r.Blur == 0 && (r.Features[j].Value.Switches() != nil || !r.Features[j].Value.IsFormula()) {
			tolerance := 1e-8
			if !functions[j].Value.IsFormula() {
				tolerance = 1e-4
			}
			if jumps[j] = newSegments(m).roughness(ctx, functions[j], 1, tolerance) == 0; jumps[j] {
				return
			}
		}
		gradient := pde.NewPoints(m.Dim, n)
		functions[j].Gradient(gradient, rule.x, 0)
		for axis, values := range gradient {
			mend(values)
			for i, value := range values {
				rule.gradients[axis][i*len(functions)+j] = value
			}
		}
	})
	if slices.Contains(jumps, true) {
		return nil
	}
	return rule
}

// differences returns the gradient of f by central differences of fourth order.
func differences(f pde.Func, step float64) pde.VectorFunc {
	return func(out [][]float64, x pde.Points, t float64) {
		moved, values := slices.Clone(x), make([]float64, x.Len())
		for axis := range x {
			clear(out[axis])
			for _, node := range [...][2]float64{{-2, 1}, {-1, -8}, {1, 8}, {2, -1}} {
				moved[axis] = slices.Clone(x[axis])
				floats.AddConst(node[0]*step, moved[axis])
				f(values, moved, t)
				floats.AddScaled(out[axis], node[1]/(12*step), values)
			}
			moved[axis] = x[axis]
		}
	}
}

// visibility returns the eigenvalues of E[∇fᵢ·∇fⱼ] under a density of the family, the largest first.
func (s *slopes) visibility(f family, a []float64) (numbers []number) {
	mass := s.masses(logDensityAt(f, a, s.x))
	n := len(s.gradients[0]) / len(mass)
	gram, weighted := make([]float64, n*n), make([]float64, len(s.gradients[0]))
	for _, gradients := range s.gradients {
		for i, weight := range mass {
			floats.ScaleTo(weighted[i*n:][:n], weight, gradients[i*n:][:n])
		}
		dense.GemmTN(n, n, len(mass), 1, gradients, n, weighted, n, gram, n)
	}
	values := slices.Repeat([]float64{math.NaN()}, n)
	var eigen mat.EigenSym
	if scalar.Finite(floats.Sum(gram)) && eigen.Factorize(mat.NewSymDense(n, gram), false) {
		eigen.Values(values)
	}
	for k := range n {
		numbers = append(numbers, visibility(k, max(0, values[n-1-k]), 1e-14*values[n-1]))
	}
	return numbers
}
