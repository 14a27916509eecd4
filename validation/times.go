package validation

import (
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/problems"
)

// CheckTimes refuses, without solving, a time at which p's solution will have no frame.
func CheckTimes(p *problems.Problem, times ...float64) error {
	span := p.Settings().Time
	frames := span.Frames()
	if diffusion, ok := problems.As[fokkerplanck.Problem](p); ok && diffusion.Point != nil && len(span.Outputs) == 0 && len(frames) > 1 {
		frames = frames[1:] // a point has no density
	}
	for _, t := range times {
		if _, err := frameAt(t, frames); err != nil {
			return err
		}
	}
	return nil
}
