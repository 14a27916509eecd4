package problems

import (
	"strings"

	"github.com/fempde/fempde/pde"
)

// maxDepth bounds the nesting of lists in a setting's value.
const maxDepth = 8

// override applies one key=value setting to a document. An empty value removes
// the key.
func override(root *node, setting string) error {
	key, text, ok := strings.Cut(setting, "=")
	if key = strings.TrimSpace(key); !ok || key == "" {
		return pde.Refuse(setting, "a setting is written key=value, as in mesh.degree=3")
	}
	names := strings.Split(key, ".")
	parent, target := root, root
	for i, name := range names {
		parent, target = target, target.child(name)
		switch above := strings.Join(names[:i], "."); {
		case target != nil:
		case parent.kind == tableKind:
			target = parent.put(&node{kind: tableKind, name: name, overridden: true, added: true})
		case parent.kind == listKind:
			return pde.Refuse(key, "%s is a list of %d entries, which are numbered from 0", above, len(parent.children))
		default:
			return pde.Refuse(key, "%s is a single value, with no keys under it", above)
		}
	}
	if text = strings.TrimSpace(text); text == "" {
		if target.added || parent.kind == listKind {
			return pde.Refuse(key, "the value is missing; an empty value only removes a key that the file has")
		}
		parent.remove(target.name)
		return nil
	}
	value := parseValue(text, 0)
	value.name, value.overridden, value.added = target.name, true, target.added
	*target = *value
	return nil
}

// parseValue reads a value as TOML if it is that, and else as a formula, a word
// or a list of them without quotes.
func parseValue(text string, depth int) *node {
	if document, err := parseDocument([]byte("v = " + text)); err == nil && len(document.children) == 1 {
		if value := document.children[0]; value.kind != otherKind {
			value.name = ""
			return value
		}
	}
	if depth < maxDepth && strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		list := &node{kind: listKind}
		for _, item := range SplitValues(text[1 : len(text)-1]) {
			list.children = append(list.children, parseValue(item, depth+1))
		}
		return list
	}
	return &node{kind: textKind, text: text}
}

// SplitValues cuts a list of values at the commas that no bracket encloses, so
// that "hypot(a, b), [1, 2]" holds two.
func SplitValues(list string) []string {
	var values []string
	depth, start := 0, 0
	for i, r := range list {
		switch r {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		case ',':
			if depth == 0 {
				values, start = append(values, strings.TrimSpace(list[start:i])), i+1
			}
		}
	}
	return append(values, strings.TrimSpace(list[start:]))
}
