package problems

import (
	"context"
	"slices"
	"strings"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
)

// equation says how to read one kind of problem. Its name is both the value of
// the key "equation" and the name of its table.
type equation struct {
	name string
	read func(r *reader) model
	// variables are the names, beyond x, y and t, that its formulas may vary in.
	variables func(*reader) []string
	// results and measures name what it may estimate for the whole run, and in a
	// frame beside the observables, probes and exact errors.
	results, measures string
}

func equations() []equation {
	return []equation{
		{name: "transport", read: readTransport,
			results: "action flow_matching_loss length", measures: "arc_length kinetic_energy log_normalizer transport_form"},
		{name: "inverse", read: readInverse, variables: channelNoises,
			results: "objective misfit action", measures: "coefficients fitted transport_form observability observability_spectrum visibility"},
		{name: "coulomb", read: readCoulomb, variables: always("dx", "dy"),
			results: "energy excess_energy multipliers robin_constant", measures: "singular_mass"},
		{name: "projected-langevin", read: readLangevin, variables: always(langevinVariables()...),
			results: "optimal_cost optimal_energy", measures: "cost energy kl projected_fisher decay_rate drift_error"},
		{name: "fokker-planck", read: readFokkerPlanck, variables: diffusionVariables, measures: "free_energy dissipation kl decay_rate ksd"},
		{name: "svgd", read: readSVGD, variables: withKernelVariables(median), measures: "free_energy dissipation kl decay_rate ksd"},
	}
}

// Quantities returns the names of the numbers that a solve may estimate, for the
// whole run and in each frame. They are paths without the indices of lists, such
// as "kinetic_energy" and "probes.velocity".
func (p *Problem) Quantities() (results, inFrames []string) {
	s, e := p.Settings(), p.reader.equation
	inFrames = strings.Fields(e.measures)
	results = strings.Fields(e.results)
	var exits []fokkerplanck.Exit
	if diffusion, ok := As[fokkerplanck.Problem](p); ok {
		exits = diffusion.Exits
	}
	if s.Steady != nil {
		results = append(results, "rates", "frequencies")
		inFrames = slices.DeleteFunc(inFrames, func(name string) bool { return !slices.Contains([]string{"free_energy", "cost", "energy"}, name) })
	}
	switch {
	case exits == nil:
	case s.Steady != nil:
		results, inFrames = append(results, "mean_exit_time"), append(inFrames, pde.Probes+".exit_time")
		for _, exit := range exits {
			results, inFrames = append(results, pde.ExitProbability+"."+exit.Name), append(inFrames, pde.Committors+"."+exit.Name)
		}
	default:
		inFrames = append(inFrames, "survival")
		for _, exit := range exits {
			inFrames = append(inFrames, pde.Exited+"."+exit.Name, pde.ExitRate+"."+exit.Name)
		}
	}
	for _, name := range p.reader.means {
		inFrames = append(inFrames, pde.MeanGroup+"."+name)
	}
	for _, observable := range s.Observables {
		inFrames = append(inFrames, pde.Observables+"."+observable.Name)
	}
	for _, field := range []string{"density", "velocity", "score"} {
		if s.Probes.Len() > 0 {
			inFrames = append(inFrames, pde.Probes+"."+field)
		}
		if field == "velocity" && s.Exact.Velocity != nil || field != "velocity" && s.Exact.LogDensity != nil {
			inFrames = append(inFrames, pde.ExactErrors+"."+field)
		}
	}
	return results, inFrames
}

// model is an equation's own Problem, with the functions that solve it.
type model interface {
	settings() *pde.Settings
	solve(ctx context.Context) (pde.Solution, error)
	restore(report *pde.Report, state pde.State) (pde.Solution, error)
}

// solutionPointer is an equation's own *Solution.
type solutionPointer interface {
	comparable
	pde.Solution
}

type typedModel[P any] struct {
	problem  *P
	shared   *pde.Settings
	solver   func(context.Context, P) (pde.Solution, error)
	restorer func(P, *pde.Report, pde.State) (pde.Solution, error)
}

// pose ties a problem, and the settings inside it, to its package's Solve and
// Restore.
func pose[P any, S solutionPointer](problem *P, settings *pde.Settings,
	solve func(context.Context, P) (S, error), restore func(P, *pde.Report, pde.State) (S, error),
) model {
	return typedModel[P]{
		problem: problem,
		shared:  settings,
		solver:  func(ctx context.Context, p P) (pde.Solution, error) { return widen(solve(ctx, p)) },
		restorer: func(p P, report *pde.Report, state pde.State) (pde.Solution, error) {
			return widen(restore(p, report, state))
		},
	}
}

// widen keeps a nil pointer from becoming an interface that is not nil.
func widen[S solutionPointer](solution S, err error) (pde.Solution, error) {
	var none S
	if solution == none {
		return nil, err
	}
	return solution, err
}

func (m typedModel[P]) settings() *pde.Settings { return m.shared }

func (m typedModel[P]) solve(ctx context.Context) (pde.Solution, error) {
	return m.solver(ctx, *m.problem)
}

func (m typedModel[P]) restore(report *pde.Report, state pde.State) (pde.Solution, error) {
	return m.restorer(*m.problem, report, state)
}

// As returns the problem in its equation's own terms, if that is P, as in
// As[transport.Problem](p). Changing it changes what p.Solve solves.
func As[P any](p *Problem) (*P, bool) {
	m, ok := p.model.(typedModel[P])
	return m.problem, ok
}

func always(names ...string) func(*reader) []string { return func(*reader) []string { return names } }

// variables returns the equation's own.
func (r *reader) variables() []string {
	if r.equation.variables == nil {
		return nil
	}
	return r.equation.variables(r)
}
