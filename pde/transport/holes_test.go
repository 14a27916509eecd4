package transport

import (
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// The rate is even about the sides of each tile, so no flow crosses them, and all tilings have one energy.
func TestAHundredHolesAreOneRepeated(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	tiling := func(n int, tolerance float64, numbersOnly bool) pde.Quantities {
		side := float64(n)
		shape := mesh.Polygon{Vertices: [][2]float64{{0, 0}, {side, 0}, {side, side}, {0, side}}}
		for k := range n * n {
			x, y := float64(k%n)+0.3, float64(k/n)+0.3
			shape.Holes = append(shape.Holes, [][2]float64{{x, y}, {x + 0.4, y}, {x + 0.4, y + 0.4}, {x, y + 0.4}})
		}
		settings := pde.Settings{Domain: pde.Within(shape), Tolerance: tolerance, NumbersOnly: numbersOnly}
		return solve(t, Problem{Settings: settings, LogDensity: plane("t*cos(pi*x)")}).Report().Frames[0].Quantities
	}
	honest(t, tiling(10, 1e-4, false), "kinetic_energy", tiling(1, 1e-7, true).Value("kinetic_energy"), 1e-4)
}
