package galerkin

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// The density is zero on a side of an exit that diffusion crosses. What has left there is the residual of the
// weak form for the basis functions on that side, which is right to twice the order of the flux (Douglas, Dupont
// and Wheeler, RAIRO 8, 1974). Any other side of an exit lets out what the drift carries there, and nothing in.

// Open is the label of a side at which a mesh ends, but its domain does not. That of exit k is k + 1.
const Open = -1

// exits is where mass leaves a system.
type exits struct {
	count int
	// shares holds, for each unknown that is zero, how its row is shared among the exits. Where two
	// meet that is by the lengths of their sides, which is exact for a flux that is a polynomial.
	shares [][]float64
	// rim is the sides that only the drift crosses, with the exit of each, and outflow the weights of the flux.
	rim     *fem.Rim
	ofSide  []int
	outflow []float64
	// inside holds a point just within the cell for each of the rim's, since a coefficient may have no value on a wall.
	inside pde.Points
}

// hair is the share of the way to the middle of its cell by which a point of a side is moved.
const hair = 1e-9

// findExits sorts the labelled sides by whether diffusion crosses them at time t, when the mesh lies as it is.
func (s *system) findExits(t float64) {
	const negligible = 1e-6
	m, fixed := s.Space.Mesh, map[int32]int{}
	sides := slices.DeleteFunc(m.Sides(), func(side mesh.Side) bool { return side.Label <= 0 })
	all, carrying := s.Space.Rim(sides), []mesh.Side{}
	at, middles := s.towardMiddles(all, sides, hair), s.towardMiddles(all, sides, 1)
	near, far := newField(at.Len()), newField(at.Len())
	s.sample(near, at, t, func(int) {})
	s.sample(far, middles, t, func(int) {})
	for k, side := range sides {
		crosses := false
		for i := k * all.PerSide; i < (k+1)*all.PerSide; i++ {
			x, y := all.Normal[0][i], float64(m.Dim-1)*all.Normal[m.Dim-1][i]
			across := near.diffusion[0][i]*x*x + 2*near.diffusion[1][i]*x*y + near.diffusion[2][i]*y*y
			crosses = crosses || across > negligible*(far.diffusion[0][i]*x*x+far.diffusion[2][i]*y*y)
		}
		if !crosses {
			carrying, s.ofSide = append(carrying, side), append(s.ofSide, int(side.Label-1))
			continue
		}
		for _, unknown := range all.Unknowns(k) {
			if _, known := fixed[unknown]; !known {
				fixed[unknown], s.factors.Fixed, s.shares = len(s.shares), append(s.factors.Fixed, unknown), append(s.shares, make([]float64, s.count))
			}
			_, normal := m.Along(side, 0.5)
			s.shares[fixed[unknown]][side.Label-1] += math.Hypot(normal[0], normal[1])
		}
	}
	for _, shares := range s.shares {
		floats.Scale(1/floats.Sum(shares), shares)
	}
	if len(carrying) > 0 {
		s.rim = s.Space.Rim(carrying)
		s.inside = s.towardMiddles(s.rim, carrying, hair)
		s.outflow, s.factors.Rim, s.factors.RimMass = make([]float64, s.inside.Len()), s.rim, make([]float64, s.inside.Len())
	}
}

// towardMiddles returns a rim's points, moved a share of the way to the middles of their cells.
func (s *system) towardMiddles(rim *fem.Rim, sides []mesh.Side, share float64) pde.Points {
	x := pde.NewPoints(len(rim.X), len(sides)*rim.PerSide)
	for k := range x {
		for i, at := range rim.X[k] {
			x[k][i] = at + share*(s.Space.Mesh.Centroid(sides[i/rim.PerSide].Cell)[k]-at)
		}
	}
	return x
}

// setOutflow finds how fast the drift crosses the rim, in a frame.
func (s *system) setOutflow(t float64, place, rate affine) {
	f, at := newField(len(s.outflow)), pde.NewPoints(len(s.inside), len(s.outflow))
	place.apply(at, s.inside)
	s.sample(f, at, t, func(int) {})
	f.pullBack(s.inside, place.inverse(), rate)
	for i := range s.outflow {
		speed := 0.0
		for k, normal := range s.rim.Normal {
			speed += f.drift[k][i] * normal[i]
		}
		s.outflow[i] = max(0, speed)
	}
}

// carryOut adds a multiple of the flux through the rim to each exit's part of left, and takes it from any load.
func (s *system) carryOut(left, load, u []float64, factor float64) {
	if s.rim == nil {
		return
	}
	flux := s.rim.Values(u)
	floats.Mul(flux, s.outflow)
	for k, exit := range s.ofSide {
		left[exit] += factor * floats.Sum(flux[k*s.rim.PerSide:][:s.rim.PerSide])
	}
	if load != nil {
		s.rim.Add(load, -factor, flux)
	}
}

// fold moves the rows of a load that belong to the exits into left.
func (s *system) fold(left, load []float64) {
	for k, unknown := range s.factors.Fixed {
		floats.AddScaled(left, load[unknown], s.shares[k])
		load[unknown] = 0
	}
}

// react adds to left what the exits' rows kept in the latest solve.
func (s *system) react(left []float64) {
	for k, reaction := range s.factors.Reactions {
		floats.AddScaled(left, reaction, s.shares[k])
	}
}

// exitedBy returns what has left by each exit since a load, for an autonomous system that has come to u, with the given integral over time.
func (s *system) exitedBy(load, u, integral []float64, t float64) []float64 {
	left, balance := make([]float64, s.count), s.Space.NewVector()
	s.gain(balance, left, integral, t)
	s.Mass(s.load, nil, u)
	floats.Add(balance, load)
	floats.Sub(balance, s.load)
	s.fold(left, balance)
	return left
}

// exitRates returns the flux into each exit.
func (s *system) exitRates(u []float64, t float64) []float64 {
	n := len(u)
	rates := make([]float64, n+s.count)
	s.Rate(rates, append(floats.MulTo(make([]float64, n), u, s.volumes), rates[n:]...), t)
	return rates[n:]
}

// OpenError says that the mass has come to a side that is labelled [Open].
type OpenError struct{ At [2]float64 }

func (*OpenError) Error() string { return "the density has reached the end of its region" }

// holdsExits reports whether the mass in a slab reaches every exit, so that none takes what leaks past the cut.
func (r *run) holdsExits(s *slab) bool {
	reached := map[int32]bool{}
	for _, side := range s.mesh.Sides() {
		if side.Label > 0 && (s.levels == nil || s.levels[side.Cell] > spill*r.Vacuum) {
			reached[side.Label] = true
		}
	}
	return len(reached) == r.Exits
}

// survive returns the mass of a snapshot and its bias, given the mass at an earlier time and all that has felt the cut.
// What is cut off may outlive the rest, but only until diffusion would have mixed them.
func (r *run) survive(y *system, s *slab, shot *snapshot, since, before, cut float64) (mass, bias float64) {
	if r.Exits == 0 {
		return before, 0
	}
	y.Mass(y.load, nil, shot.u)
	mass, box := math.Abs(sum(y.load)), s.mesh.Bounds()
	if r.felt = max(r.felt, shot.cut); shot.time > since {
		r.hazard = max(r.hazard, math.Log(before/mass)/(shot.time-since))
	}
	mixing := math.Pow(floats.Distance(box.Min[:], box.Max[:], 2), 2) / (r.Diffusivity + 1e-300)
	return mass, min(cut/mass, r.felt*math.Exp(min(700, r.hazard*mixing)), 1)
}

// extinct reports whether the survivors are too few to follow, or negligible and so noisy that a share of their mass is negative.
func (r *run) extinct() bool {
	const fewest, noisy = 1e-30, 1.01
	if r.Exits == 0 || r.state == nil || r.mass > r.InTime/100 {
		return false
	}
	s := r.state.Sample()
	return r.mass < fewest || floats.Norm(floats.MulTo(s.Density, s.Density, s.W), 1) > noisy*r.mass
}

// outlive repeats the last state of a run that is extinct in the frames that are left, with an error of its own size.
func (r *run) outlive() {
	for _, t := range r.Frames[len(r.frames):] {
		last := *r.state
		last.Time, last.Cut, last.Bias, last.Rates = t, max(last.Cut, math.Abs(r.mass)), 1, make([]float64, r.Exits)
		r.frames = append(r.frames, &last)
	}
}
