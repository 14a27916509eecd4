package coulomb

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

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

// system holds the equations for the panels' charges and for the changes of the
// multipliers: the gap vanishes on each charged panel, the mass is 1, and each active
// statistic is at its bound. They are linear, as the density is in the multipliers.
type system struct {
	kernel *interaction
	// columns holds the field as it stands, then each term's slope less its target.
	columns []column
	// bulk[i][j] is the integral over the support of term i's slope less its target,
	// times the density of column j.
	bulk [][]float64
}

// target returns the value that the mean of term i's slope must have.
func (d *droplet) target(i int) float64 { return d.terms[i].Bound + d.pairs.tangent(i) }

// function returns the field, without its steps.
func (f field) function() Function {
	return Function{Value: f.value, Laplacian: f.density, Gradient: func(out [][]float64, x pde.Points, _ float64) {
		f.Potential.Gradient(out, x, 0)
		part := pde.NewPoints(2, x.Len())
		for i, slope := range f.slopes {
			if slope.Value != nil && f.alpha[i] != 0 {
				slope.Gradient(part, x, 0)
				floats.AddScaled(out[0], -f.alpha[i], part[0])
				floats.AddScaled(out[1], -f.alpha[i], part[1])
			}
		}
	}}
}

func (d *droplet) assemble() (*system, error) {
	l, n := d.layer, len(d.layer.panels)
	segments := make([]segment, n)
	for p, panel := range l.panels {
		segments[p] = panel.segment
	}
	s := &system{kernel: newInteraction(segments), columns: make([]column, 1+len(d.terms))}
	var traces []trace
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
		if c.mass = floats.Sum(t.flux) / (4 * math.Pi); !finite(c.mass + floats.Sum(c.mean)) {
			return nil, errNoDroplet
		}
		if j == 0 || d.active[j-1] {
			traces, values, smooth = append(traces, t), append(values, t.value), append(smooth, j)
		}
	}
	for k, potential := range l.potentials(l.at, values, traces) {
		c := &s.columns[smooth[k]]
		for p := range n {
			c.gap = append(c.gap, panelMean(potential, p)+2*c.mass*s.kernel.logLength)
		}
	}
	for p, panel := range l.panels {
		s.columns[0].gap[p] += d.step(panel.zone)
	}
	return s, d.integrateBulk(s, smooth)
}

// integrateBulk fills s.bulk for the given columns. Those after the first multiply only
// the changes of the multipliers, so they need no accuracy of their own.
func (d *droplet) integrateBulk(s *system, columns []int) error {
	terms := len(d.terms)
	s.bulk, d.quadrature = pde.NewPoints(terms, terms+1), 0
	for _, piece := range d.pieces[:len(d.pieces)*min(terms, 1)] {
		totals, _, err := d.integrate(piece.triangles, integrand{
			n: terms * len(columns), grain: d.pairs.grain(),
			allowed: func(k int, _ float64) float64 {
				if k >= terms {
					return math.Inf(1)
				}
				return d.allowed() * d.units[k]
			},
			f: func(out [][]float64, x pde.Points) { d.bulkIntegrand(out, x, piece.zone, columns) },
		})
		if err != nil {
			return err
		}
		for k, total := range totals {
			if s.bulk[k%terms][columns[k/terms]] += total.Value; k < terms && d.active[k] {
				d.quadrature += total.Error / d.units[k]
			}
		}
	}
	return nil
}

func (d *droplet) bulkIntegrand(out [][]float64, x pde.Points, in zone, columns []int) {
	terms, density := len(d.terms), make([]float64, x.Len())
	for i, slope := range d.slopes {
		shift := d.terms[i].indicator(in) - d.target(i)
		if clear(out[i]); slope.Value != nil {
			slope.Value(out[i], x, 0)
		}
		floats.AddConst(shift, out[i])
	}
	for k, j := range slices.Backward(columns) {
		if j == 0 {
			d.density(density, x, 0)
		} else {
			d.slopes[j-1].Laplacian(density, x, 0)
			floats.Scale(1/(4*math.Pi), density)
		}
		for i := range terms {
			floats.MulTo(out[k*terms+i], out[i], density)
		}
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
	var f factor
	for step := range most {
		if err := f.reset(s.kernel, charged); err != nil {
			return outcome{}, errNoDroplet
		}
		o, moved, negative := s.solveOn(&f, active, units), false, false
		if !finite(o.robin) {
			break
		}
		for p, panel := range panels {
			negative = negative || panel.role == loose && o.mass[p] < -1e-14
		}
		for p, panel := range panels {
			if panel.role == loose && (o.mass[p] < -1e-14 || !charged[p] && o.gap[p] < -1e-11 && (step < eager || !negative)) {
				charged[p], moved = !charged[p], true
			}
		}
		if !moved {
			return o, nil
		}
	}
	return outcome{}, errNoDroplet
}

// solveOn solves with charge on the panels that f holds. The Robin constant is one more
// multiplier, that of the statistic 1.
func (s *system) solveOn(f *factor, active []bool, units []float64) outcome {
	n := s.kernel.n
	ones := slices.Repeat([]float64{1}, n)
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
	o := outcome{mass: f.solve(s.columns[0].gap), gap: slices.Clone(s.columns[0].gap), change: make([]float64, len(active))}
	floats.Scale(-1, o.mass)
	size := len(columns)
	matrix, load, responses := mat.NewDense(size, size, nil), mat.NewVecDense(size, nil), make([][]float64, size)
	for b, c := range columns {
		responses[b] = f.solve(c.gap)
		for a, term := range terms {
			matrix.Set(a, b, row(term, responses[b], min(b, 1)*(terms[b]+2)-1, -1)/scales[a]/scales[b])
		}
		load.SetVec(b, (float64(1-min(b, 1))-row(terms[b], o.mass, 0, 1))/scales[b])
	}
	// Constraints that repeat each other share their multiplier as they did before.
	var svd mat.SVD
	var changes mat.VecDense
	if !finite(mat.Sum(matrix)+mat.Sum(load)) || !svd.Factorize(matrix, mat.SVDThin) {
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
	o.robin = changes.AtVec(0) - 2*s.kernel.logLength
	for p := range n {
		o.gap[p] += 2 * floats.Dot(s.kernel.row(p), o.mass)
	}
	for i := range active {
		o.excess = append(o.excess, row(i, o.mass, 0, 1)-floats.Dot(s.bulk[i][1:], o.change))
	}
	return o
}
