package output

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/fempde/fempde/pde"
)

// SummaryFile is the name of a solve's numbers.
const SummaryFile = "summary.json"

type seconds struct {
	Total    float64 `json:"total"`
	Mesh     float64 `json:"mesh"`
	Assemble float64 `json:"assemble"`
	Solve    float64 `json:"solve"`
}

// summaryHead is what comes before the numbers.
type summaryHead struct {
	Format    int     `json:"format"`
	Equation  string  `json:"equation"`
	Converged bool    `json:"converged"`
	Limit     string  `json:"limit,omitempty"`
	Method    string  `json:"discretisation,omitempty"`
	Unknowns  int     `json:"unknowns"`
	Seconds   seconds `json:"seconds"`
}

// Summary returns the content of summary.json. If the solve missed its
// tolerance, missed says why.
func Summary(report *pde.Report, missed *pde.ToleranceError) (json.RawMessage, error) {
	head := summaryHead{Format, report.Equation, report.Converged && missed == nil, "", report.Discretisation, report.Unknowns, seconds(report.Seconds)}
	if missed != nil {
		head.Limit = missed.Limit
	}
	opening, err := json.MarshalIndent(head, "", indent)
	if err != nil {
		return nil, err
	}
	// The text may be large, so it is measured first and then allocated once.
	write := func(emit func(text []byte)) {
		emit(bytes.TrimSuffix(opening, []byte("\n}")))
		emit([]byte(","))
		emitNumbers(emit, report, false, indent)
		if report.HasErrors {
			emit([]byte(",\n" + indent + `"errors": {`))
			emitNumbers(emit, report, true, indent+indent)
			emit([]byte("\n" + indent + "}"))
		}
		if len(report.Notes) > 0 {
			notes, _ := json.MarshalIndent(report.Notes, indent, indent) // strings always can be
			emit(append([]byte(",\n"+indent+`"notes": `), notes...))
		}
		emit([]byte("\n}\n"))
	}
	size := 0
	write(func(text []byte) { size += len(text) })
	document := make([]byte, 0, size)
	write(func(text []byte) { document = append(document, text...) })
	return document, nil
}

// emitNumbers gives the members "results" and "frames", a frame at a time: a report's
// values, or their estimated errors, laid out by path.
func emitNumbers(emit func(text []byte), report *pde.Report, estimates bool, margin string) {
	results := object()
	insert(results, report.Results, estimates)
	if report.Equation == "coulomb" {
		results.member("multipliers").opening = '[' // also with no constraint
	}
	text := results.appendTo([]byte("\n"+margin+`"results": `), margin)
	emit(append(text, ",\n"+margin+`"frames": [`...))
	for k, frame := range report.Frames {
		t := object()
		if !estimates {
			t.member("time").number = frame.Time
		}
		insert(t, frame.Quantities, estimates)
		t.member(pde.Observables).opening = '{'
		t.member(pde.Probes).member("density").opening = '['
		text = t.appendTo(appendBreak(text[:0], k, margin+indent), margin+indent)
		emit(text)
	}
	emit(appendClosing(nil, '[', len(report.Frames), margin))
}

func insert(root *tree, quantities pde.Quantities, estimates bool) {
	for _, q := range quantities {
		if estimates && q.Role == pde.Diagnostic {
			continue
		}
		t := root
		for group := range strings.FieldsFuncSeq(q.Group, func(r rune) bool { return r == '.' }) {
			t = t.member(group)
		}
		t = t.member(q.Name)
		for _, i := range q.Index {
			t = t.item(i)
		}
		if t.number = q.Value; estimates {
			t.number = q.Error
		}
	}
}
