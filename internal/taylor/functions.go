package taylor

import "math"

// How far an argument may vary over a box on which its function is resolved. Each leaves a
// bump, a step or a wave at least about a fifth of the box.
const (
	exponentLength = 8
	waveLength     = 2 * math.Pi
	stepLength     = 4
	// poleRatio bounds the ratio of the distances from a pole or a branch point.
	poleRatio = 16
)

// exp is as the evaluator has it: zero where it would be subnormal.
func exp(v float64) float64 {
	switch {
	case v < -708:
		return 0
	case v > 709: // math.Exp overflows too early on amd64
		return math.Exp(v-1) * math.E
	}
	return math.Exp(v)
}

// unary sets m to f(a), given f's range, its value and two derivatives at the centre, a
// bound on the third, and the variation of a up to which it is resolved.
func (g *Algebra) unary(m, a *Model, lo, hi, f0, f1, f2, third, length float64) {
	p := Patch{Lo: lo, Hi: hi, Value: f0}
	p.First[0], p.Second[0][0], p.Third[0][0][0] = f1, f2, third
	g.Compose(m, &p, a)
	g.Require(m, a, length, inf)
}

// Exp sets m to the exponential of a.
func (g *Algebra) Exp(m, a *Model) {
	hi, f := exp(a.Hi), exp(Centre(a))
	if a.Hi > -746 {
		hi = max(hi, 0x1p-1020)
	}
	g.unary(m, a, exp(a.Lo), hi, f, f, f, hi, exponentLength)
	if m.Lo == 0 {
		m.Remainder += 0x1p-1020
	}
}

// Sinh sets m to the hyperbolic sine of a.
func (g *Algebra) Sinh(m, a *Model) {
	c := Centre(a)
	g.unary(m, a, math.Sinh(a.Lo), math.Sinh(a.Hi), math.Sinh(c), math.Cosh(c), math.Sinh(c), math.Cosh(a.Size()), exponentLength)
}

// Cosh sets m to the hyperbolic cosine of a.
func (g *Algebra) Cosh(m, a *Model) {
	c, hi := Centre(a), math.Cosh(a.Size())
	g.unary(m, a, math.Cosh(a.Least()), hi, math.Cosh(c), math.Sinh(c), math.Cosh(c), hi, stepLength*max(1, min(a.Least(), 2)))
}

// Sine sets m to the sine of a, or if cosine is set to its cosine.
func (g *Algebra) Sine(m, a *Model, cosine bool) {
	at, crest := math.Sin, math.Pi/2
	value, slope := math.Sincos(Centre(a))
	if cosine {
		at, crest, value, slope = math.Cos, 0, slope, -value
	}
	lo, hi, rounding := -1.0, 1.0, epsilon*a.Size()
	// reaches reports whether the range holds a point that is a whole number of turns from phase.
	reaches := func(phase float64) bool {
		return math.Floor((a.Hi+rounding-phase)/(2*math.Pi)) >= (a.Lo-rounding-phase)/(2*math.Pi)
	}
	if a.Width() < 2*math.Pi && a.Size() < 0x1p39 {
		if !reaches(crest) {
			hi = min(1, max(at(a.Lo), at(a.Hi))+rounding)
		}
		if !reaches(crest + math.Pi) {
			lo = max(-1, min(at(a.Lo), at(a.Hi))-rounding)
		}
	} else {
		value = math.NaN()
	}
	g.unary(m, a, lo, hi, value, slope, -value, 1, waveLength)
	m.Lo, m.Hi, m.Remainder = max(m.Lo-rounding, -1), min(m.Hi+rounding, 1), m.Remainder+rounding
}

// Tanh sets m to the hyperbolic tangent of a.
func (g *Algebra) Tanh(m, a *Model) {
	f := math.Tanh(Centre(a))
	g.unary(m, a, math.Tanh(a.Lo), math.Tanh(a.Hi), f, 1-f*f, -2*f*(1-f*f), min(2, 16*exp(-2*a.Least())), stepLength)
	m.Remainder += epsilon
}

// Logistic sets m to 1/(1 + e⁻ᵃ).
func (g *Algebra) Logistic(m, a *Model) {
	at := func(v float64) float64 { return 1 / (1 + math.Exp(-v)) }
	f, rest, lo := at(Centre(a)), at(-Centre(a)), 0.0
	if a.Lo > -708 {
		lo = at(a.Lo)
	}
	g.unary(m, a, lo, at(max(a.Hi, -708)), f, f*rest, f*rest*(rest-f), min(0.125, math.Exp(-a.Least())), exponentLength)
}

// Erf sets m to the error function of a.
func (g *Algebra) Erf(m, a *Model) {
	c, far := Centre(a), min(a.Least(), 30)
	slope := 2 / math.SqrtPi * math.Exp(-c*c)
	g.unary(m, a, math.Erf(a.Lo), math.Erf(a.Hi), math.Erf(c), slope, -2*c*slope, 2/math.SqrtPi*min(2, (4+4*far*far)*math.Exp(-far*far)), stepLength)
}

// Atan sets m to the arc tangent of a.
func (g *Algebra) Atan(m, a *Model) {
	c, far := Centre(a), math.Hypot(1, a.Least())
	slope := 1 / (1 + c*c)
	g.unary(m, a, math.Atan(a.Lo), math.Atan(a.Hi), math.Atan(c), slope, -2*c*slope*slope, 2/(far*far*far), stepLength*far)
}

// nonNegative sets part to a where that is not negative. What lies elsewhere is undefined.
func (g *Algebra) nonNegative(part, a *Model) {
	if *part = *a; a.Hi < 0 {
		g.Constant(part, math.NaN())
	} else if a.Lo < 0 {
		part.Lo, part.Partial = 0, true
		g.finish(part)
	}
}

// sliver is the share of a range that [Algebra.SkipPoles] leaves out about zero.
const sliver = 0.01

// Log sets m to the logarithm of a. Where a may vanish, its factors tell whether it does so
// along simple seams alone.
func (g *Algebra) Log(m, a *Model, factors ...*Model) {
	var x Model
	if g.nonNegative(&x, a); g.undefined(m, &x, &x) {
		return
	}
	g.logarithm(m, &x, poleRatio)
	if x.Lo == 0 && g.vanishesSimply(m, factors, 1) && g.SkipPoles {
		g.Within(m, log(sliver*x.Hi), m.Hi)
	}
}

func log(v float64) float64 {
	if v < 0x1p-1022 { // math.Log misreads subnormal numbers on amd64
		return math.Log(v*0x1p54) - 54*math.Ln2
	}
	return math.Log(v)
}

// logarithm sets m to that of a, which is not negative. It is resolved up to the given ratio of a's values.
func (g *Algebra) logarithm(m, a *Model, ratio float64) {
	// In units of the centre no derivative leaves the range of floats.
	x, unit := *a, Centre(a)
	if unit > 1e-300 && unit < 1e300 {
		g.Affine(&x, a, 1/unit, 0)
	} else {
		unit = math.NaN()
	}
	c := Centre(&x)
	g.unary(m, &x, log(a.Lo), log(a.Hi), log(c)+log(unit), 1/c, -1/(c*c), 2/(x.Lo*x.Lo*x.Lo), times(ratio-1, x.Lo))
	m.Remainder += epsilon
}

// Power sets m to aᵖ for a number p. The factors of a are as for [Algebra.Log].
func (g *Algebra) Power(m, a *Model, p float64, factors ...*Model) {
	x, whole := *a, p == math.Round(p)
	if !whole {
		g.nonNegative(&x, a)
	}
	if g.undefined(m, &x, &x) {
		return
	}
	near, far := x.Least(), x.Size()
	// The evaluator takes exp(p·log|a|), or squares many times.
	rounding := 0.0
	if p != -1 && p != 0.5 {
		rounding = epsilon * min(math.Abs(p)*(1+math.Abs(math.Log(max(near, 1e-300)))+math.Abs(math.Log(far))), 1e3)
	}
	lo, hi := powerRange(x.Lo, x.Hi, p)
	if rounding > 0 && lo > 0 && lo < 1e-300 || rounding > 0 && hi < 0 && hi > -1e-300 {
		lo, hi = min(lo, 0), max(hi, 0)
	}
	c := Centre(&x)
	f, third := math.Pow(c, p), math.Abs(p*(p-1)*(p-2))*max(math.Pow(near, p-3), math.Pow(far, p-3))
	if near < 1e-90 || far > 1e90 || !(math.Abs(f) > 1e-30 && math.Abs(f) < 1e30) && third < 1e-290 {
		third = inf // it may have left the range of floats
	}
	length := near * math.Expm1(min(math.Log(poleRatio), exponentLength/math.Abs(p)))
	g.unary(m, &x, lo, hi, f, p*f/c, p*(p-1)*f/(c*c), third, length)
	m.Lo, m.Hi = m.Lo-times(rounding, min(math.Abs(m.Lo), math.MaxFloat64)), m.Hi+times(rounding, min(math.Abs(m.Hi), math.MaxFloat64))
	m.Remainder += times(rounding, m.Size())
	if near == 0 && p < exponentLength && g.vanishesSimply(m, factors, m.Size()) && p < 0 && g.SkipPoles {
		top := math.Pow(sliver*far, p)
		g.Within(m, -top, top)
	}
}

// powerRange returns the range of vᵖ for v from lo to hi, where it is defined throughout.
func powerRange(lo, hi, p float64) (least, most float64) {
	a, b := math.Pow(lo, p), math.Pow(hi, p)
	least, most = min(a, b), max(a, b)
	switch odd := math.Abs(math.Mod(p, 2)) == 1; {
	case lo > 0 || hi < 0:
	case p > 0:
		least = min(least, 0)
	case odd && lo < 0:
		return -inf, inf
	default:
		most = inf
	}
	return least, most
}

// RequireLevel hides m unless it stays within a few e-folds of itself. A product of many
// factors can be as narrow as a high power.
func (g *Algebra) RequireLevel(m *Model) { g.Require(m, m, m.Least()*math.Exp(exponentLength), inf) }
