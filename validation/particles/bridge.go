package particles

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/spatial/r2"
)

// Between the ends of a step a path is a Brownian bridge. It touches a flat edge with the chance
// exp(−2d₀d₁/h), where the ends' distances are in units of the noise across it (Gobet, Stochastic Processes and
// their Applications 87, 2000). Near two edges, or one that bends in space or time, the bridge is halved first.

// sight is what a point of a path sees: σσᵀ, and then the level and the gradient of each edge.
type sight struct {
	at     r2.Vec
	t      float64
	values []float64
}

const perEdge = 3

func (s *sight) level(edge int) float64 { return s.values[entries+perEdge*edge] }

func (s *sight) slope(edge int) r2.Vec {
	return r2.Vec{X: s.values[entries+perEdge*edge+1], Y: s.values[entries+perEdge*edge+2]}
}

// variance returns the rate at which the noise spreads an edge's level.
func (s *sight) variance(edge int) float64 { return symmetricOf(s.values).along(s.slope(edge)) }

func (a *absorber) look(p r2.Vec, t float64) *sight {
	return &sight{p, t, slices.Clone(a.surveyAt.at(p, t))}
}

// between returns the sight at a share of the straight way between two others.
func (a *absorber) between(from, to *sight, share float64) *sight {
	return a.look(r2.Add(from.at, r2.Scale(share, r2.Sub(to.at, from.at))), from.t+share*(to.t-from.t))
}

// cross draws the exit that a bridge meets first, if any, and the time. middle lies halfway along its chord.
func (a *absorber) cross(from, middle, to *sight, depth int) (exit int32, when float64) {
	// A chance of exp(−remote) is none.
	const remote, deepest = 10, 12
	near, bent, h := make([]int, 0, 4), false, to.t-from.t
	for edge := range a.edges {
		g0, g1 := from.level(edge), to.level(edge)
		sag, reach := math.Abs(middle.level(edge)-(g0+g1)/2), h*max(from.variance(edge), to.variance(edge))
		if g0*g1 <= 0 || 2*positive(math.Abs(g0)-2*sag)*positive(math.Abs(g1)-2*sag) <= remote*reach && sag >= 0 {
			near, bent = append(near, edge), bent || a.bends(edge, from, middle, to, reach)
		}
	}
	if (bent || len(near) > 1) && depth < deepest {
		noise := r2.Scale(math.Sqrt(h)/2, r2.Vec{X: a.rng.NormFloat64(), Y: a.rng.NormFloat64()})
		half := a.look(r2.Add(middle.at, symmetricOf(middle.values).root().times(noise)), middle.t)
		if exit, when = a.cross(from, a.between(from, half, 0.5), half, depth+1); exit != NoExit {
			return exit, when
		}
		return a.cross(half, a.between(half, to, 0.5), to, depth+1)
	}
	for _, edge := range near {
		if exit, when = a.touch(edge, from, to); exit != NoExit {
			return exit, when
		}
	}
	return NoExit, 0
}

// bends reports whether an edge is too far from flat for a bridge, in which the noise spreads its level
// by the variance reach. Short chords are no excuse: the chance errs one way for those, and the other for long ones.
func (a *absorber) bends(edge int, from, middle, to *sight, reach float64) bool {
	// The noise may turn the edge's normal by so many times the share by which it may sag.
	const turning = 6
	chord, s0, s1 := r2.Sub(to.at, from.at), from.slope(edge), to.slope(edge)
	rise, sag := to.level(edge)-from.level(edge), middle.level(edge)-(from.level(edge)+to.level(edge))/2
	inTime := sag + r2.Dot(r2.Sub(s1, s0), chord)/8
	curvature := ratio(r2.Cross(s0, s1), r2.Cross(s0, chord)*r2.Norm(s1))
	tangent, allowed := r2.Unit(r2.Vec{X: -s0.Y, Y: s0.X}), a.sagging*a.sagging
	return inTime*inTime > allowed*(reach+rise*rise) || sag*sag > reach+allowed*rise*rise ||
		curvature*curvature*symmetricOf(from.values).along(tangent)*(to.t-from.t) > turning*turning*allowed
}

// touch draws whether a bridge meets a flat edge. If so it returns the exit that lies there, if any, and the time.
func (a *absorber) touch(edge int, from, to *sight) (exit int32, when float64) {
	// Noise that falls to the share vanishing of itself at an edge does not cross it.
	const vanishing, hair = 0.05, 1e-6
	g0, g1, h := from.level(edge), to.level(edge), to.t-from.t
	s0, s1, luck := math.Sqrt(from.variance(edge)), math.Sqrt(to.variance(edge)), a.rng.ExpFloat64()
	if g0*g1 > luck*h*max(s0*s0, s1*s1) {
		return NoExit, 0
	}
	share := ratio(math.Abs(g0), math.Abs(g0)+math.Abs(g1))
	foot := a.descend(edge, a.between(from, to, share))
	length := hair*(r2.Norm(r2.Sub(foot.at, from.at))+r2.Norm(r2.Sub(foot.at, to.at))) + 1e-14*r2.Norm(foot.at)
	var back r2.Vec
	if slope := foot.slope(edge); slope != back {
		back = r2.Scale(math.Copysign(length, g0), r2.Unit(slope))
	}
	// The mean of the noise at an end and at the edge gives the distance to second order.
	noise := math.Sqrt(a.look(r2.Add(foot.at, back), foot.t).variance(edge))
	d0, d1 := 2*math.Abs(g0)/(s0+noise), 2*math.Abs(g1)/(s1+noise)
	crosses := noise > vanishing*s0
	if g0*g1 > 0 && !(crosses && 2*d0*d1/h < luck) {
		return NoExit, 0
	}
	if crosses && d0*d1 > 0 {
		share = a.passage(d0, d1, h)
	}
	// The path may have come from behind a wall, so either side may be the exit.
	return max(a.exitAt(r2.Sub(foot.at, back), foot.t, length), a.exitAt(r2.Add(foot.at, back), foot.t, length)), from.t + share*h
}

// descend returns the point of an edge near a sight, by Newton's method.
func (a *absorber) descend(edge int, s *sight) *sight {
	const mostSteps, enough = 8, 1e-8
	for k, first := 0, math.Abs(s.level(edge)); k < mostSteps && math.Abs(s.level(edge)) > enough*first && s.slope(edge) != (r2.Vec{}); k++ {
		s = a.look(r2.Sub(s.at, r2.Scale(s.level(edge)/r2.Norm2(s.slope(edge)), s.slope(edge))), s.t)
	}
	return s
}

// passage draws the share of its time h after which a bridge first touches an edge, given the distances
// of its ends. The time before over the time after has an inverse Gaussian law.
func (a *absorber) passage(d0, d1, h float64) float64 {
	normal := a.rng.NormFloat64()
	w := normal * normal * h / (2 * d0 * d1)
	q := 1 + w + math.Sqrt(w*(w+2))
	if a.rng.Float64()*(1+q) < 1 {
		q = 1 / q
	}
	return d0 / (d0 + d1*q)
}

// exitAt returns the exit that holds p or, if p is well behind a wall, its mirror image.
func (a *absorber) exitAt(p r2.Vec, t, hair float64) int32 {
	if a.wall.Behind(p, 2*hair) {
		foot, _ := a.wall.Nearest(p)
		p = r2.Sub(r2.Scale(2, foot), p)
	}
	return int32(slices.IndexFunc(a.setsAt.at(p, t), func(set float64) bool { return set > 0 }))
}
