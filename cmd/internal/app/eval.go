package app

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/table"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
)

type evalCommand struct {
	Solved string     `arg:"" help:"The folder of an earlier solve."`
	Points string     `placeholder:"FILE" help:"The points, a row each: .npy, .npz or a text table."`
	Grid   []int      `placeholder:"NX,NY" help:"Evaluate on a grid with so many points along each axis."`
	Box    numberList `placeholder:"X0,X1,Y0,Y1" help:"The ends of the grid (default: the solution's region)."`
	Time   numberList `placeholder:"T" help:"The time of one frame (default: all). Transport takes any time in the run."`
	columnFlags
	outputFlags
}

// numberList is a flag of numbers between commas. Unlike a plain slice, it may
// begin with a minus sign.
type numberList []float64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (l *numberList) UnmarshalText(text []byte) error {
	for word := range strings.SplitSeq(string(text), ",") {
		v, err := strconv.ParseFloat(strings.TrimSpace(word), 64)
		if err != nil || !scalar.Finite(v) {
			return fmt.Errorf("%q is not a finite number", word)
		}
		*l = append(*l, v)
	}
	return nil
}

func (evalCommand) Help() string {
	return "Example:\n\n    fempde solve banana\n    fempde eval out/banana --grid 200,200 --time 0.5"
}

func (c *evalCommand) Run(s *session) error {
	const valuesFile, valuesDocument = "values.npz", "values.json"
	switch {
	case (c.Points == "") == (c.Grid == nil):
		return pde.Refuse("", "give either --points FILE or --grid NX,NY")
	case len(c.Time) > 1:
		return pde.Refuse("--time", "give one time, with a decimal point")
	case c.Box != nil && c.Grid == nil:
		return pde.Refuse("--box", "it gives the ends of a --grid")
	case c.Columns != nil && c.Points == "":
		return pde.Refuse("--columns", "it chooses among those of --points")
	}
	p, solution, err := problems.Open(c.Solved)
	if err != nil {
		return err
	}
	folder, err := c.folder(p.Name, "eval", valuesDocument, valuesFile)
	if err != nil {
		return err
	}
	s.noteRead(p.Readings()...)
	e := evaluation{times: c.times(solution.Report())}
	if c.Grid != nil {
		e.points, e.shape, err = c.grid(s, p, solution, len(e.times))
	} else {
		e.points, e.shape, err = c.readPoints(s, p)
	}
	if err != nil {
		return err
	}
	if err := e.run(s, solution); err != nil {
		return p.Locate(err)
	}
	document, text, err := e.describe(solution.Report())
	if document, err = s.withRead(document, err); err != nil {
		return err
	}
	folder.AddBytes(valuesDocument, document)
	if !c.NoFields {
		folder.Add(valuesFile, e.write)
	}
	return c.deliver(s, folder, document, text)
}

// times returns every frame's time, or the one asked for: a frame's if only rounding parts them.
func (c *evalCommand) times(report *pde.Report) []float64 {
	var frames []float64
	for _, frame := range report.Frames {
		frames = append(frames, frame.Time)
	}
	if c.Time == nil {
		return frames
	}
	if k := slices.IndexFunc(frames, func(t float64) bool { return math.Abs(t-c.Time[0]) <= 1e-12*math.Abs(t) }); k >= 0 {
		return frames[k : k+1]
	}
	return c.Time
}

// readPoints returns the points of --points, and the shape of their array.
func (c *evalCommand) readPoints(s *session, p *problems.Problem) (x pde.Points, shape []int, err error) {
	var points *table.Points
	file, err := table.Open(c.Points)
	if err == nil {
		points, err = file.Points(table.Request{Coordinates: p.Coordinates, Columns: c.Columns})
	}
	if err != nil {
		return nil, nil, pde.Refuse("--points", "%v", err)
	}
	s.noteRead(points.Reading)
	return points.X, points.Shape, nil
}

// grid returns the points of --grid, with the last coordinate running fastest.
func (c *evalCommand) grid(s *session, p *problems.Problem, solution pde.Solution, frames int) (x pde.Points, shape []int, err error) {
	dim, count := len(p.Coordinates), 1.0
	if shape = c.Grid; len(shape) == 1 {
		shape = slices.Repeat(shape, dim)
	}
	if len(shape) != dim || slices.Min(shape) < 2 {
		return nil, nil, pde.Refuse("--grid", "give a number of points, from 2 up, for each of %s", strings.Join(p.Coordinates, ", "))
	}
	for _, n := range shape {
		count *= float64(n)
	}
	if err := checkEvaluations(count, frames, dim); err != nil {
		return nil, nil, err
	}
	box, err := c.box(s, p, solution)
	if err != nil {
		return nil, nil, err
	}
	x = pde.NewPoints(dim, int(count))
	stride := x.Len()
	for k, n := range shape {
		stride /= n
		lo, hi := box[2*k], box[2*k+1]
		for i := range x[k] {
			share := float64(i/stride%n) / float64(n-1)
			x[k][i] = min(max((1-share)*lo+share*hi, lo), hi) // rounding must not carry a point past a wall
		}
	}
	return x, shape, nil
}

// box returns the two ends of the grid along each axis in turn.
func (c *evalCommand) box(s *session, p *problems.Problem, solution pde.Solution) ([]float64, error) {
	if c.Box != nil {
		ordered := len(c.Box) == 2*len(p.Coordinates)
		for ends := range slices.Chunk(c.Box, 2) {
			ordered = ordered && ends[0] < ends[1] && !math.IsInf(ends[1]-ends[0], 0)
		}
		if !ordered {
			return nil, pde.Refuse("--box", "give a lower and a higher end for each of %s", strings.Join(p.Coordinates, ", "))
		}
		return c.Box, nil
	}
	domain := p.Settings().Domain
	own := domain.Box()
	if dim := len(p.Coordinates); domain.Bounded() && domain.Dim == dim {
		return []float64{own.Min[0], own.Max[0], own.Min[1], own.Max[1]}[:2*dim], nil
	}
	fields, err := solution.Fields(s.ctx)
	if err != nil {
		return nil, err
	}
	box := slices.Repeat([]float64{math.Inf(1), math.Inf(-1)}, fields.Dim)
	for i, v := range fields.Points {
		k := 2 * (i % fields.Dim)
		box[k], box[k+1] = min(box[k], v), max(box[k+1], v)
	}
	for k := 0; k < domain.Dim && domain.Shape != nil; k++ {
		if scalar.Finite(own.Max[k] - own.Min[k]) {
			box[2*k], box[2*k+1] = own.Min[k], own.Max[k]
		}
		box[2*k], box[2*k+1] = max(box[2*k], own.Min[k]), min(box[2*k+1], own.Max[k])
	}
	return box, nil
}
