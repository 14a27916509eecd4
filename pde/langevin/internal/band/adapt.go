package band

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde/internal/grading"
)

// headroom is how much less rough than it may be a density is on new axes.
const headroom = 20

// excess returns, for each face of axis a, the roughness of a density over what is allowed:
// at a point beside the peak, and on the whole line beside the marginal.
func (r *Run) excess(d Density, a int, peak float64) []float64 {
	axis, v := d.Axes[a], d.views[a]
	axis.assemble()
	masses := d.seen(a, d.Masses, nil)
	marginal, excess := v.sums(masses), make([]float64, len(axis.faces))
	heaviest, others := floats.Max(marginal), d.Axes[1-a].Widths
	// The ends that cut off the tails are walls, whose layers are not worth resolving.
	atWalls := 0.0
	for end, i := range [2]int{0, axis.size() - 1} {
		if !r.Walls[a][end] {
			atWalls = max(atWalls, math.Abs(marginal[i])/axis.Widths[i])
		}
	}
	// At a kink or a wall no cell is narrow enough. One far below the usual width counts by its own.
	const narrow = 4
	usual := 0.0
	for i, width := range axis.Widths {
		usual += marginal[i] * width / narrow
	}
	s := side{Axis: axis, room: make([]float64, readings*tile*v.widest())}
	s.eachFace(v, masses, func(f int, _, _, rough []float64) {
		most, sum := 0.0, 0.0
		for k, own := range rough {
			own = math.Abs(own)
			if sum += own; own > most*others[min(v.column(f, k), len(others)-1)] {
				most = own / others[min(v.column(f, k), len(others)-1)]
			}
		}
		weight := max(math.Abs(marginal[f]), r.Rarity*heaviest)
		excess[f] = max(most/peak, sum*axis.gaps[f]/weight) / r.accuracy * min(1, axis.gaps[f]/usual)
		if sum < atWalls {
			excess[f] = min(excess[f], 1./headroom)
		}
	})
	return excess
}

// regrade returns the axis on which a density with the given excess has its headroom.
func (r *Run) regrade(old *Axis, a int, excess []float64) grading.Line {
	// Roughness passes through zero, so each face takes the worst of its neighbours. No cell
	// changes by more than boldest.
	const neighbours, boldest = 3, 2
	sizes := make([]float64, len(excess))
	for f, gap := range old.gaps {
		worst := floats.Max(excess[max(0, f-neighbours):min(len(excess), f+neighbours+1)])
		factor := math.Pow(headroom*worst, -1/float64(2*old.degree-1))
		sizes[f] = min(gap*max(1./boldest, min(boldest, factor)), r.Widest[a](old.faces[f]))
	}
	return grading.Fit(r.Ends[a][0], r.Ends[a][1], old.faces, sizes, r.accuracy)
}

// cover returns the tiles within half a tile of any node that has mass, and whether one with far
// more than that lies so near to the rim of the grid.
func (r *Run) cover(d Density, peak float64) (tiles []place, spills bool) {
	const (
		// vacant is a density that counts as none, over the roughness that is allowed.
		vacant = 0.03
		// ownShare is the part of a line's mass for which a node is kept, however light the line.
		ownShare = 0.01
		spill    = 10
		half     = tile / 2
	)
	var light [2][]float64
	for a, axis := range d.Axes {
		light[a] = make([]float64, axis.size())
		for i := range light[a] {
			if light[a][i] = math.Inf(1); r.held[a] {
				light[a][i] = ownShare * r.marginals[a][i]
			}
		}
	}
	least, heaviest, v := vacant*r.accuracy*r.Rarity, floats.Max(d.Masses), d.views[0]
	for row, p := range v {
		for c, column := range p.columns {
			for quarter := range 4 {
				i0, j0, worst := row*tile+quarter/2*half, int(column)*tile+quarter%2*half, 0.0
				for i := i0; i < min(i0+half, d.Axes[0].size()); i++ {
					masses := v.row(d.Masses, i)[c*tile+quarter%2*half:]
					for j := j0; j < min(j0+half, d.Axes[1].size()); j++ {
						none := min(least*min(heaviest, peak*d.Axes[0].Widths[i]*d.Axes[1].Widths[j]), light[0][i], light[1][j])
						if mass := math.Abs(masses[j-j0]); mass > worst*none {
							worst = mass / none
						}
					}
				}
				for k := 0; k < 4 && worst > 1; k++ {
					i, j := row+quarter/2-k/2, int(column)+quarter%2-k%2
					if min(i, j) >= 0 && i < len(v) && j < d.Axes[1].tiles() {
						tiles, spills = append(tiles, placeOf(i, j)), spills || worst > spill && !d.has(placeOf(i, j))
					}
				}
			}
		}
	}
	return distinct(tiles), spills
}
