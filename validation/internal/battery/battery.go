// Package battery holds the statistics by which samples are compared with a law.
//
// Space is cut into bins in several ways: by the quantiles along each of a few
// directions, by a tree of cells of equal mass, and by the level of the density.
// Each statistic is the mean of a feature that is constant on the bins of one
// partition. So samples enter through their histograms alone, at a cost linear in
// their number, and the law of a feature under the null is known exactly.
package battery

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/torus"
)

// slice is the partition along one direction.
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
	// errorBound bounds the error of the mass below each knot.
	errorBound Histogram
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
	// Chart is that of a periodic domain, in which all points are then taken.
	Chart torus.Chart
}

// New returns the battery of the law that the rules integrate. Two independent
// rules are needed: their difference is the first part of each feature's error.
func New(rules [2]*law.Rule, o Options, rng *rand.Rand) *Battery {
	const knotPoints, typicalPoints = 1 << 13, 1 << 15
	picked := rules[0].Thin(knotPoints, rng)
	x, density := o.Chart.Unroll(law.Pick(rules[0].X, picked)), law.Pick(pde.Points{rules[0].Density}, picked)[0]
	b := &Battery{frame: newFrame(x, o.Chart)}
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
		b.typical = sorted.pick(rule.Thin(typicalPoints, rng)) // those of the second rule are kept
	}
	b.Mass, b.errorBound = b.NewHistogram(), b.NewHistogram()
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
	b.AllowFor(halves[:]...)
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

// AllowFor adds to every error how far the farthest of some other laws is from this one.
func (b *Battery) AllowFor(others ...Histogram) {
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
			b.errorBound[p][k] += worst
		}
	}
}

// Misplace adds to every error the effect of putting so much mass in the wrong place.
func (b *Battery) Misplace(mass float64) {
	for _, f := range b.Features {
		f.Error += mass * min(f.High-f.Low, max(1, 2*math.Sqrt(f.Variance)))
	}
	for p := range b.slices {
		floats.AddConst(mass, b.errorBound[p][:])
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
