package output

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// Table is text in rows and columns, for a terminal, a page or a paper.
type Table struct {
	// Header may be empty.
	Header []string
	Rows   [][]string
}

// lineWidth is the widest that a printed table gets.
const lineWidth = 110

// String aligns the columns. Those that do not fit go into further blocks, each
// of which repeats the first column.
func (t Table) String() string {
	var rows [][]string
	for _, row := range append([][]string{t.Header}, t.Rows...) {
		if len(row) > 0 {
			rows = append(rows, slices.Clone(row))
		}
	}
	if len(rows) == 0 {
		return ""
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for j, cell := range row {
			row[j] = Printable(cell)
			widths[j] = max(widths[j], utf8.RuneCountInString(row[j])+3)
		}
	}
	var blocks []string
	for lo, hi := 1, 1; lo < len(widths); lo = hi {
		for used := widths[0]; hi < len(widths) && (hi == lo || used+widths[hi] <= lineWidth); hi++ {
			used += widths[hi]
		}
		var block strings.Builder
		for _, row := range rows {
			line := fmt.Sprintf("%-*s", widths[0], row[0])
			for j := lo; j < hi; j++ {
				line += fmt.Sprintf("%-*s", widths[j], row[j])
			}
			block.WriteString(strings.TrimRight(line, " ") + "\n")
		}
		blocks = append(blocks, block.String())
	}
	return strings.Join(blocks, "\n")
}

// PlusMinus writes a value to the digit that its error reaches, and the error
// rounded up to one digit.
func PlusMinus(value, err float64) string {
	if !(err > 0) || math.IsInf(err, 0) || !scalar.Finite(value) {
		return fmt.Sprintf("%.10g ± %.1g", value, math.Abs(err))
	}
	const mostDigits = 14
	place := math.Floor(math.Log10(err))
	unit := math.Pow(10, place)
	bound := strconv.FormatFloat(math.Ceil(err/unit-1e-9)*unit, 'e', 0, 64)
	if math.Abs(value) < unit/2 {
		return "0 ± " + bound
	}
	leading := math.Floor(math.Log10(math.Abs(value)))
	place = max(place, leading-mostDigits+1)
	if leading < -4 || leading > 6 {
		return fmt.Sprintf("%.*e ± %s", int(max(0, leading-place)), value, bound)
	}
	return fmt.Sprintf("%.*f ± %s", int(max(0, -place)), value, bound)
}

func cell(q pde.Quantity, estimated bool) string {
	switch {
	case q.Group == pde.ExactErrors || q.Role == pde.Diagnostic && q.Name != "mass":
		return fmt.Sprintf("%.3g", q.Value)
	case q.Role == pde.Diagnostic || !estimated:
		return fmt.Sprintf("%.10g", q.Value)
	}
	return PlusMinus(q.Value, q.Error)
}

// Spread returns at most count of the numbers 0 to n−1, evenly spaced from the
// first to the last.
func Spread(n, count int) []int {
	chosen := make([]int, min(n, count))
	for i := 1; i < len(chosen); i++ {
		chosen[i] = int(math.Round(float64(i*(n-1)) / float64(len(chosen)-1)))
	}
	return chosen
}

// The most that the tables of a report show.
const (
	shownFrames     = 25
	shownQuantities = 60
)

// prominence orders a frame's numbers for a reader, with the equation's own first.
func prominence(q pde.Quantity) int {
	groups := []string{"", pde.Exited, pde.ExitRate, pde.MeanGroup, pde.Observables, pde.ExactErrors, pde.Probes, pde.Committors}
	if q.Group == "" && q.Role == pde.Diagnostic {
		return len(groups)
	}
	return slices.Index(groups, q.Group)
}

// Tables returns a report's numbers as value ± error: first the results, then
// the frames. The sentence is empty unless some were left out.
func Tables(r *pde.Report) (tables []Table, omitted string) {
	list := func(quantities pde.Quantities, rows ...[]string) {
		for _, q := range quantities[:min(len(quantities), shownQuantities)] {
			rows = append(rows, []string{q.Path(), cell(q, r.HasErrors)})
		}
		if len(rows) > 0 {
			tables = append(tables, Table{Rows: rows})
		}
	}
	list(r.Results)
	if len(r.Frames) == 0 {
		return tables, ""
	}
	last := r.Frames[len(r.Frames)-1]
	last.Quantities = slices.SortedStableFunc(slices.Values(last.Quantities), func(a, b pde.Quantity) int { return prominence(a) - prominence(b) })
	if len(r.Frames) > shownFrames || len(last.Quantities) > shownQuantities {
		omitted = "Some frames or quantities are left out here: " + SummaryFile + " has them all."
	}
	if len(r.Frames) == 1 {
		list(last.Quantities, []string{"time", fmt.Sprintf("%.6g", last.Time)})
		return tables, omitted
	}
	frames := Table{Header: []string{"time"}}
	for _, q := range last.Quantities[:min(len(last.Quantities), shownQuantities)] {
		frames.Header = append(frames.Header, q.Path())
	}
	for _, k := range Spread(len(r.Frames), shownFrames) {
		cells := map[string]string{"time": fmt.Sprintf("%.6g", r.Frames[k].Time)}
		for _, q := range r.Frames[k].Quantities {
			cells[q.Path()] = cell(q, r.HasErrors)
		}
		row := make([]string, len(frames.Header))
		for j, path := range frames.Header {
			row[j] = cells[path]
		}
		frames.Rows = append(frames.Rows, row)
	}
	return append(tables, frames), omitted
}
