package coulomb

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// fieldError estimates the L¹ distance of the stored density from the solution's own,
// at the middles of the cells.
func (s *Solution) fieldError() (sum float64) {
	fields := s.table()
	m, stored := &mesh.Mesh{Dim: fields.Dim, Points: fields.Points, Cells: fields.Cells}, fields.Field(0, "density")
	var middles []point
	var means, sizes []float64
	for c := range m.NumCells() {
		mean := 0.0
		for _, v := range m.Cell(c) {
			mean += stored[v] / float64(m.Dim+1)
		}
		if mean > 0 {
			middles, means, sizes = append(middles, pointOf(m.Centroid(c))), append(means, mean), append(sizes, m.Measure(c)*s.gas.girth(pointOf(m.Centroid(c))))
		}
	}
	for c, rho := range s.gas.values(s.measure.bulk, middles) {
		if scalar.Finite(rho) {
			sum += sizes[c] * math.Abs(rho-means[c])
		}
	}
	return sum
}

// exactError returns the L¹ distance from the exact density, which is scaled to the
// mass that is not singular and counts as zero where it has no value.
func (s *Solution) exactError() (float64, error) {
	g, fields := s.gas, s.table()
	offset := math.Inf(-1)
	exact := func(out []float64, x pde.Points, t float64) {
		g.Exact.LogDensity(out, x, t)
		for i, h := range out {
			if out[i] = math.Exp(h - offset); !scalar.Finite(out[i]) {
				out[i] = 0
			}
		}
	}
	var at []point
	for v, rho := range fields.Field(0, "density") {
		if rho > 0 {
			var p [2]float64
			copy(p[:], fields.Points[g.dim*v:][:g.dim])
			at = append(at, pointOf(p))
		}
	}
	for _, h := range g.values(g.Exact.LogDensity, at) {
		if scalar.Finite(h) {
			offset = max(offset, h)
		}
	}
	total, err := g.integrateVolume(s.cover(cloud{at: at}.bounds()), g.allowed(), exact)
	if err != nil {
		return 0, err
	}
	if !(total.Value > 0) {
		return 0, pde.Refuse("exact.density", "it is zero or undefined wherever the solution has a density")
	}
	offset += math.Log(total.Value / (1 - singularMass(s.Singular())))

	const tolerance = 0.1
	inside, outside := s.measure.patches()
	distance, err := g.integrateVolume(inside, tolerance, func(out []float64, x pde.Points, t float64) {
		exact(out, x, t)
		floats.Sub(out, sample(s.measure.bulk, x))
		for i, difference := range out {
			out[i] = math.Abs(difference) + 1e-9/math.Pow(g.length, float64(g.dim)) // round-off is not worth resolving
		}
	})
	if err != nil || outside == nil || outside.NumCells() == 0 {
		return distance.Value, err
	}
	beyond, err := g.integrateVolume(outside, tolerance, exact)
	return distance.Value + beyond.Value, err
}

// integrateVolume integrates f over the space that m stands for.
func (g *gas) integrateVolume(m *mesh.Mesh, tolerance float64, f pde.Func) (integral, error) {
	return g.integrateOver(m, tolerance, g.weighted(f, func(z point) float64 { return max(0, g.girth(z)) }))
}

// cover returns a coarse mesh of a bounded domain, or else of its part in a wide box about b.
func (s *Solution) cover(b box) *mesh.Mesh {
	if root := s.gas.ground.Root; root != nil {
		for root.NumCells() < 64 {
			root, _ = root.Refine()
		}
		return root
	}
	b.include(b.centre(), b.width())
	if b = s.gas.clipped(b); s.gas.dim == 1 {
		return mesh.Interval{Min: real(b.lo), Max: real(b.hi)}.Grid(64)
	}
	return b.rectangle().Grid(12, 12)
}
