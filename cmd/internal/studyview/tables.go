package studyview

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fempde/fempde/cmd/internal/report"
	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/validation/study"
)

// format writes a number, or nothing for NaN.
func format(verb string, v float64) string {
	if math.IsNaN(v) {
		return ""
	}
	return fmt.Sprintf(verb, v)
}

// RunTable lists the runs with their cost, outcome and any mesh's least angle.
func (v View) RunTable() output.Table { return v.withAngles(v.outcomes()) }

// withAngles adds a last column to a table of the runs, if any has a least angle.
func (v View) withAngles(table output.Table) output.Table {
	if !slices.ContainsFunc(v.Runs, func(run study.Run) bool { return run.MinAngle > 0 }) {
		return table
	}
	table.Header = append(table.Header, "min_angle")
	for i, run := range v.Runs {
		table.Rows[i] = append(table.Rows[i], format("%.1f", cmp.Or(run.MinAngle, math.NaN())))
	}
	return table
}

func (v View) outcomes() output.Table {
	var table output.Table
	for _, axis := range v.Axes {
		table.Header = append(table.Header, axis.Key)
	}
	table.Header = append(table.Header, "unknowns", "seconds", "status")
	for _, run := range v.Runs {
		unknowns, seconds, status := "", "", "ok"
		if run.Seconds > 0 {
			seconds = fmt.Sprintf("%.3g", run.Seconds)
		}
		if run.Err != nil {
			status = "failed: " + run.Err.Error()
		} else if unknowns = strconv.Itoa(run.Report.Unknowns); !run.Report.Converged {
			status = "not converged"
		} else if run.Validation != nil {
			status = verdict(run.Validation)
		}
		table.Rows = append(table.Rows, append(slices.Clone(run.Values), unknowns, seconds, status))
	}
	return table
}

func verdict(validation json.RawMessage) string {
	var found struct{ Consistent bool }
	if json.Unmarshal(validation, &found) == nil && found.Consistent {
		return "consistent"
	}
	return "inconsistent"
}

// Tables returns a table for each quantity that is shown, in each series.
func (v View) Tables() (tables []report.Table) {
	for _, path := range v.Paths {
		for _, series := range v.Series {
			if c, ok := series.Find(path); ok {
				tables = append(tables, report.Table{Heading: v.heading(series, c), Table: v.table(series, c)})
			}
		}
	}
	return tables
}

func (v View) heading(series study.Series, c study.Convergence) string {
	heading := v.title(c.Path)
	if series.Label != "" {
		heading += ", " + series.Label
	}
	switch {
	case v.sweep(c):
	case !math.IsNaN(c.Order):
		if heading += fmt.Sprintf(": order %.2f", c.Order); !math.IsNaN(c.Limit) {
			heading += ", extrapolated limit " + output.PlusMinus(c.Limit, c.LimitError)
		}
	case slices.ContainsFunc(series.Steps, math.IsNaN):
	case slices.ContainsFunc(c.Caveats, func(caveat study.Caveat) bool { return caveat != "" }):
		heading += ": no order can be told"
	}
	return heading
}

func (v View) table(series study.Series, c study.Convergence) output.Table {
	sweep := v.sweep(c)
	table := output.Table{Header: []string{v.key(), "value"}}
	if !sweep && c.Basis != study.Itself {
		table.Header = append(table.Header, map[study.Basis]string{study.Against: "error", study.Differences: "change to next"}[c.Basis])
	}
	ordered := !sweep && slices.ContainsFunc(c.Orders, func(p float64) bool { return !math.IsNaN(p) })
	if ordered {
		table.Header = append(table.Header, "order")
	}
	for i, run := range series.Runs {
		value := format("%.12g", c.Values[i])
		if c.Uncertainties[i] > 0 {
			value = output.PlusMinus(c.Values[i], c.Uncertainties[i])
		} else if c.Basis == study.Itself {
			value = format("%.3e", c.Values[i])
		}
		row := []string{v.Runs[run].Values[v.Along], value}
		if !sweep && c.Basis != study.Itself {
			row = append(row, format("%.3e", c.Errors[i]))
		}
		if order, caveat := orderAt(c, i); ordered && caveat != "" {
			row = append(row, strings.TrimSpace(format("%.2f", order)+" ("+string(caveat)+")"))
		} else if ordered {
			row = append(row, format("%.2f", order))
		}
		table.Rows = append(table.Rows, row)
	}
	if sweep && len(series.Runs) > 1 && series.Runs[0] > series.Runs[len(series.Runs)-1] {
		slices.Reverse(table.Rows) // a sweep has no coarse end, so it runs the way it was typed
	}
	return table
}

// CSV returns a row for each run, with the value, error and order of every
// quantity.
func (v View) CSV() output.Table {
	table := v.outcomes()
	all := v.quantities()
	column := map[string]int{}
	for _, c := range all {
		column[c.Path] = len(table.Header)
		table.Header = append(table.Header, c.Path, c.Path+":uncertainty", c.Path+":error", c.Path+":order", c.Path+":caveat")
	}
	for i, row := range table.Rows {
		table.Rows[i] = append(row, make([]string, len(table.Header)-len(row))...)
	}
	for _, series := range v.Series {
		for _, c := range series.Quantities {
			for i, run := range series.Runs {
				order, caveat := orderAt(c, i)
				copy(table.Rows[run][column[c.Path]:], []string{
					format("%v", c.Values[i]), format("%v", c.Uncertainties[i]), format("%v", c.Errors[i]), format("%v", order), string(caveat),
				})
			}
		}
	}
	return v.withAngles(table)
}

// LaTeX returns a document of the tables.
func (v View) LaTeX() string {
	tables := v.Tables()
	if tables == nil {
		tables = []report.Table{{Heading: "runs", Table: v.RunTable()}}
	}
	var body strings.Builder
	for _, table := range tables {
		body.WriteString(table.LaTeX(table.Heading))
	}
	return output.LaTeXDocument(body.String())
}
