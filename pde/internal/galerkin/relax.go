package galerkin

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/solvers"
)

// Near the equilibrium w = exp(−V/T) of a linear gradient flow, write ρ = u·w. The weak form
// becomes ∫w ∂ₜu η = −∫T w K∇u·∇η. It is symmetric, has w as its exact steady state, and keeps
// the relative accuracy of a small u − 1 and of the slow flow over a barrier.

// weightedOrder is that of the rule for a degree, which must integrate the weight too.
func weightedOrder(degree int) int { return min(fem.MaxOrder, 2*degree+14) }

// Relaxation is a linear, autonomous gradient flow from a state that is near equilibrium within each well.
type Relaxation struct {
	Equation
	// Weight is the equilibrium, and Mesh holds all the places where that matters.
	Weight *Weight
	Mesh   *mesh.Mesh
	Degree int
	From   *State
	// Frames holds the times of the states, after that of From.
	Frames []float64
	// Accuracy is that of the exponentials, relative to u − 1. Vacuum is the density, over the peak, that does not matter.
	Accuracy, Vacuum float64
}

// Local returns the multiple of a weight that a density is typically near, at those points
// of a rule where that is below a share of the peak. It is NaN at the others.
func Local(w, density, weight []float64, share float64) []float64 {
	typical, peak := 0.0, slices.Max(density)
	for i, rho := range density {
		if rho > share*peak {
			typical += w[i] * rho * math.Log(rho/max(weight[i], 1e-300))
		}
	}
	local := floats.ScaleTo(make([]float64, len(w)), math.Exp(typical), weight)
	for i, rho := range local {
		if rho > share*peak {
			local[i] = math.NaN()
		}
	}
	return local
}

// Relax returns the states at the frames.
func Relax(ctx context.Context, p Relaxation) (states []*State, err error) {
	s, err := newSystem(ctx, &Equation{Temperature: p.Temperature, Diffusion: p.Diffusion, Autonomous: true}, &slab{mesh: p.Mesh}, p.Degree, weightedOrder(p.Degree))
	if err != nil {
		return nil, err
	}
	model := State{Time: p.From.Time, Weight: p.Weight, Leak: p.From.Leak}
	s.weight = p.Weight.At(s.X)
	load, masses, density := s.Space.NewVector(), s.Space.NewVector(), make([]float64, len(s.W))
	s.Mass(masses, s.weight, nil)
	if p.From.exact != nil {
		p.From.exact(density, s.X)
	} else {
		p.From.Density(density, s.X, 0)
	}
	// What the last mesh left far out is noise, and would swamp the norm of u.
	for i, local := range Local(s.W, density, s.weight, p.Vacuum) {
		if !math.IsNaN(local) && density[i] != 0 {
			model.Cut, density[i] = model.Cut+s.W[i]*math.Abs(density[i]-local), local
		}
	}
	s.Mass(load, density, nil)
	model.Cut = max(p.From.Cut, model.Cut+math.Abs(sum(load)-1))
	floats.Scale(1/sum(load), load)
	pieces := newPieces(s.Space, masses)
	steady := pieces.centre(load)
	keep := func(deviation []float64, t float64) {
		state := model
		state.Time, state.U = t, &fem.Function{Space: s.Space, Values: floats.AddTo(s.Space.NewVector(), deviation, steady)}
		states = append(states, &state)
	}
	longest, frames := safeShift/s.fastest(), p.Frames
	for ; len(frames) > 0 && frames[0] == p.From.Time; frames = frames[1:] {
		deviation, err := s.project(load, nil, p.From.Time)
		if err != nil {
			return nil, err
		}
		keep(deviation, frames[0])
	}
	for t, span := p.From.Time, 0.0; len(frames) > 0; {
		if frames[0]-t > shiftsPerSpan*longest {
			deviations, err := s.linger(load, pieces, t, frames, p.Accuracy)
			for k, deviation := range deviations {
				keep(deviation, frames[k])
			}
			return states, err
		}
		if span == 0 {
			span = min(2*shiftsPerSpan*(frames[0]-t), shiftsPerSpan*longest, frames[min(mostShots, len(frames)-1)]-t)
		}
		var elapsed []float64
		for _, frame := range frames {
			if frame-t <= span {
				elapsed = append(elapsed, frame-t)
			}
		}
		atFrames := len(elapsed)
		if atFrames == 0 {
			elapsed = []float64{span}
		}
		values, count, _, err := s.exponential(load, t, elapsed, p.Accuracy)
		if err != nil {
			return states, err
		}
		if count == 0 {
			if span = min(span, elapsed[len(elapsed)-1]) / 4; !(t+span > t) || s.solves > mostSolves {
				return states, errExponential
			}
			continue
		}
		for k, deviation := range values[:count] {
			if s.Mass(load, s.weight, deviation); k < atFrames {
				floats.Sub(deviation, pieces.centre(load))
				keep(deviation, frames[k])
			}
		}
		pieces.centre(load)
		t, frames, span = t+elapsed[count-1], frames[min(count, atFrames):], 0
	}
	return states, nil
}

// Halvings returns how often each cell should be halved, for the energies ∫w|∇u|² of some relaxed
// states, and so the rates of the flow, to have about the given relative accuracy. They are compared
// with those of a higher degree, and have relaxed since the given time. excess is the worst error over the accuracy.
func Halvings(states [2][]*State, since, accuracy float64) (halvings []int, excess float64) {
	// Differences of u that are this much smaller than it are rounding. The error is shared by about few cells.
	const rounding, few, mostFrames = 1e-10, 30, 6
	V := states[0][0].U.Space
	halvings, errs := make([]int, V.Mesh.NumCells()), make([]float64, V.Mesh.NumCells())
	operators := [2]*fem.Operator{V.Operator(2*V.Degree + 6), states[1][0].U.Space.Operator(2*V.Degree + 6)}
	weights := states[0][0].Weight.At(operators[0].X)
	floats.Mul(weights, operators[0].W)
	for k := 0; k < len(states[0]); k += 1 + len(states[0])/mostFrames {
		low, high, total := sampleOf(operators[0], states[0][k].U.Values), sampleOf(operators[1], states[1][k].U.Values), 0.0
		// Only the shapes are compared: the sizes differ with the rates, and with the states that they began from.
		both, square := 0.0, 1e-300
		for j, slope := range low.Gradient {
			for i, w := range weights {
				both, square = both+w*slope[i]*high.Gradient[j][i], square+w*slope[i]*slope[i]
			}
		}
		for _, slope := range low.Gradient {
			floats.Scale(min(max(both/square, 0.5), 2), slope)
		}
		for c := range errs {
			u := high.Density[c*high.PerCell:][:high.PerCell]
			if errs[c] = 0; floats.Max(u)-floats.Min(u) < rounding*math.Abs(u[0]) {
				continue
			}
			for i := c * high.PerCell; i < (c+1)*high.PerCell; i++ {
				for j, slope := range high.Gradient {
					total, errs[c] = total+weights[i]*slope[i]*slope[i], errs[c]+weights[i]*(slope[i]-low.Gradient[j][i])*(slope[i]-low.Gradient[j][i])
				}
			}
		}
		// Once next to nothing flows, its rate does not matter.
		if flow := total * (states[0][k].Time - since) * sum(weights); sum(errs) <= accuracy*total || flow < 1e-3*accuracy {
			continue
		}
		excess = max(excess, sum(errs)/(accuracy*total))
		for c, e := range errs {
			if own := e * few / (accuracy * total); own > 1 {
				halvings[c] = max(halvings[c], min(2*V.Mesh.Dim, int(math.Ceil(math.Log2(own)*float64(V.Mesh.Dim)/float64(V.Degree+2)))))
			}
		}
	}
	return halvings, excess
}

const (
	// safeShift bounds a shift times the fastest rate of the cells with mass. Rounding
	// in the factors then moves under 10⁻⁸ of the mass from one well to another.
	safeShift  = 1e7
	mostSolves = 100_000
)

// fastest returns about the rate at which diffusion evens out the cell that has most weight.
func (s *system) fastest() float64 {
	s.setTime(nil, 0)
	at := floats.MaxIdx(s.weight)
	unit := s.Space.Mesh.Unit(at / s.PerCell())
	return s.Temperature * (s.field.diffusion[0][at] + s.field.diffusion[2][at]) * math.Pow(floats.Norm(unit[:], 2)*float64(s.Space.Degree), 2)
}

// pieces is the connected parts of a mesh, each of which keeps its own mass.
type pieces struct {
	// of holds each unknown's piece, and masses its product with the weight.
	of     []int32
	masses []float64
	count  int
}

func newPieces(V *fem.Space, masses []float64) *pieces {
	p := &pieces{of: make([]int32, V.Len()), masses: masses}
	ofCell, count := V.Mesh.Components()
	var unknowns []int32
	for c, piece := range ofCell {
		for _, i := range V.CellUnknowns(unknowns[:0], c) {
			p.of[i] = piece
		}
	}
	p.count = count
	return p
}

// centre takes from a load its steady part, and returns the nodal values of that.
func (p *pieces) centre(load []float64) (steady []float64) {
	sums, totals := make([]float64, p.count), make([]float64, p.count)
	for i, piece := range p.of {
		sums[piece], totals[piece] = sums[piece]+load[i], totals[piece]+p.masses[i]
	}
	steady = make([]float64, len(load))
	for i, piece := range p.of {
		steady[i] = sums[piece] / totals[piece]
		load[i] -= steady[i] * p.masses[i]
	}
	return steady
}

// linger returns u less its steady part at times so late that only the flow between wells is left. No shift
// that long can be factored, so it is Lanczos's method on the inverse itself, which [fem.Neumann] applies
// to full relative accuracy however high a barrier is.
func (s *system) linger(load []float64, pieces *pieces, t float64, frames []float64, accuracy float64) (deviations [][]float64, err error) {
	nq := s.PerCell()
	matrix, err := s.Space.Quadrature(weightedOrder(s.Space.Degree)).Assemble(func(b *fem.Batch) {
		weight, k := floats.ScaleTo(b.Array(), s.Temperature, s.weight[b.First*nq:][:len(b.W)]), s.field.slice(b.First*nq, b.First*nq+len(b.W)).diffusion
		b.AddTensorDiffusion(floats.MulTo(b.Array(), weight, k[0]), floats.MulTo(b.Array(), weight, k[1]), floats.MulTo(b.Array(), weight, k[2]))
	})
	if err != nil {
		return nil, err
	}
	neumann, err := matrix.Neumann(s.ctx, solvers.Options{Method: solvers.Direct})
	if err != nil {
		return nil, err
	}
	mass := solvers.Func(func(dst, u []float64) { s.Mass(dst, s.weight, u) })
	space := solvers.NewArnoldi(mass, solvers.Func(func(u, load []float64) {
		solution, _, failure := neumann.Solve(s.ctx, load)
		if failure != nil {
			err = failure
			return
		}
		for i := range u {
			u[i] = solution.Node(int32(i))
		}
		mass(s.load, u)
		floats.Sub(u, pieces.centre(s.load))
	}), load)
	// The first vector is A⁻¹ times the load, so the start's own part of each mode is its product with the load.
	var last [][]float64
	for n := 2; n <= mostVectors && err == nil; n += 2 {
		h := space.Grow(n)
		size, _ := h.Dims()
		var modes mat.EigenSym
		if !modes.Factorize(mat.NewSymDense(size, mat.DenseCopyOf(h.T()).RawMatrix().Data), true) {
			break
		}
		var vectors mat.Dense
		modes.VectorsTo(&vectors)
		deviations = nil
		for range frames {
			deviations = append(deviations, s.Space.NewVector())
		}
		for j, lifetime := range modes.Values(nil) {
			if lifetime < (frames[0]-t)/50 {
				continue
			}
			mode := space.Combine(mat.Col(nil, j, &vectors))
			share := floats.Dot(mode, load)
			for k, frame := range frames {
				floats.AddScaled(deviations[k], share*math.Exp(-(frame-t)/lifetime), mode)
			}
		}
		agree := last != nil
		for k := 0; agree && k < len(frames); k++ {
			mass(s.load, floats.SubTo(last[k], last[k], deviations[k]))
			agree = floats.Norm(s.load, 1) <= max(accuracy, 1e-8)
		}
		if agree {
			return deviations, err
		}
		last = slices.Clone(deviations)
	}
	if err == nil {
		err = errExponential
	}
	return nil, err
}
