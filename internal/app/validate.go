package app

import (
	"cmp"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/internal/plots"
	"github.com/fempde/fempde/internal/report"
	"github.com/fempde/fempde/internal/sampleview"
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
	Samples string   `placeholder:"FILE" help:"Your samples: .npy, .npz or a text table (default: those of the built-in method)."`
	Time    *float64 `placeholder:"T" help:"The frame that the samples belong to (default: their own times, else the last)."`
	Chain   bool     `help:"The rows are successive states of a Markov chain."`
	Null    string   `placeholder:"KIND" help:"What a right sampler is: independent (draws) or particles (the built-in method)."`
	samplerFlags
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
	if c.Samples != "" && (c.Particles != nil || c.Steps != nil || options.Method == validation.Exact) {
		return pde.Refuse("--samples", "-n, --steps and --method make samples, so they do not go with a file of them")
	}
	p, solution, err := c.open()
	if err != nil {
		return err
	}
	if c.Time != nil {
		if err := validation.CheckTimes(p, *c.Time); err != nil {
			return err
		}
	}
	folder, err := c.folder(p.Name, "validate", validationDocument)
	if err != nil {
		return err
	}
	var samples *validation.Samples
	n := cmp.Or(options.Particles, validation.DefaultParticles(p))
	if c.Samples != "" {
		if samples, err = validation.ReadSamples(c.Samples, p.Coordinates); err != nil {
			return err
		}
		n = samples.Particles()
	}
	if p, err = p.With(problems.Options{Particles: n}); err != nil {
		return err
	}
	if samples == nil {
		if err := validation.CheckSize(p, n, p.Sampler.Replicas); err != nil {
			return err
		}
	}
	if solution == nil {
		if solution, _, err = s.solve(p); err != nil {
			return err
		}
	}
	options.Reference = validation.NewReference(p, solution)
	samples, result, err := c.compare(s, p, samples, options)
	if err != nil {
		return err
	}
	page := s.page(p, "validation")
	sampleview.Describe(&page, result, solution.Report().Converged)
	if !c.NoPlots {
		fields, err := options.Reference.Fields(s.ctx)
		if err != nil {
			return err
		}
		sampleview.Illustrate(&page, result, samples, plots.Prepare(solution, p.Settings(), fields), p.Coordinates)
		c.addFigures(folder, page.Figures...)
	}
	document, err := output.JSON(result)
	if err != nil {
		return err
	}
	folder.Add(report.File, page.Write)
	folder.AddBytes(validationDocument, document)
	switch err := c.deliver(s, folder, document, pageText(page)); {
	case err != nil:
		return err
	case !result.Consistent:
		return inconsistent{}
	case !solution.Report().Converged:
		return errUnconverged
	}
	return nil
}

// compare validates the samples, which it makes if there are none, and returns those compared.
func (c *validateCommand) compare(s *session, p *problems.Problem, samples *validation.Samples, o validation.SampleOptions) (_ *validation.Samples, _ *validation.Result, err error) {
	if samples == nil {
		if samples, _, err = s.sample(p, o); err != nil {
			return nil, nil, err
		}
	}
	if c.Time != nil {
		if samples, err = samples.At(*c.Time); err != nil {
			return nil, nil, err
		}
	}
	tell, finish := s.progress()
	defer finish()
	p.Settings().Progress = tell
	result, err := o.Reference.Validate(s.ctx, samples, validation.Options{Null: validation.Null(c.Null), Chain: c.Chain, Seed: c.Seed})
	return samples, result, err
}
