package taylor

import "math"

// undefined sets m to a function that has no value, and reports true, if an operand is one.
func (g *Algebra) undefined(m, a, b *Model) bool {
	if !a.Empty() && !b.Empty() {
		return false
	}
	g.Constant(m, math.NaN())
	return true
}

// Affine sets m to scale·a + shift.
func (g *Algebra) Affine(m, a *Model, scale, shift float64) {
	var one Model
	g.Constant(&one, 1)
	g.Combine(m, scale, a, shift, &one)
}

// Combine sets m to s·a + t·b, for finite s and t.
func (g *Algebra) Combine(m *Model, s float64, a *Model, t float64, b *Model) {
	if g.undefined(m, a, b) {
		return
	}
	ra, rb := times(math.Abs(s), a.Remainder), times(math.Abs(t), b.Remainder)
	*m = Model{Centre: s*a.Centre + t*b.Centre, rough: blend(a.rough, ra, b.rough, rb)}
	// What cancels here has been rounded at its full size.
	m.Remainder = ra + rb + epsilon*(math.Abs(s*a.Centre)+math.Abs(t*b.Centre))
	p, q, u, v := times(s, a.Lo), times(s, a.Hi), times(t, b.Lo), times(t, b.Hi)
	if m.Lo = min(p, q) + min(u, v); math.IsNaN(m.Lo) {
		m.Lo = -inf
	}
	if m.Hi = max(p, q) + max(u, v); math.IsNaN(m.Hi) {
		m.Hi = inf
	}
	for k := range g.N {
		m.Slope[k] = s*a.Slope[k] + t*b.Slope[k]
		for j := range k + 1 {
			m.Curve[k][j] = s*a.Curve[k][j] + t*b.Curve[k][j]
		}
	}
	m.inherit(a, math.Abs(s))
	m.inherit(b, math.Abs(t))
	if math.IsInf(m.Remainder, 1) {
		m.rough = blend(g.shares(a), times(math.Abs(s), a.Width()), g.shares(b), times(math.Abs(t), b.Width()))
	}
	g.finish(m)
}

// Mul sets m to the product in which zero absorbs infinity and undefined values.
func (g *Algebra) Mul(m, a, b *Model) {
	if a.Empty() {
		a, b = b, a
	}
	switch {
	case a.Lo == 0 && a.Hi == 0 || b.Lo == 0 && b.Hi == 0 || b.Empty() && a.Least() == 0 && !a.Empty():
		g.Constant(m, 0)
		m.Partial = a.Partial && b.Partial || b.Empty() && a.Size() > 0
		return
	case g.undefined(m, a, b):
		return
	}
	p, q, u, v := times(a.Lo, b.Lo), times(a.Lo, b.Hi), times(a.Hi, b.Lo), times(a.Hi, b.Hi)
	*m = Model{Lo: min(p, q, u, v), Hi: max(p, q, u, v), Centre: a.Centre * b.Centre}
	if a == b {
		m.Lo = a.Least() * a.Least()
	}
	for k := range g.N {
		m.Slope[k] = a.Centre*b.Slope[k] + b.Centre*a.Slope[k]
		for j := range k {
			m.Curve[k][j] = a.Centre*b.Curve[k][j] + b.Centre*a.Curve[k][j] + a.Slope[k]*b.Slope[j] + a.Slope[j]*b.Slope[k]
		}
		m.Curve[k][k] = a.Centre*b.Curve[k][k] + b.Centre*a.Curve[k][k] + a.Slope[k]*b.Slope[k]
	}
	la, qa := g.sizes(a)
	lb, qb := g.sizes(b)
	dropped := la*qb + lb*qa + qa*qb
	ra, rb := times(a.Remainder, b.Size()+b.Remainder), times(b.Remainder, a.Size())
	m.Remainder = dropped + ra + rb + epsilon*(math.Abs(a.Centre)+la+qa)*(math.Abs(b.Centre)+lb+qb)
	if m.rough = blend(a.rough, ra, b.rough, rb); dropped > 0 || !(m.Remainder < m.Width()/2) {
		varied := blend(g.shares(a), relativeWidth(a), g.shares(b), relativeWidth(b))
		if m.rough = blend(m.rough, ra+rb, varied, dropped); !(m.Remainder < m.Width()/2) {
			m.Remainder, m.rough = inf, varied
		}
	}
	m.inherit(a, b.Size())
	m.inherit(b, a.Size())
	g.finish(m)
}

// relativeWidth returns the share of its size by which m varies.
func relativeWidth(m *Model) float64 {
	if share := m.Width() / m.Size(); share < 2 {
		return share
	}
	return 2
}

// Within narrows m to a range that is known to hold it.
func (g *Algebra) Within(m *Model, lo, hi float64) {
	if !m.Empty() {
		m.Lo, m.Hi = min(max(m.Lo, lo), hi), max(min(m.Hi, hi), lo)
		g.finish(m)
	}
}

// Range sets m to a function of the operands of which only the range is known.
func (g *Algebra) Range(m *Model, lo, hi float64, operands ...*Model) {
	*m = Model{Lo: lo, Hi: hi, Remainder: inf}
	for k, a := range operands {
		m.Uses, m.Partial, m.rough = m.Uses|a.Uses, m.Partial || a.Partial, blend(m.rough, float64(k), g.shares(a), 1)
	}
	g.finish(m)
}

// Require hides so much of m, unless its argument varies by at most the given length.
func (g *Algebra) Require(m, argument *Model, length, amount float64) {
	if v, blame := g.variation(argument); v > length {
		amount = min(amount, m.Width())
		if m.charge(amount, 0, blame); amount > g.worst && argument.Remainder < v/4 {
			g.worst, g.Culprit = amount, *argument
		}
	}
}

// MaxArguments is the most that a [Patch] may have.
const MaxArguments = 3

// Patch describes a smooth function near the centres of its arguments' models.
type Patch struct {
	// Lo and Hi bound it over the ranges of the arguments.
	Lo, Hi float64
	// Value, First and Second are its value, gradient and Hessian at the centres.
	Value  float64
	First  [MaxArguments]float64
	Second [MaxArguments][MaxArguments]float64
	// Third bounds the sizes of the third derivatives over the ranges. It is symmetric.
	Third [MaxArguments][MaxArguments][MaxArguments]float64
}

// Centre returns the point of a's range about which a [Patch] is expanded.
func Centre(a *Model) float64 { return min(max(a.Centre, a.Lo), a.Hi) }

// expand sets m to the range of a patch, and to the terms of its expansion up to degree two.
func (g *Algebra) expand(m *Model, p *Patch, arguments []*Model) {
	*m = Model{Lo: p.Lo, Hi: p.Hi, Centre: p.Value}
	for i, a := range arguments {
		m.Centre += p.First[i] * (a.Centre - Centre(a))
		for k := range g.N {
			m.Slope[k] += p.First[i] * a.Slope[k]
			for j := range k + 1 {
				second := 0.0
				for l, b := range arguments {
					second += p.Second[i][l] * a.Slope[k] * b.Slope[j]
				}
				if j == k {
					second /= 2
				}
				m.Curve[k][j] += p.First[i]*a.Curve[k][j] + second
			}
		}
	}
}

// Compose sets m to a smooth function of the arguments.
func (g *Algebra) Compose(m *Model, p *Patch, arguments ...*Model) {
	// Each argument is its linear part plus something within near.
	var radius, near, linear [MaxArguments]float64
	for i, a := range arguments {
		if g.undefined(m, a, a) {
			return
		}
		if radius[i] = max(a.Hi-Centre(a), Centre(a)-a.Lo); radius[i] > 0 {
			radius[i] = max(radius[i], 1e-100) // so that its cube does not underflow
		}
		l, q := g.sizes(a)
		linear[i], near[i] = l, q+a.Remainder+math.Abs(a.Centre-Centre(a))
	}
	g.expand(m, p, arguments)
	var own, passed, effects float64
	var varied, rough [MaxAxes]float64
	for i, a := range arguments {
		// The same expansion bounds the first derivatives, and so the effect of each argument.
		sensitivity := math.Abs(p.First[i])
		for j := range arguments {
			second, third := math.Abs(p.Second[i][j]), 0.0
			for k := range arguments {
				third += times(p.Third[i][j][k], times(radius[j], radius[k]))
			}
			own += times(second, times(linear[i], near[j])+times(near[i], linear[j]+near[j]))/2 + times(third, radius[i])/6
			sensitivity += times(second, radius[j]) + third/2
		}
		if math.IsNaN(sensitivity) {
			sensitivity = inf
		}
		m.inherit(a, sensitivity)
		effect, remainder := times(sensitivity, a.Width()), times(math.Abs(p.First[i]), a.Remainder)
		if i == 0 {
			varied, rough = g.shares(a), a.rough
		} else {
			varied, rough = blend(varied, effects, g.shares(a), effect), blend(rough, passed, a.rough, remainder)
		}
		effects, passed = effects+effect, passed+remainder
	}
	if m.Remainder, m.rough = own+passed, varied; m.Remainder < m.Width()/2 {
		m.rough = blend(varied, own, rough, passed)
	} else {
		m.Remainder = inf
	}
	g.finish(m)
}
