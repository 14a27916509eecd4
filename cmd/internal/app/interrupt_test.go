package app

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
)

func TestAnInterruptedRunKeepsItsFramesBesideAnEarlierResult(t *testing.T) {
	var told strings.Builder
	c := &solveCommand{problemFlags{Problem: "ornstein-uhlenbeck", Set: []string{"mesh.cells=40"}}, limitFlags{}, viewFlags{}, outputFlags{Output: t.TempDir(), NoPlots: true}}
	s := &session{ctx: t.Context(), stdout: &told, stderr: &told}
	if err := c.Run(s); err != nil {
		t.Fatal(err)
	}
	summary := filepath.Join(c.Output, output.SummaryFile)
	earlier, err := os.ReadFile(summary)
	if err != nil {
		t.Fatal(err)
	}
	p, err := c.load(0)
	if err != nil {
		t.Fatal(err)
	}
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithCancel(t.Context())
	defer cancel()
	p.Settings().Progress = func(_ string, done float64) {
		if done > 0.6 {
			cancel()
		}
	}
	solution, err := p.Solve(s.ctx)
	var missed *pde.ToleranceError
	if !errors.As(err, &missed) || s.conclude(c.keepFrames(s, p, solution, missed)) != statusInterrupted || !strings.Contains(told.String(), "interrupted at t = ") {
		t.Fatalf("%v; told %s", err, &told)
	}
	_, kept, err := problems.Open(filepath.Join(c.Output, "interrupted"))
	if err != nil {
		t.Fatal(err)
	}
	if r := kept.Report(); r.Converged || len(r.Frames) == 0 || len(r.Frames) >= len(p.Settings().Time.Frames()) {
		t.Errorf("converged: %v, with %d frames", r.Converged, len(r.Frames))
	}
	if now, err := os.ReadFile(summary); err != nil || string(now) != string(earlier) {
		t.Errorf("the earlier result has changed: %v", err)
	}
}
