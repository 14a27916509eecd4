package app

import (
	"cmp"

	"github.com/fempde/fempde/cmd/internal/report"
	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
)

type showCommand struct {
	Solved string `arg:"" help:"The folder of an earlier solve."`
	viewFlags
	outputFlags
}

func (showCommand) Help() string {
	return "Example:\n\n    fempde show out/banana --log --plot-format pdf -o figures"
}

func (c *showCommand) Run(s *session) error {
	p, solution, err := problems.Open(c.Solved)
	if err != nil {
		return err
	}
	var miss *pde.ToleranceError
	if !solution.Report().Converged {
		phrase, _ := solution.Report().Worst(p.Settings().Target())
		miss = &pde.ToleranceError{Limit: phrase}
	}
	summary, err := output.Summary(solution.Report(), miss)
	if err != nil {
		return err
	}
	page := s.solvePage(p, solution.Report(), miss)
	if c.NoPlots {
		return c.print(s, summary, c.text(page, solution.Report()))
	}
	c.Output, c.NoFields = cmp.Or(c.Output, c.dir(p.Name)+"-figures"), true
	folder, err := c.folder(p.Name, "show", report.File)
	if err != nil {
		return err
	}
	if err := (&solveCommand{viewFlags: c.viewFlags, outputFlags: c.outputFlags}).addFields(s, folder, p, solution, &page); err != nil {
		return err
	}
	folder.Add(report.File, page.Write)
	return c.deliver(s, folder, summary, c.text(page, solution.Report()))
}
