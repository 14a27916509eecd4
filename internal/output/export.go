package output

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// WriteCSV writes the table with its header. Text that a spreadsheet would take
// for a formula gets an apostrophe in front.
func (t Table) WriteCSV(w io.Writer) error {
	var records [][]string
	for _, row := range append([][]string{t.Header}, t.Rows...) {
		record := make([]string, len(row))
		for j, cell := range row {
			if _, err := strconv.ParseFloat(cell, 64); err != nil && strings.IndexAny(cell, "=+-@\t\r") == 0 {
				cell = "'" + cell
			}
			record[j] = cell
		}
		records = append(records, record)
	}
	return csv.NewWriter(w).WriteAll(records)
}

// LaTeX returns the table as a tabular environment that needs no package.
func (t Table) LaTeX() string {
	var w strings.Builder
	row := func(cells []string) {
		escaped := make([]string, len(cells))
		for j, cell := range cells {
			escaped[j] = LaTeXText(cell)
		}
		// The braces keep a leading [ or * from being read as part of the last \\.
		fmt.Fprintf(&w, "{}%s \\\\\n", strings.Join(escaped, " & "))
	}
	fmt.Fprintf(&w, "\\begin{tabular}{%s}\n\\hline\n", strings.Repeat("r", len(t.Header)))
	row(t.Header)
	w.WriteString("\\hline\n")
	for _, cells := range t.Rows {
		row(cells)
	}
	w.WriteString("\\hline\n\\end{tabular}\n")
	return w.String()
}

// LaTeXText sets the numbers in a phrase as mathematics, and the rest as text.
func LaTeXText(phrase string) string {
	words := strings.Fields(phrase)
	for i, word := range words {
		if _, err := strconv.ParseFloat(word, 64); err != nil || strings.Trim(word, "0123456789.e+-") != "" {
			words[i] = latexWord(word)
		} else if mantissa, exponent, ok := strings.Cut(word, "e"); ok {
			power, _ := strconv.Atoi(exponent) // it is part of a valid number
			words[i] = fmt.Sprintf(`$%s\times10^{%d}$`, mantissa, power)
		} else {
			words[i] = "$" + word + "$"
		}
	}
	return strings.Join(words, " ")
}

func latexWord(text string) string {
	symbols := map[rune]string{
		'\\': `\textbackslash{}`, '^': `\textasciicircum{}`, '~': `\textasciitilde{}`, '<': `$<$`, '>': `$>$`, '|': `$|$`,
		'±': `$\pm$`, '¹': `$^1$`, '²': `$^2$`, '₁': `$_1$`, 'ρ': `$\rho$`,
	}
	var w strings.Builder
	for _, r := range text {
		switch {
		case symbols[r] != "":
			w.WriteString(symbols[r])
		case strings.ContainsRune("&%$#_{}", r):
			w.WriteString(`\` + string(r))
		case r < ' ' || r > '~': // plain LaTeX stops at most of these
			fmt.Fprintf(&w, "[U+%04X]", r)
		default:
			w.WriteRune(r)
		}
	}
	return w.String()
}
