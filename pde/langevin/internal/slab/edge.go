package slab

import "math"

//go:generate go run ./gen -out kernels_amd64.s -stubs kernels_amd64.go -pkg slab

const (
	// Vacuum is the mass below which an entry sends nothing, so that none decays
	// into the subnormal numbers, which are slow.
	Vacuum = 1e-280
	// seriesBelow is the argument under which bernoulli uses its series.
	seriesBelow = 1e-3
)

// bernoulli returns B(z) and B(−z), where B(z) = z/(eᶻ − 1) is Scharfetter and
// Gummel's rate of jumping up a potential step z.
func bernoulli(z float64) (forward, backward float64) {
	t := math.Abs(z)
	uphill := 1 + t*(t/12-0.5)
	if t >= seriesBelow {
		e := math.Exp(-t)
		uphill = t * e / (1 - e)
	}
	return uphill + max(-z, 0), uphill + max(z, 0)
}

// Pair is the two padded slabs at the ends of an edge.
type Pair struct{ Tail, Head []float64 }

// Pair returns the slabs of the nodes tail and head.
func (v *View) Pair(slabs []float64, tail, head int) Pair {
	return Pair{v.Row(slabs, tail), v.Row(slabs, head)}
}

func meanStepPlain(potential, mass Pair) (moment, total float64) {
	for j, tail := range mass.Tail {
		both := tail + mass.Head[j]
		moment += both * (potential.Head[j] - potential.Tail[j])
		total += both
	}
	return moment, total
}

func oneWayPlain(flux, potential, mass Pair, shift float64) (forward, backward float64) {
	sending := func(mass float64) float64 {
		if math.Abs(mass) < Vacuum {
			return 0
		}
		return mass
	}
	for j := range mass.Tail {
		a, b := bernoulli(potential.Head[j] - potential.Tail[j] - shift)
		flux.Tail[j], flux.Head[j] = a*sending(mass.Tail[j]), b*sending(mass.Head[j])
		forward += flux.Tail[j]
		backward += flux.Head[j]
	}
	return forward, backward
}

func exchangePlain(rate, flux Pair, forward, backward float64) {
	for j := range rate.Tail {
		net := forward*flux.Tail[j] - backward*flux.Head[j]
		rate.Tail[j] -= net
		rate.Head[j] += net
	}
}

// MeanStep returns the mean rise of the potential along an edge, weighted by
// the mass at both ends, or zero if there is none.
func MeanStep(potential, mass Pair) float64 {
	moment, total := meanStep(potential, mass)
	if total <= 0 {
		return 0
	}
	return moment / total
}

// OneWay sets flux.Tail to B(z)·mass.Tail and flux.Head to B(−z)·mass.Head,
// where z is the potential's rise less shift, and returns the sum of each.
func OneWay(flux, potential, mass Pair, shift float64) (forward, backward float64) {
	return oneWay(flux, potential, mass, shift)
}

// Exchange moves forward·flux.Tail − backward·flux.Head from rate.Tail to
// rate.Head.
func Exchange(rate, flux Pair, forward, backward float64) { exchange(rate, flux, forward, backward) }
