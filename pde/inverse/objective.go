package inverse

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde/transport"
)

// level is a member of the p-hierarchy: how finely one solve discretises, apart from
// its mesh and its breaks.
type level struct {
	// space and time are the degrees.
	space, time int
	// extra is 1 on the fine level, which also takes more points for the blur and
	// follows the tails farther.
	extra int
	// accuracy is the relative error to which inner work is taken.
	accuracy float64
	// flatness is the relative change of the objective, for a change of one
	// standard deviation in the log-density, that counts as none.
	flatness float64
	// relaxation, plus one, divides the misfit. It is the parameter of a continuation.
	relaxation float64
	// searching is true while the path is still far from its place.
	searching bool
}

// margin returns how far below its top a density is followed.
func (l level) margin() float64 { return 9 + 4*float64(l.extra) - math.Log(l.accuracy) }

// tail returns about the relative error of leaving out what lies below the margin,
// where the velocity may be some tens of times its usual size.
func (l level) tail() float64 { return 1e3 * math.Exp(-l.margin()) }

// scheme is the objective, discretised.
type scheme struct {
	*run
	level
	mesh       *mesh.Mesh
	timePoints []timePoint
	sensors    *sensors
	penalty    penalty
	// whole is the patch on all of the mesh, with the family on it in table, unless
	// each density has its own support. heights has the family on the lattice.
	whole          *patch
	table, heights table
	// inverse is the ambient problem's preconditioner, once it has one.
	inverse *preconditioner
}

// newScheme discretises for paths near x, which must be on the level's timeline
// and, if ambient, on its space.
func (r *run) newScheme(ctx context.Context, m *mesh.Mesh, x path, l level) (s *scheme, err error) {
	defer r.clock.charge(&r.clock.Assemble)()
	s = &scheme{run: r, level: l, mesh: m, timePoints: r.timePointsOf(x.line, x.line.degree), penalty: newPenalty(x.family.norms(), x.line)}
	if s.sensors, err = r.newSensors(ctx, m, x, l); err != nil {
		return nil, err
	}
	if s.heights = x.family.tabulate(newCloud(m, lattice(m.Dim))); r.follows() {
		return s, nil
	}
	if s.whole, err = newPatch(m, l.space); err != nil {
		return nil, err
	}
	s.table = x.family.tabulate(s.whole.cloud)
	return s, nil
}

func (s *scheme) weight(k, j int) float64 { return s.Problem.weight(k, j) / (1 + s.relaxation) }

// timePointsOf returns the quadrature of the action for paths of a degree. Either
// rule makes the path at the breaks accurate to twice that order. But a density
// can cross a long way in an instant, between a break and Gauss's first point, and
// a reduced path would hide its motion there: only Lobatto's rule sees that. An
// ambient path pays for it in its norm.
func (r *run) timePointsOf(line timeline, degree int) []timePoint {
	if r.ambient() {
		return line.quadrature(quad.Gauss(degree))
	}
	return line.quadrature(quad.Lobatto(degree))
}

// within returns the numbers of the time points in element e: from first to before end.
func (s *scheme) within(line timeline, e int) (first, end int) {
	n := len(s.timePoints) / line.elements()
	return e * n, (e + 1) * n
}

// follows reports whether the mesh follows the densities.
func (r *run) follows() bool { return !r.ambient() && !r.Mesh.Fixed() }

func (s *scheme) relief(a []float64) *relief {
	return newRelief(s.mesh, s.heights.logDensity(a), s.margin())
}

// resolves reports whether the mesh suits the density of each of the coefficients.
func (s *scheme) resolves(coefficients [][]float64) bool {
	// slack lets a density drift a little before the mesh is made anew.
	const slack = 2.5
	return par.Sum(len(coefficients), 1, func(i, _ int) float64 {
		steep := make([]bool, s.mesh.NumCells())
		s.relief(coefficients[i]).markSteep(steep, slack)
		for c := range steep {
			if steep[c] && s.divisible(s.mesh, c) {
				return 1
			}
		}
		return 0
	}) == 0
}

// energy solves for the potential of a rate. It also returns the family at the
// energy's points.
func (s *scheme) energy(ctx context.Context, f family, a, rate []float64) (*transport.Energy, table, error) {
	p, t := s.whole, s.table
	if s.follows() {
		m, _, err := s.relief(a).support()
		if err == nil {
			p, err = newPatch(m, s.space)
		}
		if err != nil {
			return nil, t, err
		}
		t = f.tabulate(p.cloud)
	}
	e, err := transport.NewEnergy(ctx, p.space, p.q, t.logDensity(a), t.direction(rate))
	return e, t, err
}

// iterate is a path with the objective's terms and their gradients there.
type iterate struct {
	path
	scheme                       *scheme
	objective, misfit, action    float64
	gradient, ofMisfit, ofAction []float64
	// fitted holds the expectations at each frame.
	fitted [][]float64
	// energies holds the kinetic energy at each time point.
	energies []float64
	// hidden holds, during a reduced search, the share of each element's motion
	// that its quadrature misses.
	hidden []float64
	// signal is the misfit that residuals as large as the features would have.
	signal float64
	// curvature is nil unless it was asked for.
	curvature curvature
}

// curvature is the objective's second derivative at an iterate. It is given every
// time point and frame, from several goroutines, and then asked for steps.
type curvature interface {
	addTimePoint(ctx context.Context, i int, e *transport.Energy, t table) error
	// addFrame takes the misfit's derivative in each expectation.
	addFrame(k int, v *view, pulls []float64)
	// jacobian returns the derivatives of the expectations at frame k.
	jacobian(k int) [][]float64
	// measure returns the size of a move, as a [step] has it.
	measure(move []float64) float64
	// step returns a step that lowers the model with the given gradient, and
	// whose size is at most about radius.
	step(ctx context.Context, gradient []float64, radius float64) (*step, error)
}

func (s *scheme) evaluate(ctx context.Context, x path, curved bool) (*iterate, error) {
	it := &iterate{path: x, scheme: s, ofMisfit: make([]float64, len(x.values)), ofAction: make([]float64, len(x.values))}
	if s.ambient() {
		it.curvature = newOperator(s, x)
	} else if curved {
		it.curvature = newHessian(it)
	}
	it.addMisfit()
	if err := it.addAction(ctx); err != nil {
		return nil, err
	}
	it.objective, it.gradient = s.penalty.evaluate(x.values)
	it.objective += it.misfit + s.Lambda/2*it.action
	floats.Add(it.gradient, it.ofMisfit)
	floats.AddScaled(it.gradient, s.Lambda/2, it.ofAction)
	if !scalar.Finite(it.objective + floats.Sum(it.gradient)) {
		return nil, errors.New("the objective overflows")
	}
	return it, nil
}

func (it *iterate) addMisfit() {
	s := it.scheme
	misfits, signals := make([]float64, len(s.Data)), make([]float64, len(s.Data))
	it.fitted = make([][]float64, len(s.Data))
	par.For(len(s.Data), 1, func(_, k, _ int) {
		node := it.line.node(s.Data[k].Time)
		v, pulls := s.sensors.view(it.node(node)), make([]float64, len(s.Features))
		it.fitted[k] = v.fitted
		for j, d := range s.Data[k].Values {
			if w := s.weight(k, j); w > 0 {
				pulls[j] = w * (v.fitted[j] - d)
				misfits[k] += pulls[j] * (v.fitted[j] - d) / 2
				signals[k] += w * math.Pow(meanSize(v.features[j], v.mass), 2) / 2
			}
		}
		copy(it.ofMisfit[node*v.table.size:], v.table.project(covariate(v.combined(pulls), v.mass)))
		if it.curvature != nil {
			it.curvature.addFrame(k, v, pulls)
		}
	})
	it.misfit, it.signal = floats.Sum(misfits), floats.Sum(signals)
}

func (it *iterate) addAction(ctx context.Context) error {
	s := it.scheme
	type part struct {
		energy          float64
		ofValue, ofRate []float64
	}
	progress := make([]progress, len(s.timePoints))
	parts := make([]part, len(s.timePoints))
	// One failure is enough, and the time points after it are skipped.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	par.For(len(parts), 1, func(_, i, _ int) {
		if ctx.Err() != nil {
			return
		}
		a, rate := it.read(s.timePoints[i])
		e, t, err := s.energy(ctx, it.family, a, rate)
		if err == nil && it.curvature != nil {
			err = it.curvature.addTimePoint(ctx, i, e, t)
		}
		if err != nil {
			cancel(err)
			return
		}
		if s.watchesTime() {
			progress[i] = it.progress(s.timePoints[i].element, t, e.Mass, rate)
		}
		gradient := newCovector(len(e.Mass))
		e.Gradient(gradient)
		parts[i] = part{e.Value, t.project(gradient.H), t.project(gradient.Rate)}
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	for i, at := range s.timePoints {
		it.action, it.energies = it.action+at.weight*parts[i].energy, append(it.energies, parts[i].energy)
		at.spread(it.ofAction, at.weight, parts[i].ofValue, parts[i].ofRate)
	}
	if s.watchesTime() {
		it.findHidden(progress)
	}
	return nil
}

func newCovector(points int) transport.Covector {
	return transport.Covector{H: make([]float64, points), Rate: make([]float64, points)}
}

// visited returns the coefficients at which a solve of each degree in time looks at x.
func (r *run) visited(x path, degrees ...int) (coefficients [][]float64) {
	for _, degree := range degrees {
		for _, at := range r.timePointsOf(x.line, degree) {
			a, _ := x.read(at)
			coefficients = append(coefficients, a)
		}
	}
	return coefficients
}

// follow evaluates at x, on a new mesh if this one does not resolve it.
func (s *scheme) follow(ctx context.Context, x path, curved bool) (*iterate, error) {
	visited, m := s.visited(x, x.line.degree), s.mesh
	if !s.follows() || s.resolves(visited) {
		return s.evaluate(ctx, x, curved)
	}
	if s.searching {
		m = s.root
	}
	m, err := s.fitMesh(ctx, m, x.family, visited, s.margin())
	if err != nil {
		return nil, err
	}
	fitted, err := s.newScheme(ctx, m, x, s.level)
	if err != nil {
		return nil, err
	}
	return fitted.evaluate(ctx, x, curved)
}
