package flow

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/solvers"
)

// factors inverts I − sJ by sparse LU. The pattern and the ordering are made
// once, and the factors serve for as many steps as they stay good.
type factors struct {
	net    *Network
	matrix *solvers.CSR
	// The matrix's entries for each node and, both ways, for each edge.
	diagonal, down, up []int
	lu                 *solvers.LU
	shift              float64
	uses               int // since the last call of factor
	stale              bool
	magnitude          []float64
}

const (
	// reuseShift is the relative change of step that old factors will serve.
	reuseShift = 0.15
	// reuseSolves is the number of solves a step above which new factors pay.
	reuseSolves = 18
)

func newFactors(net *Network) *factors {
	n := len(net.Volume)
	pattern := solvers.NewBuilder(n, n)
	for v := range int32(n) {
		pattern.Add(int(v), int(v), 0)
		for _, e := range net.edgesAt(v) {
			pattern.Add(int(v), int(net.across(e, v)), 0)
		}
	}
	f := &factors{net: net, matrix: pattern.CSR(), stale: true, magnitude: net.NewNodal()}
	for v := range n {
		f.diagonal = append(f.diagonal, f.matrix.Find(v, v))
	}
	for e, from := range net.From {
		f.down = append(f.down, f.matrix.Find(int(net.To[e]), int(from)))
		f.up = append(f.up, f.matrix.Find(int(from), int(net.To[e])))
	}
	return f
}

func (f *factors) factor(forward, backward []float64, shift float64) (err error) {
	uses := f.uses
	if f.uses = 0; !f.stale && uses <= reuseSolves && math.Abs(shift/f.shift-1) <= reuseShift {
		return nil
	}
	values := f.matrix.Val
	for _, k := range f.diagonal {
		values[k] = 1
	}
	for e, from := range f.net.From {
		if f.down[e] >= 0 {
			values[f.down[e]], values[f.up[e]] = -shift*forward[e], -shift*backward[e]
			values[f.diagonal[from]] += shift * forward[e]
			values[f.diagonal[f.net.To[e]]] += shift * backward[e]
		}
	}
	if f.lu != nil {
		err = f.lu.Update(f.matrix)
	} else {
		f.lu, err = solvers.NewLU(context.Background(), f.matrix, solvers.Options{Dim: len(f.net.X), Coords: f.net.Mesh().Points})
	}
	f.shift, f.stale = shift, err != nil
	return err
}

func (f *factors) apply(dst, r []float64) {
	f.uses++
	f.lu.Precondition(dst, r)
	// Elimination loses mass at round-off times the stiffness. Changing every
	// entry of the correction by that relative amount restores it.
	simd.OpAbs.Apply(f.magnitude, dst, nil, nil)
	if size := simd.Sum(f.magnitude); size > 0 {
		floats.AddScaled(dst, (simd.Sum(r)-simd.Sum(dst))/size, f.magnitude)
	}
}
