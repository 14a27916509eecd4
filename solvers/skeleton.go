package solvers

// A skeleton is the graph of those rows of a matrix that no other row covers.
//
// Row v covers row j if it has an entry in every column in which j has one. In a
// finite-element matrix of any degree a vertex covers the unknowns on its edges
// and cells, so the skeleton is the graph of the mesh. It is far cheaper to
// dissect than the matrix, and its separators follow the mesh's edges. A covered
// row is then eliminated with the first of its covers, which adds no fill.
type skeleton struct {
	start, adjacent []int32
	row             []int32 // of each node
	covers, covered []int32 // pairs of rows
}

// coverRatio bounds a cover's length relative to what it covers. Without it, one
// dense row would gather the whole matrix into a single front.
const coverRatio = 12

func (s *skeleton) neighbours(v int32) []int32 { return s.adjacent[s.start[v]:s.start[v+1]] }

func newSkeleton(a *CSR) *skeleton {
	s := &skeleton{}
	node := s.findCovers(a)
	entries := int32(0)
	for i, state := range node {
		if state >= 0 {
			node[i] = int32(len(s.row))
			s.row = append(s.row, int32(i))
			entries += a.Start[i+1] - a.Start[i]
		}
	}
	s.start, s.adjacent = make([]int32, len(s.row)+1), make([]int32, 0, entries)
	for v, i := range s.row {
		for _, j := range a.Col[a.Start[i]:a.Start[i+1]] {
			if j != i && node[j] >= 0 {
				s.adjacent = append(s.adjacent, node[j])
			}
		}
		s.start[v+1] = int32(len(s.adjacent))
	}
	return s
}

// findCovers fills the pairs, and returns −1 for each covered row and 1 for the others.
func (s *skeleton) findCovers(a *CSR) []int32 {
	state, mark := make([]int32, a.Rows), make([]int32, a.Rows)
	for _, v := range longestRowsFirst(a) {
		if state[v] < 0 {
			continue
		}
		state[v] = 1
		cols := a.Col[a.Start[v]:a.Start[v+1]]
		mark[v] = v + 1
		for _, j := range cols {
			mark[j] = v + 1
		}
	candidates:
		for _, j := range cols {
			inner := a.Col[a.Start[j]:a.Start[j+1]]
			if state[j] > 0 || coverRatio*len(inner) < len(cols) || mark[inner[len(inner)-1]] != v+1 {
				continue
			}
			for _, c := range inner {
				if mark[c] != v+1 {
					continue candidates
				}
			}
			state[j] = -1
			s.covers, s.covered = append(s.covers, v), append(s.covered, j)
		}
	}
	return state
}

func longestRowsFirst(a *CSR) []int32 {
	const longest = 1023
	keys := make([]int32, a.Rows)
	for i := range keys {
		keys[i] = longest - min(longest, a.Start[i+1]-a.Start[i])
	}
	order, _ := sortByKey(keys, longest+1)
	return order
}

// expand turns an order of the nodes into one of all rows. The rows that go with
// the node in place p are order[start[p]:start[p+1]].
func (s *skeleton) expand(nodes []int32, rows int) (order, start []int32) {
	place := make([]int32, rows)
	for i := range place {
		place[i] = int32(len(nodes))
	}
	for p, v := range nodes {
		place[s.row[v]] = int32(p)
	}
	for k, j := range s.covered {
		place[j] = min(place[j], place[s.covers[k]])
	}
	return sortByKey(place, len(nodes))
}
