package langevin

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// observables returns each observable's mean under the masses, whose density is f.
//
// A sum over the nodes is spectrally accurate for a smooth observable. One with a
// jump or a kink is integrated adaptively in two dimensions. In more, its error
// counts how far the sums over every other node differ.
func (m *meter) observables(ctx context.Context, f *field, masses []float64, t float64) (qs pde.Quantities) {
	for i, observable := range m.problem.Observables {
		values := m.tabulate(observable.Func, t)
		sum := m.expect(values, masses)
		q := pde.Quantity{Group: pde.Observables, Name: observable.Name, Value: sum.value, Error: sum.beyond, Scale: sum.size}
		switch {
		case m.rough[i] && m.dim() == 2:
			mean := m.integrate(ctx, f, observable.Func, t)
			if q.Value, q.Scale = mean.Value, mean.Size; math.IsNaN(q.Error) {
				q.Error = 0
			}
			q.Error += mean.Error
		case m.rough[i]:
			floats.Mul(values, masses)
			q.Error += m.alias(values) / 2
		}
		qs = append(qs, q)
	}
	return qs
}

// integrate returns the integral of an observable against a density in the plane.
func (m *meter) integrate(ctx context.Context, f *field, observable pde.Func, t float64) fem.Integral {
	const cells, share = 3, 0.01
	var corners [2][]float64
	for a := range corners {
		axis := &m.axes[a]
		corners[a] = append(append([]float64{axis.lo}, axis.graded(cells*m.rootCells(a)/coarsest).nodes...), axis.hi)
	}
	sums, err := fem.Integrate(ctx, mesh.NewGrid(corners[0], corners[1]), 1, share*m.problem.Target(), func(out, x [][]float64) {
		density, _ := f.at(x)
		observable(out[0], x, t)
		simd.OpMulZero.Apply(out[0], out[0], density, nil)
	})
	if err != nil {
		return fem.Integral{Value: math.NaN()}
	}
	return sums[0]
}

// alias returns the sizes, added up, of the sums of terms with signs that alternate
// along some of the axes. They vanish if every other node would do for the sum.
func (g *grid) alias(terms []float64) float64 { return g.fold(terms, 0, false) }

// fold sums terms over factor k with each pattern of signs, and goes on to the next.
func (g *grid) fold(terms []float64, k int, signed bool) (total float64) {
	if k == len(g.factors) {
		if !signed {
			return 0
		}
		return math.Abs(terms[0])
	}
	f := g.factors[k]
	width := len(terms) / f.size()
	for pattern := range 1 << len(f.lines) {
		folded := make([]float64, width)
		for i, place := range f.places {
			odd := (place[0]&pattern ^ place[1]&(pattern>>1)) & 1
			floats.AddScaled(folded, float64(1-2*odd), terms[i*width:(i+1)*width])
		}
		total += g.fold(folded, k+1, signed || pattern > 0)
	}
	return total
}

// roughObservables tells which observables are not smooth, by their alias under
// a bell that the grid resolves to 10⁻¹⁰.
func (d *design) roughObservables() []bool {
	const deviations, smooth = 7.5, 1e-8
	p := d.problem
	n := []int{2: 96, 3: 48, 4: 36}[len(d.axes)]
	lines, bells := make([]line, len(d.axes)), make([][]float64, len(d.axes))
	for a := range lines {
		lines[a] = d.axes[a].graded(n + a) // unequal, lest a kink follow the diagonal
		for _, z := range evenLine(-deviations, deviations, n+a).nodes {
			bells[a] = append(bells[a], math.Exp(-z*z/2))
		}
	}
	rough := make([]bool, len(p.Observables))
	if len(rough) == 0 {
		return nil
	}
	g, bell := fullGrid(lines), slab.OuterProduct(nil, bells...)
	for i, observable := range p.Observables {
		terms := g.tabulate(observable.Func, p.Time.End)
		floats.Mul(terms, bell)
		rough[i] = !(g.alias(terms) <= smooth*floats.Norm(terms, 1))
	}
	return rough
}
