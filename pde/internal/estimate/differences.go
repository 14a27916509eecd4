// Package estimate turns the results of successive discretisations into error estimates:
// by Richardson extrapolation where the errors are a series in h², and by differences otherwise.
//
// One number can agree between two levels by chance, but many cannot. So each estimate is
// held to a share of what the other numbers show.
package estimate

import (
	"math"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// Change is a reported number, and how far it lies from that of a coarser level.
type Change struct {
	*pde.Quantity
	Difference float64
}

// kind names the numbers that are one quantity at different times.
type kind struct {
	group, name string
	index       int
}

func (c Change) kind() kind {
	k := kind{group: c.Group, name: c.Name}
	if len(c.Index) > 0 {
		k.index = c.Index[0]
	}
	return k
}

// Changes pairs the numbers of some frames with those of a coarser level. One that the
// coarser level lacks has changed by its own size.
func Changes(fine, coarse []pde.Frame) (changes []Change) {
	for f, frame := range fine {
		others := make(map[string]float64, len(coarse[f].Quantities))
		for _, q := range coarse[f].Quantities {
			others[q.Path()] = q.Value
		}
		for i, q := range frame.Quantities {
			changes = append(changes, Change{&frame.Quantities[i], math.Abs(q.Value - others[q.Path()])})
		}
	}
	return changes
}

// Add adds each number's difference to its error, and a relative error that all share.
func Add(changes []Change, tolerance, shared float64) {
	// These shares of the largest difference of a number's kind, and of all numbers, are the least errors.
	const kindShare, commonShare = 0.3, 0.03
	ofKind, common := map[kind]float64{}, 0.0
	// One that is under a share slight of the largest of its kind says nothing of the others.
	const slight = 0.01
	largest := map[kind]float64{}
	for _, c := range changes {
		largest[c.kind()] = max(largest[c.kind()], c.Scale)
	}
	for _, c := range changes {
		if relative := c.Difference / c.Scale; c.Role == pde.Held && scalar.Finite(relative) && c.Scale > slight*largest[c.kind()] {
			ofKind[c.kind()], common = max(ofKind[c.kind()], relative), max(common, min(relative, 10*tolerance))
		}
	}
	for _, c := range changes {
		if c.Role != pde.Diagnostic {
			c.Error += max(c.Difference, c.Scale*max(kindShare*ofKind[c.kind()], commonShare*common)) + c.Scale*shared
		}
	}
}

// Contracted returns the error that follows from a number's last two changes. If errors
// halve, that is the last. Where they are seen to fall faster it is a part of it, down to
// least; but no refinement is believed to lower an error by more than gain.
func Contracted(change, before, gain, least float64) float64 {
	if change+before == 0 {
		return 0
	}
	return max(change*min(1, max(least, 4*change/before)), before/gain*least)
}

// RoundOff is the error below which a number of order one never fails a run.
const RoundOff = 2e-13

// ForgiveRoundOff raises the scale of one of an equation's own numbers, if its error is that small.
func ForgiveRoundOff(q *pde.Quantity, tolerance float64) {
	if q.Group == "" && q.Error <= RoundOff {
		q.Scale = max(q.Scale, RoundOff/tolerance)
	}
}
