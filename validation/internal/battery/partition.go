package battery

import (
	"cmp"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
)

const (
	depth = 8
	// Bins is the number of bins in each partition.
	Bins = 1 << depth
)

// knots cuts the line into bins. Bin b ends at knot b, and the last knot is +Inf.
type knots [Bins]float64

// newKnots puts the knots at quantiles of the values, closer together in the tails.
func newKnots(values []float64) *knots {
	slices.Sort(values)
	var k knots
	for b := range k {
		k[b] = quantile(values, (1-math.Cos(math.Pi*float64(b+1)/Bins))/2)
	}
	k[Bins-1] = math.Inf(1)
	return &k
}

func (k *knots) sort(bins []uint8, values []float64) {
	for i, v := range values {
		var b uint8
		for half := uint8(Bins / 2); half > 0; half /= 2 {
			b += half & -above(v, k[b+half-1])
		}
		bins[i] = b
	}
}

// above is 1 if v > limit. It compiles without a branch, which could not be predicted.
func above(v, limit float64) (one uint8) {
	if v > limit {
		one = 1
	}
	return one
}

// tree halves the mass again and again, along each round axis in turn. Node j has
// the children 2j and 2j + 1, and the leaves are the bins.
type tree struct {
	cuts [Bins]float64
	// centers holds a typical point of each node, in the user's coordinates.
	centers [2 * Bins][]float64
}

func newTree(x, round pde.Points) *tree {
	t, all := &tree{}, make([]int, x.Len())
	for i := range all {
		all[i] = i
	}
	var split func(node, level int, members []int)
	split = func(node, level int, members []int) {
		t.centers[node] = make([]float64, len(x))
		for k := range x {
			for _, i := range members {
				t.centers[node][k] += x[k][i] / float64(len(members))
			}
		}
		if level == depth {
			return
		}
		along, half := round[level%len(round)], len(members)/2
		slices.SortFunc(members, func(a, b int) int { return cmp.Compare(along[a], along[b]) })
		t.cuts[node] = along[members[half]]
		split(2*node, level+1, members[:half])
		split(2*node+1, level+1, members[half:])
	}
	split(1, 0, all)
	return t
}

func (t *tree) sort(bins []uint8, round pde.Points) {
	for i := range bins {
		bins[i] = 1
	}
	for level := range depth {
		for i, v := range round[level%len(round)] {
			bins[i] = 2*bins[i] + above(v, t.cuts[bins[i]]) // the leading bit falls off at the end
		}
	}
}

// Sorted holds, for each partition, the bin of each point.
type Sorted [][]uint8

// Sort puts the points x in their bins. density is the law's at x, and is read only
// if the battery has levels.
func (b *Battery) Sort(x pde.Points, density []float64) Sorted {
	sorted := make(Sorted, b.partitions())
	for p := range sorted {
		sorted[p] = make([]uint8, x.Len())
	}
	par.For(x.Len(), 2048, func(_, lo, hi int) {
		part, along := b.frame.chart.Unroll(x.Slice(lo, hi)), make([]float64, hi-lo)
		for p, s := range b.slices {
			s.knots.sort(sorted[p][lo:hi], b.frame.project(along, s.direction, part))
		}
		b.tree.sort(sorted[len(b.slices)][lo:hi], b.frame.round(part))
		if b.levels != nil {
			b.levels.sort(sorted[len(b.slices)+1][lo:hi], density[lo:hi])
		}
	})
	return sorted
}

// pick returns the bins of the given points.
func (s Sorted) pick(numbers []int) Sorted {
	picked := make(Sorted, len(s))
	for p, bins := range s {
		picked[p] = make([]uint8, len(numbers))
		for j, i := range numbers {
			picked[p][j] = bins[i]
		}
	}
	return picked
}

// Histogram holds, for each partition, the weight in each bin.
type Histogram [][Bins]float64

// Add adds the points lo to hi − 1 with their weights.
func (h Histogram) Add(sorted Sorted, weights []float64, lo, hi int) {
	for p := range h {
		row := &h[p]
		for i, bin := range sorted[p][lo:hi] {
			row[bin] += weights[lo+i]
		}
	}
}

// Histogram returns the histogram of all the points.
func (s Sorted) Histogram(weights []float64) Histogram {
	h := make(Histogram, len(s))
	h.Add(s, weights, 0, len(weights))
	return h
}
