package region

import (
	"math"
	"slices"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// manyCells is the size of a straight mesh from which a bent one is tried.
const manyCells = 1200

// CoverBent is [Survey.Cover], but on the plane its cells may be bent along a ridge
// if that takes far fewer of them.
func (s *Survey) CoverBent(level float64) (*Region, error) { return s.coverBent(level, ample) }

// CoverForPicture is [Survey.CoverBent], but where the density needs too many cells,
// it goes unresolved.
func (s *Survey) CoverForPicture(level float64) (*Region, error) {
	return s.coverBent(level, budget{cells: 12_000, lenient: true})
}

func (s *Survey) coverBent(level float64, straight budget) (*Region, error) {
	if s.ground.walled() || s.ground.Dim == 1 {
		return s.coverStraight(level, straight)
	}
	if r, err := s.coverSpace(level, budget{cells: manyCells}); err == nil {
		return r, nil
	}
	bends := s.bends(level)
	// A bent cell costs more, and approximates worse.
	const advantage = 3
	for most := 3 * manyCells; len(bends) > 0 && most < straight.cells/advantage; most *= 8 {
		var best *Region
		limit := most
		for _, b := range bends {
			if r, err := s.coverAlong(b, level, limit); err == nil {
				best, limit = r, r.Size()
			}
		}
		if r, err := s.coverSpace(level, budget{cells: advantage * limit}); err == nil {
			return r, nil
		}
		if best != nil {
			return best, nil
		}
	}
	r, err := s.coverSpace(level, straight)
	if err != nil && len(bends) > 0 && s.ctx.Err() == nil {
		// The slices have shown that the mass comes to an end.
		err = &pde.ToleranceError{Limit: "the density's tails are too thin and long to mesh, as a steep funnel's are: change variables to even out its widths"}
	}
	return r, err
}

// bends returns those that straighten the density along the axes of the coordinates,
// or along its own.
func (s *Survey) bends(level float64) (bends []*bend) {
	// Down to coreDepth a Gaussian slice reaches 3.5 widths, and a bend may be this far off.
	const coreDepth, farthest = 6, 8
	directions := []point{{1, 0}, {0, 1}}
	var heavy []point
	if core, err := s.coverSpace(s.Top-coreDepth, budget{cells: 3 * manyCells}); err == nil {
		if sin, cos := math.Sincos(core.principalAngle()); math.Abs(sin*cos) > 1e-3 {
			directions = []point{{cos, sin}, {-sin, cos}, {1, 0}, {0, 1}}
		}
		points, h := core.samples(core.kept)
		for i, p := range points {
			if h[i] > core.Level {
				heavy = append(heavy, p)
			}
		}
	}
	for _, d := range directions {
		b := s.fitBend(frame{origin: s.Modes[0].At, cos: d[0], sin: d[1], scale: identity.scale}, level)
		if b != nil && !slices.ContainsFunc(heavy, func(p point) bool { return math.Abs(b.invert(p)[1]) > farthest*b.deviation }) {
			bends = append(bends, b)
		}
	}
	return bends
}

// principalAngle returns the angle of a principal axis of the density above the
// region's level. Any line of symmetry is one.
func (r *Region) principalAngle() float64 {
	s := r.survey
	origin := s.Modes[0].At
	moments, err := fem.Integrate(s.ctx, r.Mesh, 5, 1e-3, func(out, x [][]float64) {
		s.density.Log(out[0], x, s.density.Time)
		for i, h := range out[0] {
			u, v, height := x[0][i]-origin[0], x[1][i]-origin[1], min(max(0, audit.Usable(h)-r.Level), 20)
			w := height * height * height
			out[0][i], out[1][i], out[2][i], out[3][i], out[4][i] = w, w*u, w*v, w*u*v, w*(u*u-v*v)
		}
	})
	if err != nil {
		return 0
	}
	mean := func(k int) float64 { return moments[k].Value / moments[0].Value }
	return math.Atan2(2*(mean(3)-mean(1)*mean(2)), mean(4)-mean(1)*mean(1)+mean(2)*mean(2)) / 2
}

// coverAlong covers the density in the coordinates that a bend straightens.
func (s *Survey) coverAlong(b *bend, level float64, most int) (*Region, error) {
	straightened := *s
	straightened.bend, straightened.straight, straightened.density.Log, straightened.switches = b, s, b.pull(s.density.Log), nil
	for _, seam := range s.switches {
		straightened.switches = append(straightened.switches, b.pull(seam))
	}
	straightened.Modes = slices.Clone(s.Modes)
	reach := math.Sqrt(2*(s.Top-level)) * 1.25 * b.deviation
	box := mesh.Box{Min: point{b.centre.from, -reach}, Max: point{b.centre.to, reach}}
	for i, mode := range s.Modes {
		if straightened.Modes[i].At = b.invert(mode.At); mode.Peak > level {
			box.Include(straightened.Modes[i].At)
		}
	}
	return straightened.coverFrom(box, level, budget{cells: most})
}
