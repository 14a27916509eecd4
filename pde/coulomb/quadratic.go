package coulomb

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/scalar"
)

const (
	// resolution is the share of a statistic's own curvature that is added to it. A combination of
	// statistics with less is lost in the errors of the solves, and its multiplier stays as it is.
	resolution = 1e-10
	// leastCurvature is added as well, which gives a direction where a statistic cannot move.
	leastCurvature = 1e-12
)

// model is the dual function to second order, in the multipliers of some terms times their
// units: a step s gains gradient·s − ½ sᵀ(curvature)s. It may not pass floor, on the side opposite to signs.
type model struct {
	// terms holds the place of each among those of the gas.
	terms                         []int
	units, gradient, floor, signs []float64
	curvature                     *mat.SymDense
	// start is the factor for the multipliers that are off their floors.
	start cholesky
}

// newModel returns the model about alpha. residual is b − S, and curvature ∂Sᵢ/∂αⱼ. All
// have a place for each of the gas's terms, of which those listed may move.
func (g *gas) newModel(terms []int, alpha, residual, units []float64, curvature *mat.Dense) *model {
	m := &model{terms: terms, curvature: mat.NewSymDense(len(terms), nil)}
	for a, i := range terms {
		m.units, m.signs = append(m.units, units[i]), append(m.signs, g.terms[i].sign())
		for b, j := range terms[:a+1] {
			m.curvature.SetSym(a, b, (curvature.At(i, j)+curvature.At(j, i))/2/units[i]/units[j])
		}
	}
	m.convexify()
	m.moveTo(alpha, residual)
	return m
}

// maximiseDual returns the multipliers at the maximum of a dual function that is quadratic, and its model there, or nil
// if it is not finite. excess is S − b at alpha. The model is symmetric and the curvature is not quite, so steps are repeated while they help.
// Each is damped by shift.
func (g *gas) maximiseDual(terms []int, alpha, excess, units []float64, curvature *mat.Dense, shift float64) ([]float64, *model) {
	if !scalar.Finite(mat.Sum(curvature) + floats.Sum(excess)) {
		return nil, nil
	}
	alpha, residual := slices.Clone(alpha), negated(excess)
	m := g.newModel(terms, alpha, residual, units, curvature)
	for {
		before, changes := m.violation(), m.changes(m.maximise(m.gradient, shift), alpha)
		floats.Add(alpha, changes)
		for i := range residual {
			residual[i] -= floats.Dot(curvature.RawRowView(i), changes)
		}
		if m.moveTo(alpha, residual); !(m.violation() < before/2 && m.violation() > g.precision()) {
			return alpha, m
		}
	}
}

// moveTo makes m the model about other multipliers, with the same curvature.
func (m *model) moveTo(alpha, residual []float64) {
	m.gradient, m.floor, m.start = m.gradient[:0], m.floor[:0], cholesky{}
	for a, i := range m.terms {
		m.gradient, m.floor = append(m.gradient, residual[i]/m.units[a]), append(m.floor, -alpha[i]*m.units[a])
	}
}

// convexify turns the negative eigenvalues positive. Only errors give any, where statistics nearly repeat each other.
func (m *model) convexify() {
	shifted := mat.NewSymDense(len(m.terms), nil)
	shifted.CopySym(m.curvature)
	for a := range m.terms {
		shifted.SetSym(a, a, shifted.At(a, a)+m.regularisation(a)/2)
	}
	var eigen mat.EigenSym
	if new(mat.Cholesky).Factorize(shifted) || math.IsNaN(mat.Sum(shifted)) || !eigen.Factorize(m.curvature, true) {
		return
	}
	var vectors mat.Dense
	eigen.VectorsTo(&vectors)
	for k, value := range eigen.Values(nil) {
		if value < 0 {
			m.curvature.SymRankOne(m.curvature, -2*value, vectors.ColView(k))
		}
	}
}

func (m *model) regularisation(a int) float64 {
	return resolution*math.Abs(m.curvature.At(a, a)) + leastCurvature
}

// times returns the curvature times a step.
func (m *model) times(step []float64) []float64 {
	product := make([]float64, len(step))
	mat.NewVecDense(len(step), product).MulVec(m.curvature, mat.NewVecDense(len(step), step))
	return product
}

// violation returns the largest gradient that no floor holds back.
func (m *model) violation() (worst float64) {
	for a, slope := range m.gradient {
		if m.floor[a] != 0 || m.signs[a]*slope >= 0 {
			worst = max(worst, math.Abs(slope))
		}
	}
	return worst
}

// changes returns what a step adds to each of the multipliers alpha. One that reaches its floor is then exactly zero.
func (m *model) changes(step, alpha []float64) []float64 {
	changes := make([]float64, len(alpha))
	for a, i := range m.terms {
		if changes[i] = step[a] / m.units[a]; step[a] == m.floor[a] {
			changes[i] = -alpha[i]
		}
	}
	return changes
}

// maximise returns the best step under a gradient, with shift added to the curvature's diagonal, by the
// active-set method of Lawson and Hanson (Solving Least Squares Problems, 1974, chapter 23). It frees one
// multiplier at a time, so that of many bounds that nearly repeat each other only the few that bind are solved for.
func (m *model) maximise(gradient []float64, shift float64) []float64 {
	entry := func(a, b int) float64 {
		if a == b {
			return m.curvature.At(a, a) + m.regularisation(a) + shift
		}
		return m.curvature.At(a, b)
	}
	n := len(gradient)
	if m.start.rows == nil || m.start.shift != shift {
		m.start = cholesky{shift: shift}
		for a := range n {
			if m.floor[a] != 0 || m.signs[a] == 0 {
				m.start.add(a, entry)
			}
		}
	}
	free, step := m.start.clone(), make([]float64, n)
	pull := slices.Clone(gradient)
	for range 10 * (n + 1) { // only round-off could make it cycle
		move, share, blocker := free.solve(pull), 1.0, -1
		for _, a := range free.members {
			if room := (m.floor[a] - step[a]) / move[a]; m.signs[a]*move[a] < 0 && room < share {
				share, blocker = room, a
			}
		}
		if floats.AddScaled(step, share, move); blocker >= 0 {
			step[blocker] = m.floor[blocker]
			free.remove(blocker, entry)
		}
		// A pull that the regularisation alone explains frees nothing, so bounds that repeat each other share no multiplier.
		strongest, released := 1e-15, -1
		floats.SubTo(pull, gradient, m.times(step))
		for a, s := range step {
			pull[a] -= (m.regularisation(a) + shift) * s
			strongest = max(strongest, 2*m.regularisation(a)*math.Abs(s))
		}
		if blocker >= 0 {
			continue
		}
		for a := range step {
			if m.signs[a]*pull[a] > strongest && !slices.Contains(free.members, a) {
				strongest, released = m.signs[a]*pull[a], a
			}
		}
		if released < 0 {
			break
		}
		free.add(released, entry)
	}
	return step
}

// cholesky is the lower factor of some rows and columns of a matrix, which come and go.
type cholesky struct {
	members []int
	rows    [][]float64
	// shift is what the matrix's diagonal was raised by.
	shift float64
}

func (c cholesky) clone() cholesky {
	return cholesky{slices.Clone(c.members), slices.Clone(c.rows), c.shift}
}

// forward replaces w by L⁻¹w.
func (c cholesky) forward(w []float64) {
	for k, row := range c.rows {
		w[k] = (w[k] - floats.Dot(row[:k], w[:k])) / row[k]
	}
}

// add returns the pivot: what is left of the new member's entry when the others are eliminated.
func (c *cholesky) add(a int, entry func(a, b int) float64) (pivot float64) {
	n := len(c.members)
	row := make([]float64, n+1)
	for k, b := range c.members {
		row[k] = entry(a, b)
	}
	c.forward(row)
	pivot = entry(a, a) - floats.Dot(row, row)
	row[n] = math.Sqrt(max(pivot, leastCurvature/2))
	c.members, c.rows = append(c.members, a), append(c.rows, row)
	return pivot
}

func (c *cholesky) remove(a int, entry func(a, b int) float64) {
	k := slices.Index(c.members, a)
	later := slices.Clone(c.members[k+1:])
	c.members, c.rows = c.members[:k], c.rows[:k]
	for _, b := range later {
		c.add(b, entry)
	}
}

// solve returns the solution for a load, with zeros in the places of those that are no members.
func (c cholesky) solve(load []float64) []float64 {
	w, solution := make([]float64, len(c.members)), make([]float64, len(load))
	for k, a := range c.members {
		w[k] = load[a]
	}
	c.forward(w)
	for k, row := range slices.Backward(c.rows) {
		w[k] /= row[k]
		floats.AddScaled(w[:k], -w[k], row[:k])
		solution[c.members[k]] = w[k]
	}
	return solution
}
