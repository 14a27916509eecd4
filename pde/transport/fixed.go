package transport

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// defaultDegree is the degree on a fixed mesh when none is given.
const defaultDegree = 2

// fixedMesh is the one space on which all times are solved, one after another.
type fixedMesh struct {
	space *fem.Space
	// q is the rule for a density that varies little in a cell.
	q *fem.Quadrature
	// solver is kept from time to time for its symbolic work.
	solver *fem.Neumann
	// separate is true if the mesh has several components.
	separate bool
}

func (r *run) fix(shape mesh.Shape) error {
	settings := r.Settings
	settings.Mesh.Degree = cmp.Or(r.Mesh.Degree, defaultDegree)
	if err := cmp.Or(settings.CheckSize(shape), r.checkMemory(settings.LeastUnknowns(shape))); err != nil {
		return err
	}
	m, err := settings.FixedMesh(shape)
	if err != nil {
		return err
	}
	V, err := fem.NewLagrange(m, settings.Mesh.Degree)
	if err != nil {
		return pde.Refuse("mesh", "%v", err)
	}
	r.adopt(V)
	return nil
}

// checkMemory refuses a fixed mesh whose solve and frames the memory cannot hold.
func (r *run) checkMemory(unknowns float64) error {
	bytesPerUnknown := []int{120, 300}[r.Domain.Dim-1]
	if !r.NumbersOnly {
		bytesPerUnknown += 8 * len(r.Time.Frames())
	}
	if err := huge.Check(unknowns * float64(bytesPerUnknown)); err != nil {
		return pde.Refuse("mesh", "%v: use a coarser mesh", err)
	}
	return nil
}

func (r *run) adopt(V *fem.Space) {
	r.fixed = &fixedMesh{space: V, q: V.Quadrature(2*V.Degree + 2)}
	if r.ground.Root != nil {
		_, components := r.ground.Root.Components()
		r.fixed.separate = components > 1
	}
}

// refix fixes the mesh that an earlier frame was solved on.
func (r *run) refix(ctx context.Context, f *frame) error {
	if f.potential == nil {
		return r.explore(ctx, r.Time.Frames())
	}
	r.adopt(f.potential.Space)
	return nil
}

// fixOnWholeSpace meshes the box that holds the mass and the probes throughout.
func (r *run) fixOnWholeSpace(ctx context.Context, frames []float64) error {
	for t := range r.surveys {
		frames = append(frames, t)
	}
	box := mesh.Box{Min: r.hints[0].At, Max: r.hints[0].At}
	for _, t := range frames {
		survey, err := r.survey(ctx, t)
		if err != nil {
			return err
		}
		// The cut spoils the velocity in L²(ρ) by the root of the mass beyond it.
		sc := r.frameScene(survey, t, true)
		covered, err := sc.connect(ctx, sc.firstLevel(), nil)
		if err != nil {
			return err
		}
		other := covered.Box()
		box.Include(other.Min)
		box.Include(other.Max)
	}
	if r.Domain.Dim == 1 {
		return r.fix(mesh.Interval{Min: box.Min[0], Max: box.Max[0]})
	}
	return r.fix(mesh.Rectangle(box))
}

// solveFixed solves on the fixed mesh. precise is true if more than energies are wanted.
func (sc *scene) solveFixed(ctx context.Context, precise bool) (*system, *weighting, error) {
	r, survey, t := sc.run, sc.survey, sc.time
	if r.fixed.separate {
		if _, err := sc.connect(ctx, sc.firstLevel(), nil); err != nil {
			return nil, nil, err
		}
	}
	level := survey.Top
	for _, h := range r.logDensities(r.Probes, t) {
		if h > survey.Top-region.MaxDepth {
			level = min(level, h-40)
		}
	}
	// An energy is good to the square of the solver's tolerance.
	options := solveOptions{clock: &r.clock, recycle: r.fixed.solver}
	q := r.fixed.q
	if !precise {
		options.Tolerance, options.EnergyOnly = 1e-5, true
	} else if steepness := r.steepness(t, min(level, survey.Top-15)); steepness > 4 {
		q = r.fixed.space.Quadrature(min(fem.MaxOrder, 2*r.fixed.space.Degree+2+int(min(steepness, 100))))
	}
	w := sc.weighting(level)
	var s *system
	err := w.retry(func() (err error) {
		s, err = solveSystem(ctx, r.fixed.space, q, w, options)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if !(s.mass > 0) {
		return nil, nil, pde.Refuse("mesh", "at t = %g the density is too narrow for this mesh to see: refine it, or leave it to the solver", t)
	}
	r.fixed.solver = s.solver
	return s, w, nil
}

// fixedEnergies returns those of the rates on the fixed mesh, and then any candidate's mismatch.
func (sc *scene) fixedEnergies(ctx context.Context) (energies []float64, err error) {
	s, w, err := sc.solveFixed(ctx, sc.candidate != nil)
	for k := 0; err == nil && k < len(sc.rates.keys); k++ {
		energies = append(energies, s.energy(k))
	}
	if err != nil || sc.candidate == nil {
		return energies, err
	}
	m, err := sc.measureMismatch(s, w, s.potentials[0], nil)
	return append(energies, floats.Sum(m.cells)/s.mass), err
}

// steepness returns the most that the log-density varies over the vertices of a
// cell that reaches above level. A rule needs about that many more degrees.
func (r *run) steepness(t, level float64) (steepness float64) {
	m := r.fixed.space.Mesh
	h := r.atVertices(m, t)
	for c := range m.NumCells() {
		bottom, top := math.Inf(1), math.Inf(-1)
		for _, v := range m.Cell(c) {
			if scalar.Finite(h[v]) {
				bottom, top = min(bottom, h[v]), max(top, h[v])
			}
		}
		if top > level {
			steepness = max(steepness, top-bottom)
		}
	}
	return steepness
}

func (r *run) fillFixed(ctx context.Context, f *frame, survey *region.Survey) (*system, error) {
	precise := !r.NumbersOnly || r.Probes.Len() > 0 || len(r.Directions) > 0 || r.Exact.Velocity != nil
	s, w, err := r.frameScene(survey, f.time, false).solveFixed(ctx, precise)
	if err != nil {
		return nil, err
	}
	e := &expectations{shift: w.shift, integrals: []fem.Integral{{Value: s.mass}}}
	if len(r.Observables) > 0 {
		if e.integrals, err = r.integrateFixed(s.q, f.time, w.shift); err != nil {
			return nil, err
		}
	}
	f.logNormalizer, f.floor = e.logNormalizer(), w.shift-shallow
	m, n := s.space.Mesh, len(s.loads)
	f.numbers = append(r.quantities(e, survey, m, f.time), formQuantities(n, func(k, l int) pde.Quantity {
		return pde.Quantity{Value: s.form[k*n+l], Scale: math.Sqrt(s.energy(k) * s.energy(l))}
	})...)
	for i, p := range locateProbes(m, r.Probes, r.logDensities(r.Probes, f.time)) {
		var v [2]float64
		if p.height < f.floor {
			p.cell = -1
		}
		if p.cell >= 0 {
			v = p.read(s.potentials[0])
		}
		f.numbers = append(f.numbers, p.quantities(i, m.Dim, v, 0)...)
	}
	return s, nil
}

// integrateFixed returns the expectations' integrals by the rule q.
func (r *run) integrateFixed(q *fem.Quadrature, t, shift float64) ([]fem.Integral, error) {
	integrals := make([]fem.Integral, 1+len(r.Observables))
	var refusal firstError
	sums := q.Integrate(2*len(integrals), func(b *fem.Batch, sums []float64) {
		values := pde.NewPoints(len(integrals), len(b.W))
		r.integrands(values, b.X, t, shift)
		for k, f := range values {
			bad := 0
			for i, w := range b.W {
				if scalar.Finite(f[i]) {
					sums[2*k], sums[2*k+1] = sums[2*k]+w*f[i], sums[2*k+1]+w*math.Abs(f[i])
				} else if bad++; k > 0 && math.IsNaN(f[i]) && bad > 1 {
					refusal.note(b.First, r.undefinedObservable(k-1, t, pde.Points(b.X).At(i)))
				}
			}
		}
	})
	for k := range integrals {
		integrals[k] = fem.Integral{Value: sums[2*k], Size: sums[2*k+1]}
	}
	return integrals, refusal.err
}
