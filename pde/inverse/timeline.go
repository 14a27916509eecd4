package inverse

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/solvers"
)

// timeline is the continuous piecewise polynomials of one degree in time.
// Element e has the nodes e·degree to (e+1)·degree. Every observation's time is
// a break, because the path has a kink there.
type timeline struct {
	breaks []float64
	degree int
	basis  quad.Lagrange
}

func newTimeline(breaks []float64, degree int) timeline {
	nodes, _ := quad.Lobatto(degree)
	return timeline{breaks, degree, quad.NewLagrange(nodes)}
}

func (l timeline) elements() int { return len(l.breaks) - 1 }

func (l timeline) nodes() int { return l.elements()*l.degree + 1 }

func (l timeline) length(e int) float64 { return l.breaks[e+1] - l.breaks[e] }

// node returns the number of the node at a break.
func (l timeline) node(t float64) int {
	e, _ := slices.BinarySearch(l.breaks, t)
	return e * l.degree
}

// divided returns the breaks with element e cut into pieces(e) equal parts.
func (l timeline) divided(pieces func(e int) int) []float64 {
	var breaks []float64
	for e, t := range l.breaks[:l.elements()] {
		for i, n := 0, pieces(e); i < n; i++ {
			breaks = append(breaks, t+l.length(e)*float64(i)/float64(n))
		}
	}
	return slices.Compact(append(breaks, l.breaks[l.elements()]))
}

// stepped returns the breaks with no element longer than step.
func (l timeline) stepped(step float64) []float64 {
	return l.divided(func(e int) int { return max(1, int(math.Ceil(l.length(e)/step-1e-9))) })
}

// timePoint is a time, usually a node of the quadrature in time. It is given by what
// each node of its element adds to the value of the path and to its rate there.
type timePoint struct {
	element, first int
	value, slope   []float64
	// weight is the time point's in a quadrature.
	weight float64
}

// timePoint returns the time point a share u through element e.
func (l timeline) timePoint(e int, u float64) timePoint {
	s := timePoint{element: e, first: e * l.degree, value: make([]float64, l.degree+1), slope: make([]float64, l.degree+1)}
	l.basis.Values(s.value, u)
	l.basis.Slopes(s.slope, u)
	floats.Scale(1/l.length(e), s.slope)
	return s
}

// at returns the time point at time t, which at a break is in the later element.
func (l timeline) at(t float64) timePoint {
	e, found := slices.BinarySearch(l.breaks, t)
	if !found {
		e--
	}
	e = min(max(e, 0), l.elements()-1)
	return l.timePoint(e, (t-l.breaks[e])/l.length(e))
}

// quadrature returns the time points of a rule on [0, 1], in each element.
func (l timeline) quadrature(x, w []float64) (timePoints []timePoint) {
	for e := range l.elements() {
		for i, u := range x {
			s := l.timePoint(e, u)
			s.weight = w[i] * l.length(e)
			timePoints = append(timePoints, s)
		}
	}
	return timePoints
}

// matrices returns those of ∫ u v dt and of ∫ u̇ v̇ dt.
func (l timeline) matrices() (mass, stiffness *solvers.CSR) {
	m, k := solvers.NewBuilder(l.nodes(), l.nodes()), solvers.NewBuilder(l.nodes(), l.nodes())
	for _, s := range l.quadrature(quad.Gauss(l.degree + 1)) {
		for i := range s.value {
			for j := range s.value {
				m.Add(s.first+i, s.first+j, s.weight*s.value[i]*s.value[j])
				k.Add(s.first+i, s.first+j, s.weight*s.slope[i]*s.slope[j])
			}
		}
	}
	return m.CSR(), k.CSR()
}

// read returns the value and the rate of a path with n coefficients at each node.
// It works with differences, so that a path at rest has no rate at all.
func (s timePoint) read(path []float64, n int) (value, rate []float64) {
	first := path[s.first*n:][:n]
	value, rate = slices.Clone(first), make([]float64, n)
	for j := 1; j < len(s.value); j++ {
		for i, a := range path[(s.first+j)*n:][:n] {
			value[i] += s.value[j] * (a - first[i])
			rate[i] += s.slope[j] * (a - first[i])
		}
	}
	return value, rate
}

// spread is the transpose of read, times factor, added to dst.
func (s timePoint) spread(dst []float64, factor float64, ofValue, ofRate []float64) {
	n := len(ofValue)
	for j := range s.value {
		node := dst[(s.first+j)*n:][:n]
		floats.AddScaled(node, factor*s.value[j], ofValue)
		floats.AddScaled(node, factor*s.slope[j], ofRate)
	}
}
