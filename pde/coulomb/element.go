package coulomb

import (
	"math"
	"math/cmplx"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/quad"
)

// An element has between fewestNodes and mostNodes nodes, an even number.
const fewestNodes, mostNodes = 6, 32

// kind says where in a cut an element lies.
type kind int

const (
	inner kind = iota
	// hardEdge is at an end that a wall or a jump of the field holds, and softEdge at one that is free.
	hardEdge
	softEdge
)

// element is a part of a cut of the log-gas, whose mass per unit of t is a polynomial U(t). An inner one has
// x = origin + t(end − origin), for t from 0 to 1. One that has an end of the cut as its origin has t² in place
// of t, and an even polynomial, so its density is a polynomial in the distance d from there, over √d.
//
// The unknowns are the masses at the Gauss points. In Legendre's series the variable τ is 2t − 1, or at an edge t itself.
type element struct {
	origin, end float64
	kind        kind
	nodes       int
}

func (e element) length() float64 { return math.Abs(e.end - e.origin) }

func (e element) span() (lo, hi float64) { return min(e.origin, e.end), max(e.origin, e.end) }

func (e element) middle() point { return complex((e.origin+e.end)/2, 0) }

// distance returns how far x lies outside the element.
func (e element) distance(x float64) float64 {
	lo, hi := e.span()
	return max(0, lo-x, x-hi)
}

// offset returns x − origin.
func (e element) offset(t float64) float64 {
	if e.kind != inner {
		t *= t
	}
	return t * (e.end - e.origin)
}

func (e element) variable(t float64) float64 {
	if e.kind == inner {
		return 2*t - 1
	}
	return t
}

// basis holds the values of t at an element's nodes, and the Legendre series of a unit mass at each, per unit of τ.
type basis struct {
	t      []float64
	series [][]float64
	// far is the length of the ellipse about the range of τ, beyond which the nodes act as point charges.
	far float64
}

var bases = func() (all [2][mostNodes + 1]func() *basis) {
	for k := range all {
		for n := range all[k] {
			all[k][n] = sync.OnceValue(func() *basis { return newBasis(n, k > 0) })
		}
	}
	return all
}()

func (e element) basis() *basis { return bases[min(e.kind, hardEdge)][e.nodes]() }

func newBasis(nodes int, even bool) *basis {
	terms, b := nodes, &basis{}
	if even {
		terms *= 2
	}
	points, _ := quad.Gauss(terms)
	for _, t := range points {
		series, tau := make([]float64, terms), 2*t-1
		for k, p, before := 0, 1.0, 0.0; k < terms; k++ {
			if !even || k%2 == 0 {
				series[k] = (float64(k) + 0.5) * p
			}
			p, before = nextLegendre(k, tau, p, before), p
		}
		if !even {
			b.t, b.series = append(b.t, t), append(b.series, series)
		} else if tau > 0 {
			b.t, b.series = append(b.t, tau), append(b.series, series)
		}
	}
	// On the ellipse of the length ρ + 1/ρ, Gauss's rule errs by about ρ^(−2·terms).
	rho := math.Pow(1e14, 0.5/float64(terms))
	b.far = rho + 1/rho
	return b
}

// nextLegendre returns the function of degree k + 1, of either kind, from those of the degrees k and k − 1.
func nextLegendre(k int, x, p, before float64) float64 {
	return (float64(2*k+1)*x*p - float64(k)*before) / float64(k+1)
}

// legendreSum returns a series at x, and its integral from −1 to there.
func legendreSum(series []float64, x float64) (value, integral float64) {
	p, before := 1.0, -1.0
	for k, c := range series {
		next := nextLegendre(k, x, p, before)
		value, integral = value+c*p, integral+c*(next-before)/float64(2*k+1)
		p, before = next, p
	}
	return value, integral
}

// series returns that of the masses at the nodes. It is U/2.
func (e element) series(mass []float64) []float64 {
	b := e.basis()
	sum := make([]float64, len(b.series[0]))
	for j, series := range b.series {
		floats.AddScaled(sum, mass[j], series)
	}
	return sum
}

// truncation estimates the first term that an element's series lacks, from the last ones and the factor by which they fall.
func (e element) truncation(series []float64) (missing, decay float64) {
	stride := len(series) / e.nodes
	term := func(back int) float64 { return math.Abs(series[len(series)-back*stride]) }
	last := max(term(1), term(2))
	decay = min(1, math.Sqrt(last/(max(term(3), term(4))+1e-300)))
	return last * decay, decay
}

// reach is a distance from the element beyond which its nodes act as point charges.
func (e element) reach() float64 {
	half := e.basis().far / 2
	if e.kind == inner {
		return (half - 1) * e.length() / 2
	}
	return (half*half - 1) * e.length()
}

// meanLogs sets out to the mean of ln|x − y| under the unit mass of each node, for x at an offset from the origin.
// This is product integration, as in Helsing and Ojala, J. Comput. Phys. 227 (2008), but in Legendre's basis.
func (e element) meanLogs(out []float64, offset float64) {
	b, share := e.basis(), offset/(e.end-e.origin)
	var storage [2 * mostNodes]float64
	moments := storage[:len(b.series[0])]
	zeta, scale, factors := complex(2*share-1, 0), math.Log(e.length()/2), 1.0
	if e.kind != inner {
		// ln|share − τ²| = ln|ζ − τ| + ln|ζ + τ|, and an even series makes the two alike.
		zeta, scale, factors = cmplx.Sqrt(complex(share, 0)), math.Log(e.length()), 2
	}
	logMoments(moments, zeta)
	for j, series := range b.series {
		out[j] = scale + factors*floats.Dot(series, moments)
	}
}

// logMoments sets out[k] to ∫ Pₖ(τ) ln|ζ − τ| dτ from −1 to 1, which is 2 Re(Qₖ₊₁(ζ) − Qₖ₋₁(ζ))/(2k + 1).
// Away from the interval the Qₖ decay, and are found by Miller's backward recurrence.
func logMoments(out []float64, zeta complex128) {
	if zeta == 1 || zeta == -1 {
		zeta *= 1 - 1e-16
	}
	n, right, left := len(out), cmplx.Log(zeta+1), cmplx.Log(zeta-1)
	var q [2*mostNodes + 1]complex128
	q[0] = (right - left) / 2
	// A step of the recurrence magnifies round-off by the exponential of rate.
	if rate := math.Acosh(max(1, (norm(zeta-1)+norm(zeta+1))/2)); rate*float64(n) < math.Log(100) {
		q[1] = zeta*q[0] - 1
		for k := 1; k < n; k++ {
			q[k+1] = times(1/float64(k+1), times(float64(2*k+1), zeta*q[k])-times(float64(k), q[k-1]))
		}
	} else {
		var ratio complex128
		for k := n + int(-math.Log(1e-16)/2/rate); k > 0; k-- {
			if ratio = over(complex(float64(k), 0), times(float64(2*k+1), zeta)-times(float64(k+1), ratio)); k <= n {
				q[k] = ratio
			}
		}
		for k := range n {
			q[k+1] *= q[k]
		}
	}
	out[0] = real((zeta+1)*right-(zeta-1)*left) - 2
	for k := 1; k < n; k++ {
		out[k] = 2 * real(q[k+1]-q[k-1]) / float64(2*k+1)
	}
}
