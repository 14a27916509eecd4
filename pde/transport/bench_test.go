package transport

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// BenchmarkMillion solves for about a million unknowns on meshes of three kinds.
func BenchmarkMillion(b *testing.B) {
	square := mesh.Rectangle{Min: [2]float64{-4, -4}, Max: [2]float64{4, 4}}
	distorted := func(n int) *mesh.Mesh {
		m, random := square.Grid(n, n), rand.New(rand.NewPCG(1, 2))
		for i, x := range m.Points {
			if math.Abs(x) < 4 {
				m.Points[i] += 3.2 / float64(n) * (random.Float64() - 0.5)
			}
		}
		return m
	}
	refined := func(n int) *mesh.Mesh {
		m := square.Grid(n/2, n/2)
		for radius := 3.2; m.NumCells() < 2*n*n; radius /= math.Sqrt2 {
			marked := make([]bool, m.NumCells())
			for c := range marked {
				at := m.Centroid(c)
				marked[c] = math.Hypot(at[0], at[1]) < radius
			}
			m, _ = m.Bisect(marked)
		}
		return m
	}
	path := pathOf(func(x, y, t float64) (h, rate float64) {
		rate = x * (1 + y*(0.5+0.1*x*y))
		return -(x*x+y*y)/2 + t*rate, rate
	})
	for _, degree := range []int{1, 2, 4} {
		for _, kind := range []struct {
			name  string
			build func(n int) *mesh.Mesh
		}{{"grid", func(n int) *mesh.Mesh { return square.Grid(n, n) }}, {"distorted", distorted}, {"refined", refined}} {
			b.Run(fmt.Sprint(kind.name, degree), func(b *testing.B) {
				p := Problem{Path: path, Settings: pde.Settings{Domain: pde.Within(kind.build(1000 / degree)),
					Mesh: pde.Resolution{Degree: degree, Refine: new(0)}, NumbersOnly: true}}
				for b.Loop() {
					s, err := Solve(b.Context(), p)
					if err != nil {
						b.Fatal(err)
					}
					b.ReportMetric(float64(s.Report().Unknowns), "unknowns")
				}
			})
		}
	}
}
