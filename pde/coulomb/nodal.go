package coulomb

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

// nodal is the gas in the plane as an obstacle problem with linear elements:
// u = U − C/2 has u ≥ −F/2 and −Δu = 2πμ, so the multiplier is a mass at each vertex.
// The exterior of the disc is eliminated exactly, with a total flux of −2π.
type nodal struct {
	sites
	chart    chart
	disc     mesh.Disc
	obstacle *solvers.Obstacle
	// flux is that through the circle at each vertex, and area that of its Voronoi cell. load is the flux, unless there is a horizon.
	flux, load, area []float64
	// conductance is the mean conductivity about each vertex.
	conductance []float64
	// corners holds a corner of a cell for each open vertex, and for each side of one on a seam.
	corners []int
	spine   spine
	// sought holds the multipliers at which valleys were last sought where the support is thin, or nil.
	sought []float64

	locator *mesh.Locator
}

func newNodal(g *gas, c chart, disc mesh.Disc, previous *nodal) (*nodal, error) {
	n := &nodal{sites: sites{gas: g, at: c.vertices()}, chart: c, disc: disc, locator: mesh.NewLocator(c.Mesh)}
	n.spine, n.relocate = newSpine(c), n.slide
	stiffness, err := n.assemble()
	if err != nil {
		return nil, err
	}
	n.obstacle = solvers.NewObstacle(stiffness, solvers.Options{Dim: 2, Coords: c.Points, Method: solvers.Direct})
	if n.load = n.flux; g.horizon.Radius > 0 {
		n.load = n.correctedLoad(stiffness)
	}
	count := len(n.at)
	first := make([]zone, count)
	open, all, some := make([]bool, count), slices.Repeat([]zone{^zone(0)}, count), make([]zone, count)
	for corner, v := range c.Cells {
		if z := c.zones[corner/3]; g.open(z) {
			if !open[v] || (first[v]^z)&g.seamBits() != 0 {
				n.corners = append(n.corners, corner)
			}
			if !open[v] {
				first[v] = z
			}
			open[v], all[v], some[v] = true, all[v]&z, some[v]|z
		}
	}
	inside := func(t *term, v int) float64 {
		if t.Relation == AtLeast {
			return t.indicator(some[v])
		}
		return t.indicator(all[v])
	}
	var before discretisation
	if previous != nil {
		before, n.frozen, n.sought = previous, previous.frozen, previous.sought
		n.obstacle.StartFrom(previous.obstacle, previous.interpolation(n.at))
	}
	return n, n.fill(open, n.vertexValues, inside, before)
}

// assemble returns the stiffness matrix with the exterior's energy added, and sets the
// flux and the areas.
func (n *nodal) assemble() (*solvers.CSR, error) {
	space, err := fem.NewLagrange(&mesh.Mesh{Dim: 2, Points: n.chart.Points, Cells: n.chart.Cells}, 1)
	if err != nil {
		return nil, err
	}
	stiffness, err := space.Quadrature(1).Assemble(func(b *fem.Batch) {
		k := b.Array()
		for i := range k {
			k[i] = n.conductivity(pointAt(b.X, i))
		}
		b.AddDiffusion(k)
	})
	if err != nil {
		return nil, err
	}
	count := len(n.at)
	n.flux, n.area, n.width = make([]float64, count), make([]float64, count), make([]float64, count)
	builder := solvers.NewBuilder(count, count)
	n.findConductances()
	for i, z := range n.at {
		cols, vals := stiffness.Condensed.Row(i)
		for k, j := range cols {
			builder.Add(i, int(j), vals[k])
			n.area[i] -= vals[k] * dot(n.at[j]-z, n.at[j]-z) / (4 * n.conductance[i])
		}
		if n.onAxis(z, z) {
			n.area[i] *= 2.0 / 3 // the squared distance has the Laplacian 6 there, not 4
		}
		n.width[i] = math.Sqrt(math.Abs(n.area[i]))
	}
	n.addExterior(builder)
	return builder.CSR(), nil
}

func (n *nodal) findConductances() {
	n.conductance = make([]float64, len(n.at))
	areas := make([]float64, len(n.at))
	for corner, v := range n.chart.Cells {
		t := n.chart.triangle(corner / 3)
		n.conductance[v] += t.area() * n.conductivity(segment{t.centroid(), n.at[v]}.at(0.25))
		areas[v] += t.area()
	}
	floats.Div(n.conductance, areas)
}

// addExterior adds what lies outside the disc, and sets the flux.
func (n *nodal) addExterior(builder *solvers.Builder) {
	var around []int
	for edges, e := n.chart.Edges(), 0; e < edges.Len(); e++ {
		if a, b := edges.Vertices[2*e], edges.Vertices[2*e+1]; edges.Cells[2*e+1] < 0 && !n.onAxis(n.at[a], n.at[b]) {
			around = append(around, int(a), int(b))
		}
	}
	angle := func(v int) float64 { return cmplx.Phase(n.at[v] - pointOf(n.disc.Center)) }
	slices.SortFunc(around, func(a, b int) int { return cmp.Compare(angle(a), angle(b)) })
	if around = slices.Compact(around); n.solid {
		n.addSphere(builder, around, angle)
	} else {
		n.addCircle(builder, around)
	}
	floats.Scale(-2*math.Pi/floats.Sum(n.flux), n.flux)
}

// addCircle adds the exterior's energy, and sets the flux to each vertex's part of the circle. By Maue's identity,
// the energy of the bounded harmonic extension is the Coulomb energy of ∂u/∂s on the circle, over π.
func (n *nodal) addCircle(builder *solvers.Builder, around []int) {
	// Side k ends at vertex k, and the next one starts there.
	sides, next := make([]segment, len(around)), func(k int) int { return (k + 1) % len(around) }
	for k, v := range around {
		sides[next(k)] = segment{n.at[v], n.at[around[next(k)]]}
	}
	var energies matrix
	energies.reset(sides)
	energy := func(e, f int) float64 { return energies.row(min(e, f))[max(e, f)] / math.Pi }
	for k, v := range around {
		for l, w := range around {
			builder.Add(v, w, (energy(k, l)+energy(next(k), next(l)))-(energy(k, next(l))+energy(next(k), l)))
		}
		n.flux[v] = sides[k].length() + sides[next(k)].length()
	}
}

// interpolation returns the matrix that takes values at the vertices to the given points.
func (n *nodal) interpolation(to []point) *solvers.CSR {
	x := batchOf(2, to)
	cells, r, s := n.locator.LocateAll(x[0], x[1])
	builder := solvers.NewBuilder(len(to), len(n.at))
	for i, c := range cells {
		for k, weight := range []float64{1 - r[i] - s[i], r[i], s[i]} {
			if c >= 0 {
				builder.Add(i, int(n.chart.Cell(int(c))[k]), weight)
			}
		}
	}
	return builder.CSR()
}

// vertexValues is a sampler. It takes each value a hair inside an open cell, or farther
// inside if f is singular there.
func (n *nodal) vertexValues(f pde.Func, side float64) []float64 {
	out := slices.Repeat([]float64{math.NaN()}, len(n.at))
	for _, share := range []float64{1e-9, 0.3} {
		var at []point
		var vertices []int32
		for _, corner := range n.corners {
			if v := n.chart.Cells[corner]; !scalar.Finite(out[v]) {
				at, vertices = append(at, segment{n.at[v], n.chart.triangle(corner / 3).centroid()}.at(share)), append(vertices, v)
			}
		}
		for k, value := range n.values(f, at) {
			if v := vertices[k]; !scalar.Finite(out[v]) || scalar.Finite(value) && value > out[v] == (side > 0) {
				out[v] = value
			}
		}
	}
	return out
}

func (n *nodal) minimise(f []float64) error {
	lowest := floats.Min(f)
	bound, u := make([]float64, len(f)), make([]float64, len(f))
	for v := range f {
		bound[v] = (lowest - f[v]) / 2
	}
	n.mass, n.gap = make([]float64, len(f)), make([]float64, len(f))
	_, err := n.obstacle.Solve(n.ctx, u, n.mass, n.load, bound)
	floats.Scale(1/(2*math.Pi), n.mass)
	floats.Scale(2, floats.SubTo(n.gap, u, bound))
	n.robin = lowest + 2*n.afar(n.disc.Radius) + floats.Dot(n.flux, u)/math.Pi
	n.widen()
	return err
}

func (n *nodal) respond(change []float64) ([]float64, error) {
	count := len(change)
	mass := make([]float64, count)
	_, err := n.obstacle.Hold(n.ctx, make([]float64, count), mass, make([]float64, count), change)
	floats.Scale(-1/(4*math.Pi), mass)
	return mass, err
}

// spline convolves on a lattice that is about as fine as the mesh, and no finer,
// because it would then see the single vertices.
func (n *nodal) spline(i int, mass []float64) *pairSpline {
	return n.convolved(i, mass, func(b box) float64 { return max(n.mean(n.width), b.width()/4/math.Sqrt(float64(len(n.at)))) })
}

func (n *nodal) pairSlope(i int) Function {
	return n.spline(i, n.mass).function(n.terms[i].Pair.Value)
}

func (n *nodal) convolve(i int, mass []float64) []float64 {
	out := n.values(n.spline(i, mass).function(n.terms[i].Pair.Value).Value, n.at)
	for v, value := range out {
		if !scalar.Finite(value) {
			out[v] = 0
		}
	}
	return out
}

// gapAt sums over the masses, each spread over a disc of its vertex's area.
func (n *nodal) gapAt(zs []point) []float64 {
	gaps := n.values(fieldOf(n).value, zs)
	for i, z := range zs {
		gaps[i] -= n.robin
		var sources rings
		var masses []float64
		for v, m := range n.mass {
			if squared := dot(z-n.at[v], z-n.at[v]); m > 0 && n.solid {
				sources.add(n.at[v] + complex(math.Sqrt(max(0, n.area[v]/8-squared)), 0))
				masses = append(masses, m)
			} else if m > 0 {
				gaps[i] -= m * math.Log(max(squared, n.area[v]/8))
			}
		}
		values := make([]float64, len(masses))
		sources.potentials(values, nil, complex(real(z), math.Abs(imag(z))), false)
		gaps[i] += 2 * floats.Dot(masses, values)
	}
	return gaps
}
