package coulomb_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
)

const observed = "observables.f"

func observing(p coulomb.Problem, f coulomb.Function) coulomb.Problem {
	p.Probes, p.Observables = nil, []pde.Observable{{Name: "f", Func: f.Value}}
	return p
}

// Each pit reaches well below the gap of the gas without it, which is known in closed form.
func TestNarrowPitsDrawCharge(t *testing.T) {
	for name, c := range map[string]struct {
		potential string
		dim       int
	}{
		"narrow":        {"x^2 - 2*exp(-((x - 1.7)/1e-6)^2)", 1},
		"deep and far":  {"x^2 - 96*exp(-((x + 10)/1e-3)^2)", 1},
		"high power":    {"x^2 - 0.5*cos((x - 1.6)/4)^400000000", 1},
		"kinked":        {"min(x^2, 1e3*abs(x - 2) + 2.5)", 1},
		"window":        {"x^2 - 1.5*(abs(x - 1.8) < 1e-4)", 1},
		"beside a disc": {"x^2 + y^2 - exp(-((x - 1.5)^2 + (y - 0.4)^2)/1e-5)", 2},
	} {
		t.Run(name, func(t *testing.T) {
			p, free := observing(gas(pde.Line(), onLine("0")), onLine("abs(x) > 1.5")), semicircleEnergy
			if c.dim == 2 {
				p, free = observing(gas(pde.Plane(), inPlane("%s", c.potential)), inPlane("x > 1.4")), 0.75
			} else {
				p.Potential = onLine("%s", c.potential)
			}
			p.Tolerance = 1e-3
			s := solve(t, p)
			if charge, energy := find(s, observed).Value, find(s, "energy").Value; !(charge > 1e-3 && energy < free-1e-4) {
				t.Errorf("the pit holds %g, and the energy is %g", charge, energy)
			}
		})
	}
}

// A radial gas has the mass rV′/2 within r, levelled by isotonic regression in ln r. These
// values are from that, on 140,000 radii.
func TestNarrowPitInTheHoleOfARing(t *testing.T) {
	p := gas(pde.Plane(), inPlane("x^2 + y^2 - log(x^2 + y^2 + 0.01) - 4.5*exp(-(x^2 + y^2)/1e-5)"))
	p.Tolerance = 1e-4
	numbers{"energy": 0.8343978479, moment: 1.440125842}.check(t, solve(t, p), p.Tolerance)
}

func TestNarrowObservables(t *testing.T) {
	line, plane := gas(pde.Line(), onLine("x^2")), gas(pde.Plane(), inPlane("x^2 + y^2"))
	rare := observing(line, onLine("x > 1.4142"))
	rare.Tolerance, plane.Tolerance = 0.1, 1e-4
	angle := math.Acos(1.4142 / math.Sqrt2)
	checkLaws(t,
		law{"bump", observing(line, onLine("exp(-((x - 0.37)/1e-5)^2)")), numbers{observed: 1e-5 * math.Sqrt((2-0.37*0.37)/math.Pi)}},
		law{"spot", observing(plane, inPlane("1e8*exp(-((x - 0.37)^2 + (y + 0.2)^2)/1e-8)")), numbers{observed: 1}},
		law{"beside the edge", rare, numbers{observed: (angle - math.Sin(2*angle)/2) / math.Pi}},
		law{"beyond the edge", observing(line, onLine("x > 1.42")), numbers{observed: 0}},
		law{"pole in a hole", observing(gas(pde.Plane(), inPlane("x^2 + y^2 - log(x^2 + y^2)")), inPlane("1/(x^2 + y^2)")), numbers{observed: math.Ln2}},
	)
	long(t)
	checkLaws(t, law{"strip", observing(plane, inPlane("1e3*exp(-((x - 0.3)/1e-3)^2)")), numbers{observed: 2 * math.Sqrt(0.91/math.Pi)}})
}

func TestInfiniteExpectationsAreRefused(t *testing.T) {
	for i, p := range []coulomb.Problem{
		observing(gas(pde.Line(), onLine("x^2")), onLine("1/abs(x - 0.3)")),
		observing(gas(pde.Within(mesh.Interval{Max: 9}), onLine("x")), onLine("1/sqrt(x)")),
		observing(gas(pde.Plane(), inPlane("x^2 + y^2")), inPlane("1/((x - 0.2)^2 + y^2)")),
	} {
		_, err := coulomb.Solve(t.Context(), p)
		if refusal, ok := errors.AsType[*pde.InputError](err); !ok || refusal.Key != observed || !strings.Contains(refusal.Cause, "infinite") {
			t.Errorf("case %d: got %v", i, err)
		}
	}
}

// A pair function that no mesh resolves may not pass for absent.
func TestWhatCannotBeResolvedIsNotConverged(t *testing.T) {
	long(t)
	s, err := coulomb.Solve(t.Context(), gas(pde.Line(), onLine("x^2"), coulomb.Constraint{Pair: onLine("exp(-(x/1e-9)^2)"), Relation: coulomb.AtMost, Bound: 5e-10}))
	if _, ok := errors.AsType[*pde.ToleranceError](err); !ok || s == nil || find(s, "energy").Error < 0.1 {
		t.Errorf("got %v", err)
	}
}

func TestOnlyGoFunctionsAreUnaudited(t *testing.T) {
	unaudited := func(p coulomb.Problem) bool {
		return slices.ContainsFunc(solve(t, p).Report().Notes, func(note string) bool { return strings.HasPrefix(note, "Not audited") })
	}
	if !unaudited(wigner()) || unaudited(observing(gas(pde.Line(), onLine("x^2")), onLine("x"))) {
		t.Error("the note is missing, or given for formulas")
	}
}

// expiring is a context whose deadline passes when it is told to.
type expiring struct{ context.Context }

func (c expiring) Err() error {
	if c.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func (expiring) Value(any) any { return nil }

func TestDeadlineGivesTheBestSoFar(t *testing.T) {
	past, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	if s, err := coulomb.Solve(past, wigner()); s != nil || err == nil || !strings.Contains(err.Error(), pde.TimeLimit) {
		t.Errorf("with no time at all: %v", err)
	}
	ctx, expire := context.WithCancel(t.Context())
	defer expire()
	p, refinements := ginibre(), 0
	p.Tolerance, p.Progress = 1e-10, func(stage string, _ float64) {
		if stage == "refining" {
			if refinements++; refinements == 3 {
				expire()
			}
		}
	}
	s, err := coulomb.Solve(expiring{ctx}, p)
	if s == nil || err == nil || !strings.Contains(err.Error(), pde.TimeLimit) {
		t.Fatalf("got %v", err)
	}
	if q := find(s, "energy"); s.Report().Converged || !(math.Abs(q.Value-0.75) <= 3*q.Error) {
		t.Errorf("the energy is %g ± %g", q.Value, q.Error)
	}
}
