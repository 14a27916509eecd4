package coulomb

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Problem is a gas in a potential, conditioned on its constraints. On the line or
// an interval it is the log-gas. A domain's shape is a hard wall, and may have infinite ends.
//
// Functions that are made by [pde.Formula] are audited, and meshes follow their kinks and
// jumps. Any other is only sampled. Time is not used.
type Problem struct {
	pde.Settings
	Potential   Function
	Constraints []Constraint
}

// Function is a function of position with its derivatives. Only Value must be
// given: [Solve] takes a derivative that is nil from the formula, or else by differences.
type Function struct {
	Value     pde.Func
	Gradient  pde.VectorFunc
	Laplacian pde.Func
}

// differentiated returns f with the derivatives that it lacks, if it is a formula.
func (f Function) differentiated(dim int) Function {
	if f.Gradient == nil {
		f.Gradient = f.Value.Gradient()
	}
	if f.Laplacian == nil && f.Value.IsFormula() {
		if f.Laplacian = f.Value.Derivative(0).Derivative(0); dim == 2 {
			f.Laplacian = f.Laplacian.Plus(f.Value.Derivative(1).Derivative(1))
		}
	}
	return f
}

// Differentiated returns the problem with the derivatives of its formulas filled in. [Solve] does not need it.
func (p Problem) Differentiated() Problem {
	p.Potential, p.Constraints = p.Potential.differentiated(p.Domain.Dim), slices.Clone(p.Constraints)
	for i := range p.Constraints {
		c := &p.Constraints[i]
		c.Statistic, c.Pair = c.Statistic.differentiated(p.Domain.Dim), c.Pair.differentiated(p.Domain.Dim)
	}
	return p
}

// Relation says how a constraint's statistic stands to its bound.
type Relation int

// The value of each relation is the sign of its multiplier.
const (
	AtMost  Relation = -1
	Equals  Relation = 0
	AtLeast Relation = 1
)

// String returns the relation as a problem file spells it.
func (r Relation) String() string { return [...]string{"at_most", "equals", "at_least"}[r+1] }

// Constraint bounds one statistic of the measure μ. Exactly one of Statistic, Pair
// and Inside is given.
type Constraint struct {
	// Statistic is f in ∫f dμ.
	Statistic Function
	// Pair is k in ∬k(x − x′) dμ dμ′. Its argument is the difference.
	Pair Function
	// Inside is D in μ(D). Charge on the rim of D counts on the side that meets the bound.
	Inside mesh.Shape

	Relation Relation
	Bound    float64
}

func constraintKey(i int) string { return fmt.Sprintf("coulomb.constraint.%d", i) }

// Validate returns a [*pde.InputError] if the problem is incomplete or its settings
// contradict each other. It solves nothing.
func (p *Problem) Validate() error {
	if err := cmp.Or(p.ValidateUnsteady(), p.Domain.CheckAperiodic()); err != nil {
		return err
	}
	switch {
	case p.Domain.Dim > 2:
		return pde.Refuse("domain", "a gas lives in one or two dimensions, not %d", p.Domain.Dim)
	case p.Potential.Value == nil:
		return pde.Refuse("coulomb.potential", "none is given")
	case p.Exact.Velocity != nil:
		return pde.Refuse("exact.velocity", "a gas has no velocity: remove it")
	case p.Mesh.Degree > 1:
		return pde.Refuse("mesh.degree", "the obstacle problem has elements of degree 1 only: remove the key")
	}
	for i, c := range p.Constraints {
		if err := c.validate(constraintKey(i), p.Domain.Dim); err != nil {
			return err
		}
	}
	return nil
}

func (c Constraint) validate(key string, dim int) error {
	given := 0
	for _, set := range []bool{c.Statistic.Value != nil, c.Pair.Value != nil, c.Inside != nil} {
		if set {
			given++
		}
	}
	switch {
	case given != 1:
		return pde.Refuse(key, "give exactly one of statistic, pair and inside")
	case c.Relation < AtMost || c.Relation > AtLeast:
		return pde.Refuse(key, "give one of at_least, at_most and equals")
	case !scalar.Finite(c.Bound):
		return pde.Refuse(key, "the bound must be finite")
	case c.Inside == nil:
		return nil
	case c.Inside.Dimension() != dim:
		return pde.Refuse(key+".inside", "the region has %d dimensions, but the domain has %d", c.Inside.Dimension(), dim)
	case c.Bound < 0 && c.Relation != AtLeast, c.Bound > 1 && c.Relation != AtMost:
		return pde.Refuse(key, "infeasible: the mass in a region lies between 0 and 1, so it cannot be %s = %g", c.Relation, c.Bound)
	}
	return nil
}

// Charge is mass that no density describes. It is spread evenly on the segment from
// A to B, which may be one point.
type Charge struct {
	A, B [2]float64
	Mass float64
}
