package flow

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

// view is a state with its values at the points of a rule.
type view struct {
	*galerkin.State
	*galerkin.Samples
	// closure is nil without a mean field.
	closure *galerkin.Closure
}

// observe returns an observable's mean under each of some states, which have one time and one mesh.
// The last is the most accurate, and vacuum is the density that they do not follow.
func (e *elements) observe(k int, views []view, vacuum float64) ([]pde.Quantity, error) {
	o, best := e.Observables[k], views[len(views)-1]
	if e.MeanField.varies(k) && len(views) > 1 {
		// Each state has a function of its own.
		first, err := e.observe(k, views[:1], vacuum)
		second, failure := e.observe(k, views[1:], vacuum)
		return append(first, second...), cmp.Or(err, failure)
	} else if e.MeanField.varies(k) {
		o = e.seenBy(best).Observables[k]
	}
	means := make([]pde.Quantity, len(views))
	largest := 0.0
	for j, v := range views {
		values := make([]float64, len(v.W))
		evaluate(values, o.Func, v.X, v.Time)
		means[j] = pde.Quantity{Group: pde.Observables, Name: o.Name}
		for i, f := range values {
			if mass := v.W[i] * v.Samples.Density[i]; scalar.Finite(f) {
				means[j].Value, means[j].Scale, largest = means[j].Value+mass*f, means[j].Scale+math.Abs(mass*f), max(largest, math.Abs(f))
			} else if math.IsNaN(f) && mass > trace {
				return nil, Defined(pde.Observables+"."+o.Name, o.Func, v.X.Slice(i, i+1), v.Time)
			}
		}
		means[j].Error = v.fringeError(values)
	}
	if e.polynomial(o.Func, tameDegree) {
		return means, nil
	}
	box, peaks := best.U.Space.Mesh.Bounds(), best.Peaks()
	lo, hi := o.Func.Bounds(box.Min[:], box.Max[:], best.Time, best.Time)
	if scalar.Finite(hi - lo) {
		largest = max(-lo, hi)
	}
	// Any noise, and what lies beyond the mesh, may fall where a bounded function is largest.
	unseen, mass := 0.0, 1.0
	if e.Exits != nil || e.Reaction != nil {
		mass = floats.Dot(best.W, best.Samples.Density)
	}
	if bound := e.boundOf(o.Func, best.Time); bound < math.Inf(1) && !e.Mesh.Fixed() {
		unseen = vacuum * bound * mass
	}
	rule, err := e.ruleFor(k, o.Func, best, peaks, max(means[len(means)-1].Scale, 1e-6*largest*mass))
	if err != nil {
		return nil, err
	}
	for j, v := range views {
		values := make([]float64, len(rule.Weights))
		v.U.Space.Sampling(rule.R, rule.S).Add(values, v.U.Values)
		q := &means[j]
		q.Value, q.Error = floats.Dot(values, rule.Weights), q.Error+rule.unresolved*q.Scale
		for c, cell := range rule.Cells {
			q.Error += cell.Error * floats.Norm(values[c*len(rule.R):][:len(rule.R)], math.Inf(1))
		}
		if q.Scale = max(q.Scale, math.Abs(q.Value)); lo >= 0 || hi <= 0 {
			q.Value = min(max(q.Value, lo*mass), hi*mass)
			q.Scale = math.Abs(q.Value)
		}
		q.Error += unseen
	}
	return means, nil
}

// fringeError returns what the cut may have done to the mean of a function, which has the given values.
func (v view) fringeError(values []float64) float64 {
	// What has felt the cut earlier was moved by about a cell, in which the function changes by a share of its size at the fringe.
	const moved = 0.3
	part, fringe := 0.0, 1e-300
	for i := 0; i < len(values) && v.Vacuum != nil; i++ {
		if felt := v.Vacuum[i/v.PerCell] * math.Abs(v.W[i]*v.Samples.Density[i]); scalar.Finite(values[i]) {
			part, fringe = part+felt*math.Abs(values[i]), fringe+felt
		}
	}
	if len(v.Exited) > 0 {
		return part * (1 + moved*v.Bias*floats.Dot(v.W, v.Samples.Density)/fringe)
	}
	return part * (1 + moved*v.Cut/fringe)
}

// sizeInWells returns the largest size of a function at the places to which mass may leak, or 0 if those are not known.
func (e *elements) sizeInWells(f pde.Func, t float64) (size float64) {
	wells, value := e.wells(), make([]float64, 1)
	for i := 0; i < len(wells) && len(wells) > 1; i++ {
		if f(value, pde.PointsOf(wells[i][:e.Domain.Dim]), t); scalar.Finite(value[0]) {
			size = max(size, math.Abs(value[0]))
		}
	}
	return size
}

// boundOf returns the largest size of a formula anywhere, or +Inf if it grows on without end.
func (s *solver) boundOf(f pde.Func, t float64) float64 {
	size := func(share float64) float64 {
		all := s.space.Box
		for k := 0; k < s.Domain.Dim && !s.Domain.Bounded(); k++ {
			all.Min[k], all.Max[k] = max(all.Min[k], -share*audit.Farthest), min(all.Max[k], share*audit.Farthest)
		}
		lo, hi := f.Bounds(all.Min[:], all.Max[:], t, t)
		return max(-lo, hi)
	}
	if whole := size(1); whole <= 1.01*size(1e-6) {
		return whole
	}
	return math.Inf(1)
}

// rule integrates one observable on one mesh. It serves while the density stays below peaks
// in each cell, and the observable's mean size above scale.
type rule struct {
	*fem.Product
	peaks             []float64
	scale, unresolved float64
}

type ruleKey struct {
	observable int
	mesh       *mesh.Mesh
	time       float64
}

// ruleFor returns the rule for observable k, which is f, under a state with the given peaks, given about its mean size.
func (e *elements) ruleFor(k int, f pde.Func, v view, peaks []float64, scale float64) (*rule, error) {
	// About cutCells cells share the error, and a rule is made for a density that may grow by slack.
	const cutCells, slack = 30, 4
	m := v.U.Space.Mesh
	key := ruleKey{k, m, math.Inf(1)}
	if f.Uses(pde.TimeAxis) {
		key.time = v.Time
	}
	r := &rule{peaks: make([]float64, len(peaks)), scale: math.Inf(1)}
	if !e.MeanField.varies(k) {
		known, _ := e.rules.LoadOrStore(key, r)
		r = known.(*rule)
	}
	floor, serves := 1e-6*slices.Max(peaks), r.Product != nil && scale >= r.scale
	for c, peak := range peaks {
		serves = serves && max(peak, floor) <= r.peaks[c]
	}
	if serves {
		return r, nil
	}
	for c, peak := range peaks {
		r.peaks[c] = max(r.peaks[c], slack*peak, slack*floor)
	}
	r.scale = max(min(r.scale, scale/2), 1e-300)
	box, volume := m.Bounds(), 1.0
	for k := range m.Dim {
		volume *= box.Max[k] - box.Min[k]
	}
	sizes, err := e.within(box).Features(e.ctx, audit.Query{Terms: []audit.Term{{Func: f, Scale: r.scale / (slices.Max(peaks) * volume)}}, Start: v.Time, End: v.Time, Tolerance: e.Target()})
	if err != nil {
		return nil, err
	}
	var spacing func(from, to [2]float64) [2]float64
	if r.unresolved = sizes.Unresolved; sizes.Any() {
		spacing = func(from, to [2]float64) [2]float64 {
			in := sizes.In(audit.BoxOf(mesh.Box{Min: from, Max: to}))
			return [2]float64{in[0] / 2, in[1] / 2}
		}
	}
	// With a weight, the unknown is the density over that.
	heights := r.peaks
	if v.Weight != nil {
		heights = (&galerkin.State{U: v.U}).Peaks()
		floats.Scale(slack, heights)
	}
	r.Product, err = fem.NewProduct(e.ctx, m, v.U.Space.Degree, func(c int) float64 { return e.Target() * r.scale / (cutCells * heights[c]) }, spacing, func(out, x [][]float64) {
		if f(out[0], x, v.Time); v.Weight != nil {
			floats.Mul(out[0], v.Weight.At(x))
		}
		for i, value := range out[0] {
			if math.IsNaN(value) { // where there is mass, it has been refused
				out[0][i] = 0
			}
		}
	}, pde.SwitchesAt(v.Time, f)...)
	return r, err
}

// energies holds the integrals of a state that involve its logarithm, in units of the temperature.
type energies struct {
	// free is the free energy, and dissipation its fall. fisher is what that would be without the potential.
	free, dissipation, fisher float64
	// potentialRate is the mean of ∂ₜV.
	potentialRate float64
	// divergence is kl, if the state knows it by itself, and otherwise NaN.
	divergence float64
}

// energiesOf returns those of a state, whose score counts where it is above a share of its peak.
func (e *solver) energiesOf(state *galerkin.State, s *galerkin.Samples, share float64) (r energies) {
	equation, n := e.equation(), len(s.W)
	if r.divergence = math.NaN(); state.Weight != nil {
		// u is the density over a weight, whose sum is the normaliser.
		total := floats.Sum(s.W)
		r.divergence = 0
		for i, u := range s.Density {
			d := max(u*total, 1e-300) - 1
			if math.Abs(d) < 1e-4 {
				r.divergence += s.W[i] / total * d * d * (0.5 - d/6)
			} else {
				r.divergence += s.W[i] / total * (max(u*total, 0)*math.Log(max(u*total, 1e-300)) - d)
			}
		}
		equation.Gradient = nil
		r.free = r.divergence - e.targetAt(state.Time).logMass
		parts, _ := equation.Dissipation(s, state.Time, 1e-3/total)
		r.dissipation = simd.Sum(parts) / e.Temperature
		return r
	}
	// Below floor a density is noise, and its score has no meaning.
	floor, potential, internal := share*slices.Max(s.Density), make([]float64, n), make([]float64, n)
	if e.Potential != nil {
		evaluate(potential, e.Potential, s.X, state.Time)
	}
	// Nor has its product with a potential far above any that the mass meets.
	highest := math.Inf(-1)
	for i, v := range potential {
		if s.Density[i] > floor && (state.Vacuum == nil || state.Vacuum[i/s.PerCell] < 1) && v > highest {
			highest = v
		}
	}
	simd.OpMin.Apply(potential, potential, []float64{highest + 10*e.Temperature}, nil)
	positive := make([]float64, n)
	simd.OpMax.Apply(positive, s.Density, []float64{1e-300}, nil)
	if e.Energy != nil {
		e.Energy(internal, pde.Points{positive}, 0)
	} else {
		simd.OpAbs.Apply(internal, s.Density, nil, nil)
		simd.OpMax.Apply(internal, internal, positive, nil)
		simd.Log(internal, internal)
		floats.Mul(internal, s.Density) // odd in the density, so that its noise cancels
	}
	for i, w := range s.W {
		if part := w * (internal[i] + s.Density[i]*potential[i]/e.Temperature); scalar.Finite(part) {
			r.free += part
		}
	}
	parts, fisher := equation.Dissipation(s, state.Time, floor)
	if e.Response == nil && state.U.Space.Degree > 2 {
		// A density within its own error would count times the square of a steep force.
		const margin = 10
		tails := state.U.Space.Tails(state.U.Values)
		for i, rho := range s.Density {
			if noise := tails[i/s.PerCell].Error; rho < min(margin*math.Sqrt(noise[0]+noise[2]), floor/share*e.Target()) {
				parts[i] = 0
			}
		}
	}
	if r.dissipation, r.fisher = simd.Sum(parts)/e.Temperature, fisher/e.Temperature; !e.Autonomous && e.Potential != nil {
		evaluate(potential, e.potentialRate, s.X, state.Time)
		r.potentialRate = floats.Dot(s.W, weigh(s.Density, potential))
	}
	return r
}
