package inverse

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// Narrow or periodic features give the objective many minima, and from a start
// that is wide or far away they show nothing. So a second search starts from the
// best path through a catalogue of bumps.

// worthAnotherStart reports whether the first search explains the data so badly
// that a second may pay. On the line it costs next to nothing.
func (r *run) worthAnotherStart(o *optimum) bool {
	if o.scheme.sensors.inSpan() {
		return false
	}
	var observed float64
	for k, observation := range r.Data {
		for j, d := range observation.Values {
			if scalar.Finite(d) {
				observed += r.weight(k, j) * d * d / 2
			}
		}
	}
	return o.lost() || o.misfit > []float64{1e-5, 0.05}[r.Domain.Dim-1]*observed
}

// inSpan reports whether every feature is a combination of the basis. Fitting
// such moments at one time has no false minimum.
func (s *sensors) inSpan() bool {
	uniform := s.masses(make([]float64, s.x.Len()))
	for _, f := range s.features {
		a := s.nearest(f, uniform)
		if a == nil {
			return false
		}
		left := s.table.direction(a)
		if floats.Sub(left, f); deviation(left, uniform) > 1e-8*deviation(f, uniform) {
			return false
		}
	}
	return true
}

// nearest returns the coefficients of the combination nearest to f, up to a
// constant, by least squares under mass. It is nil if there is no single one.
func (s *sensors) nearest(f, mass []float64) []float64 {
	n := s.table.size
	var normal mat.Cholesky
	var a mat.VecDense
	if !normal.Factorize(mat.NewSymDense(n, fisher(s.table, mass))) ||
		normal.SolveVecTo(&a, mat.NewVecDense(n, s.table.project(covariate(f, mass)))) != nil {
		return nil
	}
	return a.RawVector().Data
}

// bump is a density of the catalogue.
type bump struct {
	a, fitted []float64
	// place holds the mean and the standard deviation of each coordinate. The
	// distance between two places is at most that of optimal transport.
	place []float64
}

// guess returns the path, straight between the observations, through the bumps
// that best trade the misfit against the action.
func (r *run) guess(ctx context.Context, b *basis, line timeline) (path, error) {
	m, err := r.even(150, 14)
	if err != nil {
		return path{}, err
	}
	frames := resting(b, newTimeline(r.Time.Outputs, 1), make([]float64, b.size()))
	s, err := r.newSensors(ctx, m, frames, level{space: 1, accuracy: 0.03})
	if err != nil {
		return path{}, err
	}
	centres, widths := r.catalogue()
	bumps := make([]bump, len(widths))
	par.For(len(bumps), 4, func(_, lo, hi int) {
		for i := lo; i < hi && ctx.Err() == nil; i++ {
			bumps[i] = s.bump(centres[i], widths[i])
		}
	})
	if bumps = slices.DeleteFunc(bumps, func(b bump) bool { return b.a == nil }); len(bumps) == 0 {
		return path{}, errGap
	}
	for k, chosen := range r.bestTrack(bumps) {
		copy(frames.node(k), bumps[chosen].a)
	}
	return frames.on(line), nil
}

// catalogue returns grids of centres, each spaced by about its bumps' width, or
// by half that where it is affordable.
func (r *run) catalogue() (centres [][]float64, widths []float64) {
	box, dim := r.root.Bounds(), r.Domain.Dim
	counts, spacings := []int{2, 4, 8, 16}, 0.5
	switch {
	case dim == 1 && len(r.Data) <= 30:
		counts, spacings = []int{4, 8, 12, 17, 24, 34, 48, 68, 96, 136, 256}, 2
	case dim == 1:
		counts, spacings = append(counts, 32, 64, 128), 1
	}
	for _, n := range counts {
		for i := range []int{n, n * n}[dim-1] {
			var centre []float64
			for k, index := range []int{i % n, i / n}[:dim] {
				centre = append(centre, box.Min[k]+(box.Max[k]-box.Min[k])*(float64(index)+0.5)/float64(n))
			}
			centres, widths = append(centres, centre), append(widths, spacings*r.width/float64(n))
		}
	}
	return centres, widths
}

// bump returns the log-density nearest to that of a Gaussian, by least squares
// where that has its mass. It is empty if there is none.
func (s *sensors) bump(centre []float64, width float64) bump {
	target, mass := make([]float64, s.x.Len()), make([]float64, s.x.Len())
	for i, offset := range s.table.offset {
		for k, x := range s.x {
			target[i] -= (x[i] - centre[k]) * (x[i] - centre[k]) / (2 * width * width)
		}
		if mass[i], target[i] = target[i]/2, target[i]-offset; !scalar.Finite(offset) {
			mass[i], target[i] = offset, 0
		}
	}
	a := s.nearest(target, s.masses(mass))
	if a == nil {
		return bump{}
	}
	v := s.view(a)
	if !scalar.Finite(floats.Sum(v.fitted)) {
		return bump{}
	}
	return bump{a, v.fitted, placeOf(s.x, v.mass)}
}

func placeOf(x pde.Points, mass []float64) (place []float64) {
	for _, coordinate := range x {
		place = append(place, floats.Dot(coordinate, mass), deviation(coordinate, mass))
	}
	return place
}

// bestTrack returns a bump for each observation, by dynamic programming.
func (r *run) bestTrack(bumps []bump) []int {
	costs, from := make([]float64, len(bumps)), make([][]int, len(r.Data))
	for k, observation := range r.Data {
		before, rate := slices.Clone(costs), 0.0
		if from[k] = make([]int, len(bumps)); k > 0 {
			rate = r.Lambda / 2 / (observation.Time - r.Data[k-1].Time)
		}
		for i, b := range bumps {
			costs[i] = math.Inf(1)
			for j, other := range bumps {
				apart := floats.Distance(b.place, other.place, 2)
				if cost := before[j] + rate*apart*apart; cost < costs[i] {
					costs[i], from[k][i] = cost, j
				}
			}
			for j, d := range observation.Values {
				if w := r.weight(k, j); w > 0 {
					costs[i] += w * (b.fitted[j] - d) * (b.fitted[j] - d) / 2
				}
			}
		}
	}
	track := make([]int, len(r.Data))
	for k, i := len(track)-1, floats.MinIdx(costs); k >= 0; k-- {
		track[k], i = i, from[k][i]
	}
	return track
}
