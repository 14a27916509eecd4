package transport

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/fempde/fempde/fem"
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

// instant is the adaptive solve at one time.
type instant struct {
	*run
	time   float64
	survey *region.Survey
	rates  rates
	// tolerance applies to the transport form and to the velocity at probes.
	tolerance float64
	probes    pde.Points
	// field is true if the whole velocity is to meet the tolerance, in L²(ρ).
	field       bool
	maxUnknowns int
	// features is nil unless their means are wanted.
	features *features
}

// ladder is three degrees that are solved on the same mesh. Their differences
// give the error and the rate at which it falls.
type ladder struct {
	degrees [3]int
	// reported is the rung whose numbers are reported.
	reported int
}

// ladders lists the choices, from the one for rough densities up. Equal steps
// keep even and odd solutions from looking converged.
var ladders = [...][3]int{{1, 2, 4}, {2, 4, 6}, {4, 6, 8}, {6, 8, 10}}

func (in *instant) firstLadder() ladder {
	switch p := in.Mesh.Degree; {
	case p > 4:
		return ladder{[3]int{p - 4, p - 2, p}, 2}
	case p > 0:
		return ladder{[3]int{p, p + 1, p + 3}, 0}
	}
	// An energy is accurate to the square of the velocity's error.
	accuracy := math.Sqrt(in.tolerance)
	if in.field || in.probes.Len() > 0 {
		accuracy = in.tolerance
	}
	switch {
	case accuracy < 3e-8 || in.Domain.Dim == 1:
		return ladder{ladders[3], 2}
	case accuracy < 3e-4:
		return ladder{ladders[2], 2}
	}
	return ladder{ladders[1], 2}
}

// solve refines until the tolerance is met or a limit is, which it then names.
// known, if not nil, is a region of this survey that may serve.
func (in *instant) solve(ctx context.Context, known *region.Region) (*attempt, string, error) {
	r, err := in.connect(ctx, in.firstLevel(), known)
	if err != nil {
		return nil, "", err
	}
	first, err := in.attempt(ctx, r, in.firstLadder())
	if err != nil {
		return nil, "", err
	}
	best, limit, err := pde.Converge(ctx, first, func(a *attempt) (*attempt, error) { return in.improve(ctx, a, in.maxUnknowns) })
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

// firstLevel returns the log-density down to which the region first reaches.
func (in *instant) firstLevel() float64 {
	s, margin := in.survey, marginFor(in.tolerance)
	level := min(s.Level(margin), s.IsolatedLevel(margin)-margin, in.sourceLevel(margin)-margin)
	if in.field {
		// Near the cut the velocity is wholly wrong, which costs the root of the mass there.
		level = min(level, s.Top-max(32, 2*margin-8))
		if root := in.ground.Root; root != nil {
			if lowest := in.lowest(root, in.time); lowest > s.Top-120 {
				level = min(level, lowest-10)
			}
		}
	}
	for _, h := range in.logDensities(in.probes) {
		if h > s.Top-region.MaxDepth+margin {
			level = min(level, h-margin-2)
		}
	}
	return max(level, s.Deepest())
}

func (in *instant) logDensities(x pde.Points) []float64 {
	h := make([]float64, x.Len())
	if len(h) > 0 {
		in.logDensity(h, x, in.time)
	}
	return h
}

// sourceLevel returns the lowest log-density at a mode of another time into
// which mass is already flowing, as it is when a mixture's share starts from zero.
func (in *instant) sourceLevel(margin float64) float64 {
	modes := append([]region.Mode{in.survey.Modes[0]}, in.hints...)
	x := pde.NewPoints(in.Domain.Dim, len(modes))
	for i, mode := range modes {
		for k := range x {
			x[k][i] = mode.At[k]
		}
	}
	h, rate := make([]float64, len(modes)), make([]float64, len(modes))
	in.Path(h, rate, x, in.time)
	level := math.Inf(1)
	for i := 1; i < len(h); i++ {
		flow := math.Log(math.Abs(rate[i]-rate[0])/in.rates.units[0]) + h[i] - in.survey.Top
		if h[i] < in.survey.Top-margin && flow > -margin/2 {
			level = min(level, h[i])
		}
	}
	return level
}

// improve returns a better attempt than a: on a deeper region if its cut
// matters, and otherwise of a higher degree or on a finer mesh.
func (in *instant) improve(ctx context.Context, a *attempt, maxUnknowns int) (*attempt, error) {
	if a.deepen > 0 {
		level := max(a.region.Level-a.deepen, in.survey.Deepest())
		if in.survey.Top-level > 300 && a.energyTail > 0.01 || level == a.region.Level {
			return nil, &pde.ToleranceError{Limit: "the tails do not converge: the kinetic energy may be infinite"}
		}
		r, err := in.connect(ctx, level, nil)
		if err != nil {
			return nil, err
		}
		return in.attempt(ctx, r, a.ladder)
	}
	began := time.Now()
	r, ladder, err := a.refined()
	charge(&in.clock.mesh, &began)
	if err != nil {
		return nil, err
	}
	if r.Size() == a.region.Size() && ladder == a.ladder {
		return nil, &pde.ToleranceError{Limit: "refinement cannot lower it: it comes from round-off, or from a probe that is too far from the mass"}
	}
	// Refinement can show that a cell between two modes lies below the level.
	if len(in.pieces(r)) != len(in.pieces(a.region)) {
		if r, err = in.connect(ctx, r.Level, r); err != nil {
			return nil, err
		}
	}
	dim := float64(r.Mesh.Dim)
	if float64(r.Mesh.NumCells())*math.Pow(float64(ladder.degrees[2]), dim)/dim > float64(maxUnknowns) {
		return nil, &pde.ToleranceError{Limit: fmt.Sprintf("a finer mesh would be past the limit of %d unknowns: ask for a looser tolerance", maxUnknowns)}
	}
	return in.attempt(ctx, r, ladder)
}

// connect returns a region of at most the given level on which the problem has
// a solution: one whose separate pieces, if it has any, each keep their mass.
func (in *instant) connect(ctx context.Context, level float64, known *region.Region) (*region.Region, error) {
	began := time.Now()
	defer charge(&in.clock.mesh, &began)
	// Down to this depth, what is cut off hides whether a piece keeps its mass.
	const decisive = 40
	for top := in.survey.Top; ; {
		r := known
		if r == nil || r.Level > level {
			var err error
			if r, err = in.survey.Cover(level); err != nil {
				return nil, err
			}
		}
		pieces := in.pieces(r)
		if len(pieces) == 1 {
			return r, nil
		}
		if level = r.Level; level > max(top-decisive, in.survey.Deepest()) && !r.Whole() {
			level = max(top-decisive, in.survey.Deepest())
			continue
		}
		moving, err := in.imbalance(ctx, r, pieces)
		if moving == nil || err != nil {
			return r, err
		}
		if moving.walled || r.Whole() || level < top-700 || level <= in.survey.Deepest() {
			return nil, pde.Refuse(in.rates.keys[moving.rate], "at t = %g, mass moves between separate components: the one around %s "+
				"%s %.3g of the total per unit time, and no velocity can carry that across a gap with no density. "+
				"Join the components, or let each keep its mass", in.time, region.Format(moving.at),
				map[bool]string{true: "gains", false: "loses"}[moving.flow > 0], math.Abs(moving.flow))
		}
		level = max(top-1.4*(top-level), in.survey.Deepest())
	}
}

// pieces returns the cells of each piece of r that reaches well above its level.
func (in *instant) pieces(r *region.Region) (pieces [][]bool) {
	ofCell, count := r.Mesh.Components()
	numbers := make([]int, count)
	for c, component := range ofCell {
		if numbers[component] == 0 && (count == 1 || r.Top(c) > r.Level+leastMargin/2) {
			pieces = append(pieces, make([]bool, len(ofCell)))
			numbers[component] = len(pieces)
		}
	}
	for c, component := range ofCell {
		if numbers[component] > 0 {
			pieces[numbers[component]-1][c] = true
		}
	}
	return pieces
}

// transfer is a net flow of mass into the piece around a point.
type transfer struct {
	rate int
	flow float64
	at   []float64
	// walled is true if the piece is alone in its component of the domain.
	walled bool
}

// imbalance returns a net flow into one of the pieces, or nil if there is none.
func (in *instant) imbalance(ctx context.Context, r *region.Region, pieces [][]bool) (*transfer, error) {
	w, n := in.weighting(in.survey.Top), len(in.rates.keys)
	sums, places := make([][]fem.Integral, len(pieces)), make([][]float64, len(pieces))
	total := make([]fem.Integral, 1+n)
	for i, piece := range pieces {
		m, _ := r.Mesh.Subset(piece)
		centroid := m.Centroid(m.NumCells() / 2)
		var err error
		if sums[i], err = fem.Integrate(ctx, m, 1+n, 1e-12, w.integrands); err != nil {
			return nil, err
		}
		places[i] = centroid[:m.Dim]
		for k, sum := range sums[i] {
			total[k] = fem.Integral{Value: total[k].Value + sum.Value, Error: total[k].Error + sum.Error, Size: total[k].Size + sum.Size}
		}
	}
	var found *transfer
	for i, sum := range sums {
		walled, share := in.alone(places, i), sum[0].Value/total[0].Value
		for k := 1; k <= n; k++ {
			size := sum[k].Size + share*(total[k].Size+1e-3*(w.units[k-1]+math.Abs(w.typical[k-1]))*total[0].Value)
			allowed := 3*(sum[k].Error+share*total[k].Error) + 1e-11*size
			if walled {
				// Nothing can cross a wall, so a flow far below the tolerance is no flow.
				allowed += 1e-3 * in.tolerance * total[k].Size
			}
			if flow := sum[k].Value - share*total[k].Value; math.Abs(flow) > allowed && (found == nil || walled && !found.walled) {
				found = &transfer{k - 1, flow / total[0].Value, places[i], walled}
			}
		}
	}
	return found, nil
}

// alone reports whether no other of the places shares a component of the domain with place i.
func (in *instant) alone(places [][]float64, i int) bool {
	for j, place := range places {
		if j != i && in.ground.Component(place) == in.ground.Component(places[i]) {
			return false
		}
	}
	return true
}

func (in *instant) weighting(level float64) *weighting {
	return newWeighting(in.rates, in.time, in.survey.Top, level, in.survey.Heart())
}
