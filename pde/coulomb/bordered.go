package coulomb

import (
	"slices"

	"gonum.org/v1/gonum/floats"
)

// bordered solves 2Km + load = Σ λₖbₖ for charges m with given totals bₖ·m, where each bₖ is a
// value on the panels. However many totals there are, that takes about one solve with K: it is
// the projected conjugate gradient method of Gould, Hribar and Nocedal (SIAM J. Sci. Comput. 23, 2001).
type bordered struct {
	kernel interaction
	// rows holds each b, and images the kernel's preconditioner times it.
	rows, images [][]float64
	// gram is the factor of the products of rows and images. A row that others repeat is left out, and has λ = 0.
	gram cholesky
}

func newBordered(kernel interaction, rows [][]float64) *bordered {
	b := &bordered{kernel: kernel, rows: rows}
	entry := func(k, l int) float64 { return floats.Dot(b.rows[k], b.images[l]) }
	for k, row := range rows {
		b.images = append(b.images, make([]float64, len(row)))
		kernel.precondition(b.images[k], row)
		if pivot := b.gram.add(k, entry); !(pivot > resolution*entry(k, k)) {
			b.gram.remove(k, entry)
		}
	}
	return b
}

func products(vectors [][]float64, with []float64) []float64 {
	out := make([]float64, len(vectors))
	for k, vector := range vectors {
		out[k] = floats.Dot(vector, with)
	}
	return out
}

// project takes from a potential the part Σ λₖbₖ, and returns λ.
func (b *bordered) project(potential []float64) []float64 {
	multipliers := b.gram.solve(products(b.images, potential))
	for k, row := range b.rows {
		floats.AddScaled(potential, -multipliers[k], row)
	}
	return multipliers
}

// fill adds to the charges the images that give them their totals, and returns the amounts of these.
func (b *bordered) fill(mass, totals []float64) []float64 {
	lack := products(b.rows, mass)
	amounts := b.gram.solve(floats.SubTo(lack, totals, lack))
	for k, image := range b.images {
		floats.AddScaled(mass, amounts[k], image)
	}
	return amounts
}

// solve returns m and λ, to within the given relative residual or better.
func (b *bordered) solve(load, totals []float64, slack float64) (mass, multipliers []float64) {
	mass = make([]float64, len(load))
	potential := func() []float64 {
		sum := slices.Clone(load)
		b.kernel.addProduct(sum, mass)
		return sum
	}
	if k, iterative := b.kernel.(*multipole); iterative {
		b.fill(mass, totals)
		rest := potential()
		b.project(rest) // and again in the solve, since little may be left beside the round-off of what is taken
		floats.Sub(mass, k.solve(rest, slack, func(residual []float64) { b.project(residual) }))
		b.fill(mass, totals)
		return mass, b.project(potential())
	}
	b.kernel.precondition(mass, load)
	floats.Scale(-1, mass)
	multipliers = b.fill(mass, totals)
	floats.Add(multipliers, b.fill(mass, totals)) // the second takes up the round-off of the first
	return mass, multipliers
}
