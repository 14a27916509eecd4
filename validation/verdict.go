package validation

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/battery"
	"github.com/fempde/fempde/validation/internal/wall"
)

// level is the chance of a false alarm, over all checks and frames together.
const level = 0.01

// Each check has a share of the level. The features of a family divide theirs evenly.
const (
	distanceShare    = 0.2
	farShare         = 0.1
	observablesShare = 0.1
)

var families = [...]struct {
	name  string
	share float64
}{
	battery.Smooth: {"shape", 0.3},
	battery.Tail:   {"quantiles", 0.15},
	battery.Cell:   {"cells", 0.15},
}

// Check is one way of comparing a frame.
type Check struct {
	// Name is distance, shape, quantiles, cells, far, observables, survival or symmetry.
	Name string `json:"name"`
	// PValue allows for the number of checks and frames: below 0.01 the check fails.
	PValue float64 `json:"p_value"`
	// Finding says what the check saw, if it failed.
	Finding string `json:"finding,omitempty"`
}

// sortCloud returns the points x of some systems as a cloud.
func (t *target) sortCloud(ctx context.Context, x pde.Points, shares []float64, systems []span) (*cloud, error) {
	x = t.domain.Wrapped(x)
	density, err := t.law.Density(ctx, x)
	if err != nil {
		return nil, err
	}
	sorted := t.Sort(x, density)
	return &cloud{x: x, systems: systems, shares: shares, density: density, sorted: sorted, histogram: sorted.Histogram(shares)}, nil
}

// judge compares the clouds of one frame among several.
type judge struct {
	*target
	noise noise
	// parts is the number of times that its checks' share goes into the level.
	parts float64
}

// adjust turns the p-value of a test that has a share of the level into one to
// compare with the whole level, by Bonferroni's rule.
func (j judge) adjust(p, share float64) float64 { return min(1, p*j.parts/share) }

// compare returns the parts of a frame that the checks of c decide.
func (j judge) compare(c *cloud) Frame {
	var checks []Check
	distance := j.Distance(j.Gaps(c.histogram))
	law := j.noise.distance()
	checks = append(checks, Check{"distance", j.adjust(law.chance(distance-j.Error()), distanceShare),
		fmt.Sprintf("the distance is %.3g times that of a right sampler", distance/law.typical)})
	for family, about := range families {
		least, count, finding := 1.0, 0.0, ""
		for k, f := range j.Features {
			if f.Family != battery.Family(family) {
				continue
			}
			count++
			got := f.Of(c.histogram)
			if p := j.noise.chance(k, got); p < least {
				least, finding = p, f.Finding(got)
			}
		}
		checks = append(checks, Check{about.name, j.adjust(least, about.share/max(count, 1)), finding})
	}
	farCheck, far := j.checkFar(c)
	meanCheck, observables := j.checkObservables(c)
	checks = append(checks, farCheck, meanCheck)
	for k := range checks {
		if checks[k].PValue >= level {
			checks[k].Finding = ""
		}
	}
	p := leastPValue(checks)
	return Frame{Distance: distance, Checks: checks, PValue: p, Consistent: p >= level, Far: far, Observables: observables}
}

// threshold returns the distance past which the distance's own check fails.
func (j judge) threshold() float64 {
	return j.noise.distance().critical(level*distanceShare/j.parts) + j.Error()
}

// checkFar looks for points that are far from any mass, or behind a wall. It counts
// them in tiers, by the chance that one draw lies so far out.
func (j judge) checkFar(c *cloud) (check Check, far int) {
	const never = 1e-15
	tiers := []float64{1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-11, never}
	chances := make([]float64, len(c.shares))
	away, bounds := j.outskirts.Chances(c.x, c.density, j.spill)
	for k, i := range away {
		chances[i] = bounds[k]
	}
	for i, rho := range c.density {
		// Rounding may have put a point just behind a wall.
		if rho == 0 && j.wall.Behind(wall.At(c.x, i), j.wallSlack) {
			away, chances[i] = append(away, i), never
		}
	}
	slices.Sort(away)
	away = slices.Compact(away)
	check = Check{Name: "far", PValue: 1}
	for _, tier := range tiers {
		count, share, first := 0, 0.0, 0
		for _, i := range slices.Backward(away) {
			if chances[i] <= tier && c.shares[i] > 0 {
				count, share, first = count+1, share+c.shares[i], i
			}
		}
		if count == 0 {
			continue
		}
		// Markov's inequality holds however the points depend on each other; Poisson's tail is sharper for many.
		n := min(j.noise.effective(), float64(c.particles()))
		p := j.adjust(min(tier/share, mathext.GammaIncReg(share*n, tier*n)), farShare/float64(len(tiers)))
		if check.PValue = min(check.PValue, p); p < level && far == 0 {
			far = count
			check.Finding = fmt.Sprintf("%d of the points lie far from any mass or behind a wall, the first in row %d, at %s", count, c.row(first)+1, audit.Format(c.x.At(first)))
		}
	}
	return check, far
}

func leastPValue(checks []Check) float64 {
	least := 1.0
	for _, check := range checks {
		least = math.Min(least, check.PValue)
	}
	return least
}
