package pde

import "fmt"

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
