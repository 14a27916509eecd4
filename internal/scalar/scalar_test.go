package scalar

import (
	"math"
	"testing"
)

func TestFinite(t *testing.T) {
	for _, x := range []float64{0, -1, math.MaxFloat64, math.SmallestNonzeroFloat64, math.Inf(1), math.Inf(-1), math.NaN()} {
		if want := !math.IsNaN(x) && !math.IsInf(x, 0); Finite(x) != want {
			t.Errorf("Finite(%g) is not %v", x, want)
		}
	}
}
