// Package limit refuses runs of a particle method that are too large, before any work.
package limit

import (
	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/pde"
)

const (
	// MaxValues bounds the coordinates of all the points that a run returns.
	MaxValues = 250_000_000

	maxSteps                           = 1_000_000_000
	maxGasParticles, maxSolidParticles = 100_000, 30_000
)

const advice = "use fewer particles, replicas or frames"

// Values refuses a run that returns so many coordinates.
func Values(count float64) error {
	if count > MaxValues {
		return pde.Refuse("", "%.3g coordinates are past the limit of %d: %s", count, MaxValues, advice)
	}
	return Memory(8 * count)
}

// Memory refuses work that needs at least so many bytes, if the system would not grant them.
func Memory(bytes float64) error {
	if err := huge.Check(bytes); err != nil {
		return pde.Refuse("", "%v: %s", err, advice)
	}
	return nil
}

// Steps refuses a number of steps or, if that is zero, a step for a run of that duration.
func Steps(steps int, step, duration float64) error {
	switch {
	case steps > maxSteps:
		return pde.Refuse("steps", "%d are past the limit of %d", steps, maxSteps)
	case steps == 0 && step > 0 && duration/step > maxSteps:
		return pde.Refuse("sampler.step", "it makes %.3g steps, past the limit of %d", duration/step, maxSteps)
	}
	return nil
}

// Gas refuses a chain of n particles in dim dimensions that warms up for so many steps, if they are given,
// and then takes snapshots that are thin steps apart.
func Gas(n, dim int, warmup *int, thin, snapshots int) error {
	switch {
	case dim == 3 && n > maxSolidParticles:
		return pde.Refuse("particles", "%d are past the limit of %d for a gas in three dimensions, whose every pair is summed", n, maxSolidParticles)
	case n > maxGasParticles:
		return pde.Refuse("particles", "%d are past the limit of %d for a gas, whose every pair interacts", n, maxGasParticles)
	case warmup != nil && *warmup > maxSteps:
		return pde.Refuse("sampler.warmup", "%d steps are past the limit of %d", *warmup, maxSteps)
	case thin > maxSteps/snapshots:
		return pde.Refuse("sampler.thin", "snapshots so far apart are past the limit of %d steps in all", maxSteps)
	}
	return nil
}
