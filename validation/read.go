package validation

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/internal/table"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/internal/law"
)

// Layout says where a file has its samples. A column is given by its name, or by its
// position from 1. What the layout leaves open is found by default names.
type Layout struct {
	// Columns are those of the coordinates, or the one array that holds whole points.
	Columns []string
	// Weights, LogWeights and Times are the columns or arrays that hold those. "none"
	// turns the default names off.
	Weights, LogWeights, Times string
	// Skip is the number of states that are dropped from the start of each chain.
	Skip int
}

// Read reads samples of p from .npy or .npz files or text tables. Each file holds one or
// more chains or replicas: an n × d array is n points, and m × n × d is m systems of them.
//
// An archive holds "samples", or an array for each coordinate, and perhaps "time" and
// "weights" or "log_weights". With "time", the first axis runs over those times. A table
// may have columns of those names. A file is refused if something else in it could be
// the weights or the times. [Samples.Read] tells what was taken.
//
// If p has exits, a row of NaN is an absorbed particle, and "exit" may hold the number of its exit.
func (l Layout) Read(p *problems.Problem, paths ...string) (*Samples, error) {
	r := reader{Layout: l, coordinates: Coordinates(p), use: table.Samples, snapshots: interacts(p), exits: len(exitsOf(p))}
	if frames := p.Settings().Time.Frames(); len(frames) > 1 {
		r.isFrame = func(t float64) bool { return isNear(t, frames) }
	}
	return r.read(paths)
}

// ReadStart is [Layout.Read] for the points at which particles start. It passes over
// whatever has no role.
func (l Layout) ReadStart(p *problems.Problem, paths ...string) (*Samples, error) {
	return reader{Layout: l, coordinates: Coordinates(p), use: table.Starts}.read(paths)
}

// CheckUnused refuses a layout that says anything, for when there is no file to read.
func (l Layout) CheckUnused() error {
	if l.Columns != nil || l.Weights+l.LogWeights+l.Times != "" || l.Skip != 0 {
		return pde.Refuse("", "--columns, --weights, --log-weights, --times and --skip say how to read a file of points, but none is given")
	}
	return nil
}

// ReadSamples is [Layout.Read] with the default layout, for points with the given coordinates.
func ReadSamples(path string, coordinates []string) (*Samples, error) {
	return reader{coordinates: coordinates, use: table.Samples}.read([]string{path})
}

type reader struct {
	Layout
	coordinates []string
	use         table.Use
	isFrame     func(t float64) bool
	// snapshots says that a state of a chain is a whole system, if a file has several.
	snapshots bool
	// exits is the number of the problem's.
	exits int
}

func (r reader) read(paths []string) (*Samples, error) {
	switch {
	case r.Skip < 0:
		return nil, pde.Refuse("--skip", "it cannot be negative")
	case len(paths) == 0:
		return nil, pde.Refuse("samples", "no file is named")
	}
	files := make([]*Samples, len(paths))
	for k, path := range paths {
		if slices.ContainsFunc(paths[:k], func(other string) bool { return filepath.Clean(other) == filepath.Clean(path) }) {
			return nil, pde.Refuse("samples", "%s is given twice", path)
		}
		var err error
		if files[k], err = r.readFile(path); err != nil {
			return nil, pde.Refuse("", "%v", err)
		}
		if err := files[k].check(len(r.coordinates), r.exits); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return joinFiles(files)
}

func (r reader) readFile(path string) (*Samples, error) {
	file, err := table.Open(path)
	if err != nil {
		return nil, err
	}
	points, err := file.Points(table.Request{Coordinates: r.coordinates, Columns: r.Columns,
		Weights: r.Weights, LogWeights: r.LogWeights, Times: r.Times, Use: r.use, IsFrame: r.isFrame, Absorbing: r.exits > 0})
	if err != nil {
		return nil, err
	}
	arrange := byAxes
	if len(points.Shape) == 1 && (points.Chains != nil || points.Times != nil && len(points.Times.Values) == points.Shape[0]) {
		arrange = byLabels
	}
	s, err := arrange(points)
	if err == nil && r.Skip > 0 {
		s, err = r.skip(s)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if points.Reading.LogWeights != "" {
		for k, logs := range s.Weights {
			s.Weights[k] = table.Relative(logs, true)
		}
	}
	points.Reading.Skipped = r.Skip
	s.Read = []problems.Reading{points.Reading}
	mark, err := file.Member("maker")
	if mark != nil && len(mark.Values) == 1 {
		s.maker = int32(mark.Values[0])
	}
	return s, err
}

// byLabels returns the samples of a table whose rows say which time or chain they belong to.
func byLabels(p *table.Points) (*Samples, error) {
	n := p.Shape[0]
	// sorted returns the different labels, and which of them a row has.
	sorted := func(a *table.Array) ([]float64, func(i int) int) {
		if a == nil || len(a.Values) != n {
			return nil, func(int) int { return 0 }
		}
		labels := table.Distinct(a.Values)
		return labels, func(i int) int {
			k, _ := slices.BinarySearch(labels, a.Values[i])
			return k
		}
	}
	if p.Weights != nil && len(p.Weights.Values) != n {
		return nil, wrongWeights(p)
	}
	if p.Exits != nil && len(p.Exits.Values) != n {
		return nil, wrongExits(p)
	}
	times, frameOf := sorted(p.Times)
	chains, chainOf := sorted(p.Chains)
	rows := make([][]int, max(1, len(times)))
	for i := range n {
		rows[frameOf(i)] = append(rows[frameOf(i)], i)
	}
	s := &Samples{Times: times}
	if times == nil && p.Times != nil {
		s.Times = p.Times.Values
	}
	for k, numbers := range rows {
		slices.SortStableFunc(numbers, func(a, b int) int { return cmp.Compare(chainOf(a), chainOf(b)) })
		lengths := make([]int, max(1, len(chains)))
		for _, i := range numbers {
			lengths[chainOf(i)]++
		}
		if k == 0 {
			s.setLengths(lengths)
		} else if !slices.Equal(lengths, s.lengths()) {
			return nil, fmt.Errorf("it has %d rows at the time %g and %d at %g, but each time needs as many, in each chain: give each a file of its own, or pass --times none",
				len(rows[0]), times[0], len(numbers), times[k])
		}
		if s.Frames = append(s.Frames, law.Pick(p.X, numbers)); p.Weights != nil {
			s.Weights = append(s.Weights, law.Pick(pde.Points{p.Weights.Values}, numbers)[0])
		}
		if p.Exits != nil {
			s.Exits = append(s.Exits, law.Pick(pde.Points{p.Exits.Values}, numbers)[0])
		}
	}
	return s, nil
}

// byAxes returns the samples of an array whose axes run over any times, any systems, and
// the particles.
func byAxes(p *table.Points) (*Samples, error) {
	s, x, system := &Samples{}, pde.Points(p.X), p.Shape
	if p.Times != nil {
		s.Times = p.Times.Values
	}
	frames := max(1, len(s.Times))
	if frames > 1 || len(s.Times) == 1 && len(system) > 1 && system[0] == 1 {
		if len(system) < 2 || system[0] != frames {
			return nil, fmt.Errorf("the points have the wrong shape, %v, for the %d times in %s: their first axis should run over those. If they are no times, pass --times none", p.Shape, frames, p.Reading.Time)
		}
		system = system[1:]
	}
	if len(system) > 2 {
		return nil, fmt.Errorf("the points have the wrong shape, %v: they should be n × %d, or m × n × %[2]d for m snapshots. If the first axis runs over times, name those with --times", p.Shape, len(x))
	}
	if len(system) == 2 {
		s.Systems = system[0]
	}
	size := x.Len() / frames
	for k := range frames {
		s.Frames = append(s.Frames, x.Slice(k*size, (k+1)*size))
	}
	if p.Exits != nil {
		count := len(p.Exits.Values)
		if count != size && count != x.Len() {
			return nil, wrongExits(p)
		}
		s.Exits = slices.Collect(slices.Chunk(slices.Repeat(p.Exits.Values, x.Len()/count), size))
	}
	if p.Weights == nil {
		return s, nil
	}
	// There is a weight for each point, or the same ones serve in every frame or system.
	count := len(p.Weights.Values)
	if !slices.Contains([]int{s.Particles(), size, x.Len()}, count) || p.Weights.Complex {
		return nil, wrongWeights(p)
	}
	s.Weights = slices.Collect(slices.Chunk(slices.Repeat(p.Weights.Values, x.Len()/count), size))
	return s, nil
}

func wrongWeights(p *table.Points) error {
	return fmt.Errorf("%s has the wrong shape for the weights of %v points, %v: there should be one for each, or pass --weights none",
		cmp.Or(p.Reading.Weights, p.Reading.LogWeights), p.Shape, p.Weights.Shape)
}

func wrongExits(p *table.Points) error {
	return fmt.Errorf("%s has the wrong shape for the exits of %v points, %v: there should be one for each particle", p.Reading.Exit, p.Shape, p.Exits.Shape)
}

// skip drops the first states of each chain.
func (r reader) skip(s *Samples) (*Samples, error) {
	var rows, lengths []int
	for j, span := range s.spans() {
		first := span[0] + r.Skip
		if r.snapshots && s.systems() > 1 {
			if first = span[0]; j < r.Skip {
				continue
			}
		}
		for i := first; i < span[1]; i++ {
			rows = append(rows, i)
		}
		lengths = append(lengths, span[1]-first)
	}
	if lengths == nil || slices.Min(lengths) <= 0 {
		return nil, fmt.Errorf("--skip %d leaves nothing of a chain", r.Skip)
	}
	for k := range s.Frames {
		if s.Frames[k] = law.Pick(s.Frames[k], rows); s.Weights != nil {
			s.Weights[k] = law.Pick(pde.Points{s.Weights[k]}, rows)[0]
		}
	}
	if s.setLengths(lengths); s.Exits != nil {
		s.Exits = law.Pick(s.Exits, rows)
	}
	return s, nil
}

// joinFiles returns the systems of several files as one set of samples.
func joinFiles(files []*Samples) (*Samples, error) {
	first := files[0]
	if len(files) == 1 {
		return first, nil
	}
	all := &Samples{Times: first.Times, maker: first.maker}
	var lengths []int
	for _, s := range files {
		if err := alike(first, s); err != nil {
			return nil, pde.Refuse("samples", "%s and %s %v", first.Read[0].File, s.Read[0].File, err)
		}
		if lengths, all.Read = append(lengths, s.lengths()...), append(all.Read, s.Read...); s.maker != all.maker {
			all.maker = 0
		}
	}
	all.setLengths(lengths)
	if !slices.ContainsFunc(files, func(s *Samples) bool { return s.Exits == nil }) {
		all.Exits = first.Exits
		for _, s := range files[1:] {
			all.Exits = law.Join(all.Exits, s.Exits)
		}
	}
	for k := range first.Frames {
		var parts []pde.Points
		var weights []float64
		for _, s := range files {
			if parts = append(parts, s.Frames[k]); s.Weights != nil {
				// Each run has its own normalisation, and counts for as many draws as it is worth.
				shares := s.shares(k)
				floats.Scale(1/floats.Dot(shares, shares), shares)
				weights = append(weights, shares...)
			}
		}
		if all.Frames = append(all.Frames, law.Join(parts...)); weights != nil {
			all.Weights = append(all.Weights, weights)
		}
	}
	return all, nil
}

// alike says how the samples of two files differ in kind, if they do.
func alike(a, b *Samples) error {
	columns, others := a.Read[0].Coordinates, b.Read[0].Coordinates
	for k, name := range columns {
		if j := slices.Index(others, name); j >= 0 && j != k {
			return fmt.Errorf("have %s in different places: name the coordinates with --columns", name)
		}
	}
	switch {
	case (a.Weights == nil) != (b.Weights == nil):
		return errors.New("do not both have weights: validate each alone, or pass --weights none")
	case !slices.EqualFunc(a.Times, b.Times, func(s, t float64) bool { return isNear(s, []float64{t}) }):
		return errors.New("are at different times, so they are no replicas: validate each alone")
	}
	return nil
}

// Write writes the .npz file that [ReadSamples] reads. It cannot hold [Samples.Lengths].
func (s *Samples) Write(w io.Writer) error {
	if s.Lengths != nil {
		return errors.New("chains of different lengths do not fit in one array: write each system alone")
	}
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
	each := shape[min(1, len(s.Times)):]
	if s.Exits != nil {
		exits := make([]int32, s.Frames[0].Len())
		for i, exit := range s.Exits[len(s.Exits)-1] {
			exits[i] = int32(exit)
		}
		arrays = append(arrays, output.Named("exit", each, exits))
	}
	if s.ExitTimes != nil {
		arrays = append(arrays, output.Named("exit_time", each, s.ExitTimes))
	}
	arrays = append(arrays, output.NamedPoints("samples", shape, s.Frames...))
	if s.Weights != nil {
		arrays = append(arrays, output.Named("weights", shape, s.Weights...))
	}
	if s.LogJacobian != nil {
		arrays = append(arrays, output.Named("log_jacobian", shape, s.LogJacobian...))
	}
	return output.WriteNPZ(w, arrays...)
}
