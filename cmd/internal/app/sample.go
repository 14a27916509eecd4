package app

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/fempde/fempde/cmd/internal/sampleview"
	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation"
)

const samplesFile, sampleDocument = "samples.npz", "sample.json"

var errUnconverged = errors.New("the mesh solution missed its tolerance: run solve to see why")

// samplerFlags belongs in the commands that run a particle method.
type samplerFlags struct {
	Particles *int   `short:"n" placeholder:"N" help:"The number of particles (default: 10000; for svgd 1000, for a gas 300)."`
	Seed      uint64 `placeholder:"S" help:"The seed of the random numbers (default: 0)."`
	Steps     *int   `placeholder:"K" help:"Take exactly so many steps, any warm-up included."`
	Method    string `enum:"builtin,exact" default:"builtin" help:"builtin: the equation's particle method. exact: independent draws from the mesh solution."`
}

func (f *samplerFlags) options() (o validation.SampleOptions, err error) {
	count := func(flag string, given *int) int {
		if given == nil {
			return 0
		}
		if *given < 1 {
			err = pde.Refuse(flag, "it must be at least 1, not %d", *given)
		}
		return *given
	}
	o = validation.SampleOptions{Particles: count("-n", f.Particles), Steps: count("--steps", f.Steps), Seed: f.Seed, Method: validation.Method(f.Method)}
	return o, err
}

// open reads the problem for some number of particles or, given the folder of an
// earlier solve, returns its solution too.
func (f *problemFlags) open() (*problems.Problem, pde.Solution, error) {
	if info, err := os.Stat(f.Problem); err != nil || !info.IsDir() {
		const someParticles = 1000
		p, err := f.load(someParticles)
		return p, nil, err
	}
	for _, setting := range f.Set {
		if !strings.HasPrefix(setting, "sampler.") {
			return nil, nil, pde.Refuse("--set", "%s is solved already, so only keys of [sampler] can change", f.Problem)
		}
	}
	p, solution, err := problems.Open(f.Problem)
	if err == nil {
		p, err = p.With(problems.Options{Set: f.Set})
	}
	return p, solution, err
}

// readSamples reads the files of samples, if any are named. It returns them with the problem
// for their number of particles, or else for the number asked or the default.
func (s *session) readSamples(p *problems.Problem, asked int, layout validation.Layout, files []string,
	read func(*problems.Problem, ...string) (*validation.Samples, error)) (samples *validation.Samples, _ *problems.Problem, err error) {
	s.noteRead(p.Readings()...)
	n := cmp.Or(asked, validation.DefaultParticles(p))
	if files == nil {
		err = layout.CheckUnused()
	} else if samples, err = read(p, files...); err == nil {
		n = samples.Particles()
		s.noteRead(samples.Read...)
	}
	if err != nil {
		return nil, nil, err
	}
	p, err = p.With(problems.Options{Particles: n})
	return samples, p, err
}

type sampleCommand struct {
	problemFlags
	samplerFlags
	From string `placeholder:"FILE" help:"Start at these points: .npy, .npz or a text table."`
	layoutFlags
	outputFlags
}

func (sampleCommand) Help() string {
	return "The problem may be the folder of an earlier solve.\n\nExample:\n\n    fempde sample banana -n 5000 --seed 1"
}

func (c *sampleCommand) Run(s *session) error {
	options, err := c.options()
	if err != nil {
		return err
	}
	p, solution, err := c.open()
	if err != nil {
		return err
	}
	folder, err := c.folder(p.Name, "sample", sampleDocument, samplesFile)
	if err != nil {
		return err
	}
	var from []string
	if c.From != "" {
		from = append(from, c.From)
	}
	if options.From, p, err = s.readSamples(p, options.Particles, c.layout(), from, c.layout().ReadStart); err != nil {
		return err
	}
	if solution != nil {
		options.Reference = validation.NewReference(p, solution)
	}
	samples, run, err := s.sample(p, options)
	if err != nil {
		return err
	}
	document, err := s.withRead(output.JSON(run))
	if err != nil {
		return err
	}
	folder.AddBytes(sampleDocument, document)
	if !c.NoFields {
		folder.Add(samplesFile, samples.Write)
	}
	if !c.NoPlots {
		c.addFigures(folder, sampleview.Particles(samples.InCoordinatesOf(p), p.Coordinates))
	}
	if err := c.deliver(s, folder, document, fmt.Sprintf("%s: %s\n\n%s", output.Printable(p.Name), p.Equation, sampleview.RunTable(run))); err != nil || run.Converged {
		return err
	}
	return errUnconverged
}

// sample runs a method behind a progress bar.
func (s *session) sample(p *problems.Problem, options validation.SampleOptions) (*validation.Samples, *validation.Run, error) {
	tell, finish := s.progress()
	defer finish()
	p.Settings().Progress = tell
	return validation.Sample(s.ctx, p, options)
}
