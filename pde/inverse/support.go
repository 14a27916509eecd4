package inverse

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
)

// A basis does not depend on the mesh, so one mesh follows the densities as the
// optimiser moves them, and each potential is solved for only on the cells that
// hold its density's mass and the gaps between its modes.

const (
	// maxDepth is how far below its top a gap can be, and still be crossed.
	maxDepth = 550
	// maxCells bounds a mesh that the solver chooses.
	maxCells = 16_000
)

var (
	errTooFine = errors.New("a density is too narrow or too rough for any mesh within the limit")
	errGap     = errors.New("the density falls into separate components, with no mass between them")
)

// lattice returns the sampling of a cell by which the mesh is fitted: evenly spaced points that all but reach a cell's sides.
func lattice(dim int) (p pattern) {
	const inset = 1e-3
	n := []int{8, 4}[dim-1]
	for j := range 1 + n*(dim-1) {
		for i := range n + 1 - j {
			p.r = append(p.r, inset+(1-float64(dim+1)*inset)*float64(i)/float64(n))
			p.s = append(p.s, float64(dim-1)*(inset+(1-3*inset)*float64(j)/float64(n)))
		}
	}
	p.w = slices.Repeat([]float64{1}, len(p.r))
	return p
}

// relief is the range of a log-density in each cell, measured from its highest value. It
// is taken at every step of the optimiser, on a mesh in which the audit has left nothing hidden.
type relief struct {
	mesh        *mesh.Mesh
	top, bottom []float64
	// peak is that highest value, and level the height above which the density matters.
	peak, level float64
}

// newRelief takes h on the lattice. What lies below the level changes the kinetic
// energy by about exp(−margin).
func newRelief(m *mesh.Mesh, h []float64, margin float64) *relief {
	r := &relief{mesh: m, top: make([]float64, m.NumCells()), bottom: make([]float64, m.NumCells())}
	n, peak := len(h)/m.NumCells(), floats.Max(h)
	for c := range r.top {
		top, bottom := math.Inf(-1), math.Inf(1)
		for _, value := range h[c*n:][:n] {
			if value > top {
				top = value
			}
			if value < bottom && scalar.Finite(value) {
				bottom = value
			}
		}
		r.top[c], r.bottom[c] = top-peak, min(top, bottom)-peak
	}
	r.peak, r.level = peak, r.deepestPass(margin)-margin
	return r
}

// deepestPass returns the height of the lowest pass between modes that matters,
// or zero. Mass m that crosses a pass of density g costs about m²/g. The passes are
// those of the merge tree: cells are added from the top down, until two islands join.
func (r *relief) deepestPass(margin float64) (pass float64) {
	order := make([]int, len(r.top))
	for c := range order {
		order[c] = c
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(r.top[b], r.top[a]) })
	// An island is named by its highest cell, plus one. Vertices and cells point toward it.
	ofVertex, parent := make([]int, r.mesh.NumVertices()), make([]int, len(order)+1)
	find := func(island int) int {
		for parent[island] != island {
			parent[island] = parent[parent[island]]
			island = parent[island]
		}
		return island
	}
	for _, c := range order {
		parent[c+1] = c + 1
		for _, v := range r.mesh.Cell(c) {
			if ofVertex[v] == 0 {
				ofVertex[v] = c + 1
			}
			high, low := find(ofVertex[v]), find(c+1)
			if r.top[low-1] > r.top[high-1] {
				high, low = low, high
			}
			peak, height := r.top[low-1], (r.top[c]+r.bottom[c])/2
			if parent[low] = high; high != low && peak > r.top[c]+1 && 2*peak-height > -margin {
				pass = min(pass, height)
			}
		}
	}
	return pass
}

// highest returns how high cell c may reach between its samples.
func (r *relief) highest(c int) float64 {
	// overshoot is about the most, as a share of their range, by which a quadratic passes its samples.
	const overshoot = 0.15
	if math.IsInf(r.top[c], -1) {
		return r.top[c]
	}
	return r.top[c] + overshoot*(r.top[c]-r.bottom[c])
}

// matters reports whether cell c may reach above the level.
func (r *relief) matters(c int) bool { return r.highest(c) > max(r.level, -maxDepth-50) }

// markSteep marks the cells that matter and in which the log-density varies by
// more than slack times what suits a quadrature.
func (r *relief) markSteep(marked []bool, slack float64) {
	for c, top := range r.top {
		if r.matters(c) && top-r.bottom[c] > slack*min(5-0.7*top, 20) {
			marked[c] = true
		}
	}
}

// support returns the connected mesh of the cells that matter, and their numbers.
func (r *relief) support() (*mesh.Mesh, []int32, error) {
	if !(r.level > -maxDepth) {
		return nil, nil, errGap
	}
	keep := make([]bool, len(r.top))
	for c := range keep {
		keep[c] = r.matters(c)
	}
	m, cells := r.mesh.Subset(keep)
	if pieces, count := m.Components(); count > 1 {
		highest, _ := slices.BinarySearch(cells, int32(floats.MaxIdx(r.top)))
		for i, c := range cells {
			keep[c] = pieces[i] == pieces[highest]
		}
		m, cells = r.mesh.Subset(keep)
	}
	return m, cells, nil
}

// fitMesh bisects m until it resolves the log-density of each of the coefficients.
func (r *run) fitMesh(ctx context.Context, m *mesh.Mesh, f family, coefficients [][]float64, margin float64) (*mesh.Mesh, error) {
	defer r.clock.charge(&r.clock.Mesh)()
	for ctx.Err() == nil {
		t := f.tabulate(newCloud(m, lattice(m.Dim)))
		marks := make([][]bool, par.Workers())
		par.For(len(coefficients), 1, func(worker, i, _ int) {
			if marks[worker] == nil {
				marks[worker] = make([]bool, m.NumCells())
			}
			newRelief(m, t.logDensity(coefficients[i]), margin).markSteep(marks[worker], 1)
		})
		fine, err := r.bisect(m, func(c int) bool {
			return slices.ContainsFunc(marks, func(marked []bool) bool { return marked != nil && marked[c] })
		})
		if fine == m || err != nil {
			return fine, err
		}
		m = fine
	}
	return nil, ctx.Err()
}

// divisible reports whether the coordinates have digits enough to halve cell c.
func (r *run) divisible(m *mesh.Mesh, c int) bool {
	at := m.Centroid(c)
	return m.Diameter(c) > r.leastCell(math.Hypot(at[0], at[1]))
}

// leastCell returns the size of the smallest cell at a distance from the origin.
func (r *run) leastCell(distance float64) float64 {
	return max(1e-11*math.Abs(distance), 1e-20*r.width)
}

// bisect halves the wanted cells. It returns m itself if there are none.
func (r *run) bisect(m *mesh.Mesh, wanted func(c int) bool) (*mesh.Mesh, error) {
	marked := make([]bool, m.NumCells())
	for c := range marked {
		marked[c] = wanted(c) && r.divisible(m, c)
	}
	if !slices.Contains(marked, true) {
		return m, nil
	}
	if m, _ = m.Bisect(marked); m.NumCells() > maxCells {
		return nil, errTooFine
	}
	return m, nil
}
