package inverse

import (
	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/mesh"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
)

// lagrange is the basis of the polynomials that interpolate at some nodes of [0, 1].
type lagrange struct{ nodes, scales []float64 }

func newLagrange(nodes []float64) lagrange {
	l := lagrange{nodes, make([]float64, len(nodes))}
	for i, x := range nodes {
		l.scales[i] = 1
		for j, other := range nodes {
			if j != i {
				l.scales[i] /= x - other
			}
		}
	}
	return l
}

// values sets dst to the basis at u.
func (l lagrange) values(dst []float64, u float64) {
	left, right := 1.0, 1.0
	for i, x := range l.nodes {
		dst[i] = left * l.scales[i]
		left *= u - x
	}
	for i := len(l.nodes) - 1; i >= 0; i-- {
		dst[i] *= right
		right *= u - l.nodes[i]
	}
}

// slopes sets dst to the derivatives of the basis at u.
func (l lagrange) slopes(dst []float64, u float64) {
	for i, product := range l.scales {
		dst[i] = 0
		for j, x := range l.nodes {
			if j != i {
				dst[i], product = dst[i]*(u-x)+product, product*(u-x)
			}
		}
	}
}

// gauss returns the Gauss–Legendre rule of n points on [0, 1].
func gauss(n int) (x, w []float64) {
	x, w = make([]float64, n), make([]float64, n)
	quad.Legendre{}.FixedLocations(x, w, 0, 1)
	return x, w
}

// lobatto returns the Gauss–Lobatto rule of degree+1 points on [0, 1], whose
// points are the nodes of one finite element.
func lobatto(degree int) (x, w []float64) {
	V, err := fem.NewLagrange(mesh.Interval{Max: 1}.Grid(1), degree)
	if err != nil {
		panic(err)
	}
	x, order, weights := V.Nodes()[0], make([]int, degree+1), V.Weights()
	floats.Argsort(x, order)
	for _, i := range order {
		w = append(w, weights[i])
	}
	return x, w
}
