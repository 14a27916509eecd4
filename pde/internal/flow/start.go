package flow

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// start is what is known of the initial state before it is meshed.
type start struct {
	box   mesh.Box
	modes []region.Mode
	// top is a typical value of the log-density, taken off before exp.
	top float64
	// logMass is the logarithm of its mass, to within a few units.
	logMass float64
	// faintness is the least share of the mass that counts as all of it: that of a mode which makes an observable.
	// lowest is about the least density, over the peak, of a mode that counts, if that is far below 1.
	faintness, lowest float64
	texture           texture
	// exited holds the share of it that lies in each exit.
	exited []float64
}

// light is the share of the mass below which a mode is faint.
const light = 1e-3

// faintness returns that of a start, given a box that holds its mass. A light mode counts by the
// most that it could add to an observable, anywhere on its way to that box.
func (s *solver) faintness(ctx context.Context, box mesh.Box, survey *region.Survey) float64 {
	least := 1.0
	for _, o := range s.Observables {
		logMean := math.NaN()
		for _, mode := range survey.Modes[1:] {
			share, way := math.Exp(mode.LogMass-survey.LogMass), box
			if share > light {
				continue
			}
			way.Include(mode.At)
			lo, hi := o.Func.Bounds(way.Min[:], way.Max[:], s.Time.Start, s.end())
			size := max(-lo, hi)
			if !scalar.Finite(size) {
				continue
			}
			if math.IsNaN(logMean) {
				made, err := s.space.Expectation(ctx, audit.Density{Log: s.LogInitial, Time: s.Time.Start, Depth: 1}, o)
				if err != nil {
					break
				}
				logMean = made.Log - survey.LogMass
			}
			if worth := share * size / math.Exp(logMean); worth > startShare*s.Target() {
				least = min(least, share/min(worth, 1))
			}
		}
	}
	return least
}

// bulk returns a box about the modes, which leaves out heavy tails.
func (s start) bulk() mesh.Box {
	const widths = 10
	box := emptyBox()
	for _, mode := range s.modes {
		for k, x := range mode.At {
			reach := widths * max(mode.Width, 1e-9*(s.box.Max[k]-s.box.Min[k]))
			box.Min[k], box.Max[k] = min(box.Min[k], max(s.box.Min[k], x-reach)), max(box.Max[k], min(s.box.Max[k], x+reach))
		}
	}
	return box
}

// survey finds the start's mass, and refuses a start that is no density.
func (s *solver) survey(ctx context.Context) error {
	if s.Point != nil {
		return s.surveyPoint()
	}
	box, survey, err := region.Extent(ctx, s.Domain, s.startDensity(), -math.Log(s.tail))
	if err != nil {
		return err
	}
	faintness := s.faintness(ctx, box, survey)
	if faintness < 1 {
		if box, survey, err = region.Extent(ctx, s.Domain, s.startDensity(), -math.Log(s.tail*faintness)); err != nil {
			return err
		}
	}
	s.start = start{box: box, modes: survey.Modes, top: survey.Top, logMass: survey.LogMass, faintness: faintness, lowest: faintness}
	for _, mode := range survey.Modes {
		if height := math.Exp(mode.Peak - survey.Peak()); mode.LogMass > survey.LogMass+math.Log(light) && height > 0 && height < 10*light {
			s.start.lowest = min(s.start.lowest, height)
		}
	}
	s.start.texture = newLattice(s.axesAbout(box, survey.Modes, 0.15), s.ground.Contains).texture(s.initial, s.Time.Start)
	if s.diffusivity = s.diffusivityAt(survey.Typical()); s.Domain.Jump(s.initial, s.Time.Start) > s.tail {
		s.start.texture = broken
	}
	return nil
}

func (f *Flow) startDensity() region.Density {
	return region.Density{Key: f.key("log_initial"), Log: f.LogInitial, Time: f.Time.Start}
}

func (s *solver) surveyPoint() error {
	key, first := s.key("initial"), s.frames[0]
	switch {
	case len(s.Point) != s.Domain.Dim:
		return pde.Refuse(key, "the point has %d coordinates, but the domain has %d", len(s.Point), s.Domain.Dim)
	case slices.ContainsFunc(s.Point, scalar.NotFinite):
		return pde.Refuse(key, "%v is not a finite point", s.Point)
	case !s.ground.Contains(s.Point[0], s.Point[len(s.Point)-1]):
		return pde.Refuse(key, "the point %v is outside the domain: move it inside", s.Point)
	case first <= s.Time.Start:
		return pde.Refuse("time.outputs", "a point has no density at the start, t = %g: the frames must come after it", first)
	}
	// The noise may vanish at the point itself, until the drift has moved it.
	var at [2]float64
	copy(at[:], s.Point)
	if s.diffusivity = s.diffusivityAt(pde.PointsOf(s.Point)); s.diffusivity[1] == 0 {
		floats.AddScaled(at[:], first-s.Time.Start, s.localAt(at, s.Time.Start, 0).drift.RawVector().Data)
		s.diffusivity = s.diffusivityAt(pde.PointsOf(at[:s.Domain.Dim]))
	}
	if !(s.diffusivity[1] > 0) {
		return pde.Refuse(key, "there is no noise to spread the point %v, so it has no density: start from a narrow one", s.Point)
	}
	mode := region.Mode{Width: math.Sqrt(s.diffusivity[1] * (first - s.Time.Start))}
	s.start = start{texture: broken, faintness: 1, lowest: 1}
	for k, x := range s.Point {
		mode.At[k], s.start.box.Min[k], s.start.box.Max[k] = x, x-8*mode.Width, x+8*mode.Width
	}
	s.start.modes = []region.Mode{mode}
	return nil
}

// initial is the start's density, not normalised.
func (s *solver) initial(out []float64, x pde.Points, _ float64) {
	s.LogInitial(out, x, s.Time.Start)
	simd.OpSub.Apply(out, out, []float64{s.start.top}, nil)
	simd.Exp(out, out)
}

// startOn returns the initial masses, which sum to one.
func (s *solver) startOn(ctx context.Context, net *Network, accuracy float64) ([]float64, error) {
	var mass []float64
	switch {
	case s.Point != nil && net.Axes != nil:
		mass = net.depositOnGrid(s.Point)
	case s.Point != nil:
		mass = net.depositOnTriangles(s.Point, s.family.(*nested).cellSize(net, s.Point)/2)
	case s.start.texture != smooth:
		mass = net.project(ctx, s.initial, s.Time.Start, accuracy).load
	default:
		mass = net.NewNodal()
		net.Sample(mass, s.initial, s.Time.Start, 1)
		simd.OpMul.Apply(mass, mass, net.Volume, nil)
	}
	for v, m := range mass {
		if !(m >= 0) { // overflow far from the mass, or round-off in a cell that holds none
			mass[v] = 0
		}
	}
	total := simd.Sum(mass)
	if !(total > 0 && total <= math.MaxFloat64) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, pde.Refuse("mesh", "no node sees the start's mass: use a finer mesh")
	}
	simd.OpDiv.Apply(mass, mass, []float64{total}, nil)
	return mass, nil
}
