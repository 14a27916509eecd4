package mesh

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var lShape = Polygon{
	Vertices: [][2]float64{{0, 0}, {2, 0}, {2, 1}, {1, 1}, {1, 2}, {0, 2}},
	Holes:    [][][2]float64{{{0.3, 0.3}, {0.7, 0.3}, {0.7, 0.7}, {0.3, 0.7}}},
}

// trials returns how many random cases to run.
func trials(n uint64) uint64 {
	if testing.Short() {
		return n / 8
	}
	return n
}

func generate(t *testing.T, shape Shape, options Options) *Mesh {
	t.Helper()
	m, err := Generate(t.Context(), shape, options)
	if err != nil {
		t.Fatalf("%v %+v: %v", shape, options, err)
	}
	return m
}

// checkWeights checks that no edge has a negative cotangent weight.
func checkWeights(t *testing.T, m *Mesh) {
	t.Helper()
	weights := make([]float64, m.Edges().Len())
	for h, e := range m.Edges().OfCell {
		from, to := m.ends(int32(h))
		apex := m.xy(m.Cells[h])
		weights[e] += 1 / math.Tan(m.xy(from).sub(apex).angleTo(m.xy(to).sub(apex)))
	}
	if least := slices.Min(weights); least < -1e-10 {
		t.Fatalf("an edge has the cotangent weight %g", least)
	}
}

// randomRing returns a star-shaped ring with its area and perimeter.
func randomRing(random *rand.Rand, center vec, low, high float64) (ring [][2]float64, area, perimeter float64) {
	n := 6 + random.IntN(25)
	var offsets []vec
	for i := range n {
		p := pointOn(Circle{Radius: low + (high-low)*random.Float64()}, 2*math.Pi*(float64(i)+0.95*random.Float64())/float64(n))
		offsets, ring = append(offsets, p), append(ring, [2]float64{center.x + p.x, center.y + p.y})
	}
	for i, p := range offsets {
		area += p.cross(offsets[(i+1)%n]) / 2
		perimeter += p.sub(offsets[(i+1)%n]).norm()
	}
	if random.IntN(2) == 0 {
		slices.Reverse(ring)
	}
	if random.IntN(2) == 0 {
		ring = append(ring, ring[0])
	}
	return ring, area, perimeter
}

func TestRandomPolygons(t *testing.T) {
	for seed := range trials(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		scale, center := []float64{1, 1e-6, 1, 1e3}[seed%4], []vec{{}, {}, {1e6, -1e6}, {}}[seed%4]
		outer, area, perimeter := randomRing(random, center, 0.4*scale, scale)
		hole, holeArea, holePerimeter := randomRing(random, center, 0.02*scale, 0.19*scale)
		size := scale * []float64{math.Inf(1), 0.3, 0.06}[seed%3]
		m := generate(t, Polygon{outer, [][][2]float64{hole}}, Options{Size: size})
		gotArea, gotPerimeter := checkConforming(t, m)
		near(t, "area", gotArea/(area-holeArea), 1, 1e-8)
		near(t, "perimeter", gotPerimeter/(perimeter+holePerimeter), 1, 1e-8)
		checkWeights(t, m)
		sharp := slices.DeleteFunc(m.Corners(), func(c Corner) bool { return c.Angle > math.Pi/3 })
		for c := range m.NumCells() {
			if m.Diameter(c) > size || m.Diameter(c) < 1e-5*scale {
				t.Fatalf("seed %d: cell %d has an edge of %g", seed, c, m.Diameter(c))
			}
			// A thin cell spans a wedge, so its short side subtends less than the corner's angle.
			inWedge := func(corner Corner) bool {
				distance := m.centroid(c).sub(m.xy(corner.Vertex)).norm()
				return distance*corner.Angle < 8*m.Measure(c)/m.Diameter(c)
			}
			if smallestAngle(m, c) < 28 && !slices.ContainsFunc(sharp, inWedge) {
				t.Fatalf("seed %d: cell %d has an angle of %g°", seed, c, smallestAngle(m, c))
			}
		}
	}
}

// Points of a small integer grid make every degeneracy common: sides that touch,
// cross or overlap, tangent circles, and four points on a circle.
func TestShapesOnAnIntegerGrid(t *testing.T) {
	valid := uint64(0)
	for seed := range trials(4000) {
		random := rand.New(rand.NewPCG(seed, 4))
		scale, shift := []float64{1, 0.1, 1e-6, 0.3}[seed%4], []float64{0, 0, 0, 1e6}[seed%4]
		ring := func(n int) (points [][2]float64, area float64) {
			for range n {
				points = append(points, [2]float64{shift + scale*float64(random.IntN(7)), shift + scale*float64(random.IntN(7))})
			}
			for i, p := range points {
				area += vecOf(p).sub(vecOf(points[0])).cross(vecOf(points[(i+1)%n]).sub(vecOf(p))) / 2
			}
			return points, math.Abs(area)
		}
		outer, area := ring(3 + random.IntN(5))
		shape, options := Polygon{Vertices: outer}, Options{Size: scale * float64(seed%5) / 3}
		if extra, holeArea := ring(3); seed%3 == 0 {
			shape.Holes, area = [][][2]float64{extra}, area-holeArea
		} else if seed%3 == 1 {
			options.Polylines, options.Circles = [][][2]float64{extra}, []Circle{{extra[0], scale}, {extra[2], 2 * scale}}
		}
		if shape.Validate() != nil {
			continue
		}
		valid++
		m := generate(t, shape, options)
		got, _ := checkConforming(t, m)
		near(t, "area", got/area, 1, 1e-7)
		checkWeights(t, m)
		checkUnfolded(t, m)
	}
	near(t, "share of valid shapes", float64(valid)/float64(trials(4000)), 0.25, 0.1)
}

func TestDegenerateVertices(t *testing.T) {
	var circle, collinear [][2]float64
	for i := range 201 { // the last repeats the first only to round-off
		p := pointOn(Circle{Radius: 1}, 2*math.Pi*float64(i)/200)
		circle, collinear = append(circle, [2]float64{p.x, p.y}), append(collinear, [2]float64{float64(i/2) / 100, 0.3 * float64(i/2) / 100})
	}
	square := [][2]float64{{0, 0}, {1, 0}, {1, 1}, {0, 1}}
	for name, c := range map[string]struct {
		shape      Polygon
		area       float64
		components int
	}{
		"cocircular":             {Polygon{Vertices: circle}, 100 * math.Sin(math.Pi/100), 1},
		"collinear and repeated": {Polygon{Vertices: append(collinear, [2]float64{0, 1})}, 0.5, 1},
		"needle":                 {Polygon{Vertices: [][2]float64{{0, 0}, {1, 0}, {0.7, 1e-3}}}, 5e-4, 1},
		"hole on a slanted side": {Polygon{[][2]float64{{0, 0}, {1, 0.3}, {0, 1}}, [][][2]float64{{{0.1, 0.03}, {0.2, 0.5}, {0.1, 0.5}}}}, 0.4765, 1},
		"hole that parts":        {Polygon{square, [][][2]float64{{{0.5, 0}, {0.6, 0.5}, {0.5, 1}, {0.4, 0.5}}}}, 0.9, 2},
	} {
		for _, size := range []float64{0, 0.03} {
			m := generate(t, c.shape, Options{Size: size})
			checkConforming(t, m)
			checkWeights(t, m)
			s := m.Statistics()
			near(t, name+": area", s.Area, c.area, 1e-13)
			near(t, name+": components", float64(s.Components), float64(c.components), 0)
		}
	}
}

func TestBadShapes(t *testing.T) {
	square := [][2]float64{{0, 0}, {4, 0}, {4, 4}, {0, 4}}
	triangle := func(x, y, side float64) [][2]float64 { return [][2]float64{{x, y}, {x + side, y}, {x, y + side}} }
	for _, c := range []struct {
		shape interface {
			Shape
			Validate() error
		}
		field, want string
	}{
		{Polygon{Vertices: [][2]float64{{0, 0}, {2, 1}, {2, 0}, {0, 2}}}, "vertices", "sides that cross: side 1 of the polygon, from (0, 0) to (2, 1), and side 3"},
		{Polygon{Vertices: [][2]float64{{0, 0}, {1, 1}, {3, 3}, {3, -1}, {1, 1}, {0, 2}}}, "vertices", "sides that cross at a vertex"},
		{Polygon{Vertices: [][2]float64{{0, 0}, {1, 1}, {2, 2}}}, "vertices", "overlap"},
		{Polygon{Vertices: [][2]float64{{0, 0}, {0, 0}, {0, 0}}}, "vertices", "distinct"},
		{Polygon{Vertices: [][2]float64{{0, 0}, {1, math.NaN()}, {0, 1}}}, "vertices", "vertex 2"},
		{Polygon{}, "vertices", "at least 3"},
		{Polygon{square, [][][2]float64{triangle(5, 5, 1)}}, "holes", "outside the polygon"},
		{Polygon{square, [][][2]float64{triangle(-1, -1, 20)}}, "holes", "outside the polygon"},
		{Polygon{square, [][][2]float64{triangle(3, 1, 2)}}, "holes", "sides that cross"},
		{Polygon{square, [][][2]float64{triangle(1, 1, 2), triangle(1.2, 1.2, 0.5)}}, "holes", "hole 2"},
		{Disc{Radius: -1}, "radius", "positive"},
		{Disc{Center: [2]float64{math.Inf(1)}, Radius: 1}, "center", "+Inf"},
		{Rectangle{Max: [2]float64{1, 0}}, "y", "from 0 to 0"},
		{Interval{2, 1}, "x", "from 2 to 1"},
	} {
		_, fromMeshing := c.shape.Triangulate(0.5)
		for _, err := range []error{c.shape.Validate(), fromMeshing} {
			if bad, ok := errors.AsType[*GeometryError](err); !ok || bad.Field != c.field || !strings.Contains(bad.Reason, c.want) {
				t.Errorf("%v: got %v, want %q in %s", c.shape, err, c.want, c.field)
			}
		}
	}
}

func TestGenerateStops(t *testing.T) {
	for _, options := range []Options{{Size: 1e-5}, {SizeAt: func(_, _ float64) float64 { return 1e-5 }}} {
		if _, err := Generate(t.Context(), lShape, options); !errors.As(err, new(*LimitError)) {
			t.Errorf("a tiny size gave %v", err)
		}
	}
	hairline := Polygon{lShape.Vertices, [][][2]float64{{{0.2, 1e-9}, {0.9, 1e-9}, {0.5, 0.5}}}}
	if _, err := hairline.Triangulate(0.1); err == nil || !strings.Contains(err.Error(), "past the limit") || !strings.Contains(err.Error(), "thin") {
		t.Errorf("a hairline gap gave %v", err)
	}
	if _, err := Generate(t.Context(), lShape, Options{SizeAt: func(x, _ float64) float64 { return x - 1 }}); !errors.As(err, new(*GeometryError)) {
		t.Errorf("a negative size gave %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	calls := 0
	_, err := Generate(ctx, lShape, Options{SizeAt: func(_, _ float64) float64 { cancel(); calls++; return 1e-3 }})
	if !errors.Is(err, context.Canceled) || calls > 1e4 {
		t.Errorf("cancelling gave %v after %d calls", err, calls)
	}
}

func TestDisc(t *testing.T) {
	for _, size := range []float64{math.Inf(1), 1, 0.25} {
		m := generate(t, Disc{[2]float64{100, -3}, 2}, Options{Size: size})
		checkConforming(t, m)
		checkWeights(t, m)
		near(t, "area", curvedArea(m), 4*math.Pi, 1e-11)
		if s := m.Statistics(); s.MinAngle < 28 || len(m.Corners()) > 0 {
			t.Errorf("size %g: %+v with corners %v", size, s, m.Corners())
		}
	}
}

func TestSizeFunction(t *testing.T) {
	sizeAt := func(x, y float64) float64 { return 1e-4 + 0.2*math.Hypot(x-1, y-1) }
	m := generate(t, lShape, Options{SizeAt: sizeAt})
	checkConforming(t, m)
	checkWeights(t, m)
	mean := 0.0
	for c := range m.NumCells() {
		ratio := m.Diameter(c) / sizeAt(m.Centroid(c)[0], m.Centroid(c)[1])
		near(t, "edge over size", ratio, 0.6, 0.4)
		mean += ratio / float64(m.NumCells())
	}
	near(t, "mean edge over size", mean, 0.8, 0.1)
	near(t, "smallest angle", m.Statistics().MinAngle, 30, 2)
}

// checkUnfolded checks that the map of each curved cell keeps its orientation.
func checkUnfolded(t *testing.T, m *Mesh) {
	t.Helper()
	for c := range m.NumCells() {
		for _, at := range [][2]float64{{0, 0}, {1, 0}, {0, 1}, {0.5, 0}, {0.5, 0.5}, {0, 0.5}} {
			if _, _, j := m.Map(c, at[0], at[1]); !(j[0]*j[3]-j[1]*j[2] > 0) {
				t.Fatalf("cell %d at %v is folded", c, m.Centroid(c))
			}
		}
	}
}

// areaWhere returns the curved area of the cells whose middle passes the test.
func areaWhere(m *Mesh, test func(p vec) bool) float64 {
	keep := make([]bool, m.NumCells())
	for c := range keep {
		x, y, _ := m.Map(c, 1.0/3, 1.0/3)
		keep[c] = test(vec{x, y})
	}
	sub, _ := m.Subset(keep)
	return curvedArea(sub)
}

// lensArea is the area that the unit disc shares with a circle.
func lensArea(c Circle) float64 {
	d, r := vecOf(c.Center).norm(), c.Radius
	angle := func(cos float64) float64 { return math.Acos(max(-1, min(1, cos))) }
	a, b := angle((d*d+1-r*r)/(2*d)), angle((d*d+r*r-1)/(2*d*r))
	return a - math.Sin(2*a)/2 + r*r*(b-math.Sin(2*b)/2)
}

func TestCurvesInside(t *testing.T) {
	// With the first seeds an arc bulges past the cell beside it.
	seeds := []uint64{152, 202, 315}
	for seed := range trials(40) {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 1))
		point := func() [2]float64 { return [2]float64{2*random.Float64() - 1, 2*random.Float64() - 1} }
		options := Options{
			Size:      []float64{0, 0.15}[seed%2],
			Circles:   []Circle{{point(), random.Float64()}, {point(), 0.3 * random.Float64()}},
			Polylines: [][][2]float64{{{-1, 0}, {3, 0}}, {point(), point(), point()}},
		}
		m, err := generate(t, Disc{Radius: 1}, options).RefineDelaunay(nil)
		if err != nil {
			t.Fatal(err)
		}
		checkConforming(t, m)
		checkWeights(t, m)
		checkUnfolded(t, m)
		circle := options.Circles[0]
		near(t, "area in the circle", areaWhere(m, func(p vec) bool { return p.sub(vecOf(circle.Center)).norm() < circle.Radius }), lensArea(circle), 1e-6)
		near(t, "area above the axis", areaWhere(m, func(p vec) bool { return p.y > 0 }), math.Pi/2, 1e-6)
	}
}

func TestCurvesThatTouch(t *testing.T) {
	for _, circle := range []Circle{
		{[2]float64{0.2, 0}, 0.8}, {[2]float64{0, 0.5}, 0.5}, {[2]float64{1e-9, 0}, 0.995}, {[2]float64{0.3, 0.9}, 1e-4},
		{[2]float64{-0.1854, 0.9362}, 0.0455}, {[2]float64{0.1, 0.4}, 0.40001},
	} {
		m := generate(t, Disc{Radius: 1}, Options{Size: 0.2, Circles: []Circle{circle, {Radius: 1}}, Polylines: [][][2]float64{{{-1, 0}, {1, 0}}}})
		checkConforming(t, m)
		checkUnfolded(t, gradedTo(m, 1, 1e9))
		near(t, "area in the circle", areaWhere(m, func(p vec) bool { return p.sub(vecOf(circle.Center)).norm() < circle.Radius }), lensArea(circle), 3e-6)
	}
}

func TestDelaunayMendsAnyMesh(t *testing.T) {
	grid := unitSquare.Grid(7, 5)
	if same, err := grid.Delaunay(); same != grid || err != nil {
		t.Errorf("a grid was changed: %v", err)
	}
	for seed := range trials(40) {
		random := rand.New(rand.NewPCG(seed, 2))
		m, shear := unitSquare.Grid(2+random.IntN(9), 2+random.IntN(9)), 10*random.NormFloat64()
		for v := range int32(m.NumVertices()) {
			m.Point(v)[0] += shear * m.Point(v)[1]
		}
		for level := range 4 {
			var marked []bool
			for c := 0; level%2 == 0 && c < m.NumCells(); c++ {
				marked = append(marked, random.IntN(5) == 0)
			}
			fine, err := m.RefineDelaunay(marked)
			if err != nil || !slices.Equal(fine.Points[:len(m.Points)], m.Points) {
				t.Fatalf("old vertices moved, or %v", err)
			}
			area, perimeter := checkConforming(t, fine)
			near(t, "area", area, 1, 1e-11)
			near(t, "perimeter", perimeter, 2+2*math.Hypot(1, shear), 1e-11)
			checkWeights(t, fine)
			m = fine
		}
	}
}
