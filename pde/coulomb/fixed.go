package coulomb

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/huge"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// solveFixed goes from coarse to fine toward the mesh that the settings fix.
func (r *run) solveFixed(d discretisation) (*attempt, error) {
	for arrived := false; !arrived; {
		var err error
		if d, arrived, err = d.fixed(); err != nil {
			return nil, err
		}
		d.base().frozen = true
		if d, err = meet(d, 1e-10, false); err != nil {
			return nil, err
		}
	}
	return r.judge(d, nil)
}

// checkFixedMesh refuses a mesh past a limit before anything is solved, unless that
// depends on the size of the support.
func (g *gas) checkFixedMesh() (err error) {
	switch {
	case g.Mesh.Fixed() && g.Domain.Bounded():
		_, err = g.fixedSize(boxOf(g.Domain.Shape).width(), g.discAbout(box{}, 0).Radius)
	case g.Mesh.Fixed() && g.Mesh.Size == 0:
		_, err = g.fixedSize(1, 1/math.Sqrt2)
	}
	return err
}

// fixedSize returns the size of cell that the settings fix for a region of the given
// width, which in the plane is meshed as a disc of the given radius.
func (g *gas) fixedSize(width, radius float64) (float64, error) {
	size, key := g.Mesh.Size, "mesh.size"
	if size == 0 && len(g.Mesh.Cells) > 0 {
		size, key = width/float64(slices.Max(g.Mesh.Cells))*math.Sqrt(float64(g.dim)), "mesh.cells"
	} else if size == 0 {
		size, key = math.Ldexp(width/8, -*g.Mesh.Refine), "mesh.refine"
	}
	// The cells of the line are all coupled, and so are the vertices on the circle.
	coupled, what, most, bytes := width/size, "cells on the line", maxDense-2*maxRegions, g.lineBytes(width/size)
	if g.dim == 2 {
		coupled, what, most = 2*math.Pi*radius/size, "edges about the meshed disc", maxDense*2/3
		bytes = bytesPerVertex * coupled * coupled / 6
	}
	if math.Round(coupled) > float64(most) {
		return 0, pde.Refuse(key, "%.6g %s are past the limit of %d: use a coarser mesh, or none", math.Round(coupled), what, most)
	}
	if err := huge.Check(bytes); err != nil {
		return 0, pde.Refuse(key, "%v: use a coarser mesh, or none", err)
	}
	return size, nil
}

// fixed returns an even mesh of a disc about the wall or the support.
func (n *nodal) fixed() (discretisation, bool, error) {
	disc := n.disc
	if !n.frozen {
		disc = n.discAbout(n.charged().bounds(), 0.9)
	}
	width := math.Sqrt2 * disc.Radius
	if n.Domain.Bounded() {
		width = boxOf(n.Domain.Shape).width()
	}
	size, err := n.fixedSize(width, disc.Radius)
	if err != nil {
		return nil, false, err
	}
	step := size
	for 2*step < min(disc.Radius/12, 0.7*n.mean(n.width)) {
		step *= 2
	}
	c, err := n.generate(disc, disc.Radius, mesh.Options{Size: step})
	if err != nil {
		return nil, false, err
	}
	next, err := newNodal(n.gas, c, disc, n)
	return next, step == size, err
}

// fixed cuts the domain, or the support with room to spare, into even cells.
func (l *line) fixed() (discretisation, bool, error) {
	hull := l.charged().bounds()
	lo, hi := l.endsAbout(hull, hull.width()/4)
	size, err := l.fixedSize(hi-lo, 0)
	if err != nil {
		return nil, false, err
	}
	breaks := l.findBreaks(lo, hi)
	even := sizing{breaks, slices.Repeat([]float64{size}, len(breaks)), breaks}
	next, err := newLine(l.gas, even, size/(hi-lo), l)
	return next, true, err
}
