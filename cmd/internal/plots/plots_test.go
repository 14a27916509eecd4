package plots

import (
	"bytes"
	"image/png"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

func square() (m *mesh.Mesh, plane []float64) {
	m = mesh.NewGrid([]float64{0, 0.3, 1}, []float64{0, 0.6, 1})
	for point := range slices.Chunk(m.Points, 2) {
		plane = append(plane, point[0]+2*point[1])
	}
	return m, plane
}

func TestSampleReproducesAPlane(t *testing.T) {
	m, plane := square()
	r := raster{mesh.Box{Max: [2]float64{2, 1}}, 10, 5}
	for i, got := range r.sample(m, plane, 1) {
		x, y := (float64(i%10)+0.5)/5, 1-(float64(i/10)+0.5)/5
		if x > 1 != math.IsNaN(got) || math.Abs(got-x-2*y) > 1e-12 {
			t.Errorf("at (%g, %g): %g", x, y, got)
		}
	}
}

func TestMapHasEqualScales(t *testing.T) {
	m, plane := square()
	panel := Map{Mesh: m, Window: mesh.Box{Max: [2]float64{2.5, 1}}, Values: make([]float64, len(plane)), Scale: Scale{Max: 1e-9, Min: -1}}
	data, err := NewFigure("", "", panel).PNG()
	if err != nil {
		t.Fatal(err)
	}
	picture, err := png.Decode(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	var xs, ys extent
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() * 2 / 3 {
			if picture.At(x, y) == panel.Scale.Colour(0) {
				xs.add(float64(x))
				ys.add(float64(y))
			}
		}
	}
	if width, height := xs.hi-xs.lo, ys.hi-ys.lo; width < 100 || math.Abs(width-height) > 2 {
		t.Errorf("the unit square is %g by %g pixels", width, height)
	}
}

func TestTicks(t *testing.T) {
	for want, span := range map[string][2]float64{
		"−1.0 −0.5 0 0.5 1.0":                     {-1, 1},
		"100.000 100.002 100.004 100.006 100.008": {100, 100.009},
		"0 0.5·10^{−6} 1.0·10^{−6} 1.5·10^{−6}":   {0, 1.9e-6},
	} {
		var labels []string
		for _, tick := range linearTicks(span[0], span[1]) {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOddDataIsDrawnInEveryFormat(t *testing.T) {
	m, plane := square()
	odd := []float64{0, math.NaN(), math.Inf(1), -1, 1e-320, 1e300}
	figure := NewFigure("", "",
		Chart{Title: "<b>ρ&", LogX: true, LogY: true, Curves: []Curve{{Label: "a", X: odd, Y: odd, Low: odd, High: odd, Marks: true}}},
		Chart{Curves: []Curve{{X: []float64{1}, Y: []float64{0}}, {}}},
		Chart{LogY: true},
		Map{Mesh: m, Window: m.Bounds(), Values: plane, Scale: scaleOf("", []float64{math.NaN()}), Arrows: make([]float64, 2*len(plane)), Wires: Colour(0), outline: outlineOf(m)})
	for format, start := range map[string]string{"png": "\x89PNG", "svg": "<?xml", "pdf": "%PDF"} {
		var file bytes.Buffer
		if err := figure.Write(&file, format); err != nil || !strings.HasPrefix(file.String(), start) {
			t.Errorf("%s: %v", format, err)
		}
		if format == "svg" && (strings.Contains(file.String(), "NaN ") || strings.Contains(file.String(), "<b>")) {
			t.Error("the SVG holds NaN or the user's markup")
		} else if format == "svg" && !strings.Contains(file.String(), "</text>") || format == "pdf" && !strings.Contains(file.String(), "/FontFile") {
			t.Errorf("the %s has no real text", format)
		}
	}
}

func TestArrowsFindAThinRidge(t *testing.T) {
	weight := []float64{
		0, 0, 0, 1, 2, 1, 0, 0, 0,
		0, 1, 0, 0, 0, 0, 0, 0, 0,
		0, 2, 0, 0, 0, 0, 0, 0, 0,
	}
	if got := arrowPlaces(weight, 9, 3); !slices.Equal(got, []int{10, 4}) {
		t.Errorf("the arrows are at %v", got)
	}
}

func TestALevelLineFollowsAJump(t *testing.T) {
	grid := mesh.Rectangle{Min: [2]float64{-2, -2}, Max: [2]float64{2, 2}}.Grid(9, 9)
	pieces := sampleOn(grid, pde.MustFormula("x^2 + y^2 < t", "x", "y"), 1).levelLine(0.5)
	length := 0.0
	for _, piece := range pieces {
		if length += math.Hypot(piece[1][0]-piece[0][0], piece[1][1]-piece[0][1]); math.Abs(math.Hypot(piece[0][0], piece[0][1])-1) > 0.003 {
			t.Errorf("%v is off the circle", piece[0])
		}
	}
	if math.Abs(length-2*math.Pi) > 0.1 {
		t.Errorf("the line is %g long", length)
	}
}

func TestSeamsAreChained(t *testing.T) {
	o := outlineOf(mesh.Rectangle{Max: [2]float64{1, 1}}.Grid(3, 5).Periodic([2]float64{1, 0}))
	if len(o.walls) != 6 || len(o.seams) != 2 || len(o.seams[0]) != 6 {
		t.Errorf("walls %v, seams %v", o.walls, o.seams)
	}
}

func TestFramesShareAScaleThatShowsTheFaintest(t *testing.T) {
	alike, apart := []float64{1, 2}, []float64{1, 100}
	if s := sharedScale(2, alike, alike, false); s.Log || s.Max != 2 || s.share(1) != 0.5 {
		t.Errorf("for like frames: %+v", s)
	}
	if s := sharedScale(2, apart, apart, false); !s.Log || s.Max != 100 || math.Abs(s.share(1)-0.6) > 1e-12 || s.share(-1) != 0 {
		t.Errorf("for frames far apart: %+v", s)
	}
	if !sharedScale(2, alike, alike, true).Log {
		t.Error("a logarithmic scale is not given on request")
	}
}
