package coulomb

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// border is a curve given by a function, which is positive in the zones that have its bit.
type border struct {
	Function
	bit zone
	// circle is the curve, if its radius is not zero.
	circle mesh.Disc
}

// findBorders lists the seams of the field, unless zones have too few bits for them, and the circles among the outlines.
func (g *gas) findBorders() {
	parts := []pde.Func{g.Potential.Value}
	for _, t := range g.terms {
		parts = append(parts, t.Statistic.Value)
	}
	// A warm gas has only its sites to integrate an observable with.
	g.fieldSeams = len(pde.Switches(parts...))
	for _, o := range g.Observables {
		if g.Temperature > 0 && len(pde.Switches(append(parts, o.Func)...)) <= maxRegions-len(g.regions)-len(g.terms) {
			parts = append(parts, o.Func)
		}
	}
	if g.switches = pde.Switches(parts...); len(g.switches) <= maxRegions-len(g.regions) {
		for i, seam := range g.switches {
			g.seams = append(g.seams, border{Function: Function{Value: seam, Gradient: seam.Gradient()}, bit: 1 << (len(g.regions) + i)})
		}
	}
	if disc, ok := g.Domain.Shape.(mesh.Disc); ok {
		g.circles = append(g.circles, circleBorder(disc, 1, beyondWall))
	}
	for i, shape := range g.shapes {
		if disc, ok := shape.(mesh.Disc); ok {
			g.circles = append(g.circles, circleBorder(disc, -1, 1<<i))
		}
	}
}

func circleBorder(disc mesh.Disc, outward float64, bit zone) border {
	return border{bit: bit, circle: disc, Function: Function{
		Value: func(out []float64, x pde.Points, _ float64) {
			for i := range out {
				out[i] = outward * (norm(pointAt(x, i)-pointOf(disc.Center)) - disc.Radius)
			}
		},
		Gradient: func(out [][]float64, x pde.Points, _ float64) {
			for i := range out[0] {
				d := pointAt(x, i) - pointOf(disc.Center)
				d = times(outward/norm(d), d)
				out[0][i], out[1][i] = real(d), imag(d)
			}
		},
	}}
}

func (g *gas) seamBits() (bits zone) {
	for _, seam := range g.seams {
		bits |= seam.bit
	}
	return bits
}

// offsets returns the signed distance of each point from the border, to first order, and
// the direction in which that grows.
func (b border) offsets(x pde.Points) (distances []float64, normals []point) {
	distances, normals = make([]float64, x.Len()), make([]point, x.Len())
	gradient := pde.NewPoints(2, x.Len())
	b.Value(distances, x, 0)
	b.Gradient(gradient, x, 0)
	for i := range distances {
		steepness := norm(pointAt(gradient, i))
		if normals[i] = times(1/steepness, pointAt(gradient, i)); distances[i] != 0 {
			distances[i] /= steepness
		}
	}
	return distances, normals
}

// keepsOff reports whether the border is a circle that comes within reach of none of the points.
func (b border) keepsOff(x pde.Points, reach float64) bool {
	inner, outer := max(0, b.circle.Radius-reach), b.circle.Radius+reach
	for i, at := range x[0] {
		d := complex(at, x[1][i]) - pointOf(b.circle.Center)
		if squared := dot(d, d); b.circle.Radius == 0 || squared >= inner*inner && squared <= outer*outer {
			return false
		}
	}
	return true
}

// hair is a distance that round-off does not blur at z, and that no result can feel.
func (g *gas) hair(z point) float64 { return 1e-13 * (g.length + norm(z)) }

// project moves points that are near a border to just beside it, on the side of the given sign.
func (g *gas) project(b border, side float64, zs []point) {
	for step := 0; step < 4 && len(zs) > 0; step++ {
		distances, normals := b.offsets(batchOf(2, zs))
		for k, z := range zs {
			if move := times(2*side*g.hair(z)-distances[k], normals[k]); scalar.Finite(norm(move)) {
				zs[k] += move
			}
		}
	}
}

// rimsOf marks the edges across which the field steps, bends or ends. A seam goes on beyond the
// places where it does so, as each side of a square does beyond the corners.
func (g *gas) rimsOf(c chart, active []bool) []bool {
	edges, separating := c.Edges(), g.separating(active)
	marks, onSeam := make([]bool, edges.Len()), make([][]int, len(g.seams))
	for e := range marks {
		a, b := edges.Cells[2*e], edges.Cells[2*e+1]
		if b < 0 || c.zones[a] == c.zones[b] || g.barred(c.zones[a]) && g.barred(c.zones[b]) {
			continue
		}
		differing := (c.zones[a] ^ c.zones[b]) & separating
		if marks[e] = differing&^g.seamBits() != 0; !marks[e] && differing != 0 {
			i := slices.IndexFunc(g.seams, func(seam border) bool { return seam.bit&differing != 0 })
			onSeam[i] = append(onSeam[i], e)
		}
	}
	for i, own := range onSeam {
		var below []point
		for _, e := range own {
			edge := segment{c.vertex(edges.Vertices[2*e]), c.vertex(edges.Vertices[2*e+1])}
			below = append(below, edge.at(gaussPoints[0]), edge.at(gaussPoints[2]))
		}
		above := slices.Clone(below)
		g.project(g.seams[i], -1, below)
		g.project(g.seams[i], 1, above)
		zones := [2][]zone{g.zonesAndSidesAt(below), g.zonesAndSidesAt(above)}
		for k, smooth := range g.isSmoothBetween(below, above, active) {
			e := own[k/2]
			crosses := zones[0][k]^zones[1][k] == c.zones[edges.Cells[2*e]]^c.zones[edges.Cells[2*e+1]]
			marks[e] = marks[e] || !smooth || !crosses
		}
	}
	return marks
}

// isSmoothBetween reports, for pairs of points that are a hair apart, whether the potential and the
// active statistics have the same values and gradients at both.
func (g *gas) isSmoothBetween(below, above []point, active []bool) []bool {
	const noise = 1e-9
	smooth, parts := slices.Repeat([]bool{true}, len(below)), []Function{g.Potential}
	for i, t := range g.terms {
		if active[i] && t.Statistic.Value != nil {
			parts = append(parts, t.Statistic)
		}
	}
	x := batchOf(2, slices.Concat(below, above))
	jet := pde.NewPoints(3, x.Len())
	for i := 0; i < len(parts) && len(below) > 0; i++ {
		parts[i].Value(jet[0], x, 0)
		parts[i].Gradient(jet[1:], x, 0)
		for k := range below {
			other, slope := k+len(below), pointAt(jet[1:], k)
			jump := math.Abs(jet[0][k]-jet[0][other]) + g.length*norm(slope-pointAt(jet[1:], other))
			smooth[k] = smooth[k] && jump <= noise*(math.Abs(jet[0][k])+g.length*norm(slope))
		}
	}
	return smooth
}

// confine returns the places in x of the points that lie on the wrong side of one of
// the front's borders for the zone, and where they are when moved just across it.
func (f *front) confine(in zone, x pde.Points) (places []int, moved []point) {
	var at pde.Points
	for _, b := range f.borders {
		if b.keepsOff(x, 2*f.sag+1e-6*b.circle.Radius) {
			continue
		}
		side := -1.0
		if in&b.bit != 0 {
			side = 1
		}
		var wrong []int
		var zs []point
		if at == nil {
			at = pde.Points{slices.Clone(x[0]), slices.Clone(x[1])}
		}
		distances, _ := b.offsets(at)
		for i, distance := range distances {
			if z := pointAt(at, i); side*distance < f.hair(z) && side*distance > -f.sag-1e4*f.hair(z) {
				wrong, zs = append(wrong, i), append(zs, z)
			}
		}
		f.project(b, side, zs)
		for k, i := range wrong {
			at[0][i], at[1][i] = real(zs[k]), imag(zs[k])
		}
		places = append(places, wrong...)
	}
	slices.Sort(places)
	places = slices.Compact(places)
	for _, i := range places {
		moved = append(moved, pointAt(at, i))
	}
	return places, moved
}

// extend returns fn as seen from a zone. The front's straight rims stray a little over
// the true curves, beyond which a formula may jump or end, so there fn is continued
// linearly from within.
func (f *front) extend(in zone, fn pde.VectorFunc) pde.VectorFunc {
	if len(f.borders) == 0 {
		return fn
	}
	return func(out [][]float64, x pde.Points, t float64) {
		places, moved := f.confine(in, x)
		if len(places) == 0 {
			fn(out, x, t)
			return
		}
		near, mirrored := pde.Points{slices.Clone(x[0]), slices.Clone(x[1])}, make([]point, len(places))
		for k, i := range places {
			near[0][i], near[1][i], mirrored[k] = real(moved[k]), imag(moved[k]), 2*moved[k]-pointAt(x, i)
		}
		far := make([][]float64, len(out))
		for c := range far {
			if out[c] != nil {
				far[c] = make([]float64, len(places))
			}
		}
		fn(out, near, t)
		fn(far, batchOf(2, mirrored), t)
		for c := range far {
			for k, value := range far[c] {
				out[c][places[k]] = 2*out[c][places[k]] - value
			}
		}
	}
}

func (f *front) extendScalar(in zone, fn pde.Func) pde.Func {
	extended := f.extend(in, pde.Stack(fn))
	return func(out []float64, x pde.Points, t float64) { extended([][]float64{out}, x, t) }
}
