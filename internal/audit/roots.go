package audit

import (
	"context"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/taylor"
	"github.com/fempde/fempde/pde"
)

// Roots returns, in order, the places at which a formula changes sign on a line: the one
// through a point at time t along an axis, or along [pde.TimeAxis], between two values of that
// coordinate. Each is the first float past the change. It returns none for a Go function.
func (s *Space) Roots(ctx context.Context, f pde.Func, through Point, t float64, axis int, from, to float64) (roots []float64, err error) {
	b, function := s.bounder(ctx, t, "where a formula switches"), boundedOf(f)
	if function.enclosure == nil || !(to > from) {
		return nil, nil
	}
	line := &node[struct{}]{Box: Box{through, through}}
	if axis == pde.TimeAxis {
		b.Space = Within(min(s.Dim, taylor.MaxAxes-1), s.Box)
		axis, b.N = b.Dim, b.Dim+1
	}
	line.Min[axis], line.Max[axis], b.Along = from, to, 1<<axis
	positive := func(v float64) bool {
		p, time, value := through, t, []float64{0}
		if p[axis] = v; axis == b.Dim {
			time = v
		}
		f(value, pde.PointsOf(p[:s.Dim]), time)
		return value[0] > 0
	}
	var visit func(n *node[struct{}]) error
	visit = func(n *node[struct{}]) error {
		var m taylor.Model
		if b.bound(&m, function, n.Box); m.Lo > 0 || m.Hi <= 0 {
			return nil
		}
		// A function that is all but zero, or all but linear, needs no closer look.
		plain := math.Abs(m.Slope[axis]) > 4*(math.Abs(m.Curve[axis][axis])+m.Remainder) && m.Hidden+m.Kinked == 0 || m.Size() < 1e-100
		if plain || !cut(b, n, 1<<axis) {
			if lo, hi := n.Min[axis], n.Max[axis]; positive(lo) != positive(hi) {
				roots = append(roots, Bisect(lo, hi, positive))
			}
			return nil
		}
		if err := b.spend(n.Box); err != nil {
			return err
		}
		if err := visit(n.halves[0]); err != nil {
			return err
		}
		return visit(n.halves[1])
	}
	return roots, visit(line)
}

// Bisect returns the first float after lo at which a test no longer gives what it does at lo.
func Bisect(lo, hi float64, test func(float64) bool) float64 {
	first := test(lo)
	if lo < 0 && hi > 0 { // or it would take a thousand steps to find zero
		if test(-1e-200) == first && test(1e-200) != first {
			return 0
		}
	}
	for middle := lo/2 + hi/2; lo < middle && middle < hi; middle = lo/2 + hi/2 {
		if test(middle) == first {
			lo = middle
		} else {
			hi = middle
		}
	}
	return hi
}

// Breaks returns, in order, the values of a coordinate or of [pde.TimeAxis] between from and to at
// which some functions have a kink or a jump that depends on no other coordinate. Those in
// space are taken at time t.
func (s *Space) Breaks(ctx context.Context, functions []pde.Func, t float64, axis int, from, to float64) (breaks []float64, err error) {
	for _, f := range pde.Switches(functions...) {
		alone := f.Uses(axis)
		for k := range s.Dim {
			alone = alone && (k == axis || !f.Uses(k))
		}
		if !alone {
			continue
		}
		roots, err := s.Roots(ctx, f, Point{}, t, axis, from, to)
		if err != nil {
			return nil, err
		}
		breaks = append(breaks, roots...)
	}
	slices.Sort(breaks)
	return slices.CompactFunc(breaks, func(a, b float64) bool { return math.Abs(b-a) <= 1e-14*math.Abs(a) }), nil
}
