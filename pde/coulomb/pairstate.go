package coulomb

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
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
	// depth counts the lattice's refinements, and own is false while the splines are
	// still those of a coarser one.
	depth int
	own   bool
	plans plans
	mixer anderson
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
	return &pairState{gas: p.gas, splines: slices.Clone(p.splines), statistics: slices.Clone(p.statistics), depth: p.depth + 1, plans: plans{}}
}

// update moves μ̄ toward the droplet's measure, and reports whether it was there already.
// In that case, if the droplet is otherwise final, nothing is changed.
func (p *pairState) update(d *droplet, final bool) (settled bool, err error) {
	if p.first() == nil {
		return true, nil
	}
	var bounds box
	for i, panel := range d.layer.panels {
		if panel.role != loose || d.outcome.mass[i] != 0 {
			bounds.include(panel.a, panel.length())
		}
	}
	l := p.first().lattice
	if p.own = p.own && l.serves(bounds); !p.own {
		cells := math.Ldexp(firstLattice, p.depth)
		if cells > 2*lastLattice {
			return false, &pde.ToleranceError{Limit: "the lattice of the pair statistics is at its limit: ask for a looser tolerance"}
		}
		spacing := math.Sqrt(bounds.width()*max(real(bounds.hi-bounds.lo)+imag(bounds.hi-bounds.lo)-bounds.width(), bounds.width()/8)) / min(cells, lastLattice)
		margin := complex(0.03*bounds.width(), 0.03*bounds.width())
		l, p.mixer = latticeAbout(box{bounds.lo - margin, bounds.hi + margin, true}, spacing), anderson{}
	}
	moments := d.moments(l)
	splines, statistics := make([]*pairSpline, len(p.terms)), slices.Clone(p.statistics)
	var now, next []float64
	change := 0.0
	for i, old := range p.splines {
		if old == nil {
			continue
		}
		splines[i] = p.plans.convolve(&p.terms[i], l, moments)
		statistics[i] = floats.Dot(moments, splines[i].coefficients) / 2
		if p.own {
			now, next = append(append(now, old.coefficients...), p.statistics[i]), append(append(next, splines[i].coefficients...), statistics[i])
			squares := 0.0
			for k, m := range moments {
				squares += math.Abs(m) * math.Pow(splines[i].coefficients[k]-old.coefficients[k], 2)
			}
			change = max(change, math.Sqrt(squares)*max(math.Abs(d.alpha[i]), 0.1/d.units[i]))
		}
	}
	d.lag = change
	if settled = p.own && change < max(p.allowed(), d.misfit)/4; settled && final {
		return true, nil
	}
	if p.own {
		next = p.mixer.mix(now, next)
		for i, spline := range splines {
			if spline != nil {
				n := copy(spline.coefficients, next)
				statistics[i], next = next[n], next[n+1:]
			}
		}
	}
	p.splines, p.statistics, p.own = splines, statistics, true
	return settled, p.ctx.Err()
}

// moments returns the integrals of the lattice's splines under the droplet's measure.
func (d *droplet) moments(l lattice) []float64 {
	const batch = 2048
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
	rule, halves := openRule(), [2][]float64{make([]float64, l.size[0]*l.size[1]), make([]float64, l.size[0]*l.size[1])}
	par.For(2, 1, func(_, half, _ int) {
		var c cloud
		for triangles := range slices.Chunk(small[half*len(small)/2:(half+1)*len(small)/2], batch/len(rule)) {
			c.at, c.mass = c.at[:0], c.mass[:0]
			for _, t := range triangles {
				for _, q := range rule {
					c.add(t.at(q.r, q.s), q.weight*t.area())
				}
			}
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

// anderson accelerates a fixed-point iteration: it returns the combination of the last
// few images whose residual is least.
type anderson struct{ images, residuals [][]float64 }

func (a *anderson) mix(x, image []float64) []float64 {
	const memory = 8
	residual := floats.SubTo(x, image, x)
	a.images, a.residuals = append(a.images, image), append(a.residuals, residual)
	if len(a.images) > memory {
		a.images, a.residuals = a.images[1:], a.residuals[1:]
	}
	n := len(a.images)
	gram, weights := mat.NewDense(n, n, nil), mat.NewVecDense(n, slices.Repeat([]float64{1}, n))
	for i, r := range a.residuals {
		for j, s := range a.residuals[:i+1] {
			product := floats.Dot(r, s)
			gram.Set(i, j, product)
			gram.Set(j, i, product)
		}
		gram.Set(i, i, gram.At(i, i)*(1+1e-9)+1e-300)
	}
	_ = weights.SolveVec(gram, weights) // the residuals differ widely in size, which only looks like a poor condition
	mixed := make([]float64, len(image))
	for i, image := range a.images {
		// The pair terms push back on a change, so the plain step overshoots.
		const damping = 0.2
		weight := weights.AtVec(i) / mat.Sum(weights)
		floats.AddScaled(mixed, weight, image)
		floats.AddScaled(mixed, -damping*weight, a.residuals[i])
	}
	return mixed
}
