package problems

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fempde/fempde/internal/table"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/inverse"
)

func readInverse(r *reader) model {
	section := r.section("features", "blur", "channel", "noise", "data", "basis", "offset", "start", "lambda", "mu", "gamma")
	domain := r.domain()
	r.shape = domain.Shape
	problem := inverse.Problem{
		Blur:   section.get("blur").numberOrZero(),
		Noise:  section.get("noise").numbers(),
		Start:  section.get("start").numbers(),
		Lambda: section.get("lambda").number(),
		Mu:     section.get("mu").numberOrZero(),
		Gamma:  section.get("gamma").numberOrZero(),
	}
	for _, item := range section.get("features").atMost(inverse.MaxFeatures, "features").items() {
		problem.Features = append(problem.Features, inverse.Function{Name: item.spelling(), Value: r.function(item.expr(r.coordinates...))})
	}
	if channel := section.get("channel"); channel.given() {
		if section.get("blur").given() {
			channel.refuse("it takes the place of blur: remove one of the two")
		}
		variables := slices.Concat(r.coordinates, channelNoises(r))
		for _, e := range channel.vector(variables...) {
			problem.Channel = append(problem.Channel, r.functionOf(variables, e))
		}
	}
	if basis := section.get("basis"); basis.given() && len(basis.items()) == 0 {
		basis.refuse("the list is empty: give its functions, or leave the key out to use the whole space")
	}
	for _, item := range section.get("basis").items() {
		problem.Basis = append(problem.Basis, item.logDensityTerm(asDirection))
	}
	if offset := section.get("offset"); offset.given() {
		problem.Offset = offset.logDensityTerm(asLogDensity)
	}
	if len(problem.Noise) == 1 {
		problem.Noise = slices.Repeat(problem.Noise, len(problem.Features))
	}
	problem.Data = section.get("data").observations(problem.Features)

	span := r.root.get("time").table("start", "end", "outputs", "step")
	for _, name := range []string{"start", "end", "outputs"} {
		if entry := span.get(name); entry.given() {
			entry.refuse("the frames of an inverse problem are the times in its data: remove this key, and use fempde eval --time for other times")
		}
	}
	problem.Settings = r.settings(domain, pde.Time{Step: span.get("step").positiveOr(0)})
	if exact := r.root.get("exact"); exact.hasDensity("density") {
		problem.ExactScore = r.vectorFunc(r.gradient(exact.logDensity("density", r.spaceTime()...))...)
	}
	if r.err == nil {
		r.fail(problem.Complete())
	}
	return pose(&problem, &problem.Settings, inverse.Solve, inverse.Restore)
}

// channelNoises returns the variables of a channel, if the problem has one.
func channelNoises(r *reader) []string {
	if r.root.get("inverse").get("channel").given() {
		return []string{"n1", "n2"}
	}
	return nil
}

// spelling returns a formula as it was typed.
func (v value) spelling() string {
	if v.node.kind == numberKind {
		return fmt.Sprint(v.number())
	}
	return v.node.text
}

// logDensityTerm reads a function of the basis, or the offset.
func (v value) logDensityTerm(u use) inverse.Function {
	return inverse.Function{Name: v.spelling(), Value: v.r.function(v.levelled(v.expr(v.r.coordinates...), u))}
}

// observations reads a table of a time and then one column for each feature.
func (v value) observations(features []inverse.Function) (data []inverse.Observation) {
	file := v.tableFile()
	if file == nil {
		return nil
	}
	all, used, err := file.Table()
	if len(used) <= len(features) {
		// A column of text or of nothing is then one that was meant.
		used = slices.DeleteFunc(slices.Clone(all), func(p *table.Part) bool { return p.Name == "" && !slices.Contains(used, p) })
	}
	names, columns := make([]string, len(used)), make([][]float64, len(used))
	for k := 0; k < len(used) && err == nil; k++ {
		names[k] = used[k].Name
		columns[k], err = used[k].Values(table.OrMissing)
	}
	if err != nil {
		v.refuse("%v", err)
		return nil
	}
	v.checkColumnOrder(names, features)
	reading := file.Used(all, used)
	reading.Time, reading.Values = reading.Values[0], reading.Values[1:]
	v.r.readings = append(v.r.readings, reading)
	for i, t := range columns[0] {
		row := inverse.Observation{Time: t}
		for _, column := range columns[1:] {
			row.Values = append(row.Values, column[i])
		}
		data = append(data, row)
	}
	return data
}

// checkColumnOrder refuses a header that shows the columns to be out of order.
func (v value) checkColumnOrder(names []string, features []inverse.Function) {
	isTime := func(name string) bool { return strings.EqualFold(name, "time") || name == "t" }
	for k, name := range names {
		j := slices.IndexFunc(features, func(f inverse.Function) bool { return f.Name == name })
		if k > 0 && isTime(name) && !isTime(names[0]) {
			v.refuse("%q is column %d, but the time must come first, and then the features in their order", name, k+1)
		} else if j >= 0 && k > 0 && k <= len(features) && features[k-1].Name != name {
			v.refuse("column %d is headed %q, which is feature %d: after the time, give the columns in the order of the features", k+1, name, j+1)
		}
	}
}
