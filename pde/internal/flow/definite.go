package flow

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/pde"
)

// Indefinite looks all over a problem's domain, at a few times, for a place at which a symmetric matrix
// has a negative eigenvalue. It is given by its entries xx, xy and yy, or by one.
func Indefinite(s *pde.Settings, entries []pde.Func) (at []float64, t float64, found bool) {
	const rounding, instants = 1e-12, 9
	space, err := audit.NewSpace(s.Domain)
	if err != nil {
		return nil, 0, false
	}
	minors := entries
	if len(entries) == 3 {
		minors = []pde.Func{entries[0], entries[2], entries[0].Times(entries[2]).Scaled(1 + 1e-9).Plus(entries[1].Times(entries[1]).Scaled(-1))}
	}
	for _, minor := range minors {
		for k := 0; k == 0 || k < instants && minor.Uses(pde.TimeAxis); k++ {
			t = s.Time.Start + (s.Time.End-s.Time.Start)*float64(k)/(instants-1)
			// A place near the origin is the easier to read.
			for _, reach := range []float64{10, math.Inf(1)} {
				near := *space
				for j := 0; j < space.Dim && !s.Domain.Bounded(); j++ {
					middle := min(max(0, space.Box.Min[j]), space.Box.Max[j])
					near.Box.Min[j], near.Box.Max[j] = max(near.Box.Min[j], middle-reach), min(near.Box.Max[j], middle+reach)
				}
				if lo, _ := minor.Bounds(near.Box.Min[:], near.Box.Max[:], t, t); lo >= -rounding {
					continue
				}
				place, least := near.Lowest(minor, t, func(value float64) bool { return value < -rounding })
				if at = slices.Clone(place[:space.Dim]); least < -rounding && (minor.Rounding() == nil || least < -rounding*valueAt(minor.Rounding(), pde.PointsOf(at), t)) {
					return at, t, true
				}
			}
		}
	}
	return nil, 0, false
}
