package problems

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/spelling"
	"github.com/fempde/fempde/pde"
)

// value is what a problem file holds under one dotted key, if anything.
//
// Its methods return no errors. The first refusal is kept in the reader, and
// whatever is read after it may be zero, so the code that reads an equation's
// table is a plain list of its keys. Reading an absent value is refused as
// missing: ask given first where the key is optional.
type value struct {
	r    *reader
	node *node
	key  string
}

func (v value) given() bool { return v.node != nil }

func (v value) isTable() bool { return v.given() && v.node.kind == tableKind }

func (v value) isBoolean() bool { return v.given() && v.node.kind == booleanKind }

func (v value) refuse(format string, args ...any) { v.r.fail(pde.Refuse(v.key, format, args...)) }

// expect reports whether v is of one of the kinds, and refuses it otherwise.
func (v value) expect(what string, kinds ...kind) bool {
	switch {
	case !v.given():
		v.refuse("this key is missing: give %s", what)
	case !slices.Contains(kinds, v.node.kind):
		v.refuse("give %s, not %s", what, shorten(v.node.inline()))
	default:
		v.node.read = true
	}
	return v.r.err == nil
}

// get returns the value under a key of the table v.
func (v value) get(name string) value {
	return value{r: v.r, node: v.node.child(name), key: strings.TrimPrefix(v.key+"."+name, ".")}
}

// table checks that v is absent or a table of no other keys than the known
// ones, and returns v.
func (v value) table(known ...string) value {
	for _, entry := range v.entries() {
		if name := entry.node.name; !slices.Contains(known, name) {
			entry.refuse("unknown key; %s", v.r.advise(name, known))
		}
	}
	return v
}

// entries returns the values of a table whose keys the user chooses, in order.
func (v value) entries() []value {
	if !v.given() || !v.expect("a table", tableKind) {
		return nil
	}
	entries := make([]value, len(v.node.children))
	for i, c := range v.node.children {
		entries[i] = v.get(c.name)
	}
	return entries
}

// items returns the entries of a list: none if v is absent, and v itself if it
// is a single value.
func (v value) items() []value {
	if !v.given() {
		return nil
	}
	if v.node.kind != listKind {
		return []value{v}
	}
	v.node.read = true
	items := make([]value, len(v.node.children))
	for i := range items {
		items[i] = v.get(strconv.Itoa(i))
	}
	return items
}

// atMost refuses a list or table of more entries than limit, and then returns an
// absent value, so that none of them is read.
func (v value) atMost(limit int, what string) value {
	if v.given() && len(v.node.children) > limit {
		v.refuse("%d %s are past the limit of %d", len(v.node.children), what, limit)
		v.node = nil
	}
	return v
}

// oneOf returns the name and value of whichever of these keys the table v has,
// or "" and the absent first. It refuses two, unless one came from a setting,
// which then takes the other's place.
func (v value) oneOf(names ...string) (string, value) {
	present := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !v.get(name).given() })
	if slices.ContainsFunc(present, func(name string) bool { return v.get(name).node.overridden }) {
		present = slices.DeleteFunc(present, func(name string) bool { return v.dropUnlessOverridden(name) })
	}
	if len(present) == 0 {
		return "", v.get(names[0])
	}
	if len(present) > 1 {
		v.get(present[1]).refuse("give either %s or %s, not both", present[0], present[1])
	}
	return present[0], v.get(present[0])
}

func (v value) dropUnlessOverridden(name string) (dropped bool) {
	if entry := v.get(name); entry.given() && !entry.node.overridden {
		v.node.remove(name)
		return true
	}
	return false
}

func (v value) text() string {
	if !v.expect("text in quotes", textKind) {
		return ""
	}
	return v.node.text
}

func (v value) boolean() bool { return v.expect("true or false", booleanKind) && v.node.text == "true" }

// word returns which of the choices v is, in any letter case; the first if v
// is absent.
func (v value) word(choices ...string) string {
	if !v.given() || !v.expect("one of "+strings.Join(choices, ", "), textKind) {
		return choices[0]
	}
	word := strings.ToLower(strings.TrimSpace(v.node.text))
	if !slices.Contains(choices, word) {
		v.refuse("%q is unknown; %s", shorten(v.node.text), spelling.Suggest(word, choices))
		return choices[0]
	}
	return word
}

// number returns a finite number, which may be typed as a formula in the
// parameters.
func (v value) number() float64 {
	if !v.expect("a number", numberKind, textKind) {
		return 0
	}
	var number float64
	if v.node.kind == numberKind {
		number = v.node.number()
	} else {
		number, _ = v.expr().Constant()
	}
	if !scalar.Finite(number) {
		v.refuse("%s is not a finite number", v.node.text)
		return 0
	}
	return number
}

func (v value) numberOrZero() float64 {
	if !v.given() {
		return 0
	}
	return v.number()
}

func (v value) positive() float64 {
	number := v.number()
	if number <= 0 {
		v.refuse("%g is zero or negative: give a positive number", number)
	}
	return number
}

func (v value) positiveOr(fallback float64) float64 {
	if !v.given() {
		return fallback
	}
	return v.positive()
}

// integer returns a whole number that is at least least.
func (v value) integer(least int) int {
	number := v.number()
	switch whole := math.Round(number); {
	case math.Abs(number-whole) > 1e-9 || whole < float64(least):
		v.refuse("give a whole number from %d up, not %g", least, number)
	case whole > math.MaxInt32:
		v.refuse("%g is past the limit of %d", number, math.MaxInt32)
	default:
		return int(whole)
	}
	return least
}

// countOr returns a whole number from 1 up, or fallback if v is absent.
func (v value) countOr(fallback int) int {
	if !v.given() {
		return fallback
	}
	return v.integer(1)
}

// numbers returns a list of any length; nil if v is absent.
func (v value) numbers() []float64 {
	var numbers []float64
	for _, item := range v.items() {
		numbers = append(numbers, item.number())
	}
	return numbers
}

// tuple returns exactly n numbers.
func (v value) tuple(n int) []float64 {
	if v.expect(fmt.Sprintf("a list of %d numbers", n), listKind, numberKind, textKind) {
		numbers := v.numbers()
		if len(numbers) == n {
			return numbers
		}
		v.refuse("give a list of %d numbers, not %s", n, shorten(v.node.inline()))
	}
	return make([]float64, n)
}

// refuseUnread refuses the first key under v that nothing has read.
func (v value) refuseUnread() {
	if !v.node.read {
		v.refuse("this key has no meaning in this problem: remove it")
		return
	}
	for i, c := range v.node.children {
		if v.node.kind == tableKind {
			v.get(c.name).refuseUnread()
		} else if c.kind == tableKind {
			v.get(strconv.Itoa(i)).refuseUnread()
		}
	}
}

// advise says what an unknown key may have been meant as.
func (r *reader) advise(name string, known []string) string {
	switch {
	case slices.Contains(topKeys(), name):
		return "it belongs at the top of the file, before the first [table]"
	case name == "shape":
		return "it belongs under [domain]"
	case r.root.get("parameters").get(name).given():
		return "did you mean parameters." + name + "?"
	}
	return spelling.Suggest(name, known)
}
