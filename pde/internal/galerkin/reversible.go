package galerkin

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

// Reversible is a gradient flow that is linearised about its equilibrium w. For ρ = u·w its modes solve
// ∫ w D∇u·∇η = λ∫ w u η, where D is the temperature times the diffusion of the Equation. That is symmetric, and
// its inverse keeps the relative accuracy of a rate however high a barrier is.
type Reversible struct {
	Equation
	// Weight is the equilibrium. Level is that of its logarithm down to which the mesh follows it.
	Weight *Weight
	Level  float64
	// Pace, if set, is the logarithm of a factor of D, given the logarithm of the integral of exp(Weight.Log).
	Pace func(out []float64, x pde.Points, logMass float64)
	// Screening, if positive, is a length σ. The left side is then ∫ F(u)·(1 − σ²Δ)⁻¹F(η), with F(u) = √(wD)∇u.
	Screening float64
	// Closed says that the mesh is the whole domain.
	Closed bool
	// Count is the number of modes, and Fast about the rate at which a well evens out.
	Count           int
	Fast, Tolerance float64
	// Probes are the points at which the density and the passages are read, and Lowest is the least weight at which those must be right.
	Probes pde.Points
	Lowest float64
}

// ErrPieces is the error of a domain in which mass cannot get everywhere, or to an exit.
var ErrPieces = errors.New("the domain falls into pieces between which nothing moves")

// Shell is how far above a mesh's level the places lie that show what its end does.
const Shell = 2

// symmetric is a reversible problem on one space.
type symmetric struct {
	*Reversible
	*system
	// conductance is wD at the points.
	conductance [3][]float64
	// modes holds all that were found, which have a unit norm.
	modes []solvers.Mode
	// rimShare holds the share of each one's energy that a screened kernel has at the end of the mesh.
	rimShare []float64
	*Spectrum
}

// coarserRule is by how much the order of the lower degree's rule is lower, so that the two differ if either misses the weight.
const coarserRule = 6

// Solve returns the spectrum for one or two degrees. With two, it also returns each cell's error over what that may be.
func (p *Reversible) Solve(ctx context.Context, m *mesh.Mesh, degrees []int) (spectra []*Spectrum, indicators []float64, err error) {
	solved := make([]*symmetric, len(degrees))
	err = par.Each(len(degrees), func(job int) (err error) {
		k := len(degrees) - 1 - job
		solved[k], err = p.solveBy(ctx, m, degrees[k], weightedOrder(degrees[len(degrees)-1])-coarserRule*job)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	for _, s := range solved {
		spectra = append(spectra, s.Spectrum)
	}
	if len(solved) == 2 {
		indicators = solved[1].compare(solved[0])
	}
	return spectra, indicators, nil
}

func (p *Reversible) solveBy(ctx context.Context, m *mesh.Mesh, degree, order int) (*symmetric, error) {
	y, err := newSystem(ctx, &Equation{Temperature: p.Temperature, Diffusion: p.Diffusion, Exits: p.Exits, Autonomous: true}, &slab{mesh: m}, degree, order)
	if err != nil {
		return nil, err
	}
	s := &symmetric{Reversible: p, system: y, Spectrum: &Spectrum{Order: order}}
	if err := s.checkPieces(); err != nil && (p.Count > 0 || p.Exits > 0 || p.Closed) {
		return nil, err
	}
	s.weigh()
	s.Density = y.stateFrom(slices.Repeat([]float64{1}, y.Space.Len()), p.Weight)
	if p.Count == 0 && p.Exits == 0 {
		return s, nil
	} else if p.Screening > 0 {
		err = s.solveScreened()
	} else {
		err = s.solveLocal()
	}
	if err != nil {
		return nil, err
	}
	for _, mode := range listed(s.modes, p.Count, 0) {
		s.add(y, mode)
	}
	if p.Exits > 0 {
		s.Density = y.stateFrom(s.modes[0].Real, p.Weight)
	}
	return s, nil
}

// checkPieces returns [ErrPieces] unless the mesh is one piece, or each of them has an exit.
func (s *symmetric) checkPieces() error {
	pieces := newPieces(s.Space, nil)
	drained := make([]bool, pieces.count)
	for _, unknown := range s.factors.Fixed {
		drained[pieces.of[unknown]] = true
	}
	if s.count == 0 && pieces.count > 1 || s.count > 0 && slices.Contains(drained, false) {
		return ErrPieces
	}
	return nil
}

// floor returns what is added to the weight in the conductance. A cell may plunge far below the level. A floor
// keeps its matrix regular, and only raises the rates; one on the mass would add slow modes.
func (p *Reversible) floor() float64 {
	const belowLevel = 3
	return math.Exp(p.Level - belowLevel - p.Weight.Shift)
}

// weigh sets the weight and the conductance.
func (s *symmetric) weigh() {
	// The solver's entries may lie within this factor of 1.
	const span = 1e250
	s.setTime(nil, 0)
	s.weight = s.Weight.At(s.X)
	floor, factor := s.floor(), make([]float64, len(s.W))
	if s.Pace != nil {
		s.Pace(factor, s.X, s.Weight.Shift+math.Log(floats.Dot(s.W, s.weight)))
	}
	for i, pace := range factor {
		if factor[i] = s.Reversible.Temperature * (math.Exp(math.Log(s.weight[i])+pace) + floor*math.Exp(min(pace, 0))); !(factor[i] > 1/span) {
			factor[i] = 1 / span
		}
		factor[i] = min(factor[i], span)
	}
	for k, entry := range s.field.diffusion {
		s.conductance[k] = floats.MulTo(entry, entry, factor)
	}
}

// flow overwrites a gradient, at the points from number first on, with a multiple of the conductance times it.
func (s *symmetric) flow(first int, gradient [][]float64, factor float64) {
	xx, xy, yy, last := s.conductance[0][first:], s.conductance[1][first:], s.conductance[2][first:], len(gradient)-1
	for i, x := range gradient[0] {
		y := gradient[last][i] * float64(last)
		gradient[last][i] = factor * (xy[i]*x + yy[i]*y)
		gradient[0][i] = factor * (xx[i]*x + xy[i]*y)
	}
}

// centre takes from nodal values their mean under the weight, unless there are exits.
func (s *symmetric) centre() func(u []float64) {
	if s.count > 0 {
		return func([]float64) {}
	}
	masses := s.Space.NewVector()
	s.Mass(masses, s.weight, nil)
	floats.Scale(1/sum(masses), masses)
	return func(u []float64) { floats.AddConst(-floats.Dot(masses, u), u) }
}

// inverse returns that of the left side. Its first failure goes to the system.
func (s *symmetric) inverse() (solvers.Func, error) {
	nq := s.PerCell()
	matrix, err := s.Space.Quadrature(s.Operator.Order()).Assemble(func(b *fem.Batch) {
		own := func(k int) []float64 { return s.conductance[k][b.First*nq:][:len(b.W)] }
		b.AddTensorDiffusion(own(0), own(1), own(2))
	})
	if err != nil {
		return nil, err
	}
	if s.count > 0 {
		grounded, err := matrix.Grounded(s.ctx, s.factors.Fixed)
		return func(u, load []float64) {
			if err := grounded.Solve(s.ctx, u, load); err != nil {
				s.fail(err)
			}
		}, err
	}
	neumann, err := matrix.Neumann(s.ctx, solvers.Options{Method: solvers.Direct})
	masses, centre := s.Space.NewVector(), s.centre()
	s.Mass(masses, s.weight, nil)
	return func(u, load []float64) {
		load = slices.Clone(load)
		neumann.Centre(load, masses)
		solution, _, err := neumann.Solve(s.ctx, load)
		if clear(u); err != nil {
			s.fail(err)
			return
		}
		for i := range u {
			u[i] = solution.Node(int32(i))
		}
		centre(u)
	}, err
}

// factorShifted factors the left side, plus shift times the right.
func (s *symmetric) factorShifted(shift float64) error {
	return s.factors.Factor(s.ctx, func(first int, form *fem.Form) {
		floats.ScaleTo(form.Mass, shift, s.weight[first:][:len(form.Mass)])
		for k, diffusion := range form.Diffusion {
			copy(diffusion, s.conductance[k][first:])
		}
	})
}

func (s *symmetric) solveLocal() error {
	// Beside a mode that is apart times slower, rounding in the inverse spoils another, which a shift then finds.
	const apart, nearShift = 1e14, 1e-6
	inverse, err := s.inverse()
	if err != nil {
		return err
	}
	plain, accuracy := s.pencil(inverse, 0), residualFor(s.Tolerance)
	if s.Count < 2 || plain.Lifetime()*s.Fast < apart {
		s.modes, err = plain.Slowest(s.ctx, max(1, s.Count), accuracy)
	} else {
		if err = s.factorShifted(s.Fast); err != nil {
			return err
		}
		centre := s.centre()
		if s.modes, err = s.pencil(func(u, load []float64) { s.solve(u, load); centre(u) }, s.Fast).Slowest(s.ctx, s.Count, accuracy); err != nil {
			return err
		}
		count := len(slices.DeleteFunc(slices.Clone(s.modes), func(m solvers.Mode) bool { return real(m.Value) > nearShift*s.Fast }))
		var slow []solvers.Mode
		slow, err = plain.Slowest(s.ctx, count, accuracy)
		copy(s.modes[:count], slow)
	}
	if s.count > 0 {
		s.Passages = s.passages(inverse, func(load, lift []float64, _ int) {
			s.Apply(load, lift, func(first int, value []float64, gradient [][]float64) {
				clear(value)
				s.flow(first, gradient, -1)
			})
		})
	}
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return err
}

// energies returns wD∇u·∇u times the rule's weight at each point. It is zero in the cells where shape varies only by rounding.
func (s *symmetric) energies(u *Samples, shape []float64) []float64 {
	const rounding = 1e-10
	flux, energies := [][]float64{slices.Clone(u.Gradient[0]), slices.Clone(u.Gradient[len(u.X)-1])}[:len(u.X)], make([]float64, len(s.W))
	s.flow(0, flux, 1)
	for lo := 0; lo < len(s.W); lo += u.PerCell {
		if own := shape[lo:][:u.PerCell]; floats.Max(own)-floats.Min(own) < rounding*math.Abs(own[0]) {
			continue
		}
		for i := lo; i < lo+u.PerCell; i++ {
			for k := range flux {
				energies[i] += s.W[i] * flux[k][i] * u.Gradient[k][i]
			}
		}
	}
	return energies
}

// few is about the number of cells that share an error.
const few = 20

// compare returns each cell's error over what it may be, from a lower degree. It sets the errors that the end of the mesh causes.
func (s *symmetric) compare(lower *symmetric) (indicators []float64) {
	// Modes whose rates are alike may be mixed.
	const alike = 0.1
	nq, depth, rim := s.PerCell(), s.Weight.Shift-s.Level, math.Exp(s.Level+Shell-s.Weight.Shift)
	indicators = make([]float64, s.Space.Mesh.NumCells())
	mass, n, floor := floats.Dot(s.W, s.weight), lower.PerCell(), s.floor()
	for c := range indicators {
		indicators[c] = few * math.Abs(floats.Dot(s.W[c*nq:][:nq], s.weight[c*nq:][:nq])-floats.Dot(lower.W[c*n:][:n], lower.weight[c*n:][:n])) / (mass * s.Tolerance)
	}
	// The lower degree is read at the same points.
	same := lower.Space.Operator(s.Operator.Order())
	var others []*Samples
	for _, mode := range lower.modes {
		others = append(others, sampleOf(same, mode.Real))
	}
	for k, mode := range s.modes[:min(max(s.Count, min(1, s.count)), len(s.modes))] {
		u, masses := sampleOf(s.Operator, mode.Real), floats.MulTo(make([]float64, len(s.W)), s.W, s.weight)
		floats.Mul(masses, u.Density)
		energies, atRim := s.energies(u, u.Density), 0.0
		energy, floored := sum(energies), 0.0
		for i, weight := range s.weight {
			floored += energies[i] / energy * floor / (weight + floor)
			if weight < rim {
				atRim += energies[i]/energy + masses[i]*u.Density[i]
			}
		}
		if k < len(s.Errors) && atRim+floored > 0 {
			// That is about the rate's derivative by the depth. At the edge of a continuum the error falls only as a power of the depth.
			s.Errors[k] = atRim*depth/Shell + floored
		}
		if k < len(s.rimShare) && k < len(s.Errors) {
			s.Errors[k] += s.rimShare[k]
		}
		for j, other := range others {
			for axis := 0; axis < len(u.X) && math.Abs(real(lower.modes[j].Value)/real(mode.Value)-1) < alike; axis++ {
				floats.AddScaled(u.Gradient[axis], -floats.Dot(masses, other.Density), other.Gradient[axis])
			}
		}
		errors := s.energies(u, u.Density)
		for c := range indicators {
			indicators[c] = max(indicators[c], few*sum(errors[c*nq:][:nq])/(energy*s.Tolerance))
		}
	}
	for k, other := range others[:min(s.Count, len(others), len(s.modes))] {
		// The lower degree's rate is the lower only if its rule is too coarse for the weight, which can make a mode of its own in a cell.
		if share := (1 - real(lower.modes[k].Value)/real(s.modes[k].Value)) / s.Tolerance; share > 1 {
			for i, value := range other.Density {
				indicators[i/nq] += share * s.W[i] * s.weight[i] * value * value
			}
			break
		}
	}
	if s.count > 0 {
		s.compareAtPoints(indicators, lower.Spectrum, same)
	}
	return indicators
}

// compareAtPoints raises the indicators for the quasi-stationary density and the passages. By how much two degrees' difference varies
// in a cell, that cell errs at its own points, and by about the square of that at others.
func (s *symmetric) compareAtPoints(indicators []float64, lower *Spectrum, same *fem.Operator) {
	nq, probed, locator := s.PerCell(), make([]bool, len(indicators)), mesh.NewLocator(s.Space.Mesh)
	for i := range s.Probes.Len() {
		if c, _, _ := locator.Locate(s.Probes[0][i], s.Probes[len(s.Probes)-1][i]); c >= 0 {
			probed[c] = true
		}
	}
	for k, u := range append([]*fem.Function{s.Density.U}, s.Passages...) {
		other := append([]*fem.Function{lower.Density.U}, lower.Passages...)[k]
		own, apart := sampleOf(s.Operator, u.Values).Density, sampleOf(same, other.Values).Density
		floats.Sub(apart, own)
		scale, lowest := 1.0, s.Lowest
		if k == 0 {
			scale, lowest = floats.Max(s.densityAt(u.Values)), 1
		}
		for c := range indicators {
			if k == 1 {
				scale = floats.Norm(own[c*nq:][:nq], math.Inf(1))
			}
			var weights, mean, square float64
			for i := c * nq; i < (c+1)*nq; i++ {
				w := s.W[i] * min(1, s.weight[i]/lowest)
				weights, mean, square = weights+w, mean+w*apart[i], square+w*apart[i]*apart[i]
			}
			variance := max(0, square-mean*mean/weights) / sum(s.W[c*nq:][:nq]) / (scale * scale)
			miss := few * float64(s.Space.Degree*s.Space.Degree) * variance
			if probed[c] {
				miss = max(miss, 4*math.Sqrt(variance))
			}
			if scalar.Finite(miss) {
				indicators[c] = max(indicators[c], miss/s.Tolerance)
			}
		}
	}
}
