package region

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/interp"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// A thin curved ridge, or a funnel, needs a great many straight cells. But if each
// slice across one axis has a single peak, centring and scaling the slices turns the
// density into a plain blob. That is meshed, and the mesh is bent back.

const (
	// manyCells is the size of a straight mesh from which a bent one is tried.
	manyCells = 1200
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

// longestStep returns how far a cell may reach along the axis, if it spans
// widthsPerCell across it, or 0 if that is too little to be of use.
func (b *bend) longestStep() float64 {
	const fewest, most, offCentre = 6, 400, 4
	span := b.centre.to - b.centre.from
	fits := func(step float64) bool {
		for u := b.centre.from; u < b.centre.to-step; u += step / 2 {
			if b.stray(point{u, offCentre}, point{u + step, offCentre}) > maxMisfit*widthsPerCell {
				return false
			}
		}
		return true
	}
	for step := span / fewest; step > span/most; step *= 0.8 {
		if fits(step) {
			return step
		}
	}
	return 0
}

func (r *Region) bend() *bend { return r.survey.bend }

// CoverBent is [Survey.Cover], but on the plane its cells may be bent along a ridge
// if that takes far fewer of them.
func (s *Survey) CoverBent(level float64) (*Region, error) { return s.coverBent(level, ample) }

// Sketch is [Survey.CoverBent] for a picture: where the density needs too many cells,
// it goes unresolved.
func (s *Survey) Sketch(level float64) (*Region, error) {
	return s.coverBent(level, budget{cells: 12_000, lenient: true})
}

func (s *Survey) coverBent(level float64, straight budget) (*Region, error) {
	if s.ground.Root != nil || s.ground.Dim == 1 {
		return s.coverStraight(level, straight)
	}
	if r, err := s.coverSpace(level, budget{cells: manyCells}); err == nil {
		return r, nil
	}
	bends := s.bends(level)
	// A bent cell costs more, and approximates worse.
	const advantage = 3
	for most := 3 * manyCells; len(bends) > 0 && most < straight.cells/advantage; most *= 8 {
		var best *Region
		limit := most
		for _, b := range bends {
			if r, err := s.coverAlong(b, level, limit); err == nil {
				best, limit = r, r.Size()
			}
		}
		if r, err := s.coverSpace(level, budget{cells: advantage * limit}); err == nil {
			return r, nil
		}
		if best != nil {
			return best, nil
		}
	}
	r, err := s.coverSpace(level, straight)
	if err != nil && len(bends) > 0 {
		// The slices have shown that the mass comes to an end.
		err = &pde.ToleranceError{Limit: "the density's tails are too thin and long to mesh, as a steep funnel's are: change variables to even out its widths"}
	}
	return r, err
}

// bends returns those that can be fitted along the axes of the coordinates, and along
// the density's own.
func (s *Survey) bends(level float64) (bends []*bend) {
	const coreDepth = 6
	directions := []point{{1, 0}, {0, 1}}
	if core, err := s.coverSpace(s.Top-coreDepth, budget{cells: 3 * manyCells}); err == nil {
		if own, _ := core.fittedFrame(); math.Abs(own.cos*own.sin) > 0.05 {
			directions = append(directions, point{own.cos, own.sin}, point{-own.sin, own.cos})
		}
	}
	for _, d := range directions {
		if b := s.fitBend(frame{origin: s.Modes[0].At, cos: d[0], sin: d[1], scale: identity.scale}, level); b != nil {
			bends = append(bends, b)
		}
	}
	return bends
}

// coverAlong covers the density in the coordinates that a bend straightens.
func (s *Survey) coverAlong(b *bend, level float64, most int) (*Region, error) {
	pull := func(functions []pde.Func) (pulled []pde.Func) {
		for _, f := range functions {
			pulled = append(pulled, b.pull(f))
		}
		return pulled
	}
	d := s.density
	d.Log, d.Beacons, d.Bumps, d.Seams = b.pull(d.Log), nil, pull(d.Bumps), pull(d.Seams)
	hints := slices.Clone(s.Modes)
	for i := range hints {
		hints[i].At = b.invert(hints[i].At)
	}
	straightened, err := s.ground.survey(d, hints, false)
	if err != nil {
		return nil, err
	}
	straightened.bend = b
	return straightened.coverSpace(level, budget{cells: most})
}

// slice is the peak of a density on a line across an axis.
type slice struct{ peak, centre, width float64 }

// sliceAt climbs the line on which the first coordinate is u, from near the
// slice before it. The width is NaN unless the density falls away on both sides.
func (s *Survey) sliceAt(axes frame, u float64, near slice) slice {
	const drop = 2
	line := &Survey{ground: &Ground{Dim: 1}, density: Density{Time: s.density.Time, Log: func(out []float64, v pde.Points, t float64) {
		x := pde.NewPoints(2, len(out))
		for i := range out {
			p := axes.apply(point{u, v[0][i]})
			x[0][i], x[1][i] = p[0], p[1]
		}
		s.density.Log(out, x, t)
	}}}
	top := line.climb(Mode{At: point{near.centre}, Width: near.width}, 1e-6)
	above := seam{frame: identity, source: line.alone(func(out []float64, v pde.Points, t float64) {
		line.density.Log(out, v, t)
		for i := range out {
			out[i] -= top.Peak - drop
		}
	})}
	reach := 1e3 * near.width
	ends := above.crossings([]point{top.At, top.At}, []point{{top.At[0] - reach}, {top.At[0] + reach}})
	if len(ends) < 2 {
		return slice{top.Peak, near.centre, math.NaN()}
	}
	return slice{top.Peak, (ends[0][0] + ends[1][0]) / 2, (ends[1][0] - ends[0][0]) / (2 * drop)}
}

// fitBend tabulates the slices, from the heaviest mode, which is the origin of axes, as far as their peaks are above level.
// It returns nil if they do not fall that far, or a slice has no width.
func (s *Survey) fitBend(axes frame, level float64) *bend {
	const spare, growth = 1.25, 1.2
	mode := s.Modes[0]
	first := s.sliceAt(axes, 0, slice{width: mode.Width})
	var ends [2]float64
	for side, sign := range []float64{-1, 1} {
		reach, at := mode.Width/4, first
		for ; at.peak > level && at.width > 0 && reach < 1e6*mode.Width; reach *= growth {
			at = s.sliceAt(axes, sign*reach, at)
		}
		if !(at.peak <= level) {
			return nil
		}
		ends[side] = sign * spare * reach / growth
	}
	b, table := &bend{axes: axes}, pde.NewPoints(3, bendIntervals+1)
	knots, centres, logWidths := table[0], table[1], table[2]
	nearest := int(math.Round(bendIntervals * -ends[0] / (ends[1] - ends[0])))
	for _, step := range []int{-1, 1} {
		for i, at := nearest, first; i >= 0 && i <= bendIntervals; i += step {
			knots[i] = ends[0] + (ends[1]-ends[0])*float64(i)/bendIntervals
			at = s.sliceAt(axes, knots[i], at)
			if centres[i], logWidths[i] = at.centre, math.Log(at.width); !scalar.Finite(logWidths[i]) {
				return nil
			}
		}
	}
	if b.centre.fit(knots, centres) != nil || b.logWidth.fit(knots, logWidths) != nil {
		return nil
	}
	step := b.longestStep()
	if step == 0 {
		return nil
	}
	// In these units such a cell is square.
	floats.AddConst(math.Log(widthsPerCell/step), logWidths)
	if b.logWidth.fit(knots, logWidths) != nil {
		return nil
	}
	return b
}
