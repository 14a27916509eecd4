package audit

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

func parse(dim int, text string) pde.Func {
	return pde.MustFormula(text, []string{"x", "y", "z", "w"}[:dim]...)
}

// bare hides a formula in a Go function.
func bare(f pde.Func) pde.Func { return func(out []float64, x pde.Points, t float64) { f(out, x, t) } }

var densities = []struct {
	dim     int
	log     string
	peaks   []Point
	logMass float64
	// sampled says that the search by sampling finds them too.
	sampled bool
}{
	{1, "-x^2/2", []Point{{0}}, 0.92, true},
	{1, "-(x - 3e8)^2/2e-4", []Point{{3e8}}, -3.7, true},
	{1, "-(x/1e-9)^2/2", []Point{{0}}, -19.8, true},
	{1, "-log(1 + x^2)", []Point{{0}}, 1.14, true},
	{1, "logsumexp(-x^2/2, log(1e4) - ((x - 3)*(x - 14)/11)^2/2e-8)", []Point{{0}, {3}, {14}}, 2.02, false},
	{1, "log((x > 70.01)*(x < 70.02))", []Point{{70.015}}, -4.6, false},
	{1, "-log(abs(x))/2 - x^2", []Point{{0}}, 1.29, true},
	{2, "-(x^2 + y^2)/2", []Point{{}}, 1.84, true},
	{2, "-(x^2 - 1.998*x*y + y^2)/0.004", []Point{{}}, -1.27, true},
	{2, "logsumexp(-((x - 500)^2 + y^2)/2e-4, -((x + 30)^2 + (y - 900)^2)/2e-4, -9 - x^2 - y^2)", []Point{{500, 0}, {-30, 900}, {}}, -6.4, false},
	{2, "-100*(y - x^2)^2 - (1 - x)^2", []Point{{1, 1}}, -1.16, true},
	{2, "-100*y^2 + 200*y*x^2 - 100*x^4 - (1 - x)^2", []Point{{1, 1}}, -1.16, true},
	{2, "-(x - 40)^2*x^2/3200*(1 + (x/10)^8) - y^2/2", []Point{{}, {40, 0}}, 1.84, false},
	{2, "-x^2/2 - x/2 - y^2*exp(-x)/2", []Point{{-0.5, 0}}, 1.84, true},
	{2, "-(hypot(x, y) - 3)^2/0.02", nil, 1.55, true},
	{2, "log(max(0, 1 - x^2 - y^2))", []Point{{}}, 0.45, true},
	{2, "log((x^2 + y^2)*exp(-x^2 - y^2))", nil, 1.14, true},
	{2, "-2*log(1 + x^2 + y^2)", []Point{{}}, 1.14, true},
	{2, "-abs(x - y) - abs(x + y)", []Point{{}}, 0.69, true},
	{4, "logsumexp(-(x^2 + y^2 + z^2 + w^2 + x*z)/2, 18 - ((x - 9)^2 + y^2 + (z + 20)^2 + w^2)/2e-4)", []Point{{}, {9, 0, -20, 0}}, 4.3, false},
}

func TestMassFindsEveryPeak(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	for _, c := range densities {
		f := parse(c.dim, c.log)
		for _, g := range []pde.Func{f, bare(f)} {
			if !g.IsFormula() && !c.sampled {
				continue
			}
			s := Whole(c.dim)
			m, err := s.Mass(t.Context(), Density{Log: g, Depth: 30})
			if err != nil {
				t.Errorf("%s: %v", c.log, err)
				continue
			}
			if m.Log > c.logMass+2 || m.Log < c.logMass-3 && g.IsFormula() {
				t.Errorf("%s: the logarithm of the mass is %.3g, want %v", c.log, m.Log, c.logMass)
			}
			extent, err := m.Extent(20)
			for _, want := range c.peaks {
				if !slices.ContainsFunc(m.Peaks, func(p Peak) bool {
					top := p.At
					if math.Abs(top[0]-want[0]) > 1e-9 || c.dim > 1 {
						top = s.Climb(f, 0, p, 1e-9).At
					}
					return math.Hypot(math.Hypot(top[0]-want[0], top[1]-want[1]), top[2]-want[2]) < 0.01
				}) || err != nil || !extent.meets(Box{want, want}) {
					t.Errorf("%s: %v is not among %v, or not in %v (%v)", c.log, want, m.Peaks[:min(len(m.Peaks), 5)], extent, err)
				}
			}
		}
	}
}

func TestExtentHoldsTheMassAndLittleMore(t *testing.T) {
	// Each tail of the first coordinate holds exp(−20)/4 beyond these.
	for text, want := range map[string]float64{"-(x^2 + y^2)/2": 6.1, "-(x^2 - 1.98*x*y + y^2)/0.0398": 6.1, "-abs(x) - y^2": 20.7, "-2*log(1 + x^2) - y^2": 744} {
		m, _ := Whole(2).Mass(t.Context(), Density{Log: parse(2, text), Depth: 30})
		if box, err := m.Extent(20); err != nil || min(-box.Min[0], box.Max[0]) < want || max(-box.Min[0], box.Max[0]) > 1.5*want+math.Max(0, 3*(want-100)) {
			t.Errorf("%s: %v, %v", text, box, err)
		}
	}
}

func TestWhatIsInfiniteIsRefused(t *testing.T) {
	for _, c := range []struct {
		dim                   int
		log, observable, want string
	}{
		{1, "0", "", "does not decay"}, {1, "x", "", "does not decay"}, {1, "x^2", "", "does not decay"}, {1, "50*cos(x)", "", "does not decay"},
		{1, "-log(1 + x^2)/2", "", "does not decay"}, {2, "-x^2", "", "does not decay"}, {2, "-(x - y)^2", "", "does not decay"},
		{2, "-log(1 + x^2 + y^2)", "", "does not decay"}, {1, "-x^2 + 1e-6*x^3", "", "does not decay"},
		{1, "-log(abs(x - 0.3)) - x^2", "", "grows too fast toward x = 0.3"}, {2, "-log(x^2 + y^2) - x^2 - y^2", "", "grows too fast"},
		{1, "-(x - 50)^2/2", "1/x^2", "pole at x = 0"}, {1, "-x^2", "tan(x)", "pole"}, {2, "-x^2 - y^2", "1/(x - y - 3)", "pole"},
		{1, "-2.5*log(1 + x^2/4)", "x^4", "infinite"}, {1, "-4.5*log(1 + x^2)", "exp(x)", "infinite"}, {2, "-x^2/2 - y^2/2", "exp(x*y + x)", "infinite"},
	} {
		d := Density{Log: parse(c.dim, c.log), Depth: 20}
		_, err := Whole(c.dim).Mass(t.Context(), d)
		if c.observable != "" {
			_, err = Whole(c.dim).Expectation(t.Context(), d, pde.Observable{Name: "f", Func: parse(c.dim, c.observable)})
		}
		if !errors.As(err, new(*pde.InputError)) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s, %s: got %v, want %q", c.log, c.observable, err, c.want)
		}
	}
}

// Its neck overflows far out, where a box may settle before any near the mass has.
func TestAFarWideFunnelIsIntegrable(t *testing.T) {
	const a, b = "(((y + 1e5)/1000 - 0.175)/1.1)", "((x + 1e5)/1100)"
	m, err := Whole(2).Mass(t.Context(), Density{Log: parse(2, "-46 - "+a+"^2/2 - "+a+"/2 - "+b+"^2/(2*exp("+a+"))"), Depth: 100})
	if want := math.Log(2*math.Pi*1100*1100) - 46; err != nil || math.Abs(m.Log-want) > 3 {
		t.Errorf("got %+v, %v", m, err)
	}
}

// The bounds of a funnel are loose all along its mouth, which no boxes can follow if it is slanted.
func TestASlantedFunnelIsAuditedInItsOwnAxes(t *testing.T) {
	const a, b = "(0.8*x + 0.6*y)", "(0.8*y - 0.6*x)"
	m, err := Whole(2).Mass(t.Context(), Density{Log: parse(2, "-"+a+"^2/2 - "+a+"/2 - "+b+"^2/(2*exp("+a+"))"), Depth: 20})
	if err != nil {
		t.Fatal(err)
	}
	// The mass is 2π, and the top is at a = −1/2, b = 0.
	if top := m.Peaks[0].At; math.Abs(m.Log-math.Log(2*math.Pi)) > 3 || math.Hypot(top[0]+0.4, top[1]+0.3) > 1 {
		t.Errorf("log mass %v, with the top at %v", m.Log, top)
	}
	if box, err := m.Extent(10); err != nil || box.Max[0] < 10 || box.Max[0] > 1000 {
		t.Errorf("extent %v (%v)", box, err)
	}
}

func TestExpectationsAreFoundWhereTheyAreMade(t *testing.T) {
	const normal = "-(x^2 + y^2)/2 - log(2*pi)"
	for _, c := range []struct {
		log, observable string
		want, at        float64
	}{
		{normal, "x > 5.6", 1.07e-8, 5.6}, {normal, "x*y", 0.637, 1}, {normal, "(x + y > 12)*(x > y)", 5.4e-18, 6.1},
		{normal, "cos((x - 0.83)/8)^64000000", 7.1e-4, 0.83}, {normal, "1/sqrt(abs(x - y))", 1.4, 0}, {normal, "1/hypot(x, y)", 1.25, 0},
		{normal, "log(abs(x))", 0.88, 0}, {normal, "sin(x)/x", 0.86, 0}, {normal, "(x > 1)*(x < 0)", 0, 0},
		{"log(exp(-x^2/2) + 1e-20*exp(-x^2/200)) - y^2/2 - log(2*pi)", "exp(x)", 520, 100},
		{"-1.75*log(1 + x^2/2.5) - y^2/2", "x^2", 34, 2},
	} {
		m, err := Whole(2).Expectation(t.Context(), Density{Log: parse(2, c.log), Depth: 20}, pde.Observable{Func: parse(2, c.observable)})
		if err != nil {
			t.Errorf("%s: %v", c.observable, err)
			continue
		}
		box, err := m.Extent(10)
		if got := math.Exp(m.Log); err != nil || got > 10*c.want || got < c.want/100 || box.Min[0] > c.at || box.Max[0] < c.at {
			t.Errorf("%s: about %.2g in %v (%v), want %v about %v", c.observable, got, box, err, c.want, c.at)
		}
	}
}

func TestWallsKeepOutWhatLiesBehindThem(t *testing.T) {
	s, _ := NewSpace(pde.Within(mesh.Disc{Radius: 1}))
	m, err := s.Mass(t.Context(), Density{Log: parse(2, "logsumexp(40*(x + y), 66 - 1e6*((x + 0.3)^2 + y^2), -4*log(hypot(x - 0.9, y + 0.9)))"), Depth: 20})
	if err != nil || len(m.Peaks) < 2 || math.Abs(m.Peaks[0].At[0]+0.3) > 0.01 || math.Abs(m.Peaks[1].Log-40*math.Sqrt2) > 3 {
		t.Errorf("got %+v, %v", m.Peaks, err)
	}
}

func TestFeaturesSetSizes(t *testing.T) {
	box := Box{Point{-5, -4}, Point{5, 6}}
	for _, c := range []struct {
		text      string
		at        Point
		axis      int
		low, high float64
	}{
		{"x^4 + x*y^3 + abs(x - y) + (y > 1)", Point{1, 1}, 0, 10, math.Inf(1)},
		{"sin(x)*exp(y) + log(1 + x^2)", Point{1, 1}, 0, 0.5, 10},
		{"x^2 + 0.1*exp(-(x - 0.3)^2/2e-6)", Point{0.3, 0}, 0, 5e-4, 6e-3},
		{"x^2 + 0.1*exp(-(x - 0.3)^2/2e-6)", Point{0.3, 0}, 1, 10, math.Inf(1)},
		{"x^2 + 0.1*exp(-(x - 0.3)^2/2e-6)", Point{3, 0}, 0, 1, math.Inf(1)},
		{"x^2 + 1e-9*exp(-(x - 0.3)^2/2e-6)", Point{0.3, 0}, 0, 10, math.Inf(1)},
		{"7*cos(y - 0.4)^200000", Point{0, 0.4}, 1, 1e-3, 2e-2},
		{"(x > 1)*(x < 1.001)", Point{1, 0}, 0, 1e-5, 0.02},
		{"1/(1 + 1e6*((x - 2)^2 + (y - 1)^2))*1e3", Point{2, 1}, 1, 2e-4, 1e-2},
	} {
		z, err := Within(2, box).Features(t.Context(), Query{Terms: []Term{{Func: parse(2, c.text)}}, Tolerance: 1e-4})
		if got := z.In(Box{c.at, c.at})[c.axis]; err != nil || got < c.low || got > c.high {
			t.Errorf("%s: the size at %v along axis %d is %g (%v)", c.text, c.at, c.axis, got, err)
		}
	}
	z, err := Within(1, Box{Point{-5}, Point{5}}).Features(t.Context(), Query{Terms: []Term{{Func: bare(parse(1, "x^2 + exp(-(x - 0.3)^2/1e-4)"))}}, Tolerance: 1e-4})
	if near, far := z.In(Box{Point{0.28}, Point{0.32}})[0], z.In(Box{Point{2}, Point{3}})[0]; err != nil || near > 0.03 || far < 1 {
		t.Errorf("a Go function has the sizes %g and %g (%v)", near, far, err)
	}
}

func TestPulsesSetSteps(t *testing.T) {
	for text, want := range map[string][2]float64{
		"-(x - t)^2/2 + sin(40*x)":                        {1, math.Inf(1)},
		"-(x - exp(-((t - 0.4)/1e-3)^2/2))^2/2":           {3e-4, 6e-3},
		"-(x - max(0, 1 - abs(t - 0.4)/0.02))^2/2":        {1e-3, 0.1},
		"logsumexp(-x^2, -(x - 70)^2 - 1e8*(t - 0.4)^2)":  {1e-5, 1e-3},
		"logsumexp(-x^2, -(x - 70)^2 - 99 + sin(1000*t))": {0.2, math.Inf(1)},
	} {
		f := parse(1, text)
		z, err := Whole(1).Features(t.Context(), Query{Terms: []Term{{Func: f}}, Along: Steps, End: 1, Tolerance: 1e-4, Weight: f, LogMass: func(_, _ float64) float64 { return 0 }})
		if got := z.Step(0.39, 0.41); err != nil || got < want[0] || got > want[1] {
			t.Errorf("%s: the step is %g (%v)", text, got, err)
		}
		for _, piece := range z.Along(pde.TimeAxis) {
			if middle := (piece.From + piece.To) / 2; piece.Size != z.Step(middle, middle) {
				t.Errorf("%s: the piece %v has the step %g", text, piece, z.Step(middle, middle))
			}
		}
	}
}

func TestBreaks(t *testing.T) {
	f := parse(2, "max(0, 1 - abs(t - 0.4)/1e-5) + (sin(2*pi*t) > 0.9999) + abs(x)*(y > t) + (x^2 < 1e-8) + abs(x - y)")
	for axis, want := range map[int]string{pde.TimeAxis: "[0.24775 0.25225 0.39999 0.4 0.40001]", 0: "[-0.0001 0 0.0001]", 1: "[0.7]"} {
		if got, err := Whole(2).Breaks(t.Context(), []pde.Func{f}, 0.7, axis, -0.5, 1); fmt.Sprintf("%.5g", got) != want || err != nil {
			t.Errorf("along %d: %.5g, %v", axis, got, err)
		}
	}
}

func TestAnAuditThatRunsOutOfWorkSaysSo(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	_, err := Within(2, Box{Max: Point{1, 1}}).Features(t.Context(), Query{Terms: []Term{{Func: parse(2, "sin(1e5*x*y)")}}, Tolerance: 1e-9})
	if !errors.As(err, new(*pde.ToleranceError)) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkMass(b *testing.B) {
	for _, c := range densities {
		b.Run(c.log[:min(len(c.log), 30)], func(b *testing.B) {
			d := Density{Log: parse(c.dim, c.log), Depth: 30}
			for b.Loop() {
				_, _ = Whole(c.dim).Mass(b.Context(), d)
			}
		})
	}
}

func TestAFeatureThatOnlyTravelsSetsNoStepForIntegrals(t *testing.T) {
	const bump, wall = "3*exp(-((x - 2*t + 1)/1e-3)^2)", "5*exp(-((x - 0.2)/1e-3)^2)"
	steps := func(text string, integrals bool) *Sizes {
		log := parse(1, text)
		z, err := Whole(1).Features(t.Context(), Query{Terms: []Term{{Func: log}}, End: 1, Along: Steps, Integrals: integrals,
			Tolerance: 1e-4, Weight: log, LogMass: func(_, _ float64) float64 { return 0.9 }})
		if err != nil {
			t.Fatal(text, err)
		}
		return z
	}
	if step := steps("-x^2/2 + "+bump, true).Step(0, 1); step < 0.2 {
		t.Errorf("a bump that travels sets a step of %v", step)
	}
	// It takes a thousandth of the run to pass a point, which a time stepper has to follow.
	if step := steps("-x^2/2 + "+bump, false).Step(0, 1); step > 2e-3 {
		t.Errorf("a stepper would take steps of %v", step)
	}
	// It meets the wall at t = 0.6.
	z := steps("-x^2/2 + "+bump+" - "+wall, true)
	if during, before := z.Step(0.599, 0.601), z.Step(0, 0.3); during > 2e-3 || before < 0.02 {
		t.Errorf("steps of %v in a collision, and of %v long before it", during, before)
	}
}

// A cut that happens to fall inside a window leaves one switch in each half, however wide those are.
func TestAWindowAcrossACutSetsASize(t *testing.T) {
	const width = 1e-6
	box := Box{Max: Point{1, 1}}
	for dim := 1; dim <= 2; dim++ {
		f := parse(dim, "(x > 0.49713 - 5e-7)*(x < 0.49713 + 5e-7)")
		sizes, err := Within(dim, box).Features(t.Context(), Query{Terms: []Term{{f, 1}}, Tolerance: 1e-9})
		if err != nil {
			t.Fatal(err)
		}
		if size := sizes.In(box)[0]; size > 4*width {
			t.Errorf("in %d dimension(s) the size is %g", dim, size)
		}
	}
}

func TestExtentIsTightInFourDimensions(t *testing.T) {
	m, err := Whole(4).Mass(t.Context(), Density{Log: parse(4, "-(x^2 + y^2 + z^2 + w^2)/2 + 0.3*x*z + 0.4*y*w + 0.3*x*y + 0.2*z*w"), Depth: 11})
	if err != nil {
		t.Fatal(err)
	}
	if extent, err := m.Extent(8); err != nil || slices.Max(extent.Max[:]) > 15 || slices.Min(extent.Max[:]) < 4 {
		t.Errorf("got %v, %v", extent, err)
	}
}

// Mass that flows into a faint mode across a deep gap can be most of the kinetic energy.
func TestAFaintModeBesideAHeavyOneHasAPeak(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 600 {
		dim, depth, width, centre := 1+i%2, 30*random.Float64(), math.Exp(-3*random.Float64()), 3*random.NormFloat64()
		distance, angle := math.Sqrt(2*(depth+8))+6*width+10*random.Float64(), 2*math.Pi*random.Float64()
		square := func(x, y float64) string { return fmt.Sprintf("((x - (%v))^2 + (y - (%v))^2)", x, y) }
		if dim == 1 {
			angle, square = math.Pi*float64(i/2%2), func(x, _ float64) string { return fmt.Sprintf("(x - (%v))^2", x) }
		}
		x, y := centre+distance*math.Cos(angle), distance*math.Sin(angle)
		text := fmt.Sprintf("logsumexp(-%s/2, -%v - %s/%v)", square(centre, 0), depth, square(x, y), 2*width*width)
		m, err := Whole(dim).Mass(t.Context(), Density{Log: parse(dim, text), Depth: 42})
		if err != nil || !slices.ContainsFunc(m.Peaks, func(p Peak) bool { return math.Hypot(p.At[0]-x, p.At[1]-y) < 4*width }) {
			t.Fatalf("%s: %v", text, err)
		}
	}
}
