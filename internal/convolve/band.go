package convolve

import (
	"math"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/simd"
)

// band convolves with a Gaussian that is many cells wide. It passes only a few
// dozen waves along each axis, however fine the grid, and projecting on those is
// quicker than a whole transform.
type band struct {
	axes [2]waves
	// coarse holds each row's waves, and spectrum the waves along both axes.
	coarse, spectrum []float64
}

// waves holds the cosines and sines of one period at the nodes of an axis.
type waves struct {
	nodes, count int
	period       float64
	// byNode is nodes × count, and byWave its transpose.
	byNode, byWave []float64
	gain           []float64
}

// mostWaves is the number of waves, on the line and in the plane, beyond which
// the transform is quicker.
var mostWaves = [2]int{96, 200}

// set fits the band to a Gaussian on g, and reports whether it is worth using.
func (b *band) set(g *Grid, sigma float64) bool {
	dim := min(2, g.size[1])
	if dim == 1 {
		b.axes[1] = waves{nodes: 1, count: 1, byNode: []float64{1}, gain: []float64{1}}
	}
	for k := range dim {
		// In cells. The period moves in steps, so that a changing width can keep its waves.
		width := sigma / g.spacing[k]
		period := math.Pow(1.1, math.Ceil(math.Log(float64(g.size[k])+gaussianReach*width)/math.Log(1.1)))
		count := 8 * math.Ceil(gaussianReach/width*period/math.Pi/8+0.25)
		if count > min(period, float64(mostWaves[dim-1])) {
			return false
		}
		b.axes[k].set(g.size[k], int(count), period, width)
	}
	x, y := b.axes[0], b.axes[1]
	if len(b.coarse) != y.nodes*x.count || len(b.spectrum) != y.count*x.count {
		b.coarse, b.spectrum = make([]float64, y.nodes*x.count), make([]float64, y.count*x.count)
	}
	return true
}

// set makes wave 2j the cosine of frequency j, and wave 2j + 1 its sine.
func (w *waves) set(nodes, count int, period, width float64) {
	if w.count != count || w.period != period {
		*w = waves{nodes, count, period, make([]float64, nodes*count), make([]float64, nodes*count), make([]float64, count)}
		for i := range nodes {
			for j := 0; j < count; j += 2 {
				sin, cos := math.Sincos(math.Pi * float64(i*j) / period)
				w.byNode[i*count+j], w.byNode[i*count+j+1] = cos, sin
				w.byWave[j*nodes+i], w.byWave[(j+1)*nodes+i] = cos, sin
			}
		}
	}
	for j := range w.gain {
		z := 2 * math.Pi * float64(j/2) / period * width
		w.gain[j] = 2 / period * math.Exp(-z*z/2)
	}
	w.gain[0] /= 2
}

func (b *band) apply(a []float64) {
	x, y := b.axes[0], b.axes[1]
	clear(b.coarse)
	dense.Gemm(y.nodes, x.count, x.nodes, 1, a, x.nodes, x.byNode, x.count, b.coarse, x.count)
	clear(b.spectrum)
	dense.GemmTN(y.count, x.count, y.nodes, 1, y.byNode, y.count, b.coarse, x.count, b.spectrum, x.count)
	for j := range y.count {
		row := b.spectrum[j*x.count:][:x.count]
		simd.OpMul.Apply(row, row, x.gain, nil)
		simd.OpMul.Apply(row, row, y.gain[j:j+1], nil)
	}
	clear(b.coarse)
	dense.Gemm(y.nodes, x.count, y.count, 1, y.byNode, y.count, b.spectrum, x.count, b.coarse, x.count)
	clear(a)
	dense.Gemm(y.nodes, x.nodes, x.count, 1, b.coarse, x.count, x.byWave, x.nodes, a, x.nodes)
}
