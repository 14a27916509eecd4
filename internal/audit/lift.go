package audit

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/taylor"
	"github.com/fempde/fempde/pde"
)

// A thin feature along a curve needs as many boxes as it is longer than wide, unless it is a steep function
// of a tame part g of its formula. Then g becomes one more coordinate, and a box holds the points of its
// other sides at which g lies in a range. This is the auxiliary variable of factorable
// programming (McCormick, Math. Program. 10, 1976).

// lift is a part of a formula that stands as a coordinate. A change in it by scale crosses the feature.
type lift struct {
	bounded
	scale float64
}

// Error makes a lift the reason to start an audit again.
func (*lift) Error() string { return "audit: a thin feature needs a coordinate of its own" }

// liftPatience is the number of boxes between two looks for a part to lift.
const liftPatience = 400

// lifted returns the space and the query with more coordinates. The parts are then audited as terms.
func (s *Space) lifted(q Query, lifts []lift) (*Space, Query) {
	if lifts == nil {
		return s, q
	}
	space, parts := *s, partsOf(lifts)
	space.Dim += len(lifts)
	q.Terms, q.Weight = slices.Clone(q.Terms), q.Weight.Lifted(parts...)
	for k := range q.Terms {
		q.Terms[k].Func = q.Terms[k].Func.Lifted(parts...)
	}
	if q.Within != nil {
		q.Within = new(*q.Within)
	}
	if q.Frame != nil {
		q.Frame = new(*q.Frame)
	}
	for j, l := range lifts {
		k := s.Dim + j
		q.Terms = append(q.Terms, Term{l.Embedded(space.Dim, 0, 1), l.scale})
		if space.Box.Min[k], space.Box.Max[k] = -Farthest, Farthest; q.Within != nil {
			q.Within.Min[k], q.Within.Max[k] = -Farthest, Farthest
		}
		if q.Frame != nil {
			q.Frame.Axes[k][k] = 1
		}
	}
	return &space, q
}

func partsOf(lifts []lift) (parts []pde.Func) {
	for _, l := range lifts {
		parts = append(parts, l.Func)
	}
	return parts
}

// contract cuts a box's lifted coordinates down to what their formulas can be in it, and reports whether anything is left.
func (f *features) contract(box *Box) bool {
	for j, l := range f.lifts {
		var m taylor.Model
		f.bound(&m, l.bounded, *box)
		k := f.plain + j
		if box.Min[k], box.Max[k] = max(box.Min[k], m.Lo), min(box.Max[k], m.Hi); !(box.Min[k] <= box.Max[k]) {
			return false
		}
	}
	return true
}

// findLift returns a part on whose level sets some terms hide nothing in a far larger box than this one, or nil.
func (f *features) findLift(box Box, open []int) *lift {
	const larger, mostParts = 16, 48
	if !f.Lift || f.plain != 2 || f.N == taylor.MaxAxes || !f.Weight.IsFormula() || f.vastAxes(box) != 0 ||
		slices.ContainsFunc(f.given, func(term Term) bool { return term.Func != nil && !term.Func.IsFormula() }) {
		return nil
	}
	term := f.given[min(open[0], len(f.given)-1)].Func
	wide := box
	for k := range f.plain {
		wide.Min[k], wide.Max[k] = box.centre()[k]-larger*box.width(k)/2, box.centre()[k]+larger*box.width(k)/2
	}
	arguments := pde.Arguments(term)
	for _, argument := range arguments[:min(len(arguments), mostParts)] {
		var m taylor.Model
		part := boundedOf(argument.Stripped())
		if f.bound(&m, part, wide); m.Hidden > 0 || !isPlain(&m) || m.Slope[0] == 0 && m.Slope[1] == 0 || m.Uses&(m.Uses-1) == 0 {
			continue
		}
		// Held at one value, the part is a constant of the lifted formula.
		level := append(partsOf(f.lifts), part.Func)
		held := bounder{Space: Whole(f.Dim + 1), time: f.time, frame: f.frame, Algebra: taylor.Algebra{N: f.N + 1, Along: f.Algebra.Along&(1<<f.Dim-1) | f.Algebra.Along>>f.Dim<<(f.Dim+1)}}
		if f.frame != nil {
			held.frame = new(*f.frame)
			held.frame.Axes[f.Dim][f.Dim] = 1
		}
		flat := f.swept(wide)
		if f.N > f.Dim {
			flat.Min[f.N], flat.Max[f.N] = flat.Min[f.Dim], flat.Max[f.Dim]
		}
		flat.Min[f.Dim], flat.Max[f.Dim] = m.Centre, m.Centre
		var alone taylor.Model
		if held.bound(&alone, boundedOf(term.Lifted(level...)), flat); held.Unseen(&alone) == 0 {
			return &lift{part, m.Width() / larger}
		}
	}
	return nil
}

// isPlain reports whether a model's slope outweighs all the rest, so that its level sets cross the box once.
func isPlain(m *taylor.Model) bool {
	rest := m.Remainder
	for _, row := range m.Curve {
		rest += floats.Norm(row[:], 1)
	}
	return floats.Norm(m.Slope[:], 1) > 2*rest && rest < math.Inf(1)
}
