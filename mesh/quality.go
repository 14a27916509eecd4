package mesh

import (
	"context"
	"math"
)

const (
	// goodCotangent is the cotangent of 28.5°, the smallest angle that refinement leaves.
	goodCotangent = 1.8417708860334578
	// offCenter is a little below the cotangent of half that angle. A vertex that far
	// from a short side makes a good cell with it, and leads to fewer cells than a
	// distant circumcenter (Üngör).
	offCenter = 3.74
	// sharpAngle is the angle between two walls below which cells that span the
	// wedge may stay thin. Mending them could go on for ever.
	sharpAngle = 45 * math.Pi / 180
	// rightSlack is the cotangent down to which an angle counts as right.
	rightSlack = 1e-12
)

// refiner adds vertices to a constrained Delaunay triangulation (Ruppert). It cuts
// each wall that faces an obtuse angle, and puts a vertex in the circumcircle of
// each cell that is too thin or too large.
type refiner struct {
	*triangulation
	size   float64
	sizeAt func(x, y float64) float64
	// shortest is the length below which round-off forbids cutting an edge.
	shortest float64
	// nextForecast is the number of cells at which the final number is next estimated.
	nextForecast int
	maxCells     int

	queue  []int32 // cells to inspect
	queued []bool
	// origin holds the ends of the given wall that each wall is a part of, and
	// wallOf the same for each vertex that was put on a wall.
	origin [][2]int32
	wallOf map[int32][2]int32
}

func newRefiner(t *triangulation, box Box) *refiner {
	r := &refiner{triangulation: t, size: math.Inf(1), maxCells: MaxCells, shortest: 64 * box.roundoff(), wallOf: map[int32][2]int32{}}
	r.nextForecast = t.NumCells() + 1<<15
	for _, arc := range t.Arcs {
		r.origin = append(r.origin, [2]int32{arc.A, arc.B})
	}
	return r
}

// clearWalls cuts the walls of the changed cells until none faces an obtuse angle.
func (r *refiner) clearWalls(ctx context.Context) error {
	for i := 0; i < len(r.changed); i++ {
		c := r.changed[i]
		for h := 3 * c; h < 3*c+3; h++ {
			if r.walls[h] != 0 && r.cotangent(h) < -rightSlack && r.cut(h) {
				if err := r.checkProgress(ctx); err != nil {
					return err
				}
				break
			}
		}
	}
	return nil
}

// cut cuts the wall of side h in two, and reports whether it could.
func (r *refiner) cut(h int32) bool {
	wall := r.walls[h] - 1
	arc := r.Arcs[wall]
	length := r.xy(arc.A).sub(r.xy(arc.B)).norm()
	if length < r.shortest {
		return false
	}
	fraction := 0.5
	if corner := r.acuteEnd(h); corner >= 0 {
		// Walls are cut at a power of two from an acute corner, so that they come to
		// have equal lengths and stop cutting each other.
		fraction = math.Exp2(math.Floor(math.Log2(length/1.5))) / length
		if corner == arc.B {
			fraction = 1 - fraction
		}
	}
	if !r.cutWall(h, fraction) {
		return false
	}
	r.origin = append(r.origin, r.origin[wall])
	r.wallOf[int32(r.NumVertices()-1)] = r.origin[wall]
	return true
}

// acuteEnd returns the end at which the wall of side h makes the most acute angle
// with another wall of the same cell, or −1.
func (r *refiner) acuteEnd(h int32) int32 {
	corner, sharpest := int32(-1), 1e-3
	for _, side := range [2]int32{h, r.twins[h]} {
		if side < 0 {
			continue
		}
		for _, pair := range [2][2]int32{{next(side), prev(side)}, {prev(side), next(side)}} {
			if other, at := pair[0], pair[1]; r.walls[other] != 0 && r.cotangent(at) > sharpest {
				corner, sharpest = r.Cells[at], r.cotangent(at)
			}
		}
	}
	return corner
}

// refine inspects the changed cells, and all that this changes, oldest first.
func (r *refiner) refine(ctx context.Context) error {
	var round []int32
	for {
		if err := r.settle(ctx); err != nil || len(r.queue) == 0 {
			return err
		}
		round, r.queue = r.queue, round[:0]
		for _, c := range round {
			r.queued[c] = false
			if err := r.improve(ctx, c); err != nil {
				return err
			}
		}
	}
}

// settle clears the walls of the changed cells and queues those cells.
func (r *refiner) settle(ctx context.Context) error {
	err := r.clearWalls(ctx)
	r.queued = append(r.queued, make([]bool, len(r.Cells)/3-len(r.queued))...)
	for _, c := range r.changed {
		if !r.queued[c] {
			r.queued[c], r.queue = true, append(r.queue, c)
		}
	}
	r.changed = r.changed[:0]
	return err
}

// improve adds a vertex for cell c if it needs one: its own, or if that would
// crowd a wall, one on the wall.
func (r *refiner) improve(ctx context.Context, c int32) error {
	p, needed, err := r.inspect(c)
	if !needed {
		return err
	}
	visible, crowded := r.dig(c, p), false
	for _, side := range r.rim {
		if side.wall == 0 {
			continue
		}
		if a, b := r.xy(side.from), r.xy(side.to); a.sub(p).dot(b.sub(p)) < 0 || orient(a, b, p) <= 0 {
			crowded = true
			if r.cut(side.side) {
				r.changed = append(r.changed, c)
				break
			}
		}
	}
	if visible && !crowded {
		r.fill(r.addVertex(p))
	}
	if err := r.checkProgress(ctx); err != nil {
		return err
	}
	return r.settle(ctx)
}

// inspect reports whether cell c is too thin or too large, and where to add a vertex.
func (r *refiner) inspect(c int32) (p vec, needed bool, err error) {
	p0, p1, p2 := r.triangle(int(c))
	h, apex, a, b := 3*c, p0, p1, p2
	short, middle, long := p2.sub(p1).norm2(), p0.sub(p2).norm2(), p1.sub(p0).norm2()
	if middle < short && middle <= long {
		h, apex, a, b, short, middle = 3*c+1, p1, p2, p0, middle, short
	} else if long < short {
		h, apex, a, b, short, long = 3*c+2, p2, p0, p1, long, short
	}
	if short < r.shortest*r.shortest {
		return p, false, nil
	}
	// The circumcenter lies over the middle of the shortest side, at half the
	// cotangent of the opposite angle times its length.
	cotangent := a.sub(apex).dot(b.sub(apex)) / a.sub(apex).cross(b.sub(apex))
	if cotangent <= goodCotangent || r.inWedge(h) {
		size := r.size
		if r.sizeAt != nil {
			at := p0.add(p1).add(p2).scale(1.0 / 3)
			local := r.sizeAt(at.x, at.y)
			if !(local > 0) {
				return p, false, invalid("size", "the mesh size at %v is %g; it must be positive", at, local)
			}
			size = min(size, local)
		}
		if middle <= size*size && long <= size*size {
			return p, false, nil
		}
	} else {
		cotangent = min(cotangent, offCenter)
	}
	side := b.sub(a)
	return a.mid(b).add(vec{-side.y, side.x}.scale(cotangent / 2)), true, nil
}

// inWedge reports whether side h closes a corner between two walls, or joins two
// walls at the same distance from the sharp corner where they meet.
func (r *refiner) inWedge(h int32) bool {
	if r.walls[next(h)] != 0 && r.walls[prev(h)] != 0 {
		return true
	}
	from, to := r.ends(h)
	first, ok := r.wallOf[from]
	if !ok {
		return false
	}
	second, ok := r.wallOf[to]
	if !ok || first == second {
		return false
	}
	for _, corner := range first {
		if corner == second[0] || corner == second[1] {
			u, v := r.xy(from).sub(r.xy(corner)), r.xy(to).sub(r.xy(corner))
			return math.Abs(u.norm2()/v.norm2()-1) < 2e-3 && math.Abs(u.angleTo(v)) < sharpAngle
		}
	}
	return false
}
