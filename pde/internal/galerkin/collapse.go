package galerkin

import (
	"fmt"
	"math"
	"slices"

	"github.com/fempde/fempde/pde"
)

// summit is a density's peak at one time.
type summit struct{ time, peak float64 }

// collapse returns the error of a density whose peak has grown by some factor, ever faster, as one does that
// becomes infinite before the next frame. It is nil for any other.
func (r *run) collapse(growth float64) error {
	if len(r.summits) == 0 || len(r.frames) == len(r.Frames) {
		return nil
	}
	// left returns the time in which 1/peak would fall to zero, at the rate at which it has last halved by summit k.
	left := func(k int) float64 {
		now := r.summits[k]
		for _, before := range slices.Backward(r.summits[:k]) {
			if 2*before.peak <= now.peak {
				return (now.time - before.time) / (now.peak/before.peak - 1)
			}
		}
		return math.NaN()
	}
	last := len(r.summits) - 1
	for k, before := range slices.Backward(r.summits) {
		if growth*before.peak > r.summits[last].peak {
			continue
		}
		when := r.summits[last].time + left(last)
		if !(left(last)*math.Sqrt(growth) < left(k) && when+left(last) < r.Frames[len(r.frames)]) {
			break
		}
		return &pde.ToleranceError{Limit: fmt.Sprintf("the density blows up at about t = %.3g: by t = %.6g its peak is %.2g, and grows ever faster. End the run before that", when, r.summits[last].time, r.summits[last].peak)}
	}
	return nil
}
