package problems

import (
	"cmp"
	"math"

	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/langevin"
)

// langevinVariables returns the names that a coupling's coordinates have beyond x and y.
func langevinVariables() []string { return []string{"z", "x1", "x2", "y1", "y2"} }

func readLangevin(r *reader) model {
	table := r.section("marginals", "cost", "epsilon", "initial", "log_initial", "dimension", "projection")
	p := langevin.Problem{Dimension: table.get("dimension").countOr(1), Epsilon: table.get("epsilon").number()}
	if table.get("projection").word("conditional", "gradient") == "gradient" {
		p.Projection = langevin.Gradient
	}
	if domain := r.root.get("domain"); domain.given() && r.domain().Shape != nil {
		domain.refuse("the domain is the product of the marginals' whole spaces: remove this table")
	}
	p.Marginals = r.marginals(table, p.Dimension)
	p.Settings = r.dynamics(pde.Domain{Dim: len(r.coordinates)})
	if cost := table.get("cost"); cost.given() {
		var e formula.Expr
		e, p.CostOffset = cost.level(cost.expr(r.coordinates...),
			use{exponent: -1 / cmp.Or(math.Abs(p.Epsilon), 1), shifts: []string{"optimal_cost", "optimal_energy", "cost", "energy"}})
		p.Cost = r.function(e)
	}
	if table.hasDensity("initial") {
		p.LogInitial = r.function(table.levelledDensity("initial", r.coordinates...))
	}
	if r.err == nil {
		_, err := p.Complete()
		r.fail(err)
	}
	return pose(&p, &p.Settings, langevin.Solve, langevin.Restore)
}

// marginals reads the potentials, each in its own variables, and names the coordinates.
func (r *reader) marginals(table value, dimension int) (marginals []langevin.Marginal) {
	list := table.get("marginals")
	list.expect(`a list of potentials, such as ["x^2/2", "y^2/2"]`, listKind)
	items := list.items()
	r.coordinates = []string{"x", "y"}
	switch {
	case dimension > 2:
		table.get("dimension").refuse("give 1 or 2, not %d", dimension)
		return nil
	case dimension == 2 && len(items) == 2:
		r.coordinates = []string{"x1", "x2", "y1", "y2"}
	case dimension == 1 && len(items) == 3:
		r.coordinates = []string{"x", "y", "z"}
	case len(items) != 2:
		list.refuse("%d are given: give two, or three on the line", len(items))
		return nil
	}
	for k, item := range items {
		own := r.coordinates[k*dimension : (k+1)*dimension]
		marginals = append(marginals, langevin.Marginal{Potential: r.functionOf(own, item.levelled(item.expr(own...), asPotential))})
	}
	return marginals
}
