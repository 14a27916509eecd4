package langevin

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/fempde/fempde/pde"
)

// Projection says what is added to the cost's force to keep the marginals.
type Projection int

const (
	// Conditional adds E[∇ₓc | x].
	Conditional Projection = iota
	// Gradient adds the nearest gradient to E[∇ₓc | x], in L² of the marginal. On
	// the line it is the same as Conditional.
	Gradient
)

// Marginal is the probability density proportional to exp(−Potential). Its
// functions take the marginal's own coordinates, and no time.
type Marginal struct {
	Potential pde.Func
	// Gradient is that of Potential. Elements and particle samplers need it, and a formula gives its own.
	Gradient pde.VectorFunc
}

// Problem is a projected Langevin dynamics. A point of its domain lists the
// coordinates of each marginal in turn: (x, y), (x, y, z) or (x1, x2, y1, y2).
// Settings.Domain may be left out.
type Problem struct {
	pde.Settings
	// Marginals holds two marginals, or three on the line.
	Marginals []Marginal
	// Dimension is that of each marginal: 1, the default, or 2.
	Dimension int
	// Cost is |x − y|²/2 if it is nil and there are two marginals.
	Cost pde.Func
	// CostGradient is that of Cost. Elements and particle samplers need it, and a formula gives its own.
	CostGradient pde.VectorFunc
	// CostOffset is a constant that was taken out of Cost. The potentials among the
	// solution's fields share it evenly; the report leaves it out.
	CostOffset float64
	// Epsilon may be zero for two marginals on the line. There is then no plan.
	Epsilon float64
	// LogInitial is the logarithm of the start, which need be neither normalised
	// nor a coupling. If it is nil, the start is the product of the marginals.
	LogInitial pde.Func
	Projection Projection
}

// The keys under which a problem is refused.
const (
	equation   = "projected-langevin"
	costKey    = equation + ".cost"
	initialKey = equation + ".initial"
)

func marginalKey(k int) string { return fmt.Sprintf("%s.marginals.%d", equation, k) }

// Complete returns p with its defaults filled in (Dimension, Domain, Cost and
// the gradients), or a [*pde.InputError] if its parts do not fit together.
func (p Problem) Complete() (Problem, error) {
	if p.Dimension == 0 {
		p.Dimension = 1
	}
	count := len(p.Marginals)
	switch {
	case p.Dimension != 1 && p.Dimension != 2:
		return p, pde.Refuse(equation+".dimension", "give 1 or 2, not %d", p.Dimension)
	case count < 2 || count*p.Dimension > maxDim || count > 3:
		return p, pde.Refuse(equation+".marginals", "%d are given: give two, or three on the line", count)
	case !(p.Epsilon >= 0) || math.IsInf(p.Epsilon, 0):
		return p, pde.Refuse(equation+".epsilon", "%g is not zero or a positive number", p.Epsilon)
	case p.Cost == nil && count > 2:
		return p, pde.Refuse(costKey, "three marginals have no default cost: give one in x, y and z")
	case p.Domain.Shape != nil:
		return p, pde.Refuse("domain", "the domain is the product of the marginals' whole spaces: give none")
	case p.Mesh.Refine != nil:
		return p, pde.Refuse("mesh.refine", "there is no mesh file to refine: give size or cells")
	case p.Exact.Velocity != nil:
		return p, pde.Refuse("exact.velocity", "this equation reports no velocity: remove this key")
	}
	p.Marginals = slices.Clone(p.Marginals)
	for k, marginal := range p.Marginals {
		if marginal.Potential == nil {
			return p, pde.Refuse(marginalKey(k), "no potential is given")
		}
		if marginal.Gradient == nil {
			p.Marginals[k].Gradient = marginal.Potential.Gradient()
		}
	}
	if p.Domain.Dim = count * p.Dimension; p.Steady != nil {
		p.LogInitial = nil // every start leads to the plan
	}
	if p.Cost == nil && p.Dimension == 1 {
		p.Cost = pde.MustFormula("(x - y)^2/2", "x", "y")
	} else if p.Cost == nil {
		p.Cost = pde.MustFormula("((x1 - y1)^2 + (x2 - y2)^2)/2", "x1", "x2", "y1", "y2")
	}
	if p.CostGradient == nil {
		p.CostGradient = p.Cost.Gradient()
	}
	return p, cmp.Or(p.checkSteady(), p.checkElements(), p.Validate())
}

// moves reports whether any frame lies after the start.
func (p *Problem) moves() bool { return slices.Max(p.Time.Frames()) > p.Time.Start }

// valuesAt returns f at the points x and the time of the start.
func (p *Problem) valuesAt(f pde.Func, x pde.Points) []float64 {
	values := make([]float64, x.Len())
	f(values, x, p.Time.Start)
	return values
}

// logDensity returns −U for marginal k.
func (p *Problem) logDensity(k int) pde.Func { return p.Marginals[k].Potential.Scaled(-1) }

// functions returns all that the solver evaluates.
func (p *Problem) functions() []pde.Func {
	all := []pde.Func{p.Cost, p.LogInitial}
	for _, marginal := range p.Marginals {
		all = append(all, marginal.Potential)
	}
	for _, observable := range p.Observables {
		all = append(all, observable.Func)
	}
	return all
}

// maxDim is the most coordinates that a point has.
const maxDim = 4
