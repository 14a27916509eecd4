package law

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// margin is minus the logarithm of the mass that the envelope of a formula leaves out.
const margin = 18

// OfFormula returns the law of a log-density on a domain of one or two dimensions.
// It solves no equation.
func OfFormula(ctx context.Context, domain pde.Domain, d region.Density) (*Law, error) {
	ground, err := region.NewGround(domain)
	if err != nil {
		return nil, err
	}
	survey, err := ground.Survey(ctx, d)
	if err != nil {
		return nil, err
	}
	covered, err := survey.Cover(survey.Level(margin))
	if err != nil {
		return nil, err
	}
	if covered, err = covered.Resolving(math.Exp(-margin/2), audit.Term{Func: d.Log}); err != nil {
		return nil, err
	}
	m := covered.Mesh.Periodic()
	for m.NumCells() < 1000 {
		m, _ = m.Refine()
	}
	// The nodes of cubic elements follow a curved wall, and are cheaper than more cells.
	V, err := fem.NewLagrange(m, 3)
	if err != nil {
		return nil, err
	}
	nodes := pde.Points(V.Nodes())
	l := formulaLaw(domain.Dim, d, survey.Top)
	l.envelope = newSimplices(domain.Dim, output.Rows(nil, nodes), V.Subcells(), exponential(logDensities(d, nodes), survey.Top))
	if ground.Root != nil {
		l.confine(ground)
	}
	return l, nil
}

func formulaLaw(dim int, d region.Density, top float64) *Law {
	density := func(_ context.Context, x pde.Points) ([]float64, error) {
		return exponential(logDensities(d, x), top), nil
	}
	return &Law{Dim: dim, density: density, charged: []float64{0}}
}

// confine removes the mass between a curved wall and the chords that cut across it.
func (l *Law) confine(ground *region.Ground) {
	free := l.density
	l.density = func(ctx context.Context, x pde.Points) ([]float64, error) {
		density, err := free(ctx, x)
		par.For(len(density), grain, func(_, lo, hi int) {
			for i := lo; i < hi; i++ {
				if !ground.Contains(x[0][i], x[l.Dim-1][i]) {
					density[i] = 0
				}
			}
		})
		return density, err
	}
}

// logDensities returns d at x, with −Inf where it is undefined.
func logDensities(d region.Density, x pde.Points) []float64 {
	h := make([]float64, x.Len())
	par.For(len(h), grain, func(_, lo, hi int) {
		d.Log(h[lo:hi], x.Slice(lo, hi), d.Time)
		for i := lo; i < hi; i++ {
			if math.IsNaN(h[i]) || math.IsInf(h[i], 1) {
				h[i] = math.Inf(-1)
			}
		}
	})
	return h
}

// exponential turns h into exp(h − top).
func exponential(h []float64, top float64) []float64 {
	floats.AddConst(-top, h)
	simd.Exp(h, h)
	return h
}

// InSpace returns the law of a log-density on the whole space of three or four dimensions.
func InSpace(ctx context.Context, dim int, d region.Density) (*Law, error) {
	mass, err := audit.Whole(dim).Mass(ctx, audit.Density{Key: d.Key, Log: d.Log, Time: d.Time, Depth: margin})
	if err != nil {
		return nil, err
	}
	if len(mass.Peaks) == 0 {
		return nil, pde.Refuse(d.Key, "it is zero everywhere")
	}
	box, err := mass.Extent(margin - 4)
	if err != nil {
		return nil, err
	}
	axes, nodes := tensorGrid(box, dim, map[int]int{3: 64, 4: 26}[dim])
	h := logDensities(d, nodes)
	top := floats.Max(h)
	l := formulaLaw(dim, d, top)
	l.envelope = newBoxes(axes, exponential(h, top))
	return l, nil
}

func tensorGrid(box audit.Box, dim, side int) (axes [][]float64, nodes pde.Points) {
	stride := int(math.Round(math.Pow(float64(side), float64(dim))))
	nodes = pde.NewPoints(dim, stride)
	for k := range dim {
		axis := floats.Span(make([]float64, side), box.Min[k], box.Max[k])
		stride /= side
		for i := range nodes[k] {
			nodes[k][i] = axis[i/stride%side]
		}
		axes = append(axes, axis)
	}
	return axes, nodes
}
