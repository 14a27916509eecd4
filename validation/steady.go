package validation

import (
	"context"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/particles"
)

// onlyDraws reports whether p is a steady problem whose samples are exact draws. That
// is all of them but a mean field with a rate, whose particles fluctuate together.
func onlyDraws(p *problems.Problem) bool {
	steady := p.Settings().Steady
	return steady != nil && (meanFieldOf(p) == nil || steady.Modes == 0)
}

// settled returns the particles of a steady mean field. They start as exact draws, and run until they have forgotten that.
func (j *job) settled(ctx context.Context, p fokkerplanck.Problem) (*particles.Result, error) {
	const relaxations = 3
	o := j.Options
	if o.From == nil {
		draws, err := j.exact(ctx)
		if err != nil {
			return nil, err
		}
		o.From = draws.Frames[0]
	}
	r, err := j.solved(ctx)
	if err != nil {
		return nil, err
	}
	o.Times = []float64{relaxations / r.solution.Report().Results.Value("rates.0")}
	p.Steady, p.Time = nil, pde.Time{End: o.Times[0], Outputs: o.Times}
	result, err := particles.Diffusion(ctx, p, o)
	if err == nil {
		result.Times = []float64{0}
	}
	return result, err
}
