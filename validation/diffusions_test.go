package validation_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation"
)

func diffusion(shape, outputs, keys string) string {
	return fmt.Sprintf("equation = 'fokker-planck'\ntolerance = 1e-4\ndomain = {shape = %s}\ntime = {outputs = [%s]}\nfokker-planck = {%s}", shape, outputs, keys)
}

const torus = "'rectangle', x = ['-pi', 'pi'], y = ['-pi', 'pi'], periodic = ['x', 'y']"

var (
	rates    = diffusion("'interval', x = [0, inf]", "0.3, 1", "drift = ['2*(0.4 - x)'], noise = '0.9*sqrt(x)', initial = {point = [0.8]}")
	cooling  = diffusion("'line'", "0.5, 3", "potential = '(x^2 - 1)^2', temperature = '1/(1 + 2*t^2)', log_initial = '-2*(x - 1)^2'")
	frozen   = diffusion("'line'", "1", "potential = 'x^2/2 + x^4/10', temperature = 0, log_initial = '-(x - 1)^2'")
	decision = diffusion("'line'", "0.2, 1", "drift = ['0.6'], noise = 1, initial = {point = [0]}, exits = {no = 'x <= -1', yes = 'x >= 1'}")
	urgent   = diffusion("'line'", "0.3, 1", "drift = ['0.6'], noise = 1, initial = {point = [0]}, exits = {no = 'x <= -1 + t^2/2', yes = 'x >= 1 - t^2/2'}")
	drained  = diffusion("'interval', x = [0, 1]", "0.7, 9", "potential = 0, initial = {point = [0.3]}, exits = {left = 'x <= 0', right = 'x >= 1'}")
	trap     = diffusion("'plane'", "0, 0.5", "potential = '(x^2 + y^2)/2', temperature = 0.5, log_initial = '-2*(x - 1)^2 - 2*y^2', exits = {hole = 'x^2 + y^2 <= 0.16'}")
	kinetic  = diffusion("'plane'", "1.5", "drift = ['y', 'x - x^3 - y/2'], noise = [['0'], ['0.8']], log_initial = '-4*(x - 1)^2 - 2*y^2'")
	mobile   = diffusion("'plane'", "1", "potential = '(x^2 + y^2)/2', mobility = [['1.4 + sin(x)', '0.4'], ['0.4', '1.5 + tanh(x + y)/2']], log_initial = '-2*(x - 1)^2 - 2*y^2'")
	cornered = diffusion(torus, "0.5, 2", "potential = 'cos(x) + cos(y) + sin(x - y)/2', temperature = 0.5, initial = {point = [4, -3]}")
	circling = "equation = 'transport'\ndomain = {shape = " + torus + "}\ntime = {start = 2.5, outputs = [3, 3.5]}\ntransport = {log_density = '3*cos(x - t) + 2*cos(y - x)'}"
	// seam is too near N((π, π), I/400) for any test to tell.
	seam = still(torus, "-400*(2 + cos(x) + cos(y))")
)

func aroundSeam(n int, shift, scale float64) sampler {
	return mapped(2, n, func(u, v float64) (x, y float64) { return math.Pi + shift + scale*u/20, 3*math.Pi + scale*v/20 })
}

// eulerDecisions returns particles for the last frame of decision, which are absorbed only at the ends of steps.
func eulerDecisions(n, steps int) sampler {
	return func(rng *rand.Rand) *validation.Samples {
		x, h := make([]float64, n), 1/float64(steps)
		for i := range n * steps {
			if x[i%n] += 0.6*h + math.Sqrt(h)*rng.NormFloat64(); math.Abs(x[i%n]) >= 1 {
				x[i%n] = math.NaN()
			}
		}
		return &validation.Samples{Frames: []pde.Points{{x}}}
	}
}

// decisions returns exact draws of the last frame of decision with their exits, after some change.
func decisions(n int, change func(s *validation.Samples, rng *rand.Rand)) sampler {
	return func(rng *rand.Rand) *validation.Samples {
		o := exactly(n)
		o.Seed, o.Reference = rng.Uint64(), solved(decision)
		all, _ := sample(parse(decision), o)
		s := must(all.At(1))
		change(s, rng)
		return s
	}
}

// sticky makes a chain of the rows, which moves on in one step out of ten.
func sticky(s *validation.Samples, rng *rand.Rand) {
	for i, x := 1, s.Frames[0][0]; i < len(x); i++ {
		if rng.IntN(10) > 0 {
			x[i], s.Exits[0][i] = x[i-1], s.Exits[0][i-1]
		}
	}
}

// thinned gives most absorbed rows no weight, and the others some multiple of a survivor's.
func thinned(weight float64) func(*validation.Samples, *rand.Rand) {
	return func(s *validation.Samples, rng *rand.Rand) {
		s.Weights = [][]float64{slices.Repeat([]float64{1}, s.Particles())}
		for i, x := range s.Frames[0][0] {
			if math.IsNaN(x) {
				s.Weights[0][i] = weight * float64(rng.IntN(10)/9)
			}
		}
	}
}

var rightDiffusions = []trial{
	{"square-root", rates, builtin(rates, particles(20_000)), plain},
	{"cooling", cooling, builtin(cooling, particles(20_000)), plain},
	{"frozen", frozen, builtin(frozen, particles(20_000)), plain},
	{"kinetic", kinetic, builtin(kinetic, particles(20_000)), plain},
	{"mobility", mobile, builtin(mobile, particles(20_000)), plain},
	{"torus", cornered, builtin(cornered, particles(20_000)), plain},
	{"torus-exact", cornered, builtin(cornered, exactly(3000)), plain},
	{"torus-flow", circling, builtin(circling, particles(2000)), plain},
	{"torus-seam", seam, aroundSeam(10_000, 0, 1), plain},
	{"exits-two-bounds", decision, builtin(decision, particles(20_000)), plain},
	{"exits-moving", urgent, builtin(urgent, particles(20_000)), plain},
	{"exits-disc", trap, builtin(trap, particles(20_000)), plain},
	{"exits-drained", drained, builtin(drained, particles(3000)), plain},
	{"exits-exact", drained, builtin(drained, exactly(3000)), plain},
	{"exits-few", decision, builtin(decision, particles(60)), plain},
	{"exits-replicas", decision, builtin(decision, particles(300), "sampler.replicas=10"), plain},
	{"exits-chain", decision, decisions(20_000, sticky), chain},
	{"exits-weights", decision, decisions(5000, thinned(10)), plain},
	{"exits-rounded", decision, printed("%.2f", decisions(20_000, func(*validation.Samples, *rand.Rand) {})), plain},
}

var wrongDiffusions = []trial{
	// Stratonovich's sense adds σσ′/2 to the drift.
	{"stratonovich", rates, builtin(rates, particles(3000), "fokker-planck.drift=['2*(0.4 - x) + 0.81/4']"), plain},
	{"mobility-without-drift", mobile, builtin(diffusion("'plane'", "1", "drift = ['-(1.4 + sin(x))*x - 0.4*y', '-0.4*x - (1.5 + tanh(x + y)/2)*y'], "+
		"noise = [['sqrt(0.8)', 'sqrt(2 + 2*sin(x))', '0'], ['sqrt(0.8)', '0', 'sqrt(2.2 + tanh(x + y))']], log_initial = '-2*(x - 1)^2 - 2*y^2'"), particles(3000)), plain},
	{"torus-shift", seam, aroundSeam(10_000, 0.005, 1), plain},
	{"torus-scale", seam, aroundSeam(10_000, 0, 1.05), plain},
	{"exits-euler", decision, eulerDecisions(10_000, 100), plain},
	{"exits-too-fast", drained, builtin(drained, particles(30_000), "fokker-planck.temperature=2"), plain},
	{"exits-weights", decision, decisions(20_000, thinned(7)), plain},
	{"exits-chain", decision, decisions(20_000, func(s *validation.Samples, rng *rand.Rand) {
		sticky(s, rng)
		*s = *s.Survivors(0)
	}), chain},
	{"exits-swapped", decision, decisions(1000, func(s *validation.Samples, _ *rand.Rand) {
		for i, exit := range s.Exits[0] {
			s.Exits[0][i] = 1 - exit
		}
	}), plain},
	{"exits-trespasser", decision, decisions(1000, func(s *validation.Samples, _ *rand.Rand) { s.Frames[0][0][7] = 1.001 }), plain},
}

func TestExplanationsOnTheTorus(t *testing.T) {
	for words, s := range map[string]sampler{
		"shifted by (3.1":            aroundSeam(3000, 3.13, 1),
		"shifted by (-0.1":           aroundSeam(3000, -0.15, 1),
		"about their centre; with t": aroundSeam(3000, 0, 1.3),
	} {
		e := must(trial{problem: seam, sampler: s}.run(1)).Frames[0].Explanation
		if e == nil || !e.Complete || !strings.Contains(e.Text, words) {
			t.Errorf("got %+v, want %q", e, words)
		}
	}
}

func TestWhatStartsInAnExitHasLeft(t *testing.T) {
	s, _ := sample(parse(trap), startAt([]float64{0.1, 0}, []float64{30, 0}))
	if !math.IsNaN(s.Frames[0][1][0]) || s.Frames[0][0][1] != 30 || fmt.Sprint(s.Exits[0], s.ExitTimes) != "[0 -1] [0 NaN]" {
		t.Errorf("got %+v", s)
	}
}

func TestAbsorbedRowsThatAreRefused(t *testing.T) {
	validate := func(problem string, o validation.Options, change func(*validation.Samples, *rand.Rand)) error {
		_, err := solved(problem).Validate(context.Background(), decisions(100, change)(seeded(1)), o)
		return err
	}
	keep := func(*validation.Samples, *rand.Rand) {}
	wantRefusal(t, validate(frozen, plain, keep), "not finite")
	wantRefusal(t, validate(decision, validation.Options{Null: validation.Particles}, keep), "absorbed particles are independent")
	wantRefusal(t, validate(decision, plain, func(s *validation.Samples, _ *rand.Rand) { s.Exits[0] = slices.Repeat([]float64{2}, 100) }), "from 0 to 1")
	wantRefusal(t, validate(trap, plain, func(s *validation.Samples, _ *rand.Rand) {
		s.Times, s.Exits, s.Frames[0] = nil, nil, append(s.Frames[0], make([]float64, 100))
	}), "every coordinate")
}
