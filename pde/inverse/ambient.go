package inverse

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// ambient is the family of a whole finite-element space. Nothing holds its mean
// to zero: a constant changes only the norms, which are least without it.
type ambient struct {
	space     *fem.Space
	locator   *mesh.Locator
	quadratic func() *norms
}

func newAmbient(m *mesh.Mesh, degree int, mu, gamma float64) (*ambient, error) {
	V, err := fem.NewLagrange(m, degree)
	if err != nil {
		return nil, pde.Refuse("mesh", "%v", err)
	}
	return &ambient{V, mesh.NewLocator(m), sync.OnceValue(func() *norms {
		l2, h2 := V.Sobolev()
		floats.Scale(mu/floats.Sum(l2.Val), l2.Val)
		floats.Scale(gamma, h2.Val)
		floats.Add(h2.Val, l2.Val)
		return &norms{value: h2, rate: l2}
	})}, nil
}

func (f *ambient) size() int { return f.space.Len() }

func (f *ambient) norms() *norms { return f.quadratic() }

func (f *ambient) tabulate(c *cloud) table {
	return table{f.space.Sampling(c.r, c.s), make([]float64, c.x.Len()), f.size()}
}

func (f *ambient) direction(out []float64, a []float64, x pde.Points) { f.logDensity(out, nil, a, x) }

func (f *ambient) logDensity(h []float64, score [][]float64, a []float64, x pde.Points) {
	reader := (&fem.Function{Space: f.space, Values: a}).NewReader()
	for i := range h {
		value, gradient := math.NaN(), [2]float64{math.NaN(), math.NaN()}
		if c, r, s := f.locator.Locate(x[0][i], x[len(x)-1][i]); c >= 0 {
			value, gradient = reader.At(int(c), r, s)
		}
		h[i] = value
		for k := range score {
			score[k][i] = gradient[k]
		}
	}
}

// adopt returns a path of another family, interpolated in this one.
func (f *ambient) adopt(x path) path {
	nodes := f.space.Nodes()
	return x.mapped(f, func(a []float64) []float64 {
		h := f.space.NewVector()
		x.family.logDensity(h, nil, a, nodes)
		return h
	})
}

// start returns the coefficients of the offset, less its mean.
func (f *ambient) start(offset Function) ([]float64, error) {
	h := f.space.NewVector()
	if offset.Value == nil {
		return h, nil
	}
	if offset.Value(h, f.space.Nodes(), 0); !scalar.Finite(floats.Sum(h)) {
		return nil, pde.Refuse("inverse.offset", "without a basis it must be finite on the whole domain, walls included")
	}
	weights := f.space.Weights()
	floats.Scale(1/floats.Sum(weights), weights)
	centre(h, weights)
	return h, nil
}
