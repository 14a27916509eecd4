package coulomb

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

// A solid is a gas in three dimensions that is symmetric about the x axis. Its section y ≥ 0 holds the mass 2πyρ on
// each unit of area, and there −div(k∇U) = 2π·2πyρ with k = πy. So it is the planar gas in a medium of the
// conductivity k, and the solver's densities are all for each unit of the section's area.

// conductivity returns k, which in the plane is 1.
func (g *gas) conductivity(z point) float64 {
	if g.solid {
		return math.Pi * imag(z)
	}
	return 1
}

// girth returns the volume that a unit of area at z stands for.
func (g *gas) girth(z point) float64 {
	if g.solid {
		return 2 * math.Pi * imag(z)
	}
	return 1
}

// logGirth returns the logarithm of the girth, up to a constant.
func (g *gas) logGirth() pde.Func {
	if g.solid {
		return g.formula("log(y)")
	}
	return g.formula("0")
}

// weighted returns f times a weight, such as the girth, that is 1 in the plane.
func (g *gas) weighted(f pde.Func, weight func(point) float64) pde.Func {
	if !g.solid {
		return f
	}
	return func(out []float64, x pde.Points, t float64) {
		f(out, x, t)
		for i := range out {
			out[i] *= weight(pointAt(x, i))
		}
	}
}

// revolved returns a complete function with div(k∇f) for its Laplacian.
func (g *gas) revolved(f Function) Function {
	if !g.solid || f.Value == nil {
		return f
	}
	if f.Laplacian.IsFormula() && f.Value.IsFormula() {
		f.Laplacian = f.Laplacian.Times(g.formula("y")).Plus(f.Value.Derivative(1)).Scaled(math.Pi)
		return f
	}
	planar := f.Laplacian
	f.Laplacian = func(out []float64, x pde.Points, t float64) {
		s := borrow(2, len(out))
		defer s.release()
		planar(out, x, t)
		f.Gradient(s.arrays, x, t)
		for i, y := range x[1] {
			out[i] = math.Pi * (y*out[i] + s.arrays[1][i])
		}
	}
	return f
}

// perVolume is the density as it is reported. On the axis it is a limit.
func (f field) perVolume(out []float64, x pde.Points, t float64) {
	if !f.solid {
		f.density(out, x, t)
		return
	}
	off := make([]float64, len(out))
	for i, y := range x[1] {
		off[i] = max(math.Abs(y), 1e-8*f.length)
	}
	f.density(out, pde.Points{x[0], off}, t)
	for i, y := range off {
		out[i] /= 2 * math.Pi * y
	}
}

// onAxis reports whether both ends of an edge lie on a solid's axis.
func (g *gas) onAxis(a, b point) bool { return g.solid && imag(a) == 0 && imag(b) == 0 }

// checkRevolvable refuses a domain or a region that stands for no one solid.
func checkRevolvable(key string, domain pde.Domain) error {
	bounds := domain.Box()
	if bounds.Min[1] >= 0 {
		return nil
	}
	symmetric := bounds.Min[1] == -bounds.Max[1]
	if !domain.IsBox() {
		ground, err := region.NewGround(domain)
		if err != nil {
			return nil // the solver says what is wrong with it
		}
		fine, _ := ground.Root.Refine()
		symmetric = !slices.ContainsFunc(chart{Mesh: fine}.vertices(), func(z point) bool { return !ground.Contains(real(z), -imag(z)) })
	}
	if !symmetric {
		return pde.Refuse(key, "in three dimensions y is the distance from the axis, but this shape reaches y = %g and is not symmetric about y = 0: "+
			"keep it within y ≥ 0, or centre it on the axis", bounds.Min[1])
	}
	return nil
}

// upperHalf returns the cells of a disc that lie above its diameter, along which it has edges.
func upperHalf(m *mesh.Mesh, disc mesh.Disc) *mesh.Mesh {
	above := make([]bool, m.NumCells())
	for c := range above {
		above[c] = m.Centroid(c)[1] > 0
	}
	half, _ := m.Subset(above)
	for v := range half.NumVertices() {
		if x, y := half.Points[2*v], &half.Points[2*v+1]; *y < 1e-13*(math.Abs(x)+math.Abs(disc.Center[0])) {
			*y = 0
		}
	}
	return half
}

// addSphere is [nodal.addCircle] for a solid. Outside a sphere of radius R, the harmonic function
// with the values Pₗ(cos θ) has the energy 2πR(l + 1)/(2l + 1) in the medium k.
func (n *nodal) addSphere(builder *solvers.Builder, around []int, angle func(v int) float64) {
	orders := 3 * len(around)
	moments := pde.NewPoints(len(around), orders)
	for k := range len(around) - 1 {
		from, to := angle(around[k]), angle(around[k+1])
		nodes, weights := quad.Gauss(3 + int(float64(orders)*(to-from)/2))
		for q, t := range nodes {
			sin, cos := math.Sincos(from + t*(to-from))
			for l, before, now := 0.0, 0.0, weights[q]*(to-from)*sin/2; int(l) < orders; l++ {
				moments[k][int(l)] += (1 - t) * now
				moments[k+1][int(l)] += t * now
				before, now = now, ((2*l+1)*cos*now-l*before)/(l+1)
			}
		}
	}
	for k, v := range around {
		n.flux[v], moments[k][0] = moments[k][0], 0
		for l := range moments[k] {
			moments[k][l] *= math.Sqrt(2 * math.Pi * n.disc.Radius * float64((l+1)*(2*l+1)))
		}
	}
	for k, v := range around {
		for j, w := range around {
			builder.Add(v, w, floats.Dot(moments[k], moments[j]))
		}
	}
}

// afar returns the mean of U on a circle or a sphere that holds all of the mass.
func (g *gas) afar(radius float64) float64 {
	if g.solid {
		return 1 / radius
	}
	return -math.Log(radius)
}
