package galerkin

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
)

// The mesh follows exits that move as the arbitrary Lagrangian–Eulerian method has it, with an affine frame.

// Edge is a function that vanishes on a part of an exit's edge, with its gradient and its rate of change.
type Edge struct {
	Level, Rate pde.Func
	Gradient    pde.VectorFunc
}

// Moving describes exits that move.
type Moving struct {
	// Edges holds those of all the exits.
	Edges []Edge
	// Inside is 1 in any exit, and 0 elsewhere.
	Inside pde.Func
	// Timeline holds their features in time.
	Timeline evolve.Timeline
}

// boundary is points of a mesh's boundary, which a frame has to keep on the exits' edges or on the walls.
type boundary struct {
	*Moving
	// points are in the frame's round coordinates, and normals in the space.
	points  pde.Points
	normals [][2]float64
	// edges holds the number of each point's, or −1 on a wall or a seam.
	edges []int
}

// jets returns an edge's level, rate and gradient at some points.
func (e Edge) jets(x pde.Points, t float64) pde.Points {
	jets := pde.NewPoints(4, x.Len())
	e.Level(jets[0], x, t)
	e.Rate(jets[1], x, t)
	e.Gradient(jets[2:2+len(x)], x, t)
	return jets
}

// newTrack returns the frame that follows the exits of a mesh, as that lies at time t.
func newTrack(moving *Moving, m *mesh.Mesh, t float64) *motion {
	b, x := &boundary{Moving: moving}, make(pde.Points, m.Dim)
	var onExit []bool
	for _, side := range m.Sides() {
		for _, share := range []float64{0.2, 0.7}[:m.Dim] {
			if p, normal := m.Along(side, share); side.Label != Open {
				for k := range x {
					x[k] = append(x[k], p[k])
				}
				b.normals, b.edges, onExit = append(b.normals, normal), append(b.edges, -1), append(onExit, side.Label > 0)
			}
		}
	}
	nearest := slices.Repeat([]float64{math.Inf(1)}, x.Len())
	for k, edge := range moving.Edges {
		jets := edge.jets(x, t)
		for i, level := range jets[0] {
			if distance := math.Abs(level) / math.Hypot(jets[2][i], jets[3][i]); onExit[i] && distance < nearest[i] {
				nearest[i], b.edges[i] = distance, k
			}
		}
	}
	// About the middle of the boundary, and on the scale of the mesh, the least motion is a translation wherever that will do.
	box := m.Bounds()
	size := math.Hypot(box.Max[0]-box.Min[0], box.Max[1]-box.Min[1])
	track := &motion{round: affine{matrix: [4]float64{size, 0, 0, [2]float64{1, size}[m.Dim-1]}}, boundary: b, points: x, since: identity}
	for k, coordinate := range x {
		track.round.shift[k] = floats.Sum(coordinate) / float64(max(1, len(coordinate)))
	}
	track.round.inverse().apply(x, x)
	b.points = x
	return track
}

// fit returns the least linear velocity, in the round coordinates, that keeps the points of a placed frame on their edges.
// It also returns how far they are from those.
func (b *boundary) fit(round, state affine, t float64) (fit affine, astray float64) {
	dim, n, place := len(b.points), len(b.edges), round.after(state)
	x, jets := pde.NewPoints(dim, n), make([]pde.Points, len(b.Edges))
	place.apply(x, b.points)
	rows, speeds := mat.NewDense(n+1, 6, nil), mat.NewVecDense(n+1, nil)
	for i, edge := range b.edges {
		p := [2]float64{b.points[0][i], float64(dim-1) * b.points[dim-1][i]}
		nx, ny, speed := b.normals[i][0], b.normals[i][1], 0.0
		here, home := place.at(p), round.at(p)
		off := nx*(here[0]-home[0]) + ny*(here[1]-home[1])
		if edge >= 0 {
			if jets[edge] == nil {
				jets[edge] = b.Edges[edge].jets(x, t)
			}
			off, speed, nx, ny = jets[edge][0][i], -jets[edge][1][i], jets[edge][2][i], jets[edge][3][i]
		}
		length := math.Hypot(nx, ny)
		nx, ny, astray = nx/length, ny/length, max(astray, math.Abs(off)/length)
		rows.SetRow(i, []float64{nx, ny, nx * p[0], nx * p[1], ny * p[0], ny * p[1]})
		speeds.SetVec(i, speed/length/round.matrix[0])
	}
	var svd mat.SVD
	var velocity mat.VecDense
	if !(astray < math.Inf(1)) || !svd.Factorize(rows, mat.SVDThin) || svd.Rank(1e-9) == 0 {
		return fit, astray
	}
	svd.SolveVecTo(&velocity, speeds, svd.Rank(1e-9))
	return affineOf(velocity.RawVector().Data), astray
}

// ErrDeforms ends a run whose exits no frame can follow.
var ErrDeforms = &pde.ToleranceError{Limit: "the exits and the walls do not move as one affine map, as a translation, a turn or a stretch: " +
	"an exit jumps, bends, appears, or passes a wall or another exit"}

// followExits gives a slab the frame of the exits, and ends it where that does.
func (r *run) followExits(ctx context.Context, s *slab) error {
	if r.track == nil || s.from >= r.track.times[len(r.track.times)-1] {
		end, all := s.to, s.whole
		if i := slices.IndexFunc(r.Moving.Timeline.Breaks, func(t float64) bool { return t > s.from+1e-12*(end-s.from) }); i >= 0 {
			end = min(end, r.Moving.Timeline.Breaks[i])
		}
		if all == nil {
			all = s.mesh
		}
		r.track = newTrack(r.Moving, all, s.from)
		// The frame's error is one of the exits' places, which both runs share.
		width, span := r.track.round.matrix[0], pde.Time{Start: s.from, End: end}
		reached, _ := r.track.follow(ctx, span, r.Moving.Timeline, max(1e-3*r.InTime*r.Start.Width/width, 1e-13))
		count := slices.IndexFunc(r.track.times, func(t float64) bool { return !r.holds(all, within(t, s.from, end)) })
		if count >= 0 {
			r.track.times = r.track.times[:count]
		}
		if len(r.track.times) < 2 || !(reached > s.from) || count >= 0 && r.track.times[count-1]-s.from < 1e-6*(end-s.from) {
			return ErrDeforms
		}
	}
	track := *r.track
	place, _ := r.track.at(s.from)
	track.since = place.inverse()
	s.motion, s.to = &track, min(s.to, track.times[len(track.times)-1])
	return nil
}

// holds reports whether, at time t, the track has carried a mesh to where the exits are not.
func (r *run) holds(m *mesh.Mesh, t float64) bool {
	place, _ := r.track.at(t)
	_, astray := r.track.boundary.fit(r.track.round, r.track.round.inverse().after(place).after(r.track.round), t)
	x := centroids(m)
	for i, v := range m.Cells {
		for k, at := range m.Point(v) {
			const inward = 1e-3
			x[k] = append(x[k], at+inward*(x[k][i/(m.Dim+1)]-at))
		}
	}
	inside := make([]float64, x.Len())
	place.apply(x, x)
	r.Moving.Inside(inside, x, t)
	return astray <= max(0.1*r.InTime*r.Start.Width, 1e-11*r.track.round.matrix[0]) && slices.Max(inside) == 0
}
