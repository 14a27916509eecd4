package table

import (
	"fmt"
	"strings"
)

// Reading says what was taken from a file, and what was left out.
type Reading struct {
	File string `json:"file"`
	// Shape is that of the points, rows or grid that were taken.
	Shape []int `json:"shape"`
	// These name the columns or arrays that were taken for each purpose.
	Coordinates []string `json:"coordinates,omitempty"`
	Values      []string `json:"values,omitempty"`
	Weights     string   `json:"weights,omitempty"`
	LogWeights  string   `json:"log_weights,omitempty"`
	Time        string   `json:"time,omitempty"`
	Chain       string   `json:"chain,omitempty"`
	Exit        string   `json:"exit,omitempty"`
	// LeftOut names all the others.
	LeftOut []string `json:"left_out"`
	// Warmup counts the rows that were left out as a marked warm-up, and Skipped those
	// that were dropped from each chain on request.
	Warmup  int `json:"warmup,omitempty"`
	Skipped int `json:"skipped,omitempty"`
}

// String returns the reading as a sentence.
func (r Reading) String() string {
	var clauses []string
	for _, role := range [][2]string{{"coordinates", list(r.Coordinates)}, {"values", list(r.Values)},
		{"weights", r.Weights}, {"log-weights", r.LogWeights}, {"time", r.Time}, {"chains", r.Chain}, {"exits", r.Exit}} {
		if role[1] != "" {
			clauses = append(clauses, role[0]+" from "+role[1])
		}
	}
	if len(r.LeftOut) > 0 {
		clauses = append(clauses, "left out "+list(r.LeftOut))
	}
	if r.Warmup > 0 {
		clauses = append(clauses, fmt.Sprintf("left out %d rows of warm-up", r.Warmup))
	}
	if r.Skipped > 0 {
		clauses = append(clauses, fmt.Sprintf("skipped the first %d of each chain", r.Skipped))
	}
	size := join(r.Shape, " × ")
	if len(r.Shape) == 1 {
		size += " rows"
	}
	return fmt.Sprintf("Read %s (%s): %s.", r.File, size, strings.Join(clauses, "; "))
}

// list joins words, and only counts the last of very many.
func list(words []string) string {
	const most = 24
	if len(words) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	return strings.Join(words, ", ")
}
