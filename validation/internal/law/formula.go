package law

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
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
func OfFormula(domain pde.Domain, d region.Density) (*Law, error) {
	ground, err := region.NewGround(domain)
	if err != nil {
		return nil, err
	}
	survey, err := ground.Survey(d)
	if err != nil {
		return nil, err
	}
	covered, err := survey.Cover(survey.Level(margin))
	if err != nil {
		return nil, err
	}
	m := covered.Mesh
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

// OfFormulaNear returns the law of a log-density on the whole space of three or
// four dimensions. It moves the ends of a box, one pair for each axis, until a grid
// on the box just holds the mass.
func OfFormulaNear(ends [][2]float64, d region.Density) (*Law, error) {
	const mostMoves = 60
	ends = slices.Clone(ends)
	side := map[int]int{3: 64, 4: 26}[len(ends)]
	for range mostMoves {
		axes, nodes := tensorGrid(ends, side)
		h := logDensities(d, nodes)
		top := floats.Max(h)
		if !refit(ends, axes, nodes, h, top) {
			l := formulaLaw(len(ends), d, top)
			l.envelope = newBoxes(axes, exponential(h, top))
			return l, nil
		}
	}
	return nil, pde.Refuse(d.Key, "no box was found that holds its mass: it is zero nearly everywhere, or not integrable")
}

func tensorGrid(ends [][2]float64, side int) (axes [][]float64, nodes pde.Points) {
	stride := int(math.Round(math.Pow(float64(side), float64(len(ends)))))
	nodes = pde.NewPoints(len(ends), stride)
	for k, end := range ends {
		axis := floats.Span(make([]float64, side), end[0], end[1])
		stride /= side
		for i := range nodes[k] {
			nodes[k][i] = axis[i/stride%side]
		}
		axes = append(axes, axis)
	}
	return axes, nodes
}

// refit widens the box where the mass touches it, and otherwise narrows it where it
// is loose. It reports whether it has moved an end.
func refit(ends [][2]float64, axes [][]float64, nodes pde.Points, h []float64, top float64) (moved bool) {
	for k, axis := range axes {
		lo, hi := math.Inf(1), math.Inf(-1)
		for i, x := range nodes[k] {
			if h[i] >= top-margin {
				lo, hi = min(lo, x), max(hi, x)
			}
		}
		old, step := ends[k], axis[1]-axis[0]
		width, fitted := old[1]-old[0], [2]float64{lo - 1.5*step, hi + 1.5*step}
		if lo < axis[1] {
			fitted[0] = old[0] - width/2
		}
		if hi > axis[len(axis)-2] {
			fitted[1] = old[1] + width/2
		}
		if lo < axis[1] || hi > axis[len(axis)-2] || fitted[1]-fitted[0] < 0.75*width {
			ends[k], moved = fitted, true
		}
	}
	return moved
}
