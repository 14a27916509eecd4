package particles

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
)

// withMeans returns a formula on the line that may use m, the mean of x, and v, its variance.
func withMeans(text string) pde.Func {
	f, err := pde.FormulaWithMeans(text, []string{"m", "v"}, "x")
	if err != nil {
		panic(err)
	}
	return f
}

// onLine returns a problem that runs from N(1, ¼) until t = 1, after some change.
func onLine(potential string, change func(p *fokkerplanck.Problem)) fokkerplanck.Problem {
	p := fokkerplanck.Problem{Settings: pde.Settings{Domain: pde.Line(), Time: pde.Time{End: 1, Outputs: []float64{1}}},
		Potential: withMeans(potential), LogInitial: withMeans("-2*(x - 1)^2")}
	change(&p)
	return p
}

func useMeans(p *fokkerplanck.Problem) {
	p.Means = pde.Means{{Name: "m", Func: withMeans("x")}, {Name: "v", Func: withMeans("(x - m)^2")}}
}

func mustDiffuse(t *testing.T, p fokkerplanck.Problem, o Options) pde.Points {
	t.Helper()
	result, err := Diffusion(t.Context(), p, o)
	if err != nil {
		t.Fatal(err)
	}
	return result.Frames[len(result.Frames)-1]
}

// wantOverSystems checks the mean of a statistic over 16 systems of 5000, to four times its noise.
func wantOverSystems(t *testing.T, what string, p fokkerplanck.Problem, o Options, want float64, statistic func(x pde.Points) float64) {
	t.Helper()
	o.Particles, o.Replicas = 5000, 16
	x, values := mustDiffuse(t, p, o), make([]float64, o.Replicas)
	for j := range values {
		values[j] = statistic(x.Slice(j*o.Particles, (j+1)*o.Particles))
	}
	if got, spread := stat.MeanStdDev(values, nil); !(math.Abs(got-want) <= spread) {
		t.Errorf("%s is %.5f ± %.5f, want %.5f", what, got, spread/4, want)
	}
}

func meanOf(x pde.Points) float64     { return stat.Mean(x[0], nil) }
func variance(x pde.Points) float64   { return stat.Variance(x[0], nil) }
func meanSquare(x pde.Points) float64 { return rootMeanSquare(x) * rootMeanSquare(x) }

func TestAQuadraticInteractionIsASpringToTheMean(t *testing.T) {
	for _, n := range []int{3, 2000} {
		o, mobility := Options{Particles: n, Steps: 40}, [][]pde.Func{{withMeans("2 + sin(x)")}}
		a := mustDiffuse(t, onLine("x^2/4", func(p *fokkerplanck.Problem) { p.Interaction, p.Mobility = withMeans("x^2"), mobility }), o)
		b := mustDiffuse(t, onLine("x^2/4 + (x - m)^2", func(p *fokkerplanck.Problem) { useMeans(p); p.Mobility = mobility }), o)
		if gap := floats.Distance(a[0], b[0], math.Inf(1)); !(gap < 1e-8) {
			t.Errorf("%d particles end %.2g apart", n, gap)
		}
	}
}

func TestMeansInTheNoiseKeepTheOrder(t *testing.T) {
	// v′ = 2v in the first. In the Kalman sampler v′ = 2v(1 − v).
	growing := onLine("0", func(p *fokkerplanck.Problem) { useMeans(p); p.Schedule = withMeans("v") })
	wantOverSystems(t, "the variance that is its own temperature", growing, Options{Steps: 20}, math.Exp(2)/4, variance)
	kalman := onLine("x^2/2", func(p *fokkerplanck.Problem) { useMeans(p); p.Mobility = [][]pde.Func{{withMeans("v")}} })
	wantOverSystems(t, "the Kalman sampler's variance", kalman, Options{}, 1/(1+3*math.Exp(-2)), variance)
}

func TestStepsResolveASmallCollectiveMotion(t *testing.T) {
	// The mean grows as exp(3t), though the drift is tiny beside the noise. Opposite starts cancel that noise.
	p := onLine("-3*m*x", useMeans)
	run := func(shift float64) float64 {
		from := pde.Points{floats.Span(make([]float64, 10_000), shift-1, shift+1)}
		return meanOf(mustDiffuse(t, p, Options{Particles: from.Len(), From: from}))
	}
	if growth := (run(1e-3) - run(-1e-3)) / 2e-3; math.Abs(growth/math.Exp(3)-1) > 0.02 {
		t.Errorf("the mean grows by %.4g, want %.4g", growth, math.Exp(3))
	}
}

func TestLogarithmsObeyTheirVirialLaws(t *testing.T) {
	// With W = χ ln|x|, the second moment grows at the rate 2dT − χ.
	for _, temperature := range []string{"0", "0.5"} {
		dyson := onLine("0", func(p *fokkerplanck.Problem) {
			p.Interaction, p.Schedule = withMeans("-log(abs(x))"), withMeans(temperature)
		})
		wantOverSystems(t, "Dyson's variance at T = "+temperature, dyson, Options{}, 1.25+one(temperature != "0"), variance)
	}
	f := formulas(2, "0", "2.5*log(hypot(x, y))")
	keller := fokkerplanck.Problem{Settings: pde.Settings{Domain: pde.Plane(), Time: pde.Time{End: 1, Outputs: []float64{1}}},
		Potential: f[0], Interaction: f[1], LogInitial: formulas(2, "-x^2 - y^2")[0]}
	wantOverSystems(t, "Keller and Segel's second moment", keller, Options{}, 1+4-2.5, meanSquare)
	// That leaves nothing after t = ¼ for χ = 8.
	keller.Interaction = formulas(2, "8*log(hypot(x, y))")[0]
	if _, err := Diffusion(t.Context(), keller, Options{Particles: 2000}); err == nil || !strings.Contains(err.Error(), "collapse at about t = 0.1") {
		t.Errorf("past the critical mass: %v", err)
	}
}

func TestBirthAndDeathFollowAGaussian(t *testing.T) {
	// With no mobility, ln ρ relaxes to −V/T at the rate αT.
	const rate = 1.5
	left := math.Exp(-rate)
	precision := 4 - 3*left
	p := onLine("2*(x - 1)^2", func(p *fokkerplanck.Problem) { p.BirthDeath, p.Mobility = rate, [][]pde.Func{{withMeans("0")}} })
	p.LogInitial = withMeans("-x^2/2")
	for _, plain := range []bool{false, true} {
		wantOverSystems(t, "the mean", p, Options{Plain: plain}, 4*(1-left)/precision, meanOf)
		wantOverSystems(t, "the variance", p, Options{Plain: plain}, 1/precision, variance)
	}
}

func TestConservedStatisticsKeepTheirFirstValues(t *testing.T) {
	conserve := func(p *fokkerplanck.Problem) { p.Conserve = formulas(1, "x", "x^2") }
	for name, p := range map[string]fokkerplanck.Problem{
		"alone":  onLine("x^4/4", conserve),
		"births": onLine("x^4/4", func(p *fokkerplanck.Problem) { conserve(p); p.BirthDeath = 1 }),
		"walls":  onLine("x", func(p *fokkerplanck.Problem) { conserve(p); p.Domain.Shape = mesh.Interval{Min: -0.5, Max: 2.5} }),
	} {
		from := pde.Points{floats.Span(make([]float64, 500), 0, 1.5)}
		p.Time = pde.Time{End: 10, Outputs: []float64{10}}
		x := mustDiffuse(t, p, Options{Particles: from.Len(), From: from})
		if gap := math.Abs(meanOf(x)-meanOf(from)) + math.Abs(meanSquare(x)-meanSquare(from)); !(gap < 1e-12) {
			t.Errorf("%s: they have moved by %.2g", name, gap)
		}
	}
	// With its mean held, the variance relaxes as if it were free.
	held := onLine("x^2/2", func(p *fokkerplanck.Problem) { p.Conserve = formulas(1, "x") })
	wantOverSystems(t, "the variance", held, Options{}, 1-0.75*math.Exp(-2), variance)
	held.Conserve = formulas(1, "x > 1")
	if _, err := Diffusion(t.Context(), held, Options{Particles: 1000}); err == nil || !strings.Contains(err.Error(), "conserve") {
		t.Errorf("a statistic without a slope gives %v", err)
	}
}

func TestMeansCountTheSurvivorsAmongAll(t *testing.T) {
	// Half start in the exit, so the other half's mean counts half: x′ = x/2.
	p := onLine("-m*x", func(p *fokkerplanck.Problem) {
		useMeans(p)
		p.Schedule, p.Exits = withMeans("0"), []fokkerplanck.Exit{{Name: "left", Set: formulas(1, "x <= 0")[0]}}
	})
	x := mustDiffuse(t, p, Options{Particles: 4, Steps: 200, From: pde.Points{{1, -1, 1, -1}}})
	if math.Abs(x[0][2]-math.Exp(0.5)) > 1e-4 || !math.IsNaN(x[0][1]) {
		t.Errorf("the particles end at %g", x[0])
	}
}

func TestAMeanFieldDoesNotDependOnTheThreads(t *testing.T) {
	p := onLine("(x - m)^4", func(p *fokkerplanck.Problem) {
		useMeans(p)
		p.Interaction, p.BirthDeath, p.Conserve = withMeans("exp(-x^2)"), 1, formulas(1, "x^2")
	})
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	o := Options{Particles: 20_000, Replicas: 2, Steps: 30}
	alone := mustDiffuse(t, p, o)
	if runtime.GOMAXPROCS(3); !slices.Equal(alone[0], mustDiffuse(t, p, o)[0]) {
		t.Error("one thread and three differ")
	}
}
