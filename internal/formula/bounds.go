package formula

import (
	"math"
	"slices"
	"sync"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/internal/taylor"
)

// Line is a variable on a box: Centre + Σ Slope[k]·u[k], with each u[k] in [−1, 1].
type Line struct {
	Centre float64
	Slope  [taylor.MaxAxes]float64
}

// Enclosure bounds a formula on boxes. It is safe for concurrent use.
type Enclosure struct {
	inputs int // they take the first places
	steps  []boundStep
	result int
	pool   sync.Pool
}

// boundStep gives the model of one node. Its operands are places of earlier steps.
type boundStep struct {
	*node
	operands []int
	// factors are those of an argument whose zeros are singular.
	factors []int
	// many marks a product of so many factors that it may be narrow.
	many bool
	// jumps marks a node that is built on a comparison or a sign.
	jumps bool
	rows  *boundRows
}

// mostDegree is that of the polynomials which count as resolved on any box. By Markov's
// inequality they have no feature under a fiftieth of it, but at its ends.
const mostDegree = 24

// Enclose prepares to bound e, which uses no other variables than these.
func (e Expr) Enclose(variables ...string) *Enclosure {
	inputs := make([]*node, len(variables))
	for k, name := range variables {
		inputs[k] = e.scope.variables[name]
	}
	e.scope.mu.Lock()
	defer e.scope.mu.Unlock()
	return e.scope.graph.enclose(e.node, inputs)
}

func (g *graph) enclose(root *node, inputs []*node) *Enclosure {
	en, places, degrees := &Enclosure{inputs: len(inputs), steps: make([]boundStep, len(inputs))}, map[*node]int{}, map[*node]float64{}
	for k, n := range inputs {
		if places[n] = k; n != nil && n.variables != 0 {
			degrees[n] = 1
		}
	}
	var place func(n *node) int
	all := func(nodes []*node) (found []int) {
		for _, n := range nodes {
			found = append(found, place(n))
		}
		return found
	}
	place = func(n *node) int {
		if k, known := places[n]; known {
			return k
		}
		step, operands := boundStep{node: n}, n.operands()
		switch {
		case n.variables == 0 && !n.perRow && n.op != opNumber && !n.frozen:
			step.node, operands = g.number(g.evaluate(n)), nil
		case n.op == opFrozen:
			operands = listed(n.b)
		case n.op == opMixture:
			operands = []*node{n.b}
		case n.op == opSum && g.regressionIn(n) != nil:
			places[n] = place(g.lowered(n))
			return places[n]
		case n.op == opSum:
			step.rows, operands = g.boundRows(n)
		case n.op == simd.OpLog || n.op == simd.OpSqrt || n.op == simd.OpPow:
			step.factors = all(vanishing(n.a, inputs))
		case n.op == simd.OpDiv:
			step.factors = all(vanishing(n.b, inputs))
		}
		step.operands = all(operands)
		for _, k := range step.operands {
			if operand := en.steps[k]; operand.node != nil {
				step.jumps = step.jumps || operand.jumps || operand.op == simd.OpSign || operand.op >= simd.OpLess && operand.op <= simd.OpEqual
			}
		}
		for _, operand := range operands {
			degrees[n] = max(degrees[n], degrees[operand])
		}
		if n.op == simd.OpMul || n.op == simd.OpMulZero {
			degrees[n] = degrees[n.a] + degrees[n.b]
		} else if n.op == simd.OpPow && n.b.op == opNumber && isSmallPower(n.b.value()) {
			degrees[n] *= n.b.value()
		}
		if step.many = degrees[n] > mostDegree; step.many {
			degrees[n] = mostDegree / 2
		}
		if n.op == opFrozen {
			en.steps = append(en.steps, boundStep{}) // the place of its mixture's weight
		}
		places[n], en.steps = len(en.steps), append(en.steps, step)
		return places[n]
	}
	en.result = place(root)
	return en
}

// isSmallPower reports whether p is an exponent that repeated products serve for.
func isSmallPower(p float64) bool { return p >= 2 && p <= 8 && p == math.Round(p) }

// Cost returns the number of operations in one call of [Enclosure.Bound].
func (en *Enclosure) Cost() int {
	cost := len(en.steps)
	for _, step := range en.steps {
		if step.rows != nil {
			cost += len(step.rows.columns[0]) * step.rows.summand.Cost()
		}
	}
	return cost
}

// vanishing returns the factors of n that decide where it is zero. It takes no input apart.
func vanishing(n *node, inputs []*node) (found []*node) {
	const most = 16 // shared factors could make the list exponentially long
	var descend func(n *node)
	descend = func(n *node) {
		switch {
		case n.op == opNumber || len(found) > most:
		case slices.Contains(inputs, n):
			found = append(found, n)
		case n.op == simd.OpMul || n.op == simd.OpMulZero:
			descend(n.a)
			descend(n.b)
		case n.op == simd.OpNeg || n.op == simd.OpAbs || n.op == simd.OpSqrt || n.op == simd.OpMax && n.b.is(0),
			n.op == simd.OpPow && n.b.op == opNumber && n.b.value() > 0, n.op == simd.OpDiv && n.b.op == opNumber:
			descend(n.a)
		case n.op == simd.OpMax && n.a.is(0):
			descend(n.b)
		default:
			found = append(found, n)
		}
	}
	if descend(n); len(found) > most {
		return nil
	}
	return found
}

// bounder is the memory of one evaluation.
type bounder struct {
	*taylor.Algebra
	models   []taylor.Model
	operands []*taylor.Model
	terms    []taylor.Term
}

func (en *Enclosure) bounder(g *taylor.Algebra) *bounder {
	b, ok := en.pool.Get().(*bounder)
	if !ok {
		b = &bounder{models: make([]taylor.Model, len(en.steps))}
		for k, step := range en.steps {
			if step.node != nil && step.op == opNumber {
				g.Constant(&b.models[k], step.value())
			}
		}
	}
	b.Algebra = g
	return b
}

// Bound sets m to the formula's model on a box, on which its variables are as given.
func (en *Enclosure) Bound(m *taylor.Model, g *taylor.Algebra, variables []Line) {
	b := en.bounder(g)
	g.Reset()
	for k, v := range variables {
		g.Linear(&b.models[k], v.Centre, v.Slope)
	}
	*m = *b.run(en)
	en.pool.Put(b)
}

func (b *bounder) run(en *Enclosure) *taylor.Model {
	for k := en.inputs; k < len(en.steps); k++ {
		if step := &en.steps[k]; step.node != nil && step.op != opNumber {
			if b.apply(k, step); step.many {
				b.RequireLevel(&b.models[k])
			}
		}
	}
	return &b.models[en.result]
}

// at returns the models in some places. They are valid until the next call.
func (b *bounder) at(places []int) []*taylor.Model {
	b.operands = b.operands[:0]
	for _, k := range places {
		b.operands = append(b.operands, &b.models[k])
	}
	return b.operands
}

func (b *bounder) apply(k int, step *boundStep) {
	m := &b.models[k]
	var x, y *taylor.Model
	if len(step.operands) > 0 {
		x, y = &b.models[step.operands[0]], &b.models[step.operands[len(step.operands)-1]]
	}
	switch step.op {
	case opFrozen:
		b.terms = b.terms[:0]
		for i := 0; i < len(step.operands); i += 2 {
			b.terms = append(b.terms, taylor.Term{Weight: &b.models[step.operands[i]], Exponent: &b.models[step.operands[i+1]]})
		}
		b.Mixture(&b.models[k-1], m, b.terms, float64(step.index))
	case opMixture:
		*m = b.models[step.operands[0]-1]
	case opLogAddExp:
		var one, weight taylor.Model
		b.Constant(&one, 1)
		b.Mixture(&weight, m, []taylor.Term{{Weight: &one, Exponent: x}, {Weight: &one, Exponent: y}}, 0)
	case opSum:
		step.rows.bound(m, b.Algebra, b.at(step.operands))
	case opRegression:
		step.regression.bound(m, b.Algebra, x, y)
	case opSpline:
		step.spline.bound(m, b.Algebra, b.at(step.operands), step.order)
	case simd.OpAdd:
		b.Combine(m, 1, x, 1, y)
	case simd.OpSub:
		b.Combine(m, 1, x, -1, y)
	case simd.OpMul, simd.OpMulZero:
		b.multiply(m, x, y)
	case simd.OpDiv:
		b.divide(m, x, y, b.at(step.factors)...)
	case simd.OpPow:
		if step.b.op == opNumber {
			b.power(m, x, y.Lo, b.at(step.factors))
		} else {
			b.generalPower(m, x, y, b.at(step.factors))
		}
	case simd.OpSqrt:
		b.Power(m, x, 0.5, b.at(step.factors)...)
	case simd.OpLog:
		b.Log(m, x, b.at(step.factors)...)
	default:
		b.elementary(m, step.op, x, y, step.jumps)
	}
}

func isNumber(m *taylor.Model) bool { return m.Uses == 0 && m.Lo == m.Hi && m.Remainder == 0 }

func (b *bounder) multiply(m, x, y *taylor.Model) {
	if isNumber(x) && x.Lo != 0 {
		b.Affine(m, y, x.Lo, 0)
	} else {
		b.Mul(m, x, y)
	}
}

func (b *bounder) divide(m, x, y *taylor.Model, factors ...*taylor.Model) {
	if inverse := 1 / y.Lo; isNumber(y) && math.Abs(inverse) < 1e300 && math.Abs(inverse) > 1e-300 {
		b.Affine(m, x, inverse, 0)
		return
	}
	var inverse taylor.Model
	b.Power(&inverse, y, -1, factors...)
	b.multiply(m, x, &inverse)
}

func (b *bounder) power(m, x *taylor.Model, p float64, factors []*taylor.Model) {
	var half, square taylor.Model
	switch {
	case p == 1:
		*m = *x
	case isSmallPower(p) && math.Mod(p, 2) == 0:
		b.power(&half, x, p/2, nil)
		b.Mul(m, &half, &half)
	case isSmallPower(p):
		b.power(&square, x, p-1, nil)
		b.Mul(m, &square, x)
	default:
		b.Power(m, x, p, factors...)
	}
}

func (b *bounder) generalPower(m, x, p *taylor.Model, factors []*taylor.Model) {
	var u, v taylor.Model
	b.Abs(&u, x)
	b.Log(&v, &u, factors...)
	b.Mul(&u, p, &v)
	b.Exp(&v, &u)
	b.elementary(&u, simd.OpPowSign, x, p, false)
	b.Mul(m, &u, &v)
}

func (b *bounder) elementary(m *taylor.Model, op simd.Op, x, y *taylor.Model, jumps bool) {
	var u, v, w taylor.Model
	switch op {
	case simd.OpNeg:
		b.Affine(m, x, -1, 0)
	case simd.OpAbs:
		b.Abs(m, x)
	case simd.OpSign:
		b.Step(m, x, jumps, -1, 0, 1)
	case simd.OpExp:
		b.Exp(m, x)
	case simd.OpSin, simd.OpCos:
		b.Sine(m, x, op == simd.OpCos)
	case simd.OpTan:
		b.Sine(&u, x, false)
		b.Sine(&v, x, true)
		b.divide(m, &u, &v, &v)
	case simd.OpSinh:
		b.Sinh(m, x)
	case simd.OpCosh:
		b.Cosh(m, x)
	case simd.OpTanh:
		b.Tanh(m, x)
	case opLogistic:
		b.Logistic(m, x)
	case simd.OpAtan:
		b.Atan(m, x)
	case simd.OpErf:
		b.Erf(m, x)
	case simd.OpMin:
		b.Extreme(m, x, y, -1)
	case simd.OpMax:
		b.Extreme(m, x, y, 1)
	case simd.OpLess, simd.OpLessEqual, simd.OpEqual:
		values := [...][3]float64{{1, 0, 0}, {1, 1, 0}, {0, 1, 0}}[op-simd.OpLess]
		b.Combine(&u, 1, x, -1, y)
		b.Step(m, &u, jumps, values[0], values[1], values[2])
	case simd.OpHypot:
		b.Mul(&u, x, x)
		b.Mul(&v, y, y)
		b.Combine(&w, 1, &u, 1, &v)
		if b.Power(m, &w, 0.5); w.Hi > 1e300 || w.Lo < 1e-300 { // where the squares leave the range of floats
			m.Lo, m.Hi = min(m.Lo, math.Hypot(x.Least(), y.Least())), max(m.Hi, 1e-150)
			b.Within(m, 0, math.Hypot(x.Size(), y.Size()))
		}
	case simd.OpAtan2:
		b.angle(m, x, y)
	case simd.OpPowSign:
		switch odd := math.Abs(math.Mod(y.Lo, 2)); {
		case x.Lo >= 0 || isNumber(y) && odd == 0:
			b.Constant(m, 1)
		case isNumber(y) && odd == 1:
			b.Step(m, x, jumps, -1, 1, 1)
		default:
			b.Range(m, -1, 1, x, y)
			m.Partial = true
		}
	default:
		panic("formula: an operation without bounds")
	}
}

// angle sets m to atan2(y, x), as an arc tangent of whichever quotient is finite.
func (b *bounder) angle(m, y, x *taylor.Model) {
	var ratio, turn, side taylor.Model
	switch {
	case y.Least() > x.Least() && x.Size()+y.Size() < math.Inf(1):
		b.divide(&ratio, x, y)
		b.Atan(&turn, &ratio)
		b.Affine(m, &turn, -1, math.Copysign(math.Pi/2, y.Lo))
	case x.Least() > 0 && x.Size()+y.Size() < math.Inf(1):
		b.divide(&ratio, y, x)
		b.Atan(&turn, &ratio)
		if *m = turn; x.Hi < 0 {
			// The sign of a zero decides between the two sides of the cut.
			if b.Step(&side, y, true, -math.Pi, 0, math.Pi); y.Least() == 0 {
				side.Lo, side.Hi, side.Centre, side.Remainder = -math.Pi, math.Pi, 0, math.Pi
			}
			b.Combine(m, 1, &turn, 1, &side)
		}
	default:
		b.Range(m, -math.Pi, math.Pi, x, y)
		b.Require(m, m, 0, math.Inf(1))
	}
}
