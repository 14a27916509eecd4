package validation_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation"
)

// still returns a problem whose one frame has the given log-density.
func still(shape, logDensity string) string {
	return fmt.Sprintf("equation = 'transport'\ndomain = {shape = %s}\ntime = {end = 0}\ntransport = {log_density = '%s'}", shape, logDensity)
}

var (
	normal     = still("'plane'", "-(x^2 + y^2)/2")
	normalLine = still("'line'", "-x^2/2")
	cauchy     = still("'line'", "-log(1 + x^2)")
	ridge      = still("'plane'", "-(x - 100)^2/2 - 200*(y - (x - 100)^2)^2")
	twoModes   = still("'plane'", "logsumexp(log(0.98) - (x^2 + y^2)/2, log(0.02) - ((x - 3)^2 + (y - 3)^2)/2)")
	square     = still("'rectangle', x = [0, 1], y = [0, 1]", "0")
)

const (
	ginibre = "equation = 'coulomb'\ncoulomb = {potential = 'x^2 + y^2'}"
	wigner  = "equation = 'coulomb'\ndomain = {shape = 'line'}\ncoulomb = {potential = 'x^2'}"
	// wishart has a hard edge at zero.
	wishart = "equation = 'coulomb'\ndomain = {shape = 'interval', x = [0, 8]}\ncoulomb = {potential = 'x'}"
	stein   = `equation = 'svgd'
tolerance = 1e-3
domain = {shape = 'line'}
time = {end = 2, outputs = [2]}
svgd = {potential = 'x^2/2', log_initial = '-(x + 1)^2/2', kernel = 'rbf', bandwidth = 0.3}`
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func parse(source string, set ...string) *problems.Problem {
	return must(problems.Parse("test.toml", []byte(source), problems.Options{Set: set}))
}

var references sync.Map

// solved returns the reference of a problem, which it solves once.
func solved(source string, set ...string) *validation.Reference {
	entry, _ := references.LoadOrStore(fmt.Sprint(source, set), sync.OnceValue(func() *validation.Reference {
		p := parse(source, set...)
		return validation.NewReference(p, must(p.Solve(context.Background())))
	}))
	return entry.(func() *validation.Reference)()
}

func sample(p *problems.Problem, o validation.SampleOptions) (*validation.Samples, *validation.Run) {
	s, run, err := validation.Sample(context.Background(), p, o)
	return must(s, err), run
}

// anonymous returns the samples as if a user had made them.
func anonymous(s *validation.Samples) *validation.Samples {
	return &validation.Samples{Times: s.Times, Frames: s.Frames, Systems: s.Systems, Exits: s.Exits}
}

// sampler makes samples from random numbers.
type sampler func(rng *rand.Rand) *validation.Samples

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0x9e3779b97f4a7c15)) }

// mapped returns n images of standard normal pairs, of which dim coordinates are kept.
func mapped(dim, n int, f func(u, v float64) (x, y float64)) sampler {
	return func(rng *rand.Rand) *validation.Samples {
		x := pde.NewPoints(2, n)
		for i := range n {
			x[0][i], x[1][i] = f(rng.NormFloat64(), rng.NormFloat64())
		}
		return &validation.Samples{Frames: []pde.Points{x[:dim]}}
	}
}

func same(u, v float64) (x, y float64) { return u, v }

func phi(u float64) float64 { return math.Erfc(-u/math.Sqrt2) / 2 }

// metropolis returns m random walks of n states for N(mean, I), each in equilibrium.
func metropolis(m, n int, step, mean float64) sampler {
	return func(rng *rand.Rand) *validation.Samples {
		x := pde.NewPoints(2, m*n)
		var u, v float64
		for i := range m * n {
			if i%n == 0 {
				u, v = rng.NormFloat64(), rng.NormFloat64()
			}
			if a, b := u+step*rng.NormFloat64(), v+step*rng.NormFloat64(); rng.ExpFloat64() > (a*a+b*b-u*u-v*v)/2 {
				u, v = a, b
			}
			x[0][i], x[1][i] = u+mean, v
		}
		return &validation.Samples{Frames: []pde.Points{x}, Systems: m}
	}
}

// snapshots returns m frames of n normal points, each correlated with itself in the frame before.
func snapshots(m, n int, correlation, mean float64) sampler {
	return func(rng *rand.Rand) *validation.Samples {
		s := mapped(2, m*n, same)(rng)
		for _, x := range s.Frames[0] {
			for i := n; i < m*n; i++ {
				x[i] = correlation*x[i-n] + math.Sqrt(1-correlation*correlation)*x[i]
			}
			for i := range x {
				x[i] += mean
			}
		}
		s.Systems = m
		return s
	}
}

// importance returns draws of N((shift, 0), spread²·I), weighted toward N((mean, 0), I).
func importance(n int, shift, spread, mean float64) sampler {
	return func(rng *rand.Rand) *validation.Samples {
		var weights []float64
		s := mapped(2, n, func(u, v float64) (x, y float64) {
			x, y = shift+spread*u, spread*v
			weights = append(weights, math.Exp((u*u+v*v-(x-mean)*(x-mean)-y*y)/2))
			return x, y
		})(rng)
		s.Weights = [][]float64{weights}
		return s
	}
}

// laguerre returns the eigenvalues of a complex Wishart matrix, times a factor, from the
// bidiagonal model of Dumitriu and Edelman.
func laguerre(n int, factor float64) sampler {
	return func(rng *rand.Rand) *validation.Samples {
		entry := func(shape int) float64 {
			return math.Sqrt(distuv.Gamma{Alpha: float64(shape), Beta: float64(n), Src: rng}.Rand())
		}
		b := mat.NewDense(n, n, nil)
		for i := range n {
			if b.Set(i, i, entry(n-i)); i > 0 {
				b.Set(i, i-1, entry(n-i))
			}
		}
		var svd mat.SVD
		svd.Factorize(b, mat.SVDNone)
		x := svd.Values(nil)
		floats.Scale(factor, floats.MulTo(x, x, x))
		return &validation.Samples{Frames: []pde.Points{{x}}}
	}
}

// hermite returns m spectra of n eigenvalues with the Dyson index beta, from the tridiagonal
// model of Dumitriu and Edelman, scaled to the potential x².
func hermite(m, n int, beta float64) sampler {
	return func(rng *rand.Rand) *validation.Samples {
		var x []float64
		for range m {
			h := mat.NewSymDense(n, nil)
			for i := range n {
				if h.SetSym(i, i, rng.NormFloat64()); i > 0 {
					h.SetSym(i, i-1, math.Sqrt(distuv.Gamma{Alpha: beta * float64(n-i) / 2, Beta: 1, Src: rng}.Rand()))
				}
			}
			var eigen mat.EigenSym
			eigen.Factorize(h, false)
			x = append(x, eigen.Values(nil)...)
		}
		floats.Scale(1/math.Sqrt(beta*float64(n)), x)
		return &validation.Samples{Frames: []pde.Points{{x}}, Systems: m}
	}
}

const sharp = `equation = 'projected-langevin'
tolerance = 1e-3
time = {end = 1, outputs = [1]}
projected-langevin = {marginals = ['x^2/2', 'y^2/2'], epsilon = 0.05}`

// projected returns n particles for the problem sharp, by Euler's method. Each conditional
// mean is a regression line, of which the drift takes a share.
func projected(n int, share float64) sampler {
	const steps, epsilon = 250, 0.05
	return func(rng *rand.Rand) *validation.Samples {
		s := mapped(2, n, same)(rng)
		x := s.Frames[0]
		for range steps {
			before := pde.Points{slices.Clone(x[0]), slices.Clone(x[1])}
			for k, own := range before {
				force := floats.SubTo(make([]float64, n), own, before[1-k])
				offset, slope := stat.LinearRegression(own, force, nil, false)
				for i, v := range own {
					x[k][i] += (share*(offset+slope*v)-force[i]-epsilon*v)/steps + math.Sqrt(2*epsilon/steps)*rng.NormFloat64()
				}
			}
		}
		return s
	}
}

// printed returns the samples as a file written with that verb would give them back.
func printed(verb string, all sampler) sampler {
	return func(rng *rand.Rand) *validation.Samples {
		s := all(rng)
		for _, x := range s.Frames[0] {
			for i, v := range x {
				x[i] = must(strconv.ParseFloat(fmt.Sprintf(verb, v), 64))
			}
		}
		return s
	}
}

// builtin returns the problem's own method, as a user's.
func builtin(source string, o validation.SampleOptions, set ...string) sampler {
	return func(rng *rand.Rand) *validation.Samples {
		o := o
		if o.Seed = rng.Uint64(); o.Method == validation.Exact {
			o.Reference = solved(source, set...)
		}
		s, _ := sample(parse(source, set...), o)
		return anonymous(s)
	}
}

// lastSystem keeps the last snapshot.
func lastSystem(all sampler) sampler {
	return func(rng *rand.Rand) *validation.Samples {
		s := all(rng)
		return s.System(s.Systems - 1)
	}
}

// trial is a sampler to be validated against a problem.
type trial struct {
	name, problem string
	sampler       sampler
	options       validation.Options
}

func (c trial) run(seed int) (*validation.Result, error) {
	c.options.Seed = uint64(seed)
	return solved(c.problem).Validate(context.Background(), c.sampler(seeded(seed)), c.options)
}

func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if refusal := (*pde.InputError)(nil); !errors.As(err, &refusal) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a refusal with %q", err, words)
	}
}

func ftoa(v float64) string { return fmt.Sprint(v) }
