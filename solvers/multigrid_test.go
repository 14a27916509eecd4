package solvers

import (
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func TestMultigridStaysLevel(t *testing.T) {
	mild := func(degree, cells int) model {
		return model{degree: degree, nx: cells, ny: cells, width: 4, height: 4, logWeight: twoWells}
	}
	with := func(m model, change func(*model)) model { change(&m); return m }
	steep := func(m *model) { m.width, m.height, m.logWeight = 22, 22, gaussian } // down to 1e-210
	for name, c := range map[string]struct {
		model
		cycles int
	}{
		"coarse":        {mild(1, 100), 6},
		"fine":          {mild(1, 400), 6},
		"degree 2":      {mild(2, 100), 7},
		"degree 4":      {mild(4, 60), 9},
		"degree 8":      {with(mild(8, 20), func(m *model) { m.width, m.height = 2, 2 }), 14},
		"distorted":     {with(mild(1, 200), func(m *model) { m.jitter = 0.24 }), 8},
		"distorted 3":   {with(mild(3, 60), func(m *model) { m.jitter = 0.24 }), 11},
		"graded":        {with(mild(1, 200), func(m *model) { m.graded = true }), 8},
		"thin cells":    {with(mild(2, 50), func(m *model) { m.nx = 500 }), 22},
		"shuffled":      {with(mild(1, 200), func(m *model) { m.shuffled = true }), 8},
		"steep":         {with(mild(1, 400), steep), 16},
		"shallow chasm": {with(mild(1, 200), func(m *model) { m.width, m.logWeight = 8, modes(-4, 4) }), 8},
	} {
		if testing.Short() && name != "coarse" {
			continue
		}
		p := c.build()
		p.options.Method, p.options.Tolerance = Multigrid, 1e-6
		got := must(must(NewNeumann(t.Context(), p.a, p.options)).Solve(t.Context(), p.b))
		if got.Stats.Method != Multigrid || got.Stats.Iterations > c.cycles {
			t.Errorf("%s: %+v, want at most %d cycles", name, got.Stats, c.cycles)
		}
		if wrong := spread(got.Local, p.x) / (2 * c.width); wrong > 1e-5 {
			t.Errorf("%s: a row is off by %.1e", name, wrong)
		}
		if wrong := math.Abs(got.Energy/floats.Dot(p.b, p.x) - 1); wrong > 1e-11 {
			t.Errorf("%s: the energy is off by %.1e", name, wrong)
		}
	}
}

func TestMultigridOnDefiniteSystemsConcurrently(t *testing.T) {
	p := model{degree: 1, nx: 100, ny: 100, width: 4, height: 4, logWeight: gaussian}.build()
	for _, shift := range []float64{1e-5, 1, 1e6} {
		if testing.Short() && shift != 1 {
			continue
		}
		a, want := shifted(p.a, shift), randomVector(p.a.Rows)
		s := must(NewSPD(t.Context(), a, Options{Method: Multigrid}))
		var solves sync.WaitGroup
		for range 2 {
			solves.Go(func() {
				x := times(a, want)
				stats := must(s.Solve(t.Context(), x, x))
				if !floats.EqualApprox(x, want, 1e-7) || stats.Method != Multigrid || stats.Iterations > 10 {
					t.Errorf("shift %g: wrong or slow: %+v", shift, stats)
				}
			})
		}
		solves.Wait()
		x := make([]float64, a.Rows)
		if stats := must(new(Krylov).CG(t.Context(), a, s, x, want)); stats.Iterations > 12 {
			t.Errorf("shift %g: as a preconditioner: %+v", shift, stats)
		}
	}
}

// Flipping signs keeps the matrix definite but makes its lowest mode far from constant.
func TestMultigridGivesWayToElimination(t *testing.T) {
	a := shifted(model{degree: 1, nx: 60, ny: 60, width: 1, height: 1}.build().a, 1e-7)
	for k, v := range a.Val {
		a.Val[k] = math.Abs(v)
	}
	want := randomVector(a.Rows)
	x := times(a, want)
	stats := must(must(NewSPD(t.Context(), a, Options{Method: Multigrid})).Solve(t.Context(), x, x))
	if stats.Method != Direct || !floats.EqualApprox(x, want, 1e-7) {
		t.Errorf("wrong, or not by elimination: %+v", stats)
	}
}

// Nothing here comes from a mesh: by either method, the answer must still be right.
func TestMultigridOnRandomGraphs(t *testing.T) {
	rng := rand.New(rand.NewPCG(6, 6))
	for trial := range 60 {
		n := 1 + rng.IntN(400)
		if trial%20 == 0 && !testing.Short() {
			n += rowGrain
		}
		a, want := randomGraph(rng, n, rng.IntN(4), 1+rng.IntN(30), trial%7 == 1, true), randomVector(n)
		x := times(a, want)
		stats := must(must(NewSPD(t.Context(), a, Options{Method: Multigrid})).Solve(t.Context(), x, x))
		if !floats.EqualApprox(x, want, 1e-8) {
			t.Errorf("trial %d, %d rows: wrong, with %+v", trial, n, stats)
		}
	}
}
