package study

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fempde/fempde/internal/spelling"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
	"github.com/fempde/fempde/pde/inverse"
	"github.com/fempde/fempde/pde/transport"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/particles"
)

// CheckQuantity refuses, before any run, a path that none will report. It may leave
// out "results." or "frames.N.", and the indices of a list to mean all of its entries.
func (s *Study) CheckQuantity(path string) error {
	results, inFrames, frames := s.quantities()
	all := maps.Clone(results)
	maps.Copy(all, inFrames)
	rest, choices := path, all
	if after, ok := strings.CutPrefix(path, "results."); ok {
		rest, choices = after, results
	} else if parts := strings.SplitN(path, ".", 3); len(parts) == 3 && parts[0] == "frames" {
		if !isIndex(parts[1], frames) {
			return pde.Refuse("--quantity", "%s names no frame: they count from 0 to %d", path, frames-1)
		}
		rest, choices = parts[2], inFrames
	}
	if _, ok := choices[rest]; ok {
		return nil
	}
	names := slices.Sorted(maps.Keys(all))
	for _, name := range names {
		if indices, ok := strings.CutPrefix(rest, name+"."); ok && choices[name] != nil {
			return checkIndices(name, strings.Split(indices, "."), choices[name])
		}
	}
	advice := spelling.Suggest(rest, names)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasSuffix(name, "."+rest) }); i >= 0 {
		advice = fmt.Sprintf("did you mean %s?", names[i])
	}
	return pde.Refuse("--quantity", "no run reports %s; %s", path, advice)
}

func isIndex(text string, length int) bool {
	i, _ := strconv.Atoi(text)
	return strconv.Itoa(i) == text && 0 <= i && i < length
}

// checkIndices refuses indices that name no entry or row of a list of the given shape.
func checkIndices(name string, indices []string, shape []int) error {
	fits, last := len(indices) <= len(shape), name
	for k, length := range shape {
		fits = fits && (k >= len(indices) || isIndex(indices[k], length))
		last += fmt.Sprint(".", length-1)
	}
	if fits {
		return nil
	}
	return pde.Refuse("--quantity", "no run reports %s.%s: indices count from 0, and the last entry is %s", name, strings.Join(indices, "."), last)
}

// shapes holds the names of some quantities, with the lengths of those that are lists or matrices.
type shapes map[string][]int

// add adds the names that p has anything under.
func (all shapes) add(p *problems.Problem, names ...string) {
	for _, name := range names {
		shape := shapeOf(p, name)
		for k, length := range all[name] {
			shape[k] = max(shape[k], length)
		}
		if !slices.Contains(shape, 0) {
			all[name] = shape
		}
	}
}

// shapeOf returns the lengths of p's list or matrix of that name, or nil for a number.
func shapeOf(p *problems.Problem, name string) []int {
	var directions, features, constraints, vectors int
	if path, ok := problems.As[transport.Problem](p); ok {
		directions, vectors = len(path.Directions), len(p.Coordinates)
	}
	if fit, ok := problems.As[inverse.Problem](p); ok {
		directions, features, vectors = len(fit.Basis), len(fit.Features), len(p.Coordinates)
	}
	if gas, ok := problems.As[coulomb.Problem](p); ok {
		constraints = len(gas.Constraints)
	}
	switch probes := p.Settings().Probes.Len(); name {
	case pde.Probes + ".density":
		return []int{probes}
	case pde.Probes + ".velocity", pde.Probes + ".score":
		return []int{probes, vectors}
	case "transport_form", "observability":
		return []int{directions, directions}
	case "coefficients", "observability_spectrum":
		return []int{directions}
	case "fitted", "visibility":
		return []int{features}
	case "multipliers":
		return []int{constraints}
	}
	return nil
}

// quantities returns what any run may report, outside and inside its frames, and the
// most frames that a run has.
func (s *Study) quantities() (results, inFrames shapes, frames int) {
	results, inFrames = shapes{}, shapes{}
	for _, j := range s.jobs {
		whole, each := j.problem.Quantities()
		frames = max(frames, len(j.problem.Settings().Time.Frames()))
		if j.particles > 0 {
			whole, each = nil, []string{Distance}
			frames = max(frames, len(j.limit.problem.Settings().Time.Frames()))
			if s.runsAChain(j) {
				whole = append(slices.Sorted(maps.Keys(rejections(particles.Rejection{}))), rejection)
			}
		} else if j.limit != nil {
			each = append(each, DensityDistance)
		}
		results.add(j.problem, whole...)
		inFrames.add(j.problem, each...)
	}
	return results, inFrames, frames
}
