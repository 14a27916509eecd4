// Package battery holds the statistics by which samples are compared with a law.
//
// Space is cut into bins in several ways: by the quantiles along each of a few
// directions, by a tree of cells of equal mass, and by the level of the density.
// Each statistic is the mean of a feature that is constant on the bins of one
// partition. So samples enter through their histograms alone, at a cost linear in
// their number, and the law of a feature under the null is known exactly.
package battery

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/law"
)

// Family is a kind of feature.
type Family int

// The families.
const (
	// Smooth features are the mean, the variance and a few waves along a direction.
	Smooth Family = iota
	// Tail features are the mass below a quantile.
	Tail
	// Cell features are the mass in a cell of the tree.
	Cell
)

// Feature is a function that is constant on each bin of a partition.
type Feature struct {
	Family Family
	// Broad marks the mean and the variance along a direction, which are the slowest to mix.
	Broad bool
	// Mean and Variance are those under the law, and Error bounds the error of Mean.
	Mean, Variance, Error float64
	// Low and High are its least and greatest values.
	Low, High float64
	// Finding says in words what it means that the samples have the mean got.
	Finding func(got float64) string

	partition int
	values    [Bins]float64
}

// Of returns the feature's sum over a histogram.
func (f *Feature) Of(h Histogram) float64 { return floats.Dot(f.values[:], h[f.partition][:]) }

// Scatter returns the sum of the squared deviation from Mean over a histogram.
func (f *Feature) Scatter(h Histogram) (sum float64) {
	for bin, w := range &h[f.partition] {
		sum += w * (f.values[bin] - f.Mean) * (f.values[bin] - f.Mean)
	}
	return sum
}

type slice struct {
	direction direction
	knots     *knots
	// widths holds each knot's weight in the distance.
	widths [Bins]float64
}

// Battery is the statistics for one law. It is safe for concurrent use once made.
type Battery struct {
	// Mass is the histogram of the law.
	Mass     Histogram
	Features []*Feature

	frame  frame
	slices []slice
	tree   *tree
	levels *knots
	// doubt bounds the error of the mass below each knot.
	doubt Histogram
	// typical holds the bins of points that stand for the law with equal weights.
	typical Sorted
}

// Options describes the law and the samples to come.
type Options struct {
	// Names are those of the coordinates.
	Names []string
	// Draws is the number of samples, which sets how fine the features are.
	Draws int
	// Levels adds the partition by the level of the density.
	Levels bool
}

// New returns the battery of the law that the rules integrate. Two independent
// rules are needed: their difference is the first part of each feature's error.
func New(rules [2]*law.Rule, o Options, rng *rand.Rand) *Battery {
	picked := rules[0].Thin(1<<13, rng)
	x, density := law.Pick(rules[0].X, picked), law.Pick(pde.Points{rules[0].Density}, picked)[0]
	b := &Battery{frame: newFrame(x)}
	for _, d := range b.frame.directions() {
		b.slices = append(b.slices, slice{direction: d, knots: newKnots(b.frame.project(make([]float64, x.Len()), d, x))})
	}
	b.tree = newTree(x, b.frame.round(x))
	if o.Levels {
		b.levels = newKnots(slices.Clone(density))
	}
	var halves [2]Histogram
	for k, rule := range rules {
		sorted := b.Sort(rule.X, rule.Density)
		halves[k] = sorted.Histogram(rule.Weights)
		for p, thinned := 0, rule.Thin(1<<15, rng); k == 1 && p < len(sorted); p++ {
			b.typical = append(b.typical, make([]uint8, len(thinned)))
			for j, i := range thinned {
				b.typical[p][j] = sorted[p][i]
			}
		}
	}
	b.Mass, b.doubt = b.NewHistogram(), b.NewHistogram()
	for p := range b.Mass {
		floats.Scale(0.5, floats.AddTo(b.Mass[p][:], halves[0][p][:], halves[1][p][:]))
	}
	for p := range b.slices {
		b.addSlice(p, o)
	}
	b.addCells(o.Draws)
	if o.Levels {
		b.addLevels(o.Draws)
	}
	b.Doubt(halves[:]...)
	return b
}

func (b *Battery) partitions() int {
	if b.levels != nil {
		return len(b.slices) + 2
	}
	return len(b.slices) + 1
}

// NewHistogram returns an empty histogram.
func (b *Battery) NewHistogram() Histogram { return make(Histogram, b.partitions()) }

// Spread returns the spread of each coordinate.
func (b *Battery) Spread() []float64 { return b.frame.spread }

// add adds the feature with the given value on each bin, unless it is constant.
func (b *Battery) add(family Family, partition int, value func(bin int) float64) *Feature {
	f := &Feature{Family: family, partition: partition}
	for bin := range f.values {
		f.values[bin] = value(bin)
	}
	f.Mean, f.Low, f.High = f.Of(b.Mass), slices.Min(f.values[:]), slices.Max(f.values[:])
	if f.Variance = f.Scatter(b.Mass); f.Variance > 1e-9 {
		b.Features = append(b.Features, f)
	}
	return f
}

// addShare adds the mass in the bins lo to hi − 1, which lie as where says.
func (b *Battery) addShare(family Family, partition, lo, hi int, where func() string) {
	f := b.add(family, partition, func(bin int) float64 {
		if lo <= bin && bin < hi {
			return 1
		}
		return 0
	})
	f.Finding = func(got float64) string {
		return fmt.Sprintf("%.3g%% of the samples lie %s, against %.3g%% of the mesh solution", 100*got, where(), 100*f.Mean)
	}
}

// below returns the mass up to each knot of a partition.
func (b *Battery) below(partition int) []float64 {
	return floats.CumSum(make([]float64, Bins), b.Mass[partition][:])
}

// tailKnots returns the knots at which the mass is tested: a few in the bulk, and
// ever fewer toward the ends, down to where one draw is expected.
func (b *Battery) tailKnots(partition, draws int) (picked []int) {
	below := b.below(partition)
	for _, tail := range []float64{1e-3, 4e-3, 0.012, 0.03, 0.07, 0.15, 0.3, 0.5} {
		for _, level := range []float64{tail, 1 - tail} {
			if k, _ := slices.BinarySearch(below, level); tail*float64(draws) >= 1 && k < Bins-1 && !slices.Contains(picked, k) {
				picked = append(picked, k)
			}
		}
	}
	return picked
}

// addWaves adds cos(jπu) for j up to count, where u is uniform under the law.
func (b *Battery) addWaves(partition, count int, finding string) {
	below := b.below(partition)
	for j := 1; j <= count; j++ {
		b.add(Smooth, partition, func(bin int) float64 {
			return math.Cos(float64(j) * math.Pi * (below[bin] - b.Mass[partition][bin]/2))
		}).Finding = func(float64) string { return finding }
	}
}

func (b *Battery) addSlice(p int, o Options) {
	s, below := &b.slices[p], b.below(p)
	name, value := b.frame.describe(s.direction, o.Names)
	// The distance, the mean and the variance stop at these knots, for the sake of heavy tails.
	const outermost = 0.002
	first, _ := slices.BinarySearch(below, outermost)
	last, _ := slices.BinarySearch(below, 1-outermost)
	clipped := func(k int) float64 { return s.knots[min(max(k, first), last, Bins-2)] }
	for k := range s.widths {
		s.widths[k] = (clipped(k+1) - clipped(k-1)) / float64(2*len(b.slices))
	}
	middle := func(bin int) float64 { return (clipped(bin-1) + clipped(bin)) / 2 }
	mean := b.add(Smooth, p, middle)
	mean.Broad, mean.Finding = true, func(got float64) string {
		return fmt.Sprintf("the clipped mean of %s is off by %+.3g", name, value(got)-value(mean.Mean))
	}
	square := b.add(Smooth, p, func(bin int) float64 { return (middle(bin) - mean.Mean) * (middle(bin) - mean.Mean) })
	square.Broad, square.Finding = true, func(got float64) string {
		return fmt.Sprintf("the clipped mean square of %s about the solution's centre is off by %+.3g%%", name, 100*(got/square.Mean-1))
	}
	b.addWaves(p, 6, "the distribution of "+name+" has the wrong shape")
	for _, k := range b.tailKnots(p, o.Draws) {
		lo, hi, less := 0, k+1, value(1) > value(0)
		if below[k] > 0.5 {
			lo, hi, less = k+1, Bins, !less
		}
		b.addShare(Tail, p, lo, hi, func() string {
			return fmt.Sprintf("at %s %s %.4g", name, map[bool]string{true: "<", false: ">"}[less], value(s.knots[k]))
		})
	}
}

// addCells adds the cells that expect a few draws or more.
func (b *Battery) addCells(draws int) {
	for level := 2; level <= depth && draws>>level >= 6; level++ {
		for cell, leaves := 0, Bins>>level; cell < 1<<level; cell++ {
			b.addShare(Cell, len(b.slices), cell*leaves, (cell+1)*leaves, func() string {
				return "in a cell around " + region.Format(b.tree.centers[1<<level+cell])
			})
		}
	}
}

func (b *Battery) addLevels(draws int) {
	p := len(b.slices) + 1
	b.addWaves(p, 2, "the samples are wrongly shared between high and low density")
	for _, k := range b.tailKnots(p, draws) {
		b.addShare(Tail, p, 0, k+1, func() string { return fmt.Sprintf("where the density is below %.2g", b.levels[k]) })
	}
}

// Doubt adds to every error how far the farthest of some other laws is from this one.
func (b *Battery) Doubt(others ...Histogram) {
	for _, f := range b.Features {
		worst := 0.0
		for _, h := range others {
			worst = max(worst, math.Abs(f.Of(h)-f.Mean))
		}
		f.Error += worst
	}
	for p := range b.slices {
		gaps := make([]float64, len(others))
		for k := range Bins {
			worst := 0.0
			for j, h := range others {
				gaps[j] += h[p][k] - b.Mass[p][k]
				worst = max(worst, math.Abs(gaps[j]))
			}
			b.doubt[p][k] += worst
		}
	}
}

// Misplace adds to every error the effect of putting so much mass in the wrong place.
func (b *Battery) Misplace(mass float64) {
	for _, f := range b.Features {
		f.Error += mass * min(f.High-f.Low, max(1, 2*math.Sqrt(f.Variance)))
	}
	for p := range b.slices {
		floats.AddConst(mass, b.doubt[p][:])
	}
}

// Fray adds so much mass to the errors of the thinnest tails.
func (b *Battery) Fray(mass float64) {
	for _, f := range b.Features {
		if f.Family == Tail && f.Mean < 5*mass {
			f.Error += mass
		}
	}
}

// Surprise returns the deviation, in units of a normal's standard deviation, that is
// as unlikely as the given deviation of f's mean over n independent draws. It comes
// from Cramér's rate function, and so holds for rare events and skewed features too.
func (b *Battery) Surprise(f *Feature, deviation, n float64) float64 {
	if z := math.Abs(deviation) * math.Sqrt(n/f.Variance); z < 1.5 {
		return z
	}
	// The rate is the largest value of λ·deviation − ln E exp(λ(f − mean)), which is concave.
	sign, reach := math.Copysign(1, deviation), max(f.High-f.Mean, f.Mean-f.Low)
	lambda, lo, hi, rate := 0.0, 0.0, 50/math.Sqrt(f.Variance), 0.0
	hi = min(hi, 600/reach)
	for range 40 {
		var sum, first, second float64
		for bin, mass := range &b.Mass[f.partition] {
			v := sign * (f.values[bin] - f.Mean)
			e := mass * math.Exp(lambda*v)
			sum, first, second = sum+e, first+e*v, second+e*v*v
		}
		rate = max(rate, lambda*math.Abs(deviation)-math.Log(sum))
		slope, curvature := math.Abs(deviation)-first/sum, second/sum-first*first/(sum*sum)
		if n*slope*slope < 1e-4*curvature {
			break
		}
		if slope > 0 {
			lo = lambda
		} else {
			hi = lambda
		}
		if lambda += slope / curvature; !(lo < lambda && lambda < hi) {
			lambda = (lo + hi) / 2
		}
	}
	return math.Sqrt(2 * n * rate)
}
