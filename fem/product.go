package fem

import (
	"context"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/mesh"
)

// Product is a product integration rule: weights for the integral of one function f, whatever
// its jumps and spikes, times any function that is a polynomial in each cell.
type Product struct {
	// R and S are the reference points, as [Space.Sampling] takes them, and Weights runs
	// over them cell after cell.
	R, S, Weights []float64
	// Cells holds the integral of f itself over each cell.
	Cells []Integral
}

// NewProduct returns the rule for f that is exact to the given degree. allowed is the error
// to aim at in each cell's integral of f. See [IntegrateSpaced] for the spacing, which may be nil, and the seams.
func NewProduct(ctx context.Context, m *mesh.Mesh, degree int, allowed func(cell int) float64,
	spacing func(from, to [2]float64) [2]float64, f func(out, x [][]float64), seams ...func(out []float64, x [][]float64)) (*Product, error) {
	nodes, _ := quad.Gauss(degree + 1)
	p := &Product{Cells: make([]Integral, m.NumCells())}
	for _, s := range [][]float64{{0}, nodes}[m.Dim-1] {
		for _, u := range nodes {
			p.R, p.S = append(p.R, u*(1-s)), append(p.S, s)
		}
	}
	p.Weights = make([]float64, len(p.R)*m.NumCells())
	errs := make([]error, m.NumCells())
	par.For(m.NumCells(), 16, func(_, lo, hi int) {
		g, moments := newIntegrator(m, f, []float64{0}, spacing, seams), make([]quad.Integral, len(p.R))
		g.Basis = quad.NewLagrange(nodes)
		for c := lo; c < hi && ctx.Err() == nil; c++ {
			// A jump leaves about this many panels with as much error as they may have.
			const panels = 4
			g.Allowed[0] = allowed(c) / panels
			errs[c], p.Cells[c] = g.integrate(moments, c), Integral{Error: moments[0].Error, Size: moments[0].Size}
			for i, moment := range moments {
				p.Weights[c*len(moments)+i], p.Cells[c].Value = moment.Value, p.Cells[c].Value+moment.Value
			}
		}
	})
	for _, err := range append(errs, ctx.Err()) {
		if err != nil {
			return nil, err
		}
	}
	return p, nil
}
