package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/fempde/fempde/internal/output"
)

// document holds what the gallery reads of study.json, validation.json and summary.json.
type document struct {
	Runs []struct {
		Summary struct {
			Results struct{ Misfit float64 }
			Frames  []struct {
				Exact       map[string]float64 `json:"exact_errors"`
				Time        float64
				KL          float64
				DecayRate   float64 `json:"decay_rate"`
				Observables map[string]float64
			}
		}
	}
	Series []struct {
		Label      string
		H          []output.Number
		Quantities map[string]struct {
			Values []output.Number
			Order  output.Number
		}
	}
	Results    struct{ Misfit float64 }
	Consistent bool
	Frames     []struct{ Distance, Threshold float64 }
}

// orders expects a quantity to have these orders, one for each series.
func orders(path string, within float64, wanted ...float64) func(document) (string, bool) {
	return func(d document) (string, bool) {
		var seen, theory []string
		expected := len(d.Series) == len(wanted)
		for k, series := range d.Series[:min(len(d.Series), len(wanted))] {
			order := float64(series.Quantities[path].Order)
			expected = expected && math.Abs(order-wanted[k]) <= within
			seen, theory = append(seen, fmt.Sprintf("**%.2f**", order)), append(theory, fmt.Sprint(wanted[k]))
		}
		return fmt.Sprintf("Observed order: %s. In theory: %s.", strings.Join(seen, ", "), strings.Join(theory, ", ")), expected
	}
}

func falls(d document) (string, bool) {
	var seen []string
	distances, expected := d.Series[0].Quantities["distance"].Values, true
	for i, distance := range distances {
		seen, expected = append(seen, fmt.Sprintf("%.2g", distance)), expected && (i == 0 || distance < distances[i-1])
	}
	return "Distances: **" + strings.Join(seen, ", ") + "**.", expected && len(seen) > 1
}

func consistent(d document) (string, bool) {
	verdict := "Consistent"
	if !d.Consistent {
		verdict = "Inconsistent"
	}
	return fmt.Sprintf("**%s**: the distance is %.2g, and up to %.2g passes.", verdict, d.Frames[0].Distance, d.Frames[0].Threshold), d.Consistent
}

// decay expects the first run's rate to hold to the end, at twice the second's or more.
func decay(d document) (string, bool) {
	table := "| | `kl` at the end | `decay_rate` halfway | at the end |\n|---|---|---|---|"
	var rates [3][2]float64
	for i, name := range []string{"weighted SVGD", "plain SVGD", "Fokker–Planck"} {
		frames := d.Runs[i].Summary.Frames
		last := frames[len(frames)-1]
		rates[i] = [2]float64{frames[len(frames)/2].DecayRate, last.DecayRate}
		table += fmt.Sprintf("\n| %s | %.2g | %.3f | **%.3f** |", name, last.KL, rates[i][0], rates[i][1])
	}
	return table, math.Abs(rates[0][1]/rates[0][0]-1) < 0.1 && rates[0][1] > 2*rates[1][1]
}

// riccati compares the covariance s of unit Gaussian marginals with the solution
// of s′ = 2(1 − s(s + ε)), and the decay rate with its lower bound.
func riccati(epsilons ...float64) func(document) (string, bool) {
	return func(d document) (string, bool) {
		table, expected := "| ε | largest gap to the Riccati curve | least `decay_rate` | bound |\n|---|---|---|---|", true
		for i, eps := range epsilons {
			root := math.Sqrt(eps*eps + 4)
			stable, unstable := (root-eps)/2, (-root-eps)/2
			frames := d.Runs[i].Summary.Frames
			start := frames[0].Observables["covariance"]
			gap, rate := 0.0, math.Inf(1)
			for _, frame := range frames {
				u := (start - stable) / (start - unstable) * math.Exp(-2*root*frame.Time)
				gap, rate = max(gap, math.Abs(frame.Observables["covariance"]-(stable-u*unstable)/(1-u))), min(rate, frame.DecayRate)
			}
			bound := gaussianBound(eps)
			table += fmt.Sprintf("\n| %g | %.0e | **%.2f** | %.2f |", eps, gap, rate, bound)
			expected = expected && gap < 1e-4 && rate >= bound
		}
		return table, expected
	}
}

func crossover(d document) (string, bool) {
	gap := 0.0
	for i, fourth := range d.Series[0].Quantities["frames.0.observables.fourth"].Values {
		T := float64(d.Series[0].H[i])
		gap = max(gap, math.Abs(float64(fourth)*4/((1+T)*(2+3*T))-1))
	}
	return fmt.Sprintf("The largest relative gap to that is **%.0e**.", gap), gap < 1e-6
}

func squares(d document) (string, bool) {
	gap := 0.0
	for i, excess := range d.Series[0].Quantities["results.excess_energy"].Values {
		gap = max(gap, math.Abs(float64(excess-d.Series[0].H[i]*d.Series[0].H[i])))
	}
	return fmt.Sprintf("The largest gap to c² is **%.0e**.", gap), gap < 1e-4
}
