package quad

import (
	"math"
	"testing"
)

func sampled(x []float64, f func(float64) float64) (values []float64) {
	for _, x := range x {
		values = append(values, f(x))
	}
	return values
}

func TestRulesAreExactToTheirDegreeAndNoFurther(t *testing.T) {
	for n := 4; n <= 8; n += 2 {
		var gauss, lobatto Rule
		gauss.X, gauss.W = Gauss(n)
		lobatto.X, lobatto.W = Lobatto(n)
		for rule, degree := range map[*Rule]int{&gauss: 2*n - 1, &lobatto: 2*n - 1, ClenshawCurtis(n): n + 1} {
			for k := range degree + 2 {
				miss := math.Abs(rule.Sum(sampled(rule.X, func(x float64) float64 { return math.Pow(x, float64(k)) })) - 1/float64(k+1))
				if (miss < 1e-14) != (k <= degree) {
					t.Errorf("a rule of %d points and degree %d misses x^%d by %g", len(rule.X), degree, k, miss)
				}
			}
		}
	}
}

func TestErrorCoversAJumpAnywhere(t *testing.T) {
	rule := ClenshawCurtis(16)
	for at := 0.0005; at < 1; at += 0.01 {
		values := sampled(rule.X, func(x float64) float64 { return max(0, math.Copysign(1, at-x)) })
		if miss := math.Abs(rule.Sum(values) - at); miss > 1.5*rule.Error(values) {
			t.Errorf("a jump at %g: error %g, estimated %g", at, miss, rule.Error(values))
		}
	}
}
