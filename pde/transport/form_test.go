package transport

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

func TestDerivativesAgainstDifferences(t *testing.T) {
	V, err := fem.NewLagrange(mesh.Rectangle{Min: [2]float64{-2, -1}, Max: [2]float64{2, 2}}.Grid(6, 5), 3)
	if err != nil {
		t.Fatal(err)
	}
	eta := func(x, y, _ float64) float64 { return 2 + math.Sin(x-y) + x*y/3 }
	at := func(step float64) *Form {
		f, err := NewForm(t.Context(), V, 0,
			pde.Pointwise(func(x, y, t float64) float64 { return -x*x - y*y/2 + x*y/2 + step*eta(x, y, t) }),
			pde.Pointwise(func(x, y, _ float64) float64 { return x + y*y }),
			pde.Pointwise(func(x, y, _ float64) float64 { return math.Cos(x + y) }))
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
	const step = 1e-5
	form, ahead, behind := at(0), at(step), at(-step)

	var difference mat.Dense
	difference.Sub(ahead.Matrix(), behind.Matrix())
	difference.Scale(1/(2*step), &difference)
	if got := form.Derivative(pde.Pointwise(eta)); !mat.EqualApprox(got, &difference, 1e-8) {
		t.Errorf("the derivative is\n%v\nbut differences give\n%v", mat.Formatted(got), mat.Formatted(&difference))
	}

	chi, err := form.Linearise(t.Context(), 1, pde.Pointwise(eta))
	if err != nil {
		t.Fatal(err)
	}
	slope := func(u *fem.Function) float64 {
		_, gradient := u.NewReader().At(17, 0.2, 0.3)
		return gradient[0] + 2*gradient[1]
	}
	if want := (slope(ahead.Potential(1)) - slope(behind.Potential(1))) / (2 * step); math.Abs(slope(chi)-want) > 1e-8 || math.Abs(want) < 1e-3 {
		t.Errorf("the velocity's derivative is %g, but differences give %g", slope(chi), want)
	}
}
