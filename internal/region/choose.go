package region

import (
	"math"
	"slices"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/pde"
)

// manyCells is the size of a mesh of plain cells from which one of thin cells is tried.
const manyCells = 1200

// CoverBent is [Survey.Cover], but in the plane its cells follow kinks along any curve. They may also
// be thin and bent along ridges and barriers, if that takes far fewer of them.
func (s *Survey) CoverBent(level float64) (*Region, error) { return s.coverBent(level, ample) }

// CoverForPicture is [Survey.CoverBent], but where the density needs too many cells,
// it goes unresolved.
func (s *Survey) CoverForPicture(level float64) (*Region, error) {
	return s.coverBent(level, budget{cells: 12_000, lenient: true})
}

func (s *Survey) coverBent(level float64, last budget) (*Region, error) {
	if s.ground.Dim == 1 {
		return s.coverStraight(level, last)
	}
	// Kinks that nearly coincide need layers from the start.
	few := budget{cells: manyCells, curved: true, layered: len(s.switches) > 0}
	if s.ground.Root != nil {
		few.cells += s.ground.Root.NumCells()
	}
	if r, err := s.coverStraight(level, few); err == nil || pde.IsRefusal(err) && s.ground.walled() {
		return r, err
	}
	last.curved, last.layered = true, true
	if s.ground.walled() {
		return s.coverStraight(level, last)
	}
	ribbons, ridged := s.ribbons(level)
	for most := 8 * manyCells; len(ribbons) > 0 && most < 8*last.cells; most *= 8 {
		var best *Region
		limit := min(most, last.cells)
		for _, b := range ribbons {
			if r, err := s.coverRibbon(b, level, limit); err == nil {
				best, limit = r, r.Size()
			}
		}
		if best != nil && best.straddlesKink() {
			if r, err := s.coverSpace(level, budget{cells: min(most, last.cells), curved: true, layered: true}); err == nil {
				return r, nil
			}
		}
		if best != nil && best.Mesh.NumCells() < manyCells {
			return best, nil
		} else if r, err := s.coverSpace(level, budget{cells: limit, curved: true}); err == nil {
			return r, nil
		} else if best != nil {
			return best, nil
		}
	}
	r, err := s.coverSpace(level, last)
	if err != nil && (len(ribbons) > 0 || ridged && s.density.Log.IsFormula()) && s.ctx.Err() == nil {
		// The slices, or the audit, have shown that the mass comes to an end.
		err = &pde.ToleranceError{Limit: "the density's tails are too thin and long to mesh: change variables to even out its widths"}
	}
	return r, err
}

// ribbons returns those that hold the heart of the density. They run along the axes of the coordinates, along
// the linear forms in its formula or, if none of these will do, along its principal axes. ridged says that the heart has one, even if the tails have not.
func (s *Survey) ribbons(level float64) (ribbons []*ribbon, ridged bool) {
	// Down to coreDepth a Gaussian slice reaches 3.5 widths, and a ribbon may be this far off.
	const coreDepth, farthest = 6, 8
	var heavy []point
	core, err := s.coverSpace(s.Top-coreDepth, budget{cells: 3 * manyCells})
	if err == nil {
		points, h := core.samples(core.kept)
		for i, p := range points {
			if h[i] > core.Level {
				heavy = append(heavy, p)
			}
		}
	}
	var tried []point
	try := func(d point) {
		for _, d := range []point{d, {-d[1], d[0]}} {
			if slices.ContainsFunc(tried, func(e point) bool { return math.Abs(d[0]*e[1]-d[1]*e[0]) < onSeam }) {
				continue
			}
			tried = append(tried, d)
			// The heart alone shows at little cost whether a direction will do.
			axes := frame{origin: s.Modes[0].At, cos: d[0], sin: d[1], scale: identity.scale}
			if b := s.ribbonAlong(axes, s.Top-coreDepth); b == nil || slices.ContainsFunc(heavy, func(p point) bool { return b.widthsOff(p) > farthest }) {
				continue
			}
			ridged = true
			if b := s.ribbonAlong(axes, level); b != nil {
				ribbons = append(ribbons, b)
			}
		}
	}
	for _, d := range audit.Directions(s.density.Time, append([]pde.Func{s.density.Log}, s.density.Others...)...) {
		try(point(d[:2]))
	}
	if len(ribbons) == 0 {
		try(point{1, 0})
	}
	if len(ribbons) == 0 && err == nil {
		sin, cos := math.Sincos(core.principalAngle())
		try(point{cos, sin})
	}
	return ribbons, ridged
}

// widthsOff returns how far a point lies from the spine, in widths of the wider slice beside it.
func (b *ribbon) widthsOff(p point) float64 {
	p = b.axes.invert(p)
	k := slices.IndexFunc(b.slices, func(c slice) bool { return c.u > p[0] })
	if k <= 0 {
		return 0
	}
	from, to := b.slices[k-1], b.slices[k]
	_, v, _, _ := b.chart.Spine[k-1].At((p[0] - from.u) / (to.u - from.u))
	return math.Abs(p[1]-v) / max(from.width, to.width)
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
