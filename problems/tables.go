package problems

import (
	"slices"
	"strings"

	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/internal/table"
	"github.com/fempde/fempde/pde"
)

// tableFile reads the table or arrays in the file that v names. It is nil after a refusal.
func (v value) tableFile(options table.Options) *table.File {
	name, data := v.file()
	if v.r.err != nil {
		return nil
	}
	file, err := table.Parse(name, data, options)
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
		case !entry.isTable():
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
	entry.table("sum", "over", "columns", "grid")
	summand := entry.get("sum")
	summand.expect("the formula to sum, in quotes", textKind, numberKind)
	data := readData(entry.get("over"), entry.get("columns"))
	if r.err != nil {
		return nil
	}
	return r.scope.DefineSum(entry.node.name, summand.node.text, data)
}

// readData reads a table, whose columns go by the given names or else their own.
func readData(over, names value) (data formula.Data) {
	file := over.tableFile(table.Options{})
	if file == nil {
		return data
	}
	var err error
	if data.Names, data.Columns, err = file.Columns(); err != nil {
		over.refuse("%v", err)
		return data
	}
	data.Source, data.Unusable = over.node.text, file.Omitted()
	if !names.given() {
		if data.Names == nil {
			over.refuse(`%s has no header to name its columns: add one, or give columns = ["u", …]`, data.Source)
		}
		return data
	}
	data.Names = nil
	for _, item := range names.items() {
		name := item.text()
		if !formula.IsName(name) || slices.Contains(data.Names, name) {
			item.refuse("%q is not a name, or is given twice", name)
		}
		data.Names = append(data.Names, name)
	}
	if len(data.Names) != len(data.Columns) {
		names.refuse("%s has the wrong shape for %d name(s): it has %d column(s) of numbers", data.Source, len(data.Names), len(data.Columns))
	}
	return data
}

func (r *reader) defineGrid(entry value) error {
	variables := slices.Concat([]string{"x", "y"}, r.equation.variables, []string{"t"})
	entry.table(append([]string{"grid"}, variables...)...)
	var axes []formula.Axis
	var names []string
	for _, name := range variables {
		if ends := entry.get(name); ends.given() {
			span := ends.tuple(2)
			axes, names = append(axes, formula.Axis{Variable: name, Lo: span[0], Hi: span[1]}), append(names, name)
		}
	}
	if len(axes) == 0 || len(axes) > 2 {
		entry.refuse("give the ends of the grid in one or two variables, as in x = [-4, 4], y = [-3, 3]")
	}
	file := entry.get("grid").tableFile(table.Options{})
	if file == nil {
		return nil
	}
	values, err := file.Array("values", entry.node.name)
	if err != nil {
		return err
	}
	shape := slices.DeleteFunc(slices.Clone(values.Shape), func(n int) bool { return n == 1 })
	if len(shape) != len(axes) || values.Complex {
		return values.WrongShape("real values[i" + strings.Join(names, ", i") + "], with an axis for each range given")
	}
	for k := range axes {
		axes[k].Count = shape[k]
	}
	return r.scope.DefineGrid(entry.node.name, axes, values.Values)
}

// outsideGrid refuses the problem if, since the last call, its formulas have read
// a table outside its grid. That is then the cause of whatever the solver met.
func (r *reader) outsideGrid() error {
	name, err := r.scope.OutsideGrid()
	if err == nil {
		return nil
	}
	return pde.Refuse("parameters."+name, "%v, where it is undefined: give a bounded [domain] inside the grid", err)
}
