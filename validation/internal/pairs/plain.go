// Package pairs sums interactions over all pairs of particles on the line or in the
// plane: the Coulomb energy and force, and the fields of Gaussian and Bessel kernels.
// In space it has the first two.
//
// But for those, the cost is near linear in the number of particles when that is large. Results do
// not depend on the number of threads.
package pairs

import "math"

//go:generate go run ./gen -out kernels_amd64.s -stubs kernels_amd64.go -pkg pairs

// width is the spare room that rows need at their end.
const width = 16

// product multiplies squared distances in eight lanes, which spares a logarithm for
// each pair. It holds the bits of the lanes' mantissas, then the sums of their biased
// exponents, and last the sum of those biases.
type product = [17]uint64

const lanes, oneBits = 8, 0x3ff << 52

func newProduct() (p product) {
	for k := range lanes {
		p[k] = oneBits
	}
	return p
}

func logOf(p *product) float64 {
	mantissa, exponent := 1.0, -int64(p[2*lanes])
	for k := range lanes {
		mantissa, exponent = mantissa*math.Float64frombits(p[k]), exponent+int64(p[lanes+k])
	}
	return math.Log(mantissa) + math.Ln2*float64(exponent)
}

// logRowPlain returns the sum of d/|d|², where d runs from each point to (xi, yi). It
// takes each term from that point's (fx, fy), and multiplies p by |d|². The vector
// twins read and rewrite up to width finite numbers past the ends.
func logRowPlain(x, y, fx, fy []float64, xi, yi float64, p *product) (sx, sy float64) {
	mantissa, exponent := p[0], p[lanes]
	for j := range x {
		dx, dy := xi-x[j], yi-y[j]
		squared := dx*dx + dy*dy
		bits := math.Float64bits(math.Float64frombits(mantissa) * squared)
		mantissa, exponent = bits&(1<<52-1)|oneBits, exponent+bits>>52
		inverse := 1 / squared
		sx, sy = sx+dx*inverse, sy+dy*inverse
		fx[j], fy[j] = fx[j]-dx*inverse, fy[j]-dy*inverse
	}
	p[0], p[lanes], p[2*lanes] = mantissa, exponent, p[2*lanes]+1023*uint64(len(x))
	return sx, sy
}

// interactPlain adds the field of each of the others at a to own, and that of a at each of them
// to its sum.
func interactPlain(own *[2]float64, a *source, sums [][2]float64, others []source, p *profile) {
	var sx, sy float64
	sums = sums[:len(others)]
	for j := range others {
		b, sum := &others[j], &sums[j]
		dx, dy := a.x-b.x, a.y-b.y
		k, push := p.at(dx*dx + dy*dy)
		dx, dy = push*dx, push*dy
		sx, sy = sx+(k*b.ax+b.w*dx), sy+(k*b.ay+b.w*dy)
		sum[0], sum[1] = sum[0]+(k*a.ax-a.w*dx), sum[1]+(k*a.ay-a.w*dy)
	}
	own[0], own[1] = own[0]+sx, own[1]+sy
}
