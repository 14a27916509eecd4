package output

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/fempde/fempde/pde"
)

// StoredReport is a [pde.Report] in the form that is stored. Unlike a summary it
// loses nothing, and its names do not follow those of the Go types.
type StoredReport struct {
	Equation  string           `json:"equation"`
	Converged bool             `json:"converged"`
	HasErrors bool             `json:"has_errors"`
	Method    string           `json:"discretisation,omitempty"`
	Unknowns  int              `json:"unknowns"`
	Seconds   seconds          `json:"seconds"`
	Results   storedQuantities `json:"results"`
	Frames    []storedFrame    `json:"frames"`
	Notes     []string         `json:"notes,omitempty"`
}

type storedFrame struct {
	Time       float64          `json:"time"`
	Quantities storedQuantities `json:"quantities"`
}

// storedQuantities takes its stored form only while it is written or read, so that a
// large report is never held twice.
type storedQuantities pde.Quantities

type storedQuantity struct {
	Group string    `json:"group,omitempty"`
	Name  string    `json:"name"`
	Index []int     `json:"index,omitempty"`
	Value anyNumber `json:"value"`
	Error anyNumber `json:"error"`
	Scale anyNumber `json:"scale"`
	Role  pde.Role  `json:"role"`
}

func (qs storedQuantities) MarshalJSON() ([]byte, error) {
	var stored []storedQuantity
	for _, q := range qs {
		stored = append(stored, storedQuantity{q.Group, q.Name, q.Index, anyNumber(q.Value), anyNumber(q.Error), anyNumber(q.Scale), q.Role})
	}
	return json.Marshal(stored)
}

func (qs *storedQuantities) UnmarshalJSON(data []byte) error {
	var stored []storedQuantity
	err := json.Unmarshal(data, &stored)
	*qs = slices.Grow(storedQuantities(nil), len(stored))
	for _, q := range stored {
		*qs = append(*qs, pde.Quantity{
			Group: q.Group, Name: q.Name, Index: q.Index,
			Value: float64(q.Value), Error: float64(q.Error), Scale: float64(q.Scale), Role: q.Role,
		})
	}
	return err
}

// shareNames drops the copies of the names and indices that an earlier frame has in the same places.
func (qs storedQuantities) shareNames(earlier storedQuantities) {
	for i, same := range earlier[:min(len(earlier), len(qs))] {
		if q := &qs[i]; q.Group == same.Group && q.Name == same.Name && slices.Equal(q.Index, same.Index) {
			q.Group, q.Name, q.Index = same.Group, same.Name, same.Index
		}
	}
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

// StoreReport returns r in its stored form, which shares r's quantities.
func StoreReport(r *pde.Report) StoredReport {
	s := StoredReport{r.Equation, r.Converged, r.HasErrors, r.Discretisation, r.Unknowns, seconds(r.Seconds), storedQuantities(r.Results), nil, r.Notes}
	for _, frame := range r.Frames {
		s.Frames = append(s.Frames, storedFrame{frame.Time, storedQuantities(frame.Quantities)})
	}
	return s
}

// Report returns the report that was stored.
func (s StoredReport) Report() *pde.Report {
	r := &pde.Report{
		Equation: s.Equation, Converged: s.Converged, HasErrors: s.HasErrors, Discretisation: s.Method, Unknowns: s.Unknowns,
		Seconds: pde.Seconds(s.Seconds), Results: pde.Quantities(s.Results), Notes: s.Notes,
	}
	for _, frame := range s.Frames {
		r.Frames = append(r.Frames, pde.Frame{Time: frame.Time, Quantities: pde.Quantities(frame.Quantities)})
	}
	return r
}
