package flow

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

// checkWalls refuses a wall at which the noise vanishes, if that would collect an atom: by Feller's test
// (Ann. Math. 55, 1952), if Itô's drift points out there, or vanishes with a variance that falls more slowly than a square.
// A wall that no noise comes near does so only if the density gets there, for which the problem is made to watch.
func (e *elements) checkWalls(problem *galerkin.Problem) error {
	const step, negligible = 1e-7, 1e-4
	root := problem.Domain
	if e.Diffusion == nil || e.Response != nil || root == nil {
		return nil
	}
	equation, pressed := e.equation(), make(pde.Points, root.Dim)
	times := []float64{e.Time.Start/2 + e.end()/2, e.Time.Start + (e.end()-e.Time.Start)/1000, e.end() - (e.end()-e.Time.Start)/1000}
	for _, side := range root.Sides() {
		for i := 0.5; i < [2]float64{1, 8}[root.Dim-1] && side.Label == 0 && !side.Seam; i++ {
			p, normal := root.Along(side, i/8)
			length := math.Hypot(normal[0], normal[1])
			h := step * min(root.Measure(side.Cell)/length, e.start.modes[0].Width)
			x := pde.NewPoints(root.Dim, 2)
			for k := range x {
				x[k][0], x[k][1] = p[k]-h*normal[k]/length, p[k]-2*h*normal[k]/length
			}
			for _, t := range times {
				// The flux of a unit density is the drift, and that of a unit slope the diffusion.
				drift, diffusion := inwardFlux(equation, x, t, normal, 1, 0), inwardFlux(equation, x, t, normal, 0, -1)
				power := math.Log2(diffusion[1] / diffusion[0])
				rise := [2]float64{power * diffusion[0] / h, power * diffusion[1] / (2 * h)}
				ito, size := 2*(drift[0]+rise[0])-drift[1]-rise[1], negligible*(math.Abs(drift[0])+rise[0])
				if power > 0.99 && (ito < -size || ito <= size && power < 1.99) && diffusion[0] > 0 {
					return e.atom(p[:root.Dim], "the noise vanishes there, and the drift does not point inward")
				}
				problem.SingularWalls = problem.SingularWalls || power > negligible && diffusion[0] > 0
				for k := 0; k < root.Dim && diffusion[1] <= 1e-20*e.diffusivity[1] && drift[0] < -3*math.Abs(drift[1]-drift[0]); k++ {
					pressed[k] = append(pressed[k], x[k][0])
				}
			}
		}
	}
	if pressed.Len() == 0 {
		return nil
	}
	inspect := func(f pde.Func, peak float64) error {
		density := make([]float64, pressed.Len())
		f(density, pressed, e.Time.Start)
		if i := slices.IndexFunc(density, func(rho float64) bool { return rho > e.Target()/10*peak }); i >= 0 {
			return e.atom(pressed.At(i), "the drift carries the density into it, and no noise crosses it")
		}
		return nil
	}
	problem.Inspect = func(state *galerkin.State) error { return inspect(state.Density, slices.Max(state.Peaks())) }
	return inspect(problem.Start.Density, 1)
}

// inwardFlux returns the flux against a normal at two points, of a density with the given value and inward slope.
func inwardFlux(equation galerkin.Equation, x pde.Points, t float64, normal [2]float64, density, slope float64) (inward [2]float64) {
	flux, length := pde.NewPoints(len(x), 2), math.Hypot(normal[0], normal[1])
	for k := range flux {
		flux[k][0], flux[k][1] = -slope*normal[k]/length, -slope*normal[k]/length
	}
	equation.Flux(x, t, []float64{density, density}, flux)
	for k, component := range flux {
		inward = [2]float64{inward[0] - component[0]*normal[k]/length, inward[1] - component[1]*normal[k]/length}
	}
	return inward
}

func (e *elements) atom(at []float64, why string) error {
	return pde.Refuse("domain", "the wall at %s would collect an atom of mass, which no density describes, since %s: make it an exit, or move it", audit.Format(at), why)
}
