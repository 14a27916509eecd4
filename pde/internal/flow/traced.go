package flow

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/paths"
)

// traced is frames that are clouds in the plane.
type traced struct {
	clouds  []*paths.Cloud
	tracers []func() *paths.Tracer
}

func newTraced(clouds []*paths.Cloud) *traced {
	t := &traced{clouds: clouds}
	for _, c := range clouds {
		t.tracers = append(t.tracers, sync.OnceValue(func() *paths.Tracer { return paths.NewTracer(c) }))
	}
	return t
}

func (t *traced) density(f int, x pde.Points) []float64 { return t.tracers[f]().Read(x, nil) }

func (t *traced) score(_ *Flow, f int, x pde.Points) pde.Points {
	score := pde.NewPoints(2, x.Len())
	t.tracers[f]().Read(x, score)
	return score
}

// velocity returns that of points which join the cloud with no mass. It has no meaning where their density is zero.
func (t *traced) velocity(flow *Flow, f int, x pde.Points, density []float64, time float64) pde.Points {
	c := t.clouds[f].Clone()
	count, speed := len(c.Mass), pde.NewPoints(2, len(c.Mass)+x.Len())
	c.Mass = append(c.Mass[:count:count], make([]float64, x.Len())...)
	for k := range c.X {
		for i, rho := range density {
			if c.X[k] = append(c.X[k], c.X[k][0]); rho > 0 {
				c.X[k][count+i] = x[k][i]
			}
		}
	}
	if !(flow.Velocity()(speed, nil, c, time, flow.Target()/10) > 0) {
		floats.AddConst(math.NaN(), speed[0])
		floats.AddConst(math.NaN(), speed[1])
	}
	return speed.Slice(count, len(c.Mass))
}

// fields returns the frames at the vertices of one mesh. Its cells are halved where they misjudge
// most mass at the clouds' own points, whose density is known without a search.
func (t *traced) fields(density func(f int, x pde.Points) []float64) (*pde.Fields, error) {
	// Each of about manyCells cells may misjudge a part of the share aim of the mass.
	const firstCells, manyCells, aim, mostPoints = 32, 5000, 1e-3, 400_000
	box, points := emptyBox(), 0
	for _, c := range t.clouds {
		own := c.Bounds()
		box.Include(own.Min)
		box.Include(own.Max)
		points += len(c.Mass)
	}
	most, stride := min(80_000, max(2e6/len(t.clouds), 5000)), 1+2*(points/mostPoints)
	m, values := mesh.Rectangle(box).Grid(firstCells, firstCells), make([][]float64, len(t.clouds))
	for {
		fresh := make(pde.Points, 2)
		for v := len(values[0]); v < m.NumVertices(); v++ {
			fresh[0], fresh[1] = append(fresh[0], m.Points[2*v]), append(fresh[1], m.Points[2*v+1])
		}
		locator, errs := mesh.NewLocator(m), make([][]float64, len(t.clouds))
		par.For(len(t.clouds), 1, func(_, f, _ int) {
			c := t.clouds[f]
			values[f], errs[f] = append(values[f], density(f, fresh)...), make([]float64, m.NumCells())
			for i := 0; i < len(c.Mass); i += stride {
				if cell, r, s := locator.Locate(c.X[0][i], c.X[1][i]); cell >= 0 {
					v, rho := m.Cell(int(cell)), math.Exp(c.Log[i])
					linear := (1-r-s)*values[f][v[0]] + r*values[f][v[1]] + s*values[f][v[2]]
					errs[f][cell] += math.Abs(linear-rho) * min(m.Measure(int(cell)), float64(stride)*c.Mass[i]/rho)
				}
			}
		})
		for _, other := range errs[1:] {
			simd.OpMax.Apply(errs[0], errs[0], other, nil)
		}
		// The worst go first, lest the others use up the vertices.
		level, marked := max(aim/manyCells, slices.Sorted(slices.Values(errs[0]))[m.NumCells()*3/4]), make([]bool, m.NumCells())
		for c, e := range errs[0] {
			marked[c] = e > level
		}
		if m.NumVertices() > most*2/3 || !slices.Contains(marked, true) {
			break
		}
		m, _ = m.Bisect(marked)
	}
	V, err := fem.NewLagrange(m, 1)
	if err != nil {
		return nil, err
	}
	fields := &pde.Fields{Dim: 2, Points: m.Points, Cells: m.Cells, Weights: V.Weights()}
	for _, density := range values {
		floats.Scale(1/floats.Dot(density, fields.Weights), density)
		fields.Frames = append(fields.Frames, []pde.Field{{Name: "density", Values: density}})
	}
	return fields, nil
}

// cloudArrays names those of a frame, with a row for each cell.
var cloudArrays = [...]string{"x", "y", "log_density", "mass"}

func (t *traced) store(_ *Flow, state pde.State) {
	state["format"] = format(tracedFormat)
	for f, c := range t.clouds {
		var labels []float64
		for _, box := range c.Labels {
			labels = append(labels, box.Min[0], box.Min[1], box.Max[0], box.Max[1])
		}
		state.PutFloats(framePrefix(f)+"labels", labels, 4)
		for k, values := range [...][]float64{c.X[0], c.X[1], c.Log, c.Mass} {
			state.PutFloats(framePrefix(f)+cloudArrays[k], values, paths.PerSquare)
		}
	}
}

func restoreTraced(flow *Flow, report *pde.Report, state pde.State) (*traced, error) {
	if flow.Domain.Dim != 2 || flow.Velocity == nil || len(report.Frames) == 0 {
		return nil, errDamaged
	}
	var clouds []*paths.Cloud
	for f := range report.Frames {
		labels, c := state[framePrefix(f)+"labels"].Floats, &paths.Cloud{X: make(pde.Points, 2)}
		for ; len(labels) >= 4; labels = labels[4:] {
			c.Labels = append(c.Labels, mesh.Box{Min: [2]float64(labels), Max: [2]float64(labels[2:])})
		}
		for k, values := range [...]*[]float64{&c.X[0], &c.X[1], &c.Log, &c.Mass} {
			if *values = state[framePrefix(f)+cloudArrays[k]].Floats; c.Cells() == 0 || len(*values) != paths.PerSquare*c.Cells() {
				return nil, pde.Damaged(framePrefix(f) + cloudArrays[k])
			}
		}
		clouds = append(clouds, c)
	}
	return newTraced(clouds), nil
}
