package gmsh

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fempde/fempde/mesh"
)

// fixtures returns the files that Gmsh wrote from testdata/plate.geo.
func fixtures(tb testing.TB) map[string][]byte {
	tb.Helper()
	names, _ := filepath.Glob("testdata/*.msh")
	files := map[string][]byte{}
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil {
			tb.Fatal(err)
		}
		files[name] = data
	}
	if len(files) != 8 {
		tb.Fatalf("found %d fixtures", len(files))
	}
	return files
}

func read(t *testing.T, data []byte) *mesh.Mesh {
	t.Helper()
	m, err := Read(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestReadEveryEncoding(t *testing.T) {
	for name, data := range fixtures(t) {
		if strings.Contains(name, "text") {
			data = append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte(" \r\n"))...)
		}
		m := read(t, data)
		// The hole's corners form a regular octagon.
		if s := m.Statistics(); s.Vertices != 33 || s.Cells != 46 || s.Components != 1 || math.Abs(s.Area-(2-math.Sqrt2/8)) > 1e-13 {
			t.Errorf("%s: %+v", name, s)
		}
		if want := 8 * strings.Count(name, "quadratic"); len(m.Arcs) != want {
			t.Errorf("%s has %d arcs, want %d", name, len(m.Arcs), want)
		}
		for _, arc := range m.Arcs {
			if x, y, _, _ := arc.Curve.At(0.3); math.Abs(math.Hypot(x-1, y-0.5)-0.25) > 2e-4 {
				t.Errorf("%s: an arc passes through (%g, %g), off the hole's rim", name, x, y)
			}
		}
	}
}

func TestCutOffAnywhere(t *testing.T) {
	for name, data := range fixtures(t) {
		for end := len("$MeshFormat\n4.1 0 8"); end < len(data)-1; end += 1 + (len(data)-end)/100 {
			if _, err := Read(bytes.NewReader(data[:end])); err == nil || !strings.Contains(err.Error(), "cut off") {
				t.Fatalf("%s cut to %d bytes gave %v", name, end, err)
			}
		}
	}
}

// square has sparse tags, an unused node off the plane, a clockwise triangle and a repeated one.
const square = `$MeshFormat
2.2 0 8
$EndMeshFormat
$Nodes
5
10 0 0 3
7 1 0 3
5000000000 1 1 3
2 9 9 9
4 0 1 3
$EndNodes
$Elements
3
1 2 0 10 7 5000000000
2 2 2 1 1 10 4 5000000000
3 2 1 5 7 10 5000000000
$EndElements
`

func TestUntidyFile(t *testing.T) {
	m := read(t, []byte("$Comments\n$Nodes follow\n$EndComments\n"+strings.ReplaceAll(square, "\n", "\r")+"$NodeData\n1\n$EndNodeData"))
	if !slices.Equal(m.Points, []float64{0, 0, 1, 0, 1, 1, 0, 1}) || !slices.Equal(m.Cells, []int32{0, 1, 2, 0, 2, 3}) {
		t.Errorf("points %v, cells %v", m.Points, m.Cells)
	}
}

func TestBigEndianWithShortSizes(t *testing.T) {
	whole := func(data []byte, numbers ...int32) []byte {
		data, _ = binary.Append(data, binary.BigEndian, numbers)
		return data
	}
	data := whole([]byte("$MeshFormat\n4.1 1 4\n"), 1)
	data = whole(append(data, "\n$EndMeshFormat\n$Nodes\n"...), 1, 3, 1, 3, 2, 1, 0, 3, 1, 2, 3)
	data, _ = binary.Append(data, binary.BigEndian, []float64{0, 0, 0, 2, 0, 0, 0, 3, 0})
	data = whole(append(data, "\n$EndNodes\n$Elements\n"...), 1, 1, 1, 1, 2, 1, 2, 1, 1, 1, 2, 3)
	if area := read(t, append(data, "\n$EndElements\n"...)).Measure(0); area != 3 {
		t.Errorf("area %g, want 3", area)
	}
}

func TestRefusals(t *testing.T) {
	const first, last = "1 2 0 10 7 5000000000", "3 2 1 5 7 10 5000000000"
	for want, edits := range map[string][]string{
		"line 2: the file is in version 4 of":      {"2.2 0", "4 0"},
		"line 1: the file is in version 1":         {"$MeshFormat", "$NOD"},
		"not a Gmsh mesh":                          {"$", ""},
		"not a known encoding":                     {"2.2 0", "2.2 7"},
		"line 5: $Nodes counts 99999999999 nodes":  {"$Nodes\n5", "$Nodes\n99999999999"},
		"line 11: found \"$EndNodes\" where":       {"$Nodes\n5", "$Nodes\n6"},
		"line 10: found \"4\" where $EndNodes":     {"$Nodes\n5", "$Nodes\n4"},
		"line 7: found \"1,0\" where a number":     {"7 1 0", "7 1,0 0"},
		"line 14: element 1 is a quadrangle":       {first, "1 3 0 10 7 4 2"},
		"line 16: element 3 is a tetrahedron":      {first, "1 3 0 10 7 4 2", last, "3 4 0 10 7 4 2"},
		"element 3 is of an unknown kind (type 0)": {last, "3 0 0 10"},
		"line 15: element 2 has zero area":         {"4 0 1", "4 0.3 0.3"},
		"line 15: element 2 overlaps":              {"4 0 1", "4 0.9 0.1"},
		"line 15: element 2 has a point at (NaN":   {"4 0 1", "4 nan 1"},
		"line 15: element 2 uses node 4, which":    {"4 0 1", "6 0 1"},
		"node 7 is listed twice":                   {"2 9 9", "7 9 9"},
		"not flat":                                 {"4 0 1 3", "4 0 1 3.001"},
		"no triangles":                             {"$Elements\n3", "$Elements\n0\n$EndElements\n$Other", "$EndElements", "$EndOther"},
	} {
		_, err := Read(strings.NewReader(strings.NewReplacer(edits...).Replace(square)))
		if !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := ReadFile("testdata/plate.geo"); err == nil || !strings.HasPrefix(err.Error(), "testdata/plate.geo: this is not") {
		t.Errorf("a geometry file gave %v", err)
	}
}

func written(tb testing.TB, m *mesh.Mesh) []byte {
	tb.Helper()
	var file bytes.Buffer
	if err := Write(&file, m); err != nil {
		tb.Fatal(err)
	}
	return file.Bytes()
}

func TestWriteThenRead(t *testing.T) {
	for _, shape := range []mesh.Shape{
		mesh.Disc{Center: [2]float64{1e6, 0.1}, Radius: 1.0 / 3},
		mesh.Polygon{Vertices: [][2]float64{{0, 0}, {math.Pi, 0.1}, {0.3, math.E}}},
	} {
		m, err := shape.Triangulate(0.04)
		if err != nil {
			t.Fatal(err)
		}
		back := read(t, written(t, m))
		if !slices.Equal(back.Points, m.Points) || !slices.Equal(back.Cells, m.Cells) || len(back.Arcs) != len(m.Arcs) {
			t.Fatalf("%T came back changed", shape)
		}
		for c := range m.NumCells() {
			x, y, _ := m.Map(c, 0.5, 0.5)
			if gotX, gotY, _ := back.Map(c, 0.5, 0.5); math.Hypot(gotX-x, gotY-y) > 1e-9 {
				t.Fatalf("%T: a middle of cell %d moved", shape, c)
			}
		}
	}
	if text := written(t, mesh.NewInterval([]float64{0, 0.5, 2})); !bytes.HasSuffix(text, []byte("1 1 1 2\n1 1 2\n2 2 3\n$EndElements\n")) {
		t.Errorf("an interval mesh is written as\n%s", text)
	}
}

func TestWriteReportsFailure(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	if err := Write(writer, mesh.Interval{Max: 1}.Grid(5000)); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

// FuzzRead checks that any input is refused or gives a mesh that can be used and stored.
func FuzzRead(f *testing.F) {
	f.Add([]byte(square))
	f.Add([]byte(cylinder))
	for _, data := range fixtures(f) {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := Read(bytes.NewReader(data))
		if err != nil {
			return
		}
		if s := m.Statistics(); !(s.Area > 0 && s.MinAngle > 0) {
			t.Fatalf("%+v", s)
		}
		m.Corners()
		_, _ = joined(data)
		mesh.NewLocator(m).Locate(0.1, 0.2)
		if back := read(t, written(t, m)); !slices.Equal(back.Cells, m.Cells) {
			t.Fatal("the cells came back changed")
		}
	})
}

func BenchmarkWrite(b *testing.B) {
	m, _ := mesh.Polygon{Vertices: [][2]float64{{0, 0}, {1, 0.1}, {0.3, 1}}}.Triangulate(0.0012)
	for b.Loop() {
		if err := Write(io.Discard, m); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(m.NumCells()), "cells")
}

func BenchmarkRead(b *testing.B) {
	m, _ := mesh.Polygon{Vertices: [][2]float64{{0, 0}, {1, 0.1}, {0.3, 1}}}.Triangulate(0.0012)
	data := written(b, m)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if _, err := Read(bytes.NewReader(data)); err != nil {
			b.Fatal(err)
		}
	}
}
