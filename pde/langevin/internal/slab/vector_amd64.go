//go:build !noasm

package slab

import "github.com/fempde/fempde/internal/processor"

var (
	useAVX2   = processor.AVX2()
	useAVX512 = processor.AVX512()
)

func meanStep(potential, mass Pair) (moment, total float64) {
	switch {
	case useAVX512:
		return meanStepAVX512(potential.Tail, potential.Head, mass.Tail, mass.Head)
	case useAVX2:
		return meanStepAVX2(potential.Tail, potential.Head, mass.Tail, mass.Head)
	}
	return meanStepPlain(potential, mass)
}

func oneWay(flux, potential, mass Pair, shift float64) (forward, backward float64) {
	switch {
	case useAVX512:
		return oneWayAVX512(flux.Tail, flux.Head, potential.Tail, potential.Head, mass.Tail, mass.Head, shift)
	case useAVX2:
		return oneWayAVX2(flux.Tail, flux.Head, potential.Tail, potential.Head, mass.Tail, mass.Head, shift)
	}
	return oneWayPlain(flux, potential, mass, shift)
}

func exchange(rate, flux Pair, forward, backward float64) {
	switch {
	case useAVX512:
		exchangeAVX512(rate.Tail, rate.Head, flux.Tail, flux.Head, forward, backward)
	case useAVX2:
		exchangeAVX2(rate.Tail, rate.Head, flux.Tail, flux.Head, forward, backward)
	default:
		exchangePlain(rate, flux, forward, backward)
	}
}
