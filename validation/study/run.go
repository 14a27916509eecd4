package study

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fempde/fempde/internal/missed"
	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
)

// Options says where and how a study runs. None of them changes the numbers of a run that converges.
type Options struct {
	// Dir is the study's folder.
	Dir string
	// Shards, if positive, cuts the runs into that many shares, of which only
	// number Shard, counted from 1, is run.
	Shard, Shards int
	// Jobs is the most runs at a time; by default one for each core, up to four.
	Jobs int
	// Overwrite allows the removal of another study's runs from Dir.
	Overwrite bool
	// NoFields keeps the solutions that runs are measured against from being
	// stored, so that they are solved again when needed.
	NoFields bool
	// TimeLimit, if positive, bounds each solve. A run that has missed its tolerance under
	// a limit is done again once that is longer, or gone.
	TimeLimit time.Duration
	// Progress and Notice, if set, are told of the share of runs that is done, and
	// of stored runs that are out of date or damaged. Several goroutines may call them.
	Progress func(stage string, done float64)
	Notice   func(sentence string)
}

// Run is one point of a study's grid, with its results.
type Run struct {
	// Values holds the value of each axis, and Label says so in words.
	Values []string
	Label  string
	// Folder is where the run is stored, relative to the study's.
	Folder string
	// Reused says that the run was found there, from an earlier command.
	Reused bool
	// Err is why the run failed. It then has no results.
	Err error
	// Seconds is the time of the solve, or that of sampling one replica. It is zero for the
	// user's own samples.
	Seconds float64
	// MinAngle is the least angle in degrees of a fixed mesh of a bounded domain in the plane, and otherwise zero.
	MinAngle float64
	// Report is that of the solve or, for samples, of the solution they are compared with.
	Report *pde.Report
	// Summary, Sample and Validation are the JSON documents of those names.
	Summary, Sample, Validation json.RawMessage

	// measures holds the numbers that are not in the report, and limit the
	// report that the run is measured against.
	measures []measure
	limit    *pde.Report
}

// Run does the runs that are not yet stored, and analyses all. A run that fails
// is marked, and is no error of the study. A shard's result has only its runs.
func (s *Study) Run(ctx context.Context, options Options) (*Result, error) {
	if options.Shards != 0 && (options.Shard < 1 || options.Shard > options.Shards) {
		return nil, pde.Refuse("--shard", "%d/%d is out of range: the shards of N are 1/N to N/N", options.Shard, options.Shards)
	}
	st := &store{dir: options.Dir, identity: s.identity(), options: options}
	if err := st.claim(); err != nil {
		return nil, err
	}
	var share []*job
	for i, j := range s.jobs {
		if options.Shards == 0 || i%options.Shards == options.Shard-1 {
			share = append(share, j)
		}
	}
	runs := make([]Run, len(share))
	var done atomic.Int64
	tell := func(count int64) {
		if options.Progress != nil {
			options.Progress(fmt.Sprintf("%d of %d runs", count, len(share)), float64(count)/float64(len(share)))
		}
	}
	tell(0)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(cmp.Or(max(options.Jobs, 0), min(par.Workers(), 4)))
	for i, j := range share {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				runs[i], err = s.obtain(ctx, st, j)
				tell(done.Add(1))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	result := &Result{Axes: s.plan.Vary, Along: s.along, Runs: runs, study: s, store: st, partial: options.Shards > 0}
	if !result.partial {
		result.Series = s.analyse(runs)
	}
	return result, nil
}

// obtain returns a job's stored run, or else does and stores it.
func (s *Study) obtain(ctx context.Context, st *store, j *job) (Run, error) {
	run := Run{Values: j.values, Label: s.label(j.values, -1)}
	run.Folder = folderOf(run.Label)
	digest := s.digest(j)
	if run.Reused = st.read(&run, digest); run.Reused {
		return run, nil
	}
	folder, err := st.folder(run.Folder)
	if err != nil {
		return run, err
	}
	if err := s.perform(ctx, st, j, &run); ctx.Err() != nil {
		return run, ctx.Err()
	} else if err != nil {
		// What an earlier version of the problem left must not pass for this run.
		run, err = Run{Values: run.Values, Label: run.Label, Err: err}, folder.Remove()
		st.notify(folder.Notices...)
		return run, err
	}
	j.problem.Keep(folder, nil)
	return run, st.write(ctx, folder, &run, digest)
}

// perform does one run.
func (s *Study) perform(ctx context.Context, st *store, j *job, run *Run) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	var limit *solvedLimit
	if j.particles > 0 {
		if limit, err = j.limit.solve(ctx, st); err != nil {
			return err
		}
		return s.performSampling(ctx, j, limit, run)
	}
	j.problem.Settings().NumbersOnly = j.limit == nil
	began := time.Now()
	solution, summary, err := st.solve(ctx, j.problem)
	if err != nil {
		return err
	}
	run.Seconds, run.Report, run.Summary = time.Since(began).Seconds(), solution.Report(), summary
	if run.MinAngle = minAngle(j.problem); j.limit == nil {
		return nil
	}
	if limit, err = j.limit.solve(ctx, st); err != nil {
		return err
	}
	run.limit = limit.solution.Report()
	run.measures, err = densityDistances(ctx, solution, limit.solution, j.problem.Settings().Target())
	return err
}

// minAngle returns [Run.MinAngle]. A gas and a coupling have meshes of more than their domains.
func minAngle(p *problems.Problem) float64 {
	s := p.Settings()
	if !s.Mesh.Fixed() || !s.Domain.Bounded() || p.Equation == "coulomb" || p.Equation == "projected-langevin" {
		return 0
	}
	m, err := s.FixedMesh(s.Domain.Shape)
	if err != nil {
		return 0
	}
	return m.Statistics().MinAngle
}

// solve returns a solution, also one that misses its tolerance, and its summary.
func (st *store) solve(ctx context.Context, p *problems.Problem) (pde.Solution, json.RawMessage, error) {
	p.TimeLimit = st.options.TimeLimit
	solution, err := p.Solve(ctx)
	miss, err := missed.Tolerance(solution, err)
	if err != nil {
		return nil, nil, err
	}
	summary, err := output.Summary(solution.Report(), miss)
	return solution, summary, err
}
