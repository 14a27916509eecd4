package inverse

import (
	"fmt"
	"os"
	"time"
)

var tracing = os.Getenv("TRACE") != ""
var t0 = time.Now()

func (s *scheme) trace(o *optimum, next *step, change float64) {
	n := 0
	if o.scheme.inverse != nil {
		n = o.scheme.inverse.products
	}
	if os.Getenv("TRACE") == "2" {
		debugf("  p%d q%d cells %d el %d f=%.10g size %.2g change %.2g damped %v cg %d", s.space, s.time, o.scheme.mesh.NumCells(), o.line.elements(), o.objective, next.size, change, next.damped, n)
	}
}

func debugf(format string, args ...any) {
	if tracing {
		fmt.Fprintf(os.Stderr, "%6.2f "+format+"\n", append([]any{time.Since(t0).Seconds()}, args...)...)
	}
}

func (s *scheme) dump(o *optimum) {
	if b, ok := o.family.(*basis); ok && os.Getenv("TRACE") == "3" {
		for i, at := range o.scheme.stations {
			a, _ := o.read(at)
			debugf("%d %.5g energy %.3g level %.3g", at.element, b.toUser(a), o.energies[i], o.scheme.relief(a).level)
		}
	}
}
