package output

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/fempde/fempde/internal/scalar"
)

// Table is text in rows and columns, for a terminal, a page or a paper.
type Table struct {
	// Header may be empty.
	Header []string
	Rows   [][]string
}

// lineWidth is the widest that a printed table gets.
const lineWidth = 120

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
func PlusMinus(value, err float64) string { return digits(value, err) + " ± " + bound(err) }

// lastPlace returns the power of ten of an error's first digit, if it has one.
func lastPlace(err float64) (place float64, ok bool) {
	return math.Floor(math.Log10(err)), err > 0 && !math.IsInf(err, 0)
}

func bound(err float64) string {
	place, ok := lastPlace(err)
	if !ok {
		return fmt.Sprintf("%.1g", math.Abs(err))
	}
	unit := math.Pow(10, place)
	return strconv.FormatFloat(math.Ceil(err/unit-1e-9)*unit, 'e', 0, 64)
}

func digits(value, err float64) string {
	const mostDigits = 14
	place, ok := lastPlace(err)
	if !ok || !scalar.Finite(value) {
		return fmt.Sprintf("%.10g", value)
	}
	if math.Abs(value) < math.Pow(10, place)/2 {
		return "0"
	}
	leading := math.Floor(math.Log10(math.Abs(value)))
	place = max(place, leading-mostDigits+1)
	if leading < -4 || leading > 6 {
		return fmt.Sprintf("%.*e", int(max(0, leading-place)), value)
	}
	return fmt.Sprintf("%.*f", int(max(0, -place)), value)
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
