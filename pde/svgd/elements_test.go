package svgd_test

import (
	"math"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/flow/flowtest"
	"github.com/fempde/fempde/pde/svgd"
)

// Under V = −ln ρ − 1/(π²ρ), the density ρ = 1 + ½e⁻ᵗ cos πu solves the equation.
func TestOrderOfEachDegree(t *testing.T) {
	square, u, _ := flowtest.TurnedSquare()
	const rho = "(1 + 0.5*exp(-t)*cos(pi*%[1]s))"
	exact := flowtest.Plane("log"+rho, u)
	flowtest.Orders(t, func(resolution pde.Resolution) pde.Solution {
		return flowtest.Solve(t, svgd.Solve, svgd.Problem{Potential: flowtest.Plane("-log"+rho+" - 1/(pi^2*"+rho+")", u), LogInitial: exact,
			Settings: pde.Settings{Domain: pde.Within(square), Time: pde.Time{End: 0.5, Outputs: []float64{0.5}}, Tolerance: 1e-7, Mesh: resolution, Exact: pde.Exact{LogDensity: exact}}})
	})
}

func TestElementsAgreeWithTheGrids(t *testing.T) {
	p := svgd.Problem{
		Settings: pde.Settings{Domain: pde.Within(mesh.Rectangle{Min: [2]float64{-3, -3}, Max: [2]float64{3, 3}}), Time: pde.Time{End: 3, Outputs: []float64{0, 3}},
			Observables: flowtest.Observables("x", "x*y"), Probes: pde.PointsOf([]float64{0.7, 0.2}), NumbersOnly: true},
		Potential: flowtest.Plane("(x^2 + x*y + y^2)/2"), LogInitial: flowtest.Plane("-((x - 1)^2 + y^2)/2"),
	}
	for _, p.Minorant = range []pde.Func{nil, flowtest.Plane("(x^2 + x*y + y^2)/2")} {
		p.Mesh.Degree = 1
		grids := flowtest.Solve(t, svgd.Solve, p).Report()
		p.Mesh.Degree = 8
		flowtest.Agree(t, flowtest.Solve(t, svgd.Solve, p).Report(), grids)
	}
}

// Barenblatt's profile is (2/πR²)(1 − r²/R²), with R⁴ = 1 + 16t/π.
func TestFrontInThePlane(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	for name, c := range map[string]struct {
		domain    pde.Domain
		tolerance float64
	}{"carried along": {pde.Plane(), 1e-5}, "through the mesh": {pde.Within(mesh.Disc{Radius: 2}), 2e-3}} {
		t.Run(name, func(t *testing.T) {
			frame := flowtest.Solve(t, svgd.Solve, svgd.Problem{Potential: flowtest.Plane("0"), LogInitial: flowtest.Plane("log(max(0, 1 - x^2 - y^2))"),
				Settings: pde.Settings{Domain: c.domain, Time: pde.Time{End: 0.3, Outputs: []float64{0.3}}, Tolerance: c.tolerance, Observables: flowtest.Observables("x^2")}}).Report().Frames[0]
			square := math.Sqrt(1 + 16*0.3/math.Pi)
			flowtest.Honest(t, frame, "observables.x^2", square/6, c.tolerance)
			flowtest.Honest(t, frame, "free_energy", math.Log(2/(math.Pi*square))-0.5, c.tolerance)
			flowtest.Honest(t, frame, "dissipation", 8/(math.Pi*square*square), c.tolerance)
		})
	}
}
