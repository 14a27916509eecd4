package validation

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/internal/table"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/law"
)

// The names under which people save what goes with their points. Passing over one of
// these would judge other samples than were meant.
const (
	timeNames      = "time times t"
	weightNames    = "weights weight w"
	logWeightNames = "log_weights log_weight logweights logweight log_w logw"
)

// ReadSamples reads points with the given coordinates from an .npy or .npz file or
// a text table. An n × d array is n points, and m × n × d is m systems.
//
// An archive holds "samples", or an array for each coordinate, and perhaps "time" and
// "weights" or "log_weights". With "time", the first axis runs over those times. A table
// may have columns of those names. The singular or plural, "t" and "w" do as well.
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

// sampleFile is a file of samples, with the array of their points.
type sampleFile struct {
	*table.File
	array *table.Array
}

func readSamples(path string, coordinates []string) (s *Samples, err error) {
	var f sampleFile
	if f.File, err = table.Open(path, table.Options{}); err != nil {
		return nil, err
	}
	if f.array, err = f.findPoints(coordinates); err != nil {
		return nil, err
	}
	weights, err := f.takeWeights()
	if err != nil {
		return nil, err
	}
	if rowTimes := f.takeColumn(timeNames); rowTimes != nil && !isCounter(rowTimes.Values) {
		return f.byRowTimes(rowTimes.Values, weights, coordinates)
	}
	return f.byAxes(weights, coordinates)
}

// findPoints returns the array of samples, which it stacks if each coordinate has its own.
func (f sampleFile) findPoints(coordinates []string) (*table.Array, error) {
	whole, missing := f.Array("samples", "points", "particles")
	if missing == nil {
		return whole, nil
	}
	var parts []*table.Array
	for _, name := range coordinates {
		part, err := f.Member(name)
		switch {
		case err != nil:
			return nil, err
		case part == nil && len(parts) == 1:
			return parts[0], nil // "x" is also a name for whole points
		case part == nil:
			return nil, missing
		case parts != nil && !slices.Equal(part.Shape, parts[0].Shape):
			return nil, part.WrongShape(fmt.Sprintf("%v, as for %s", parts[0].Shape, coordinates[0]))
		}
		parts = append(parts, part)
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	var x pde.Points
	for _, part := range parts {
		x = append(x, part.Values)
	}
	return &table.Array{Source: parts[0].Source, Shape: append(slices.Clone(parts[0].Shape), len(x)), Values: output.Rows(nil, x)}, nil
}

// member returns an archive's array that has one of the names, with that name, or nil.
func (f sampleFile) member(names string) (*table.Array, string, error) {
	for name := range strings.FieldsSeq(names) {
		// An archive's only array is the samples, whatever it is called.
		if a, err := f.Member(name); err != nil || a != nil && a.Source != f.array.Source {
			return a, name, err
		}
	}
	return nil, "", nil
}

// takeColumn removes a table's column that has one of the names and returns it, or nil.
func (f sampleFile) takeColumn(names string) *table.Array {
	a := f.array
	k := slices.IndexFunc(a.Names, func(name string) bool { return slices.Contains(strings.Fields(names), strings.ToLower(name)) })
	if k < 0 || len(a.Names) < 2 {
		return nil
	}
	column, rest := &table.Array{Source: a.Source, Shape: a.Shape[:1]}, a.Values[:0]
	for row := range slices.Chunk(a.Values, len(a.Names)) {
		column.Values = append(column.Values, row[k])
		rest = append(append(rest, row[:k]...), row[k+1:]...)
	}
	a.Values, a.Names = rest, slices.Delete(a.Names, k, k+1)
	a.Shape = []int{a.Shape[0], len(a.Names)}
	return column
}

// takeWeights returns the weights, or nil. Logarithms are returned as they are.
func (f sampleFile) takeWeights() (w savedWeights, err error) {
	for _, names := range []string{weightNames, logWeightNames} {
		if w.Array = f.takeColumn(names); w.Array == nil {
			w.Array, _, err = f.member(names)
		}
		if w.logs = names == logWeightNames; w.Array != nil || err != nil {
			break
		}
	}
	return w, err
}

// savedWeights are weights as a file holds them. The array is nil if it has none.
type savedWeights struct {
	*table.Array
	logs bool
}

// ofFrame returns a frame's weights, given its saved values.
func (w savedWeights) ofFrame(values []float64) []float64 {
	if !w.logs {
		return values
	}
	weights, top := make([]float64, len(values)), floats.Max(values)
	for i, v := range values {
		weights[i] = math.Exp(v - top)
	}
	return weights
}

// isCounter reports whether a column of times only counts the steps of a few chains.
func isCounter(times []float64) bool {
	distinct := len(distinctValues(times))
	return distinct > 1 && len(times) < MinSamples*distinct
}

func distinctValues(values []float64) []float64 {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// byRowTimes returns the samples of a table in which each row has its time.
func (f sampleFile) byRowTimes(rowTimes []float64, weights savedWeights, coordinates []string) (*Samples, error) {
	x, _, err := f.array.Points(coordinates...)
	if err != nil {
		return nil, err
	}
	s := &Samples{Times: distinctValues(rowTimes)}
	rows := make([][]int, len(s.Times))
	for i, t := range rowTimes {
		k, _ := slices.BinarySearch(s.Times, t)
		rows[k] = append(rows[k], i)
	}
	for k, numbers := range rows {
		if len(numbers) != len(rows[0]) {
			return nil, fmt.Errorf("%s has %d rows at the time %g and %d at %g, but each time needs as many: give each a file of its own",
				f.array.Source, len(rows[0]), s.Times[0], len(numbers), s.Times[k])
		}
		if s.Frames = append(s.Frames, law.Pick(x, numbers)); weights.Array != nil {
			s.Weights = append(s.Weights, weights.ofFrame(law.Pick(pde.Points{weights.Values}, numbers)[0]))
		}
	}
	return s, nil
}

// byAxes returns the samples of an array whose axes run over any times, any systems, and
// the particles.
func (f sampleFile) byAxes(weights savedWeights, coordinates []string) (s *Samples, err error) {
	x, shape, err := pointsOf(f.array, coordinates)
	if err != nil {
		return nil, err
	}
	s = &Samples{}
	if s.Times, err = f.times(shape); err != nil {
		return nil, err
	}
	frames, system := max(1, len(s.Times)), shape
	if len(s.Times) > 1 || len(s.Times) == 1 && len(shape) > 1 && shape[0] == 1 {
		if len(shape) < 2 || shape[0] != frames {
			return nil, f.array.WrongShape(fmt.Sprintf("%d × n × %d, with a first axis that runs over the times", frames, len(x)))
		}
		system = shape[1:]
	}
	if len(system) > 2 || x.Len() == 0 {
		return nil, f.array.WrongShape(fmt.Sprintf("n × %d, or m × n × %[1]d for m snapshots", len(x)))
	}
	if len(system) == 2 {
		s.Systems = system[0]
	}
	for k, size := 0, x.Len()/frames; k < frames; k++ {
		s.Frames = append(s.Frames, x.Slice(k*size, (k+1)*size))
	}
	if s.maker, err = f.maker(); err != nil || weights.Array == nil {
		return s, err
	}
	return s, s.setWeights(weights, shape)
}

// times returns an archive's times, or nil, for points of the given shape.
func (f sampleFile) times(shape []int) ([]float64, error) {
	a, name, err := f.member(timeNames)
	if a == nil || len(a.Values) == 0 {
		return nil, err
	}
	if forEachPoint := len(shape) == 1 && shape[0] == len(a.Values) && shape[0] > 1; forEachPoint && name != "time" {
		return nil, nil // they count the steps of a chain
	}
	return a.Values, nil
}

// maker returns the mark that [Samples.Write] leaves, or zero.
func (f sampleFile) maker() (int32, error) {
	mark, _, err := f.member("maker")
	if mark == nil || len(mark.Values) != 1 {
		return 0, err
	}
	return int32(mark.Values[0]), nil
}

// pointsOf is [table.Array.Points], but on the line a last axis that is too long to
// be coordinates runs over the particles.
func pointsOf(array *table.Array, coordinates []string) (pde.Points, []int, error) {
	if n := len(array.Shape); len(coordinates) == 1 && n > 1 && array.Names == nil && array.Shape[n-1] > law.MaxDim {
		return pde.Points{array.Values}, array.Shape, nil
	}
	return array.Points(coordinates...)
}

// setWeights takes a weight for each point, or the same ones in every frame or system.
func (s *Samples) setWeights(weights savedWeights, shape []int) error {
	size, total := len(weights.Values), len(s.Frames)*s.Frames[0].Len()
	if !slices.Contains([]int{s.Particles(), s.Frames[0].Len(), total}, size) || weights.Complex {
		return weights.WrongShape(fmt.Sprintf("%v, a weight for each point", shape))
	}
	for values := range slices.Chunk(slices.Repeat(weights.Values, total/size), s.Frames[0].Len()) {
		s.Weights = append(s.Weights, weights.ofFrame(values))
	}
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
	arrays = append(arrays, output.NamedPoints("samples", shape, s.Frames...))
	if s.Weights != nil {
		arrays = append(arrays, output.Named("weights", shape, s.Weights...))
	}
	if s.LogJacobian != nil {
		arrays = append(arrays, output.Named("log_jacobian", shape, s.LogJacobian...))
	}
	return output.WriteNPZ(w, arrays...)
}
