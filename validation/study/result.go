package study

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/fempde/fempde/internal/output"
)

// Result holds a study's runs and what they show. As JSON it is study.json.
type Result struct {
	Axes []Axis
	// Along is the place in Axes of the key that orders are taken along: the
	// first that [Refines], or else the first.
	Along int
	// Runs is in the order of the grid, with the last axis varying fastest.
	Runs []Run
	// Series is empty for a shard.
	Series []Series

	study   *Study
	store   *store
	partial bool
}

// Err tells of the first run that failed or missed its tolerance, if any did.
func (r *Result) Err() error {
	var first error
	faults, failures := 0, 0
	for _, run := range r.Runs {
		err := run.Err
		switch {
		case err != nil:
			failures++
		case !run.Report.Converged:
			err = errors.New("the tolerance was not reached")
		case run.limit != nil && !run.limit.Converged:
			err = errors.New("its limit did not reach the tolerance")
		default:
			continue
		}
		if faults++; first == nil {
			first = fmt.Errorf("%s: %w", run.Label, err)
		}
	}
	switch {
	case first == nil:
		return nil
	case failures == len(r.Runs) && !r.partial:
		return fmt.Errorf("every run failed; %w", first)
	}
	// One run's refusal is not the study's, so it is not wrapped.
	return fmt.Errorf("%d of %d runs fell short; %s", faults, len(r.Runs), first.Error())
}

type runDocument struct {
	Value      json.RawMessage `json:"value"`
	Folder     string          `json:"folder,omitempty"`
	Error      string          `json:"error,omitempty"`
	Seconds    float64         `json:"seconds"`
	MinAngle   float64         `json:"min_angle,omitzero"`
	Summary    json.RawMessage `json:"summary"`
	Sample     json.RawMessage `json:"sample,omitempty"`
	Validation json.RawMessage `json:"validation,omitempty"`
}

type quantityDocument struct {
	Basis         Basis           `json:"basis"`
	Values        []output.Number `json:"values"`
	Uncertainties []output.Number `json:"uncertainties"`
	Errors        []output.Number `json:"errors"`
	Orders        []output.Number `json:"orders"`
	Caveats       []Caveat        `json:"caveats"`
	Order         output.Number   `json:"order"`
	Limit         output.Number   `json:"limit"`
	LimitError    output.Number   `json:"limit_error"`
}

type seriesDocument struct {
	Label      string                      `json:"label"`
	Runs       []int                       `json:"runs"`
	Steps      []output.Number             `json:"h"`
	Quantities map[string]quantityDocument `json:"quantities"`
}

// MarshalJSON implements [json.Marshaler].
func (r *Result) MarshalJSON() ([]byte, error) {
	document := struct {
		Format int                        `json:"format"`
		Study  string                     `json:"study"`
		Keys   []string                   `json:"keys"`
		Along  string                     `json:"along"`
		Runs   []runDocument              `json:"runs"`
		Orders map[string]json.RawMessage `json:"orders"`
		Series []seriesDocument           `json:"series"`
	}{Format: output.Format, Study: r.study.identity(), Along: r.Axes[r.Along].Key, Runs: []runDocument{}, Orders: map[string]json.RawMessage{}}
	for _, axis := range r.Axes {
		document.Keys = append(document.Keys, axis.Key)
	}
	for _, run := range r.Runs {
		values := make([]json.RawMessage, len(run.Values))
		for i, value := range run.Values {
			values[i] = valueJSON(value)
		}
		d := runDocument{oneOrList(values), run.Folder, "", run.Seconds, run.MinAngle, run.Summary, run.Sample, run.Validation}
		if run.Err != nil {
			d.Error = run.Err.Error()
		}
		document.Runs = append(document.Runs, d)
	}
	orders := map[string][]json.RawMessage{}
	for k, series := range r.Series {
		d := seriesDocument{series.Label, series.Runs, numbers(series.Steps), map[string]quantityDocument{}}
		for _, c := range series.Quantities {
			d.Quantities[c.Path] = quantityDocument{
				c.Basis, numbers(c.Values), numbers(c.Uncertainties), numbers(c.Errors), numbers(c.Orders), append([]Caveat{}, c.Caveats...),
				output.Number(c.Order), output.Number(c.Limit), output.Number(c.LimitError),
			}
			if orders[c.Path] == nil {
				orders[c.Path] = make([]json.RawMessage, len(r.Series))
			}
			orders[c.Path][k] = plainJSON(numbers(c.Orders))
		}
		document.Series = append(document.Series, d)
	}
	for path, lists := range orders {
		document.Orders[path] = oneOrList(lists)
	}
	return json.Marshal(document)
}

func numbers(values []float64) []output.Number {
	list := make([]output.Number, len(values))
	for i, v := range values {
		list[i] = output.Number(v)
	}
	return list
}

// plainJSON encodes what cannot fail to be encoded.
func plainJSON[T string | output.Number | []output.Number | []json.RawMessage](v T) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}

func oneOrList(values []json.RawMessage) json.RawMessage {
	if len(values) == 1 {
		return values[0]
	}
	return plainJSON(values)
}

// valueJSON returns a key's value as a number or a list if it is one, and else
// as text.
func valueJSON(value string) json.RawMessage {
	if number := numberIn(value); !math.IsNaN(number) {
		return plainJSON(output.Number(number))
	}
	if json.Valid([]byte(value)) {
		return json.RawMessage(value)
	}
	return plainJSON(value)
}
