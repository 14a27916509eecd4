package coulomb

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// errNoCuts says that the ends of the cuts cannot be followed from where the cells have left them.
var errNoCuts = &pde.ToleranceError{Limit: "the ends of the cuts do not settle: ask for a looser tolerance"}

// spectral is the log-gas on spectral elements. With the cuts held, 2U + F = C is an integral equation of the first
// kind, which is collocated at the elements' Gauss points. Its solution has a term in 1/√d at each end. Newton's method
// moves a soft edge until that vanishes, and what is left is wrong only by its square. Meanwhile the elements are split
// or raised in degree until the last terms of their series are negligible (hp-refinement).
type spectral struct {
	field
	*expansion
	robin float64
	// statistics are the terms' values, and units their deviations, roughly.
	statistics, units []float64
	dual              *model
	// potential and slope hold V and each δS/δμ at the nodes, and noise is the round-off of the field there.
	potential []float64
	slope     [][]float64
	noise     float64

	// scout has the cells that found the cuts, and what the audit has found.
	scout *sites
	// zones holds the zone between each two breaks.
	zones []zone
	// accuracy is what the error indicators may add up to.
	accuracy float64
	// violation is about the mass concerned where the density or the gap is negative.
	violation float64
	// damping is the shift of Levenberg and Marquardt. Statistics that nearly repeat each other would answer
	// misplaced edges with large multipliers, so it follows the error of the cuts, and vanishes with it.
	damping float64
	// work counts the factorisations, in those of the largest matrix that is allowed.
	work        *float64
	collocation *collocation
}

// refineLine follows the cuts that the cells show. If that fails it tries once more from finer
// cells, and then refines these instead, as it does for a pair statistic.
func (r *run) refineLine(l *line) (*attempt, error) {
	const tries = 2
	var followed *attempt
	limit, work := "", 0.0
	for try := 1; !r.hasPairs(); try++ {
		s, err := l.follow(&work)
		if err == nil {
			followed, err = r.refine(s)
			limit = r.limit
		}
		if err != nil && !isLimit(err) || followed != nil && (followed.excess <= 1 || pde.OutOfTime(r.ctx)) {
			return r.orCells(l, followed, err)
		}
		if try == tries || followed != nil && followed.changes != nil {
			break
		}
		finer, err := l.finer()
		if err != nil {
			break
		}
		l = finer.(*line)
	}
	var best *attempt
	d, err := meet(l, r.precision(), false)
	if err == nil {
		best, err = r.refine(d)
	}
	if followed != nil && (err == nil && followed.excess < best.excess || errors.Is(err, r.ctx.Err()) && pde.OutOfTime(r.ctx)) {
		best, r.limit, err = followed, limit, nil
	}
	return best, err
}

// orCells returns an attempt or, if time ran out before there was one, that of the cells.
func (r *run) orCells(l *line, a *attempt, err error) (*attempt, error) {
	if a == nil && pde.OutOfTime(r.ctx) {
		r.limit = pde.TimeLimit
		return r.judge(l, nil)
	}
	return a, err
}

// follow returns the spectral solution on the cuts that the cells show.
func (l *line) follow(work *float64) (*spectral, error) {
	s := &spectral{
		field: l.newField(slices.Clone(l.alpha), nil), expansion: newExpansion(nil, l.breaks), robin: l.robin,
		scout: &l.sites, accuracy: l.Target(), work: work, collocation: new(collocation), damping: scouting,
	}
	for i := range l.terms {
		s.statistics, s.units = append(s.statistics, l.statistic(i)), append(s.units, l.unit(i))
	}
	for k := range len(l.breaks) - 1 {
		s.zones = append(s.zones, l.zonesAt(complex((l.breaks[k]+l.breaks[k+1])/2, 0))...)
	}
	var found []cut
	for _, run := range cuts(l.mass) {
		found = append(found, cut{l.nodes[run[0]], l.nodes[run[1]]})
	}
	return s, s.settle(s.partition(s.parted(found, func(x float64) float64 {
		c := cellOf(l.nodes, x)
		return l.mass[c] / l.width[c]
	}), nil))
}

func (s *spectral) measure() measure { return s.expansion }

func (s *spectral) finer() (level, error) {
	next := *s
	next.accuracy /= 10
	parts, _ := s.refinement(next.accuracy, 2)
	moved, _ := s.movedCuts()
	return &next, next.settle(s.partition(moved, parts))
}

// settle solves on the given elements, and then adapts them and the cuts until the accuracy is met.
func (s *spectral) settle(elements []element) error {
	const mostRounds, mostWork = 80, 5
	for range mostRounds {
		s.expansion = newExpansion(elements, s.breaks)
		n := float64(s.size())
		if *s.work += n * n * n / (maxDense * maxDense * maxDense); n > maxDense || *s.work > mostWork {
			return errLineLimit
		}
		if err := checkMemory(s.lineBytes(n)); err != nil {
			return err
		}
		if n == 0 {
			break
		}
		if err := s.balance(); err != nil {
			return err
		}
		parts, resolved := s.refinement(s.accuracy, 0)
		moved, placed := s.movedCuts()
		s.damping = min(scouting, s.misplacement()+s.violation)
		if resolved && placed {
			return nil
		}
		elements = s.partition(moved, parts)
	}
	return errNoCuts
}

// gapAt returns the gap without the regions' steps.
func (s *spectral) gapAt(zs []point) []float64 {
	gaps := s.values(s.value, zs)
	floats.Add(gaps, s.potentials(places{batchOf(1, zs)[0], make([]float64, len(zs))}))
	floats.AddConst(-s.robin, gaps)
	return gaps
}

func (s *spectral) read() (*reading, error) {
	r := &reading{
		method: "spectral elements on the cuts",
		robin:  s.robin, alpha: s.alpha, dual: s.dual, statistics: s.statistics, unknowns: s.size(), mass: floats.Sum(s.mass),
		multipliers: s.multipliers(s.gapAt, s.scout.places(400)), gain: 10, safetyFactor: 0.5, selfChecked: true,
	}
	r.energy = (s.robin + floats.Dot(s.potential, s.mass) + floats.Dot(s.alpha, s.statistics)) / 2
	gaps := s.potentials(s.nodes())
	floats.Add(gaps, s.potential)
	for i, slope := range s.slope {
		floats.AddScaled(gaps, -s.alpha[i], slope)
	}
	floats.AddConst(-s.robin, gaps)
	r.complementarity = floats.Norm(gaps, math.Inf(1))
	moments, _ := s.indicators()
	r.errorBound = floats.Sum(moments) + s.misplacement() + s.violation + r.complementarity
	if s.dual != nil {
		r.errorBound += s.dual.violation()
	}
	if !slices.ContainsFunc(s.elements, func(e element) bool { return e.kind == hardEdge }) {
		r.peak = slices.Max(s.values(s.expansion.density, s.nodes().points()))
	}
	for _, x := range s.probes() {
		r.probeErrors = append(r.probeErrors, s.densityError(x))
	}
	for _, o := range s.Observables {
		moment, err := s.expectation(o.Func)
		if err != nil {
			return nil, err
		}
		if !scalar.Finite(moment.Size) {
			return nil, undefinedObservable(o)
		}
		r.observables = append(r.observables, moment)
	}
	return r, nil
}

func (s *spectral) probes() []float64 {
	if s.Probes.Len() == 0 {
		return nil
	}
	return s.Probes[0]
}

// expectation integrates f under the elements' series, whatever its jumps and poles.
func (s *spectral) expectation(f pde.Func) (integral, error) {
	total, unit := make([]integral, 1), mesh.Interval{Max: 1}.Grid(1)
	for k, e := range s.elements {
		part, err := s.integrateOver(unit, max(s.accuracy/100, 1e-13), func(out []float64, t pde.Points, _ float64) {
			x := pde.NewPoints(1, len(out))
			for i, at := range t[0] {
				x[0][i] = e.origin + e.offset(at)
			}
			f(out, x, 0)
			for i, at := range t[0] {
				out[i] *= s.weight(k, at)
			}
		})
		if err != nil {
			return integral{}, err
		}
		accumulate(total, []integral{part})
	}
	return total[0], nil
}
