package validation

import (
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/internal/table"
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
			if i := slices.IndexFunc(coordinate, notFinite); i >= 0 {
				return refuse("row %d is not finite", i+1)
			}
		}
		if s.Weights == nil {
			continue
		}
		if i := slices.IndexFunc(s.Weights[k], func(w float64) bool { return w < 0 || notFinite(w) }); i >= 0 {
			return pde.Refuse("weights", "row %d is %g, but a weight is finite and not negative; if these are logarithms, take their exponential", i+1, s.Weights[k][i])
		}
		if floats.Max(s.Weights[k]) == 0 {
			return pde.Refuse("weights", "they are all zero")
		}
	}
	return nil
}

func notFinite(v float64) bool { return math.IsNaN(v - v) }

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

// ReadSamples reads points with the given coordinates from an .npy or .npz file or
// a text table. An n × d array is n points, and m × n × d is m systems. An archive
// holds "samples", and perhaps "weights" and "time"; with "time", the first axis
// runs over those times. A table may have a column named "weight".
func ReadSamples(path string, coordinates []string) (*Samples, error) {
	s, err := readSamples(path, coordinates)
	if err != nil {
		return nil, pde.Refuse("", "%v", err)
	}
	if err := s.check(len(coordinates)); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func readSamples(path string, coordinates []string) (*Samples, error) {
	file, err := table.Open(path, table.Options{})
	if err != nil {
		return nil, err
	}
	array, err := file.Array("samples", "points")
	if err != nil {
		return nil, err
	}
	members := map[string]*table.Array{}
	for _, name := range []string{"time", "weights", "format", "maker"} {
		if members[name], err = file.Member(name); err != nil {
			return nil, err
		}
	}
	s := &Samples{}
	if maker := members["maker"]; maker != nil && members["format"] != nil && len(maker.Values) == 1 {
		s.maker = int32(maker.Values[0])
	}
	if time := members["time"]; time != nil && len(time.Values) > 0 {
		s.Times = time.Values
	}
	weights := members["weights"]
	if column := takeWeights(array); column != nil {
		weights = column
	}
	x, shape, err := pointsOf(array, coordinates)
	if err != nil {
		return nil, err
	}
	frames := max(1, len(s.Times))
	system := shape
	if len(s.Times) > 1 || len(s.Times) == 1 && len(shape) > 1 && shape[0] == 1 {
		if system = shape[1:]; shape[0] != frames || len(system) == 0 {
			return nil, array.WrongShape(fmt.Sprintf("%d × n × %d, with a first axis that runs over the times", frames, len(x)))
		}
	}
	if len(system) > 2 || x.Len() == 0 {
		return nil, array.WrongShape(fmt.Sprintf("n × %d, or m × n × %[1]d for m snapshots", len(x)))
	}
	if len(system) == 2 {
		s.Systems = system[0]
	}
	for k, size := 0, x.Len()/frames; k < frames; k++ {
		s.Frames = append(s.Frames, x.Slice(k*size, (k+1)*size))
	}
	if weights != nil {
		err = s.setWeights(weights, shape)
	}
	return s, err
}

// pointsOf is [table.Array.Points], but on the line a last axis that is too long to
// be coordinates runs over the particles.
func pointsOf(array *table.Array, coordinates []string) (pde.Points, []int, error) {
	const mostColumns = 4
	if n := len(array.Shape); len(coordinates) == 1 && n > 1 && array.Names == nil && array.Shape[n-1] > mostColumns {
		return pde.Points{array.Values}, array.Shape, nil
	}
	return array.Points(coordinates...)
}

// takeWeights removes a table's column of weights, if it has one, and returns it.
func takeWeights(array *table.Array) *table.Array {
	k := slices.IndexFunc(array.Names, func(name string) bool {
		return slices.Contains([]string{"weight", "weights", "w"}, strings.ToLower(name))
	})
	if k < 0 || len(array.Names) < 2 {
		return nil
	}
	weights, rest := &table.Array{Source: array.Source, Shape: array.Shape[:1]}, []float64(nil)
	for row := range slices.Chunk(array.Values, len(array.Names)) {
		weights.Values, rest = append(weights.Values, row[k]), append(append(rest, row[:k]...), row[k+1:]...)
	}
	array.Values, array.Names = rest, slices.Delete(array.Names, k, k+1)
	array.Shape = []int{array.Shape[0], len(array.Names)}
	return weights
}

// setWeights takes a weight for each point, or the same ones in every frame or system.
func (s *Samples) setWeights(weights *table.Array, shape []int) error {
	size, total := len(weights.Values), len(s.Frames)*s.Frames[0].Len()
	if !slices.Contains([]int{s.Particles(), s.Frames[0].Len(), total}, size) || weights.Complex {
		return weights.WrongShape(fmt.Sprintf("%v, a weight for each point", shape))
	}
	s.Weights = slices.Collect(slices.Chunk(slices.Repeat(weights.Values, total/size), s.Frames[0].Len()))
	return nil
}

// Write writes the .npz file that [ReadSamples] reads.
func (s *Samples) Write(w io.Writer) error {
	arrays := []output.NamedArray{output.Named("format", nil, []int32{output.Format}), output.Named("maker", nil, []int32{s.maker})}
	var shape []int
	if s.Times != nil {
		shape = append(shape, len(s.Times))
		arrays = append(arrays, output.Named("time", shape, s.Times))
	}
	if s.Systems > 1 {
		shape = append(shape, s.Systems)
	}
	shape = append(shape, s.Particles())
	dim, rows := len(s.Frames[0]), make([][]float64, len(s.Frames))
	for f, x := range s.Frames {
		rows[f] = make([]float64, dim*x.Len())
		for k := range x {
			for i, v := range x[k] {
				rows[f][i*dim+k] = v
			}
		}
	}
	arrays = append(arrays, output.Named("samples", slices.Concat(shape, []int{dim}), rows...))
	if s.Weights != nil {
		arrays = append(arrays, output.Named("weights", shape, s.Weights...))
	}
	if s.LogJacobian != nil {
		arrays = append(arrays, output.Named("log_jacobian", shape, s.LogJacobian...))
	}
	return output.WriteNPZ(w, arrays...)
}
