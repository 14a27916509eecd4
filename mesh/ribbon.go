package mesh

import (
	"slices"
	"sort"
)

// Ribbon is the [Chart] that slides a curve along a direction: patch k takes (r, s) to
// Spine[k] at r, plus s·Across.
type Ribbon struct {
	// Spine joins end to end, and passes from the left of Across to its right. Its pieces bulge only along Across.
	Spine  []Bow
	Across [2]float64
}

// Map returns the image of a point of a patch, and the Jacobian.
func (b Ribbon) Map(patch int, r, s float64) (x, y float64, jacobian [4]float64) {
	x, y, dx, dy := b.Spine[patch].At(r)
	return x + s*b.Across[0], y + s*b.Across[1], [4]float64{dx, b.Across[0], dy, b.Across[1]}
}

// Curved reports whether a piece of the spine is.
func (b Ribbon) Curved(patch int) bool { return b.Spine[patch].Offset != [BowTerms][2]float64{} }

func (b Ribbon) inverse() func(x, y float64) (int32, float64, float64) {
	across := vecOf(b.Across)
	return func(x, y float64) (int32, float64, float64) {
		p := vec{x, y}
		k := sort.Search(len(b.Spine)-1, func(k int) bool { return p.sub(vecOf(b.Spine[k].B)).cross(across) <= 0 })
		piece := &b.Spine[k]
		r := p.sub(vecOf(piece.A)).cross(across) / vecOf(piece.B).sub(vecOf(piece.A)).cross(across)
		return int32(k), r, p.sub(pointOn(piece, r)).dot(across) / across.norm2()
	}
}

func (b Ribbon) mapped(origin [2]float64, a [4]float64) Chart {
	image := Ribbon{Across: vecOf(b.Across).times(a).array()}
	for _, piece := range b.Spine {
		image.Spine = append(image.Spine, piece.mapped(origin, a))
	}
	return image
}

// Grid returns an embedded mesh of the ribbon. rows holds, for each end of the spine's pieces, the
// ascending distances from it at which there are vertices on either side.
func (b Ribbon) Grid(rows [][]float64) *Mesh {
	var p patchwork
	var before [2][]node
	for k, distances := range rows {
		middle := node{vertex: p.vertices}
		sides := [2][]node{{middle}, {middle}}
		p.vertices++
		for _, d := range distances {
			sides[0], sides[1] = append(sides[0], node{vertex: p.vertices, at: vec{0, d}, height: d}), append(sides[1], node{vertex: p.vertices + 1, at: vec{0, -d}, height: d})
			p.vertices += 2
		}
		if k > 0 {
			ends := [2][]node{slices.Clone(sides[0]), slices.Clone(sides[1])}
			for i := range ends[0] {
				ends[0][i].at.x, ends[1][i].at.x = 1, 1
			}
			p.zip(int32(k-1), before[0], ends[0])
			p.zip(int32(k-1), ends[1], before[1])
		}
		before = sides
	}
	return p.mesh(b, nil)
}
