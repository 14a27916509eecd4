package langevin

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/pde"
)

func TestANarrowFarModeOfTheStartIsCovered(t *testing.T) {
	bowl := Marginal{Potential: pde.Pointwise(func(x, _, _ float64) float64 { return x * x / 2 })}
	p := &Problem{Marginals: []Marginal{bowl, bowl, bowl}, Dimension: 1, LogInitial: func(out []float64, x pde.Points, _ float64) {
		for i := range out {
			u, v, w := x[0][i], x[1][i], x[2][i]
			out[i] = floats.LogSumExp([]float64{-(u*u + v*v + w*w) / 2, 3*math.Ln10 - 50*((u-20)*(u-20)+(v-1)*(v-1)+w*w)})
		}
	}}
	p.Domain.Dim = 3
	found, err := survey(p)
	if err != nil {
		t.Fatal(err)
	}
	if found.startCore[0].hi < 20 {
		t.Errorf("the start's core is %v", found.startCore)
	}
}
