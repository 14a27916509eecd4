package validation_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation"
)

const (
	ball      = "equation = 'coulomb'\ncoulomb = {potential = 'x^2 + y^2', dimension = 3}"
	spherical = "equation = 'coulomb'\ncoulomb = {potential = 'log(1 + x^2 + y^2)'}"
)

const few = 6

// meanOver returns the mean of a function of a system over a long chain of few particles.
func meanOver(f func(x pde.Points) float64, source string, set ...string) (mean float64) {
	const n = few
	s, _ := sample(parse(source, append(set, "sampler.thin=10")...), validation.SampleOptions{Particles: n, Steps: 200_000, Seed: 1, Reference: solved(source, set...)})
	for j := range s.Systems {
		mean += f(s.Frames[0].Slice(j*n, (j+1)*n)) / float64(s.Systems)
	}
	return mean
}

func meanSquare(x pde.Points) (sum float64) {
	for _, coordinate := range x {
		sum += floats.Dot(coordinate, coordinate) / float64(x.Len())
	}
	return sum
}

func TestChainsHaveTheExactLawOfFewParticles(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	const n = few
	// By the virial theorem this has the mean 3n/β.
	virial := func(x pde.Points) float64 {
		sum := 2 * meanSquare(x)
		for i := range n {
			for j := range i {
				sum -= 2 / floats.Distance(x.At(i), x.At(j), 2) / (n * n)
			}
		}
		return sum
	}
	height := func(x pde.Points) (sum float64) {
		for i := range n {
			sum += 1 / (1 + meanSquare(x.Slice(i, i+1))) / n
		}
		return sum
	}
	for name, c := range map[string]struct{ got, want, within float64 }{
		"cold ball":          {meanOver(virial, ball), 3.0 / n, 0.02},
		"warm ball":          {meanOver(virial, ball, "coulomb.temperature=0.5"), 1.5, 0.04},
		"warm line":          {meanOver(meanSquare, wigner, "coulomb.temperature=1"), ((n-1.0)/n + 1) / 2, 0.02},
		"spherical ensemble": {meanOver(height, spherical), 0.5, 0.005},
	} {
		if !(math.Abs(c.got-c.want) < c.within) {
			t.Errorf("%s: the mean is %g, want %g", name, c.got, c.want)
		}
	}
}

func TestEachGasPassesAndNoOtherDoes(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	chain := func(source string, set ...string) *validation.Samples {
		s, _ := sample(parse(source, set...), validation.SampleOptions{Seed: 1, Reference: solved(source, set...)})
		return s
	}
	check := func(want bool, s *validation.Samples, source string, set ...string) {
		t.Helper()
		if result, err := solved(source, set...).Validate(t.Context(), s, validation.Options{}); err != nil || result.Consistent != want {
			t.Errorf("%s with %v: got %+v, %v; want consistent = %v", source, set, result, err, want)
		}
	}
	const warm = "coulomb.temperature=0.2"
	for _, source := range []string{wigner, ginibre, ball} {
		check(true, chain(source, warm), source, warm)
		check(true, anonymous(chain(source, warm)), source, warm)
		check(false, anonymous(chain(source)), source, warm)
	}
	check(true, chain(spherical), spherical)
	walled := []string{"domain.shape=disc", "domain.radius=0.7"}
	check(true, chain(ball, walled...), ball, walled...)

	folded := chain(ball)
	check(true, folded, ball)
	folded.Frames[0][2] = slices.Clone(folded.Frames[0][2])
	for i, z := range folded.Frames[0][2] {
		folded.Frames[0][2][i] = math.Abs(z)
	}
	check(false, folded, ball)
}
