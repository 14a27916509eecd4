package transport

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
)

// Limits on the unknowns of one adaptive solve.
const (
	frameUnknowns = 1_500_000
	nodeUnknowns  = 400_000
	// fieldUnknowns bounds the refinement that only the stored velocity asks for.
	fieldUnknowns = 120_000
)

// bytesPerAdaptiveUnknown covers the factors of all three tiers.
const bytesPerAdaptiveUnknown = 1500

// instant is the adaptive solve of a scene.
type instant struct {
	*scene
	maxUnknowns int
	// features is nil unless their means are wanted.
	features *features
	// stretch, unless zero, is the most that cells count as stretched. rebalanced counts its changes.
	stretch    float64
	rebalanced int
	// outgrown says that a refinement was refused for its size.
	outgrown bool
	// record is the last attempt that halved the error.
	record struct {
		excess float64
		cells  int
	}
}

// hierarchy is a p-hierarchy: three degrees that are solved on the same mesh. Their differences
// give the error and the rate at which it falls (Bank and Smith, SIAM J. Numer. Anal. 30, 1993).
type hierarchy struct {
	degrees [3]int
	// reported is the tier whose numbers are reported.
	reported int
	// rounds counts the refinements of the mesh.
	rounds int
}

// hierarchies lists the choices, from the one for rough densities up. Equal steps
// keep even and odd solutions from looking converged.
var hierarchies = [...][3]int{{1, 2, 4}, {2, 4, 6}, {4, 6, 8}, {6, 8, 10}}

func (in *instant) firstHierarchy() hierarchy {
	switch p := in.Mesh.Degree; {
	case p > 4:
		return hierarchy{degrees: [3]int{p - 4, p - 2, p}, reported: 2}
	case p > 0:
		return hierarchy{degrees: [3]int{p, p + 1, p + 3}, reported: 0}
	}
	// An energy is accurate to the square of the velocity's error.
	accuracy := math.Sqrt(in.tolerance)
	if in.field || in.probes.Len() > 0 {
		accuracy = in.tolerance
	}
	switch {
	case accuracy < 3e-8 || in.Domain.Dim == 1:
		return hierarchy{degrees: hierarchies[3], reported: 2}
	case accuracy < 3e-4:
		return hierarchy{degrees: hierarchies[2], reported: 2}
	}
	return hierarchy{degrees: hierarchies[1], reported: 2}
}

// solve refines until the tolerance is met or a limit is, which it then names.
// known, if not nil, is a region of this survey that may serve.
func (in *instant) solve(ctx context.Context, known *region.Region) (*attempt, string, error) {
	r, err := in.connect(ctx, in.firstLevel(), known)
	if err != nil {
		return nil, "", err
	}
	// The first mesh is as the density needs it, so only the degree can give way.
	l := in.firstHierarchy()
	for step := slices.Index(hierarchies[:], l.degrees); step > 0 && in.Mesh.Degree == 0 && l.checkSize(r, in.maxUnknowns) != nil; step-- {
		l.degrees = hierarchies[step-1]
	}
	// A mesh that is given may be far finer than that. It starts low, and the degree rises if it must.
	if in.givenFine() && in.Mesh.Degree == 0 && r.Mesh.NumCells() < 2*in.ground.Root.NumCells() {
		l.degrees = [3]int{1, 2, 3}
	}
	if err := l.checkSize(r, frameUnknowns); err != nil {
		return nil, "", err
	}
	first, err := in.attempt(ctx, r, l)
	if err != nil {
		return nil, "", err
	}
	room := in.maxUnknowns
	if in.field {
		room = min(room, nodeUnknowns)
	}
	best, limit, err := pde.Converge(ctx, first, func(a *attempt) (*attempt, error) { return in.improve(ctx, a, room) })
	if in.field && in.outgrown && err == nil {
		// The velocity asks for far more than the numbers do, as it does at hundreds of corners. It must fail no run.
		plain := *in.scene
		plain.field = false
		return (&instant{scene: &plain, maxUnknowns: in.maxUnknowns, features: in.features}).solve(ctx, r)
	}
	if !in.field || limit != "" || err != nil {
		return best, limit, err
	}
	polished, _, err := pde.Converge(ctx, fieldAttempt{best}, func(a fieldAttempt) (fieldAttempt, error) {
		next, err := in.improve(ctx, a.attempt, fieldUnknowns)
		return fieldAttempt{next}, err
	})
	return polished.attempt, "", err
}

// fieldAttempt judges an attempt by its whole velocity, if its numbers pass.
type fieldAttempt struct{ *attempt }

func (a fieldAttempt) Excess() float64 {
	if a.attempt.Excess() > 1 {
		return math.Inf(1)
	}
	return a.fieldExcess()
}

// improve returns a better attempt than a: on a deeper region if its cut
// matters, and otherwise of a higher degree or on a finer mesh.
func (in *instant) improve(ctx context.Context, a *attempt, maxUnknowns int) (*attempt, error) {
	if stretch := a.betterStretch(); stretch != a.weighting.stretch {
		in.stretch, in.rebalanced = stretch, in.rebalanced+1
		if a.deepen == 0 {
			return in.attempt(ctx, a.region, a.hierarchy)
		}
	}
	if a.deepen > 0 {
		level := max(a.region.Level-a.deepen, in.survey.Deepest())
		if in.survey.Top-level > 300 && a.energyTail > 0.01 || level == a.region.Level {
			return nil, &pde.ToleranceError{Limit: "the tails do not converge: the kinetic energy may be infinite"}
		}
		r, err := in.connect(ctx, level, nil)
		if err == nil {
			err = a.hierarchy.checkSize(r, frameUnknowns)
		}
		if err != nil {
			return nil, err
		}
		return in.attempt(ctx, r, a.hierarchy)
	}
	// Errors that come from round-off grow with the mesh.
	if cells := a.region.Mesh.NumCells(); a.Excess() <= 1 || a.Excess() < in.record.excess/2 || in.record.cells == 0 {
		in.record.excess, in.record.cells = a.Excess(), cells
	} else if cells > max(12*in.record.cells, 2000) {
		return nil, &pde.ToleranceError{Limit: "refinement no longer lowers it, because of round-off: ask for a looser tolerance, or rescale the axes"}
	}
	began := time.Now()
	r, hierarchy, err := a.refined()
	charge(&in.clock.mesh, &began)
	if err != nil {
		return nil, err
	}
	if r.Size() == a.region.Size() && hierarchy.degrees == a.hierarchy.degrees {
		return nil, &pde.ToleranceError{Limit: "refinement cannot lower it: it comes from round-off, or from a probe that is too far from the mass"}
	}
	// Refinement can show that a cell between two modes lies below the level.
	if len(in.pieces(r)) != len(in.pieces(a.region)) {
		if r, err = in.connect(ctx, r.Level, r); err != nil {
			return nil, err
		}
	}
	if err := hierarchy.checkSize(r, maxUnknowns); err != nil {
		in.outgrown = true
		return nil, err
	}
	return in.attempt(ctx, r, hierarchy)
}

// betterStretch returns the stretch at which the error of softening, which falls as its square, meets
// that of rounding, which grows so. It keeps the attempt's own unless they matter and can gain much.
func (a *attempt) betterStretch() float64 {
	const mostChanges, leastFactor, mostFactor = 4, 2, 30
	own, factor := a.weighting.stretch, math.Pow(a.softening/a.noise, 0.25)
	if a.rebalanced == mostChanges || !(a.softening+a.noise > tailShare*a.tolerance/4) || factor > 1./leastFactor && factor < leastFactor || a.Domain.Dim == 1 {
		return own
	}
	return min(max(own*min(max(factor, 1./mostFactor), mostFactor), leastStretch), mostStretch)
}

// checkSize returns a [*pde.ToleranceError] if the solves on r are past a limit.
func (l hierarchy) checkSize(r *region.Region, maxUnknowns int) error {
	dim := float64(r.Mesh.Dim)
	unknowns := float64(r.Mesh.NumCells()) * math.Pow(float64(l.degrees[2]), dim) / dim
	if unknowns > float64(maxUnknowns) {
		return &pde.ToleranceError{Limit: fmt.Sprintf("a fine enough mesh would be past the limit of %d unknowns: ask for a looser tolerance", maxUnknowns)}
	}
	if err := huge.Check(unknowns * bytesPerAdaptiveUnknown); err != nil {
		return &pde.ToleranceError{Limit: fmt.Sprintf("for a fine enough mesh %v: ask for a looser tolerance", err)}
	}
	return nil
}
