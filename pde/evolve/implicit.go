package evolve

import (
	"context"
	"errors"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde/internal/tuning"
)

// The method is Kennedy and Carpenter's ESDIRK4(3)6L[2]SA from their additive
// pair: L-stable and stiffly accurate, with an explicit first stage.
const (
	stages   = 6
	diagonal = 0.25
)

var (
	stageTime = [stages]float64{0, 1. / 2, 83. / 250, 31. / 50, 17. / 20, 1}
	tableau   = [stages][stages]float64{
		{},
		{1. / 4},
		{8611. / 62500, -1743. / 31250},
		{5012029. / 34652500, -654441. / 2922500, 174375. / 388108},
		{15267082809. / 155376265600, -71443401. / 120774400, 730878875. / 902184768, 2285395. / 8070912},
		{82889. / 524892, 0, 15625. / 83664, 69875. / 102672, -2260. / 8211, diagonal},
	}
	embedded = [stages]float64{4586570599. / 29645900160, 0, 178811875. / 945068544,
		814220225. / 1159782912, -3700637. / 11593932, 61727. / 225920}
	// guides lists the earlier stages whose rates are extrapolated to start each stage.
	guides = [stages][]int{nil, {0}, {0, 1}, {0, 2, 1}, {0, 2, 3}, {0, 2, 3, 4}}
)

// rungeKutta leaves the state at time end in s.trial, and estimates its error.
func (s *Stepper) rungeKutta(ctx context.Context, end float64) (estimate float64, err error) {
	h := end - s.T
	shift := diagonal * h
	if s.solver.residual == nil {
		s.solver.residual = make([]float64, len(s.Y))
		for k := 1; k < stages; k++ {
			s.rates[k] = make([]float64, len(s.Y))
		}
	}
	floats.AddScaledTo(s.trial, s.Y, h/2, s.rates[0])
	if err := s.system.Prepare(s.trial, s.clock(s.T+h/2), shift); err != nil {
		return 0, err
	}
	for k := 1; k < stages; k++ {
		floats.AddScaledTo(s.known, s.Y, h*tableau[k][0], s.rates[0])
		for j := 1; j < k; j++ {
			floats.AddScaled(s.known, h*tableau[k][j], s.rates[j])
		}
		s.predict(k, shift)
		if system, ok := s.system.(tuning.Temperer); ok {
			system.Temper(s.trial, s.Y, s.solver.tolerance)
		}
		if err := s.solveStage(ctx, k, s.clock(end-(1-stageTime[k])*h), shift); err != nil {
			return 0, err
		}
	}
	clear(s.known)
	for k, rate := range s.rates {
		floats.AddScaled(s.known, h*(tableau[stages-1][k]-embedded[k]), rate)
	}
	if system, ok := s.system.(tuning.Massive); ok {
		system.MulMass(s.known, s.known)
	}
	// The embedded method is not L-stable: damp its stiff part.
	s.system.Precondition(s.aux, s.known)
	if s.solver.relative {
		floats.Mul(s.aux, s.solver.weights)
	}
	return floats.Norm(s.aux, 1), nil
}

// predict starts stage k from the polynomial through earlier stages' rates.
func (s *Stepper) predict(k int, shift float64) {
	copy(s.trial, s.known)
	for _, j := range guides[k] {
		weight := shift
		for _, i := range guides[k] {
			if i != j {
				weight *= (stageTime[k] - stageTime[i]) / (stageTime[j] - stageTime[i])
			}
		}
		floats.AddScaled(s.trial, weight, s.rates[j])
	}
}

// solveStage solves trial = known + shift·f(trial, t), and keeps the rate.
func (s *Stepper) solveStage(ctx context.Context, k int, t, shift float64) error {
	if err := s.solver.solve(ctx, s.trial, s.known, t, shift); err != nil {
		return err
	}
	floats.Scale(1/shift, floats.SubTo(s.rates[k], s.trial, s.known))
	return nil
}

// backwardEuler leaves the state at time end in s.trial.
func (s *Stepper) backwardEuler(ctx context.Context, end float64) error {
	copy(s.known, s.Y)
	copy(s.trial, s.Y)
	if err := s.system.Prepare(s.trial, s.clock(end), end-s.T); err != nil {
		return err
	}
	if err := s.solveStage(ctx, stages-1, s.clock(end), end-s.T); err != nil {
		return err
	}
	// Only the iteration's error can be negative here.
	if s.system.Limit(s.trial) > overdraft {
		return errors.New("backward Euler went negative")
	}
	return nil
}
