package transport

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"

	"github.com/fempde/fempde/pde"
)

// factor is a path of densities on the line whose velocity is known. A product
// of factors has the velocities of its factors as components, in any rotated axes.
type factor struct {
	// at returns the normalised log-density, its rate and the velocity.
	at func(u, t float64) (h, rate, v float64)
	// energy and mean are the kinetic energy and E u.
	energy, mean func(t float64) float64
	// spread is how far from zero probes may lie.
	spread float64
}

// shape is a normalised log-density of mean zero, with its slope and variance.
type shape struct {
	at       func(z float64) (h, slope float64)
	variance float64
}

var shapes = map[string]shape{
	"gaussian": {func(z float64) (float64, float64) { return -z*z/2 - math.Log(2*math.Pi)/2, -z }, 1},
	"logistic": {func(z float64) (float64, float64) {
		return -math.Abs(z) - 2*math.Log1p(math.Exp(-math.Abs(z))), -math.Tanh(z / 2)
	}, math.Pi * math.Pi / 3},
	"laplace": {func(z float64) (float64, float64) { return -math.Abs(z) - math.Ln2, -math.Copysign(1, z) }, 2},
	"student": {func(z float64) (float64, float64) {
		return math.Log(8/(3*math.Pi)) - 3*math.Log1p(z*z), -6 * z / (1 + z*z)
	}, 1.0 / 3},
	"quartic": {func(z float64) (float64, float64) {
		return -z*z*z*z - math.Log(2*math.Gamma(1.25)), -4 * z * z * z
	}, math.Gamma(0.75) / math.Gamma(0.25)},
	"compact": {func(z float64) (float64, float64) {
		return 2*math.Log(max(0, 1-z*z/4)) + math.Log(15.0/32), -z / (1 - z*z/4)
	}, 4.0 / 7},
}

// sliding moves and widens a shape.
func sliding(s shape, speed, growth float64) factor {
	return factor{
		at: func(u, t float64) (h, rate, v float64) {
			width := 1 + growth*t
			z := (u - speed*t) / width
			h, slope := s.at(z)
			v = speed + growth*z
			return h - math.Log(width), -(slope*v + growth) / width, v
		},
		energy: func(float64) float64 { return speed*speed + growth*growth*s.variance },
		mean:   func(t float64) float64 { return speed * t },
		spread: 1.3,
	}
}

// trading has Gaussians at ±gap/2, of which the right one gains mass.
func trading(gap, width float64) factor {
	const flow = 0.4
	at := func(u, t float64) (h, rate, v float64) {
		a, b, share := u+gap/2, (u-gap/2)/width, 0.3+flow*t
		logLeft, logRight := -a*a/2, -b*b/2-math.Log(width)
		top := max(logLeft, logRight)
		left, right := math.Exp(logLeft-top), math.Exp(logRight-top)
		sum := (1-share)*left + share*right
		h = top + math.Log(sum) - math.Log(2*math.Pi)/2
		between := math.Erfc(b/math.Sqrt2) - math.Erfc(a/math.Sqrt2)
		if u < 0 {
			between = math.Erfc(-a/math.Sqrt2) - math.Erfc(-b/math.Sqrt2)
		}
		return h, flow * (right - left) / sum, flow * between / 2 * math.Exp(-h)
	}
	energy := func(t float64) (sum float64) {
		for u := -gap/2 - 12; u < gap/2+12; u += 0.125 {
			sum += quad.Fixed(func(u float64) float64 {
				h, _, v := at(u, t)
				return v * math.Exp(h) * v
			}, u, u+0.125, 12, nil, 0)
		}
		return sum
	}
	return factor{at, energy, func(t float64) float64 { return gap * (0.3 + flow*t - 0.5) }, gap/2 + 2}
}

// placed is a product of factors that is turned, scaled and moved.
type placed struct {
	factors      []factor
	angle, scale float64
	origin       [2]float64
	// extra is a function of time that is added to h, with its derivative.
	extra func(t float64) (value, slope float64)
}

func (c placed) at(x []float64, t float64) (h, rate float64, v [2]float64) {
	sin, cos := math.Sincos(c.angle)
	dx, dy := (x[0]-c.origin[0])/c.scale, (x[len(x)-1]-c.origin[1])/c.scale*float64(len(x)-1)
	var local [2]float64
	for k, f := range c.factors {
		part, partRate, partV := f.at([2]float64{cos*dx + sin*dy, cos*dy - sin*dx}[k], t)
		h, rate, local[k] = h+part-math.Log(c.scale), rate+partRate, partV*c.scale
	}
	return h, rate, [2]float64{cos*local[0] - sin*local[1], sin*local[0] + cos*local[1]}
}

func (c placed) energy(t float64) (sum float64) {
	for _, f := range c.factors {
		sum += f.energy(t) * c.scale * c.scale
	}
	return sum
}

// problem returns the problem with a frame at t = 0.5 and some random probes.
func (c placed) problem(tolerance float64, probes int, random *rand.Rand) Problem {
	dim := len(c.factors)
	p := Problem{Settings: pde.Settings{
		Domain: pde.Domain{Dim: dim}, Time: pde.Time{End: 1, Outputs: []float64{0.5}}, Tolerance: tolerance,
		Probes: pde.NewPoints(dim, probes), NumbersOnly: true,
		Observables: []pde.Observable{{Name: "x", Func: pde.Pointwise(func(x, _, _ float64) float64 { return x - c.origin[0] })}},
	}}
	sin, cos := math.Sincos(c.angle)
	for i := range probes {
		var u [2]float64
		for k, f := range c.factors {
			u[k] = c.scale * f.spread * (2*random.Float64() - 1)
		}
		for k := range dim {
			p.Probes[k][i] = c.origin[k] + [2]float64{cos*u[0] - sin*u[1], sin*u[0] + cos*u[1]}[k]
		}
	}
	p.Path = func(h, rate []float64, x pde.Points, t float64) {
		var value, slope float64
		if c.extra != nil {
			value, slope = c.extra(t)
		}
		for i := range h {
			point := [2]float64{x[0][i], x[dim-1][i]}
			h[i], rate[i], _ = c.at(point[:dim], t)
			h[i], rate[i] = h[i]+value, rate[i]+slope
		}
	}
	return p
}

// comparison is a reported number beside its true value.
type comparison struct {
	pde.Quantity
	want float64
}

func (c comparison) miss() float64 { return math.Abs(c.Value - c.want) }

// noise is how well the true value is known.
func (c comparison) noise() float64 { return 1e-12 * c.Scale }

func (c placed) compare(p Problem, report *pde.Report) (all []comparison) {
	frame := report.Frames[0]
	add := func(qs pde.Quantities, path string, want float64) {
		q, _ := qs.Find(path)
		all = append(all, comparison{q, want})
	}
	add(report.Results, "action", quad.Fixed(c.energy, 0, 1, 16, nil, 0))
	add(frame.Quantities, "kinetic_energy", c.energy(0.5))
	mean := math.Cos(c.angle) * c.factors[0].mean(0.5)
	if len(c.factors) == 2 {
		mean -= math.Sin(c.angle) * c.factors[1].mean(0.5)
	}
	add(frame.Quantities, "observables.x", c.scale*mean)
	for i := range p.Probes.Len() {
		h, _, v := c.at(p.Probes.At(i), 0.5)
		add(frame.Quantities, fmt.Sprint("probes.density.", i), math.Exp(h))
		for k := range c.factors {
			add(frame.Quantities, fmt.Sprint("probes.velocity.", i, ".", k), v[k])
		}
	}
	return all
}

func (c placed) check(t *testing.T, tolerance float64) {
	t.Helper()
	p := c.problem(tolerance, 3, rand.New(rand.NewPCG(1, 2)))
	s, err := Solve(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	for _, q := range c.compare(p, s.Report()) {
		if !(q.miss() <= min(tolerance*q.Scale, 3*q.Error)+q.noise()) {
			t.Errorf("%s = %.12g ± %.1g, want %.12g", q.Path(), q.Value, q.Error, q.want)
		}
	}
}

func TestKnownVelocities(t *testing.T) {
	bell := sliding(shapes["gaussian"], 0.7, 0.4)
	for name, c := range map[string]struct {
		placed
		tolerance float64
	}{
		"gaussian to 1e-10": {placed{factors: []factor{bell}, scale: 1}, 1e-10},
		"heavy tails":       {placed{factors: []factor{sliding(shapes["student"], 1, 0.5)}, scale: 1}, 1e-6},
		"kink":              {placed{factors: []factor{sliding(shapes["laplace"], 1, 0.5)}, scale: 1}, 1e-6},
		"compact support":   {placed{factors: []factor{sliding(shapes["compact"], 0.3, 0.5)}, scale: 1}, 1e-4},
		"far and tiny":      {placed{factors: []factor{trading(5, 0.7)}, scale: 1e-3, origin: [2]float64{100}}, 1e-6},
		"chasm of 16":       {placed{factors: []factor{trading(16, 1)}, scale: 1}, 1e-6},
		"chasm of 40":       {placed{factors: []factor{trading(40, 1)}, scale: 1}, 1e-6},
		"turned product":    {placed{factors: []factor{trading(3, 0.8), bell}, scale: 1e3, angle: 0.6, origin: [2]float64{-5e3, 1e5}}, 1e-4},
		"chasm in 2D":       {placed{factors: []factor{trading(16, 1), bell}, scale: 1, angle: 1}, 1e-2},
	} {
		t.Run(name, func(t *testing.T) {
			if testing.Short() && len(c.factors) == 2 {
				t.Skip()
			}
			c.check(t, c.tolerance)
		})
	}
}

func TestAFactorOfTimeChangesNoVelocity(t *testing.T) {
	for _, extra := range []func(float64) (float64, float64){
		func(float64) (float64, float64) { return 20 * math.Ln10, 0 },
		func(float64) (float64, float64) { return -20 * math.Ln10, 0 },
		func(t float64) (float64, float64) { return 2000 * math.Sin(3*t), 6000 * math.Cos(3*t) },
	} {
		placed{factors: []factor{trading(4, 0.8)}, scale: 1, extra: extra}.check(t, 1e-8)
	}
}

// BenchmarkHonesty solves random problems, and reports the share that is solved,
// the share of numbers that are off by over 3 estimates, and the median ratio of
// estimate to error.
func BenchmarkHonesty(b *testing.B) {
	random := rand.New(rand.NewPCG(3, 4))
	names := []string{"gaussian", "logistic", "student", "quartic", "laplace", "compact"}
	ratios := map[string][]float64{}
	var runs, solved, numbers, dishonest float64
	for b.Loop() {
		c := placed{scale: math.Pow(10, float64(random.IntN(7)-3))}
		dim, tolerance, label := 1+random.IntN(2), math.Pow(10, -2-6*random.Float64()), ""
		for k := range dim {
			name := names[random.IntN(len(names))]
			f := sliding(shapes[name], random.Float64(), random.Float64()-0.3)
			if k == 0 && random.IntN(2) == 0 {
				f, name = trading(2+8*random.Float64(), 0.8+0.2*random.Float64()), "trading"
			}
			if dim == 2 && (name == "laplace" || name == "compact") {
				tolerance = max(tolerance, 1e-3)
			}
			c.factors, c.origin[k], label = append(c.factors, f), 100*c.scale*random.NormFloat64(), label+" "+name
		}
		c.angle = float64(dim-1) * random.Float64()
		p := c.problem(tolerance, 4, random)
		s, err := Solve(context.Background(), p)
		if runs++; err != nil {
			fmt.Printf("%s to %.0e: %v\n", label, tolerance, err)
			continue
		}
		solved++
		fmt.Printf("%s to %.0e: %d unknowns %.2f s\n", label, tolerance, s.Report().Unknowns, s.Report().Seconds.Total)
		for _, q := range c.compare(p, s.Report()) {
			if numbers++; q.miss() > 3*q.Error+q.noise() {
				dishonest++
				fmt.Printf("%s to %.0e: %s is off by %.1g but claims %.1g\n", label, tolerance, q.Path(), q.miss(), q.Error)
			}
			if q.miss() > q.noise() {
				ratios[q.Name] = append(ratios[q.Name], q.Error/q.miss())
			}
		}
	}
	b.ReportMetric(solved/runs, "solved")
	b.ReportMetric(dishonest/numbers, "dishonest")
	for name, list := range ratios {
		slices.Sort(list)
		b.ReportMetric(list[len(list)/2], name+"-median")
		b.ReportMetric(list[0], name+"-least")
	}
}
