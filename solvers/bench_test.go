package solvers

import (
	"fmt"
	"math"
	"testing"
)

// twoWells is a mildly varying log-weight on [−4, 4]².
func twoWells(x, y float64) float64 {
	return (gaussian(x, y) + math.Log(math.Exp(4*gaussian(x-1.5, y-0.5))+math.Exp(2*gaussian(x+1, math.Sqrt2*(y+1))))) / 2
}

// BenchmarkNeumann times a whole solve, setup included, with side² unknowns before condensation.
func BenchmarkNeumann(b *testing.B) {
	for _, side := range []int{32, 100, 300, 1000} {
		for _, degree := range []int{1, 2, 4, 8} {
			b.Run(fmt.Sprintf("side=%d/degree=%d", side, degree), func(b *testing.B) {
				p := model{degree: degree, nx: side / degree, ny: side / degree, width: 4, height: 4, logWeight: twoWells}.build()
				p.options.Tolerance = 1e-5
				for _, p.options.Method = range []Method{Direct, Multigrid} {
					b.Run(p.options.Method.String(), func(b *testing.B) {
						b.ReportAllocs()
						var stats Stats
						for b.Loop() {
							stats = must(must(NewNeumann(b.Context(), p.a, p.options)).Solve(b.Context(), p.b)).Stats
						}
						b.ReportMetric(float64(stats.Iterations), "iterations")
					})
				}
			})
		}
	}
}

func BenchmarkTridiagonal(b *testing.B) {
	const n = 1000
	matrix, x, load := NewBuilder(n, n), make([]float64, n), randomVector(n)
	for i := range n - 1 {
		addEdge(matrix, i, i+1, 1)
	}
	a := shifted(matrix.CSR(), 0.1)
	lu := must(NewLU(b.Context(), a, Options{Dim: 1}))
	for b.Loop() {
		_ = lu.Update(a)
		must(lu.Solve(b.Context(), x, load))
	}
}

// BenchmarkLU times what a time step repeats.
func BenchmarkLU(b *testing.B) {
	p := model{degree: 1, nx: 192, ny: 192, width: 1, height: 1}.build()
	a, x := advected(shifted(p.a, 0.1)), make([]float64, p.a.Rows)
	lu, ilu, load := must(NewLU(b.Context(), a, p.options)), must(NewILU(a)), randomVector(a.Rows)
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"update", func() { _ = lu.Update(a) }},
		{"solve", func() { must(lu.Solve(b.Context(), x, load)) }},
		{"substitute", func() { lu.Precondition(x, load) }},
		{"incomplete-update", func() { _ = ilu.Update(a) }},
		{"incomplete-substitute", func() { ilu.Precondition(x, load) }},
	} {
		b.Run(step.name, func(b *testing.B) {
			for b.Loop() {
				step.run()
			}
		})
	}
}
