package inverse

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
)

// condensed is a [blocks] matrix with the nodes inside each element eliminated.
// That work is done side by side, and once for any terms that are later added at the
// breaks.
type condensed struct {
	// fronts holds each element with its inner nodes first and its two ends last.
	fronts *blocks
	// breaks is what is left, on a timeline of degree 1.
	breaks *blocks
}

// condense returns nil unless b is positive definite inside each element.
func (b *blocks) condense() *condensed {
	c := &condensed{newBlocks(b.line, b.size), newBlocks(newTimeline(b.line.breaks, 1), b.size)}
	n, inner := b.size, c.inner()
	failures := par.Sum(b.line.elements(), 1, func(e, _ int) float64 {
		front := c.fronts.element(e)
		for i := range b.width {
			c.arrange(front[c.place(i)*b.width:], b.element(e)[i*b.width:])
		}
		if !dense.Eliminate(b.width, inner, front, b.width) {
			return 1
		}
		for i := range 2 * n {
			copy(c.breaks.element(e)[i*2*n:][:2*n], front[(inner+i)*b.width+inner:])
		}
		return 0
	})
	if failures > 0 {
		return nil
	}
	return c
}

// inner returns the number of unknowns inside an element.
func (c *condensed) inner() int { return c.fronts.width - 2*c.fronts.size }

// place returns where an element's unknown i stands in its front.
func (c *condensed) place(i int) int {
	switch n := c.fronts.size; {
	case i < n:
		return c.inner() + i
	case i < n+c.inner():
		return i - n
	}
	return i
}

// arrange copies an element's unknowns to dst in the order of its front.
func (c *condensed) arrange(dst, x []float64) {
	for i := 0; i < c.fronts.width; i += c.fronts.size {
		copy(dst[c.place(i):], x[i:][:c.fronts.size])
	}
}

// reduce returns the load on the breaks, and a function that extends the solution
// there to all the nodes.
func (c *condensed) reduce(load []float64) (atBreaks []float64, extend func(atBreaks []float64) []float64) {
	b, n, inner := c.fronts, c.fronts.size, c.inner()
	locals := slices.Collect(slices.Chunk(make([]float64, b.line.elements()*b.width), b.width))
	par.For(len(locals), 1, func(_, e, _ int) {
		copy(locals[e], load[e*(b.width-n)+n:][:inner])
		b.forward(e, inner, locals[e])
	})
	for first := 0; first < len(load); first += b.width - n {
		atBreaks = append(atBreaks, load[first:][:n]...)
	}
	for e, local := range locals {
		floats.Add(atBreaks[e*n:][:2*n], local[inner:])
	}
	return atBreaks, func(atBreaks []float64) []float64 {
		x := make([]float64, len(load))
		copy(x, atBreaks[:n])
		par.For(len(locals), 1, func(_, e, _ int) {
			copy(locals[e][inner:], atBreaks[e*n:])
			b.backward(e, inner, locals[e])
			copy(x[e*(b.width-n)+n:], locals[e][:inner])
			copy(x[(e+1)*(b.width-n):], locals[e][inner+n:])
		})
		return x
	}
}
