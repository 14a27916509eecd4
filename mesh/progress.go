package mesh

import (
	"context"
	"slices"
)

// checkProgress is called after each new vertex. Now and then it stops refinement
// that was cancelled or is heading past the limit, and reserves room for the rest.
func (r *refiner) checkProgress(ctx context.Context) error {
	if r.NumCells() > r.maxCells {
		return &LimitError{Cells: float64(r.NumCells()), limit: r.maxCells}
	}
	if len(r.Points)%2048 != 0 {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.NumCells() < r.nextForecast {
		return nil
	}
	r.nextForecast = 4 * r.NumCells()
	forGaps, forSize := r.cellsForGaps(), r.cellsForSize()
	if cells := max(forGaps, forSize); cells > float64(r.maxCells) {
		return &LimitError{Cells: cells, Thin: forGaps > forSize, limit: r.maxCells}
	}
	r.reserve(int(1.25 * forSize))
	return nil
}

// refinedArea is a little over the mean area that refinement leaves, for size 1.
const refinedArea = 0.21

// cellsForSize returns a low estimate of the number of cells that sizeAt asks for.
func (r *refiner) cellsForSize() (cells float64) {
	if r.sizeAt == nil {
		return 0 // a size alone is checked beforehand
	}
	for c := range r.NumCells() {
		p, q, s := r.triangle(c)
		if size := min(r.size, max(r.sizeAt(p.x, p.y), r.sizeAt(q.x, q.y), r.sizeAt(s.x, s.y))); size > 0 {
			cells += r.Measure(c) / (refinedArea * size * size)
		}
	}
	return cells
}

// cellsForGaps returns a low estimate of the number of cells that narrow gaps need.
// Along a gap a wall is cut until it is about as long as its cell is high. A vertex
// that merely comes near a wall costs little, so the flattest cells do not count.
func (r *refiner) cellsForGaps() (cells float64) {
	var flatness []float64
	for h, wall := range r.walls {
		if wall != 0 {
			apex, from, to := r.corners(int32(h))
			flatness = append(flatness, to.sub(from).norm2()/from.sub(apex).cross(to.sub(apex)))
		}
	}
	slices.Sort(flatness)
	for i, ratio := range flatness[:max(0, len(flatness)-4096)] {
		cells = max(cells, ratio*float64(len(flatness)-i)/2)
	}
	return cells
}
