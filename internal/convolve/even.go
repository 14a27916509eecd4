package convolve

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/internal/scalar"
)

// Kernel sets out to an even function's values at some differences of two points.
type Kernel func(out []float64, d [][]float64)

// Spacing returns the widest along an axis, from finest on, at which splines give the kernel's gradient to within
// an allowed error, for differences within reach. It is zero if there is none, as for a kink.
func (k Kernel) Spacing(dim, axis int, reach [2]float64, finest, allowed float64) (spacing float64) {
	// Spacings below the finest are tried too, since they show a narrow core.
	const mostNodes, below, errorPerDifference = 256, 1e-3, 3e-4
	for h := below * finest; h < max(reach[axis]/4, 2*finest); h *= math.Sqrt2 {
		n := int(min(mostNodes, reach[axis]/h)) + order + 1
		d, values := [][]float64{make([]float64, n), make([]float64, n)}, make([]float64, n)
		floats.Span(d[axis], -order/2*h, float64(n-1-order/2)*h)
		for _, share := range []float64{0, 0.03, 0.3}[:2*dim-1] {
			d[1-axis] = slices.Repeat([]float64{share * reach[1-axis]}, n)
			if k(values, d[:dim]); !(errorPerDifference*roughness(values) <= allowed*h) {
				return spacing
			}
		}
		if h >= finest {
			spacing = h
		}
	}
	return spacing
}

// roughness returns the largest eighth difference of some values, which it overwrites.
func roughness(values []float64) float64 {
	for range order {
		for i := range values[1:] {
			values[i] -= values[i+1]
		}
		values = values[:len(values)-1]
	}
	return floats.Norm(values, math.Inf(1))
}

// table holds a value for each node as far as some numbers of them from zero, row after row.
type table struct {
	extent [2]int
	values []float64
}

func newTable(extent [2]int) table {
	return table{extent, make([]float64, (2*extent[0]+1)*(2*extent[1]+1))}
}

func (t table) index(i, j int) int { return (j+t.extent[1])*(2*t.extent[0]+1) + i + t.extent[0] }

func (t table) at(i, j int) float64 { return t.values[t.index(i, j)] }

// interpolated is the number of nodes by which a density is taken to be interpolated.
const interpolated = 12

// weights returns those of a trapezoidal rule for the kernel, over the area of a cell. Far from zero they are its values. Near it
// they are restricted from a grid of half the spacing, so many times over, which integrates the kernel against the
// interpolant of Deslauriers and Dubuc (Constr. Approx. 5, 1989). If detail is positive, that is done
// everywhere while it is cheap, or the spacing is wider than that.
func (k Kernel) weights(dim int, extent [2]int, spacing [2]float64, halvings int, detail float64) table {
	const near, farthest, cheap, dear = 12, 200, 1 << 14, 1 << 20
	t := newTable(extent)
	d := [][]float64{make([]float64, len(t.values)), make([]float64, len(t.values))}
	for i := range t.values {
		d[0][i], d[1][i] = float64(i%(2*extent[0]+1)-extent[0])*spacing[0], float64(i/(2*extent[0]+1)-extent[1])*spacing[1]
	}
	k(t.values, d[:dim])
	for i, value := range t.values {
		if !scalar.Finite(value) {
			t.values[i] = 0
		}
	}
	if halvings == 0 {
		return t
	}
	inner, outer := extent, extent
	if len(t.values) > dear>>dim || len(t.values) > cheap && floats.Max(spacing[:dim]) < detail {
		detail = 0
	}
	for axis := range dim {
		if detail == 0 {
			inner[axis] = min(extent[axis], int(min(farthest, near*floats.Max(spacing[:dim])/spacing[axis])))
		}
		outer[axis] = 2*inner[axis] + interpolated - 1
	}
	fine := k.weights(dim, outer, [2]float64{spacing[0] / 2, spacing[1] / 2}, halvings-1, detail)
	for axis := range dim {
		fine = fine.restricted(axis)
	}
	for j := -inner[1]; j <= inner[1]; j++ {
		copy(t.values[t.index(-inner[0], j):], fine.values[fine.index(-inner[0], j):][:2*inner[0]+1])
	}
	return t
}

// restricted returns the table with twice the spacing along an axis.
func (t table) restricted(axis int) table {
	extent, stride := t.extent, [2]int{1, 2*t.extent[0] + 1}[axis]
	extent[axis] = (extent[axis] - interpolated + 1) / 2
	coarse, shares := newTable(extent), midpointShares()
	for j := -extent[1]; j <= extent[1]; j++ {
		for i := -extent[0]; i <= extent[0]; i++ {
			middle := t.index(i<<(1-axis), j<<axis)
			sum := t.values[middle]
			for n, share := range shares {
				sum += share * t.values[middle+(2*n-interpolated+1)*stride]
			}
			coarse.values[coarse.index(i, j)] = sum / 2
		}
	}
	return coarse
}

// midpointShares returns those of the nodes in the interpolant halfway between the middle two.
func midpointShares() []float64 {
	shares := make([]float64, interpolated)
	quad.NewLagrange(floats.Span(make([]float64, interpolated), 1-interpolated, interpolated-1)).Values(shares, 0)
	return shares
}

// sharpeningTerms is the number of nodes over which [sharpening] acts.
const sharpeningTerms = 10

// sharpening returns the factor that undoes the damping of each wave along an axis of n nodes, by splines of so many orders in all. That is
// a power of arcsin(s)/s. Its series is cut off, so that the factor acts over a few nodes and a kernel that grows needs no taper.
func sharpening(n, orders int) []float64 {
	base, series := [sharpeningTerms]float64{1}, [sharpeningTerms]float64{1}
	for k := 1.0; k < sharpeningTerms; k++ {
		base[int(k)] = base[int(k)-1] * (2*k - 1) * (2*k - 1) / (2 * k * (2*k + 1))
	}
	for range orders {
		for k := sharpeningTerms - 1; k > 0; k-- {
			for j := range k {
				series[k] += series[j] * base[k-j]
			}
		}
	}
	factors := make([]float64, n)
	for i := range factors {
		sine := math.Sin(math.Pi * float64(i) / float64(n))
		for _, term := range slices.Backward(series[:]) {
			factors[i] = factors[i]*sine*sine + term
		}
	}
	return factors
}
