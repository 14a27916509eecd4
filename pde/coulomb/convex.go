package coulomb

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// evenPart returns (k(d) + k(−d))/2, which is all of k that ∬k dμ dμ′ sees.
func evenPart(k pde.Func) pde.Func {
	return func(out []float64, x pde.Points, t float64) {
		mirror, other := pde.NewPoints(len(x), x.Len()), make([]float64, x.Len())
		for axis := range x {
			floats.ScaleTo(mirror[axis], -1, x[axis])
		}
		k(out, x, t)
		k(other, mirror, t)
		for i, value := range other {
			out[i] = (out[i] + value) / 2
		}
	}
}

// checkConvex refuses a pair constraint that does not cut out a convex set of
// measures, and gives each that must equal its bound the side that does.
func (g *gas) checkConvex() error {
	for i := range g.terms {
		t := &g.terms[i]
		if !t.isPair() {
			continue
		}
		key := constraintKey(t.index)
		negative, positive, defined := g.signs(evenPart(t.Pair.Value))
		side := AtMost
		if negative {
			side = AtLeast
		}
		switch {
		case !defined:
			return pde.Refuse(key+".pair", "the formula is undefined or infinite on a whole region")
		case negative && positive:
			return pde.Refuse(key, "not convex: the pair function is neither positive nor negative on signed measures of zero mass, "+
				"so no bound on it is convex. Use one such as a distance or a Gaussian")
		case t.Relation == Equals:
			t.Relation, t.exact = side, true
		case t.Relation != side && (negative || positive):
			return pde.Refuse(key, "not convex: %s on this pair statistic leaves a set of measures that is not convex, "+
				"so the minimiser need not be unique. Only %s can be solved", t.Relation, side)
		}
		if least, most := g.rangeOf(evenPart(t.Pair.Value)); t.Relation == AtMost && t.Bound <= least || t.Relation == AtLeast && t.Bound >= most {
			return pde.Refuse(key, "infeasible: the pair function lies between %.6g and %.6g, so no measure meets %s = %g. Loosen the bound",
				least, most, g.Constraints[t.index].Relation, t.Bound)
		}
	}
	return nil
}

// rangeOf returns the extremes of k on rings out to the size of the domain.
func (g *gas) rangeOf(k pde.Func) (least, most float64) {
	reach, at := 1e12*g.length, []point{0}
	if g.Domain.Bounded() {
		wall := boxOf(g.Domain.Shape)
		reach = norm(wall.hi - wall.lo)
	}
	for radius := reach; radius > 1e-3*g.length; radius /= 1.1 {
		at = append(at, ring(g.dim, 0, radius, 48)...)
	}
	values := slices.DeleteFunc(g.values(k, at), math.IsNaN)
	return slices.Min(values), slices.Max(values)
}

// signs reports which signs ∬k dν dν′ takes on signed measures ν of zero mass. They
// are tried on scattered points, at sizes about that of the gas.
func (g *gas) signs(k pde.Func) (negative, positive, defined bool) {
	const n = 48
	at := make([]point, n)
	for i := range at {
		_, turn := math.Modf(float64(i) * math.Phi)
		at[i] = complex((2*(float64(i)+turn/2))/n-1, 0)
		if g.dim == 2 {
			at[i] = times(math.Sqrt((float64(i)+0.5)/n), direction(2*math.Pi*turn))
		}
	}
	for _, size := range []float64{0.03, 0.3, 1.5, 4} {
		differences := make([]point, n*n)
		for i := range differences {
			differences[i] = times(size*g.length, at[i/n]-at[i%n])
		}
		table := g.values(k, differences)
		if !scalar.Finite(table[0]) {
			// A kernel that is singular at zero is taken just beside it.
			beside := g.values(k, []point{complex(1e-4*size*g.length, 0)})[0]
			for i := range n {
				table[i*n+i] = beside
			}
		}
		if !scalar.Finite(floats.Sum(table)) {
			return negative, positive, size > 1.5
		}
		// This is the form on the differences δᵢ − δ₀.
		form := mat.NewSymDense(n-1, nil)
		for i := 1; i < n; i++ {
			for j := i; j < n; j++ {
				form.SetSym(i-1, j-1, table[i*n+j]-table[i]-table[j]+table[0])
			}
		}
		var eigen mat.EigenSym
		eigen.Factorize(form, false)
		spectrum, noise := eigen.Values(nil), 1e-11*floats.Norm(table, math.Inf(1))
		negative, positive = negative || spectrum[0] < -noise, positive || spectrum[n-2] > noise
	}
	return negative, positive, true
}
