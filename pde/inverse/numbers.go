package inverse

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/transport"
)

// number is a reported quantity with its natural size, which stands in for its
// scale if it turns out to be zero by symmetry.
type number struct {
	pde.Quantity
	unit float64
}

// reading is every number of one optimum: the results, and then each frame's.
type reading struct {
	lists [][]number
	// published is the path in the user's own terms, and frames its velocities.
	published path
	frames    *transport.Solution
	// unseen is the largest share of a frame's mass that the mesh's rule misses.
	// A jump in the log-density can hide from both levels, beside a cell's side.
	unseen float64
	// singular names, for each frame, an observable whose own cubature has missed the tolerance.
	singular []string
}

// frameShare is the part of the tolerance that the frames' own solves may take.
const frameShare = 0.1

// transportProblem returns the problem of finding the velocities of a path.
func (r *run) transportProblem(x path) transport.Problem {
	p := &r.Problem
	at := x.remembered()
	problem := transport.Problem{Settings: p.Settings, FramesOnly: true}
	problem.Tolerance, problem.Progress, problem.Time.Step = max(frameShare*p.Target(), pde.MinTolerance), nil, 0
	problem.Observables = nil
	problem.LogDensity = func(h []float64, points pde.Points, t float64) {
		a, _ := at(t)
		x.family.logDensity(h, nil, a, points)
	}
	problem.Path = func(h, xi []float64, points pde.Points, t float64) {
		a, rate := at(t)
		x.family.logDensity(h, nil, a, points)
		x.family.direction(xi, rate, points)
	}
	if p.hasScore() {
		problem.Score = func(score [][]float64, points pde.Points, t float64) {
			a, _ := at(t)
			x.family.logDensity(make([]float64, points.Len()), score, a, points)
		}
	}
	problem.Directions = valuesOf(p.Basis)
	if r.detailed {
		// The path is no formula, so only these cells tell of the narrow features of its terms.
		problem.Domain = pde.Within(r.root)
	}
	if p.Mesh.Fixed() {
		problem.Mesh.Degree = cmp.Or(p.Mesh.Degree, fixedDegree)
	}
	if f, ok := x.family.(*ambient); ok {
		// The log-density has kinks between its cells, so they are kept.
		problem.Domain, problem.Mesh = pde.Within(f.space.Mesh), pde.Resolution{}
		if p.Mesh.Fixed() || p.Domain.Dim == 2 {
			problem.Mesh = pde.Resolution{Degree: min(f.space.Degree+1, fem.MaxDegree), Refine: new(0)}
		}
	}
	return problem
}

// read finds an optimum's numbers. Those that need a velocity come from
// solving the transport problem of its path.
func (r *run) read(ctx context.Context, o *optimum, numbersOnly bool) (*reading, error) {
	n := &reading{published: o.path, lists: make([][]number, 1+len(r.Data)), singular: make([]string, len(r.Data))}
	if b, ok := o.family.(*basis); ok {
		n.published = o.mapped(b.plain(), b.toUser)
	}
	problem := r.transportProblem(n.published)
	problem.NumbersOnly = numbersOnly
	var err error
	if n.frames, err = transport.Solve(ctx, problem); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if n.frames == nil {
		if refusal, ok := errors.AsType[*pde.InputError](err); ok && refusal.Key == "transport.log_density" {
			return nil, &pde.ToleranceError{Limit: "the recovered path has no velocity: " + refusal.Cause}
		}
		return nil, err
	}
	n.lists[0] = []number{
		{Quantity: pde.Quantity{Name: "objective", Value: o.objective, Scale: max(o.objective, o.misfitScale(), r.Lambda*o.actionScale()/2)}},
		{Quantity: pde.Quantity{Name: "misfit", Value: o.misfit, Scale: o.misfitScale()}},
		{Quantity: pde.Quantity{Name: "action", Value: o.action, Scale: o.actionScale()}},
	}
	var gradients *slopes
	if r.ambient() {
		gradients = r.newSlopes(ctx, o.scheme)
	}
	err = par.Each(len(r.Data), func(k int) error {
		solved := slices.Clone(n.frames.Report().Frames[k].Quantities)
		at := slices.IndexFunc(solved, func(q pde.Quantity) bool { return q.Name == "log_normalizer" })
		f := frame{o, r.Data[k].Time, solved[at]}
		for i, observable := range r.Observables {
			q, err := f.expect(ctx, observable)
			if err != nil {
				return err
			}
			if q.Error-math.Abs(q.Value)*f.logMass.Error > r.Target()*q.Scale {
				n.singular[k] = "the observable " + q.Name
			}
			solved = slices.Insert(solved, at+1+i, q)
		}
		// The visibility comes last, since one level may have it and the other not.
		if n.lists[1+k] = r.frameNumbers(o, k, solved); gradients != nil {
			n.lists[1+k] = append(n.lists[1+k], gradients.visibility(o.family, o.frame(f.time))...)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, frame := range n.frames.Report().Frames {
		rule := o.scheme.sensors
		logMass := rule.normalise(rule.table.logDensity(o.frame(frame.Time)))
		n.unseen = max(n.unseen, math.Abs(logMass-frame.Value("log_normalizer")))
	}
	n.scaleCoefficients(len(r.Basis))
	return n, nil
}

// scaleCoefficients gives each coefficient its largest size in the run. They
// come first in each frame.
func (n *reading) scaleCoefficients(count int) {
	for i := range count {
		largest := 0.0
		for _, list := range n.lists[1:] {
			largest = max(largest, math.Abs(list[i].Value))
		}
		for _, list := range n.lists[1:] {
			list[i].Scale = largest
		}
	}
}

func (r *run) frameNumbers(o *optimum, k int, solved pde.Quantities) (numbers []number) {
	t := r.Data[k].Time
	v := o.scheme.sensors.view(o.frame(t))
	var seen *observability
	if b, ok := o.family.(*basis); ok {
		seen = b.observe(v)
		left := b.toUser(path{b, o.line, o.left}.frame(t))
		for i, a := range b.toUser(o.frame(t)) {
			q := pde.Quantity{Name: "coefficients", Index: []int{i}, Value: a, Error: 2 * math.Abs(left[i])}
			numbers = append(numbers, number{q, 1 / seen.spreads[i]})
		}
	}
	for j, value := range v.fitted {
		numbers = append(numbers, number{Quantity: pde.Quantity{Name: "fitted", Index: []int{j}, Value: value, Scale: meanSize(v.features[j], v.mass)}})
	}
	for _, q := range solved {
		// These solves have tolerance to spare, and a margin costs nothing.
		q.Error *= 3
		switch {
		case q.Group == "" && !slices.Contains([]string{"mass", "min_density", "transport_form"}, q.Name):
		case q.Group == pde.Probes && q.Name == "velocity":
			// The two sides of an observation may cancel, as they do by symmetry.
			if side := o.speedBeside(t); q.Scale < r.Target()*side {
				q.Scale = side
			}
			numbers = append(numbers, number{q, math.Sqrt(o.actionScale() / r.span())})
		default:
			numbers = append(numbers, number{Quantity: q})
		}
	}
	if seen != nil {
		numbers = slices.Concat(numbers, seen.numbers(), seen.visibility(solved))
	}
	if r.hasScore() && (r.Probes.Len() > 0 || r.ExactScore != nil) {
		numbers = append(numbers, r.scoreNumbers(o.family, o.frame(t), t, v)...)
	}
	return numbers
}

// speedBeside returns the larger root mean square speed on the two sides of a break.
func (it *iterate) speedBeside(t float64) float64 {
	after, _ := it.scheme.within(it.line, it.line.node(t)/it.line.degree)
	return math.Sqrt(slices.Max(it.energies[max(after-1, 0):min(after+1, len(it.energies))]))
}

// scoreNumbers returns the score at the probes, and its error in L²(ρ) if the truth is known.
func (r *run) scoreNumbers(f family, a []float64, t float64, v *view) (numbers []number) {
	scoreAt := func(x pde.Points) pde.Points {
		score := pde.NewPoints(r.Domain.Dim, x.Len())
		if x.Len() > 0 {
			f.logDensity(make([]float64, x.Len()), score, a, x)
		}
		return score
	}
	everywhere, probed := scoreAt(v.x), scoreAt(r.Probes)
	typical := rootMeanSquare(everywhere, v.mass)
	for i := range probed.Len() {
		score := probed.At(i)
		for k, value := range score {
			q := pde.Quantity{Group: pde.Probes, Name: "score", Index: []int{i, k}, Value: value, Scale: max(typical, floats.Norm(score, 2))}
			if !scalar.Finite(q.Scale) {
				q.Role = pde.Diagnostic
			}
			numbers = append(numbers, number{q, 1 / r.width})
		}
	}
	if r.ExactScore != nil {
		exact := pde.NewPoints(r.Domain.Dim, v.x.Len())
		r.ExactScore(exact, v.x, t)
		for k := range exact {
			floats.Sub(exact[k], everywhere[k])
		}
		numbers = append(numbers, number{Quantity: pde.Quantity{Group: pde.ExactErrors, Name: "score", Value: rootMeanSquare(exact, v.mass), Role: pde.Diagnostic}})
	}
	return numbers
}
