package fem

import "github.com/fempde/fempde/internal/dense"

// Reference returns the rule's points and weights on the reference cell. They
// are not to be changed.
func (q *Quadrature) Reference() (r, s, w []float64) { return q.rule.r, q.rule.s, q.rule.w }

// Sampling is the linear map from a space's unknowns to the values at the same
// reference points of every cell, cell after cell. It is safe for concurrent use.
type Sampling struct {
	nodes, points int
	unknowns      []int32
	// value has a row for each basis function, and transposed one for each point.
	value, transposed []float64
}

// samplingCells is how many cells are gathered at a time.
const samplingCells = 24

// Sampling returns the map to the values at the reference points (r[i], s[i]).
func (V *Space) Sampling(r, s []float64) *Sampling {
	e := V.element
	p := &Sampling{nodes: e.n, points: len(r), value: e.tabulate(r, s).value, transposed: make([]float64, e.n*len(r))}
	for i, value := range p.value {
		p.transposed[i%p.points*e.n+i/p.points] = value
	}
	for c := range V.Mesh.NumCells() {
		p.unknowns = V.CellUnknowns(p.unknowns, c)
	}
	return p
}

// Add adds to dst the values of the function with the given unknowns.
func (p *Sampling) Add(dst, unknowns []float64) {
	local := make([]float64, samplingCells*p.nodes)
	for c, cells := 0, len(p.unknowns)/p.nodes; c < cells; c += samplingCells {
		n := min(samplingCells, cells-c)
		for i, unknown := range p.unknowns[c*p.nodes:][:n*p.nodes] {
			local[i] = unknowns[unknown]
		}
		dense.Gemm(n, p.points, p.nodes, 1, local, p.nodes, p.value, p.points, dst[c*p.points:], p.points)
	}
}

// AddTransposed adds Σ weights[i]·v(point i) to load, for each basis function v.
func (p *Sampling) AddTransposed(load, weights []float64) {
	local := make([]float64, samplingCells*p.nodes)
	for c, cells := 0, len(p.unknowns)/p.nodes; c < cells; c += samplingCells {
		n := min(samplingCells, cells-c)
		clear(local)
		dense.Gemm(n, p.nodes, p.points, 1, weights[c*p.points:], p.points, p.transposed, p.nodes, local, p.nodes)
		for i, unknown := range p.unknowns[c*p.nodes:][:n*p.nodes] {
			load[unknown] += local[i]
		}
	}
}
