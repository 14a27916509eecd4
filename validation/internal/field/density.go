package field

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/convolve"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// LogDensity sets out to an estimate of ln ρ at the points x of a cloud, up to a constant. They must be finite
// and within any periods. inside, unless nil, sets 1 where points can be and 0 elsewhere.
//
// With ρₕ the estimate by a Gaussian of variance h, that is 2 ln ρₕ − ln ρ₂ₕ (Terrell and Scott, Ann. Statist. 8, 1980).
// Its bias is of fourth order in the bandwidth, which shrinks as N^(−1/(4+d)). At an edge, each is divided by the Gaussian's mass inside.
func LogDensity(out []float64, x pde.Points, domain pde.Domain, inside func(out []float64, x pde.Points)) {
	const cellsPerBandwidth, margin = 2.5, 12
	n, dim := x.Len(), len(x)
	fineness := math.Pow(float64(n), -1/float64(4+dim)) / cellsPerBandwidth
	o := survey(x, fineness)
	if clear(out); o.empty() {
		return
	}
	bins := newHaloed(cover(domain, o, [2]float64{fineness * o.width[0], fineness * o.width[1]}, margin, mostCells(dim, n)))
	// A stray has only itself for a neighbour.
	masses := slices.Repeat([]float64{floats.Prod(bins.Spacing[:dim])}, n)
	for k, coordinate := range x {
		for i, c := range coordinate {
			if c < o.low[k] || c > o.high[k] {
				masses[i] = 0
			}
		}
	}
	narrow := smoothed(bins.density(x, masses), bins.Lattice, cellsPerBandwidth)
	wide := smoothed(narrow, bins.Lattice, cellsPerBandwidth)
	if inside != nil {
		share := shareInside(&bins, inside)
		for _, estimate := range [][]float64{narrow, wide} {
			share = smoothed(share, bins.Lattice, cellsPerBandwidth)
			for i := range estimate {
				estimate[i] /= max(share[i], 0.05)
			}
		}
	}
	for i, rho := range narrow {
		if rho > 0 {
			narrow[i] = rho * min(rho/wide[i], 2)
		}
	}
	bins.interpolate(out, narrow, x)
	// A point's own term raises the logarithm, and the noise of the others lowers it. excess is what is left, to first order.
	alone, ratio := math.Pow(math.Sqrt(2*math.Pi)*cellsPerBandwidth, -float64(dim)), math.Exp2(-float64(dim)/2)
	excess := alone * (2 - ratio) * (1 - ratio/2)
	for i, rho := range out {
		if out[i] = rho - excess; masses[i] == 0 || !(out[i] > alone/2) {
			out[i] = alone / 2
		}
	}
	simd.Log(out, out)
}

// shareInside returns the density that a unit density inside has at the centres. It is taken on a finer lattice.
func shareInside(bins *haloed, inside func(out []float64, x pde.Points)) []float64 {
	fine, parts := bins.Lattice, [2]int{16, 2}[bins.Dim-1]
	for k := range fine.Dim {
		fine.Cells[k], fine.Spacing[k] = parts*fine.Cells[k], fine.Spacing[k]/float64(parts)
	}
	x := pde.Points(fine.Centres())
	masses := make([]float64, x.Len())
	inside(masses, x)
	floats.Scale(floats.Prod(fine.Spacing[:fine.Dim]), masses)
	return bins.density(x, masses)
}

// smoothed returns values at the centres of a lattice, convolved with a Gaussian whose deviation is so many cells.
func smoothed(values []float64, l convolve.Lattice, deviation float64) []float64 {
	reach := int(4.5 * deviation)
	weights := make([]float64, 2*reach+1)
	for j := range weights {
		weights[j] = math.Exp(-float64((j-reach)*(j-reach)) / (2 * deviation * deviation))
	}
	floats.Scale(1/floats.Sum(weights), weights)
	for k := range l.Dim {
		// Along the second axis a whole row moves as one.
		n, unit := l.Cells[k], [2]int{1, l.Cells[0]}[k]
		sums := make([]float64, len(values))
		for first := 0; first < len(values); first += n * unit {
			from, to := values[first:][:n*unit], sums[first:][:n*unit]
			for j, weight := range weights {
				switch shift := (j - reach) * unit; {
				case l.Wraps[k]:
					shift = (shift%len(to) + len(to)) % len(to)
					floats.AddScaled(to[shift:], weight, from[:len(to)-shift])
					floats.AddScaled(to[:shift], weight, from[len(to)-shift:])
				case shift >= 0:
					floats.AddScaled(to[shift:], weight, from[:len(to)-shift])
				default:
					floats.AddScaled(to[:len(to)+shift], weight, from[-shift:])
				}
			}
		}
		values = sums
	}
	return values
}
