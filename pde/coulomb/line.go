package coulomb

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// line is the log-gas with a density that is constant on each cell. The energy of
// such a measure is known exactly, so this is Galerkin's method for the obstacle
// problem, with the two half-planes eliminated.
type line struct {
	sites
	// breaks are the nodes on walls, rims and seams.
	nodes, breaks []float64
	cells         []segment
	// fineness is the size of a cell in the middle of a cut, over the cut's length.
	fineness float64
	// remeshes counts the meshes in a row that were found too coarse.
	remeshes int

	kernel            matrix
	support, factored []bool
	// uniform holds the masses on the factored support whose potential is 1.
	uniform []float64
	// pairs holds, for each pair term, the means of 2k between cells.
	pairs [][]float64
}

var errLineLimit = &pde.ToleranceError{Limit: "the mesh of the line is at its limit: ask for a looser tolerance"}

func newLine(g *gas, sizes sizing, fineness float64, previous *line) (*line, error) {
	nodes := sizes.nodes()
	n := len(nodes) - 1
	if n > maxDense {
		return nil, errLineLimit
	}
	if err := checkMemory(g.lineBytes(float64(n))); err != nil {
		return nil, err
	}
	l := &line{sites: sites{gas: g}, nodes: nodes, breaks: sizes.breaks, fineness: fineness, support: make([]bool, n)}
	open := make([]bool, n)
	for c := range n {
		cell := segment{complex(nodes[c], 0), complex(nodes[c+1], 0)}
		l.cells, l.at, l.width = append(l.cells, cell), append(l.at, cell.middle()), append(l.width, nodes[c+1]-nodes[c])
	}
	zones := g.zonesAt(l.at...)
	for c, z := range zones {
		open[c] = g.open(z)
	}
	var before discretisation
	if previous != nil {
		before, l.frozen = previous, previous.frozen
		for c, z := range l.at {
			old := cellOf(previous.nodes, real(z))
			l.support[c] = old >= 0 && previous.support[old]
		}
	}
	if err := l.fill(open, l.cellMeans, func(t *term, c int) float64 { return t.indicator(zones[c]) }, before); err != nil {
		return nil, err
	}
	l.kernel.reset(l.cells)
	l.pairs = make([][]float64, len(g.terms))
	for i, t := range g.terms {
		if t.isPair() {
			l.pairs[i] = l.pairMeans(evenPart(t.Pair.Value))
		}
	}
	return l, nil
}

// lineBytes is about the memory of a line of n cells: a square table for the kernel, for its
// factor and for each pair term.
func (g *gas) lineBytes(n float64) float64 {
	tables := 2.0
	for _, t := range g.terms {
		if t.isPair() {
			tables++
		}
	}
	return 8 * tables * n * n
}

// cellOf returns the cell between the nodes that holds x, or −1.
func cellOf(nodes []float64, x float64) int {
	if !(x >= nodes[0] && x <= nodes[len(nodes)-1]) {
		return -1
	}
	after, _ := slices.BinarySearch(nodes, x)
	return max(after-1, 0)
}

func (l *line) cellMeans(f pde.Func, _ float64) []float64 {
	return l.means(f, l.cells, max(roundOff, l.precision()))
}

// pairMeans returns the means of 2k between cells, by two Gauss points on each. Within
// one cell, the difference is integrated on one side of the kink at zero.
func (l *line) pairMeans(k pde.Func) []float64 {
	n := len(l.cells)
	table := make([]float64, n*n)
	par.For(n, 16, func(_, lo, hi int) {
		x, values := pde.NewPoints(1, 4*n), make([]float64, 4*n)
		for i := lo; i < hi; i++ {
			for j := i + 1; j < n; j++ {
				d, a, b := real(l.at[j]-l.at[i]), l.width[i]/math.Sqrt(12), l.width[j]/math.Sqrt(12)
				copy(x[0][4*j:], []float64{d + a + b, d + a - b, d - a + b, d - a - b})
			}
			for q, t := range gaussPoints {
				x[0][4*i+q] = t * l.width[i]
			}
			k(values[4*i:], x.Slice(4*i, 4*n), 0)
			for q, t := range gaussPoints {
				table[i*n+i] += 4 * (1 - t) * gaussWeights[q] * values[4*i+q]
			}
			for j := i + 1; j < n; j++ {
				mean := (values[4*j] + values[4*j+1] + values[4*j+2] + values[4*j+3]) / 2
				table[i*n+j], table[j*n+i] = mean, mean
			}
		}
	})
	return table
}

func (l *line) convolve(i int, mass []float64) []float64 {
	out := make([]float64, len(mass))
	for c := range out {
		out[c] = floats.Dot(l.pairs[i][c*len(mass):][:len(mass)], mass)
	}
	return out
}

func (l *line) pairSlope(i int) Function {
	return Function{Value: l.charged().slope(l.terms[i].Pair.Value)}
}

// balance returns the masses on the support, of the given total, under which 2Km + f
// is constant there, and that constant.
func (l *line) balance(f []float64, total float64) (mass []float64, constant float64, err error) {
	if !slices.Equal(l.factored, l.support) {
		if err := l.kernel.restrict(l.support); err != nil {
			return nil, 0, err
		}
		l.factored, l.uniform = slices.Clone(l.support), l.kernel.solve(slices.Repeat([]float64{1}, len(f)))
	}
	offset, load := f[l.kernel.kept[0]], slices.Clone(f)
	floats.AddConst(-offset, load)
	mass = l.kernel.solve(load)
	constant = (total + floats.Sum(mass)) / floats.Sum(l.uniform)
	floats.Scale(-1, mass)
	floats.AddScaled(mass, constant, l.uniform)
	return mass, constant + offset, nil
}

func (l *line) respond(change []float64) ([]float64, error) {
	mass, _, err := l.balance(change, 0)
	return mass, err
}

var errSupportCycles = errors.New("the search for the support does not end")

// minimise finds the support by the primal–dual active set. K is no M-matrix, so if
// that has not ended soon, cells join only once no mass is negative.
func (l *line) minimise(f []float64) error {
	const eager, most = 30, 400
	for c, v := range f {
		l.support[c] = l.support[c] && scalar.Finite(v)
	}
	if !slices.Contains(l.support, true) {
		l.support[floats.MinIdx(f)] = true
	}
	l.gap = make([]float64, len(f))
	for step := 0; step < most && l.ctx.Err() == nil; step++ {
		mass, constant, err := l.balance(f, 1)
		if err != nil {
			return err
		}
		l.mass, l.robin = mass, constant-2*l.kernel.logLength
		join, moved := step < eager || floats.Min(mass) >= -1e-14, false
		copy(l.gap, f)
		floats.AddConst(-constant, l.gap)
		l.kernel.addProduct(l.gap, mass)
		for c, held := range l.support {
			if held && mass[c] < -1e-14 || !held && join && l.gap[c] < -1e-13*(10+math.Abs(constant)) {
				l.support[c], moved = !held, true
			}
		}
		if !moved {
			for c, m := range mass {
				mass[c] = max(m, 0)
			}
			return nil
		}
	}
	return cmp.Or(l.ctx.Err(), errSupportCycles)
}

// gapAt takes each point as a segment too short to matter.
func (l *line) gapAt(zs []point) []float64 {
	gaps := l.values(fieldOf(l).value, zs)
	for i, z := range zs {
		gaps[i] -= l.robin
		for c, m := range l.mass {
			if hair := complex(1e-6*(l.width[c]+norm(z-l.at[c])), 0); m > 0 {
				gaps[i] -= 2 * m * meanLog(segment{z - hair, z + hair}, l.cells[c])
			}
		}
	}
	return gaps
}

func (l *line) measure() measure {
	return &profile{breaks: l.breaks, nodes: l.nodes, mass: l.mass, window: max(4, 1.3/math.Cbrt(l.fineness))}
}

func (l *line) read() (*reading, error) {
	r, err := readSites(l, l.gapAt, l.cellMeans)
	if err != nil {
		return nil, err
	}
	r.gain, r.safetyFactor = 10, 0.5
	widest := 0.0
	for c, m := range l.mass {
		if m > 0 {
			widest = max(widest, l.width[c])
		}
		if r.peak = max(r.peak, m/l.width[c]); m > 1e-4 && l.width[c] < 1e3*l.hair(l.at[c]) {
			r.errorBound += m // round-off keeps such a cell from being refined
		}
	}
	r.errorBound += l.details.pairError(l.terms, r, widest)
	if slices.ContainsFunc(l.details.wells, func(w well) bool {
		c := cellOf(l.nodes, real(w.at+w.floor))
		return c >= 0 && l.mass[c] > 0
	}) {
		r.errorBound += 3 * lightest * lightest * l.Target() // that of the heaviest few cells at a detail that are not refined
	}
	return r, nil
}

func (l *line) finer() (level, error) {
	next, err := newLine(l.gas, l.sizing(l.fineness/2, nil), l.fineness/2, l)
	if err != nil {
		return nil, err
	}
	return meet(next, l.precision(), false)
}
