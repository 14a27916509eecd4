package inverse

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// pattern is some points of the reference cell, with weights.
type pattern struct{ r, s, w []float64 }

// cloud is a pattern in every cell of a mesh, cell after cell.
type cloud struct {
	pattern
	x       pde.Points
	weights []float64
}

func newCloud(m *mesh.Mesh, p pattern) *cloud {
	n := len(p.r)
	c := &cloud{p, pde.NewPoints(m.Dim, n*m.NumCells()), make([]float64, n*m.NumCells())}
	for cell := range m.NumCells() {
		place(c.x.Slice(cell*n, (cell+1)*n), c.weights[cell*n:], m, cell, p)
	}
	return c
}

// place sets x to a pattern's points in one cell, and weights, unless it is nil,
// to their weights.
func place(x pde.Points, weights []float64, m *mesh.Mesh, cell int, p pattern) {
	x0, y0, j := m.Map(cell, 0, 0)
	curved, xs, ys := m.Curved(cell), x[0], x[m.Dim-1]
	for i, r := range p.r {
		ys[i] = y0 + (j[2]*r + j[3]*p.s[i])
		xs[i] = x0 + (j[0]*r + j[1]*p.s[i])
		if curved {
			xs[i], ys[i], j = m.Map(cell, r, p.s[i])
		}
		if weights != nil {
			weights[i] = p.w[i] * (j[0]*j[3] - j[1]*j[2])
		}
	}
}

// collapsed returns the tensor product of a rule on [0, 1] with itself, mapped
// from the square of (u, s) to the triangle by r = u(1 − s), with u running
// fastest. On the interval it is the rule itself.
func collapsed(dim int, x, w []float64) (p pattern) {
	if dim == 1 {
		return pattern{x, make([]float64, len(x)), w}
	}
	for b, s := range x {
		for a, u := range x {
			p.r, p.s, p.w = append(p.r, u*(1-s)), append(p.s, s), append(p.w, w[a]*w[b]*(1-s))
		}
	}
	return p
}

// normalise overwrites the log-density h with each point's share of the mass, and
// returns the logarithm of that mass.
func (c *cloud) normalise(h []float64) (logMass float64) {
	top := floats.Max(h)
	floats.AddConst(-top, h)
	simd.Exp(h, h)
	floats.Mul(h, c.weights)
	mass := simd.Sum(h)
	floats.Scale(1/mass, h)
	return top + math.Log(mass)
}

// masses is normalise, and returns h.
func (c *cloud) masses(h []float64) []float64 {
	c.normalise(h)
	return h
}

// perCell returns the sums of f over each cell's points.
func (c *cloud) perCell(f []float64) []float64 {
	sums := make([]float64, len(f)/len(c.r))
	for cell := range sums {
		sums[cell] = floats.Sum(f[cell*len(c.r):][:len(c.r)])
	}
	return sums
}

// centre takes out of f its mean under mass, and returns that mean.
func centre(f, mass []float64) float64 {
	mean := floats.Dot(f, mass)
	floats.AddConst(-mean, f)
	return mean
}

// covariate returns the weights that take a function's covariance with f.
func covariate(f, mass []float64) []float64 {
	mean, weights := floats.Dot(f, mass), make([]float64, len(f))
	for i, value := range f {
		weights[i] = mass[i] * (value - mean)
	}
	return weights
}

// deviation returns the standard deviation of f under mass.
func deviation(f, mass []float64) float64 {
	mean, sum := floats.Dot(f, mass), 0.0
	for i, value := range f {
		sum += mass[i] * (value - mean) * (value - mean)
	}
	return math.Sqrt(sum)
}

// meanSize returns the mean of |f| under mass.
func meanSize(f, mass []float64) (sum float64) {
	for i, value := range f {
		sum += mass[i] * math.Abs(value)
	}
	return sum
}

// mend zeroes the values that are not finite, as is right at an isolated singularity.
func mend(values []float64) {
	if scalar.Finite(simd.Sum(values)) {
		return
	}
	for i, value := range values {
		if !scalar.Finite(value) {
			values[i] = 0
		}
	}
}

// undefinedAt returns a point in a region where values are bad, or nil. One bad
// point, or one line of them, in a cell is an isolated singularity.
func (c *cloud) undefinedAt(values []float64, bad func(float64) bool) []float64 {
	n, isolated := len(c.r), 1
	if len(c.x) == 2 {
		isolated = int(math.Sqrt(float64(n)))
	}
	for lo := 0; lo < len(values); lo += n {
		count := 0
		for i := lo; i < lo+n; i++ {
			if !bad(values[i]) {
				continue
			}
			if count++; count > isolated {
				return c.x.At(i)
			}
		}
	}
	return nil
}

// patch is the elements on which a potential is solved for.
type patch struct {
	space *fem.Space
	q     *fem.Quadrature
	*cloud
}

func newPatch(m *mesh.Mesh, degree int) (*patch, error) {
	V, err := fem.NewLagrange(m, degree)
	if err != nil {
		return nil, err
	}
	q := V.Quadrature(min(2*degree+4, fem.MaxOrder))
	r, s, w := q.Reference()
	return &patch{V, q, newCloud(m, pattern{r, s, w})}, nil
}
