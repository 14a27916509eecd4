// Package inverse recovers a path of densities from noisy expectations.
//
// A log-density h(t, x) gives ρ = eʰ/∫eʰ. From data dₖ at times tₖ, with
// trapezoid weights wₖ and G(h) the expectations of some features, [Solve] minimises
//
//	½ Σ wₖ |G(h(tₖ)) − dₖ|² + (λ/2) ∫ g(ḣ, ḣ) dt + (μ/2) ∫ (‖h‖² + ‖ḣ‖²) dt + (γ/2) ∫ ‖h‖²_H² dt
//
// over continuous paths of mean zero. Here g is the form of package transport,
// ‖·‖ is the norm of L² under the uniform law, and the H² norm is over dx.
//
// The velocity is ∇ψ, where −div(ρ∇ψ) = (ḣ − E ḣ) ρ with no flux through the walls.
// In weak form that is E[∇ψ·∇η] = Cov(ḣ, η) for all η, and g(ḣ, ḣ) = E|∇ψ|². At a
// minimum, for every variation η of the path, with F the features and rₖ the residuals,
//
//	Σ wₖ rₖ·Cov(F, η(tₖ)) + λ ∫ Cov(η, (ḣ − E ḣ)(ψ − E ψ) − ½|∇ψ|²) + Cov(η̇, ψ) dt
//	  + μ ∫ (h, η) + (ḣ, η̇) dt + γ ∫ (h, η)_H² dt = 0.
//
// This is discretised by the continuous Galerkin method in space and in time, and
// solved by a trust-region Gauss–Newton method.
//
// The reduced problem keeps h to an offset plus the span of a basis. The ambient
// problem lets it range over a whole finite-element space. In both, the path is a
// polynomial on each of some elements of time, and the whole problem is solved at
// two pairs of degrees, in space and in time, to estimate the errors.
//
// Functions made by [pde.Formula] are audited, so no narrow feature of them is missed.
// Others are only sampled, and the report says so.
//
// [Match] fits a basis to a known path instead of to data.
package inverse

import (
	"cmp"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// The limits on a problem's size.
const (
	MaxBasis        = 64
	MaxFeatures     = 1000
	MaxObservations = 2000
)

// Function is a function of space alone. It is called with t = 0.
type Function struct {
	// Name stands for the function in messages and pictures.
	Name  string
	Value pde.Func
	// Gradient is needed of a basis and an offset for the score, and if γ > 0. Hessian is
	// needed of them if γ > 0, with the components xx; or xx, xy and yy. Both may be left
	// out if Value is a [pde.Formula].
	Gradient, Hessian pde.VectorFunc
}

// differentiated returns f with the derivatives that its formula gives, the second only if asked.
func (f Function) differentiated(dim int, twice bool) Function {
	if f.Gradient == nil {
		f.Gradient = f.Value.Gradient()
	}
	if twice && f.Hessian == nil && f.Value.IsFormula() {
		var second []pde.Func
		for k := range dim {
			for l := k; l < dim; l++ {
				second = append(second, f.Value.Derivative(k).Derivative(l))
			}
		}
		f.Hessian = pde.Stack(second...)
	}
	return f
}

func valuesOf(functions []Function) (values []pde.Func) {
	for _, f := range functions {
		values = append(values, f.Value)
	}
	return values
}

// Observation holds the measured expectation of each feature at one time. NaN
// means that the feature was not observed then.
type Observation struct {
	Time   float64
	Values []float64
}

// Problem is the data and the class of paths in which to explain them. Its
// domain must be bounded and connected. The frames are the observations' times,
// so of Settings.Time only Step is read: if positive, the path is linear on steps
// no longer than that, and their error is not estimated.
type Problem struct {
	pde.Settings
	Features []Function
	// Blur makes the features see x + Blur·N(0, I), which may lie outside the domain.
	Blur float64
	// Channel, in place of Blur, holds the coordinates of the point that the features see. They
	// are functions of x and then of [Noises] independent standard normals.
	Channel []pde.Func
	// Noise, if given, divides each feature's residual.
	Noise []float64
	// Data may come in any order.
	Data []Observation

	// Basis spans the log-densities. Without one the problem is ambient.
	Basis []Function
	// Offset, if it has a Value, is a fixed part of the log-density. In the
	// ambient problem, which can cancel it, it is where the search starts.
	Offset Function
	// Start, if given, holds the coefficients at which the search starts.
	Start []float64

	// Lambda, Mu and Gamma weigh the action, the norm in time and the norm in space.
	Lambda, Mu, Gamma float64

	// ExactScore, if given, is the true ∇h, against which an error is reported.
	ExactScore pde.VectorFunc
}

func (p *Problem) ambient() bool { return len(p.Basis) == 0 }

// Complete sorts a copy of the data by time, sets the frames from them, and
// returns a [*pde.InputError] if the problem is not well posed. [Solve] calls it.
func (p *Problem) Complete() error {
	if err := p.Domain.CheckAperiodic(); err != nil {
		return err
	}
	if !p.Domain.Bounded() {
		return pde.Refuse("domain", "the inverse problem needs a bounded domain, and the whole space is unbounded: "+
			"give an interval, a rectangle, a disc, a polygon or a mesh file")
	}
	p.Basis, p.Offset = slices.Clone(p.Basis), p.Offset.differentiated(p.Domain.Dim, p.Gamma > 0)
	for k, f := range p.Basis {
		p.Basis[k] = f.differentiated(p.Domain.Dim, p.Gamma > 0)
	}
	for _, check := range []func() error{p.checkFeatures, p.checkData, p.checkWeights, p.checkBasis} {
		if err := check(); err != nil {
			return err
		}
	}
	p.Time = pde.Time{Start: p.Data[0].Time, End: p.Data[len(p.Data)-1].Time, Step: p.Time.Step}
	for _, observation := range p.Data {
		p.Time.Outputs = append(p.Time.Outputs, observation.Time)
	}
	if steps := p.span() / p.Time.Step; p.Time.Step > 0 && steps > maxElements {
		return pde.Refuse("time.step", "%.3g steps are past the limit of %d", steps, maxElements)
	}
	return p.ValidateUnsteady()
}

func (p *Problem) span() float64 { return p.Time.End - p.Time.Start }

func lacksValue(f Function) bool { return f.Value == nil }

func (p *Problem) checkFeatures() error {
	switch n := len(p.Features); {
	case n == 0 || slices.ContainsFunc(p.Features, lacksValue):
		return pde.Refuse("inverse.features", "give the functions whose expectations were observed")
	case n > MaxFeatures:
		return pde.Refuse("inverse.features", "%d features are past the limit of %d", n, MaxFeatures)
	case !(p.Blur >= 0) || !scalar.Finite(p.Blur):
		return pde.Refuse("inverse.blur", "%g is negative or not finite: it is a standard deviation", p.Blur)
	case p.Channel != nil && p.Blur > 0:
		return pde.Refuse("inverse.channel", "it takes the place of blur: remove one of the two")
	case p.Channel != nil && len(p.Channel) != p.Domain.Dim:
		return pde.Refuse("inverse.channel", "give a formula for each coordinate: %d, not %d", p.Domain.Dim, len(p.Channel))
	case p.Noise != nil && len(p.Noise) != n:
		return pde.Refuse("inverse.noise", "give one number for each feature: %d, not %d", n, len(p.Noise))
	}
	for _, noise := range p.Noise {
		if !(noise > 0) || !scalar.Finite(noise) {
			return pde.Refuse("inverse.noise", "%g is not a positive number", noise)
		}
	}
	return nil
}

func (p *Problem) checkData() error {
	const key = "inverse.data"
	if n := len(p.Data); n < 2 {
		return pde.Refuse(key, "a path needs observations at two times at least, and there are %d", n)
	} else if n > MaxObservations {
		return pde.Refuse(key, "%d times are past the limit of %d", n, MaxObservations)
	}
	rows, observed := map[float64]int{}, false
	for k, row := range p.Data {
		switch {
		case len(row.Values) != len(p.Features):
			return pde.Refuse(key, "it has the wrong number of columns: %d, where the time and %d feature(s) make %d",
				1+len(row.Values), len(p.Features), 1+len(p.Features))
		case !scalar.Finite(row.Time):
			return pde.Refuse(key, "row %d of the numbers has no time", k+1)
		case rows[row.Time] > 0:
			return pde.Refuse(key, "the time %g is repeated, in rows %d and %d of the numbers: average them, or drop one",
				row.Time, rows[row.Time], k+1)
		case slices.ContainsFunc(row.Values, func(d float64) bool { return math.IsInf(d, 0) }):
			return pde.Refuse(key, "row %d of the numbers holds an infinity", k+1)
		}
		rows[row.Time], observed = k+1, observed || slices.ContainsFunc(row.Values, scalar.Finite)
	}
	if !observed {
		return pde.Refuse(key, "every cell is empty: nothing was observed")
	}
	p.Data = slices.SortedFunc(slices.Values(p.Data), func(a, b Observation) int { return cmp.Compare(a.Time, b.Time) })
	return nil
}

func (p *Problem) checkWeights() error {
	for k, weight := range []float64{p.Lambda, p.Mu, p.Gamma} {
		key := "inverse." + []string{"lambda", "mu", "gamma"}[k]
		if !(weight >= 0) || !scalar.Finite(weight) {
			return pde.Refuse(key, "%g is negative or not finite", weight)
		}
		if k > 0 && weight == 0 && p.ambient() {
			return pde.Refuse(key, "it is zero, and without a basis mu and gamma must both be positive, "+
				"or there may be no minimiser: give both, or a basis")
		}
	}
	if p.Lambda == 0 && p.Mu == 0 {
		return pde.Refuse("inverse.lambda", "lambda and mu are both zero, so nothing determines the path between observations: make one positive")
	}
	return nil
}

// terms returns the basis, followed by the offset if there is one.
func (p *Problem) terms() []Function {
	if p.Offset.Value == nil {
		return p.Basis
	}
	return append(slices.Clip(p.Basis), p.Offset)
}

func (p *Problem) hasScore() bool {
	return p.ambient() || !slices.ContainsFunc(p.terms(), func(f Function) bool { return f.Gradient == nil })
}

func (p *Problem) checkBasis() error {
	switch n := len(p.Basis); {
	case p.Start != nil && (len(p.Start) != n || slices.ContainsFunc(p.Start, scalar.NotFinite)):
		return pde.Refuse("inverse.start", "give one finite number for each function of the basis: %d in all", n)
	case n == 0 && p.Mesh.Degree == 1:
		return pde.Refuse("mesh.degree", "without a basis the H² norm needs elements of degree 2 or more")
	case n == 0:
	case n > MaxBasis:
		return pde.Refuse("inverse.basis", "%d functions are past the limit of %d: leave the basis out, to use the whole space", n, MaxBasis)
	case slices.ContainsFunc(p.Basis, lacksValue):
		return pde.Refuse("inverse.basis", "a function has no Value")
	case p.Gamma > 0 && slices.ContainsFunc(p.terms(), func(f Function) bool { return f.Gradient == nil || f.Hessian == nil }):
		return pde.Refuse("inverse.gamma", "the H² norm needs the Gradient and the Hessian of the basis and of the offset")
	}
	return nil
}

// weight returns what multiplies half the square of feature j's residual at
// observation k. It is zero if the feature was not observed.
func (p *Problem) weight(k, j int) float64 {
	if !scalar.Finite(p.Data[k].Values[j]) {
		return 0
	}
	w := (p.Data[min(k+1, len(p.Data)-1)].Time - p.Data[max(k-1, 0)].Time) / 2
	if p.Noise != nil {
		w /= p.Noise[j] * p.Noise[j]
	}
	return w
}
