package region

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// A formula makes a thin ridge, barrier or front by applying a steep function to a tame one, whose zeros
// are then its guide. The coarsest mesh is cut along the guide, and gets layers of thin cells on both sides.

const (
	// A mesh with layers starts with about layeredCells cells across, so that few have to be
	// halved along a guide. A feature is thin if a polynomial cannot follow it over 1/thinness of one.
	layeredCells, thinness = 6, 40
	// maxGuides bounds the guides, and maxArguments the formulas that are tried as one.
	maxGuides, maxArguments = 6, 48
	// Over a layer, a function is within layerError of a polynomial of degree 5, and the log-density varies by at most layerVariation.
	layerError, layerVariation = 2e-3, 10
	// nearest is the share of an edge at which the search for its first rung starts.
	nearest = 1e-9
)

var layerRule = sync.OnceValue(func() *quad.Rule { return quad.ClenshawCurtis(8) })

// profile is the log-density and the other functions on a path that leaves a guide, in a frame's coordinates.
type profile struct {
	survey *Survey
	frame  frame
	level  float64
	path   func(share float64) [2]float64
	// scales holds what each function's error is relative to.
	scales []float64
}

func (s *Survey) profileOn(path func(float64) [2]float64, f frame, level float64) *profile {
	p := &profile{survey: s, frame: f, level: level, path: path, scales: []float64{1}}
	for _, values := range p.at(doubling(1))[1:] {
		values = append(slices.DeleteFunc(values, scalar.NotFinite), 0)
		p.scales = append(p.scales, slices.Max(values)-slices.Min(values))
	}
	return p
}

// doubling returns shares that double up to the last.
func doubling(last float64) (shares []float64) {
	for share := last; share > nearest; share /= 2 {
		shares = append(shares, share)
	}
	slices.Reverse(shares)
	return shares
}

func (p *profile) points(shares []float64) []point {
	points := make([]point, len(shares))
	for i, share := range shares {
		points[i] = p.path(share)
	}
	return points
}

// at returns each function's values at some shares of the path.
func (p *profile) at(shares []float64) (values [][]float64) {
	x, d := pde.NewPoints(2, len(shares)), &p.survey.density
	for i, q := range p.points(shares) {
		q = p.frame.apply(q)
		x[0][i], x[1][i] = q[0], q[1]
	}
	for _, f := range append([]pde.Func{d.Log}, d.Others...) {
		if f != nil {
			values = append(values, make([]float64, len(shares)))
			f(values[len(values)-1], x, d.Time)
		}
	}
	return values
}

// resolved reports whether one layer may span from one share to another, and whether that is below the level.
func (p *profile) resolved(from, to float64) (resolved, below bool) {
	const inset = 1e-4
	shares := make([]float64, len(layerRule().X))
	for i, x := range layerRule().X {
		shares[i] = from + (to-from)*(inset+(1-2*inset)*x)
	}
	values := p.at(shares)
	if !slices.ContainsFunc(values[0], func(h float64) bool { return audit.Usable(h) > p.level }) {
		return true, true
	}
	for k, scale := range p.scales {
		if !(layerRule().Error(values[k]) <= layerError*scale) {
			return false, false
		}
	}
	return slices.Max(values[0])-slices.Min(values[0]) <= layerVariation, false
}

// reach returns how far, up to most, a layer may go that starts at from and reaches least in any case.
func (p *profile) reach(from, least, most float64) float64 {
	length := least - from
	for _, growth := range []float64{4, 2, math.Sqrt2} {
		for from+length < most {
			if resolved, _ := p.resolved(from, min(from+growth*length, most)); !resolved {
				break
			} else if length *= growth; growth < 4 {
				break
			}
		}
	}
	return min(from+length, most)
}

// first returns how far the first layer may go, up to most. A function that is singular on the guide sets no limit.
func (p *profile) first(most float64) float64 {
	if resolved, _ := p.resolved(0, nearest); !resolved {
		return most
	}
	return p.reach(0, nearest, most)
}

// kinks returns the places before a share of the path at which some functions change sign, in order.
func (p *profile) kinks(switches []*zeros, before float64) (kinks []mesh.Rung) {
	shares := doubling(before)
	for _, z := range switches {
		signs := z.positive(p.points(shares))
		for i := 1; i < len(signs); i++ {
			if signs[i] != signs[i-1] {
				kinks = append(kinks, mesh.Rung{Kink: z, Share: audit.Bisect(shares[i-1], shares[i], func(share float64) bool {
					q := p.path(share)
					return z.At(q[0], q[1]) > 0
				})})
			}
		}
	}
	slices.SortStableFunc(kinks, func(a, b mesh.Rung) int { return cmp.Compare(a.Share, b.Share) })
	return slices.CompactFunc(kinks, func(a, b mesh.Rung) bool { return math.Abs(a.Share-b.Share) < 1e-6*a.Share })
}

// rungs returns the ends of the layers. They are as thick as the functions allow, and stop at the kinks of some switches.
func (p *profile) rungs(switches []*zeros) (rungs []mesh.Rung) {
	// A layer ends between slowest and fastest times as far out as it starts, or emptiest times where there is no
	// mass. Past outermost the edge is left to bisection, and past farthest there is no room for a rung.
	const slowest, fastest, emptiest, outermost, farthest = 1.25, 5, 16, 0.15, 0.7
	kinks := p.kinks(switches, farthest)
	for from := 0.0; from < outermost || len(kinks) > 0; from = rungs[len(rungs)-1].Share {
		next := mesh.Rung{Share: 1}
		if len(kinks) > 0 {
			next = kinks[0]
		}
		var to float64
		if from == 0 {
			to = p.first(next.Share)
		} else if _, below := p.resolved(from, min(emptiest*from, next.Share)); below {
			to = emptiest * from
		} else {
			to = p.reach(from, slowest*from, min(fastest*from, next.Share))
		}
		switch {
		case len(kinks) > 0 && to >= next.Share:
			rungs, kinks = append(rungs, next), kinks[1:]
		case len(kinks) > 0:
			rungs = append(rungs, mesh.Rung{Share: min(to, (from+2*next.Share)/3)})
			if last := rungs[len(rungs)-1].Share; last < to {
				rungs, kinks = append(rungs, next), kinks[1:]
			}
		case to < farthest:
			rungs = append(rungs, mesh.Rung{Share: to})
		default:
			return rungs
		}
	}
	return rungs
}

// guides returns the curves in a box of a frame along which the functions are thin. It also
// parts the switches into those that run beside these curves and the rest.
func (s *Survey) guides(box mesh.Box, f frame, level float64) (guides, beside, apart []*zeros) {
	// A long curve has at least so many points that are far apart.
	const fewest = 3
	for _, function := range s.switches {
		apart = append(apart, s.zerosOf(function, f, box))
	}
	reach, arguments := distance(box.Min, box.Max)/(layeredCells*thinness), s.arguments()
	for _, function := range arguments[:min(len(arguments), maxArguments)] {
		z := s.zerosOf(function, f, box)
		var thin [][2]*profile
		for _, at := range z.spread() {
			normal := z.normal(at, reach)
			var sides [2]*profile
			for k, sign := range []float64{-1, 1} {
				sides[k] = s.profileOn(func(share float64) [2]float64 { return between(at, normal, sign*share) }, f, level)
			}
			known := slices.ContainsFunc(guides, func(guide *zeros) bool { return guide.crosses(sides) })
			if !known && (sides[0].first(1) < 1 || sides[1].first(1) < 1) {
				thin = append(thin, sides)
			}
		}
		if len(thin) < fewest || len(guides) == maxGuides {
			continue
		}
		guides, apart = append(guides, z), slices.DeleteFunc(apart, func(other *zeros) bool {
			along := 2*len(slices.DeleteFunc(slices.Clone(thin), other.crosses)) < len(thin)
			if along {
				beside = append(beside, other)
			}
			return along
		})
	}
	return guides, beside, apart
}

// crosses reports whether the function changes sign on two paths from one point.
func (z *zeros) crosses(sides [2]*profile) bool {
	signs := z.positive(slices.Concat(sides[0].points(doubling(1)), sides[1].points(doubling(1))))
	return slices.Contains(signs, true) && slices.Contains(signs, false)
}

// normal returns the point at a distance from one of the zeros, across them.
func (z *zeros) normal(at point, length float64) point {
	dx, dy := z.At(at[0]+length, at[1])-z.At(at[0]-length, at[1]), z.At(at[0], at[1]+length)-z.At(at[0], at[1]-length)
	return point{at[0] + length*dx/math.Hypot(dx, dy), at[1] + length*dy/math.Hypot(dx, dy)}
}

// spread returns some of the zeros in the box that are far apart, the heaviest mode's neighbours first.
func (z *zeros) spread() (points []point) {
	const rays, radii, most = 7, 12, 24
	heart := z.frame.invert(z.heart)
	var from, to []point
	for i := range radii * rays {
		radius := math.Ldexp(z.size(), i/rays-radii)
		from, to = append(from, z.source.outward(heart, radius/2, i%rays, rays)), append(to, z.source.outward(heart, radius, i%rays, rays))
	}
	all := append(z.crossings(from, to), z.trace(nil)...)
	slices.SortStableFunc(all, func(a, b point) int { return cmp.Compare(distance(a, heart), distance(b, heart)) })
	// On a small closed curve they are as far apart as that allows.
	across := 0.0
	for _, p := range all {
		across = max(across, distance(p, all[0]))
	}
	apart := min(z.size()/(4*layeredCells), max(across/4, z.size()/(layeredCells*thinness*4)))
	for _, p := range all {
		crowded := slices.ContainsFunc(points, func(q point) bool { return distance(p, q) < apart })
		if q := z.frame.apply(p); !crowded && len(points) < most && z.ground.Contains(q[0], q[1]) {
			points = append(points, p)
		}
	}
	return points
}
