package inverse

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// checkSmooth refuses a function with a jump or a kink. Its H² norm is infinite,
// although its derivatives, where it has them, do not show that. Along a side of
// each cell of m, integration by parts must hold for the value and for the slope. That
// needs no formula, so it serves sums over data and Go functions too. The cells must
// have the audit's sizes.
func (b *basis) checkSmooth(ctx context.Context, m *mesh.Mesh) error {
	s := newSegments(m)
	for _, f := range append(b.functions[:b.size():b.size()], b.offset) {
		if f.Value == nil {
			continue
		}
		if order := s.roughness(ctx, f, 2, 1e-8); order < 2 {
			return pde.Refuse("inverse.gamma", "%s has a %s, so its H² norm is infinite: make gamma zero, or the function smooth",
				nameOf([]Function{f}, 0), []string{"jump", "kink"}[order])
		}
	}
	return ctx.Err()
}

// roughness returns the first of so many orders of f's derivatives that has a jump, or else their number.
func (s segments) roughness(ctx context.Context, f Function, orders int, tolerance float64) int {
	integrals, err := fem.Integrate(ctx, s.parameters, orders, tolerance, func(out, u [][]float64) {
		jet := s.along(f, u[0])
		for order, values := range out {
			for i, u := range u[0] {
				values[i] = jet[order][i] + ramp(u)*jet[order+1][i]
			}
		}
	})
	if err != nil {
		return orders // what is undefined is refused elsewhere
	}
	ends := s.along(f, s.parameters.Points)
	for order, integral := range integrals {
		missed := integral.Value
		for i := 0; i < len(ends[order]); i += 2 {
			missed -= 2*ends[order][i+1] - ends[order][i]
		}
		if math.Abs(missed) > 10*integral.Error+100*tolerance*integral.Size+1e-12*floats.Norm(ends[order], 1) {
			return order
		}
	}
	return orders
}

// ramp is the test function, which rises from 1 to 2 along each side. A constant
// would let the two jumps of a window cancel.
func ramp(u float64) float64 { return 1 + u - float64(int(u+0.5)/2*2) }

// segments is a side of each cell of a mesh. Side c has the parameters 2c to 2c+1.
type segments struct {
	mesh, parameters *mesh.Mesh
	// weights keep the faults of two sides from cancelling.
	weights []float64
}

func newSegments(m *mesh.Mesh) segments {
	s := segments{m, &mesh.Mesh{Dim: 1}, noise(m.NumCells(), 1)}
	for v := range int32(2 * m.NumCells()) {
		s.parameters.Points, s.parameters.Cells = append(s.parameters.Points, float64(v)), append(s.parameters.Cells, v)
	}
	return s
}

// along returns f and its first two derivatives in the parameter, at u.
func (s segments) along(f Function, u []float64) pde.Points {
	dim, n := s.mesh.Dim, len(u)
	x, sides := pde.NewPoints(dim, n), pde.NewPoints(dim, n)
	for i, u := range u {
		c := int(u+0.5) / 2
		from, to := s.mesh.Point(s.mesh.Cell(c)[0]), s.mesh.Point(s.mesh.Cell(c)[1])
		for k := range x {
			share := u - float64(2*c)
			x[k][i], sides[k][i] = from[k]*(1-share)+to[k]*share, to[k]-from[k]
		}
	}
	jet, gradient, hessian := pde.NewPoints(3, n), pde.NewPoints(dim, n), pde.NewPoints(2*dim-1, n)
	f.Value(jet[0], x, 0)
	f.Gradient(gradient, x, 0)
	if f.Hessian != nil {
		f.Hessian(hessian, x, 0)
	}
	for i, u := range u {
		for k := range dim {
			jet[1][i] += gradient[k][i] * sides[k][i]
			for l := range dim {
				jet[2][i] += hessian[k+l][i] * sides[k][i] * sides[l][i]
			}
		}
		for order := range jet {
			jet[order][i] *= s.weights[int(u+0.5)/2]
		}
	}
	return jet
}
