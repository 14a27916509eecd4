package pde

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/internal/taylor"
)

// TimeAxis stands for t where a method takes the number of a coordinate.
const TimeAxis = -1

// Formula returns the function that a formula states, as in a problem file. It may use the
// named coordinates, one for each of the domain's, and t. Write a density as "log(…)",
// which does not underflow.
func Formula(text string, coordinates ...string) (Func, error) {
	return FormulaWithMeans(text, nil, coordinates...)
}

func checkCoordinates(coordinates []string) error {
	if len(coordinates) == 0 || len(coordinates) > taylor.MaxAxes || slices.Contains(coordinates, timeName) {
		return Refuse("", "a formula needs the names of 1 to %d coordinates other than t", taylor.MaxAxes)
	}
	return nil
}

// MustFormula is [Formula] for a text that is known to be right. It panics on any other.
func MustFormula(text string, coordinates ...string) Func {
	f, err := Formula(text, coordinates...)
	if err != nil {
		panic(fmt.Sprintf("pde: %v", err))
	}
	return f
}

// IsFormula reports whether f comes from a formula.
func (f Func) IsFormula() bool { return f.compiled() != nil }

func (c *compiled) name(axis int) string {
	if axis == TimeAxis {
		return timeName
	}
	return c.coordinates[axis]
}

// Uses reports whether f may depend on a coordinate, or on [TimeAxis]. It is false for a
// nil function, and true for any other that is no formula.
func (f Func) Uses(axis int) bool {
	if c := f.compiled(); c != nil {
		return axis < len(c.coordinates) && c.exprs[0].Uses(c.name(axis))
	}
	return f != nil
}

// derived returns a function that is made from f's formula, or nil if it has none.
func (f Func) derived(from func(c *compiled, e formula.Expr) formula.Expr) Func {
	if c := f.compiled(); c != nil {
		return Compile(c.coordinates, from(c, c.exprs[0]))
	}
	return nil
}

// Derivative returns the exact derivative along a coordinate or [TimeAxis], or nil if f is no formula.
func (f Func) Derivative(axis int) Func {
	return f.derived(func(c *compiled, e formula.Expr) formula.Expr { return e.Derivative(c.name(axis)) })
}

// Gradient returns the exact gradient, or nil if f is no formula.
func (f Func) Gradient() VectorFunc {
	c := f.compiled()
	if c == nil {
		return nil
	}
	slopes := make([]formula.Expr, len(c.coordinates))
	for k, name := range c.coordinates {
		slopes[k] = c.exprs[0].Derivative(name)
	}
	return CompileVector(c.coordinates, slopes...)
}

// Rounding returns the size of the largest number that is rounded on the way to f, times
// its effect on f. So f has a noise of about 2⁻⁵² times that. It is nil if f is no formula.
func (f Func) Rounding() Func {
	return f.derived(func(c *compiled, e formula.Expr) formula.Expr { return e.Bulk(c.coordinates...) })
}

// IsIndicator reports whether f is a formula that is built from comparisons so that it is always 0 or 1.
func (f Func) IsIndicator() bool {
	c := f.compiled()
	return c != nil && c.exprs[0].IsIndicator()
}

// Switches returns formulas whose zeros hold the kinks and jumps that abs, sign, min, max
// and comparisons give to f, outside any sum over data. Those that others are built on come first.
func (f Func) Switches() (switches []Func) {
	if c := f.compiled(); c != nil {
		for _, e := range c.exprs[0].Seams() {
			switches = append(switches, Compile(c.coordinates, e))
		}
	}
	return switches
}

// Switches returns the [Func.Switches] of several functions, each once.
func Switches(functions ...Func) []Func { return partsOf(functions, formula.Expr.Seams) }

// SwitchesAt returns the [Switches] in space of several functions, at one time.
func SwitchesAt(t float64, functions ...Func) (switches []func(out []float64, x [][]float64)) {
	for _, f := range Switches(functions...) {
		if f.Uses(0) || f.Uses(1) {
			switches = append(switches, func(out []float64, x [][]float64) { f(out, x, t) })
		}
	}
	return switches
}

// Arguments returns, each once, the formulas in space along whose zeros some functions may have a thin
// ridge, barrier or front: the factors of what their powers, elementary functions and switches are applied to.
// Those that others are built on come first.
func Arguments(functions ...Func) []Func {
	return slices.DeleteFunc(partsOf(functions, formula.Expr.Arguments), func(f Func) bool { return !f.Uses(0) && !f.Uses(1) })
}

func partsOf(functions []Func, of func(formula.Expr) []formula.Expr) (parts []Func) {
	seen := map[formula.Expr]bool{}
	for _, f := range functions {
		if c := f.compiled(); c != nil {
			for _, e := range of(c.exprs[0]) {
				if !seen[e] {
					seen[e], parts = true, append(parts, Compile(c.coordinates, e))
				}
			}
		}
	}
	return parts
}

// Stripped returns a formula without the constants that are last added to it, or that multiply it.
func (f Func) Stripped() Func {
	return f.derived(func(_ *compiled, e formula.Expr) formula.Expr { return e.Stripped() })
}

// Lifted returns f as a formula with one more coordinate for each of some others, which stands
// for that formula wherever it is a part of f. It is nil unless all are formulas.
func (f Func) Lifted(parts ...Func) Func {
	exprs, coordinates := together(append([]Func{f}, parts...)...)
	if exprs == nil {
		return nil
	}
	dim, names := len(coordinates), []string{"x1", "x2", "x3", "x4"}[:len(coordinates)+len(parts)]
	scope := formula.NewScope(append(slices.Clone(names), timeName)...)
	return Compile(names, exprs[0].Lifted(scope, append(slices.Clone(coordinates), timeName), slices.Insert(slices.Clone(names), dim, timeName), exprs[1:]...))
}

// Bounds returns numbers between which f lies, wherever it is defined, in the box with the
// corners from and to and at the times from start to end. They are infinite if f is no
// formula, and in the wrong order if it is defined nowhere there.
func (f Func) Bounds(from, to []float64, start, end float64) (lo, hi float64) {
	enclosure, dim := f.Enclosure()
	if enclosure == nil {
		return math.Inf(-1), math.Inf(1)
	}
	from, to = append(from[:dim:dim], start), append(to[:dim:dim], end)
	box, g := make([]formula.Line, dim+1), &taylor.Algebra{}
	for k := range box {
		if box[k].Centre = from[k]/2 + to[k]/2; from[k] == to[k] {
			continue
		} else if g.N == taylor.MaxAxes {
			return math.Inf(-1), math.Inf(1)
		}
		box[k].Slope[g.N] = to[k]/2 - from[k]/2
		g.N++
	}
	var m taylor.Model
	enclosure.Bound(&m, g, box)
	return m.Lo, m.Hi
}

// Components returns the components of a function that [Stack] or [Func.Gradient] has made
// from formulas. Those of any other, which has count of them, are Go functions.
func (f VectorFunc) Components(count int) (components []Func) {
	if f == nil {
		return nil
	}
	c := f.compiled()
	for k := range count {
		if c != nil {
			components = append(components, Compile(c.coordinates, c.exprs[k]))
			continue
		}
		components = append(components, func(out []float64, x Points, t float64) {
			all := NewPoints(count, len(out))
			all[k] = out
			f(all, x, t)
		})
	}
	return components
}

// The methods below give a formula if their operands are formulas.

// Scaled returns factor·f.
func (f Func) Scaled(factor float64) Func {
	if g := f.derived(func(_ *compiled, e formula.Expr) formula.Expr { return e.Mul(e.Scope().Number(factor)) }); g != nil {
		return g
	}
	return func(out []float64, x Points, t float64) {
		f(out, x, t)
		floats.Scale(factor, out)
	}
}

// Plus returns f + g.
func (f Func) Plus(g Func) Func { return f.combined(g, formula.Expr.Add, floats.Add) }

// Times returns f·g. A square root that both formulas have as a factor is multiplied out.
func (f Func) Times(g Func) Func { return f.combined(g, formula.Expr.Product, floats.Mul) }

// Over returns f/g.
func (f Func) Over(g Func) Func { return f.combined(g, formula.Expr.Div, floats.Div) }

func (f Func) combined(g Func, formulas func(e, other formula.Expr) formula.Expr, values func(dst, other []float64)) Func {
	if exprs, coordinates := together(f, g); exprs != nil {
		return Compile(coordinates, formulas(exprs[0], exprs[1]))
	}
	return func(out []float64, x Points, t float64) {
		other := make([]float64, len(out))
		f(out, x, t)
		g(other, x, t)
		values(out, other)
	}
}

// Sign returns −1, 0 or 1 as f is negative, zero or positive, or nil if f is no formula.
func (f Func) Sign() Func {
	return f.derived(func(_ *compiled, e formula.Expr) formula.Expr { return e.Sign() })
}

// LogAbs returns ln|f|. That of a formula neither underflows nor overflows with its exponentials.
func (f Func) LogAbs() Func {
	if g := f.derived(func(_ *compiled, e formula.Expr) formula.Expr { return e.Abs().Log() }); g != nil {
		return g
	}
	return func(out []float64, x Points, t float64) {
		f(out, x, t)
		simd.OpAbs.Apply(out, out, nil, nil)
		simd.Log(out, out)
	}
}

// Moved returns the function f(scale·x + offset). There is one offset for each coordinate.
func (f Func) Moved(scale float64, offset ...float64) Func {
	if g := f.derived(func(c *compiled, e formula.Expr) formula.Expr {
		s := e.Scope()
		for k, name := range c.coordinates {
			e = e.Substitute(name, s.Variable(name).Mul(s.Number(scale)).Add(s.Number(offset[k])))
		}
		return e
	}); g != nil {
		return g
	}
	return func(out []float64, x Points, t float64) {
		moved := NewPoints(len(x), len(out))
		for k := range x {
			floats.AddConst(offset[k], floats.ScaleTo(moved[k], scale, x[k]))
		}
		f(out, moved, t)
	}
}

// Embedded returns the function of dim coordinates that is f of those with the given
// numbers. A formula's coordinate that it does not use may be given any number.
func (f Func) Embedded(dim int, axes ...int) Func {
	c := f.compiled()
	if c == nil {
		return func(out []float64, x Points, t float64) {
			own := make(Points, len(axes))
			for k, axis := range axes {
				own[k] = x[axis]
			}
			f(out, own, t)
		}
	}
	names := []string{"x1", "x2", "x3", "x4"}[:dim]
	renamed := make([]string, len(axes), len(axes)+1)
	for k, axis := range axes {
		renamed[k] = names[axis]
	}
	scope := formula.NewScope(append(slices.Clone(names), timeName)...)
	return Compile(names, c.exprs[0].In(scope, append(slices.Clone(c.coordinates), timeName), append(renamed, timeName)))
}

// NoteUnaudited adds a note to the report if any of the functions, nil apart, is no formula.
func (r *Report) NoteUnaudited(functions ...Func) {
	const note = "Not audited: a Go function of this problem was only sampled, so a narrow feature, a pulse or a far mode of it may be missing. Make it with pde.Formula."
	if slices.ContainsFunc(functions, func(f Func) bool { return f != nil && !f.IsFormula() }) && !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}
