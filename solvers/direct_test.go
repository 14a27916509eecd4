package solvers

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestCSRMatchesDense(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	random := func(rows, cols int) (*CSR, *mat.Dense) {
		b, d := NewBuilder(rows, cols), mat.NewDense(rows, cols, nil)
		for range 3 * rows {
			i, j, v := rng.IntN(rows), rng.IntN(cols), float64(rng.IntN(9)-4)
			b.Add(i, j, v)
			d.Set(i, j, d.At(i, j)+v)
		}
		return b.CSR(), d
	}
	a, denseA := random(rowGrain+9, 11)
	b, denseB := random(11, 7)
	var product mat.Dense
	product.Mul(denseA, denseB)
	if !mat.Equal(a, denseA) || !mat.Equal(a.Transpose(), denseA.T()) || !mat.Equal(a.Mul(b).T(), product.T()) {
		t.Error("a matrix, its transpose or a product differs from the dense one")
	}
	if !slices.Equal(times(a, mat.Col(nil, 2, denseB)), mat.Col(nil, 2, &product)) {
		t.Error("MulVec differs from the dense product")
	}
}

// randomGraph returns a diagonally dominant matrix with random edges, one to each
// earlier row within reach for each of degree, and optionally a dense first row.
func randomGraph(rng *rand.Rand, n, degree, reach int, hub, symmetric bool) *CSR {
	b := NewBuilder(n, n)
	link := func(i, j int) {
		u, v := rng.NormFloat64(), rng.NormFloat64()
		if symmetric {
			v = u
		}
		b.Add(i, j, u)
		b.Add(j, i, v)
		b.Add(i, i, math.Abs(u))
		b.Add(j, j, math.Abs(v))
	}
	for i := range n {
		b.Add(i, i, 0.1)
		for range degree {
			if j := i - 1 - rng.IntN(reach); j >= 0 && rng.IntN(8) > 0 {
				link(i, j)
			}
		}
		if hub && i > 0 {
			link(0, i)
		}
	}
	return b.CSR()
}

type solver interface {
	Solve(ctx context.Context, x, b []float64) (Stats, error)
	Update(a *CSR) error
}

func TestEliminationMatchesDenseOnRandomGraphs(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	trials := 200
	if testing.Short() {
		trials = 40
	}
	for trial := range trials {
		n, symmetric := 1+rng.IntN(150), trial%2 == 0
		a := randomGraph(rng, n, rng.IntN(5), 1+rng.IntN(n), trial%5 == 0, symmetric)
		o := Options{Dim: trial % 4}
		if trial%3 == 0 { // coordinates that say nothing must do no harm
			o.Coords = randomVector(n * o.Dim)
			floats.Scale(float64(trial%9), o.Coords)
		}
		var s solver = must(NewLU(t.Context(), shifted(a, 1), o))
		if symmetric {
			s = must(NewSPD(t.Context(), shifted(a, 1), o))
		}
		if err := s.Update(a); err != nil {
			t.Fatal(err)
		}
		var want mat.VecDense
		x := randomVector(n)
		if err := want.SolveVec(mat.DenseCopyOf(a), mat.NewVecDense(n, x)); err != nil {
			t.Fatal(err)
		}
		stats := must(s.Solve(t.Context(), x, x))
		if !floats.EqualApprox(x, want.RawVector().Data, 1e-11) || stats.Iterations > 1 {
			t.Fatalf("trial %d, %d rows: wrong, or right only by refinement: %+v", trial, n, stats)
		}
	}
}

func TestScalingDoesNotMatter(t *testing.T) {
	a := shifted(model{degree: 2, nx: 12, ny: 12, width: 1, height: 1}.build().a, 0.01)
	want := randomVector(a.Rows)
	b, scale := times(a, want), randomVector(a.Rows)
	for i := range scale {
		scale[i] = math.Pow(10, 120*math.Sin(9*scale[i]))
	}
	for i := range a.Rows {
		cols, vals := a.Row(i)
		for k, j := range cols {
			vals[k] *= scale[i] * scale[j]
		}
	}
	floats.Mul(b, scale)
	for _, s := range []solver{must(NewSPD(t.Context(), a, Options{})), must(NewLU(t.Context(), a, Options{}))} {
		x := make([]float64, a.Rows)
		must(s.Solve(t.Context(), x, b))
		if floats.Mul(x, scale); !floats.EqualApprox(x, want, 1e-11) {
			t.Errorf("%T is wrong on a matrix scaled by 1e±240", s)
		}
	}
}

// Nested dissection of a k×k grid fills 7.75·k²·log₂k entries.
func TestFillIsThatOfNestedDissection(t *testing.T) {
	if testing.Short() {
		t.Skip("assembles three large matrices")
	}
	for _, m := range []model{
		{degree: 1, nx: 96, ny: 96, width: 1, height: 50, shuffled: true},
		{degree: 2, nx: 48, ny: 48, width: 1, height: 1, jitter: 0.2},
		{degree: 6, nx: 16, ny: 16, width: 1, height: 1, graded: true},
	} {
		p := m.build()
		for _, o := range []Options{p.options, {}} {
			if got, bound := analyse(p.a, o).root.weight, 1.1*7.75*96*96*math.Log2(96); float64(got) > bound {
				t.Errorf("degree %d, dimension %d: %d entries, more than %.0f", m.degree, o.Dim, got, bound)
			}
		}
	}
}

func TestShuffledLineIsABand(t *testing.T) {
	const n = 300
	row, b := rand.New(rand.NewPCG(3, 3)).Perm(n), NewBuilder(n, n)
	for i := range n {
		for j := max(0, i-1); j < min(n, i+2); j++ {
			b.Add(row[i], row[j], 1)
		}
	}
	if band := newBand(b.CSR(), Options{Dim: 1}, false); band == nil || band.width != 1 {
		t.Error("a path was not renumbered to a tridiagonal matrix")
	}
}

func TestResultsDoNotDependOnThreads(t *testing.T) {
	p := model{degree: 1, nx: 135, ny: 130, width: 6, height: 6, logWeight: gaussian, jitter: 0.2}.build()
	for _, p.options.Method = range []Method{Direct, Multigrid} {
		solve := func(workers int) *Potential {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(workers))
			return must(must(NewNeumann(t.Context(), p.a, p.options)).Solve(t.Context(), p.b))
		}
		if one, five := solve(1), solve(5); !slices.Equal(one.Local, five.Local) || one.Energy != five.Energy {
			t.Errorf("%v: one thread and five differ", p.options.Method)
		}
	}
}

func sparse(rows ...[]float64) *CSR {
	b := NewBuilder(len(rows), len(rows[0]))
	for i, row := range rows {
		for j, v := range row {
			if v != 0 {
				b.Add(i, j, v)
			}
		}
	}
	return b.CSR()
}

func wantError[E error](t *testing.T, name string, err error) {
	t.Helper()
	if _, ok := errors.AsType[E](err); !ok {
		t.Errorf("%s: got %v, want a %T", name, err, *new(E))
	}
}

func TestBadInputGivesTypedErrors(t *testing.T) {
	ctx := t.Context()
	grid := model{degree: 1, nx: 12, ny: 12, width: 1, height: 1}.build().a
	lopsided := shifted(grid, 1)
	lopsided.Col = slices.Clone(grid.Col)
	lopsided.Col[3] += 5
	for name, a := range map[string]*CSR{
		"oblong":       sparse([]float64{1, 2}),
		"not finite":   sparse([]float64{1, math.NaN()}, []float64{1, 1}),
		"negative":     sparse([]float64{-1}),
		"unsorted":     {2, 2, []int32{0, 2, 3}, []int32{1, 0, 1}, []float64{1, 1, 1}},
		"out of range": {1, 1, []int32{0, 2}, []int32{0, 1}, []float64{1, 1}},
		"short":        {2, 2, []int32{0, 1}, []int32{0}, []float64{1}},
		"unsymmetric":  lopsided,
	} {
		_, err := NewSPD(ctx, a, Options{})
		wantError[*MatrixError](t, name, err)
	}
	_, err := NewNeumann(ctx, shifted(grid, 1), Options{})
	wantError[*MatrixError](t, "no Laplacian", err)
	_, err = NewSPD(ctx, shifted(grid, 1), Options{Dim: 2, Coords: []float64{1}})
	wantError[*MatrixError](t, "coordinates", err)
	_, err = NewSPD(ctx, shifted(grid, -0.1), Options{})
	wantError[*PivotError](t, "indefinite fronts", err)
	_, err = NewSPD(ctx, sparse([]float64{1, 2}, []float64{2, 1}), Options{})
	wantError[*PivotError](t, "indefinite band", err)
	_, err = NewLU(ctx, sparse([]float64{0, 1}, []float64{1, 0}), Options{})
	wantError[*PivotError](t, "exchange", err)

	s, x := must(NewSPD(ctx, shifted(grid, 1), Options{})), make([]float64, grid.Rows)
	wantError[*MatrixError](t, "new pattern", s.Update(lopsided))
	x[5] = math.NaN()
	_, err = s.Solve(ctx, x, x)
	wantError[*AccuracyError](t, "NaN in the load", err)

	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	for _, method := range []Method{Direct, Multigrid} {
		if _, err := NewNeumann(cancelled, grid, Options{Method: method}); !errors.Is(err, context.Canceled) {
			t.Errorf("%v, cancelled: got %v", method, err)
		}
	}
}

func TestEmptySystem(t *testing.T) {
	for _, method := range []Method{Direct, Multigrid} {
		n := must(NewNeumann(t.Context(), NewBuilder(0, 0).CSR(), Options{Method: method}))
		if p := must(n.Solve(t.Context(), nil)); len(p.Local) != 0 || p.Energy != 0 {
			t.Errorf("%v: got %+v", method, p)
		}
	}
}
