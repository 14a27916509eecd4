//go:build !amd64 || noasm

package slab

func meanStep(potential, mass Pair) (moment, total float64) { return meanStepPlain(potential, mass) }

func oneWay(flux, potential, mass Pair, shift float64) (forward, backward float64) {
	return oneWayPlain(flux, potential, mass, shift)
}

func exchange(rate, flux Pair, forward, backward float64) {
	exchangePlain(rate, flux, forward, backward)
}
