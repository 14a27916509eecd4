package formula

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/internal/taylor"
)

// bound sets m to the sum as a function of the predictor at the covariate's mean, and of the slope. It
// is convex, so it lies above its tangent plane and below its highest corner.
func (r *regression) bound(m *taylor.Model, g *taylor.Algebra, offset, slope *taylor.Model) {
	// The third derivative of ln(1 + eᵈ) is at most steepest, and at most the second, which changes
	// by no more than e-fold as d does by 1 (Bach, Electronic Journal of Statistics 4, 2010).
	const steepest, resolved = 0.0963, 4
	var level, tilt taylor.Model
	g.Combine(&level, 1, offset, r.mean, slope)
	g.Affine(&tilt, slope, r.reach, 0)
	if !(level.Size()+tilt.Size() < 1e100) || level.Empty() {
		g.Range(m, 0, math.Inf(1), offset, slope)
		g.Require(m, m, 0, math.Inf(1))
		return
	}
	a, b := taylor.Centre(&level), taylor.Centre(slope)
	offsets, slopes := []float64{level.Lo, level.Lo, level.Hi, level.Hi, a}, []float64{slope.Lo, slope.Hi, slope.Lo, slope.Hi, b}
	for k := range offsets {
		offsets[k] -= r.mean * slopes[k]
	}
	var values [5]float64
	r.eval(values[:], offsets, slopes, orders{})
	p := r.derivatives(offsets[4], b)
	radii := [2]float64{max(level.Hi-a, a-level.Lo), max(slope.Hi-b, b-slope.Lo)}
	p.Value, p.Hi = values[4], slices.Max(values[:])
	p.Lo = max(0, p.Value-math.Abs(p.First[0])*radii[0]-math.Abs(p.First[1])*radii[1])
	growth, flat, steep := math.Exp(radii[0]+radii[1]*r.reach), p.Second[0][0]+1e-14*r.moments[0], p.Second[1][1]+1e-14*r.moments[2]
	for i := range 8 {
		power := i&1 + i>>1&1 + i>>2
		p.Third[i&1][i>>1&1][i>>2] = min(steepest*r.moments[power], growth*[]float64{flat, math.Sqrt(flat * steep), steep, r.reach * steep}[power])
	}
	g.Compose(m, &p, &level, slope)
	rounding := 1e-13 * r.moments[0] * (1 + offset.Size() + slope.Size()*math.Abs(r.mean) + tilt.Size())
	m.Lo, m.Hi, m.Remainder = m.Lo-rounding, m.Hi+rounding, m.Remainder+rounding
	g.Require(m, &level, resolved, m.Remainder)
	g.Require(m, &tilt, resolved, m.Remainder)
}

// derivatives returns the first two at one point, in the variables of [regression.bound].
func (r *regression) derivatives(offset, slope float64) (p taylor.Patch) {
	rule := r.room.Get().(*compositeRule)
	defer r.room.Put(rule)
	rule.set(r.root, offset, slope)
	floats.Scale(0.5, rule.first)
	simd.OpTanh.Apply(rule.first, rule.first, nil, nil)
	p.First[0], p.First[1] = r.signSum/2, (r.signedSum-r.mean*r.signSum)/2
	for i, t := range rule.first {
		v, first, second := rule.nodes[i]-r.mean, rule.weights[i]*t/2, rule.weights[i]*(1-t*t)/4
		p.First[0], p.First[1] = p.First[0]+first, p.First[1]+first*v
		p.Second[0][0], p.Second[0][1], p.Second[1][1] = p.Second[0][0]+second, p.Second[0][1]+second*v, p.Second[1][1]+second*v*v
	}
	p.Second[1][0] = p.Second[0][1]
	return p
}
