package coulomb

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// seriesShare is the error of a series, over the tolerance.
const seriesShare = 4e-3

// layer holds the Gauss points of the panels, through which the potential of the whole
// support is found. By Green's identity, the density Δf/4π on a set S has
//
//	2U(x) = −(1/2π) ∮ ln r ∂f/∂n − (f(y) − f(x)) ∂ln r/∂n ds(y),   r = |x − y|,
//
// at any point x, so the interior of S needs no mesh and adds no error.
type layer struct {
	front  *front
	panels []panel
	at     []point
	// x and y are the points again, weight is their share of ds, and nx and ny that
	// share of the outward normal, which is zero unless the support is on one side only.
	// In a solid all three are times the conductivity.
	x, y, weight, nx, ny []float64
	// share is each point's part of its panel's charge.
	share []float64
	// near is the squared distance from each panel's middle within which its Gauss rule fails.
	near []float64

	clusters tree
	// reach is the distance from each cluster's centre beyond which its series serves.
	reach []float64
	// logError is the logarithm of the error allowed in a series, and terms the most that needs.
	logError float64
	terms    int
	// angle is the potential of the value 1 without flux: −2π within the support.
	angle potential
	spare *sync.Pool
}

// trace is a function on a layer: its values, and its flux through each point's share of ds.
type trace struct{ value, flux []float64 }

// newLayer reorders the panels.
func newLayer(f *front, panels []panel, spare *sync.Pool) *layer {
	l := &layer{front: f, panels: panels, clusters: gather(panels), logError: math.Log(seriesShare * f.Target()), spare: spare}
	l.terms = l.termsAt(separation)
	arrays := pde.NewPoints(8, 3*len(panels))
	l.at, l.near = make([]point, 3*len(panels)), make([]float64, len(panels))
	l.x, l.y, l.weight, l.nx, l.ny, l.share = arrays[0], arrays[1], arrays[2], arrays[3], arrays[4], arrays[7]
	reach := max(2.5, 0.4*math.Pow(f.Target(), -1.0/6))
	for n, p := range panels {
		length, normal := p.length(), p.normal()
		if p.role >= buried {
			normal = 0
		}
		l.near[n] = reach * reach * length * length
		for q, t := range gaussPoints {
			i, z := 3*n+q, p.at(t)
			weight := gaussWeights[q] * length * f.conductivity(z)
			l.share[i] = gaussWeights[q] * f.conductivity(z) / f.conductivity(p.middle())
			l.at[i], l.x[i], l.y[i] = z, real(z), imag(z)
			l.weight[i], l.nx[i], l.ny[i] = weight, weight*real(normal), weight*imag(normal)
		}
	}
	for _, c := range l.clusters {
		l.reach = append(l.reach, max(separation*c.radius, c.radius+math.Sqrt(slices.Max(l.near[c.lo:c.hi]))))
	}
	floats.AddConst(1, arrays[5])
	l.angle = l.newPotential(trace{arrays[5], arrays[6]})
	return l
}

// termsAt returns the length of series needed at the given number of radii.
func (l *layer) termsAt(radii float64) int { return min(mostTerms, 2+int(-l.logError/math.Log(radii))) }

// sample returns the n components of f at the points, each as seen from the cell that
// from returns for its panel, or zero where that is negative.
func (l *layer) sample(f pde.VectorFunc, n int, from func(p panel) int) pde.Points {
	if len(l.front.borders) == 0 && !slices.ContainsFunc(l.panels, func(p panel) bool { return from(p) < 0 }) {
		out := pde.NewPoints(n, len(l.at))
		f(out, [][]float64{l.x, l.y}, 0)
		return out
	}
	out, groups := pde.NewPoints(n, len(l.at)), map[zone][]int{}
	for p, panel := range l.panels {
		if c := from(panel); c >= 0 {
			groups[l.front.zones[c]] = append(groups[l.front.zones[c]], 3*p, 3*p+1, 3*p+2)
		}
	}
	for in, places := range groups {
		x, values := pde.NewPoints(2, len(places)), pde.NewPoints(n, len(places))
		for k, i := range places {
			x[0][k], x[1][k] = l.x[i], l.y[i]
		}
		l.front.extend(in, f)(values, x, 0)
		for c := range values {
			for k, i := range places {
				out[c][i] = values[c][k]
			}
		}
	}
	return out
}

func leftCell(p panel) int { return p.cell }

func (l *layer) trace(f Function) trace {
	jet := func(out [][]float64, x pde.Points, t float64) {
		f.Value(out[0], x, t)
		f.Gradient(out[1:], x, t)
	}
	left := l.sample(jet, 3, leftCell)
	right := l.sample(jet, 3, func(p panel) int {
		if p.role != buried {
			return -1
		}
		return l.front.rims[p.rim].corners[1] / 3
	})
	t := trace{left[0], make([]float64, len(l.at))}
	for i := range t.flux {
		if p := l.panels[i/3]; p.role != loose {
			t.flux[i] = l.weight[i] * dot(pointAt(left[1:], i)-pointAt(right[1:], i), p.normal())
		}
	}
	return t
}

// panelMean returns the mean over panel p of values at the Gauss points.
func panelMean(values []float64, p int) float64 {
	return gaussWeights[0]*(values[3*p]+values[3*p+2]) + gaussWeights[1]*values[3*p+1]
}

// mean returns that of values at the Gauss points under the charge of panel p.
func (l *layer) mean(values []float64, p int) float64 {
	return floats.Dot(l.share[3*p:][:3], values[3*p:][:3])
}

// neighbourhood holds copies of the sources that are near a group of points, and lists the
// clusters that are far from it.
type neighbourhood struct {
	layer        *layer
	panels       []int
	x, y, nx, ny []float64
	traces       []trace
	// far and terms are the far clusters, and the lengths of their series.
	far, terms []int
	// log is ln r² and dipole the weighted ∂ln r/∂n, as seen from one point. The rest is scratch.
	log, dipole, dx, dy, logs []float64
}

func (n *neighbourhood) reset(l *layer, points []point, of []potential) {
	n.layer, n.panels, n.far, n.terms = l, n.panels[:0], n.far[:0], n.terms[:0]
	n.x, n.y, n.nx, n.ny = n.x[:0], n.y[:0], n.nx[:0], n.ny[:0]
	n.traces = slices.Grow(n.traces[:0], len(of))[:len(of)]
	for j, t := range n.traces {
		n.traces[j] = trace{t.value[:0], t.flux[:0]}
	}
	l.clusters.walk(0, 0, func(k int) bool {
		c, squared := &l.clusters[k], math.Inf(1)
		if !c.isSource(len(l.panels)) {
			return true
		}
		for _, z := range points {
			if d := dot(z-c.centre, z-c.centre); d < squared {
				squared = d
			}
		}
		if squared > l.reach[k]*l.reach[k] {
			n.far, n.terms = append(n.far, k), append(n.terms, l.termsAt(math.Sqrt(squared)/c.radius))
			return false
		}
		if c.halves != nil {
			return true
		}
		for p := c.lo; p < c.hi; p++ {
			n.panels = append(n.panels, p)
		}
		lo, hi := 3*c.lo, 3*c.hi
		n.x, n.y, n.nx, n.ny = append(n.x, l.x[lo:hi]...), append(n.y, l.y[lo:hi]...), append(n.nx, l.nx[lo:hi]...), append(n.ny, l.ny[lo:hi]...)
		for j, t := range n.traces {
			n.traces[j] = trace{append(t.value, of[j].value[lo:hi]...), append(t.flux, of[j].flux[lo:hi]...)}
		}
		return false
	})
	for _, array := range []*[]float64{&n.log, &n.dipole, &n.dx, &n.dy} {
		*array = slices.Grow((*array)[:0], len(n.x))[:len(n.x)]
	}
	n.logs = slices.Grow(n.logs[:0], len(n.far))
}

// addDirect adds ∫ ln r flux − value ∂ln r/∂n over the near panels, as seen from z, to sums[·][at].
func (n *neighbourhood) addDirect(sums [][]float64, at int, z point) {
	if len(n.x) == 0 {
		return
	}
	from := [2]float64{real(z), imag(z)}
	simd.OpSub.Apply(n.dx, n.x, from[:1], nil)
	simd.OpSub.Apply(n.dy, n.y, from[1:], nil)
	simd.OpMul.Apply(n.dipole, n.dx, n.nx, nil)
	simd.OpMulAdd.Apply(n.dipole, n.dy, n.ny, n.dipole)
	simd.OpMul.Apply(n.dx, n.dx, n.dx, nil)
	simd.OpMulAdd.Apply(n.dx, n.dy, n.dy, n.dx)
	simd.OpDiv.Apply(n.dipole, n.dipole, n.dx, nil)
	simd.Log(n.log, n.dx)
	for k, p := range n.panels {
		if n.dx[3*k+1] < n.layer.near[p] {
			n.layer.panels[p].lookClosely(n.log[3*k:][:3], n.dipole[3*k:][:3], z)
		}
	}
	for j, t := range n.traces {
		sums[j][at] += floats.Dot(n.log, t.flux)/2 - floats.Dot(n.dipole, t.value)
	}
}

// lookClosely replaces the kernels on the panel by those that integrate every quadratic
// exactly. With the panel mapped to [−1, 1] and z to ζ, they follow from the Cauchy
// integrals cₖ = ∫ tᵏ dt/(t − ζ).
func (p *panel) lookClosely(log, dipole []float64, z point) {
	half := times(0.5, p.b-p.a)
	zeta := over(z-p.middle(), half)
	right, left := 1-zeta, -1-zeta
	logRight, logLeft := math.Log(dot(right, right)+1e-300)/2, math.Log(dot(left, left)+1e-300)/2
	c0 := complex(logRight-logLeft, math.Atan2(cross(left, right), dot(left, right)))
	c1 := zeta*c0 + 2
	c2 := zeta * c1
	c3 := zeta*c2 + 2.0/3
	// weights turns the moments of 1, t and t² into weights at the Gauss points.
	weights := func(m0, m1, m2 float64) [3]float64 {
		const t = 0.7745966692414834
		return [3]float64{m2*(0.5/(t*t)) - m1*(0.5/t), m0 - m2*(1/(t*t)), m2*(0.5/(t*t)) + m1*(0.5/t)}
	}
	logs := weights(logRight+logLeft-real(c1), (logRight-logLeft-real(c2))/2, (logRight+logLeft-real(c3))/3)
	dipoles, logHalf := weights(imag(c0), imag(c1), imag(c2)), math.Log(dot(half, half))
	for q := range 3 {
		if log[q], dipole[q] = logHalf+logs[q]/gaussWeights[q], dipoles[q]; p.role >= buried {
			dipole[q] = 0
		}
	}
}
