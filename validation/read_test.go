package validation_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/validation"
)

func readSaved(t *testing.T, content string, coordinates ...string) (*validation.Samples, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "saved")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return validation.ReadSamples(path, coordinates)
}

func archive(arrays ...output.NamedArray) string {
	var file bytes.Buffer
	return must(&file, output.WriteNPZ(&file, arrays...)).String()
}

func vector(name string, values ...float64) output.NamedArray {
	return output.Named(name, []int{len(values)}, values)
}

func TestSamplesAsPeopleSaveThem(t *testing.T) {
	points := output.Named("samples", []int{2, 2}, []float64{1, 3, 2, 4})
	frames := output.Named("x", []int{2, 1, 2}, []float64{1, 3, 2, 4})
	const plain, weighted, timed = "[] [[[1 2] [3 4]]] []", "[] [[[1 2] [3 4]]] [[1 0.368]]", "[0.5 1] [[[1] [3]] [[2] [4]]] []"
	for name, c := range map[string]struct{ content, want string }{
		"a coordinate each":      {archive(vector("y", 3, 4), vector("x", 1, 2)), plain},
		"weight":                 {archive(points, vector("weight", 1, 0.368)), weighted},
		"log_weights":            {archive(points, vector("log_weights", 900, 899)), weighted},
		"times":                  {archive(frames, vector("times", 0.5, 1)), timed},
		"a chain's counter":      {archive(points, vector("t", 0, 1)), plain},
		"one array called w":     {archive(output.Named("w", []int{2, 2}, []float64{1, 3, 2, 4})), plain},
		"a column of logarithms": {"logw,y,x\n-900,3,1\n-901,4,2\n", weighted},
		"a column that counts":   {"t,x,y\n0,1,3\n1,2,4\n", plain},
		"a column of one time":   {"x,y,Time\n1,3,0.5\n2,4,0.5\n", "[0.5] [[[1 2] [3 4]]] []"},
	} {
		s, err := readSaved(t, c.content, "x", "y")
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := fmt.Sprintf("%v %v %.3g", s.Times, s.Frames, s.Weights); got != c.want {
			t.Errorf("%s: read %s, want %s", name, got, c.want)
		}
	}
}

func TestATableOfSeveralTimes(t *testing.T) {
	table := "t,x\n"
	for i := range 30 {
		table += fmt.Sprintf("1,%d\n0.5,%d\n", i, -i)
	}
	s := must(readSaved(t, table, "x"))
	if got := fmt.Sprint(s.Times, s.Particles(), s.Frames[0][0][7], last(s)[0][7]); got != "[0.5 1] 30 -7 7" {
		t.Errorf("read %s", got)
	}
	_, err := readSaved(t, table+"1,0\n", "x")
	wantRefusal(t, err, "30 rows at the time 0.5 and 31 at 1")
}
