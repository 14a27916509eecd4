package problems_test

import (
	"fmt"
	"math"
	"path/filepath"
	"testing"

	"github.com/fempde/fempde/problems"
)

// The folders in testdata/formatN were written by that version of the format,
// and are never rewritten: what users have stored must go on opening.
func TestEveryFormatOpens(t *testing.T) {
	folders, _ := filepath.Glob("testdata/format*/*")
	if len(folders) < 33 {
		t.Fatalf("found only %v", folders)
	}
	for _, folder := range folders {
		t.Run(folder, func(t *testing.T) {
			p, solution, err := problems.Open(folder)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := solution.Fields(t.Context()); err != nil {
				t.Error(err)
			}
			for _, frame := range solution.Report().Frames {
				values, err := solution.Evaluate(t.Context(), p.Settings().Probes, frame.Time)
				if err != nil {
					t.Fatal(err)
				}
				got := map[string]float64{"probes.density.0": values.Field("density")[0]}
				for k, v := range values.Field("velocity") {
					if p.Equation == "transport" || p.Equation == "inverse" { // the others report none
						got[fmt.Sprint("probes.velocity.0.", k)] = v
					}
				}
				for path, value := range got {
					if q, ok := frame.Find(path); !ok || !(math.Abs(value-q.Value) <= q.Error+1e-12) {
						t.Errorf("%s is %.12g, but was reported as %.12g ± %.1g", path, value, q.Value, q.Error)
					}
				}
			}
		})
	}
}
