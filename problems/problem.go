// Package problems reads problem files, which state an equation and its data as
// TOML with formulas, and holds the built-in problems.
//
// [Load] gives a [Problem] that can be solved whatever its equation, and [Open]
// reopens the folder of an earlier solve. A file that cannot be used is refused
// with an error that wraps a [*pde.InputError] and names the line.
package problems

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fempde/fempde/internal/spelling"
	"github.com/fempde/fempde/internal/table"
	"github.com/fempde/fempde/pde"
)

// FileName is the name of the problem in a folder of results.
const FileName = "problem.toml"

// Options changes a problem as it is read.
type Options struct {
	// Set holds key=value settings, such as "mesh.degree=3", which take the
	// place of the file's own. An empty value removes the key.
	Set []string
	// Particles, if positive, is the value of "particles" in formulas.
	Particles int
}

// Problem is a problem file that has been read and checked.
type Problem struct {
	// Name is that of the built-in problem, or the file's without its extension.
	Name     string
	Equation string
	// Coordinates names the axes.
	Coordinates []string
	Sampler     Sampler
	// TimeLimit, if positive, bounds each call of [Problem.Solve].
	TimeLimit time.Duration

	model   model
	reader  *reader
	options Options
	text    []byte
}

// Load reads the problem file of the given name or, if there is none, the
// built-in problem.
func Load(name string, options Options) (*Problem, error) {
	source, err := table.ReadFile(name, maxProblemSize)
	if err != nil {
		builtin, missing := BuiltinFile(name)
		switch {
		case missing == nil && filepath.Ext(name) == "":
			source = builtin
		case errors.Is(err, fs.ErrNotExist) && filepath.Ext(name) == "":
			return nil, pde.Refuse(name, "there is no such file or built-in problem; %s", spelling.Suggest(name, builtinNames()))
		default:
			return nil, pde.Refuse("", "cannot read the problem: %v", err)
		}
	}
	return Parse(name, source, options)
}

// Parse reads a problem from its text. The name stands in messages, and the
// problem's paths are relative to its folder.
func Parse(name string, source []byte, options Options) (*Problem, error) {
	source, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), source)
	if err != nil {
		return nil, pde.Refuse(name, "save the file as UTF-8: %v", err)
	}
	// TOML allows neither a bare carriage return nor the no-break spaces of text
	// that was pasted from a page.
	source = []byte(strings.NewReplacer("\r\n", "\r\n", "\r", "\n", "\u00a0", " ").Replace(string(source)))
	stem := strings.TrimSuffix(filepath.Base(name), filepath.Ext(name))
	return build(stem, origin{label: name, source: source, dir: filepath.Dir(name)}, options)
}

// With reads the problem again with further settings, and another number of
// particles if that is positive.
func (p *Problem) With(more Options) (*Problem, error) {
	options := Options{Set: append(append([]string{}, p.options.Set...), more.Set...), Particles: p.options.Particles}
	if more.Particles > 0 {
		options.Particles = more.Particles
	}
	return build(p.Name, p.reader.origin, options)
}

func build(name string, from origin, options Options) (*Problem, error) {
	r, err := newReader(from, options.Set)
	if err != nil {
		return nil, err
	}
	r.chooseEquation()
	r.readParameters(options.Particles)
	p := &Problem{Name: name, Equation: r.equation.name, reader: r, options: options, text: from.source}
	p.model, p.Sampler = r.equation.read(r), r.sampler(options.Particles > 0)
	r.root.refuseUnread()
	if r.err != nil {
		return nil, r.locate(r.err)
	}
	if p.Coordinates = r.coordinates; len(options.Set) > 0 || len(r.inputs) > 0 {
		p.text = r.text(func(copied string) string { return copied })
	}
	return p, nil
}

// Settings returns the part of the problem that all equations have. Changing it
// changes what Solve solves.
func (p *Problem) Settings() *pde.Settings { return p.model.settings() }

// Check refuses, without solving, settings that no solve would take.
func (p *Problem) Check() error {
	s := p.Settings()
	if err := cmp.Or(s.Validate(), p.reader.checkRounding(s.Target())); err != nil {
		return p.Locate(err)
	}
	region := s.Domain.Shape
	if p.Equation == "coulomb" && len(s.Mesh.Cells) > 0 {
		region = nil // a gas counts cells across any shape
	}
	return p.Locate(s.CheckSize(region))
}

// Solve solves the problem. With a [*pde.ToleranceError] it also returns the
// best solution found, if it has found any.
func (p *Problem) Solve(ctx context.Context) (pde.Solution, error) {
	s := p.Settings()
	if err := cmp.Or(s.Validate(), p.reader.checkRounding(s.Target())); err != nil {
		return nil, p.Locate(err)
	}
	if p.TimeLimit > 0 {
		var release context.CancelFunc
		ctx, release = context.WithTimeout(ctx, p.TimeLimit)
		defer release()
	}
	if err := p.checkExact(ctx); err != nil {
		return nil, p.Locate(err)
	}
	solution, err := p.solveOnce(ctx)
	if solution != nil && (p.reader.checked || len(p.reader.cuts) > 0) && ctx.Err() == nil {
		if err = p.allowForTables(ctx, solution, err); pde.IsRefusal(err) {
			solution = nil
		}
	} else if solution != nil && p.reader.checked && err == nil {
		solution.Report().Converged, err = false, pde.Overdue(ctx, ctx.Err())
	}
	return solution, p.Locate(p.reader.blameShape(err, s.Domain))
}

// solveOnce solves the problem as its formulas and tables state it.
func (p *Problem) solveOnce(ctx context.Context) (pde.Solution, error) {
	s := p.Settings()
	_ = p.reader.outsideGrid() // forget what was read before this solve
	solution, err := p.model.solve(ctx)
	err = pde.Overdue(ctx, err)
	if outside := p.reader.outsideGrid(); outside != nil {
		solution, err = nil, outside
	}
	if solution != nil {
		report := solution.Report()
		if err := undefinedExact(report); err != nil {
			report.Notes = append(report.Notes, err.Error()+".") // the solution itself is sound
		}
		if p.reader.addConstants(report); p.reader.shifts != nil && err == nil {
			err = report.Judge(s.Target(), "it comes from rounding in a formula with a large constant: take the constant out")
		}
	}
	return solution, err
}

// Locate adds the file and line to a [*pde.InputError] about this problem, and
// spells its key as the file does. It returns any other error as it is.
func (p *Problem) Locate(err error) error { return p.reader.locate(err) }

// Reading says which columns or arrays were taken from a file for what, and which were left out.
type Reading = table.Reading

// Readings returns those of the problem's tables.
func (p *Problem) Readings() []Reading { return p.reader.readings }

// Source returns the problem's text as it was typed.
func (p *Problem) Source() string { return string(p.reader.origin.source) }

// Files returns a copy of the problem that runs from any folder: [FileName],
// with the settings applied, and each file that it reads, by relative path.
func (p *Problem) Files() map[string][]byte {
	files := maps.Clone(p.reader.inputs)
	files[FileName] = p.text
	return files
}

// Digest returns a hash that changes with the problem's text, settings and input
// files, and with the number of particles if the solution may depend on that.
func (p *Problem) Digest() string {
	files, names := p.Files(), map[string]bool{}
	for _, n := range p.reader.root.node.children {
		if n.name != "sampler" {
			collectNames(n, names)
		}
	}
	if names[particles] {
		files[particles] = fmt.Append(nil, p.options.Particles)
	}
	return digest(files)
}
