package evolve

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/fempde/fempde/pde"
)

// exchange moves mass from entry 0 to entry 1 at the rate k·2t·y₀², so that
// y₀ = 1/(1 + kt²). Its preconditioner is the identity.
type exchange struct{ k float64 }

func (e exchange) Rate(dst, y []float64, t float64) {
	clear(dst)
	dst[1] = e.k * 2 * t * y[0] * y[0]
	dst[0] = -dst[1]
}
func (exchange) Prepare([]float64, float64, float64) error { return nil }
func (exchange) Precondition(dst, r []float64)             { copy(dst, r) }
func (exchange) Limit([]float64) float64                   { return 0 }

func TestStepperHasItsOrder(t *testing.T) {
	errorWith := func(steps int, eulerStep func([]float64, float64) float64) float64 {
		s := NewStepper(exchange{1}, []float64{1, 0}, 0)
		s.EulerStep = eulerStep
		s.Tolerance, s.Residual = math.Inf(1), 1e-15
		for k := 1; k <= steps; k++ {
			if err := s.Step(context.Background(), 2*float64(k)/float64(steps)); err != nil {
				t.Fatal(err)
			}
		}
		return math.Abs(s.Y[0] - 0.2)
	}
	for name, eulerStep := range map[string]func([]float64, float64) float64{
		"implicit": nil,
		"explicit": func([]float64, float64) float64 { return 1 },
	} {
		if order := math.Log2(errorWith(40, eulerStep) / errorWith(80, eulerStep)); math.Abs(order-Order) > 0.15 {
			t.Errorf("%s: observed order %.2f", name, order)
		}
	}
}

func TestLadderIsHonestAtAnyOrder(t *testing.T) {
	for name, bias := range map[string]func(h float64) float64{
		"even series": func(h float64) float64 { return math.Cosh(h) },
		"order 1.5":   func(h float64) float64 { return 1 + math.Pow(h, 1.5) },
		"erratic":     func(h float64) float64 { return 1 + h*h*(1+0.5*math.Sin(1/h)) },
	} {
		ladder := Ladder{
			Settings: &pde.Settings{Tolerance: 1e-5, Time: pde.Time{End: 2, Outputs: []float64{1, 2}}},
			Level: func(k int) (*Level, error) {
				h := 0.1 * math.Pow(1.4, -float64(k))
				return &Level{System: exchange{bias(h)}, Start: []float64{1, 0}, Spacing: h,
					Measure: func(y []float64, _ float64) Reading {
						return Reading{Quantities: pde.Quantities{{Name: "left", Value: y[0], Scale: y[0]}}}
					}}, nil
			},
		}
		result, err := ladder.Solve(context.Background())
		if err != nil {
			t.Fatal(name, err)
		}
		for _, frame := range result.Report.Frames {
			q := frame.Quantities[0]
			if miss := math.Abs(q.Value - 1/(1+frame.Time*frame.Time)); miss > 3*q.Error {
				t.Errorf("%s: off by %.1g but claims %.1g", name, miss, q.Error)
			}
		}
	}
}

// An error of first order cannot reach 10⁻⁸ within the budget, which shows long before
// the budget is spent.
func TestLadderGivesUpEarly(t *testing.T) {
	const budget = 1e8
	ladder := Ladder{
		Settings: &pde.Settings{Tolerance: 1e-8, Time: pde.Time{End: 1, Outputs: []float64{1}}}, Budget: budget,
		Level: func(k int) (*Level, error) {
			h, start := 1e-3*math.Pow(1.4, -float64(k)), make([]float64, 200<<k)
			start[0] = 1
			return &Level{System: exchange{1 + h}, Start: start, Spacing: h, Measure: func(y []float64, _ float64) Reading {
				return Reading{Quantities: pde.Quantities{{Name: "left", Value: y[0], Scale: y[0]}}}
			}}, nil
		},
	}
	result, err := ladder.Solve(context.Background())
	if stop := (*pde.ToleranceError)(nil); !errors.As(err, &stop) || !strings.Contains(stop.Limit, "ask for a tolerance of") {
		t.Fatal(err)
	}
	if work := result.Runs[len(result.Runs)-1].work; work > budget/10 {
		t.Errorf("it gave up after a level of work %g", work)
	}
}

func TestStepperKeepsToItsBudget(t *testing.T) {
	s := NewStepper(exchange{1}, []float64{1, 0}, 0)
	s.MaxStep, s.Budget = 1e-5, 1e5
	if err := s.Advance(context.Background(), 1); !errors.Is(err, ErrBudget) || s.T > 0.01 {
		t.Errorf("at t = %g: %v", s.T, err)
	}
}

// From y₀ = ½ at t = 1, the true solution passes so far beyond the energy's minimum at
// 0.41 that the energy rises. Backward Euler stops at ⅓, where it has fallen.
func TestStepThatRaisesTheEnergyGivesWay(t *testing.T) {
	s := NewStepper(exchange{1}, []float64{0.5, 0.5}, 1)
	s.Tolerance, s.Energy = math.Inf(1), func(y []float64) float64 { return square(y[0] - 0.41) }
	if err := s.Step(context.Background(), 1.5); err != nil || math.Abs(s.Y[0]-1./3) > 1e-8 {
		t.Errorf("y₀ = %g, %v", s.Y[0], err)
	}
}
