package pde

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/mesh"
)

type excess float64

func (e excess) Excess() float64 { return float64(e) }

func TestConverge(t *testing.T) {
	broken := errors.New("broken")
	for name, c := range map[string]struct {
		later []excess
		end   error
		best  excess
		limit string
		err   error
	}{
		"met":           {later: []excess{3, 0.9, 0.1}, best: 0.9},
		"limit":         {later: []excess{3, 5}, end: &ToleranceError{Limit: "too large"}, best: 3, limit: "too large"},
		"failure":       {later: []excess{3}, end: broken, best: 3, err: broken},
		"no more gains": {later: []excess{9.9, 9.8, 9.7, 9.6, 9.5, 9.4, 9.3, 0.1}, best: 9.3, limit: "no longer lowers"},
	} {
		best, limit, err := Converge(t.Context(), 10, func(excess) (excess, error) {
			if len(c.later) == 0 {
				return 0, c.end
			}
			next := c.later[0]
			c.later = c.later[1:]
			return next, nil
		})
		if best != c.best || !strings.Contains(limit, c.limit) || (limit == "") != (c.limit == "") || !errors.Is(err, c.err) {
			t.Errorf("%s: got %g, %q, %v", name, best, limit, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := Converge(ctx, 10, func(e excess) (excess, error) { return e / 2, nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled search gave %v", err)
	}
}

func TestJudgeFailsOnlyHeldNumbersThatMissOrAreNotFinite(t *testing.T) {
	for _, c := range []struct {
		q      Quantity
		passes bool
	}{
		{Quantity{Value: 5, Error: 0.019, Scale: 2}, true},
		{Quantity{Value: 5, Error: 0.021, Scale: 2}, false},
		{Quantity{Value: 5, Error: 9, Scale: 2, Role: Estimated}, true},
		{Quantity{}, true},
		{Quantity{Value: math.NaN(), Scale: 1}, false},
		{Quantity{Value: 1, Error: math.NaN(), Scale: 1}, false},
	} {
		r := Report{HasErrors: true, Frames: []Frame{{Quantities: Quantities{c.q}}}}
		if err := r.Judge(0.01, "why"); r.Converged != c.passes || errors.As(err, new(*ToleranceError)) == c.passes {
			t.Errorf("%+v: converged %v, %v", c.q, r.Converged, err)
		}
	}
}

func TestSizeIsJudgedCloselyAtTheLimit(t *testing.T) {
	// The unit square's grid has 4/size² cells, and a disc's lattice 9.8/size².
	for shape, atLimit := range map[mesh.Shape]float64{mesh.Rectangle{Max: [2]float64{1, 1}}: math.Sqrt(4.0 / mesh.MaxCells), mesh.Disc{Radius: 1}: math.Sqrt(9.8 / mesh.MaxCells)} {
		for _, factor := range []float64{0.98, 1.02} {
			s := Settings{Domain: Within(shape), Mesh: Resolution{Size: factor * atLimit}}
			if err := s.CheckSize(shape); errors.As(err, new(*InputError)) != (factor < 1) {
				t.Errorf("%T at %g times the least size: %v", shape, factor, err)
			}
		}
	}
}

func TestStateKeepsAFunctionOnACurvedMesh(t *testing.T) {
	m, err := mesh.Disc{Center: [2]float64{1, 2}, Radius: 3}.Triangulate(1.5)
	if err != nil {
		t.Fatal(err)
	}
	V, err := fem.NewLagrange(m, 5)
	if err != nil {
		t.Fatal(err)
	}
	state := State{}
	state.PutFunction("u_", V.Interpolate(func(out []float64, x [][]float64) {
		Pointwise(func(x, y, _ float64) float64 { return x * y })(out, x, 0)
	}))
	u, err := state.Function("u_")
	if err != nil {
		t.Fatal(err)
	}
	// The point lies between the rim and its chord.
	x, value := PointsOf([]float64{1 + 2.999*math.Cos(0.2), 2 + 2.999*math.Sin(0.2)}), make([]float64, 1)
	if u.Evaluate(value, nil, x); !(math.Abs(value[0]-x[0][0]*x[1][0]) < 1e-4) {
		t.Errorf("got %g, want %g", value[0], x[0][0]*x[1][0])
	}
	delete(state, "u_cells")
	if _, err := state.Function("u_"); !errors.As(err, new(*InputError)) {
		t.Errorf("a state without cells gave %v", err)
	}
}
