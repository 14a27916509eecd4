package study

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fempde/fempde/internal/spelling"
	"github.com/fempde/fempde/pde"
)

// CheckQuantity refuses, before any run, a path that none will report. It may
// leave out "results." or "frames.N.". The indices of a list are not checked.
func (s *Study) CheckQuantity(path string) error {
	results, inFrames, frames := s.quantities()
	name, choices := path, slices.Concat(results, inFrames)
	if rest, ok := strings.CutPrefix(path, "results."); ok {
		name, choices = rest, results
	} else if parts := strings.SplitN(path, ".", 3); len(parts) == 3 && parts[0] == "frames" {
		if k, err := strconv.Atoi(parts[1]); err != nil || k < 0 || k >= frames {
			return pde.Refuse("--quantity", "%s names no frame: they count from 0 to %d", path, frames-1)
		}
		name, choices = parts[2], inFrames
	}
	if slices.ContainsFunc(choices, func(choice string) bool { return strings.HasPrefix(name+".", choice+".") }) {
		return nil
	}
	advice := spelling.Suggest(name, slices.Concat(results, inFrames))
	if i := slices.IndexFunc(inFrames, func(choice string) bool { return strings.HasSuffix(choice, "."+name) }); i >= 0 {
		advice = fmt.Sprintf("did you mean %s?", inFrames[i])
	}
	return pde.Refuse("--quantity", "no run reports %s; %s", path, advice)
}

// quantities returns the names that any run may report, outside and inside its
// frames, and the most frames that a run has.
func (s *Study) quantities() (results, inFrames []string, frames int) {
	for _, j := range s.jobs {
		whole, each := j.problem.Quantities()
		frames = max(frames, len(j.problem.Settings().Time.Frames()))
		if j.particles > 0 {
			whole, each = nil, []string{Distance}
			frames = max(frames, len(j.limit.problem.Settings().Time.Frames()))
			if j.problem.Equation == "coulomb" {
				whole = []string{rejection}
			}
		} else if j.limit != nil {
			each = append(each, DensityDistance)
		}
		results, inFrames = union(results, whole), union(inFrames, each)
	}
	return results, inFrames, frames
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
