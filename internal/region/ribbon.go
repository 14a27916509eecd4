package region

import (
	"math"
	"slices"
	"sort"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// A thin curved ridge, or a funnel, needs a great many cells of any one shape. But if each slice across
// an axis has a single peak, a grid suits it whose columns lie between slices, and whose rows run along
// their centres at distances that double. Where cells are very thin, the solution is all but constant
// across them, and only elements whose edges follow that direction can be so without locking
// (Babuška and Suri, SIAM J. Numer. Anal. 29, 1992). The rows and columns do, in a neck and in a mouth.

// ribbon is such a grid before it is made.
type ribbon struct {
	axes frame
	// chart is in the axes' coordinates, and slices holds those at the ends of its pieces.
	chart  mesh.Ribbon
	slices []slice
	tilt   Tilt
	lost   float64
}

// Tilt is what is added to a log-density before it is compared with a region's level. It is linear
// between some places along an axis, and constant beyond them. The zero value adds nothing.
type Tilt struct {
	Axis           [2]float64
	Places, Values []float64
}

// At returns the tilt at a point.
func (t *Tilt) At(x, y float64) float64 {
	if t.Places == nil {
		return 0
	}
	u := t.Axis[0]*x + t.Axis[1]*y
	k := min(max(sort.SearchFloat64s(t.Places, u), 1), len(t.Places)-1)
	share := min(max((u-t.Places[k-1])/(t.Places[k]-t.Places[k-1]), 0), 1)
	return t.Values[k-1] + share*(t.Values[k]-t.Values[k-1])
}

// Of returns the tilt at point i of a batch.
func (t *Tilt) Of(x [][]float64, i int) float64 { return t.At(x[0][i], x[len(x)-1][i]) }

// ribbonAlong returns the ribbon along the first of some axes, or nil if the slices give none.
func (s *Survey) ribbonAlong(axes frame, level float64) *ribbon {
	// The power −1 gives a slice's peak, 0 its mass and 2 its second moment, which may not be finite.
	choices := [][]float64{{-1}}
	if s.density.Tilted {
		choices = [][]float64{{0, 2}, {0}}
	}
	for _, powers := range choices {
		m := s.marchAlong(axes, level, powers...)
		if m == nil {
			continue
		}
		b := &ribbon{axes: axes, chart: mesh.Ribbon{Across: point{0, 1}}, lost: m.lost}
		for _, c := range slices.Backward(m.sides[0]) {
			b.chart.Spine, b.slices = append(b.chart.Spine, c.spine.Reversed()), append(b.slices, c.to)
		}
		b.slices = append(b.slices, m.sides[1][0].from)
		for _, c := range m.sides[1] {
			b.chart.Spine, b.slices = append(b.chart.Spine, c.spine), append(b.slices, c.to)
		}
		if s.density.Tilted {
			b.weigh(powers, m.highest)
		}
		return b
	}
	return nil
}

// weigh sets the tilt by which a slice counts as its largest share of any of some moments.
func (b *ribbon) weigh(powers, highest []float64) {
	top := math.Inf(-1)
	for _, c := range b.slices {
		top = max(top, c.peak)
	}
	b.tilt.Axis = point{b.axes.cos, b.axes.sin}
	for _, c := range b.slices {
		share := math.Inf(-1)
		for k, power := range powers {
			share = max(share, c.moment(power)-highest[k])
		}
		b.tilt.Places = append(b.tilt.Places, c.u+b.axes.cos*b.axes.origin[0]+b.axes.sin*b.axes.origin[1])
		b.tilt.Values = append(b.tilt.Values, top+share-c.peak)
	}
}

// knot returns the point of the spine at slice k.
func (b *ribbon) knot(k int) point {
	if k == len(b.chart.Spine) {
		return b.chart.Spine[k-1].B
	}
	return b.chart.Spine[k].A
}

// rows returns the distances from the spine at which each slice has vertices. They go on until the
// density is below level in it and in its neighbours.
func (s *Survey) rows(b *ribbon, level float64) (rows [][]float64) {
	// The first row is about firstRow widths out, or as many lengths of its column if that is less.
	const firstRow, mostRows = 2, 100
	unit := firstRow * b.slices[len(b.slices)/2].width
	nearest, farthest := make([]int, len(b.slices)), make([]int, len(b.slices))
	for k, c := range b.slices {
		length := (b.slices[min(k+1, len(b.slices)-1)].u - b.slices[max(k-1, 0)].u) / 2
		nearest[k] = int(math.Round(math.Log2(firstRow * min(c.width, max(length, c.width*0x1p-60)) / unit)))
		var points []point
		for j := range 2 * mostRows {
			points = append(points, b.axes.apply(point{c.u, b.knot(k)[1] + math.Ldexp(unit, nearest[k]+j/2)*float64(1-j%2*2)}))
		}
		farthest[k] = nearest[k]
		knot := b.axes.apply(b.knot(k))
		tilt := b.tilt.At(knot[0], knot[1])
		for j, h := range s.raw(points) {
			if h+tilt > level {
				farthest[k] = nearest[k] + j/2 + 1
			}
		}
	}
	for k := range b.slices {
		var distances []float64
		for j := nearest[k]; j <= 1+slices.Max(farthest[max(k-1, 0):min(k+2, len(farthest))]); j++ {
			distances = append(distances, math.Ldexp(unit, j))
		}
		rows = append(rows, distances)
	}
	return rows
}

// coverRibbon covers the density with at most so many cells of a ribbon's grid.
func (s *Survey) coverRibbon(b *ribbon, level float64, most int) (*Region, error) {
	r := &Region{Level: level, Tilt: b.tilt, Unresolved: b.lost, survey: s, frame: b.axes, budget: budget{cells: most, curved: true}}
	if err := r.grow(b.chart.Grid(s.rows(b, level))); err != nil {
		return nil, err
	}
	var rim []point
	for _, side := range r.whole.Sides() {
		if p := r.vertex(side.From); b.lost == 0 || p[0] > b.slices[0].u && p[0] < b.slices[len(b.slices)-1].u {
			rim = append(rim, b.axes.apply(p))
		}
	}
	if slices.ContainsFunc(r.tilted(rim, s.raw(rim)), func(h float64) bool { return h > level }) {
		return nil, &pde.ToleranceError{Limit: "the density has mass beside its ridge"}
	}
	return r, nil
}

// straddlesKink reports whether a switch changes sign within some cell. A spine only comes near a curved one.
func (r *Region) straddlesKink() bool {
	// This is nearer the rim than the points at which a rule looks for a jump.
	const inset = 1e-8
	points := r.inset(r.kept, inset)
	for _, function := range r.survey.switches {
		for values := range slices.Chunk(r.survey.alone(function).raw(points), len(points)/len(r.kept)) {
			if slices.Min(values) < 0 && slices.Max(values) > 0 {
				return true
			}
		}
	}
	return false
}
