package flow

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/pde"
)

// At a front the integrand of the dissipation jumps, so cells of size h leave an error of order h.
// But its integral between two levels of the density is smooth in those. So the levels near zero can
// be left out, and made up for by the ones above: Richardson extrapolation in the level.

const (
	// The filter χ(s) = 1 − (1 − s)^filterEnd·q(s), for s < 1, has filterZeros zeros at 0, and χ − 1 as many vanishing moments.
	filterZeros, filterEnd = 3, 6
	// filterLevels is the number of levels tried, each half the last.
	filterLevels = 4
)

// filter returns the coefficients of q.
var filter = sync.OnceValue(func() []float64 {
	const n = 2 * filterZeros
	conditions, q := mat.NewDense(n, n, nil), mat.NewVecDense(n, nil)
	for k := range filterZeros {
		// q begins as the series of (1 − s)^−filterEnd does.
		conditions.Set(k, k, 1)
		q.SetVec(k, math.Gamma(float64(filterEnd+k))/math.Gamma(filterEnd)/math.Gamma(float64(k+1)))
		for j := range n {
			conditions.Set(filterZeros+k, j, math.Gamma(float64(j+k+1))/math.Gamma(float64(j+k+filterEnd+2)))
		}
	}
	_ = q.SolveVec(conditions, q) // the rows only differ in size
	return q.RawVector().Data
})

// filtered returns the sums of some parts under the filter, for each level of the density.
func filtered(parts, density []float64) (sums [filterLevels]float64) {
	level, q := slices.Max(density), filter()
	for k := range sums {
		for i, part := range parts {
			s, polynomial := max(0, density[i])/level, 0.0
			if s < 1 {
				for _, c := range slices.Backward(q) {
					polynomial = polynomial*s + c
				}
			}
			cube := (1 - s) * (1 - s) * (1 - s)
			sums[k] += part * (1 - cube*cube*polynomial)
		}
		level /= 2
	}
	return sums
}

// sharpenDissipation replaces the dissipation of two states by a filtered one, if that is the more certain.
func (e *elements) sharpenDissipation(views []view, numbers []pde.Quantities) {
	i := slices.IndexFunc(numbers[0], func(q pde.Quantity) bool { return q.Path() == "dissipation" })
	if i < 0 {
		return
	}
	var sums [2][filterLevels]float64
	equation := e.equation()
	for k, v := range views {
		parts, _ := equation.Dissipation(v.Samples, v.Time, 0)
		sums[k] = filtered(parts, v.Samples.Density)
	}
	// An error of first order is about twice the difference between the two degrees.
	lower, higher := &numbers[0][i], &numbers[1][i]
	least := 3 * math.Abs(higher.Value-lower.Value)
	higher.Error = 2 * least / 3
	for k := range filterLevels - 1 {
		change := 2 * math.Abs(sums[1][k]-sums[1][k+1])
		if total := change + math.Abs(sums[1][k]-sums[0][k]); total < least {
			least, lower.Value, higher.Value, higher.Error = total, max(0, sums[0][k]), max(0, sums[1][k]), change
		}
	}
	lower.Error = higher.Error
}
