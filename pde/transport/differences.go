package transport

import (
	"math"

	"github.com/fempde/fempde/fem"
)

// change is how a solution differs from degree to degree in one cell: the squares of
// the L²(ρ) norms of the gradient's first and second difference.
type change struct {
	first, second float64
	// speed is the square of the norm of the gradient itself.
	speed float64
	// shells holds the energy near the region's level.
	shells shells
	// floored is the part of speed that the floor on the weight adds.
	floored float64
	// softened is the part that softening very thin cells adds.
	softened float64
}

// ratio returns the factor by which the error falls from degree to degree.
func (c change) ratio() float64 {
	if q := math.Sqrt(c.second / c.first); q < 0.9 {
		return max(q, 0.05)
	}
	return 0.9
}

// remaining returns the top tier's error as a multiple of the second difference.
// Differences that go on falling by q, and are orthogonal, sum to q/√(1 − q²).
// At a corner they fall ever more slowly, which the factor 2 allows for. A
// slow part can also hide under a fast one, hence the least value. On the line
// a difference is only two coefficients, which are more often small by chance.
func (c change) remaining(dim int) float64 {
	q := c.ratio()
	return max([]float64{0.7, 0.35}[dim-1], 2*q/math.Sqrt(1-q*q))
}

// differences is what one pass over the top tier's points finds in each cell.
type differences struct {
	// changes holds a list for each rate.
	changes [][]change
	// adjoint holds second and floored, summed over the adjoints.
	adjoint []change
	// mass and source hold ρ and ρ|ξ − E ξ| near the level; spread is the latter in all.
	mass, source []shells
	spread       []float64
}

func (a *attempt) differences() *differences {
	top, cells := &a.tiers[2], a.region.Mesh.NumCells()
	d := &differences{adjoint: make([]change, cells), spread: make([]float64, cells), mass: make([]shells, cells), source: make([]shells, cells)}
	var means []float64
	for _, psi := range top.potentials {
		d.changes, means = append(d.changes, make([]change, cells)), append(means, top.mean(psi))
	}
	nq := top.q.PerCell()
	// Above this weight a point is in no shell.
	ceiling := math.Exp(a.region.Level - a.weighting.shift + innerShell + 4*shellWidth)
	if a.region.Whole() {
		ceiling = 0
	} else if a.region.Tilt.Places != nil {
		ceiling = math.Inf(1)
	}
	top.q.ForBatches(func(b *fem.Batch) {
		rho, conductance, rate := a.samples.rho[b.First*nq:], a.samples.conductance[b.First*nq:], a.samples.rates[0][b.First*nq:]
		var window []shells
		for i, w := range b.W {
			c, source := b.First+i/nq, w*rho[i]*math.Abs(rate[i]-top.means[0])
			d.spread[c] += source
			if rho[i] < ceiling && rho[i] > 0 {
				if window == nil {
					window = make([]shells, len(b.W))
				}
				window[i] = windows(a.region.Height(math.Log(rho[i])+a.weighting.shift, b.X, i))
				d.mass[c].add(window[i], w*rho[i])
				d.source[c].add(window[i], source)
			}
		}
		psi, gradients := b.Array(), [3][][]float64{b.Vector(), b.Vector(), b.Vector()}
		for k, changes := range d.changes {
			for j, tier := range a.tiers {
				b.Gradient(gradients[j], tier.potentials[k])
			}
			if window != nil {
				b.Values(psi, top.potentials[k])
			}
			for cell := range b.Cells {
				c := &changes[b.First+cell]
				for i := cell * nq; i < (cell+1)*nq; i++ {
					first, second, speed := squareApart(gradients[1], gradients[0], i), squareApart(gradients[2], gradients[1], i), 0.0
					for _, g := range gradients[2] {
						speed += g[i] * g[i]
					}
					w := b.W[i] * conductance[i]
					c.first, c.second, c.speed = c.first+w*first, c.second+w*second, c.speed+w*speed
					c.floored += b.W[i] * (conductance[i] - rho[i]) * speed
					if window != nil {
						// Cutting off a source ρξ̃ changes the energy by twice its product with ψ̃.
						source := (a.samples.rates[k][b.First*nq+i] - top.means[k]) * (psi[i] - means[k])
						c.shells.add(window[i], b.W[i]*rho[i]*(speed+2*math.Abs(source)))
					}
				}
			}
			if k == 0 {
				a.nearProbes(b, gradients, rho)
			}
			for axis, g := range gradients[2] {
				copy(gradients[0][axis], g)
			}
			if b.Soften(gradients[0]) {
				for i, w := range b.W {
					changes[b.First+i/nq].softened += w * conductance[i] * squareApart(gradients[2], gradients[0], i)
				}
			}
		}
		for k, adjoint := range top.adjoints {
			b.Gradient(gradients[0], a.tiers[1].adjoints[k])
			b.Gradient(gradients[1], adjoint)
			// The weight goes in first, as the square alone can overflow.
			for i, w := range b.W {
				for axis := range b.X {
					difference := gradients[1][axis][i] - gradients[0][axis][i]
					c, slope := &d.adjoint[b.First+i/nq], gradients[1][axis][i]
					c.second += w * conductance[i] * difference * difference
					c.floored += w * (conductance[i] - rho[i]) * slope * slope
				}
			}
		}
	})
	return d
}

func squareApart(u, v [][]float64, i int) (square float64) {
	for k := range u {
		square += (u[k][i] - v[k][i]) * (u[k][i] - v[k][i])
	}
	return square
}

// nearProbes finds the root mean square differences in the cell of each probe in
// the batch, as the difference at the probe itself can vanish by chance. Points
// lighter than the probe count for less: errors are far larger there.
func (a *attempt) nearProbes(b *fem.Batch, gradients [3][][]float64, rho []float64) {
	nq := len(b.W) / b.Cells
	for j := range a.probed {
		p := &a.probed[j]
		cell := p.cell - b.First
		if cell < 0 || cell >= b.Cells {
			continue
		}
		var measure, first, second float64
		weight := math.Exp(p.height - a.weighting.shift)
		for i := cell * nq; i < (cell+1)*nq; i++ {
			w := b.W[i] * min(1, rho[i]/weight)
			measure, first, second = measure+w, first+w*squareApart(gradients[1], gradients[0], i), second+w*squareApart(gradients[2], gradients[1], i)
		}
		if measure > 0 {
			p.around = [2]float64{math.Sqrt(first / measure), math.Sqrt(second / measure)}
		}
	}
}
