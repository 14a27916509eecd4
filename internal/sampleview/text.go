// Package sampleview turns samples and their validation into words, tables and pictures.
package sampleview

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/internal/report"
	"github.com/fempde/fempde/validation"
)

// RunTable returns what a sampler did.
func RunTable(run *validation.Run) output.Table {
	var table output.Table
	add := func(name, format string, args ...any) {
		table.Rows = append(table.Rows, []string{name, fmt.Sprintf(format, args...)})
	}
	add("method", "%s", run.Method)
	add("particles", "%d", run.Particles)
	if run.Systems > 1 {
		add("systems", "%d", run.Systems)
	}
	if run.Method != validation.Exact {
		add("steps", "%d", run.Steps)
		add("force evaluations", "%d", run.ForceEvaluations)
	}
	if run.Bandwidth > 0 {
		add("last bandwidth", "%.4g", run.Bandwidth)
	}
	if chain := run.ChainWork; chain != nil {
		r := chain.Rejection
		add("step", "%.3g, with friction %.3g", chain.Step, chain.Friction)
		add("warm-up", "%d steps, then a snapshot every %d", chain.Warmup, chain.Thin)
		add("rejected", "%.3g: Metropolis %.3g, projection %.3g, reverse check %.3g, region %.3g",
			r.Total, r.Metropolis, r.Forward, r.Backward+r.Reversibility, r.Region)
		add("constraint error", "%.1g", chain.ConstraintError)
	}
	add("seconds", "%.2g", run.Seconds)
	return table
}

// worst returns the place of the frame with the least p-value, the latest of any equals.
func worst(result *validation.Result) (k int) {
	for j, f := range result.Frames {
		if f.PValue <= result.Frames[k].PValue {
			k = j
		}
	}
	return k
}

func pValue(p float64) string {
	const least = 1e-12 // nothing is calibrated so far out
	if p < least {
		return fmt.Sprintf("< %g", least)
	}
	return fmt.Sprintf("%.2g", p)
}

// Describe puts a validation's verdict, tables and notes on a page.
func Describe(page *report.Page, result *validation.Result, converged bool) {
	f := result.Frames[worst(result)]
	null := fmt.Sprintf("%.0f independent draws", f.Effective)
	if result.Null == validation.Particles {
		null = fmt.Sprintf("the built-in method with %d particles, in %d replicas", result.Particles, result.Replicas)
	}
	page.Good = result.Consistent
	page.Verdict = fmt.Sprintf("%s with the mesh solution (p-value %s). Null %q: a right sampler is %s.",
		map[bool]string{true: "Consistent", false: "NOT consistent"}[result.Consistent], pValue(result.PValue), result.Null, null)
	page.Tables = []report.Table{{Table: frameTable(result)}, {Table: observableTable(result)}}
	when := ""
	if len(result.Frames) > 1 {
		when = fmt.Sprintf(" at t = %.6g", f.Time)
	}
	if !f.Consistent {
		page.Notes = append([]string{"What fails" + when + ":"}, findings(f)...)
	}
	if !f.Consistent && result.Null == validation.Independent && result.Equation == "projected-langevin" {
		page.Notes = append(page.Notes, "Particles that estimate their own drift can be noisier than independent draws across a sharp coupling: --null particles allows for that.")
	}
	if f.Outside > 0 {
		page.Notes = append(page.Notes, fmt.Sprintf("%d of the %d points%s lie where the solution has no density. They are counted like the rest.",
			f.Outside, result.Particles*result.Systems, when))
	}
	if result.Consistent && f.MeshError > f.NoiseFloor {
		page.Notes = append(page.Notes, "The mesh's error is above the sampling noise, so a smaller tolerance would make a sharper test.")
	}
	if !converged {
		page.Notes = append(page.Notes, "The solve missed its tolerance; the error that it reached is allowed for.")
	}
}

func findings(f validation.Frame) (notes []string) {
	for _, check := range f.Checks {
		if check.Finding != "" {
			notes = append(notes, fmt.Sprintf("- %s (p-value %s).", check.Finding, pValue(check.PValue)))
		}
	}
	if f.Explanation != nil {
		notes = append(notes, f.Explanation.Text)
	}
	return notes
}

func frameTable(result *validation.Result) output.Table {
	table := output.Table{Header: []string{"time", "distance", "noise floor", "threshold", "mesh error", "p-value", "verdict"}}
	for _, f := range result.Frames {
		verdict := map[bool]string{true: "consistent", false: "INCONSISTENT"}[f.Consistent]
		table.Rows = append(table.Rows, []string{fmt.Sprintf("%.6g", f.Time), fmt.Sprintf("%.3g", f.Distance), fmt.Sprintf("%.3g", f.NoiseFloor),
			fmt.Sprintf("%.3g", f.Threshold), fmt.Sprintf("%.1g", f.MeshError), pValue(f.PValue), verdict})
	}
	return table
}

func observableTable(result *validation.Result) output.Table {
	const mostFrames = 5
	plusMinus := func(value, err output.Number) string {
		if math.IsNaN(float64(err)) {
			return fmt.Sprintf("%.6g", value)
		}
		return output.PlusMinus(float64(value), float64(err))
	}
	table := output.Table{Header: []string{"observable", "time", "sample ± noise", "mesh ± error"}}
	shown := append(output.Spread(len(result.Frames), mostFrames), worst(result))
	slices.Sort(shown)
	shown = slices.Compact(shown)
	for _, name := range slices.Sorted(maps.Keys(result.Frames[0].Observables)) {
		for _, k := range shown {
			f := result.Frames[k]
			o := f.Observables[name]
			table.Rows = append(table.Rows, []string{name, fmt.Sprintf("%.6g", f.Time), plusMinus(o.Sample, o.Noise), plusMinus(o.Mesh, o.Error)})
		}
	}
	return table
}
