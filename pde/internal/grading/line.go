package grading

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/quad"
)

// Line is cells that are equal in a smooth coordinate: their midpoints in it, and their
// weights in the midpoint rule, which is spectrally accurate for a density that vanishes at the ends.
type Line struct{ Nodes, Widths []float64 }

// Crowded returns a line on the unit interval as it is, unless an end is a cusp.
// Then it is taken as an angle, as Chebyshev's nodes are. The distance d from the cusp is
// the square of a smooth coordinate, which doubles the order of the error that a power
// of d causes.
func Crowded(l Line, cusps [2]bool) Line {
	if cusps == [2]bool{} {
		return l
	}
	from, to := math.Pi/2, math.Pi/2
	if cusps[0] {
		from = 0
	}
	if cusps[1] {
		to = math.Pi
	}
	length := math.Cos(from) - math.Cos(to)
	for i, share := range l.Nodes {
		angle := from + share*(to-from)
		l.Nodes[i], l.Widths[i] = (math.Cos(from)-math.Cos(angle))/length, l.Widths[i]*(to-from)*math.Sin(angle)/length
	}
	return l
}

// Gauss returns the line of Gauss's rule on the unit interval, whose sums are spectrally accurate at walls too.
func Gauss(n int) Line {
	nodes, weights := quad.Gauss(n)
	return Line{slices.Sorted(slices.Values(nodes)), slices.Clone(weights)} // the weights are symmetric
}

// Even returns the line of n equal cells.
func Even(lo, hi float64, n int) Line {
	l := Line{Nodes: make([]float64, n), Widths: make([]float64, n)}
	for i := range n {
		l.Widths[i] = (hi - lo) / float64(n)
		l.Nodes[i] = lo + (float64(i)+0.5)*l.Widths[i]
	}
	return l
}

// Nearest returns the number of the node that is nearest to x.
func (l Line) Nearest(x float64) int {
	i, _ := slices.BinarySearch(l.Nodes, x)
	if i == len(l.Nodes) || i > 0 && x-l.Nodes[i-1] < l.Nodes[i]-x {
		i--
	}
	return i
}

// Covers reports whether x lies in one of the cells, or a hair beyond.
func (l Line) Covers(x float64) bool {
	const reach = 0.6
	last := len(l.Nodes) - 1
	return x >= l.Nodes[0]-reach*l.Widths[0] && x <= l.Nodes[last]+reach*l.Widths[last]
}

// window is the number of nodes from which the line's own map is interpolated.
const window = 10

// about returns the first and the number of the nodes from which to interpolate between node i and the next.
func (l Line) about(i int) (first, count int) {
	count = min(window, len(l.Nodes))
	return max(0, min(len(l.Nodes)-count, i+1-count/2)), count
}

// Interpolate returns, at x, the polynomial through the values at the nodes about it, and its slope.
func (l Line) Interpolate(values []float64, x float64) (value, slope float64) {
	after, _ := slices.BinarySearch(l.Nodes, x)
	first, count := l.about(after - 1)
	return through(l.Nodes[first:][:count], values[first:], x)
}

var counting = []float64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}

// Locate returns the smooth coordinate of x, in which node i lies at i.
func (l Line) Locate(x float64) float64 {
	after, _ := slices.BinarySearch(l.Nodes, x)
	first, count := l.about(after - 1)
	xi, _ := through(l.Nodes[first:][:count], counting, x)
	return float64(first) + xi
}

// Between returns the places midway between the nodes in the smooth coordinate, and the cells' width there.
func (l Line) Between() (faces, gaps []float64) {
	faces, gaps = make([]float64, len(l.Nodes)-1), make([]float64, len(l.Nodes)-1)
	_, count := l.about(0)
	basis, weights := quad.NewLagrange(counting[:count]), make([]float64, count)
	for f := range faces {
		first, _ := l.about(f)
		basis.Values(weights, float64(f-first)+0.5)
		for k, weight := range weights {
			faces[f], gaps[f] = faces[f]+weight*l.Nodes[first+k], gaps[f]+weight*l.Widths[first+k]
		}
	}
	return faces, gaps
}

// Fit returns a line from lo to hi whose cells are no wider than about the given sizes at some
// ascending places. It changes so gently that differences of high order on it have the given accuracy.
func Fit(lo, hi float64, places, sizes []float64, accuracy float64) Line {
	// A cell is wider than the next by the share growth at most. The steps are then smoothed
	// by a Gaussian of blur cells, which is cut at reach. The least blur leaves an error of
	// about plain, which falls as a power of the blur.
	const growth, leastBlur, plain, power = 0.1, 3, 1e-7, 12
	blur := leastBlur * math.Pow(max(1, plain/accuracy), 1./power)
	reach := int(8 * blur)
	sizes = slices.Clone(sizes)
	for i := 1; i < len(sizes); i++ {
		sizes[i] = min(sizes[i], sizes[i-1]+growth*(places[i]-places[i-1]))
	}
	for i := len(sizes) - 2; i >= 0; i-- {
		sizes[i] = min(sizes[i], sizes[i+1]+growth*(places[i+1]-places[i]))
	}
	// cells counts those up to each place, with the ends among the places.
	x, cells := []float64{lo}, []float64{0}
	for i := 0; x[len(x)-1] < hi; i++ {
		next := hi
		if i < len(places) {
			next = min(hi, places[i])
		}
		if last := len(x) - 1; next > x[last] {
			size := (sizes[max(0, i-1)] + sizes[min(i, len(sizes)-1)]) / 2
			x, cells = append(x, next), append(cells, cells[last]+(next-x[last])/size)
		}
	}
	total := cells[len(cells)-1]
	steps := make([]float64, max(reach, int(math.Ceil(total))))
	for k, i, before := 0, 0, lo; k < len(steps); k++ {
		wanted := total * float64(k+1) / float64(len(steps))
		for i < len(x)-2 && cells[i+1] < wanted {
			i++
		}
		face := x[i] + (x[i+1]-x[i])*(wanted-cells[i])/(cells[i+1]-cells[i])
		steps[k], before = face-before, face
	}
	bell, rise := make([]float64, 2*reach+1), make([]float64, 2*reach+1)
	for k := range bell {
		z := float64(k-reach) / blur
		bell[k], rise[k] = math.Exp(-z*z/2)/(blur*math.Sqrt(2*math.Pi)), math.Erfc(z/math.Sqrt2)/2
		if k < reach {
			rise[k]--
		}
	}
	l, face := Line{make([]float64, len(steps)), make([]float64, len(steps))}, lo
	for i, own := range steps {
		l.Nodes[i], face = face, face+own
		for k := range bell {
			// The steps are mirrored at the ends.
			j := i + k - reach
			step := steps[min(max(j, -1-j), 2*len(steps)-1-j)]
			l.Nodes[i], l.Widths[i] = l.Nodes[i]+rise[k]*step, l.Widths[i]+bell[k]*step
		}
	}
	return l
}
