package problems

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/internal/missed"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// A table may stand for a function that is known everywhere. Its distance from that function, and the mass
// beyond its box, are then errors of the solve.

// RoughTables is the limit of a [*pde.ToleranceError] that finer tables would mend.
const RoughTables = "it comes from the tables of sampled functions: sample them more finely"

// cut is the range of a variable that the tables which cut the domain have in common.
type cut struct {
	lo, hi float64
	// key is that of one of them.
	key string
}

// noteCut records the box of a table that cuts the domain.
func (r *reader) noteCut(entry value, axes []formula.Axis) {
	for _, axis := range axes {
		if axis.Variable != "x" && axis.Variable != "y" {
			continue
		}
		own, known := r.cuts[axis.Variable]
		if !known {
			own = cut{math.Inf(-1), math.Inf(1), entry.key}
		}
		if r.cuts[axis.Variable] = (cut{max(own.lo, axis.Lo), min(own.hi, axis.Hi), own.key}); !(max(own.lo, axis.Lo) < min(own.hi, axis.Hi)) {
			entry.refuse("its range of %s does not meet that of %s", axis.Variable, own.key)
		}
	}
}

// cutBox returns the box of a domain, with the tables' ends in place of infinite ones.
func (r *reader) cutBox(domain pde.Domain) mesh.Box {
	box := domain.Box()
	for k := range min(domain.Dim, 2) {
		if own, is := r.cuts["xy"[k:k+1]]; is {
			if math.IsInf(box.Min[k], 0) {
				box.Min[k] = own.lo
			}
			if math.IsInf(box.Max[k], 0) {
				box.Max[k] = own.hi
			}
		}
	}
	return box
}

// wallFree reports whether the equation needs the whole space, so that tables must be continued beyond their boxes.
func (r *reader) wallFree() bool {
	if r.equation.name != "svgd" {
		return r.equation.name == "projected-langevin"
	}
	kernel := r.root.get("svgd").get("kernel")
	return kernel.given() && kernel.node.text != "local"
}

// defineContinued defines a table that keeps, beyond its box, the value at its edge.
func (r *reader) defineContinued(name string, axes []formula.Axis, values []float64) error {
	var nearest []string
	for _, axis := range axes {
		nearest = append(nearest, fmt.Sprintf("min(max(%s, %v), %v)", axis.Variable, axis.Lo, axis.Hi))
	}
	table := "table_of_" + name
	return cmp.Or(r.scope.DefineGrid(table, axes, values), r.scope.Define(name, table+"("+strings.Join(nearest, ", ")+")"))
}

// steepened returns a potential or a log-density whose density falls fast beyond the box of the tables that it reads.
func (r *reader) steepened(e formula.Expr, u use) formula.Expr {
	if r.err != nil || len(r.cuts) == 0 || !r.wallFree() || !e.HasGrid() {
		return e
	}
	for _, name := range slices.Sorted(maps.Keys(r.cuts)) {
		if own := r.cuts[name]; e.Uses(name) {
			const steepness = 20 // over the box's width
			beyond, _ := r.scope.Parse(fmt.Sprintf("%v*max(0, %s - (%v), (%v) - %[2]s)", steepness/(own.hi-own.lo), name, own.hi, own.lo))
			e = e.Sub(beyond.Mul(beyond).Add(beyond).Mul(r.scope.Number(1 / u.exponent)))
		}
	}
	return e
}

// Domain returns the domain as it was posed. That of [Problem.Settings] ends at the box of any table that cuts it.
func (p *Problem) Domain() pde.Domain {
	if p.reader.posed.Dim > 0 {
		return p.reader.posed
	}
	return p.Settings().Domain
}

// quantitiesOf returns the numbers of a report that have errors, to be changed, by their frames and paths.
func quantitiesOf(report *pde.Report) map[string]*pde.Quantity {
	all := map[string]*pde.Quantity{}
	for k, frame := range append([]pde.Frame{{Quantities: report.Results}}, report.Frames...) {
		for i, q := range frame.Quantities {
			if q.Role != pde.Diagnostic {
				all[fmt.Sprint(k, q.Path())] = &frame.Quantities[i]
			}
		}
	}
	return all
}

// allowForTables adds to a solution's errors those of its tables. It returns the error of the solve, which was err.
func (p *Problem) allowForTables(ctx context.Context, solution pde.Solution, err error) error {
	report, target := solution.Report(), p.Settings().Target()
	if refusal := p.allowForCuts(ctx, solution); refusal != nil {
		return refusal
	}
	if err != nil || !report.HasErrors {
		return err
	} else if err := report.Judge(target, "part of it is the mass beyond the box of a table: widen the box"); err != nil || !p.reader.checked {
		return err
	}
	from := p.reader.origin
	from.coarse = true
	twin, err := build(p.Name, from, p.options)
	if err != nil {
		return err
	}
	settings := twin.Settings()
	settings.Tolerance, settings.Mesh, settings.Progress, settings.NumbersOnly = p.Settings().Tolerance, p.Settings().Mesh, p.Settings().Progress, true
	other, err := twin.solveOnce(ctx)
	if _, err := missed.Tolerance(other, err); ctx.Err() != nil && !pde.OutOfTime(ctx) {
		return ctx.Err()
	} else if err != nil {
		report.Converged = false
		return &pde.ToleranceError{Limit: fmt.Sprintf("the error of the tables is unknown, since the solve with their coarse twins failed: %v", err)}
	}
	coarse := quantitiesOf(other.Report())
	for path, q := range quantitiesOf(report) {
		// What the two solves' own errors explain is far more than the fine tables add.
		if twin := coarse[path]; twin == nil {
			q.Error += q.Scale
		} else {
			q.Error += max(0, math.Abs(q.Value-twin.Value)-q.Error-min(twin.Error, target*q.Scale))
		}
	}
	return report.Judge(target, RoughTables)
}

// allowForCuts adds the mass beyond the tables' box to the errors, and refuses the box if that is too much.
func (p *Problem) allowForCuts(ctx context.Context, solution pde.Solution) error {
	const share = 0.5
	s, posed := p.Settings(), p.Domain().Box()
	box := p.reader.cutBox(p.Domain())
	for axis := 0; axis < s.Domain.Dim && s.Domain.Dim <= 2; axis++ {
		for side, end := range [2]float64{box.Min[axis], box.Max[axis]} {
			if end == [2]float64{posed.Min[axis], posed.Max[axis]}[side] {
				continue
			}
			lost, largest := beyond{problem: p, solution: solution, box: box, axis: axis, side: side}, 0.0
			for _, frame := range solution.Report().Frames {
				mass, err := lost.allowIn(ctx, frame)
				if err != nil {
					return err
				}
				if largest = max(largest, mass); mass > share*s.Target() {
					name := p.Coordinates[axis]
					return pde.Refuse(p.reader.cuts[name].key, "at t = %g, what lies beyond %s = %g, where its box ends, would change the results by about %.1g: widen the box",
						frame.Time, name, end, mass)
				}
			}
			for i := range solution.Report().Results {
				solution.Report().Results[i].Error += largest * solution.Report().Results[i].Scale
			}
		}
	}
	return nil
}

// beyond is the space past one side of the tables' box.
type beyond struct {
	problem    *Problem
	solution   pde.Solution
	box        mesh.Box
	axis, side int
}

// allowIn adds what lies there to a frame's errors, and returns the largest relative one. The density is taken
// to fall on as it does toward the side.
func (b beyond) allowIn(ctx context.Context, frame pde.Frame) (largest float64, err error) {
	const depth, longest = 0.05, 2
	s, n, length := b.problem.Settings(), 1, 1.0
	if s.Domain.Dim == 2 {
		n = 200
	}
	x, width := pde.NewPoints(s.Domain.Dim, 2*n), b.box.Max[b.axis]-b.box.Min[b.axis]
	for i := range 2 * n {
		inset := max(1e-9, depth*float64(i/n))
		if x[b.axis][i] = b.box.Min[b.axis] + width*math.Abs(float64(b.side)-inset); len(x) == 2 {
			// An axis that no table has is looked at as far as this one.
			other := 1 - b.axis
			lo, hi := b.box.Min[other], b.box.Max[other]
			if !scalar.Finite(hi - lo) {
				lo, hi = max(lo, min(hi, b.box.Max[b.axis])-width), min(hi, max(lo, b.box.Min[b.axis])+width)
			}
			x[other][i], length = lo+(float64(i%n)+0.5)/float64(n)*(hi-lo), (hi-lo)/float64(n)
		}
	}
	values, err := pde.Density(ctx, b.solution, x, frame.Time)
	if err != nil {
		return 0, err
	}
	density := values.Field("density")
	integral := func(f pde.Func) float64 {
		weights, sums := slices.Repeat([]float64{1}, 2*n), [2]float64{}
		if f != nil && f.Means() == nil {
			f(weights, x, frame.Time)
		}
		for i, rho := range density {
			if part := math.Abs(weights[i]) * rho; part > 0 && scalar.Finite(part) {
				sums[i/n] += part * length
			}
		}
		return sums[0] * depth * width / max(1.0/longest, math.Log((sums[1]+1e-300)/(sums[0]+1e-300)))
	}
	mass := integral(nil)
	for i := range frame.Quantities {
		q := &frame.Quantities[i]
		lost := mass * q.Scale
		if k := slices.IndexFunc(s.Observables, func(o pde.Observable) bool { return o.Name == q.Name }); q.Group == pde.Observables && k >= 0 {
			lost += integral(s.Observables[k].Func)
		}
		if q.Error += lost; q.Role == pde.Held && q.Scale > 0 {
			largest = max(largest, lost/q.Scale)
		}
	}
	return max(mass, largest), nil
}
