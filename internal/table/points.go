package table

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fempde/fempde/internal/scalar"
)

// Enough is the fewest rows that make a sample.
const Enough = 20

// Request says which points are wanted from a file.
type Request struct {
	// Coordinates names the problem's axes.
	Coordinates []string
	// Columns, Weights, LogWeights and Times are the user's choices, each a name or a
	// position from 1. "none" turns off the default names of one of the last three.
	Columns                    []string
	Weights, LogWeights, Times string
	// Use says what the points are for.
	Use Use
	// IsFrame, unless nil, reports whether a problem of several frames has one at a time.
	IsFrame func(t float64) bool
	// Absorbing says that a point may be NaN, and that the exits are wanted.
	Absorbing bool
}

// Use is a purpose of points, which sets how much must be known of them.
type Use int

const (
	// Places need coordinates alone.
	Places Use = iota
	// Starts carry their weights and time, if those are named.
	Starts
	// Samples get a verdict, so nothing that could be their weights or times may be left out unasked.
	Samples
)

// Points is what a file holds of some points.
type Points struct {
	// X[k][i] is coordinate k of point i. It is finite, or NaN for [Request.Absorbing].
	X [][]float64
	// Shape is that of the array of points, such as [n] or [m, n].
	Shape []int
	// These are nil if the file has none. Weights may be logarithms: see Reading.
	Weights, Times, Chains, Exits *Array
	Reading                       Reading
}

// Points gives each column or array of the file a role: a coordinate, the weights, the
// time, the chain, or none. It refuses a file in which more than one choice would fit.
func (f *File) Points(q Request) (*Points, error) {
	s := &selection{File: f, Request: q}
	for _, step := range []func() error{s.layOut, s.takeChosen, s.takeNamed, s.takeCoordinates} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	p, err := s.points()
	if err == nil && q.Use == Samples {
		err = s.refuseUnexplained(p.Shape)
	}
	return p, err
}

// selection is a file whose parts are being given their roles.
type selection struct {
	*File
	Request
	// columns holds the parts that may be coordinates. In an archive, others holds the
	// arrays beside the whole array of points, whose columns those are.
	columns, others []*Part
	whole           *Part

	x                           []*Part
	weights, times, chain, exit *Part
	logs                        bool
	// passed holds the parts that are known to have no role.
	passed []*Part
}

// free returns those of the parts that are still unexplained.
func (s *selection) free(parts []*Part) []*Part {
	taken := slices.Concat(s.x, s.passed, []*Part{s.weights, s.times, s.chain})
	return filter(without(numeric(parts), taken...), func(p *Part) bool { return !isBookkeeping(p.Name) })
}

// layOut finds the columns. They are the parts themselves unless one array holds whole points.
func (s *selection) layOut() (err error) {
	s.columns = s.parts
	var a *Array
	if s.whole = s.findWhole(); s.whole != nil {
		s.others = without(s.parts, s.whole)
		a, err = s.whole.Array()
	} else if s.isText && len(s.Coordinates) == 1 && s.Columns == nil {
		a, err = s.textOfSystems()
	}
	if a == nil || err != nil {
		return err
	}
	dim, last := len(s.Coordinates), len(a.Shape)-1
	switch {
	case last < 0 || last == 0 && dim > 1 && a.Shape[0] != dim:
		return a.WrongShape(s.wantedShape())
	case last == 0:
		s.columns = a.columns(dim)
	case dim == 1 && s.Columns == nil && s.Use != Places && runsOverPoints(a.Shape):
		s.columns = []*Part{loaded("", 0, a)}
	case a.Shape[last] > maxColumns:
		return a.WrongShape(s.wantedShape() + "; transpose it")
	default:
		s.columns = a.columns(a.Shape[last])
	}
	return nil
}

// runsOverPoints reports whether the last axis of an array is too long to be a few quantities.
func runsOverPoints(shape []int) bool {
	const mostCoordinates = 4
	width := shape[len(shape)-1]
	return width >= Enough || width > max(mostCoordinates, shape[len(shape)-2])
}

// textOfSystems returns a table without a header as one array if each of its rows is a
// system of points on the line, and otherwise nil.
func (s *selection) textOfSystems() (*Array, error) {
	columns := numeric(s.parts)
	first, err := columns[0].Array()
	if err != nil || s.Use == Places || columns[0].Name != "" || !runsOverPoints([]int{len(first.Values), len(columns)}) || countsRows(first.Values) {
		return nil, err
	}
	s.others = without(s.parts, columns...)
	return stack(columns)
}

// findWhole returns the array whose last axis holds the coordinates, or nil.
func (s *selection) findWhole() *Part {
	if s.isText {
		return nil
	}
	byName := named(s.parts, s.Columns...)
	if len(byName) == 1 && len(s.Columns) == 1 {
		s.Columns = nil // it names the array, and none of its columns
		return byName[0]
	}
	if byName != nil {
		return nil
	}
	candidates := named(s.parts, "samples", "points", "particles")
	if s.Use == Places {
		candidates = append(named(s.parts, "points"), candidates...)
	}
	if axes := named(s.parts, s.Coordinates...); len(axes) == 1 && axes[0].Name == s.Coordinates[0] {
		candidates = append(candidates, axes[0]) // "x" is also a name for whole points
	}
	roles := slices.Concat(weightNames, logWeightNames, timeNames, []string{s.Weights, s.LogWeights, s.Times})
	if rest := without(s.free(s.parts), named(s.parts, roles...)...); len(rest) == 1 {
		candidates = append(candidates, rest[0])
	} else if len(s.parts) == 1 {
		candidates = s.parts
	}
	if candidates == nil {
		return nil
	}
	return candidates[0]
}

func (s *selection) wantedShape() string {
	return fmt.Sprintf("n × %d, a row for each point (%s)", len(s.Coordinates), strings.Join(s.Coordinates, ", "))
}

// takeCoordinates takes the columns that bear the coordinates' names, or else all that are left.
func (s *selection) takeCoordinates() (err error) {
	dim, free := len(s.Coordinates), s.free(s.columns)
	chosen := s.x != nil
	if byName := named(without(s.columns, s.weights, s.times), s.Coordinates...); !chosen && len(byName) == dim {
		s.x, chosen = byName, true
	}
	if !chosen && s.whole == nil && !s.isText {
		return fmt.Errorf("%s holds the arrays %s: name the points, or an array for each coordinate, with --columns", s.source, list(labels(s.parts)))
	} else if !chosen {
		s.x = free
	}
	if s.x, err = splitComplex(s.x); err != nil {
		return err
	}
	switch {
	case len(s.x) != dim && chosen:
		return fmt.Errorf("%d column(s) of %s are chosen, where --columns needs one for each of %s", len(s.x), s.source, strings.Join(s.Coordinates, ", "))
	case len(s.x) != dim:
		return s.wrongWidth(free)
	case chosen:
		return nil
	}
	return s.checkGuess()
}

// splitComplex puts its real and imaginary parts in the place of each complex column.
func splitComplex(parts []*Part) (reals []*Part, err error) {
	for _, p := range parts {
		a, err := p.Array()
		if err != nil {
			return nil, err
		}
		if !a.Complex {
			reals = append(reals, p)
			continue
		}
		halves := a.columns(2)
		halves[0].Name, halves[1].Name = "the real part of "+p.Label(), "the imaginary part of "+p.Label()
		reals = append(reals, halves...)
	}
	return reals, nil
}

// wrongWidth returns the error that more or fewer columns are left than there are coordinates.
func (s *selection) wrongWidth(free []*Part) error {
	dim := len(s.Coordinates)
	advice := "choose them with --columns"
	if likely := filter(free, func(p *Part) bool { return !isCounter(p) }); len(likely) >= dim {
		advice += ", as in --columns " + keys(likely[:dim])
	} else if taken := without(s.columns, free...); taken == nil {
		advice = "there are too few"
	}
	if a, err := s.columns[0].Array(); err == nil && len(a.Shape) == 1 && a.Shape[0] == dim && len(free) > dim {
		advice = "transpose it, or " + advice
	}
	return fmt.Errorf("%s has the wrong shape: it should be %s, but of its columns (%s) %d could be coordinates: %s",
		s.source, s.wantedShape(), list(labels(s.columns)), len(s.x), advice)
}

// checkGuess refuses columns that were taken for the coordinates only because they were left.
func (s *selection) checkGuess() error {
	settle := "if that is meant, say so with --columns " + keys(s.x)
	// Places and starts may well be laid out evenly, but not along one axis alone.
	irregular := slices.ContainsFunc(s.x, func(p *Part) bool { return !isCounter(p) && !isRepetitive(p) })
	for k, p := range s.x {
		switch j := slices.IndexFunc(s.Coordinates, func(name string) bool { return strings.EqualFold(name, p.Name) }); {
		case j >= 0 && j != k:
			return fmt.Errorf("%s: the column %s would be taken for %s; %s", s.source, p.Name, s.Coordinates[k], settle)
		case isCounter(p) && (s.Use == Samples || irregular && isWhole(p)):
			return fmt.Errorf("%s: %s only counts the rows, but would be taken for %s; %s", s.source, p.Label(), s.Coordinates[k], settle)
		}
	}
	return nil
}

// points returns the parts that have a role, without any marked warm-up.
func (s *selection) points() (p *Points, err error) {
	p = &Points{Reading: Reading{File: s.source, Coordinates: labels(s.x), Warmup: s.warmup}}
	take := func(part *Part, allowed func(float64) bool, label *string) (a *Array) {
		if part == nil || err != nil {
			return nil
		}
		if a, err = part.Array(); err == nil {
			a, *label = a.from(s.warmup), part.Label()
			err = a.Check(allowed)
		}
		return a
	}
	allowed := scalar.Finite
	if s.Absorbing {
		allowed = OrMissing
	}
	for k, part := range s.x {
		a := take(part, allowed, &p.Reading.Coordinates[k])
		switch {
		case err != nil:
			return nil, err
		case k > 0 && !slices.Equal(a.Shape, p.Shape):
			return nil, a.WrongShape(join(p.Shape, " × ") + ", as for " + s.x[0].Label())
		case len(a.Values) == 0:
			return nil, fmt.Errorf("%s holds nothing but its warm-up", s.source)
		}
		p.X, p.Shape = append(p.X, a.Values), a.Shape
	}
	if s.Use == Places {
		s.weights, s.times, s.chain = nil, nil, nil
	}
	if s.logs {
		p.Weights = take(s.weights, isLogarithm, &p.Reading.LogWeights)
	} else {
		p.Weights = take(s.weights, scalar.Finite, &p.Reading.Weights)
	}
	p.Times, p.Chains = take(s.times, scalar.Finite, &p.Reading.Time), take(s.chain, scalar.Finite, &p.Reading.Chain)
	p.Exits = take(s.exit, OrMissing, &p.Reading.Exit)
	s.describe(&p.Reading)
	p.Reading.Shape = p.Shape
	return p, err
}

// describe names the array that the columns belong to, and what is left out.
func (s *selection) describe(r *Reading) {
	for k, part := range s.x {
		if s.whole != nil && s.whole.Name != "" {
			r.Coordinates[k] = s.whole.Name
			if len(s.columns) > 1 {
				r.Coordinates[k] += "[…, " + strconv.Itoa(part.position-1) + "]"
			}
		}
	}
	left := without(slices.Concat(s.columns, s.others), slices.Concat(s.x, []*Part{s.weights, s.times, s.chain, s.exit})...)
	r.LeftOut = labels(filter(left, func(p *Part) bool {
		return !slices.Contains(r.Coordinates, "the real part of "+p.Label()) && !slices.Contains(ownMarks, p.Name)
	}))
}

// from returns a column without its first rows.
func (a *Array) from(first int) *Array {
	if first == 0 {
		return a
	}
	rest := *a
	rest.Values, rest.Shape = a.Values[first:], []int{a.Shape[0] - first}
	rest.fault = func(i int) error { return a.faultAt(first + i) }
	return &rest
}
