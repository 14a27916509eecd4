package region

import (
	"math"
	"slices"

	"github.com/fempde/fempde/pde"
)

// A narrow bump, dip or window can lie between all of a cell's samples, and it
// need not be a mode. The functions that it is made from are not narrow, and
// show where it is.

// landmark is the highest point of a bump's exponent, or of a seam or its negative.
type landmark struct {
	at   point
	peak float64
	// source evaluates the function anywhere.
	source *Survey
	// sign is that of the function among the density's seams, and 0 for a bump.
	sign float64
	seam int
}

const (
	// maxBumpVariation lets a cell reach 20 standard deviations from the centre of
	// a Gaussian bump, which its quadrature then sees at several points.
	maxBumpVariation = 200
	// bumpDepth is how far below its peak a bump counts as present.
	bumpDepth = 3
)

// alone returns a survey of f on the whole space, at the density's time.
func (s *Survey) alone(f pde.Func) *Survey {
	return &Survey{ground: &Ground{Dim: s.ground.Dim}, density: Density{Log: f, Time: s.density.Time}}
}

// summit climbs a survey's function to the given accuracy. One that rises for
// ever, or levels off far out, has none.
func (s *Survey) summit(accuracy float64) (top Mode, ok bool) {
	// With a round first step, two points could tie on either side of a round summit.
	top = s.climb(Mode{Width: 1000 * math.Phi}, accuracy)
	return top, distance(top.At, point{}) < 1e12 && !math.IsInf(top.Peak, -1)
}

// findLandmarks sets the landmarks, and returns the places that they and the
// beacons mark in the domain.
func (s *Survey) findLandmarks() (starts []Mode) {
	mark := func(top Mode) {
		if s.ground.Contains(top.At[0], top.At[1]) {
			starts = append(starts, top)
		}
	}
	for i, f := range slices.Concat(s.density.Bumps, s.density.Beacons) {
		source := s.alone(f)
		top, ok := source.summit(modeAccuracy)
		if !ok {
			continue
		}
		// At a pole the climb shrinks to round-off, and no cell would be small enough.
		if mark(top); i < len(s.density.Bumps) && top.Width > 1e-13*distance(top.At, point{})+1e-25 {
			s.landmarks = append(s.landmarks, landmark{at: top.At, peak: top.Peak, source: source})
		}
	}
	for i, seam := range s.seams() {
		for _, sign := range []float64{1, -1} {
			source := s.alone(func(out []float64, x pde.Points, t float64) {
				seam(out, x, t)
				for i := range out {
					out[i] *= sign
				}
			})
			// A seam has no natural unit, so it is climbed as far as the steps go.
			if top, ok := source.summit(0); ok && top.Peak > 0 {
				s.landmarks = append(s.landmarks, landmark{at: top.At, peak: top.Peak, source: source, sign: sign, seam: i})
			}
		}
	}
	return starts
}

// checkLandmarks makes rough those of the cells that hold a landmark which their
// samples do not show, and those that are too large for a bump that they meet.
func (r *Region) checkLandmarks(cells []int32, points []point) {
	l := lattices[r.whole.Dim]()
	n, strains := len(l.points), make([]float64, len(cells))
	for _, mark := range r.survey.landmarks {
		values := mark.source.raw(points)
		for k, c := range cells {
			own := values[k*n:][:n]
			_, holds := r.reference(int(c))(mark.at)
			if mark.sign != 0 {
				// An island of this sign may be a strip, which passes between the samples of many cells.
				top := slices.Max(own)
				spacing := (top - slices.Min(own)) / latticeDegree
				r.cells[c].rough = r.cells[c].rough || mark.peak < spacing/2 && (holds || top+spacing > 0)
				continue
			}
			bottom, top, bound := l.bounds(own)
			if holds && top < mark.peak-bumpDepth/2.0 {
				r.cells[c].rough = true
			}
			if bound > mark.peak-bumpDepth {
				strains[k] = max(strains[k], bound-bottom)
			}
		}
	}
	for k, c := range cells {
		if cell := &r.cells[c]; cell.strain.falling(strains[k]) && strains[k] > maxBumpVariation {
			cell.rough = true
		}
	}
}
