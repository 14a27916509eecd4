package pde

import (
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/internal/scalar"
)

// MeanGroup is the group of a frame's quantities that holds the values of [Means].
const MeanGroup = "means"

// Means holds named expectations under the density of each instant, which formulas may use as numbers.
// Each may use those before it.
type Means []Observable

// FormulaWithMeans is [Formula] for a text that may also use the names of some means. Its value is NaN until [Func.Given] gives theirs.
func FormulaWithMeans(text string, means []string, coordinates ...string) (Func, error) {
	if err := checkCoordinates(coordinates); err != nil {
		return nil, err
	}
	e, err := formula.NewScope(slices.Concat(coordinates, []string{timeName}, means)...).Parse(text)
	if err != nil {
		return nil, Refuse("", "%v", err)
	}
	return Compile(slices.Clone(coordinates), e), nil
}

// Means returns the names of those that f uses.
func (f Func) Means() []string {
	if c := f.compiled(); c != nil {
		return c.means
	}
	return nil
}

// Given returns f with values for the first of some means. It is cheap enough for every step.
func (f Func) Given(means Means, values []float64) Func {
	if c := f.compiled(); c != nil && c.means != nil {
		return c.given(means, values).scalar
	}
	return f
}

// Given is [Func.Given] for each component.
func (f VectorFunc) Given(means Means, values []float64) VectorFunc {
	if c := f.compiled(); c != nil && c.means != nil {
		return c.given(means, values).vector
	}
	return f
}

func (m Means) index(name string) int {
	return slices.IndexFunc(m, func(mean Observable) bool { return mean.Name == name })
}

// Ordered returns the means with each after those that it uses. It refuses a cycle.
func (m Means) Ordered() (ordered Means, err error) {
	var visit func(mean Observable, path []string) error
	visit = func(mean Observable, path []string) error {
		if first := slices.Index(path, mean.Name); first >= 0 {
			return Refuse(MeanGroup+"."+mean.Name, "this mean is defined by itself, in the cycle %s → %s", strings.Join(path[first:], " → "), mean.Name)
		} else if ordered.index(mean.Name) >= 0 {
			return nil
		}
		for _, name := range mean.Func.Means() {
			if k := m.index(name); k < 0 {
				return Refuse(MeanGroup+"."+mean.Name, "it uses %s, which is none of the problem's means", name)
			} else if err := visit(m[k], append(path, mean.Name)); err != nil {
				return err
			}
		}
		ordered = append(ordered, mean)
		return nil
	}
	for k := 0; k < len(m) && err == nil; k++ {
		err = visit(m[k], nil)
	}
	return ordered, err
}

// Of returns the means under masses at the points x. A value that is not finite counts as zero where the mass is negligible.
func (m Means) Of(x Points, masses []float64, t float64) (values []float64) {
	const negligible = 1e-9
	at := make([]float64, len(masses)*min(len(m), 1))
	for _, mean := range m {
		mean.Func.Given(m, values)(at, x, t)
		sum := floats.Dot(at, masses)
		if !scalar.Finite(sum) {
			sum = 0
			for i, mass := range masses {
				if scalar.Finite(at[i]) || math.Abs(mass) > negligible {
					sum += mass * at[i]
				}
			}
		}
		values = append(values, sum)
	}
	return values
}
