package pairs

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
)

const (
	// From manyParticles on, the rows are cut into bands for the cores to share.
	manyParticles, bands = 768, 8
	// From treeParticles on, the multipole method is the faster.
	treeParticles = 3000
)

// Coulomb sums the logarithmic interaction. It keeps its memory from call to call, and
// is not safe for concurrent use. The zero value is ready.
type Coulomb struct {
	points cluster
	bands  [bands]cluster
	tree   multipole
}

// cluster holds points and their fields, with room after the end for the vector kernels.
type cluster struct{ x, y, fx, fy []float64 }

func padded(s []float64, n int) []float64 {
	s = slices.Grow(s[:0], n+width)[:n+width]
	clear(s)
	return s[:n]
}

func (c *cluster) reset(n int) {
	c.x, c.y, c.fx, c.fy = padded(c.x, n), padded(c.y, n), padded(c.fx, n), padded(c.fy, n)
}

// triangle lets each of the points lo to hi − 1 interact with all those before it.
func (c *cluster) triangle(lo, hi int, p *product) {
	for i := lo; i < hi; i++ {
		sx, sy := logRow(c.x[:i], c.y, c.fx, c.fy, c.x[i], c.y[i], p)
		c.fx[i], c.fy[i] = c.fx[i]+sx, c.fy[i]+sy
	}
}

// Sum returns the sum of ln|xᵢ − xⱼ| over all i ≠ j, and sets field[k][i] to coordinate
// k of Σⱼ (xᵢ − xⱼ)/|xᵢ − xⱼ|². The field is not finite where points coincide.
//
// Up to 3000 points the sums are direct. Beyond, the error is below 10⁻⁸ of the
// field's typical size.
func (c *Coulomb) Sum(field, x [][]float64) (logs float64) {
	n := len(x[0])
	c.points.reset(n)
	if copy(c.points.x, x[0]); len(x) > 1 {
		copy(c.points.y, x[1])
	}
	switch {
	case n < manyParticles:
		p := newProduct()
		c.points.triangle(0, n, &p)
		logs = logOf(&p)
	case n < treeParticles:
		logs = c.banded()
	default:
		logs = c.tree.sum(c)
	}
	if copy(field[0], c.points.fx); len(x) > 1 {
		copy(field[1], c.points.fy)
	}
	return logs
}

// firstRow returns that of one of some bands of equal area in a triangle of n rows.
func firstRow(n, band, of int) int { return int(float64(n) * math.Sqrt(float64(band)/float64(of))) }

func (c *Coulomb) banded() float64 {
	n := len(c.points.x)
	return c.inBands(&c.points, func(_, band int, own *cluster, p *product) {
		own.triangle(firstRow(n, band, bands), firstRow(n, band+1, bands), p)
	})
}

// inBands gives each band fields of its own to add to, and then adds those to the points'. It returns the logarithm of all the products.
func (c *Coulomb) inBands(points *cluster, body func(worker, band int, own *cluster, p *product)) float64 {
	var logs [bands]float64
	par.For(bands, 1, func(worker, k, _ int) {
		band, p := &c.bands[k], newProduct()
		*band = cluster{points.x, points.y, padded(band.fx, len(points.x)), padded(band.fy, len(points.x))}
		body(worker, k, band, &p)
		logs[k] = logOf(&p)
	})
	for _, band := range c.bands {
		floats.Add(points.fx, band.fx)
		floats.Add(points.fy, band.fy)
	}
	return floats.Sum(logs[:])
}
