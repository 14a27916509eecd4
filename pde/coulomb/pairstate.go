package coulomb

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

const (
	// firstLattice and lastLattice are the numbers of cells across the support.
	firstLattice = 32
	lastLattice  = 724
)

// pairState holds a droplet's pair statistics as their tangents at a measure μ̄:
// S(μ) ≈ ∫ 2k∗μ̄ dμ − S(μ̄). Anderson's method leads μ̄ to the droplet's own measure.
type pairState struct {
	*gas
	// splines holds 2k∗μ̄ and statistics S(μ̄), for each term that is a pair.
	splines    []*pairSpline
	statistics []float64
	// damping is the share of a step that is taken: the pair terms push back on a change.
	damping float64
	// cells is the number across the first lattice.
	cells float64
	// depth counts the lattice's refinements, and own is false while the splines are
	// still those of a coarser one.
	depth   int
	own     bool
	plans   plans
	mixer   solvers.Anderson
	weights []float64
}

func (p *pairState) slope(i int) Function { return p.splines[i].function(p.terms[i].Pair.Value) }

// tangent is what the tangent takes from the mean of term i's slope.
func (p *pairState) tangent(i int) float64 {
	if p.splines[i] == nil {
		return 0
	}
	return p.statistics[i]
}

func (p *pairState) first() *pairSpline {
	if i := slices.IndexFunc(p.splines, func(s *pairSpline) bool { return s != nil }); i >= 0 {
		return p.splines[i]
	}
	return nil
}

// grain is the size below which the slopes are smooth.
func (p *pairState) grain() float64 {
	if first := p.first(); first != nil {
		return first.spacing / 2
	}
	return 0
}

func (p *pairState) finer() *pairState {
	return &pairState{gas: p.gas, splines: slices.Clone(p.splines), statistics: slices.Clone(p.statistics), damping: p.damping, cells: p.cells, depth: p.depth + 1, plans: plans{}}
}

// update moves μ̄ toward the droplet's measure, and reports whether it was there already.
// In that case, if the droplet is otherwise final, nothing is changed.
func (p *pairState) update(d *droplet, final bool) (settled bool, err error) {
	if p.first() == nil {
		return true, nil
	}
	if err := p.cover(d); err != nil {
		return false, err
	}
	l := p.first().lattice
	moments := d.moments(l)
	if p.weights == nil {
		for _, spline := range p.splines {
			for k := 0; spline != nil && k <= len(moments); k++ {
				p.weights = append(p.weights, math.Sqrt(math.Abs(moments[k%len(moments)])))
			}
		}
	}
	// A state is each pair term's coefficients and then its statistic.
	var now, next []float64
	splines := make([]*pairSpline, len(p.terms))
	d.lag = 0
	for i, old := range p.splines {
		if old == nil {
			continue
		}
		splines[i] = p.plans.convolve(&p.terms[i], l, moments)
		statistic, squares := floats.Dot(moments, splines[i].coefficients)/2, 0.0
		now, next = append(append(now, old.coefficients...), p.statistics[i]), append(append(next, splines[i].coefficients...), statistic)
		for k, m := range moments {
			change := splines[i].coefficients[k] - old.coefficients[k]
			squares += math.Abs(m) * change * change
		}
		change := max(math.Sqrt(squares), math.Abs(statistic-p.statistics[i]))
		d.lag = max(d.lag, change*max(math.Abs(d.alpha[i]), 0.1/d.units[i]))
	}
	if settled = d.lag < max(p.allowed()/4, d.misfit); settled && final {
		return true, nil
	}
	const memory = 24
	if p.mixer.Len() == memory {
		p.mixer.Reset()
	}
	residual, image := p.mixer.Next(len(now))
	floats.AddScaledTo(image, now, p.damping, floats.SubTo(residual, next, now))
	floats.Mul(residual, p.weights)
	p.mixer.Mix(next)
	for i, spline := range splines {
		if spline != nil {
			n := copy(spline.coefficients, next)
			p.statistics[i], next = next[n], next[n+1:]
		}
	}
	p.splines = splines
	return settled, p.ctx.Err()
}

// cover moves the splines to a new lattice, if theirs is coarser than this depth's or does
// not hold the droplet.
func (p *pairState) cover(d *droplet) error {
	var bounds box
	for i, panel := range d.layer.panels {
		if panel.role != loose || d.outcome.mass[i] != 0 {
			bounds.include(panel.a, panel.length())
		}
	}
	if p.own && p.first().serves(bounds) {
		return nil
	}
	if p.depth == 0 {
		// A thin support has more panels across it, and needs more nodes.
		p.cells = min(3*firstLattice, max(firstLattice, firstLattice*float64(len(d.layer.panels))/250))
	}
	cells := math.Ldexp(p.cells, p.depth)
	if cells > 1.5*lastLattice {
		return &pde.ToleranceError{Limit: "the lattice of the pair statistics is at its limit: ask for a looser tolerance"}
	}
	size := bounds.hi - bounds.lo
	spacing := math.Sqrt(max(real(size)*imag(size), bounds.width()*bounds.width()/8)) / min(cells, lastLattice)
	margin := complex(0.02*bounds.width(), 0.02*bounds.width())
	l := latticeAbout(box{bounds.lo - margin, bounds.hi + margin, true}, spacing)
	for i, old := range p.splines {
		if old != nil {
			p.splines[i] = &pairSpline{l, l.fit(p.slope(i).Value), old.far}
		}
	}
	p.own, p.mixer, p.weights = true, solvers.Anderson{}, nil
	return nil
}

// pushBack returns the largest factor by which the pair terms answer a change of the field,
// by power iteration.
func pushBack(d discretisation) (factor float64, err error) {
	s := d.base()
	change := make([]float64, len(s.at))
	for k := range change {
		change[k] = math.Sin(float64(k * k))
	}
	for range 6 {
		moved, err := d.respond(change)
		answer := pairField(d, moved)
		if answer == nil || err != nil {
			return 0, err
		}
		// The map is symmetric in the inner product that the response defines.
		factor = -floats.Dot(answer, moved) / floats.Dot(change, moved)
		change = answer
	}
	return math.Abs(factor), nil
}

// moments returns the integrals of the lattice's splines under the droplet's measure.
func (d *droplet) moments(l lattice) []float64 {
	const batch = 300
	var small []triangle
	var split func(t triangle)
	split = func(t triangle) {
		if t.diameter() <= 2.5*l.spacing {
			small = append(small, t)
			return
		}
		for _, quarter := range t.quarters() {
			split(quarter)
		}
	}
	for _, piece := range d.pieces {
		for _, t := range piece.triangles {
			split(t)
		}
	}
	// The halves are summed apart, whatever the number of threads.
	halves := [2][]float64{make([]float64, l.size[0]*l.size[1]), make([]float64, l.size[0]*l.size[1])}
	par.For(2, 1, func(_, half, _ int) {
		var c cloud
		for triangles := range slices.Chunk(small[half*len(small)/2:(half+1)*len(small)/2], batch) {
			c.spreadOn(triangles)
			floats.Mul(c.mass, d.values(d.density, c.at))
			l.deposit(halves[half], c)
		}
	})
	var charges cloud
	for i, panel := range d.layer.panels {
		for k, n := 0.0, math.Ceil(panel.length()/l.spacing); k < n && d.outcome.mass[i] != 0; k++ {
			for q, t := range gaussPoints {
				charges.add(panel.at((k+t)/n), d.outcome.mass[i]*gaussWeights[q]/n)
			}
		}
	}
	moments := halves[0]
	l.deposit(moments, charges)
	floats.Add(moments, halves[1])
	floats.Scale(1/floats.Sum(moments), moments)
	return moments
}
