package app

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/fempde/fempde/internal/output"
)

// progress returns a function to tell of a stage and the share of it that is
// done, and one to call when the work is over. On a terminal, or if FEMPDE_PROGRESS is set, a line of progress shows from
// the first second until then.
func (s *session) progress() (tell func(stage string, done float64), finish func()) {
	type news struct {
		stage string
		done  float64
	}
	if s.screen == nil || !term.IsTerminal(int(s.screen.Fd())) && os.Getenv("FEMPDE_PROGRESS") == "" {
		return func(string, float64) {}, func() {}
	}
	var latest atomic.Pointer[news]
	latest.Store(&news{stage: "working"})
	over := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		// A line that cannot be drawn does no harm, so its errors are dropped.
		const erase = "\r\x1b[K"
		began := time.Now()
		for wait := time.Second; ; wait = time.Second / 10 {
			select {
			case <-over:
				if wait < time.Second {
					_, _ = fmt.Fprint(s.screen, erase)
				}
				return
			case <-time.After(wait):
			}
			now := latest.Load()
			_, _ = fmt.Fprintf(s.screen, "%s%.50s %2.0f%% [%v]", erase, output.Printable(now.stage), min(max(100*now.done, 0), 99), time.Since(began).Truncate(time.Second))
		}
	})
	tell = func(stage string, done float64) { latest.Store(&news{stage, done}) }
	return tell, sync.OnceFunc(func() {
		close(over)
		drawing.Wait()
	})
}
