package flow

import (
	"math"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Network is linear elements with lumped mass on a Delaunay mesh, seen as nodes
// that hold mass and edges that carry it. It is not changed once built.
type Network struct {
	// X holds the nodes, and Volume the measure of each one's Voronoi cell.
	X      pde.Points
	Volume []float64
	// Edge e runs from node From[e] to node To[e]. Its conductance is the width of
	// the face between their cells over its length, and is never negative.
	From, To    []int32
	Conductance []float64
	// Axes holds a grid's nodes along each axis, and is nil for other meshes.
	//
	// A grid of n nodes in rows of nx has first the n − 1 edges from each node to
	// the next, with no conductance between rows, and then the n − nx edges from
	// each node to the one above. So its loops need no indices.
	Axes [][]float64

	triangles *mesh.Mesh // nil for a grid
	parts     int        // into which the edges of level 0 were cut, if they were
	// around lists the edges at node i from first[i] to first[i+1].
	first, around []int32
	locator       func() *mesh.Locator
}

// newGrid returns the tensor grid with the given nodes and cell widths.
func newGrid(nodes, widths [][]float64) *Network {
	xs, wx, ys, wy := nodes[0], widths[0], []float64{0}, []float64{1}
	if len(nodes) == 2 {
		ys, wy = nodes[1], widths[1]
	}
	nx, n := len(xs), len(xs)*len(ys)
	edges := 2*n - 1 - nx
	g := &Network{X: pde.NewPoints(len(nodes), n), Volume: make([]float64, n), Axes: nodes,
		From: make([]int32, edges), To: make([]int32, edges), Conductance: make([]float64, edges)}
	for j, y := range ys {
		for i, x := range xs {
			v := j*nx + i
			g.X[len(nodes)-1][v] = y
			g.X[0][v], g.Volume[v] = x, wx[i]*wy[j]
			if v+1 < n {
				g.From[v], g.To[v] = int32(v), int32(v+1)
			}
			if i+1 < nx {
				g.Conductance[v] = wy[j] / (xs[i+1] - x)
			}
			if e := n - 1 + v; j+1 < len(ys) {
				g.From[e], g.To[e], g.Conductance[e] = int32(v), int32(v+nx), wx[i]/(ys[j+1]-y)
			}
		}
	}
	g.link()
	return g
}

// link lists the edges about each node.
func (n *Network) link() {
	n.first = make([]int32, len(n.Volume)+2)
	joins := func(e int) bool { return n.Axes == nil || n.Conductance[e] > 0 }
	for e, from := range n.From {
		if joins(e) {
			n.first[from+2]++
			n.first[n.To[e]+2]++
		}
	}
	for i := 2; i < len(n.first); i++ {
		n.first[i] += n.first[i-1]
	}
	n.around = make([]int32, n.first[len(n.first)-1])
	for e, from := range n.From {
		if joins(e) {
			for _, v := range [2]int32{from, n.To[e]} {
				n.around[n.first[v+1]] = int32(e)
				n.first[v+1]++
			}
		}
	}
}

func (n *Network) edgesAt(v int32) []int32 { return n.around[n.first[v]:n.first[v+1]] }

// across returns the other end of the edge e at node v.
func (n *Network) across(e, v int32) int32 { return n.From[e] + n.To[e] - v }

// Mesh returns the cells.
func (n *Network) Mesh() *mesh.Mesh {
	switch len(n.Axes) {
	case 1:
		return mesh.NewInterval(n.Axes[0])
	case 2:
		return mesh.NewGrid(n.Axes[0], n.Axes[1])
	}
	return n.triangles
}

// NewNodal returns a zero for each node.
func (n *Network) NewNodal() []float64 { return make([]float64, len(n.Volume)) }

// NewEdgewise returns a zero for each edge.
func (n *Network) NewEdgewise() []float64 { return make([]float64, len(n.From)) }

// strides returns, for each axis of a grid, the step in node number along it.
func (n *Network) strides() []int { return []int{1, len(n.Axes[0])}[:len(n.Axes)] }

// Lines calls body for each axis of a grid, with the range of the edges along it
// and the step in number from one to the next on the same line.
func (n *Network) Lines(body func(first, end, stride int)) {
	first := 0
	for _, stride := range n.strides() {
		end := first + len(n.Volume) - stride
		body(first, end, stride)
		first = end
	}
}

// Inner returns 1 for the edges of a grid that have two more on each side along
// their line, and 0 for the others.
func (n *Network) Inner() []float64 {
	inner, c := n.NewEdgewise(), n.Conductance
	n.Lines(func(first, end, stride int) {
		for e := first + 2*stride; e < end-2*stride; e++ {
			if min(c[e-2*stride], c[e-stride], c[e], c[e+stride], c[e+2*stride]) > 0 {
				inner[e] = 1
			}
		}
	})
	return inner
}

// Ends calls body on runs of edges, from number e on, with u's values at the
// nodes that they leave and reach. The body must not change those.
func (n *Network) Ends(u []float64, body func(e int, from, to []float64)) {
	if n.Axes != nil {
		n.Lines(func(first, _, stride int) { body(first, u[:len(u)-stride], u[stride:]) })
		return
	}
	const run = 256
	from, to := make([]float64, run), make([]float64, run)
	for e := 0; e < len(n.From); e += run {
		count := min(run, len(n.From)-e)
		for k := range count {
			from[k], to[k] = u[n.From[e+k]], u[n.To[e+k]]
		}
		body(e, from[:count], to[:count])
	}
}

// Combine sets dst to op(u at the end, u at the beginning) on each edge.
func (n *Network) Combine(dst []float64, op simd.Op, u []float64) {
	n.Ends(u, func(e int, from, to []float64) { op.Apply(dst[e:e+len(from)], to, from, nil) })
}

// Gather sets dst to each node's net inflow, given the flux along each edge.
func (n *Network) Gather(dst, flux []float64) {
	if n.Axes == nil {
		for v := range dst {
			sum := 0.0
			for _, e := range n.edgesAt(int32(v)) {
				// An edge runs to its higher node. This is 1 there and −1 at the other, without a branch.
				sign := 1 | (int32(v)-n.To[e])>>31
				sum += flux[e] * float64(sign)
			}
			dst[v] = sum
		}
		return
	}
	last, nx := len(dst)-1, len(n.Axes[0])
	dst[0], dst[last] = -flux[0], flux[last-1]
	simd.OpSub.Apply(dst[1:last], flux[:last-1], flux[1:last], nil)
	if up := flux[last:]; len(up) > 0 {
		simd.OpSub.Apply(dst[:len(up)], dst[:len(up)], up, nil)
		simd.OpAdd.Apply(dst[nx:], dst[nx:], up, nil)
	}
}

// Midpoints returns the middle of each edge.
func (n *Network) Midpoints() pde.Points {
	middle := pde.NewPoints(len(n.X), len(n.From))
	for k, x := range n.X {
		n.Combine(middle[k], simd.OpAdd, x)
		simd.OpMul.Apply(middle[k], middle[k], []float64{0.5}, nil)
	}
	return middle
}

// evaluate sets dst to f at the points x, on all cores.
func evaluate(dst []float64, f pde.Func, x pde.Points, t float64) {
	par.For(len(dst), 16384, func(_, lo, hi int) { f(dst[lo:hi], x.Slice(lo, hi), t) })
}

// Sample sets dst to f at the nodes. Where f is NaN or has the infinity that
// the sign gives (either, if it is zero), a point just beside the node is taken
// instead, which steps over isolated singularities.
func (n *Network) Sample(dst []float64, f pde.Func, t float64, sign int) {
	evaluate(dst, f, n.X, t)
	var nodes []int32
	for v, value := range dst {
		if !scalar.Finite(value) && (math.IsNaN(value) || math.IsInf(value, sign)) {
			nodes = append(nodes, int32(v))
		}
	}
	if len(nodes) == 0 {
		return
	}
	beside, values := pde.NewPoints(len(n.X), len(nodes)), make([]float64, len(nodes))
	for i, v := range nodes {
		n.moveInward(beside, i, v, 0.1)
	}
	evaluate(values, f, beside, t)
	for i, v := range nodes {
		dst[v] = values[i]
	}
}

// moveInward sets point i of dst to node v, moved toward its neighbours by
// about the given share of a cell, in no special direction.
func (n *Network) moveInward(dst pde.Points, i int, v int32, share float64) {
	for k, x := range n.X {
		dst[k][i] = x[v]
		for j, e := range n.edgesAt(v) {
			dst[k][i] += share * (x[n.across(e, v)] - x[v]) / float64(2+j*j)
		}
	}
}
