package problems

import (
	"slices"

	"github.com/fempde/fempde/internal/formula"
	"github.com/fempde/fempde/pde"
)

const maxMeans, maxConserved = 32, 16

// differences names the variables of an interaction.
func differences() []string { return []string{"dx", "dy"} }

func (v value) isMean() bool { return v.isTable() && v.get("mean").given() }

// nameMeans finds the parameters that are means, which formulas then know as variables beside some others.
func (r *reader) nameMeans(variables []string) {
	for _, entry := range r.root.get("parameters").entries() {
		switch name := entry.node.name; {
		case !entry.isMean():
		case r.equation.name != "fokker-planck":
			entry.refuse("a mean is a parameter only in fokker-planck: to report an expectation, put it under [observables]")
		case len(r.means) == maxMeans:
			entry.refuse("a problem may have at most %d means", maxMeans)
		case slices.Contains(variables, name):
			entry.refuse("%s is a variable: give the mean another name", name)
		default:
			if err := formula.NewScope().DefineNumber(name, 0); err != nil {
				entry.refuse("%v", err)
				continue
			}
			r.means = append(r.means, name)
		}
	}
}

// withMeans returns some variables, and the means.
func (r *reader) withMeans(variables ...string) []string { return slices.Concat(variables, r.means) }

func (r *reader) usesMeans(e formula.Expr) bool { return slices.ContainsFunc(r.means, e.Uses) }

func (r *reader) readMeans() (means pde.Means) {
	for _, name := range r.means {
		entry := r.root.get("parameters").get(name)
		r.aliases[pde.MeanGroup+"."+name] = entry.key
		means = append(means, pde.Observable{Name: name, Func: r.function(entry.table("mean").get("mean").expr(r.withMeans(r.spaceTime()...)...))})
	}
	means, err := means.Ordered()
	r.fail(err)
	return means
}

// diffusionVariables returns those of a kernel and of an interaction, if the problem has them.
func diffusionVariables(r *reader) []string {
	if r.root.get(r.equation.name).get("interaction").given() {
		return withKernelVariables(differences()...)(r)
	}
	return withKernelVariables()(r)
}
