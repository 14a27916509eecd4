package mesh_test

import (
	"math"
	"slices"
	"testing"

	"github.com/fempde/fempde/mesh"
)

// A shear keeps areas, so the band of half-width 10⁻⁴ about a parabola has that of the straight one.
func TestRibbonKeepsItsShapeUnderBisection(t *testing.T) {
	const half = 1e-4
	ribbon := mesh.Ribbon{Across: [2]float64{0, 1}}
	for x := -1.0; x < 1; x++ {
		ribbon.Spine = append(ribbon.Spine, mesh.NewBow([2]float64{x, x * x}, [2]float64{x + 1, (x + 1) * (x + 1)}, ribbon.Across, func(s float64) float64 { return s * (s - 1) }))
	}
	m := ribbon.Grid(slices.Repeat([][]float64{{half / 2, half}}, 3))
	for range 3 {
		m, _ = m.Bisect(slices.Repeat([]bool{true}, m.NumCells()))
	}
	area, locator := 0.0, mesh.NewLocator(m)
	for c := range m.NumCells() {
		x, y, j := m.Map(c, 0.3, 0.2)
		area += (j[0]*j[3] - j[1]*j[2]) / 2
		if found, r, s := locator.Locate(x, y); math.Abs(y-x*x) > half || int(found) != c || math.Hypot(r-0.3, s-0.2) > 1e-8 {
			t.Fatalf("(%g, %g) of cell %d is found in cell %d at (%g, %g)", x, y, c, found, r, s)
		}
	}
	if math.Abs(area/(4*half)-1) > 1e-10 {
		t.Errorf("the area is %g", area)
	}
	if found, _, _ := locator.Locate(0.5, 0.25+2*half); found >= 0 {
		t.Error("a point beside the band is found in it")
	}
}
