// Package wall reflects moving points at the boundary of a shape. On the line, a
// point's second coordinate is zero.
package wall

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/spatial/r2"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Wall is the boundary of a shape. It is safe for concurrent use.
type Wall struct {
	// Size is the diagonal of the shape's box, without the axes along which that has no end.
	Size float64

	disc    *mesh.Disc
	box     *r2.Box // of a shape that is one
	sides   *sides
	locator *mesh.Locator
	// wrap is that of a mesh with periods.
	wrap func(x, y float64) (float64, float64)
	// hair is a length that is negligible, but well above round-off.
	hair float64
}

// New returns the boundary of shape, or nil for the whole space.
func New(shape mesh.Shape) (*Wall, error) {
	if shape == nil {
		return nil, nil
	}
	box := shape.Bounds()
	w := &Wall{Size: r2.Norm(r2.Sub(vec(box.Max[:]), vec(box.Min[:])))}
	w.hair = 1e-10*w.Size + 1e-14*r2.Norm(vec(box.Max[:]))
	if disc, ok := shape.(mesh.Disc); ok {
		w.disc = &disc
		return w, nil
	}
	switch shape.(type) {
	case mesh.Interval, mesh.Rectangle:
		w.box = &r2.Box{Min: vec(box.Min[:]), Max: vec(box.Max[:])}
	}
	m, err := shape.Triangulate(math.Inf(1))
	if err != nil {
		return nil, pde.ShapeError(err)
	}
	w.locator = mesh.NewLocator(m)
	if w.sides = newSides(m, w.locator); len(m.Periods) > 0 {
		w.wrap = m.Wrapper()
	}
	return w.orNone(), nil
}

// Of returns the walls of a domain, or nil if it has none. Seams are no walls.
func Of(domain pde.Domain) (*Wall, error) {
	if domain.Shape == nil || domain.Bounded() && domain.Periodic == [2]bool{} {
		return New(domain.Shape)
	}
	w, box := &Wall{}, domain.Box()
	for k := range domain.Dim {
		if domain.Periodic[k] {
			box.Min[k], box.Max[k] = math.Inf(-1), math.Inf(1)
		} else if length := box.Max[k] - box.Min[k]; !math.IsInf(length, 0) {
			w.Size = length
		}
	}
	w.box, w.sides = &r2.Box{Min: vec(box.Min[:]), Max: vec(box.Max[:])}, openSides(box, domain.Dim)
	for _, e := range w.sides.all {
		w.hair = max(w.hair, 1e-10*w.Size+1e-14*r2.Norm(e.start))
	}
	return w.orNone(), nil
}

func (w *Wall) orNone() *Wall {
	if slices.ContainsFunc(w.sides.all, side.isWall) {
		return w
	}
	return nil
}

func vec(x []float64) r2.Vec { return r2.Vec{X: x[0], Y: x[1]} }

// At returns point i of x. One in space is given by its first coordinate and its distance from that axis.
func At(x pde.Points, i int) r2.Vec {
	switch len(x) {
	case 1:
		return r2.Vec{X: x[0][i]}
	case 3:
		return r2.Vec{X: x[0][i], Y: math.Hypot(x[1][i], x[2][i])}
	}
	return r2.Vec{X: x[0][i], Y: x[1][i]}
}

// Put sets point i of x. One in space keeps its angle about the axis.
func Put(x pde.Points, i int, p r2.Vec) {
	if x[0][i] = p.X; len(x) == 3 {
		sin, cos := math.Sincos(math.Atan2(x[2][i], x[1][i]))
		x[1][i], x[2][i] = p.Y*cos, p.Y*sin
	} else if len(x) > 1 {
		x[1][i] = p.Y
	}
}

// Contains reports whether p lies in the shape.
func (w *Wall) Contains(p r2.Vec) bool {
	if w.disc != nil {
		return r2.Norm2(r2.Sub(p, vec(w.disc.Center[:]))) <= w.disc.Radius*w.disc.Radius
	}
	if b := w.box; b != nil {
		return b.Min.X <= p.X && p.X <= b.Max.X && b.Min.Y <= p.Y && p.Y <= b.Max.Y
	}
	cell, _, _ := w.locator.Locate(p.X, p.Y)
	return cell >= 0
}

// Nearest returns the point of the wall that is nearest to p, and the outward
// normal there.
func (w *Wall) Nearest(p r2.Vec) (foot, normal r2.Vec) {
	if w.disc == nil {
		return w.sides.nearest(p)
	}
	center, normal := vec(w.disc.Center[:]), r2.Vec{X: 1}
	if p != center {
		normal = r2.Unit(r2.Sub(p, center))
	}
	return r2.Add(center, r2.Scale(w.disc.Radius, normal)), normal
}

// Distance returns how far p is from the wall.
func (w *Wall) Distance(p r2.Vec) float64 {
	foot, _ := w.Nearest(p)
	return r2.Norm(r2.Sub(p, foot))
}

// Behind reports whether p lies behind the wall by more than slack, and a thousandth of its size.
// Nothing lies behind a nil wall.
func (w *Wall) Behind(p r2.Vec, slack float64) bool {
	if w == nil {
		return false
	}
	p = w.wrapped(p)
	return !w.Contains(p) && w.Distance(p) > 1e-3*w.Size+slack
}

func (w *Wall) wrapped(p r2.Vec) r2.Vec {
	if w.wrap != nil {
		p.X, p.Y = w.wrap(p.X, p.Y)
	}
	return p
}

// Side is the side of a wall that reflects.
type Side float64

// Inner keeps points in, and Outer keeps them out.
const (
	Inner Side = 1
	Outer Side = -1
)

// Mirror is one side of a wall.
type Mirror struct {
	*Wall
	Side Side
	// Conormal, unless nil, returns the direction along which a point of the wall reflects, in place of its normal.
	Conormal func(p, normal r2.Vec) r2.Vec
}

// turn returns a move as it is reflected at p.
func (m Mirror) turn(p, move, normal r2.Vec) r2.Vec {
	// The conormal is taken just inside, since it may vanish on the wall.
	const inside, grazing = 1e-6, 1e-6
	along, speed := normal, r2.Dot(move, normal)
	if m.Conormal != nil {
		if c := m.Conormal(r2.Sub(p, r2.Scale(inside*speed, normal)), normal); r2.Dot(c, normal) > grazing*r2.Norm(c) {
			along = r2.Scale(1/r2.Dot(c, normal), c)
		}
	}
	return r2.Sub(move, r2.Scale(2*speed, along))
}

// hit returns the first share of the move from p at which it meets the mirror,
// which is above 1 if it never does, the normal that points into the mirror, and a seam's jump.
func (m Mirror) hit(p, move r2.Vec) (share float64, normal, jump r2.Vec) {
	if m.box != nil && m.Side == Inner && m.Contains(r2.Add(p, move)) {
		return math.Inf(1), normal, jump // a box is convex
	}
	if m.disc == nil {
		return m.sides.hit(p, move, float64(m.Side), m.hair/2)
	}
	from := r2.Sub(p, vec(m.disc.Center[:]))
	a, b, c := r2.Norm2(move), r2.Dot(from, move), r2.Norm2(from)-m.disc.Radius*m.disc.Radius
	if m.Side == Inner && a+2*b+c <= 0 || m.Side == Outer && (c < 0 || b >= 0) || b*b <= a*c {
		return math.Inf(1), normal, jump
	}
	if m.Side == Inner && c > m.hair*m.disc.Radius && b > 0 {
		return math.Inf(1), normal, jump
	}
	share = max(0, (-b+float64(m.Side)*math.Sqrt(b*b-a*c))/a)
	return share, r2.Scale(float64(m.Side), r2.Unit(r2.Add(from, r2.Scale(share, move)))), jump
}

// Bounce moves p as a billiard ball between the mirrors. It returns the end of the
// path, and the move turned as it is there. The map keeps volume and is undone by
// the opposite of the turned move. A path passes through seams, and its end is not wrapped.
func Bounce(p, move r2.Vec, mirrors ...Mirror) (end, turned r2.Vec) {
	const mostBounces = 200
	left, jumped := 1.0, r2.Vec{}
	for range mostBounces {
		rest := r2.Scale(left, move)
		first, met, normal, jump := math.Inf(1), 0, r2.Vec{}, r2.Vec{}
		for k, m := range mirrors {
			if share, n, j := m.hit(p, rest); share < first {
				first, met, normal, jump = share, k, n, j
			}
		}
		if !(first <= 1) {
			return r2.Sub(r2.Add(p, rest), jumped), move
		}
		if p, left = r2.Add(p, r2.Scale(first, rest)), left*(1-first); jump != (r2.Vec{}) {
			p, jumped = r2.Add(p, jump), r2.Add(jumped, jump)
			continue
		}
		// Stepping back by a hair keeps round-off from carrying the point through.
		p = r2.Sub(p, r2.Scale(mirrors[met].hair, normal))
		move = mirrors[met].turn(p, move, normal)
	}
	return r2.Sub(p, jumped), move
}

// Keep turns the straight moves between the points from and to into paths that the
// wall reflects, and puts their ends in to. A nil wall reflects nothing.
func (w *Wall) Keep(from, to pde.Points) { w.KeepAlong(from, to, nil) }

// KeepAlong is [Wall.Keep] with a [Mirror.Conormal].
func (w *Wall) KeepAlong(from, to pde.Points, conormal func(p, normal r2.Vec) r2.Vec) {
	if w == nil {
		return
	}
	for i := range from.Len() {
		p := At(from, i)
		move := r2.Sub(At(to, i), p)
		if end := r2.Add(p, move); (w.box != nil || w.disc != nil) && w.Contains(end) {
			Put(to, i, end) // these shapes are convex
			continue
		}
		inside := w.wrapped(p)
		end, _ := Bounce(inside, move, Mirror{w, Inner, conormal})
		Put(to, i, r2.Add(end, r2.Sub(p, inside)))
	}
}
