package coulomb

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// anderson accelerates a fixed-point iteration: it steps from the combination of the last
// few states whose weighted residual is least.
type anderson struct {
	states, residuals [][]float64
	weights           []float64
	// gram holds the residuals' inner products, each with those before it.
	gram [][]float64
}

// mix takes a state and its image, which it keeps, and returns the next state.
func (a *anderson) mix(state, image []float64, damping float64) []float64 {
	const memory = 12
	residual := floats.SubTo(image, image, state)
	if len(a.states) == memory {
		a.states, a.residuals, a.gram = a.states[1:], a.residuals[1:], a.gram[1:]
		for i := range a.gram {
			a.gram[i] = a.gram[i][1:]
		}
	}
	a.states, a.residuals, a.gram = append(a.states, state), append(a.residuals, residual), append(a.gram, nil)
	n, weighted := len(a.states), floats.MulTo(make([]float64, len(state)), residual, a.weights)
	floats.Mul(weighted, a.weights)
	for _, other := range a.residuals {
		a.gram[n-1] = append(a.gram[n-1], floats.Dot(weighted, other))
	}
	gram, shares := mat.NewSymDense(n, nil), mat.NewVecDense(n, slices.Repeat([]float64{1}, n))
	for i, row := range a.gram {
		for j, product := range row {
			gram.SetSym(i, j, product)
		}
		gram.SetSym(i, i, row[i]*(1+1e-6)+1e-300)
	}
	_ = shares.SolveVec(gram, shares) // the residuals differ widely in size, which only looks like a poor condition
	mixed := weighted
	clear(mixed)
	for i, state := range a.states {
		share := shares.AtVec(i) / mat.Sum(shares)
		floats.AddScaled(mixed, share, state)
		floats.AddScaled(mixed, damping*share, a.residuals[i])
	}
	return mixed
}
