package mesh

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/integrate/quad"
)

func TestGrid(t *testing.T) {
	m := Rectangle{Min: [2]float64{-1, 2}, Max: [2]float64{2, 4}}.Grid(150, 120)
	area, perimeter := checkConforming(t, m)
	near(t, "area", area, 6, 1e-10)
	near(t, "perimeter", perimeter, 10, 1e-10)
	near(t, "edges", float64(m.Edges().Len()), 3*150*120+150+120, 0)
	near(t, "corners", float64(len(m.Corners())), 4, 0)
}

func TestTriangulateMeetsSizeOrRefuses(t *testing.T) {
	for _, shape := range []Shape{Interval{-1, 2}, Interval{0, 1}.Grid(3), Rectangle{Max: [2]float64{5, 0.3}}, wheel(5)} {
		m, err := shape.Triangulate(0.1)
		if err != nil {
			t.Fatal(err)
		}
		for c := range m.NumCells() {
			near(t, "diameter", m.Diameter(c), 0.06, 0.04+1e-12)
		}
		if _, err := shape.Triangulate(1e-9); !errors.As(err, new(*LimitError)) {
			t.Errorf("%T: a tiny size gave %v", shape, err)
		}
		if _, err := shape.Triangulate(math.NaN()); !errors.As(err, new(*GeometryError)) {
			t.Errorf("%T: size NaN gave %v", shape, err)
		}
	}
}

// curvedArea integrates the determinant of Map.
func curvedArea(m *Mesh) (area float64) {
	for c := range m.NumCells() {
		area += quad.Fixed(func(r float64) float64 {
			return quad.Fixed(func(s float64) float64 {
				_, _, j := m.Map(c, r, s)
				return j[0]*j[3] - j[1]*j[2]
			}, 0, 1-r, 8, nil, 0)
		}, 0, 1, 8, nil, 0)
	}
	return area
}

func TestMapIsExactOnArcs(t *testing.T) {
	m := wheel(6)
	fine, _ := m.Refine()
	near(t, "area", curvedArea(m), math.Pi, 1e-13)
	near(t, "refined area", curvedArea(gradedTo(fine, 2, 3)), math.Pi, 1e-12)
	near(t, "corners", float64(len(fine.Corners())), 0, 0)
	near(t, "top", m.Bounds().Max[1], 1, 1e-14)
	for _, s := range []float64{0, 1e-9, 0.004, 0.006, 0.3, 0.999, 1} {
		x, y, j := m.Map(2, 1-s, s)
		near(t, "radius", math.Hypot(x, y), 1, 1e-15)
		const h = 1e-5
		x1, y1, _ := m.Map(2, 1-s+h, s)
		x0, y0, _ := m.Map(2, 1-s-h, s)
		near(t, "x_r", j[0], (x1-x0)/(2*h), 1e-9)
		near(t, "y_r", j[2], (y1-y0)/(2*h), 1e-9)
	}
}

func TestBisectIsNestedAndShapeRegular(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	m := unitSquare.Grid(2, 2)
	m.Points[8], m.Points[9] = 0.41, 0.63
	floor := 90.0
	for c := range m.NumCells() {
		floor = min(floor, smallestAngle(m, c)/2)
	}
	for range 25 {
		marked := make([]bool, m.NumCells())
		for c := range marked {
			marked[c] = c == 0 || random.IntN(len(marked)) < 20
		}
		fine, parent := m.Bisect(marked)
		area, perimeter := checkConforming(t, fine)
		near(t, "area", area, 1, 1e-13)
		near(t, "perimeter", perimeter, 4, 1e-13)
		for c, p := range parent {
			r, s := m.unmap(int(p), fine.centroid(c))
			if min(r, s, 1-r-s) <= 0 || marked[p] && fine.Measure(c) > 0.51*m.Measure(int(p)) || smallestAngle(fine, c) < floor {
				t.Fatalf("cell %d is no proper child of %d", c, p)
			}
		}
		if !slices.Equal(fine.Points[:len(m.Points)], m.Points) {
			t.Fatal("old vertices moved")
		}
		m = fine
	}
}

func TestPiecesThatTouchInAPointAreSeparate(t *testing.T) {
	sub, cells := unitSquare.Grid(2, 2).Subset([]bool{true, true, false, false, false, false, true, true})
	ofCell, count := sub.Components()
	if count != 2 || sub.NumVertices() != 8 || !slices.Equal(ofCell, []int32{0, 0, 1, 1}) || !slices.Equal(cells, []int32{0, 1, 6, 7}) {
		t.Errorf("%d components %v, %d vertices, cells %v", count, ofCell, sub.NumVertices(), cells)
	}
	sectors, _ := wheel(6).Subset([]bool{true, false, true, true, false, false})
	near(t, "area of three sectors", curvedArea(sectors), math.Pi/2, 1e-13)
	near(t, "corners", float64(len(sectors.Corners())), 6, 0)
}

func TestSlitTip(t *testing.T) {
	m := wheel(6)
	m.Arcs, m.Points, m.Cells[17] = nil, append(m.Points, m.Point(1)...), 7
	tip := m.Corners()[0]
	near(t, "tip", tip.Angle+float64(tip.Vertex), 2*math.Pi, 1e-14)
}

func TestLocate(t *testing.T) {
	far := Rectangle{Min: [2]float64{1e6, 1e6}, Max: [2]float64{1e6 + 1, 1e6 + 3}}
	line, _ := Interval{-1, 3}.Grid(7).Refine()
	for _, m := range []*Mesh{gradedTo(wheel(5), 90, 3), far.Grid(13, 7), line, unitSquare.Grid(100, 100)} {
		var xs, ys []float64
		for c := range min(m.NumCells(), 3000) {
			for _, at := range [][2]float64{{0, 0}, {1, 0}, {0, 1}, {0.5, 0}, {0.5, 0.5}, {0, 0.5}, {0.49, 0.49}} {
				x, y, _ := m.Map(c, at[0], at[1])
				xs, ys = append(xs, x), append(ys, y)
			}
		}
		l := NewLocator(m)
		cells, r, s := l.LocateAll(append(xs, math.NaN(), math.Inf(1), m.Bounds().Max[0]+1e-7), append(ys, 0, 0, ys[0]))
		for i, c := range cells {
			if (c < 0) != (i >= len(xs)) {
				t.Fatalf("point %d of %d is in cell %d", i, len(xs), c)
			}
			if c >= 0 {
				x, y, _ := m.Map(int(c), r[i], s[i])
				near(t, "distance", math.Hypot(x-xs[i], y-ys[i]), 0, 1e-8*m.Diameter(int(c)))
			}
		}
	}
	l := NewLocator(wheel(5))
	for angle := 0.0; angle < 7; angle += 0.01 {
		sin, cos := math.Sincos(angle)
		on, _, _ := l.Locate(cos, sin)
		off, _, _ := l.Locate(cos*(1+1e-9), sin*(1+1e-9))
		if on < 0 || off >= 0 {
			t.Fatalf("at angle %g the rim is in cell %d and a point beyond it in %d", angle, on, off)
		}
	}
}
