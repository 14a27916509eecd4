package galerkin

import (
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// conserve adds to the drift the part that keeps the statistics (“Projected Langevin dynamics and a gradient flow for entropic optimal transport”, section 2.7).
// It also takes back what they have strayed by, about as fast as diffusion would, so that a long step finds them fixed.
func (c *Closure) conserve(f *field, at reading) {
	n, dim := len(c.statistics), len(at.X)
	if n == 0 {
		return
	}
	flux := [][]float64{append([]float64{}, at.Gradient[0]...), append([]float64{}, at.Gradient[dim-1]...)}
	c.Linear.flux(f, 0, at.Density, flux[:dim], 1, nil)
	gram, wanted, born := mat.NewDense(n, n, nil), mat.NewVecDense(n, nil), make([]float64, n)
	for j, a := range c.statistics {
		for k, b := range c.statistics[:j+1] {
			sum := 0.0
			for i, mass := range c.masses {
				sum += mass * (a[1][i]*(f.diffusion[0][i]*b[1][i]+f.diffusion[1][i]*b[2][i]) + a[2][i]*(f.diffusion[1][i]*b[1][i]+f.diffusion[2][i]*b[2][i]))
			}
			gram.Set(j, k, sum)
			gram.Set(k, j, sum)
		}
		mean, variance, carried := floats.Dot(c.masses, a[0])/floats.Sum(c.masses), 0.0, 0.0
		for i, mass := range c.masses {
			variance, born[j] = variance+mass*(a[0][i]-mean)*(a[0][i]-mean), born[j]+mass*f.reaction[i]*a[0][i]
			carried += at.W[i] * (flux[0][i]*a[1][i] + flux[1][i]*a[2][i])
		}
		wanted.SetVec(j, c.Linear.Temperature*gram.At(j, j)/variance*(c.Targets[j]-mean)-carried-born[j])
	}
	var multipliers mat.VecDense
	_ = multipliers.SolveVec(gram, wanted) // a poor condition comes from their units, and a singular one fails the step
	c.multipliers = multipliers.RawVector().Data
	for k, multiplier := range c.multipliers {
		c.push(f, multiplier, c.statistics[k][1:])
		c.Surplus, c.Births = c.Surplus-multiplier*c.Targets[k], c.Births+multiplier*born[k]
	}
}

// tilt multiplies the nodal values of a density by the combination of 1 and the statistics
// that gives it unit mass and their targets, to round-off.
func (s *system) tilt(u []float64) {
	c := s.closure
	if c == nil || len(c.statistics) == 0 {
		return
	}
	n, nodes := 1+len(c.statistics), s.Space.Nodes()
	shapes, moments := [][]float64{append([]float64{}, u...)}, mat.NewDense(n, n, nil)
	for k, f := range c.Conserved {
		shape := s.Space.NewVector()
		f(shape, nodes, 0)
		floats.AddConst(-c.Targets[k], shape)
		shapes = append(shapes, floats.MulTo(shape, shape, u))
	}
	for j := range n {
		var centred []float64
		if j > 0 {
			centred = append(centred, c.statistics[j-1][0]...)
			floats.AddConst(-c.Targets[j-1], centred)
		}
		s.Mass(s.load, centred, nil)
		for k, shape := range shapes {
			moments.Set(j, k, floats.Dot(s.load, shape))
		}
	}
	var shares mat.VecDense
	_ = shares.SolveVec(moments, mat.NewVecDense(n, append([]float64{1}, make([]float64, n-1)...))) // as above
	clear(u)
	for k, share := range shares.RawVector().Data {
		floats.AddScaled(u, share, shapes[k])
	}
}
