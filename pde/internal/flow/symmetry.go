package flow

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

// errUnsuited says that a steady state has no symmetric form that a mesh can hold.
var errUnsuited = errors.New("the equation is not reversible")

// symmetry is a steady solve of a gradient flow, for the density over its equilibrium.
type symmetry struct {
	*steady
	survey  *region.Survey
	problem galerkin.Reversible
	mesh    *mesh.Mesh
	// indicators are those of the latest attempt, and cuts holds the cutExcess that called for each deeper mesh.
	indicators, cuts []float64
	// searched says that the places of slow modes have been looked for beyond the mesh.
	searched bool
}

// deepest is how far below its top an equilibrium is followed.
const deepest = 560

// bySymmetry solves a reversible problem, or returns errUnsuited.
func (f Flow) bySymmetry(ctx context.Context, launch *launch) (_ *steady, best *balance, limit string, err error) {
	if f.Potential == nil || f.Drift != nil || f.MeanField != nil || f.Exits != nil && !f.Potential.IsFormula() {
		return nil, nil, "", errUnsuited
	}
	ground, err := region.NewGround(f.Domain)
	if err != nil {
		return nil, nil, "", err
	}
	f.LogInitial, f.Point = f.Potential.Scaled(-1/f.Temperature), nil
	for _, set := range f.exitSets() {
		f.LogInitial = f.LogInitial.Plus(f.constant(1).Plus(set.Scaled(-1)).LogAbs())
	}
	y := &symmetry{}
	y.survey, err = ground.Survey(ctx, region.Density{Key: f.key("potential"), Log: f.LogInitial, Others: f.coefficients()})
	if refusal, ok := errors.AsType[*pde.InputError](err); err != nil && f.Exits != nil {
		return nil, nil, "", errUnsuited
	} else if ok {
		return nil, nil, "", pde.Refuse(refusal.Key, "there is no stationary density, which would be exp(−V/T): %s", strings.TrimPrefix(refusal.Cause, "at t = 0, "))
	} else if err != nil {
		return nil, nil, "", err
	}
	if y.steady, err = f.newSteady(ctx, launch); err != nil {
		return nil, nil, "", err
	}
	if f.Exits == nil {
		if err := errors.Join(y.checkStart(ctx), y.checkPoles(ctx)); err != nil {
			return nil, nil, "", err
		}
	}
	if err := y.begin(math.Inf(1)); err != nil {
		return nil, nil, "", err
	}
	if best, err = y.attempt(); err == nil && !f.Mesh.Fixed() {
		best, limit, err = pde.Converge(ctx, best, y.improve)
	}
	return y.steady, best, limit, err
}

// constant returns the formula of a number.
func (f *Flow) constant(value float64) pde.Func {
	return pde.MustFormula("1", axisNames[:f.Domain.Dim]...).Scaled(value)
}

// complete returns an attempt, or a new one if its mesh lacks a place where a slow mode may live. However little mass lies
// there, that is wherever |∇V|²/4T is below the rate and the drift does not lead away faster, as Witten's form of the operator shows.
func (y *symmetry) complete(b *balance) (*balance, error) {
	rate := y.problem.Fast / 100
	for _, value := range b.spectrum.Values {
		rate = max(rate, real(value))
	}
	steepest := y.Temperature * math.Sqrt(6*rate/y.problem.Fast) / y.survey.Modes[0].Width
	places, err := y.restPoints(y.ctx, steepest)
	if err != nil {
		return nil, err
	}
	lowest := math.Inf(1)
	for _, place := range places {
		x, slope := pde.PointsOf(place.At[:y.Domain.Dim]), 0.0
		for _, component := range y.Gradient.Components(y.Domain.Dim) {
			slope = math.Hypot(slope, valueAt(component, x, 0))
		}
		if height := y.heights(x)[0]; scalar.Finite(height) && slope < steepest && floats.Sum(y.growthAt(place.At)) < 2*rate {
			lowest = min(lowest, height)
		}
	}
	if lowest > y.problem.Level+y.margin()/2 {
		return b, nil
	} else if lowest < y.floor()+y.margin()/2 {
		return nil, &pde.ToleranceError{Limit: "a slow mode may live where the density is too small for double precision, in a high well or far out where there is no spectral gap"}
	} else if err := y.begin(lowest); err != nil {
		return nil, err
	}
	return y.attempt()
}

// margin returns how far a mesh goes below the logarithm of the equilibrium at a place that matters.
func (y *symmetry) margin() float64 { return 9 - math.Log(y.Target()) }

// begin sets the problem and its first mesh. That holds a given height, every well, the passes between them or to an exit, and what is probed.
func (y *symmetry) begin(height float64) error {
	// Passages from higher than farthest above the wells are found on the density's own meshes.
	const farthest = 200
	survey, margin := y.survey, y.margin()
	y.problem = galerkin.Reversible{Equation: y.equation(), Pace: y.Pace, Screening: y.Screening, Count: y.count, Tolerance: y.Target(), Probes: y.Probes, Lowest: 1,
		Fast: max(y.diffusivity[1], 1e-300) / (survey.Modes[0].Width * survey.Modes[0].Width)}
	if y.Pace != nil {
		y.problem.Diffusion, y.problem.Fast = nil, 1/(survey.Modes[0].Width*survey.Modes[0].Width)
	}
	level := min(survey.Level(margin), height-margin)
	if y.Exits != nil {
		lowest := survey.Top
		for _, h := range y.heights(y.launch.points(), y.Probes) {
			if scalar.Finite(h) {
				lowest = min(lowest, h)
			}
		}
		if lowest < survey.Top-farthest {
			return errUnsuited
		}
		if y.launch != nil && y.launch.point != nil {
			y.problem.Probes = pde.PointsOf(y.launch.point)
			for k, x := range y.Probes {
				y.problem.Probes[k] = append(y.problem.Probes[k], x...)
			}
		}
		level, y.problem.Lowest = min(level, lowest-margin), math.Exp(lowest-survey.Top)
	}
	moving := y.count > 0 || y.Exits != nil
	for _, mode := range survey.Modes {
		if moving || mode.LogMass > survey.LogMass-margin {
			level = min(level, mode.Peak-margin)
		}
	}
	// Once a mesh joins all that it must, one more step holds the passes.
	for joined := len(survey.Modes) == 1 && height > survey.Top && y.Exits == nil || !moving; ; level -= margin {
		if err := y.cover(level, joined); err != nil {
			return err
		}
		was := joined
		if joined = !moving || y.joins() || y.problem.Closed && y.Exits == nil || level < y.floor(); was && joined {
			return nil
		}
	}
}

// floor returns the lowest level.
func (y *symmetry) floor() float64 { return max(y.survey.Deepest(), y.survey.Top-deepest) }

// heights returns the logarithm of the equilibrium at some lists of points.
func (y *symmetry) heights(lists ...pde.Points) (heights []float64) {
	for _, x := range lists {
		own := make([]float64, x.Len())
		if x.Len() > 0 {
			evaluate(own, y.LogInitial, x, 0)
		}
		heights = append(heights, own...)
	}
	return heights
}

// joins reports whether the mesh is one piece or, with exits, each of its pieces has one.
func (y *symmetry) joins() bool {
	ofCell, pieces := y.mesh.Components()
	drained := make([]bool, pieces)
	for _, side := range y.mesh.Sides() {
		drained[ofCell[side.Cell]] = drained[ofCell[side.Cell]] || side.Label > 0
	}
	return y.Exits == nil && pieces == 1 || !slices.Contains(drained, false)
}

// cover meshes the equilibrium down to a level. If the mesh is to be used, its cells show the coefficients' features.
func (y *symmetry) cover(level float64, used bool) (err error) {
	level = max(level, y.floor())
	cover, err := y.survey.CoverBent(level)
	if y.Exits != nil && err == nil && cover.Mesh.Embedding != nil {
		cover, err = y.survey.Cover(level)
	}
	if err == nil && used {
		terms := []audit.Term{{Func: y.Potential.Scaled(-1 / y.Temperature)}}
		for _, entry := range y.problem.Diffusion.Components(2*y.Domain.Dim - 1) {
			terms = append(terms, audit.Term{Func: entry, Scale: y.diffusivity[1] / y.Temperature})
		}
		cover, err = cover.Resolving(y.Target(), terms...)
	}
	if err != nil {
		return err
	}
	y.mesh, y.unresolved, y.problem.Level = cover.Mesh, cover.Unresolved, level
	y.problem.Weight, y.problem.Closed = &galerkin.Weight{Log: y.logTarget, Shift: y.survey.Top}, cover.Whole()
	if shape := y.Domain.Shape; y.Mesh.Fixed() && used {
		if box := cover.Mesh.Bounds(); !y.Domain.Bounded() && y.Domain.Dim == 1 {
			shape = mesh.Interval{Min: box.Min[0], Max: box.Max[0]}
		} else if !y.Domain.Bounded() {
			shape = mesh.Rectangle(box)
		}
		if y.mesh, err = y.fixedMesh(shape); err != nil {
			return err
		}
	}
	for k := 0; k < 3 && y.Screening > 0 && y.Domain.Dim == 1 && !y.Mesh.Fixed(); k++ {
		y.mesh, _ = y.mesh.Refine() // a wide kernel misses the waves in a cell over which the weight falls far
	}
	if y.Exits != nil {
		y.mesh, err = y.carve(y.mesh)
	}
	return err
}

func (y *symmetry) attempt() (*balance, error) {
	degrees := y.degrees()
	spectra, indicators, err := y.problem.Solve(y.ctx, y.mesh, slices.DeleteFunc(degrees[:], func(p int) bool { return p == 0 }))
	if err != nil {
		return nil, err
	}
	y.indicators = indicators
	b, err := y.judge(spectra, math.Exp(y.problem.Level-y.survey.Top), y.addCut)
	if err != nil || y.searched || b.cutExcess > 1 || y.count == 0 && y.Exits == nil || y.problem.Closed {
		return b, err
	}
	y.searched = true
	return y.complete(b)
}

// addCut adds to a report's errors what lies beyond the mesh, by what lies in its outermost shell.
func (y *symmetry) addCut(report *pde.Report, v view) {
	level := y.problem.Level
	heights, masses := y.heights(v.X), floats.MulTo(make([]float64, len(v.W)), v.W, v.Samples.Density)
	for i, h := range heights {
		if masses[i] = math.Abs(masses[i]); !(h < level+galerkin.Shell) {
			masses[i] = 0
		}
	}
	// A tail may fall as slowly as a power of the depth.
	depth, observables, probes := (y.survey.Top-level)/galerkin.Shell, y.Observables, y.heights(y.Probes)
	outside := depth * floats.Sum(masses)
	for i := range report.Frames[0].Quantities {
		q := &report.Frames[0].Quantities[i]
		if q.Role != pde.Diagnostic {
			q.Error += outside * q.Scale
		}
		switch {
		case q.Group == pde.Observables:
			evaluate(heights, observables[0].Func, v.X, 0)
			for j, value := range heights {
				if part := masses[j] * math.Abs(value); scalar.Finite(part) {
					q.Error += depth * part
				}
			}
			observables = observables[1:]
		case (q.Group == pde.Committors || q.Group == pde.Probes && q.Name == exitTime) && scalar.Finite(probes[q.Index[0]]):
			q.Error += depth * math.Exp(level-probes[q.Index[0]]) * q.Scale
		}
	}
}

// improve returns an attempt on a deeper mesh if its end matters, and otherwise on a finer one.
func (y *symmetry) improve(last *balance) (*balance, error) {
	// Cells are halved whose errors are above what they may be, or above a share of the largest.
	const ofLargest, leastOfLargest = 0.1, 0.01
	if level := y.problem.Level; last.cutExcess > 0.3 && (last.cutExcess > 1 || last.excess < 2*last.cutExcess) {
		if level <= y.floor() {
			return nil, &pde.ToleranceError{Limit: "it is made too far out in the tails, as a rate is at the edge of a continuum"}
		}
		// A mode that belongs to the wells fades exponentially with the depth. One that has not begun to is given up once that costs much.
		const deepenings, fading, costly = 3, 4, 1000
		if y.cuts = append(y.cuts, last.cutExcess); len(y.cuts) > deepenings && last.cutExcess > y.cuts[0]/fading && y.mesh.NumCells() > costly {
			return nil, &pde.ToleranceError{Limit: noGap}
		}
		depth := y.survey.Top - level
		if err := y.cover(level-min(depth, max(depth/3, 2*math.Log(10*last.cutExcess))), true); pde.IsRefusal(err) {
			return nil, &pde.ToleranceError{Limit: noGap}
		} else if err != nil {
			return nil, err
		}
		return y.attempt()
	}
	largest := floats.Max(y.indicators)
	marked, count := make([]bool, len(y.indicators)), 0.0
	for c, indicator := range y.indicators {
		// If no cell stands out, it is the rules that are too coarse for the weight.
		marked[c] = indicator >= max(min(1, ofLargest*largest), leastOfLargest*largest) || largest < 0.03
		if marked[c] {
			count++
		}
	}
	// A few cells are halved twice, since an attempt costs more than they do.
	const few = 0.02
	halvings := y.Domain.Dim
	if count < few*float64(len(marked)) {
		halvings *= 2
	}
	for range halvings {
		fine, parents := y.mesh.Bisect(marked)
		again := make([]bool, len(parents))
		for c, parent := range parents {
			again[c] = marked[parent]
		}
		y.mesh, marked = fine, again
	}
	if y.mesh.NumCells() > mostCells/4 {
		return nil, &pde.ToleranceError{Limit: "the mesh for the modes is at its limit: ask for a looser tolerance"}
	}
	return y.attempt()
}
