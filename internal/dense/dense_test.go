package dense

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// random returns a matrix with three guard columns and a guard row, and a view without them.
func random(rng *rand.Rand, rows, cols int) (data []float64, ld int, view *mat.Dense) {
	ld = cols + 3
	data = make([]float64, (rows+1)*ld)
	for i := range data {
		data[i] = rng.NormFloat64()
	}
	return data, ld, mat.NewDense(rows+1, ld, data).Slice(0, rows, 0, cols).(*mat.Dense)
}

func TestProductsMatchGonumAndSpareTheGuards(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	sizes := [][3]int{{200, 131, 300}}
	for m := 1; m <= 13; m++ {
		for n := 1; n <= 33; n++ {
			sizes = append(sizes, [3]int{m, n, 1 + rng.IntN(9)})
		}
	}
	for _, size := range sizes {
		m, n, k := size[0], size[1], size[2]
		a, lda, aView := random(rng, m, k)
		b, ldb, bView := random(rng, k, n)
		want, ldc, cView := random(rng, m, n)
		start := slices.Clone(want)
		var ab mat.Dense
		ab.Mul(aView, bView)
		ab.Scale(-0.7, &ab)
		cView.Add(cView, &ab)
		at, bt := mat.DenseCopyOf(aView.T()).RawMatrix().Data, mat.DenseCopyOf(bView.T()).RawMatrix().Data
		for name, run := range map[string]func(c []float64){
			"Gemm":   func(c []float64) { Gemm(m, n, k, -0.7, a, lda, b, ldb, c, ldc) },
			"GemmTN": func(c []float64) { GemmTN(m, n, k, -0.7, at, m, b, ldb, c, ldc) },
			"GemmNT": func(c []float64) { GemmNT(m, n, k, -0.7, a, lda, bt, k, c, ldc) },
			"twin":   func(c []float64) { productPlain(m, n, k, -0.7, a, lda, 1, b, ldb, c, ldc) },
		} {
			got := slices.Clone(start)
			if run(got); !floats.EqualApprox(got, want, 1e-12) {
				t.Fatalf("%s is wrong for m, n, k = %v", name, size)
			}
		}
	}
}

func TestEliminationLeavesFactorsAndSchurComplement(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	sizes := [][2]int{{1, 1}, {3, 0}, {3, 1}, {10, 10}, {15, 3}, {45, 21}, {101, 80}, {160, 160}, {410, 7}}
	for _, size := range sizes {
		for _, symmetric := range []bool{true, false} {
			n, k := size[0], size[1]
			a, ld, view := random(rng, n, n)
			for i := range n {
				a[i*ld+i] += float64(n + 5)
			}
			want, before := mat.DenseCopyOf(view), slices.Clone(a)
			eliminate := eliminateSquare
			if symmetric {
				eliminate = Eliminate
				for i := range n {
					for j := range i {
						want.Set(i, j, want.At(j, i))
						a[i*ld+j] = math.NaN()
					}
				}
			}
			if !eliminate(n, k, a, ld) {
				t.Fatalf("n, k = %v: refused", size)
			}
			if got := multiplyBack(view, k, symmetric); !mat.EqualApprox(got, want, 1e-11) {
				t.Errorf("n, k = %v, symmetric %v: L·U + S is not A", size, symmetric)
			}
			for i := range a {
				if (i%ld >= n || i/ld >= n) && a[i] != before[i] {
					t.Fatalf("n, k = %v: guard %d overwritten", size, i)
				}
			}
		}
	}
}

// eliminateSquare is EliminateLU on a square array, which receives L below its diagonal.
func eliminateSquare(n, k int, a []float64, ld int) bool {
	lower := make([]float64, n*ld)
	for i := range n {
		for j := range i + 1 {
			lower[j*ld+i] = a[i*ld+j]
		}
	}
	ok := EliminateLU(n, k, a, lower, ld)
	for i := range n {
		for j := range i {
			a[i*ld+j] = lower[j*ld+i]
		}
	}
	return ok
}

// multiplyBack undoes k steps of elimination.
func multiplyBack(f *mat.Dense, k int, symmetric bool) *mat.Dense {
	n, _ := f.Dims()
	a := mat.NewDense(n, n, nil)
	a.Apply(func(i, j int, _ float64) (sum float64) {
		if symmetric && i > j {
			i, j = j, i
		}
		if min(i, j) >= k {
			sum = f.At(i, j)
		}
		for p := range min(k, i+1, j+1) {
			lower := 1.0
			if symmetric {
				lower = f.At(p, i)
			} else if p < i {
				lower = f.At(i, p)
			}
			sum += lower * f.At(p, j)
		}
		return sum
	}, a)
	return a
}

func TestSubstitutionsInvertTheTrapezoid(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for n := 1; n <= 21; n++ {
		for k := 0; k <= n; k++ {
			var packed []float64
			u := mat.NewDense(n, n, nil)
			for i := range n {
				u.Set(i, i, 1)
				if i < k {
					u.Set(i, i, 4+rng.Float64())
					packed = append(packed, 1/u.At(i, i))
					for j := i + 1; j < n; j++ {
						u.Set(i, j, rng.NormFloat64())
						packed = append(packed, u.At(i, j))
					}
				}
			}
			want, _, _ := random(rng, 1, n)
			for i, solve := range []func(int, []float64, []float64){Backward, backwardPlain, Forward, forwardPlain} {
				got := slices.Clone(want) // guards on both sides
				mat.NewVecDense(n, got[1:n+1]).MulVec([]mat.Matrix{u, u.T()}[i/2], mat.NewVecDense(n, want[1:n+1]))
				if solve(k, packed, got[1:n+1]); !floats.EqualApprox(got, want, 1e-12) {
					t.Fatalf("substitution %d is wrong for n = %d, k = %d", i, n, k)
				}
			}
		}
	}
}

func TestBadPivotsAreRefused(t *testing.T) {
	if Eliminate(2, 2, []float64{1, 2, 2, 1}, 2) || Eliminate(1, 1, []float64{math.NaN()}, 1) {
		t.Error("Eliminate accepted an indefinite matrix")
	}
	if eliminateSquare(2, 2, []float64{1, 2, 2, 4}, 2) {
		t.Error("EliminateLU accepted a singular matrix")
	}
}

func BenchmarkGemmTN(b *testing.B) {
	for _, n := range []int{6, 15, 45, 100, 500} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			a, c := make([]float64, n*n), make([]float64, n*n)
			for b.Loop() {
				GemmTN(n, n, n, 1, a, n, a, n, c, n)
			}
			b.ReportMetric(2*float64(n*n*n)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
		})
	}
}

func BenchmarkEliminate(b *testing.B) {
	for _, n := range []int{15, 45, 100, 1000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			a := make([]float64, n*n)
			for b.Loop() {
				for i := range n {
					a[i*n+i] = 1
				}
				Eliminate(n, n, a, n)
			}
			b.ReportMetric(float64(n*n*n)/3*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
		})
	}
}
