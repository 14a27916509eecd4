package gmsh

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/fempde/fempde/mesh"
)

// mesh resolves the node tags, checks that the triangles lie flat, and joins them.
func (r *reader) mesh() (*mesh.Mesh, error) {
	nodes := r.resolve()
	if r.err == nil {
		r.checkFlat(nodes)
	}
	if r.err != nil {
		return nil, r.err
	}
	build := mesh.FromTriangles
	if r.stride == 6 {
		build = mesh.FromQuadraticTriangles
	}
	m, err := build(r.points, nodes)
	if bad, ok := errors.AsType[*mesh.CellError](err); ok {
		r.failIn(bad.Cell, "%s", bad.Reason)
		return nil, r.err
	}
	return m, err
}

func (r *reader) failIn(triangle int, format string, args ...any) {
	e := r.triangles[triangle]
	r.failAt(e.offset, "element %d %s", e.tag, fmt.Sprintf(format, args...))
}

// resolve returns stride node numbers for each triangle, with −1 for the middles
// that a first-order triangle among second-order ones lacks.
func (r *reader) resolve() []int {
	index := r.indexNodes()
	nodes, tags := make([]int, 0, r.stride*len(r.triangles)), r.corners
	for i, e := range r.triangles {
		for k := range r.stride {
			node := -1
			if k < 3 || e.quadratic {
				if node = index.find(tags[0]); node < 0 {
					r.failIn(i, "uses node %d, which $Nodes does not list; save the mesh again", tags[0])
					return nil
				}
				tags = tags[1:]
			}
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// nodeIndex holds 1 + the place of each node tag: in a slice if the tag is small.
type nodeIndex struct {
	small []int
	large map[int]int
}

func (x nodeIndex) find(tag int) int {
	if uint(tag) < uint(len(x.small)) {
		return x.small[tag] - 1
	}
	return x.large[tag] - 1
}

func (r *reader) indexNodes() nodeIndex {
	index := nodeIndex{make([]int, 2*len(r.nodeTags)), map[int]int{}}
	for node, tag := range r.nodeTags {
		switch first := index.find(tag); {
		case first >= 0 && !slices.Equal(r.points[2*first:][:2], r.points[2*node:][:2]):
			r.err = &Error{Reason: fmt.Sprintf("node %d is listed twice, in different places; save the mesh again", tag)}
		case uint(tag) < uint(len(index.small)):
			index.small[tag] = node + 1
		default:
			index.large[tag] = node + 1
		}
	}
	return index
}

// checkFlat refuses triangles whose z varies by more than round-off.
func (r *reader) checkFlat(nodes []int) {
	first, extent := nodes[0], 0.0
	for _, node := range nodes {
		if node < 0 {
			continue
		}
		if distance := math.Abs(r.points[2*node]-r.points[2*first]) + math.Abs(r.points[2*node+1]-r.points[2*first+1]); distance > extent {
			extent = distance
		}
	}
	slack := 1e-9*extent + 1e-14*math.Abs(r.z[first])
	if i := slices.IndexFunc(nodes, func(node int) bool { return node >= 0 && !(math.Abs(r.z[node]-r.z[first]) <= slack) }); i >= 0 {
		r.failIn(i/r.stride, "has node %d at z = %g, but node %d is at z = %g: the mesh is not flat in x and y; "+
			"save a surface that lies in the plane z = 0", r.nodeTags[nodes[i]], r.z[nodes[i]], r.nodeTags[first], r.z[first])
	}
}
