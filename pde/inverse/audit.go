package inverse

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// This file puts the problem's questions to package audit: where a function has
// narrow features, where a density has peaks, and whether an expectation is finite.

const (
	// pointsPerSize is how many points of a rule must fall within one of the audit's sizes.
	pointsPerSize = 3
	// hiddenShare is the part of the tolerance that the audit may leave unseen.
	hiddenShare = 1e-3
	// deepening is the most by which one audit lowers the threshold of the last. Samples
	// on the flanks of a narrow feature say nothing of its size, and would ask for too much.
	deepening = 1e-12
	// leastThreshold is where numbers start to underflow.
	leastThreshold = 1e-290
)

// watch is the audit of one function, deepened as smaller changes in it come to matter.
type watch struct {
	f     pde.Func
	space *audit.Space
	time  float64
	// Cells of these sizes hide no change in the mean of f over the space that passes threshold.
	sizes     *audit.Sizes
	threshold float64
}

// deepen audits again if a change of need in the mean of f could be hidden, and
// reports whether it has. Callers repeat it until it has not.
func (w *watch) deepen(ctx context.Context, need float64) (deepened bool, err error) {
	// slack spares a new audit at each small change of the need.
	const slack = 1e-2
	if w.sizes == nil {
		w.threshold = 1
	} else if !(need < w.threshold) || w.threshold < leastThreshold {
		return false, nil
	}
	if w.threshold *= deepening; slack*need > w.threshold {
		w.threshold = slack * need
	}
	w.sizes, err = w.space.Features(ctx, audit.Query{Terms: []audit.Term{{Func: w.f, Scale: 1}}, Start: w.time, End: w.time, Tolerance: w.threshold})
	return true, err
}

func widened(box audit.Box, dim int, by float64) audit.Box {
	for k := range dim {
		box.Min[k], box.Max[k] = box.Min[k]-by, box.Max[k]+by
	}
	return box
}

// outline holds the corners of a cell, and the middles of its sides.
var outline = [...]pattern{
	1: {r: []float64{0, 1}, s: []float64{0, 0}},
	2: {r: []float64{0, 1, 0, 0.5, 0.5, 0}, s: []float64{0, 0, 1, 0, 0.5, 0.5}},
}

// cellBox returns the box of cell c.
func cellBox(m *mesh.Mesh, c int) (box audit.Box) {
	x := pde.NewPoints(m.Dim, len(outline[m.Dim].r))
	place(x, nil, m, c, outline[m.Dim])
	for k, coordinate := range x {
		box.Min[k], box.Max[k] = floats.Min(coordinate), floats.Max(coordinate)
	}
	return box
}

// gaps returns how far apart, along each axis, the points of a rule may be in the box with two corners.
type gaps = func(from, to [2]float64) [2]float64

// gapsOf returns the gaps that show every feature, or nil if any do. A function that is
// blurred has none narrower than the blur, and is seen from as far as that reaches.
func gapsOf(sizes *audit.Sizes, blur, reach float64) gaps {
	if sizes == nil || !sizes.Any() {
		return nil
	}
	return func(from, to [2]float64) [2]float64 {
		least := sizes.In(widened(audit.BoxOf(mesh.Box{Min: from, Max: to}), 2, reach*blur))
		return [2]float64{max(least[0], blur) / pointsPerSize, max(least[1], blur) / pointsPerSize}
	}
}

// boundOf returns a bound on |f| in a box.
func boundOf(f pde.Func, box audit.Box, t float64) float64 {
	lo, hi := f.Bounds(box.Min[:], box.Max[:], t, t)
	return max(math.Abs(lo), math.Abs(hi))
}

// refine bisects m for as long as any cell is wanted.
func (r *run) refine(m *mesh.Mesh, wanted func(m *mesh.Mesh, c int) bool) (*mesh.Mesh, error) {
	for {
		fine, err := r.bisect(m, func(c int) bool { return wanted(m, c) })
		if fine == m || err != nil {
			return fine, err
		}
		m = fine
	}
}

// fitSizes refines m until its cells show what the audit of a term has found.
func (r *run) fitSizes(m *mesh.Mesh, sizes *audit.Sizes) (*mesh.Mesh, error) {
	if !sizes.Any() {
		return m, nil
	}
	return r.refine(m, func(m *mesh.Mesh, c int) bool {
		box := cellBox(m, c)
		for k, size := range sizes.In(box) {
			if (box.Max[k]-box.Min[k])*pointsPerSize > termPoints*size {
				return true
			}
		}
		return false
	})
}

// termPoints is about how many points along each axis of a cell look at the basis and the
// offset, between the lattice and the quadratures.
const termPoints = 16

// auditTerms finds the sizes of the cells that show all of the basis and the offset.
// It starts from a mesh m of the domain.
func (r *run) auditTerms(ctx context.Context, m *mesh.Mesh) error {
	// A coefficient, or a density's gathering in one place, can make much of a small
	// feature. So the terms are audited by the square of the usual share.
	need := hiddenShare * hiddenShare * r.Target()
	r.watched = make([]watch, len(r.terms()))
	return par.Each(len(r.watched), func(k int) error {
		w := &r.watched[k]
		w.f, w.space = r.terms()[k].Value, r.domain
		for fitted := m; ; {
			size := 1.0
			if k < len(r.Basis) {
				c := newCloud(fitted, lattice(m.Dim))
				values := make([]float64, c.x.Len())
				w.f(values, c.x, 0)
				mend(values)
				size = deviation(values, c.masses(make([]float64, len(values))))
			}
			deepened, err := w.deepen(ctx, need*size)
			if deepened && err == nil {
				fitted, err = r.fitSizes(m, w.sizes)
			}
			if !deepened || err != nil {
				return err
			}
		}
	})
}

// fitTerms refines a mesh of the domain until its cells show all of the basis and the
// offset. On the line it also puts a vertex at each of their jumps and kinks.
func (r *run) fitTerms(ctx context.Context, m *mesh.Mesh) (_ *mesh.Mesh, err error) {
	if m.Dim == 1 {
		if m, err = r.cutAtBreaks(ctx, m, valuesOf(r.terms())); err != nil {
			return nil, err
		}
	}
	for k := 0; k < len(r.watched) && err == nil; k++ {
		m, err = r.fitSizes(m, r.watched[k].sizes)
	}
	return m, err
}

// cutAtBreaks returns the mesh of an interval with vertices at the jumps and kinks of
// some functions. Its own vertices that would leave a sliver beside those are dropped.
func (r *run) cutAtBreaks(ctx context.Context, m *mesh.Mesh, functions []pde.Func) (*mesh.Mesh, error) {
	const sliver = 0.1
	from, to := r.domain.Box.Min[0], r.domain.Box.Max[0]
	breaks, err := r.domain.Breaks(ctx, functions, 0, 0, from, to)
	breaks = slices.DeleteFunc(breaks, func(x float64) bool { return min(x-from, to-x) < r.leastCell(x) })
	breaks = slices.CompactFunc(breaks, func(a, b float64) bool { return math.Abs(b-a) < r.leastCell(a) })
	if err != nil || len(breaks) == 0 {
		return m, err
	}
	nodes := append([]float64{from, to}, breaks...)
	for _, x := range m.Points {
		if next, _ := slices.BinarySearch(breaks, x-sliver*(to-from)/float64(m.NumCells())); x > from && x < to &&
			(next == len(breaks) || breaks[next] > x+sliver*(to-from)/float64(m.NumCells())) {
			nodes = append(nodes, x)
		}
	}
	slices.Sort(nodes)
	return mesh.NewInterval(nodes), nil
}

// gradeToSingularities refines the mesh of an interval geometrically toward the points at
// which the slope of the basis or of the offset has no bound. Refinement by the error
// indicators would take a whole solve for each halving.
func (r *run) gradeToSingularities(m *mesh.Mesh) (*mesh.Mesh, error) {
	// The mass beside a pole such as |x|^−½ falls as the root of the cell's size.
	least := hiddenShare * r.Target() * r.Target() * r.width
	slopes := make([]pde.Func, len(r.watched))
	for k, w := range r.watched {
		slopes[k] = w.f.Derivative(0)
	}
	return r.refine(m, func(m *mesh.Mesh, c int) bool {
		return m.Diameter(c) > least && slices.ContainsFunc(slopes, func(slope pde.Func) bool {
			if slope == nil {
				return false
			}
			// Only a cell on which the slope is finite somewhere holds a singularity, and not a void.
			box, middle := cellBox(m, c), m.Centroid(c)
			at := audit.Box{Min: audit.Point{middle[0]}, Max: audit.Point{middle[0]}}
			return !scalar.Finite(boundOf(slope, box, 0)) && (scalar.Finite(boundOf(slope, at, 0)) || m.Diameter(c) > r.width/maxGraded)
		})
	})
}

// maxGraded is the most cells that are spent on a stretch where a slope is undefined.
const maxGraded = 16

// density returns that of the user's coefficients, which is a formula if the terms are.
// Without a basis it is uniform: an ambient density is within a bounded factor of that.
func (r *run) density(user []float64, t float64) audit.Density {
	h := pde.MustFormula("0", []string{"x", "y"}[:r.Domain.Dim]...)
	for k, a := range user {
		if a != 0 {
			h = h.Plus(r.Basis[k].Value.Scaled(a))
		}
	}
	if r.Offset.Value != nil && !r.ambient() {
		h = h.Plus(r.Offset.Value)
	}
	return audit.Density{Key: "inverse.offset", Log: h, Time: t, Depth: -math.Log(hiddenShare * r.Target())}
}

// densityOf returns the density of a path in the frame at time t.
func (r *run) densityOf(x path, t float64) audit.Density {
	b, ok := x.family.(*basis)
	if !ok {
		return r.density(nil, t)
	}
	d := r.density(b.toUser(x.frame(t)), t)
	d.Key = "inverse.basis"
	return d
}

// fitPeaks refines m until its lattice comes near the top of every peak of the densities.
// The fit of the mesh to the samples on that lattice does the rest.
func (r *run) fitPeaks(ctx context.Context, m *mesh.Mesh, densities ...audit.Density) (*mesh.Mesh, error) {
	// near is a fall of the log-density that leaves a peak in plain sight.
	const near = 2
	masses := make([]*audit.Mass, len(densities))
	err := par.Each(len(densities), func(i int) (err error) {
		masses[i], err = r.domain.Mass(ctx, densities[i])
		return err
	})
	points := lattice(m.Dim)
	x, h := pde.NewPoints(m.Dim, len(points.r)), make([]float64, len(points.r))
	for err == nil {
		locator, missed, coarse := mesh.NewLocator(m), map[int]bool{}, m
		for i, mass := range masses {
			for _, peak := range mass.Peaks {
				if c, _, _ := locator.Locate(peak.At[0], peak.At[m.Dim-1]); c >= 0 {
					place(x, nil, m, int(c), points)
					if densities[i].Log(h, x, 0); !slices.ContainsFunc(h, func(h float64) bool { return h > peak.Log-near }) {
						missed[int(c)] = true
					}
				}
			}
		}
		if m, err = r.bisect(m, func(c int) bool { return missed[c] }); m == coarse {
			break
		}
	}
	return m, err
}

// fitFrames is fitPeaks for the frames of a path.
func (r *run) fitFrames(ctx context.Context, m *mesh.Mesh, x path) (*mesh.Mesh, error) {
	densities := make([]audit.Density, len(r.Data))
	for k, observation := range r.Data {
		densities[k] = r.densityOf(x, observation.Time)
	}
	m, err := r.fitPeaks(ctx, m, densities...)
	if refusal, ok := errors.AsType[*pde.InputError](err); ok {
		return nil, &pde.ToleranceError{Limit: "the search has left the densities: " + refusal.Cause}
	}
	return m, err
}

// checkPoles refuses a feature whose expectation under a density is infinite. Noise
// makes any density smooth, and so as good as uniform.
func (r *run) checkPoles(ctx context.Context, d audit.Density) error {
	if r.kernel != nil {
		d.Log = pde.MustFormula("0", []string{"x", "y"}[:r.Domain.Dim]...)
	}
	return par.Each(len(r.features), func(j int) error {
		w := &r.features[j]
		if scalar.Finite(boundOf(w.f, w.space.Box, 0)) || !w.f.IsFormula() {
			return nil
		}
		_, err := w.space.Expectation(ctx, d, pde.Observable{Func: w.f})
		if refusal, ok := errors.AsType[*pde.InputError](err); ok {
			return pde.Refuse("inverse.features", "%s: %s", nameOf(r.Features, j), refusal.Cause)
		}
		return err
	})
}
