package flow

import (
	"context"
	"math"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

const exitTime = "exit_time"

// launch is a start from which exits are reached: a point, or a density with a mesh that holds it.
type launch struct {
	point   []float64
	density pde.Func
	mesh    *mesh.Mesh
	// spread holds points all over the part of it that counts.
	spread pde.Points
}

// newLaunch returns the flow's start, or nil if it has none or no exits.
func (f *Flow) newLaunch(ctx context.Context) (*launch, error) {
	if f.Exits == nil || f.LogInitial == nil && f.Point == nil {
		return nil, nil
	}
	ground, err := region.NewGround(f.Domain)
	if err != nil {
		return nil, err
	}
	if f.Point != nil {
		if len(f.Point) != f.Domain.Dim {
			return nil, pde.Refuse(f.key("initial"), "the point has %d coordinates, but the domain has %d", len(f.Point), f.Domain.Dim)
		}
		x := f.Domain.Wrapped(pde.PointsOf(f.Point))
		if !ground.Contains(x[0][0], x[len(x)-1][0]) {
			return nil, pde.Refuse(f.key("initial"), "the point %v is outside the domain: move it inside", f.Point)
		}
		return &launch{point: x.At(0), spread: x}, nil
	}
	survey, err := ground.Survey(ctx, f.startDensity())
	if err != nil {
		return nil, err
	}
	cover, err := survey.Cover(survey.Level(7 - math.Log(f.Target())))
	if err != nil {
		return nil, err
	}
	l, log := &launch{spread: make(pde.Points, f.Domain.Dim)}, f.LogInitial
	if l.mesh, _, err = f.cutExits(cover.Mesh); err != nil {
		return nil, err
	}
	l.density = func(out []float64, x pde.Points, _ float64) {
		log(out, x, 0)
		for i, h := range out {
			out[i] = math.Exp(h - survey.Top)
		}
	}
	for c, level := 0, survey.Level(2-math.Log(f.Target())); c < l.mesh.NumCells(); c++ {
		middle := l.mesh.Centroid(c)
		if x := pde.PointsOf(middle[:f.Domain.Dim]); valueAt(log, x, 0) > level && valueAt(f.anyExit(), x, 0) == 0 {
			for k := range x {
				l.spread[k] = append(l.spread[k], middle[k])
			}
		}
	}
	return l, nil
}

func (l *launch) points() pde.Points {
	if l == nil {
		return nil
	}
	return l.spread
}

// means returns those of the exit time and of each committor under the start, with their errors.
func (l *launch) means(ctx context.Context, m *modes, tolerance float64) (means []fem.Integral, err error) {
	if l.point != nil {
		for _, values := range m.passagesAt(l.spread) {
			means = append(means, fem.Integral{Value: values[0]})
		}
		return means, nil
	}
	// The last two are the whole mass, and that beyond the solution's mesh.
	n := len(m.passages)
	integrals, err := fem.Integrate(ctx, l.mesh, n+2, tolerance/20, func(out, x [][]float64) {
		l.density(out[n], x, 0)
		for k, values := range m.passagesAt(x) {
			for i, value := range values {
				// The mass keeps the second of these from being integrated to its own relative accuracy.
				if out[k][i], out[n+1][i] = value*out[n][i], out[n][i]; math.IsNaN(value) {
					out[k][i], out[n+1][i] = 0, 2*out[n][i]
				}
				if k > 0 {
					out[k][i] += out[n][i]
				}
			}
		}
	})
	if err != nil {
		return nil, err
	}
	mass := integrals[n].Value
	beyond := math.Abs(integrals[n+1].Value/mass - 1)
	for k, own := range integrals[:n] {
		mean := fem.Integral{Value: own.Value/mass - float64(min(k, 1)), Error: (own.Error + integrals[n].Error*own.Value/mass) / mass}
		mean.Error += beyond * [2]float64{3 * mean.Value, 1}[min(k, 1)]
		means = append(means, mean)
	}
	return means, nil
}

// readPassages adds to a report the exit times and the committors at the probes, and from the start.
func (s *steady) readPassages(report *pde.Report, m *modes) error {
	// number returns passage k as the time, or a chance, in a group.
	number := func(k int, value float64, time, chances pde.Quantity) pde.Quantity {
		if k == 0 {
			time.Value, time.Scale = max(0, value), math.Abs(value)
			return time
		}
		chances.Name, chances.Value, chances.Scale = s.Exits[k-1].Name, min(max(value, 0), 1), 1
		return chances
	}
	for k, values := range m.passagesAt(s.Probes) {
		for i, value := range values {
			report.Frames[0].Quantities = append(report.Frames[0].Quantities,
				number(k, value, pde.Quantity{Group: pde.Probes, Name: exitTime, Index: []int{i}}, pde.Quantity{Group: pde.Committors, Index: []int{i}}))
		}
	}
	if s.launch == nil {
		return nil
	}
	means, err := s.launch.means(s.ctx, m, s.Target())
	for k, mean := range means {
		report.Results = append(report.Results, number(k, mean.Value, pde.Quantity{Name: "mean_exit_time", Error: mean.Error}, pde.Quantity{Group: pde.ExitProbability, Error: mean.Error}))
	}
	return err
}
