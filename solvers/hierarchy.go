package solvers

import (
	"context"
	"sync"
)

var coarsestRows = 3000

const (
	// springFraction of its diagonal entry is the stiffness that stands in for a pin.
	// A rigid pin would put a logarithmic dip into the lowest mode, which no coarse
	// level can show; a soft one leaves that mode constant. With a balanced load the
	// spring carries no force, so the solution is the same.
	springFraction = 1e-2
)

// A hierarchy is classical algebraic multigrid. Residuals are divided by their
// diagonal entries on every level, so all vectors have the scale of the solution,
// and single precision holds them however far the weight falls.
type hierarchy struct {
	system   *system
	diagonal []float64
	levels   []level

	bottom         factorisation
	bottomDiagonal []float64
	cycles         sync.Pool
}

type level struct {
	smoother              *smoother
	interpolate, restrict *transfer // from and to the next level
}

func newHierarchy(ctx context.Context, s *system, diagonal []float64) (*hierarchy, error) {
	h := &hierarchy{system: s, diagonal: diagonal}
	a := inBlocks(s.a)
	for top := true; top || a.rows > coarsestRows; top = false {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		var l level
		var role []int32
		var rows int
		if given := s.options.Coarse; top && given != nil && given.Cols < given.Rows {
			l.interpolate, rows = transferOf(given), given.Cols
		} else {
			cut := split(a, diagonal)
			l.interpolate, role, rows = cut.interpolation(), cut.role, cut.coarse
		}
		if 10*rows > 9*a.rows && !top {
			break
		}
		both(func() { l.restrict = l.interpolate.transpose(rows) },
			func() { l.smoother = newSmoother(a, diagonal, role) })
		coarse, coarseDiagonal := galerkin(l.restrict, a, l.interpolate)
		if top {
			for _, i := range s.pins {
				coarse.addSpring(coarseDiagonal, springFraction*diagonal[i], l.interpolate.row(i))
			}
		}
		scaleRestriction(l.restrict, coarseDiagonal, diagonal)
		h.levels, a, diagonal = append(h.levels, l), coarse, coarseDiagonal
	}
	return h, h.factorBottom(ctx, a, diagonal)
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
	h.bottomDiagonal = diagonal
	return h.bottom.factor(ctx, m, empty)
}

// A cycle holds the vectors of each level, the coarsest included.
type cycle struct {
	*hierarchy
	x, r     [][]float32
	residual []float32
	last     []float64
}

func (h *hierarchy) getCycle() *cycle {
	if c, ok := h.cycles.Get().(*cycle); ok {
		return c
	}
	c := &cycle{hierarchy: h, residual: make([]float32, len(h.diagonal)), last: make([]float64, len(h.bottomDiagonal))}
	for _, l := range h.levels {
		c.x, c.r = append(c.x, make([]float32, l.interpolate.rows)), append(c.r, make([]float32, l.interpolate.rows))
	}
	c.x, c.r = append(c.x, make([]float32, len(c.last))), append(c.r, make([]float32, len(c.last)))
	return c
}

// run sets x[depth] to about A⁻¹D·r[depth], by a symmetric V-cycle.
func (c *cycle) run(depth int) {
	x, r := c.x[depth], c.r[depth]
	if depth == len(c.levels) {
		for i, v := range r {
			c.last[i] = float64(v) * c.bottomDiagonal[i]
		}
		c.bottom.solve(c.last, c.last)
		for i, v := range c.last {
			x[i] = float32(v)
		}
		return
	}
	l := c.levels[depth]
	l.smoother.forward(x, c.residual, r)
	clear(c.r[depth+1])
	l.restrict.addTo(c.r[depth+1], c.residual)
	c.run(depth + 1)
	l.interpolate.addTo(x, c.x[depth+1])
	l.smoother.backward(x, r)
}
