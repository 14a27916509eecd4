package paths

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/spatial/kdtree"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// square is a polynomial on the reference square: entry [j][i] goes with rⁱsʲ.
type square [perSide][perSide]float64

func squareThrough(values []float64) (p square) {
	r := references()[1]
	var rows [PerSquare]float64
	for j := range perSide {
		row := r.through(values, 0, j)
		copy(rows[j*perSide:], row[:perSide])
	}
	for i := range perSide {
		for j, c := range r.through(rows[:], 1, i) {
			if j < perSide {
				p[j][i] = c
			}
		}
	}
	return p
}

// at returns the value, and the slopes in r and s. A row is summed in pairs (Estrin's scheme), whose steps can overlap.
func (p *square) at(r, s float64) (value, dr, ds float64) {
	r2 := r * r
	r4 := r2 * r2
	d2, d3, d4, d5, d6, d7 := 2*r, 3*r2, 4*r*r2, 5*r4, 6*r*r4, 7*r2*r4
	for j := perSide - 1; j >= 0; j-- {
		c := &p[j]
		row := (c[0] + r*c[1] + r2*(c[2]+r*c[3])) + r4*(c[4]+r*c[5]+r2*(c[6]+r*c[7]))
		slope := (c[1] + d2*c[2] + d3*c[3]) + (d4*c[4] + d5*c[5]) + (d6*c[6] + d7*c[7])
		value, dr, ds = value*s+row, dr*s+slope, ds*s+value
	}
	return value, dr, ds
}

func (p *square) value(r, s float64) (value float64) {
	for j := perSide - 1; j >= 0; j-- {
		c := &p[j]
		value = value*s + (c[0] + r*(c[1]+r*(c[2]+r*c[3])) + r*r*r*r*(c[4]+r*(c[5]+r*(c[6]+r*c[7]))))
	}
	return value
}

// patch is a cell in the plane, as polynomials.
type patch struct {
	x, y, log square
	// highest is the largest log-density at a point of it.
	highest float64
}

func (c *Cloud) patches() []patch {
	patches := make([]patch, c.Cells())
	for k := range patches {
		patches[k] = patch{squareThrough(c.in(c.X[0], k)), squareThrough(c.in(c.X[1], k)), squareThrough(c.in(c.Log, k)), slices.Max(c.in(c.Log, k))}
	}
	return patches
}

// squares returns a mesh in which triangles 2k and 2k+1 fill box k.
func squares(boxes []mesh.Box) *mesh.Mesh {
	m := &mesh.Mesh{Dim: 2}
	for k, b := range boxes {
		v := int32(4 * k)
		m.Points = append(m.Points, b.Min[0], b.Min[1], b.Max[0], b.Min[1], b.Max[0], b.Max[1], b.Min[0], b.Max[1])
		m.Cells = append(m.Cells, v, v+1, v+2, v, v+2, v+3)
	}
	return m
}

// Tracer reads a cloud in the plane anywhere, by tracing a point back to where its path began.
type Tracer struct {
	*Cloud
	patches []patch
	labels  *mesh.Locator
	// A search begins at the nearest of some of the cloud's points.
	seeds *kdtree.Tree
	// negligible is the log-density near which one search is enough.
	negligible float64
}

// seed is a point of a cloud, with its number.
type seed struct {
	at     [2]float64
	number int
}

func (s seed) Compare(to kdtree.Comparable, axis kdtree.Dim) float64 {
	return s.at[axis] - to.(seed).at[axis]
}

func (seed) Dims() int { return 2 }

func (s seed) Distance(to kdtree.Comparable) float64 {
	dx, dy := s.Compare(to, 0), s.Compare(to, 1)
	return dx*dx + dy*dy
}

// NewTracer prepares c for reading.
func NewTracer(c *Cloud) *Tracer {
	t := &Tracer{Cloud: c, patches: c.patches(), labels: mesh.NewLocator(squares(c.Labels)), seeds: &kdtree.Tree{}}
	t.negligible = slices.Max(c.Log) - 18
	// A stride that is prime to the count takes them in an order that keeps the tree shallow.
	const stride = 1_000_003
	for j := range c.Mass {
		if i := j * stride % len(c.Mass); i%perSide%3 == 1 && i/perSide%perSide%3 == 1 {
			t.seeds.Insert(seed{[2]float64{c.X[0][i], c.X[1][i]}, i}, false)
		}
	}
	return t
}

// trace returns the cell and the place in it from which a path leads to a point, or −1.
func (t *Tracer) trace(x, y float64) (k int, r, s float64) {
	// Where the cells are sheared, the nearest point may be many of them away, and another serve better.
	const mostTries = 12
	at := seed{at: [2]float64{x, y}}
	nearest, _ := t.seeds.Nearest(at)
	if k, r, s = t.traceFrom(nearest.(seed).number, x, y); k >= 0 || t.Log[nearest.(seed).number] < t.negligible {
		return k, r, s
	}
	others := kdtree.NewNKeeper(mostTries)
	t.seeds.NearestSet(others, at)
	for i := 1; i < len(others.Heap) && k < 0; i++ {
		k, r, s = t.traceFrom(others.Heap[i].Comparable.(seed).number, x, y)
	}
	return k, r, s
}

// traceFrom is trace by Newton's method from point i of the cloud, in short steps from cell to cell.
func (t *Tracer) traceFrom(i int, x, y float64) (k int, r, s float64) {
	// A cell's polynomials also serve in a rim about it, in which its neighbours' may differ.
	const mostSteps, longest, rim, close = 100, 0.5, 1.02, 1e-7
	nodes := t.cell().nodes
	k, r, s = i/PerSquare, nodes[i%perSide], nodes[i/perSide%perSide]
	for steps, outside := 0, 0; steps < mostSteps && outside < 3; steps++ {
		px, a, b := t.patches[k].x.at(r, s)
		py, c, d := t.patches[k].y.at(r, s)
		dr, ds := (d*(x-px)-b*(y-py))/(a*d-b*c), (a*(y-py)-c*(x-px))/(a*d-b*c)
		length := max(math.Abs(dr), math.Abs(ds))
		if !(length < math.Inf(1)) {
			break
		}
		if r, s = r+dr*min(1, longest/length), s+ds*min(1, longest/length); length < close {
			return k, r, s
		}
		if max(math.Abs(r), math.Abs(s)) <= rim {
			continue
		}
		// It goes on from just within the next cell, however small that is.
		r, s = min(max(r, -rim), rim), min(max(s, -rim), rim)
		box := t.Labels[k]
		u, v := box.Min[0]+(r+1)/2*(box.Max[0]-box.Min[0]), box.Min[1]+(s+1)/2*(box.Max[1]-box.Min[1])
		if cell, _, _ := t.labels.Locate(u, v); cell < 0 {
			outside++
		} else {
			k, box = int(cell/2), t.Labels[cell/2]
			r, s = 2*(u-box.Min[0])/(box.Max[0]-box.Min[0])-1, 2*(v-box.Min[1])/(box.Max[1]-box.Min[1])-1
		}
	}
	return -1, 0, 0
}

// Read returns the density at some points, which is zero outside the cells. It sets score, unless nil, to the gradient of its logarithm.
func (t *Tracer) Read(x, score pde.Points) []float64 {
	density := make([]float64, x.Len())
	par.For(x.Len(), 256, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			if !(math.Abs(x[0][i])+math.Abs(x[1][i]) < 1e150) {
				continue
			}
			k, r, s := t.trace(x[0][i], x[1][i])
			if k < 0 {
				continue
			}
			p := &t.patches[k]
			log, dr, ds := p.log.at(r, s)
			// The polynomial of a light cell may be wild.
			if density[i] = math.Exp(min(log, p.highest+1)); score != nil {
				_, a, b := p.x.at(r, s)
				_, c, d := p.y.at(r, s)
				score[0][i], score[1][i] = (d*dr-c*ds)/(a*d-b*c), (a*ds-b*dr)/(a*d-b*c)
			}
		}
	})
	return density
}

// onSquares returns a mesh on which cell k lies in [2k, 2k+1] × [0, 1], and the function that takes points of that to
// the plane, with the mass per area there.
func (c *Cloud) onSquares() (*mesh.Mesh, func(x pde.Points, weights []float64, u [][]float64)) {
	patches, boxes, logWeights := c.patches(), make([]mesh.Box, c.Cells()), make([]square, c.Cells())
	for k := range boxes {
		boxes[k] = mesh.Box{Min: [2]float64{float64(2 * k), 0}, Max: [2]float64{float64(2*k + 1), 1}}
		logWeights[k] = squareThrough(c.cell().logWeights(c.in(c.Mass, k)))
	}
	return squares(boxes), func(x pde.Points, weights []float64, u [][]float64) {
		for i, label := range u[0] {
			k := int(label+0.5) / 2
			r, s := 2*(label-float64(2*k))-1, 2*u[1][i]-1
			x[0][i], x[1][i], weights[i] = patches[k].x.value(r, s), patches[k].y.value(r, s), math.Exp(logWeights[k].value(r, s))
		}
		floats.Scale(4, weights)
	}
}
