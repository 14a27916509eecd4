package fem

import (
	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/mesh"
)

// AddSource adds ∫ f v to load, for each basis function v.
func (b *Batch) AddSource(load, f []float64) {
	defer b.release(b.used)
	b.addTested(load, [][]float64{b.weighted(f)}, b.q.space.element.table(b.q.rule).value)
}

// AddFlux adds ∫ f·∇v to load, for each basis function v.
func (b *Batch) AddFlux(load []float64, f [][]float64) {
	defer b.release(b.used)
	reference := make([][]float64, len(f))
	for k := range f {
		reference[k] = b.weighted(f[k])
	}
	b.transform(reference, 1, 2)
	t := b.q.space.element.table(b.q.rule)
	b.addTested(load, reference, t.dr, t.ds)
}

func (b *Batch) weighted(f []float64) []float64 { return floats.MulTo(b.scratch(len(f)), f, b.W) }

func (b *Batch) addTested(load []float64, f [][]float64, tests ...[]float64) {
	n, nq := b.q.space.element.n, b.q.PerCell()
	local := b.zeros(b.Cells * n)
	for k := range f {
		dense.GemmNT(b.Cells, n, nq, 1, f[k], nq, tests[k], nq, local, n)
	}
	for i, unknown := range b.cellUnknowns() {
		load[unknown] += local[i]
	}
}

// AddDiffusion adds ∫ c ∇u·∇v to the matrix of [Quadrature.Assemble].
func (b *Batch) AddDiffusion(c []float64) {
	defer b.release(b.used)
	e, nq := b.q.space.element, b.q.PerCell()
	width := (2*e.dim - 1) * nq
	metric := b.scratch(b.Cells * width)
	for k, m := range b.inverse {
		row, w, c := metric[k*width:][:width], b.W[k*nq:][:nq], c[k*nq:][:nq]
		if e.dim == 1 {
			for i := range w {
				row[i] = w[i] * m[0] * m[0] * c[i]
			}
			continue
		}
		rrs, sss, rss := row[:nq], row[nq:][:nq], row[2*nq:][:nq]
		var rr, ss, rs float64
		for i := range w {
			if len(m) > 0 {
				rr, ss, rs = m[0]*m[0]+m[1]*m[1], m[2]*m[2]+m[3]*m[3], m[0]*m[2]+m[1]*m[3]
				m = m[4:]
			}
			rrs[i], sss[i], rss[i] = w[i]*rr*c[i], w[i]*ss*c[i], w[i]*rs*c[i]
		}
	}
	b.addProducts(metric, e.stiffness(b.q.rule))
}

// AddTensorDiffusion adds ∫ D∇u·∇v to the matrix of [Quadrature.Assemble], for a symmetric D
// with the given entries. On the line only xx counts.
func (b *Batch) AddTensorDiffusion(xx, xy, yy []float64) {
	defer b.release(b.used)
	e, nq := b.q.space.element, b.q.PerCell()
	width := (2*e.dim - 1) * nq
	metric := b.scratch(b.Cells * width)
	for k, m := range b.inverse {
		for i := range nq {
			if len(m) > 4 && i > 0 {
				m = m[4:]
			}
			at := k*nq + i
			pulled := mesh.Metric{xx[at], xy[at], yy[at]}.Through([4]float64{m[0], m[2], m[1], m[3]})
			for j, entry := range []float64{pulled[0], pulled[2], pulled[1]}[:2*e.dim-1] {
				metric[k*width+j*nq+i] = b.W[at] * entry
			}
		}
	}
	b.addProducts(metric, e.stiffness(b.q.rule))
}

// AddMass adds ∫ c u v to the matrix of [Quadrature.Assemble].
func (b *Batch) AddMass(c []float64) {
	defer b.release(b.used)
	b.hasMass = true
	b.addProducts(b.weighted(c), b.q.space.element.mass(b.q.rule))
}

func (b *Batch) addProducts(coefficients, products []float64) {
	if b.matrices == nil {
		panic("fem: a bilinear form was added outside Assemble")
	}
	n, k := b.q.space.element.packed(), len(coefficients)/b.Cells
	dense.Gemm(b.Cells, n, k, 1, coefficients, k, products, n, b.matrices, n)
}
