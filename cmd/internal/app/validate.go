package app

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fempde/fempde/cmd/internal/plots"
	"github.com/fempde/fempde/cmd/internal/report"
	"github.com/fempde/fempde/cmd/internal/sampleview"
	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation"
)

const validationDocument = "validation.json"

// inconsistent is the error of samples that fail.
type inconsistent struct{}

func (inconsistent) Error() string { return "the samples are inconsistent with the mesh solution" }
func (inconsistent) ExitCode() int { return 3 }

type validateCommand struct {
	problemFlags
	Samples []string `sep:"none" placeholder:"FILE" help:"Your samples: .npy, .npz or a text table (default: those of the built-in method). Repeat it for each chain or replica."`
	layoutFlags
	Time  *float64 `placeholder:"T" help:"The frame that the samples belong to (default: their own times, else the last)."`
	Chain bool     `help:"The rows are successive states of a Markov chain."`
	Null  string   `placeholder:"KIND" help:"What a right sampler is: independent (draws) or particles (the built-in method)."`
	samplerFlags
	limitFlags
	outputFlags
}

func (validateCommand) Help() string {
	return "The problem may be the folder of an earlier solve.\n\nExample:\n\n    fempde validate banana --samples mine.npy"
}

func (c *validateCommand) Run(s *session) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	p, solution, err := c.open()
	if err != nil {
		return err
	}
	samples, p, err := s.readSamples(p, options.Particles, c.layout(), c.Samples, c.layout().Read)
	if err != nil {
		return err
	}
	if samples, err = c.check(p, samples, options); err != nil {
		return err
	}
	folder, err := c.folder(p.Name, "validate", validationDocument)
	if err != nil {
		return err
	}
	if solution == nil {
		points := cmp.Or(options.Particles, validation.DefaultParticles(p)) * max(1, p.Sampler.Replicas)
		if samples != nil {
			points = samples.Frames[0].Len()
		}
		if p.TimeLimit = c.timeLimit(); !slices.ContainsFunc(c.Set, func(set string) bool { return strings.HasPrefix(set, "tolerance") }) {
			p.Settings().Tolerance = validation.Tolerance(p, points)
		}
		if solution, _, err = s.solve(p); err != nil {
			return err
		}
	}
	v := verdict{problem: p, solution: solution, reference: validation.NewReference(p, solution), samples: samples}
	if err := c.compare(s, &v, options); err != nil {
		return err
	}
	return c.write(s, folder, v)
}

// check refuses what can be told without solving. It returns the part of the user's
// samples, if there are any, that is to be compared.
func (c *validateCommand) check(p *problems.Problem, samples *validation.Samples, o validation.SampleOptions) (_ *validation.Samples, err error) {
	if err := validation.Null(c.Null).Check(); err != nil {
		return nil, err
	}
	if c.Time != nil {
		if err := validation.CheckTimes(p, *c.Time); err != nil {
			return nil, err
		}
	}
	switch {
	case samples == nil:
		return nil, o.Check(p)
	case c.Particles != nil || c.Steps != nil || o.Method == validation.Exact:
		return nil, pde.Refuse("--samples", "-n, --steps and --method make samples, so they do not go with a file of them")
	case c.Time != nil:
		return samples.At(*c.Time)
	}
	return samples, validation.CheckTimes(p, samples.Times...)
}

// verdict is a comparison of samples with a solution.
type verdict struct {
	problem   *problems.Problem
	solution  pde.Solution
	reference *validation.Reference
	samples   *validation.Samples
	result    *validation.Result
	// unconverged says that the samples or the density rest on a solve that missed its tolerance.
	unconverged bool
}

// compare validates the samples of v, which it makes if there are none.
func (c *validateCommand) compare(s *session, v *verdict, o validation.SampleOptions) (err error) {
	if v.samples == nil {
		var run *validation.Run
		o.Reference = v.reference
		if v.samples, run, err = s.sample(v.problem, o); err == nil && c.Time != nil {
			v.samples, err = v.samples.At(*c.Time)
		}
		if err != nil {
			return err
		}
		v.unconverged = !run.Converged
	}
	tell, finish := s.progress()
	defer finish()
	v.problem.Settings().Progress = tell
	v.result, err = v.reference.Validate(s.ctx, v.samples, validation.Options{Null: validation.Null(c.Null), Chain: c.Chain, Seed: c.Seed})
	return err
}

func (c *validateCommand) write(s *session, folder *output.Folder, v verdict) error {
	page := s.page(v.problem, "validation")
	sampleview.Describe(&page, v.result, v.samples, len(v.solution.Report().Frames))
	if !c.NoPlots {
		fields, err := v.reference.Fields(s.ctx)
		if err != nil {
			return err
		}
		sampleview.Illustrate(&page, v.result, v.samples.InCoordinatesOf(v.problem), plots.Prepare(v.solution, v.problem.Settings(), fields), v.problem.Coordinates)
		c.addFigures(folder, page.Figures...)
	}
	document, err := s.withRead(output.JSON(v.result))
	if err != nil {
		return err
	}
	folder.Add(report.File, page.Write)
	folder.AddBytes(validationDocument, document)
	switch err := c.deliver(s, folder, document, pageText(page)); {
	case err != nil:
		return err
	case !v.result.Consistent:
		return inconsistent{}
	case v.unconverged || !v.result.Converged:
		return errUnconverged
	}
	return nil
}
