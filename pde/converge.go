package pde

import (
	"context"
	"errors"
	"math"
)

// Attempt is one solve with its error estimates.
type Attempt interface {
	// Excess is the largest ratio of an error to what the tolerance allows.
	Excess() float64
}

// patience is how many attempts in a row may fail to lower the error.
const patience = 7

// Converge calls improve on the latest attempt until one meets the tolerance.
// improve returns a [*ToleranceError] when it can go no further. Converge then
// returns the best attempt and the limit that was met, as it does when errors
// stop falling or the context's deadline has passed; the limit is empty on success. Any other error ends the search.
func Converge[A Attempt](ctx context.Context, first A, improve func(A) (A, error)) (best A, limit string, err error) {
	best, latest := first, first
	record, idle := math.Inf(1), 0
	for {
		excess := latest.Excess()
		if excess <= best.Excess() {
			best = latest
		}
		if idle++; excess < 0.8*record {
			record, idle = excess, 0
		}
		switch {
		case excess <= 1:
			return best, "", nil
		case OutOfTime(ctx):
			return best, TimeLimit, nil
		case ctx.Err() != nil:
			return best, "", ctx.Err()
		case idle >= patience:
			return best, "refinement no longer lowers it, because of round-off or a singularity: ask for a looser tolerance", nil
		}
		if latest, err = improve(latest); err != nil {
			if stop := (*ToleranceError)(nil); errors.As(Overdue(ctx, err), &stop) {
				return best, stop.Limit, nil
			}
			return best, "", err
		}
	}
}
