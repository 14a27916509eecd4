package transport

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/region"
)

const (
	// aim is the sum of indicators that a refinement tries to leave.
	aim = 0.25
	// Above the ratio roughRatio a cell's error falls as at a singularity, and
	// below smoothRatio as for an analytic function.
	roughRatio, smoothRatio = 0.35, 0.15
	// A cell at a corner may be halved many times in a round, since only the
	// pieces at the corner are halved again.
	maxHalvings, maxCornerHalvings = 2, 30
	// cornerGain is about what a halving divides a corner's energy error by:
	// 2^(π/angle).
	cornerGain = 1.6
)

// refined returns the region and the hierarchy for the next attempt.
func (a *attempt) refined() (*region.Region, hierarchy, error) {
	total := floats.Sum(a.indicators)
	if !(total > 0) || math.IsInf(total, 1) {
		return a.region, a.hierarchy, nil
	}
	cells := len(a.indicators)
	corner, gains := make([]bool, cells), make([]float64, cells)
	// reachable is the sum of indicators that the most that one round may do would leave.
	var rough, afterRaise, reachable float64
	for c, q := range a.ratios {
		corner[c] = q > smoothRatio && a.region.AtCorner(c)
		gains[c] = min(100, max(3, 1/(q*q)))
		most := float64(maxHalvings)
		switch {
		case corner[c]:
			gains[c], most = cornerGain, maxCornerHalvings
		case q > roughRatio:
			rough += a.indicators[c]
		}
		reachable += a.indicators[c] / math.Pow(gains[c], most)
		afterRaise += a.indicators[c] * q
	}
	halvings := plan(a.indicators, gains, max(aim, reachable/10))
	marked := 0
	cornerHalvings := make([]int, cells)
	for c, n := range halvings {
		marked += min(n, 1)
		if halvings[c] = min(n, maxHalvings); corner[c] {
			halvings[c], cornerHalvings[c] = min(n, 1), min(n, maxCornerHalvings)
		}
	}

	next := a.hierarchy
	if step := slices.Index(hierarchies[:], next.degrees); a.Mesh.Degree == 0 {
		switch {
		case step+1 < len(hierarchies) && 2*marked > cells && afterRaise < 2*aim:
			next.degrees = hierarchies[step+1]
			return a.region, next, nil
		case step+1 < len(hierarchies) && cells > 1000 && afterRaise < smoothRatio*total:
			next.degrees = hierarchies[step+1]
			return a.region, next, nil
		case step > 0 && a.Domain.Dim == 2 && a.hierarchy.rounds >= 3 && cells > 600 && rough > 0.8*total && total > 10 && 8*marked > cells:
			// Along a jump or a kink, small cells are worth more than a high degree. Until
			// a few rounds have failed to smooth it, a fine ripple looks the same.
			next.degrees = hierarchies[step-1]
		}
	}
	next.rounds++
	r, err := a.region.Refine(halvings, cornerHalvings)
	return r, next, err
}

// plan returns how often to halve each cell so that the indicators' sum, which a halving
// divides by the cell's gain, is spread evenly and sums to at most target.
func plan(indicators, gains []float64, target float64) []int {
	halvings := make([]int, len(indicators))
	logs, steps := make([]float64, len(indicators)), make([]float64, len(indicators))
	for c := range indicators {
		logs[c], steps[c] = math.Log(indicators[c]), math.Log(gains[c])
	}
	for threshold := floats.Max(logs) - 0.1; ; threshold -= 0.5 {
		left := 0.0
		for c, part := range indicators {
			if logs[c] > threshold {
				halvings[c] = int(math.Ceil((logs[c] - threshold) / steps[c]))
				part = math.Exp(logs[c] - float64(halvings[c])*steps[c])
			}
			left += part
		}
		if left <= target {
			return halvings
		}
	}
}
