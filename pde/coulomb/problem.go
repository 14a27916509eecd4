package coulomb

import (
	"cmp"
	"fmt"
	"math"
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
	// Temperature is the weight T of the entropy ∫μ ln μ in the energy. The cold gas has none.
	Temperature float64
	// Dimension is 3 for a gas in space that is symmetric about the x axis, and otherwise 2 or zero. Then
	// y ≥ 0 is the distance from that axis, a shape stands for its solid of revolution, and the kernel is 1/|x − x′|.
	Dimension int
}

// Solid reports whether the gas lives in three dimensions.
func (p *Problem) Solid() bool { return p.Dimension == 3 }

// Function is a function of position with its derivatives. Only Value must be
// given: [Solve] takes a derivative that is nil from the formula, or else by differences.
// They are those in x and y alone, in three dimensions too.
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

// name describes the constraint, which has the given place.
func (c Constraint) name(i int) string {
	return fmt.Sprintf("constraint %d (%s = %g)", i, c.Relation, c.Bound)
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
	case !(p.Temperature >= 0) || math.IsInf(p.Temperature, 0):
		return pde.Refuse("coulomb.temperature", "it is %g, but must be finite and not negative", p.Temperature)
	case p.Dimension != 0 && p.Dimension != 2 && p.Dimension != 3:
		return pde.Refuse("coulomb.dimension", "it is %d, but must be 2 or 3. For the log-gas, remove it and give the domain the shape \"line\"", p.Dimension)
	case p.Mesh.Degree > 1 && p.Temperature == 0:
		return pde.Refuse("mesh.degree", "the obstacle problem has elements of degree 1 only: remove the key")
	}
	for i, c := range p.Constraints {
		if err := c.validate(constraintKey(i), p.Domain.Dim); err != nil {
			return err
		}
	}
	return p.validateSolid()
}

func (p *Problem) validateSolid() error {
	if !p.Solid() {
		return nil
	}
	if p.Domain.Dim != 2 {
		return pde.Refuse("coulomb.dimension", "three dimensions need a domain in x and the distance y from that axis, not one on the line")
	}
	for i := range p.Probes.Len() {
		if y := p.Probes[1][i]; y < 0 {
			return pde.Refuse(fmt.Sprintf("probes.%d", i), "y is the distance from the axis, and cannot be %g", y)
		}
	}
	err := checkRevolvable("domain", p.Domain)
	for i, c := range p.Constraints {
		if c.Pair.Value != nil {
			return pde.Refuse(constraintKey(i)+".pair", "a pair statistic needs the plane or the line: in three dimensions the gas is solved on its section, which has no differences")
		} else if c.Inside != nil {
			err = cmp.Or(err, checkRevolvable(constraintKey(i)+".inside", pde.Within(c.Inside)))
		}
	}
	return err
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
// A to B, which may be one point, or in three dimensions on the band that this sweeps out.
type Charge struct {
	A, B [2]float64
	Mass float64
}
