package audit

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/taylor"
	"github.com/fempde/fempde/pde"
)

// lengthen gives a leaf the longest time step in which nothing hides. An ancestor's time may
// have been cut only because its space was so large.
func (f *features) lengthen(n *node[Point]) {
	t := f.Dim
	for longer := *n; f.N > t && n.data[t] < math.Inf(1); {
		more := 1.5 * longer.width(t)
		longer.Min[t], longer.Max[t] = max(f.Start, longer.Min[t]-more), min(f.End, longer.Max[t]+more)
		for k, term := range f.terms {
			if term.Func == nil || !term.Uses(pde.TimeAxis) {
				continue
			}
			if effect, _, _ := f.effect(k, &longer); term.enclosure == nil || effect > 0 && f.matters(effect, f.share(longer.Box, false)) {
				return
			}
		}
		if n.data[t] = max(n.data[t], longer.width(t)); longer.width(t) == f.End-f.Start {
			n.data[t] = math.Inf(1)
		}
	}
}

// motion is how boxes travel: at time t they lie offset + velocity·t from their coordinates.
type motion struct {
	offset, velocity Point
	// depth is the number of cuts after which it was last changed.
	depth int16
}

func (m motion) place(p Point, t float64) Point {
	for k := range p {
		p[k] += m.offset[k] + m.velocity[k]*t
	}
	return p
}

// swept returns the box of space that a travelling one passes through.
func (f *features) swept(box Box) Box {
	if f.motion == (motion{}) {
		return box
	}
	from, to := box.Min[f.Dim], box.Max[f.Dim]
	swept := Box{f.motion.place(box.Min, from), f.motion.place(box.Max, from)}
	swept.Include(f.motion.place(box.Min, to))
	swept.Include(f.motion.place(box.Max, to))
	return swept
}

// follow makes a box travel with the feature whose argument is culprit, if that travels,
// and reports whether it has. The box is widened to cover what it did.
func (f *features) follow(n *node[Point], culprit *taylor.Model) bool {
	// The feature must cross a fair part of the box, and not many times over.
	const slowest, fastest, cutsBetween = 0.25, 2, 3
	t, depth := f.Dim, n.cuts[0]+n.cuts[1]+n.cuts[2]+n.cuts[3]
	if !f.Integrals || f.lifts != nil || f.N == t || depth < f.motion.depth+cutsBetween || f.vastAxes(n.Box) != 0 {
		return false
	}
	v := opticalFlow(culprit, t)
	if speed := floats.Norm(v[:], math.Inf(1)); speed < slowest || speed > fastest {
		return false
	}
	f.motion.depth = depth
	for k := range t {
		reach, velocity := math.Abs(v[k])*n.width(k)/2, v[k]*n.width(k)/n.width(t)
		f.motion.velocity[k] += velocity
		f.motion.offset[k] -= velocity * n.centre()[t]
		n.Min[k], n.Max[k] = n.Min[k]-reach, n.Max[k]+reach
	}
	return true
}

// opticalFlow returns the velocity along which a model's value and slope all but stay the same,
// or zero (Lucas and Kanade, IJCAI 1981). Axis t is time.
func opticalFlow(m *taylor.Model, t int) (v Point) {
	const sweeps, misfit = 8, 0.1
	product := func(j, k int) float64 {
		sum := m.Slope[j] * m.Slope[k]
		for i := range t + 1 {
			sum += (m.Curve[i][j] + m.Curve[j][i]) * (m.Curve[i][k] + m.Curve[k][i])
		}
		return sum
	}
	residual := func(j int) float64 {
		sum := product(j, t)
		for k := range t {
			sum += product(j, k) * v[k]
		}
		return sum
	}
	// Gauss–Seidel on the normal equations minds no axis that the model lacks.
	for range sweeps {
		for j := range t {
			if product(j, j) > 0 {
				v[j] -= residual(j) / product(j, j)
			}
		}
	}
	if !(residual(t) < misfit*product(t, t)) {
		return Point{}
	}
	return v
}

// unboundedAtAnInstant reports whether a term has a singularity in a box that no cut in time would remove.
func (f *features) unboundedAtAnInstant(term bounded, box Box) bool {
	var m taylor.Model
	t, culprit := box.centre()[f.Dim], f.Culprit
	box.Min[f.Dim], box.Max[f.Dim] = t, t
	f.bound(&m, term, box)
	f.Culprit = culprit
	return m.Width() == math.Inf(1)
}
