package table

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fempde/fempde/internal/scalar"
)

// Axis is Count evenly spaced values from Lo to Hi.
type Axis struct {
	Lo, Hi float64
	Count  int
}

func (a Axis) step() float64       { return (a.Hi - a.Lo) / float64(a.Count-1) }
func (a Axis) at(k int) float64    { return a.Lo + float64(k)*a.step() }
func (a Axis) index(v float64) int { return int(math.Round((v - a.Lo) / a.step())) }

// Grid reads a table that has a row for each point of an even grid, in any order. The
// columns, by name or position, are its coordinates and then the value. The values are
// returned in row-major order.
func (f *File) Grid(columns []string) (axes []Axis, values []float64, reading Reading, err error) {
	all, _, err := f.Table()
	if err != nil {
		return nil, nil, reading, err
	}
	chosen, err := f.choose(all, columns...)
	if err != nil {
		return nil, nil, reading, err
	}
	data := make([][]float64, len(chosen))
	for k, part := range chosen {
		if data[k], err = part.Values(scalar.Finite); err != nil {
			return nil, nil, reading, err
		}
	}
	last := len(chosen) - 1
	reading = Reading{File: f.source, Coordinates: labels(chosen[:last]), Values: labels(chosen[last:]), LeftOut: labels(without(all, chosen...))}
	for k, coordinate := range data[:last] {
		axis, even := evenAxis(coordinate)
		if !even {
			return nil, nil, reading, fmt.Errorf("%s: the %d value(s) that %s takes, from %g to %g, are not those of an even grid", f.source, axis.Count, chosen[k].Label(), axis.Lo, axis.Hi)
		}
		axes, reading.Shape = append(axes, axis), append(reading.Shape, axis.Count)
	}
	if values, err = arrange(axes, data[:last], data[last]); err != nil {
		err = fmt.Errorf("%s: %w", f.source, err)
	}
	return axes, values, reading, err
}

// arrange puts the value of each point x in its place on the grid.
func arrange(axes []Axis, x [][]float64, values []float64) ([]float64, error) {
	size := 1.0
	for _, axis := range axes {
		size *= float64(axis.Count)
	}
	if size > 2*float64(len(values)) {
		return nil, fmt.Errorf("its %d rows are scattered points: a grid through them has %.0f", len(values), size)
	}
	point := func(place int) string {
		words := make([]string, len(axes))
		for k, axis := range slices.Backward(axes) {
			words[k], place = fmt.Sprintf("%.6g", axis.at(place%axis.Count)), place/axis.Count
		}
		return "(" + strings.Join(words, ", ") + ")"
	}
	grid := slices.Repeat([]float64{math.NaN()}, int(size))
	for i, v := range values {
		place := 0
		for k, axis := range axes {
			place = place*axis.Count + axis.index(x[k][i])
		}
		if !math.IsNaN(grid[place]) && grid[place] != v {
			return nil, fmt.Errorf("the grid point %s has two values, %g and %g", point(place), grid[place], v)
		}
		grid[place] = v
	}
	if place := slices.IndexFunc(grid, math.IsNaN); place >= 0 {
		return nil, fmt.Errorf("the grid point %s has no row", point(place))
	}
	return grid, nil
}

// Distinct returns the values in order, each once.
func Distinct(values []float64) []float64 {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return slices.Compact(sorted)
}

// evenAxis returns the axis that the values run along, and whether they all lie on it
// to within the digits that they were saved with.
func evenAxis(values []float64) (axis Axis, even bool) {
	const single = 2e-7 // the relative rounding of a 32-bit float
	values = Distinct(values)
	axis = Axis{values[0], values[len(values)-1], 1}
	size := max(-axis.Lo, axis.Hi)
	for k := 1; k < len(values); k++ {
		if values[k]-values[k-1] > single*(axis.Hi-axis.Lo)/2 {
			axis.Count++
		}
	}
	if axis.Count < 2 || !scalar.Finite(axis.Hi-axis.Lo) {
		return axis, false
	}
	slack := min(max(lastDigit(values, size), single*size), axis.step()/10)
	return axis, !slices.ContainsFunc(values, func(v float64) bool { return !(math.Abs(v-axis.at(axis.index(v))) < slack) })
}

// lastDigit returns the unit of the last digit that values of the given size were written with.
func lastDigit(values []float64, size float64) float64 {
	const witnesses = 200
	digits := 0
	for k := 0; k < len(values); k += len(values)/witnesses + 1 {
		mantissa, _, _ := strings.Cut(strconv.FormatFloat(math.Abs(values[k]), 'e', -1, 64), "e")
		digits = max(digits, len(mantissa)-strings.Count(mantissa, "."))
	}
	return math.Pow(10, math.Floor(math.Log10(size))+1-float64(digits))
}

// countsRows reports whether the values run up or down an even axis a step at a time,
// perhaps pausing for several walkers or starting afresh for several chains.
func countsRows(values []float64) bool {
	const evidence = 10
	// Steps one way must far outnumber those the other way, which rules out samples cheaply.
	ups, downs := 0, 0
	for i := 1; i < len(values); i++ {
		if values[i] > values[i-1] {
			ups++
		} else if values[i] < values[i-1] {
			downs++
		}
	}
	if max(ups, downs) < evidence*(min(ups, downs)+1)-1 || slices.ContainsFunc(values, scalar.NotFinite) {
		return false
	}
	_, even := evenAxis(values)
	return even
}

// GridColumns returns the columns that look like the coordinates of a table with a row for
// each grid point, or nil. Read as a matrix, such a table would be nonsense.
func (f *File) GridColumns() []string {
	const searched, least = 6, 3
	_, columns, err := f.Table()
	if err != nil || len(columns) < 2 {
		return nil
	}
	if columns[0].Name != "" && isCounter(columns[0]) && !isCounter(columns[len(columns)-1]) {
		return []string{columns[0].key()}
	}
	// Each coordinate repeats a few values, but no two rows have the same point.
	rows := len(valuesOrNil(columns[0]))
	repeating := filter(columns[:min(len(columns), searched)], func(p *Part) bool {
		count := len(Distinct(valuesOrNil(p)))
		return count >= least && count*least <= rows
	})
	return completeGrid(nil, make([]int, rows), 1, repeating)
}

// completeGrid adds some of the other columns to the chosen ones, so that each row has its own
// point of a grid, or returns nil. So far that grid has the given size, and the rows these places.
func completeGrid(chosen []string, places []int, size int, others []*Part) []string {
	const mostAxes = 3
	if size >= len(places) && len(slices.Compact(slices.Sorted(slices.Values(places)))) == len(places) {
		return chosen
	}
	for k := 0; k < len(others) && len(chosen) < mostAxes; k++ {
		x := valuesOrNil(others[k])
		axis, finer := Distinct(x), make([]int, len(places))
		if size*len(axis) > 2*len(places) {
			continue
		}
		for i, v := range x {
			step, _ := slices.BinarySearch(axis, v)
			finer[i] = places[i]*len(axis) + step
		}
		if found := completeGrid(append(chosen, others[k].key()), finer, size*len(axis), others[k+1:]); found != nil {
			return found
		}
	}
	return nil
}
