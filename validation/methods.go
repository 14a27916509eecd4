package validation

import (
	"context"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/transport"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/particles"
)

// builtin runs the particle method of the job's equation.
func (j *job) builtin(ctx context.Context) (*particles.Result, error) {
	r, err := j.solved(ctx)
	if err != nil {
		return nil, err
	}
	// Any other solution is a path of densities with a velocity.
	var logInitial pde.Func
	if p, ok := problems.As[transport.Problem](j.problem); ok {
		logInitial = p.LogDensity
	}
	return particles.Flow(ctx, r.solution, j.problem.Settings(), logInitial, j.Options)
}
