package fem

import (
	"slices"

	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/mesh"
)

// Rim is a quadrature rule on some sides of a space's mesh, for the terms of a form on the boundary.
type Rim struct {
	// X holds the points by coordinate, side after side, and Normal the outward normals times the weights.
	X, Normal [][]float64
	// PerSide is the number of points on each side.
	PerSide int

	sides []mesh.Side
	// unknowns holds each side's, and basis their functions at its points, a row for each.
	unknowns [][]int32
	basis    [3][]float64
	// places holds, for each side of a cell, where its unknowns come among the cell's.
	places [3][]int
}

// Rim returns a rule on some sides that is exact for products of two functions and a cubic.
func (V *Space) Rim(sides []mesh.Side) *Rim {
	m, e := V.Mesh, V.element
	nodes, weights := []float64{0}, []float64{1}
	if m.Dim == 2 {
		nodes, weights = quad.Gauss(V.Degree + 2)
	}
	rim := &Rim{X: make([][]float64, m.Dim), Normal: make([][]float64, m.Dim), PerSide: len(nodes), sides: sides}
	for _, side := range sides {
		r, s := make([]float64, len(nodes)), make([]float64, len(nodes))
		for i, share := range nodes {
			p, normal := m.Along(side, share)
			r[i], s[i] = side.Reference(share)
			for k := range rim.X {
				rim.X[k], rim.Normal[k] = append(rim.X[k], p[k]), append(rim.Normal[k], weights[i]*normal[k])
			}
		}
		if rim.places[side.Local] == nil {
			values := e.tabulate(r, s).value
			for i, index := range e.lattice {
				if index[side.Local] == [2]int{V.Degree, 0}[m.Dim-1] {
					rim.places[side.Local], rim.basis[side.Local] = append(rim.places[side.Local], i), append(rim.basis[side.Local], values[i*len(r):][:len(r)]...)
				}
			}
		}
		all, own := V.CellUnknowns(nil, side.Cell), []int32{}
		for _, i := range rim.places[side.Local] {
			own = append(own, all[i])
		}
		rim.unknowns = append(rim.unknowns, own)
	}
	return rim
}

// Unknowns returns those on side k of the rim.
func (r *Rim) Unknowns(k int) []int32 { return slices.Clone(r.unknowns[k]) }

// Values returns those of a function at the points.
func (r *Rim) Values(u []float64) []float64 {
	values := make([]float64, len(r.sides)*r.PerSide)
	for k, side := range r.sides {
		for j, unknown := range r.unknowns[k] {
			for i, basis := range r.basis[side.Local][j*r.PerSide:][:r.PerSide] {
				values[k*r.PerSide+i] += basis * u[unknown]
			}
		}
	}
	return values
}

// Add adds factor·Σ weights[i]·v(point i) to load, for each basis function v.
func (r *Rim) Add(load []float64, factor float64, weights []float64) {
	for k, side := range r.sides {
		for j, unknown := range r.unknowns[k] {
			for i, basis := range r.basis[side.Local][j*r.PerSide:][:r.PerSide] {
				load[unknown] += factor * basis * weights[k*r.PerSide+i]
			}
		}
	}
}

// addMass adds Σ weights[i]·u·v at point i to the cells' matrices on their n vertex and edge unknowns.
func (r *Rim) addMass(matrices []float64, n, interior int, weights []float64) {
	for k, side := range r.sides {
		basis := r.basis[side.Local]
		for a, row := range r.places[side.Local] {
			for b, column := range r.places[side.Local] {
				for i, w := range weights[k*r.PerSide:][:r.PerSide] {
					matrices[(side.Cell*n+row-interior)*n+column-interior] += w * basis[a*r.PerSide+i] * basis[b*r.PerSide+i]
				}
			}
		}
	}
}
