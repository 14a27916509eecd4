package region

import (
	"fmt"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

const (
	// maxVariation is how much the log-density may vary over the part of a cell
	// that matters. Much more, and its matrix is singular at high degree.
	maxVariation = 18
	// maxStalls is how often a cell is halved, with no fall in its variation,
	// before that is taken for a jump.
	maxStalls = 5
)

// budget bounds the cells of a region. Past it the region fails or, if the budget is
// lenient, leaves the density unresolved.
type budget struct {
	cells   int
	lenient bool
}

var ample = budget{cells: 300_000}

// Region is a mesh of the place where a log-density is above a level.
type Region struct {
	// Unresolved is the relative error to allow for features that [Region.Resolving] has let pass.
	Unresolved float64
	Mesh       *mesh.Mesh
	Level      float64

	survey *Survey
	// whole also has the cells that are left out. It is refined in the frame's
	// coordinates, in which the density is not stretched.
	whole  *mesh.Mesh
	frame  frame
	cells  []cell
	budget budget
	// sizes, unless nil, are those that features call for, in the coordinates of the frame audited.
	sizes   *audit.Sizes
	audited frame
	// kept lists the cells of whole that make up Mesh.
	kept    []int32
	keepAll bool
	// corners lists, in ascending order, the vertices of whole at which the wall
	// turns so that a solution can be singular.
	corners []int32
}

// cell is what is known of the log-density in a cell.
type cell struct {
	bottom, top, bound float64
	sampled, active    bool
	// rough cells are to be halved if they are active, and coarse ones in any case.
	rough, coarse bool
	variation     trend
	// halvings and cornerHalvings are still owed to Refine.
	halvings, cornerHalvings int
}

// trend follows a variation over a cell as the cell is halved.
type trend struct {
	last   float64
	stalls uint8
}

// falling takes the latest variation, and reports whether halving still changes it.
func (t *trend) falling(variation float64) bool {
	if t.stalls = min(t.stalls+1, maxStalls); math.Abs(variation-t.last) > max(0.2, 0.01*variation) {
		t.stalls = 0
	}
	t.last = variation
	return t.stalls < maxStalls
}

// Top returns the highest log-density met in cell c of the region's mesh.
func (r *Region) Top(c int) float64 { return r.cells[r.kept[c]].top }

// Size returns the number of cells, counting those that are left out.
func (r *Region) Size() int { return len(r.cells) }

// Whole reports whether the region is all of a bounded domain.
func (r *Region) Whole() bool { return r.survey.ground.Root != nil && len(r.kept) == len(r.cells) }

// Cover returns the region where the log-density is above level, in cells small
// enough to hold every mode and to keep its variation moderate.
func (s *Survey) Cover(level float64) (*Region, error) { return s.coverStraight(level, ample) }

func (s *Survey) coverStraight(level float64, b budget) (*Region, error) {
	if s.ground.Root == nil {
		return s.coverSpace(level, b)
	}
	return s.cover(level, s.aligned(s.ground.Root, s.ground.domain.Shape, identity), identity, b)
}

func (s *Survey) cover(level float64, root *mesh.Mesh, f frame, b budget) (*Region, error) {
	r := &Region{Level: level, survey: s, whole: root, frame: f, budget: b, cells: make([]cell, root.NumCells())}
	if s.ground.Root != nil {
		for _, corner := range root.Corners() {
			if corner.Angle > 0.505*math.Pi {
				r.corners = append(r.corners, corner.Vertex)
			}
		}
		slices.Sort(r.corners)
	}
	err := r.settle()
	if !b.lenient {
		r.budget = ample
	}
	return r, err
}

// Refine returns the region with cell c of its mesh halved halvings[c] times,
// and its pieces at the corners of the domain cornerHalvings[c] times.
func (r *Region) Refine(halvings, cornerHalvings []int) (*Region, error) {
	fine := *r
	fine.cells = slices.Clone(r.cells)
	for c, whole := range r.kept {
		fine.cells[whole].halvings, fine.cells[whole].cornerHalvings = halvings[c], cornerHalvings[c]
	}
	return &fine, fine.settle()
}

// Everything returns the region with the cells that it left out put back, for good.
func (r *Region) Everything() *Region {
	all := *r
	all.keepAll = true
	all.subset()
	return &all
}

// AtCorner reports whether cell c of the region's mesh lies at a corner of the
// domain that is wider than a right angle.
func (r *Region) AtCorner(c int) bool { return r.touches(int(r.kept[c])) }

func (r *Region) touches(c int) bool {
	return slices.ContainsFunc(r.whole.Cell(c), func(v int32) bool {
		_, found := slices.BinarySearch(r.corners, v)
		return found
	})
}

// settle halves cells until none is rough or owed a halving, and sets r.Mesh.
func (r *Region) settle() error {
	for {
		if err := r.survey.ctx.Err(); err != nil {
			return err
		}
		spent := len(r.cells) > r.budget.cells
		if spent && !r.budget.lenient {
			return &pde.ToleranceError{Limit: fmt.Sprintf("the region that holds the mass needs more than %d cells", r.budget.cells)}
		}
		r.classify()
		marked := make([]bool, len(r.cells))
		for c, cell := range r.cells {
			owed := cell.rough && !spent || cell.halvings > 0 || cell.cornerHalvings > 0 && r.touches(c)
			marked[c] = (cell.active && owed || cell.coarse && !spent) && r.divisible(c)
		}
		if !slices.Contains(marked, true) {
			break
		}
		r.halve(marked)
	}
	if !slices.ContainsFunc(r.cells, func(c cell) bool { return c.active }) {
		return r.survey.refuse("the density has no mass on any cell")
	}
	r.subset()
	return nil
}

func (r *Region) subset() {
	keep := make([]bool, len(r.cells))
	for c, cell := range r.cells {
		keep[c] = cell.active || r.keepAll
	}
	r.Mesh, r.kept = r.whole.Subset(keep)
	r.Mesh = r.frame.place(r.Mesh)
	if r.bend() != nil {
		r.Mesh = r.bend().place(r.Mesh)
	}
}

// divisible reports whether the coordinates, and the frame's, have digits enough to halve cell c.
func (r *Region) divisible(c int) bool {
	a, b := r.side(c)
	return distance(a, b) > max(1e-12*math.Hypot(a[0], a[1]), 1e-15*distance(a, r.frame.origin), 1e-30)
}

// side returns the first two vertices of cell c, in true coordinates.
func (r *Region) side(c int) (a, b point) {
	v := r.whole.Cell(c)
	return r.frame.apply(r.vertex(v[0])), r.frame.apply(r.vertex(v[1]))
}

func (r *Region) vertex(v int32) (p point) {
	copy(p[:], r.whole.Point(v))
	return p
}

func (r *Region) halve(marked []bool) {
	fine, parents := r.whole.Bisect(marked)
	children := make([]uint8, len(r.cells))
	for _, parent := range parents {
		children[parent]++
	}
	cells := make([]cell, len(parents))
	for c, parent := range parents {
		cells[c] = r.cells[parent]
		if children[parent] > 1 {
			cells[c].sampled = !cells[c].active && !cells[c].coarse
			cells[c].halvings--
			cells[c].cornerHalvings--
		}
	}
	r.whole, r.cells = fine, cells
}

// points returns the lattice points of the given cells.
func (r *Region) points(cells []int32) []point {
	l := lattices[r.whole.Dim]()
	points := make([]point, 0, len(cells)*len(l.points))
	for _, c := range cells {
		x0, y0, j := r.whole.Map(int(c), 0, 0)
		curved := r.whole.Curved(int(c))
		for _, p := range l.points {
			x, y := x0+j[0]*p[0]+j[1]*p[1], y0+j[2]*p[0]+j[3]*p[1]
			if curved {
				x, y, _ = r.whole.Map(int(c), p[0], p[1])
			}
			points = append(points, r.frame.apply(point{x, y}))
		}
	}
	return points
}

// samples returns the lattice points of the given cells, and the log-density there.
func (r *Region) samples(cells []int32) ([]point, []float64) {
	points := r.points(cells)
	if len(r.survey.switches) > 0 {
		return points, r.survey.fromInside(points, len(lattices[r.whole.Dim]().points))
	}
	return points, r.survey.raw(points)
}

// classify samples the new cells, and decides which are active and which rough.
func (r *Region) classify() {
	var fresh []int32
	for c, cell := range r.cells {
		if !cell.sampled {
			fresh = append(fresh, int32(c))
		}
	}
	l := lattices[r.whole.Dim]()
	points, values := r.samples(fresh)
	for k, c := range fresh {
		h, cell := values[k*len(l.points):][:len(l.points)], &r.cells[c]
		cell.bottom, cell.top, cell.bound = l.bounds(h)
		cell.sampled, cell.active = true, cell.bound > r.Level
		steep := cell.bound-max(cell.bottom, r.Level) > maxVariation || cell.bound-cell.top > 3
		cell.rough = cell.variation.falling(cell.top-cell.bottom) && steep
		if !steep || !cell.active {
			r.checkModes(int(c), h)
		}
		// A jump that lies below the level throughout has only a false bound.
		cell.active = cell.active && (cell.rough || cell.top > r.Level-3)
		cell.rough = cell.rough || cell.active && r.bend() != nil && r.misfits(int(c))
	}
	if r.sizes != nil {
		r.checkSizes(fresh, points)
	}
}

// reference returns the function that takes a true point to the coordinates of cell c,
// taken straight, and tells whether the cell holds it or nearly so.
func (r *Region) reference(c int) func(p point) (at point, holds bool) {
	x0, y0, j := r.whole.Map(c, 0, 0)
	det := j[0]*j[3] - j[1]*j[2]
	return func(p point) (point, bool) {
		p = r.frame.invert(p)
		u, v := (j[3]*(p[0]-x0)-j[1]*(p[1]-y0))/det, (j[0]*(p[1]-y0)-j[2]*(p[0]-x0))/det
		return point{u, v}, u >= -0.02 && v >= -0.02 && u+v <= 1.02
	}
}

// checkModes makes cell c rough if it holds a mode that its samples h do not show.
func (r *Region) checkModes(c int, h []float64) {
	reference := r.reference(c)
	for _, mode := range r.survey.Modes {
		at, holds := reference(mode.At)
		if !holds || mode.Peak < r.Level {
			continue
		}
		a, b := r.side(c)
		size := distance(a, b)
		// A polynomial says nothing beside a zero of the density, so there the
		// cell must be as small as the mode.
		miss := math.Abs(lattices[r.whole.Dim]().interpolate(h, at) - mode.Peak)
		unseen := miss > 0.05 || math.IsNaN(miss)
		if !scalar.Finite(miss) {
			unseen = size > mode.Width/4
		}
		if unseen && size > 1e-3*mode.Width {
			r.cells[c].active, r.cells[c].rough = true, true
		}
	}
}

// Box returns the smallest box about the place where the log-density is above
// the region's level, to within a fraction of a cell. The region must not be bent.
func (r *Region) Box() mesh.Box { return r.survey.ground.clip(r.box(identity)) }

// box is Box in the coordinates of a frame.
func (r *Region) box(f frame) mesh.Box {
	start := f.invert(r.survey.Modes[0].At)
	box := mesh.Box{Min: start, Max: start}
	n := len(lattices[r.whole.Dim]().points)
	points, h := r.samples(r.kept)
	for k := 0; k < len(h); k += n {
		for i := k; i < k+n; i++ {
			if h[i] > r.Level {
				box.Include(f.invert(points[i]))
				continue
			}
			// Where the level passes, it is put between the sample and its
			// nearest neighbour above.
			nearest := -1
			for j := k; j < k+n; j++ {
				if h[j] > r.Level && (nearest < 0 || distance(points[j], points[i]) < distance(points[nearest], points[i])) {
					nearest = j
				}
			}
			if nearest >= 0 {
				share := (h[nearest] - r.Level) / (h[nearest] - h[i])
				if !scalar.Finite(h[i]) {
					share = min(1, distance(points[k], points[k+1])/distance(points[nearest], points[i]))
				}
				box.Include(f.invert(between(points[nearest], points[i], share)))
			}
		}
	}
	return box
}
