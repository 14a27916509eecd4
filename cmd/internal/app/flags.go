package app

import (
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/fempde/fempde/cmd/internal/plots"
	"github.com/fempde/fempde/cmd/internal/report"
	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/problems"
)

// checkRepeats refuses a flag of one value that is given twice, of which the parser would
// keep the last.
func checkRepeats(command *kong.Context) error {
	seen := map[*kong.Flag]bool{}
	for _, step := range command.Path {
		flag := step.Flag
		if flag == nil || flag.IsBool() || flag.IsSlice() && (flag.Tag.Get("sep") == "none" || flag.Enum != "") {
			continue
		}
		if seen[flag] {
			return fmt.Errorf("--%s is given twice, but takes one value", flag.Name)
		}
		seen[flag] = true
	}
	return nil
}

// problemFlags belongs in every command that takes a problem.
type problemFlags struct {
	Problem string   `arg:"" help:"A TOML file, or the name of a built-in problem."`
	Set     []string `sep:"none" placeholder:"KEY=VALUE" help:"Change a key of the problem, such as mesh.degree=3. Repeatable."`
}

// load reads the problem; particles is zero unless sampling.
func (f *problemFlags) load(particles int) (*problems.Problem, error) {
	return problems.Load(f.Problem, problems.Options{Set: f.Set, Particles: particles})
}

// limitFlags belongs in every command that solves.
type limitFlags struct {
	TimeLimit *float64 `placeholder:"SECONDS" help:"Stop each solve after this long, and keep its best result (default: no limit)."`
}

// Validate is called by the parser.
func (f limitFlags) Validate() error {
	if f.TimeLimit != nil && !(*f.TimeLimit > 0) {
		return fmt.Errorf("--time-limit: %v is not a positive number of seconds", *f.TimeLimit)
	}
	return nil
}

// timeLimit returns zero for no limit.
func (f limitFlags) timeLimit() time.Duration {
	const longest = 1e9 // seconds, which a Duration holds
	if f.TimeLimit == nil {
		return 0
	}
	return max(1, time.Duration(min(*f.TimeLimit, longest)*float64(time.Second)))
}

// viewFlags belongs in every command that shows a solution.
type viewFlags struct {
	All bool `help:"Print every number of every frame."`
	Log bool `help:"Draw densities on a logarithmic scale."`
}

// outputFlags belongs in every command that writes.
type outputFlags struct {
	Output     string   `short:"o" placeholder:"DIR" help:"The folder for the results (default: out/NAME)."`
	JSON       bool     `help:"Print the JSON document instead of the table."`
	NoPlots    bool     `help:"Draw no pictures."`
	NoFields   bool     `help:"Write no .npz, VTK or .msh files."`
	PlotFormat []string `enum:"png,svg,pdf" default:"png" placeholder:"png,svg,pdf" help:"The formats of the pictures (default: png)."`
	Threads    uint16   `placeholder:"N" help:"The most cores to use (default: all)."`
}

// AfterApply is called by the parser once the flags have their values.
func (f *outputFlags) AfterApply() error {
	if f.Threads > 0 {
		const mostThreads = 1024
		runtime.GOMAXPROCS(min(int(f.Threads), mostThreads))
	}
	return nil
}

func (f *outputFlags) dir(name string) string { return cmp.Or(f.Output, filepath.Join("out", name)) }

// folder checks, before any long work, that the command can write its document for the
// problem of this name, and the files of its fields if those are wanted.
func (f *outputFlags) folder(name, command, document string, fields ...string) (*output.Folder, error) {
	if f.NoFields {
		fields = nil
	}
	return output.NewFolder(f.dir(name), command, append([]string{document}, fields...)...)
}

// addFigures queues the figures in each format asked for.
func (f *outputFlags) addFigures(folder *output.Folder, figures ...*plots.Figure) {
	for _, figure := range figures {
		for _, format := range f.PlotFormat {
			folder.Add(figure.Name+"."+format, func(w io.Writer) error { return figure.Write(w, format) })
		}
	}
}

// deliver writes the folder, and then prints the document or the table.
func (f *outputFlags) deliver(s *session, folder *output.Folder, document []byte, table string) error {
	if err := folder.Commit(s.ctx); err != nil {
		return err
	}
	for _, notice := range folder.Notices {
		s.say(notice)
	}
	return f.print(s, document, fmt.Sprintf("%s\nResults are in %s\n", table, output.Printable(folder.Dir)))
}

// print prints the document or the text.
func (f *outputFlags) print(s *session, document []byte, text string) error {
	if !f.JSON {
		document = []byte(s.readText() + text)
	}
	_, err := s.stdout.Write(document)
	return err
}

// page returns a report on p with what every command shows alike.
func (s *session) page(p *problems.Problem, title string) report.Page {
	return report.Page{Title: p.Name + ": " + title, Equation: p.Equation, Problem: p.Source(), Command: s.commandLine(), Version: version()}
}

// commandLine returns the command as a shell would take it.
func (s *session) commandLine() string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"
	words := slices.Concat([]string{"fempde"}, s.args)
	for i, word := range words {
		if word == "" || strings.Trim(word, plain) != "" {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
