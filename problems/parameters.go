package problems

import (
	"slices"
	"strings"
	"unicode"

	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/internal/spelling"
)

// particles is the name by which formulas know the number of particles.
const particles = "particles"

// readParameters fills r.scope. A positive count is the value of particles.
func (r *reader) readParameters(count int) {
	table := r.root.get("parameters")
	variables := append([]string{"x", "y", "t"}, r.variables()...)
	if count == 0 && !table.get(particles).given() {
		// As a variable that no key allows, it is refused only where it matters.
		variables = append(variables, particles)
	}
	r.nameMeans(append(variables, particles))
	variables = r.withMeans(variables...)
	r.scope = formula.NewScope(variables...)
	r.scope.Format1 = r.origin.format1
	if count > 0 {
		r.fail(r.scope.DefineNumber(particles, float64(count)))
	}
	entries := table.entries()
	for _, entry := range entries {
		if count > 0 && entry.node.name == particles {
			entry.node.read = true
		} else if err := r.define(entry); err != nil {
			entry.refuse("%v", err)
		}
	}
	r.cuts = map[string]cut{}
	r.defineTables(entries) // last, for the ends of a grid may use the others
	// A parameter in use is checked with the formula that uses it.
	used := map[string]bool{}
	collectNames(r.root.node, used)
	for _, entry := range entries {
		switch {
		case used[entry.node.name]:
		case slices.Contains(topKeys(), entry.node.name):
			entry.refuse("no formula uses this parameter; %s", r.advise(entry.node.name, nil))
		case entry.node.added:
			entry.refuse("no formula uses this parameter%s", otherParameters(entry.node.name, entries))
		case entry.node.kind == textKind:
			entry.expr(variables...)
		case entry.isTable() && r.err == nil:
			if _, err := r.scope.Parse(entry.node.name); err != nil {
				entry.refuse("%v", err)
			}
		}
	}
}

// define adds a number or a formula to the scope.
func (r *reader) define(entry value) error {
	if entry.isTable() || !entry.expect("a number or a formula", numberKind, textKind) {
		return nil
	}
	if entry.node.kind == numberKind {
		return r.scope.DefineNumber(entry.node.name, entry.number())
	}
	return r.scope.Define(entry.node.name, entry.node.text)
}

// collectNames adds every name in the texts under n to a set.
func collectNames(n *node, names map[string]bool) {
	separates := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for name := range strings.FieldsFuncSeq(n.text, separates) {
		names[name] = true
	}
	for _, c := range n.children {
		collectNames(c, names)
	}
}

func otherParameters(name string, entries []value) string {
	var names []string
	for _, entry := range entries {
		if !entry.node.added {
			names = append(names, entry.node.name)
		}
	}
	if names == nil {
		return ""
	}
	return "; " + spelling.Suggest(name, names)
}
