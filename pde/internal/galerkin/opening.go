package galerkin

import (
	"cmp"
	"math"
	"slices"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// opening is the [Open] sides of a mesh for the density's logarithm. A wall there would begin with a thin layer. So the start's own
// velocity v crosses them at first, and fades as it would for a Gaussian under a linear drift: v′ = −(κv + λ)v.
type opening struct {
	rim *fem.Rim
	// outflow is v times the weight of each point, and curb and rate are κv and λ, at the time start.
	outflow, curb, rate []float64
	start               float64
}

func (r *run) openingOf(V *fem.Space) *opening {
	const step, steepest = 1e-6, 20
	box, sides := V.Mesh.Bounds(), slices.DeleteFunc(V.Mesh.Sides(), func(side mesh.Side) bool { return side.Label != Open })
	if len(sides) == 0 {
		return nil
	}
	o := &opening{rim: V.Rim(sides), start: r.Start.Time}
	for i := range o.rim.X[0] {
		normal := pde.Points(o.rim.Normal).At(i)
		k := slices.Index(normal, slices.MaxFunc(normal, func(a, b float64) int { return cmp.Compare(a*a, b*b) }))
		// x holds the point for the velocity, and then it and one a little farther in for the drift alone.
		at, sign, reach := pde.Points(o.rim.X).At(i), math.Copysign(1, normal[k]), (box.Max[k]-box.Min[k])/2
		x, h, v := pde.PointsOf(at, at, at), make([]float64, 3), pde.NewPoints(len(at), 3)
		x[k][2] -= sign * step * reach
		r.Start.Log(h, x, o.start)
		v[k][0] = (h[1] - h[2]) / (sign * step * reach)
		r.Flux(x, o.start, []float64{1, 1, 1}, v)
		inward := max(0, -sign*v[k][1])
		kappa, speed := 2/reach, max(sign*v[k][0], -inward)
		if inward > 0 {
			kappa = (1 + min(max((1-v[k][2]/v[k][1])/step, 1), steepest)) / reach
		}
		if !scalar.Finite(speed) {
			speed = 0
		}
		o.outflow, o.curb = append(o.outflow, speed*math.Abs(normal[k])), append(o.curb, kappa*speed)
		o.rate = append(o.rate, kappa*inward+r.MeanField.BirthDeath*r.Diffusivity+1e-300)
	}
	return o
}

// add adds the opening's term to a load.
func (o *opening) add(load []float64, t float64) {
	if o == nil {
		return
	}
	outflow := make([]float64, len(o.outflow))
	for i, rate := range o.rate {
		gone := -math.Expm1(-rate * (t - o.start))
		outflow[i] = o.outflow[i] * (1 - gone) / (1 + o.curb[i]*gone/rate)
	}
	o.rim.Add(load, -1, outflow)
}
