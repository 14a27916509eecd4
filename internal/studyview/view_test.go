package studyview

import (
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/study"
)

func testResult() *study.Result {
	report := &pde.Report{Converged: true, Frames: []pde.Frame{{Time: 0}, {Time: 2}}}
	quantity := func(path string, basis study.Basis, values ...float64) study.Convergence {
		return study.Convergence{
			Path: path, Basis: basis, Values: values, Uncertainties: []float64{0, 0}, Errors: values,
			Orders: []float64{2}, Caveats: []study.Caveat{study.RoundOff}, Order: math.NaN(), Limit: math.NaN(),
		}
	}
	return &study.Result{
		Axes: []study.Axis{{Key: "mesh.size"}},
		Runs: []study.Run{{Values: []string{"[1/2]"}, Report: report}, {Values: []string{"x"}, Err: errors.New("why")}, {Values: []string{"1e-3"}, Report: report}},
		Series: []study.Series{{Runs: []int{0, 2}, Positions: []float64{0.5, 1e-3}, Steps: []float64{0.5, 1e-3}, Quantities: []study.Convergence{
			quantity("frames.0.kl", study.Against, 1, 2),
			quantity("frames.1.kl", study.Against, 1, 2),
			quantity("frames.1.still", study.Against, 1, 1),
			quantity(`frames.1.observables.$\é_{#%&~^<`, study.Against, 1, 2),
			quantity("frames.1.exact_errors.velocity", study.Itself, 4e-9, 1e-9),
		}}},
	}
}

func TestChoiceOfQuantities(t *testing.T) {
	if view, _ := New(testResult(), nil); len(view.Paths) != 3 || view.title(view.Paths[0]) != "velocity error in L²(ρ) at t = 2" || view.Paths[1] != "frames.1.kl" {
		t.Errorf("by default: %q", view.Paths)
	}
	view, unknown := New(testResult(), []string{"kl", "frames.0.kl", "k"})
	if !slices.Equal(view.Paths, []string{"frames.1.kl", "frames.0.kl"}) || !slices.Equal(unknown, []string{"k"}) {
		t.Errorf("got %q, and %q unknown", view.Paths, unknown)
	}
}

func TestAFailedRunKeepsItsRow(t *testing.T) {
	view, _ := New(testResult(), nil)
	rows := view.CSV().Rows
	if failed, last := strings.Join(rows[1][:6], ","), strings.Join(rows[2][:9], ","); failed != "x,,,failed: why,," || last != "1e-3,0,,ok,2,0,2,2,round-off" {
		t.Errorf("got %s and %s", failed, last)
	}
}

func TestLaTeXCompiles(t *testing.T) {
	latex, err := exec.LookPath("pdflatex")
	if err != nil || testing.Short() {
		t.Skip("needs pdflatex")
	}
	view, _ := New(testResult(), nil)
	command := exec.Command(latex, "-halt-on-error", "study.tex")
	command.Dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(command.Dir, "study.tex"), []byte(view.LaTeX()), 0o666); err != nil {
		t.Fatal(err)
	}
	if log, err := command.Output(); err != nil {
		t.Errorf("%v\n%s", err, log)
	}
}
