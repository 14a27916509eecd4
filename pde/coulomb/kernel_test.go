package coulomb

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

// Refinement would hide an error in these, so they are tested by themselves.
func TestMeanLog(t *testing.T) {
	unit := segment{0, 1}
	for _, other := range []segment{{0.2 + 0.5i, 1.3 + 0.9i}, {2, 2.0001 + 0.0001i}, {9 + 6i, 9.5 + 6.8i}} {
		want := quad.Fixed(func(s float64) float64 {
			return quad.Fixed(func(r float64) float64 { return math.Log(norm(unit.at(s) - other.at(r))) }, 0, 1, 30, nil, 0)
		}, 0, 1, 30, nil, 0)
		if got := meanLog(unit, other); math.Abs(got-want) > 1e-10 {
			t.Errorf("%v: got %.12g, want %.12g", other, got, want)
		}
	}
	// The mean over a segment with itself is made of those of its halves.
	left, right := segment{0, 0.5}, segment{0.5, 1}
	if whole, parts := meanLog(unit, unit), (meanLog(left, left)+meanLog(left, right))/2; math.Abs(whole-parts) > 1e-13 {
		t.Errorf("%.14g, but its halves give %.14g", whole, parts)
	}
}

// Outside any circle, the bounded harmonic function that is cos kθ on it has the energy kπ.
func TestExteriorEnergy(t *testing.T) {
	disc := mesh.Disc{Center: [2]float64{3, 1}, Radius: 2}
	m, err := disc.Triangulate(0.1)
	if err != nil {
		t.Fatal(err)
	}
	n := &nodal{sites: sites{gas: new(gas)}, chart: chart{Mesh: m}, disc: disc, flux: make([]float64, m.NumVertices())}
	n.at = n.chart.vertices()
	builder, u, product := solvers.NewBuilder(len(n.at), len(n.at)), make([]float64, len(n.at)), make([]float64, len(n.at))
	n.addExterior(builder)
	for v, z := range n.at {
		w := (z - pointOf(disc.Center)) / 2
		u[v] = real(w * w)
	}
	if builder.CSR().MulVec(product, u); math.Abs(floats.Dot(u, product)/(2*math.Pi)-1) > 3e-3 {
		t.Errorf("the energy is %g", floats.Dot(u, product))
	}
}

// ringPanels returns two close circles of n panels each, which are graded a hundredfold.
func ringPanels(n int) (panels []panel) {
	for _, radius := range []float64{1, 1 + 8/float64(n)} {
		at := func(k int) point {
			turn := 2 * math.Pi * float64(k) / float64(n)
			return times(radius, direction(turn-0.98*math.Sin(turn)))
		}
		for k := range n {
			panels = append(panels, panel{segment: segment{at(k), at(k + 1)}})
		}
	}
	return panels
}

func TestMultipoleAgreesWithTheMatrix(t *testing.T) {
	panels := ringPanels(300)
	clusters := gather(panels)
	segments, load, charged := make([]segment, len(panels)), make([]float64, len(panels)), make([]bool, len(panels))
	for i, p := range panels {
		segments[i], load[i], charged[i] = p.segment, math.Sin(float64(i*i)), i%7 != 0
	}
	// The totals are those of all, of a part, and of the rest, which the first two imply.
	rows, totals := pde.NewPoints(3, len(panels)), []float64{1, 0.3, 0.7}
	for i := range panels {
		rows[0][i], rows[1+min(1, 3*i/len(panels))][i] = 1, 1
	}
	var stored matrix
	stored.reset(segments)
	fast := newMultipole(t.Context(), segments, clusters, 1e-9)
	fast.krylov.MaxIterations = 40 // without the shields it takes hundreds
	var products, masses [2][]float64
	for k, kernel := range []interaction{&stored, fast} {
		products[k] = make([]float64, len(load))
		kernel.addProduct(products[k], load)
		if err := kernel.restrict(charged); err != nil {
			t.Fatal(err)
		}
		var multipliers []float64
		masses[k], multipliers = newBordered(kernel, rows).solve(load, totals, 1e-10)
		gap := slices.Clone(load)
		kernel.addProduct(gap, masses[k])
		for r, row := range rows {
			if floats.AddScaled(gap, -multipliers[r], row); math.Abs(floats.Dot(row, masses[k])-totals[r]) > 1e-10 {
				t.Errorf("kernel %d: total %d is %g", k, r, floats.Dot(row, masses[k]))
			}
		}
		for i, is := range charged {
			if is && !(math.Abs(gap[i]) < 1e-8) {
				t.Fatalf("kernel %d: the gap on segment %d is %g", k, i, gap[i])
			}
		}
	}
	if !floats.EqualApprox(products[0], products[1], 1e-8) || !floats.EqualApprox(masses[0], masses[1], 1e-6) || len(fast.far) == 0 {
		t.Errorf("the products differ by %g, and the masses by %g", floats.Distance(products[0], products[1], 2), floats.Distance(masses[0], masses[1], 2))
	}
}

// The cloud that stands for a gas beyond its lattice has the gas's moments.
func TestCoarseCloudKeepsMoments(t *testing.T) {
	gas := cloud{[]point{0.31 + 0.2i, -0.74 + 0.55i, 0.1 - 0.83i}, []float64{0.5, 0.3, 0.2}}
	l := latticeAbout(box{-1 - 1i, 1 + 1i, true}, 0.04)
	moments := make([]float64, l.size[0]*l.size[1])
	l.deposit(moments, gas)
	cubic := func(c cloud) (sum float64) {
		for k, z := range c.at {
			sum += c.mass[k] * (1 + real(z)) * dot(z-1i, z)
		}
		return sum
	}
	if got, want := cubic(l.coarsen(moments)), cubic(gas); math.Abs(got-want) > 1e-12 {
		t.Errorf("got %.14g, want %.14g", got, want)
	}
}
