// Package table reads tables and arrays of numbers as people save them: NumPy's
// .npy and .npz, and text from NumPy, pandas, R or a spreadsheet.
//
// Errors name the file and are worded for users.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Options says how to read a file.
type Options struct {
	// Missing accepts empty cells, NA and NaN, which all become NaN. Without it
	// every value is finite.
	Missing bool
}

// Array is a row-major array. A text table has two axes.
type Array struct {
	// Source names the file, for messages.
	Source string
	// Shape has a last axis of two, the real and imaginary parts, if Complex is set.
	Shape   []int
	Values  []float64
	Complex bool
	// Names holds the names of the columns of a text table that has a header.
	Names []string
	// Omitted holds the named columns that are left out for being all text, each
	// with the error that using it would be.
	Omitted map[string]error
}

// File is one array, or the named arrays of an .npz archive.
type File struct {
	source  string
	single  *Array
	members map[string]func() (*Array, error)
}

// Open reads the file at path. Its contents, not its name, tell the format.
func Open(path string, options Options) (*File, error) {
	data, err := ReadFile(path, MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: no such file", path)
	} else if err != nil {
		return nil, err
	}
	return Parse(path, data, options)
}

// Parse is [Open] for the contents of a file, which messages call source.
func Parse(source string, data []byte, options Options) (*File, error) {
	f := &File{source: source}
	var err error
	switch {
	case len(data) > MaxBytes:
		err = errTooLarge
	case bytes.HasPrefix(data, []byte("PK\x03\x04")), bytes.HasPrefix(data, []byte("PK\x05\x06")):
		f.members, err = parseArchive(source, data, options)
	case bytes.HasPrefix(data, []byte(npyMagic)):
		f.single, err = readNPY(bytes.NewReader(data), len(data), options)
	case bytes.HasPrefix(data, []byte{0x80}):
		err = errPickled
	default:
		f.single, err = parseText(data, options)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	if f.single != nil {
		f.single.Source = source
	}
	return f, nil
}

// Omitted returns the [Array.Omitted] of a text table.
func (f *File) Omitted() map[string]error {
	if f.single == nil {
		return nil
	}
	return f.single.Omitted
}

// Member returns the named array of an archive, or nil if there is none.
func (f *File) Member(name string) (*Array, error) {
	if read := f.members[name]; read != nil {
		return read()
	}
	return nil, nil
}

// Array returns the file's only array or, of several, the first of the names
// that the archive holds.
func (f *File) Array(names ...string) (*Array, error) {
	if f.single != nil {
		return f.single, nil
	}
	held := slices.Sorted(maps.Keys(f.members))
	if len(held) == 1 {
		return f.Member(held[0])
	}
	for _, name := range names {
		if f.members[name] != nil {
			return f.Member(name)
		}
	}
	return nil, fmt.Errorf("%s holds the arrays %s: save one alone, or name it %s", f.source, strings.Join(held, ", "), strings.Join(names, " or "))
}

// Columns returns the columns of a table, and their names if it has any. An
// archive of one-dimensional arrays is a table with those as named columns.
func (f *File) Columns() (names []string, columns [][]float64, err error) {
	if len(f.members) <= 1 {
		a, err := f.Array()
		switch {
		case err != nil:
			return nil, nil, err
		case len(a.Shape) == 0 || len(a.Shape) > 2:
			return nil, nil, a.WrongShape("rows and columns")
		case len(a.Shape) == 2 || f.single != nil:
			return a.Names, a.Columns(), nil
		}
	}
	names = slices.Sorted(maps.Keys(f.members))
	for _, name := range names {
		a, err := f.Member(name)
		switch {
		case err != nil:
			return nil, nil, err
		case len(a.Shape) != 1:
			return nil, nil, a.WrongShape("one column")
		case len(columns) > 0 && len(a.Values) != len(columns[0]):
			return nil, nil, a.WrongShape(fmt.Sprintf("%d rows, as in %s", len(columns[0]), names[0]))
		}
		columns = append(columns, a.Values)
	}
	return names, columns, nil
}

// Columns returns a copy of the array by its last axis: element [k][i] is column
// k of row i, where the rows run over all the other axes. An array of one axis
// is one column.
func (a *Array) Columns() [][]float64 {
	if len(a.Shape) < 2 {
		return a.split(1)
	}
	return a.split(a.Shape[len(a.Shape)-1])
}

func (a *Array) split(width int) [][]float64 {
	columns := make([][]float64, width)
	for k := range columns {
		columns[k] = make([]float64, len(a.Values)/width)
		for i := range columns[k] {
			columns[k][i] = a.Values[i*width+k]
		}
	}
	return columns
}

// Points returns the array as points with the given coordinates: element [k][i]
// is coordinate k of point i. The shape is that of the array of points, such as
// [n] or [m, n]. Columns that bear the coordinates' names are picked by name;
// otherwise the last axis holds the coordinates, and on the line may be absent.
func (a *Array) Points(coordinates ...string) (x [][]float64, shape []int, err error) {
	dim, last := len(coordinates), len(a.Shape)-1
	var picked []int
	for _, name := range coordinates {
		if k := slices.IndexFunc(a.Names, func(s string) bool { return strings.EqualFold(s, name) }); k >= 0 {
			picked = append(picked, k)
		}
	}
	for _, name := range coordinates {
		if err := a.Omitted[name]; err != nil {
			return nil, nil, fmt.Errorf("%s: %w", a.Source, err)
		}
	}
	switch {
	case len(picked) == dim:
		all := a.Columns()
		for _, k := range picked {
			x = append(x, all[k])
		}
		return x, a.Shape[:1], nil
	case last > 0 && a.Shape[last] == dim:
		return a.split(dim), a.Shape[:last], nil
	case last == 0 && a.Shape[0] == dim && dim > 1:
		return a.split(dim), []int{1}, nil
	case last == 0 && dim == 1:
		return a.split(1), a.Shape, nil
	}
	want := fmt.Sprintf("n × %d, a row for each point (%s)", dim, strings.Join(coordinates, ", "))
	if last == 1 && a.Shape[0] == dim {
		want += "; transpose it"
	}
	return nil, nil, a.WrongShape(want)
}

// WrongShape returns the error that the array's shape is not the one described.
func (a *Array) WrongShape(want string) error {
	shape := "one number"
	if len(a.Shape) > 0 {
		shape = join(a.Shape, " × ")
	}
	if len(a.Omitted) > 0 {
		shape += fmt.Sprintf(" (without a column of text: %v)", a.Omitted[slices.Min(slices.Collect(maps.Keys(a.Omitted)))])
	}
	return fmt.Errorf("%s has the wrong shape: %s, where it should be %s", a.Source, shape, want)
}

func join(numbers []int, separator string) string {
	words := make([]string, len(numbers))
	for k, n := range numbers {
		words[k] = strconv.Itoa(n)
	}
	return strings.Join(words, separator)
}
