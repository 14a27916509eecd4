package output

import (
	"strings"
	"testing"

	"github.com/fempde/fempde/pde"
)

func TestADigestFitsAScreenAndSaysWhatItLeavesOut(t *testing.T) {
	r := &pde.Report{HasErrors: true}
	for k := range 100 {
		frame := pde.Frame{Time: float64(k)}
		for i := range 4 {
			frame.Quantities = append(frame.Quantities, pde.Quantity{Name: "form", Index: []int{i / 2, i % 2}, Value: float64(i + 1), Error: float64(i+1) / 100})
		}
		for i := range 50 {
			frame.Quantities = append(frame.Quantities, pde.Quantity{Group: pde.Observables, Name: strings.Repeat("o", i%7) + string(rune('A'+i)), Value: 1 / 3.0, Error: 1e-12})
		}
		r.Frames = append(r.Frames, frame)
	}
	tables, omitted := Digest(r)
	text := tables[0].String()
	for _, want := range []string{"[1.00, 2.00] ± 2e-02", "[3.00, 4.00] ± 4e-02", "0.333333 ± 1e-06", " 99\n"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in\n%s", want, text)
		}
	}
	if strings.Count(text, "\n") > 24 || !strings.Contains(omitted, "of 100 frames") {
		t.Errorf("%s%s", text, omitted)
	}
	if all := Tables(r)[0]; len(all.Rows) != 100 || len(all.Header) != 55 || all.Header[2] != "form.0.1" {
		t.Errorf("all of it is %d rows under %q", len(all.Rows), all.Header)
	}
}
