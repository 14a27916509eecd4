package validation

import (
	"hash/crc32"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
)

// Samples holds one or more systems of particles, at one or more times.
type Samples struct {
	// Times holds the time of each frame. It is nil for one frame that names none.
	Times []float64
	// Frames holds the points of each frame, one system after another.
	Frames []pde.Points
	// Systems is the number of snapshots or replicas in each frame. Zero means one.
	Systems int
	// Weights, unless nil, holds each frame's weights, which need not sum to one.
	Weights [][]float64
	// LogJacobian holds, in each frame of a transport, ln det of the flow map's
	// derivative along each path.
	LogJacobian [][]float64

	// maker is that of samples that [Sample] has made, and otherwise zero.
	maker int32
}

// exactDraws is the maker of draws from a mesh solution.
const exactDraws = -1

// makerOf returns the mark of the built-in method for p.
func makerOf(p *problems.Problem) int32 {
	return int32(crc32.ChecksumIEEE(p.Files()[problems.FileName])>>1) | 1
}

func (s *Samples) systems() int { return max(1, s.Systems) }

// Particles returns the number of particles in each system.
func (s *Samples) Particles() int { return s.Frames[0].Len() / s.systems() }

// System returns a view of the j-th snapshot or replica.
func (s *Samples) System(j int) *Samples {
	one, n := &Samples{Times: s.Times, maker: s.maker}, s.Particles()
	for k, x := range s.Frames {
		one.Frames = append(one.Frames, x.Slice(j*n, (j+1)*n))
		if s.Weights != nil {
			one.Weights = append(one.Weights, s.Weights[k][j*n:(j+1)*n])
		}
		if s.LogJacobian != nil {
			one.LogJacobian = append(one.LogJacobian, s.LogJacobian[k][j*n:(j+1)*n])
		}
	}
	return one
}

// At returns a view of the frame at time t. Samples that name no time are given t.
func (s *Samples) At(t float64) (*Samples, error) {
	one, k := &Samples{Times: []float64{t}, Systems: s.Systems, maker: s.maker}, 0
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
	return one, nil
}

// check refuses samples that are no samples of a problem with dim coordinates.
func (s *Samples) check(dim int) error {
	refuse := func(format string, args ...any) error { return pde.Refuse("samples", format, args...) }
	switch {
	case len(s.Frames) == 0 || s.Frames[0].Len() == 0:
		return refuse("there are none")
	case len(s.Frames) != max(1, len(s.Times)) || s.Weights != nil && len(s.Weights) != len(s.Frames):
		return refuse("the frames, times and weights differ in number")
	}
	total := s.Particles() * s.systems()
	for k, x := range s.Frames {
		if len(x) != dim {
			return refuse("they have %d coordinates, but the problem has %d", len(x), dim)
		}
		for _, coordinate := range x {
			if len(coordinate) != total || s.Weights != nil && len(s.Weights[k]) != total {
				return refuse("each frame needs %d systems of the same size, and a weight for each point if any has one", s.systems())
			}
			if i := slices.IndexFunc(coordinate, scalar.NotFinite); i >= 0 {
				return refuse("row %d is not finite", i+1)
			}
		}
		if s.Weights == nil {
			continue
		}
		if i := slices.IndexFunc(s.Weights[k], func(w float64) bool { return w < 0 || scalar.NotFinite(w) }); i >= 0 {
			return pde.Refuse("weights", "row %d is %g, but a weight is finite and not negative; if these are logarithms, take their exponential", i+1, s.Weights[k][i])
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
