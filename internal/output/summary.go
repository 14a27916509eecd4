package output

import (
	"encoding/json"

	"github.com/fempde/fempde/pde"
)

// SummaryFile is the name of a solve's numbers.
const SummaryFile = "summary.json"

type numbers struct {
	Results *tree   `json:"results"`
	Frames  []*tree `json:"frames"`
}

type seconds struct {
	Total    float64 `json:"total"`
	Mesh     float64 `json:"mesh"`
	Assemble float64 `json:"assemble"`
	Solve    float64 `json:"solve"`
}

type summary struct {
	Format    int     `json:"format"`
	Equation  string  `json:"equation"`
	Converged bool    `json:"converged"`
	Limit     string  `json:"limit,omitempty"`
	Unknowns  int     `json:"unknowns"`
	Seconds   seconds `json:"seconds"`
	numbers
	Errors *numbers `json:"errors,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

// Summary returns the content of summary.json. If the solve missed its
// tolerance, missed says why.
func Summary(report *pde.Report, missed *pde.ToleranceError) (json.RawMessage, error) {
	s := summary{
		Format:    Format,
		Equation:  report.Equation,
		Converged: report.Converged && missed == nil,
		Unknowns:  report.Unknowns,
		Seconds:   seconds(report.Seconds),
		numbers:   arrange(report, false),
		Notes:     report.Notes,
	}
	if missed != nil {
		s.Limit = missed.Limit
	}
	if report.HasErrors {
		s.Errors = new(arrange(report, true))
	}
	return JSON(s)
}

// arrange lays out a report's values, or their estimated errors, by path.
func arrange(report *pde.Report, estimates bool) numbers {
	n := numbers{Results: object(), Frames: []*tree{}}
	insert(n.Results, report.Results, estimates)
	if report.Equation == "coulomb" {
		n.Results.member("multipliers").opening = '[' // also with no constraint
	}
	for _, frame := range report.Frames {
		t := object()
		if !estimates {
			t.member("time").number = frame.Time
		}
		insert(t, frame.Quantities, estimates)
		t.member(pde.Observables).opening = '{'
		t.member(pde.Probes).member("density").opening = '['
		n.Frames = append(n.Frames, t)
	}
	return n
}

func insert(root *tree, quantities pde.Quantities, estimates bool) {
	for _, q := range quantities {
		if estimates && q.Role == pde.Diagnostic {
			continue
		}
		t := root
		if q.Group != "" {
			t = t.member(q.Group)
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
