package paths

import (
	"errors"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

func cloudOf(t *testing.T, log func(x float64) float64) *Cloud {
	t.Helper()
	c := NewCloud(Start{Dim: 1, Log: pde.Pointwise(func(x, _, _ float64) float64 { return log(x) }), Top: 3,
		Boxes: []mesh.Box{{Min: [2]float64{-8}, Max: [2]float64{-2}}, {Min: [2]float64{-2}, Max: [2]float64{2.5}}, {Min: [2]float64{2.5}, Max: [2]float64{8}}}}, Standard{Accuracy: 1e-9})
	if c == nil {
		t.Fatal("no cloud")
	}
	return c
}

func TestMedianBesideASpike(t *testing.T) {
	// Half the mass is standard, and half lies at 1 with this width.
	const width = 0.02
	wide, narrow := distuv.UnitNormal, distuv.Normal{Mu: 1, Sigma: width}
	r := cloudOf(t, func(x float64) float64 { return math.Log(wide.Prob(x) + narrow.Prob(x)) }).Median(nil, 0)
	within := func(mean, variance float64) float64 {
		d := distuv.Normal{Mu: mean, Sigma: math.Sqrt(variance)}
		return d.CDF(r) - d.CDF(-r)
	}
	if share := (within(0, 2) + 2*within(1, 1+width*width) + within(0, 2*width*width)) / 4; math.Abs(share-0.5) > 1e-8 {
		t.Errorf("%g of the pairs lie within %g", share, r)
	}
}

func marchOf(t *testing.T, rate, end float64) *March {
	return &March{Cloud: cloudOf(t, func(x float64) float64 { return -x * x / 2 }), Standard: Standard{Accuracy: 1e-9}, End: end, Tentative: true,
		Potential: func(out []float64, _ pde.Points, _ float64) { clear(out) },
		Velocity: func(speed pde.Points, slope []float64, c *Cloud, t, _ float64) float64 {
			for i, x := range c.X[0] {
				speed[0][i], slope[i] = rate*math.Cos(rate*t/100)*math.Sin(x), rate*math.Cos(rate*t/100)*math.Cos(x)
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
		if got := m.Density(pde.Points{{x}})[0]; math.Abs(got/want-1) > 1e-5 {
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

// A vortex whose speed falls with the radius winds a cloud into a spiral, and keeps the density along each path.
func TestVortexInThePlane(t *testing.T) {
	const end, accuracy = 12, 1e-6
	start, standard := pde.MustFormula("-2*((x - 1)^2 + y^2) - log(pi/2)", "x", "y"), Standard{Accuracy: accuracy, Pointwise: true}
	m := &March{Cloud: NewCloud(Start{Dim: 2, Log: start, Boxes: []mesh.Box{{Min: [2]float64{-2.5, -3.5}, Max: [2]float64{4.5, 3.5}}}}, standard),
		Standard: standard, End: end, Potential: pde.MustFormula("0", "x", "y"),
		Velocity: func(speed pde.Points, divergence []float64, c *Cloud, _, _ float64) float64 {
			for i, x := range c.X[0] {
				y := c.X[1][i]
				speed[0][i], speed[1][i], divergence[i] = -y/(1+x*x+y*y), x/(1+x*x+y*y), 0
			}
			return 1
		}}
	if err := m.Advance(t.Context(), end); err != nil {
		t.Fatal(err)
	}
	exact := func(x, y float64) float64 {
		sin, cos := math.Sincos(end / (1 + x*x + y*y))
		u, v := cos*x+sin*y, cos*y-sin*x
		return math.Exp(-2*((u-1)*(u-1)+v*v)) * 2 / math.Pi
	}
	x, score := pde.NewPoints(2, 900), pde.NewPoints(2, 900)
	for i := range x[0] {
		x[0][i], x[1][i] = float64(i%30)/5-2.93, float64(i/30)/5-2.91
	}
	for i, got := range NewTracer(m.Cloud).Read(x, score) {
		want := exact(x[0][i], x[1][i])
		slope := math.Log(exact(x[0][i], x[1][i]+1e-6)/exact(x[0][i], x[1][i]-1e-6)) / 2e-6
		if math.Abs(got-want) > 100*accuracy || want > 0.01 && math.Abs(score[1][i]-slope) > 0.01 {
			t.Fatalf("at %v the density is %g, not %g, and the score %g, not %g", x.At(i), got, want, score[1][i], slope)
		}
	}
	// The radius is kept, and its square over ¼ has a noncentral χ² law.
	want := 0.0
	for k := range 40 {
		want += distuv.Poisson{Lambda: 2}.Prob(float64(k)) * distuv.ChiSquared{K: float64(2 + 2*k)}.CDF(4)
	}
	if got, err := m.Mean(t.Context(), pde.MustFormula("hypot(x, y) < 1", "x", "y"), 0, accuracy); err != nil || math.Abs(got.Value-want) > 10*accuracy {
		t.Errorf("the unit disc holds %.8g, not %.8g (%v)", got.Value, want, err)
	}
}

// Under ẋ = −λ(E x − sin t) the cloud moves as a whole, and its mean lags a little behind sin t.
func TestAStiffFlowTakesLongSteps(t *testing.T) {
	const rate, end = 3000, 3.0
	m, evaluations := marchOf(t, 0, end), 0
	m.Accuracy, m.Tentative = 1e-3, false
	m.Velocity = func(speed pde.Points, divergence []float64, c *Cloud, t, _ float64) float64 {
		evaluations++
		clear(speed[0])
		clear(divergence)
		floats.AddConst(rate*(math.Sin(t)-floats.Dot(c.Mass, c.X[0])), speed[0])
		return 1
	}
	if err := m.Advance(t.Context(), end); err != nil {
		t.Fatal(err)
	}
	got, want := floats.Dot(m.Mass, m.X[0]), rate*(rate*math.Sin(end)-math.Cos(end))/(rate*rate+1)
	if math.Abs(got-want) > m.Accuracy/3 || evaluations > rate*end/2 {
		t.Errorf("the mean is %g, not %g, after %d evaluations", got, want, evaluations)
	}
}

// A cloud drifts over a spike in the potential, which needs small cells only where it is.
func TestCellsAreJoinedBehindASpike(t *testing.T) {
	start, standard := pde.MustFormula("-(x^2 + y^2)/2 - log(2*pi)", "x", "y"), Standard{Accuracy: 1e-5}
	m := &March{Cloud: NewCloud(Start{Dim: 2, Log: start, Boxes: []mesh.Box{{Min: [2]float64{-6, -6}, Max: [2]float64{6, 6}}}}, standard),
		Standard: standard, End: 2, MaxStep: 0.02, Potential: pde.MustFormula("log(1e-5 + (x - 1)^2 + y^2)", "x", "y"),
		Velocity: func(speed pde.Points, divergence []float64, _ *Cloud, _, _ float64) float64 {
			for i := range divergence {
				speed[0][i], speed[1][i], divergence[i] = 1, 0, 0
			}
			return 1
		}}
	var cells []int
	for _, time := range []float64{0.2, m.End} {
		if err := m.Advance(t.Context(), time); err != nil {
			t.Fatal(err)
		}
		cells = append(cells, m.Cells())
	}
	mean, variance := stat.PopMeanVariance(m.X[0], m.Mass)
	if cells[1] > 2*cells[0] || math.Abs(mean-2)+math.Abs(variance-1) > 1e-5 {
		t.Errorf("%v cells, mean %g and variance %g", cells, mean, variance)
	}
}
