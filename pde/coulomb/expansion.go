package coulomb

import (
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// expansion is a measure on the line, known by the masses at the nodes of elements.
type expansion struct {
	// elements ascend, and each cut begins and ends with an edge.
	elements []element
	// breaks are the walls, rims and seams, and the ends of the part of the line that is shown.
	breaks []float64
	// first holds the place of each element's first node among the masses, and then their number.
	first  []int
	mass   []float64
	series [][]float64
}

func newExpansion(elements []element, breaks []float64) *expansion {
	p := &expansion{elements: elements, breaks: breaks, first: []int{0}}
	for k, e := range elements {
		p.first = append(p.first, p.first[k]+e.nodes)
	}
	return p
}

func (p *expansion) size() int { return p.first[len(p.elements)] }

// on returns the part of some values at the nodes that belongs to element k.
func (p *expansion) on(k int, values []float64) []float64 { return values[p.first[k]:p.first[k+1]] }

func (p *expansion) setMasses(mass []float64) {
	p.mass, p.series = mass, nil
	for k, e := range p.elements {
		p.series = append(p.series, e.series(p.on(k, mass)))
	}
}

// edges returns the places of the first and the last element of each cut.
func (p *expansion) edges() (cuts [][2]int) {
	for k, e := range p.elements {
		if e.kind != inner && e.origin < e.end {
			cuts = append(cuts, [2]int{k})
		} else if e.kind != inner {
			cuts[len(cuts)-1][1] = k
		}
	}
	return cuts
}

// nearest returns the element that holds x or, if none does, that is nearest.
func (p *expansion) nearest(x float64) int {
	k := sort.Search(len(p.elements)-1, func(k int) bool { return max(p.elements[k].origin, p.elements[k].end) >= x })
	if k > 0 && p.elements[k-1].distance(x) < p.elements[k].distance(x) {
		return k - 1
	}
	return k
}

// weight returns U(t) of element k.
func (p *expansion) weight(k int, t float64) float64 {
	half, _ := legendreSum(p.series[k], p.elements[k].variable(t))
	return 2 * half
}

// edgeTerms returns U and U″/2 at the origin of an edge. The density there is a multiple of (u + rise·d/length)/√d.
func (p *expansion) edgeTerms(k int) (u, rise float64) {
	for degree, atZero := 0.0, 1.0; int(degree) < len(p.series[k]); degree += 2 {
		term := 2 * p.series[k][int(degree)] * atZero
		u, rise, atZero = u+term, rise-term*degree*(degree+1)/2, -atZero*(degree+1)/(degree+2)
	}
	return u, rise
}

// blur returns how far the true edge may lie from the origin of element k.
func (p *expansion) blur(k int) float64 {
	e := p.elements[k]
	blur := 1e-12 * (e.length() + math.Abs(e.origin))
	if u, rise := p.edgeTerms(k); e.kind == softEdge {
		missing, _ := e.truncation(p.series[k])
		blur += e.length() * min(0.1, 4*(math.Abs(u)+missing)/math.Abs(rise))
	}
	return blur
}

func (p *expansion) densityAt(x float64) float64 {
	k := p.nearest(x)
	e := p.elements[k]
	share := (x - e.origin) / (e.end - e.origin)
	switch {
	case e.distance(x) != 0 || e.kind == softEdge && share == 0:
		return 0
	case e.kind == inner:
		return max(0, p.weight(k, share)/e.length())
	}
	t := math.Sqrt(max(share, 1e-16))
	weight := p.weight(k, t)
	if e.kind == softEdge && weight > 0 {
		// What is left of the term in 1/√d stands for a shift of the edge: √d + δ/(2√d) for √(d + δ).
		u, _ := p.edgeTerms(k)
		weight = math.Sqrt(max(0, weight*weight-u*u))
	}
	return max(0, weight/(2*e.length()*t))
}

func (p *expansion) density(out []float64, x pde.Points, _ float64) {
	for i, at := range x[0] {
		out[i] = p.densityAt(at)
	}
}

func (p *expansion) bulk(out []float64, x pde.Points, t float64) { p.density(out, x, t) }

func (p *expansion) onEdge(z point) bool {
	x := real(z)
	k := p.nearest(x)
	e := p.elements[k]
	return e.kind != inner && math.Abs(x-e.origin) <= p.blur(k) ||
		e.distance(x) == 0 && slices.ContainsFunc(p.breaks, func(at float64) bool { return math.Abs(x-at) <= 1e-12*(e.length()+math.Abs(x)) })
}

// within returns the place that lies a share of its blur inside the origin of element k.
func (p *expansion) within(k int, share float64) float64 {
	e := p.elements[k]
	return e.origin + share*math.Copysign(p.blur(k), e.end-e.origin)
}

func (p *expansion) fringe() (at []point) {
	for k, e := range p.elements {
		if e.kind == softEdge {
			at = append(at, complex(p.within(k, -0.5), 0))
		}
	}
	return at
}

func (p *expansion) expect(g *gas, o pde.Observable) error {
	for _, cut := range p.edges() {
		var ends [2]float64
		var hard [2]bool
		for side, k := range cut {
			if ends[side], hard[side] = p.elements[k].origin, p.elements[k].kind == hardEdge; !hard[side] {
				ends[side] = p.within(k, 1)
			}
		}
		if err := g.expectOnCut(ends, hard, o); err != nil {
			return err
		}
	}
	return nil
}

func (p *expansion) boundary() (curves [][]point) {
	for _, cut := range p.edges() {
		curves = append(curves, []point{complex(p.elements[cut[0]].origin, 0), complex(p.elements[cut[1]].origin, 0)})
	}
	return curves
}

func (p *expansion) singular() []Charge { return nil }

// cells returns the measure as the masses of cells that are fine enough to draw it.
func (p *expansion) cells() *profile {
	const perNode, inAll = 4, 1000
	cells := &profile{}
	reach := func(x, mass float64) {
		if len(cells.nodes) == 0 {
			cells.nodes = []float64{x}
		} else if x > cells.nodes[len(cells.nodes)-1] {
			cells.nodes, cells.mass = append(cells.nodes, x), append(cells.mass, max(0, mass))
		}
	}
	reach(min(p.breaks[0], p.elements[0].origin), 0)
	for k, e := range p.elements {
		n := perNode*e.nodes + int(inAll*max(0, floats.Sum(p.on(k, p.mass))))
		// An empty cell beside each edge keeps its mass from being spread over the gap.
		beside, before := e.origin-e.offset(1/float64(n)), 0.0
		if e.kind != inner && e.origin < e.end {
			reach(beside, 0)
		}
		for c := range n + 1 {
			t := float64(c) / float64(n)
			if e.end < e.origin {
				t = 1 - t
			}
			_, below := legendreSum(p.series[k], e.variable(t))
			if e.kind != inner {
				below *= math.Copysign(2, e.end-e.origin)
			}
			if c == 0 {
				before = below
			}
			reach(e.origin+e.offset(t), below-before)
			before = below
		}
		if e.end < e.origin && e.origin != p.breaks[len(p.breaks)-1] && (k+1 == len(p.elements) || beside < p.elements[k+1].origin) {
			reach(beside, 0)
		}
	}
	reach(p.breaks[len(p.breaks)-1], 0)
	floats.Scale(1/floats.Sum(cells.mass), cells.mass)
	return cells
}

func (p *expansion) table() (m *mesh.Mesh, weights, density []float64) { return p.cells().table() }

func (p *expansion) patches() (inside, outside *mesh.Mesh) { return p.cells().patches() }

func (p *expansion) store(s pde.State) {
	var rows []float64
	for _, e := range p.elements {
		rows = append(rows, e.origin, e.end, float64(e.kind), float64(e.nodes))
	}
	s.PutFloats("elements", rows, 4)
	s.PutFloats("breaks", p.breaks, 1)
	s.PutFloats("masses", p.mass, 1)
}

// restoreLine returns either measure of the line.
func restoreLine(s pde.State) (measure, error) {
	if _, has := s["elements"]; !has {
		return restoreProfile(s)
	}
	var elements []element
	open := false
	for rows := s["elements"].Floats; len(rows) >= 4; rows = rows[4:] {
		e := element{rows[0], rows[1], kind(rows[2]), int(rows[3])}
		if e.kind < inner || e.kind > softEdge || e.nodes < fewestNodes || e.nodes > mostNodes || !scalar.Finite(e.length()+1/e.length()) ||
			open == (e.kind != inner && e.origin < e.end) {
			return nil, pde.Damaged("elements")
		}
		elements, open = append(elements, e), e.origin < e.end
	}
	p := newExpansion(elements, s["breaks"].Floats)
	switch {
	case len(elements) == 0 || open:
		return nil, pde.Damaged("elements")
	case len(p.breaks) < 2:
		return nil, pde.Damaged("breaks")
	case len(s["masses"].Floats) != p.size():
		return nil, pde.Damaged("masses")
	}
	p.setMasses(s["masses"].Floats)
	return p, nil
}
