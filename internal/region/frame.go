package region

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// frame is a rotation and a stretch about an origin.
type frame struct {
	origin   point
	cos, sin float64
	scale    point
}

var identity = frame{cos: 1, scale: point{1, 1}}

// rigid reports whether the frame only translates.
func (f frame) rigid() bool { return f.cos == 1 && f.scale == identity.scale }

func (f frame) apply(p point) point {
	u, v := p[0]*f.scale[0], p[1]*f.scale[1]
	return point{f.origin[0] + (f.cos*u - f.sin*v), f.origin[1] + (f.sin*u + f.cos*v)}
}

func (f frame) invert(p point) point {
	x, y := p[0]-f.origin[0], p[1]-f.origin[1]
	return point{(f.cos*x + f.sin*y) / f.scale[0], (f.cos*y - f.sin*x) / f.scale[1]}
}

// place returns m, which is in the frame's coordinates, in true ones.
func (f frame) place(m *mesh.Mesh) *mesh.Mesh {
	if f == identity {
		return m
	}
	return m.Mapped(f.origin, [4]float64{f.cos * f.scale[0], -f.sin * f.scale[1], f.sin * f.scale[0], f.cos * f.scale[1]})
}

func isCircular(arc mesh.Arc) bool {
	_, ok := arc.Curve.(mesh.Circle)
	return ok
}

// coverSpace covers a level set in a domain that is not bounded. It grows a box until the
// set is clear of its open sides. On the whole space it also turns and stretches it to suit the density, so
// that a thin ridge costs no more than a round blob.
func (s *Survey) coverSpace(level float64, b budget) (*Region, error) {
	f, first := identity, s.extent(level, 1.3)
	if !s.ground.walled() { // rounding would move a wall
		f.origin = s.Modes[0].At
	}
	box := mesh.Box{Min: f.invert(first.Min), Max: f.invert(first.Max)}
	for k := range s.ground.Dim {
		if !(box.Max[k] > box.Min[k]) {
			return nil, s.refuse("rounding hides the density's shape around %s: take any large constant out of its logarithm, or rescale the coordinates", audit.Format(f.origin[:s.ground.Dim]))
		}
	}
	var escape point
	for attempt, refits := 0, 0; attempt < 17; attempt++ {
		box = s.ground.fit(box)
		r, err := s.cover(level, s.root(box), f, b)
		if errors.As(err, new(*pde.ToleranceError)) && attempt > refits {
			break
		}
		if err != nil {
			return nil, err
		}
		reach := r.box(f)
		touched := false
		for k := range s.ground.Dim {
			slack := 1e-6 * (box.Max[k] - box.Min[k])
			for side, gap := range []float64{reach.Min[k] - box.Min[k], box.Max[k] - reach.Max[k]} {
				if gap < slack && [2]bool{box.Min[k] > s.ground.bounds.Min[k], box.Max[k] < s.ground.bounds.Max[k]}[side] {
					touched, escape = true, point{}
					escape[k] = []float64{box.Min[k], box.Max[k]}[side]
					escape = f.apply(escape)
				}
			}
		}
		// A stretch would turn the circles that the mesh follows into ellipses, and layers have their own.
		next, better := f, false
		if r.whole.Embedding == nil && !s.ground.walled() && !slices.ContainsFunc(r.whole.Arcs, isCircular) {
			next, better = r.fittedFrame()
		}
		if !touched && (!better || refits == 2) {
			return r, nil
		}
		growth := 3.0
		if !touched {
			growth = 1.3
			refits++
		}
		if better {
			f, reach = next, r.box(next)
		}
		box = enlarged(reach, growth)
	}
	return nil, s.notIntegrable(escape)
}

// fit returns the part of a box that lies in the domain, with the whole of each periodic axis.
func (g *Ground) fit(box mesh.Box) mesh.Box {
	for k, periodic := range g.domain.Periodic {
		if periodic {
			box.Min[k], box.Max[k] = g.bounds.Min[k], g.bounds.Max[k]
		}
	}
	return g.clip(box)
}

// root returns a coarse mesh of box: a grid of nearly square cells.
func (s *Survey) root(box mesh.Box) coarsest {
	if s.ground.Dim == 1 {
		interval := mesh.Interval{Min: box.Min[0], Max: box.Max[0]}
		return coarsest{interval.Grid(5), interval}
	}
	width, height := box.Max[0]-box.Min[0], box.Max[1]-box.Min[1]
	count := func(side float64) int { return int(min(48, math.Round(3*side/min(width, height)))) }
	return coarsest{mesh.Rectangle(box).Grid(count(width), count(height)).Periodic(s.ground.domain.Periods()...), mesh.Rectangle(box)}
}

// fittedFrame returns the frame in which the log-density's gradient is, on
// average, as large in every direction, and whether it differs much from the
// region's own.
func (r *Region) fittedFrame() (f frame, better bool) {
	m := r.Mesh
	if m.Dim == 1 {
		return r.frame, false
	}
	_, h := r.samples(r.kept)
	n := len(h) / len(r.kept)
	var xx, xy, yy float64
	slopes := 0
	for c := range m.NumCells() {
		_, _, j := m.Map(c, 0, 0)
		dr, ds := h[c*n+latticeDegree]-h[c*n], h[c*n+n-1]-h[c*n]
		if !(math.Abs(dr)+math.Abs(ds) < 10*maxVariation) {
			continue
		}
		slopes++
		det := j[0]*j[3] - j[1]*j[2]
		gx, gy := j[3]*dr-j[2]*ds, j[0]*ds-j[1]*dr
		// The far tails count for less, or heavy ones would outweigh the centre.
		w := math.Exp(0.15*min(0, r.Top(c)-r.survey.Top)) / det
		xx, xy, yy = xx+w*gx*gx, xy+w*gx*gy, yy+w*gy*gy
	}
	// A small support may have only a cell or two with mass at every vertex.
	if slopes < 4 {
		return r.frame, false
	}
	// along returns the mean square slope along a unit vector.
	along := func(c, s float64) float64 { return max(c*c*xx+2*c*s*xy+s*s*yy, 1e-15*(xx+yy)) }
	f = r.frame
	f.sin, f.cos = math.Sincos(math.Atan2(2*xy, xx-yy) / 2)
	steep, gentle := along(f.cos, f.sin), along(-f.sin, f.cos)
	f.scale = point{1, math.Sqrt(steep / gentle)}

	// In the old frame, the tensor's trace over twice the root of its determinant
	// is (a + 1/a)/2 for a stretch of a.
	old := r.frame
	trace := along(old.cos, old.sin)*old.scale[0]*old.scale[0] + along(-old.sin, old.cos)*old.scale[1]*old.scale[1]
	return f, trace/(2*old.scale[0]*old.scale[1]*math.Sqrt(steep*gentle)) > 1.3
}

// Extent returns a box that leaves out about exp(−margin) of a density's mass,
// and the survey that found it.
func Extent(ctx context.Context, domain pde.Domain, d Density, margin float64) (mesh.Box, *Survey, error) {
	ground, err := NewGround(domain)
	if err != nil {
		return mesh.Box{}, nil, err
	}
	s, err := ground.Survey(ctx, d)
	if err != nil {
		return mesh.Box{}, nil, err
	}
	r, err := s.Cover(s.Level(margin))
	if err != nil {
		return mesh.Box{}, nil, err
	}
	return r.Box(), s, nil
}
