package audit

import (
	"container/heap"
	"context"
	"math"

	"github.com/fempde/fempde/internal/taylor"
	"github.com/fempde/fempde/pde"
)

// Lowest returns about the lowest point of a formula and its value there, by branch and bound,
// or the first point found whose value is low enough. The value is +Inf if none is defined.
func (s *Space) Lowest(f pde.Func, t float64, enough func(float64) bool) (at Point, least float64) {
	const mostCuts, closeness = 2000, 1e-3
	b, g, root := s.bounder(context.Background(), t, ""), boundedOf(f), &region{Box: s.Box}
	at, least = root.centre(), math.Inf(1)
	var waiting queue
	add := func(r *region) {
		var upturned taylor.Model
		b.bound(&r.data.model, g, r.Box)
		b.Affine(&upturned, &r.data.model, -1, 0)
		u, _ := b.Summit(&upturned)
		points := []Point{r.centre(), r.at(u)}
		for i, v := range s.sample(f, t, points...) {
			if v < least && v > math.Inf(-1) {
				at, least = points[i], v
			}
		}
		r.data.most = upturned.Hi
		heap.Push(&waiting, r)
	}
	for add(root); len(waiting) > 0 && b.boxes < mostCuts && b.operations < mostOperations/20 && !enough(least); b.boxes++ {
		r := heap.Pop(&waiting).(*region)
		if -r.data.most >= least-closeness*math.Abs(least) {
			break
		}
		if cut(b, r, b.Varying(&r.data.model)) {
			add(r.halves[0])
			add(r.halves[1])
		}
	}
	return at, least
}
