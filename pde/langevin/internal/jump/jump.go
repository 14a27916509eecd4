// Package jump factors the backward Euler step of a Markov jump process on a grid.
package jump

import (
	"context"
	"slices"

	"github.com/fempde/fempde/solvers"
)

// Rates calls visit for each jump, with its rate times the step. The jumps are the same in every call.
type Rates func(visit func(from, to int, rate float64))

// Step is the factors of I − step·A, for the generator A. Its zero value has none yet.
type Step struct {
	matrix  *solvers.CSR
	factors *solvers.LU
}

// Factor sets the factors for some states, each of which has a row and a column in a grid.
func (s *Step) Factor(states int, place func(state int) (row, column int), rates Rates) (err error) {
	options := solvers.Options{Dim: 2}
	if s.matrix == nil {
		pattern := solvers.NewBuilder(states, states)
		for i := range states {
			pattern.Add(i, i, 0)
			row, column := place(i)
			options.Coords = append(options.Coords, float64(row), float64(column))
		}
		rates(func(from, to int, _ float64) { pattern.Add(to, from, 0) })
		s.matrix = pattern.CSR()
	}
	a, diagonal := s.matrix, slices.Repeat([]float64{1}, states)
	rates(func(from, to int, rate float64) { a.Val[a.Find(to, from)], diagonal[from] = -rate, diagonal[from]+rate })
	for i, entry := range diagonal {
		a.Val[a.Find(i, i)] = entry
	}
	if s.factors != nil {
		return s.factors.Update(a)
	}
	s.factors, err = solvers.NewLU(context.Background(), a, options)
	return err
}

// Solve sets dst to the masses that r becomes in the step.
func (s *Step) Solve(dst, r []float64) { s.factors.Precondition(dst, r) }
