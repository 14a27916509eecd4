package mesh

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fempde/fempde/internal/quad"
)

// lipschitz is a level whose slope is bounded.
type lipschitz struct {
	f     func(x, y float64) float64
	slope float64
}

func (l lipschitz) At(x, y float64) float64 { return l.f(x, y) }

func (l lipschitz) Bounds(b Box) (lo, hi float64) {
	centre := vecOf(b.Min).mid(vecOf(b.Max))
	reach := l.slope * centre.sub(vecOf(b.Min)).norm()
	return l.f(centre.x, centre.y) - reach, l.f(centre.x, centre.y) + reach
}

// negativePart returns the cells in which a level is negative.
func negativePart(m *Mesh, level Level) *Mesh {
	keep := make([]bool, m.NumCells())
	for c := range keep {
		x, y, _ := m.Map(c, 1./3, 1./3)
		keep[c] = level.At(x, y) < 0
	}
	part, _ := m.Subset(keep)
	return part
}

// enclosed returns a mesh's area by the divergence theorem, and the length of the sides that have a label.
func enclosed(m *Mesh, label int32) (area, length float64) {
	nodes, weights := quad.Gauss(12)
	for _, side := range m.Sides() {
		for i, share := range nodes {
			p, normal := m.Along(side, share)
			if area += weights[i] * p[0] * normal[0]; side.Label == label && !side.Seam {
				length += weights[i] * math.Hypot(normal[0], normal[1])
			}
		}
	}
	return area, length
}

func TestCutFindsEllipsesOfAnySize(t *testing.T) {
	if testing.Short() {
		t.Skip()
	}
	rng := rand.New(rand.NewPCG(1, 9))
	for trial := range 60 {
		x0, y0, a := rng.Float64()-0.5, rng.Float64()-0.5, math.Pow(1e-4, rng.Float64())
		b := a * (0.1 + rng.Float64())
		sin, cos := math.Sincos(7 * rng.Float64())
		level := lipschitz{func(x, y float64) float64 {
			return math.Hypot((cos*(x-x0)+sin*(y-y0))/a, (cos*(y-y0)-sin*(x-x0))/b) - 1
		}, 1 / min(a, b)}
		cut, err := Rectangle{[2]float64{-2, -2}, [2]float64{2, 2}}.Grid(1+trial%4, 1+trial%3).Cut(level)
		if err != nil {
			t.Fatal(trial, err)
		}
		if area, _ := enclosed(negativePart(cut, level), 0); math.Abs(area/(math.Pi*a*b)-1) > 1e-9 || cut.NumCells() > 3000 {
			t.Errorf("the ellipse %g × %g has the area %g, not %g, in %d cells", a, b, area, math.Pi*a*b, cut.NumCells())
		}
	}
}

func TestCutFindsAllZerosOnTheLine(t *testing.T) {
	level := lipschitz{func(x, _ float64) float64 { return math.Sin(x) + 0.999 }, 1}
	cut, err := Interval{0, 20}.Grid(1).Cut(level)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := negativePart(cut, level).Statistics(), 6*math.Acos(0.999); math.Abs(got.Area-want) > 1e-12 || got.Components != 3 {
		t.Errorf("%+v, but the length is %g", got, want)
	}
}

// A disc across the corner of a torus is cut out. Whatever is then done to the mesh, its rim is the only boundary.
func TestSeamsAndLabelsOutlastRefinement(t *testing.T) {
	const radius = 0.31
	level := lipschitz{func(x, y float64) float64 {
		return radius - math.Hypot(math.Remainder(x-0.1, 2), math.Remainder(y-0.93, 1))
	}, 1}
	m, err := Rectangle{Max: [2]float64{2, 1}}.Grid(2, 1).Periodic([2]float64{2, 0}, [2]float64{0, 1}).Cut(level)
	if err != nil {
		t.Fatal(err)
	}
	m = negativePart(m, level).Labelled(func(Side) int32 { return 7 })
	rng := rand.New(rand.NewPCG(2, 3))
	for round := range 12 {
		if round%3 == 2 {
			marked := make([]bool, m.NumCells())
			for c := range marked {
				marked[c] = rng.Float64() < 0.2
			}
			m, _ = m.Bisect(marked)
		} else {
			metrics, x, y := make([]Metric, m.NumCells()), 2*rng.Float64(), rng.Float64()
			for c := range metrics {
				size := 0.02 + 0.4*math.Hypot(m.Centroid(c)[0]-x, m.Centroid(c)[1]-y)
				metrics[c] = Metric{1 / (size * size), 0, 3 / (size * size)}
			}
			m = m.Adapt(metrics)
		}
		area, rim := enclosed(m, 7)
		joined := m.Topology(true)
		if math.Abs(area-2+math.Pi*radius*radius) > 1e-9 || math.Abs(rim-2*math.Pi*radius) > 1e-8 || joined.Vertices-joined.Edges.Len()+m.NumCells() != -1 ||
			slices.ContainsFunc(m.Sides(), func(s Side) bool { return !s.Seam && s.Label != 7 }) || m.Corners() != nil || m.NumCells() > 2500 {
			t.Fatalf("round %d: area %g, rim %g, %d vertices, %d edges, %d cells, corners %v", round, area, rim, joined.Vertices, joined.Edges.Len(), m.NumCells(), m.Corners())
		}
	}
}

func TestWrapperOnARhombus(t *testing.T) {
	m := Rectangle{Max: [2]float64{1, 1}}.Grid(3, 3).Mapped([2]float64{}, [4]float64{1, 0.5, 0, 1}).Periodic([2]float64{1, 0}, [2]float64{0.5, 1})
	if x, y := m.Wrapper()(0.3+7-1.5, 0.4-3); math.Abs(x-0.3)+math.Abs(y-0.4) > 1e-14 || m.Topology(false).Vertices != 9 {
		t.Errorf("the point is at (%g, %g), and there are %d vertices", x, y, m.Topology(false).Vertices)
	}
}
