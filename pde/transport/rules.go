package transport

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
)

// ruleErrors is the error that quadrature leaves in a number.
type ruleErrors struct {
	// smooth is the error that the last change of rule shows, of which each cell
	// has a share. These errors have random signs. ratio is the top tier's error
	// as a multiple of such a change.
	smooth, ratio float64
	shares        []float64
	// step is that change itself.
	step float64
	// rough holds each cell's part of the error from jumps, kinks and floors.
	rough []float64
}

func (e *ruleErrors) total() float64   { return e.smooth + floats.Sum(e.rough) }
func (e *ruleErrors) in(c int) float64 { return e.smooth*e.shares[c] + e.rough[c] }

// ruleErrors returns the error of 2∫ρξ̃u − ∫ρ|∇u|², over the mass, for rate k. The
// second term is left out if changes is nil.
func (a *attempt) ruleErrors(k int, u *fem.Function, changes []change) *ruleErrors {
	top, m, n := &a.tiers[2], a.region.Mesh, 1+len(a.rates.keys)
	e := &ruleErrors{shares: make([]float64, m.NumCells()), rough: make([]float64, m.NumCells())}
	heights := a.heights(u)
	var steps [2]float64
	var jumps jumpErrors
	for c, height := range heights {
		// An error in the cell's mass counts through its mean rate and its mean speed.
		sums, speed := top.sums[n*c:], 0.0
		if sums[0] == 0 {
			continue
		}
		if changes != nil {
			speed = (changes[c].speed - changes[c].floored) / sums[0]
			e.rough[c] = changes[c].floored / top.mass
		}
		var shifts [2]float64
		for j := range steps {
			lower, upper := a.tiers[j].sums[n*c:], a.tiers[j+1].sums[n*c:]
			mass := upper[0] - lower[0]
			load := 2 * height * (upper[1+k] - lower[1+k] - top.means[k]*mass)
			e.shares[c], shifts[j] = (math.Abs(load)+math.Abs(mass)*speed)/top.mass, (load-mass*speed)/top.mass
			steps[j] = math.Hypot(steps[j], e.shares[c])
		}
		rough := a.roughness[n*c:]
		perMass := 2*height*math.Abs(sums[1+k]/sums[0]-top.means[k]) + speed
		jumps.add(c, (2*height*rough[1+k]+perMass*rough[0])/(top.mass*float64(m.Dim*m.Dim)), shifts)
	}
	jumps.addTo(e.rough)
	if e.ratio = max(0.1, 4*steps[1]/steps[0]); !(e.ratio < 1) {
		e.ratio = 1
	}
	e.step, e.smooth = steps[1], steps[1]*e.ratio
	for c := 0; c < len(e.shares) && steps[1] > 0; c++ {
		e.shares[c] *= e.shares[c] / steps[1] / steps[1]
	}
	return e
}

// heights returns, for each cell, the mean of |u − E u| under the density.
func (a *attempt) heights(u *fem.Function) []float64 {
	top := &a.tiers[2]
	heights, mean, nq := make([]float64, a.region.Mesh.NumCells()), top.mean(u), top.q.PerCell()
	top.q.ForBatches(func(b *fem.Batch) {
		values, rho := b.Array(), a.samples.rho[b.First*nq:]
		b.Values(values, u)
		for c := range b.Cells {
			mass := top.sums[(1+len(a.rates.keys))*(b.First+c)]
			for i := c * nq; i < (c+1)*nq && mass > 0; i++ {
				heights[b.First+c] += b.W[i] * rho[i] / mass * math.Abs(values[i]-mean)
			}
		}
	})
	return heights
}

// jumpErrors adds up the errors of the cells that a jump or a kink cuts. Along a
// curve that crosses the mesh at random they mostly cancel; along a line of the
// mesh they all have one sign. The changes from rule to rule show which it is.
type jumpErrors struct {
	cells  []int
	errs   []float64
	hidden []bool
	// net and gross sum the changes of rule with and without their signs.
	net, gross [2]float64
}

func (j *jumpErrors) add(cell int, err float64, changes [2]float64) {
	size := max(math.Abs(changes[0]), math.Abs(changes[1]))
	// A jump that no rule has seen gives no sign.
	j.cells, j.errs, j.hidden = append(j.cells, cell), append(j.errs, err), append(j.hidden, size < 0.01*err)
	for k, change := range changes {
		if size > 0 {
			j.net[k], j.gross[k] = j.net[k]+err*change/size, j.gross[k]+err*math.Abs(change)/size
		}
	}
}

// addTo adds each cell's part of the whole error to parts.
func (j *jumpErrors) addTo(parts []float64) {
	share := 3 * floats.Norm(j.errs, 2) / floats.Sum(j.errs)
	if share += max(math.Abs(j.net[0])/j.gross[0], math.Abs(j.net[1])/j.gross[1]); !(share < 1) {
		share = 1
	}
	for i, cell := range j.cells {
		if j.hidden[i] {
			parts[cell] += j.errs[i]
		} else {
			parts[cell] += share * j.errs[i]
		}
	}
}
