package par

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Waking a core that has gone to sleep takes longer than many loops do. So, as in OpenMP's runtimes, a
// goroutine that has nothing to do keeps its core awake for a moment, and yields it to any other that wants it.
const patience = 100 * time.Microsecond

// waiting counts the helpers that are awake and have not been claimed. Each claim is followed by a task.
var (
	waiting atomic.Int32
	tasks   = make(chan func(), 64)
)

// start runs a task on another goroutine.
func start(task func()) {
	if claim() {
		tasks <- task
	} else {
		go help(task)
	}
}

func claim() bool {
	for n := waiting.Load(); n > 0; n = waiting.Load() {
		if waiting.CompareAndSwap(n, n-1) {
			return true
		}
	}
	return false
}

// help runs a task, and any that follow it soon.
func help(task func()) {
	for {
		task()
		waiting.Add(1)
		if task = nil; spin(func() bool {
			select {
			case task = <-tasks:
			default:
			}
			return task != nil
		}) {
			continue
		}
		if claim() {
			return
		}
		task = <-tasks
	}
}

// spin reports whether something comes about within the patience.
func spin(done func() bool) bool {
	const triesPerYield = 200
	for began := time.Now(); time.Since(began) < patience; runtime.Gosched() {
		for range triesPerYield {
			if done() {
				return true
			}
		}
	}
	return false
}
