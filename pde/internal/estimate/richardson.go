package estimate

import (
	"math"
	"slices"
)

func square(x float64) float64 { return x * x }

// Table is Neville's table for the Richardson extrapolation of a series to h = 0 in powers of h².
// Column k is free of the terms up to h^2k; the slices run over the columns.
type Table struct {
	// Best is the column's entry from the finest levels.
	Best []float64
	// Change is the distance from that entry to the one before, and Earlier the
	// distance between the two before, or zero if the column is too short.
	Change, Earlier []float64
}

// NewTable returns that of one number, as each level gives it, coarsest first.
func NewTable(s, spacing []float64) Table {
	var t Table
	column := slices.Clone(s)
	for k := 0; ; k++ {
		n := len(column)
		t.Best = append(t.Best, column[n-1])
		if n == 1 {
			return t
		}
		t.Change, t.Earlier = append(t.Change, math.Abs(column[n-1]-column[n-2])), append(t.Earlier, 0)
		if n > 2 {
			t.Earlier[k] = math.Abs(column[n-2] - column[n-3])
		}
		for i := range n - 1 {
			column[i] = column[i+1] + (column[i+1]-column[i])/(square(spacing[i]/spacing[i+k+1])-1)
		}
		column = column[:n-1]
	}
}

// Pool is the mean change in each column over many series, relative to their
// scales. One series can seem to converge by chance, but a pool cannot.
type Pool []float64

// NewPool returns that of some tables.
func NewPool(tables []Table, scales []float64, columns int) Pool {
	p := make(Pool, columns)
	for i, t := range tables {
		for k := range p {
			p[k] += t.Change[k] / scales[i] / float64(len(tables))
		}
	}
	return p
}

const (
	// regular is the factor by which a column must shrink the changes of the
	// one before for the series in h² to be believed.
	regular = 0.2
	// poolShare is the least error, relative to the pool's, that a number claims.
	poolShare = 0.15
)

// Regular returns the column whose entry is the most accurate, and its error.
//
// A column's last two changes bound its error even if the true order is only 1,
// as at a front, or the error jumps about. Where both the number and
// the pool show the expected order, the next column is taken instead, with the
// error of this one. No number is believed to gain much more from a column than
// the pool does.
func (t Table) Regular(p Pool, scale float64, spacing []float64) (column int, err float64) {
	last := len(spacing) - 1
	step := square(spacing[last-1] / spacing[last])
	err = math.Inf(1)
	previous := 0.0
	for k, change := range t.Change {
		bound := max(change, poolShare*p[k]*scale, t.Earlier[k]/math.Pow(step, float64(k+1))/2)
		candidate, factor := k, safetyFactor(change, t.Earlier[k], step)
		if k > 0 && p[k-1] > 0 {
			gain := p[k] / p[k-1]
			bound = max(bound, previous*min(gain, 1)/2)
			if gain < regular && bound < 2*regular*previous {
				candidate, factor = k+1, min(1, max(step/10, 1.5/(square(spacing[last-k-1]/spacing[last])-1)))
			}
		}
		claim := factor * bound
		if candidate == k {
			claim = factor * max(bound, t.Earlier[k]/step)
		}
		if claim < err {
			column, err = candidate, claim
		}
		previous = bound
	}
	return column, err
}

// Erratic is [Table.Regular] for a number whose error depends on how a front or a jump
// happens to lie in the mesh. It removes the term in h² at most, and bounds
// what is left by the last two changes.
func (t Table) Erratic(p Pool, scale float64, spacing []float64) (column int, err float64) {
	last := len(spacing) - 1
	ratio := spacing[last-1] / spacing[last]
	err = math.Inf(1)
	for k, change := range t.Change[:min(2, last-1)] {
		if claim := 2 * max(change, t.Earlier[k]/ratio, poolShare*p[k]*scale); claim < err {
			column, err = k, claim
		}
	}
	return column, err
}

// safetyFactor returns the ratio of a column's error to its last change, if changes go
// on shrinking as the last did, at an order between 1 and 2. Each level divides
// h² by step.
func safetyFactor(change, earlier, step float64) float64 {
	ratio := step
	if earlier > 0 {
		ratio = max(math.Sqrt(step), min(earlier/change, step))
	}
	return 1.6 * max(1, 1/(ratio-1))
}

// ColumnWeights returns each level's weight in the best entry of a column.
func ColumnWeights(column int, spacing []float64) []float64 {
	weights := make([]float64, len(spacing))
	for i := range weights {
		unit := make([]float64, len(spacing))
		unit[i] = 1
		weights[i] = NewTable(unit, spacing).Best[column]
	}
	return weights
}
