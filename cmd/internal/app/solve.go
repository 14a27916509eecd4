package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fempde/fempde/cmd/internal/plots"
	"github.com/fempde/fempde/cmd/internal/report"
	"github.com/fempde/fempde/internal/missed"
	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
)

const solutionFile = "solution.npz"

type solveCommand struct {
	problemFlags
	limitFlags
	viewFlags
	outputFlags
}

func (solveCommand) Help() string {
	return "Example:\n\n    fempde solve banana --set tolerance=1e-6 -o results\n\n" + report.Statements()
}

func (c *solveCommand) Run(s *session) error {
	p, err := c.load(0)
	if err != nil {
		return err
	}
	folder, err := c.solveFolder(p)
	if err != nil {
		return err
	}
	p.Settings().NumbersOnly, p.TimeLimit = c.NoFields, c.timeLimit()
	began := time.Now()
	solution, miss, err := s.solve(p)
	if stopped, ok := errors.AsType[*pde.ToleranceError](err); ok && s.ctx.Err() == nil {
		solution, miss = unsolved{report: &pde.Report{Equation: p.Equation, HasErrors: true, Seconds: pde.Seconds{Total: time.Since(began).Seconds()}}}, stopped
		c.NoFields, c.NoPlots = true, true
	} else if err != nil {
		return err
	}
	if s.ctx.Err() != nil && miss != nil {
		return c.keepFrames(s, p, solution, miss)
	}
	return c.write(s, folder, p, solution, miss)
}

// unsolved stands for a solve that met a limit before it had any number. It has only its report.
type unsolved struct {
	pde.Solution
	report *pde.Report
}

func (u unsolved) Report() *pde.Report { return u.report }

func (c *solveCommand) solveFolder(p *problems.Problem) (*output.Folder, error) {
	return c.folder(p.Name, "solve", output.SummaryFile, solutionFile, output.StoredFile, output.ArraysFile)
}

// keepFrames writes what an interrupted solve has finished. It goes into a folder
// of its own, so that it replaces no earlier result.
func (c *solveCommand) keepFrames(s *session, p *problems.Problem, solution pde.Solution, miss *pde.ToleranceError) error {
	s.say(miss.Error())
	if len(solution.Report().Frames) == 0 {
		return miss
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	quick := *c
	quick.Output, quick.NoPlots = filepath.Join(c.dir(p.Name), "interrupted"), true
	calm := &session{ctx: context.WithoutCancel(s.ctx), stdout: s.stdout, stderr: s.stderr, args: s.args}
	folder, err := quick.solveFolder(p)
	if err != nil {
		return err
	}
	return quick.write(calm, folder, p, solution, miss)
}

func (c *solveCommand) write(s *session, folder *output.Folder, p *problems.Problem, solution pde.Solution, miss *pde.ToleranceError) error {
	s.noteRead(p.Readings()...)
	summary, err := s.withRead(output.Summary(solution.Report(), miss))
	if err != nil {
		return err
	}
	page := s.solvePage(p, solution.Report(), miss)
	if err := c.addFields(s, folder, p, solution, &page); err != nil {
		return err
	}
	if c.NoFields {
		p.Keep(folder, nil)
	} else {
		p.Keep(folder, solution)
	}
	folder.Add(report.File, page.Write)
	folder.AddBytes(output.SummaryFile, summary)
	if err := c.deliver(s, folder, summary, c.text(page, solution.Report())); err != nil || miss == nil {
		return err
	}
	return miss
}

// solve solves p behind a progress bar. A solution that misses the tolerance
// comes with the reason, and no error.
func (s *session) solve(p *problems.Problem) (pde.Solution, *pde.ToleranceError, error) {
	tell, finish := s.progress()
	defer finish()
	p.Settings().Progress = tell
	solution, err := p.Solve(s.ctx)
	miss, err := missed.Tolerance(solution, err)
	return solution, miss, err
}

// addFields queues the fields' files and pictures, as far as they are wanted.
func (c *solveCommand) addFields(s *session, folder *output.Folder, p *problems.Problem, solution pde.Solution, page *report.Page) error {
	if c.NoFields && c.NoPlots {
		return nil
	}
	fields, err := solution.Fields(s.ctx)
	if err != nil {
		return p.Locate(err)
	}
	if !c.NoPlots {
		solved := plots.Pictures(solution, p.Settings(), fields, exitsOf(p), c.Log)
		c.addFigures(folder, solved.Figures...)
		page.Figures = solved.Figures
		if addSlider(page, solved); solved.Animated {
			addAnimation(folder, page.Frames)
		}
	}
	if !c.NoFields {
		folder.Add(solutionFile, func(w io.Writer) error { return output.WriteSolution(w, fields) })
		folder.AddVTK(fields)
	}
	return nil
}

func addSlider(page *report.Page, solved *plots.Solved) {
	const mostFrames = 41
	if solved.Frame == nil {
		return
	}
	for _, k := range output.Spread(len(solved.Fields.Times), mostFrames) {
		label := report.FrameLabel(solved.Fields.Times[k], k, len(solved.Fields.Times), mostFrames)
		page.Frames = append(page.Frames, report.Frame{Label: label, Figure: plots.NewFigure("frame", label, solved.Frame(k))})
	}
	page.Overlay = solved.MeshOverlay(solved.Frame(0))
}

func addAnimation(folder *output.Folder, frames []report.Frame) {
	var figures []*plots.Figure
	for _, frame := range frames {
		figures = append(figures, frame.Figure)
	}
	folder.Add("density.gif", func(w io.Writer) error { return plots.WriteGIF(w, figures) })
}

// solvePage returns the report of a solve, without its pictures.
func (s *session) solvePage(p *problems.Problem, r *pde.Report, miss *pde.ToleranceError) report.Page {
	page := s.page(p, p.Equation)
	cost := fmt.Sprintf("with %d unknowns in %.2g s", r.Unknowns, r.Seconds.Total)
	switch page.Good = miss == nil; {
	case miss != nil:
		page.Verdict = fmt.Sprintf("NOT converged %s: %s.", cost, miss.Limit)
	case r.HasErrors:
		page.Verdict = fmt.Sprintf("Solved to a tolerance of %g %s.", p.Settings().Target(), cost)
	default:
		page.Verdict = fmt.Sprintf("Solved on a fixed mesh %s; errors are not estimated.", cost)
	}
	if page.Head = describeWalls(p); r.Discretisation != "" {
		page.Head = append(page.Head, "Discretisation: "+r.Discretisation+".")
	}
	page.Tables, page.Notes = untitled(output.Tables(r)), r.Notes
	return page
}

func untitled(tables []output.Table) (all []report.Table) {
	for _, table := range tables {
		all = append(all, report.Table{Table: table})
	}
	return all
}

// text returns the page of a solve for a terminal, with a digest of its numbers unless all are wanted.
func (f viewFlags) text(page report.Page, r *pde.Report) string {
	if !f.All {
		tables, omitted := output.Digest(r)
		if page.Tables = untitled(tables); omitted != "" {
			page.Notes = append([]string{omitted}, page.Notes...)
		}
	}
	return pageText(page)
}

// pageText returns a report's verdict, tables and notes for a terminal.
func pageText(page report.Page) string {
	var text strings.Builder
	for _, line := range slices.Concat([]string{page.Title}, page.Head, []string{page.Verdict}) {
		fmt.Fprintln(&text, output.Printable(line))
	}
	for _, table := range page.Tables {
		if table.Heading != "" {
			fmt.Fprintf(&text, "\n%s", output.Printable(table.Heading))
		}
		fmt.Fprintf(&text, "\n%s", table.Table)
	}
	if len(page.Notes) > 0 {
		text.WriteString("\n")
	}
	for _, note := range page.Notes {
		fmt.Fprintln(&text, output.Printable(note))
	}
	return text.String()
}
