package galerkin

import (
	"context"
	"math"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/tuning"
)

// system is an equation on one slab's mesh, in the coordinates of its frame. As an
// [evolve.System] its state is each node's density times its share of the volume, and then what has left by each exit.
type system struct {
	Equation
	*fem.Operator
	exits
	ctx    context.Context
	motion *motion
	// vacuum is each cell's share of the artificial diffusion.
	vacuum []float64
	// atCut marks the cells at the end of the mesh, and blind those that might hide a feature of the coefficients.
	atCut, blind []bool
	// weight, unless nil, is a function at the points by which the unknown is multiplied to give the density.
	weight []float64

	// field and viscosity are those of the time, at which the frame has the given volume.
	time, volume float64
	field        *field
	viscosity    [3][]float64
	strains      []strain
	// span is about how long the slab lasts. It is zero if nothing is to be stabilised.
	span float64
	// sponge is the rate at which the vacuum absorbs. Mass that a drift presses against the end of the mesh would otherwise be a slow mode.
	sponge float64
	// slope is m′(0), by which a nonlinear equation's potential moves a thin density.
	slope float64
	// from and to are the ends of the slab.
	from, to float64
	// stableDegree is that for which it is stabilised.
	stableDegree int
	// failure is the first, such as an [UndefinedError].
	failure atomic.Pointer[error]

	// closure is nil without a mean field. reading is the density that it was last given, which was unit times the unknown.
	closure *Closure
	reading reading
	unit    float64
	// vetted is nil unless the steps are tested for instabilities.
	vetted *vetting
	// opening and depth are for a logarithm, whose range the last is when a slab begins.
	opening *opening
	depth   float64

	// backward says that the factors are those of a linear equation's adjoint.
	backward bool
	factors  *fem.Factors
	// shift is that of the factors, which have served uses times since the last step began.
	shift                float64
	uses, solves         int
	volumes, nodal, load []float64
}

var (
	_ tuning.Massive      = (*system)(nil)
	_ tuning.Strengthener = (*system)(nil)
)

func newSystem(ctx context.Context, e *Equation, s *slab, degree, order int) (*system, error) {
	V, err := fem.NewLagrange(s.mesh, degree)
	if err != nil {
		return nil, err
	}
	o := V.Operator(min(order, fem.MaxOrder))
	y := &system{Equation: *e, unit: 1, Operator: o, ctx: ctx, motion: s.motion, vacuum: make([]float64, s.mesh.NumCells()), time: math.NaN(), shift: math.NaN(),
		field: newField(len(o.W)), viscosity: [3][]float64(pde.NewPoints(3, len(o.W))), span: s.span, from: math.Inf(-1), to: math.Inf(1), atCut: s.atCut, strains: make([]strain, s.mesh.NumCells()),
		factors: o.NewFactors(), volumes: V.NewVector(), nodal: V.NewVector(), load: V.NewVector()}
	if e.Response != nil {
		y.slope = e.respond(pde.NewPoints(5, 1), []float64{0}, 1)[3][0]
	}
	if y.count = e.Exits; y.count > 0 {
		y.findExits(math.Nextafter(s.from, math.Inf(1)))
	}
	var unknowns []int32
	for c := range s.mesh.NumCells() {
		unknowns = V.CellUnknowns(unknowns[:0], c)
		share := s.mesh.Measure(c) / float64(len(unknowns))
		for _, i := range unknowns {
			y.volumes[i] += share
		}
	}
	return y, nil
}

// setTime finds the coefficients in the frame's coordinates. Only a mean field reads the nodal values u, and is left as it is without them.
func (s *system) setTime(u []float64, t float64) {
	const cellsAtOnce = 64
	known := t == s.time || s.Autonomous && s.motion == nil && s.closure == nil && !math.IsNaN(s.time)
	if known && s.closure == nil || s.closure != nil && u == nil {
		return
	}
	place, rate := s.motion.at(t)
	inside := within(t, s.from, s.to)
	if s.time, s.volume = t, place.det(); s.closure != nil {
		s.couple(u, inside, place, rate)
	}
	if s.rim != nil {
		s.setOutflow(inside, place, rate)
	}
	if known || s.Logarithmic {
		return // the artificial diffusion stays the same through a stage
	}
	par.For(len(s.vacuum), cellsAtOnce, func(_, lo, hi int) {
		if s.closure == nil {
			s.sampleCells(lo, hi, inside, place, rate)
		}
		for c := lo; c < hi && s.span > 0; c++ {
			s.stabilise(c)
		}
	})
}

func (s *system) sampleCells(lo, hi int, t float64, place, rate affine) {
	nq := s.PerCell()
	f, x := s.field.slice(lo*nq, hi*nq), pde.Points(s.X).Slice(lo*nq, hi*nq)
	work, at := borrow(x.Len()), x
	defer work.release()
	if s.motion != nil {
		at = work.arrays[:len(x)]
		place.apply(at, x)
	}
	if s.sample(f, at, t, func(i int) { s.undefinedAt(lo*nq+i, at.At(i), t) }); s.motion != nil {
		f.pullBack(x, place.inverse(), rate)
	}
}

// undefinedAt fails the system for a coefficient at point number i, unless that lies in the vacuum.
func (s *system) undefinedAt(i int, x []float64, t float64) {
	if s.vacuum[i/s.PerCell()] < 1 {
		s.fail(&UndefinedError{x, t})
	}
}

func (s *system) fail(err error) { s.failure.CompareAndSwap(nil, &err) }

// pullBack takes the coefficients at the points ξ into a frame, given its inverse and its rate of change.
func (f *field) pullBack(xi pde.Points, back, rate affine) {
	a, last := back.matrix, len(xi)-1
	for i := range xi[0] {
		v := rate.at([2]float64{xi[0][i], float64(last) * xi[last][i]})
		f.drift[0][i], f.drift[1][i] = back.turn(f.drift[0][i]-v[0], f.drift[1][i]-v[1])
		f.pull[0][i], f.pull[1][i] = back.turn(f.pull[0][i], f.pull[1][i])
		xx, yx := back.turn(f.diffusion[0][i], f.diffusion[1][i])
		xy, yy := back.turn(f.diffusion[1][i], f.diffusion[2][i])
		f.diffusion[0][i], f.diffusion[1][i], f.diffusion[2][i] = xx*a[0]+xy*a[1], xx*a[2]+xy*a[3], yx*a[2]+yy*a[3]
	}
}

// gain sets load to the right side of the weak form, for the nodal values u. It adds to left what the drift carries into each exit.
func (s *system) gain(load, left, u []float64, t float64) {
	s.setTime(u, t)
	s.Apply(load, u, func(first int, value []float64, gradient [][]float64) {
		if s.Logarithmic {
			s.logGain(first, value, gradient)
			return
		}
		s.flux(s.field, first, value, gradient, s.volume, &s.viscosity)
		floats.Mul(value, s.field.reaction[first:][:len(value)])
	})
	s.carryOut(left, load, u, 1)
	s.opening.add(load, t)
}

// factor factors M − shift·J, where J is the derivative of the gain at u, which a linear equation does not read.
func (s *system) factor(u []float64, t, shift float64) error {
	s.setTime(u, t)
	s.shift = math.NaN()
	floats.ScaleTo(s.factors.RimMass, shift, s.outflow)
	var at *Samples
	if s.Response != nil && shift > 0 {
		at = sampleOf(s.Operator, u)
	}
	err := s.factors.Factor(s.ctx, func(first int, form *fem.Form) {
		if s.Logarithmic {
			s.logForm(first, form, shift)
			return
		}
		n := len(form.Mass)
		f := s.field.slice(first, first+n)
		simd.OpNegMulAdd.Apply(form.Mass, f.reaction, []float64{shift}, []float64{1})
		if s.closure != nil {
			floats.AddConst(shift*s.closure.BirthDeath*s.Temperature, form.Mass)
		}
		if s.weight != nil {
			copy(form.Mass, s.weight[first:])
			for k, diffusion := range form.Diffusion {
				floats.Scale(shift*s.Temperature, floats.MulTo(diffusion, f.diffusion[k], form.Mass))
			}
			return
		}
		slope := []float64{s.Temperature}
		for k, advection := range form.Advection {
			if s.backward {
				advection = form.Convection[k]
			}
			floats.ScaleTo(advection, -shift, f.drift[k])
		}
		if at != nil {
			work := borrow(n)
			defer work.release()
			r := s.respond(work.arrays, at.Density[first:][:n], s.volume)
			slope = r[0]
			gx, gy := at.Gradient[0][first:], at.Gradient[len(at.Gradient)-1][first:]
			for k, advection := range form.Advection {
				for i := range advection {
					advection[i] += shift * (r[1][i]*(f.diffusion[k][i]*gx[i]+f.diffusion[k+1][i]*gy[i]) - r[3][i]*f.pull[k][i])
				}
			}
		}
		for k, diffusion := range form.Diffusion {
			simd.OpMulAdd.Apply(diffusion, f.diffusion[k], slope, s.viscosity[k][first:][:n])
			floats.Scale(shift, diffusion)
		}
	})
	if failure := s.failure.Load(); failure != nil {
		return *failure
	} else if err == nil {
		s.shift = shift
	}
	return err
}

func (s *system) solve(u, load []float64) {
	s.solves++
	s.factors.Solve(u, load)
}

// project returns the nodal values whose products with the basis are load. It adds what the exits take of that to left.
func (s *system) project(load, left []float64, t float64) ([]float64, error) {
	u := s.Space.NewVector()
	if s.shift != 0 {
		if err := s.factor(nil, t, 0); err != nil {
			return nil, err
		}
	}
	s.factors.Solve(u, load)
	s.react(left)
	return u, nil
}

// parts returns those of a state that belong to the nodes, and to the exits.
func (s *system) parts(y []float64) (nodes, left []float64) {
	return y[:len(s.volumes)], y[len(s.volumes):]
}

func (s *system) valuesOf(y []float64) []float64 {
	return floats.DivTo(s.nodal, y[:len(s.volumes)], s.volumes)
}

func (s *system) Rate(dst, y []float64, t float64) {
	nodes, left := s.parts(dst)
	clear(left)
	s.gain(s.load, left, s.valuesOf(y), t)
	if rate, err := s.project(s.load, left, t); err == nil {
		floats.MulTo(nodes, rate, s.volumes)
	}
}

func (s *system) Residual(dst, y, known []float64, t, shift float64) {
	nodes, left := s.parts(dst)
	flux := make([]float64, s.count)
	s.gain(s.load, flux, s.valuesOf(y), t)
	s.fold(flux, s.load)
	s.MulMass(dst, floats.SubTo(dst, known, y))
	floats.AddScaled(nodes, shift, s.load)
	floats.AddScaled(left, shift, flux)
}

func (s *system) MulMass(dst, y []float64) {
	nodes, left := s.parts(dst)
	copy(left, y[len(nodes):])
	s.Mass(nodes, nil, s.valuesOf(y))
	s.fold(left, nodes)
}

// Prepare keeps the factors while the step is about the same, and they serve well.
func (s *system) Prepare(y []float64, t, shift float64) error {
	const sameShift, servesWell = 0.25, 16
	uses := s.uses
	if s.uses = 0; uses > servesWell || !(math.Abs(shift/s.shift-1) <= sameShift) {
		if err := s.factor(s.valuesOf(y), t, shift); err != nil {
			return err
		}
	}
	return s.vet(y, t, shift)
}

func (s *system) Strengthen(int) { s.shift = math.NaN() }

func (s *system) Precondition(dst, r []float64) {
	s.uses++
	nodes, left := s.parts(dst)
	s.solve(nodes, r[:len(nodes)])
	copy(left, r[len(nodes):])
	s.react(left)
	s.carryOut(left, nil, nodes, s.shift)
	floats.Mul(nodes, s.volumes)
}

// Limit does nothing: a polynomial may dip below zero, and is clipped only when it is read.
func (s *system) Limit([]float64) float64 { return 0 }
