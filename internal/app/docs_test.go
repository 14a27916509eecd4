package app

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/fempde/fempde/problems"
)

// page holds what one page of the docs shows.
type page struct {
	name string
	// commands are the lines that call fempde, and problems the whole problem files.
	commands, problems []string
}

func readPages(t *testing.T) (pages []page) {
	files, _ := filepath.Glob("../../docs/*.md")
	block := regexp.MustCompile("(?s)```(sh|toml)\n(.*?)```")
	for _, file := range append(files, "../../README.md") {
		text, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.Fatal(err)
		}
		p := page{name: strings.TrimSuffix(filepath.Base(file), ".md")}
		for _, match := range block.FindAllStringSubmatch(string(text), -1) {
			for line := range strings.Lines(strings.ReplaceAll(match[2], "\\\n", "")) {
				if line, _, _ = strings.Cut(strings.TrimSpace(line), " #"); strings.HasPrefix(line, "fempde ") {
					p.commands = append(p.commands, line)
				} else if strings.HasPrefix(line, "equation = ") {
					p.problems = append(p.problems, match[2])
				}
			}
		}
		pages = append(pages, p)
	}
	return pages
}

// Every page's commands must parse, and its problems must be read.
func TestDocsAreWellFormed(t *testing.T) {
	word := regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"])+`)
	for _, p := range readPages(t) {
		for _, line := range p.commands {
			args := word.FindAllString(line, -1)[1:]
			if i := slices.IndexFunc(args, func(arg string) bool { return arg == ">" || arg == "|" || arg == "&&" }); i >= 0 {
				args = args[:i]
			}
			if slices.Contains(args, "--help") || slices.Contains(args, "--version") {
				continue
			}
			if _, err := kong.Must(&commands{}, kong.WithHyphenPrefixedParameters(true)).Parse(args); err != nil {
				t.Errorf("%s: %s: %v", p.name, line, err)
			}
		}
		for _, source := range p.problems {
			// The reader's own data files are not here.
			if _, err := problems.Parse(p.name, []byte(source), problems.Options{}); err != nil && !strings.Contains(err.Error(), "no such file") {
				t.Error(err)
			}
		}
	}
}

// The pages whose commands are quick, and need no files of the reader's, are run.
// A problem's first line names its file.
func TestDocsRun(t *testing.T) {
	if testing.Short() {
		t.Skip("solves several problems")
	}
	dir := t.TempDir()
	for _, p := range readPages(t) {
		if !slices.Contains([]string{"commands", "problem-files", "studies", "tutorial"}, p.name) {
			continue
		}
		var script strings.Builder
		for _, line := range p.commands {
			command, target, redirected := strings.Cut(line, " > ")
			if script.WriteString("exec " + command + "\n"); redirected {
				script.WriteString("cp stdout " + target + "\n")
			}
		}
		for _, source := range p.problems {
			name, _, _ := strings.Cut(strings.TrimPrefix(source, "# "), "\n")
			script.WriteString("-- " + name + " --\n" + source)
		}
		if err := os.WriteFile(filepath.Join(dir, p.name+".txtar"), []byte(script.String()), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	runScripts(t, dir)
}
