package problems

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// A constant changes no density, but a large one rounds away what does. So the solvers
// get their formulas levelled: with any such constant taken out. It is added back to the
// numbers that depend on it.

const epsilon = 0x1p-52

// use says how a formula enters its equation.
type use struct {
	// exponent makes exp(exponent·formula) the density that the formula stands for. If
	// scaleFree is set, the formula is a direction, whose size means nothing.
	exponent  float64
	scaleFree bool
	// shifts names the reported numbers that rise by any constant in the formula.
	shifts []string
}

var (
	asLogDensity = use{exponent: 1}
	asPotential  = use{exponent: -1}
	asDirection  = use{exponent: 1, scaleFree: true}
)

func (u use) unit() float64 { return 1 / math.Abs(u.exponent) }

// negligible reports whether rounding at that size is below every tolerance.
func (u use) negligible(size float64) bool { return epsilon*size <= pde.MinTolerance*u.unit() }

// shift is a constant that was taken out of a formula.
type shift struct {
	use
	at func(t float64) float64
}

// noise is the rounding that is left in a formula, relative to the density.
type noise struct {
	key        string
	bulk, size float64
}

// level returns e without its large constant, if it has one, and that constant at the start.
func (v value) level(e formula.Expr, u use) (levelled formula.Expr, constant float64) {
	r := v.r
	if e = r.steepened(e, u); r.err != nil || r.origin.format1 || r.usesMeans(e) {
		return e, 0
	}
	varying, offset := e.Split(r.coordinates...)
	times, size := r.testTimes(e, offset)
	if u.negligible(size) && u.negligible(r.leastBulk(e, u, times)) {
		return e, 0
	}
	hidden := r.scope.Number(r.hiddenConstant(varying, u, times))
	levelled, offset = varying.Sub(hidden), offset.Add(hidden)
	at := r.overTime(offset)
	if !scalar.Finite(size) || r.centres(levelled, at, u, times) {
		v.noteRounding(e, u)
		return e, 0
	}
	v.noteRounding(levelled, u)
	r.shifts = append(r.shifts, shift{u, at})
	return levelled, at(r.span.Start)
}

// levelled is level for a formula whose constant no solver needs.
func (v value) levelled(e formula.Expr, u use) formula.Expr {
	e, _ = v.level(e, u)
	return e
}

// overTime compiles a formula in t alone.
func (r *reader) overTime(e formula.Expr) func(t float64) float64 {
	f := r.functionOf(nil, e)
	return func(t float64) float64 {
		var value [1]float64
		f(value[:], nil, t)
		return value[0]
	}
}

// testTimes returns the times at which to look at e, and the largest size of its offset and
// of the offset's rate. That is not finite if the offset is not.
func (r *reader) testTimes(e, offset formula.Expr) (times []float64, size float64) {
	span := r.span
	times = []float64{span.Start}
	if e.Uses("t") {
		times = append(times, span.Start+(span.End-span.Start)/math.Phi, span.End)
	}
	value, rate, worst := r.overTime(offset), r.overTime(offset.Derivative("t")), span.Start
	for _, t := range slices.Concat(times, span.Frames()) {
		here := math.Abs(value(t))
		if slope := math.Abs(rate(t)); scalar.Finite(slope) {
			here = max(here, slope)
		}
		if here > size {
			worst = t
		}
		size = max(size, here)
	}
	if !slices.Contains(times, worst) {
		times = append(times, worst)
	}
	return times, size
}

// quietest returns the point at which e is rounded least at time t, and its bulk there.
func (r *reader) quietest(e formula.Expr, u use, t float64) (pde.Points, float64) {
	return r.lowest(r.function(e.Bulk(r.coordinates...)), t, u.negligible)
}

// leastBulk returns the bulk that e has even where it is rounded least, at the worst of the times.
func (r *reader) leastBulk(e formula.Expr, u use, times []float64) (bulk float64) {
	for _, t := range times {
		if _, least := r.quietest(e, u, t); scalar.Finite(least) {
			bulk = max(bulk, least)
		}
	}
	return bulk
}

// hiddenConstant returns a large value that e has at all the times though no term shows it,
// as a table's offset. Taking it out leaves its noise, but spares the solver its size.
func (r *reader) hiddenConstant(e formula.Expr, u use, times []float64) float64 {
	low, high, f := math.Inf(1), math.Inf(-1), r.function(e)
	for _, t := range times {
		x, _ := r.quietest(e, u, t)
		value := valuesAt(f, x, t)[0]
		// The value at the peak serves better, unless that lies in a well of another order.
		if peak := r.atPeak(e, u, t); math.Abs(peak-value) < math.Abs(value) {
			value = peak
		}
		low, high = min(low, value), max(high, value)
	}
	if common := min(max(0, low), high); scalar.Finite(common) && !u.negligible(math.Abs(common)) {
		return common
	}
	return 0
}

// atPeak returns the value of e where its density is highest.
func (r *reader) atPeak(e formula.Expr, u use, t float64) float64 {
	sign := math.Copysign(1, -u.exponent)
	_, least := r.lowest(r.function(e.Mul(r.scope.Number(sign))), t, never)
	return sign * least
}

// centres reports whether the constant cancels the rest of its formula at the density's
// peak, as in x² − 200x + 10⁴. The formula is then better as it was typed.
func (r *reader) centres(rest formula.Expr, constant func(t float64) float64, u use, times []float64) bool {
	return slices.ContainsFunc(times, func(t float64) bool {
		peak := r.atPeak(rest, u, t)
		return !u.negligible(math.Abs(peak)) && math.Abs(peak+constant(t)) < math.Abs(peak)/2
	})
}

// noteRounding keeps the noise of e, for checkRounding.
func (v value) noteRounding(e formula.Expr, u use) {
	r := v.r
	if r.err != nil || r.origin.format1 || r.usesMeans(e) {
		return
	}
	_, offset := e.Split(r.coordinates...)
	times, _ := r.testTimes(e, offset)
	bulk, unit := r.leastBulk(e, u, times), u.unit()
	if u.scaleFree {
		values := slices.DeleteFunc(valuesAt(r.function(e), r.spreadPoints(), times[0]), math.IsNaN)
		if len(values) > 0 {
			unit = slices.Max(values) - slices.Min(values)
		}
	}
	if !u.negligible(bulk) {
		r.noises = append(r.noises, noise{v.key, bulk, epsilon * bulk / unit})
	}
}

// checkRounding refuses a formula that is too noisy for the tolerance.
func (r *reader) checkRounding(tolerance float64) error {
	for _, n := range r.noises {
		if n.size > tolerance {
			return pde.Refuse(n.key, "rounding swamps the tolerance of %g: the formula passes through values of about %.1g, which blurs "+
				"the density by %.1g of itself; take the large constant out of it", tolerance, n.bulk, n.size)
		}
	}
	return nil
}

// addConstants adds what was taken out of the formulas to the numbers that depend on it.
func (r *reader) addConstants(report *pde.Report) {
	for _, s := range r.shifts {
		s.apply(report.Results, r.span.Start)
		for _, frame := range report.Frames {
			s.apply(frame.Quantities, frame.Time)
		}
	}
}

func (s shift) apply(quantities pde.Quantities, t float64) {
	for i := range quantities {
		if q := &quantities[i]; q.Group == "" && slices.Contains(s.shifts, q.Name) {
			constant := s.at(t)
			q.Value += constant
			q.Error += epsilon * math.Abs(constant)
			q.Scale = max(math.Abs(q.Value), q.Scale-math.Abs(constant), min(q.Scale, s.unit()))
		}
	}
}
