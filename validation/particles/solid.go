package particles

import (
	"slices"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/wall"
)

// revolved returns a problem whose functions take points of three coordinates, of which the first is along the axis.
func revolved(p coulomb.Problem) coulomb.Problem {
	revolve := func(f coulomb.Function) coulomb.Function {
		if f.Gradient == nil {
			return f
		}
		return coulomb.Function{
			Value: func(out []float64, x pde.Points, t float64) { f.Value(out, law.Section(x), t) },
			Gradient: func(out [][]float64, x pde.Points, t float64) {
				section := law.Section(x)
				f.Gradient(out[:2], section, t)
				for i, distance := range section[1] {
					out[1][i], out[2][i] = out[1][i]*x[1][i]/distance, out[1][i]*x[2][i]/distance
				}
			},
		}
	}
	p.Potential, p.Constraints = revolve(p.Potential), slices.Clone(p.Constraints)
	for i := range p.Constraints {
		p.Constraints[i].Statistic = revolve(p.Constraints[i].Statistic)
	}
	return p
}

// turnBack keeps in place, and turns round, each particle whose move would take it through a mirror. Like a
// bounce, which a curved surface would make dear, that keeps volume and is undone by the opposite move.
func (w *walker) turnBack(to, from *state, velocity pde.Points, turn bool) {
	for i := range w.Particles {
		start, end := wall.At(from.x, i), wall.At(to.x, i)
		if !slices.ContainsFunc(w.mirrors, func(m wall.Mirror) bool {
			return m.Contains(end) != (m.Side == wall.Inner) && m.Contains(start) == (m.Side == wall.Inner)
		}) {
			continue
		}
		for k := range to.x {
			if to.x[k][i] = from.x[k][i]; turn {
				velocity[k][i] = -velocity[k][i]
			}
		}
	}
}
