package coulomb_test

import (
	"math"
	"testing"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
)

// Under u² + kv² the gas fills an ellipse, with the half-axes √(2k/(1 + k)) and √(2/(k(1 + k))).
func TestSlantedSliver(t *testing.T) {
	long(t)
	const k = 1e5
	p := gas(pde.Plane(), inPlane("(0.6*x + 0.8*y)^2 + %v*(0.8*x - 0.6*y)^2", k))
	p.Probes = pde.PointsOf([]float64{0.3, 0.4})
	p.Observables = append(p.Observables, pde.Observable{Name: "across", Func: inPlane("(0.8*x - 0.6*y)^2").Value})
	s := solve(t, p)
	numbers{moment: (k + 1/k) / (2 * (1 + k)), "observables.across": 1 / (2 * k * (1 + k)), probe: (1 + k) / (2 * math.Pi)}.check(t, s, 1e-5)
}

// Under k(r² − ln r²) it fills the ring 1 ≤ r² ≤ 1 + 1/k.
func TestThinRing(t *testing.T) {
	long(t)
	const k = 3000.0
	p := gas(pde.Plane(), inPlane("%v*(x^2 + y^2 - log(x^2 + y^2))", k))
	p.Probes = pde.PointsOf([]float64{0.6 * (1 + 0.25/k), 0.8 * (1 + 0.25/k)})
	numbers{moment: 1 + 0.5/k, probe: k / math.Pi}.check(t, solve(t, p), 1e-5)
}

// The mass of a hole goes to its rim, which costs its torsional rigidity over 2π. By Saint-Venant's
// series, that of a half-disc of radius a is (π/2 − 4/π)a⁴.
func TestHoleWithCorners(t *testing.T) {
	long(t)
	const a = 0.6
	p := ginibre(coulomb.Constraint{Statistic: inPlane("(hypot(x, y) < %v)*(y > 0)", a), Relation: coulomb.AtMost})
	p.Tolerance, p.Probes = 1e-6, nil
	numbers{"excess_energy": (math.Pi/2 - 4/math.Pi) * math.Pow(a, 4) / (2 * math.Pi), "singular_mass": a * a / 2}.check(t, solve(t, p), 1e-6)
}

// The mass within r is the isotonic regression of rV′/2, which gives these numbers.
func TestGrooveBesideTheDisc(t *testing.T) {
	long(t)
	p := gas(pde.Plane(), inPlane("x^2 + y^2 - 0.3*cos((x^2 + y^2 - 1.44)/8)^1000000"))
	p.Tolerance, p.Probes = 1e-4, nil
	numbers{"energy": 0.70112965, "robin_constant": 0.77534693, moment: 0.74179028}.check(t, solve(t, p), 1e-4)
}
