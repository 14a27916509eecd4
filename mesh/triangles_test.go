package mesh

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestFromTrianglesSeparatesAPinch(t *testing.T) {
	m, err := FromTriangles([]float64{0, 0, 1, 0, 0, 1, -1, 0, 0, -1}, []int{0, 1, 2, 0, 4, 3})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(m.Cells, []int32{0, 1, 2, 5, 3, 4}) || m.Statistics().Components != 2 {
		t.Errorf("cells %v, %+v", m.Cells, m.Statistics())
	}
}

func TestFromTrianglesKeepsASlit(t *testing.T) {
	m, err := FromTriangles([]float64{0, 0, 1, 0, -1, 1, -1, -1, 1, 0}, []int{0, 1, 2, 0, 2, 3, 0, 3, 4})
	if err != nil {
		t.Fatal(err)
	}
	if m.NumVertices() != 5 || m.Edges().Len() != 7 {
		t.Errorf("%d vertices and %d edges", m.NumVertices(), m.Edges().Len())
	}
}

func TestFromTrianglesRefuses(t *testing.T) {
	points := []float64{0, 0, 1, 0, 0, 1, 1, 1, 0.7, 0.3, 0.2, 0.2, 0.5, 0.9}
	for want, triangles := range map[string][]int{
		"triangle 1 uses point 7":                {0, 1, 2, 1, 2, 7},
		"triangle 0 has zero area":               {1, 4, 2},
		"triangle 1 has zero area":               {0, 1, 2, 3, 3, 1},
		"triangle 3 overlaps":                    {0, 1, 2, 2, 1, 0, 1, 3, 2, 1, 2, 5},
		"triangle 0 has a neighbour's vertex ha": {0, 1, 2, 1, 3, 4, 4, 3, 2},
		"there are 2 point numbers":              {0, 1},
	} {
		if _, err := FromTriangles(points, triangles); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := FromQuadraticTriangles(points, []int{0, 1, 2, 6, -1, -1}); err == nil || !strings.Contains(err.Error(), "folded") {
		t.Errorf("a side bent through the cell gave %v", err)
	}
}

func TestQuadraticTriangle(t *testing.T) {
	// Clockwise, with a bulge of 0.1 below its base: a parabolic segment has area ⅔·base·height.
	m, err := FromQuadraticTriangles([]float64{0, 0, 0, 1, 1, 0, 0, 0.4, 0.5, -0.1}, []int{0, 1, 2, 3, -1, 4})
	if err != nil {
		t.Fatal(err)
	}
	near(t, "arcs", float64(len(m.Arcs)), 1, 0)
	near(t, "area", curvedArea(m), 0.5+0.2/3, 1e-14)
	near(t, "bottom", m.Bounds().Min[1], -0.1, 1e-15)
}

func TestCurvedCellsStayUnfoldedWhenCut(t *testing.T) {
	accepted := 0
	for seed := range trials(200) {
		random := rand.New(rand.NewPCG(seed, 3))
		points := []float64{0, 0, 1, 0, random.Float64(), 0.2 + random.Float64()}
		for i := range 6 {
			points = append(points, (points[i]+points[(i+2)%6])/2+0.08*random.NormFloat64())
		}
		m, err := FromQuadraticTriangles(points, []int{0, 1, 2, 3, 4, 5})
		if err != nil {
			continue
		}
		accepted++
		quartered, _ := m.Refine()
		for _, fine := range []*Mesh{gradedTo(m, 5, 1e9), gradedTo(quartered, 3, 2)} {
			checkUnfolded(t, fine)
			near(t, "area", curvedArea(fine), curvedArea(m), 1e-12)
			locator := NewLocator(fine)
			for c := range fine.NumCells() {
				x, y, _ := fine.Map(c, 0.9, 0.05)
				if found, _, _ := locator.Locate(x, y); int(found) != c {
					t.Fatalf("seed %d: a point of cell %d is found in cell %d", seed, c, found)
				}
			}
		}
	}
	near(t, "share accepted", float64(accepted)/float64(trials(200)), 0.6, 0.3)
}
