package audit

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/fempde/fempde/internal/taylor"
	"github.com/fempde/fempde/pde"
)

// Term is a function whose narrow features must not be missed.
type Term struct {
	Func pde.Func
	// Scale is the change in it, all over, that would change a result wholly. If it is zero, the
	// function is the logarithm of a density or of a weight, such as a potential over its temperature.
	Scale float64
}

// Along says which sizes an audit is to find.
type Along int

// The sizes of cells, of time steps, or of both.
const (
	Cells Along = 1 + iota
	Steps
	CellsAndSteps
)

// Query says what [Space.Features] looks at.
type Query struct {
	// Terms with a nil function are passed over.
	Terms []Term
	// Start and End are the span of time, which may be an instant. A feature counts in full
	// however short it is, so a time step's length is no excuse. With four coordinates, only Start is looked at.
	Start, End float64
	// Along is by default Cells.
	Along     Along
	Tolerance float64
	// Weight, if it is set, is a log-density by which places count, and LogMass bounds its
	// logarithmic mass from below over some times. Otherwise all places count alike, and the
	// space must be bounded.
	Weight  pde.Func
	LogMass func(from, to float64) float64
	// Undiluted says that a feature counts in full, however narrow, wherever Weight is positive, and
	// elsewhere not at all. So it is with a pit that draws charge. The terms are potentials, and the floors
	// of their pits are resolved too. LogMass and Core are not used.
	Undiluted bool
	// Core, unless nil, is a box whose places count at least by their share of it, as the
	// gap between two modes does.
	Core *Box
	// Integrals says that the steps are for integrals over space, which a feature that only travels does not upset.
	// They are those of transport, to which a faint mode matters by the gap that its mass must cross.
	Integrals bool
	// Within, unless nil, is the only part of the space whose sizes are wanted.
	Within *Box
	// Frame, unless nil, gives the coordinates that the space, the boxes and the sizes are in.
	Frame *Frame
	// Lift allows an audit in the plane to take the argument of a thin feature as one more coordinate.
	Lift bool
}

// features is one call of [Space.Features].
type features struct {
	*bounder
	Query
	// given holds the terms before any lifts, and plain counts the coordinates before those.
	given  []Term
	plain  int
	lifts  []lift
	terms  []bounded
	weight bounded
	// weighed is the weight's last model.
	weighed struct {
		box    Box
		motion motion
		model  taylor.Model
	}
	// faint says that the weight's faint modes are being looked for.
	faint bool
	// region is the box that is audited.
	region Box
	// remote counts the boxes beyond the horizon.
	remote int
	// passed sums the effects that were too small to matter.
	passed float64
}

const (
	// boxShare is the part of the tolerance that one box may hide.
	boxShare = 0.01
	// mostUnresolved caps what all boxes are charged together, since each is charged as if it
	// were at its worst throughout.
	mostUnresolved = 0.02
	// mostEffect caps the factor by which a barrier or a hole matters more than the mass about it.
	mostEffect = 1e3
)

// Features audits functions for what their samples could miss.
func (s *Space) Features(ctx context.Context, q Query) (*Sizes, error) {
	if q.Integrals && q.Weight.IsFormula() {
		if z, err := s.features(ctx, q, true); !errors.Is(err, errTooDeep) {
			return z, err
		}
	}
	return s.features(ctx, q, false)
}

// errTooDeep ends the search for faint modes, where the far tails are too intricate for it.
var errTooDeep = errors.New("audit: too many boxes in the tails")

// features audits with as many lifts as turn out to be needed.
func (s *Space) features(ctx context.Context, q Query, faint bool) (*Sizes, error) {
	for lifts := []lift(nil); ; {
		z, err := s.featuresWith(ctx, q, faint, lifts)
		more, ok := errors.AsType[*lift](err)
		if !ok {
			return z, err
		}
		lifts = append(lifts, *more)
	}
}

func (s *Space) featuresWith(ctx context.Context, q Query, faint bool, lifts []lift) (*Sizes, error) {
	f := &features{given: q.Terms, plain: s.Dim, lifts: lifts}
	s, q = s.lifted(q, lifts)
	f.bounder, f.Query, f.weight = s.bounder(ctx, q.Start, "that no narrow feature is missed"), q, boundedOf(q.Weight)
	f.frame, f.faint = q.Frame, faint
	z := &Sizes{Lifted: partsOf(lifts), root: &node[Point]{Box: s.Box}, dim: s.Dim, timed: q.End > q.Start && s.Dim < taylor.MaxAxes}
	if q.Within != nil {
		z.root.Box = *q.Within
	}
	if q.Along == Steps {
		f.Algebra.Along = 0
	}
	if z.timed {
		f.N, z.root.Min[s.Dim], z.root.Max[s.Dim] = s.Dim+1, q.Start, q.End
		if q.Along >= Steps {
			f.Algebra.Along |= 1 << s.Dim
		}
	}
	f.contract(&z.root.Box)
	f.region = z.root.Box
	var open []int
	for k, term := range q.Terms {
		if f.terms = append(f.terms, boundedOf(term.Func)); term.Func != nil && (q.Along != Steps || z.timed && term.Func.Uses(pde.TimeAxis)) {
			open = append(open, k)
		}
	}
	err := f.visit(z.root, unsized, 0, open)
	z.Unresolved = min(f.passed, mostUnresolved*q.Tolerance)
	return z, err
}

var unsized = Point{math.Inf(1), math.Inf(1), math.Inf(1), math.Inf(1)}

// visit cuts a box until none of the open terms hides anything in it. sizes are those that its
// ancestors call for, and feared is the effect for which its parent was cut.
func (f *features) visit(n *node[Point], sizes Point, feared float64, open []int) error {
	n.data = unsized
	remote := n.distance(f.plain) > horizon && f.whole
	if remote {
		if f.remote++; f.remote > mostRemote {
			return nil
		}
	}
	if len(open) == 0 || !f.contract(&n.Box) || f.overlap(f.swept(n.Box)) == outside || f.Undiluted && f.share(n.Box, false) == 0 {
		return nil
	}
	var still []int
	var blame taylor.Axes
	share, worst, passed, combing := math.NaN(), 0.0, 0.0, true
	for _, k := range open {
		effect, axes, comb := f.effect(k, n)
		if effect == 0 {
			continue
		}
		culprit := f.Culprit
		if math.IsNaN(share) {
			share = f.share(n.Box, false)
		}
		if !f.matters(effect, share) {
			if share > 0 && !comb {
				passed = max(passed, effect*share)
			}
			continue
		}
		if before := f.motion; f.follow(n, &culprit) {
			defer func() { f.motion = before }()
			return f.visit(n, sizes, feared, open)
		}
		if still = append(still, k); combing && !comb || comb == combing && effect > worst {
			blame, combing = axes, comb
		}
		worst = max(worst, effect)
	}
	f.passed += passed
	trimmed := still != nil && f.trim(n, worst)
	if still == nil || !trimmed && !cut(f.bounder, n, blame) {
		// Samples tell the weight better where rounding spoils its bounds, or they alone have ended the cutting.
		if sizes != unsized && f.counts(n, feared, remote || passed > 0 && passed > feared*share/weightFall) {
			n.data = sizes
			f.lengthen(n)
		}
		return nil
	}
	if f.faint && f.boxes > mostBoxes/10 {
		return errTooDeep
	} else if err := f.spend(n.Box); err != nil {
		return err
	} else if f.boxes%liftPatience == 0 {
		if more := f.findLift(n.Box, still); more != nil {
			return more
		}
	}
	for _, half := range n.halves {
		own := sizes
		for k := range f.N {
			if half.cuts[k] > n.cuts[k] && f.Algebra.Along.Has(k) && !combing && !trimmed {
				own[k] = half.width(k)
			}
		}
		if err := f.visit(half, own, worst, still); err != nil {
			return err
		}
	}
	return nil
}

func (f *features) matters(effect, share float64) bool {
	return share > 0 && effect*share > boxShare*f.Tolerance
}

// effect returns the most that the unseen part of term k could change a result, if the box
// stood for everything, and the axes to cut. A Go function is also combed: cut evenly,
// whatever its samples show.
func (f *features) effect(k int, n *node[Point]) (effect float64, axes taylor.Axes, comb bool) {
	var hidden float64
	if term := f.terms[k]; term.enclosure != nil {
		var m taylor.Model
		f.bound(&m, term, n.Box)
		if term.enclosure == f.weight.enclosure && m.Hi < math.Inf(1) {
			f.weighed.box, f.weighed.motion, f.weighed.model = n.Box, f.motion, m
		}
		hidden, axes = f.Unseen(&m), cmp.Or(m.Blame, m.Uses)
		if hidden > 0 && m.Kinked > 0 && f.Seams() == 1 {
			hidden = min(hidden, f.unseenBesideJump(term, n.Box))
		}
		if space := axes &^ (1 << f.Dim); hidden > 0 && m.Width() == math.Inf(1) && space != 0 && space != axes && f.unboundedAtAnInstant(term, n.Box) {
			axes = space
		}
		if f.Undiluted {
			if depth, across := f.sag(&m); depth > mostSag && depth > hidden {
				hidden, axes = depth, across
			}
		}
		if hidden < 1 && f.Terms[k].Scale == 0 && f.Algebra.Along.Has(f.Dim) && f.flashes(&m) {
			hidden, axes = m.Width(), 1<<f.Dim
		} else if m.Kinked > hidden && f.crowdedNearby(term, n.Box) {
			hidden += m.Kinked
		}
	} else if hidden, axes = f.unseenBySamples(term.Func, n); hidden == 0 && f.uncombed(n) != 0 {
		return mostEffect, f.uncombed(n), true
	}
	if scale := f.Terms[k].Scale; scale > 0 {
		return hidden / scale, axes, false
	}
	// A high barrier or a deep well is no less for being thin. A pole is in plain sight.
	most := float64(mostEffect)
	for k := 0; k < f.Dim && hidden < math.Inf(1) && f.region.width(k) < Farthest; k++ {
		most = max(most, f.region.width(k)/n.width(k))
	}
	return min(math.Expm1(hidden), most), axes, false
}

// unseenBesideJump returns what a term hides on either side of a box's one seam. A function
// of a large jump would otherwise look steep on every box, however small.
func (f *features) unseenBesideJump(term bounded, box Box) (hidden float64) {
	culprit := f.Culprit
	for _, f.Side = range [2]float64{-1, 1} {
		var m taylor.Model
		f.bound(&m, term, box)
		hidden = max(hidden, f.Unseen(&m))
	}
	f.Side, f.Culprit = 0, culprit
	return hidden
}

// crowdedNearby reports whether a switch in a box nearly coincides with one within half the
// box's width of it. Without this a lucky cut between the two would end the search.
func (f *features) crowdedNearby(term bounded, box Box) bool {
	wide := box
	for k := range f.N {
		from, to := f.Box.Min[k], f.Box.Max[k]
		if k == f.Dim {
			from, to = f.Start, f.End
		}
		if f.Algebra.Along.Has(k) {
			wide.Min[k], wide.Max[k] = max(from, box.Min[k]-box.width(k)/2), min(to, box.Max[k]+box.width(k)/2)
		}
	}
	var m taylor.Model
	f.bound(&m, term, wide)
	return f.Unseen(&m) > m.Hidden
}

// flashes reports whether a log-density has a peak that comes and goes well within a box. It
// may be a polynomial, and so have nothing hidden. A peak that only passes through is a
// ridge in space and time, along which nothing changes.
func (f *features) flashes(m *taylor.Model) bool {
	const brief = 0.2
	if m.Curve[f.Dim][f.Dim] > -1/(brief*brief) {
		return false
	}
	u, reach := f.Summit(m)
	return reach[f.Dim] < brief && m.Remainder*reach[f.Dim]*reach[f.Dim] < 1 && max(math.Abs(u[0]), math.Abs(u[1]), math.Abs(u[2]), math.Abs(u[3])) < 1
}
