package pde

import (
	"context"
	"errors"
	"fmt"
)

// InputError says why a problem has no answer as it is posed.
type InputError struct {
	// Key is the setting at fault, as a problem file spells it.
	Key string
	// Cause says what is wrong and what to do.
	Cause string
}

func (e *InputError) Error() string {
	if e.Key == "" {
		return e.Cause
	}
	return e.Key + ": " + e.Cause
}

// Refuse returns an [*InputError] about key.
func Refuse(key, format string, args ...any) error {
	return &InputError{Key: key, Cause: fmt.Sprintf(format, args...)}
}

// ToleranceError comes with the best solution found when that solution misses
// the tolerance or ends early.
type ToleranceError struct {
	// Limit says what stopped the solver.
	Limit string
}

func (e *ToleranceError) Error() string { return "the tolerance was not reached: " + e.Limit }

// TimeLimit is the limit that a solve meets at the deadline of its context. It then returns
// its best solution so far, with error bars that still hold, and a [*ToleranceError].
const TimeLimit = "the time limit was reached: allow more time, or ask for a looser tolerance"

// OutOfTime reports whether the context's deadline has passed.
func OutOfTime(ctx context.Context) bool { return errors.Is(ctx.Err(), context.DeadlineExceeded) }

// Overdue returns err, unless it is not nil and the context's deadline has passed. Whatever
// failed then may have been cut short, even a refusal's evidence, so it returns the [TimeLimit].
func Overdue(ctx context.Context, err error) error {
	if err != nil && OutOfTime(ctx) {
		return &ToleranceError{Limit: TimeLimit}
	}
	return err
}

// IsRefusal reports whether err is, or wraps, an [*InputError].
func IsRefusal(err error) bool { return errors.As(err, new(*InputError)) }
