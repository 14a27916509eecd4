package law

import (
	"slices"

	"github.com/fempde/fempde/pde"
)

// Pick returns the given points of x.
func Pick(x pde.Points, numbers []int) pde.Points {
	picked := pde.NewPoints(len(x), len(numbers))
	for k := range x {
		for j, i := range numbers {
			picked[k][j] = x[k][i]
		}
	}
	return picked
}

// Clone returns a copy of x.
func Clone(x pde.Points) pde.Points {
	clone := make(pde.Points, len(x))
	for k := range x {
		clone[k] = slices.Clone(x[k])
	}
	return clone
}

// Join returns the points of all the parts, one after another.
func Join(parts ...pde.Points) pde.Points {
	if len(parts) == 1 {
		return parts[0]
	}
	joined := make(pde.Points, len(parts[0]))
	for _, part := range parts {
		for k := range part {
			joined[k] = append(joined[k], part[k]...)
		}
	}
	return joined
}
