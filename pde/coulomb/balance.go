package coulomb

import (
	"errors"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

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
// and of the solves, of which each active term takes one.
func (d *droplet) newSystem() *system {
	segments, solves := make([]segment, len(d.layer.panels)), 2
	for p, panel := range d.layer.panels {
		segments[p] = panel.segment
	}
	for _, active := range d.active {
		if active {
			solves++
		}
	}
	s := &system{kernel: &d.storage.matrix, logLength: logLengthOf(segments), noise: roundOff, slack: 1e-6 * d.Target(), columns: make([]column, 1+len(d.terms))}
	if n := len(segments); n*n > 300_000*solves || n > maxDense {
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
			c.mean[p] = panelMean(t.value, p)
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
			c.gap[p] = panelMean(gaps, p) + 2*c.mass*s.logLength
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
				d.quadrature += total.Error / d.units[i]
			}
		}
		d.addResponses(s, piece, columns[1:])
	}
	return nil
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

// outcome solves a system.
type outcome struct {
	mass, gap []float64
	// change is that of each multiplier, and robin that of the Robin constant.
	change []float64
	robin  float64
	// excess is each statistic less its bound.
	excess []float64
}

// solve finds the loose panels that carry charge, by an active set that starts from charged.
func (s *system) solve(panels []panel, charged, active []bool, units []float64) (outcome, error) {
	const eager, most = 12, 60
	for step := range most {
		if err := s.kernel.restrict(charged); err != nil {
			return outcome{}, errNoDroplet
		}
		o, moved, negative := s.solveOn(active, units), false, false
		if !scalar.Finite(o.robin) {
			break
		}
		for p, panel := range panels {
			negative = negative || panel.role == loose && o.mass[p] < -1e-14
		}
		for p, panel := range panels {
			if panel.role == loose && (o.mass[p] < -1e-14 || !charged[p] && o.gap[p] < -s.noise && (step < eager || !negative)) {
				charged[p], moved = !charged[p], true
			}
		}
		if !moved {
			return o, nil
		}
	}
	return outcome{}, errNoDroplet
}

// solveOn solves with charge on the panels that have been factored. The Robin constant is one more
// multiplier, that of the statistic 1.
func (s *system) solveOn(active []bool, units []float64) outcome {
	ones := slices.Repeat([]float64{1}, len(s.columns[0].gap))
	columns, scales, terms := []column{{gap: ones, mean: ones}}, []float64{1}, []int{-1}
	for i, is := range active {
		if is {
			columns, scales, terms = append(columns, s.columns[1+i]), append(scales, units[i]), append(terms, i)
		}
	}
	// row returns the left side of a term's equation, or of the mass's, for the charges
	// and the density of column j.
	row := func(term int, charges []float64, j int, sign float64) float64 {
		switch {
		case term < 0 && j < 0:
			return floats.Sum(charges)
		case term < 0:
			return floats.Sum(charges) + sign*s.columns[j].mass
		case j < 0:
			return floats.Dot(charges, s.columns[1+term].mean)
		}
		return floats.Dot(charges, s.columns[1+term].mean) + sign*s.bulk[term][j]
	}
	o := outcome{mass: s.kernel.solve(s.columns[0].gap, s.slack), gap: slices.Clone(s.columns[0].gap), change: make([]float64, len(active))}
	floats.Scale(-1, o.mass)
	size := len(columns)
	equations, load, responses := mat.NewDense(size, size, nil), mat.NewVecDense(size, nil), make([][]float64, size)
	for b, c := range columns {
		slack, density := s.slack, -1
		if b > 0 {
			// This response counts only times the change of a multiplier.
			slack, density = 1e4*s.slack, 1+terms[b]
		}
		responses[b] = s.kernel.solve(c.gap, slack)
		for a, term := range terms {
			equations.Set(a, b, row(term, responses[b], density, -1)/scales[a]/scales[b])
		}
		load.SetVec(b, -row(terms[b], o.mass, 0, 1)/scales[b])
	}
	load.SetVec(0, 1+load.AtVec(0)) // the mass is 1, and the rest are taken less their targets
	// Constraints that repeat each other share their multiplier as they did before.
	var svd mat.SVD
	var changes mat.VecDense
	if !scalar.Finite(mat.Sum(equations)+mat.Sum(load)) || !svd.Factorize(equations, mat.SVDThin) {
		return outcome{robin: math.NaN()}
	}
	svd.SolveVecTo(&changes, load, svd.Rank(1e-11))
	for b, c := range columns {
		change := changes.AtVec(b) / scales[b]
		floats.AddScaled(o.mass, change, responses[b])
		if floats.AddScaled(o.gap, -change, c.gap); b > 0 {
			o.change[terms[b]] = change
		}
	}
	o.robin = changes.AtVec(0) - 2*s.logLength
	s.kernel.addProduct(o.gap, o.mass)
	for i := range active {
		o.excess = append(o.excess, row(i, o.mass, 0, 1)-floats.Dot(s.bulk[i][1:], o.change))
	}
	return o
}
