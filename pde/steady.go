package pde

import "fmt"

// MaxModes is the most rates that a steady solve may be asked for.
const MaxModes = 50

// Steady asks, in place of a run through time, for the stationary density and the slowest modes about it.
//
// The report then has one frame, at time 0. Its results are "rates" and "frequencies": the real and imaginary
// parts of the linearised equation's eigenvalues, by ascending rate and then frequency, each as often as its
// multiplicity and a conjugate pair once. The frame's fields include each [ModeName].
type Steady struct {
	// Modes is the number of rates, which may be zero.
	Modes int
}

// ExitProbability is the group of a steady result that has a number for each exit, and Committors that of its probes.
const ExitProbability, Committors = "exit_probability", Probes + ".committor"

// ModeName returns the name of the field that holds the eigenfunction of rate k, counted from zero.
func ModeName(k int) string { return fmt.Sprint("mode_", k+1) }

func (s *Settings) validateSteady() error {
	switch {
	case s.Steady == nil:
	case s.Steady.Modes < 0 || s.Steady.Modes > MaxModes:
		return Refuse("steady.modes", "%d is not between 0 and the limit of %d", s.Steady.Modes, MaxModes)
	case s.Time.Start != 0 || s.Time.End != 0 || s.Time.Step != 0 || len(s.Time.Outputs) > 0:
		return Refuse("steady", "it takes the place of time: remove one of them")
	}
	return nil
}

// ValidateUnsteady is [Settings.Validate] for an equation that has no steady state.
func (s *Settings) ValidateUnsteady() error {
	if s.Steady != nil {
		return Refuse("steady", "only fokker-planck, svgd and projected-langevin have a steady state to ask for")
	}
	return s.Validate()
}
