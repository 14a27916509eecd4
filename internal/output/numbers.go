package output

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/fempde/fempde/pde"
)

func cell(q pde.Quantity, estimated bool) string {
	switch {
	case q.Group == pde.ExactErrors || q.Role == pde.Diagnostic && q.Name != "mass":
		return fmt.Sprintf("%.3g", q.Value)
	case q.Role == pde.Diagnostic || !estimated:
		return fmt.Sprintf("%.10g", q.Value)
	}
	return PlusMinus(q.Value, q.Error)
}

// prominence orders a frame's numbers for a reader, with the equation's own first.
func prominence(q pde.Quantity) int {
	groups := []string{"", pde.Exited, pde.ExitRate, pde.MeanGroup, pde.Observables, pde.ExactErrors, pde.Probes, pde.Committors}
	if q.Group == "" && q.Role == pde.Diagnostic {
		return len(groups)
	}
	return slices.Index(groups, q.Group)
}

func byProminence(frame pde.Frame) pde.Quantities {
	return slices.SortedStableFunc(slices.Values(frame.Quantities), func(a, b pde.Quantity) int { return prominence(a) - prominence(b) })
}

// Tables returns all of a report's numbers under their paths, as value ± error: first the
// results, and then a row for each frame.
func Tables(r *pde.Report) (tables []Table) {
	list := func(quantities pde.Quantities, rows ...[]string) {
		for _, q := range quantities {
			rows = append(rows, []string{q.Path(), cell(q, r.HasErrors)})
		}
		if len(rows) > 0 {
			tables = append(tables, Table{Rows: rows})
		}
	}
	list(r.Results)
	if len(r.Frames) == 1 {
		list(byProminence(r.Frames[0]), []string{"time", fmt.Sprintf("%.6g", r.Frames[0].Time)})
	}
	if len(r.Frames) < 2 {
		return tables
	}
	frames, column := Table{Header: []string{"time"}}, map[string]int{}
	for _, frame := range slices.Backward(r.Frames) {
		for _, q := range byProminence(frame) {
			if column[q.Path()] == 0 {
				column[q.Path()] = len(frames.Header)
				frames.Header = append(frames.Header, q.Path())
			}
		}
	}
	for _, frame := range r.Frames {
		row := make([]string, len(frames.Header))
		row[0] = fmt.Sprintf("%.6g", frame.Time)
		for _, q := range frame.Quantities {
			row[column[q.Path()]] = cell(q, r.HasErrors)
		}
		frames.Rows = append(frames.Rows, row)
	}
	return append(tables, frames)
}

// The most that a digest shows: frames, lines in a table, rows of a matrix, entries of a row, and digits of a number
// that stands beside those of other frames.
const (
	digestFrames  = 5
	digestLines   = 20
	digestRows    = 4
	digestEntries = 4
	digestDigits  = 6
)

// Digest returns as much of a report as fits a screen: the results, and then a column for each of
// a few frames. A vector is one line, and a matrix a line for each row. The sentence says what is left out, if anything is.
func Digest(r *pde.Report) (tables []Table, omitted string) {
	d := digest{estimated: r.HasErrors}
	if len(r.Frames) == 1 { // its time says nothing
		r = &pde.Report{Results: slices.Concat(r.Results, byProminence(r.Frames[0]))}
	}
	if len(r.Results) > 0 {
		tables = append(tables, d.table(r.Results))
	}
	var frames Table
	shown := min(len(r.Frames), digestFrames)
	for ; shown > 0; shown-- {
		var columns []pde.Quantities
		header := []string{"time"}
		for _, k := range Spread(len(r.Frames), shown) {
			columns, header = append(columns, byProminence(r.Frames[k])), append(header, fmt.Sprintf("%.6g", r.Frames[k].Time))
		}
		frames = d.table(columns...)
		if frames.Header = header; shown == 2 || !strings.Contains(frames.String(), "\n\n") {
			tables = append(tables, frames)
			break
		}
	}
	switch {
	case shown < len(r.Frames):
		omitted = fmt.Sprintf("These are %d of %d frames: --all prints every number in full.", shown, len(r.Frames))
	case d.cut:
		omitted = "Some numbers are left out: --all prints them."
	}
	return tables, omitted
}

// digest writes numbers briefly, and remembers if it had to cut any.
type digest struct{ estimated, narrow, cut bool }

// table has a column for each list, and the lines that the last list has.
func (d *digest) table(columns ...pde.Quantities) (t Table) {
	type key struct{ group, name string }
	var order []key
	d.narrow = len(columns) > 1
	arrays := make([]map[key]pde.Quantities, len(columns))
	for j, column := range columns {
		arrays[j], order = map[key]pde.Quantities{}, nil
		for _, q := range column {
			k := key{q.Group, q.Name}
			if arrays[j][k] == nil {
				order = append(order, k)
			}
			arrays[j][k] = append(arrays[j][k], q)
		}
	}
	for _, k := range order {
		first := len(t.Rows)
		if first >= digestLines {
			d.cut = true
			break
		}
		for j := range columns {
			for i, line := range d.lines(arrays[j][k]) {
				if first+i == len(t.Rows) {
					t.Rows = append(t.Rows, make([]string, 1+len(columns)))
				}
				t.Rows[first+i][1+j] = line
			}
		}
		t.Rows[first][0] = pde.Quantity{Group: k.group, Name: k.name}.Path()
	}
	return t
}

// lines writes a number, a vector, or each row of a matrix.
func (d *digest) lines(array pde.Quantities) (lines []string) {
	for len(array) > 0 {
		if len(lines) == digestRows {
			d.cut = true
			return append(lines, "…")
		}
		lead, n := array[0].Index[:max(0, len(array[0].Index)-1)], 1
		for n < len(array) && slices.Equal(array[n].Index[:len(lead)], lead) {
			n++
		}
		lines, array = append(lines, d.row(array[:n])), array[n:]
	}
	return lines
}

// row writes entries with the largest of their errors, which grows to cover any digits that are dropped.
func (d *digest) row(entries pde.Quantities) string {
	var texts []string
	shown, worst := entries[:min(len(entries), digestEntries)], 0.0
	bare := !d.estimated || shown[0].Role == pde.Diagnostic || shown[0].Group == pde.ExactErrors
	for _, q := range shown {
		text := cell(q, false)
		if !bare {
			err := q.Error
			if place, ok := lastPlace(math.Abs(q.Value)); ok && d.narrow {
				err = max(err, math.Pow(10, min(place-digestDigits+1, -3)))
			}
			text, worst = digits(q.Value, err), max(worst, err)
		}
		texts = append(texts, text)
	}
	if len(shown) < len(entries) {
		d.cut, texts = true, append(texts, "…")
	}
	text := strings.Join(texts, ", ")
	if len(entries[0].Index) > 0 {
		text = "[" + text + "]"
	}
	if bare {
		return text
	}
	return text + " ± " + bound(worst)
}
