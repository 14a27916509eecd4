package galerkin

import (
	"math"
	"slices"

	"github.com/fempde/fempde/mesh"
)

// Peaks returns the density's largest size in each cell, as far as the nodes show it.
func (s *State) Peaks() []float64 {
	V, values := s.U.Space, s.U.Values
	if s.Weight != nil {
		values = s.Weight.At(V.Nodes())
		for i, u := range s.U.Values {
			values[i] *= u
		}
	}
	peaks := make([]float64, V.Mesh.NumCells())
	var unknowns []int32
	for c := range peaks {
		unknowns = V.CellUnknowns(unknowns[:0], c)
		for _, i := range unknowns {
			peaks[c] = max(peaks[c], math.Abs(values[i]))
		}
	}
	return peaks
}

// CommonMesh returns one mesh whose cells are, wherever a state has mass, about as small as its own.
// first gives the one to begin with, for the box that they all lie in. It stops refining past the given number of cells.
func CommonMesh(states []*State, first func(mesh.Box) *mesh.Mesh, mostCells int) *mesh.Mesh {
	const mostMeshes, mostRounds, faint = 64, 24, 1e-7
	type source struct {
		mesh    *mesh.Mesh
		locator *mesh.Locator
		live    []bool
	}
	var sources []source
	box := states[0].U.Space.Mesh.Bounds()
	for k, s := range states {
		if k%(1+len(states)/mostMeshes) != 0 && k != len(states)-1 {
			continue
		}
		m, peaks := s.U.Space.Mesh, s.Peaks()
		if len(sources) == 0 || sources[len(sources)-1].mesh != m {
			sources = append(sources, source{m, mesh.NewLocator(m), make([]bool, len(peaks))})
			box.Include(m.Bounds().Min)
			box.Include(m.Bounds().Max)
		}
		level := faint * slices.Max(peaks)
		for c, peak := range peaks {
			live := &sources[len(sources)-1].live[c]
			*live = *live || peak > level
		}
	}
	m := first(box).Periodic()
	for round, coarse := 0, true; coarse && round < mostRounds && m.NumCells() < mostCells; round++ {
		wishes, locator := make([]mesh.Metric, m.NumCells()), mesh.NewLocator(m)
		coarse = false
		for _, s := range sources {
			// Each cell of either mesh is looked for in the other.
			ask := func(c, from int32) {
				if c < 0 || from < 0 || !s.live[from] {
					return
				}
				metric := mesh.Metric{1, 0, 1}.Through(s.mesh.Unit(int(from)))
				wishes[c], coarse = wishes[c].Intersect(shortened(m, int(c), metric)), coarse || overlong(m, int(c), metric) > ample
			}
			here, there := locator.Walker(), s.locator.Walker()
			for from := range s.live {
				c, _, _ := here.Locate(s.mesh.Centroid(from)[0], s.mesh.Centroid(from)[1])
				ask(c, int32(from))
			}
			for c := range wishes {
				from, _, _ := there.Locate(m.Centroid(c)[0], m.Centroid(c)[1])
				ask(int32(c), from)
			}
		}
		before := m.NumCells()
		m = m.Adapt(wishes)
		coarse = coarse && (round < 4 || 20*m.NumCells() > 21*before)
	}
	return m
}
