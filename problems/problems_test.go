package problems

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/mesh/gmsh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/transport"
)

const clean = `equation = "transport"
probes = [[0.5, 0.25]]
[parameters]
b = "2*a"
a = 1.5
[domain]
shape = "rectangle"
x = [0.0, 1.0]
y = [0.0, 3.0]
[mesh]
cells = [4]
[time]
end = 2.0
[transport]
log_density = "-b*t*x - y^2"
`

// fingerprint returns what a transport problem amounts to, in comparable form.
func fingerprint(t *testing.T, source string, set ...string) (pde.Settings, [2]float64) {
	t.Helper()
	p, err := Parse("p.toml", []byte(source), Options{Set: set})
	if err != nil {
		t.Fatal(err)
	}
	typed, _ := As[transport.Problem](p)
	var path [2]float64
	typed.LogDensity(path[:1], pde.PointsOf([]float64{0.5, 2}), 1)
	typed.LogDensity.Derivative(pde.TimeAxis)(path[1:], pde.PointsOf([]float64{0.5, 2}), 1)
	return typed.Settings, path
}

func TestEveryWayOfTypingGivesTheSameProblem(t *testing.T) {
	want, path := fingerprint(t, clean)
	if path != [2]float64{-5.5, -1.5} || want.Domain.Shape != (mesh.Rectangle{Max: [2]float64{1, 3}}) || want.Time.End != 2 {
		t.Fatalf("got %+v and %v", want, path)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, c := range map[string][]string{
		"BOM and CRLF":  {"\ufeff" + edit("\n", "\r\n")},
		"pasted":        {edit("\n", "\r", " = ", "\u00a0=\u00a0")},
		"UTF-16":        {utf16},
		"integers":      {edit(".0", "")},
		"formulas":      {edit("3.0", `"b"`, "[4]", `"8/2"`, "2.0", `"a + .5"`)},
		"no brackets":   {edit("[[0.5, 0.25]]", "[0.5, 0.25]", "[4]", "4.0")},
		"capitals":      {edit("rectangle", "Rectangle")},
		"density":       {edit(`log_density = "-b*t*x - y^2"`, `density = "exp(-b*t*x - y^2)"`)},
		"annealed":      {edit(`log_density = "-b*t*x - y^2"`, "from = 'exp(-y^2)'\nlog_to = '-6*x - y^2'")},
		"settings":      {edit("1.5", "9", "[0.0, 3.0]", "[0, 9]", "[[0.5, 0.25]]", "[]"), "parameters.a=3/2", "domain.y.1=3", "probes=[[1/2, .25]]"},
		"alternatives":  {edit("cells = [4]", "size = 0.1", "log_density", "density"), "mesh.cells=4", "transport.log_density=-b*t*x - y^2"},
		"a removed key": {edit("[mesh]", "[mesh]\ndegree = 3"), "mesh.degree="},
	} {
		t.Run(name, func(t *testing.T) {
			if got, gotPath := fingerprint(t, c[0], c[1:]...); !reflect.DeepEqual(got, want) || gotPath != path {
				t.Errorf("got %+v and %v", got, gotPath)
			}
			p, _ := Parse("p.toml", []byte(c[0]), Options{Set: c[1:]})
			if got, gotPath := fingerprint(t, string(p.Files()[FileName])); !reflect.DeepEqual(got, want) || gotPath != path {
				t.Errorf("its copy gives %+v and %v", got, gotPath)
			}
		})
	}
}

func TestRefusalsNameThePlaceAndTheCause(t *testing.T) {
	for _, c := range []struct{ old, new, set, want string }{
		{"log_density", "log_densty", "", "line 15: transport.log_densty: unknown key; did you mean log_density?"},
		{"[time]", "[times]", "", "line 12: times: unknown key; did you mean time?"},
		{"[time]", "[time]\ntolerance = 1", "", "line 13: time.tolerance: unknown key; it belongs at the top"},
		{"a = 1.5", "a = 1.5\ntolerance = 1e-8", "", "line 6: parameters.tolerance: no formula uses this parameter; it belongs at the top"},
		{`"transport"`, `"transprot"`, "", "did you mean transport?"},
		{`equation = "transport"`, "", "", "equation: this key is missing"},
		{"end = 2.0", "", "", "line 12: time.end: this key is missing"},
		{"end = 2.0", `end = "x"`, "", "must be a number, but its formula depends on x"},
		{"end = 2.0", "end = inf", "", "not a finite number"},
		{"end = 2.0", "end = true", "", "give a number, not true"},
		{"end = 2.0", "end = 2,0", "", "line 13"},
		{"end = 2.0", "end = 2\nend = 3", "", "already defined"},
		{"[4]", "[4]\nsize = 1", "", "not both"},
		{"[4]", "[2.5]", "", "mesh.cells.0: give a whole number"},
		{"[0.0, 1.0]", "[1]", "", "line 8: domain.x: give a list of 2 numbers"},
		{"[0.0, 1.0]", "[1, 0]", "", "line 8: domain.x:"},
		{"[mesh]", "radius = 1\n[mesh]", "", "line 10: domain.radius: this key has no meaning"},
		{`shape = "rectangle"`, "", "", "domain.shape: this key is missing"},
		{"0.25]]", "0.25, 1]]", "", "line 2: probes.0: give a list of 2 numbers"},
		{"[[0.5, 0.25]]", "[" + strings.Repeat("[0, 0],", maxProbes+1) + "]", "", "past the limit"},
		{"2*a", "2*sigma", "", "sigma"},
		{"2*a", "particles", "", "only when sampling"},
		{"[[0.5, 0.25]]", "[]", "domain.shape=interval", `depends on y. With domain.shape = "interval"`},
		{"", "", "a=2", "did you mean parameters.a?"},
		{"", "", "parameters.aa=2", "no formula uses this parameter; did you mean a?"},
		{"", "", "probes.3=1", "numbered from 0"},
		{"", "", "time.end.x=1", "single value"},
		{"", "", "time", "key=value"},
	} {
		_, err := Parse("p.toml", []byte(strings.Replace(clean, c.old, c.new, 1)), Options{Set: strings.Fields(c.set)})
		var refusal *pde.InputError
		if !errors.As(err, &refusal) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %.200v, want %s", err, c.want)
		}
	}
}

func TestParticles(t *testing.T) {
	p, err := Parse("p.toml", []byte(clean+"[sampler]\nstep = '1/particles'"), Options{})
	if err != nil {
		t.Fatal(err)
	}
	sampling, err := p.With(Options{Particles: 8})
	if err != nil || p.Sampler.Step != 0 || sampling.Sampler.Step != 0.125 || p.Digest() != sampling.Digest() {
		t.Fatalf("got %+v, %v", sampling, err)
	}
	few, _ := sampling.With(Options{Set: []string{"time.end=1/particles"}})
	many, _ := few.With(Options{Particles: 16})
	if many.Settings().Time.End != 0.0625 || few.Digest() == many.Digest() {
		t.Error("a solution that depends on the number of particles must change with it")
	}
}

func TestBuiltinsLoad(t *testing.T) {
	for _, builtin := range Builtins() {
		source, _ := BuiltinFile(builtin.Name)
		// A copy must run from any folder.
		p, err := Parse(filepath.Join(t.TempDir(), "copy.toml"), source, Options{})
		if err != nil {
			t.Errorf("%s: %v", builtin.Name, err)
		} else if err := p.Check(); err != nil || !strings.HasPrefix(builtin.About, p.Equation) {
			t.Errorf("%s, %q: %v", builtin.Name, builtin.About, err)
		}
	}
}

func TestAMovedFolderReopens(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root := t.TempDir()
	meshFile, dir, moved := filepath.Join(root, "part.msh"), filepath.Join(root, "out"), filepath.Join(root, "a", "b")
	var text strings.Builder
	must(gmsh.Write(&text, mesh.NewGrid([]float64{0, 0.5, 1}, []float64{0, 1})))
	must(os.WriteFile(meshFile, []byte(text.String()), 0o666))
	p, err := Parse(filepath.Join(root, "p.toml"), []byte(clean), Options{Set: []string{"domain.shape=file", "domain.file=part.msh", "mesh.refine=1", "time.outputs=[1]"}})
	must(err)
	solution, err := p.Solve(t.Context())
	must(err)
	folder, err := output.NewFolder(dir, "solve", output.SummaryFile)
	must(err)
	folder.Add(output.SummaryFile, func(io.Writer) error { return nil })
	p.Keep(folder, nil)
	must(folder.Commit(t.Context()))
	if _, _, err := Open(dir); err == nil || !strings.Contains(err.Error(), "--no-fields") {
		t.Errorf("with no state: %v", err)
	}
	p.Keep(folder, solution)
	must(errors.Join(folder.Commit(t.Context()), os.Remove(meshFile), os.Mkdir(filepath.Dir(moved), 0o777), os.Rename(dir, moved)))

	_, reopened, err := Open(moved)
	must(err)
	want, err := solution.Evaluate(t.Context(), p.Settings().Probes, 1)
	must(err)
	got, err := reopened.Evaluate(t.Context(), p.Settings().Probes, 1)
	must(err)
	if !slices.EqualFunc(got.Field("velocity"), want.Field("velocity"), func(a, b float64) bool { return math.Abs(a-b) < 1e-12 }) {
		t.Errorf("got %v, want %v", got, want)
	}
	must(os.WriteFile(filepath.Join(moved, "inputs", "part.msh"), []byte(text.String()+"\n"), 0o666))
	if _, _, err := Open(moved); err == nil || !strings.Contains(err.Error(), "have changed") {
		t.Errorf("with an edited input: %v", err)
	}
}

// Whatever is read must be read again from its own copy.
func FuzzParse(f *testing.F) {
	f.Add(clean, "mesh.degree=2")
	f.Add(clean+"[[a.b]]\nc = {d = [1, {e.f = 2}]}\n[a.b.g]", "observables.é \"=[x]")
	f.Fuzz(func(t *testing.T, source, setting string) {
		if strings.Contains(source+setting, "file") {
			t.Skip()
		}
		p, err := Parse("p.toml", []byte(source), Options{Set: []string{setting}})
		if err != nil {
			return
		}
		if _, err := Parse("p.toml", p.Files()[FileName], Options{}); err != nil {
			t.Errorf("%v\n%s", err, p.Files()[FileName])
		}
	})
}
