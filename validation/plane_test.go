package validation_test

import (
	"math"
	"slices"
	"testing"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation"
)

const steinBanana = `equation = "svgd"
tolerance = 1e-3
time.outputs = [4]
svgd = { potential = "x^2/2 + 2*(y - x^2/2)^2", log_initial = "-(x^2 + y^2)/2", kernel = "rbf", bandwidth = "median^2/log(500)" }`

// plainSVGD is Liu and Wang's algorithm on that problem, with factors on the bandwidth and the repulsion, from a raised start.
func plainSVGD(bandwidth, repulsion, height float64) *validation.Samples {
	const n, steps, step = 500, 100, 0.04
	rng, x := seeded(5), pde.NewPoints(2, n)
	for i := range n {
		x[0][i], x[1][i] = rng.NormFloat64(), height+rng.NormFloat64()
	}
	for range steps {
		var squares []float64
		for i := range n {
			for j := i % 5; j < i; j += 5 {
				dx, dy := x[0][i]-x[0][j], x[1][i]-x[1][j]
				squares = append(squares, dx*dx+dy*dy)
			}
		}
		slices.Sort(squares)
		h, next := bandwidth*squares[len(squares)/2]/math.Log(n), pde.Points{slices.Clone(x[0]), slices.Clone(x[1])}
		for j, a := range x[0] {
			off := x[1][j] - a*a/2
			for i := range n {
				dx, dy := x[0][i]-a, x[1][i]-x[1][j]
				k := step / n * math.Exp(-(dx*dx+dy*dy)/h)
				next[0][i], next[1][i] = next[0][i]+k*(repulsion*2*dx/h-a+4*a*off), next[1][i]+k*(repulsion*2*dy/h-4*off)
			}
		}
		x = next
	}
	return &validation.Samples{Frames: []pde.Points{x}}
}

func TestSVGDInThePlane(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many replicas")
	}
	// The bandwidth sets the pace of a cloud that travels, and the repulsion the size of one that has arrived.
	for _, c := range [][3]float64{{1, 1, 5}, {1.3, 1, 5}, {1, 1, 0}, {1, 0.5, 0}} {
		result := must(validate(steinBanana, plainSVGD(c[0], c[1], c[2]), validation.Options{Seed: 1}, "svgd.log_initial=-(x^2 + (y - "+ftoa(c[2])+")^2)/2"))
		if result.Consistent != (c[0] == 1 && c[1] == 1) {
			t.Errorf("with the bandwidth, repulsion and height %v, the p-value is %g", c, result.PValue)
		}
	}
}

func TestParticlesOfOtherKernelsAndNoise(t *testing.T) {
	for _, set := range [][]string{{"svgd.kernel=imq"}, {"svgd.kernel=(1+r/h+(r/h)^2/3)*exp(-r/h)", "svgd.bandwidth=0.5"}, {"svgd.langevin=0.3", "svgd.bandwidth=1"}} {
		set = append(set, "time.outputs=[1]", "tolerance=3e-3")
		s, _ := sample(parse(steinBanana, set...), validation.SampleOptions{Particles: 3000, Seed: 2})
		for _, other := range [][]string{set, {"time.outputs=[1]", "tolerance=3e-3", "svgd.bandwidth=0.05"}} {
			result := must(validate(steinBanana, anonymous(s), validation.Options{Seed: 1, Null: validation.Independent}, other...))
			if result.Consistent != slices.Equal(set, other) {
				t.Errorf("the particles of %v have a p-value of %g against %v", set, result.PValue, other)
			}
		}
		if testing.Short() {
			break
		}
	}
}
