// Package sampleview turns samples and their validation into words, tables and pictures.
package sampleview

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/fempde/fempde/cmd/internal/report"
	"github.com/fempde/fempde/internal/output"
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

// worst returns the place of the frame with the least p-value, the latest of any equals
// that has survivors to show.
func worst(result *validation.Result) (k int) {
	for j, f := range result.Frames {
		if least := result.Frames[k].PValue; f.PValue < least || f.PValue == least && f.Views != nil {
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

// Describe puts a validation's verdict, tables and notes on a page. The solution has so
// many frames.
func Describe(page *report.Page, result *validation.Result, s *validation.Samples, frames int) {
	k := worst(result)
	f := result.Frames[k]
	null := fmt.Sprintf("%.0f independent draws", f.Effective)
	if f.Survival != nil {
		null = "independent draws"
	}
	if result.Chain {
		null += " in its slower directions"
	}
	if result.Null == validation.Particles {
		null = fmt.Sprintf("the built-in method with %d particles, in %d replicas", result.Particles, result.Replicas)
	}
	verdict, when := "NOT consistent", ""
	if page.Good = result.Consistent; page.Good {
		verdict = "Consistent"
	}
	page.Verdict = fmt.Sprintf("%s with the mesh solution (p-value %s). Null %q: a right sampler is %s.", verdict, pValue(result.PValue), result.Null, null)
	page.Tables = []report.Table{{Table: frameTable(result)}}
	means := "observable"
	if f.Survival != nil {
		means = "over survivors"
		page.Tables = append(page.Tables, report.Table{Table: observableTable(result, "share", shares)})
	}
	if table := observableTable(result, means, func(f validation.Frame) map[string]validation.Observable { return f.Observables }); table.Rows != nil {
		page.Tables = append(page.Tables, report.Table{Table: table})
	}
	if len(result.Frames) > 1 {
		when = fmt.Sprintf(" at t = %.6g", f.Time)
	}
	if !f.Consistent {
		page.Notes = slices.Concat([]string{"What fails" + when + ":"}, findings(f), hints(result, s, k, frames))
	}
	note := func(applies bool, format string, args ...any) {
		if applies {
			page.Notes = append(page.Notes, fmt.Sprintf(format, args...))
		}
	}
	note(result.DysonIndex > 0, "They pass as a gas of Dyson index %g. If that is yours, say so with --set sampler.beta=%[1]g.", result.DysonIndex)
	note(f.Outside > 0, "The solution has no density at %d of the %d points%s. They are counted like the rest.", f.Outside, s.Frames[k].Len(), when)
	note(slices.ContainsFunc(result.Frames, func(f validation.Frame) bool { return f.Views == nil }), "A frame without a distance has too few survivors to compare, and is judged by their share alone.")
	note(f.Rounding > 0, "The samples are rounded to steps of %.2g, which is allowed for. More digits would make a sharper test.", f.Rounding)
	note(result.SlowChain, "The built-in chain mixes too slowly here to stand for a right sampler. Independent draws are a far weaker test of a gas.")
	note(result.Consistent && f.MeshError > f.NoiseFloor, "The mesh's error is above the sampling noise, so a smaller tolerance would make a sharper test.")
	note(!result.Converged, "The solve missed its tolerance; the error that it reached is allowed for.")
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
		var failed []string
		for _, check := range f.Checks {
			if check.Finding != "" {
				failed = append(failed, check.Name)
			}
		}
		verdict := "consistent"
		if !f.Consistent {
			verdict = "FAILS " + strings.Join(failed, ", ")
		}
		distances := []string{fmt.Sprintf("%.3g", f.Distance), fmt.Sprintf("%.3g", f.NoiseFloor), fmt.Sprintf("%.3g", f.DistanceThreshold), fmt.Sprintf("%.1g", f.MeshError)}
		if f.Views == nil {
			distances = slices.Repeat([]string{"–"}, len(distances))
		}
		table.Rows = append(table.Rows, slices.Concat([]string{fmt.Sprintf("%.6g", f.Time)}, distances, []string{pValue(f.PValue), verdict}))
	}
	return table
}

// shares returns those that survive and that have taken each exit, by their paths.
func shares(f validation.Frame) map[string]validation.Observable {
	all := map[string]validation.Observable{"survival": *f.Survival}
	for name, share := range f.Exited {
		all["exited."+name] = share
	}
	return all
}

// observableTable returns the means that of picks from each frame, under a heading.
func observableTable(result *validation.Result, heading string, of func(validation.Frame) map[string]validation.Observable) output.Table {
	const mostFrames = 5
	plusMinus := func(value, err output.Number) string {
		if math.IsNaN(float64(err)) {
			return fmt.Sprintf("%.6g", value)
		}
		return output.PlusMinus(float64(value), float64(err))
	}
	table := output.Table{Header: []string{heading, "time", "sample ± noise", "mesh ± error", "allowance", "deviation"}}
	shown := append(output.Spread(len(result.Frames), mostFrames), worst(result))
	slices.Sort(shown)
	shown = slices.DeleteFunc(slices.Compact(shown), func(k int) bool { return of(result.Frames[k]) == nil })
	if len(shown) == 0 {
		return table
	}
	for _, name := range slices.Sorted(maps.Keys(of(result.Frames[shown[0]]))) {
		for _, k := range shown {
			f := result.Frames[k]
			o := of(f)[name]
			table.Rows = append(table.Rows, []string{name, fmt.Sprintf("%.6g", f.Time), plusMinus(o.Sample, o.Noise), plusMinus(o.Mesh, o.Error),
				fmt.Sprintf("%.1g", o.Allowance), fmt.Sprintf("%+.1f σ", o.Deviation)})
		}
	}
	return table
}
