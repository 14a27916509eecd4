package particles

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/spatial/r2"
	"gonum.org/v1/gonum/stat/distuv"
)

// skim mends the kick of a step from p, if the noise across the nearest wall vanishes there as
// √z does. No Gaussian step resolves that, but the distance z is then nearly a squared Bessel
// process, dz = a dt + √(2κz) dW, whose law is known. The rest of the kick follows along the conormal.
func (k *kicks) skim(p, drift, kick r2.Vec, h float64) r2.Vec {
	const closer = 1e-3
	foot, outward := k.wall.Nearest(p)
	inward := r2.Scale(-1, outward)
	z, a := positive(r2.Dot(r2.Sub(p, foot), inward)), r2.Dot(drift, inward)
	depth := max(z, math.Abs(a)*h)
	conormal := k.conormal(r2.Add(foot, r2.Scale(depth, inward)), inward)
	across := r2.Dot(conormal, inward)
	fall := r2.Dot(k.conormal(r2.Add(foot, r2.Scale(closer*depth, inward)), inward), inward) / (closer * across)
	if !(across > 0 && fall > 0.5 && fall < 2) {
		return kick
	}
	kappa := across / (2 * depth)
	end := kappa * h * squaredBessel(z/(kappa*h), a/kappa, k.rng)
	return r2.Add(kick, r2.Scale((end-z-a*h-r2.Dot(kick, inward))/across, conormal))
}

// squaredBessel draws the end of dz = a dt + √(2z) dW after a unit of time. It is negated if the
// path has touched zero, so that a wall mirrors it back and an exit takes it.
func squaredBessel(z, a float64, rng *rand.Rand) float64 {
	const hair = 1e-6
	gamma := func(shape float64) float64 { return distuv.Gamma{Alpha: shape, Beta: 1, Src: rng}.Rand() }
	poisson := func(mean float64) float64 { return distuv.Poisson{Lambda: mean, Src: rng}.Rand() }
	if a >= 1 {
		return gamma(a + poisson(z))
	}
	// The path first touches zero at the time z/reach.
	switch reach := gamma(1 - a); {
	case reach <= z:
		return gamma(1 + poisson(z-reach))
	case a > 0:
		return (z/reach - 1) * gamma(a)
	default:
		return (z/reach - 1) * (hair - a)
	}
}
