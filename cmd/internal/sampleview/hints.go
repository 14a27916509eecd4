package sampleview

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/validation"
)

// hints returns the ways in which samples whose frame k has failed may have been taken
// for what they are not. The solution has so many frames.
func hints(result *validation.Result, s *validation.Samples, k, frames int) (notes []string) {
	if s.Times == nil && frames > 1 {
		note := fmt.Sprintf("The samples name no time, so they were taken for t = %.6g; --time chooses another frame.", result.Frames[k].Time)
		if s.Systems >= frames-1 && s.Systems > 1 && !result.Chain {
			note += fmt.Sprintf(" If their %d snapshots are at different times, save those as \"time\" beside \"samples\" in an .npz.", s.Systems)
		}
		notes = append(notes, note)
	}
	f, alive := result.Frames[k], s.Survivors(k)
	if f.Survival != nil && alive.Frames[0].Len() == s.Frames[k].Len() && f.Survival.Deviation > 4 {
		notes = append(notes, "No row is absorbed. Keep each particle that has taken an exit as a row of NaN.")
	}
	if result.Null != validation.Independent || result.Chain || f.Views == nil {
		return notes
	}
	const mostRows = 100_000
	rows := alive.Frames[0][0][:min(alive.Particles(), mostRows)]
	sorted := slices.Sorted(slices.Values(rows))
	if r := serialCorrelation(rows, sorted); r > max(0.05, 5/math.Sqrt(float64(len(rows)))) && !slices.IsSorted(rows) {
		return append(notes, fmt.Sprintf("Successive rows are correlated (%.2f). If they are the states of a Markov chain, pass --chain.", r))
	}
	if repeats := 1 - float64(len(slices.Compact(sorted)))/float64(len(rows)); repeats > 0.05 && f.Rounding == 0 {
		notes = append(notes, fmt.Sprintf("%.0f%% of the rows repeat the value of another, so they are not independent draws. "+
			"If they were resampled, give the points and weights from before that; if they were rounded, save more digits.", 100*repeats))
	}
	return notes
}

// serialCorrelation returns the correlation of each value's rank with that of the next.
func serialCorrelation(values, sorted []float64) float64 {
	ranks := make([]float64, len(values))
	for i, v := range values {
		rank, _ := slices.BinarySearch(sorted, v)
		ranks[i] = float64(rank)
	}
	return stat.Correlation(ranks[1:], ranks[:len(ranks)-1], nil)
}
