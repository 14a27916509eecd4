package transport

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/pde"
)

// addSpeed adds the root of the kinetic energy to a node's energies.
func (n *node) addSpeed() {
	speed := math.Sqrt(max(n.energies[0], 0))
	n.energies, n.errors = append(n.energies, speed), append(n.errors, min(math.Sqrt(n.errors[0]), n.errors[0]/(speed+1e-300)))
}

// simpsonRule is that of a fixed step.
var simpsonRule = &quad.Rule{X: []float64{0, 0.5, 1}, W: []float64{1. / 6, 4. / 6, 1. / 6}}

// lengthUntil returns the length of the path up to time t. Within a panel it integrates the interpolant of the speed.
func (q *timeQuadrature) lengthUntil(t float64) pde.Quantity {
	arc := pde.Quantity{Name: "arc_length"}
	for _, p := range q.panels {
		share, k := min(1, (q.parameter(t)-p.from)/(p.to-p.from)), len(p.values)-1
		if arc.Scale += p.values[k]; !(share > 0) {
			continue
		}
		basis, weights := quad.NewLagrange(p.rule.X), make([]float64, len(p.rule.X))
		for j, x := range p.rule.X {
			basis.Values(weights, share*x)
			arc.Value += share * p.rule.W[j] * floats.Dot(weights, p.speeds)
		}
		arc.Error += p.errors[k] + p.spaceErrors[k]
	}
	return arc
}

// parameter returns that by which the panels know a time.
func (q *timeQuadrature) parameter(t float64) float64 {
	if q.Time.Step > 0 {
		return t
	}
	return q.stretch.parameter(t)
}
