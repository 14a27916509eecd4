package app

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fempde/fempde/problems"
)

const root = "../../.."

// page is the README or a page of the docs.
type page struct {
	name, text string
	blocks     []block
}

// block is a fenced block of code.
type block struct{ language, code string }

func readPages(t *testing.T) (pages []page) {
	files, _ := filepath.Glob(root + "/docs/*.md")
	fenced := regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	for _, file := range append(files, root+"/README.md") {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		p := page{name: strings.TrimSuffix(filepath.Base(file), ".md"), text: string(text)}
		for _, match := range fenced.FindAllStringSubmatch(p.text, -1) {
			p.blocks = append(p.blocks, block{match[1], match[2]})
		}
		pages = append(pages, p)
	}
	return pages
}

func (b block) isProblem() bool {
	return b.language == "toml" && strings.Contains("\n"+b.code, "\nequation = ")
}

// standIns stand in for what a reader's machine may have and this one may not. The sbatch of a
// cluster runs a script once for each task of an array.
const standIns = `
go() { if [ "$1 $2" = "run ./cmd/fempde" ]; then fempde "${@:3}"; fi; }
sbatch() {
	tasks=
	while [[ $1 == --* ]]; do
		if [[ $1 == --array=1-* ]]; then tasks=${1#*=1-}; fi
		if [[ $1 == --dependency=* && $1 != *:7 ]]; then return 1; fi
		shift
	done
	if [ -z "$tasks" ]; then bash "$ROOT/$1" "${@:2}"; fi
	for ((k = 1; k <= ${tasks:-0}; k++)); do
		SLURM_ARRAY_TASK_ID=$k SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_MAX=$tasks bash "$ROOT/$1" "${@:2}" >&2
	done
	echo '7;cluster'
}
`

// script returns a test script that does what a reader of the page would, in order. A
// problem whose first line names its file is saved there, and any other is solved.
func (p page) script(numpy bool) string {
	var shell, files strings.Builder
	for k, b := range p.blocks {
		switch first, _, _ := strings.Cut(b.code, "\n"); {
		case b.isProblem() && strings.HasSuffix(first, ".toml"):
			fmt.Fprintf(&files, "-- %s --\n%s", strings.TrimPrefix(first, "# "), b.code)
		case b.isProblem():
			fmt.Fprintf(&files, "-- block%d.toml --\n%s", k, b.code)
			fmt.Fprintf(&shell, "fempde solve block%d.toml --no-plots\n", k)
		case b.language == "sh":
			shell.WriteString(b.code)
		case b.language == "python" && strings.Contains(b.code, "fempde."): // the Python package's own tests run these
		case b.language == "python" && strings.HasPrefix(first, "import ") && numpy:
			fmt.Fprintf(&files, "-- block%d.py --\n%s", k, b.code)
			fmt.Fprintf(&shell, "python3 block%d.py\n", k)
		case b.language == "python" && strings.Contains(b.code, `np.save("mine.npy"`):
			shell.WriteString("fempde sample stein.toml -n 200 --set 'time.outputs=[6]' --set sampler.step=0.02 -o made\ncp made/samples.npz mine.npy\n")
		}
	}
	return "exec bash -ex page.sh\n" + p.claims() + files.String() + "-- page.sh --\n" + standIns + shell.String()
}

// claims returns the lines of a test script that check what the page says of its commands' results.
func (p page) claims() string {
	var lines strings.Builder
	quoted := func(pattern string) []string {
		match := regexp.MustCompile(pattern).FindStringSubmatch(strings.Join(strings.Fields(p.text), " "))
		if match == nil {
			fmt.Fprintf(&lines, "exec echo 'the page no longer says: %s'\nexec false\n", pattern)
			return nil
		}
		return strings.Fields(strings.ReplaceAll(match[1], "|", " "))
	}
	// near allows a little over the rounding of the last digit.
	near := func(file, path, number string) {
		_, decimals, _ := strings.Cut(number, ".")
		fmt.Fprintf(&lines, "near %s %s %s %g\n", file, path, number, 0.55*math.Pow10(-len(decimals)))
	}
	switch p.name {
	case "tutorial":
		for _, status := range quoted("Given `cold` in place of `out/well` it is (\\d)") {
			fmt.Fprintf(&lines, "status %s validate cold --samples particles/samples.npz --no-plots\n", status)
		}
		for _, order := range quoted(`observed orders, here (\d)`) {
			near("cells/study.json", "series/0/quantities/frames.1.observables.mean/order", order+".0")
		}
	case "validation":
		for _, h := range quoted(`With ([\d.]+) for 0.3 in the Python, they fail`) {
			fmt.Fprintf(&lines, "status 0 sample stein.toml -n 200 --set time.outputs=[6] --set svgd.bandwidth=%s -o wide\n", h)
			lines.WriteString("status 3 validate stein.toml --samples wide/samples.npz --no-plots\n")
		}
	case "inverse":
		for _, name := range []string{"misfit", "action"} {
			for run, number := range quoted("\\| `" + name + "` \\|((?: [\\d.]+ \\|)+)") {
				near("out/moments/study.json", fmt.Sprintf("runs.%d.summary.results.%s", run, name), number)
			}
		}
	}
	return lines.String()
}

// The commands and problems of every page are run. Package gallery sees to its own page.
func TestDocsRun(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil || testing.Short() {
		t.Skip("needs bash, and solves many problems")
	}
	dir, numpy := t.TempDir(), exec.Command("python3", "-c", "import numpy").Run() == nil
	absolute, err := filepath.Abs(root)
	for _, p := range readPages(t) {
		if err == nil && p.name != "gallery" {
			err = os.WriteFile(filepath.Join(dir, p.name+".txtar"), []byte("env 'ROOT="+absolute+"'\n"+p.script(numpy)), 0o666)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	runScripts(t, dir)
}

// A block of TOML that is no whole problem must fit into one.
func TestDocsFragmentsFit(t *testing.T) {
	openings := []string{
		"equation = 'transport'\ntime.end = 1\n",
		"equation = 'transport'\ntime.end = 1\ntransport.log_density = 't*x'\n",
		"equation = 'coulomb'\ncoulomb.potential = 'x^2 + y^2'\n",
		"equation = 'fokker-planck'\ntime.end = 1\n",
		"equation = 'svgd'\ntime.end = 1\n",
		"equation = 'transport'\ntime.end = 1\ntransport.log_density = 't*x'\n[parameters]\n",
	}
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			fits := func(opening string) bool {
				_, err := problems.Parse(p.name, []byte(opening+b.code), problems.Options{})
				return err == nil
			}
			if b.language == "toml" && !b.isProblem() && !slices.ContainsFunc(openings, fits) {
				t.Errorf("%s: no problem can hold\n%s", p.name, b.code)
			}
		}
	}
}

// The benchmarks and programs that the pages name are too slow to run here, but must exist.
func TestDocsNameRealPrograms(t *testing.T) {
	command := regexp.MustCompile(`go (?:run|test|install) (\./[\w/]+)(?:.* -bench '?([\w|]+))?`)
	for _, p := range readPages(t) {
		for _, match := range command.FindAllStringSubmatch(p.text, -1) {
			var source []byte
			files, _ := filepath.Glob(filepath.Join(root, match[1], "*.go"))
			for _, file := range files {
				data, _ := os.ReadFile(file)
				source = append(source, data...)
			}
			for name := range strings.SplitSeq(match[2], "|") {
				if source == nil || name != "" && !regexp.MustCompile(`func Benchmark\w*`+name).Match(source) {
					t.Errorf("%s: there is nothing for %s", p.name, match[0])
				}
			}
		}
	}
}

// Under set -u, bash before 4.4 stops at the expansion of an empty array.
func TestSlurmScriptExpandsNoArray(t *testing.T) {
	script, err := os.ReadFile(root + "/docs/slurm/study.sbatch")
	if err != nil || regexp.MustCompile(`\[[@*]\]`).Match(script) {
		t.Errorf("%v\n%s", err, script)
	}
}
