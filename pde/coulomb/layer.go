package coulomb

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
)

// layer holds the Gauss points of the panels, through which the potential of the whole
// support is found. By Green's identity, the density Δf/4π on a set S has
//
//	2U(x) = −(1/2π) ∮ ln r ∂f/∂n − (f(y) − f(x)) ∂ln r/∂n ds(y),   r = |x − y|,
//
// at any point x, so the interior of S needs no mesh and adds no error.
type layer struct {
	panels []panel
	at     []point
	// x and y are the points again, weight is their share of ds, and nx and ny that
	// share of the outward normal, which is zero on a loose panel.
	x, y, weight, nx, ny []float64
	// near is the squared distance from each panel's middle within which its Gauss rule fails.
	near []float64
}

// trace is a function on a layer: its values, and its flux through each point's share of ds.
type trace struct{ value, flux []float64 }

func newLayer(panels []panel, tolerance float64) *layer {
	l := &layer{panels: panels}
	reach := max(2.5, 0.4*math.Pow(tolerance, -1.0/6))
	for _, p := range panels {
		length, normal := p.length(), p.normal()
		if p.role == loose {
			normal = 0
		}
		l.near = append(l.near, reach*reach*length*length)
		for q, t := range gaussPoints {
			z, weight := p.at(t), gaussWeights[q]*length
			l.at, l.x, l.y = append(l.at, z), append(l.x, real(z)), append(l.y, imag(z))
			l.weight, l.nx, l.ny = append(l.weight, weight), append(l.nx, weight*real(normal)), append(l.ny, weight*imag(normal))
		}
	}
	return l
}

func (l *layer) trace(f Function) trace {
	x, gradient := [][]float64{l.x, l.y}, [][]float64{make([]float64, len(l.x)), make([]float64, len(l.x))}
	f.Gradient(gradient, x, 0)
	t := trace{sample(f.Value, x), gradient[0]}
	for i := range t.flux {
		if t.flux[i] = gradient[0][i]*l.nx[i] + gradient[1][i]*l.ny[i]; l.panels[i/3].role == loose {
			t.flux[i] = 0
		}
	}
	return t
}

// mean returns the mean over panel p of values at the Gauss points.
func panelMean(values []float64, p int) float64 {
	return gaussWeights[0]*(values[3*p]+values[3*p+2]) + gaussWeights[1]*values[3*p+1]
}

// kernels holds ln r² and the weighted ∂ln r/∂n at each point of a layer.
type kernels struct{ log, dipole, dx, dy []float64 }

func (l *layer) newKernels() *kernels {
	n := len(l.x)
	all := make([]float64, 4*n)
	return &kernels{all[:n], all[n : 2*n], all[2*n : 3*n], all[3*n:]}
}

// look fills k as seen from z.
func (l *layer) look(k *kernels, z point) {
	from := [2]float64{real(z), imag(z)}
	simd.OpSub.Apply(k.dx, l.x, from[:1], nil)
	simd.OpSub.Apply(k.dy, l.y, from[1:], nil)
	simd.OpMul.Apply(k.dipole, k.dx, l.nx, nil)
	simd.OpMulAdd.Apply(k.dipole, k.dy, l.ny, k.dipole)
	simd.OpMul.Apply(k.dx, k.dx, k.dx, nil)
	simd.OpMulAdd.Apply(k.dx, k.dy, k.dy, k.dx)
	simd.OpDiv.Apply(k.dipole, k.dipole, k.dx, nil)
	simd.Log(k.log, k.dx)
	for p, near := range l.near {
		if k.dx[3*p+1] < near {
			l.lookClosely(k, z, p)
		}
	}
}

// lookClosely replaces the kernels on panel p by those that integrate every quadratic
// exactly. With the panel mapped to [−1, 1] and z to ζ, they follow from the Cauchy
// integrals cₖ = ∫ tᵏ dt/(t − ζ).
func (l *layer) lookClosely(k *kernels, z point, p int) {
	half := times(0.5, l.panels[p].b-l.panels[p].a)
	zeta := over(z-l.panels[p].middle(), half)
	right, left := 1-zeta, -1-zeta
	logRight, logLeft := math.Log(dot(right, right)+1e-300)/2, math.Log(dot(left, left)+1e-300)/2
	c0 := complex(logRight-logLeft, math.Atan2(cross(left, right), dot(left, right)))
	c1 := zeta*c0 + 2
	c2 := zeta * c1
	c3 := zeta*c2 + 2.0/3
	// weights turns the moments of 1, t and t² into weights at the Gauss points.
	weights := func(m0, m1, m2 float64) [3]float64 {
		const t = 0.7745966692414834
		return [3]float64{(m2/t - m1) / (2 * t), m0 - m2/(t*t), (m2/t + m1) / (2 * t)}
	}
	logs := weights(logRight+logLeft-real(c1), (logRight-logLeft-real(c2))/2, (logRight+logLeft-real(c3))/3)
	dipoles, logHalf := weights(imag(c0), imag(c1), imag(c2)), math.Log(dot(half, half))
	for q := range 3 {
		if k.log[3*p+q], k.dipole[3*p+q] = logHalf+logs[q]/gaussWeights[q], dipoles[q]; l.panels[p].role == loose {
			k.dipole[3*p+q] = 0
		}
	}
}

// potentials returns 2U + f at each of the points, for each trace. values holds each f there.
func (l *layer) potentials(at []point, values [][]float64, traces []trace) [][]float64 {
	out := make([][]float64, len(traces))
	for j := range out {
		out[j] = make([]float64, len(at))
	}
	scratch := make([]*kernels, par.Workers())
	par.For(len(at), 32, func(worker, lo, hi int) {
		if scratch[worker] == nil {
			scratch[worker] = l.newKernels()
		}
		k := scratch[worker]
		for i := lo; i < hi; i++ {
			l.look(k, at[i])
			angle := simd.Sum(k.dipole)
			for j, t := range traces {
				layers := floats.Dot(k.log, t.flux)/2 - floats.Dot(k.dipole, t.value) + angle*values[j][i]
				out[j][i] = values[j][i] - layers/(2*math.Pi)
			}
		}
	})
	return out
}
