package solvers

import (
	"context"
	"errors"
	"sync"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/par"
)

const (
	// coarsestRows is the size at which elimination takes over.
	coarsestRows = 3000
	// springFraction of its diagonal entry is the stiffness that stands in for a pin.
	// A rigid pin would put a logarithmic dip into the lowest mode, which no coarse
	// level can show; a soft one leaves that mode constant. With a balanced load the
	// spring carries no force, so the solution is the same.
	springFraction = 1e-2
)

// A hierarchy is classical algebraic multigrid, whose first interpolation may be given.
type hierarchy struct {
	system  *system
	springs []float64 // of the system's pins
	levels  []*level

	bottom     factorisation
	bottomRows int
	cycles     sync.Pool
}

// A coarsener builds levels, and reuses its storage from one to the next.
type coarsener struct {
	splitting
	restrict termRows
	scratch  []rowScratch
}

// coarsen returns a's level, and the next matrix with its diagonal. The
// interpolation is found from a unless one is given.
func (c *coarsener) coarsen(a *blockCSR, diagonal []float64, given *CSR) (*level, *blockCSR, []float64) {
	l := &level{a: a}
	var rows int
	var role []int32
	if given != nil {
		l.interpolate, rows = transferOf(given), given.Cols
	} else {
		c.split(a, diagonal)
		l.interpolate, rows, role = c.interpolation(c.scratch), c.coarse, c.role
	}
	var touches contacts
	both(func() { l.interpolate.transposeInto(&c.restrict, rows) },
		func() { touches = l.planSweeps(diagonal, role) })
	l.colourBlocks(touches, &c.restrict)
	coarse, coarseDiagonal := galerkin(&c.restrict, a, diagonal, l.interpolate, c.scratch)
	return l, coarse, coarseDiagonal
}

// newHierarchy takes the diagonal as its own. It waits for pinned before it reads the pins, and gives up if that is false.
func newHierarchy(ctx context.Context, s *system, diagonal []float64, pinned func() bool) (*hierarchy, error) {
	h, c := &hierarchy{system: s}, &coarsener{scratch: make([]rowScratch, par.Workers())}
	given := s.options.Coarse
	if given != nil && given.Cols >= given.Rows {
		given = nil
	}
	l, a, below := c.coarsen(inBlocks(s.a), diagonal, given)
	if given != nil && stretched(a, below) {
		l, a, below = c.coarsen(l.a, diagonal, nil)
	}
	if !pinned() {
		return nil, errors.ErrUnsupported
	}
	for _, i := range s.pins {
		h.springs = append(h.springs, springFraction*diagonal[i])
		a.addSpring(below, springFraction*diagonal[i], l.interpolate.row(i))
	}
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		l.inverse, diagonal = invert(diagonal), below
		h.levels = append(h.levels, l)
		if a.rows <= coarsestRows || 10*a.rows > 9*l.a.rows {
			if err := h.factorBottom(ctx, a, diagonal); err != nil {
				return nil, err
			}
			return h, nil
		}
		l, a, below = c.coarsen(a, diagonal, nil)
	}
}

// stretched reports whether a matrix of degree 1 comes from many long, thin cells,
// which couple a vertex to just two others. Higher degrees then have errors that are
// smooth across the cells but not along them, and only algebraic coarsening finds those.
func stretched(a *blockCSR, diagonal []float64) bool {
	const stride, weak = 7, 0.02 // weak is the coupling along cells five times as long as wide
	thin := 0
	for i := 0; i < a.rows; i += stride {
		cols, vals := a.row(int32(i))
		links := 0
		for k, j := range cols {
			if -vals[k] > weak*min(diagonal[i], diagonal[j]) {
				links++
			}
		}
		if links == 2 {
			thin += stride
		}
	}
	return 10*thin > a.rows
}

// invert inverts a diagonal in place. An empty row's unknown will stay zero.
func invert(diagonal []float64) []float64 {
	for i, d := range diagonal {
		if d != 0 {
			diagonal[i] = 1 / d
		}
	}
	return diagonal
}

// factorBottom factors the coarsest matrix, made exactly symmetric.
func (h *hierarchy) factorBottom(ctx context.Context, a *blockCSR, diagonal []float64) (err error) {
	b := NewBuilder(a.rows, a.rows)
	var empty []int32
	for i, d := range diagonal {
		if b.Add(i, i, d); d == 0 {
			empty = append(empty, int32(i))
		}
		cols, vals := a.row(int32(i))
		for k, j := range cols {
			if int(j) > i {
				b.Add(i, int(j), vals[k])
				b.Add(int(j), i, vals[k])
			}
		}
	}
	m := b.CSR()
	if h.bottom, err = newFactorisation(m, Options{}, true); err != nil {
		return err
	}
	h.bottomRows = a.rows
	return h.bottom.factor(ctx, m, empty)
}

// A cycle holds the correction and the residual of each level below the top.
type cycle struct {
	*hierarchy
	x, r [][]float64
}

func (h *hierarchy) getCycle() *cycle {
	if c, ok := h.cycles.Get().(*cycle); ok {
		return c
	}
	c := &cycle{hierarchy: h}
	for _, l := range h.levels[1:] {
		c.x, c.r = append(c.x, huge.Make[float64](l.a.rows)), append(c.r, huge.Make[float64](l.a.rows))
	}
	c.x, c.r = append(c.x, huge.Make[float64](h.bottomRows)), append(c.r, huge.Make[float64](h.bottomRows))
	return c
}

// run sets x to about A⁻¹r on one level, by a symmetric V-cycle.
func (c *cycle) run(depth int, x, r []float64) {
	if depth == len(c.levels) {
		c.bottom.solve(x, r)
		return
	}
	l := c.levels[depth]
	l.forward(x, r)
	l.restrictResidual(c.r[depth], x, r)
	c.run(depth+1, c.x[depth], c.r[depth])
	l.interpolate.addTo(x, c.x[depth])
	l.backward(x, r)
}

func (h *hierarchy) precondition(dst, r []float64) {
	c := h.getCycle()
	c.run(0, dst, r)
	h.cycles.Put(c)
}
