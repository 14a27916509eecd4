package coulomb

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// planar is a measure in the plane: the density of a field on the region of a level set, and
// singular charges.
type planar struct {
	field    field
	levelSet levelSet
	splines  []*pairSpline
	charges  []Charge
	// doubts holds, for each cell of a ribbon, how far the true edge may lie from the one that is drawn.
	doubts map[int]float64
	// locate finds points among the cells that can hold mass.
	locate func() (*mesh.Locator, []int32)
}

func (g *gas) newPlanar(s levelSet, alpha []float64, splines []*pairSpline, charges []Charge) *planar {
	return &planar{field: g.splinedField(alpha, splines), levelSet: s, splines: splines, charges: charges, locate: sync.OnceValues(func() (*mesh.Locator, []int32) {
		open := make([]bool, s.NumCells())
		for c, z := range s.zones {
			open[c] = g.open(z)
		}
		m, cells := s.Subset(open)
		return mesh.NewLocator(m), cells
	})}
}

// level returns the level set function at z and the cell there, or +Inf and −1.
func (p *planar) level(z point) (float64, int) {
	locator, cells := p.locate()
	c, r, s := locator.Locate(real(z), imag(z))
	if c < 0 {
		return math.Inf(1), -1
	}
	return p.levelSet.levelIn(int(cells[c]), r, s), int(cells[c])
}

func (p *planar) bulk(out []float64, x pde.Points, t float64) {
	p.field.perVolume(out, x, t)
	for i, rho := range out {
		if math.IsNaN(rho) {
			rho = math.Inf(1) // a formula's Laplacian at an isolated singularity
		}
		out[i] = max(0, rho)
	}
}

func (p *planar) density(out []float64, x pde.Points, t float64) {
	zs := pointsOf(x)
	clear(out)
	scatter(out, func(i int) bool {
		level, _ := p.level(zs[i])
		return level < 0
	}, zs, func(inside []point) []float64 {
		values := make([]float64, len(inside))
		p.bulk(values, batchOf(2, inside), t)
		return values
	})
}

func (p *planar) onEdge(z point) bool {
	level, c := p.level(z)
	if c < 0 || !p.levelSet.isCut(c) {
		return false
	}
	return math.Abs(level) < p.doubt(c)
}

// doubt returns how far the true edge may bulge from the one in cell c.
func (p *planar) doubt(c int) float64 {
	if doubt, known := p.doubts[c]; known {
		return doubt
	}
	size := p.levelSet.Diameter(c)
	return size * min(1, size/p.field.length)
}

func (p *planar) singular() []Charge { return p.charges }

func (p *planar) boundary() [][]point {
	panels, _ := p.field.newFront(p.levelSet, p.field.activeTerms(p.field.alpha)).cut()
	starting := map[point]int{}
	for i, panel := range panels {
		if panel.role < buried {
			starting[panel.a] = i
		}
	}
	var curves [][]point
	for _, first := range panels {
		curve := []point{first.a}
		for i, more := starting[first.a]; more; i, more = starting[panels[i].b] {
			delete(starting, panels[i].a)
			curve = append(curve, panels[i].b)
		}
		if len(curve) > 1 && !p.isSpeck(curve) {
			curves = append(curves, curve)
		}
	}
	return curves
}

// isSpeck reports whether a curve is smaller than its cell: a loop about one vertex whose level is all but zero.
func (p *planar) isSpeck(curve []point) bool {
	area := 0.0
	for k := 2; k < len(curve); k++ {
		area += triangle{curve[0], curve[k-1], curve[k]}.area()
	}
	_, c := p.level(curve[0])
	return c >= 0 && curve[0] == curve[len(curve)-1] && math.Abs(area) < p.levelSet.Measure(c)/2
}

func (p *planar) patches() (inside, outside *mesh.Mesh) {
	parts := map[bool][]triangle{}
	p.levelSet.parts(func(part triangle, inside bool) { parts[inside] = append(parts[inside], part) })
	return soup(parts[true]), soup(parts[false])
}

// table samples the density on a mesh that is cut along the support's edge, with
// vertices of its own on each side, and scales it to the mass that is not singular.
func (p *planar) table() (m *mesh.Mesh, weights, density []float64) {
	const cellsInside = 8000
	area := 0.0
	p.levelSet.parts(func(part triangle, inside bool) {
		if inside {
			area += part.area()
		}
	})
	fine := p.levelSet.refined(func(fine levelSet, c, _ int) bool {
		return slices.Max(fine.level[3*c:][:3]) < 0 && fine.Measure(c) > area/cellsInside
	})
	m = &mesh.Mesh{Dim: 2}
	numbers := map[bool]map[point]int32{false: {}, true: {}}
	var at []point
	var vertices []int32
	fine.parts(func(part triangle, inside bool) {
		for _, z := range part {
			v, known := numbers[inside][z]
			if !known {
				v = int32(len(weights))
				numbers[inside][z], m.Points, weights = v, append(m.Points, real(z), imag(z)), append(weights, 0)
			}
			if inside && !known {
				at, vertices = append(at, z, (z+part.centroid())/2), append(vertices, v)
			}
			m.Cells, weights[v] = append(m.Cells, v), weights[v]+part.area()/3*p.field.girth(segment{part.centroid(), z}.at(0.25))
		}
	})
	density = make([]float64, len(weights))
	values := p.field.values(p.bulk, at)
	for k, v := range vertices {
		// At a singularity, the value halfway to the middle of a cell stands in.
		if density[v] = values[2*k]; !(density[v] < 4*values[2*k+1]) {
			density[v] = values[2*k+1]
		}
	}
	if mass := floats.Dot(weights, density); mass > 0 {
		floats.Scale(max(0, 1-singularMass(p.charges))/mass, density)
	}
	return m, weights, density
}

func singularMass(charges []Charge) (sum float64) {
	for _, c := range charges {
		sum += c.Mass
	}
	return sum
}

func (p *planar) store(s pde.State) {
	s.PutMesh("", p.levelSet.Mesh)
	s.PutFloats("level", p.levelSet.level, 3)
	var rows []float64
	for _, c := range p.charges {
		rows = append(rows, c.A[0], c.A[1], c.B[0], c.B[1], c.Mass)
	}
	s.PutFloats("charges", rows, 5)
	p.field.store(s, p.splines)
}

func (g *gas) restorePlanar(s pde.State) (measure, error) {
	m, err := s.Mesh("")
	if err != nil {
		return nil, err
	}
	level := s["level"].Floats
	if m.Dim != 2 || len(level) != len(m.Cells) {
		return nil, pde.Damaged("level")
	}
	alpha, splines, err := g.restoreField(s)
	if err != nil {
		return nil, err
	}
	var charges []Charge
	for rows := s["charges"].Floats; len(rows) >= 5; rows = rows[5:] {
		charges = append(charges, Charge{[2]float64(rows), [2]float64(rows[2:]), rows[4]})
	}
	return g.newPlanar(levelSet{g.newChart(m), level, make([]float64, len(level))}, alpha, splines, charges), nil
}
