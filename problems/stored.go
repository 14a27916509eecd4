package problems

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
)

// Store hands add the name and the writer of each file that [Open] needs to
// rebuild solution, beside the input files among [Problem.Files].
func (p *Problem) Store(solution pde.Solution, add func(name string, write func(io.Writer) error)) {
	add(output.StoredFile, p.stored(solution, func(name string) string { return name }).Write)
	add(output.ArraysFile, func(w io.Writer) error { return output.WriteState(w, solution.State()) })
}

// Keep queues, in the folder of one of fempde's commands, [FileName] and the files that
// it reads. If a solution is given, it adds those of [Problem.Store].
func (p *Problem) Keep(folder *output.Folder, solution pde.Solution) {
	for name, data := range p.reader.inputs {
		folder.AddBytes(name, data)
	}
	folder.AddReferring(FileName, func(w io.Writer, placed output.Placed) error {
		_, err := w.Write(p.placedText(placed))
		return err
	})
	if solution != nil {
		p.Store(solution, folder.Add)
		// In place of Store's, since a copy of an input may have to take another name.
		folder.AddReferring(output.StoredFile, func(w io.Writer, placed output.Placed) error { return p.stored(solution, placed).Write(w) })
	}
}

func (p *Problem) stored(solution pde.Solution, placed output.Placed) output.Stored {
	inputs := map[string][]byte{}
	for name, data := range p.reader.inputs {
		inputs[placed(name)] = data
	}
	return output.Stored{Format: p.format(), Name: p.Name, Problem: string(p.placedText(placed)), Particles: p.options.Particles, Inputs: digest(inputs), Report: solution.Report()}
}

// format returns the version of the rules by which the problem was read.
func (p *Problem) format() int {
	if p.reader.origin.format1 {
		return 1
	}
	return output.StoredFormat
}

// placedText returns the problem's text, naming its files as a folder has stored them.
func (p *Problem) placedText(placed output.Placed) []byte {
	if len(p.reader.inputs) == 0 {
		return p.text
	}
	return p.reader.text(placed)
}

// Open returns the problem and the solution in the folder of an earlier solve,
// without solving again.
func Open(dir string) (*Problem, pde.Solution, error) {
	stored, state, err := output.ReadStored(dir)
	if err != nil {
		return nil, nil, pde.Refuse(dir, "%v", err)
	}
	from := origin{label: filepath.Join(dir, FileName), source: []byte(stored.Problem), dir: dir, format1: stored.Format == 1, stored: true}
	p, err := build(stored.Name, from, Options{Particles: stored.Particles})
	if err != nil {
		return nil, nil, err
	}
	if digest(p.reader.inputs) != stored.Inputs {
		return nil, nil, pde.Refuse(dir, "the files in %s/ have changed since the solve: solve again", inputFolder)
	}
	solution, err := p.model.restore(stored.Report, state)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", dir, err)
	}
	return p, solution, nil
}
