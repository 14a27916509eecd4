package fem

import (
	"context"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/solvers"
)

// options adds what the space knows to the caller's options.
func (A *Matrix) options(o solvers.Options) solvers.Options {
	V, m := A.space, A.space.Mesh
	if o.Dim, o.Coords = m.Dim, m.Points; V.joined.Number != nil {
		o.Coords = make([]float64, m.Dim*V.joined.Vertices)
		for v, number := range V.joined.Number {
			copy(o.Coords[int(number)*m.Dim:], m.Point(int32(v)))
		}
	}
	if V.joined.Edges == nil {
		return o
	}
	// Each unknown on an edge interpolates linearly between the edge's ends.
	points, _ := quad.Lobatto(V.Degree)
	vertices, shares := V.joined.Vertices, points[1:V.Degree]
	entries := 2*V.skeleton - vertices
	coarse := &solvers.CSR{Rows: V.skeleton, Cols: vertices,
		Start: make([]int32, 1, V.skeleton+1), Col: huge.Make[int32](entries)[:0], Val: huge.Make[float64](entries)[:0]}
	o.Coords = append(huge.Make[float64](2 * V.skeleton)[:0], o.Coords...)
	for v := range int32(vertices) {
		coarse.Start, coarse.Col, coarse.Val = append(coarse.Start, v+1), append(coarse.Col, v), append(coarse.Val, 1)
	}
	for edge := range V.joined.Edges.Len() {
		a, b := V.joined.Edges.Vertices[2*edge], V.joined.Edges.Vertices[2*edge+1]
		from, to := m.Point(a), m.Point(b)
		for _, s := range shares {
			coarse.Col, coarse.Val = append(coarse.Col, V.number(a), V.number(b)), append(coarse.Val, 1-s, s)
			coarse.Start = append(coarse.Start, int32(len(coarse.Col)))
			o.Coords = append(o.Coords, from[0]+s*(to[0]-from[0]), from[1]+s*(to[1]-from[1]))
		}
	}
	o.Coarse = coarse
	return o
}

// Solver solves with a positive definite form.
type Solver struct {
	matrix *Matrix
	spd    *solvers.SPD
}

// Solver prepares to solve with a form that has a mass term. The options may be zero.
func (A *Matrix) Solver(ctx context.Context, o solvers.Options) (*Solver, error) {
	spd, err := solvers.NewSPD(ctx, A.Condensed, A.options(o))
	return &Solver{A, spd}, err
}

// Solve returns the function whose form with each basis function is load.
func (s *Solver) Solve(ctx context.Context, load []float64) (*Function, error) {
	u := &Function{Space: s.matrix.space, Values: s.matrix.reduce(load)}
	skeleton := u.Values[:u.Space.skeleton]
	if _, err := s.spd.Solve(ctx, skeleton, skeleton); err != nil {
		return nil, err
	}
	s.matrix.extend(u, false)
	return u, nil
}

// Neumann solves with a diffusion form, whose kernel is the constants on each
// connected component. The coefficient may span hundreds of orders of magnitude.
type Neumann struct {
	matrix *Matrix
	solver *solvers.Neumann
}

// Neumann prepares to solve with a form that has no mass term. The options may be zero.
func (A *Matrix) Neumann(ctx context.Context, o solvers.Options) (*Neumann, error) {
	solver, err := solvers.NewNeumann(ctx, A.Condensed, A.options(o))
	return &Neumann{A, solver}, err
}

// Update takes another form on the same space, and keeps the ordering of the
// unknowns and the storage of the factors.
func (n *Neumann) Update(A *Matrix) error {
	n.matrix = A
	return n.solver.Update(A.Condensed)
}

// Centre subtracts from load the multiple of weights that makes it sum to zero
// on each component, as Solve needs. With load = ∫ρfv and weights = ∫ρv, that
// takes from f its mean under ρ.
func (n *Neumann) Centre(load, weights []float64) {
	V, components := n.matrix.space, n.solver.Components()
	component := func(i int) int32 {
		if i < V.skeleton {
			return components[i]
		}
		return components[V.joined.Cells[(i-V.skeleton)/V.element.interior*(V.Mesh.Dim+1)]]
	}
	// The second pass removes what rounding left of a large mean.
	for range 2 {
		var sums [][2]float64
		for i := range load {
			k := component(i)
			for int(k) >= len(sums) {
				sums = append(sums, [2]float64{})
			}
			sums[k][0] += load[i]
			sums[k][1] += weights[i]
		}
		for k := range sums {
			sums[k][0] /= sums[k][1]
		}
		for i := range load {
			load[i] -= sums[component(i)][0] * weights[i]
		}
	}
}

// Solve returns the solution for load, which is zero where each component's
// coefficient is largest, and its energy: the form of the solution with itself.
func (n *Neumann) Solve(ctx context.Context, load []float64) (u *Function, energy float64, err error) {
	reduced := n.matrix.reduce(load)
	potential, err := n.solver.Solve(ctx, reduced[:n.matrix.space.skeleton])
	if err != nil {
		return nil, 0, err
	}
	energy = potential.Energy
	for _, y := range reduced[n.matrix.space.skeleton:] {
		energy += y * y
	}
	return n.function(potential, reduced), energy, nil
}

// Noise returns what rounding in load could add to its solution by moving mass
// across a gap in the coefficient, or nil if there is no gap.
func (n *Neumann) Noise(ctx context.Context, load []float64) (*Function, error) {
	potential, err := n.solver.Noise(ctx, n.matrix.reduce(load)[:n.matrix.space.skeleton])
	if potential == nil || err != nil {
		return nil, err
	}
	return n.function(potential, n.matrix.space.NewVector()), nil
}

func (n *Neumann) function(p *solvers.Potential, reduced []float64) *Function {
	u := &Function{Space: n.matrix.space, Values: reduced}
	copy(u.Values, p.Local)
	if basins := int32(len(p.Offset)); basins > 1 {
		u.Basin, u.Offset = make([]int32, len(reduced)), p.Offset
		copy(u.Basin, p.Basin)
		for k := range basins * basins {
			u.Gaps = append(u.Gaps, p.Gap(k/basins, k%basins))
		}
	}
	n.matrix.extend(u, true)
	return u
}
