package mesh_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/fempde/fempde/mesh"
)

func ExamplePolygon() {
	room := mesh.Polygon{
		Vertices: [][2]float64{{0, 0}, {2, 0}, {2, 1}, {1, 1}, {1, 2}, {0, 2}},
		Holes:    [][][2]float64{{{0.3, 0.3}, {0.7, 0.3}, {0.7, 0.7}, {0.3, 0.7}}},
	}
	m, err := room.Triangulate(0.1)
	if err != nil {
		log.Fatal(err)
	}
	s := m.Statistics()
	fmt.Printf("area %.4f, %d corners, angles above 28°: %t\n", s.Area, len(m.Corners()), s.MinAngle > 28)
	// Output: area 2.8400, 10 corners, angles above 28°: true
}

// The mesh follows a circle inside a disc, and is finest along it.
func ExampleGenerate() {
	ring := mesh.Circle{Radius: 0.5}
	m, err := mesh.Generate(context.Background(), mesh.Disc{Radius: 2}, mesh.Options{
		Circles: []mesh.Circle{ring},
		SizeAt:  func(x, y float64) float64 { return 0.02 + 0.3*math.Abs(math.Hypot(x, y)-0.5) },
	})
	if err != nil {
		log.Fatal(err)
	}
	length := 0.0
	for _, arc := range m.Arcs {
		if arc.Curve == ring {
			length += ring.Radius * (arc.To - arc.From)
		}
	}
	fmt.Printf("%.6f\n", length)
	// Output: 3.141593
}

func ExampleFromTriangles() {
	m, err := mesh.FromTriangles([]float64{0, 0, 1, 0, 1, 1, 0, 1}, []int{0, 1, 2, 0, 3, 2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.Cells, m.Edges().Len())
	// Output: [0 1 2 0 2 3] 5
}

// Cutting one cell of a square cuts its neighbour too, so that no vertex hangs.
func ExampleMesh_Bisect() {
	square := mesh.Rectangle{Max: [2]float64{1, 1}}.Grid(1, 1)
	fine, parent := square.Bisect([]bool{true, false})
	fmt.Println(fine.Point(4), parent)
	// Output: [0.5 0.5] [0 0 1 1]
}

func ExampleLocator() {
	locator := mesh.NewLocator(mesh.Rectangle{Max: [2]float64{1, 1}}.Grid(1, 1))
	fmt.Println(locator.Locate(0.75, 0.25))
	fmt.Println(locator.Locate(2, 0))
	// Output:
	// 0 0.5 0.25
	// -1 0 0
}
