package region

import (
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/pde"
)

// sizesPerCell is how many of the audit's sizes a cell may span. The rules that integrate
// over it have more points than that across.
const sizesPerCell = 10

// sizing is the sizes that an audit has found, in the coordinates of a frame.
type sizing struct {
	*audit.Sizes
	frame frame
}

// Resolving returns the region with cells so small that no feature of the terms, which
// could move a result by the tolerance, falls between their quadrature points.
func (r *Region) Resolving(tolerance float64, terms ...audit.Term) (*Region, error) {
	s, z := r.survey, sizing{frame: r.frame}
	q := audit.Query{Terms: terms, Start: s.density.Time, Tolerance: tolerance, Weight: s.density.Log, Lift: true,
		LogMass: func(_, _ float64) float64 { return s.LogMass }}
	if f := r.frame; f.rigid() {
		z.frame = identity
	} else {
		q.Frame = &audit.Frame{Origin: widened(f.origin), Axes: [4]audit.Point{{f.cos * f.scale[0], f.sin * f.scale[0]}, {-f.sin * f.scale[1], f.cos * f.scale[1]}}}
	}
	if q.Core = s.core(z.frame, r.Level); s.ground.Root == nil {
		q.Within = new(z.boxOf(r.points(r.kept), nil))
	}
	var err error
	if z.Sizes, err = s.ground.space.Features(s.ctx, q); err != nil {
		return nil, err
	}
	fine := *r
	if fine.Unresolved = max(r.Unresolved, z.Unresolved); !z.Any() {
		return &fine, nil
	}
	fine.cells, fine.sizes = slices.Clone(r.cells), append(slices.Clip(r.sizes), z)
	all := make([]int32, len(r.cells))
	for c := range all {
		all[c] = int32(c)
	}
	fine.checkSizes(z, all, r.points(all))
	if !slices.ContainsFunc(fine.cells, func(c cell) bool { return c.coarse }) {
		return &fine, nil
	}
	if !r.budget.curved || r.budget.layered {
		return &fine, fine.settle()
	}
	// Layers are worth trying once the features take many plain cells.
	few := fine
	few.cells, few.budget.cells = slices.Clone(fine.cells), len(r.cells)+manyCells
	if few.settle() == nil {
		few.budget = r.budget
		return &few, nil
	}
	if r.start.plain != nil {
		fine.budget.layered = true
		return &fine, fine.restart()
	}
	// A ribbon has no room for them.
	layered, err := s.coverSpace(r.Level, budget{cells: 8 * manyCells, curved: true, layered: true})
	if err != nil || layered.whole.Embedding == nil {
		return &fine, fine.settle()
	}
	if layered.sizes, layered.Unresolved = r.sizes, r.Unresolved; r.sizes != nil {
		if err := layered.restart(); err != nil {
			return nil, err
		}
	}
	return layered.Resolving(tolerance, terms...)
}

// core returns the box, in a frame's coordinates, that holds the modes well above a level. Mass
// that moves between them crosses it, however little lies there. It is nil for one mode.
func (s *Survey) core(f frame, level float64) *audit.Box {
	var box *audit.Box
	for _, mode := range s.Modes[1:] {
		if mode.Peak < (level+s.Top)/2 {
			continue
		}
		if box == nil {
			first := widened(f.invert(s.Modes[0].At))
			box = &audit.Box{Min: first, Max: first}
		}
		for j := range 4 {
			box.Include(widened(f.invert(s.outward(mode.At, mode.Width, j%(2*s.ground.Dim), 4))))
		}
	}
	return box
}

// checkSizes marks those of the cells that are too large for some sizes, given their lattices' points.
func (r *Region) checkSizes(z sizing, cells []int32, points []point) {
	n, lifted := len(lattices[r.whole.Dim]().points), make([][]float64, len(z.Lifted))
	for k, f := range z.Lifted {
		lifted[k] = r.survey.alone(f).raw(points)
	}
	for i, c := range cells {
		box := z.boxOf(points[i*n:][:n], pde.Points(lifted).Slice(i*n, (i+1)*n))
		for k, size := range z.In(box) {
			r.cells[c].coarse = r.cells[c].coarse || box.Max[k]-box.Min[k] > sizesPerCell*size
		}
	}
}

// boxOf returns the box about some points in the audit's coordinates, given any that it has lifted.
func (z sizing) boxOf(points []point, lifted pde.Points) (box audit.Box) {
	for i, p := range points {
		at := widened(z.frame.invert(p))
		for k := range lifted {
			at[2+k] = lifted[k][i]
		}
		if box.Include(at); i == 0 {
			box = audit.Box{Min: at, Max: at}
		}
	}
	return box
}
