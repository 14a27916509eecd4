package flow

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
	"github.com/fempde/fempde/pde/internal/estimate"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

// A share of the mass is rare below the first of these, and not to be told from none below the second.
const rare, noticeable = 1e-2, 1e-9

// normalise integrates every target. It drops one that no mesh can hold.
func (e *elements) normalise() error {
	for t, target := range e.targets {
		if e.integrate(e.ctx, target, t) != nil {
			delete(e.targets, t)
		}
	}
	return e.ctx.Err()
}

// judge reads the frames that both runs have finished, and estimates their errors.
func (e *elements) judge(result *galerkin.Result, p precision, finished bool) (*attempt, error) {
	runs, reported := result.Frames[:], 1
	if e.Mesh.Fixed() {
		runs, reported = runs[:1], 0
	} else if e.Mesh.Degree == e.degrees()[0] {
		reported = 0
	}
	count, tolerance := min(len(runs[0]), len(runs[len(runs)-1])), e.Target()
	a := &attempt{precision: p, states: runs[reported][:count], report: &pde.Report{HasErrors: len(runs) > 1, Converged: finished, Unknowns: result.Unknowns}}
	a.report.Discretisation = fmt.Sprintf("continuous elements of degree %d on a fixed mesh", e.degrees()[0])
	if a.report.HasErrors {
		a.report.Discretisation = fmt.Sprintf("continuous elements of degree %d, checked by degree %d, on meshes that follow the density", e.degrees()[reported], e.degrees()[1-reported])
	}
	frames, apart := [2][]pde.Frame{make([]pde.Frame, count), make([]pde.Frame, count)}, make([]float64, count)
	read := func(f int) error {
		views := make([]view, len(runs))
		par.For(len(runs), 1, func(_, k, _ int) { views[k] = e.viewOf(runs[k][f]) })
		numbers, err := e.read(views, p.vacuum)
		if err == nil && len(runs) > 1 {
			apart[f] = e.compareFields(views, &numbers[reported])
			if e.Degenerate {
				e.sharpenDissipation(views, numbers)
			}
		}
		for k, qs := range numbers {
			frames[k][f] = pde.Frame{Time: e.frames[f], Quantities: qs}
		}
		return err
	}
	// Frames that share an observable's rule are read in order, so that it does not depend on which comes first.
	shares, firsts := slices.ContainsFunc(e.observed(), func(f pde.Func) bool { return !e.polynomial(f, tameDegree) }), []int{}
	for f := range count + 1 {
		if f == 0 || f == count || !shares || runs[0][f].U.Space.Mesh != runs[0][f-1].U.Space.Mesh {
			firsts = append(firsts, f)
		}
	}
	err := par.Each(len(firsts)-1, func(group int) (err error) {
		for f := firsts[group]; f < firsts[group+1] && err == nil; f++ {
			err = read(f)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	a.report.Frames = frames[reported]
	var start pde.Quantities
	if result.First != nil && e.Point == nil {
		first := view{State: result.First, Samples: result.First.Sample()}
		if e.close(&first) == nil {
			start = append(e.energyNumbers(first), e.discrepancyOf(first)...)
		}
	}
	e.scaleRates(a.report.Frames)
	if evolve.ScaleByRun(a.report.Frames, start, runScaled); count > 0 {
		e.readStart(a)
	}
	if !a.report.HasErrors || count == 0 {
		return a, nil
	}
	e.addCut(a, result)
	changes := estimate.Changes(a.report.Frames, frames[1-reported])
	if reported == 1 && e.regular {
		// Two degrees more, with tighter steps, leave about a tenth of a smooth solution's error.
		const left = 0.4
		for i := range changes {
			changes[i].Difference *= left
		}
	}
	estimate.Add(changes, tolerance, e.unresolved+p.inTime/10)
	for f, frame := range a.report.Frames {
		if e.sharpenKL(frame, frames[1-reported][f], runs[0][f]); frame.Time > e.Time.Start && !e.NumbersOnly && p.round == 0 && !e.Degenerate {
			// The fields are worth one more attempt, but never a failure.
			a.excess = max(a.excess, apart[f]/tolerance)
		}
	}
	for _, frame := range a.report.Frames {
		boundDecayRate(frame)
		for i := range frame.Quantities {
			estimate.ForgiveRoundOff(&frame.Quantities[i], tolerance)
		}
	}
	evolve.ForgiveRest(a.report.Frames, runScaled, tolerance)
	// What is rare is worth two more attempts, unless it is lost in the noise.
	e.excuseRare(a.report.Frames, [2]float64{noticeable, rare}[min(1, p.round/2)])
	a.report.Excuse(tolerance)
	_, excess := a.report.Worst(tolerance)
	a.excess = max(a.excess, excess)
	return a, nil
}

// addCut adds to each number's error what the ends of the meshes may have done to it.
func (e *elements) addCut(a *attempt, result *galerkin.Result) {
	const amplified = 0.05
	frames, tolerance := a.report.Frames, e.Target()
	last := result.Frames[0][len(frames)-1]
	mayLeak := (last.Leak > tolerance/10 || e.MeanField.breeds()) && e.mayStayAway(last)
	var handover func(pde.Func, float64) float64
	if result.Last[1] != nil {
		handover = e.handoverError(result.Last[1], a.vacuum*e.start.faintness)
	}
	for f, frame := range frames {
		cut, leak := result.Frames[1][f].Cut, result.Frames[0][f].Leak
		if !mayLeak && (leak > tolerance/10 || e.MeanField.breeds()) {
			leak = 0
		}
		if e.MeanField.breeds() && leak > 0 {
			// Births shrink the logarithm of what has leaked.
			leak = math.Pow(min(leak, 1), math.Exp(-e.MeanField.BirthDeath*e.diffusivity[1]*(frame.Time-e.Time.Start)))
		}
		// Runs that have once parted may agree again by chance, as two do that have left an unstable state on the same side.
		if parted := result.Frames[1][f].Parted; parted > amplified {
			cut, a.parted = cut+parted, true
		}
		observables := e.Observables
		for i := range frame.Quantities {
			q := &frame.Quantities[i]
			switch {
			case q.Role == pde.Diagnostic:
			case q.Group == pde.ExitRate:
				q.Error += (cut + leak) * max(q.Scale, 1/cmp.Or(frame.Time-e.Time.Start, e.end()-e.Time.Start, 1))
				if q.Excess(tolerance) < 1/noticeable && frames[len(frames)-1].Value(pde.Exited+"."+q.Name) > noticeable {
					a.cutExcess = max(a.cutExcess, q.Excess(tolerance))
				}
			case q.Path() == "kl" && result.First.Weight == nil && q.Scale > 0:
				// However small it is, it feels the whole of a misplaced mass.
				q.Error += (cut + leak) * max(q.Scale, q.Value/q.Scale)
			case e.Exits != nil && q.Group != "" && q.Group != pde.Exited:
				q.Error += min(1, result.Frames[1][f].Bias+leak/frame.Value("survival")) * q.Scale
			default:
				q.Error += (cut + leak) * q.Scale
			}
			if q.Group != pde.Observables {
				continue
			}
			if q.Error += leak * e.sizeInWells(observables[0].Func, frame.Time); a.states[f].Weight != nil {
				q.Error += handover(observables[0].Func, frame.Time)
			}
			// The errors of these so far are all from the cut.
			if observables = observables[1:]; q.Role == pde.Held && !(frame.Value("survival") < noticeable) && q.Scale > 0.01*frames[len(frames)-1].Quantities[i].Scale {
				a.cutExcess = max(a.cutExcess, q.Excess(tolerance))
			}
		}
		a.cutExcess = max(a.cutExcess, (cut+leak)/tolerance)
	}
}

// sharpenKL gives kl near equilibrium the error that goes with its own size, since the
// errors that the other numbers share change it only in proportion.
func (e *elements) sharpenKL(frame, other pde.Frame, state *galerkin.State) {
	for i := range frame.Quantities {
		if q := &frame.Quantities[i]; q.Path() == "kl" && state.Weight != nil && q.Value < 1e-2 {
			// The deviation from equilibrium was about a tenth when the form was changed.
			q.Error = min(q.Error, 2*math.Abs(q.Value-other.Value("kl"))+20*(state.Cut+e.Target())*q.Value+1e-20)
		}
	}
}

// mayStayAway reports whether mass that leaves a state's own region may find a well.
func (e *elements) mayStayAway(state *galerkin.State) bool {
	if e.Domain.Shape != nil || e.Exits != nil || e.wells() != nil {
		return true
	}
	m, peaks, box := state.U.Space.Mesh, state.Peaks(), emptyBox()
	level := e.Target() * slices.Max(peaks)
	for c, peak := range peaks {
		if peak > level {
			box.Include(m.Centroid(c))
		}
	}
	// A hole in the mesh may hold a well too.
	if _, pieces := m.Components(); pieces > 1 || m.Dim == 2 && m.NumVertices()-m.Edges().Len()+m.NumCells() != 1 {
		return true
	}
	for k := range 2 * m.Dim {
		if e.opensOut(e.ctx, box, k/2, k%2) {
			return true
		}
	}
	return false
}

// read returns the numbers of some states of one time.
func (e *elements) read(views []view, vacuum float64) ([]pde.Quantities, error) {
	numbers := make([]pde.Quantities, len(views))
	for k, v := range views {
		if err := e.close(&views[k]); err != nil {
			return nil, err
		}
		if e.Check != nil {
			if err := e.Check(v.heavy(), v.Time); err != nil {
				return nil, err
			}
		}
		numbers[k] = pde.Quantities{{Name: "mass", Value: floats.Dot(v.W, v.Samples.Density), Role: pde.Diagnostic}, {Name: "min_density", Value: e.least(v.State), Role: pde.Diagnostic}}
		if mass := &numbers[k][0]; e.Reaction != nil {
			mass.Role, mass.Scale = pde.Held, mass.Value
		} else if e.Exits != nil {
			survival := mass.Value
			mass.Value += floats.Sum(v.Exited)
			numbers[k] = append(numbers[k], e.exitNumbers(v.State, survival)...)
		}
	}
	for j := range e.Observables {
		means, err := e.observe(j, views, vacuum)
		if err != nil {
			return nil, err
		}
		for k, mean := range means {
			numbers[k] = append(numbers[k], mean)
		}
	}
	for k, v := range views {
		numbers[k] = slices.Concat(numbers[k], e.energyNumbers(v), e.discrepancyOf(v))
		density, peak := make([]float64, e.Probes.Len()), e.peakOf(v)
		if len(density) > 0 {
			v.State.Density(density, e.Probes, 0)
		}
		kept := v.kept()
		for i, rho := range density {
			numbers[k] = append(numbers[k], pde.Quantity{Group: pde.Probes, Name: "density", Index: []int{i}, Value: kept * max(0, rho), Scale: peak})
		}
		if e.Exact.LogDensity != nil {
			numbers[k] = append(numbers[k], e.exactDistance(v))
		}
	}
	return numbers, nil
}

// peakOf returns the largest density or, if there may be a pole, the largest outside the densest tenth of the mass.
func (e *elements) peakOf(v view) float64 {
	if !e.poles {
		return slices.Max(v.Peaks())
	}
	density, masses := slices.Clone(v.Samples.Density), make([]float64, len(v.W))
	for i, rho := range density {
		masses[i] = v.W[i] * math.Abs(rho)
	}
	stat.SortWeighted(density, masses)
	return stat.Quantile(0.9, stat.Empirical, density, masses)
}

// least returns the smallest density at a node. It is zero if the mesh has left out a part of the domain.
func (e *elements) least(state *galerkin.State) float64 {
	V := state.U.Space
	if !e.Mesh.Fixed() && (e.ground.Root == nil || state.Cut > 0 && state.Weight == nil) {
		return 0
	}
	density := slices.Clone(state.U.Values)
	if state.Weight != nil {
		floats.Mul(density, state.Weight.At(V.Nodes()))
		floats.AddScaled(density, -state.Weight.Floor, state.U.Values)
	}
	return max(0, slices.Min(density))
}

// viewOf samples a state. At a front its logarithm is singular, and gets a better rule.
func (f *Flow) viewOf(state *galerkin.State) view {
	if f.Degenerate {
		return view{State: state, Samples: state.SampleBy(min(fem.MaxOrder, 4*state.U.Space.Degree+4))}
	}
	return view{State: state, Samples: state.Sample()}
}

// heavy returns the points that hold mass.
func (v view) heavy() pde.Points {
	x := make(pde.Points, len(v.X))
	for i, rho := range v.Samples.Density {
		for k := 0; k < len(x) && rho*v.W[i] > trace; k++ {
			x[k] = append(x[k], v.X[k][i])
		}
	}
	return x
}

// kept returns the factor by which the density keeps its mass, once it is clipped at zero.
func (v view) kept() float64 {
	positive := make([]float64, len(v.W))
	simd.OpMax.Apply(positive, v.Samples.Density, []float64{0}, nil)
	return floats.Dot(v.W, v.Samples.Density) / floats.Dot(v.W, positive)
}

func (e *elements) discrepancyOf(v view) pde.Quantities {
	return e.discrepancy(v.X, floats.MulTo(make([]float64, len(v.W)), v.W, v.Samples.Density), v.Time)
}

// energyNumbers returns a frame's free energy and kl, with their rates.
func (e *elements) energyNumbers(v view) (qs pde.Quantities) {
	target := e.targetAt(v.Time)
	if target == nil && !e.ReportsEnergy && !e.MeanField.reportsFreeEnergy() {
		return nil
	}
	share := 1e-3 * e.Target()
	r, roughStart := e.energiesOf(v.State, v.Samples, share), v.Time == e.Time.Start && e.start.texture != smooth
	if e.MeanField.reportsFreeEnergy() {
		free, dissipation := e.meanFieldEnergies(v, share)
		qs, r.dissipation = append(qs, pde.Quantity{Name: "free_energy", Value: free}, pde.Quantity{Name: "dissipation", Value: dissipation}), dissipation/v.closure.Linear.Temperature
	} else if e.ReportsEnergy {
		qs = append(qs, pde.Quantity{Name: "free_energy", Value: r.free}, pde.Quantity{Name: "dissipation", Value: r.dissipation})
	}
	if target == nil {
		return qs
	}
	kl := pde.Quantity{Name: "kl", Value: r.divergence}
	if math.IsNaN(kl.Value) {
		density := make([]float64, len(v.W))
		evaluate(density, e.logTarget, v.X, v.Time)
		floats.AddConst(-target.logMass, density)
		simd.Exp(density, density)
		excess, err := target.renormalised(floats.Dot(v.W, density), e.tail)
		kl.Value, kl.Error = max(0, r.free+target.logMass+excess), err
	}
	if qs = append(qs, kl); kl.Value > max(1e-14, kl.Error) && !roughStart { // else its rate would be a ratio of errors
		rate := (r.dissipation - r.potentialRate + target.meanRate) / kl.Value
		qs = append(qs, pde.Quantity{Name: "decay_rate", Value: rate, Scale: math.Abs(rate), Role: pde.Estimated})
	}
	return qs
}

// exactDistance returns the L¹ distance from the exact density, scaled to the same mass.
func (e *elements) exactDistance(v view) pde.Quantity {
	o := v.U.Space.Operator(min(2*v.U.Space.Degree+8, 30))
	exact, density := make([]float64, len(o.W)), make([]float64, len(o.W))
	evaluate(exact, e.Exact.LogDensity, o.X, v.Time)
	v.State.Density(density, o.X, 0)
	return distanceFromExact(exact, density, o.W)
}

// compareFields adds the L¹ distance between two states to a frame's numbers, and to each probe's
// error a part of their largest difference in its cell. It returns about the largest error anywhere, over the peak.
func (e *elements) compareFields(views []view, numbers *pde.Quantities) (apart float64) {
	// Two degrees can agree at a point by chance. The higher then errs by about this share of their difference nearby.
	const nearby = 0.15
	V := views[1].U.Space
	q := V.Quadrature(2*V.Degree + 2)
	r, s, w := q.Reference()
	difference := make([]float64, len(r)*V.Mesh.NumCells())
	views[0].U.Space.Sampling(r, s).Add(difference, views[0].U.Values)
	floats.Scale(-1, difference)
	V.Sampling(r, s).Add(difference, views[1].U.Values)
	if views[1].Weight != nil {
		floats.Mul(difference, views[1].Weight.At(V.Operator(2*V.Degree+2).X))
	}
	distance, clipped, largest := 0.0, 1-views[1].kept(), make([]float64, V.Mesh.NumCells())
	for i, d := range difference {
		c := i / len(r)
		distance, largest[c] = distance+math.Abs(d)*w[i%len(r)]*V.Mesh.Measure(c)*float64(V.Mesh.Dim), max(largest[c], math.Abs(d))
	}
	locator := mesh.NewLocator(V.Mesh)
	for i := range *numbers {
		if q := &(*numbers)[i]; q.Group == pde.Probes {
			if c, _, _ := locator.Locate(e.Probes[0][q.Index[0]], e.Probes[V.Mesh.Dim-1][q.Index[0]]); c >= 0 {
				q.Error += nearby*largest[c] + clipped*q.Value
			}
		}
	}
	*numbers = append(*numbers, pde.Quantity{Name: "field_error", Value: distance + 2*clipped, Role: pde.Diagnostic})
	return nearby * slices.Max(largest) / slices.Max(views[1].Peaks())
}

// readStart excuses the frame of a start that is not smooth, which is then read from its formula.
func (e *elements) readStart(a *attempt) {
	if frame := &a.report.Frames[0]; frame.Time == e.Time.Start && e.start.texture != smooth {
		frame.Quantities = slices.DeleteFunc(frame.Quantities, func(q pde.Quantity) bool { return q.Path() == "dissipation" && e.start.texture == broken })
		for i := range frame.Quantities {
			if q := &frame.Quantities[i]; q.Role == pde.Held && q.Group != pde.Exited && q.Path() != "survival" {
				q.Role = pde.Estimated
			}
		}
	}
}

// conclude turns the best attempt into a solution.
func (e *elements) conclude(a *attempt) *solution {
	solution := &solution{flow: e.Flow, report: a.report, logStart: math.NaN(), frames: newPiecewise(&e.Flow, a.states, e.ground.Root)}
	if frame := &a.report.Frames[0]; frame.Time == e.Time.Start && a.report.HasErrors && e.start.texture != smooth {
		e.forQuadrature = func(k int) *mesh.Mesh {
			m := a.states[0].U.Space.Mesh
			for range k {
				m, _ = m.Bisect(slices.Repeat([]bool{true}, m.NumCells()))
			}
			return m
		}
		e.integrateStart(e.ctx, solution, frame)
		e.observeStart(e.ctx, frame)
	}
	nameMeans(a.report.Frames)
	e.annotate(solution)
	return solution
}

// boundDecayRate gives a frame's decay rate at least the error that it has from kl and any dissipation.
func boundDecayRate(frame pde.Frame) {
	kl, _ := frame.Find("kl")
	dissipation, _ := frame.Find("dissipation")
	if i := slices.IndexFunc(frame.Quantities, func(q pde.Quantity) bool { return q.Path() == "decay_rate" }); i >= 0 {
		rate := &frame.Quantities[i]
		rate.Error = max(rate.Error, (dissipation.Error+rate.Scale*kl.Error)/kl.Value)
	}
}
