package problems

import (
	"slices"
	"strings"

	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/pde"
)

// expr parses a formula, or takes a number, and refuses any variable but the
// allowed ones.
func (v value) expr(allowed ...string) formula.Expr {
	zero := v.r.scope.Number(0)
	if !v.expect("a formula in quotes", textKind, numberKind) {
		return zero
	}
	if v.node.kind == numberKind {
		return v.r.scope.Number(v.number())
	}
	e, err := v.r.scope.Parse(v.node.text)
	if err != nil {
		v.refuse("%v", err)
		return zero
	}
	for _, name := range e.Variables() {
		if !slices.Contains(allowed, name) {
			v.refuse("%s", v.r.misplaced(name, allowed))
			return zero
		}
		v.r.usesY = v.r.usesY || name == "y"
	}
	return e
}

func (r *reader) misplaced(name string, allowed []string) string {
	switch {
	case name == particles:
		return "particles has a value only when sampling: to solve, also give it one under [parameters]"
	case len(allowed) == 0:
		return "this must be a number, but its formula depends on " + name
	case name == "y" && len(r.coordinates) == 1:
		return "the formula depends on y" + r.shapeAdvice()
	}
	return "the formula depends on " + name + ", but here it may depend only on " + strings.Join(allowed, ", ")
}

// exprs parses a list of formulas; nil if v is absent.
func (v value) exprs(allowed ...string) []formula.Expr {
	var exprs []formula.Expr
	for _, item := range v.items() {
		exprs = append(exprs, item.expr(allowed...))
	}
	return exprs
}

// vector parses one formula for each coordinate.
func (v value) vector(allowed ...string) []formula.Expr {
	exprs := v.exprs(allowed...)
	if dim := len(v.r.coordinates); len(exprs) != dim {
		v.refuse("give one formula for each coordinate: %d, not %d%s", dim, len(exprs), v.r.shapeAdvice())
		return slices.Repeat([]formula.Expr{v.r.scope.Number(0)}, dim)
	}
	return exprs
}

// matrix compiles a list of rows of formulas in space and time, or one formula; nil if v is absent.
func (v value) matrix() (rows [][]pde.Func) {
	if v.given() {
		rows = [][]pde.Func{}
	}
	for _, row := range v.items() {
		if len(v.items()) > 1 && row.node.kind != listKind {
			v.refuse(`the matrix has the wrong shape: give one formula, or a list of rows such as [["1", "0"], ["0", "2"]]`)
		}
		rows = append(rows, nil)
		for _, e := range row.exprs(v.r.withMeans(v.r.spaceTime()...)...) {
			rows[len(rows)-1] = append(rows[len(rows)-1], v.r.function(e))
		}
	}
	return rows
}

// logDensity returns the logarithm of the density that the table v gives as
// name or as log_name. An equation's refusal of either key is then shown under
// the one that was typed.
func (v value) logDensity(name string, allowed ...string) formula.Expr {
	typed, entry := v.oneOf(name, "log_"+name)
	v.r.aliases[v.get(name).key] = entry.key
	v.r.aliases[v.get("log_"+name).key] = entry.key
	switch typed {
	case "":
		entry.refuse("this key is missing: give a formula as %s or as log_%s", name, name)
	case name:
		return entry.expr(allowed...).Log()
	}
	return entry.expr(allowed...)
}

// levelledDensity is logDensity without any large constant.
func (v value) levelledDensity(name string, allowed ...string) formula.Expr {
	return v.get(name).levelled(v.logDensity(name, allowed...), asLogDensity)
}

// hasDensity reports whether the table v gives name or log_name.
func (v value) hasDensity(name string) bool { return v.get(name).given() || v.get("log_"+name).given() }

// spaceTime returns the coordinates and t.
func (r *reader) spaceTime() []string { return append(slices.Clone(r.coordinates), "t") }

// gradient returns the derivatives of e along the coordinates.
func (r *reader) gradient(e formula.Expr) []formula.Expr {
	gradient := make([]formula.Expr, len(r.coordinates))
	for k, name := range r.coordinates {
		gradient[k] = e.Derivative(name)
	}
	return gradient
}

// compile returns the function, of the given coordinates and t, whose
// components are the outputs. They share their common subexpressions.
func (r *reader) compile(coordinates []string, outputs ...formula.Expr) pde.VectorFunc {
	if r.err != nil {
		return nil
	}
	return pde.CompileVector(coordinates, outputs...)
}

// functionOf compiles one formula in the given coordinates and t.
func (r *reader) functionOf(coordinates []string, e formula.Expr) pde.Func {
	if r.err != nil {
		return nil
	}
	return pde.Compile(coordinates, e)
}

// vectorFunc compiles formulas in the problem's coordinates and t.
func (r *reader) vectorFunc(components ...formula.Expr) pde.VectorFunc {
	return r.compile(r.coordinates, components...)
}

// function compiles one formula in the problem's coordinates and t.
func (r *reader) function(e formula.Expr) pde.Func { return r.functionOf(r.coordinates, e) }
