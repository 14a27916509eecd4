package band

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/pde/internal/grading"
)

const (
	// tile is the number of nodes along the side of a tile.
	tile = 8
	// MaxDegree is the highest degree, whose stencils reach across one tile.
	MaxDegree = tile
)

// What an axis finds at each face, from the nodes about it.
const (
	value = iota
	slope
	// roughness is the highest difference, scaled as the upwind flux of order 2p − 1 has it.
	roughness
	readings
)

// Axis is a line of elements. Face f lies between the nodes f and f + 1. At each end the
// density is mirrored, so that nothing crosses it.
type Axis struct {
	grading.Line
	degree int
	// faces are the faces' places, and gaps the cells' width there.
	faces, gaps []float64
	basis       quad.Lagrange
	// read takes masses to the readings of their density, and spread takes fluxes at the faces
	// to the masses that cross them in the weak form.
	read, spread operator
}

// operator is a banded matrix. For each tile's rows it holds their blocks in the tile before,
// the same tile and the next.
type operator struct {
	outputs int
	entries []float64
}

func newOperator(tiles, outputs int) operator {
	return operator{outputs, make([]float64, tiles*3*outputs*tile*tile)}
}

func (o operator) block(r, neighbour int) []float64 {
	size := o.outputs * tile * tile
	return o.entries[(3*r+neighbour)*size:][:size]
}

func (o operator) add(output, row, column int, entry float64) {
	o.block(row/tile, column/tile-row/tile+1)[(output*tile+row%tile)*tile+column%tile] += entry
}

// NewAxis returns the elements of a degree on a line.
func NewAxis(line grading.Line, degree int) *Axis {
	steps := make([]float64, 2*degree)
	for k := range steps {
		steps[k] = float64(k + 1 - degree)
	}
	a := &Axis{Line: line, degree: degree, basis: quad.NewLagrange(steps)}
	a.faces, a.gaps = line.Between()
	return a
}

func (a *Axis) size() int { return len(a.Nodes) }

func (a *Axis) tiles() int { return (a.size() + tile - 1) / tile }

// mirror returns the node that stands for number i, which may lie past an end.
func (a *Axis) mirror(i int) int {
	period := 2 * a.size()
	i = (i%period + period) % period
	return min(i, period-1-i)
}

// assemble sets the operators, unless they are set.
func (a *Axis) assemble() {
	if a.read.entries != nil {
		return
	}
	p := a.degree
	var weights [readings][2 * MaxDegree]float64
	a.basis.Values(weights[value][:2*p], 0.5)
	a.basis.Slopes(weights[slope][:2*p], 0.5)
	for k := range 2 * p {
		weights[roughness][k] = float64((1-(k+p)%2*2)*combin.Binomial(2*p-1, k)) / float64(2*p*combin.Binomial(2*p-1, p))
	}
	a.read, a.spread = newOperator(a.tiles(), readings), newOperator(a.tiles(), 1)
	for f, gap := range a.gaps {
		first, slopes := f+1-p, [2 * MaxDegree]float64{}
		for k := range 2 * p {
			i := a.mirror(first + k)
			a.read.add(value, f, i, weights[value][k]/a.Widths[i])
			a.read.add(slope, f, i, weights[slope][k]/(a.Widths[i]*gap))
			a.read.add(roughness, f, i, weights[roughness][k]/a.Widths[i])
			slopes[i-first] += weights[slope][k]
		}
		// The test function of a face is one at the nodes up to it, and zero at the others.
		for i, sum := max(0, first), 0.0; i < min(len(a.gaps), f+p); i++ {
			sum += slopes[i-first]
			a.spread.add(0, i, f, -sum)
		}
	}
}

// stencil takes masses at some nodes to their density at a point.
type stencil struct {
	nodes   [2 * MaxDegree]int32
	weights [2 * MaxDegree]float64
}

// stencil returns that of x, and whether x lies on the axis.
func (a *Axis) stencil(x float64) (s stencil, inside bool) {
	if !a.Covers(x) {
		return s, false
	}
	before, share := math.Modf(a.Locate(x) + 1)
	a.basis.Values(s.weights[:2*a.degree], share)
	for k := range s.nodes {
		i := a.mirror(int(before) - a.degree + min(k, 2*a.degree-1))
		s.nodes[k], s.weights[k] = int32(i), s.weights[k]/a.Widths[i]
	}
	return s, true
}

// span returns the first node of the stencil, and the one after its last.
func (s *stencil) span() (lo, hi int) {
	return int(slices.Min(s.nodes[:])), int(slices.Max(s.nodes[:])) + 1
}
