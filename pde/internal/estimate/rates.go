package estimate

import (
	"cmp"
	"math/cmplx"
	"slices"

	"github.com/fempde/fempde/pde"
)

// Order returns the places of the first count of some eigenvalues, by ascending rate and then frequency.
// Rates that agree to the tolerance are taken for the same.
func Order(values []complex128, count int, tolerance float64) []int {
	order := make([]int, len(values))
	for k := range order {
		order[k] = k
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(real(values[a]), real(values[b])) })
	for from, to := 0, 1; from < len(order); from, to = to, to+1 {
		for to < len(order) && real(values[order[to]]-values[order[from]]) < tolerance*cmplx.Abs(values[order[to]]) {
			to++
		}
		slices.SortStableFunc(order[from:to], func(a, b int) int { return cmp.Compare(imag(values[a]), imag(values[b])) })
	}
	return order[:min(count, len(order))]
}

// Rates returns the results of a steady solve for some eigenvalues, which are in order. errors, unless nil, holds a relative one for each.
func Rates(values []complex128, errors []float64) (results pde.Quantities) {
	for part, name := range []string{"rates", "frequencies"} {
		for k, value := range values {
			q := pde.Quantity{Name: name, Index: []int{k}, Value: [2]float64{real(value), imag(value)}[part], Scale: cmplx.Abs(value)}
			if errors != nil && q.Value != 0 {
				q.Error = errors[k] * q.Scale
			}
			results = append(results, q)
		}
	}
	return results
}
