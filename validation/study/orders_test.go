package study

import (
	"math"
	"slices"
	"testing"

	"github.com/fempde/fempde/internal/output"
)

func analysed(h []float64, f func(h float64) float64, like measure, limit *measure) Convergence {
	measures := make([]measure, len(h))
	for i := range h {
		measures[i] = like
		measures[i].Value, measures[i].Scale = output.Number(f(h[i])), 1
	}
	return converge("q", h, measures, limit)
}

func TestOrderAndLimitFromUnevenSteps(t *testing.T) {
	c := analysed([]float64{0.5, 0.3, 0.1, 0.07}, func(h float64) float64 { return 7 - 3*math.Pow(h, 1.5) }, measure{}, nil)
	if len(c.Orders) != 2 || math.Abs(c.Orders[0]-1.5) > 1e-9 || math.Abs(c.Order-1.5) > 1e-9 || math.Abs(c.Limit-7) > 1e-9 {
		t.Errorf("got %+v", c)
	}
}

func TestTheLimitsErrorIsHonest(t *testing.T) {
	for _, next := range []float64{-2, -0.3, 0.5, 3} {
		for n := 3; n <= 5; n++ {
			h := []float64{0.1, 0.05, 0.025, 0.0125, 0.00625}[:n]
			c := analysed(h, func(h float64) float64 { return 1 + h*h + next*h*h*h }, measure{}, nil)
			if !(math.Abs(c.Limit-1) <= c.LimitError && c.LimitError < 2*h[n-1]*h[n-1]) {
				t.Errorf("with %g h³ and %d runs: %g ± %g", next, n, c.Limit, c.LimitError)
			}
		}
	}
}

func TestCaveats(t *testing.T) {
	h := []float64{1, 1e-1, 1e-2, 1e-3, 1e-4}
	for name, c := range map[string]struct {
		f     func(h float64) float64
		like  measure
		limit *measure
		want  []Caveat
		order float64
	}{
		"clean":     {func(h float64) float64 { return h * h }, measure{IsError: true}, nil, []Caveat{"", "", "", ""}, 2},
		"round-off": {func(h float64) float64 { return math.Pow(h, 5) + 1e-15 }, measure{IsError: true}, nil, []Caveat{"", "", RoundOff, RoundOff}, 5},
		"a plateau": {func(h float64) float64 { return max(h*h, 9e-5) }, measure{IsError: true}, nil, []Caveat{"", "", OtherError, OtherError}, 2},
		"a late start": {
			func(h float64) float64 { return min(h*h, 0.03) }, measure{IsError: true}, nil, []Caveat{NotAsymptotic, "", "", ""}, 2,
		},
		"the limit's own error": {
			func(h float64) float64 { return 2 + h }, measure{}, &measure{Value: 2, Floor: 2e-3}, []Caveat{"", "", OtherError, OtherError}, 1,
		},
		"an error that all runs share": {
			func(h float64) float64 { return 2 + h*h }, measure{Floor: 1e-2}, nil, []Caveat{"", "", ""}, 2,
		},
		"changes within the runs' errors": {
			func(h float64) float64 { return 2 + 1e-3*math.Exp(-math.Pow(math.Log10(h), 2)) }, measure{Floor: 1e-2}, nil, []Caveat{OtherError, OtherError, OtherError}, math.NaN(),
		},
		"both sides": {
			func(h float64) float64 { return h * math.Cos(math.Pi*math.Log10(h)) }, measure{}, nil, []Caveat{NotAsymptotic, NotAsymptotic, NotAsymptotic}, math.NaN(),
		},
	} {
		got := analysed(h, c.f, c.like, c.limit)
		if !slices.Equal(got.Caveats, c.want) || math.IsNaN(got.Order) != math.IsNaN(c.order) || math.Abs(got.Order-c.order) > 0.01 {
			t.Errorf("%s: got %q and order %g", name, got.Caveats, got.Order)
		}
	}
}
