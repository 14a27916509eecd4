package pde

import (
	"math"
	"reflect"
	"slices"
	"sync"

	"github.com/fempde/fempde/internal/formula"
)

// compiled is what stands behind a [Func] or a [VectorFunc] that comes from formulas.
type compiled struct {
	coordinates []string
	exprs       []formula.Expr
	program     func() *formula.Program
	enclosure   func() *formula.Enclosure
	// means names the formulas' other variables, and values holds theirs. Once those are given, numeric returns the formulas with numbers in their place.
	means   []string
	values  []float64
	numeric func() *compiled
}

// timeName is what formulas call the time.
const timeName = "t"

func newCompiled(coordinates []string, exprs []formula.Expr) *compiled {
	var means []string
	for _, e := range exprs {
		for _, name := range e.Variables() {
			if name != timeName && !slices.Contains(coordinates, name) && !slices.Contains(means, name) {
				means = append(means, name)
			}
		}
	}
	return &compiled{coordinates: coordinates, exprs: exprs, means: means, values: slices.Repeat([]float64{math.NaN()}, len(means)),
		program: sync.OnceValue(func() *formula.Program {
			program, err := formula.Compile(coordinates, append([]string{timeName}, means...), exprs...)
			if err != nil {
				panic(err)
			}
			return program
		}),
		enclosure: sync.OnceValue(func() *formula.Enclosure { return exprs[0].Enclose(append(slices.Clone(coordinates), timeName)...) }),
	}
}

// given returns the formulas with values for the first of some means. They share the program.
func (c *compiled) given(means Means, values []float64) *compiled {
	bound := *c
	bound.values = slices.Clone(c.values)
	for k, name := range c.means {
		if j := means[:len(values)].index(name); j >= 0 {
			bound.values[k] = values[j]
		}
	}
	bound.numeric = sync.OnceValue(func() *compiled {
		exprs := slices.Clone(c.exprs)
		for i := range exprs {
			for k, name := range c.means {
				exprs[i] = exprs[i].Substitute(name, exprs[i].Scope().Number(bound.values[k]))
			}
		}
		return newCompiled(c.coordinates, exprs)
	})
	return &bound
}

// Compile returns the function of a formula in the coordinates and t. It is for fempde's own
// packages; others use [Formula].
func Compile(coordinates []string, e formula.Expr) Func {
	return newCompiled(coordinates, []formula.Expr{e}).scalar
}

// CompileVector is [Compile] for several components, which share their common parts.
func CompileVector(coordinates []string, components ...formula.Expr) VectorFunc {
	return newCompiled(coordinates, components).vector
}

// Enclosure returns the bounds of a formula, whose variables are its coordinates and then
// t, with the number of those coordinates. It is nil for any other function, and is for
// fempde's own packages; others use [Func.Bounds].
func (f Func) Enclosure() (*formula.Enclosure, int) {
	if c := f.compiled(); c != nil && c.means == nil {
		return c.enclosure(), len(c.coordinates)
	}
	return nil, 0
}

func (c *compiled) scalar(out []float64, x Points, t float64) { c.vector([][]float64{out}, x, t) }

func (c *compiled) vector(out [][]float64, x Points, t float64) {
	if len(x) > 0 && &x[0] == &inquiry.points[0] {
		if inquiry.answer = c; c.numeric != nil {
			inquiry.answer = c.numeric()
		}
	} else if c.means == nil {
		c.program().Eval(out, x, t)
	} else {
		c.program().Eval(out, x, append([]float64{t}, c.values...)...)
	}
}

// Func is a function type so that any Go function is one, and so has no room for a formula.
// But the two methods above are known by their code, and tell their receiver when they are
// called with these points.
var inquiry struct {
	sync.Mutex
	points [1][]float64
	answer *compiled
}

// inquire returns the receiver of a function that has the same code as method, or nil.
func inquire[F Func | VectorFunc](f, method F, call func(x Points)) *compiled {
	if reflect.ValueOf(f).Pointer() != reflect.ValueOf(method).Pointer() {
		return nil
	}
	inquiry.Lock()
	defer inquiry.Unlock()
	call(inquiry.points[:])
	return inquiry.answer
}

func (f Func) compiled() *compiled {
	return inquire(f, (*compiled)(nil).scalar, func(x Points) { f(nil, x, 0) })
}

func (f VectorFunc) compiled() *compiled {
	return inquire(f, (*compiled)(nil).vector, func(x Points) { f(nil, x, 0) })
}

// together returns the formulas of some functions in one scope, and their coordinates. It
// returns nil unless all are formulas in as many coordinates.
func together(functions ...Func) (exprs []formula.Expr, coordinates []string) {
	var all []*compiled
	var means []string
	for _, f := range functions {
		c := f.compiled()
		if c == nil || all != nil && len(c.coordinates) != len(all[0].coordinates) {
			return nil, nil
		}
		all, means = append(all, c), append(means, c.means...)
	}
	if all == nil {
		return nil, nil
	}
	coordinates, scope := all[0].coordinates, all[0].exprs[0].Scope()
	if slices.ContainsFunc(all, func(c *compiled) bool { return c.means != nil && c.exprs[0].Scope() != scope }) {
		scope = formula.NewScope(slices.Concat(coordinates, []string{timeName}, slices.Compact(slices.Sorted(slices.Values(means))))...)
	}
	for _, c := range all {
		others := append([]string{timeName}, c.means...)
		exprs = append(exprs, c.exprs[0].In(scope, slices.Concat(c.coordinates, others), slices.Concat(coordinates, others)))
	}
	return exprs, coordinates
}
