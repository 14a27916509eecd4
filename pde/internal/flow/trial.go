package flow

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
)

// snapshot is a state that a trial run passes through.
type snapshot struct {
	*level
	mass []float64
	time float64
	// isFrame is true in the frames and at the start.
	isFrame bool
}

// shapesMesh reports whether the mesh should resolve the snapshot. A start that
// is not smooth needs no resolving until it has had some time to spread.
func (s snapshot) shapesMesh() bool {
	first := s.frames[len(s.frames)-1]
	if i := slices.IndexFunc(s.frames, func(t float64) bool { return t > s.Time.Start }); i >= 0 {
		first = s.frames[i]
	}
	return s.solver.start.texture == smooth || s.time-s.Time.Start >= (first-s.Time.Start)/4
}

// trial runs the flow roughly on net, and shows look every step. A run that
// fails is left for the ladder to report, unless it is hopelessly slow.
func (s *solver) trial(ctx context.Context, net *Network, look func(snapshot)) error {
	l, err := s.newLevel(ctx, net, -1, 1e-2)
	if err != nil {
		return err
	}
	stepper := evolve.StepperFor(l, l.start, s.Time)
	stepper.Tolerance, stepper.Residual, stepper.Timeline = 2e-3, 1e-5, s.timeline
	if !s.Mesh.Fixed() {
		stepper.Budget = s.work / 12 // the first levels cost that much more
	}
	if net.Axes != nil && l.explicitCost() < l.explicitTrial() {
		stepper.EulerStep = l.eulerStep
	}
	stepper.Observe = func(y []float64, t float64) {
		_, isFrame := slices.BinarySearch(s.frames, t)
		look(snapshot{l, y, t, isFrame})
	}
	look(snapshot{l, l.start, s.Time.Start, true})
	s.witnesses = map[float64]witnesses{}
	for _, t := range append([]float64{s.Time.Start}, s.frames...) {
		failure := stepper.Advance(ctx, t-stepper.Origin)
		if err := l.check(stepper.Y, t); err != nil {
			return err
		}
		if errors.Is(failure, evolve.ErrBudget) {
			return &pde.ToleranceError{Limit: fmt.Sprintf("a rough trial run stopped at t = %.6g, because %v", stepper.Origin+stepper.T, failure)}
		}
		if failure != nil {
			break
		}
		if t > s.Time.Start || s.start.texture == smooth {
			s.witnesses[t] = drawWitnesses(net, stepper.Y)
		}
	}
	return ctx.Err()
}

// witnesses are points spread through a frame's mass, and its peak density.
type witnesses struct {
	x    pde.Points
	peak float64
}

func drawWitnesses(net *Network, y []float64) witnesses {
	const count = 96
	w := witnesses{x: pde.NewPoints(len(net.X), count)}
	cumulative := floats.CumSum(net.NewNodal(), y)
	for i := range count {
		v := quantile(cumulative, i)
		net.moveInward(w.x, i, int32(v), float64(i+1)/count)
		w.peak = max(w.peak, y[v]/net.Volume[v])
	}
	return w
}

// quantile returns the i-th node of a sequence that is spread as the mass is.
func quantile(cumulative []float64, i int) int {
	v, _ := slices.BinarySearch(cumulative, golden(i)*cumulative[len(cumulative)-1])
	return min(v, len(cumulative)-1)
}

// golden returns term i of a sequence in (0, 1) that falls in line with no grid.
func golden(i int) float64 {
	_, share := math.Modf(float64(i+1) * math.Phi)
	return share
}

// importance weighs a place's need of resolution by its density over the peak.
func importance(relative float64) float64 { return math.Sqrt(math.Sqrt(relative)) }

// Drifting is a [Model] with a second flux for grids, which costs more but stays
// accurate where the drift crosses a cell much faster than diffusion does.
type Drifting interface {
	// Peclet returns drift times length over diffusivity, for each edge.
	Peclet() []float64
	// Sharpen chooses the second flux, wherever the density is above vacuum times its peak.
	Sharpen(vacuum float64)
}

// pecletPerLength is the most Péclet number over one of the solution's lengths
// that the first flux serves.
const pecletPerLength = 4

// densities returns those that the mesh should resolve: the snapshot's own and,
// in a frame, that of a target which the mesh must normalise.
func (s snapshot) densities() (densities [][]float64) {
	masses := [][]float64{s.mass}
	if target := s.targetAt(s.time); s.isFrame && target != nil && s.Domain.Shape != nil {
		equilibrium, _ := s.equilibrium(target, s.time)
		masses = append(masses, equilibrium)
	}
	for _, mass := range masses {
		density := floats.DivTo(s.net.NewNodal(), mass, s.net.Volume)
		floats.Scale(1/slices.Max(density), density)
		densities = append(densities, density)
	}
	// A low mode that counts is resolved as if it were the highest.
	if lowest := s.solver.start.lowest; lowest < 1 {
		magnified := slices.Clone(densities[0])
		for v, density := range magnified {
			magnified[v] = max(0, density) / (max(0, density) + lowest)
		}
		densities = append(densities, magnified)
	}
	return densities
}

// steepness raises each edge's entry of lengths to the number of the solution's
// own lengths that the edge spans, judged by the slopes of a density of peak 1.
func (n *Network) steepness(lengths, density []float64) {
	for e, from := range n.From {
		a, b := density[from], density[n.To[e]]
		if top := max(a, b); top > 1e-8 && n.Conductance[e] > 0 {
			lengths[e] = max(lengths[e], math.Abs(a-b)/top*importance(top))
		}
	}
}

// peclet raises each edge's entry of lengths to the number that the drift asks for.
func (s snapshot) peclet(lengths, density []float64) {
	drifting, ok := s.model.(Drifting)
	if !ok {
		return
	}
	s.setTime(s.time)
	for e, z := range drifting.Peclet() {
		if z = math.Abs(z); z < s.net.steepestAlong(e, s.diffused()) && s.net.Conductance[e] > 0 {
			lengths[e] = max(lengths[e], z/pecletPerLength*importance(min(density[s.net.From[e]], density[s.net.To[e]])))
		}
	}
}
