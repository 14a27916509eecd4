package coulomb_test

import (
	"math"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
)

// The lower edge of Marchenko and Pastur's law lies 5·10⁻⁵ from the pole. ∫V′ dμ = 0 and ∫xV′ dμ = 1 give the means.
func TestPoleBesideAnEdge(t *testing.T) {
	const a = 0.01
	p := gas(pde.Within(mesh.Interval{Max: 20}), onLine("x - %v*log(x)", a))
	p.Tolerance = 1e-8
	p.Observables = []pde.Observable{{Name: "mean", Func: onLine("x").Value}, {Name: "inverse", Func: onLine("1/x").Value}}
	numbers{"observables.mean": 1 + a, "observables.inverse": 1 / a}.check(t, solve(t, p), 1e-8)
}

// A ripple ε cos(kx) of V, far from the edges, adds −kε cos(kx)/2π to the density. What the envelope
// changes falls as the Gaussian's transform at k.
func TestRipplesOnTheLine(t *testing.T) {
	const k, epsilon = 300, 0.002
	p := gas(pde.Line(), onLine("x^2 + %v*cos(%v*x)*exp(-16*x^2)", epsilon, k))
	p.Tolerance, p.Probes = 1e-8, pde.PointsOf([]float64{0})
	s := solve(t, p)
	numbers{probe: math.Sqrt2/math.Pi - k*epsilon/(2*math.Pi), moment: 0.5}.check(t, s, 1e-8)

	restored, err := coulomb.Restore(p, s.Report(), s.State())
	if err != nil {
		t.Fatal(err)
	}
	if values, err := restored.Evaluate(t.Context(), p.Probes, 0); err != nil || values.Field("density")[0] != find(s, probe).Value {
		t.Errorf("the stored solution gives %v, %v", values, err)
	}
}
