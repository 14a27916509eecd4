package validation

import (
	"hash/crc32"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/internal/law"
)

// Samples holds one or more systems of particles, at one or more times.
type Samples struct {
	// Times holds the time of each frame. It is nil for one frame that names none.
	Times []float64
	// Frames holds the points of each frame, one system after another. For a problem
	// with exits, a particle that has taken one is NaN.
	Frames []pde.Points
	// Systems is the number of snapshots or replicas in each frame. Zero means one.
	Systems int
	// Lengths, unless nil, holds the number of points in each system, for chains that differ in it.
	Lengths []int
	// Weights, unless nil, holds each frame's weights, which need not sum to one.
	Weights [][]float64
	// LogJacobian holds, in each frame of a transport, ln det of the flow map's
	// derivative along each path.
	LogJacobian [][]float64
	// Exits, unless nil, holds in each frame the number of the exit that each particle takes, or −1.
	// It counts only where the particle is NaN. ExitTimes, from [Sample], holds when each does, or NaN.
	Exits     [][]float64
	ExitTimes []float64
	// Read says what was taken from each file that the samples were read from.
	Read []problems.Reading

	// maker is that of samples that [Sample] has made, and otherwise zero.
	maker int32
	// rows, unless nil, holds the places of survivors among all the particles.
	rows []int
}

// exactDraws is the maker of draws from a mesh solution.
const exactDraws = -1

// makerOf returns the mark of the built-in method for p.
func makerOf(p *problems.Problem) int32 {
	return int32(crc32.ChecksumIEEE(p.Files()[problems.FileName])>>1) | 1
}

func (s *Samples) systems() int { return max(1, s.Systems) }

// Particles returns the number of particles in each system, or the mean of [Samples.Lengths].
func (s *Samples) Particles() int { return s.Frames[0].Len() / s.systems() }

func (s *Samples) lengths() []int {
	if s.Lengths != nil {
		return s.Lengths
	}
	return slices.Repeat([]int{s.Particles()}, s.systems())
}

func (s *Samples) setLengths(lengths []int) {
	if s.Systems, s.Lengths = len(lengths), lengths; slices.Min(lengths) == slices.Max(lengths) {
		s.Lengths = nil
	}
}

// span holds the first point of a run, and the one after its last.
type span [2]int

// spans returns the points of each system.
func (s *Samples) spans() (spans []span) {
	first := 0
	for _, n := range s.lengths() {
		spans, first = append(spans, span{first, first + n}), first+n
	}
	return spans
}

// System returns a view of the j-th snapshot or replica.
func (s *Samples) System(j int) *Samples {
	one, lo, hi := &Samples{Times: s.Times, maker: s.maker}, j*s.Particles(), (j+1)*s.Particles()
	if s.Lengths != nil {
		lo, hi = s.spans()[j][0], s.spans()[j][1]
	}
	for k, x := range s.Frames {
		one.Frames = append(one.Frames, x.Slice(lo, hi))
		if s.Weights != nil {
			one.Weights = append(one.Weights, s.Weights[k][lo:hi])
		}
		if s.LogJacobian != nil {
			one.LogJacobian = append(one.LogJacobian, s.LogJacobian[k][lo:hi])
		}
		if s.Exits != nil {
			one.Exits = append(one.Exits, s.Exits[k][lo:hi])
		}
	}
	if s.ExitTimes != nil {
		one.ExitTimes = s.ExitTimes[lo:hi]
	}
	return one
}

// At returns a view of the frame at time t. Samples that name no time are given t.
func (s *Samples) At(t float64) (*Samples, error) {
	one, k := &Samples{Times: []float64{t}, Systems: s.Systems, Lengths: s.Lengths, ExitTimes: s.ExitTimes, Read: s.Read, maker: s.maker}, 0
	if s.Times != nil {
		var err error
		if k, err = frameAt(t, s.Times); err != nil {
			return nil, err
		}
	}
	if one.Frames = s.Frames[k : k+1]; s.Weights != nil {
		one.Weights = s.Weights[k : k+1]
	}
	if s.LogJacobian != nil {
		one.LogJacobian = s.LogJacobian[k : k+1]
	}
	if s.Exits != nil {
		one.Exits = s.Exits[k : k+1]
	}
	return one, nil
}

func absorbed(x pde.Points, i int) bool { return math.IsNaN(x[0][i]) }

// Survivors returns frame k without its absorbed particles, as samples that name no time. It has
// no points if none is left that has any weight.
func (s *Samples) Survivors(k int) *Samples {
	x, alive := s.Frames[k], &Samples{Frames: s.Frames[k : k+1], Systems: s.Systems, Lengths: s.Lengths}
	if s.Weights != nil {
		alive.Weights = s.Weights[k : k+1]
	}
	if !slices.ContainsFunc(x[0], math.IsNaN) {
		return alive
	}
	var rows, lengths []int
	for _, span := range s.spans() {
		before := len(rows)
		for i := span[0]; i < span[1]; i++ {
			if !absorbed(x, i) && (s.Weights == nil || s.Weights[k][i] > 0) {
				rows = append(rows, i)
			}
		}
		if len(rows) > before {
			lengths = append(lengths, len(rows)-before)
		}
	}
	if alive.Frames = []pde.Points{law.Pick(x, rows)}; rows == nil {
		return &Samples{Frames: alive.Frames}
	}
	alive.rows = rows
	if alive.setLengths(lengths); s.Weights != nil {
		alive.Weights = law.Pick(alive.Weights, rows)
	}
	return alive
}

// checkRows refuses a point of frame k that is neither finite nor absorbed by one of so many exits.
func (s *Samples) checkRows(k, exits int) error {
	x := s.Frames[k]
	for i := range x.Len() {
		gone := exits > 0 && absorbed(x, i)
		for _, coordinate := range x {
			if gone && !math.IsNaN(coordinate[i]) || !gone && scalar.NotFinite(coordinate[i]) {
				return pde.Refuse("samples", "row %d is not finite%s", i+1, map[bool]string{true: ", nor NaN in every coordinate as an absorbed particle is"}[exits > 0])
			}
		}
		if !gone || s.Exits == nil {
			continue
		}
		if e := s.Exits[k][i]; e != math.Round(e) || e < 0 || e >= float64(exits) {
			return pde.Refuse("samples", "row %d is absorbed and its exit is %g, but the problem's are numbered from 0 to %d", i+1, e, exits-1)
		}
	}
	return nil
}

// check refuses samples that are no samples of a problem with dim coordinates and so many exits.
func (s *Samples) check(dim, exits int) error {
	refuse := func(format string, args ...any) error { return pde.Refuse("samples", format, args...) }
	switch {
	case len(s.Frames) == 0 || s.Frames[0].Len() == 0:
		return refuse("there are none")
	case len(s.Frames) != max(1, len(s.Times)) || s.Weights != nil && len(s.Weights) != len(s.Frames):
		return refuse("the frames, times and weights differ in number")
	case s.Exits != nil && (len(s.Exits) != len(s.Frames) || slices.ContainsFunc(s.Exits, func(e []float64) bool { return len(e) != s.Frames[0].Len() })):
		return refuse("each frame needs an exit for each point, if any has one")
	case s.Lengths != nil && (len(s.Lengths) != s.systems() || slices.Min(s.Lengths) < 1):
		return refuse("each of the %d systems needs a positive length", s.systems())
	}
	total := s.spans()[s.systems()-1][1]
	for k, x := range s.Frames {
		if len(x) != dim {
			return refuse("they have %d coordinates, but the problem has %d", len(x), dim)
		}
		for _, coordinate := range x {
			if len(coordinate) != total || s.Weights != nil && len(s.Weights[k]) != total {
				return refuse("each frame needs %d whole systems, and a weight for each point if any has one", s.systems())
			}
		}
		if err := s.checkRows(k, exits); err != nil {
			return err
		}
		if s.Weights == nil {
			continue
		}
		if i := slices.IndexFunc(s.Weights[k], func(w float64) bool { return w < 0 || scalar.NotFinite(w) }); i >= 0 {
			return pde.Refuse("weights", "row %d is %g, but a weight is finite and not negative; if these are logarithms, name them with --log-weights", i+1, s.Weights[k][i])
		}
		if floats.Max(s.Weights[k]) == 0 {
			return pde.Refuse("weights", "they are all zero")
		}
	}
	return nil
}

// shares returns the weights of frame k, scaled to sum to one.
func (s *Samples) shares(k int) []float64 {
	n := s.Frames[k].Len()
	if s.Weights == nil {
		return slices.Repeat([]float64{1 / float64(n)}, n)
	}
	shares, largest := slices.Clone(s.Weights[k]), floats.Max(s.Weights[k])
	for i := range shares {
		shares[i] /= largest
	}
	floats.Scale(1/floats.Sum(shares), shares)
	return shares
}
