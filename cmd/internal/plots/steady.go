package plots

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fempde/fempde/pde"
)

// mostModes is the most that are drawn.
const mostModes = 6

// addSteady adds the figures of a steady state's spectrum, its first modes and its passages.
func (s *Solved) addSteady() {
	spectrum := Curve{Marks: true, NoLine: true}
	var modes []Panel
	for k := range s.Settings.Steady.Modes {
		rate, found := s.Solution.Report().Results.Find(fmt.Sprint("rates.", k))
		if !found {
			return
		}
		frequency, _ := s.Solution.Report().Results.Find(fmt.Sprint("frequencies.", k))
		spectrum.X, spectrum.Y = append(spectrum.X, frequency.Value), append(spectrum.Y, rate.Value)
		title := fmt.Sprintf("rate %.4g", rate.Value)
		if frequency.Value != 0 {
			title += fmt.Sprintf(", frequency %.4g", frequency.Value)
		}
		if k < mostModes && s.mesh != nil {
			modes = append(modes, s.field(pde.ModeName(k), title))
		}
	}
	if modes != nil {
		s.add(NewFigure("modes", "The slowest modes, as changes of the density."+s.key()+Some(mostModes, s.Settings.Steady.Modes, "modes"), modes...))
		s.add(spectrumFigure(spectrum))
	}
	if s.exits == nil || s.mesh == nil {
		return
	}
	// Passages are of interest up to the exits, where the density is faint.
	whole := *s
	if s.Settings.Domain.Bounded() {
		whole.window = s.mesh.Bounds()
	} else {
		whole.window = s.paddedWindow(0.15)
		whole.frameDomain()
	}
	var committors []Panel
	for _, exit := range s.exits[:min(len(s.exits), mostModes)] {
		committors = append(committors, whole.field("committor."+exit.Name, "exit “"+exit.Name+"”"))
	}
	if len(committors) > 1 {
		s.add(NewFigure("committor", "The probability of leaving by each exit, from each place."+s.key()+Some(mostModes, len(s.exits), "exits"), committors...))
	}
	s.add(NewFigure("exit_time", "The mean time to an exit, from each place."+s.key(), whole.field("exit_time", "")))
}

// field returns the panel of a field of the only frame.
func (s *Solved) field(name, title string) Panel {
	if s.Fields.Dim == 1 {
		chart := s.Profiles(name, 0)
		chart.Title = title
		return chart
	}
	m := s.Map(name, 0)
	m.Title, m.Unbounded = title, strings.HasPrefix(name, "mode") && !s.Settings.Domain.Bounded()
	return m
}

// spectrumFigure draws rates over their frequencies, with their conjugates, or in order if none oscillates.
func spectrumFigure(spectrum Curve) *Figure {
	chart := Chart{X: "frequency", Y: "rate", LogY: spectrum.SpansDecades()}
	if !chart.LogY {
		chart.YRange = [2]float64{0, 1.1 * slices.Max(spectrum.Y)}
	}
	if slices.Max(spectrum.X) == 0 {
		chart.X, chart.XRange = "mode", [2]float64{0.5, float64(len(spectrum.X)) + 0.5}
		for k := range spectrum.X {
			spectrum.X[k] = float64(k + 1)
			chart.XMarks = append(chart.XMarks, Mark{float64(k + 1), fmt.Sprint(k + 1)})
		}
	} else {
		for k, frequency := range spectrum.X {
			spectrum.X, spectrum.Y = append(spectrum.X, -frequency), append(spectrum.Y, spectrum.Y[k])
		}
	}
	chart.Curves = []Curve{spectrum}
	return NewFigure("spectrum", "The slowest eigenvalues.", chart)
}
