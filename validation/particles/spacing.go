package particles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// spacing gives each particle of a log-gas a mass that suits the room it has.
//
// At a wall the particles are 1/n² apart, against 1/n in the bulk, and one step for all
// would have to suit the closest. So the chain moves the coordinates xᵢ/strideᵢ, in which
// all are about equally far apart. A stride suits only the place that it was made for,
// so no particle may pass another. The law is symmetric, and loses nothing by that.
type spacing struct {
	// order lists the particles from left to right, and places holds their running means.
	order  []int
	places []float64
	// strides has an entry for each coordinate of a state, which is one for a slack.
	strides []float64
	// gap is the distance between neighbours whose stride is one.
	gap float64
	// moved is scratch for a velocity in x.
	moved []float64
}

// newSpacing returns the spacing of the points x, which are the first of size coordinates.
func newSpacing(x []float64, size int) *spacing {
	s := &spacing{order: make([]int, len(x)), places: slices.Clone(x), strides: slices.Repeat([]float64{1}, size), moved: make([]float64, size)}
	floats.Argsort(s.places, s.order)
	return s
}

// follow adds the points x to the running means, with the given share.
func (s *spacing) follow(x []float64, share float64) {
	for rank, i := range s.order {
		s.places[rank] += share * (x[i] - s.places[rank])
	}
}

// fit makes each stride proportional to the distance to the nearer neighbour.
func (s *spacing) fit() {
	rooms := slices.Repeat([]float64{math.Inf(1)}, len(s.places))
	for rank := 1; rank < len(rooms); rank++ {
		gap := s.places[rank] - s.places[rank-1]
		rooms[rank-1], rooms[rank] = min(rooms[rank-1], gap), gap
	}
	s.gap = stat.Quantile(0.5, stat.Empirical, slices.Sorted(slices.Values(rooms)), nil)
	for rank, i := range s.order {
		s.strides[i] = rooms[rank] / s.gap
	}
}

// spread returns the standard deviation that the gas has in the coordinates of the chain.
func (s *spacing) spread() float64 { return s.gap * float64(len(s.order)) / math.Sqrt(12) }

// The methods below do nothing on a nil spacing, in which all strides are one.

// inOrder reports whether no particle of x has passed another.
func (s *spacing) inOrder(x []float64) bool {
	for rank := 1; s != nil && rank < len(s.order); rank++ {
		if x[s.order[rank]] < x[s.order[rank-1]] {
			return false
		}
	}
	return true
}

// pullBack turns a gradient in x into one in the coordinates of the chain.
func (s *spacing) pullBack(gradient []float64) {
	if s != nil {
		floats.Mul(gradient, s.strides)
	}
}

// inX returns the velocity in x for the velocity y of the chain.
func (s *spacing) inX(y []float64) []float64 {
	if s == nil {
		return y
	}
	return floats.MulTo(s.moved, y, s.strides)
}

// fromX sets y to the velocity of the chain for that which inX has last returned.
func (s *spacing) fromX(y []float64) {
	if s != nil {
		floats.DivTo(y, s.moved, s.strides)
	}
}

// respace fits the strides of a log-gas that meets a wall or a rim to the warm-up so far.
func (w *walker) respace() {
	if w.loose() || w.dim > 1 || w.wall == nil && len(w.quotas) == 0 {
		return
	}
	if w.spacing == nil {
		w.spacing = newSpacing(w.now.x[0], len(w.momentum))
	}
	w.spacing.fit()
	w.constrain(w.now)
	w.weigh(w.now)
	w.project(w.momentum, w.now)
}
