package flow

import (
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/pde"
)

// response returns the diffusivity P′ = m·U″ and the mobility, each with its derivative, as
// functions of the density. It also reports whether the diffusivity vanishes with the density.
func (p *Problem) response() (response pde.VectorFunc, degenerate bool, err error) {
	m, u := p.Mobility, p.Energy
	if m == nil {
		m = pde.MustFormula("rho", "rho")
	}
	if u == nil {
		u = pde.MustFormula("rho*log(rho)", "rho")
	}
	for key, f := range map[string]pde.Func{"mobility": m, "energy": u} {
		if _, coordinates := f.Enclosure(); coordinates != 1 || f.Uses(pde.TimeAxis) {
			return nil, false, pde.Refuse(equation+"."+key, "it must be a formula in the density alone: make it with pde.Formula and one coordinate")
		}
	}
	curvature := u.Derivative(0).Derivative(0)
	ofEnergy, ofMobility := pde.Stack(curvature, curvature.Derivative(0)), pde.Stack(m, m.Derivative(0))
	response = func(out [][]float64, rho pde.Points, _ float64) {
		ofEnergy(out[:2], rho, 0)
		ofMobility(out[2:], rho, 0)
		for i, second := range out[0] {
			out[0][i], out[1][i] = out[2][i]*second, out[3][i]*second+out[2][i]*out[1][i]
		}
	}
	// A mobility may vanish again at a large density, so only small ones are tried.
	densities, values := []float64{1e-12, 1e-3}, pde.NewPoints(4, 2)
	response(values, pde.Points{densities}, 0)
	for i, rho := range densities {
		if !(values[2][i] >= 0) {
			return nil, false, pde.Refuse(equation+".mobility", "at a density of %g it is %g, and must not be negative", rho, values[2][i])
		} else if !(values[0][i] >= 0) {
			return nil, false, pde.Refuse(equation+".energy", "at a density of %g it is not convex, so the flow has no solution", rho)
		}
	}
	return response, values[0][0] < values[0][1]/2, nil
}

// checkDiffusion refuses a matrix that is negative in some direction at one of the points.
func (p *Problem) checkDiffusion(x pde.Points, t float64) error {
	k := pde.NewPoints(2*len(x)-1, x.Len())
	p.Diffusion(k, x, t)
	for i, xx := range k[0] {
		const rounding = 1 + 1e-12
		if yy := k[len(k)-1][i]; xx < 0 || yy < 0 || len(x) == 2 && k[1][i]*k[1][i] > rounding*xx*yy {
			return pde.Refuse(equation+".diffusion", "at t = %g it is not positive semidefinite at %s", t, audit.Format(x.At(i)))
		}
	}
	return nil
}
