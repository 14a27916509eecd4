package solvers

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/huge"
)

// mostBasins bounds the basins of one component: each costs a solve, and their
// network is dense.
const mostBasins = 1000

// Neumann solves systems with a weighted Laplacian: a symmetric positive
// semidefinite matrix, both triangles stored, whose rows sum to zero up to
// rounding. Its entries may lie anywhere from 1e-270 to 1e270 and have either sign,
// and it may have several components, empty rows included.
//
// Between heavy regions that only light ones join, the solution jumps by the ratio
// of the weights, and plain elimination is silently wrong. So each prominent peak of
// the weight is pinned, which leaves a well-conditioned matrix, and the jumps come
// from the small network of conductances between the pins. A component with more
// than one pin is always solved directly.
//
// Solves may run at the same time, but not beside Update.
type Neumann struct {
	system   system
	basin    []int32
	networks []network // of each component
	basins   int
	borders  []border
	failure  error // of the last update
}

// A border is an entry of the matrix that joins two basins; i < j.
type border struct {
	i, j  int32
	value float64
}

// A Potential is a solution x of a [Neumann] system, with x[i] = Local[i] +
// Offset[Basin[i]]. It is zero at the heaviest row of each component. Offsets can be
// so large that the sum rounds Local away: take gradients by [Potential.Difference].
type Potential struct {
	Local  []float64
	Basin  []int32 // shared with the solver; not to be changed
	Offset []float64
	Energy float64 // bᵀx, free of cancellation
	Stats  Stats

	gaps []gapRow // of each basin, if a component has several
}

// A gapRow holds a basin's offset less those of its component's basins, from first on.
type gapRow struct {
	first int
	to    []float64
}

// Difference returns x[i] − x[j] without rounding away Local.
func (p *Potential) Difference(i, j int32) float64 {
	return p.Local[i] - p.Local[j] + p.Gap(p.Basin[i], p.Basin[j])
}

// Gap returns Offset[k] − Offset[l], accurately even if both are far larger.
func (p *Potential) Gap(k, l int32) float64 {
	if k != l && p.gaps != nil {
		row := p.gaps[k]
		if at := int(l) - row.first; at >= 0 && at < len(row.to) {
			return row.to[at]
		}
	}
	return p.Offset[k] - p.Offset[l]
}

// NewNeumann prepares to solve with a. The solver keeps a and never changes it; the
// caller may change its values only just before an Update.
func NewNeumann(ctx context.Context, a *CSR, o Options) (*Neumann, error) {
	n := &Neumann{system: system{kind: laplacian, options: o}}
	if err := n.update(ctx, a); err != nil {
		return nil, err
	}
	return n, nil
}

// Update takes a matrix of the same pattern, and keeps the ordering and the storage.
// Earlier potentials stay valid. After an error, solves fail until an update succeeds.
func (n *Neumann) Update(a *CSR) error {
	n.failure = n.update(context.Background(), a)
	return n.failure
}

// Components returns the number, from 0, of each row's connected component. Entries
// that are zero join nothing. The slice is not to be changed.
func (n *Neumann) Components() []int32 { return n.system.component }

func (n *Neumann) update(ctx context.Context, a *CSR) error {
	s := &n.system
	diagonal, err := s.load(a)
	if err != nil {
		return err
	}
	// The search for peaks takes one core, and the first coarsening need not wait for it.
	basins := sync.OnceValue(func() int { return n.pin(diagonal) })
	if s.options.wantsMultigrid(a.Rows) {
		go basins()
		s.grid, _ = newHierarchy(ctx, s, diagonal, func() bool { return basins() == 1 })
	}
	most := basins()
	if most > mostBasins {
		return &MatrixError{-1, fmt.Sprintf("the weight has %d separate peaks; at most %d are supported", most, mostBasins)}
	} else if s.grid != nil {
		return nil
	}
	if err := s.factor(ctx); err != nil || most == 1 {
		return err
	}
	return n.reduce(ctx, most)
}

// pin finds the components and their peaks, and returns the most that any has.
func (n *Neumann) pin(diagonal []float64) (most int) {
	s := &n.system
	var peaks [][]int32
	s.component, peaks = findPeaks(s.a, diagonal)
	n.basin, n.borders, n.basins, n.networks, most = s.component, nil, 0, make([]network, len(peaks)), 1
	for c, pins := range peaks {
		n.networks[c] = network{first: n.basins, pins: pins}
		n.basins += len(pins)
		most = max(most, len(pins))
	}
	s.pins = slices.Concat(peaks...)
	slices.Sort(s.pins)
	return most
}

// reduce builds the networks and the basins from the harmonic functions φₖ that are
// 1 at pin k and 0 at the others. Near another pin φₖ is tiny but accurate in
// itself, and so is its flux into that pin, the conductance. A row belongs to the
// basin whose φ is largest there. Components share their solves.
func (n *Neumann) reduce(ctx context.Context, most int) error {
	a := n.system.a
	phi, largest, zero := huge.Make[float64](a.Rows), huge.Make[float64](a.Rows), huge.Make[float64](a.Rows)
	n.basin = huge.Make[int32](a.Rows)
	for c := range n.networks {
		w := &n.networks[c]
		w.share = make([]float64, len(w.pins)*len(w.pins))
	}
	for k := range most {
		if err := n.harmonic(ctx, phi, zero, k); err != nil {
			return err
		}
		for i, v := range phi {
			if k == 0 || v > largest[i] {
				largest[i], n.basin[i] = v, int32(n.networks[n.system.component[i]].first+k)
			}
		}
		// The flux is read at the lighter pin, where φ is further from underflow.
		for _, w := range n.networks {
			for l := k + 1; l < len(w.pins); l++ {
				cols, vals := a.Row(int(w.pins[l]))
				for e, j := range cols {
					w.share[l*len(w.pins)+k] -= vals[e] * phi[j]
				}
			}
		}
	}
	for c := range n.networks {
		if err := n.networks[c].eliminate(); err != nil {
			return err
		}
	}
	for i := range int32(a.Rows) {
		cols, vals := a.Row(int(i))
		for e, j := range cols {
			if i < j && n.basin[i] != n.basin[j] && vals[e] != 0 {
				n.borders = append(n.borders, border{i, j, vals[e]})
			}
		}
	}
	return nil
}

// harmonic sets phi to φₖ on every component that has a pin k, and to zero on the others.
func (n *Neumann) harmonic(ctx context.Context, phi, zero []float64, k int) error {
	s := &n.system
	clear(phi)
	for _, w := range n.networks {
		if k < len(w.pins) {
			cols, vals := s.a.Row(int(w.pins[k]))
			for e, j := range cols {
				phi[j] -= vals[e]
			}
		}
	}
	s.substitute(phi, phi)
	for _, w := range n.networks {
		if k < len(w.pins) {
			phi[w.pins[k]] = 1
		}
	}
	_, _, err := s.refine(ctx, phi, zero)
	return err
}

// Solve returns the solution of Ax = b. The load must sum to zero on each component;
// what is left of the sum is dropped at the component's heaviest row. A basin's net
// load counts as zero if it is below 1e-14 of its Σ|b|: see [Neumann.Noise].
func (n *Neumann) Solve(ctx context.Context, b []float64) (*Potential, error) {
	if n.failure != nil {
		return nil, n.failure
	}
	p := n.newPotential()
	var err error
	if p.Stats, p.Energy, err = n.system.solve(ctx, p.Local, b); err != nil {
		return nil, err
	}
	if n.basins == len(n.networks) {
		return p, nil
	}
	// A pin takes its basin's load, less what flows out across the border.
	load, size := n.basinLoads(b)
	for _, e := range n.borders {
		flow := e.value * (p.Local[e.j] - p.Local[e.i])
		load[n.basin[e.i]] -= flow
		load[n.basin[e.j]] += flow
	}
	return n.lift(ctx, p, huge.Clone(b), load, size, false)
}

// Noise returns the response to net loads between basins of the size that rounding
// could hide in b. Across a deep gap it can exceed the solution, and then bounds what
// is known of it. The result is nil if no component has more than one basin.
func (n *Neumann) Noise(ctx context.Context, b []float64) (*Potential, error) {
	if len(b) != len(n.basin) {
		panic(mat.ErrShape)
	}
	if n.failure != nil || n.basins == len(n.networks) {
		return nil, n.failure
	}
	load, size := n.basinLoads(b)
	return n.lift(ctx, n.newPotential(), huge.Make[float64](len(b)), load, size, true)
}

func (n *Neumann) newPotential() *Potential {
	return &Potential{Local: huge.Make[float64](len(n.basin)), Basin: n.basin, Offset: make([]float64, n.basins)}
}

// basinLoads returns each basin's Σb, by compensated summation, and Σ|b|.
func (n *Neumann) basinLoads(b []float64) (load, size []float64) {
	load, size = make([]float64, n.basins), make([]float64, n.basins)
	lost := make([]float64, n.basins)
	for i, k := range n.basin {
		sum := load[k] + b[i]
		taken := sum - load[k]
		lost[k] += load[k] - (sum - taken) + (b[i] - taken)
		load[k], size[k] = sum, size[k]+math.Abs(b[i])
	}
	for k := range load {
		load[k] += lost[k]
	}
	return load, size
}

// lift finds the offsets from the pins' loads, and then Local from the load b, which
// it overwrites. The offsets enter only through the entries across borders.
func (n *Neumann) lift(ctx context.Context, p *Potential, b, load, size []float64, noisy bool) (*Potential, error) {
	p.gaps = make([]gapRow, n.basins)
	for _, w := range n.networks {
		count := len(w.pins)
		energy, gaps := w.solve(load[w.first:], size[w.first:], noisy)
		p.Energy += energy
		for k := range count {
			p.gaps[w.first+k], p.Offset[w.first+k] = gapRow{w.first, gaps[k*count:][:count]}, gaps[k*count]
		}
	}
	for _, e := range n.borders {
		flow := e.value * p.Gap(n.basin[e.j], n.basin[e.i])
		b[e.i] -= flow
		b[e.j] += flow
	}
	var err error
	if p.Stats, _, err = n.system.solve(ctx, p.Local, b); err != nil {
		return nil, err
	}
	return p, nil
}
