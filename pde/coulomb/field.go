package coulomb

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// field is the effective potential F = V − Σ αᵢ δSᵢ/δμ.
type field struct {
	*gas
	alpha []float64
	// slopes holds δS/δμ for each term. It is empty for one with a region.
	slopes []Function
}

// newField returns the field in which pair gives the slope of each pair term.
func (g *gas) newField(alpha []float64, pair func(i int) Function) field {
	f := field{g, alpha, make([]Function, len(g.terms))}
	for i, t := range g.terms {
		if t.isPair() {
			f.slopes[i] = pair(i)
		} else if t.bit == 0 {
			f.slopes[i] = t.Statistic
		}
	}
	return f
}

// combine sets out to the sum that makes F, of the part of each function that pick returns.
func (f field) combine(out []float64, x pde.Points, pick func(Function) pde.Func) {
	pick(f.Potential)(out, x, 0)
	s := borrow(1, len(out))
	defer s.release()
	part := s.arrays[0]
	for i, slope := range f.slopes {
		if slope.Value == nil || f.alpha[i] == 0 {
			continue
		}
		pick(slope)(part, x, 0)
		floats.AddScaled(out, -f.alpha[i], part)
	}
}

// value is F without the steps at the regions' rims.
func (f field) value(out []float64, x pde.Points, _ float64) {
	f.combine(out, x, func(part Function) pde.Func { return part.Value })
}

// density is ΔF/4π, which in the plane is the density wherever there is one.
func (f field) density(out []float64, x pde.Points, _ float64) {
	f.combine(out, x, func(part Function) pde.Func { return part.Laplacian })
	floats.Scale(1/(4*math.Pi), out)
}

// function returns the value and the gradient of F, without its steps.
func (f field) function() Function {
	return Function{Value: f.value, Gradient: func(out [][]float64, x pde.Points, _ float64) {
		f.Potential.Gradient(out, x, 0)
		part := pde.NewPoints(2, x.Len())
		for i, slope := range f.slopes {
			if slope.Value != nil && f.alpha[i] != 0 {
				slope.Gradient(part, x, 0)
				floats.AddScaled(out[0], -f.alpha[i], part[0])
				floats.AddScaled(out[1], -f.alpha[i], part[1])
			}
		}
	}}
}

// step is what the regions add to F in a zone.
func (f field) step(z zone) (sum float64) {
	for i := range f.terms {
		sum -= f.alpha[i] * f.terms[i].indicator(z)
	}
	return sum
}

// gapFunc is the gap 2U + F − C at any points, without the steps of F.
type gapFunc func(zs []point) []float64

// within returns the gap with its steps, which is +Inf in the zones that are not
// allowed and where it has no value.
func (f field) within(gap gapFunc, allowed func(zone) bool) gapFunc {
	return func(zs []point) []float64 {
		out, zones := slices.Repeat([]float64{math.Inf(1)}, len(zs)), f.zonesAt(zs...)
		scatter(out, func(i int) bool { return allowed(zones[i]) }, zs, gap)
		for i, z := range zones {
			if out[i] += f.step(z); !scalar.Finite(out[i]) {
				out[i] = math.Inf(1)
			}
		}
		return out
	}
}

// multipliers returns dE/d(bound) for each of the problem's constraints. A barrier's
// is the least that would keep its side empty by itself: the depth of the gap there,
// which is looked for from the given places and the potential's wells.
func (f field) multipliers(gap gapFunc, places []well) []float64 {
	out := make([]float64, len(f.Constraints))
	for i, t := range f.terms {
		if t.sign()*f.alpha[i] >= 0 { // one of the wrong sign is within its error of zero
			out[t.index] += f.alpha[i]
		}
	}
	places = slices.Concat(places, f.freeWells)
	for i, barrier := range f.barriers {
		alone := f.within(gap, func(z zone) bool {
			for j := range f.barriers {
				if f.barriers[j].bars(z) != (j == i) {
					return false
				}
			}
			return z&beyondWall == 0
		})
		starts := placesOf(places)
		depths := alone(starts)
		if k := floats.MinIdx(depths); scalar.Finite(depths[k]) {
			if _, depth := descend(alone, f.dim, starts[k], places[k].width, 24); depth < 0 {
				out[barrier.index] = -barrier.sign() * depth
			}
		}
	}
	return out
}

// descend polishes a local minimum of f near start by compass search, which needs no
// derivative and respects walls, beyond which f is +Inf or NaN. It halves its step the
// given number of times.
func descend(f func([]point) []float64, dim int, start point, step float64, halvings int) (point, float64) {
	best, lowest := start, f([]point{start})[0]
	if math.IsNaN(lowest) {
		lowest = math.Inf(1)
	}
	for moves := max(100, 3*halvings); halvings > 0 && moves > 0; {
		before, trials := lowest, ring(dim, best, step, 8)
		for k, value := range f(trials) {
			if value < lowest {
				best, lowest = trials[k], value
			}
		}
		if lowest < before {
			moves--
		} else {
			step, halvings = step/2, halvings-1
		}
	}
	return best, lowest
}
