package wall

import (
	"math"

	"gonum.org/v1/gonum/spatial/r2"

	"github.com/fempde/fempde/mesh"
)

// side is a straight piece of wall, with the shape on its left.
type side struct {
	start, along, outward r2.Vec
	// It reaches from so far along to so far. Either may be infinite.
	from, to float64
	// jump is zero for a wall. For a seam, it is the period that leads to its image.
	jump r2.Vec
}

// sides holds the pieces of a wall, sorted into the squares of a grid.
type sides struct {
	all     []side
	corner  r2.Vec
	scale   float64
	squares [gridSide * gridSide][]int32
}

const (
	gridSide = 64
	// arcPieces is the number of chords that stand for a curved edge.
	arcPieces = 32
)

func newSides(m *mesh.Mesh, locator *mesh.Locator) *sides {
	box := m.Bounds()
	s := &sides{corner: vec(box.Min[:]), scale: gridSide / max(box.Max[0]-box.Min[0], box.Max[1]-box.Min[1])}
	if m.Dim == 1 {
		s.add(r2.Vec{X: box.Min[0], Y: 1}, r2.Vec{X: box.Min[0], Y: -1})
		s.add(r2.Vec{X: box.Max[0], Y: -1}, r2.Vec{X: box.Max[0], Y: 1})
		return s
	}
	for _, outer := range m.Sides() {
		first := len(s.all)
		s.addEdge(m, outer.Cell, outer.Local)
		for k := first; k < len(s.all) && outer.Seam; k++ {
			s.all[k].jump = jumpAt(m, locator, outer)
		}
	}
	return s
}

// openSides returns a whole line for each finite end of a box. They share one square.
func openSides(box mesh.Box, dim int) *sides {
	s := &sides{}
	for k, axis := range []r2.Vec{{X: 1}, {Y: 1}}[:dim] {
		for j, end := range []float64{box.Min[k], box.Max[k]} {
			if outward := r2.Scale(float64(2*j-1), axis); !math.IsInf(end, 0) {
				s.squares[0] = append(s.squares[0], int32(len(s.all)))
				s.all = append(s.all, side{start: r2.Scale(end, axis), along: r2.Vec{X: -outward.Y, Y: outward.X}, outward: outward, from: math.Inf(-1), to: math.Inf(1)})
			}
		}
	}
	return s
}

// jumpAt returns the period that leads from just beyond a seam into the mesh.
func jumpAt(m *mesh.Mesh, locator *mesh.Locator, seam mesh.Side) r2.Vec {
	const step = 1e-4
	at, normal := m.Along(seam, 0.5)
	for _, period := range m.Periods {
		for _, jump := range []r2.Vec{vec(period[:]), r2.Scale(-1, vec(period[:]))} {
			if cell, _, _ := locator.Locate(at[0]+step*normal[0]+jump.X, at[1]+step*normal[1]+jump.Y); cell >= 0 {
				return jump
			}
		}
	}
	return r2.Vec{}
}

func (e side) isWall() bool { return e.jump == r2.Vec{} }

// addEdge adds side k of cell c.
func (s *sides) addEdge(m *mesh.Mesh, c, k int) {
	corners := [3]r2.Vec{{}, {X: 1}, {Y: 1}}
	pieces := 1
	if m.Curved(c) {
		pieces = arcPieces
	}
	at := func(j int) r2.Vec {
		a, b := corners[(k+1)%3], corners[(k+2)%3]
		p := r2.Add(a, r2.Scale(float64(j)/float64(pieces), r2.Sub(b, a)))
		x, y, _ := m.Map(c, p.X, p.Y)
		return r2.Vec{X: x, Y: y}
	}
	for j := range pieces {
		s.add(at(j), at(j+1))
	}
}

func (s *sides) add(a, b r2.Vec) {
	along := r2.Unit(r2.Sub(b, a))
	margin := r2.Vec{X: 1e-6 / s.scale, Y: 1e-6 / s.scale}
	box := r2.NewBox(a.X, a.Y, b.X, b.Y)
	i0, i1, j0, j1 := s.span(r2.Sub(box.Min, margin), r2.Add(box.Max, margin))
	for j := j0; j <= j1; j++ {
		for i := i0; i <= i1; i++ {
			s.squares[j*gridSide+i] = append(s.squares[j*gridSide+i], int32(len(s.all)))
		}
	}
	s.all = append(s.all, side{start: a, along: along, outward: r2.Vec{X: along.Y, Y: -along.X}, to: r2.Norm(r2.Sub(b, a))})
}

// span returns the columns and rows of the squares that the box of a and b meets.
func (s *sides) span(a, b r2.Vec) (i0, i1, j0, j1 int) {
	index := func(offset float64) int { return min(max(int(offset*s.scale), 0), gridSide-1) }
	a, b = r2.Sub(a, s.corner), r2.Sub(b, s.corner)
	i0, i1, j0, j1 = index(a.X), index(b.X), index(a.Y), index(b.Y)
	return min(i0, i1), max(i0, i1), min(j0, j1), max(j0, j1)
}

// hit is [Mirror.hit]. A point within slack behind a side still counts as before it.
func (s *sides) hit(p, move r2.Vec, sign, slack float64) (first float64, normal, jump r2.Vec) {
	first = math.Inf(1)
	try := func(e *side) {
		speed, room := sign*r2.Dot(move, e.outward), sign*r2.Dot(r2.Sub(e.start, p), e.outward)
		if speed <= 0 || room > speed || room < -slack {
			return
		}
		share := max(0, room/speed)
		where := r2.Dot(r2.Sub(r2.Add(p, r2.Scale(share, move)), e.start), e.along)
		if share < first && where >= e.from-slack && where <= e.to+slack {
			first, normal, jump = share, r2.Scale(sign, e.outward), e.jump
		}
	}
	i0, i1, j0, j1 := s.span(p, r2.Add(p, move))
	if (i1-i0+1)*(j1-j0+1) > len(s.all) {
		for k := range s.all {
			try(&s.all[k])
		}
		return first, normal, jump
	}
	for j := j0; j <= j1; j++ {
		for _, square := range s.squares[j*gridSide+i0 : j*gridSide+i1+1] {
			for _, k := range square {
				try(&s.all[k])
			}
		}
	}
	return first, normal, jump
}

func (s *sides) nearest(p r2.Vec) (foot, normal r2.Vec) {
	least := math.Inf(1)
	for _, e := range s.all {
		q := r2.Add(e.start, r2.Scale(min(max(r2.Dot(r2.Sub(p, e.start), e.along), e.from), e.to), e.along))
		if d := r2.Norm2(r2.Sub(p, q)); d <= least && e.isWall() {
			least, foot, normal = d, q, e.outward
		}
	}
	return foot, normal
}
