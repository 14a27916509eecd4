package coulomb

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/pde"
)

// cubature is the state of one adaptive integration.
type cubature struct {
	integrand
	// triangles are those still open, with n parts each, and totals the sums over the closed ones.
	triangles     []triangle
	parts, totals []integral
	// budget is the error that each component may have, and limit that which a triangle
	// may have in this round without being quartered.
	budget, limit []float64
	// rough holds, for each component, the triangles that are set aside, and roughSize their integral.
	rough     [][]triangle
	roughSize []float64
	// peaks are the parents of this round on which component 0 has a singular point. They
	// are quartered on, whatever else crosses them.
	peaks    []int
	singular bool
}

const (
	maxRounds    = 80
	maxTriangles = 1 << 19
	// pointLike is the most triangles that resist at singular points.
	pointLike = 64
	// setAside, as the size of a triangle's integral, says that an ancestor is integrated otherwise.
	setAside = -1e-300
)

// integrate returns the integrals over the triangles, and whether component 0 is
// singular. Triangles are quartered while that pays as it does for a smooth function, or
// while those that resist are few, as at a singular point. The rest lie along a singular
// curve. If that is not one of their sides, they go to [fem.Integrate].
func (g *gas) integrate(triangles []triangle, in integrand) (totals []integral, singular bool, err error) {
	n := in.n
	c := &cubature{
		integrand: in, triangles: triangles, parts: in.rules(triangles), totals: make([]integral, n),
		limit: make([]float64, n), rough: make([][]triangle, n), roughSize: make([]float64, n),
	}
	for k, total := range accumulate(make([]integral, n), c.parts) {
		c.budget = append(c.budget, max(in.allowed(k, total.Size), 1e-14*total.Size))
	}
	crossed := c.setAsideCrossed()
	for round := 0; len(c.triangles) > 0 && g.ctx.Err() == nil; round++ {
		c.quarter(round)
	}
	for k, rough := range c.rough {
		if len(rough)+len(crossed[k]) == 0 {
			continue
		}
		component := func(values []float64, x pde.Points, t float64) {
			out := make([][]float64, n)
			out[k] = values
			in.f(out, x, t)
		}
		cut := crossed[k]
		for i, part := range edgewise(rough, component) {
			if part.Error <= c.budget[k]/float64(2*len(rough)) {
				accumulate(c.totals[k:k+1], []integral{part})
			} else {
				cut = append(cut, rough[i])
			}
		}
		if len(cut) == 0 {
			continue
		}
		rest, err := g.integrateOver(soup(cut), min(1e-3, c.budget[k]/2/c.roughSize[k]), component, in.seams[k]...)
		if err != nil {
			return nil, false, err
		}
		accumulate(c.totals[k:k+1], []integral{rest})
	}
	return c.totals, c.singular, g.ctx.Err()
}

// setAsideCrossed returns, for each component, the triangles that its seams meet. Quartering could miss a sliver of those.
func (c *cubature) setAsideCrossed() [][]triangle {
	crossed := make([][]triangle, c.n)
	par.For(c.n, 1, func(_, k, _ int) {
		for i, t := range c.triangles {
			square := quad.Spacing{At: func(u, s float64) [2]float64 { return coordinates(t.at(u*(1-s), s)) }}
			if _, met := square.WithChords(c.seams[k]); met {
				part := &c.parts[i*c.n+k]
				crossed[k], c.roughSize[k], *part = append(crossed[k], t), c.roughSize[k]+part.Size, integral{Size: setAside}
			}
		}
	})
	return crossed
}

// quarter closes the triangles that are good enough, and opens the quarters of the rest.
func (c *cubature) quarter(round int) {
	n := c.n
	for k, sum := range accumulate(slices.Clone(c.totals), c.parts) {
		if c.limit[k] = math.Inf(1); sum.Error > c.budget[k] && round < maxRounds && len(c.triangles) < maxTriangles {
			c.limit[k] = c.budget[k] / float64(len(c.triangles)*(round+2))
		}
	}
	var parents []int
	var children []triangle
	for i, t := range c.triangles {
		split := false
		for k, part := range c.parts[i*n:][:n] {
			split = split || part.Error > c.limit[k]
		}
		if quarters := t.quarters(); split && t.diameter() > 1e-13*norm(t[0]) {
			parents, children = append(parents, i), append(children, quarters[:]...)
		} else {
			accumulate(c.totals, c.parts[i*n:][:n])
		}
	}
	parts := c.rules(children)
	for k := range n {
		c.review(k, round, parents, parts)
	}
	c.triangles, c.parts = children, parts
}

// review compares component k on the quarters with that on their parents, and sets aside
// those along a curve. If quartering meets only the noise of round-off, it gives up.
func (c *cubature) review(k, round int, parents []int, parts []integral) {
	family := func(i, child int) *integral { return &parts[(4*i+child)*c.n+k] }
	putAside := func(i int) {
		for child := range 4 {
			*family(i, child) = integral{Size: setAside}
		}
	}
	var stubborn []int
	noisy := 0
	for i, at := range parents {
		parent, sum, least := c.parts[at*c.n+k], integral{}, math.Inf(1)
		if parent.Size == setAside {
			putAside(i)
			continue
		}
		for child := range 4 {
			part := family(i, child)
			sum.Value, sum.Error, least = sum.Value+part.Value, sum.Error+part.Error, min(least, part.Error)
		}
		// The quarters must not claim much more than the split has shown.
		for child, change := 0, math.Abs(parent.Value-sum.Value); child < 4 && sum.Error < change/2; child++ {
			family(i, child).Error += change / 8
		}
		if sum.Error > c.limit[k] && !(sum.Error < parent.Error/12) && (c.grain == 0 || c.triangles[at].diameter() < c.grain) {
			if stubborn = append(stubborn, i); least > 1e-3*sum.Error && sum.Error < 1e-4*parent.Size {
				noisy++
			}
		}
	}
	c.singular = c.singular || k == 0 && round > 2 && len(stubborn) > 0
	if k == 0 {
		c.peaks = stubborn[:min(len(stubborn), pointLike)]
	}
	switch {
	case len(stubborn) <= pointLike || round == 0:
	case 10*noisy > 8*len(stubborn):
		c.budget[k] = math.Inf(1)
	default:
		for _, i := range stubborn {
			if k > 0 && slices.Contains(c.peaks, i) {
				continue
			}
			c.rough[k], c.roughSize[k] = append(c.rough[k], c.triangles[parents[i]]), c.roughSize[k]+c.parts[parents[i]*c.n+k].Size
			putAside(i)
		}
	}
}
