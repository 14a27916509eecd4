package coulomb

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// boltzmann is the measure of a warm gas: the density exp(−(F + 2U₀ + 2u)/T).
type boltzmann struct {
	field      field
	background background
	u          *fem.Function
	splines    []*pairSpline
	// potential is u, everywhere.
	potential func(out []float64, x [][]float64)
}

func newBoltzmann(b background, u *fem.Function, alpha []float64, splines []*pairSpline) *boltzmann {
	return &boltzmann{b.splinedField(alpha, splines), b, u, splines, extension(u)}
}

func (w *warm) boltzmann() *boltzmann {
	return newBoltzmann(w.background, w.function(), w.alpha, w.splines(w.spline))
}

func (w *warm) measure() measure { return w.boltzmann() }

// extension returns u, which beyond its mesh is constant.
func extension(u *fem.Function) func(out []float64, x [][]float64) {
	far := u.Values[farthest(chart{Mesh: u.Space.Mesh}.vertices(), 0)]
	return func(out []float64, x [][]float64) {
		u.Evaluate(out, nil, x)
		for i, value := range out {
			if math.IsNaN(value) {
				out[i] = far
			}
		}
	}
}

// gapAt returns 2U + F − C without the regions' steps.
func (b *boltzmann) gapAt(zs []point) []float64 {
	gaps, u := b.field.values(b.field.value, zs), make([]float64, len(zs))
	b.potential(u, batchOf(2, zs))
	for i, z := range zs {
		gaps[i] += 2 * (b.background.potential(z) + u[i])
	}
	return gaps
}

func (b *boltzmann) density(out []float64, x pde.Points, _ float64) {
	for i, gap := range b.field.within(b.gapAt, b.field.open)(pointsOf(x)) {
		out[i] = math.Exp(-gap / b.field.Temperature)
	}
}

func (b *boltzmann) bulk(out []float64, x pde.Points, t float64) { b.density(out, x, t) }

// onEdge reports whether the density jumps at z, within the domain.
func (b *boltzmann) onEdge(z point) bool {
	g := b.field
	around := slices.DeleteFunc(ring(g.dim, z, 100*g.hair(z), 8), func(z point) bool { return !g.contains(z) })
	values := g.values(b.density, around)
	return len(values) > 0 && slices.Max(values) > (1+1e-5)*slices.Min(values)
}

func (b *boltzmann) fringe() []point     { return nil }
func (b *boltzmann) boundary() [][]point { return nil }
func (b *boltzmann) singular() []Charge  { return nil }

func (b *boltzmann) expect(g *gas, o pde.Observable) error {
	_, err := g.space.Expectation(g.ctx, g.fromAfar(g.localFormula(b.field.alpha), g.Temperature), o)
	return err
}

// middlesOf returns the volume of each cell, at its middle.
func (g *gas) middlesOf(m *mesh.Mesh) (middles cloud) {
	for c := range m.NumCells() {
		x, y, j := m.Map(c, 1/float64(1+g.dim), 1.0/3)
		middles.add(complex(x, y), (j[0]*j[3]-j[1]*j[2])/float64(g.dim)*g.girth(complex(x, y)))
	}
	return middles
}

// shown returns the cells of a bounded domain or, of any other, those within which all but a trace of the mass lies.
func (b *boltzmann) shown() *mesh.Mesh {
	g, m := b.field.gas, b.u.Space.Mesh
	if g.dim == 1 {
		var nodes []float64
		for _, side := range axisOf(chart{Mesh: m}) {
			nodes = append(nodes, m.Point(side.From)[0], m.Point(side.To)[0])
		}
		slices.Sort(nodes)
		m = mesh.NewInterval(slices.Compact(nodes))
	}
	middles := g.middlesOf(m)
	floats.Mul(middles.mass, g.values(b.density, middles.at))
	hull, keep := middles.bulk(g.allowed()).bounds(), make([]bool, m.NumCells())
	hull.include(hull.centre(), 0.55*hull.width())
	for c, z := range middles.at {
		keep[c] = g.contains(z) && (g.Domain.Bounded() || hull.holds(z))
	}
	m, _ = m.Subset(keep)
	return m
}

func (b *boltzmann) patches() (inside, outside *mesh.Mesh) { return b.shown(), nil }

// table samples the density on finer cells, with a vertex for each side of a rim.
func (b *boltzmann) table() (m *mesh.Mesh, weights, density []float64) {
	const inset = 1e-6
	g, fine := b.field.gas, b.shown()
	for fine.NumCells() < []int{1000, 10_000}[g.dim-1] {
		fine, _ = fine.Refine()
	}
	type place struct {
		vertex int32
		zone   zone
	}
	cells := g.middlesOf(fine)
	middles := cells.at
	m = &mesh.Mesh{Dim: g.dim}
	numbers, zones := map[place]int32{}, g.zonesAndSidesAt(middles)
	var near []point
	for corner, v := range fine.Cells {
		c, p := corner/(g.dim+1), [2]float64{}
		copy(p[:], fine.Point(v))
		own, known := numbers[place{v, zones[c]}]
		if !known {
			own = int32(len(near))
			numbers[place{v, zones[c]}], m.Points, weights = own, append(m.Points, p[:g.dim]...), append(weights, 0)
			// The point is taken just within the cell, which may be thin and curved.
			var r [3]float64
			r[corner%(g.dim+1)] = 1 - float64(g.dim+1)*inset
			x, y, _ := fine.Map(c, r[1]+inset, r[2]+inset)
			near = append(near, complex(x, y))
		}
		m.Cells = append(m.Cells, own)
		weights[own] += cells.mass[c] / float64(g.dim+1)
	}
	density = g.values(b.density, near)
	floats.Scale(1/floats.Dot(weights, density), density)
	return m, weights, density
}

func (b *boltzmann) store(s pde.State) {
	s.PutFunction("potential_", b.u)
	s.PutFloats("background", []float64{real(b.background.centre), imag(b.background.centre), b.background.radius}, 1)
	b.field.store(s, b.splines)
}

func (g *gas) restoreBoltzmann(s pde.State) (measure, error) {
	u, err := s.Function("potential_")
	if err != nil {
		return nil, err
	}
	numbers := s["background"].Floats
	if len(numbers) != 3 || u.Space.Mesh.Dim != 2 {
		return nil, pde.Damaged("background")
	}
	alpha, splines, err := g.restoreField(s)
	if err != nil {
		return nil, err
	}
	return newBoltzmann(background{g, complex(numbers[0], numbers[1]), numbers[2]}, u, alpha, splines), nil
}
