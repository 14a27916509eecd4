package problems

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/table"
	"github.com/fempde/fempde/pde"
)

// tableFile reads the table or arrays in the file that v names. It is nil after a refusal.
func (v value) tableFile() *table.File {
	name, data := v.file()
	if v.r.err != nil {
		return nil
	}
	file, err := table.Parse(name, data)
	if err != nil {
		v.refuse("%v", err)
	}
	return file
}

// defineTables adds the parameters that are sums over data or splines through grids.
func (r *reader) defineTables(entries []value) {
	for _, entry := range entries {
		var err error
		switch {
		case !entry.isTable() || entry.isMean():
		case entry.get("grid").given():
			err = r.defineGrid(entry)
		default:
			err = r.defineSum(entry)
		}
		if err != nil {
			entry.refuse("%v", err)
		}
	}
}

func (r *reader) defineSum(entry value) error {
	entry.table("sum", "over", "columns", "grid", "mean")
	summand := entry.get("sum")
	summand.expect("the formula to sum, in quotes", textKind, numberKind)
	data := readData(entry.get("over"), entry.get("columns"))
	if r.err != nil {
		return nil
	}
	return r.scope.DefineSum(entry.node.name, summand.node.text, data)
}

// readData reads a table, whose columns go by the given names or else their own. A column
// that is not all finite numbers is refused only by a formula that uses it.
func readData(over, names value) (data formula.Data) {
	file := over.tableFile()
	if file == nil {
		return data
	}
	all, numbers, err := file.Table()
	if err != nil {
		over.refuse("%v", err)
		return data
	}
	data.Source, data.Unusable = over.node.text, map[string]error{}
	nameOf := columnNames(over, names, numbers)
	var used []*table.Part
	var firstFault error
	for _, column := range all {
		name := cmp.Or(nameOf[column], column.Name)
		values, err := column.Values(scalar.Finite)
		switch {
		case name == "":
		case err != nil:
			data.Unusable[name], firstFault = err, cmp.Or(firstFault, err)
		default:
			data.Names, data.Columns, used = append(data.Names, name), append(data.Columns, values), append(used, column)
		}
	}
	if used == nil && firstFault != nil {
		over.refuse("%v", firstFault)
	}
	over.r.readings = append(over.r.readings, file.Used(all, used))
	return data
}

// columnNames returns the names that a sum gives to the columns of numbers, if it gives any.
func columnNames(over, names value, columns []*table.Part) map[*table.Part]string {
	if !names.given() {
		if columns[0].Name == "" {
			over.refuse(`%s has no header to name its columns: add one, or give columns = ["u", …]`, over.node.text)
		}
		return nil
	}
	items, nameOf := names.items(), map[*table.Part]string{}
	if len(items) != len(columns) {
		names.refuse("%s has the wrong shape for %d name(s): it has %d column(s) of numbers", over.node.text, len(items), len(columns))
		return nil
	}
	for k, item := range items {
		name := item.text()
		if !formula.IsName(name) || slices.Contains(slices.Collect(maps.Values(nameOf)), name) {
			item.refuse("%q is not a name, or is given twice", name)
		}
		nameOf[columns[k]] = name
	}
	return nameOf
}

func (r *reader) defineGrid(entry value) error {
	variables := slices.Concat([]string{"x", "y"}, r.variables(), []string{"t"})
	entry.table(append([]string{"grid", "columns", "coarse", "cut"}, variables...)...)
	var axes []formula.Axis
	for _, name := range variables {
		if ends := entry.get(name); ends.given() {
			span := ends.tuple(2)
			axes = append(axes, formula.Axis{Variable: name, Lo: span[0], Hi: span[1]})
		}
	}
	read := r.readMatrix
	switch columns := entry.get("columns"); {
	case columns.given() && axes != nil:
		entry.get(axes[0].Variable).refuse("with columns, the ranges come from the file: remove this one")
	case columns.given():
		read = r.readGridRows
	case len(axes) == 0 || len(axes) > formula.MaxGridAxes:
		entry.refuse(`give the ends of the grid in one to three variables, as in x = [-4, 4], y = [-3, 3]; or, for a table with a row for each point, columns = ["x", "y", "value"]`)
	}
	file := entry.get("grid").tableFile()
	if coarse := entry.get("coarse"); coarse.given() {
		if twin := coarse.tableFile(); r.origin.coarse {
			file = twin
		}
		r.checked = true
	}
	if file == nil {
		return nil
	}
	axes, values, err := read(entry, file, axes)
	if err != nil || r.err != nil {
		return err
	}
	if cuts := entry.get("cut"); cuts.given() && cuts.boolean() {
		if r.noteCut(entry, axes); r.wallFree() {
			return r.defineContinued(entry.node.name, axes, values)
		}
	}
	return r.scope.DefineGrid(entry.node.name, axes, values)
}

// readMatrix reads an array with an axis for each of the ranges, and counts their points.
func (r *reader) readMatrix(entry value, file *table.File, axes []formula.Axis) ([]formula.Axis, []float64, error) {
	if columns := file.GridColumns(); columns != nil && !r.origin.format1 {
		return nil, nil, fmt.Errorf(`%s has a row for each grid point, and is no matrix of values: in place of the ranges, name its coordinates and then its value, as in columns = ["%s", …]`,
			entry.get("grid").node.text, strings.Join(columns, `", "`))
	}
	matrix, reading, err := file.Matrix("values", entry.node.name)
	if err != nil {
		return nil, nil, err
	}
	shape := slices.DeleteFunc(slices.Clone(matrix.Shape), func(n int) bool { return n == 1 })
	if len(shape) != len(axes) || matrix.Complex {
		return nil, nil, matrix.WrongShape("real, with an axis for each range given; for a table with a row for each point, give its columns instead")
	}
	for k := range axes {
		axes[k].Count = shape[k]
	}
	r.readings = append(r.readings, reading)
	return axes, matrix.Values, nil
}

// readGridRows reads a table with a row for each grid point. Its coordinates are x, y and t.
func (r *reader) readGridRows(entry value, file *table.File, _ []formula.Axis) (axes []formula.Axis, _ []float64, _ error) {
	var columns []string
	for _, item := range entry.get("columns").items() {
		item.expect("a column's name, or its position from 1", textKind, numberKind)
		columns = append(columns, item.spelling())
	}
	if len(columns) < 2 || len(columns) > formula.MaxGridAxes+1 {
		entry.get("columns").refuse("give the columns of one to three coordinates, and then that of the value")
	}
	if r.err != nil {
		return nil, nil, nil
	}
	found, values, reading, err := file.Grid(columns)
	for k, axis := range found {
		axes = append(axes, formula.Axis{Variable: []string{"x", "y", "t"}[k], Lo: axis.Lo, Hi: axis.Hi, Count: axis.Count})
	}
	r.readings = append(r.readings, reading)
	return axes, values, err
}

// outsideGrid refuses the problem if, since the last call, its formulas have read
// a table outside its grid. That is then the cause of whatever the solver met.
func (r *reader) outsideGrid() error {
	name, variable, err := r.scope.OutsideGrid()
	if err == nil {
		return nil
	}
	advice := "give a bounded [domain] inside the grid"
	if variable == "t" {
		advice = "keep the times at which it is read inside the grid"
	}
	return pde.Refuse("parameters."+name, "%v, where it is undefined: %s", err, advice)
}
