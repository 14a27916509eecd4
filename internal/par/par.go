// Package par spreads loops over the cores that runtime.GOMAXPROCS allows.
//
// Work is cut into chunks whose bounds depend only on the loop's length and
// grain, never on the number of workers, so a reduction that combines chunks in
// order gives the same bits on any machine.
package par

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// Workers returns an upper bound on the worker numbers that For hands out.
func Workers() int { return runtime.GOMAXPROCS(0) }

// Chunks returns the number of chunks into which For cuts a loop.
func Chunks(n, grain int) int { return (n + grain - 1) / grain }

// For calls body on the chunks [k·grain, min(n, (k+1)·grain)) of [0, n). Calls
// with the same worker number never overlap, so it can index scratch space. A
// panic in body reaches the caller, on whichever goroutine it began.
func For(n, grain int, body func(worker, lo, hi int)) {
	chunks := Chunks(n, grain)
	workers := 1
	if chunks > 1 {
		workers = min(chunks, Workers())
	}
	if workers == 1 {
		for lo := 0; lo < n; lo += grain {
			body(0, lo, min(n, lo+grain))
		}
		return
	}
	var next, finished atomic.Int64
	var pending sync.WaitGroup
	var failure atomic.Pointer[string]
	pending.Add(chunks)
	chunk := func(worker, k int) {
		defer finished.Add(1)
		defer pending.Done()
		defer func() {
			if cause := recover(); cause != nil {
				failure.CompareAndSwap(nil, new(fmt.Sprintf("%v\n%s", cause, debug.Stack())))
			}
		}()
		body(worker, k*grain, min(n, (k+1)*grain))
	}
	work := func(worker int) {
		for k := int(next.Add(1)) - 1; k < chunks; k = int(next.Add(1)) - 1 {
			chunk(worker, k)
		}
	}
	for worker := 1; worker < workers; worker++ {
		start(func() { work(worker) })
	}
	work(0)
	spin(func() bool { return finished.Load() == int64(chunks) })
	pending.Wait()
	if cause := failure.Load(); cause != nil {
		panic(*cause)
	}
}

// Sum adds up body over the chunks of [0, n), in order.
func Sum(n, grain int, body func(lo, hi int) float64) float64 {
	parts := make([]float64, Chunks(n, grain))
	For(n, grain, func(_, lo, hi int) { parts[lo/grain] = body(lo, hi) })
	total := 0.0
	for _, part := range parts {
		total += part
	}
	return total
}

// Each calls body for every i in [0, n) and returns the error of the lowest i
// that has one.
func Each(n int, body func(i int) error) error {
	errs := make([]error, n)
	For(n, 1, func(_, i, _ int) { errs[i] = body(i) })
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
