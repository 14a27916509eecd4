package mesh

import (
	"math"
	"math/rand/v2"
	"testing"
)

var notchedPlate = Polygon{
	Vertices: [][2]float64{{0, 0}, {2, 0.1}, {2.1, 1}, {1.1, 0.9}, {0.9, 2}, {-0.1, 1.9}},
	Holes:    [][][2]float64{{{0.3, 0.3}, {0.7, 0.35}, {0.65, 0.7}, {0.25, 0.6}}},
}

// towardsOrigin spans six orders of magnitude with a million cells in the unit square.
func towardsOrigin(x, y float64) float64 { return 1e-8 + 0.0098*math.Sqrt(x*x+y*y) }

func BenchmarkGenerate(b *testing.B) {
	var outline Polygon
	for i := range 50_000 {
		angle := 2 * math.Pi * float64(i) / 50_000
		p := pointOn(Circle{Radius: 1 + 0.2*math.Sin(7*angle)}, angle)
		outline.Vertices = append(outline.Vertices, [2]float64{p.x, p.y})
	}
	for _, c := range []struct {
		name    string
		shape   Shape
		options Options
	}{
		{"coarse", lShape, Options{}},
		{"disc", Disc{Radius: 1}, Options{Size: 0.05}},
		{"uniform", notchedPlate, Options{Size: 0.002}},
		{"graded", unitSquare, Options{SizeAt: towardsOrigin}},
		{"outline", outline, Options{}},
	} {
		b.Run(c.name, func(b *testing.B) {
			cells := 0
			for b.Loop() {
				m, err := Generate(b.Context(), c.shape, c.options)
				if err != nil {
					b.Fatal(err)
				}
				cells = m.Statistics().Cells
			}
			b.ReportMetric(float64(cells), "cells")
		})
	}
}

func BenchmarkGrid(b *testing.B) {
	for b.Loop() {
		unitSquare.Grid(1000, 1000)
	}
}

func BenchmarkEdges(b *testing.B) {
	m := unitSquare.Grid(1000, 1000)
	for b.Loop() {
		buildEdges(m.Cells, m.NumVertices())
	}
}

// BenchmarkBisect is an adaptive loop of 30 steps that ends near 5,000 cells.
func BenchmarkBisect(b *testing.B) {
	for b.Loop() {
		gradedTo(unitSquare.Grid(8, 8), 30, 5)
	}
}

// BenchmarkLocate builds the locator of a million cells and finds a million points
// in random order, as many in each cell.
func BenchmarkLocate(b *testing.B) {
	for name, options := range map[string]Options{"uniform": {Size: 0.00176}, "graded": {SizeAt: towardsOrigin}} {
		b.Run(name, func(b *testing.B) {
			m, err := Generate(b.Context(), unitSquare, options)
			if err != nil {
				b.Fatal(err)
			}
			random := rand.New(rand.NewPCG(1, 1))
			x, y := make([]float64, 1e6), make([]float64, 1e6)
			for i := range x {
				r := random.Float64()
				x[i], y[i], _ = m.Map(random.IntN(m.NumCells()), r, (1-r)*random.Float64())
			}
			for b.Loop() {
				NewLocator(m).LocateAll(x, y)
			}
			b.ReportMetric(float64(m.NumCells()), "cells")
		})
	}
}
