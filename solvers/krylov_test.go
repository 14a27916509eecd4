package solvers

import (
	"context"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// advected adds a skew part to a, as a drift does.
func advected(a *CSR) *CSR {
	a = a.Clone()
	for i := range a.Rows {
		cols, vals := a.Row(i)
		for k, j := range cols {
			vals[k] *= 1 + 0.5*float64(max(-1, min(1, int(j)-i)))
		}
	}
	return a
}

func TestKrylovMethods(t *testing.T) {
	symmetric := shifted(model{degree: 1, nx: 20, ny: 20, width: 1, height: 1}.build().a, 0.05)
	k := &Krylov{Restart: 12}
	for name, c := range map[string]struct {
		solve func(context.Context, Operator, Preconditioner, []float64, []float64) (Stats, error)
		a     *CSR
	}{"CG": {k.CG, symmetric}, "BiCGStab": {k.BiCGStab, advected(symmetric)}, "GMRES": {k.GMRES, advected(symmetric)}} {
		want := randomVector(c.a.Rows)
		b, x := times(c.a, want), make([]float64, c.a.Rows)
		floats.Scale(1e-200, b)
		var stats Stats
		before := 200
		for _, m := range []Preconditioner{nil, must(NewILU(c.a)), must(NewLU(t.Context(), c.a, Options{}))} {
			run := func() {
				clear(x)
				stats = must(c.solve(t.Context(), c.a, m, x, b))
			}
			if _, pooled := m.(*LU); testing.AllocsPerRun(1, run) > 0 && !pooled {
				t.Errorf("%s with %T allocates", name, m)
			}
			if floats.Scale(1e200, x); !floats.EqualApprox(x, want, 1e-7) || 2*stats.Iterations > before+before/2 {
				t.Errorf("%s with %T: wrong or slow: %+v", name, m, stats)
			}
			before = stats.Iterations
		}
		if before != 1 {
			t.Errorf("%s took %d steps with an exact preconditioner", name, before)
		}
		k.MaxIterations = 3
		_, err := c.solve(t.Context(), Func(c.a.MulVec), nil, x, want)
		wantError[*AccuracyError](t, name, err)
		k.MaxIterations = 0
	}
}

func TestILUIsExactWithoutFill(t *testing.T) {
	a := randomGraph(rand.New(rand.NewPCG(5, 5)), 50, 1, 1, false, false)
	f, want := must(NewILU(shifted(a, 1))), randomVector(50)
	if err := f.Update(a); err != nil {
		t.Fatal(err)
	}
	x := times(a, want)
	if f.Precondition(x, x); !floats.EqualApprox(x, want, 1e-12) {
		t.Error("ILU(0) of a tridiagonal matrix is not its LU")
	}
}
