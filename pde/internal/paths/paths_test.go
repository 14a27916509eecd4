package paths

import (
	"errors"
	"math"
	"testing"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

func cloudOf(t *testing.T, log func(x float64) float64) *Cloud {
	t.Helper()
	c := NewCloud(pde.Pointwise(func(x, _, _ float64) float64 { return log(x) }), 0, 3, mesh.Interval{Min: -8, Max: 8}.Grid(3), 1e-9)
	if c == nil {
		t.Fatal("no cloud")
	}
	return c
}

func TestMedianBesideASpike(t *testing.T) {
	// Half the mass is standard, and half lies at 1 with this width.
	const width = 0.02
	wide, narrow := distuv.UnitNormal, distuv.Normal{Mu: 1, Sigma: width}
	r := cloudOf(t, func(x float64) float64 { return math.Log(wide.Prob(x) + narrow.Prob(x)) }).Median()
	within := func(mean, variance float64) float64 {
		d := distuv.Normal{Mu: mean, Sigma: math.Sqrt(variance)}
		return d.CDF(r) - d.CDF(-r)
	}
	if share := (within(0, 2) + 2*within(1, 1+width*width) + within(0, 2*width*width)) / 4; math.Abs(share-0.5) > 1e-8 {
		t.Errorf("%g of the pairs lie within %g", share, r)
	}
}

func marchOf(t *testing.T, rate, end float64) *March {
	return &March{Cloud: cloudOf(t, func(x float64) float64 { return -x * x / 2 }), Accuracy: 1e-9, End: end, Tentative: true,
		Potential: func(out []float64, _ pde.Points, _ float64) { clear(out) },
		Velocity: func(speed, slope []float64, c *Cloud, t float64) float64 {
			for i, x := range c.X {
				speed[i], slope[i] = rate*math.Cos(rate*t/100)*math.Sin(x), rate*math.Cos(rate*t/100)*math.Cos(x)
			}
			return 1
		}}
}

// Under ẋ = a(t)·sin x, tan(x/2) grows as exp ∫a, and the mass piles up at ±π.
func TestMassPilesUp(t *testing.T) {
	m := marchOf(t, 1, 8)
	if err := m.Advance(t.Context(), 8); err != nil {
		t.Fatal(err)
	}
	growth := math.Exp(100 * math.Sin(0.08))
	for _, from := range []float64{1e-4, 0.3, -1.5, 2.5} {
		x := 2 * math.Atan(math.Tan(from/2)*growth)
		want := distuv.UnitNormal.Prob(from) * math.Sin(from) / math.Sin(x)
		if got := m.Density([]float64{x})[0]; math.Abs(got/want-1) > 1e-5 {
			t.Errorf("the density at %g is %g, not %g", x, got, want)
		}
	}
	beyond := 2 * math.Atan(math.Tan(0.5)*growth)
	share, err := m.Mean(t.Context(), pde.Pointwise(func(x, _, _ float64) float64 { return max(0, math.Copysign(1, x-beyond)) }), 0, 1e-9)
	if want := distuv.UnitNormal.Survival(1); err != nil || math.Abs(share.Value-want) > 1e-6 {
		t.Errorf("the mass beyond %g is %g, not %g (%v)", beyond, share.Value, want, err)
	}
}

func TestALongRunIsGivenUp(t *testing.T) {
	m := marchOf(t, 1e3, 1e6)
	if err := m.Advance(t.Context(), 1e6); !errors.Is(err, ErrUnsuited) || m.work > 1e4 {
		t.Errorf("after %d cell steps: %v", m.work, err)
	}
}
