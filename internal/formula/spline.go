package formula

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/taylor"
)

const splineDegree = 3

// MaxGridAxes is the most axes that a grid may have.
const MaxGridAxes = taylor.MaxArguments

// slack is the share of a cell by which rounding may have moved a point past an end.
const slack = 1e-6

// Axis is one direction of a grid: Count even steps of a variable from Lo to Hi,
// both included.
type Axis struct {
	Variable string
	Lo, Hi   float64
	Count    int
}

// orders tells how often a spline is differentiated along each axis.
type orders [MaxGridAxes]uint8

// spline is the not-a-knot cubic spline through values on a grid, as a sum of
// uniform B-splines. It is C², and reproduces cubics.
type spline struct {
	name         string
	axes         []Axis
	coefficients []float64 // Count + 2 along each axis, row-major
	strides      index     // between neighbouring coefficients
	pyramid      func() *pyramid
	outside      atomic.Pointer[[MaxGridAxes]float64]
}

// DefineGrid names the C² spline through values, which are row-major over at most
// [MaxGridAxes] axes. The name alone is the spline at the axes' variables; it can also be
// called with other arguments. Outside its grid it is NaN: see [Scope.OutsideGrid].
func (s *Scope) DefineGrid(name string, axes []Axis, values []float64) error {
	sp, arguments, size := &spline{name: name, axes: axes}, make([]*node, len(axes)), 1
	for k, axis := range slices.Backward(axes) {
		switch arguments[k] = s.variables[axis.Variable]; {
		case arguments[k] == nil:
			return fmt.Errorf("%s is not a variable here", axis.Variable)
		case !(axis.Lo < axis.Hi) || math.IsInf(axis.Hi-axis.Lo, 0):
			return fmt.Errorf("the grid's %s = [%g, %g] must run from a lower to a higher finite value", axis.Variable, axis.Lo, axis.Hi)
		case axis.Count <= splineDegree:
			return fmt.Errorf("the grid has the wrong shape: %d value(s) along %s, where a spline needs 4", axis.Count, axis.Variable)
		}
		sp.strides[k], size = size, size*(axis.Count+2)
	}
	if err := huge.Check(1.25 * 8 * float64(size)); err != nil { // the bounds add at least a quarter
		return fmt.Errorf("for the spline through the grid, %w", err)
	}
	sp.coefficients, sp.pyramid = huge.Make[float64](size), sync.OnceValue(sp.buildPyramid)
	fit(sp.coefficients, values, axes)
	e := s.build(func(g *graph) *node { return g.splineAt(sp, arguments) })
	return s.define(name, &parameter{node: e.node})
}

// HasGrid reports whether e reads a table.
func (e Expr) HasGrid() bool {
	seen := map[*node]bool{nil: true}
	var reads func(n *node) bool
	reads = func(n *node) bool {
		if seen[n] {
			return false
		}
		seen[n] = true
		return n.op == opSpline || reads(n.a) || reads(n.b) || reads(n.c)
	}
	return reads(e.node)
}

// splineAt returns the spline at an argument for each of its axes.
func (g *graph) splineAt(sp *spline, arguments []*node) *node {
	arguments = append(arguments, nil, nil)
	return g.intern(recipe{op: opSpline, spline: sp, a: arguments[0], b: arguments[1], c: arguments[2]})
}

// fit sets c to the coefficients of the spline through the values f, one axis after another.
func fit(c, f []float64, axes []Axis) {
	n := axes[0].Count
	width, given := len(c)/(n+2), len(f)/n
	if len(axes) == 1 {
		copy(c[1:], f)
	}
	for i := 0; i < n && len(axes) > 1; i++ {
		fit(c[(i+1)*width:][:width], f[i*given:][:given], axes[1:])
	}
	interpolate(c, width)
}

// pivots are the inverse pivots of [interpolate]'s system, by row. Later ones equal the last.
var pivots = func() (p [32]float64) {
	for i := 2; i < len(p); i++ {
		p[i] = 1 / (4 - p[i-1])
	}
	return p
}()

// interpolate turns rows of the given width into the coefficients c₋₁ … cₙ of the splines
// through their columns. The values f₀ … fₙ₋₁ come in all rows but the first and the last.
//
// Interpolation says c₍ᵢ₋₁₎ + 4cᵢ + c₍ᵢ₊₁₎ = 6fᵢ. With no knot at 1 the spline is
// one cubic on [0, 2], whose second difference is exact, so c₁ = f₁ − δ²f₁/6, and
// likewise at n − 2. A tridiagonal solve gives what lies between.
func interpolate(c []float64, width int) {
	n, w := len(c)/width-2, width
	for j := range width {
		a, b := 2*w+j, (n-1)*w+j
		c[a-2*w], c[b+2*w] = c[a], c[b] // the outermost rows keep f₁ and fₙ₋₂
		c[a], c[b] = (8*c[a]-c[a-w]-c[a+w])/6, (8*c[b]-c[b-w]-c[b+w])/6
	}
	for i := 2; i < n-2; i++ {
		for k := (i + 1) * w; k < (i+2)*w; k++ {
			c[k] = (6*c[k] - c[k-w]) * pivots[min(i, len(pivots)-1)]
		}
	}
	for i := n - 3; i >= 2; i-- {
		for k := (i + 1) * w; k < (i+2)*w; k++ {
			c[k] -= pivots[min(i, len(pivots)-1)] * c[k+w]
		}
	}
	for j := range width {
		for _, end := range [2][2]int{{w + j, -w}, {n*w + j, w}} {
			k, out := end[0], end[1]
			edge := 6*c[k+out] - 4*c[k-out] - c[k-2*out]
			c[k], c[k+out] = edge, 6*c[k]-4*edge-c[k-out]
		}
	}
}

// weights are those of four neighbouring coefficients.
type weights [4]float64

func (w *weights) dot(c *weights) float64 { return (w[0]*c[0] + w[1]*c[1]) + (w[2]*c[2] + w[3]*c[3]) }

// stencil gives the spline at a point from four coefficients along each axis.
type stencil struct {
	start   int // of the first coefficient, or negative outside the grid
	weights [MaxGridAxes]weights
}

// weigh adds axis k to the stencils of the points x, for a derivative of the given order. That
// is with respect to the offset in the cell, and the result turns it into one with respect to x.
func (sp *spline) weigh(stencils []stencil, k int, x []float64, order uint8) (factor float64) {
	const sixth, outside = 1.0 / 6, math.MinInt / (MaxGridAxes + 1)
	axis, stride := sp.axes[k], sp.strides[k]
	cells := float64(axis.Count - 1)
	scale := cells / (axis.Hi - axis.Lo)
	for p := range stencils {
		s, u := &stencils[p], (element(x, p)-axis.Lo)*scale
		if k == 0 {
			s.start = 0
		}
		if !(u >= -slack && u <= cells+slack) {
			s.start += outside
			continue
		}
		first := min(int(u), axis.Count-2)
		s.start, u = s.start+first*stride, u-float64(first)
		switch w, v := &s.weights[k], 1-u; order {
		case 0:
			w[0], w[1], w[2], w[3] = sixth*v*v*v, 4*sixth+u*u*(0.5*u-1), 4*sixth+v*v*(0.5*v-1), sixth*u*u*u
		case 1:
			w[0], w[1], w[2], w[3] = -0.5*v*v, u*(1.5*u-2), v*(2-1.5*v), 0.5*u*u
		case 2:
			w[0], w[1], w[2], w[3] = v, 3*u-2, 3*v-2, u
		case 3:
			*w = weights{-1, 3, -3, 1}
		default:
			*w = weights{}
		}
	}
	return math.Pow(scale, float64(order))
}

// contract sums the coefficients from the start of c with their weights, the last axis first.
func contract(c []float64, strides []int, w []weights) float64 {
	s, u := strides[0], &w[0]
	switch len(w) {
	case 1:
		return u.dot((*weights)(c))
	case 2: // as below, but without calls
		row := func(i int) float64 { return w[1].dot((*weights)(c[i*s : i*s+4])) }
		return (u[0]*row(0) + u[1]*row(1)) + (u[2]*row(2) + u[3]*row(3))
	}
	var parts weights
	for i := range parts {
		parts[i] = contract(c[i*s:], strides[1:], w[1:])
	}
	return u.dot(&parts)
}

// readSpline runs a step that evaluates a derivative of a spline.
func (m *machine) readSpline(s *step) {
	dst, sp, factor, shared := m.values[s.out], s.spline, 1.0, 1.0
	if len(m.stencils) < len(dst) {
		m.stencils = make([]stencil, chunk)
	}
	if cut := m.section(s); cut != nil {
		sp, shared = &cut.spline, cut.factor
	}
	stencils, n := m.stencils[:len(dst)], len(sp.axes)
	for k := range n {
		factor *= sp.weigh(stencils, k, m.values[s.in[k]], s.order[k])
	}
	factor *= shared
	for p := range stencils {
		if at := &stencils[p]; at.start >= 0 {
			dst[p] = factor * contract(sp.coefficients[at.start:], sp.strides[:], at.weights[:n])
		} else {
			dst[p] = m.undefined(s, p)
		}
	}
}

// section is a spline at one value of its last argument, as a spline in the others.
type section struct {
	spline
	at, factor float64
	points     int // that have been read there
}

// sectionKey tells which steps share a section.
type sectionKey struct {
	spline *spline
	slot   int
	order  uint8
}

// section returns one that gives the very same values as the step's spline, or nil. It is
// made once the points that share the last argument have cost as much as it does.
func (m *machine) section(s *step) *section {
	const coefficientsPerPoint = 32
	sp, n := s.spline, len(s.spline.axes)-1
	x, key := m.values[s.in[n]], sectionKey{sp, s.in[n], s.order[n]}
	if len(x) == len(m.values[s.out]) {
		return nil
	}
	if m.sections[key] == nil {
		m.sections[key] = new(section)
	}
	cut, length := m.sections[key], sp.strides[n-1]
	if x[0] != cut.at {
		cut.at, cut.points, cut.coefficients = x[0], 0, cut.coefficients[:0]
	}
	if cut.points += len(m.values[s.out]); len(cut.coefficients) == 0 && cut.points*coefficientsPerPoint > len(sp.coefficients)/length {
		var at [1]stencil
		cut.axes, cut.factor = sp.axes[:n], sp.weigh(at[:], n, x, key.order)
		for k := at[0].start; k >= 0 && k < len(sp.coefficients); k += length {
			cut.coefficients = append(cut.coefficients, at[0].weights[n].dot((*weights)(sp.coefficients[k:])))
		}
		for k := range n {
			cut.strides[k] = sp.strides[k] / length
		}
	}
	if len(cut.coefficients) == 0 {
		return nil
	}
	return cut
}

// undefined notes a step's point p if it is the first outside the grid, and returns NaN.
func (m *machine) undefined(s *step, p int) float64 {
	var point [MaxGridAxes]float64
	for k := range s.spline.axes {
		point[k] = element(m.values[s.in[k]], p)
	}
	if s.spline.outside.Load() == nil && !slices.ContainsFunc(point[:], math.IsNaN) {
		s.spline.outside.CompareAndSwap(nil, new(point))
	}
	return math.NaN()
}

// OutsideGrid returns an error if a program of this scope has read a table outside its grid
// since the last call, with the table's name and the variable of an axis that was left.
func (s *Scope) OutsideGrid() (name, variable string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.parameters {
		if p.node == nil || p.node.op != opSpline {
			continue
		}
		sp := p.node.spline
		point := sp.outside.Swap(nil)
		if point == nil || err != nil && name < sp.name {
			continue
		}
		var at, ranges []string
		for k, axis := range sp.axes {
			at = append(at, fmt.Sprintf("%.8g", point[k]))
			ranges = append(ranges, fmt.Sprintf("[%g, %g]", axis.Lo, axis.Hi))
			var alone [1]stencil
			if sp.weigh(alone[:], k, point[k:k+1], 0); alone[0].start < 0 {
				variable = axis.Variable
			}
		}
		name, err = sp.name, fmt.Errorf("the table is read at (%s), outside its grid %s", strings.Join(at, ", "), strings.Join(ranges, " × "))
	}
	return name, variable, err
}
