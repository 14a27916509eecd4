package region

import (
	"fmt"
	"math"
	"slices"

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
	// curved lets the cells follow any curve, and layered has them look for thin features too.
	curved, layered bool
}

var ample = budget{cells: 300_000}

// Region is a mesh of the place where a log-density is above a level.
type Region struct {
	// Unresolved is the relative error to allow for features that [Region.Resolving] has let pass.
	Unresolved float64
	Mesh       *mesh.Mesh
	Level      float64
	// Tilt is added to the log-density wherever the region speaks of one.
	Tilt Tilt

	survey *Survey
	// whole also has the cells that are left out. It is refined in the frame's
	// coordinates, in which the density is not stretched.
	whole  *mesh.Mesh
	frame  frame
	cells  []cell
	budget budget
	// start is what whole was first made from, unless that was a ribbon.
	start coarsest
	// modes holds where those of the survey lie in an embedded mesh's patches.
	modes []patchPoint
	// sizes holds those that features call for.
	sizes []sizing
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

// Height returns how far the log-density h, at point i of a batch, lies above the region's level.
func (r *Region) Height(h float64, x [][]float64, i int) float64 {
	return h + r.Tilt.Of(x, i) - r.Level
}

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
	return s.cover(level, coarsest{s.ground.Root, s.ground.domain.Shape}, identity, b)
}

func (s *Survey) cover(level float64, start coarsest, f frame, b budget) (*Region, error) {
	r := &Region{Level: level, survey: s, start: start, frame: f, budget: b}
	return r, r.restart()
}

// restart makes the region's mesh from its start.
func (r *Region) restart() error {
	root, bare := r.survey.lay(r.start, r.frame, r.Level, r.budget)
	if r.survey.ground.Root != nil {
		r.corners = corners(bare)
	}
	if root != bare {
		r.budget.cells += 3 * root.NumCells()
	}
	return r.grow(root)
}

// patchPoint is a point of a chart.
type patchPoint struct {
	patch int32
	at    point
}

// grow refines root into the region's mesh.
func (r *Region) grow(root *mesh.Mesh) error {
	r.whole, r.cells, r.modes = root, make([]cell, root.NumCells()), nil
	if root.Embedding != nil {
		inverse := root.Embedding.Inverse()
		for _, mode := range r.survey.Modes {
			p := r.frame.invert(mode.At)
			patch, u, v := inverse(p[0], p[1])
			r.modes = append(r.modes, patchPoint{patch, point{u, v}})
		}
	}
	err := r.settle()
	if !r.budget.lenient {
		r.budget.cells = ample.cells
	}
	return err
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
}

// divisible reports whether the coordinates, and the frame's, have digits enough to halve cell c.
func (r *Region) divisible(c int) bool {
	a, b := r.side(c)
	if r.whole.Embedding != nil { // the cell may be thin
		_, _, j := r.whole.Map(c, 1./3, 1./3)
		return j[0]*j[3]-j[1]*j[2] > 1e-14*max(math.Hypot(a[0], a[1]), distance(a, r.frame.origin))*r.whole.Diameter(c)
	}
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
func (r *Region) points(cells []int32) []point { return r.inset(cells, 0) }

// inset returns them moved a share of the way to the middle of their cell.
func (r *Region) inset(cells []int32, share float64) []point {
	l, middle := lattices[r.whole.Dim](), point{1 / float64(r.whole.Dim+1), float64(r.whole.Dim-1) / 3}
	points := make([]point, 0, len(cells)*len(l.points))
	for _, c := range cells {
		x0, y0, j := r.whole.Map(int(c), 0, 0)
		curved := r.whole.Curved(int(c))
		for _, p := range l.points {
			p = between(p, middle, share)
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
	if len(r.survey.switches) > 0 {
		points, h := r.fromInside(cells)
		return points, r.tilted(points, h)
	}
	points := r.points(cells)
	return points, r.tilted(points, r.survey.raw(points))
}

// tilted adds the tilt to the log-densities h at some points, and returns them.
func (r *Region) tilted(points []point, h []float64) []float64 {
	for i := 0; i < len(h) && r.Tilt.Places != nil; i++ {
		h[i] += r.Tilt.At(points[i][0], points[i][1])
	}
	return h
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
		cell.sampled, cell.active, cell.coarse = true, cell.bound > r.Level, false
		steep := cell.bound-max(cell.bottom, r.Level) > maxVariation || cell.bound-cell.top > 3
		cell.rough = cell.variation.falling(cell.top-cell.bottom) && steep
		if !steep || !cell.active {
			r.checkModes(int(c), h)
		}
		// A jump that lies below the level throughout has only a false bound.
		cell.active = cell.active && (cell.rough || cell.top > r.Level-3)
	}
	for _, z := range r.sizes {
		r.checkSizes(z, fresh, points)
	}
}

// reference returns the function that gives the survey's mode k in the coordinates of cell c,
// taken straight, and tells whether the cell holds it or nearly so.
func (r *Region) reference(c int) func(k int) (at point, holds bool) {
	m, e := r.whole, r.whole.Embedding
	if e != nil {
		m = e.Local
	}
	x0, y0, j := m.Map(c, 0, 0)
	det := j[0]*j[3] - j[1]*j[2]
	return func(k int) (point, bool) {
		var p point
		if e == nil {
			p = r.frame.invert(r.survey.Modes[k].At)
		} else if p = r.modes[k].at; r.modes[k].patch != e.Patches[c] || m.Curved(c) {
			return p, false
		}
		u, v := (j[3]*(p[0]-x0)-j[1]*(p[1]-y0))/det, (j[0]*(p[1]-y0)-j[2]*(p[0]-x0))/det
		return point{u, v}, u >= -0.02 && v >= -0.02 && u+v <= 1.02
	}
}

// checkModes makes cell c rough if it holds a mode that its samples h do not show.
func (r *Region) checkModes(c int, h []float64) {
	reference := r.reference(c)
	for k, mode := range r.survey.Modes {
		at, holds := reference(k)
		if !holds {
			continue
		} else if mode.Peak += r.Tilt.At(mode.At[0], mode.At[1]); mode.Peak < r.Level {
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
// the region's level, to within a fraction of a cell. It must not be one of [Survey.CoverBent].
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
