package validation

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation/internal/law"
)

// survivalShare is the share of the level that the check of that name has. The others divide the rest.
const survivalShare = 0.25

// exitsOf returns those that absorb samples. A steady density is that of the survivors alone.
func exitsOf(p *problems.Problem) []fokkerplanck.Exit {
	if diffusion, ok := problems.As[fokkerplanck.Problem](p); ok && diffusion.Steady == nil {
		return diffusion.Exits
	}
	return nil
}

func (r *Reference) quantity(frame int, path string) pde.Quantity {
	q, _ := r.solution.Report().Frames[frame].Find(path)
	return q
}

// survival returns the mass of a frame's density.
func (r *Reference) survival(frame int) float64 { return law.Survival(r.solution, frame) }

// known reports whether a frame's survivors are more than the mesh's error, so that they have a law.
func (r *Reference) known(frame int) bool {
	return exitsOf(r.problem) == nil || r.survival(frame) > r.accuracy()
}

// compareAbsorbed is [Reference.compareFrame] for a problem with exits. The survivors are
// compared with their own law, if they are enough, and their share with the solution's.
func (r *Reference) compareAbsorbed(ctx context.Context, s, simulated *Samples, k, frame int, o Options, rng *rand.Rand) (f Frame, err error) {
	tests := float64(len(s.Frames))
	tally := newTally(s, k, o.Chain)
	alive, others := s.Survivors(k), (*Samples)(nil)
	if tally.simulated = simulated; simulated != nil {
		// Replicas must be of one size. If that leaves too few, the survivors are taken to be independent.
		own := evenSurvivors(s, k, s.Particles(), rng)
		if even := evenSurvivors(simulated, k, own.Particles(), rng); even.Particles() >= MinSamples {
			alive, others = own, even
		}
	}
	if alive.Frames[0].Len() >= MinSamples && r.known(frame) {
		if f, err = r.compareCloud(ctx, alive, others, 0, frame, tests/(1-survivalShare), o, rng); err != nil {
			return f, err
		}
		// A chain that has yet to show how slowly it leaves is taken to be as slow as its survivors.
		if shares := alive.shares(0); o.Chain {
			tally.draws *= min(1, f.Effective*floats.Dot(shares, shares))
		}
	}
	if !f.decided(o.Chain) {
		f = Frame{Effective: f.Effective}
	}
	check, err := r.checkSurvival(ctx, &f, s, k, frame, tally)
	f.Checks = append(f.Checks, check)
	f.PValue = leastPValue(f.Checks)
	if f.Consistent = f.PValue >= level; f.Consistent && tally.draws+0.5 < MinSamples {
		return f, tooFew(len(tally.shares), tally.draws)
	}
	return f, err
}

// checkSurvival tests the share that survives, and that of each exit if the samples name those. It puts them in f.
func (r *Reference) checkSurvival(ctx context.Context, f *Frame, s *Samples, k, frame int, tally *tally) (Check, error) {
	check, x, exits := Check{Name: "survival", PValue: 1}, s.Frames[k], exitsOf(r.problem)
	finer, err := r.estimating(ctx, frame)
	if err != nil {
		return check, err
	}
	tests := float64(len(s.Frames)) / survivalShare
	if s.Exits != nil && len(exits) > 1 {
		tests *= float64(1 + len(exits))
	}
	compare := func(path, what string, counts func(s *Samples, i int) bool) Observable {
		q := r.quantity(frame, path)
		if !r.solution.Report().HasErrors {
			q.Error = math.NaN()
		}
		o, p := tally.compare(counts, q, math.Abs(q.Value-finer.quantity(frame, path).Value)+finer.accuracy())
		if p*tests < check.PValue {
			check.PValue = p * tests
			check.Finding = fmt.Sprintf("%.4g%% of the samples %s, against %.4g%% of the mesh solution", 100*o.Sample, what, 100*o.Mesh)
		}
		return o
	}
	survival := compare("survival", "survive", func(s *Samples, i int) bool { return !absorbed(s.Frames[k], i) })
	f.Survival, f.Exited = &survival, map[string]Observable{}
	for e := 0; e < len(exits) && s.Exits != nil; e++ {
		name := exits[e].Name
		f.Exited[name] = compare(pde.Exited+"."+name, "have left by "+output.Printable(name), func(s *Samples, i int) bool {
			return absorbed(s.Frames[k], i) && s.Exits[k][i] == float64(e)
		})
	}
	if rows := r.trespassers(x, tally.shares, r.times()[frame]); rows != nil {
		check.PValue = 0
		check.Finding = fmt.Sprintf("%d of the survivors lie inside an exit, the first in row %d, at %s", len(rows), rows[0]+1, audit.Format(x.At(rows[0])))
	}
	if check.PValue >= level {
		check.Finding = ""
	}
	return check, nil
}

// trespassers returns the rows of x that lie deeper in an exit than their rounding explains.
func (r *Reference) trespassers(x pde.Points, shares []float64, t float64) (rows []int) {
	const relative, absolute = 1e-6, 1e-12
	for i, share := range shares {
		if share > 0 && !absorbed(x, i) {
			rows = append(rows, i)
		}
	}
	if rows == nil {
		return nil
	}
	rounding := roundingOf(law.Pick(x, rows))
	for corner := 0; corner < 1<<len(x) && rows != nil; corner++ {
		moved, values := law.Pick(x, rows), make([]float64, len(rows))
		for k := range moved {
			for j, v := range moved[k] {
				moved[k][j] += float64(1-2*(corner>>k&1)) * (rounding[k].step(v)/2 + relative*math.Abs(v) + absolute)
			}
		}
		moved, within := r.wrapped(moved), make([]float64, len(rows))
		for _, exit := range exitsOf(r.problem) {
			exit.Set(values, moved, t)
			floats.Add(within, values)
		}
		var kept []int
		for j, i := range rows {
			if within[j] > 0 {
				kept = append(kept, i)
			}
		}
		rows = kept
	}
	return rows
}

// tally judges what share of a frame's rows, the absorbed included, are of some kind.
type tally struct {
	// simulated is nil but under the null Particles.
	samples, simulated *Samples
	shares             []float64
	// draws is the most that they are worth.
	draws  float64
	series []*batches
}

func newTally(s *Samples, k int, chain bool) *tally {
	c := &cloud{systems: s.spans(), shares: s.shares(k)}
	t := &tally{samples: s, shares: c.shares, draws: 1 / floats.Dot(c.shares, c.shares)}
	if chain || len(c.systems) > 1 {
		t.series = append(t.series, batchRows(c))
	}
	if chain && len(c.systems) >= leastSystems && c.particles() < mostBatches {
		t.series = append(t.series, batchSystems(c))
	}
	return t
}

// compare returns the share of the rows that count beside the solution's, and its two-sided p-value. That is
// a binomial tail, for as many draws as the weights and the correlation of those rows leave.
func (t *tally) compare(counts func(s *Samples, i int) bool, mesh pde.Quantity, allowance float64) (Observable, float64) {
	values, squares := make([]float64, len(t.shares)), 0.0
	for i := range values {
		if counts(t.samples, i) {
			values[i] = 1
		}
	}
	got := min(1, floats.Dot(values, t.shares))
	lo, hi, together := mesh.Value-allowance, mesh.Value+allowance, scatter{}
	if t.simulated != nil {
		var mean float64
		mean, together = t.overReplicas(counts)
		lo, hi = min(lo, mean), max(hi, mean)
	}
	want := min(max(got, lo), hi)
	for i, share := range t.shares {
		squares += share * share * (values[i] - want) * (values[i] - want)
	}
	// s is the variance of the share, over that for one draw.
	s, unit := scatter{1 / t.draws, math.Inf(1)}, max(want*(1-want), math.SmallestNonzeroFloat64)
	if heaviest := floats.Max(t.shares); heaviest > floats.Min(t.shares) {
		// Heavy points that would make up for a deviation may be missing by chance.
		s.variance = max(s.variance, (squares+math.Abs(got-want)*heaviest)/unit)
	}
	for _, b := range t.series {
		if own := correlatedScatter(b.ofValues(values, t.shares)); got*(1-got) > 1e-12 {
			s = wider(s, scatter{own.variance / (got * (1 - got)), own.freedom})
		}
	}
	if t.simulated != nil {
		s, allowance = wider(s, together), max(allowance, math.Abs(want-mesh.Value))
	}
	z := binomialDeviate(got, want, 1/s.variance)
	return Observable{output.Number(got), output.Number(math.Sqrt(unit * s.variance)), output.Number(mesh.Value), output.Number(mesh.Error), output.Number(allowance), output.Number(z)},
		2 * deviate(s.freedom).CDF(-math.Abs(z))
}

// overReplicas returns the share of the simulated rows that count, and the variance of the samples' share over that for one draw.
func (t *tally) overReplicas(counts func(s *Samples, i int) bool) (mean float64, s scatter) {
	n, shares := t.simulated.Particles(), make([]float64, t.simulated.systems())
	for i := range n * len(shares) {
		if counts(t.simulated, i) {
			shares[i/n] += 1 / float64(n)
		}
	}
	mean, variance := stat.MeanVariance(shares, nil)
	count := float64(len(shares))
	return mean, scatter{variance * (1/float64(t.samples.systems()) + 1/count) / max(mean*(1-mean), 1/float64(n)), count - 1}
}

// evenSurvivors returns as many survivors from each system of frame k, picked at random, and no more than most.
func evenSurvivors(s *Samples, k, most int, rng *rand.Rand) *Samples {
	each := make([][]int, s.systems())
	for j, system := range s.spans() {
		for i := system[0]; i < system[1]; i++ {
			if !absorbed(s.Frames[k], i) {
				each[j] = append(each[j], i)
			}
		}
		most = min(most, len(each[j]))
	}
	var rows []int
	for _, alive := range each {
		rng.Shuffle(len(alive), func(i, j int) { alive[i], alive[j] = alive[j], alive[i] })
		rows = append(rows, alive[:most]...)
	}
	slices.Sort(rows)
	return &Samples{Frames: []pde.Points{law.Pick(s.Frames[k], rows)}, Systems: s.Systems, rows: rows}
}

// binomialDeviate returns the normal deviate whose tail is that of a share got, in n draws with the chance want.
func binomialDeviate(got, want, n float64) float64 {
	switch {
	case got == want:
		return 0
	case got < want:
		return -binomialDeviate(1-got, 1-want, n)
	}
	const least = 1e-300
	return -distuv.UnitNormal.Quantile(min(max(mathext.RegIncBeta(n*got, n*(1-got)+1, want), least), 0.5))
}
