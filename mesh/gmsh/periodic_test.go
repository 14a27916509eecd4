package gmsh

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fempde/fempde/mesh"
)

func joined(data []byte) (*mesh.Mesh, error) {
	file, err := Decode(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return file.Joined()
}

func TestJoinEveryEncoding(t *testing.T) {
	names, _ := filepath.Glob("testdata/periodic/*.msh")
	if len(names) != 4 {
		t.Fatalf("found only %v", names)
	}
	for _, name := range names {
		data, _ := os.ReadFile(name)
		m, err := joined(data)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, side := range m.Sides() {
			if p, _ := m.Along(side, 0); side.Seam != (math.Hypot(p[0], p[1]) > 0.5) {
				t.Errorf("%s: at %v, seam is %t", name, p, side.Seam)
			}
		}
		if back, err := joined(written(t, m)); err != nil || len(back.Periods) != 3 || !slices.Equal(back.Sides(), m.Sides()) {
			t.Errorf("%s came back changed: %v", name, err)
		}
	}
}

// cylinder is two squares, one above the other, whose right side is the image of their left.
const cylinder = `$MeshFormat
2.2 0 8
$EndMeshFormat
$Nodes
7
1 0 0 0
2 0 1 0
3 0 2 0
4 1 0 0
5 1 1 0
6 1 2 0
7 1.1 0.5 0
$EndNodes
$Elements
4
1 2 0 4 5 1
2 2 0 1 5 2
3 2 0 2 5 6
4 2 0 2 6 3
$EndElements
$Periodic
1
1 2 1
3
4 1
5 2
6 3
$EndPeriodic
`

func TestJoinRefusals(t *testing.T) {
	if m, err := joined([]byte(cylinder)); err != nil || !slices.Equal(m.Periods, [][2]float64{{1, 0}}) {
		t.Fatal(err)
	}
	for want, edits := range map[string][]string{
		"no $Periodic section": {"Periodic", "Other"},
		"pairs no curves":      {"\n1 2 1\n", "\n0 2 1\n"},
		"line 23: curves 1 and 2 cannot be joined: one is a rotation": {"\n1 2 1\n", "\n1 2 1\nAffine 0 -1 0 0 1 0 0 0 0 0 1 0 0 0 0 1\n"},
		"moved by (1, -2) and another by (1, 0)":                      {"\n4 1\n", "\n4 3\n", "\n6 3\n", "\n6 1\n"},
		"(0, 1) to (0, 0) has no image":                               {"4\n1 2 0 4 5 1", "5\n1 2 0 4 7 1\n5 2 0 7 5 1"},
		"(1, 0) to (1, 1) is curved":                                  {"$Nodes\n7", "$Nodes\n9\n8 0.5 0.5 0\n9 0.5 0 0", "1 2 0 4 5 1", "1 9 0 4 5 1 7 8 9"},
		"do not match in any edge":                                    {"3\n4 1\n5 2\n6 3", "2\n4 1\n6 3"},
		"leaves out the edge":                                         {"3\n4 1\n5 2\n6 3", "2\n4 1\n5 2"},
		"none of their nodes":                                         {"3\n4 1\n5 2\n6 3", "1\n40 10"},
		"too short":                                                   {"\n6 3\n", "\n"},
	} {
		data := []byte(strings.NewReplacer(edits...).Replace(cylinder))
		if _, err := joined(data); !errors.As(err, new(*Error)) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if read(t, data).Periods != nil {
			t.Errorf("%s: Read has joined sides", want)
		}
	}
}
