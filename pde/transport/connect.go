package transport

import (
	"context"
	"math"
	"time"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/pde"
)

// connect returns a region of at most the given level on which the problem has
// a solution: one whose separate pieces, if it has any, each keep their mass.
func (sc *scene) connect(ctx context.Context, level float64, known *region.Region) (*region.Region, error) {
	began := time.Now()
	defer charge(&sc.clock.mesh, &began)
	// Down to this depth, what is cut off hides whether a piece keeps its mass.
	const decisive = 40
	for top := sc.survey.Top; ; {
		r := known
		// Far deeper than needed, heavy tails are ill conditioned.
		if r == nil || r.Level > level || r.Level < level-10 {
			var err error
			if r, err = sc.cover(level); err != nil {
				return nil, err
			}
		}
		if deeper := sc.probeLevel(&r.Tilt); deeper < r.Level-cutLayer && r.Level > sc.survey.Deepest() {
			level = max(deeper, sc.survey.Deepest())
			continue
		}
		if !sc.Mesh.Fixed() {
			var err error
			if r, err = sc.resolving(r); err != nil {
				return nil, err
			}
		}
		pieces := sc.pieces(r)
		if len(pieces) == 1 {
			return r, nil
		}
		if level = r.Level; level > max(top-decisive, sc.survey.Deepest()) && !r.Whole() {
			level = max(top-decisive, sc.survey.Deepest())
			continue
		}
		moving, err := sc.imbalance(ctx, r, pieces)
		if moving == nil || err != nil {
			return r, err
		}
		if moving.walled || r.Whole() || level < top-700 || level <= sc.survey.Deepest() {
			return nil, pde.Refuse(sc.rates.keys[moving.rate], "at t = %g, mass moves between separate components: the one around %s "+
				"%s %.3g of the total per unit time, and no velocity can carry that across a gap with no density. "+
				"Join the components, or let each keep its mass", sc.time, audit.Format(moving.at),
				map[bool]string{true: "gains", false: "loses"}[moving.flow > 0], math.Abs(moving.flow))
		}
		level = max(top-1.4*(top-level), sc.survey.Deepest())
	}
}

// cover meshes the density down to level. A fixed mesh needs only a box about a straight one.
func (sc *scene) cover(level float64) (*region.Region, error) {
	if sc.Mesh.Fixed() {
		return sc.survey.Cover(level)
	}
	return sc.survey.CoverBent(level)
}

// pieces returns the cells of each piece of r that reaches well above its level.
func (sc *scene) pieces(r *region.Region) (pieces [][]bool) {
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
func (sc *scene) imbalance(ctx context.Context, r *region.Region, pieces [][]bool) (*transfer, error) {
	w, n := sc.weighting(sc.survey.Top), len(sc.rates.keys)
	sums, places := make([][]fem.Integral, len(pieces)), make([][]float64, len(pieces))
	total := make([]fem.Integral, 1+n)
	for i, piece := range pieces {
		m, _ := r.Mesh.Subset(piece)
		centroid := m.Centroid(m.NumCells() / 2)
		var err error
		if sums[i], err = fem.Integrate(ctx, m, 1+n, max(1e-12, 10*sc.survey.RoundOff()), w.integrands); err != nil {
			return nil, err
		}
		places[i] = centroid[:m.Dim]
		for k, sum := range sums[i] {
			total[k] = fem.Integral{Value: total[k].Value + sum.Value, Error: total[k].Error + sum.Error, Size: total[k].Size + sum.Size}
		}
	}
	var found *transfer
	for i, sum := range sums {
		walled, share := sc.alone(places, i), sum[0].Value/total[0].Value
		for k := 1; k <= n; k++ {
			size := sum[k].Size + share*(total[k].Size+1e-3*(w.units[k-1]+math.Abs(w.typical[k-1]))*total[0].Value)
			allowed := 3*(sum[k].Error+share*total[k].Error) + max(1e-11, 10*sc.survey.RoundOff())*size
			if walled {
				// Nothing can cross a wall, so a flow far below the tolerance is no flow.
				allowed += 1e-3 * sc.tolerance * total[k].Size
			}
			if flow := sum[k].Value - share*total[k].Value; math.Abs(flow) > allowed && (found == nil || walled && !found.walled) {
				found = &transfer{k - 1, flow / total[0].Value, places[i], walled}
			}
		}
	}
	return found, nil
}

// alone reports whether no other of the places shares a component of the domain with place i.
func (sc *scene) alone(places [][]float64, i int) bool {
	for j, place := range places {
		if j != i && sc.ground.Component(place) == sc.ground.Component(places[i]) {
			return false
		}
	}
	return true
}
