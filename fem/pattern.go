package fem

import (
	"weak"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/solvers"
)

// The pattern is built on entities: the vertices, and after them the edges. All
// unknowns of an entity have the same neighbours.

const patternGrain = 4096

// newMatrix returns a zero matrix on the vertex and edge unknowns, with an entry
// for each pair that shares a cell.
func (V *Space) newMatrix() *solvers.CSR {
	V.finding.Lock()
	defer V.finding.Unlock()
	pattern := V.pattern.Value()
	if pattern == nil {
		pattern = V.findPattern()
		V.pattern = weak.Make(pattern)
	}
	a := &struct {
		solvers.CSR
		keptAlive *solvers.CSR
	}{*pattern, pattern}
	a.Val = huge.Make[float64](len(a.Col))
	return &a.CSR
}

func (V *Space) findPattern() *solvers.CSR {
	m := V.Mesh
	vertices, entities := int32(V.joined.Vertices), V.joined.Vertices
	if V.joined.Edges != nil {
		entities += V.joined.Edges.Len()
	}
	inner := int32(V.Degree - 1)
	span := func(entity int32) (first, count int32) {
		if entity < vertices {
			return entity, 1
		}
		return vertices + (entity-vertices)*inner, inner
	}

	start, around := cellsAround(V.joined.Cells, m.Dim+1, V.joined.Vertices)
	a := &solvers.CSR{Rows: V.skeleton, Cols: V.skeleton, Start: make([]int32, V.skeleton+1)}
	neighbours := make([][]int32, par.Chunks(entities, patternGrain))
	par.For(entities, patternGrain, func(_, lo, hi int) {
		list := huge.Make[int32](9 * (hi - lo))[:0]
		for entity := int32(lo); entity < int32(hi); entity++ {
			from := len(list)
			if entity < vertices {
				list = V.appendEntities(list, around[start[entity]:start[entity+1]])
			} else {
				list = V.appendEntities(list, V.joined.Edges.Cells[2*(entity-vertices):][:2])
			}
			length := int32(0)
			for _, other := range list[from:] {
				_, count := span(other)
				length += count
			}
			first, count := span(entity)
			for row := first; row < first+count; row++ {
				a.Start[row+1] = length
			}
		}
		neighbours[lo/patternGrain] = list
	})
	for row := range V.skeleton {
		a.Start[row+1] += a.Start[row]
	}

	a.Col = huge.Make[int32](int(a.Start[V.skeleton]))
	par.For(entities, patternGrain, func(_, lo, hi int) {
		list := neighbours[lo/patternGrain]
		for entity := int32(lo); entity < int32(hi); entity++ {
			row, rows := span(entity)
			columns := a.Col[a.Start[row]:a.Start[row+1]]
			for k := 0; k < len(columns); list = list[1:] {
				first, count := span(list[0])
				for j := range count {
					columns[k] = first + j
					k++
				}
			}
			for next := row + 1; next < row+rows; next++ {
				copy(a.Col[a.Start[next]:], columns)
			}
		}
	})
	return a
}

// cellsAround lists the cells at vertex v in around[start[v]:start[v+1]].
func cellsAround(cells []int32, corners, vertices int) (start, around []int32) {
	start, around = huge.Make[int32](vertices+2), huge.Make[int32](len(cells))
	for _, v := range cells {
		start[v+2]++
	}
	for v := range vertices {
		start[v+2] += start[v+1]
	}
	for c := range len(cells) / corners {
		for _, v := range cells[c*corners:][:corners] {
			around[start[v+1]] = int32(c)
			start[v+1]++
		}
	}
	return start, around
}

// appendEntities appends the entities of the given cells, sorted and once each.
func (V *Space) appendEntities(list, cells []int32) []int32 {
	from, corners := len(list), int32(V.Mesh.Dim+1)
	for _, c := range cells {
		if c >= 0 {
			list = insertAll(list, from, V.joined.Cells[c*corners:][:corners], 0)
		}
	}
	if V.joined.Edges != nil {
		from, vertices := len(list), int32(V.joined.Vertices)
		for _, c := range cells {
			if c >= 0 {
				list = insertAll(list, from, V.joined.Edges.OfCell[3*c:][:3], vertices)
			}
		}
	}
	return list
}

// insertAll merges values, each plus offset, into the sorted set list[from:].
func insertAll(list []int32, from int, values []int32, offset int32) []int32 {
	for _, value := range values {
		value += offset
		at := len(list)
		for at > from && list[at-1] > value {
			at--
		}
		if at > from && list[at-1] == value {
			continue
		}
		list = append(list, value)
		for i := at; i < len(list); i++ {
			list[i], value = value, list[i]
		}
	}
	return list
}
