package study

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"sync"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation"
)

// limit is a problem that runs are measured against. It is solved once, when the
// first run needs it.
type limit struct {
	problem *problems.Problem
	digest  string
	// number is its place among the study's limits.
	number int

	lock   sync.Mutex
	solved *solvedLimit
	err    error
}

type solvedLimit struct {
	solution  pde.Solution
	summary   json.RawMessage
	reference *validation.Reference
}

func (s *Study) limitOf(p *problems.Problem) *limit {
	digest := p.Digest()
	if i := slices.IndexFunc(s.limits, func(l *limit) bool { return l.digest == digest }); i >= 0 {
		return s.limits[i]
	}
	s.limits = append(s.limits, &limit{problem: p, digest: digest, number: len(s.limits)})
	return s.limits[len(s.limits)-1]
}

func (l *limit) solve(ctx context.Context, st *store) (*solvedLimit, error) {
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.solved != nil || l.err != nil {
		return l.solved, l.err
	}
	solution, summary, err := l.obtain(ctx, st)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		l.err = fmt.Errorf("the solution to measure against: %w", err)
	default:
		l.solved = &solvedLimit{solution, summary, validation.NewReference(l.problem, solution)}
	}
	return l.solved, l.err
}

// obtain reopens the limit's folder, or solves it. Shards do not store it, so
// that no two processes write in one folder.
func (l *limit) obtain(ctx context.Context, st *store) (pde.Solution, json.RawMessage, error) {
	run := Run{Label: "the limit", Folder: folderOf(fmt.Sprint("limit-", l.number))}
	if st.read(&run, l.digest) {
		if _, solution, err := problems.Open(filepath.Join(st.dir, run.Folder)); err == nil {
			return solution, run.Summary, nil
		}
	}
	solution, summary, err := solve(ctx, l.problem)
	if err != nil || st.options.Shards > 0 {
		return solution, summary, err
	}
	folder, err := st.folder(run.Folder)
	if err != nil {
		return nil, nil, err
	}
	if run.Report, run.Summary = solution.Report(), summary; !st.options.NoFields {
		l.problem.Store(solution, folder.Add)
	}
	return solution, summary, st.write(ctx, folder, l.problem, &run, l.digest)
}

// densityDistances returns the L¹ distance between two solutions' densities in
// each frame that both have.
//
// It integrates over the limit's mesh. Both densities have unit mass, so what
// the difference d fails to integrate to there lies outside: the distance is
// ∫|d| + |∫d|.
func densityDistances(ctx context.Context, solution, limit pde.Solution, tolerance float64) ([]measure, error) {
	fields, err := limit.Fields(ctx)
	if err != nil {
		return nil, err
	}
	x, weights := quadrature(fields)
	var measures []measure
	for k, frame := range solution.Report().Frames {
		if !slices.Contains(fields.Times, frame.Time) {
			continue
		}
		difference := make([]float64, len(weights))
		for which, s := range []pde.Solution{solution, limit} {
			sign := float64(1 - 2*which)
			values, err := s.Evaluate(ctx, x, frame.Time)
			if err != nil {
				return nil, err
			}
			for i, rho := range values.Field("density") {
				if values.Inside[i] {
					difference[i] += sign * rho
				}
			}
		}
		absolute, signed := 0.0, 0.0
		for i, d := range difference {
			absolute, signed = absolute+weights[i]*math.Abs(d), signed+weights[i]*d
		}
		m := measure{Path: fmt.Sprintf("frames.%d.%s", k, DensityDistance), Value: output.Number(absolute + math.Abs(signed)), Scale: 1, IsError: true}
		if limit.Report().HasErrors {
			m.Floor = output.Number(tolerance / 10)
		}
		measures = append(measures, m)
	}
	return measures, nil
}

// quadrature returns the midpoint rule on the fields' mesh, cut finer until it
// has some thousands of cells, or the fields' own rule where they have no mesh.
func quadrature(fields *pde.Fields) (pde.Points, []float64) {
	if len(fields.Cells) == 0 {
		return pde.PointsOf(slices.Collect(slices.Chunk(fields.Points, fields.Dim))...), fields.Weights
	}
	m := &mesh.Mesh{Dim: fields.Dim, Points: fields.Points, Cells: fields.Cells}
	for m.NumCells() < 2000*m.Dim*m.Dim {
		m, _ = m.Refine()
	}
	x, weights := pde.NewPoints(m.Dim, m.NumCells()), make([]float64, m.NumCells())
	for c := range weights {
		centroid := m.Centroid(c)
		for k := range x {
			x[k][c] = centroid[k]
		}
		weights[c] = math.Abs(m.Measure(c))
	}
	return x, weights
}
