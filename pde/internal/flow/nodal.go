package flow

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
)

// nodal is frames at the nodes of the finest network.
type nodal struct {
	net   *Network
	times []float64
	// stored is the scheme's own density, which has unit mass. best is the
	// extrapolated one, which is made when it is first asked for.
	stored [][]float64
	best   func() [][]float64
	// kinksAt is that of the flow.
	kinksAt func(t float64) kinks
}

func (n *nodal) density(f int, x pde.Points) []float64 {
	return n.net.interpolate(n.best()[f], x, n.kinksAt(n.times[f]))
}

func (n *nodal) fields(func(int, pde.Points) []float64) (*pde.Fields, error) {
	m := n.net.Mesh()
	fields := &pde.Fields{Dim: m.Dim, Points: m.Points, Cells: m.Cells, Weights: n.net.Volume}
	for _, stored := range n.stored {
		fields.Frames = append(fields.Frames, []pde.Field{{Name: "density", Values: stored}})
	}
	return fields, nil
}

// score differences the interpolant, over a small part of a cell.
func (n *nodal) score(_ *Flow, f int, x pde.Points) pde.Points {
	const share = 0.01
	least := math.Sqrt(slices.Min(n.net.Volume))
	return differences(x, func(k, i int) float64 {
		if n.net.Axes == nil {
			return share * least
		}
		nodes := n.net.Axes[k]
		j, _ := slices.BinarySearch(nodes[1:len(nodes)-1], x[k][i])
		return share * (nodes[j+1] - nodes[j])
	}, func(out []float64, x pde.Points) { simd.Log(out, n.density(f, x)) })
}

// velocity returns that of a nonlocal flow on a grid, from the model's own flux along the edges.
func (n *nodal) velocity(flow *Flow, f int, x pde.Points) pde.Points {
	net, density := n.net, n.best()[f]
	flux := newSystem(net, flow.Model(net), false).fluxAt(floats.MulTo(net.NewNodal(), density, net.Volume), n.times[f])
	var velocity pde.Points
	net.Lines(func(first, end, stride int) {
		k, speed := len(velocity), net.NewNodal()
		for e := first; e < end; e++ {
			if from := e - first; net.Conductance[e] > 0 {
				across := flux[e] / (net.Conductance[e] * (net.X[k][from+stride] - net.X[k][from])) / 2
				speed[from], speed[from+stride] = speed[from]+across, speed[from+stride]+across
			}
		}
		for v, rho := range density {
			if speed[v] /= rho; !(rho > 0) {
				speed[v] = 0
			}
		}
		velocity = append(velocity, net.multilinear(speed, x))
	})
	return velocity
}

// multilinear interpolates values on a grid, which it extends as they are at its edge.
func (n *Network) multilinear(values []float64, x pde.Points) []float64 {
	out := make([]float64, x.Len())
	for i := range out {
		for corner := range 1 << len(x) {
			weight, node := 1.0, 0
			for k, nodes := range n.Axes {
				j, _ := slices.BinarySearch(nodes[1:len(nodes)-1], x[k][i])
				share, side := min(max((x[k][i]-nodes[j])/(nodes[j+1]-nodes[j]), 0), 1), corner>>k&1
				weight, node = weight*[2]float64{1 - share, share}[side], node+(j+side)*n.strides()[k]
			}
			out[i] += weight * values[node]
		}
	}
	return out
}
