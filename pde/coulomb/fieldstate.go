package coulomb

import (
	"fmt"
	"slices"

	"github.com/fempde/fempde/pde"
)

// splinedField returns the field whose pair terms have the given slopes.
func (g *gas) splinedField(alpha []float64, splines []*pairSpline) field {
	return g.newField(slices.Clone(alpha), func(i int) Function { return splines[i].function(g.terms[i].Pair.Value) })
}

func splineName(i int) string { return fmt.Sprintf("pair%d_", i) }

// store stores the gas's length, the multipliers and the pair terms' slopes.
func (f field) store(s pde.State, splines []*pairSpline) {
	s.PutFloats("field", append([]float64{f.length}, f.alpha...), 1)
	for i, spline := range splines {
		if spline != nil {
			s.PutFloats(splineName(i)+"lattice", []float64{real(spline.origin), imag(spline.origin), spline.spacing}, 1)
			s.PutFloats(splineName(i)+"coefficients", spline.coefficients, spline.size[0])
		}
	}
}

// restoreField sets the gas's length, and returns the rest of what [field.store] has stored.
func (g *gas) restoreField(s pde.State) (alpha []float64, splines []*pairSpline, err error) {
	numbers := s["field"].Floats
	if len(numbers) != 1+len(g.terms) {
		return nil, nil, pde.Damaged("field")
	}
	g.length = numbers[0]
	splines = make([]*pairSpline, len(g.terms))
	for i, t := range g.terms {
		if !t.isPair() {
			continue
		}
		frame, table := s[splineName(i)+"lattice"].Floats, s[splineName(i)+"coefficients"]
		if len(frame) != 3 || len(table.Shape) != 2 || table.Shape[0]*table.Shape[1] != len(table.Floats) {
			return nil, nil, pde.Damaged(splineName(i) + "coefficients")
		}
		splines[i] = &pairSpline{lattice: lattice{complex(frame[0], frame[1]), frame[2], [2]int{table.Shape[1], table.Shape[0]}}, coefficients: table.Floats}
	}
	return numbers[1:], splines, nil
}
