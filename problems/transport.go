package problems

import (
	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/transport"
)

func readTransport(r *reader) model {
	table := r.section("density", "log_density", "from", "log_from", "to", "log_to", "directions", "candidate")
	problem := transport.Problem{Settings: r.settings(r.domain(), r.time()), Length: table.hasDensity("from")}
	h := table.get("log_density").levelled(readPath(table, problem.Time), use{exponent: 1, shifts: []string{"log_normalizer"}})
	problem.LogDensity = r.function(h)
	for _, item := range table.get("directions").atMost(maxDirections, "directions").items() {
		problem.Directions = append(problem.Directions, r.function(item.levelled(item.expr(r.spaceTime()...), asDirection)))
	}
	if candidate := table.get("candidate"); candidate.given() && candidate.node.kind == listKind {
		for _, component := range candidate.vector(r.spaceTime()...) {
			problem.CandidateVelocity = append(problem.CandidateVelocity, r.function(component))
		}
	} else if candidate.given() {
		problem.Candidate = r.function(candidate.levelled(candidate.expr(r.spaceTime()...), asDirection))
	}
	return pose(&problem, &problem.Settings, transport.Solve, transport.Restore)
}

// readPath returns the log-density h: as given, or annealed from one density to
// another as (1 − s)·ln from + s·ln to, where s runs from 0 to 1 over the span.
func readPath(table value, span pde.Time) formula.Expr {
	r := table.r
	if !table.hasDensity("from") && !table.hasDensity("to") {
		return table.logDensity("density", r.spaceTime()...)
	}
	if name, entry := table.oneOf("density", "log_density"); name != "" {
		entry.refuse("give either %s or the ends of an annealed path, from and to, not both", name)
	}
	if span.End == span.Start {
		r.root.get("time").get("end").refuse("an annealed path needs an end after its start; for one frame, give outputs")
	}
	from, to := table.logDensity("from", r.coordinates...), table.logDensity("to", r.coordinates...)
	r.aliases["transport.log_density"] = r.aliases["transport.from"] + " and " + r.aliases["transport.to"]
	number := r.scope.Number
	s := r.scope.Variable("t").Sub(number(span.Start)).Div(number(span.End - span.Start))
	return number(1).Sub(s).Mul(from).Add(s.Mul(to))
}
