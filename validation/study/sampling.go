package study

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/problems"
	"github.com/fempde/fempde/validation"
	"github.com/fempde/fempde/validation/particles"
)

// Distance is the path of the samples' distance from the mesh solution, in the
// last frame compared. Earlier frames have it under their own paths.
const Distance = "distance"

// rejection is the path of a Metropolis chain's rates of rejection.
const rejection = "sample.rejection"

// Sampling says how a study of particles makes or finds them, and compares them.
// A study is one if it varies [Particles], [Samples] or a key of [sampler], or if
// it names files, a number of particles or exact draws.
type Sampling struct {
	// Files names the user's own samples. {} in it stands for each value of
	// [Samples], or else of the key that orders are taken along.
	Files string
	// Replicas names, in the same way, the files of further chains or replicas.
	Replicas []string `json:",omitempty"`
	// Layout says where each file has its samples.
	Layout validation.Layout `json:",omitzero"`
	// Particles, Steps, Seed and Method are as in [validation.SampleOptions].
	Particles, Steps int
	Seed             uint64
	Method           validation.Method
	// Time, if set, is the one frame to compare.
	Time  *float64
	Null  validation.Null
	Chain bool
}

func ofSampler(key string) bool {
	return key == Particles || key == Samples || strings.HasPrefix(key, "sampler.")
}

func (s *Study) axisOf(key string) int {
	return slices.IndexFunc(s.plan.Vary, func(a Axis) bool { return a.Key == key })
}

func (s *Study) sampled() bool {
	o := s.plan.Sampling
	return o.Files != "" || o.Particles > 0 || o.Method == validation.Exact ||
		slices.ContainsFunc(s.plan.Vary, func(a Axis) bool { return ofSampler(a.Key) })
}

func (s *Study) checkSampling() error {
	o := s.plan.Sampling
	switch makes := o.Particles > 0 || o.Steps > 0 || o.Method == validation.Exact; {
	case s.axisOf(Samples) >= 0 && !strings.Contains(o.Files, "{}"):
		return pde.Refuse(Samples, "name one file for each value, with {} in its place, as in --samples 'run_{}.npy'")
	case o.Files != "" && makes:
		return pde.Refuse("--samples", "-n, --steps and --method make samples, so they do not go with files of them")
	case o.Files == "" && o.Layout.CheckUnused() != nil:
		return o.Layout.CheckUnused()
	case s.axisOf(Particles) >= 0 && o.Particles > 0:
		return pde.Refuse("-n", "the number of particles is varied already")
	case !s.sampled() && (o.Steps > 0 || o.Time != nil || o.Null != "" || o.Chain):
		return pde.Refuse("", "--steps, --time, --null and --chain are for particles: vary particles, or give -n or --samples")
	}
	return o.Null.Check()
}

// findParticles sets a job's number of particles, and its file if it has one.
func (s *Study) findParticles(j *job) error {
	const somewhere = 1000 // a number with which any problem can be read
	p, err := s.load(j.values, somewhere)
	if err != nil {
		return err
	}
	j.particles = cmp.Or(s.plan.Sampling.Particles, validation.DefaultParticles(p))
	if axis := s.axisOf(Particles); axis >= 0 {
		n := numberIn(j.values[axis])
		if n != math.Round(n) || n < validation.MinSamples || n > validation.MaxValues {
			return pde.Refuse(Particles, "give a whole number from %d up to the limit of %d", validation.MinSamples, validation.MaxValues)
		}
		j.particles = int(n)
	}
	if s.plan.Sampling.Files == "" {
		return s.sampleOptions(j).Check(p)
	}
	axis := s.axisOf(Samples)
	if axis < 0 {
		axis = s.along
	}
	for _, pattern := range append([]string{s.plan.Sampling.Files}, s.plan.Sampling.Replicas...) {
		j.files = append(j.files, strings.ReplaceAll(pattern, "{}", j.values[axis]))
	}
	samples, err := s.plan.Sampling.Layout.Read(p, j.files...)
	if err != nil {
		return err
	}
	if t := s.plan.Sampling.Time; t != nil {
		if samples, err = samples.At(*t); err != nil {
			return err
		}
	}
	j.times, j.particles, j.read = samples.Times, samples.Particles(), samples.Read
	for _, file := range j.files {
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		j.fileDigest += fmt.Sprintf("%x", sha256.Sum256(data))
	}
	return nil
}

// Readings says what each run takes from the problem's tables and from files of samples.
func (s *Study) Readings() (readings []problems.Reading) {
	for _, j := range s.jobs {
		if j.problem != nil {
			readings = append(readings, j.problem.Readings()...)
		}
		readings = append(readings, j.read...)
	}
	return readings
}

// checkTimes refuses samples that belong to no frame of the problem that makes
// them, or of the one that they are measured against.
func (s *Study) checkTimes(j *job) error {
	if j.particles == 0 {
		return nil
	}
	if t := s.plan.Sampling.Time; t != nil && j.files == nil {
		return cmp.Or(validation.CheckTimes(j.problem, *t), validation.CheckTimes(j.limit.problem, *t))
	}
	return validation.CheckTimes(j.limit.problem, j.times...)
}

func (s *Study) runsAChain(j *job) bool {
	return j.problem.Equation == "coulomb" && j.files == nil && s.plan.Sampling.Method != validation.Exact
}

// rejections returns a chain's rates of rejection by their paths.
func rejections(r particles.Rejection) map[string]float64 {
	return map[string]float64{
		rejection + ".newton_forward": r.Forward, rejection + ".newton_backward": r.Backward, rejection + ".reversibility": r.Reversibility,
		rejection + ".region": r.Region, rejection + ".metropolis": r.Metropolis, rejection + ".total": r.Total,
	}
}

// replicas returns the number of independent systems that a job samples. One distance
// scatters by nearly half of itself, so cheap systems get enough to pin an order to a tenth.
func (s *Study) replicas(j *job) int {
	values := j.particles * len(j.problem.Settings().Time.Frames()) * len(j.problem.Coordinates)
	wanted := min(max(80_000/j.particles, 8), 100)
	if s.plan.Sampling.Method == validation.Exact {
		wanted = min(max(8_000_000/values, 16), 200)
	} else if s.runsAChain(j) {
		wanted = 4 // each chain gives many snapshots
	}
	return cmp.Or(j.problem.Sampler.Replicas, max(1, min(wanted, validation.MaxValues/4/values)))
}

// performSampling makes or reads a job's samples, and compares them with its limit.
func (s *Study) performSampling(ctx context.Context, j *job, limit *solvedLimit, run *Run) error {
	o := s.plan.Sampling
	run.Report, run.Summary = limit.solution.Report(), limit.summary
	samples, err := s.samples(ctx, j, limit, run)
	if err == nil && o.Time != nil {
		samples, err = samples.At(*o.Time)
	}
	if err != nil {
		return err
	}
	// Of the study's own replicas, the first gets a verdict and all get a distance.
	judged, options := samples, validation.Options{Null: o.Null, Chain: o.Chain, Seed: o.Seed}
	if j.files == nil {
		// The clouds of a mean field fluctuate together, so they keep their default.
		judged = samples.System(0)
		if p, ok := problems.As[fokkerplanck.Problem](j.limit.problem); !ok || !p.IsMeanField() {
			options.Null = cmp.Or(o.Null, validation.Independent)
		}
	}
	verdict, err := limit.reference.Validate(ctx, judged, options)
	if err != nil {
		return err
	}
	if run.Validation, err = json.Marshal(verdict); err != nil {
		return err
	}
	distances := make([][]float64, len(verdict.Frames))
	if j.files == nil {
		if distances, err = replicaDistances(ctx, limit.reference, samples, j.problem.Sampler.Replicas); err != nil {
			return err
		}
	}
	for k, frame := range verdict.Frames {
		m := s.distanceMeasure(frame, distances[k])
		if k == len(verdict.Frames)-1 {
			m.Path = Distance
		}
		run.measures = append(run.measures, m)
	}
	return nil
}

func (s *Study) sampleOptions(j *job) validation.SampleOptions {
	o := s.plan.Sampling
	return validation.SampleOptions{Particles: j.particles, Steps: o.Steps, Seed: o.Seed, Method: o.Method}
}

func (s *Study) samples(ctx context.Context, j *job, limit *solvedLimit, run *Run) (*validation.Samples, error) {
	if j.files != nil {
		return s.plan.Sampling.Layout.Read(j.problem, j.files...)
	}
	options := s.sampleOptions(j)
	if len(s.plan.Against) == 0 {
		options.Reference = limit.reference
	}
	j.problem.Sampler.Replicas = s.replicas(j)
	samples, work, err := validation.Sample(ctx, j.problem, options)
	if err != nil {
		return nil, err
	}
	if run.Seconds = work.Seconds / float64(j.problem.Sampler.Replicas); s.runsAChain(j) {
		run.measures = rejectionMeasures(work.ByReplica)
	}
	run.Sample, err = json.Marshal(work)
	return samples, err
}

// replicaDistances returns, for each frame, the distance of each replica. That of
// a chain is the mean over its snapshots.
func replicaDistances(ctx context.Context, reference *validation.Reference, samples *validation.Samples, replicas int) ([][]float64, error) {
	systems := max(1, samples.Systems)
	distances := make([][]float64, len(samples.Frames))
	for k := range distances {
		distances[k] = make([]float64, replicas)
	}
	for i := range systems {
		each, err := reference.Distance(ctx, samples.System(i))
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		for k, d := range each {
			distances[k][i*replicas/systems] += d * float64(replicas) / float64(systems)
		}
	}
	return distances, nil
}

// overReplicas returns the mean of an error over replicas, with its standard error and half
// of its 95% band if there are several.
func overReplicas(path string, values []float64) measure {
	mean, deviation := stat.MeanStdDev(values, nil)
	m := measure{Path: path, Value: output.Number(mean), Scale: 1, IsError: true}
	if n := float64(len(values)); n > 1 {
		m.Spread = output.Number(deviation / math.Sqrt(n))
		m.Uncertainty = m.Spread * output.Number(distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975))
	}
	return m
}

func rejectionMeasures(replicas []particles.Rejection) (measures []measure) {
	rates := map[string][]float64{}
	for _, r := range replicas {
		for path, rate := range rejections(r) {
			rates[path] = append(rates[path], rate)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(rates)) {
		measures = append(measures, overReplicas(path, rates[path]))
	}
	return measures
}

func (s *Study) distanceMeasure(frame validation.Frame, replicas []float64) measure {
	if len(replicas) < 2 {
		replicas = []float64{frame.Distance}
	}
	m := overReplicas(fmt.Sprintf("frames.%d.%s", frame.Index, Distance), replicas)
	// Sampling noise hides a bias, unless the noise is what is being studied.
	m.Floor = output.Number(frame.MeshError)
	if s.plan.Vary[s.along].Key != Particles {
		m.Floor += output.Number(2 * frame.NoiseFloor)
	} else if len(replicas) == 1 {
		m.Spread = output.Number(frame.NoiseFloor / 3) // about that of one draw's distance
	}
	return m
}
