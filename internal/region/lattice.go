package region

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/scalar"
)

const latticeDegree = 4

// lattice is the points at which a cell is sampled, in reference coordinates.
// The Bernstein coefficients of the polynomial through the samples bound that
// polynomial, so they reveal a ridge or a peak that passes between the points.
type lattice struct {
	points    []point
	powers    [][2]int
	bernstein mat.Dense
}

var lattices = [...]func() *lattice{
	1: sync.OnceValue(func() *lattice { return newLattice(1) }),
	2: sync.OnceValue(func() *lattice { return newLattice(2) }),
}

func newLattice(dim int) *lattice {
	l := &lattice{}
	for j := 0; j <= (dim-1)*latticeDegree; j++ {
		for i := 0; i+j <= latticeDegree; i++ {
			l.points = append(l.points, point{float64(i) / latticeDegree, float64(j) / latticeDegree})
			l.powers = append(l.powers, [2]int{i, j})
		}
	}
	values := mat.NewDense(len(l.points), len(l.points), nil)
	for i, p := range l.points {
		values.SetRow(i, l.basis(p))
	}
	if err := l.bernstein.Inverse(values); err != nil {
		panic(err)
	}
	return l
}

// basis returns the Bernstein polynomials at p.
func (l *lattice) basis(p point) []float64 {
	values := make([]float64, len(l.powers))
	for n, power := range l.powers {
		values[n] = math.Gamma(latticeDegree + 1)
		for k, x := range [3]float64{p[0], p[1], 1 - p[0] - p[1]} {
			for i := range [3]int{power[0], power[1], latticeDegree - power[0] - power[1]}[k] {
				values[n] *= x / float64(i+1)
			}
		}
	}
	return values
}

// interpolate returns the polynomial through the samples h, at p.
func (l *lattice) interpolate(h []float64, p point) (value float64) {
	for k, b := range l.basis(p) {
		value += b * floats.Dot(l.bernstein.RawRowView(k), h)
	}
	return value
}

// bounds returns the lowest and highest finite sample, and an upper bound on the
// function in the cell.
func (l *lattice) bounds(h []float64) (bottom, top, bound float64) {
	bottom, top = math.Inf(1), math.Inf(-1)
	complete := true
	for _, value := range h {
		if !scalar.Finite(value) {
			complete = false
			continue
		}
		bottom, top = min(bottom, value), max(top, value)
	}
	bound = top
	for k := 0; k < len(h) && complete; k++ {
		bound = max(bound, floats.Dot(l.bernstein.RawRowView(k), h))
	}
	return bottom, top, bound
}
