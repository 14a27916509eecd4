package galerkin

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
)

const (
	// The next mesh looks as far ahead as it can with growth times the cells that the present needs.
	growth = 2.5
	// It is then solved for reach times as long as it has looked ahead.
	reach = 3
	// After a slab that served to its end, the next is longer times as long. After any other, the
	// look ahead counts as at least kept times what has served.
	longer, kept = 4, 2
	// A solution with this excess is far from resolved, or has blown up, and shows nothing.
	hopeless = 100
)

// lead makes the slabs, and passes on each that is done. span is how long the first should be, or zero at the start.
func (r *run) lead(s *slab, span float64, done chan<- slab) error {
	// A mesh is remade at most so often in a row without any progress, and when it has wasteful times the cells that it needs.
	const mostStalls, wasteful = 16, 2.5
	for tries := 0; len(r.frames) < len(r.Frames); tries++ {
		if tries == mostSlabs {
			return r.stopped(s.from, evolve.ErrBudget)
		}
		y, load, err := r.enter(s)
		if err != nil {
			return err
		}
		if r.MeanField != nil && r.Step == 0 {
			y.vetted = &r.vetted
		}
		if err := r.choose(s, y, load, &span); err != nil {
			return err
		}
		if y.motion, y.time = s.motion, math.NaN(); !r.Fixed {
			s.span = min(span, s.to-s.from)
			y.span = s.span
		}
		shots, good, err := r.advance(y, load, s, !r.Fixed)
		if err != nil {
			return r.stopped(s.from, err)
		}
		settled := false
		for r.Settled != nil && good > 0 && r.Settled(r.stateOf(y, shots[good-1])) {
			if settled = true; good == 1 || !r.Settled(r.stateOf(y, shots[good-2])) {
				break
			}
			good--
		}
		tried := s.to - s.from
		if s.to, r.stalls = s.from, r.stalls+1; good > 0 {
			s.to, r.stalls = shots[good-1].time, 0
			if r.keep(y, s, shots[:good]); !r.Fixed {
				r.contrast = r.Faintness * contrastOf(s.mesh, shots[good-1].tails)
			}
			for _, shot := range shots[:good] {
				if !r.byExponential(s) && shot.time > s.from {
					s.steps = append(s.steps, shot.time)
				}
			}
			s.outlines = map[float64][]float64{}
			for k := 0; k < good && r.MeanField != nil; k++ {
				s.outlines[shots[k].time] = outline(y.Space, shots[k].u)
			}
			s.contrast = r.contrast
			if err = r.inspect(y, shots[:good]); !pde.IsRefusal(err) {
				done <- *s
			}
			if err != nil {
				return err
			}
			r.Tell((s.to - r.Start.Time) / (r.Frames[len(r.Frames)-1] - r.Start.Time))
		}
		if settled || len(r.frames) == len(r.Frames) || r.extinct() {
			return nil
		}
		if r.stalls > mostStalls {
			return r.stopped(s.from, errors.New("no mesh could follow the density"))
		}
		if r.Fixed {
			place, _ := s.motion.at(s.to)
			s, span = &slab{from: s.to, mesh: place.of(s.mesh)}, tried*[]float64{0.125, 8}[min(1, good)]
			continue
		}
		n, ahead := r.lookAhead(y, shots[max(0, good-1):], good > 0)
		place, _ := s.motion.at(s.to)
		live := 0.0
		for _, level := range s.levels {
			live += min(1, math.Floor(level/r.Vacuum))
		}
		fresh := good < len(shots) || wasteful*n.cells() < live
		switch {
		case good == len(shots):
			span = longer * (s.to - s.from)
		case good == 0 && shots[0].excess > max(1, shots[len(shots)-1].excess) && len(shots) > 1:
			span = tried // what the mesh misses dies away
		case good == 0:
			span = min(reach*(ahead-s.to), tried/2)
		default:
			span = reach * max(ahead-s.to, kept*(s.to-s.from))
		}
		if !fresh {
			s = &slab{from: s.to, mesh: place.of(s.mesh), whole: place.of(s.whole), kept: s.kept, levels: s.levels, atCut: s.atCut}
		} else if s, err = r.remesh(s, n, y.Space, place, s.to); err != nil {
			return err
		}
	}
	return nil
}

// inspect returns any reason to end the run after the good snapshots of a slab.
func (r *run) inspect(y *system, good []*snapshot) error {
	// A peak that has grown so many times, ever faster, is taken to go on.
	const conclusive = 300
	if r.Refresh != nil {
		if err := r.Refresh(r.state); err != nil {
			return err
		}
	}
	if r.Logarithmic {
		if level, at := spilled(y.Space, r.state.U.Values); level > spill*r.Vacuum {
			return &OpenError{at}
		}
	}
	for k := 0; k < len(good) && r.MeanField != nil; k++ {
		place, _ := y.motion.at(good[k].time)
		r.summits = append(r.summits, summit{good[k].time, floats.Max(good[k].u) / place.det()})
	}
	// Nothing need stop a collapse under a kernel that attracts without bound.
	if err := r.collapse(conclusive); err != nil && math.IsInf(r.MeanField.Core(y.closure.Values, r.state.Time), -1) {
		return err
	} else if r.Inspect != nil {
		return r.Inspect(r.state)
	}
	return nil
}

// lookAhead returns the needs of the first few snapshots, and the time of the last of those. At
// least one must be ahead of the present, which is the first if it is known.
func (r *run) lookAhead(y *system, shots []*snapshot, present bool) (n *needs, until float64) {
	n = r.newNeeds(y.Space)
	least, now := 1, 0.0
	if present {
		least = 2
	}
	if !present && shots[0].start != nil {
		n.add(shots[0].start)
	}
	for k, shot := range shots {
		if k >= least && (!(shot.excess < hopeless) || n.cells() > growth*now) {
			break
		}
		if n.add(shot); k == 0 {
			now = n.cells()
		}
		until = shot.time
	}
	return n, until
}
