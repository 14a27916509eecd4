package study

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

// Caveat says why an observed order means nothing. It is empty if none is known.
type Caveat string

// The caveats.
const (
	RoundOff      Caveat = "round-off"
	OtherError    Caveat = "another error dominates"
	NotAsymptotic Caveat = "not yet asymptotic"
)

// roundOff is the share of a quantity's scale below which an error is taken for
// round-off. Linear solves on fine meshes lose several of a float's digits.
const roundOff = 2e-12

// observation is an error at one step h.
type observation struct {
	h, error float64
	// floor is the size of the errors that do not shrink with h, such as the
	// solver's own, and scale is the quantity's.
	floor, scale float64
	// spread is the standard error of a mean over replicas.
	spread float64
}

func (o observation) caveat() Caveat {
	switch {
	case o.error <= roundOff*o.scale:
		return RoundOff
	case o.error <= o.floor:
		return OtherError
	}
	return ""
}

// orderOfErrors returns the p of error ∝ hᵖ between two observations, and the
// standard error that replicas leave in it.
func orderOfErrors(coarse, fine observation) (order, spread float64) {
	span := math.Log(coarse.h / fine.h)
	return math.Log(coarse.error/fine.error) / span, math.Hypot(coarse.spread/coarse.error, fine.spread/fine.error) / span
}

// orderOfDifferences returns the p for which values q + C·hᵖ at three steps have
// differences of the given ratio, the coarser over the finer. The steps need not
// shrink by one factor: the ratio (h₀ᵖ − h₁ᵖ)/(h₁ᵖ − h₂ᵖ) grows with p.
func orderOfDifferences(h0, h1, h2, ratio float64) float64 {
	up, down := math.Log(h0/h1), math.Log(h2/h1)
	if !(ratio > 0) || math.IsInf(ratio, 0) || !(up > 0 && down < 0) {
		return math.NaN()
	}
	lo, hi := -63.0, 64.1 // no midpoint is zero, where the ratio is 0/0
	for range 60 {
		if p := (lo + hi) / 2; -math.Expm1(p*up)/math.Expm1(p*down) < ratio {
			lo = p
		} else {
			hi = p
		}
	}
	return (lo + hi) / 2
}

// clearSteady takes back the caveat that another error dominates from orders of
// differences that agree closely with a neighbour. That error is then the same in every
// run, as a mesh's is when only the time step varies, and cancels.
func clearSteady(orders []float64, oneSided []bool, caveats []Caveat) {
	const closely, least = 0.05, 0.5
	for i := 1; i < len(orders); i++ {
		if !(oneSided[i-1] && oneSided[i] && orders[i] > least && math.Abs(orders[i]-orders[i-1]) < closely*orders[i]) {
			continue
		}
		for _, k := range []int{i - 1, i} {
			if caveats[k] == OtherError {
				caveats[k] = ""
			}
		}
	}
}

// judge gives a caveat to each order that has none yet and that its neighbours
// do not bear out. Spreads holds the orders' standard errors.
//
// An order that collapses after a sound one has met an error that does not
// shrink with h. Among the rest, an order is asymptotic if it agrees with the
// next, and the last if it agrees with the one before.
func judge(orders, spreads []float64, caveats []Caveat) {
	const least = 0.15
	var sound []int
	for i, p := range orders {
		if caveats[i] != "" || math.IsNaN(p) {
			continue
		}
		expected := least
		if len(sound) > 0 {
			last := sound[len(sound)-1]
			expected = max(least, min(orders[last]/2, 1)-2*math.Hypot(spreads[i], spreads[last]))
		}
		switch {
		case p >= expected:
			sound = append(sound, i)
		case len(sound) > 0 || p > -least:
			caveats[i] = OtherError
		default:
			caveats[i] = NotAsymptotic
		}
	}
	for k, i := range sound {
		j := sound[max(k-1, 0)]
		if k+1 < len(sound) {
			j = sound[k+1]
		}
		if math.Abs(orders[i]-orders[j]) > 0.1+0.07*orders[j]+2*math.Hypot(spreads[i], spreads[j]) {
			caveats[i] = NotAsymptotic
		}
	}
}

// fitOrder returns the least-squares slope of ln error over ln h through the
// ends of the orders that have no caveat, or NaN.
func fitOrder(observations []observation, orders []float64, caveats []Caveat) float64 {
	var x, y []float64
	sound := func(i int) bool { return i >= 0 && i < len(orders) && caveats[i] == "" && !math.IsNaN(orders[i]) }
	for i, o := range observations {
		if sound(i-1) || sound(i) {
			x, y = append(x, math.Log(o.h)), append(y, math.Log(o.error))
		}
	}
	if x == nil {
		return math.NaN()
	}
	_, slope := stat.LinearRegression(x, y, nil, false)
	return slope
}

// extrapolate returns Richardson's limit of values q + C·hᵖ from two of them.
func extrapolate(coarse, fine, stepRatio, order float64) float64 {
	return fine + (fine-coarse)/math.Expm1(order*math.Log(stepRatio))
}
