package study

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
)

// Axis is a key and the values that it takes, as they would be set.
type Axis struct {
	Key    string
	Values []string
}

// ParseAxis reads "KEY=V1,V2,…".
func ParseAxis(text string) (Axis, error) {
	key, values, ok := strings.Cut(text, "=")
	if key = strings.TrimSpace(key); !ok || key == "" || strings.TrimSpace(values) == "" {
		return Axis{}, pde.Refuse(text, "write KEY=V1,V2,…, as in mesh.cells=8,16,32")
	}
	return Axis{key, problems.SplitValues(values)}, nil
}

func checkAxes(axes []Axis) error {
	if len(axes) == 0 {
		return pde.Refuse("--vary", "name a key and its values, as in mesh.cells=8,16,32")
	}
	runs := 1
	for i, axis := range axes {
		if runs *= len(axis.Values); runs == 0 {
			return pde.Refuse(axis.Key, "give it at least one value")
		} else if runs > MaxRuns {
			return pde.Refuse(axis.Key, "%d runs are past the limit of %d: give fewer values, or make several studies", runs, MaxRuns)
		}
		if slices.ContainsFunc(axes[:i], func(a Axis) bool { return a.Key == axis.Key }) {
			return pde.Refuse(axis.Key, "this key is varied twice: list all of its values at once")
		}
		seen := map[string]bool{}
		for _, value := range axis.Values {
			if number := numberIn(value); !math.IsNaN(number) {
				value = fmt.Sprint(number)
			}
			if seen[value] {
				return pde.Refuse(axis.Key, "the value %q is listed twice", value)
			}
			seen[value] = true
		}
	}
	return nil
}

// grid returns every combination of values, with the last axis varying fastest.
func grid(axes []Axis) [][]string {
	points := [][]string{nil}
	for _, axis := range axes {
		var longer [][]string
		for _, point := range points {
			for _, value := range axis.Values {
				longer = append(longer, append(slices.Clone(point), value))
			}
		}
		points = longer
	}
	return points
}

// Refines reports whether a key sets how fine an approximation is, so that
// results are expected to converge along it.
func Refines(key string) bool {
	return slices.Contains([]string{"mesh.cells", "mesh.size", "mesh.refine", "time.step", "sampler.step", "svgd.bandwidth", Particles, Samples}, key)
}

// numberIn returns the value of a number or a constant formula, or else NaN.
func numberIn(text string) float64 {
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return number
	}
	if e, err := formula.NewScope().Parse(text); err == nil {
		if number, ok := e.Constant(); ok {
			return number
		}
	}
	return math.NaN()
}

// positionOf returns a value as a number to plot against, or NaN.
func positionOf(key, value string) float64 {
	if key == "mesh.cells" {
		value = problems.SplitValues(strings.Trim(value, "[]"))[0]
	}
	return numberIn(value)
}

// coarseness returns a positive number that falls as the values of a key get finer, or
// NaN if a value has none.
func coarseness(key, value string) float64 {
	h := positionOf(key, value)
	switch key {
	case "mesh.cells", "mesh.degree", Particles:
		h = 1 / h
	case "mesh.refine":
		h = math.Exp2(-h)
	}
	if h > 0 && !math.IsInf(h, 0) {
		return h
	}
	return math.NaN()
}

// stepOf returns the h of error ∝ hᵖ for one value of a key, or NaN if there is none.
// Errors fall exponentially in the degree, and by fits and starts with the tolerance.
func stepOf(key, value string) float64 {
	if key == "mesh.degree" || key == "tolerance" {
		return math.NaN()
	}
	return coarseness(key, value)
}

func (a Axis) finest() string {
	return slices.MinFunc(a.Values, func(u, v string) int { return cmp.Compare(coarseness(a.Key, u), coarseness(a.Key, v)) })
}
