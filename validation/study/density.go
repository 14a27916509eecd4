package study

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// densityDistances returns the L¹ distance between two solutions' densities in
// each frame that both have.
//
// It integrates over the limit's mesh. The densities' masses differ by some m, which is zero
// without exits, so what the difference d fails to integrate to there lies outside: the
// distance is ∫|d| + |∫d − m|.
func densityDistances(ctx context.Context, solution, limit pde.Solution, tolerance float64) ([]measure, error) {
	fields, err := limit.Fields(ctx)
	if err != nil {
		return nil, err
	}
	cells := startingCells(fields)
	var measures []measure
	for k, frame := range solution.Report().Frames {
		if !slices.Contains(fields.Times, frame.Time) {
			continue
		}
		pair := densityPair{[2]pde.Solution{solution, limit}, frame.Time, fields.Dim}
		var sum integral
		if len(cells) == 0 {
			sum, err = pair.onNodes(ctx, fields)
		} else {
			sum, err = pair.adaptively(ctx, cells)
		}
		if err != nil {
			return nil, err
		}
		if survival, ok := frame.Find("survival"); ok {
			sum.signed -= survival.Value - limit.Report().Frames[slices.Index(fields.Times, frame.Time)].Value("survival")
		}
		m := measure{Path: fmt.Sprintf("frames.%d.%s", k, DensityDistance), Value: output.Number(sum.absolute + math.Abs(sum.signed)), Scale: 1, IsError: true}
		if limit.Report().HasErrors {
			m.Floor = output.Number(tolerance / 10)
		}
		measures = append(measures, m)
	}
	return measures, nil
}

// densityPair is the densities of two solutions at one time.
type densityPair struct {
	solutions [2]pde.Solution
	time      float64
	dim       int
}

// integral holds ∫|d| and ∫d over some region, for the difference d of two densities.
type integral struct{ absolute, signed float64 }

func (i *integral) add(weight, difference float64) {
	i.absolute += weight * math.Abs(difference)
	i.signed += weight * difference
}

// at returns both densities at x. They are zero where they are not known.
func (p densityPair) at(ctx context.Context, x pde.Points) (densities [2][]float64, err error) {
	for which, s := range p.solutions {
		values, err := pde.Density(ctx, s, x, p.time)
		if err != nil {
			return densities, err
		}
		densities[which] = values.Field("density")
		for i, known := range values.Inside {
			if !known {
				densities[which][i] = 0
			}
		}
	}
	return densities, nil
}

// onNodes integrates by the fields' own rule, for those that have no mesh.
func (p densityPair) onNodes(ctx context.Context, fields *pde.Fields) (sum integral, err error) {
	rho, err := p.at(ctx, pde.PointsOf(slices.Collect(slices.Chunk(fields.Points, fields.Dim))...))
	if err != nil {
		return sum, err
	}
	for i, weight := range fields.Weights {
		sum.add(weight, rho[0][i]-rho[1][i])
	}
	return sum, nil
}

// cell is an interval or a triangle, with the integrals over it and an error indicator.
type cell struct {
	corners [3][2]float64
	measure float64
	integral
	indicator float64
}

// startingCells returns those of the fields' mesh, cut until there are some hundreds.
func startingCells(fields *pde.Fields) []cell {
	m := &mesh.Mesh{Dim: fields.Dim, Points: fields.Points, Cells: fields.Cells}
	for len(m.Cells) > 0 && m.NumCells() < 500 {
		m, _ = m.Refine()
	}
	cells := make([]cell, len(m.Cells)/(m.Dim+1))
	for c := range cells {
		for j, v := range m.Cell(c) {
			copy(cells[c].corners[j][:], m.Point(v))
		}
		cells[c].measure = math.Abs(m.Measure(c))
	}
	return cells
}

// split appends the halves of an interval, or the quarters of a triangle, to parts.
func (c cell) split(parts []cell, dim int) []cell {
	between := func(i, j int) [2]float64 {
		return [2]float64{(c.corners[i][0] + c.corners[j][0]) / 2, (c.corners[i][1] + c.corners[j][1]) / 2}
	}
	measure := math.Ldexp(c.measure, -dim)
	for i := range dim + 1 {
		parts = append(parts, cell{corners: [3][2]float64{between(i, 0), between(i, 1), between(i, 2)}, measure: measure})
	}
	if dim == 2 {
		parts = append(parts, cell{corners: [3][2]float64{between(0, 1), between(1, 2), between(2, 0)}, measure: measure})
	}
	return parts
}

// adaptively integrates over the cells, and splits those with the largest errors until
// the sum is sure. That finds the jumps of a density, such as a gas has at the edge of its support.
// The cells' errors have either sign, so they add up as their squares. The rule has only
// four points, since three digits are enough and |d| has kinks all over: package fem's
// cubature, with hundreds in each cell, takes tens of times as long in the plane.
func (p densityPair) adaptively(ctx context.Context, cells []cell) (sum integral, err error) {
	const accuracy, mostRounds, mostNewCells = 1e-3, 60, 100_000
	var kept []cell
	fresh := slices.Clone(cells)
	for round := 0; ; round++ {
		if err := p.integrate(ctx, fresh); err != nil {
			return sum, err
		}
		kept, fresh, sum = append(kept, fresh...), nil, integral{}
		var squares, worst float64
		for _, c := range kept {
			sum = integral{sum.absolute + c.absolute, sum.signed + c.signed}
			squares, worst = squares+c.indicator*c.indicator, max(worst, c.indicator)
		}
		if !(math.Sqrt(squares) > accuracy*sum.absolute) || round == mostRounds || len(kept) > len(cells)+mostNewCells {
			return sum, nil
		}
		kept = slices.DeleteFunc(kept, func(c cell) bool {
			rough := c.indicator > worst/4
			if rough {
				fresh = c.split(fresh, p.dim)
			}
			return rough
		})
	}
}

// integrate fills in the cells by a rule of degree 2, with a point at the centre and one
// near each corner. Few jumps can pass between those unseen.
func (p densityPair) integrate(ctx context.Context, cells []cell) error {
	const reach = 0.9
	corners := p.dim + 1
	x := pde.NewPoints(p.dim, len(cells)*(corners+1))
	for n, c := range cells {
		for k := range x {
			points, centre := x[k][n*(corners+1):], 0.0
			for _, corner := range c.corners[:corners] {
				centre += corner[k] / float64(corners)
			}
			for j, corner := range c.corners[:corners] {
				points[j] = centre + reach*(corner[k]-centre)
			}
			points[corners] = centre
		}
	}
	rho, err := p.at(ctx, x)
	if err != nil {
		return err
	}
	outerShare := 1 / (float64(p.dim+2) * reach * reach)
	for n := range cells {
		c, a, b := &cells[n], rho[0][n*(corners+1):][:corners+1], rho[1][n*(corners+1):][:corners+1]
		var outer, centre integral
		for j := range corners {
			outer.add(c.measure/float64(corners), a[j]-b[j])
		}
		centre.add(c.measure, a[corners]-b[corners])
		c.absolute = outerShare*outer.absolute + (1-outerShare)*centre.absolute
		c.signed = outerShare*outer.signed + (1-outerShare)*centre.signed
		c.indicator = math.Abs(outer.absolute-centre.absolute) / 2
		if floats.Min(a) == 0 && floats.Min(b) == 0 {
			// Where both supports end, a thin strip between the two edges may be hidden.
			c.indicator = max(c.indicator, c.measure*min(floats.Max(a), floats.Max(b))/16)
		}
	}
	return nil
}
