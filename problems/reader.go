package problems

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/internal/spelling"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// origin is a problem's text and where it came from.
type origin struct {
	// label names the problem in messages.
	label  string
	source []byte
	// dir is the folder that its paths are relative to.
	dir string
	// format1 says that it was stored with a solution in that format, and is to be read by
	// the rules that it was solved under.
	format1 bool
	// stored says that it was stored with a solution, in any format.
	stored bool
	// coarse says that each table that has a coarse twin is to be replaced by that.
	coarse bool
}

// reader turns a document into a problem.
type reader struct {
	origin   origin
	root     value
	equation equation
	scope    *formula.Scope
	// coordinates names the axes. Reading the domain sets it.
	coordinates []string
	// usesY says that some formula has the second of them.
	usesY bool
	// means names the parameters that are means.
	means []string
	// readings says what was taken from each table.
	readings []Reading
	// shape and span are the domain and the time, once they are read.
	shape mesh.Shape
	span  pde.Time
	// cuts holds, by variable, where tables cut the domain that was posed. checked says that a table has a coarse twin.
	cuts    map[string]cut
	posed   pde.Domain
	checked bool
	// shifts and noises hold what levelling has taken out of the formulas and left in them.
	shifts []shift
	noises []noise
	// aliases maps a key that an equation may refuse to the key that was typed.
	aliases map[string]string
	// inputs holds the files read, by their names in a result, and copies holds
	// those names by the nodes that gave the originals.
	inputs map[string][]byte
	copies map[*node]string
	// err is the first refusal.
	err error
}

func newReader(from origin, settings []string) (*reader, error) {
	document, err := parseDocument(from.source)
	if err != nil {
		return nil, fmt.Errorf("%s, %w", from.label, err)
	}
	for _, setting := range settings {
		if err := override(document, setting); err != nil {
			return nil, fmt.Errorf("--set %w", err)
		}
	}
	r := &reader{
		origin:  from,
		aliases: map[string]string{},
		inputs:  map[string][]byte{},
		copies:  map[*node]string{},
	}
	r.root = value{r: r, node: document}
	return r, nil
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// topKeys returns the keys that stand outside any table.
func topKeys() []string { return []string{"equation", "tolerance", "probes"} }

// chooseEquation sets r.equation, and refuses the unknown keys at the top level.
func (r *reader) chooseEquation() {
	all := equations()
	names := make([]string, len(all))
	for i, e := range all {
		names[i] = e.name
	}
	r.root.table(slices.Concat(topKeys(), []string{"parameters", "domain", "mesh", "time", "steady", "observables", "exact", "sampler"}, names)...)
	entry := r.root.get("equation")
	if !entry.given() {
		entry.refuse("this key is missing, or stands below a [table]: %s", spelling.Suggest("", names))
	}
	r.equation = all[slices.Index(names, entry.word(names...))]
}

// section returns the equation's own table, which may hold the known keys.
func (r *reader) section(known ...string) value { return r.root.get(r.equation.name).table(known...) }

// locate gives a refusal the key that was typed and its place in the file.
func (r *reader) locate(err error) error {
	var refusal *pde.InputError
	if !errors.As(err, &refusal) {
		return err
	}
	if typed, ok := r.aliases[refusal.Key]; ok {
		refusal = &pde.InputError{Key: typed, Cause: refusal.Cause}
	}
	place, n := r.origin.label, r.root.node
	for name := range strings.SplitSeq(refusal.Key, ".") {
		if n = n.child(name); n == nil {
			break
		}
		if n.overridden {
			place = r.origin.label + ", as set on the command line"
			break
		}
		place = fmt.Sprintf("%s, line %d", r.origin.label, 1+bytes.Count(r.origin.source[:n.offset], []byte("\n")))
	}
	return fmt.Errorf("%s: %w", place, refusal)
}

// text returns the document as it now stands, naming the copies of its files.
func (r *reader) text(placed func(copied string) string) []byte {
	for n, copied := range r.copies {
		n.text = placed(copied)
	}
	var w strings.Builder
	for line := range strings.Lines(string(r.origin.source)) {
		if !strings.HasPrefix(line, "#") {
			break
		}
		w.WriteString(line)
	}
	r.root.node.render(&w, "")
	return []byte(w.String())
}
