package problems

import (
	"slices"
	"strings"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/svgd"
)

// The variables of a kernel.
const distanceName, bandwidthName = "r", "h"

// isKernelFormula reports whether a kernel is given by a formula, and not by its name.
func isKernelFormula(entry value) bool {
	return entry.given() && entry.node.kind == textKind && strings.ContainsAny(entry.node.text, "()^/*+")
}

// withKernelVariables returns some variables, and those of a kernel if the problem has one as
// a formula and no parameter of that name. So other problems may use the names as they like.
func withKernelVariables(others ...string) func(*reader) []string {
	return func(r *reader) []string {
		table, names := r.root.get(r.equation.name), slices.Clone(others)
		own, parameters := isKernelFormula(table.get("kernel")), r.root.get("parameters")
		if (own || table.get("ksd").given()) && !parameters.get(distanceName).given() {
			names = append(names, distanceName)
		}
		if own && !parameters.get(bandwidthName).given() {
			names = append(names, bandwidthName)
		}
		return names
	}
}

// radial compiles a kernel in some of its variables.
func (v value) radial(variables ...string) pde.Func {
	if parameter := v.r.root.get("parameters").get(distanceName); parameter.given() {
		parameter.refuse("in a kernel, r is the distance: give this parameter another name")
	}
	return v.r.functionOf(variables, v.expr(variables...))
}

func readKernel(table value) (svgd.Kernel, pde.Func) {
	entry, rule := table.get("kernel"), table.get("bandwidth")
	if !isKernelFormula(entry) {
		kernels := []string{svgd.Local: "local", svgd.Gaussian: "gaussian", svgd.Bessel: "bessel", svgd.RBF: "rbf", svgd.IMQ: "imq"}
		return svgd.Kernel(slices.Index(kernels, entry.word(kernels...))), nil
	}
	if parameter := table.r.root.get("parameters").get(bandwidthName); parameter.given() && rule.given() && strings.TrimSpace(rule.node.text) != bandwidthName {
		parameter.refuse("in a kernel, h is the bandwidth: give this parameter another name")
	}
	return svgd.Radial, entry.radial(distanceName, bandwidthName)
}

// readDiscrepancy returns the kernel of ksd, or nil.
func readDiscrepancy(table value) pde.Func {
	if entry := table.get("ksd"); entry.given() {
		return entry.radial(distanceName)
	}
	return nil
}
