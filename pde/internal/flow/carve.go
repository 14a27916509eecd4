package flow

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/region"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/galerkin"
)

func (f *Flow) exitKey(k int) string { return f.key("exits." + f.Exits[k].Name) }

func (f *Flow) exitSets() (sets []pde.Func) {
	for _, exit := range f.Exits {
		sets = append(sets, exit.Func)
	}
	return sets
}

// anyExit returns the formula that is positive in the exits, and zero elsewhere.
func (f *Flow) anyExit() pde.Func {
	sum := f.Exits[0].Func
	for _, exit := range f.Exits[1:] {
		sum = sum.Plus(exit.Func)
	}
	return sum
}

// exitAt returns the exit that holds any of some points at the start, or −1. It refuses two.
func (f *Flow) exitAt(points ...[2]float64) (exit int, err error) {
	exit = -1
	for k, set := range f.exitSets() {
		if !slices.ContainsFunc(points, func(p [2]float64) bool { return valueAt(set, pde.PointsOf(p[:f.Domain.Dim]), f.Time.Start) > 0 }) {
			continue
		}
		if exit >= 0 {
			return exit, pde.Refuse(f.exitKey(k), "it overlaps the exit %q around %s, where a particle would leave by both: take one out of the other",
				f.Exits[exit].Name, audit.Format(points[0][:f.Domain.Dim]))
		}
		exit = k
	}
	return exit, nil
}

// cutExits returns a mesh whose edges follow those of the exits at the start, and the exit that holds each cell, or −1.
func (f *Flow) cutExits(m *mesh.Mesh) (_ *mesh.Mesh, exits []int, err error) {
	for k, set := range f.exitSets() {
		for _, edge := range spaceSwitches(set) {
			if m, err = m.Cut(region.Zeros(edge, m.Dim, f.Time.Start)); err != nil {
				return nil, nil, &pde.ToleranceError{Limit: "for the exit " + f.Exits[k].Name + ", " + err.Error()}
			}
		}
	}
	exits = make([]int, m.NumCells())
	for c := 0; c < len(exits) && err == nil; c++ {
		x, y, _ := m.Map(c, 1/float64(m.Dim+1), 1./3)
		exits[c], err = f.exitAt([2]float64{x, y})
	}
	return m, exits, err
}

// cellsIn returns the part of a mesh that lies in one exit or, for −1, in none. It is nil if there is no such cell.
func cellsIn(m *mesh.Mesh, exits []int, exit int) *mesh.Mesh {
	keep := make([]bool, len(exits))
	for c, own := range exits {
		keep[c] = own == exit
	}
	if !slices.Contains(keep, true) {
		return nil
	}
	m, _ = m.Subset(keep)
	return m
}

// carve returns a mesh without the exits, whose sides are labelled as package galerkin takes them.
func (f *Flow) carve(m *mesh.Mesh) (*mesh.Mesh, error) {
	if f.Exits == nil && f.Domain.Bounded() {
		return m, nil
	}
	m, exits, err := f.cutExits(m)
	if err != nil {
		return nil, err
	}
	if m = cellsIn(m, exits, -1); m == nil {
		return nil, pde.Refuse(f.key("exits"), "they hold the whole domain, so nothing is left to move")
	}
	return m.Labelled(func(side mesh.Side) int32 {
		const beyond = 1e-7
		p, normal := m.Along(side, 0.5)
		length := math.Hypot(normal[0], normal[1])
		step := (beyond*min(m.Measure(side.Cell)/length, m.Diameter(side.Cell)) + 1e-14*math.Hypot(p[0], p[1])) / length
		outside := [2]float64{p[0] + step*normal[0], p[1] + step*normal[1]}
		// Beyond a seam that has lost its other side, the exit lies a period away.
		image := append(f.Domain.Wrapped(pde.PointsOf(outside[:m.Dim])).At(0), 0)
		exit, failure := f.exitAt([2]float64(image), p)
		if failure != nil {
			err = failure
		}
		if exit < 0 && !f.Domain.Bounded() && f.inBox(outside[:m.Dim]) {
			return galerkin.Open
		}
		return int32(exit + 1)
	}), err
}

// inBox reports whether a point lies in the domain's box.
func (f *Flow) inBox(x []float64) bool {
	box := f.Domain.Box()
	for k, at := range x {
		if at < box.Min[k] || at > box.Max[k] {
			return false
		}
	}
	return true
}

// gradedAbout returns a grid of a domain that is not bounded. Its cells grow from a box out to so many times as far.
func (f *Flow) gradedAbout(core mesh.Box, reach float64) *mesh.Mesh {
	const growth = 3
	var axes [2][]float64
	for k := range f.Domain.Dim {
		lo, hi := f.Domain.Box().Min[k], f.Domain.Box().Max[k]
		if !math.IsInf(hi-lo, 0) {
			axes[k] = []float64{lo, lo + (hi-lo)/math.E, hi - (hi-lo)/math.Pi, hi}
			continue
		}
		// No node should fall near a round number, where an exit's edge may lie, or near a wall.
		length := min(core.Max[k], hi) - max(core.Min[k], lo)
		centre := max(core.Min[k], lo) + length/math.Phi
		side := func(sign, wall float64) (nodes []float64) {
			for step := length / math.E; step < reach*length || !math.IsInf(wall, 0); step *= growth {
				if 1.5*step > sign*(wall-centre) {
					return append(nodes, wall)
				}
				nodes = append(nodes, centre+sign*step)
			}
			return nodes
		}
		axes[k] = slices.Concat(side(-1, lo), []float64{centre}, side(1, hi))
		slices.Sort(axes[k])
	}
	return f.gridOf(axes)
}

// gridOf returns the mesh with some nodes along each axis, and the domain's periods.
func (f *Flow) gridOf(axes [2][]float64) *mesh.Mesh {
	if f.Domain.Dim == 1 {
		return mesh.NewInterval(axes[0])
	}
	return mesh.NewGrid(axes[0], axes[1]).Periodic(f.Domain.Periods()...)
}
