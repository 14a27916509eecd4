package flow

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

// piecewise is frames that are polynomials on meshes of their own. They are read clipped at zero,
// and scaled to keep their mass.
type piecewise struct {
	flow   *Flow
	states []*galerkin.State
	// domain is any mesh of a bounded domain, or nil.
	domain *mesh.Mesh
	inside func() *mesh.Locator
	// totals returns a frame's mass, and the factor that keeps it.
	totals []func() (mass, kept float64)
}

func newPiecewise(flow *Flow, states []*galerkin.State, domain *mesh.Mesh) *piecewise {
	p := &piecewise{flow: flow, states: states, domain: domain, inside: sync.OnceValue(func() *mesh.Locator { return mesh.NewLocator(domain) })}
	for _, state := range states {
		p.totals = append(p.totals, sync.OnceValues(func() (float64, float64) {
			v := view{State: state, Samples: state.Sample()}
			return floats.Dot(v.W, v.Samples.Density), v.kept()
		}))
	}
	return p
}

func (p *piecewise) density(f int, x pde.Points) []float64 {
	density := make([]float64, x.Len())
	p.states[f].Density(density, x, 0)
	_, kept := p.totals[f]()
	for i, rho := range density {
		if density[i] = kept * max(0, rho); rho == 0 && p.domain != nil {
			if c, _, _ := p.inside().Locate(x[0][i], x[len(x)-1][i]); c < 0 {
				density[i] = math.NaN()
			}
		}
	}
	return density
}

func (p *piecewise) score(flow *Flow, f int, x pde.Points) pde.Points {
	state, u, score := p.states[f], make([]float64, x.Len()), pde.NewPoints(len(x), x.Len())
	state.U.Evaluate(u, score, x)
	for _, slope := range score {
		floats.Div(slope, u)
	}
	if state.Weight != nil {
		gradient := pde.NewPoints(len(x), x.Len())
		flow.Gradient(gradient, x, state.Time)
		for k, slope := range score {
			floats.AddScaled(slope, -1/flow.Temperature, gradient[k])
		}
	}
	return score
}

// canvas returns a coarse mesh for all the frames, which lie in a box. It leaves out the exits that stand still.
func (p *piecewise) canvas(box mesh.Box) *mesh.Mesh {
	m := p.domain
	for k := 0; k < p.flow.Domain.Dim && p.flow.Exits != nil; k++ {
		// The box of the frames touches an exit that surrounds them, and no mesh can follow that.
		margin := (box.Max[k] - box.Min[k]) / 16
		box.Min[k], box.Max[k] = box.Min[k]-margin, box.Max[k]+margin
	}
	if m == nil && p.flow.Domain.Dim == 1 {
		m = mesh.Interval{Min: box.Min[0], Max: box.Max[0]}.Grid(2)
	} else if m == nil {
		m = mesh.Rectangle(box).Grid(2, 2)
	}
	still := *p.flow
	if still.Exits = slices.DeleteFunc(slices.Clone(still.Exits), func(exit pde.Observable) bool { return moves(exit.Func) }); len(still.Exits) > 0 {
		if carved, err := still.carve(m); err == nil {
			return carved
		}
	}
	return m
}

// fields returns the frames at the nodes of elements on one mesh, with the weights of those.
func (p *piecewise) fields(density func(f int, x pde.Points) []float64) (*pde.Fields, error) {
	const mostCells, mostNodes = 20_000, 150_000
	m, degree := p.states[0].U.Space.Mesh.Periodic(), p.states[0].U.Space.Degree
	if p.flow.Steady != nil {
		// Odd degrees up to 7 have positive weights.
		for degree = 7; m.Dim == 1 && m.NumCells()*degree < 1000; {
			m, _ = m.Refine()
		}
		for degree > 1 && m.NumCells()*degree*degree/2 > mostNodes {
			degree -= 2
		}
	} else if !p.flow.Mesh.Fixed() || slices.ContainsFunc(p.flow.exitSets(), moves) {
		nodes := float64(min(mostNodes, maxValues/2/len(p.states)))
		m = galerkin.CommonMesh(p.states, p.canvas, min(mostCells, int(nodes)/8))
		// These degrees have positive weights.
		degree = 1
		for _, d := range []int{3, 5, 7} {
			if float64(m.NumCells())*math.Pow(float64(d), float64(m.Dim))/float64(m.Dim) <= nodes {
				degree = d
			}
		}
		for m.Dim == 1 && m.NumCells()*degree < 1000 {
			m, _ = m.Refine()
		}
	}
	V, err := fem.NewLagrange(m, degree)
	if err != nil {
		return nil, err
	}
	x := pde.Points(V.Nodes())
	fields := &pde.Fields{Dim: m.Dim, Cells: V.Subcells(), Weights: V.Weights(), Frames: make([][]pde.Field, len(p.states))}
	for i := range x.Len() {
		fields.Points = append(fields.Points, x.At(i)...)
	}
	par.For(len(p.states), 1, func(_, f, _ int) {
		values := density(f, x)
		for i, rho := range values {
			if !(rho <= math.MaxFloat64) {
				values[i] = 0
			}
		}
		if mass, _ := p.totals[f](); floats.Dot(values, fields.Weights) > 0 {
			floats.Scale(mass/floats.Dot(values, fields.Weights), values)
		}
		fields.Frames[f] = []pde.Field{{Name: "density", Values: values}}
	})
	return fields, nil
}

func framePrefix(f int) string { return fmt.Sprintf("frame_%d_", f) }

func (p *piecewise) store(_ *Flow, state pde.State) {
	weights := slices.Repeat([]float64{math.NaN()}, 2*len(p.states))
	for f, s := range p.states {
		if state.PutFunction(framePrefix(f), s.U); s.Weight != nil {
			weights[2*f], weights[2*f+1] = s.Weight.Shift, s.Weight.Floor
		}
	}
	state["format"] = format(piecewiseFormat)
	state.PutFloats("equilibria", weights, 2)
}

func restorePiecewise(flow *Flow, report *pde.Report, state pde.State) (*piecewise, error) {
	weights := state["equilibria"].Floats
	if len(weights) != 2*len(report.Frames) || len(weights) == 0 {
		return nil, pde.Damaged("equilibria")
	}
	states := make([]*galerkin.State, len(report.Frames))
	for f := range states {
		shift, floor := weights[2*f], weights[2*f+1]
		u, err := state.Function(framePrefix(f))
		if err != nil {
			return nil, err
		}
		if u.Space.Mesh.Dim != flow.Domain.Dim || !math.IsNaN(shift) && flow.Gradient == nil {
			return nil, errDamaged
		}
		if states[f] = (&galerkin.State{Time: report.Frames[f].Time, U: u}); !math.IsNaN(shift) {
			states[f].Weight = &galerkin.Weight{Log: flow.logTarget, Shift: shift, Floor: floor}
		}
	}
	var domain *mesh.Mesh
	if flow.Domain.Bounded() {
		var err error
		if domain, err = flow.Domain.Mesh(); err != nil {
			return nil, err
		}
	}
	return newPiecewise(flow, states, domain), nil
}
