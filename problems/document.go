package problems

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/fempde/fempde/pde"
)

type kind uint8

const (
	textKind kind = iota
	numberKind
	listKind
	tableKind
	booleanKind
	// otherKind covers dates, which no key takes.
	otherKind
)

// node is a value of a TOML document. Unlike a decoded map, it keeps the order
// of keys, which is the order of results, and their places, for messages.
type node struct {
	kind kind
	// name is the node's key in its table.
	name string
	// text is a string's content, or any other scalar as it was typed.
	text     string
	children []*node
	byName   map[string]*node
	// offset is the place of the node's key in the source.
	offset int
	// overridden marks what a key=value setting put in, and added what had no
	// key in the file.
	overridden, added bool
	read              bool
}

func (n *node) child(name string) *node {
	if n == nil {
		return nil
	}
	if n.kind == listKind {
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(n.children) {
			return n.children[i]
		}
	}
	return n.byName[name]
}

// put adds child to a table, in the place of any other of its name.
func (n *node) put(child *node) *node {
	if old := n.byName[child.name]; old != nil {
		*old = *child
		return old
	}
	if n.byName == nil {
		n.byName = map[string]*node{}
	}
	n.byName[child.name] = child
	n.children = append(n.children, child)
	return child
}

func (n *node) remove(name string) {
	delete(n.byName, name)
	n.children = slices.DeleteFunc(n.children, func(c *node) bool { return c.name == name })
}

// Limits on one document. The decoder's time grows as the square of the keys.
const maxKeys, maxValues = 10_000, 250_000

// checkSize refuses a document past the limits, and leaves its syntax to the decoder.
func checkSize(source []byte) error {
	keys, values := 0, 0
	var count func(n *unstable.Node)
	count = func(n *unstable.Node) {
		if n.Kind == unstable.Key {
			keys++
		} else if n.Kind != unstable.KeyValue {
			values++
		}
		for children := n.Children(); children.Next(); {
			count(children.Node())
		}
	}
	var parser unstable.Parser
	for parser.Reset(source); parser.NextExpression(); {
		if count(parser.Expression()); keys > maxKeys || values > maxValues {
			return pde.Refuse("", "the file is past the limit of %d keys or %d values: put data in a table, and a long outline in a mesh file", maxKeys, maxValues)
		}
	}
	return nil
}

// parseDocument reads TOML source into a table.
func parseDocument(source []byte) (*node, error) {
	if err := checkSize(source); err != nil {
		return nil, err
	}
	// The decoder checks what the bare parser leaves open, such as repeated keys.
	var checked map[string]any
	if err := toml.Unmarshal(source, &checked); err != nil {
		return nil, syntaxError(source, err)
	}
	root := &node{kind: tableKind}
	current := root
	var parser unstable.Parser
	parser.Reset(source)
	for parser.NextExpression() {
		switch expression := parser.Expression(); expression.Kind {
		case unstable.Table:
			current = descend(root, expression)
		case unstable.ArrayTable:
			list := descend(root, expression)
			current = &node{kind: tableKind, offset: keyOffset(expression)}
			list.kind, list.children = listKind, append(list.children, current)
		case unstable.KeyValue:
			fill(descend(current, expression), expression.Value())
		}
	}
	return root, parser.Error()
}

func keyOffset(expression *unstable.Node) int {
	key := expression.Key()
	key.Next()
	return int(key.Node().Raw.Offset)
}

// descend follows an expression's dotted key from n, making tables on the way.
func descend(n *node, expression *unstable.Node) *node {
	for key := expression.Key(); key.Next(); {
		if n.kind == listKind {
			n = n.children[len(n.children)-1]
		}
		name := string(key.Node().Data)
		next := n.child(name)
		if next == nil {
			next = n.put(&node{kind: tableKind, name: name, offset: keyOffset(expression)})
		}
		n = next
	}
	return n
}

func fill(n *node, value *unstable.Node) {
	switch value.Kind {
	case unstable.String:
		n.kind, n.text = textKind, string(value.Data)
	case unstable.Integer, unstable.Float:
		n.kind, n.text = numberKind, string(value.Data)
	case unstable.Bool:
		n.kind, n.text = booleanKind, string(value.Data)
	case unstable.Array:
		n.kind = listKind
		for items := value.Children(); items.Next(); {
			item := &node{offset: max(n.offset, int(items.Node().Raw.Offset))}
			fill(item, items.Node())
			n.children = append(n.children, item)
		}
	case unstable.InlineTable:
		n.kind = tableKind
		for pairs := value.Children(); pairs.Next(); {
			fill(descend(n, pairs.Node()), pairs.Node().Value())
		}
	default:
		n.kind, n.text = otherKind, string(value.Data)
	}
}

// number returns the value of a node of numberKind.
func (n *node) number() float64 {
	if i, err := strconv.ParseInt(n.text, 0, 64); err == nil {
		return float64(i)
	}
	v, _ := strconv.ParseFloat(strings.ReplaceAll(n.text, "_", ""), 64) // the decoder has checked it
	return v
}

func syntaxError(source []byte, err error) error {
	cause := strings.TrimPrefix(err.Error(), "toml: ")
	var decode *toml.DecodeError
	if !errors.As(err, &decode) {
		return pde.Refuse("", "this is not valid TOML: %s", cause)
	}
	row, _ := decode.Position()
	lines := strings.Split(string(source), "\n")
	line := strings.TrimSpace(lines[min(row, len(lines))-1])
	return pde.Refuse("line "+strconv.Itoa(row), "%s, in %q. Formulas and words go in straight quotes, and numbers are written like 0.5 or 1e-3",
		cause, shorten(line))
}

func shorten(text string) string {
	if runes := []rune(text); len(runes) > 80 {
		return string(runes[:77]) + "..."
	}
	return text
}

// render writes a table as TOML under the given header.
func (n *node) render(w *strings.Builder, header string) {
	var sections []*node
	for _, c := range n.children {
		if header == "" && c.kind == tableKind {
			sections = append(sections, c)
		} else {
			fmt.Fprintf(w, "%s = %s\n", quoteKey(c.name), c.inline())
		}
	}
	for _, section := range sections {
		fmt.Fprintf(w, "\n[%s]\n", quoteKey(section.name))
		section.render(w, section.name)
	}
}

func (n *node) inline() string {
	parts := make([]string, len(n.children))
	for i, c := range n.children {
		if parts[i] = c.inline(); n.kind == tableKind {
			parts[i] = quoteKey(c.name) + " = " + parts[i]
		}
	}
	switch n.kind {
	case textKind:
		return quote(n.text)
	case listKind:
		return "[" + strings.Join(parts, ", ") + "]"
	case tableKind:
		return "{ " + strings.Join(parts, ", ") + " }"
	}
	return n.text
}

func quoteKey(key string) string {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if key != "" && strings.Trim(key, bare) == "" {
		return key
	}
	return quote(key)
}

func quote(text string) string {
	var w strings.Builder
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			w.WriteString(`\` + string(r))
		case r < ' ' || r == 0x7f:
			fmt.Fprintf(&w, `\u%04x`, r)
		default:
			w.WriteRune(r)
		}
	}
	return `"` + w.String() + `"`
}
