package fem

import (
	"context"
	"fmt"
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/mesh"
)

// Integral is the result of adaptive quadrature.
type Integral struct {
	Value, Error float64
	// Size is the integral of the absolute value.
	Size float64
}

// UndefinedError reports an integrand that is not finite on a whole region.
type UndefinedError struct {
	// Component is the integrand's number, and Point a point of the region.
	Component int
	Point     []float64
}

func (e *UndefinedError) Error() string {
	return fmt.Sprintf("fem: integrand %d is undefined around %.6g", e.Component, e.Point)
}

var panelRule = sync.OnceValue(func() *quad.Rule { return quad.ClenshawCurtis(16) })

// Integrate returns the integrals over m of the n functions that f fills in,
// aiming at an error of tolerance times each one's Size. The integrals are
// iterated, by Clenshaw–Curtis rules that bisect in each direction, so a jump, a kink or an integrable
// singularity costs a power of log(tolerance), wherever it cuts the cells.
// Isolated values that are not finite count as zero. f is called from several
// goroutines at once.
//
// seams are functions whose zeros hold f's jumps and kinks. Without them, a sliver that such a curve cuts off a
// triangle can lie between the points.
func Integrate(ctx context.Context, m *mesh.Mesh, n int, tolerance float64, f func(out, x [][]float64), seams ...func(out []float64, x [][]float64)) ([]Integral, error) {
	return IntegrateSpaced(ctx, m, n, tolerance, nil, f, seams...)
}

// IntegrateSpaced is [Integrate] for functions with narrow features at known places.
// Along each axis, its points in the box with two corners are on average no farther apart
// than spacing says. A thin stripe needs no more cells for that.
func IntegrateSpaced(ctx context.Context, m *mesh.Mesh, n int, tolerance float64,
	spacing func(from, to [2]float64) [2]float64, f func(out, x [][]float64), seams ...func(out []float64, x [][]float64)) ([]Integral, error) {
	cells := make([]quad.Integral, n*m.NumCells())
	allowed := make([]float64, n)
	for k := range allowed {
		allowed[k] = math.Inf(1)
	}
	pending := make([]int, m.NumCells())
	for c := range pending {
		pending[c] = c
	}
	var totals []quad.Integral
	// The first pass bisects only for the spacing. It finds the sizes, which a later pass may correct.
	for range 3 {
		workers := make([]*integrator, par.Workers())
		errs := make([]error, len(pending))
		par.For(len(pending), 4, func(worker, lo, hi int) {
			if workers[worker] == nil {
				workers[worker] = newIntegrator(m, f, allowed, spacing, seams)
			}
			for i := lo; i < hi && ctx.Err() == nil; i++ {
				errs[i] = workers[worker].integrate(cells[n*pending[i]:][:n], pending[i])
			}
		})
		for _, err := range append(errs, ctx.Err()) {
			if err != nil {
				return nil, err
			}
		}
		totals = make([]quad.Integral, n)
		for i, part := range cells {
			totals[i%n].Add(part, 1)
		}
		pending = roughCells(cells, totals, tolerance)
		for k := range allowed {
			allowed[k] = max(tolerance/float64(8*len(pending)+8), 1e-16) * totals[k].Size
		}
	}
	integrals := make([]Integral, n)
	for k, total := range totals {
		integrals[k] = Integral{total.Value, total.Error, total.Size}
	}
	return integrals, nil
}

// roughCells returns the cells with more than their share of an error that is too large.
func roughCells(cells, totals []quad.Integral, tolerance float64) (rough []int) {
	n := len(totals)
	for c := range len(cells) / n {
		for k, total := range totals {
			allowed := tolerance * total.Size
			if total.Error > allowed && cells[n*c+k].Error > allowed/float64(2*len(cells)/n) {
				rough = append(rough, c)
				break
			}
		}
	}
	return rough
}

// integrator integrates over one cell, as the square of (u, s) with r = u(1 − s).
type integrator struct {
	quad.Iterated
	m       *mesh.Mesh
	f       func(out, x [][]float64)
	spacing func(from, to [2]float64) [2]float64
	seams   []quad.Seam
	cell    int
	x       [][]float64
	det     []float64
}

func newIntegrator(m *mesh.Mesh, f func(out, x [][]float64), allowed []float64, spacing func(from, to [2]float64) [2]float64, seams []quad.Seam) *integrator {
	g := &integrator{m: m, f: f, spacing: spacing, seams: seams, det: make([]float64, len(panelRule().X)*len(panelRule().X))}
	g.Iterated = quad.Iterated{Dim: m.Dim, Rule: panelRule(), Allowed: allowed, Collapsed: true,
		F: func(out [][]float64, u, s []float64) { g.evaluate(out, u, s, 1) },
		Spacing: quad.Spacing{At: func(u, s float64) [2]float64 {
			x, y, _ := m.Map(g.cell, u*(1-s), s*float64(m.Dim-1))
			return [2]float64{x, y}
		}}}
	for range m.Dim {
		g.x = append(g.x, make([]float64, len(g.det)))
	}
	return g
}

func (g *integrator) integrate(sums []quad.Integral, c int) error {
	met := false
	if g.cell, g.Spacing.Most = c, g.spacing; g.m.Dim == 2 {
		g.Spacing, met = g.Spacing.WithChords(g.seams)
	}
	sparse := g.Integrate(sums)
	if g.Undefined >= 0 {
		point := g.Spacing.At(g.Hole[0], g.Hole[1])
		return &UndefinedError{g.Undefined, point[:g.m.Dim]}
	}
	if math.IsInf(g.Allowed[0], 1) && !sparse && !met && g.Basis.Nodes == nil {
		g.sharpen(sums)
	}
	return nil
}

// sharpen lowers the errors of a cell that was not bisected. For a smooth
// integrand they are thousands of times too large, which a Gauss rule of about
// the same accuracy shows by agreeing far more closely. At a jump or a kink the
// two rules differ by about the error, and only by rare chance by much less.
func (g *integrator) sharpen(sums []quad.Integral) {
	gauss := ruleOf(g.m.Dim, MaxOrder)
	out := g.Scratch(len(gauss.w))
	g.evaluate(out, gauss.r, gauss.s, 0)
	for k, values := range out {
		if difference := math.Abs(floats.Dot(gauss.w, values) - sums[k].Value); difference < 2e-3*sums[k].Error {
			sums[k].Error = 2*difference + 1e-5*sums[k].Error
		}
	}
}

// evaluate sets out to the integrands times the Jacobian, where r = u(1 − collapse·s).
func (g *integrator) evaluate(out [][]float64, u, s []float64, collapse float64) {
	for k := range g.x {
		g.x[k] = g.x[k][:len(u)]
	}
	x0, y0, j := g.m.Map(g.cell, 0, 0)
	curved, xs, ys := g.m.Curved(g.cell), g.x[0], g.x[g.m.Dim-1]
	for i, s := range s {
		r := u[i] * (1 - collapse*s)
		x, y := x0+(j[0]*r+j[1]*s), y0+(j[2]*r+j[3]*s)
		if curved {
			x, y, j = g.m.Map(g.cell, r, s)
		}
		ys[i] = y
		xs[i], g.det[i] = x, j[0]*j[3]-j[1]*j[2]
	}
	g.f(out, g.x)
	for _, values := range out {
		floats.Mul(values, g.det[:len(u)])
	}
}
