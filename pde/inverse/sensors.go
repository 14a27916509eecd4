package inverse

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// sensors is the quadrature by which the features are observed.
type sensors struct {
	*cloud
	table table
	// features holds each one's blurred values, or those that stand for them in a
	// cell where it is rough.
	features [][]float64
	// seen holds each one as the kernel leaves it.
	seen []pde.Func
	// unresolved holds each one's relative error at poles, which no two levels show.
	unresolved []float64
}

// survey holds what the tabulation of every feature needs.
type survey struct {
	*run
	mesh  *mesh.Mesh
	cloud *cloud
	rule  *product
	seen  []pde.Func
	// masses holds some frames' masses at the points, and heaviest each cell's
	// largest mass in any frame.
	masses   [][]float64
	heaviest []float64
	// concentration is the largest ratio of a frame's density to the uniform one.
	concentration float64
	// trial holds some of the points that matter.
	trial    pde.Points
	accuracy float64
	extra    int
}

// newSensors tabulates the features on m, accurately for densities near those of
// the path x.
func (r *run) newSensors(ctx context.Context, m *mesh.Mesh, x path, l level) (*sensors, error) {
	rule := newProduct(m.Dim, l.space+3)
	s := &sensors{cloud: newCloud(m, collapsed(m.Dim, rule.basis.Nodes, rule.weights)), features: make([][]float64, len(r.Features))}
	s.unresolved, s.seen = make([]float64, len(r.Features)), make([]pde.Func, len(r.Features))
	s.table = x.family.tabulate(s.cloud)
	v := &survey{run: r, mesh: m, cloud: s.cloud, rule: rule, seen: s.seen, accuracy: 0.3 * l.accuracy, extra: l.extra}
	v.weigh(s.table, x)
	return s, par.Each(len(r.Features), func(j int) (err error) {
		s.features[j], s.unresolved[j], err = v.tabulate(ctx, j)
		return err
	})
}

func (v *survey) weigh(t table, x path) {
	const sampledFrames, trialPoints = 8, 1500
	volume := floats.Sum(v.cloud.weights)
	v.heaviest = make([]float64, v.mesh.NumCells())
	for k, observation := range v.Data {
		mass := v.cloud.masses(t.logDensity(x.frame(observation.Time)))
		for i, w := range v.cloud.weights {
			v.concentration = max(v.concentration, mass[i]/w*volume)
		}
		for c, part := range v.cloud.perCell(mass) {
			v.heaviest[c] = max(v.heaviest[c], part)
		}
		if k%par.Chunks(len(v.Data), sampledFrames) == 0 {
			v.masses = append(v.masses, mass)
		}
	}
	var points [][]float64
	for i := 0; v.kernel != nil && i < v.cloud.x.Len(); i += par.Chunks(v.cloud.x.Len(), trialPoints) | 1 {
		if v.heaviest[i/len(v.cloud.r)] > 1e-3*v.accuracy || points == nil {
			points = append(points, v.cloud.x.At(i))
		}
	}
	v.trial = pde.PointsOf(points...)
}

// tabulate returns the values of feature j, once its audit is deep enough for their size.
func (v *survey) tabulate(ctx context.Context, j int) (values []float64, unresolved float64, err error) {
	w := &v.features[j]
	for {
		if values, unresolved, err = v.sample(ctx, j); err != nil {
			return nil, 0, err
		}
		if deepened, err := w.deepen(ctx, hiddenShare*v.Target()*v.scale(j, values)/v.concentration); !deepened || err != nil {
			return values, unresolved, err
		}
	}
}

// sample returns the values of feature j. Before its first audit they are only those at the points.
func (v *survey) sample(ctx context.Context, j int) (_ []float64, unresolved float64, _ error) {
	w := &v.features[j]
	f, ofBlur := w.f, func() float64 { return 0 }
	if v.kernel != nil {
		f, ofBlur = v.averaged(ctx, f, w.sizes, v.trial, v.accuracy, v.extra)
	}
	v.seen[j] = f
	values := make([]float64, v.cloud.x.Len())
	par.For(len(values), 1024, func(_, lo, hi int) {
		if ctx.Err() == nil {
			f(values[lo:hi], v.cloud.x.Slice(lo, hi), 0)
		}
	})
	if x := v.cloud.undefinedAt(values, scalar.NotFinite); x != nil {
		where := "on a region around"
		if v.kernel != nil {
			where = "within the noise's reach, which may go past the walls, of"
		}
		return nil, 0, pde.Refuse("inverse.features", "%s is undefined %s %s", nameOf(v.Features, j), where, audit.Format(x))
	}
	mend(values)
	if w.sizes != nil {
		// The points may have missed all of f. The audit's threshold stands for a size too.
		unresolved = v.replaceRough(ctx, values, f, w, max(v.scale(j, values), w.threshold*v.concentration/(hiddenShare*v.Target())))
	}
	if unresolved > 0 {
		unresolved /= v.scale(j, values)
	}
	return values, unresolved + ofBlur(), ctx.Err()
}

// scale returns the size to which feature j's error is relative: its least in a
// frame, but not far below what was observed.
func (v *survey) scale(j int, values []float64) float64 {
	sizes := make([]float64, len(v.masses))
	for k, mass := range v.masses {
		sizes[k] = meanSize(values, mass)
	}
	largest := floats.Max(sizes)
	for _, observation := range v.Data {
		if d := observation.Values[j]; scalar.Finite(d) {
			largest = max(largest, math.Abs(d))
		}
	}
	return max(slices.Min(sizes), 1e-4*largest)
}

// replaceRough puts the values of the product rule in each cell where f is rough, or
// has features that are too narrow for the cell's points. It returns the error that is left at poles.
func (v *survey) replaceRough(ctx context.Context, values []float64, f pde.Func, w *watch, scale float64) (unresolved float64) {
	// leastMass allows for a density that is still on its way. A cell is passed over if it
	// makes under negligible of the error that is allowed, or is within smoothed times the blur.
	const leastMass, negligible, smoothed = 1e-8, 1e-6, 6
	m, n := v.mesh, len(v.cloud.r)
	grid := collapsed(m.Dim, v.rule.check.X, v.rule.check.W)
	gaps, seams := v.gapsOf(w.sizes, v.accuracy), seamsOf(f, m.Dim)
	return par.Sum(m.NumCells(), 8, func(lo, hi int) (unresolved float64) {
		x, seen := pde.NewPoints(m.Dim, len(grid.r)), make([]float64, len(grid.r))
		r := make([]float64, len(grid.r))
		for c := lo; c < hi && ctx.Err() == nil; c++ {
			seenFrom, blur := widened(cellBox(m, c), m.Dim, blurReach(v.accuracy)*v.Blur), v.Blur
			if v.Channel != nil {
				seenFrom, blur = v.kernel.seen, v.kernel.leastSpread(v.cloud.x.Slice(c*n, (c+1)*n))/v.kernel.stretch
			}
			if m.Diameter(c) < smoothed*blur || v.heaviest[c] < negligible*v.accuracy &&
				!(v.heaviest[c]*boundOf(w.f, seenFrom, 0) > negligible*v.accuracy*scale) {
				continue
			}
			allowed := v.accuracy * scale / math.Sqrt(max(v.heaviest[c], leastMass))
			g := integrand{f: f, gaps: gaps, seams: seams, place: func(u, s []float64) pde.Points {
				for i := range u {
					r[i] = u[i] * (1 - s[i])
				}
				place(x, nil, m, c, pattern{r: r[:len(u)], s: s})
				return x.Slice(0, len(u))
			}}
			if !g.spacing().Sparse(len(v.rule.check.X)) {
				g.gaps, g.seams = nil, nil
				place(x, nil, m, c, grid)
				if f(seen, x, 0); scalar.Finite(floats.Sum(seen)) && v.rule.smooth(seen, allowed) {
					continue
				}
			}
			unresolved += v.heaviest[c] * v.rule.means(values[c*n:][:n], g, allowed)
		}
		return unresolved
	})
}

// view is what the sensors see of one density.
type view struct {
	*sensors
	mass   []float64
	fitted []float64
}

func (s *sensors) view(a []float64) *view {
	v := &view{sensors: s, mass: s.masses(s.table.logDensity(a))}
	for _, f := range s.features {
		v.fitted = append(v.fitted, floats.Dot(f, v.mass))
	}
	return v
}

// jacobian returns the derivative of each expectation, a row for each: the
// feature's covariance with the family.
func (v *view) jacobian() (rows [][]float64) {
	for _, f := range v.features {
		rows = append(rows, v.table.project(covariate(f, v.mass)))
	}
	return rows
}

// combined returns the centred sum of the features with the given factors.
func (v *view) combined(factors []float64) []float64 {
	sum := make([]float64, len(v.mass))
	for j, f := range v.features {
		floats.AddScaled(sum, factors[j], f)
	}
	centre(sum, v.mass)
	return sum
}

// bend applies to a direction the second derivative of the expectation of a
// centred function f, which is their third cumulant.
func (v *view) bend(f, direction []float64) []float64 {
	eta := v.table.direction(direction)
	centre(eta, v.mass)
	floats.Mul(eta, f)
	return v.table.project(covariate(eta, v.mass))
}

// fisher returns the covariance matrix of a small family under mass.
func fisher(t table, mass []float64) (matrix []float64) {
	for k := range t.size {
		eta := t.direction(unit(t.size, k))
		matrix = append(matrix, t.project(covariate(eta, mass))...)
	}
	return matrix
}

func unit(n, k int) []float64 {
	e := make([]float64, n)
	e[k] = 1
	return e
}
