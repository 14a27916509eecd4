package coulomb

import (
	"math"
	"slices"
	"sync"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// profile is a measure on the line, known by the masses of cells.
type profile struct {
	nodes, breaks, mass []float64
	// window is the number of cells, on each side, over which the density is smoothed.
	window float64

	once sync.Once
	// stops are the ends of the cuts and the breaks, across which nothing is smoothed.
	stops []float64
}

// room returns the cell of x and the distance from x to the nearest stop.
func (p *profile) room(x float64) (cell int, distance float64) {
	p.once.Do(func() {
		p.stops = append(slices.Clone(p.breaks), math.Inf(-1), math.Inf(1))
		for _, run := range cuts(p.mass) {
			p.stops = append(p.stops, p.nodes[run[0]], p.nodes[run[1]])
		}
		slices.Sort(p.stops)
	})
	if cell = cellOf(p.nodes, x); cell >= 0 {
		k := cellOf(p.stops, x)
		distance = min(x-p.stops[k], p.stops[k+1]-x)
	}
	return cell, distance
}

// smoothStep is the integral from 0 to u of (1 − u²)⁴(1 − 13u²/3), a kernel on [−1, 1]
// without a second moment.
func smoothStep(u float64) float64 {
	const a = 13.0 / 3
	u = min(1, max(-1, u))
	v := u * u
	return u * (1 + v*(-(4+a)/3+v*((6+4*a)/5+v*(-(4+6*a)/7+v*((1+4*a)/9-v*a/11)))))
}

// density smooths the cells' values. Galerkin's method gets moments far more
// accurately than single cells, and this makes a point's value a moment.
func (p *profile) density(out []float64, x pde.Points, _ float64) {
	for i, at := range x[0] {
		c, room := p.room(at)
		if out[i] = 0; c < 0 || p.mass[c] == 0 {
			continue
		}
		width := p.nodes[c+1] - p.nodes[c]
		radius := max(1e-3*width, min(p.window*width, 0.7*room))
		first, sum := max(0, cellOf(p.nodes, at-radius)), 0.0
		below := smoothStep((p.nodes[first] - at) / radius)
		for k := first; k < len(p.mass) && p.nodes[k] < at+radius; k++ {
			above := smoothStep((p.nodes[k+1] - at) / radius)
			sum, below = sum+(above-below)*p.mass[k]/(p.nodes[k+1]-p.nodes[k]), above
		}
		out[i] = max(0, sum/(2*smoothStep(1)))
	}
}

func (p *profile) onEdge(z point) bool {
	c, room := p.room(real(z))
	return c >= 0 && room < 2*(p.nodes[c+1]-p.nodes[c]) && slices.Max(p.mass[max(0, c-2):min(len(p.mass), c+3)]) > 0
}

func (p *profile) boundary() (curves [][]point) {
	for _, run := range cuts(p.mass) {
		curves = append(curves, []point{complex(p.nodes[run[0]], 0), complex(p.nodes[run[1]], 0)})
	}
	return curves
}

func (p *profile) singular() []Charge { return nil }

func (p *profile) bulk(out []float64, x pde.Points, t float64) { p.density(out, x, t) }

func (p *profile) patches() (inside, outside *mesh.Mesh) { return mesh.NewInterval(p.nodes), nil }

// table gives each node half of the mass and of the length of the cells beside it.
func (p *profile) table() (m *mesh.Mesh, weights, density []float64) {
	weights, density = make([]float64, len(p.nodes)), make([]float64, len(p.nodes))
	for c, mass := range p.mass {
		for _, v := range []int{c, c + 1} {
			weights[v] += (p.nodes[c+1] - p.nodes[c]) / 2
			density[v] += mass / 2
		}
	}
	for v, weight := range weights {
		density[v] /= weight
	}
	return mesh.NewInterval(p.nodes), weights, density
}

func (p *profile) store(s pde.State) {
	s.PutFloats("nodes", p.nodes, 1)
	s.PutFloats("breaks", p.breaks, 1)
	s.PutFloats("masses", p.mass, 1)
	s.PutFloats("window", []float64{p.window}, 1)
}

func restoreProfile(s pde.State) (measure, error) {
	nodes, mass, window := s["nodes"].Floats, s["masses"].Floats, s["window"].Floats
	switch {
	case len(nodes) < 2 || !slices.IsSorted(nodes):
		return nil, pde.Damaged("nodes")
	case len(mass) != len(nodes)-1:
		return nil, pde.Damaged("masses")
	case len(window) != 1:
		return nil, pde.Damaged("window")
	}
	return &profile{nodes: nodes, breaks: s["breaks"].Floats, mass: mass, window: window[0]}, nil
}
