package validation

import (
	"fmt"
	"math"
	"math/cmplx"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/internal/law"
)

// isSolid reports whether p is a gas in three dimensions, which is solved and compared on its section.
func isSolid(p *problems.Problem) bool {
	gas, ok := problems.As[coulomb.Problem](p)
	return ok && gas.Solid()
}

// Coordinates returns the names of those that a sample of p has. They are the problem's own, but
// for a gas in three dimensions, whose samples have the one along the axis and two across it.
func Coordinates(p *problems.Problem) []string {
	if isSolid(p) {
		return []string{"x", "y", "z"}
	}
	return p.Coordinates
}

// InCoordinatesOf returns the samples as p's formulas take them: in three dimensions, with their distance from the axis.
func (s *Samples) InCoordinatesOf(p *problems.Problem) *Samples {
	if !isSolid(p) {
		return s
	}
	section := *s
	section.Frames = nil
	for _, x := range s.Frames {
		section.Frames = append(section.Frames, law.Section(x))
	}
	return &section
}

// checkSymmetry adds Rayleigh's test of the first few harmonics of the angle about the axis to a frame. Charges
// repel, so they are more even than independent angles, and the test takes nothing from the level.
func (f *Frame) checkSymmetry(x pde.Points, shares []float64) {
	const harmonics, share = 4, 0.01
	var means [harmonics]complex128
	for i, weight := range shares {
		turn, power := cmplx.Rect(1, math.Atan2(x[2][i], x[1][i])), complex(weight, 0)
		for k := range means {
			power *= turn
			means[k] += power
		}
	}
	check := Check{Name: "symmetry", PValue: 1}
	for k, mean := range means {
		if p := math.Exp(-min(f.Effective, float64(len(shares)))*cmplx.Abs(mean*mean)) * harmonics / share; p < check.PValue {
			if check.PValue = p; p < level {
				check.Finding = fmt.Sprintf("the points are not even about the axis: harmonic %d of their angle has a mean of size %.2g", k+1, cmplx.Abs(mean))
			}
		}
	}
	f.Checks = append(f.Checks, check)
	f.PValue = leastPValue(f.Checks)
	f.Consistent = f.PValue >= level
}
