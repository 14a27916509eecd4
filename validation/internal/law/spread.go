package law

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fempde/fempde/pde"
)

// Spread returns n points that stand for the law as evenly as may be: it cuts the law
// into n boxes of equal mass, and takes a point from the middle of each. It also tells
// which of them lie on singular charge.
func (l *Law) Spread(ctx context.Context, n int, rng *rand.Rand) (x pde.Points, singular []bool, err error) {
	each := min(max(1<<14/n, 4), 64)
	rule, err := l.Rule(ctx, 3*each*n, rng)
	if err != nil {
		return nil, nil, err
	}
	var picked []int
	taken := make([]bool, len(rule.Weights)) // a point may be a member of two boxes
	var cut func(members []int)
	cut = func(members []int) {
		axis, middle := widest(rule.X, members)
		if len(members) >= 2*each {
			slices.SortFunc(members, func(i, j int) int { return cmp.Compare(rule.X[axis][i], rule.X[axis][j]) })
			half := len(members) / each / 2 * each
			cut(members[:half])
			cut(members[half:])
			return
		}
		gap := func(i int) (squared float64) {
			if taken[i] {
				return math.Inf(1)
			}
			for k, center := range middle {
				squared += (rule.X[k][i] - center) * (rule.X[k][i] - center)
			}
			return squared
		}
		picked = append(picked, slices.MinFunc(members, func(i, j int) int { return cmp.Compare(gap(i), gap(j)) }))
		taken[picked[len(picked)-1]] = true
	}
	cut(rule.Thin(each*n, rng))
	for _, i := range picked {
		singular = append(singular, rule.Density[i] == 0)
	}
	return Pick(rule.X, picked), singular, nil
}

// Stratified returns, in random order, one draw from each n-th of the law.
func (l *Law) Stratified(ctx context.Context, n int, rng *rand.Rand) (pde.Points, error) {
	rule, err := l.Rule(ctx, max(4*n, min(32*n, 1<<20)), rng)
	if err != nil {
		return nil, err
	}
	picked := rule.Thin(n, rng)
	rng.Shuffle(len(picked), func(i, j int) { picked[i], picked[j] = picked[j], picked[i] })
	return Pick(rule.X, picked), nil
}

// widest returns the axis along which some of the points x reach farthest, and their mean.
func widest(x pde.Points, members []int) (axis int, middle []float64) {
	reach := 0.0
	for k := range x {
		lo, hi, sum := math.Inf(1), math.Inf(-1), 0.0
		for _, i := range members {
			lo, hi, sum = min(lo, x[k][i]), max(hi, x[k][i]), sum+x[k][i]
		}
		if middle = append(middle, sum/float64(len(members))); hi-lo > reach {
			axis, reach = k, hi-lo
		}
	}
	return axis, middle
}
