package coulomb

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// zone says, a bit for each, in which of the constraints' regions a place lies, and on
// which side of each seam.
type zone uint64

const (
	// beyondWall is the bit of places outside the domain.
	beyondWall zone = 1 << maxRegions
	maxRegions      = 63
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
	ground *region.Ground
	// regions holds the region of each bit of a zone.
	regions []*region.Ground
	shapes  []mesh.Shape
	terms   []term
	// barriers are the bounds that leave a region, or all but it, no mass at all.
	// They act as walls, and have no place among the terms.
	barriers []term
	// seams are the field's, and circles the outlines that are circles.
	seams, circles []border
	// length is the size of the deepest well, from which steps are taken.
	length float64
}

func newGas(ctx context.Context, p Problem) (*gas, error) {
	if err := p.Validate(); err != nil {
		return nil, err
	}
	ground, err := region.NewGround(p.Domain)
	if err != nil {
		return nil, err
	}
	g := &gas{Problem: p, ctx: ctx, dim: p.Domain.Dim, ground: ground}
	g.Potential = g.complete(p.Potential)
	for i, c := range p.Constraints {
		t := term{Constraint: c, index: i}
		if c.Inside == nil {
			t.Statistic = g.complete(c.Statistic)
			g.terms = append(g.terms, t)
		} else if err := g.addRegion(t); err != nil {
			return nil, err
		}
	}
	g.findBorders()
	return g, nil
}

func (g *gas) addRegion(t term) error {
	key := constraintKey(t.index) + ".inside"
	ground, err := region.NewGround(pde.Within(t.Inside))
	if refusal := (*pde.InputError)(nil); errors.As(err, &refusal) {
		return pde.Refuse(key, "%s", refusal.Cause)
	} else if err != nil {
		return err
	}
	if len(g.regions) == maxRegions {
		return pde.Refuse(key, "the constraints are past the limit of %d regions", maxRegions)
	}
	t.bit = 1 << len(g.regions)
	g.regions, g.shapes = append(g.regions, ground), append(g.shapes, t.Inside)
	asked := t.Relation
	for _, side := range []Relation{AtMost, AtLeast} {
		strictest := max(0, float64(side))
		switch t.Relation = side; {
		case asked == -side:
		case t.Bound == strictest:
			g.barriers = append(g.barriers, t)
		case t.Bound > 0 && t.Bound < 1:
			g.terms = append(g.terms, t)
		}
	}
	return nil
}

// zoneAt returns the zone of a point that is on no rim, without the bits of the seams.
func (g *gas) zoneAt(z point) (in zone) {
	if !g.ground.Contains(real(z), imag(z)) {
		return beyondWall
	}
	for bit, r := range g.regions {
		if r.Contains(real(z), imag(z)) {
			in |= 1 << bit
		}
	}
	return in
}

// bars reports whether a barrier keeps mass out of a zone.
func (t *term) bars(z zone) bool { return t.indicator(z) != t.Bound }

// barred reports whether a zone can hold no mass.
func (g *gas) barred(z zone) bool {
	for i := range g.barriers {
		if g.barriers[i].bars(z) {
			return true
		}
	}
	return z&beyondWall != 0
}

// rimZone returns the regions in which charge on the rim between two zones counts, for
// the terms that are marked.
func (g *gas) rimZone(a, b zone, active []bool) zone {
	if g.barred(a) {
		a = b
	} else if g.barred(b) {
		b = a
	}
	rim := a & b
	for i, t := range g.terms {
		if active[i] && t.Relation == AtLeast {
			rim |= (a | b) & t.bit
		}
	}
	return rim &^ g.seamBits()
}

// enclose widens a box to hold the domain's wall and the regions.
func (g *gas) enclose(b *box) {
	for _, shape := range g.outlines() {
		bounds := shape.Bounds()
		b.include(pointOf(bounds.Min), 0)
		b.include(pointOf(bounds.Max), 0)
	}
}

// outlines returns the shapes along which a mesh must run.
func (g *gas) outlines() []mesh.Shape {
	if g.Domain.Shape == nil {
		return g.shapes
	}
	return append([]mesh.Shape{g.Domain.Shape}, g.shapes...)
}

func (g *gas) values(f pde.Func, zs []point) []float64 { return sample(f, batchOf(g.dim, zs)) }

func (g *gas) describe(z point) string {
	x := coordinates(z)
	return region.Format(x[:g.dim])
}

// well is a local minimum of a field, and the distance at which the field has risen by about 1.
type well struct {
	at    point
	width float64
}

var (
	errEscapes   = errors.New("the field does not confine the gas")
	errUndefined = errors.New("the field is undefined on a region")
)

// wells returns the minima of f, the one that draws the most mass first. The gas is
// confined if f − 2 ln|x| grows without bound, which is to say that exp(−f·d/2) is
// integrable in d dimensions.
func (g *gas) wells(f pde.Func) ([]well, error) {
	survey, err := g.ground.Survey(region.Density{Log: func(out []float64, x pde.Points, t float64) {
		f(out, x, t)
		for i := range out {
			out[i] *= -float64(g.dim) / 2
		}
	}})
	var refusal *pde.InputError
	switch {
	case errors.As(err, &refusal) && strings.Contains(refusal.Cause, "not integrable"):
		return nil, errEscapes
	case refusal != nil:
		return nil, errUndefined
	case err != nil:
		return nil, err
	}
	wells := make([]well, len(survey.Modes))
	for i, mode := range survey.Modes {
		if mode.Singular {
			return nil, errEscapes // the gas would collapse into a point
		}
		wells[i] = well{pointOf(mode.At), mode.Width}
	}
	return wells, nil
}

func notConfining() error {
	return pde.Refuse("coulomb.potential", "the potential is not confining: it must be bounded below and outgrow 2 ln|x| "+
		"in every direction, or the gas escapes. Make it steeper, or give a bounded domain")
}

// freeWells returns the wells of the potential alone, and sets the gas's length.
func (g *gas) freeWells() ([]well, error) {
	wells, err := g.wells(g.Potential.Value)
	switch {
	case errors.Is(err, errEscapes):
		return nil, notConfining()
	case errors.Is(err, errUndefined):
		return nil, pde.Refuse("coulomb.potential", "the formula is undefined or infinite on a whole region: change it, or restrict the domain")
	case err != nil:
		return nil, err
	}
	g.length = wells[0].width
	return wells, nil
}

// complete supplies the derivatives that f lacks by differences of fourth order.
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
	if f.Gradient == nil {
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
