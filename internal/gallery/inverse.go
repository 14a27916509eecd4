package main

import (
	"fmt"
	"math"
)

// inverses returns the results on recovering a path from observations.
func inverses() []entry {
	return []entry{{
		name: "sensors", title: "Inverse problem: two modes from 25 sensors, with no basis",
		about:   "The data are synthetic, at 11 times. As the weights λ, μ and γ fall together, so does the misfit.",
		command: "study sensors --vary parameters.weight=1000,100,10,1 --quantity misfit --quantity exact_errors.density",
		picture: "history.png", judge: misfits("1000", "100", "10", "1"),
	}, {
		name: "recovery", title: "Inverse problem: the law, the score and the velocity are recovered",
		about: "The truth is a Gaussian that moves and breathes, in an observable basis. The synthetic data have the spacing Δ and noise of size Δ²/5,\n" +
			"and λ = Δ³/5. The errors are root mean squares over the frames, as in Propositions 4.18 to 4.20 of the paper on Bayes–Hilbert flows.",
		command: "study recovery-5.toml --vary problem=recovery-5.toml,recovery-10.toml,recovery-20.toml,recovery-40.toml" +
			" --quantity exact_errors.density --quantity exact_errors.score --quantity exact_errors.velocity",
		picture: "history.png", judge: recovered,
	}}
}

// meanError returns the root mean square of one of a run's exact errors.
func (d document) meanError(run int, field string) float64 {
	frames, sum := d.Runs[run].Summary.Frames, 0.0
	for _, frame := range frames {
		sum += frame.Exact[field] * frame.Exact[field]
	}
	return math.Sqrt(sum / float64(len(frames)))
}

// misfits expects the misfit to fall from run to run.
func misfits(weights ...string) func(document) (string, bool) {
	return func(d document) (string, bool) {
		table, expected := "| `weight` | `misfit` | L¹ error of the density |\n|---|---|---|", len(d.Runs) == len(weights)
		for i := 0; i < len(weights) && i < len(d.Runs); i++ {
			misfit := d.Runs[i].Summary.Results.Misfit
			table += fmt.Sprintf("\n| %s | **%.1e** | %.2f |", weights[i], misfit, d.meanError(i, "density"))
			expected = expected && misfit > 0 && (i == 0 || misfit < d.Runs[i-1].Summary.Results.Misfit)
		}
		return table, expected
	}
}

// recovered expects all three errors to fall from run to run.
func recovered(d document) (string, bool) {
	table, expected := "| observations | law, in L¹ | score, in L²(ρ) | velocity, in L²(ρ) |\n|---|---|---|---|", len(d.Runs) > 1
	for i, run := range d.Runs {
		table += fmt.Sprintf("\n| %d |", len(run.Summary.Frames))
		for _, field := range []string{"density", "score", "velocity"} {
			table += fmt.Sprintf(" **%.1e** |", d.meanError(i, field))
			expected = expected && (i == 0 || d.meanError(i, field) < d.meanError(i-1, field))
		}
	}
	return table, expected
}
