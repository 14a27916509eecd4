package mesh

import (
	"slices"
	"sort"

	"github.com/fempde/fempde/internal/par"
)

// Edges lists the edges of a triangle mesh, sorted by their lower and then
// their higher vertex.
type Edges struct {
	// Vertices holds the two ends of each edge, ascending.
	Vertices []int32
	// OfCell holds the three edges of each cell; side k is opposite vertex k.
	OfCell []int32
	// Cells holds the two cells beside each edge, ascending. On the boundary the
	// second is −1.
	Cells []int32
}

// Len returns the number of edges.
func (e *Edges) Len() int { return len(e.Vertices) / 2 }

// Find returns the edge between vertices a and b, or −1 if there is none.
func (e *Edges) Find(a, b int32) int32 {
	key := pairKey(min(a, b), max(a, b))
	at := func(i int) uint64 { return pairKey(e.Vertices[2*i], e.Vertices[2*i+1]) }
	if i := sort.Search(e.Len(), func(i int) bool { return at(i) >= key }); i < e.Len() && at(i) == key {
		return int32(i)
	}
	return -1
}

// pairKey packs two numbers so that keys sort as the pairs do.
func pairKey(high, low int32) uint64 { return uint64(high)<<32 | uint64(uint32(low)) }

// side returns the position 3c+k at which cell c has the given edge.
func (e *Edges) side(c, edge int32) int32 {
	h := 3 * c
	for e.OfCell[h] != edge {
		h++
	}
	return h
}

// twin returns the side that faces side h from the next cell, or −1 on the boundary.
func (e *Edges) twin(h int32) int32 {
	edge := e.OfCell[h]
	other := e.Cells[2*edge] + e.Cells[2*edge+1] - h/3
	if other < 0 {
		return -1
	}
	return e.side(other, edge)
}

// Edges returns the mesh's edges, which are built on first use and must not be
// changed. An interval mesh has none. It is safe for concurrent use.
func (m *Mesh) Edges() *Edges {
	m.edgesOnce.Do(func() {
		m.edges = &Edges{}
		if m.Dim == 2 {
			m.edges = buildEdges(m.Cells, m.NumVertices())
		}
	})
	return m.edges
}

// What a side is to its edge, in the two low bits of a side's code.
const (
	sideAlone  = iota // the only side: the edge is on the boundary
	sideFirst         // the side in the lower cell
	sideSecond        // the side in the higher cell
	sideExtra         // a third side, which only unchecked input has
)

// buildEdges threads the sides into one list for each lower vertex, ranks each
// list by its higher vertex, and numbers the edges by a prefix sum. OfCell holds
// the lists' links, then each side's code, and last the edges.
func buildEdges(cells []int32, vertices int) *Edges {
	links := make([]int32, len(cells))
	first := make([]int32, vertices+1) // sides count from 1 here, so that 0 ends a list
	for h := 0; h < len(cells); h += 3 {
		v, link := cells[h:h+3], links[h:h+3]
		low0, low1, low2 := min(v[1], v[2]), min(v[2], v[0]), min(v[0], v[1])
		link[0], first[low0] = first[low0], int32(h+1)
		link[1], first[low1] = first[low1], int32(h+2)
		link[2], first[low2] = first[low2], int32(h+3)
	}
	par.For(vertices, grain, func(_, lo, hi int) { rankSides(cells, links, first[lo:hi]) })
	count := prefixSum(first)
	e := &Edges{Vertices: make([]int32, 2*count), OfCell: links, Cells: make([]int32, 2*count)}
	par.For(len(cells)/3, grain, func(_, lo, hi int) {
		for c := lo; c < hi; c++ {
			v, codes := cells[3*c:3*c+3], links[3*c:3*c+3]
			from, to := v[1], v[2]
			for k, code := range codes {
				low, high := min(from, to), max(from, to)
				edge := first[low] + code>>2
				codes[k] = edge
				switch code & 3 {
				case sideAlone:
					e.Cells[2*edge+1] = -1
					fallthrough
				case sideFirst:
					e.Cells[2*edge], e.Vertices[2*edge], e.Vertices[2*edge+1] = int32(c), low, high
				case sideSecond:
					e.Cells[2*edge+1] = int32(c)
				}
				from, to = to, v[k]
			}
		}
	})
	return e
}

// rankSides replaces the links of each list by codes, which hold the rank of the
// side's edge among those of the list, and each list's head by its edge count.
func rankSides(cells, links, heads []int32) {
	keys := make([]uint64, 0, 32)
	for i, head := range heads {
		keys = keys[:0]
		for h := head - 1; h >= 0; h = links[h] - 1 {
			keys = append(keys, pairKey(max(cells[next(h)], cells[prev(h)]), h))
		}
		sortKeys(keys)
		rank := int32(0)
		for j := 0; j < len(keys); rank++ {
			leader := keys[j]
			links[int32(leader)] = rank << 2 // alone so far
			role := int32(sideSecond)
			for j++; j < len(keys) && keys[j]>>32 == leader>>32; j++ {
				links[int32(leader)] = rank<<2 | sideFirst
				links[int32(keys[j])] = rank<<2 | role
				role = sideExtra
			}
		}
		heads[i] = rank
	}
}

// sortKeys sorts the few keys of one vertex, where a library call costs as much
// as the sorting.
func sortKeys(keys []uint64) {
	if len(keys) > 24 {
		slices.Sort(keys)
		return
	}
	for i := 1; i < len(keys); i++ {
		key, j := keys[i], i
		for ; j > 0 && keys[j-1] > key; j-- {
			keys[j] = keys[j-1]
		}
		keys[j] = key
	}
}

// prefixSum replaces each count by the sum of those before it and returns the total.
func prefixSum(counts []int32) int {
	total := int32(0)
	for i, count := range counts {
		counts[i] = total
		total += count
	}
	return int(total)
}
