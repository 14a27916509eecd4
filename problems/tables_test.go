package problems

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
)

// solveBeside solves a problem whose file "data" holds the given text.
func solveBeside(t testing.TB, source, data string) (*pde.Report, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "data"), []byte(data), 0o666); err != nil {
		t.Fatal(err)
	}
	p, err := Parse(filepath.Join(dir, "p.toml"), []byte(source), Options{})
	if err != nil {
		return nil, err
	}
	solution, err := p.Solve(t.Context())
	if err != nil {
		return nil, err
	}
	return solution.Report(), nil
}

const regression = `equation = "transport"
probes = [[0.52, 1.47]]
[parameters]
loglik = { sum = "-(v - x - u*y)^2/2 - log(2*pi)/2", over = "data" }
[time]
end = 1
outputs = [0.5, 1]
[observables]
x = "x"
y = "y"
xx = "(x - 0.5)^2"
xy = "(x - 0.5)*(y - 1.5)"
yy = "(y - 1.5)^2"
[transport]
log_density = "-(x^2 + y^2)/2 - log(2*pi) + t*loglik"
`

// regressionData returns rows (u, v) as text, with the design matrix and the responses.
func regressionData(rows int) (text string, design *mat.Dense, v *mat.VecDense) {
	r, lines := rand.New(rand.NewPCG(1, 1)), []string{"u,v"}
	design, v = mat.NewDense(rows, 2, nil), mat.NewVecDense(rows, nil)
	for i := range rows {
		u := 0.7 + r.NormFloat64()
		design.SetRow(i, []float64{1, u})
		v.SetVec(i, 0.5+1.5*u+r.NormFloat64())
		lines = append(lines, fmt.Sprintf("%v,%v", u, v.AtVec(i)))
	}
	return strings.Join(lines, "\n"), design, v
}

// At time t the precision is P = I + tA with A = XᵀX, and the mean is m = tP⁻¹b
// with b = Xᵀv. All these matrices commute, so the velocity is ṁ − P⁻¹A(x − m)/2.
func TestGaussianRegressionMatchesItsClosedForm(t *testing.T) {
	const rows = 1000
	text, design, v := regressionData(rows)
	report, err := solveBeside(t, regression, text)
	if err != nil {
		t.Fatal(err)
	}
	for _, frame := range report.Frames {
		var a, precision, covariance mat.Dense
		var b, mean, pull, velocity mat.VecDense
		a.Mul(design.T(), design)
		b.MulVec(design.T(), v)
		precision.Scale(frame.Time, &a)
		precision.Add(&precision, mat.NewDiagDense(2, []float64{1, 1}))
		if err := covariance.Inverse(&precision); err != nil {
			t.Fatal(err)
		}
		mean.MulVec(&covariance, &b)
		mean.ScaleVec(frame.Time, &mean)
		mx, my := mean.AtVec(0), mean.AtVec(1)
		pull.MulVec(&a, mat.NewVecDense(2, []float64{(0.52 + mx) / 2, (1.47 + my) / 2}))
		pull.SubVec(&b, &pull)
		velocity.MulVec(&covariance, &pull)
		for path, want := range map[string]float64{
			"observables.x": mx, "observables.y": my,
			"observables.xx":      covariance.At(0, 0) + (mx-0.5)*(mx-0.5),
			"observables.xy":      covariance.At(0, 1) + (mx-0.5)*(my-1.5),
			"observables.yy":      covariance.At(1, 1) + (my-1.5)*(my-1.5),
			"log_normalizer":      (frame.Time*(mat.Dot(&b, &mean)-mat.Dot(v, v)-rows*math.Log(2*math.Pi)) - math.Log(mat.Det(&precision))) / 2,
			"probes.velocity.0.0": velocity.AtVec(0), "probes.velocity.0.1": velocity.AtVec(1),
		} {
			if q, ok := frame.Find(path); !ok || !(math.Abs(q.Value-want) <= pde.DefaultTolerance*q.Scale) {
				t.Errorf("%s at t = %g is %v, want %v", path, frame.Time, q.Value, want)
			}
		}
	}
}

func BenchmarkGaussianRegression(b *testing.B) {
	for _, rows := range []int{1000, 10_000} {
		text, _, _ := regressionData(rows)
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			for b.Loop() {
				if _, err := solveBeside(b, regression, text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

const (
	landscapeFormula = `"-x^2/2 - (y - 0.5*sin(x))^2 + 0.3*cos(x + y)"`
	landscapeGrid    = `{ grid = "data", x = [-4, 4], y = [-3, 3] }`
)

func landscape(definition string) string {
	return `equation = "transport"
tolerance = 1e-6
probes = [[0.4, -0.3]]
domain = { shape = "rectangle", x = [-4, 4], y = [-3, 3] }
time = { end = 1, outputs = [1] }
observables = { xy = "x*y" }
transport = { log_from = "-(x^2 + y^2)/2", log_to = "target" }
parameters.target = ` + definition
}

func landscapeTable() string {
	var text strings.Builder
	for i := range 256 {
		for j := range 256 {
			x, y := -4+8*float64(i)/255, -3+6*float64(j)/255
			ridge := y - 0.5*math.Sin(x)
			fmt.Fprintf(&text, "%v ", -x*x/2-ridge*ridge+0.3*math.Cos(x+y))
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func TestTableGivesItsFormulasResults(t *testing.T) {
	if testing.Short() {
		t.Skip("two solves to 1e-6")
	}
	want, err := solveBeside(t, landscape(landscapeFormula), "")
	if err != nil {
		t.Fatal(err)
	}
	got, err := solveBeside(t, landscape(landscapeGrid), landscapeTable())
	if err != nil {
		t.Fatal(err)
	}
	all := append(got.Results, got.Frames[0].Quantities...)
	for _, q := range append(want.Results, want.Frames[0].Quantities...) {
		if q.Role == pde.Held && !(math.Abs(all.Value(q.Path())-q.Value) <= 1e-6*q.Scale) {
			t.Errorf("%s is %v from the table, and %v from its formula", q.Path(), all.Value(q.Path()), q.Value)
		}
	}
}

const (
	scoreGrid  = `{ grid = "data", x = [-6, 6], y = [-5, 5], t = [0, 2] }`
	scoreRows  = `{ grid = "data", columns = ["a", "b", "time", "value"] }`
	scoreTyped = `"-(1 + T/2)*x + T*y"`
)

// reversal is a diffusion whose drift has the component s, at the time 2 − t.
func reversal(definition, s string) string {
	return `equation = "fokker-planck"
probes = [[0.4, -0.3]]
domain = { shape = "rectangle", x = [-6, 6], y = [-5, 5] }
time = { end = 2, outputs = [0.5, 2] }
observables = { x = "x", xx = "x^2", xy = "x*y" }
fokker-planck = { drift = ["` + s + `", "-y"], initial = "exp(-(x - 1)^2 - y^2)" }
parameters.s = ` + definition
}

// scorePoints visits the points of scoreGrid in row-major order, with the value of scoreTyped.
func scorePoints(nx, ny, nt int, visit func(x, y, t, value float64)) {
	for i := range nx * ny * nt {
		x, y, t := -6+12*float64(i/nt/ny)/float64(nx-1), -5+10*float64(i/nt%ny)/float64(ny-1), 2*float64(i%nt)/float64(nt-1)
		visit(x, y, t, -(1+t/2)*x+t*y)
	}
}

func npyHeader(shape string) string {
	header := "{'descr': '<f8', 'fortran_order': False, 'shape': (" + shape + "), }\n"
	return "\x93NUMPY\x01\x00" + string([]byte{byte(len(header)), 0}) + header
}

func scoreArray(nx, ny, nt int) string {
	data := []byte(npyHeader(fmt.Sprintf("%d, %d, %d", nx, ny, nt)))
	scorePoints(nx, ny, nt, func(_, _, _, v float64) { data = binary.LittleEndian.AppendUint64(data, math.Float64bits(v)) })
	return string(data)
}

func scoreText() string {
	text := "time,value,b,a\n"
	scorePoints(7, 6, 5, func(x, y, t, v float64) { text += fmt.Sprintf("%v,%v,%v,%v\n", t, v, y, x) })
	return text
}

func TestADriftOverTimeGivesItsFormulasResults(t *testing.T) {
	if testing.Short() {
		t.Skip("three solves in the plane")
	}
	want, err := solveBeside(t, reversal(strings.ReplaceAll(scoreTyped, "T", "(2 - t)"), "s"), "")
	if err != nil {
		t.Fatal(err)
	}
	for definition, data := range map[string]string{scoreGrid: scoreArray(200, 180, 100), scoreRows: scoreText()} {
		got, err := solveBeside(t, reversal(definition, "s(x, y, 2 - t)"), data)
		if err != nil {
			t.Fatal(err)
		}
		for k, frame := range want.Frames {
			for _, q := range frame.Quantities {
				if v := got.Frames[k].Value(q.Path()); q.Role == pde.Held && !(math.Abs(v-q.Value) <= pde.DefaultTolerance*q.Scale) {
					t.Errorf("%s at t = %g is %v from %s, and %v from its formula", q.Path(), frame.Time, v, definition, q.Value)
				}
			}
		}
	}
}

// Transport solves again at the time that is asked for, so it reads the stored table.
func TestATableOfThreeAxesIsStored(t *testing.T) {
	dir, result := t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "data"), []byte(scoreArray(7, 6, 5)), 0o666); err != nil {
		t.Fatal(err)
	}
	p, err := Parse(filepath.Join(dir, "p.toml"), []byte(`equation = "transport"
domain = { shape = "rectangle", x = [-6, 6], y = [-5, 5] }
time = { end = 1, outputs = [1] }
transport.log_density = "-2*(x^2 + y^2) + s"
parameters.s = `+scoreGrid), Options{})
	if err != nil {
		t.Fatal(err)
	}
	solution, err := p.Solve(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	folder, err := output.NewFolder(result, "solve", output.SummaryFile)
	if err != nil {
		t.Fatal(err)
	}
	folder.AddBytes(output.SummaryFile, nil)
	p.Keep(folder, solution)
	if err := errors.Join(folder.Commit(t.Context()), os.RemoveAll(dir)); err != nil {
		t.Fatal(err)
	}
	_, opened, err := Open(result)
	if err != nil {
		t.Fatal(err)
	}
	// The density is a Gaussian whose mean is (−1 − t/2, t)/4.
	values, err := opened.Evaluate(t.Context(), pde.Points{{-0.2}, {0.1}}, 0.4)
	if err != nil {
		t.Fatal(err)
	}
	if v := values.Field("velocity"); !(math.Hypot(v[0]+0.125, v[1]-0.25) < 1e-4) {
		t.Errorf("the velocity is %v", v)
	}
}

func TestBadTablesOfThreeAxesAreRefused(t *testing.T) {
	array := scoreArray(7, 6, 5)
	for _, c := range []struct{ definition, call, data, want string }{
		{scoreGrid, "s(x, y, t + 1)", array, "× [0, 2], where it is undefined: keep the times"},
		{scoreRows, "s(x, y, t + 1)", scoreText(), "× [0, 2], where it is undefined: keep the times"},
		{scoreGrid, "s(8*x, y, t)", array, "× [0, 2], where it is undefined: give a bounded [domain]"},
		{scoreGrid, "s(x, y)", array, "takes 3 argument(s)"},
		{scoreGrid, "s", scoreArray(7, 6, 3), "3 value(s) along t"},
		{scoreGrid, "s", "1 2 3 4\n5 6 7 8\n", "wrong shape: 2 × 4"},
		{scoreGrid, "s", npyHeader("1000, 1000, 135"), "134 million numbers"},
		{landscapeGrid, "s", array, "wrong shape: 7 × 6 × 5"},
		{landscapeGrid, "s", scoreText(), `columns = ["time", "b", "a", …]`},
		{scoreRows, "s", strings.TrimSuffix(scoreText(), "2,-2,5,6\n"), "(6, 5, 2) has no row"},
		{`{ grid = "data", columns = [1, 2, 3, 4, 5] }`, "s", scoreText(), "one to three coordinates"},
	} {
		_, err := solveBeside(t, reversal(c.definition, c.call), c.data)
		if refusal := (*pde.InputError)(nil); !errors.As(err, &refusal) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s as %s: got %v, want %q", c.definition, c.call, err, c.want)
		}
	}
}

func TestLogisticEvidence(t *testing.T) {
	if testing.Short() {
		t.Skip("a sum over data at every quadrature point")
	}
	source, _ := BuiltinFile("logistic")
	report, err := solveBeside(t, string(source), "") // as a copy from init is run
	if err != nil {
		t.Fatal(err)
	}
	// From the trapezoidal rule on 1601² points, in NumPy.
	for path, want := range map[string]float64{"log_normalizer": -23.630775203, "observables.slope": 2.019551680} {
		if got := report.Frames[len(report.Frames)-1].Value(path); !(math.Abs(got-want) <= 1e-4) {
			t.Errorf("%s = %v, want %v", path, got, want)
		}
	}
}

func TestBadTablesAreRefused(t *testing.T) {
	const (
		sum    = `{ sum = "-(x - u)^2", over = "data" }`
		line   = `{ grid = "data", x = [-2, 2] }`
		values = "-4\n-1\n0\n-1\n-4\n"
	)
	for _, c := range []struct{ parameter, domain, data, want string }{
		{`{ sum = "u", over = "absent.csv" }`, "", "", "absent.csv: no such file"},
		{sum, "", "u,v\n1,2\n3\n4,5\n", "row 3 has 1 cell(s)"},
		{sum, "", "u,v\n1,2\n3,4\n5", "cut off"},
		{sum, "", "u,v\n1,2\nabc,4\n", "row 3, column 1 (u)"},
		{sum, "", "u,v\nabc,2\ndef,4\n", "row 2, column 1 (u)"},
		{sum, "", "v,u\n1,inf\n", "row 2, column 2 (u)"},
		{sum, "", "u,y\n1,2\n", `"y" of data is named like a variable`},
		{sum, "", "u,a\n1,2\n", `"a" of data is named like a variable or parameter`},
		{sum, "", "1,2\n", "no header"},
		{sum, "", "\x80\x04", "pickled"},
		{`{ sum = "u", over = "data", columns = ["u"] }`, "", "1,2\n", "wrong shape"},
		{`{ sum = "u", ovre = "data" }`, "", "", "did you mean over?"},
		{`{ grid = "data" }`, "", values, "ends of the grid"},
		{`{ grid = "data", x = [2, -2] }`, "", values, "lower to a higher"},
		{`{ grid = "data", x = [-2, 2], y = [0, 1] }`, "", values, "wrong shape"},
		{`{ grid = "data", x = [0, 3], y = [0, 3] }`, "", "0 0 1 1\n0 1 1 1\n0 2 1 1\n1 0 1 1\n1 1 1 1\n1 2 1 1\n2 0 1 1\n2 1 1 1\n2 2 1 1\n", `columns = ["1", "2", …]`},
		{`{ grid = "data", columns = [1] }`, "", values, "one to three coordinates"},
		{`{ grid = "data", columns = [1, 2] }`, "", values, `no column or array "2"`},
		{line, "", "1\n2\n", "wrong shape"},
		{line, "", values, "outside its grid [-2, 2]"},
		{line, `shape = "interval", x = [-2, 2.5]`, values, "parameters.h: the table is read at (2."},
	} {
		if c.domain == "" {
			c.domain = `shape = "line"`
		}
		source := fmt.Sprintf("equation = 'transport'\ndomain = { %s }\ntime.end = 1\nparameters = { a = 1, h = %s }\ntransport.log_density = 'h + a*t*x'", c.domain, c.parameter)
		_, err := solveBeside(t, source, c.data)
		if refusal := (*pde.InputError)(nil); !errors.As(err, &refusal) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s over %q: got %v, want %q", c.parameter, c.data, err, c.want)
		}
	}
}

func TestASumPassesOverWhatItDoesNotUse(t *testing.T) {
	report, err := solveBeside(t, `equation = "transport"
domain.shape = "line"
time.end = 0
observables.mean = "x"
parameters.h = { sum = "-(x - u)^2", over = "data" }
transport.log_density = "h"`, "age,u\nNA,1\n31,2\nunknown,6\n")
	if err != nil {
		t.Fatal(err)
	}
	if got := report.Frames[0].Value("observables.mean"); !(math.Abs(got-3) < 1e-4) {
		t.Errorf("the mean is %v", got)
	}
}
