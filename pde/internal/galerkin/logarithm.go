package galerkin

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Birth and death make a tail at e⁻³⁰ grow into the bulk. So the unknown is then h = ln ρ, on a mesh that leaves nothing out.
// With the velocity v = F/ρ, the weak form is ∫∂ₜh η = ∫v·∇η + (r − v·∇h)η. The mesh resolves both h and ρ.

// opening is the [Open] sides of a mesh for h. A wall there would begin with a thin layer. So the
// start's own velocity crosses them at first, and fades in the time in which it would cross a part of the mesh.
type opening struct {
	rim            *fem.Rim
	outflow, rates []float64
	start          float64
}

func (r *run) openingOf(V *fem.Space) *opening {
	const parts, step = 4, 1e-6
	box, sides := V.Mesh.Bounds(), slices.DeleteFunc(V.Mesh.Sides(), func(side mesh.Side) bool { return side.Label != Open })
	if len(sides) == 0 {
		return nil
	}
	o := &opening{rim: V.Rim(sides), start: r.Start.Time}
	x := pde.Points(o.rim.X)
	v, behind := pde.NewPoints(len(x), x.Len()), make([]float64, x.Len())
	for k := range x {
		moved, h := slices.Clone(x), step*(box.Max[k]-box.Min[k])
		moved[k] = slices.Clone(x[k])
		floats.AddConst(-h, moved[k])
		r.Start.Log(behind, moved, o.start)
		r.Start.Log(v[k], x, o.start)
		floats.Scale(1/h, floats.SubTo(v[k], v[k], behind))
	}
	r.Flux(x, o.start, slices.Repeat([]float64{1}, x.Len()), v)
	for i := range x.Len() {
		outflow, rate := 0.0, r.MeanField.BirthDeath*r.Diffusivity
		for k, normal := range o.rim.Normal {
			if normal[i] != 0 && scalar.Finite(v[k][i]) {
				outflow, rate = v[k][i]*normal[i], rate+parts*math.Abs(v[k][i])/(box.Max[k]-box.Min[k])
			}
		}
		o.outflow, o.rates = append(o.outflow, outflow), append(o.rates, rate)
	}
	return o
}

// add adds the opening's term to a load.
func (o *opening) add(load []float64, t float64) {
	if o == nil {
		return
	}
	outflow := make([]float64, len(o.outflow))
	for i, rate := range o.rates {
		outflow[i] = o.outflow[i] * math.Exp(-rate*(t-o.start))
	}
	o.rim.Add(load, -1, outflow)
}

// logGain overwrites h and its gradient, at the points from number first on, with the terms of the weak form.
func (s *system) logGain(first int, value []float64, gradient [][]float64) {
	s.velocity(first, gradient)
	copy(value, s.field.reaction[first:])
	for k, v := range gradient {
		for i, slope := range s.reading.score[k][first:][:len(v)] {
			value[i] -= v[i] * slope
		}
	}
}

// velocity overwrites the gradient of h with v.
func (s *system) velocity(first int, gradient [][]float64) {
	ones := make([]float64, len(gradient[0]))
	floats.AddConst(1, ones)
	s.flux(s.field, first, ones, gradient, 1, nil)
}

// logForm sets the form of M − shift·J. A change in h is carried at v − TK∇h.
func (s *system) logForm(first int, form *fem.Form, shift float64) {
	dim := len(s.X)
	floats.AddConst(1+shift*s.MeanField.BirthDeath*s.Temperature, form.Mass)
	for k := 0; k < dim && shift > 0; k++ {
		floats.ScaleTo(form.Convection[k], 2, s.reading.score[k][first:][:len(form.Mass)])
	}
	s.velocity(first, form.Convection[:dim])
	for k, diffusion := range form.Diffusion {
		floats.ScaleTo(diffusion, shift*s.Temperature, s.field.diffusion[k][first:][:len(diffusion)])
	}
	for _, convection := range form.Convection {
		floats.Scale(shift, convection)
	}
}

// weighByDepth makes the stepper count the errors of h by how far below its peak it is, since they shrink as it rises.
func (s *system) weighByDepth(h []float64) {
	const margin = 3
	top := floats.Max(h)
	s.depth = top - floats.Min(h)
	for i, value := range h {
		s.volumes[i] = margin / (float64(len(h)) * math.Sqrt(1+top-value))
	}
}

// hasRisen reports whether h is so much shallower than it was weighed at that the slab must end.
func (s *system) hasRisen(h []float64) bool {
	const most = 10
	return s.depth > most*(1+floats.Max(h)-floats.Min(h))
}

// logErrors returns the tail of h in each cell, over what is allowed for an accuracy.
func logErrors(V *fem.Space, h []float64, accuracy float64) []mesh.Metric {
	// No error may be so large that its slope matters beside that of h.
	const most, ofFall = 0.1, 1e-3
	top, errors := floats.Max(h), make([]mesh.Metric, V.Mesh.NumCells())
	var unknowns []int32
	for c, tail := range V.Tails(h) {
		depth, deepest := math.Inf(1), 0.0
		unknowns = V.CellUnknowns(unknowns[:0], c)
		for _, i := range unknowns {
			depth, deepest = min(depth, top-h[i]), max(deepest, top-h[i])
		}
		f := 1 / min(most+ofFall*(deepest-depth), accuracy*(1+depth))
		errors[c] = mesh.Metric{f * f * tail.Error[0], f * f * tail.Error[1], f * f * tail.Error[2]}
	}
	return errors
}

// logAt returns h at some points, in a state or, if that is nil, at the start.
func (r *run) logAt(state *State, x pde.Points) ([]float64, error) {
	h := make([]float64, x.Len())
	if state != nil {
		state.Log.Evaluate(h, nil, x)
		return h, nil
	}
	r.Start.Log(h, x, r.Start.Time)
	for i, value := range h {
		if !scalar.Finite(value) {
			return nil, &pde.ToleranceError{Limit: fmt.Sprintf("birth and death act on the density's logarithm, which is %g at %s: start from one that is positive everywhere", value, audit.Format(x.At(i)))}
		}
	}
	return h, nil
}

// spilled returns the largest density at an [Open] side, over the peak, and where it is.
func spilled(V *fem.Space, u []float64) (level float64, at [2]float64) {
	for _, side := range V.Mesh.Sides() {
		if side.Label != Open {
			continue
		}
		for _, i := range V.Rim([]mesh.Side{side}).Unknowns(0) {
			if u[i] > level {
				level, at = u[i], V.Mesh.Centroid(side.Cell)
			}
		}
	}
	return level / floats.Max(u), at
}
