package coulomb

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
)

// places are points of the line. Each is an origin and an offset, so that round-off does not blur the nodes of a tiny element.
type places struct{ origin, offset []float64 }

func (p *places) add(origin, offset float64) {
	p.origin, p.offset = append(p.origin, origin), append(p.offset, offset)
}

func (p places) points() []point {
	at := make([]point, len(p.origin))
	for i := range at {
		at[i] = complex(p.origin[i]+p.offset[i], 0)
	}
	return at
}

func (p *expansion) nodes() (nodes places) {
	for _, e := range p.elements {
		for _, t := range e.basis().t {
			nodes.add(e.origin, e.offset(t))
		}
	}
	return nodes
}

// pointLogs sets out to 2 ln|x − y| for one place and each of many.
func (p places) pointLogs(out []float64, origin, offset float64) {
	for i := range out {
		d := (p.origin[i] - origin) + (p.offset[i] - offset)
		out[i] = d*d + 1e-300
	}
	simd.Log(out, out)
}

// kernelRow sets row to twice the mean of ln|x − y| under the unit mass of each node, for x at an offset from an origin.
func (p *expansion) kernelRow(row []float64, nodes places, origin, offset float64) {
	nodes.pointLogs(row, origin, offset)
	for k, e := range p.elements {
		if e.distance(origin+offset) < e.reach() {
			e.meanLogs(p.on(k, row), (origin-e.origin)+offset)
			floats.Scale(2, p.on(k, row))
		}
	}
}

// potentials returns 2U at some places.
func (p *expansion) potentials(at places) []float64 {
	out, nodes := make([]float64, len(at.origin)), p.nodes()
	par.For(len(out), 64, func(_, lo, hi int) {
		row := make([]float64, p.size())
		for i := lo; i < hi; i++ {
			p.kernelRow(row, nodes, at.origin[i], at.offset[i])
			out[i] = -floats.Dot(row, p.mass)
		}
	})
	return out
}

// collocation is the equations 2U + f = 0 at the nodes, for several functions f, in factored form.
type collocation struct {
	// upper holds, by rows, the factor U of the matrix [2K F; Fᵀ 0], whose first n unknowns are eliminated, and lower its Lᵀ.
	upper, lower []float64
	n, stride    int
	// logLength is the ln ℓ that is added to K.
	logLength float64
}

// factor eliminates the masses. K is all but symmetric, and with ℓ above the diameter positive definite, so it needs no pivoting.
func (c *collocation) factor(p *expansion, functions [][]float64) bool {
	nodes, n := p.nodes(), p.size()
	size := n + len(functions)
	c.n, c.stride, c.logLength = n, size, math.Log(2*(p.elements[len(p.elements)-1].origin-p.elements[0].origin))
	c.upper, c.lower = resized(c.upper, size*size), resized(c.lower, size*size)
	par.For(n, 32, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			row := c.upper[i*size:][:size]
			p.kernelRow(row[:n], nodes, nodes.origin[i], nodes.offset[i])
			for j, value := range row[:n] {
				row[j] = 2*c.logLength - value
			}
			for j, f := range functions {
				row[n+j], c.lower[i*size+n+j] = f[i], f[i]
			}
		}
		for j := range hi {
			for i := max(j, lo); i < hi; i++ {
				c.lower[j*size+i] = c.upper[i*size+j]
			}
		}
	})
	clear(c.upper[n*size:])
	clear(c.lower[n*size:])
	return dense.EliminateLU(size, n, c.upper, c.lower, size)
}

// moment returns the integral of function i under the masses that function j gives rise to.
func (c *collocation) moment(i, j int) float64 {
	if i <= j {
		return c.upper[(c.n+i)*c.stride+c.n+j]
	}
	return c.lower[(c.n+j)*c.stride+c.n+i]
}

// masses returns those that the sum of the functions times the weights gives rise to.
func (c *collocation) masses(weights []float64) []float64 {
	all := append(make([]float64, c.n), weights...)
	for i := c.n - 1; i >= 0; i-- {
		row := c.upper[i*c.stride:][:c.stride]
		all[i] = -floats.Dot(row[i+1:], all[i+1:]) / row[i]
	}
	return all[:c.n]
}

// sampleSlopes sets the potential and the slopes at the nodes.
func (s *spectral) sampleSlopes(at []point) {
	s.potential, s.slope = s.values(s.Potential.Value, at), make([][]float64, len(s.terms))
	zones := make([]zone, 0, len(at))
	for _, e := range s.elements {
		zones = append(zones, slices.Repeat([]zone{s.zoneAt(real(e.middle()))}, e.nodes)...)
	}
	for i, t := range s.terms {
		if t.bit == 0 {
			s.slope[i] = s.values(t.Statistic.Value, at)
			continue
		}
		for _, z := range zones {
			s.slope[i] = append(s.slope[i], t.indicator(z))
		}
	}
}

// balance solves for the masses, the Robin constant and the multipliers, with the cuts held. The
// dual function is then quadratic, and the masses may have either sign.
func (s *spectral) balance() error {
	at, n := s.nodes().points(), len(s.terms)
	if len(s.fences) > 0 && slices.ContainsFunc(s.zonesAt(at...), s.barred) {
		return errNoCuts // the fence has more ends than the breaks hold
	}
	s.sampleSlopes(at)
	// The functions are 1, the field and the slopes, the last two less about their means.
	const one, whole, slopes = 0, 1, 2
	functions := [][]float64{slices.Repeat([]float64{1}, len(at)), slices.Clone(s.potential)}
	for i, slope := range s.slope {
		floats.AddScaled(functions[whole], -s.alpha[i], slope)
		functions = append(functions, slices.Clone(slope))
		floats.AddConst(-s.statistics[i], functions[slopes+i])
	}
	s.noise = 0
	for i, slope := range s.slope {
		s.noise += math.Abs(s.alpha[i]) * floats.Norm(slope, math.Inf(1))
	}
	s.noise = 1e-14 * (1 + s.noise + floats.Norm(s.potential, math.Inf(1)))
	floats.AddConst(-s.robin, functions[whole])
	c := s.collocation
	if !c.factor(s.expansion, functions) {
		return errNoCuts
	}
	// held is a moment when the constant is added that keeps the total mass.
	held := func(i, j int) float64 { return c.moment(i, j) - c.moment(i, one)*c.moment(one, j)/c.moment(one, one) }
	weights := append([]float64{0, 1}, make([]float64, n)...)
	if n > 0 {
		excess, curvature := make([]float64, n), mat.NewDense(n, n, nil)
		for i, t := range s.terms {
			excess[i] = held(slopes+i, whole) + c.moment(slopes+i, one)/c.moment(one, one) + s.statistics[i] - t.Bound
			for j := range n {
				curvature.Set(i, j, -held(slopes+i, slopes+j))
			}
		}
		alpha, m := s.maximiseDual(s.everyTerm(), s.alpha, excess, s.units, curvature, s.damping)
		if m == nil {
			return errNoCuts
		}
		floats.SubTo(weights[slopes:], s.alpha, alpha)
		s.field, s.dual = s.newField(alpha, nil), m
	}
	weights[one] = 1 / c.moment(one, one)
	for j, weight := range weights[whole:] {
		weights[one] -= weight * c.moment(one, whole+j) / c.moment(one, one)
	}
	s.setMasses(c.masses(weights))
	s.robin += floats.Dot(weights[slopes:], s.statistics) - weights[one] - 2*c.logLength
	s.statistics = products(s.slope, s.mass)
	if !scalar.Finite(s.robin + floats.Sum(s.mass)) {
		return errNoCuts
	}
	return s.ctx.Err()
}
