package galerkin

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

// Stationary finds the stationary density of any autonomous equation that is linear but for a mean field, and its slowest
// modes, from the matrices of an implicit step. The mesh is made for all of them as it is for a slab's snapshots.
type Stationary struct {
	*run
	slab *slab
	// Time is that at which the approach has settled.
	Time float64
	// shift is about the size of the eigenvalues that are wanted.
	shift float64
}

// ErrRestless is the error of a density that does not settle.
var ErrRestless = errors.New("the density does not settle")

// Approach evolves a start on meshes that stand still, for ever longer from a first time on, until it changes by less than an L¹
// distance. That finds where the mass lies and, in a mean field, which state the start leads to.
func Approach(ctx context.Context, p Problem, distance, first float64) (*Stationary, error) {
	const longer, mostRuns, farthest = 3, 30, 100
	p.Still, p.Frames = true, []float64{p.Start.Time + first}
	inspect, box := p.Inspect, p.Start.Box
	p.Inspect = func(state *State) error {
		if state.spread() > farthest*floats.Distance(box.Min[:], box.Max[:], 2) {
			return ErrRestless
		} else if inspect != nil {
			return inspect(state)
		}
		return nil
	}
	r := &run{Problem: &p, ctx: ctx, degree: p.Degrees[0], inTime: p.InTime, vacuum: p.Vacuum, mass: 1}
	next, err := r.begin()
	for k, span := 0, 0.0; k < mostRuns && err == nil; k++ {
		before, slabs := r.state, make(chan slab, mostSlabs)
		err = r.lead(next, span, slabs)
		close(slabs)
		for done := range slabs {
			next = &slab{from: done.to, mesh: done.mesh, whole: done.whole, kept: done.kept, levels: done.levels, atCut: done.atCut}
		}
		if err == nil && (r.extinct() || before != nil && r.state.distance(before) < distance) {
			r.Smallest = 0
			return &Stationary{r, next, r.state.Time, longer / r.state.Time}, nil
		}
		span, r.frames, p.Frames = p.Frames[0], nil, []float64{longer * p.Frames[0]}
	}
	return nil, cmp.Or(err, ErrRestless)
}

// spread returns the median distance of a state's mass from its mean.
func (s *State) spread() float64 {
	at := s.Sample()
	masses, distances := floats.MulTo(at.Density, at.Density, at.W), make([]float64, len(at.W))
	simd.OpAbs.Apply(masses, masses, nil, nil)
	for _, x := range at.X {
		mean := stat.Mean(x, masses)
		for i := range distances {
			distances[i] = math.Hypot(distances[i], x[i]-mean)
		}
	}
	stat.SortWeighted(distances, masses)
	return stat.Quantile(0.5, stat.Empirical, distances, masses)
}

// distance returns that in L¹ between the shapes of two states.
func (s *State) distance(other *State) (distance float64) {
	own, theirs := s.Sample(), other.Sample()
	density, mass, otherMass := make([]float64, len(own.W)), floats.Dot(own.W, own.Density), floats.Dot(theirs.W, theirs.Density)
	other.Density(density, own.X, 0)
	for i, w := range own.W {
		distance += w * math.Abs(own.Density[i]/mass-density[i]/otherMass)
	}
	return distance + math.Abs(1-floats.Dot(own.W, density)/otherMass)
}

// Solve adapts the mesh to an accuracy and a vacuum, as those of a [Problem], and returns the spectrum of each degree on it.
func (s *Stationary) Solve(count int, accuracy, vacuum, tolerance float64) (spectra []*Spectrum, err error) {
	// A mode's tail counts as at most heavier times the density's, or its noise would draw the mesh out without end.
	const patience, mostRounds, heavier = 6, 14, 1e3
	own := 2
	if s.MeanField != nil {
		own = 1
	}
	// The present mesh keeps the vacuum that it was made for.
	s.Accuracy, s.Vacuum, s.vacuum, s.inTime, s.InTime = accuracy, vacuum, s.Vacuum, tolerance/30, tolerance/30
	for round := 0; ; round++ {
		y, spectrum, shapes, err := s.solveBy(s.Degrees[0], count, tolerance)
		if err != nil || s.Fixed {
			return []*Spectrum{spectrum}, err
		}
		s.state, s.stalls = spectrum.Density, max(0, round-patience)
		s.contrast = s.Faintness * contrastOf(s.slab.mesh, y.Space.Tails(shapes[0]))
		n, excess := s.newNeeds(y.Space), 0.0
		var bounds []float64
		for k, shape := range shapes {
			shot := s.assess(y, &snapshot{time: s.Time, u: shape}, 1)
			if k == 0 {
				bounds = slices.Clone(shot.levels)
			}
			for c, level := range shot.levels {
				if k < own {
					bounds[c], excess = max(bounds[c], level), max(excess, shot.excess)
				} else if shot.levels[c] = min(level, heavier*bounds[c]); shot.levels[c] > vacuum {
					excess = max(excess, math.Sqrt(shot.errors[c][0]+shot.errors[c][2]), shot.strains[c].share*shot.levels[c]/(spill*vacuum))
				}
			}
			for i, value := range shape {
				shape[i] = math.Abs(value) // so that their sum shows where any has mass
			}
			n.add(shot)
		}
		if excess <= 1 && round > 0 {
			s.vacuum /= tighterVacuum
			_, finer, _, err := s.solveBy(s.Degrees[1], count, tolerance/tighterSteps)
			return []*Spectrum{spectrum, finer}, err
		} else if round == mostRounds || math.IsNaN(excess) {
			return nil, &pde.ToleranceError{Limit: "the stationary density or its slowest modes keep changing with the mesh, as they do where there is no spectral gap"}
		}
		s.vacuum = vacuum
		if s.slab, err = s.remesh(s.slab, n, y.Space, identity, 0); err != nil {
			return nil, err
		}
	}
}

// solveBy returns the spectrum of one degree, and the nodal values of the functions that the mesh must resolve. The first is
// the density. In a linear equation the second is the time that the start spends at each place: however little a well
// holds in the end, the escape from it is a mode.
func (s *Stationary) solveBy(degree, count int, tolerance float64) (y *system, spectrum *Spectrum, shapes [][]float64, err error) {
	// An artificial diffusion that is made for a slab this many times as long as a mode lasts cures all that would disturb it.
	// The vacuum absorbs so many times faster than the modes decay.
	const lasting, absorbing = 100, 300
	if s.degree, s.mass = degree, 1; !s.Fixed {
		s.slab.span = lasting / s.shift
	}
	y, load, err := s.enter(s.slab)
	if err != nil {
		return nil, nil, nil, err
	} else if _, pieces := s.slab.mesh.Components(); pieces > 1 && y.count == 0 {
		return nil, nil, nil, ErrPieces
	}
	spectrum, y.sponge = &Spectrum{Order: y.Order()}, absorbing*s.shift
	var density []float64
	var modes []solvers.Mode
	if y.closure != nil {
		density, modes, spectrum.Errors, err = y.selfConsistent(load, s.shift, count, tolerance)
	} else if err = y.factor(nil, 0, 1/s.shift); err == nil {
		// The slowest mode is the density.
		own := 1 - min(1, y.count)
		if modes, err = y.pencil(y.shifted(), s.shift).Slowest(s.ctx, max(1, own+count), eigenAccuracy); err == nil {
			density, modes = modes[0].Real, modes[own:]
		}
	}
	if err != nil {
		return nil, nil, nil, err
	}
	doubts := spectrum.Errors
	spectrum.Density, spectrum.Errors = y.stateFrom(density, nil), nil
	shapes = [][]float64{slices.Clone(spectrum.Density.U.Values)}
	for _, strain := range y.strains {
		spectrum.Density.Vacuum = append(spectrum.Density.Vacuum, strain.share)
	}
	largest := 0.0
	for k, mode := range listed(modes, count, tolerance) {
		spectrum.add(y, mode)
		largest, spectrum.Errors[k] = max(largest, cmplx.Abs(mode.Value)), floats.Sum(doubts)/cmplx.Abs(mode.Value)
		for _, part := range spectrum.Modes[k] {
			shapes = append(shapes, slices.Clone(part.Values))
		}
	}
	if y.closure == nil && (count > 0 || y.count > 0) {
		more, err := s.findPassages(y, spectrum, real(modes[0].Value))
		if shapes = slices.Insert(shapes, 1, more...); err != nil {
			return nil, nil, nil, err
		}
	}
	if largest > 0 && degree == s.Degrees[0] {
		s.shift = min(max(largest, s.shift/100), 100*s.shift)
	}
	return y, spectrum, shapes, nil
}

// shifted returns the inverse of M/shift − J, from the factors of M − shift·J.
func (s *system) shifted() solvers.Func {
	return func(u, load []float64) {
		s.solve(u, load)
		floats.Scale(s.shift, u)
	}
}

// findPassages returns the time that the start spends at each place, before it leaves or for as long as the modes last. With exits it sets the passages
// of a spectrum, whose first rate is given. They matter where that time is spent, so it also returns its product with each.
func (s *Stationary) findPassages(y *system, spectrum *Spectrum, rate float64) (shapes [][]float64, err error) {
	// In a step that is so many times longer than the survivors last, the mass matrix is lost.
	const lost = 1e14
	stay, err := s.loadOf(y, nil, 1e-3)
	if err != nil {
		return nil, err
	}
	if y.count > 0 {
		if err := y.factor(nil, 0, lost/math.Abs(rate)); err != nil {
			return nil, err
		}
	}
	y.solve(stay, stay)
	floats.Scale(1/floats.Dot(stay, y.volumes), stay)
	if y.count == 0 {
		return [][]float64{stay}, nil
	}
	if y.backward = true; y.factor(nil, 0, lost/math.Abs(rate)) != nil {
		return nil, ErrPieces
	}
	spectrum.Passages, shapes = y.passages(y.shifted(), y.backwardResidual), [][]float64{stay}
	for k, u := range spectrum.Passages {
		product := floats.MulTo(y.Space.NewVector(), stay, u.Values)
		if k > 0 {
			floats.Add(product, stay) // since a committor may be next to nothing
		}
		shapes = append(shapes, product)
	}
	return shapes, nil
}

// backwardResidual sets load to the backward operator's weak form on the lift of an exit's committor.
func (s *system) backwardResidual(load, lift []float64, exit int) {
	s.Apply(load, lift, func(first int, value []float64, gradient [][]float64) {
		carried := make([]float64, len(value))
		for k, slope := range gradient {
			floats.Add(carried, floats.MulTo(value, slope, s.field.drift[k][first:][:len(value)]))
		}
		clear(value)
		s.flux(s.field, first, value, gradient, 1, &s.viscosity)
		copy(value, carried)
	})
	if s.rim == nil {
		return
	}
	flux := s.rim.Values(lift)
	for i := range flux {
		if s.ofSide[i/s.rim.PerSide] == exit {
			flux[i]--
		}
	}
	s.rim.Add(load, -1, floats.MulTo(flux, flux, s.outflow))
}
