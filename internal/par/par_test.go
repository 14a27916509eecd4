package par

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
)

func TestSumDoesNotDependOnWorkers(t *testing.T) {
	sum := func(workers int) float64 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(workers))
		return Sum(100001, 97, func(lo, hi int) (s float64) {
			for i := lo; i < hi; i++ {
				s += 1 / float64((i+1)*(i+2))
			}
			return s
		})
	}
	one, five := sum(1), sum(5)
	if one != five || math.Abs(one-100001.0/100002) > 1e-13 {
		t.Errorf("telescoping sum: %v on one worker, %v on five", one, five)
	}
}

func TestEachReturnsTheFirstError(t *testing.T) {
	err := Each(50, func(i int) error {
		if i%7 == 3 {
			return fmt.Errorf("%d", i)
		}
		return nil
	})
	if err == nil || err.Error() != "3" {
		t.Errorf("got %v, want 3", err)
	}
}

func TestPanicReachesTheCaller(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	defer func() {
		if cause := recover(); !strings.Contains(fmt.Sprint(cause), "broken") {
			t.Errorf("recovered %v", cause)
		}
	}()
	For(100, 1, func(_, _, _ int) { panic("broken") })
}
