package coulomb_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
)

// semicircleMean integrates by Gauss and Chebyshev's rule of the second kind.
func semicircleMean(f func(x float64) float64) (mean float64) {
	const n = 1000
	for k := 1.0; k < n; k++ {
		sin, cos := math.Sincos(k * math.Pi / n)
		mean += 2 * sin * sin / n * f(math.Sqrt2*cos)
	}
	return mean
}

// Each statistic is added to V times its multiplier, so the conditioned gas is the semicircle.
func TestDependentStatisticsOnTheLine(t *testing.T) {
	long(t)
	potential, energy := "x^2", semicircleEnergy
	var constraints []coulomb.Constraint
	var alpha []float64
	for i := range 60 {
		k := float64(i + 1)
		mean := semicircleMean(func(x float64) float64 { return math.Cos(k * x) })
		alpha = append(alpha, 0.1*math.Sin(k*k)/k)
		potential, energy = fmt.Sprintf("%s + (%v)*cos(%v*x)", potential, alpha[i], k), energy+alpha[i]*mean
		constraints = append(constraints, coulomb.Constraint{Statistic: onLine("cos(%v*x)", k), Relation: coulomb.Equals, Bound: mean})
	}
	s := solve(t, gas(pde.Line(), onLine("%s", potential), constraints...))
	numbers{"energy": energy, moment: 0.5, probe: math.Sqrt(2-0.36) / math.Pi}.check(t, s, 1e-5)
	for i, want := range alpha {
		if q := find(s, fmt.Sprint("multipliers.", i)); !(math.Abs(q.Value-want) <= 3*q.Error) {
			t.Errorf("multiplier %d = %g ± %.1g, want %g", i, q.Value, q.Error, want)
		}
	}
	if !slices.ContainsFunc(s.Report().Notes, func(note string) bool { return strings.Contains(note, "ill conditioned") }) {
		t.Error("no note says that the multipliers are ill conditioned")
	}
}

// The bounds repeat each other exactly on the disc of radius √0.8, which the first alone gives.
func TestBoundsThatRepeatEachOther(t *testing.T) {
	var constraints []coulomb.Constraint
	for k := 1.0; k <= 30; k++ {
		constraints = append(constraints, coulomb.Constraint{Statistic: inPlane("x^2 + y^2 + %v*x", (k-15)/100), Relation: coulomb.AtMost, Bound: 0.4})
	}
	s := solve(t, gas(pde.Plane(), inPlane("x^2 + y^2"), constraints...))
	numbers{"energy": 0.65 - math.Log(0.8)/2, moment: 0.4}.check(t, s, 1e-5)
}

// The highest moment falls by twenty orders as the semicircle shrinks.
func TestHighMoments(t *testing.T) {
	var constraints []coulomb.Constraint
	for k := 2.0; k <= 200; k += 2 {
		bound := semicircleMean(func(x float64) float64 { return math.Pow(0.8*x, k) })
		constraints = append(constraints, coulomb.Constraint{Statistic: onLine("x^%v", k), Relation: coulomb.AtMost, Bound: bound})
	}
	s := solve(t, gas(pde.Line(), onLine("x^2"), constraints...))
	numbers{"energy": semicircleEnergy - 0.18 - math.Log(0.8), moment: 0.32}.check(t, s, 1e-5)
}

// Alone, the bound on x³ would be met by mass that escapes. The shift that the other brings meets it too.
func TestMomentThatOutgrowsThePotential(t *testing.T) {
	s := solve(t, gas(pde.Plane(), inPlane("x^2 + y^2"),
		coulomb.Constraint{Statistic: inPlane("x"), Relation: coulomb.AtLeast, Bound: 0.3},
		coulomb.Constraint{Statistic: inPlane("x^3"), Relation: coulomb.AtLeast, Bound: 0.24}))
	numbers{"energy": 0.84, multiplier: 0.6, "multipliers.1": 0}.check(t, s, 1e-5)
}

// By Newton's theorem each disc's missing mass sits on its rim, and is felt nowhere else.
func TestManyRegions(t *testing.T) {
	long(t)
	const radius, share, across = 0.06, 0.5, 5
	var constraints []coulomb.Constraint
	for i := range across * across {
		disc := mesh.Disc{Center: [2]float64{0.25 * float64(i/across-2), 0.25 * float64(i%across-2)}, Radius: radius}
		constraints = append(constraints, inside(disc, coulomb.AtMost, share*radius*radius))
	}
	p := ginibre(constraints...)
	p.Tolerance, p.Probes = 1e-4, nil
	alpha := radius * radius * (share - 1 - share*math.Log(share))
	numbers{multiplier: alpha, "multipliers.12": alpha, "singular_mass": across * across * radius * radius * (1 - share)}.check(t, solve(t, p), 1e-4)
}
