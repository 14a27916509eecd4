package problems

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/mesh/gmsh"
	"github.com/fempde/fempde/pde"
)

// onTorus holds problems on the unit torus, without their [domain].
var onTorus = map[string]string{
	"transport": `equation = "transport"
tolerance = 1e-5
probes = [[1.3, -0.2]]
time = { start = 0.4, end = 0.4 }
transport = { log_density = "cos(2*pi*(x - t)) + sin(2*pi*(x + y))/2" }
`,
	"fokker-planck": `equation = "fokker-planck"
tolerance = 1e-5
probes = [[1.3, -0.2]]
time = { outputs = [0.3] }
observables = { wave = "sin(2*pi*(x + y))" }
fokker-planck = { drift = ["1 + sin(2*pi*y)/2", 1], temperature = 0.1, log_initial = "cos(2*pi*x) + cos(2*pi*y)" }
`,
}

const unitSquare = "domain = { shape = \"rectangle\", x = [0, 1], y = [0, 1] }\n"

// meshDomain writes m to a file, and returns the [domain] that names it.
func meshDomain(t *testing.T, m *mesh.Mesh) string {
	t.Helper()
	var text bytes.Buffer
	name := filepath.Join(t.TempDir(), "cell.msh")
	if err := errors.Join(gmsh.Write(&text, m), os.WriteFile(name, text.Bytes(), 0o666)); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("domain = { shape = \"file\", file = %q }\n", name)
}

// shearedCell returns a cell of the unit torus whose top lies so far to the right of its bottom.
func shearedCell(shear float64) *mesh.Mesh {
	return mesh.Rectangle{Max: [2]float64{1, 1}}.Grid(3, 3).Mapped([2]float64{}, [4]float64{1, shear, 0, 1}).Periodic([2]float64{1, 0}, [2]float64{shear, 1})
}

func solveText(t *testing.T, source string, settings ...string) (*Problem, pde.Solution) {
	t.Helper()
	p, err := Parse("p.toml", []byte(source), Options{Set: settings})
	if err != nil {
		t.Fatal(err)
	}
	solution, err := p.Solve(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return p, solution
}

func TestAPeriodicFileIsThePeriodicRectangle(t *testing.T) {
	for equation, source := range onTorus {
		_, want := solveText(t, source+unitSquare, "domain.periodic=true")
		for _, shear := range []float64{0, 1} {
			_, got := solveText(t, source+meshDomain(t, shearedCell(shear)), "domain.periodic=true")
			for _, q := range want.Report().Frames[0].Quantities {
				if own, _ := got.Report().Frames[0].Find(q.Path()); q.Role == pde.Held && !(math.Abs(own.Value-q.Value) <= 3*(own.Error+q.Error)+1e-12) {
					t.Errorf("%s, shear %g: %s is %.9g ± %.1g, want %.9g ± %.1g", equation, shear, q.Path(), own.Value, own.Error, q.Value, q.Error)
				}
			}
		}
	}
}

func TestThePeriodicKey(t *testing.T) {
	cell, plain, disc := meshDomain(t, shearedCell(0)), meshDomain(t, shearedCell(0).Periodic()), "domain = { shape = \"disc\", radius = 1 }\n"
	torus := strings.Replace(unitSquare, " }", ", periodic = true }", 1)
	for _, c := range []struct{ domain, setting, want string }{
		{unitSquare, "domain.periodic=true", "[[1 0] [0 1]]"},
		{unitSquare, "domain.periodic=false", "[]"},
		{unitSquare, "domain.periodic=y", "[[0 1]]"},
		{unitSquare, "domain.periodic=[x]", "[[1 0]]"},
		{unitSquare, "domain.periodic=1", "give true, false or the names of axes"},
		{torus, "domain.shape=plane", "[]"},
		{cell, "domain.periodic=true", "[[1 0] [0 1]]"},
		{cell, "domain.periodic=false", "[]"},
		{cell, "mesh.degree=2", "give periodic = true to join those sides, or periodic = false"},
		{cell, "domain.periodic=[x]", "no axes to name"},
		{plain, "domain.periodic=true", "no $Periodic section"},
		{plain, "domain.periodic=false", "[]"},
		{disc, "domain.periodic=[x]", "a disc has no opposite sides"},
		{disc, "domain.radius=true", "give a number, not true"},
	} {
		p, err := Parse("p.toml", []byte(onTorus["transport"]+c.domain), Options{Set: []string{c.setting}})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(p.Settings().Domain.Periods())
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s%s: got %s, want %s", c.domain, c.setting, got, c.want)
		}
	}
}

func TestStoredSidesOpenAsTheyWereSolved(t *testing.T) {
	for setting, periods := range map[string]int{"domain.periodic=true": 2, "domain.periodic=false": 0} {
		p, solution := solveText(t, onTorus["transport"]+meshDomain(t, shearedCell(0)), setting, "probes=[]")
		if periods == 0 {
			// Earlier releases stored no such key.
			p.reader.root.get("domain").node.remove("periodic")
		}
		dir := t.TempDir()
		folder, err := output.NewFolder(dir, "solve", output.SummaryFile)
		if err != nil {
			t.Fatal(err)
		}
		folder.Add(output.SummaryFile, func(io.Writer) error { return nil })
		p.Keep(folder, solution)
		if err := folder.Commit(t.Context()); err != nil {
			t.Fatal(err)
		}
		if p, _, err = Open(dir); err != nil || len(p.Settings().Domain.Periods()) != periods {
			t.Errorf("%s: %v", setting, err)
		}
	}
}
