package problems

import (
	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/pde/svgd"
)

func readFokkerPlanck(r *reader) model {
	table := r.section("potential", "drift", "temperature", "noise", "mobility", "exits", "interaction", "birth_death", "conserve", "initial", "log_initial", "ksd")
	problem := fokkerplanck.Problem{Settings: r.dynamics(r.domain()), Mobility: table.get("mobility").matrix(), Means: r.readMeans(), BirthDeath: table.get("birth_death").numberOrZero()}
	variables := r.withMeans(r.spaceTime()...)
	if entry, axes := table.get("interaction"), differences()[:min(2, len(r.coordinates))]; entry.given() {
		problem.Interaction = r.functionOf(axes, entry.expr(r.withMeans(append(axes[:len(axes):len(axes)], "t")...)...))
	}
	for _, e := range table.get("conserve").atMost(maxConserved, "statistics").exprs(r.coordinates...) {
		problem.Conserve = append(problem.Conserve, r.function(e))
	}
	switch name, entry := table.oneOf("temperature", "noise"); name {
	case "noise":
		problem.Noise = entry.matrix()
	case "temperature":
		e := entry.expr(r.withMeans("t")...)
		if constant, ok := e.Constant(); ok && constant != 0 {
			problem.Temperature = constant
		} else {
			problem.Schedule = r.function(e)
		}
	default:
		problem.Temperature = 1
	}
	for _, entry := range table.get("exits").atMost(maxExits, "exits").entries() {
		problem.Exits = append(problem.Exits, fokkerplanck.Exit{Name: entry.node.name, Set: r.function(entry.expr(r.spaceTime()...))})
	}
	switch name, entry := table.oneOf("potential", "drift"); name {
	case "drift":
		problem.Drift = r.vectorFunc(entry.vector(variables...)...)
	case "potential":
		problem.Potential = r.function(entry.levelled(entry.expr(variables...), use{exponent: -1 / problem.Diffusivity(), shifts: []string{"free_energy"}}))
	default:
		entry.refuse("this key is missing: give a potential or a drift")
	}
	if _, initial := table.oneOf("initial", "log_initial"); initial.isTable() {
		problem.Point = initial.table("point").get("point").tuple(len(r.coordinates))
	} else if problem.Steady == nil || table.hasDensity("initial") {
		problem.LogInitial = r.function(table.levelledDensity("initial", r.spaceTime()...))
	}
	problem.KSD = readDiscrepancy(table)
	problem.Complete()
	return pose(&problem, &problem.Settings, fokkerplanck.Solve, fokkerplanck.Restore)
}

// median is the variable of a bandwidth rule.
const median = "median"

func readSVGD(r *reader) model {
	table := r.section("potential", "initial", "log_initial", "minorant", "kernel", "bandwidth", "langevin", "ksd")
	problem := svgd.Problem{Settings: r.dynamics(r.domain())}
	problem.Potential = r.function(steinPotential(table))
	if problem.Steady == nil || table.hasDensity("initial") {
		problem.LogInitial = r.function(table.levelledDensity("initial", r.spaceTime()...))
	}
	if entry := table.get("minorant"); entry.given() {
		minorant := entry.expr(r.spaceTime()...)
		entry.noteRounding(minorant, asPotential)
		problem.Minorant = r.function(minorant)
	}
	problem.Kernel, problem.Profile = readKernel(table)
	problem.KSD, problem.Langevin = readDiscrepancy(table), table.get("langevin").numberOrZero()
	// The local equation's particles read the bandwidth too.
	if entry := table.get("bandwidth"); entry.given() {
		rule := entry.expr("t", median)
		if width, constant := rule.Constant(); constant && !(width > 0) {
			entry.refuse("%g is zero or negative: give a positive number", width)
		}
		problem.Bandwidth = r.bandwidth(rule)
	}
	problem.Complete()
	return pose(&problem, &problem.Settings, svgd.Solve, svgd.Restore)
}

// steinPotential reads V. In the weighted equation its constant sets the pace, and has to stay.
func steinPotential(table value) formula.Expr {
	entry := table.get("potential")
	potential := entry.expr(table.r.spaceTime()...)
	if table.get("minorant").given() {
		entry.noteRounding(potential, asPotential)
		return table.r.steepened(potential, asPotential)
	}
	return entry.levelled(potential, use{exponent: -1, shifts: []string{"free_energy"}})
}

func (r *reader) bandwidth(rule formula.Expr) svgd.Bandwidth {
	f := r.functionOf([]string{median}, rule)
	return svgd.Bandwidth{UsesMedian: rule.Uses(median), Steady: !rule.Uses("t"), Formula: f, At: func(t, median float64) float64 {
		var width [1]float64
		f(width[:], pde.Points{{median}}, t)
		return width[0]
	}}
}
