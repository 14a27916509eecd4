package gmsh

import (
	"bufio"
	"fmt"
	"io"
	"strconv"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/mesh"
)

// Write writes m as version 4.1 text, in one physical group named "domain". Vertex
// v is node v+1 and cell c is element c+1, and Read gives both back exactly.
//
// If any cell is curved, all are written as second-order triangles, so each arc is
// stored as the parabola through its middle. An interval mesh is written as lines.
// The periods of a triangle mesh are written as $Periodic.
func Write(destination io.Writer, m *mesh.Mesh) error {
	w := bufio.NewWriter(destination)
	middles := sideMiddles(m)
	elementType, vertices := lineType, m.NumVertices()
	if middles != nil {
		elementType = quadraticType
	} else if m.Dim == 2 {
		elementType = triangleType
	}
	nodes, box := vertices+len(middles), m.Bounds()
	bounds, seamCurves := fmt.Sprintf("%g %g 0 %g %g 0", box.Min[0], box.Min[1], box.Max[0], box.Max[1]), 2*len(m.Periods)*(m.Dim-1)

	fmt.Fprintf(w, "$MeshFormat\n4.1 0 8\n$EndMeshFormat\n$PhysicalNames\n1\n%d 1 \"domain\"\n$EndPhysicalNames\n", m.Dim)
	fmt.Fprintf(w, "$Entities\n0 %d %d 0\n", 2-m.Dim+seamCurves, m.Dim-1)
	for curve := range seamCurves {
		fmt.Fprintf(w, "%d %s 0 0\n", curve+1, bounds)
	}
	fmt.Fprintf(w, "1 %s 1 1 0\n$EndEntities\n", bounds)
	fmt.Fprintf(w, "$Nodes\n1 %[1]d 1 %[1]d\n%[2]d 1 0 %[1]d\n", nodes, m.Dim)
	writeLines(w, nodes, appendTag)
	writeLines(w, nodes, func(line []byte, node int) []byte {
		var p [2]float64
		if node < vertices {
			copy(p[:], m.Point(int32(node)))
		} else {
			p = middles[node-vertices]
		}
		line = append(strconv.AppendFloat(line, p[0], 'g', -1, 64), ' ')
		return append(strconv.AppendFloat(line, p[1], 'g', -1, 64), " 0"...)
	})
	fmt.Fprintf(w, "$EndNodes\n$Elements\n1 %[1]d 1 %[1]d\n%[2]d 1 %[3]d %[1]d\n", m.NumCells(), m.Dim, elementType)
	writeLines(w, m.NumCells(), func(line []byte, c int) []byte {
		line = appendTag(line, c)
		for _, v := range m.Cell(c) {
			line = appendTag(append(line, ' '), int(v))
		}
		for k := 0; k < 3 && middles != nil; k++ {
			line = appendTag(append(line, ' '), vertices+int(m.Edges().OfCell[3*c+(k+2)%3]))
		}
		return line
	})
	if fmt.Fprint(w, "$EndElements\n"); seamCurves > 0 {
		writePeriodic(w, m)
	}
	return w.Flush()
}

func appendTag(line []byte, index int) []byte { return strconv.AppendInt(line, int64(index+1), 10) }

// sideMiddles returns the middle of each edge, or nil if no cell is curved.
func sideMiddles(m *mesh.Mesh) [][2]float64 {
	curved := false
	for c := 0; c < m.NumCells() && !curved; c++ {
		curved = m.Curved(c)
	}
	if !curved {
		return nil
	}
	reference := [3][2]float64{{0.5, 0.5}, {0, 0.5}, {0.5, 0}}
	middles := make([][2]float64, m.Edges().Len())
	for side, e := range m.Edges().OfCell {
		middles[e][0], middles[e][1], _ = m.Map(side/3, reference[side%3][0], reference[side%3][1])
	}
	return middles
}

// writeLines formats n lines on all cores, a batch at a time, and writes them in
// order. It stops at an error, which w keeps for Flush.
func writeLines(w *bufio.Writer, n int, format func(line []byte, i int) []byte) {
	const chunk, chunks = 4096, 16
	var texts [chunks][]byte
	for start := 0; start < n; start += chunk * chunks {
		count := min(n-start, chunk*chunks)
		par.For(count, chunk, func(_, lo, hi int) {
			text := texts[lo/chunk][:0]
			for i := lo; i < hi; i++ {
				text = append(format(text, start+i), '\n')
			}
			texts[lo/chunk] = text
		})
		for _, text := range texts[:par.Chunks(count, chunk)] {
			if _, err := w.Write(text); err != nil {
				return
			}
		}
	}
}
