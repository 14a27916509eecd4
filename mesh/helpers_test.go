package mesh

import (
	"math"
	"testing"
)

var unitSquare = Rectangle{Max: [2]float64{1, 1}}

// wheel returns the unit disc as n curved sectors.
func wheel(n int32) *Mesh {
	m, rim := &Mesh{Dim: 2, Points: []float64{0, 0}}, Circle{Radius: 1}
	for i := range n {
		from, to := 0.1+2*math.Pi*float64(i)/float64(n), 0.1+2*math.Pi*float64(i+1)/float64(n)
		x, y, _, _ := rim.At(from)
		m.Points = append(m.Points, x, y)
		m.Cells = append(m.Cells, 0, i+1, (i+1)%n+1)
		m.Arcs = append(m.Arcs, Arc{i + 1, (i+1)%n + 1, rim, from, to, 0})
	}
	return m
}

func near(t *testing.T, name string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %.16g, want %.16g within %g", name, got, want, tolerance)
	}
}

// checkConforming checks orientation and the edge tables against a map, and
// returns the area and the length of the boundary. A hanging vertex would
// lengthen the boundary.
func checkConforming(t *testing.T, m *Mesh) (area, perimeter float64) {
	t.Helper()
	owner, edges := map[[2]int32]int32{}, m.Edges()
	for h := range int32(len(m.Cells)) {
		from, to := m.ends(h)
		if _, taken := owner[[2]int32{from, to}]; taken {
			t.Fatalf("side %d→%d appears twice", from, to)
		}
		owner[[2]int32{from, to}] = h
	}
	for side, h := range owner {
		twin, inner := owner[[2]int32{side[1], side[0]}]
		if !inner {
			twin = -1
			perimeter += m.xy(side[0]).sub(m.xy(side[1])).norm()
		}
		if edges.Find(side[0], side[1]) != edges.OfCell[h] || edges.twin(h) != twin {
			t.Fatalf("the edge tables are wrong at side %v", side)
		}
	}
	for c := range m.NumCells() {
		if !(m.Measure(c) > 0) {
			t.Fatalf("cell %d has area %g", c, m.Measure(c))
		}
		area += m.Measure(c)
	}
	return area, perimeter
}

// smallestAngle returns the smallest angle of cell c in degrees.
func smallestAngle(m *Mesh, c int) float64 {
	p, q, r := m.triangle(c)
	return 180 / math.Pi * min(q.sub(p).angleTo(r.sub(p)), r.sub(q).angleTo(p.sub(q)), p.sub(r).angleTo(q.sub(r)))
}

// gradedTo bisects the cells near the origin the given number of times.
func gradedTo(m *Mesh, times int, reach float64) *Mesh {
	for range times {
		marked := make([]bool, m.NumCells())
		for c := range marked {
			marked[c] = m.centroid(c).norm() < reach*m.Diameter(c)
		}
		m, _ = m.Bisect(marked)
	}
	return m
}
