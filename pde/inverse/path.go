package inverse

import (
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
)

// family is an affine space of log-densities: a [basis] or an [ambient] space.
type family interface {
	// size is the number of coefficients.
	size() int
	// tabulate returns the family at the points of a cloud.
	tabulate(c *cloud) table
	// logDensity sets h, and score unless it is nil, at any points of the domain.
	logDensity(h []float64, score [][]float64, a []float64, x pde.Points)
	// direction is logDensity without the offset.
	direction(out []float64, a []float64, x pde.Points)
	// norms returns the terms of the objective that are quadratic.
	norms() *norms
}

// sampling is the linear map from coefficients to values at some points.
type sampling interface {
	Add(dst, a []float64)
	AddTransposed(load, weights []float64)
}

// table is a family at some points.
type table struct {
	sampling
	offset []float64
	// size is the number of coefficients.
	size int
}

func (t table) logDensity(a []float64) []float64 {
	h := slices.Clone(t.offset)
	t.Add(h, a)
	return h
}

func (t table) direction(a []float64) []float64 {
	values := make([]float64, len(t.offset))
	t.Add(values, a)
	return values
}

// project turns weights on the points into a linear function of the coefficients.
func (t table) project(weights []float64) []float64 {
	load := make([]float64, t.size)
	t.AddTransposed(load, weights)
	return load
}

// path is a family's coefficients at the nodes of a timeline, node after node.
type path struct {
	family family
	line   timeline
	values []float64
}

// resting returns the path that stays at a.
func resting(f family, line timeline, a []float64) path {
	return path{f, line, slices.Repeat(a, line.nodes())}
}

func (p path) node(i int) []float64 { return p.values[i*p.family.size():][:p.family.size()] }

// frame returns the coefficients at a break.
func (p path) frame(t float64) []float64 { return p.node(p.line.node(t)) }

func (p path) read(s timePoint) (a, rate []float64) { return s.read(p.values, p.family.size()) }

// at returns the coefficients and their rate at time t. At a break, where the
// rate jumps, it is the mean of both sides.
func (p path) at(t float64) (a, rate []float64) {
	s := p.line.at(t)
	a, rate = p.read(s)
	if s.element > 0 && t == p.line.breaks[s.element] {
		_, before := p.read(p.line.timePoint(s.element-1, 1))
		floats.Add(rate, before)
		floats.Scale(0.5, rate)
	}
	return a, rate
}

// on interpolates the path on another timeline.
func (p path) on(line timeline) path {
	q := path{p.family, line, slices.Clone(p.node(0))}
	for e := range line.elements() {
		for _, u := range line.basis.Nodes[1:] {
			a, _ := p.read(p.line.at(line.breaks[e] + u*line.length(e)))
			q.values = append(q.values, a...)
		}
	}
	return q
}

// plus returns the path moved by a multiple of a step.
func (p path) plus(factor float64, step []float64) path {
	return path{p.family, p.line, floats.AddScaledTo(make([]float64, len(step)), p.values, factor, step)}
}

// mapped returns the path in another family, to which f takes the coefficients.
func (p path) mapped(to family, f func(a []float64) []float64) path {
	q := path{family: to, line: p.line}
	for i := range p.line.nodes() {
		q.values = append(q.values, f(p.node(i))...)
	}
	return q
}

// remembered returns p.at with a memory of the latest few times, for callers
// that ask at one time again and again.
func (p path) remembered() func(t float64) (a, rate []float64) {
	const capacity = 16
	var lock sync.Mutex
	known := map[float64][2][]float64{}
	return func(t float64) (a, rate []float64) {
		lock.Lock()
		defer lock.Unlock()
		if both, ok := known[t]; ok {
			return both[0], both[1]
		}
		if len(known) == capacity {
			clear(known)
		}
		a, rate = p.at(t)
		known[t] = [2][]float64{a, rate}
		return a, rate
	}
}
