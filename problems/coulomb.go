package problems

import (
	"github.com/fempde/fempde/internal/spelling"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
)

func readCoulomb(r *reader) model {
	table := r.section("potential", "constraint", "temperature", "dimension")
	problem := coulomb.Problem{Settings: r.settings(r.domain(), pde.Time{})}
	potential := table.get("potential")
	problem.Potential.Value = r.function(potential.levelled(potential.expr(r.coordinates...), use{exponent: -1, shifts: []string{"energy", "robin_constant"}}))
	problem.Temperature = table.get("temperature").numberOrZero()
	if dimension := table.get("dimension"); dimension.given() {
		problem.Dimension = dimension.integer(1)
	}
	for _, entry := range table.get("constraint").atMost(maxConstraints, "constraints").items() {
		problem.Constraints = append(problem.Constraints, readConstraint(entry))
	}
	return pose(&problem, &problem.Settings, coulomb.Solve, coulomb.Restore)
}

func readConstraint(table value) (c coulomb.Constraint) {
	r := table.r
	table.table("statistic", "pair", "inside", "at_least", "at_most", "equals")
	switch name, entry := table.oneOf("statistic", "pair", "inside"); name {
	case "statistic":
		c.Statistic.Value = r.function(entry.expr(r.coordinates...))
	case "pair":
		differences := []string{"dx", "dy"}[:len(r.coordinates)]
		c.Pair.Value = r.functionOf(differences, entry.expr(differences...))
	case "inside":
		shapes := [][]string{{"interval"}, {"rectangle", "disc", "polygon", "file"}}[len(r.coordinates)-1]
		if entry.expect("a shape, such as { shape = \"disc\", radius = 0.5 }", tableKind) && !entry.get("shape").given() {
			entry.get("shape").refuse("this key is missing: %s", spelling.Suggest("", shapes))
		}
		c.Inside = entry.region(shapes...).Shape
	default:
		table.refuse("say what is bounded: give one of statistic, pair and inside")
	}
	name, bound := table.oneOf("at_least", "at_most", "equals")
	if name == "" {
		table.refuse("the bound is missing: give one of at_least, at_most and equals")
	}
	c.Relation, c.Bound = map[string]coulomb.Relation{"at_least": coulomb.AtLeast, "at_most": coulomb.AtMost}[name], bound.number()
	return c
}
