package coulomb

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// ringPanels returns two close circles of n panels each, which are graded a hundredfold.
func ringPanels(n int) (panels []panel) {
	for _, radius := range []float64{1, 1 + 8/float64(n)} {
		at := func(k int) point {
			turn := 2 * math.Pi * float64(k) / float64(n)
			return times(radius, direction(turn-0.98*math.Sin(turn)))
		}
		for k := range n {
			panels = append(panels, panel{segment: segment{at(k), at(k + 1)}})
		}
	}
	return panels
}

func TestMultipoleAgreesWithTheMatrix(t *testing.T) {
	panels := ringPanels(300)
	clusters := gather(panels)
	segments, load, charged := make([]segment, len(panels)), make([]float64, len(panels)), make([]bool, len(panels))
	for i, p := range panels {
		segments[i], load[i], charged[i] = p.segment, math.Sin(float64(i*i)), i%7 != 0
	}
	var stored matrix
	stored.reset(segments)
	fast := newMultipole(t.Context(), segments, clusters, 1e-9)
	fast.krylov.MaxIterations = 40 // without the shields it takes hundreds
	var products, masses [2][]float64
	for k, kernel := range []interaction{&stored, fast} {
		products[k] = make([]float64, len(load))
		kernel.addProduct(products[k], load)
		if err := kernel.restrict(charged); err != nil {
			t.Fatal(err)
		}
		masses[k] = kernel.solve(load, 1e-10)
	}
	if !floats.EqualApprox(products[0], products[1], 1e-8) || !floats.EqualApprox(masses[0], masses[1], 1e-6) || len(fast.far) == 0 {
		t.Errorf("the products differ by %g, and the masses by %g", floats.Distance(products[0], products[1], 2), floats.Distance(masses[0], masses[1], 2))
	}
}
