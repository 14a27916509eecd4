package mesh

import (
	"math"
	"testing"
)

// adapted applies a metric field several times, as a solver does.
func adapted(m *Mesh, field func(x, y float64) Metric) *Mesh {
	for range 8 {
		metrics := make([]Metric, m.NumCells())
		for c := range metrics {
			metrics[c] = field(m.Centroid(c)[0], m.Centroid(c)[1])
		}
		m = m.Adapt(metrics)
	}
	return m
}

// validArea integrates the Jacobian, which must be positive all over.
func validArea(t *testing.T, m *Mesh) (area float64) {
	t.Helper()
	for c := range m.NumCells() {
		for i, p := range [][2]float64{{0.5, 0}, {0, 0.5}, {0.5, 0.5}, {0, 0}, {1, 0}, {0, 1}} {
			_, _, j := m.Map(c, p[0], p[1])
			det := j[0]*j[3] - j[1]*j[2]
			if !(det > 0) {
				t.Fatalf("cell %d is inside out at %v", c, p)
			} else if i < 3 {
				area += det / 6
			}
		}
	}
	return area
}

func TestAdaptMeetsAStretchedMetric(t *testing.T) {
	sin, cos := math.Sincos(0.5)
	metric := Metric{1 / (0.3 * 0.3), 0, 1 / (0.01 * 0.01)}.Through([4]float64{cos, sin, -sin, cos})
	m := adapted(Rectangle{Max: [2]float64{2, 2}}.Grid(1, 1), func(_, _ float64) Metric { return metric })
	if area := validArea(t, m); math.Abs(area-4) > 1e-12 {
		t.Errorf("the area is %v", area)
	}
	if want := 4 / (0.3 * 0.01 * math.Sqrt(3) / 4); math.Abs(math.Log(float64(m.NumCells())/want)) > 0.3 {
		t.Errorf("%d cells, want about %.0f", m.NumCells(), want)
	}
	edges, good := m.Edges(), 0
	for e := range edges.Len() {
		if length := math.Sqrt(metric.square(m.xy(edges.Vertices[2*e]).sub(m.xy(edges.Vertices[2*e+1])))); length > 0.6 && length < 1.45 {
			good++
		}
	}
	if 100*good < 95*edges.Len() {
		t.Errorf("only %d of %d edges have about unit length", good, edges.Len())
	}
	if coarse := adapted(m, func(_, _ float64) Metric { return Metric{0.1, 0, 0.1} }); coarse.NumCells() > 4 || len(coarse.Corners()) != 4 {
		t.Errorf("coarsening leaves %d cells and %d corners", coarse.NumCells(), len(coarse.Corners()))
	}
}

func TestAdaptKeepsCurvedWallsAndHoles(t *testing.T) {
	layer := func(x, y float64) Metric {
		r := math.Hypot(x, y) + 1e-9
		across := 0.005 + 0.5*math.Abs(1-r)
		return Metric{1 / (across * across), 0, 4}.Through([4]float64{x / r, y / r, -y / r, x / r})
	}
	holed := Polygon{Vertices: [][2]float64{{-2, -2}, {2, -2}, {2, 2}, {-2, 2}}, Holes: [][][2]float64{{{0, 0}, {1.5, 0}, {0, 1.2}}}}
	for want, shape := range map[float64]Shape{math.Pi: Disc{Radius: 1}, 16 - 0.9: holed} {
		m, err := shape.Triangulate(0.5)
		if err != nil {
			t.Fatal(err)
		}
		m = adapted(m, layer)
		if area := validArea(t, m); math.Abs(area-want) > 1e-5 || m.NumCells() < 200 || m.NumCells() > 3000 {
			t.Errorf("%T: %d cells of area %v, want %v", shape, m.NumCells(), area, want)
		}
	}
}

func TestAdaptGradesAnInterval(t *testing.T) {
	m := adapted(Interval{Min: -1, Max: 1}.Grid(20).Widened([2]float64{}, 100), func(x, _ float64) Metric {
		if math.Abs(x) > 0.5 {
			return Metric{}
		}
		return Metric{1e4, 0, 1}
	})
	if box, n := m.Bounds(), m.NumCells(); box.Min[0] != -100 || box.Max[0] != 100 || n < 110 || n > 130 || math.Abs(m.Measure(n/2)-0.01) > 2e-4 {
		t.Errorf("%d cells on %v, the middle one %v long", n, box, m.Measure(n/2))
	}
}
