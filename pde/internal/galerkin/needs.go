package galerkin

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/mesh"
)

// snapshot is a solution within a slab, with what it says of the mesh.
type snapshot struct {
	time float64
	// u holds the density's nodal values, and log any of its logarithm.
	u, log []float64
	// left holds what has gone by each exit since the slab began.
	left []float64
	// unit is 1 over the peak. levels holds each cell's density over that of the bulk, and errors its tail over what is allowed.
	unit    float64
	levels  []float64
	errors  []mesh.Metric
	tails   []fem.Tail
	strains []strain
	// excess is above 1 if the mesh does not serve. cut and leak are those of [State], the second as a rate.
	excess, cut, leak float64
	// parted is that of [State].
	parted float64
	// roughness is the part of excess that the tails give.
	roughness float64
	// start, in a slab's first snapshot, is one from before it.
	start *snapshot
}

const (
	// A mesh is made for errors that are headroom times smaller than it may come to have, since its cells are not all as wished.
	headroom = 25.0
	// A cell of vacuum may come to hold spill times the density that it was made for.
	spill = 30.0
	// In the tails the allowed error falls as this power of the density.
	tailPower = 0.4
	// A cell's sides change by a factor from finest to coarsest at a time.
	finest, coarsest = 0.4, 2.0
)

// assess completes a snapshot on a system's mesh, whose errors may be lenience times as large as usual.
func (r *run) assess(s *system, shot *snapshot, lenience float64) *snapshot {
	m, t, tails := s.Space.Mesh, shot.time, s.Space.Tails(shot.u)
	shot.tails, shot.strains, shot.levels, shot.errors = tails, slices.Clone(s.strains), make([]float64, len(tails)), make([]mesh.Metric, len(tails))
	if shot.log != nil {
		shot.errors = logErrors(s.Space, shot.log, lenience*r.Accuracy)
	}
	peak := 0.0
	for _, tail := range tails {
		peak = max(peak, tail.Peak)
	}
	place, _ := s.motion.at(t)
	shot.unit = 1 / peak
	// The tails of a linear equation are resolved more closely, lest their noise grow. Those of another may be fronts.
	weight, floor := shot.unit/r.contrast, r.Vacuum
	if r.Response != nil {
		floor = 1
	}
	var atWall map[int32]bool
	if r.SingularWalls || s.rim != nil && m.Dim == 2 {
		atWall = map[int32]bool{}
		for _, side := range m.Sides() {
			atWall[side.From], atWall[side.To] = true, true
		}
	}
	for c, tail := range tails {
		level := weight * tail.Peak
		f := weight / (lenience * r.Accuracy * max(level, math.Pow(max(level, floor), tailPower)))
		e := shot.errors[c]
		if floats.AddScaled(e[:], f*f, tail.Error[:]); shot.log != nil {
			level = max(level, spill*r.Vacuum) // no cell is left out
		}
		smallest := r.Smallest
		if r.Diffusivity*(t-r.Start.Time) > smallest*smallest || shot.log != nil && weight*tail.Peak < r.Vacuum {
			smallest = 0 // the start's detail has gone, or nothing there smooths an error of the logarithm
		}
		for _, corner := range r.Corners {
			if slices.ContainsFunc(m.Cell(c), func(v int32) bool { return [2]float64(m.Point(v)) == corner.At }) {
				smallest = max(smallest, corner.Size)
			}
		}
		excess := math.Sqrt(e[0] + e[2])
		if smallest > 0 {
			// A cell is wished no thinner than smallest, and serves while it is not much thicker.
			ratio, p := thickness(m, c, place)/smallest, float64(r.Degrees[0])
			f := min(1, math.Pow(math.Pow(ratio, p)/headroom/(excess+1e-300), 2))
			e, excess = mesh.Metric{f * e[0], f * e[1], f * e[2]}, min(excess, math.Pow(ratio/ample, p))
		}
		if atWall != nil && slices.ContainsFunc(m.Cell(c), func(v int32) bool { return atWall[v] }) {
			// No polynomial follows a pole, or the place where a drift grazes an exit, so the cell has only to hold a negligible mass. Its error is about its share of that.
			// It also serves once it is so thin that rounding would spoil a thinner one.
			const thinnest = 1e-11
			most := min(math.Abs(tail.Mean)*m.Measure(c)/(r.mass*r.InTime), math.Pow(thickness(m, c, place)/(thinnest*r.Start.Width), 8))
			f := min(1, most/(excess+1e-300))
			e, excess = mesh.Metric{f * f * e[0], f * f * e[1], f * f * e[2]}, min(excess, most)
		}
		if s.blind != nil && s.blind[c] {
			shot.strains[c].share = 1
		}
		shot.levels[c], shot.errors[c] = level, e
		shot.roughness = max(shot.roughness, excess)
		shot.excess = max(shot.excess, excess, shot.strains[c].share*level/(spill*r.Vacuum))
		felt := shot.strains[c].share * math.Abs(tail.Mean) * m.Measure(c) / r.mass
		if shot.cut += felt; s.atCut != nil && s.atCut[c] {
			shot.leak += felt * s.strains[c].haste
		}
	}
	return shot
}

// contrastOf returns the density of the bulk over the peak. It is about 1 for a Gaussian in the plane, and
// less if a low, wide mode or a heavy tail holds a share of the mass, which must then be resolved too.
func contrastOf(m *mesh.Mesh, tails []fem.Tail) float64 {
	const leastShare = 0.01
	order, total := make([]int, len(tails)), 0.0
	for c, tail := range tails {
		order[c], total = c, total+tail.Mean*m.Measure(c)
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(tails[a].Peak, tails[b].Peak) })
	contrast, below := 1.0, 0.0
	for _, c := range order {
		if below += tails[c].Mean * m.Measure(c) / total; below > leastShare {
			contrast = min(contrast, tails[c].Peak/tails[order[len(order)-1]].Peak/below)
		}
	}
	return contrast
}

// thickness returns the least extent of a cell in space.
func thickness(m *mesh.Mesh, c int, place affine) float64 {
	if m.Dim == 1 {
		return place.matrix[0] * m.Measure(c)
	}
	_, thin, _ := principal(mesh.Metric{1, 0, 1}.Through(place.after(affine{matrix: m.Unit(c)}.inverse()).matrix))
	return math.Sqrt(max(0, thin))
}

// needs is what some snapshots ask of a mesh.
type needs struct {
	*run
	mesh *mesh.Mesh
	// levels and errors hold each cell's largest. shapes is the sum of its errors, and sum that of the solutions, each over its peak.
	levels, errors []float64
	shapes, ridges []mesh.Metric
	sum            []float64
}

func (r *run) newNeeds(V *fem.Space) *needs {
	n := V.Mesh.NumCells()
	return &needs{r, V.Mesh, make([]float64, n), make([]float64, n), make([]mesh.Metric, n), make([]mesh.Metric, n), V.NewVector()}
}

func (n *needs) add(shot *snapshot) {
	for c, e := range shot.errors {
		if ridge := shot.strains[c].ridge; ridge[0]+ridge[2] > n.ridges[c][0]+n.ridges[c][2] {
			n.ridges[c] = ridge
		}
		n.levels[c], n.errors[c] = max(n.levels[c], shot.levels[c]), max(n.errors[c], e[0]+e[2])
		n.shapes[c] = mesh.Metric{n.shapes[c][0] + e[0], n.shapes[c][1] + e[1], n.shapes[c][2] + e[2]}
	}
	for i, value := range shot.u {
		n.sum[i] += shot.unit * value
	}
}

// wish returns the metric that cell c asks for, and how many cells it would become.
func (n *needs) wish(c int) (metric mesh.Metric, cells float64) {
	if n.levels[c] < n.Vacuum {
		return metric, 0
	}
	high, low, axes := principal(n.shapes[c])
	parts := [2]float64{1, 1}
	for k, part := range []float64{high, low}[:n.mesh.Dim] {
		share := math.Ldexp(2*headroom*headroom, n.stalls) * n.errors[c] * max(0, part) / (high + low + 1e-300)
		parts[k] = min(max(math.Pow(share, 1/float64(n.Degrees[0])), 1/(coarsest*coarsest)), 1/(finest*finest))
	}
	metric = mesh.Metric{parts[0], 0, parts[1]}.Through(axes)
	if ridge := n.ridges[c]; ridge != (mesh.Metric{}) {
		// A margin allows for cells that are not as wished, and for a longer slab.
		const margin = 3
		f := min(margin, 1/(finest*finest*max(ridge[0], ridge[2])))
		metric = metric.Intersect(mesh.Metric{f*ridge[0] + 1e-6, f * ridge[1], f*ridge[2] + 1e-6})
	}
	return metric.Through(n.mesh.Unit(c)), math.Sqrt(metric[0]*metric[2] - metric[1]*metric[1])
}

// cells returns about how many are needed, outside the vacuum.
func (n *needs) cells() (count float64) {
	for c := range n.levels {
		_, cells := n.wish(c)
		count += cells
	}
	return count
}
