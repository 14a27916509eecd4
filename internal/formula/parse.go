package formula

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/fempde/fempde/internal/simd"
)

// reader turns a syntax tree into nodes.
type reader struct {
	*syntax
	scope *Scope
	data  *Data              // of the enclosing sum, if any
	done  map[ast.Node]*node // a < b < c holds b twice
}

func (s *Scope) parse(text string, data *Data) (*node, error) {
	tree, err := parseSyntax(text, s.Format1)
	if err != nil {
		return nil, err
	}
	r := reader{tree, s, data, map[ast.Node]*node{}}
	return r.read(tree.root)
}

func (r *reader) fault(t token, format string, args ...any) error {
	return faultAt(r.text, t.at, format, args...)
}

func (r *reader) read(tree ast.Node) (n *node, err error) {
	if n = r.done[tree]; n != nil {
		return n, nil
	}
	if len(r.scope.graph.nodes)-r.scope.derived+len(r.scope.resolved) > maxNodes {
		return nil, r.fault(r.token(tree), "the formulas expand past the limit of %d operations", maxNodes)
	}
	switch tree := tree.(type) {
	case *ast.IdentifierNode:
		n, err = r.atom(r.token(tree))
	case *ast.UnaryNode:
		if n, err = r.read(tree.Node); err == nil && tree.Operator == "-" {
			n = r.scope.graph.neg(n)
		}
	case *ast.BinaryNode:
		var operands []*node
		if operands, err = r.readAll(tree.Left, tree.Right); err == nil {
			n = r.scope.graph.operator(r.symbol(tree), operands[0], operands[1])
		}
	case *ast.CallNode:
		var arguments []*node
		if arguments, err = r.readAll(tree.Arguments...); err == nil {
			n, err = r.call(r.token(tree.Callee), arguments)
		}
	default:
		err = r.fault(r.token(tree), "this is not part of a formula")
	}
	r.done[tree] = n
	return n, err
}

// symbol returns an operator as it was typed. The parser saw every comparison as <.
func (r *reader) symbol(tree *ast.BinaryNode) string {
	if tree.Operator == "<" {
		return r.token(tree).text
	}
	return tree.Operator
}

func (r *reader) readAll(trees ...ast.Node) (nodes []*node, err error) {
	nodes = make([]*node, len(trees))
	for k, tree := range trees {
		if nodes[k], err = r.read(tree); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func (g *graph) operator(symbol string, a, b *node) *node {
	switch symbol {
	case "+":
		return g.add(a, b)
	case "-":
		return g.sub(a, b)
	case "*", "&&": // the parser joins a < b < c with &&
		return g.mul(a, b)
	case "/":
		return g.div(a, b)
	case "<":
		return g.less(a, b)
	case ">":
		return g.less(b, a)
	case "<=":
		return g.apply(simd.OpLessEqual, a, b)
	case ">=":
		return g.apply(simd.OpLessEqual, b, a)
	case "==":
		return g.apply(simd.OpEqual, a, b)
	case "!=":
		return g.not(g.apply(simd.OpEqual, a, b))
	}
	return g.pow(a, b)
}

// atom returns the meaning of a number or name.
func (r *reader) atom(t token) (*node, error) {
	s := r.scope
	switch column := r.data.column(t.text); {
	case t.kind == numberToken:
		return s.graph.number(t.value), nil
	case s.variables[t.text] != nil:
		return s.variables[t.text], nil
	case s.parameters[t.text] != nil:
		n, err := s.resolve(t.text, r.data)
		if fault := (*Error)(nil); err != nil && !errors.As(err, &fault) {
			err = r.fault(t, "%v", err)
		}
		return n, err
	case column >= 0:
		return s.graph.intern(recipe{op: opColumn, data: r.data, index: column}), nil
	case t.text == "pi" || t.text == "π":
		return s.graph.number(math.Pi), nil
	case r.data != nil && r.data.Unusable[t.text] != nil:
		return nil, r.fault(t, "%v", r.data.Unusable[t.text])
	}
	return nil, r.fault(t, "unknown name %q; %s", t.text, r.nameAdvice(t.text))
}

func (r *reader) nameAdvice(name string) string {
	parameters := slices.Sorted(maps.Keys(r.scope.parameters))
	if _, ok := lookup(name); ok {
		return "it is a function: write " + name + "(…)"
	}
	known := slices.Concat(parameters, r.scope.order, []string{"pi"})
	if r.data != nil {
		known = append(known, r.data.Names...)
	}
	for _, sum := range parameters {
		if r.scope.parameters[sum].data.column(name) >= 0 {
			return "it is a column, which has a value only inside the sum " + sum
		}
	}
	for k := range name {
		if len(name) < 20 && slices.Contains(known, name[:k]) && slices.Contains(known, name[k:]) {
			return "did you mean " + name[:k] + "*" + name[k:] + "?"
		}
	}
	switch guess := closest(name, known); {
	case name == "e" || name == "E":
		return "write exp(x) for e^x, or define it under [parameters]"
	case guess != "":
		return "did you mean " + guess + "? If not, define it under [parameters]"
	case r.data != nil:
		return "the columns of " + r.data.Source + " are " + strings.Join(r.data.Names[:min(len(r.data.Names), 20)], ", ")
	}
	return "define it under [parameters]"
}

// function is a built-in function and its number of arguments.
type function struct {
	name      string
	op        simd.Op
	arguments int
}

const anyNumber = -1

var functions = [...]function{
	{"exp", simd.OpExp, 1}, {"log", simd.OpLog, 1}, {"ln", simd.OpLog, 1}, {"sqrt", simd.OpSqrt, 1},
	{"sin", simd.OpSin, 1}, {"cos", simd.OpCos, 1}, {"tan", simd.OpTan, 1},
	{"sinh", simd.OpSinh, 1}, {"cosh", simd.OpCosh, 1}, {"tanh", simd.OpTanh, 1},
	{"atan", simd.OpAtan, 1}, {"atan2", simd.OpAtan2, 2}, {"erf", simd.OpErf, 1},
	{"abs", simd.OpAbs, 1}, {"sign", simd.OpSign, 1},
	{"min", simd.OpMin, anyNumber}, {"max", simd.OpMax, anyNumber}, {"hypot", simd.OpHypot, anyNumber},
	{"logsumexp", simd.OpLog, anyNumber},
	// NumPy's spellings.
	{"arctan", simd.OpAtan, 1}, {"arctan2", simd.OpAtan2, 2}, {"minimum", simd.OpMin, 2}, {"maximum", simd.OpMax, 2},
	{"logaddexp", simd.OpLog, 2}, {"pow", simd.OpPow, 2}, {"power", simd.OpPow, 2},
}

func lookup(name string) (function, bool) {
	for _, f := range functions {
		if f.name == name {
			return f, true
		}
	}
	return function{}, false
}

func (r *reader) call(t token, arguments []*node) (*node, error) {
	g := r.scope.graph
	if p := r.scope.parameters[t.text]; p != nil && p.node != nil && p.node.op == opSpline {
		if want := len(p.node.operands()); len(arguments) != want {
			return nil, r.fault(t, "the table %s takes %d argument(s), not %d", t.text, want, len(arguments))
		}
		return g.splineAt(p.node.spline, arguments), nil
	}
	f, ok := lookup(t.text)
	switch {
	case !ok:
		return nil, r.unknownFunction(t)
	case f.arguments == anyNumber && len(arguments) == 0:
		return nil, r.fault(t, "%s needs an argument", f.name)
	case f.arguments != anyNumber && len(arguments) != f.arguments:
		return nil, r.fault(t, "%s takes %d argument(s), not %d", f.name, f.arguments, len(arguments))
	case f.op == simd.OpLog && f.arguments == 1:
		return g.log(arguments[0]), nil
	case f.op == simd.OpLog:
		return g.logSumExp(arguments), nil
	case f.arguments == 1:
		return g.call(f.op, arguments[0]), nil
	case f.op == simd.OpHypot && len(arguments) == 1:
		return g.call(simd.OpAbs, arguments[0]), nil
	}
	return g.reduce(f.op, arguments), nil
}

func (r *reader) unknownFunction(t token) error {
	if r.scope.variables[t.text] != nil || r.scope.parameters[t.text] != nil || r.data.column(t.text) >= 0 || t.text == "pi" {
		return r.fault(t, "%s is not a function; write %[1]s alone, or %[1]s*(…) for a product", t.text)
	}
	var names []string
	for _, f := range functions {
		names = append(names, f.name)
	}
	all := strings.Join(names[:slices.Index(names, "logsumexp")+1], " ")
	if guess := closest(t.text, names); guess != "" {
		return r.fault(t, "unknown function %q; did you mean %s? The functions are %s", t.text, guess, all)
	}
	return r.fault(t, "unknown function %q; the functions are %s", t.text, all)
}
