// Package report writes report.html: one file, needing no network, that shows a
// result together with the problem and the command behind it.
package report

import (
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"

	"github.com/fempde/fempde/cmd/internal/plots"
	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/internal/par"
)

// File is the name of a report.
const File = "report.html"

//go:embed page.html
var source embed.FS

// Page is the content of a report. All of its text is shown as it is.
type Page struct {
	Title string
	// Head has lines that say what was solved, and how.
	Head []string
	// Verdict is the outcome in a sentence, and Good says if it is the hoped one.
	Verdict string
	Good    bool
	// Equation is the name of the equation, which the page states in full.
	Equation string
	Tables   []Table
	Notes    []string
	// Frames go under a slider, and Overlay, if set, can be laid over them.
	Frames  []Frame
	Overlay *plots.Figure
	Figures []*plots.Figure
	// Problem is the problem as it was typed, and Command reproduces the result.
	Problem, Command string
	Version          string
}

// Table is a table with an optional heading.
type Table struct {
	Heading string
	output.Table
}

// Frame is one position of the slider.
type Frame struct {
	Label  string
	Figure *plots.Figure
}

// FrameLabel names frame k of n on a slider, and counts them if it has room for fewer.
func FrameLabel(time float64, k, n, room int) string {
	if n > room {
		return fmt.Sprintf("t = %.6g (frame %d of %d)", time, k+1, n)
	}
	return fmt.Sprintf("t = %.6g", time)
}

// Write draws the page's figures and writes it.
func (p Page) Write(w io.Writer) error {
	figures := slices.Clone(p.Figures)
	for _, frame := range p.Frames {
		figures = append(figures, frame.Figure)
	}
	// Others are drawing the first figures for their own files, so start last.
	slices.Reverse(figures)
	err := par.Each(len(figures), func(i int) error {
		_, err := figures[i].PNG()
		return err
	})
	if err != nil {
		return err
	}
	page, err := template.New("page.html").Funcs(template.FuncMap{"source": imageSource, "statement": statement}).ParseFS(source, "page.html")
	if err != nil {
		return err
	}
	return page.Execute(w, p)
}

// imageSource returns a src attribute that holds the figure.
func imageSource(figure *plots.Figure) (template.HTMLAttr, error) {
	data, err := figure.PNG()
	return template.HTMLAttr(`src="data:image/png;base64,` + base64.StdEncoding.EncodeToString(data) + `"`), err
}
