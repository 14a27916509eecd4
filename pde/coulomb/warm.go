package coulomb

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// warm is the gas at a positive temperature, by Galerkin's method for the Poisson–Boltzmann equation. With
// u = U − U₀ − C/2 the density is exp(−(F + 2U₀ + 2u)/T), and −div(k∇u)/2π is its excess over the background.
// So u is bounded, and the mesh can end where its cells have grown so large that nothing is left to reflect.
//
// The sites are the quadrature points. The log-gas has its own on the edge of a half plane.
type warm struct {
	sites
	background background
	chart      chart
	operator   *fem.Operator
	factors    *fem.Factors
	sampling   *fem.Sampling
	axis       *fem.Rim
	// cell and volume hold each site's, and stiffness k/2π at the operator's points.
	cell              []int32
	volume, stiffness []float64
	// neutral is the background's load, and far is its potential at the sites.
	neutral, far []float64

	// temperature falls toward the problem's while the gas is scouted.
	temperature float64
	u           []float64
	// exponent is the logarithm of the density at each site, and residual the mass that the last step has moved.
	exponent []float64
	residual float64
	// factored holds the masses in the factors.
	factored []float64
	// lower is the solution of a lower degree on the same mesh, if there is one, and scores each cell's share of the errors.
	lower  *warm
	scores []float64
}

// newWarm returns the gas on a mesh, with the multipliers and the potential of a previous one to start from.
func newWarm(b background, c chart, degree int, previous *warm) (*warm, error) {
	space, err := fem.NewLagrange(c.Mesh, degree)
	if err != nil {
		return nil, err
	}
	if err := checkWarmSize(space); err != nil {
		return nil, err
	}
	w := &warm{sites: sites{gas: b.gas}, background: b, chart: c, operator: space.Operator(2*degree + 2), u: space.NewVector()}
	w.factors, w.temperature = w.operator.NewFactors(), b.Temperature
	zones := w.placeSites()
	open, load := make([]bool, len(w.at)), make([]float64, len(w.at))
	for k, z := range w.at {
		open[k], load[k] = w.open(zones[k]), w.volume[k]*b.density(z)
		w.far = append(w.far, b.potential(z))
	}
	// What lies beyond the mesh is put on its farthest vertex.
	w.neutral = w.spread(load)
	w.neutral[farthest(c.vertices(), b.centre)] += 1 - floats.Sum(load)
	var before discretisation
	if previous != nil {
		before, w.frozen, w.temperature = previous, previous.frozen, previous.temperature
		w.u = space.Interpolate(extension(previous.function())).Values
	}
	sampler := func(f pde.Func, _ float64) []float64 { return w.openValues(f, open) }
	return w, w.fill(open, sampler, func(t *term, k int) float64 { return t.indicator(zones[k]) }, before)
}

func farthest(zs []point, from point) (index int) {
	for k, z := range zs {
		if norm(z-from) > norm(zs[index]-from) {
			index = k
		}
	}
	return index
}

// placeSites sets what belongs to the quadrature, and returns the zone of each site.
func (w *warm) placeSites() (zones []zone) {
	o := w.operator
	for i := range o.W {
		// The line's half plane stands for its mirror image too.
		w.stiffness = append(w.stiffness, w.conductivity(pointAt(o.X, i))/(math.Pi*float64(w.dim)))
	}
	if w.dim == 1 {
		sides := axisOf(w.chart)
		w.axis = o.Space.Rim(sides)
		for i, x := range w.axis.X[0] {
			w.at, w.cell = append(w.at, complex(x, 0)), append(w.cell, int32(sides[i/w.axis.PerSide].Cell))
			w.volume = append(w.volume, math.Abs(w.axis.Normal[1][i]))
		}
		w.width, w.factors.Rim = w.volume, w.axis
		return w.zonesAt(w.at...)
	}
	r, s, _ := o.Space.Quadrature(o.Order()).Reference()
	w.sampling, w.at = o.Space.Sampling(r, s), pointsOf(o.X)
	w.cell, w.volume, w.width, zones = make([]int32, len(w.at)), make([]float64, len(w.at)), make([]float64, len(w.at)), make([]zone, len(w.at))
	for i, z := range w.at {
		w.cell[i] = int32(i / len(r))
		w.volume[i], w.width[i], zones[i] = o.W[i]*w.girth(z), math.Sqrt(o.W[i]), w.chart.zones[w.cell[i]]
	}
	return zones
}

// axisOf returns the sides of a half disc that lie on its diameter.
func axisOf(c chart) []mesh.Side {
	return slices.DeleteFunc(c.Sides(), func(s mesh.Side) bool { return imag(c.vertex(s.From)) != 0 || imag(c.vertex(s.To)) != 0 })
}

// openValues returns f at the sites that are open, and zero at the rest.
func (w *warm) openValues(f pde.Func, open []bool) []float64 {
	out := make([]float64, len(w.at))
	scatter(out, func(k int) bool { return open[k] }, w.at, func(zs []point) []float64 { return w.values(f, zs) })
	return out
}

func (w *warm) function() *fem.Function { return &fem.Function{Space: w.operator.Space, Values: w.u} }

// atSites returns the values of a function of the space.
func (w *warm) atSites(u []float64) []float64 {
	if w.axis != nil {
		return w.axis.Values(u)
	}
	values := make([]float64, len(w.at))
	w.sampling.Add(values, u)
	return values
}

// spread returns the load of masses at the sites.
func (w *warm) spread(mass []float64) []float64 {
	load := w.operator.Space.NewVector()
	if w.axis != nil {
		w.axis.Add(load, 1, mass)
	} else {
		w.sampling.AddTransposed(load, mass)
	}
	return load
}

// stiffen returns the stiffness matrix times u.
func (w *warm) stiffen(u []float64) []float64 {
	load := make([]float64, len(u))
	w.operator.Apply(load, u, func(first int, value []float64, gradient [][]float64) {
		clear(value)
		for _, component := range gradient {
			floats.Mul(component, w.stiffness[first:][:len(component)])
		}
	})
	return load
}

// normalise shifts the exponents so that the mass is 1. It returns the masses, and the logarithm of what their sum was.
func (w *warm) normalise(exponent []float64) (mass []float64, log float64) {
	log, mass = floats.Max(exponent), make([]float64, len(exponent))
	floats.AddConst(-log, exponent)
	simd.Exp(mass, exponent)
	floats.Mul(mass, w.volume)
	total := floats.Sum(mass)
	for k, m := range mass {
		if mass[k] = m / total; m < 1e-250*total {
			mass[k] = 0 // subnormal numbers are slow
		}
	}
	floats.AddConst(-math.Log(total), exponent)
	return mass, log + math.Log(total)
}

// factor factors the Hessian at the present masses.
func (w *warm) factor() error {
	w.factored = w.mass
	if w.axis != nil {
		w.factors.RimMass = floats.ScaleTo(make([]float64, len(w.mass)), 2/w.temperature, w.mass)
	}
	return w.factors.Factor(w.ctx, func(first int, form *fem.Form) {
		copy(form.Diffusion[0], w.stiffness[first:])
		copy(form.Diffusion[2], w.stiffness[first:])
		for i := 0; i < len(form.Mass) && w.axis == nil; i++ {
			form.Mass[i] = 2 / w.temperature * w.mass[first+i] / w.operator.W[first+i]
		}
	})
}

var errWarmStalls = &pde.ToleranceError{Limit: "Newton's method for the warm gas does not settle: the temperature may be too low, so try 0"}

// minimise is Newton's method for the convex function ½a(u, u) + ∫u dν₀ + (T/2) ln ∫exp(−(f + 2U₀ + 2u)/T).
// Factors are kept for as long as the masses stay near theirs.
func (w *warm) minimise(f []float64) error {
	const mostSteps, stale = 200, 0.02
	T, wanted := w.temperature, scouting/100
	if w.frozen {
		wanted = w.precision()
	}
	w.exponent = w.atSites(w.u)
	for k, u := range w.exponent {
		w.exponent[k] = -(f[k] + 2*(w.far[k]+u)) / T
	}
	var log float64
	w.mass, log = w.normalise(w.exponent)
	floats.AddConst(T*log/2, w.u)
	w.residual = math.Inf(1)
	for step, fresh := 0, false; w.residual > wanted; step++ {
		if step == mostSteps {
			return errWarmStalls
		}
		if fresh = fresh || w.factored == nil || floats.Distance(w.mass, w.factored, 1) > stale; fresh {
			if err := w.factor(); err != nil {
				return cmp.Or(w.ctx.Err(), error(errWarmStalls))
			}
		}
		before := w.residual
		whole := w.step()
		if slow := w.residual > before/4; slow && fresh && w.residual < 1e-8 {
			break // round-off allows no more
		} else {
			fresh = slow || !whole
		}
		if err := w.ctx.Err(); err != nil {
			return err
		}
	}
	w.conclude()
	return nil
}

// step takes as much of Newton's step as lowers the function enough (Armijo), and reports whether that is all of it.
func (w *warm) step() (whole bool) {
	T, force := w.temperature, w.stiffen(w.u)
	floats.Add(force, w.neutral)
	change := w.spread(w.mass)
	floats.Sub(change, force)
	descent := slices.Clone(change)
	w.factors.Solve(change, change)
	slope, linear, curvature, moved := floats.Dot(descent, change), floats.Dot(force, change), floats.Dot(w.stiffen(change), change), w.atSites(change)
	for t := 1.0; ; t /= 2 {
		exponent := floats.AddScaledTo(make([]float64, len(moved)), w.exponent, -2*t/T, moved)
		mass, log := w.normalise(exponent)
		if rise := t*linear + t*t*curvature/2 + T*log/2; rise <= 1e-12*T-t*slope/4 || t < 1e-9 {
			w.residual, w.mass, w.exponent = floats.Distance(mass, w.mass, 1)/t, mass, exponent
			floats.AddScaled(w.u, t, change)
			floats.AddConst(T*log/2, w.u)
			return t == 1
		}
	}
}

// faintest is the logarithm of the density, over its peak, below which a site is as if it lay in a gap.
const faintest = -25

// conclude sets what follows from the masses. C comes from Green's reciprocity: U − U₀ has the same integral under
// the background as U₀ has under the masses less the background.
func (w *warm) conclude() {
	w.robin = 2 * (w.mean(w.far) - w.background.energy() - floats.Dot(w.neutral, w.u))
	w.entropy, w.gap = w.temperature*w.mean(w.exponent), make([]float64, len(w.at))
	peak := floats.Max(w.exponent)
	for k, e := range w.exponent {
		w.gap[k] = w.temperature * max(0, peak+faintest-e)
	}
}

func (w *warm) respond(change []float64) ([]float64, error) {
	mass := floats.MulTo(make([]float64, len(change)), w.factored, change)
	u := w.spread(mass)
	w.factors.Solve(u, u)
	for k, answer := range w.atSites(u) {
		mass[k] = w.factored[k] * (2*answer/w.temperature - change[k]) / w.temperature
	}
	return mass, w.ctx.Err()
}

// gapAt returns 2U + F − C, which is −T times the logarithm of the density.
func (w *warm) gapAt(zs []point) []float64 { return w.boltzmann().gapAt(zs) }

// spline convolves on a lattice that is too coarse to see the single sites.
func (w *warm) spline(i int, mass []float64) *pairSpline {
	const mostNodes = 400
	return w.convolved(i, mass, func(b box) float64 { return max(1.5*w.mean(w.width), b.width()/(mostNodes*float64(5-2*w.dim))) })
}

func (w *warm) pairSlope(i int) Function { return w.spline(i, w.mass).function(w.terms[i].Pair.Value) }

// convolve gives the sites beyond the lattice, which hold no mass that matters, the value at its edge.
func (w *warm) convolve(i int, mass []float64) []float64 {
	spline, near := w.spline(i, mass), make([]point, len(w.at))
	for k, z := range w.at {
		near[k] = spline.nearest(z)
	}
	return w.values(spline.function(w.terms[i].Pair.Value).Value, near)
}
