package flow

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

// local is Itô's drift b and the diffusion matrix D at a point. On the line the entries for y are zero.
type local struct {
	drift     *mat.VecDense
	diffusion *mat.Dense
}

// localAt returns the coefficients of a linear flow at a point. The drift has div D by differences over a step.
func (f *Flow) localAt(p [2]float64, t, step float64) local {
	dim, equation := f.Domain.Dim, f.equation()
	// flux returns that of a density of 1 with no slope or, for an axis, of 0 with a unit fall along it.
	flux := func(p [2]float64, axis int) (flux [2]float64) {
		density, slopes := []float64{1}, pde.Points{flux[:1], flux[1:]}
		if axis >= 0 {
			density[0], flux[axis] = 0, -1
		}
		equation.Flux(pde.PointsOf(p[:dim]), t, density, slopes[:dim])
		return flux
	}
	drift, l := flux(p, -1), local{diffusion: mat.NewDense(2, 2, nil)}
	for k := range dim {
		ahead, behind := p, p
		ahead[k], behind[k] = p[k]+step, p[k]-step
		column, there, back := flux(p, k), flux(ahead, k), flux(behind, k)
		l.diffusion.SetCol(k, column[:])
		if step > 0 {
			drift = [2]float64{drift[0] + (there[0]-back[0])/(2*step), drift[1] + (there[1]-back[1])/(2*step)}
		}
	}
	l.drift = mat.NewVecDense(2, drift[:])
	return l
}

// extremes returns the least and the largest eigenvalue of a symmetric matrix.
func extremes(a mat.Matrix, dim int) [2]float64 {
	if dim == 1 {
		return [2]float64{a.At(0, 0), a.At(0, 0)}
	}
	largest := (a.At(0, 0)+a.At(1, 1))/2 + math.Hypot((a.At(0, 0)-a.At(1, 1))/2, a.At(0, 1))
	return [2]float64{max(0, a.At(0, 0)*a.At(1, 1)-a.At(0, 1)*a.At(0, 1)) / max(largest, 1e-300), largest}
}

// diffusivityAt returns the diffusion's least and largest eigenvalues, each as large as it is at some points in the first part of the run.
func (s *solver) diffusivityAt(points pde.Points) (diffusivity [2]float64) {
	if s.Diffusion == nil || s.Response != nil {
		return [2]float64{s.Temperature, s.Temperature}
	}
	first := s.frames[max(0, slices.IndexFunc(s.frames, func(t float64) bool { return t > s.Time.Start }))]
	for i := range points.Len() {
		for _, t := range []float64{s.Time.Start, first} {
			own := extremes(s.localAt([2]float64{points[0][i], points[len(points)-1][i]}, t, 0).diffusion, len(points))
			diffusivity = [2]float64{max(diffusivity[0], own[0]), max(diffusivity[1], own[1])}
		}
	}
	return diffusivity
}

// gaussian is what a point becomes in a short time, under the drift's linear part and a constant diffusion.
type gaussian struct {
	centre     [2]float64
	covariance *mat.Dense
	// strain and skew are the relative changes over it of the drift's effect and of the diffusion.
	deviation, strain, skew float64
}

// spreadFor returns the Gaussian of the starting point after a time tau.
func (s *solver) spreadFor(tau float64) (g gaussian) {
	dim, from := s.Domain.Dim, s.Time.Start
	copy(g.centre[:], s.Point)
	step := 1e-3 * math.Sqrt(s.diffusivity[1]*tau)
	first := s.localAt(g.centre, from, step)
	middle := [2]float64{g.centre[0] + tau/2*first.drift.AtVec(0), g.centre[1] + tau/2*first.drift.AtVec(1)}
	here := s.localAt(middle, from+tau/2, step)
	g.centre = [2]float64{g.centre[0] + tau*here.drift.AtVec(0), g.centre[1] + tau*here.drift.AtVec(1)}
	diffusivity, jacobian := extremes(here.diffusion, dim)[1], mat.NewDense(2, 2, nil)
	g.deviation = math.Sqrt(2 * diffusivity * tau)
	compare := func(other local) {
		var drift mat.VecDense
		var diffusion mat.Dense
		drift.SubVec(other.drift, here.drift)
		diffusion.Sub(other.diffusion, here.diffusion)
		g.strain, g.skew = max(g.strain, drift.Norm(2)*tau/g.deviation), max(g.skew, diffusion.Norm(2)/diffusivity)
	}
	compare(first)
	for k := range dim {
		for _, sign := range []float64{-1, 1} {
			p := middle
			p[k] += sign * g.deviation
			other := s.localAt(p, from+tau/2, step)
			compare(other)
			for j := range dim {
				jacobian.Set(j, k, jacobian.At(j, k)+sign*other.drift.AtVec(j)/(2*g.deviation))
			}
		}
	}
	// Simpson's rule is exact for ∫ (1 + sA) 2D (1 + sA)ᵀ ds.
	g.covariance = mat.NewDense(2, 2, nil)
	for k, weight := range []float64{1, 4, 1} {
		var flow, part mat.Dense
		flow.Scale(float64(k)*tau/2, jacobian)
		flow.Add(&flow, mat.NewDiagDense(2, []float64{1, 1}))
		part.Product(&flow, here.diffusion, flow.T())
		part.Scale(weight*tau/3, &part)
		g.covariance.Add(g.covariance, &part)
	}
	return g
}

// spreadPoint returns the Gaussian that a point becomes in a time so short that the
// coefficients are constant over it, to the given accuracy.
func (e *elements) spreadPoint(accuracy float64) (start galerkin.Start, err error) {
	const around, reach, share = 16, 7, 0.01
	dim, first := e.Domain.Dim, e.frames[0]-e.Time.Start
	for tau := share * first; e.Time.Start+tau > e.Time.Start && tau > 1e-200; tau /= 4 {
		start.Time = e.Time.Start + tau
		tau = start.Time - e.Time.Start
		g := e.spreadFor(tau)
		if widths := extremes(g.covariance, dim); !(widths[0] > 1e-24*widths[1]) && tau > share*first/2 {
			return start, pde.Refuse(e.key("initial"), "the noise does not spread the point %v in every direction, so it has no density: start from a narrow one", e.Point)
		}
		ring, free := pde.NewPoints(dim, around), true
		for k := range dim {
			width := reach * math.Sqrt(g.covariance.At(k, k))
			start.Box.Min[k], start.Box.Max[k] = g.centre[k]-width, g.centre[k]+width
			for i := range around {
				ring[k][i] = g.centre[k] + width*math.Sin(2*math.Pi*float64(i)/around+float64(k)*math.Pi/2+0.1)
			}
		}
		for i, ring := 0, e.Domain.Wrapped(ring); i < around; i++ {
			free = free && e.ground.Contains(ring[0][i], ring[dim-1][i])
		}
		if tau > e.MeanField.negligibleTime(e.means, e.Time.Start, accuracy)*share*first || !(max(g.strain*max(g.strain, math.Sqrt(tau/first)), g.skew*math.Pow(tau/first, 1.5)) <= share*accuracy) || !free && tau > share*accuracy*first || !e.clearsAll(start) {
			continue
		}
		survey, err := e.surveyBox(start.Box)
		if err != nil {
			return start, err
		}
		begins := func(p evolve.Pulse) bool { return p.From < start.Time && p.Step < tau }
		if slices.ContainsFunc(survey.Timeline.Pulses, begins) || slices.ContainsFunc(survey.Timeline.Breaks, func(t float64) bool { return t > e.Time.Start && t < start.Time }) ||
			survey.Longest != nil && min(survey.Longest(start.Box)[0], survey.Longest(start.Box)[dim-1]) < reach*g.deviation {
			continue
		}
		var mode galerkin.Mode
		start.Log, mode = g.logDensity(e.Domain)
		start.Density = func(out []float64, x pde.Points, t float64) {
			start.Log(out, x, t)
			simd.Exp(out, out)
		}
		if !free {
			copy(mode.At[:], e.Point)
		}
		start.Modes = []galerkin.Mode{mode}
		return start, nil
	}
	return start, &pde.ToleranceError{Limit: "the drift changes too fast about the starting point: start from a narrow density instead"}
}

// clearsAll reports whether the box of a start has met no exit, and is short beside every period.
func (e *elements) clearsAll(start galerkin.Start) bool {
	box := start.Box
	for _, period := range e.Domain.Periods() {
		if 4*floats.Distance(box.Min[:], box.Max[:], 2) > floats.Norm(period[:], 2) {
			return false
		}
	}
	if e.Exits == nil {
		return true
	}
	for _, shift := range images(e.Domain) {
		var moved mesh.Box
		floats.AddTo(moved.Min[:], box.Min[:], shift[:])
		floats.AddTo(moved.Max[:], box.Max[:], shift[:])
		meets := true
		for k, own := 0, e.Domain.Box(); k < e.Domain.Dim; k++ {
			meets = meets && moved.Min[k] <= own.Max[k] && moved.Max[k] >= own.Min[k]
		}
		if _, most := e.anyExit().Bounds(moved.Min[:], moved.Max[:], e.Time.Start, start.Time); meets && most > 0 {
			return false
		}
	}
	return true
}

// images returns the shifts from a point to itself, and to its nearest images under a domain's periods.
func images(domain pde.Domain) [][2]float64 {
	shifts := [][2]float64{{}}
	for _, p := range domain.Periods() {
		for _, s := range shifts {
			for _, sign := range []float64{-1, 1} {
				image := [2]float64{s[0] + sign*p[0], s[1] + sign*p[1]}
				if !slices.ContainsFunc(shifts, func(known [2]float64) bool { return floats.Distance(known[:], image[:], 2) < 1e-6*floats.Norm(p[:], 2) }) {
					shifts = append(shifts, image)
				}
			}
		}
	}
	return shifts
}

// logDensity returns the Gaussian's, wrapped into a domain, and its mode.
func (g gaussian) logDensity(domain pde.Domain) (pde.Func, galerkin.Mode) {
	const span = 3
	xx, xy, yy := g.covariance.At(0, 0), g.covariance.At(0, 1), g.covariance.At(1, 1)
	if domain.Dim == 1 {
		yy = 1. / (span * span)
	}
	det, shifts := xx*yy-xy*xy, images(domain)
	precision := mesh.Metric{yy / det, -xy / det, xx / det}
	mode := galerkin.Mode{Metric: mesh.Metric{precision[0] / (span * span), precision[1] / (span * span), precision[2] / (span * span)}}
	copy(mode.At[:], domain.Wrapped(pde.PointsOf(g.centre[:domain.Dim])).At(0))
	centre := mode.At
	return pde.Pointwise(func(x, y, _ float64) float64 {
		logs := make([]float64, 0, 9)
		for _, shift := range shifts {
			dx, dy := x+shift[0]-centre[0], y+shift[1]-centre[1]
			logs = append(logs, -(precision[0]*dx*dx+2*precision[1]*dx*dy+precision[2]*dy*dy)/2)
		}
		return floats.LogSumExp(logs)
	}), mode
}
