package transport

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// canvasDegree is the highest degree whose nodes all have a positive weight on
// the triangle, and so make a good quadrature rule.
const canvasDegree = 3

// Fields returns every frame at the nodes of one mesh: the fixed mesh if there
// is one, and otherwise one that resolves all the densities. Each density is
// divided by its sum with the weights. Where the density is too small for the
// velocity to have been computed, velocity and potential are zero.
func (s *Solution) Fields(ctx context.Context) (*pde.Fields, error) {
	frames := make([]*frame, len(s.frames))
	for k, f := range s.frames {
		var err error
		if frames[k], err = s.frameAt(ctx, f.time); err != nil {
			return nil, err
		}
	}
	V, err := frames[0].potential.Space, error(nil)
	if !s.run.Mesh.Fixed() {
		V, err = s.run.canvas(ctx, frames)
	} else if V.Mesh.Periods != nil {
		V, err = fem.NewLagrange(V.Mesh.Periodic(), V.Degree)
	}
	if err != nil {
		return nil, err
	}
	x := pde.Points(V.Nodes())
	fields := &pde.Fields{Dim: len(x), Cells: V.Subcells(), Weights: V.Weights(), Points: make([]float64, 0, len(x)*V.Len())}
	for i := range V.Len() {
		for k := range x {
			fields.Points = append(fields.Points, x[k][i])
		}
	}
	for _, f := range frames {
		values := s.run.evaluate(f, x, false)
		kept := slices.DeleteFunc(values.Fields, func(field pde.Field) bool { return field.Name == "log_density" })
		for _, field := range kept {
			for i, value := range field.Values {
				if !scalar.Finite(value) {
					field.Values[i] = 0
				}
			}
		}
		floats.Scale(1/floats.Dot(kept[0].Values, fields.Weights), kept[0].Values)
		fields.Times, fields.Frames = append(fields.Times, f.time), append(fields.Frames, kept)
	}
	return fields, ctx.Err()
}

// canvas returns a space whose nodes resolve the density of every frame.
func (r *run) canvas(ctx context.Context, frames []*frame) (*fem.Space, error) {
	var modes []region.Mode
	for _, f := range frames {
		modes = append(modes, f.modes...)
	}
	highest := func(out []float64, x pde.Points, _ float64) {
		h := make([]float64, len(out))
		for k, f := range frames {
			r.LogDensity(h, x, f.time)
			for i := range h {
				if h[i] -= f.logNormalizer; k == 0 || h[i] > out[i] || math.IsNaN(out[i]) {
					out[i] = h[i]
				}
			}
		}
	}
	survey, err := r.ground.Follow(ctx, region.Density{Key: key, Log: highest}, modes...)
	if err != nil {
		return nil, err
	}
	covered, err := survey.CoverForPicture(survey.Level(marginFor(r.Target())))
	if err == nil && r.ground.Root != nil {
		covered = covered.Everything()
	}
	// Pictures want this many nodes, and files no more than four times as many.
	enough := []int{600, 9000}[r.Domain.Dim-1]
	for err == nil && ctx.Err() == nil {
		V, failure := fem.NewLagrange(covered.Mesh.Periodic(), canvasDegree)
		if failure != nil {
			return nil, failure
		}
		errs := r.interpolationErrors(V, frames)
		if V.Len() > 4*enough || V.Len() > enough && floats.Sum(errs) < max(30*r.Target(), 1e-4) {
			return V, nil
		}
		halvings, threshold := make([]int, len(errs)), floats.Sum(errs)/float64(2*len(errs))
		for c, e := range errs {
			if e >= threshold {
				halvings[c] = 1
			}
		}
		if covered, err = covered.Refine(halvings, halvings); err == nil && covered.Mesh.NumCells() <= V.Mesh.NumCells() {
			return V, nil
		}
	}
	if err == nil {
		err = ctx.Err()
	}
	return nil, err
}

// interpolationErrors returns, for each cell, the largest L¹ error of a density's
// interpolant, with a little of the cell's mass so that a flat density, whose
// velocity need not be flat, is refined too.
func (r *run) interpolationErrors(V *fem.Space, frames []*frame) []float64 {
	q, nodes := V.Quadrature(4), pde.Points(V.Nodes())
	errs, nq := make([]float64, V.Mesh.NumCells()), q.PerCell()
	// Of many frames, a dozen are enough to shape the mesh.
	for k := 0; k < len(frames); k += par.Chunks(len(frames), 12) {
		f := frames[k]
		u := &fem.Function{Space: V, Values: densities(r.LogDensity, nodes, f.time, f.logNormalizer)}
		q.ForBatches(func(b *fem.Batch) {
			got, want := b.Array(), densities(r.LogDensity, b.X, f.time, f.logNormalizer)
			b.Values(got, u)
			for c := range b.Cells {
				var e, mass float64
				for i := c * nq; i < (c+1)*nq; i++ {
					e, mass = e+b.W[i]*math.Abs(got[i]-want[i]), mass+b.W[i]*want[i]
				}
				if scalar.Finite(e) {
					errs[b.First+c] = max(errs[b.First+c], e+0.01*mass*mass)
				}
			}
		})
	}
	return errs
}
