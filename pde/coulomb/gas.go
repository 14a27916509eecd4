package coulomb

import (
	"context"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// term is a constraint as the dual problem sees it. One with a region is one-sided,
// since the side decides where the rim counts.
type term struct {
	Constraint
	// index is the constraint's place in the problem.
	index int
	// bit is that of the term's region, or zero.
	bit zone
	// exact marks a pair statistic that must equal its bound: Relation is then its convex side.
	exact bool
}

func (t *term) isPair() bool  { return t.Pair.Value != nil }
func (t *term) sign() float64 { return float64(t.Relation) }

// degree is that of the statistic as a polynomial in μ, so ∫ δS/δμ dμ = degree·S.
func (t *term) degree() float64 {
	if t.isPair() {
		return 2
	}
	return 1
}

// indicator is 1 in the term's region.
func (t *term) indicator(z zone) float64 {
	if z&t.bit != 0 {
		return 1
	}
	return 0
}

// gas is a problem made ready to solve.
type gas struct {
	Problem
	ctx    context.Context
	dim    int
	solid  bool
	ground *region.Ground
	space  *audit.Space
	// regions holds the region of each bit of a zone.
	regions []*region.Ground
	shapes  []mesh.Shape
	terms   []term
	// barriers are the bounds that leave a region, or all but it, no mass at all.
	// They act as walls, and have no place among the terms.
	barriers []term
	// seams are the field's, and circles the outlines that are circles.
	seams, circles []border
	// fieldSeams counts those that are not an observable's.
	fieldSeams int
	// fences are the statistics that are barriers.
	fences []border
	// switches change sign at the field's kinks and jumps.
	switches []pde.Func
	// freeWells are those of the potential alone.
	freeWells []well
	// length is the size of the deepest well, from which steps are taken.
	length float64
	// tail is the distance within which a warm gas has all the mass that matters.
	tail float64
	// horizon is the far wall that bounds the domain, if the one that was posed is too weakly confined.
	horizon mesh.Disc
	posed   pde.Domain
}

// newGas takes a horizon of radius zero for none.
func newGas(ctx context.Context, p Problem, horizon mesh.Disc) (*gas, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	posed := p.Domain
	if horizon.Radius > 0 {
		p = p.within(horizon)
	}
	ground, err := region.NewGround(p.Domain)
	if err != nil {
		return nil, err
	}
	g := &gas{Problem: p, ctx: ctx, dim: p.Domain.Dim, solid: p.Solid(), ground: ground, space: ground.Space(), horizon: horizon, posed: posed}
	if g.solid {
		g.space = new(*g.space)
		g.space.Box.Min[1] = max(0, g.space.Box.Min[1])
	}
	g.Potential = g.revolved(g.complete(p.Potential))
	for i, c := range p.Constraints {
		t := term{Constraint: c, index: i}
		if c.Inside == nil {
			t.Statistic = g.revolved(g.complete(c.Statistic))
			g.terms = append(g.terms, t)
		} else if err := g.addRegion(t); err != nil {
			return nil, err
		}
	}
	g.findBorders()
	return g, nil
}

// everyTerm returns the places of all the terms.
func (g *gas) everyTerm() []int {
	every := make([]int, len(g.terms))
	for i := range every {
		every[i] = i
	}
	return every
}

func (g *gas) hasPairs() bool {
	return slices.ContainsFunc(g.terms, func(t term) bool { return t.isPair() })
}

func (g *gas) values(f pde.Func, zs []point) []float64 { return sample(f, batchOf(g.dim, zs)) }

// contains reports whether z lies in the domain.
func (g *gas) contains(z point) bool {
	return g.ground.Contains(real(z), imag(z)) && (!g.solid || imag(z) >= 0)
}

func (g *gas) describe(z point) string {
	x := coordinates(z)
	return audit.Format(x[:g.dim])
}

// complete supplies the derivatives that f lacks: from its formula, or by differences of fourth order.
func (g *gas) complete(f Function) Function {
	difference := func(out []float64, x pde.Points, axis, order int, weights [5]float64) {
		step, moved, values := 3e-3*g.length, pde.NewPoints(len(x), x.Len()), make([]float64, x.Len())
		copy(moved[len(x)-1-axis], x[len(x)-1-axis])
		for k, weight := range weights {
			for i, at := range x[axis] {
				moved[axis][i] = at + float64(k-2)*step
			}
			f.Value(values, moved, 0)
			weight /= 12 * math.Pow(step, float64(order))
			for i, value := range values {
				out[i] += weight * value
			}
		}
	}
	if f = f.differentiated(g.dim); f.Gradient == nil {
		f.Gradient = func(out [][]float64, x pde.Points, _ float64) {
			for axis := range x {
				clear(out[axis])
				difference(out[axis], x, axis, 1, [5]float64{1, -8, 0, 8, -1})
			}
		}
	}
	if f.Laplacian == nil {
		f.Laplacian = func(out []float64, x pde.Points, _ float64) {
			clear(out)
			for axis := range x {
				difference(out, x, axis, 2, [5]float64{-1, 16, -30, 16, -1})
			}
		}
	}
	return f
}
