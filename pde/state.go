package pde

import (
	"fmt"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/mesh"
)

// arcColumns is the width of a stored arc: its two vertices, its two
// parameters, the kind of its curve, and that curve's numbers.
const arcColumns = 11

const (
	circleKind = iota
	segmentKind
	parabolaKind
	bowKind
)

// PutFloats stores values under name, in rows of the given width.
func (s State) PutFloats(name string, values []float64, width int) {
	s[name] = Array{Shape: []int{len(values) / width, width}, Floats: append([]float64{}, values...)}
}

// PutMesh stores m in arrays whose names begin with prefix. An arc on a curve
// that package mesh does not define is stored as the parabola through its
// ends and its middle. Labels are not stored.
func (s State) PutMesh(prefix string, m *mesh.Mesh) {
	s.PutFloats(prefix+"points", m.Points, m.Dim)
	s[prefix+"cells"] = Array{Shape: []int{m.NumCells(), m.Dim + 1}, Ints: m.Cells}
	var arcs, bows, periods []float64
	for _, period := range m.Periods {
		periods = append(periods, period[:]...)
	}
	for _, arc := range m.Arcs[:len(m.Arcs)*(m.Dim-1)] {
		row := [arcColumns]float64{float64(arc.A), float64(arc.B), arc.From, arc.To}
		switch c := arc.Curve.(type) {
		case mesh.Circle:
			copy(row[4:], []float64{circleKind, c.Center[0], c.Center[1], c.Radius})
		case mesh.Segment:
			copy(row[4:], []float64{segmentKind, c.A[0], c.A[1], c.B[0], c.B[1]})
		case mesh.Parabola:
			copy(row[4:], []float64{parabolaKind, c.A[0], c.A[1], c.B[0], c.B[1], c.Middle[0], c.Middle[1]})
		case mesh.Bow:
			copy(row[4:], []float64{bowKind, c.A[0], c.A[1], c.B[0], c.B[1]})
			for _, term := range c.Offset {
				bows = append(bows, term[:]...)
			}
		default:
			a, b := m.Point(arc.A), m.Point(arc.B)
			x, y, _, _ := c.At((arc.From + arc.To) / 2)
			copy(row[2:], []float64{0, 1, parabolaKind, a[0], a[1], b[0], b[1], x, y})
		}
		arcs = append(arcs, row[:]...)
	}
	put := func(name string, values []float64, width int) {
		if len(values) > 0 {
			s.PutFloats(prefix+name, values, width)
		}
	}
	put("arcs", arcs, arcColumns)
	put("bows", bows, 2*mesh.BowTerms)
	put("periods", periods, 2)
	if m.Embedding != nil {
		s.putEmbedding(prefix, m.Embedding)
	}
}

// spineColumns is the width of a stored piece of a ribbon: the ribbon's direction, the piece's ends, and its coefficients.
const spineColumns = 6 + 2*mesh.BowTerms

func (s State) putEmbedding(prefix string, e *mesh.Embedding) {
	s.PutMesh(prefix+"local_", e.Local)
	s[prefix+"patches"] = Array{Shape: []int{len(e.Patches), 1}, Ints: e.Patches}
	switch chart := e.Chart.(type) {
	case *mesh.Mesh:
		s.PutMesh(prefix+"chart_", chart)
	case mesh.Ribbon:
		var rows []float64
		for _, piece := range chart.Spine {
			for _, pair := range append([][2]float64{chart.Across, piece.A, piece.B}, piece.Offset[:]...) {
				rows = append(rows, pair[:]...)
			}
		}
		s.PutFloats(prefix+"spine", rows, spineColumns)
	}
}

// embedding returns that of a stored mesh of so many triangles.
func (s State) embedding(prefix string, cells int) (*mesh.Embedding, error) {
	local, err := s.Mesh(prefix + "local_")
	if err != nil {
		return nil, err
	}
	var ribbon mesh.Ribbon
	for rows := s[prefix+"spine"].Floats; len(rows) >= spineColumns; rows = rows[spineColumns:] {
		piece := mesh.Bow{A: [2]float64(rows[2:]), B: [2]float64(rows[4:])}
		for k := range piece.Offset {
			piece.Offset[k] = [2]float64(rows[6+2*k:])
		}
		ribbon.Across, ribbon.Spine = [2]float64(rows), append(ribbon.Spine, piece)
	}
	e, patches := &mesh.Embedding{Chart: ribbon, Local: local, Patches: s[prefix+"patches"].Ints}, len(ribbon.Spine)
	if patches == 0 {
		chart, err := s.Mesh(prefix + "chart_")
		if err != nil {
			return nil, err
		}
		e.Chart, patches = chart, chart.NumCells()*(chart.Dim-1)
	}
	if local.Dim != 2 || local.NumCells() != cells || len(e.Patches) != cells || !below(e.Patches, patches) {
		return nil, Damaged(prefix + "patches")
	}
	return e, nil
}

// Damaged returns the refusal of a state whose named array is missing or wrong.
func Damaged(name string) error {
	return Refuse("", "the stored solution is damaged: its array %q is missing or has the wrong size; solve again", name)
}

// Mesh returns the mesh that [State.PutMesh] stored.
func (s State) Mesh(prefix string) (*mesh.Mesh, error) {
	points := s[prefix+"points"]
	if len(points.Shape) != 2 || points.Shape[1] < 1 || points.Shape[1] > 2 {
		return nil, Damaged(prefix + "points")
	}
	m := &mesh.Mesh{Dim: points.Shape[1], Points: points.Floats, Cells: s[prefix+"cells"].Ints}
	if len(m.Cells) == 0 || len(m.Cells)%(m.Dim+1) != 0 || !below(m.Cells, m.NumVertices()) {
		return nil, Damaged(prefix + "cells")
	}
	for rows := s[prefix+"periods"].Floats; len(rows) >= 2; rows = rows[2:] {
		m.Periods = append(m.Periods, [2]float64(rows))
	}
	bows := s[prefix+"bows"].Floats
	for rows := s[prefix+"arcs"].Floats; len(rows) >= arcColumns; rows = rows[arcColumns:] {
		arc := mesh.Arc{A: int32(rows[0]), B: int32(rows[1]), From: rows[2], To: rows[3]}
		a, b := [2]float64(rows[5:7]), [2]float64(rows[7:9])
		switch rows[4] {
		case circleKind:
			arc.Curve = mesh.Circle{Center: a, Radius: rows[7]}
		case segmentKind:
			arc.Curve = mesh.Segment{A: a, B: b}
		case parabolaKind:
			arc.Curve = mesh.Parabola{A: a, B: b, Middle: [2]float64(rows[9:11])}
		case bowKind:
			bow := mesh.Bow{A: a, B: b}
			for k := 0; k < mesh.BowTerms && len(bows) >= 2*(mesh.BowTerms-k); k++ {
				bow.Offset[k], bows = [2]float64(bows), bows[2:]
				arc.Curve = bow
			}
		}
		if arc.Curve == nil || m.Dim != 2 || !below([]int32{arc.A, arc.B}, m.NumVertices()) || m.Edges().Find(arc.A, arc.B) < 0 {
			return nil, Damaged(prefix + "arcs")
		}
		m.Arcs = append(m.Arcs, arc)
	}
	var err error
	if _, embedded := s[prefix+"patches"]; embedded && m.Dim == 2 {
		m.Embedding, err = s.embedding(prefix, m.NumCells())
	}
	return m, err
}

func below(numbers []int32, limit int) bool {
	for _, n := range numbers {
		if n < 0 || int(n) >= limit {
			return false
		}
	}
	return true
}

// PutFunction stores u and its mesh in arrays whose names begin with prefix.
// Values are stored cell by cell, so that they do not depend on how edges are
// numbered.
func (s State) PutFunction(prefix string, u *fem.Function) {
	V := u.Space
	s.PutMesh(prefix, V.Mesh)
	unknowns := cellUnknowns(V)
	shape := []int{V.Mesh.NumCells(), len(unknowns) / V.Mesh.NumCells()}
	s[prefix+"values"] = Array{Shape: shape, Floats: pick(u.Values, unknowns)}
	if V.MostStretch > 0 {
		s.PutFloats(prefix+"stretch", []float64{V.MostStretch}, 1)
	}
	if u.Basin != nil {
		s[prefix+"basins"] = Array{Shape: shape, Ints: pick(u.Basin, unknowns)}
		s.PutFloats(prefix+"offsets", u.Offset, 1)
		s.PutFloats(prefix+"gaps", u.Gaps, len(u.Offset))
	}
}

func cellUnknowns(V *fem.Space) (unknowns []int32) {
	for c := range V.Mesh.NumCells() {
		unknowns = V.CellUnknowns(unknowns, c)
	}
	return unknowns
}

func pick[T int32 | float64](values []T, at []int32) []T {
	picked := make([]T, len(at))
	for i, k := range at {
		picked[i] = values[k]
	}
	return picked
}

func place[T int32 | float64](picked []T, at []int32, n int) []T {
	values := make([]T, n)
	for i, k := range at {
		values[k] = picked[i]
	}
	return values
}

// Function returns the function that [State.PutFunction] stored.
func (s State) Function(prefix string) (*fem.Function, error) {
	m, err := s.Mesh(prefix)
	if err != nil {
		return nil, err
	}
	values := s[prefix+"values"].Floats
	degree := 1
	for m.NumCells()*[]int{degree + 1, (degree + 1) * (degree + 2) / 2}[m.Dim-1] < len(values) {
		degree++
	}
	V, err := fem.NewLagrange(m, degree)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", Damaged(prefix+"values"), err)
	}
	if stretch := s[prefix+"stretch"].Floats; len(stretch) == 1 {
		V.MostStretch = stretch[0]
	}
	unknowns := cellUnknowns(V)
	if len(values) != len(unknowns) {
		return nil, Damaged(prefix + "values")
	}
	u := &fem.Function{Space: V, Values: place(values, unknowns, V.Len())}
	if basins := s[prefix+"basins"].Ints; basins != nil {
		u.Offset, u.Gaps = s[prefix+"offsets"].Floats, s[prefix+"gaps"].Floats
		if len(basins) != len(unknowns) || !below(basins, len(u.Offset)) || len(u.Gaps) != len(u.Offset)*len(u.Offset) {
			return nil, Damaged(prefix + "basins")
		}
		u.Basin = place(basins, unknowns, V.Len())
	}
	return u, nil
}
