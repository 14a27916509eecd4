package table

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// line is a line that holds something, with its number in the file.
type line struct {
	number int
	text   string
}

// lineBytes is the size of a line.
const lineBytes = 24

// sheet is a text table on its way to an array.
type sheet struct {
	rows      []line // the lines that are not comments; in the end, the data alone
	comments  []line // those above the first row
	separator byte   // a space stands for any run of blanks
	names     []string
	skip      int // columns of row labels
	width     int // columns, those included
	cells     []string
}

func parseText(data []byte, options Options) (*Array, error) {
	// The decoded text and its copy are held at once, with a record of each line.
	if err := checkRoom(0, 2*len(data)+lineBytes*max(bytes.Count(data, []byte("\n")), bytes.Count(data, []byte("\r")))); err != nil {
		return nil, err
	}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	text := string(decoded)
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("it is neither text nor a NumPy file: save it as CSV in UTF-8, or with numpy.save")
	}
	s := &sheet{}
	s.splitLines(text)
	if err := s.findLayout(); err != nil {
		return nil, err
	}
	a, err := s.read(options)
	if err == nil && !strings.HasSuffix(text, "\n") && !strings.HasSuffix(text, "\r") {
		err = s.checkLastCell()
	}
	return a, err
}

func (s *sheet) splitLines(text string) {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	s.rows = make([]line, 0, strings.Count(text, "\n")+1)
	number := 0
	for text := range strings.SplitSeq(text, "\n") {
		number++
		switch content := strings.TrimSpace(text); {
		case strings.TrimLeft(content, ",;|\" \t\x1a") == "" && content != `""`: // that is pandas's empty cell in one column
		case isComment(content):
			if len(s.rows) == 0 {
				s.comments = append(s.comments, line{number, strings.TrimLeft(content, "#% ")})
			}
		default:
			text, _, _ = strings.Cut(text, " # ")
			s.rows = append(s.rows, line{number, text})
		}
	}
}

// isComment tells a comment from a row that begins with a spreadsheet's error value.
func isComment(text string) bool {
	if text[0] != '#' && text[0] != '%' {
		return false
	}
	return !slices.ContainsFunc([]string{"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"},
		func(value string) bool { return strings.HasPrefix(text, value) })
}

// split returns the cells of a row, trimmed but still quoted. They are valid
// until the next call.
func (s *sheet) split(text string) []string {
	s.cells = s.cells[:0]
	start, quoted := 0, false
	for i := 0; i <= len(text) && len(s.cells) <= maxColumns; i++ {
		if i < len(text) {
			c := text[i]
			quoted = quoted != (c == '"')
			if quoted || c != s.separator && (c != '\t' || s.separator != ' ') {
				continue
			}
		}
		if cell := strings.TrimSpace(text[start:i]); cell != "" || s.separator != ' ' {
			s.cells = append(s.cells, cell)
		}
		start = i + 1
	}
	return s.cells
}

func unquote(cell string) string {
	if last := len(cell) - 1; last > 0 && cell[0] == cell[last] && (cell[0] == '"' || cell[0] == '\'') {
		return strings.TrimSpace(cell[1:last])
	}
	return cell
}

// extent returns the number of cells up to the last that is not empty.
func extent(cells []string) int {
	n := len(cells)
	for n > 0 && unquote(cells[n-1]) == "" {
		n--
	}
	return n
}

// read converts the data rows.
func (s *sheet) read(options Options) (*Array, error) {
	a := &Array{}
	kept := s.chooseColumns(a)
	a.Shape = []int{len(s.rows), len(kept)}
	if a.Shape[0]*a.Shape[1] > maxValues {
		return nil, errTooLarge
	}
	// A cell and its separator take two bytes, which bounds the room for a ragged table.
	count := 0
	for _, row := range s.rows {
		count += min(len(kept), (len(row.text)+1)/2)
	}
	if err := checkRoom(count, 0); err != nil {
		return nil, err
	}
	a.Values = make([]float64, 0, count)
	var marks decimalMarks
	for k, row := range s.rows {
		cells := s.split(row.text)
		if len(cells) < s.width || extent(cells) > s.width {
			return nil, s.ragged(k, min(len(cells), max(extent(cells), s.width)))
		}
		for _, column := range kept {
			cell := unquote(cells[column])
			v, kind := parseCell(cell)
			if len(a.Values) == 0 {
				a.Complex = kind == complexCell
			}
			switch {
			case kind == realCell && !a.Complex:
				a.Values = append(a.Values, real(v))
				marks.note(cell, row.number, column)
			case kind == complexCell && a.Complex:
				a.Values = append(a.Values, real(v), imag(v))
			case kind == missingCell && options.Missing && !a.Complex:
				a.Values = append(a.Values, math.NaN())
			default:
				return nil, s.fault(place{row.number, column, cell}, describe(cell, kind))
			}
		}
	}
	if a.Complex {
		if a.Shape[1] == 1 {
			a.Shape = a.Shape[:1]
		}
		a.Shape, a.Names = append(a.Shape, 2), nil
	}
	if at, cause := marks.check(s.separator); cause != "" {
		return nil, s.fault(at, cause)
	}
	return a, nil
}

// chooseColumns returns the columns to read, and sets the array's names. It
// leaves out named columns of remarks or labels: those with text and no number.
func (s *sheet) chooseColumns(a *Array) (kept []int) {
	hasNumber, firstText := make([]bool, s.width), make([]place, s.width)
	for _, row := range s.sample() {
		for column, cell := range s.split(row.text) {
			switch _, kind := parseCell(unquote(cell)); {
			case column >= s.width || kind == missingCell:
			case kind != textCell || looksNumeric(unquote(cell)):
				hasNumber[column] = true
			case firstText[column].row == 0:
				firstText[column] = place{row.number, column, unquote(cell)}
			}
		}
	}
	mayOmit := s.names != nil && len(s.rows) > 1 && slices.Contains(hasNumber[s.skip:], true)
	a.Omitted = map[string]error{}
	for column := s.skip; column < s.width; column++ {
		if at := firstText[column]; mayOmit && !hasNumber[column] && at.row > 0 {
			a.Omitted[s.names[column-s.skip]] = s.fault(at, describe(at.cell, textCell))
			continue
		}
		kept = append(kept, column)
		if s.names != nil {
			a.Names = append(a.Names, s.names[column-s.skip])
		}
	}
	return kept
}

// place is a cell and where it stands.
type place struct {
	row, column int
	cell        string
}

func (s *sheet) fault(at place, cause string) error {
	name := ""
	if s.names != nil {
		name = " (" + s.names[at.column-s.skip] + ")"
	}
	return fmt.Errorf("row %d, column %d%s: %s", at.row, at.column+1, name, cause)
}

func (s *sheet) ragged(k, cells int) error {
	cause := "the table is ragged"
	if k == len(s.rows)-1 && k > 0 && cells < s.width {
		cause = "the table is cut off, or ends in a note (begin that with #)"
	}
	return fmt.Errorf("row %d has %d cell(s) where the table has %d column(s): %s", s.rows[k].number, cells, s.width, cause)
}

// checkLastCell catches a file of fixed-length numbers that ends inside its last one.
func (s *sheet) checkLastCell() error {
	const evidence = 4 // rows above the last
	if len(s.rows) <= evidence {
		return nil
	}
	var lengths []int
	var cell string
	for _, row := range s.rows[max(0, len(s.rows)-50):] {
		cell = s.split(row.text)[s.width-1]
		lengths = append(lengths, len(strings.TrimPrefix(cell, "-")))
	}
	others, last := lengths[:len(lengths)-1], lengths[len(lengths)-1]
	if slices.Min(others) == slices.Max(others) && others[0] >= 8 && last < others[0] {
		return s.fault(place{s.rows[len(s.rows)-1].number, s.width - 1, cell},
			fmt.Sprintf("the file seems cut off inside %q; if it is whole, end it with a line break", cell))
	}
	return nil
}
