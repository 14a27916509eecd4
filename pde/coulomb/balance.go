package coulomb

import (
	"errors"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// errNoDroplet says that the support's edge cannot be followed, because a premise of
// the method fails.
var errNoDroplet = errors.New("the field is not smooth enough to follow the support's edge")

// column is what one function f adds to the equations of a droplet, as a part of the field.
type column struct {
	// gap is the mean on each panel of f and of twice the potential of Δf/4π, and
	// mean that of f alone.
	gap, mean []float64
	// mass is the integral of Δf/4π over the support.
	mass float64
}

// storage is the memory that one step of a droplet hands to the next.
type storage struct {
	matrix         matrix
	neighbourhoods sync.Pool
}

func newStorage() *storage {
	return &storage{neighbourhoods: sync.Pool{New: func() any { return new(neighbourhood) }}}
}

// system holds the equations for the panels' charges and for the changes of the
// multipliers: the gap vanishes on each charged panel, the mass is 1, and each active
// statistic is at its bound. They are linear, as the density is in the multipliers.
type system struct {
	kernel interaction
	// logLength is the kernel's ln ℓ.
	logLength float64
	// noise is how far a gap may be off for the kernel's sake, and slack the residual left in a solve.
	noise, slack float64
	// columns holds the field as it stands, then each term's slope less its target.
	columns []column
	// bulk[i][j] is the integral over the support of term i's slope less its target,
	// times the density of column j.
	bulk [][]float64
}

// target returns the value that the mean of term i's slope must have.
func (d *droplet) target(i int) float64 { return d.terms[i].Bound + d.pairs.tangent(i) }

// newSystem returns a system with the kernel that is the cheaper for the number of panels
// and of the solves, of which each active term without a region takes one.
func (d *droplet) newSystem() *system {
	segments := make([]segment, len(d.layer.panels))
	for p, panel := range d.layer.panels {
		segments[p] = panel.segment
	}
	smooth, _ := d.activeLists()
	solves := 2 + len(smooth)
	s := &system{kernel: &d.storage.matrix, logLength: logLengthOf(segments), noise: roundOff, slack: 1e-6 * d.Target(), columns: make([]column, 1+len(d.terms))}
	if n := len(segments); d.solid {
		d.storage.matrix.resetRings(d.layer)
		s.logLength = 0
	} else if n*n > 300_000*solves || n > maxDense {
		s.kernel, s.noise = newMultipole(d.ctx, segments, d.layer.clusters, d.Target()), max(roundOff, 1e-3*d.Target())
	} else {
		d.storage.matrix.reset(segments)
	}
	return s
}

func (d *droplet) assemble() (*system, error) {
	s, l, n := d.newSystem(), d.layer, len(d.layer.panels)
	var potentials []potential
	var values [][]float64
	var smooth []int
	for j, f := range append([]Function{d.function()}, d.slopes...) {
		c, shift := &s.columns[j], d.robin
		if j > 0 {
			shift = d.target(j - 1)
		}
		c.mean = make([]float64, n)
		if f.Value == nil {
			for p, panel := range l.panels {
				c.mean[p] = d.terms[j-1].indicator(panel.zone) - shift
			}
			c.gap = c.mean
			continue
		}
		t := l.trace(f)
		floats.AddConst(-shift, t.value)
		for p := range n {
			c.mean[p] = l.mean(t.value, p)
		}
		if c.mass = floats.Sum(t.flux) / (4 * math.Pi); !scalar.Finite(c.mass + floats.Sum(c.mean)) {
			return nil, errNoDroplet
		}
		if j == 0 || d.active[j-1] {
			potentials, values, smooth = append(potentials, l.newPotential(t)), append(values, t.value), append(smooth, j)
		}
	}
	for k, gaps := range l.potentials(l.at, 12, values, potentials) {
		c := &s.columns[smooth[k]]
		c.gap = make([]float64, n)
		for p := range n {
			c.gap[p] = l.mean(gaps, p) + 2*c.mass*s.logLength
		}
	}
	for p, panel := range l.panels {
		s.columns[0].gap[p] += d.step(panel.zone)
	}
	return s, d.integrateBulk(s, smooth)
}

// integrateBulk fills s.bulk for the first of the given columns, and for the rest roughly.
func (d *droplet) integrateBulk(s *system, columns []int) error {
	s.bulk, d.quadrature = pde.NewPoints(len(d.terms), len(d.terms)+1), 0
	if len(d.terms) == 0 {
		return nil
	}
	misses := make([]float64, len(d.terms))
	for _, piece := range d.pieces {
		totals, _, err := d.integrate(piece.triangles, integrand{
			n: len(d.terms), grain: d.pairs.grain(),
			allowed: func(i int, _ float64) float64 { return d.quadratureSlack() * d.units[i] },
			f: d.front.extend(piece.zone, func(out [][]float64, x pde.Points, _ float64) {
				density := borrow(1, x.Len())
				defer density.release()
				d.density(density.arrays[0], x, 0)
				d.weighSlopes(out, x, piece.zone, density.arrays[0])
			}),
		})
		if err != nil {
			return err
		}
		for i, total := range totals {
			if s.bulk[i][0] += total.Value; d.active[i] {
				misses[i] += total.Error
			}
		}
		d.addResponses(s, piece, columns[1:])
	}
	d.quadrature = d.effect(misses)
	return nil
}

// effect returns the relative error that follows from errors in the statistics. Each
// counts in its own unit, and together they move the energy by their multipliers.
func (d *droplet) effect(misses []float64) float64 {
	worst, energy := 0.0, 0.0
	for i, miss := range misses {
		worst, energy = max(worst, miss/d.units[i]), energy+miss*min(math.Abs(d.alpha[i]), 1/d.units[i])
	}
	return max(worst, energy)
}

// weighSlopes sets each array of out to the weights times a term's slope less its target.
func (d *droplet) weighSlopes(out [][]float64, x pde.Points, in zone, weights []float64) {
	for i, slope := range d.slopes {
		if out[i] == nil {
			continue
		}
		if clear(out[i]); slope.Value != nil {
			slope.Value(out[i], x, 0)
		}
		floats.AddConst(d.terms[i].indicator(in)-d.target(i), out[i])
		floats.Mul(out[i], weights)
	}
}

// addResponses adds a piece's share of the given columns of s.bulk. These multiply only the
// changes of the multipliers, so one rule on each triangle will do.
func (d *droplet) addResponses(s *system, piece piece, columns []int) {
	if len(columns) == 0 {
		return
	}
	var c cloud
	for triangles := range slices.Chunk(piece.triangles, 64) {
		c.spreadOn(triangles)
		x, work := batchOf(2, c.at), borrow(len(d.terms)+1, len(c.at))
		laplacian, slopes := work.arrays[0], work.arrays[1:]
		d.weighSlopes(slopes, x, piece.zone, c.mass)
		for _, j := range columns {
			d.slopes[j-1].Laplacian(laplacian, x, 0)
			for i, slope := range slopes {
				if share := floats.Dot(slope, laplacian) / (4 * math.Pi); scalar.Finite(share) {
					s.bulk[i][j] += share
				}
			}
		}
		work.release()
	}
}
