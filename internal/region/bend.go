package region

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/interp"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// A thin curved ridge, or a funnel, needs a great many straight cells. But if each
// slice across one axis has a single peak, centring and scaling the slices turns the
// density into a plain blob. That is meshed, and the mesh is bent back.

const (
	// bendIntervals is the number of intervals on which a bend is tabulated.
	bendIntervals = 48
	// maxMisfit is how far, over its size, a bent cell may stray from the true image.
	maxMisfit = 0.015
	// widthsPerCell is about how many standard deviations a cell spans across a ridge.
	widthsPerCell = 4
)

// bend is the map (u, v) → (u, centre(u) + width(u)·v), followed by a rotation.
type bend struct {
	axes             frame
	centre, logWidth curve
	// deviation is the standard deviation of a slice, in units of v.
	deviation float64
}

func (b *bend) width(u float64) float64 { return math.Exp(min(max(b.logWidth.at(u), -200), 200)) }

func (b *bend) apply(p point) point {
	return b.axes.apply(point{p[0], b.centre.at(p[0]) + b.width(p[0])*p[1]})
}

func (b *bend) invert(p point) point {
	p = b.axes.invert(p)
	return point{p[0], (p[1] - b.centre.at(p[0])) / b.width(p[0])}
}

// curve is a cubic spline on even knots that goes on beyond them as a parabola.
type curve struct {
	interp.NotAKnotCubic
	from, to float64
}

func (c *curve) fit(knots, values []float64) error {
	c.from, c.to = knots[0], knots[len(knots)-1]
	return c.Fit(knots, values)
}

func (c *curve) at(u float64) float64 {
	end := min(max(u, c.from), c.to)
	if u == end {
		return c.Predict(u)
	}
	// The chord to the middle gives the curvature, free of the knots' noise.
	value, slope, back := c.Predict(end), c.PredictDerivative(end), (c.from+c.to)/2-end
	return value + (u-end)*(slope+(u-end)*(c.Predict(end+back)-value-slope*back)/(back*back))
}

// pull returns f in the straightened coordinates.
func (b *bend) pull(f pde.Func) pde.Func {
	return func(out []float64, x pde.Points, t float64) {
		bent := pde.NewPoints(2, len(out))
		for i := range out {
			q := b.apply(point{x[0][i], x[1][i]})
			bent[0][i], bent[1][i] = q[0], q[1]
		}
		f(out, bent, t)
	}
}

// place bends a straight mesh, each edge into the parabola through its bent middle.
func (b *bend) place(m *mesh.Mesh) *mesh.Mesh {
	bent, ends := &mesh.Mesh{Dim: 2, Cells: m.Cells}, m.Edges().Vertices
	for p := range slices.Chunk(m.Points, 2) {
		q := b.apply(point(p))
		bent.Points = append(bent.Points, q[:]...)
	}
	for e := range slices.Chunk(ends, 2) {
		bent.Arcs = append(bent.Arcs, mesh.Arc{A: e[0], B: e[1], To: 1, Curve: b.edge(point(m.Point(e[0])), point(m.Point(e[1])))})
	}
	return bent
}

func (b *bend) edge(from, to point) mesh.Parabola {
	return mesh.Parabola{A: b.apply(from), Middle: b.apply(between(from, to, 0.5)), B: b.apply(to)}
}

// stray returns how far the parabola of an edge strays from its image, in straightened coordinates.
func (b *bend) stray(from, to point) float64 {
	x, y, _, _ := b.edge(from, to).At(0.25)
	return distance(b.invert(point{x, y}), between(from, to, 0.25))
}

// misfits reports whether the parabolas would stray from the image of cell c.
func (r *Region) misfits(c int) bool {
	v := r.whole.Cell(c)
	for k := range v {
		from, to := r.frame.apply(r.vertex(v[k])), r.frame.apply(r.vertex(v[(k+1)%3]))
		if r.bend().stray(from, to) > maxMisfit*distance(from, to) {
			return true
		}
	}
	return false
}

func (r *Region) bend() *bend { return r.survey.bend }
