package flow

import (
	"fmt"
	"math"
	"slices"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

// modes is the fields that a steady solution has beside its density. All lie on that one's mesh, and the eigenfunctions have its weight.
type modes struct {
	flow     *Flow
	weight   *galerkin.Weight
	shapes   [][]*fem.Function
	passages []*fem.Function
}

func newModes(f *Flow, s *galerkin.Spectrum) *modes {
	return &modes{f, s.Density.Weight, s.Modes, s.Passages}
}

// passagesAt returns the exit time and each committor at some points. They are NaN beyond the mesh, unless that is in an exit.
func (m *modes) passagesAt(x pde.Points) (passages [][]float64) {
	if m.passages == nil || x.Len() == 0 {
		return nil
	}
	passages, inside := pde.NewPoints(len(m.passages), x.Len()), make([]float64, x.Len())
	for k, u := range m.passages {
		u.Evaluate(passages[k], nil, x)
	}
	for exit, set := range m.flow.exitSets() {
		set(inside, x, 0)
		for i := range inside {
			for k := 0; k < len(passages) && inside[i] > 0; k++ {
				if passages[k][i] = 0; k == 1+exit {
					passages[k][i] = 1
				}
			}
		}
	}
	return passages
}

var partNames = [2]string{"", "_imag"}

// at returns the fields at some points.
func (m *modes) at(x pde.Points) (fields []pde.Field) {
	if m == nil {
		return nil
	}
	for k, parts := range m.shapes {
		for j, u := range parts {
			field := pde.Field{Name: pde.ModeName(k) + partNames[j], Values: make([]float64, x.Len())}
			if x.Len() > 0 {
				(&galerkin.State{U: u, Weight: m.weight}).Density(field.Values, x, 0)
			}
			fields = append(fields, field)
		}
	}
	passages := m.passagesAt(x)
	for k := range m.passages {
		field, most := pde.Field{Name: exitTime}, math.Inf(1)
		if k > 0 {
			field.Name, most = "committor."+m.flow.Exits[k-1].Name, 1
		}
		for i := range x.Len() {
			field.Values = append(field.Values, min(max(passages[k][i], 0), most))
		}
		fields = append(fields, field)
	}
	return fields
}

func passagePrefix(k int) string { return fmt.Sprintf("passage_%d_", k) }

// store adds the nodal values alone, cell by cell, since the mesh is the density's.
func (m *modes) store(state pde.State) {
	put := func(prefix string, u *fem.Function) {
		own := pde.State{}
		own.PutFunction("", u)
		state[prefix+"values"] = own["values"]
	}
	for k, parts := range m.shapes {
		for j, u := range parts {
			put(pde.ModeName(k)+partNames[j]+"_", u)
		}
	}
	for k, u := range m.passages {
		put(passagePrefix(k), u)
	}
	state["format"] = format(steadyFormat)
}

func restoreModes(f *Flow, density *galerkin.State, state pde.State) (m *modes, err error) {
	if f.Steady == nil {
		return nil, errDamaged
	}
	m = &modes{flow: f, weight: density.Weight}
	own := pde.State{}
	own.PutFunction("", density.U)
	get := func(prefix string) *fem.Function {
		own["values"] = state[prefix+"values"]
		if !slices.Equal(own["values"].Shape, state[framePrefix(0)+"values"].Shape) {
			err = pde.Damaged(prefix + "values")
			return nil
		}
		u, failure := own.Function("")
		if failure != nil {
			err = failure
		}
		return u
	}
	for k := range f.Steady.Modes {
		parts := []*fem.Function{get(pde.ModeName(k) + "_")}
		if prefix := pde.ModeName(k) + partNames[1] + "_"; state[prefix+"values"].Shape != nil {
			parts = append(parts, get(prefix))
		}
		m.shapes = append(m.shapes, parts)
	}
	for k := 0; k <= len(f.Exits) && f.Exits != nil; k++ {
		m.passages = append(m.passages, get(passagePrefix(k)))
	}
	return m, err
}
