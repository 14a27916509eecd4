package pairs

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// cloud returns n normal points about 100. With heavy, the tails are Cauchy's.
func cloud(dim, n int, heavy bool) [][]float64 {
	rng, x := rand.New(rand.NewPCG(uint64(dim), uint64(n))), empty(dim, n)
	for k := range x {
		for i := range n {
			if x[k][i] = rng.NormFloat64(); heavy {
				x[k][i] /= rng.NormFloat64()
			}
			x[k][i] += 100
		}
	}
	return x
}

func empty(dim, n int) [][]float64 { return slices.Collect(slices.Chunk(make([]float64, dim*n), n)) }

func distance(x [][]float64, i, j int) (squared float64) {
	for k := range x {
		squared += (x[k][i] - x[k][j]) * (x[k][i] - x[k][j])
	}
	return math.Sqrt(squared)
}

// compare checks the field at some points, relative to its root mean square there.
func compare(t *testing.T, field [][]float64, want func(k, i int) float64, tolerance float64) {
	t.Helper()
	var got, wanted []float64
	for i, n := 0, len(field[0]); i < n; i += n/12 + 1 {
		for k := range field {
			got, wanted = append(got, field[k][i]), append(wanted, want(k, i))
		}
	}
	if e := floats.Distance(got, wanted, 2) / (floats.Norm(wanted, 2) + 1e-300); !(e <= tolerance) {
		t.Errorf("relative error %.2g, want at most %g", e, tolerance)
	}
}

func TestCoulomb(t *testing.T) {
	for _, n := range []int{1, 2, 17, 300, 1000, 8000} {
		for dim := 1; dim <= 2; dim++ {
			t.Run(fmt.Sprint(n, dim), func(t *testing.T) {
				if n > 1000 && testing.Short() {
					t.Skip()
				}
				x, field := cloud(dim, n, n == 8000), empty(dim, n)
				var c Coulomb
				logs, want := c.Sum(field, x), 0.0
				compare(t, field, func(k, i int) (sum float64) {
					for j := range n {
						if j != i {
							sum += (x[k][i] - x[k][j]) / math.Pow(distance(x, i, j), 2)
						}
					}
					return sum
				}, 1e-8)
				if n > 1000 {
					want = c.banded()
				}
				for i := 0; i < n && n <= 1000; i++ {
					for j := range i {
						want += 2 * math.Log(distance(x, i, j))
					}
				}
				if math.Abs(logs-want) > 1e-10*float64(n*n) {
					t.Errorf("the sum of logarithms is %.15g, want %.15g", logs, want)
				}
			})
		}
	}
}

// kernel returns k and −k′ at distance r for bandwidth one, from the textbook formulas.
func kernel(bessel bool, dim int, r float64) (k, fall float64) {
	switch {
	case !bessel:
		k = math.Exp(-r*r/2) / math.Pow(2*math.Pi, float64(dim)/2)
		return k, r * k
	case dim == 1:
		return math.Exp(-r) / 2, math.Exp(-r) / 2
	}
	const step = 0.25 // Kν(r) = ∫ exp(−r cosh u) cosh νu du
	for u := step / 2; r > 0 && r*math.Cosh(u) < 30; u += step {
		term := step * math.Exp(-r*math.Cosh(u)) / (2 * math.Pi)
		k, fall = k+term, fall+term*math.Cosh(u)
	}
	return k, fall
}

func TestStein(t *testing.T) {
	cases := []struct {
		n     int
		sigma float64
		heavy bool
	}{{20, 0.5, false}, {500, 0.3, false}, {500, 1e-3, false}, {1600, 2, false}, {1600, 0.5, true}, {5000, 0.05, true}, {25_000, 0.3, false}}
	for _, c := range cases {
		for variant := range 4 {
			bessel, dim := variant > 1, 1+variant%2
			t.Run(fmt.Sprint(c, bessel, dim), func(t *testing.T) {
				if c.n > 500 && bessel && testing.Short() || c.n > 5000 && (!bessel || dim == 1) {
					t.Skip()
				}
				x, a, w, field := cloud(dim, c.n, c.heavy), cloud(dim, c.n+1, false), cloud(1, c.n+2, false)[0], empty(dim, c.n)
				floats.AddConst(-100, a[0])
				(&Stein{Bessel: bessel}).Sum(field, x, a, w, c.sigma)
				compare(t, field, func(k, i int) (sum float64) {
					for j := range c.n {
						r := distance(x, i, j)
						value, fall := kernel(bessel, dim, r/c.sigma)
						if sum += value * a[k][j]; j != i {
							sum += w[j] * fall / c.sigma * (x[k][i] - x[k][j]) / r
						}
					}
					return sum / math.Pow(c.sigma, float64(dim))
				}, 1e-5)
			})
		}
	}
}

func TestNewton(t *testing.T) {
	for _, n := range []int{1, 2, 17, 500} {
		x, field, want := cloud(3, n, false), empty(3, n), 0.0
		got := new(Newton).Sum(field, x)
		compare(t, field, func(k, i int) (sum float64) {
			for j := range n {
				if j != i {
					sum += (x[k][i] - x[k][j]) / math.Pow(distance(x, i, j), 3)
				}
			}
			return sum
		}, 1e-12)
		for i := range n {
			for j := range i {
				want -= 2 / distance(x, i, j)
			}
		}
		if math.Abs(got-want) > 1e-12*float64(n*n) {
			t.Errorf("the sum for %d points is %.15g, want %.15g", n, got, want)
		}
	}
}

func TestThreadsDoNotMatter(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	x := cloud(2, 7100, false)
	sums := func(threads int) []float64 {
		runtime.GOMAXPROCS(threads)
		stein, coulomb := empty(2, 7100), empty(2, 7100)
		new(Stein).Sum(stein, x, x, nil, 0.3)
		(&Stein{Bessel: true}).Sum(stein, x, [][]float64{slices.Clone(stein[0]), slices.Clone(stein[1])}, nil, 0.3)
		logs := new(Coulomb).Sum(coulomb, x)
		return append(slices.Concat(stein[1], coulomb[1]), logs)
	}
	if !slices.Equal(sums(1), sums(5)) {
		t.Error("the sums depend on the number of threads")
	}
}

func TestMedian(t *testing.T) {
	for _, n := range []int{2, 3, 4, 101, 200} {
		var m Median
		x := cloud(2, n, false)
		for _, growth := range []float64{1, 1.001, 1.2, 10} {
			floats.Scale(growth, x[0])
			var all []float64
			for i := range n {
				for j := range i {
					all = append(all, distance(x, i, j))
				}
			}
			slices.Sort(all)
			if got, want := m.Of(x), (all[len(all)/2]+all[(len(all)-1)/2])/2; math.Abs(got-want) > 1e-13*want {
				t.Errorf("%d points: the median is %v, want %v", n, got, want)
			}
		}
	}
	// The distance between two normal points of the plane has Rayleigh's law.
	if got, want := new(Median).Of(cloud(2, 20_000, false)), 2*math.Sqrt(math.Ln2); math.Abs(got-want) > 0.02 {
		t.Errorf("the median is %v, want about %v", got, want)
	}
}

// The generator would go past the sixteen registers of AVX2 without a word.
func TestRegisters(t *testing.T) {
	source, err := os.ReadFile("kernels_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	for _, function := range strings.Split(string(source), "TEXT ·")[1:] {
		if name, _, _ := strings.Cut(function, "("); strings.HasSuffix(name, "AVX2") && regexp.MustCompile(`\b[XY](1[6-9]|[23]\d)\b`).MatchString(function) {
			t.Errorf("%s uses a register that AVX2 lacks", name)
		}
	}
}

func BenchmarkCoulomb(b *testing.B) {
	for _, n := range []int{300, 1000, treeParticles - 1, treeParticles, 7000, 10_000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			x, field, c := cloud(2, n, false), empty(2, n), Coulomb{}
			for b.Loop() {
				c.Sum(field, x)
			}
		})
	}
}

func BenchmarkStein(b *testing.B) {
	for _, bessel := range []bool{false, true} {
		for _, n := range []int{500, 1500, 1501, 10_000, 100_000, 1_000_000} {
			b.Run(fmt.Sprint(bessel, n), func(b *testing.B) {
				x, field, s := cloud(2, n, false), empty(2, n), Stein{Bessel: bessel}
				s.Sum(field, x, x, nil, 0.5)
				for b.Loop() {
					s.Sum(field, x, x, nil, 0.5)
				}
			})
		}
	}
}
