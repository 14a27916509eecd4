// Package missed tells a solve that missed its tolerance from one that failed.
package missed

import (
	"errors"

	"github.com/fempde/fempde/pde"
)

// Tolerance sorts the error of a solve. If it comes with a solution that only misses
// the tolerance, it is returned as miss. Any other is a failure.
func Tolerance[S comparable](solution S, err error) (miss *pde.ToleranceError, failure error) {
	var none S
	if solution != none && errors.As(err, &miss) {
		return miss, nil
	}
	return nil, err
}
