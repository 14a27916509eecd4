package output

import (
	"strconv"

	"github.com/fempde/fempde/pde"
)

// StoredReport is a [pde.Report] in the form that is stored. Unlike a summary it
// loses nothing, and its names do not follow those of the Go types.
type StoredReport struct {
	Equation  string           `json:"equation"`
	Converged bool             `json:"converged"`
	HasErrors bool             `json:"has_errors"`
	Unknowns  int              `json:"unknowns"`
	Seconds   seconds          `json:"seconds"`
	Results   []storedQuantity `json:"results"`
	Frames    []storedFrame    `json:"frames"`
	Notes     []string         `json:"notes,omitempty"`
}

type storedFrame struct {
	Time       float64          `json:"time"`
	Quantities []storedQuantity `json:"quantities"`
}

type storedQuantity struct {
	Group string    `json:"group,omitempty"`
	Name  string    `json:"name"`
	Index []int     `json:"index,omitempty"`
	Value anyNumber `json:"value"`
	Error anyNumber `json:"error"`
	Scale anyNumber `json:"scale"`
	Role  pde.Role  `json:"role"`
}

// anyNumber is stored as text, which keeps infinities and NaN.
type anyNumber float64

func (n anyNumber) MarshalText() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(n), 'g', -1, 64), nil
}

func (n *anyNumber) UnmarshalText(text []byte) error {
	v, err := strconv.ParseFloat(string(text), 64)
	*n = anyNumber(v)
	return err
}

// StoreReport returns r in its stored form.
func StoreReport(r *pde.Report) StoredReport {
	store := func(quantities pde.Quantities) (stored []storedQuantity) {
		for _, q := range quantities {
			stored = append(stored, storedQuantity{q.Group, q.Name, q.Index, anyNumber(q.Value), anyNumber(q.Error), anyNumber(q.Scale), q.Role})
		}
		return stored
	}
	s := StoredReport{r.Equation, r.Converged, r.HasErrors, r.Unknowns, seconds(r.Seconds), store(r.Results), nil, r.Notes}
	for _, frame := range r.Frames {
		s.Frames = append(s.Frames, storedFrame{frame.Time, store(frame.Quantities)})
	}
	return s
}

// Report returns the report that was stored.
func (s StoredReport) Report() *pde.Report {
	restore := func(stored []storedQuantity) (quantities pde.Quantities) {
		for _, q := range stored {
			quantities = append(quantities, pde.Quantity{
				Group: q.Group, Name: q.Name, Index: q.Index,
				Value: float64(q.Value), Error: float64(q.Error), Scale: float64(q.Scale), Role: q.Role,
			})
		}
		return quantities
	}
	r := &pde.Report{
		Equation: s.Equation, Converged: s.Converged, HasErrors: s.HasErrors, Unknowns: s.Unknowns,
		Seconds: pde.Seconds(s.Seconds), Results: restore(s.Results), Notes: s.Notes,
	}
	for _, frame := range s.Frames {
		r.Frames = append(r.Frames, pde.Frame{Time: frame.Time, Quantities: restore(frame.Quantities)})
	}
	return r
}
