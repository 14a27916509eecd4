package particles

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/spatial/r2"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/fokkerplanck"
	"github.com/fempde/fempde/validation/internal/law"
	"github.com/fempde/fempde/validation/internal/wall"
)

// NoExit is the exit of a particle that has taken none.
const NoExit = -1

// Departures holds, for each particle of each system in turn, the number of the exit that it
// took and the time. For a survivor they are [NoExit] and NaN.
type Departures struct {
	Exit     []int32
	ExitTime []float64
}

// NewDepartures returns those of n survivors.
func NewDepartures(n int) Departures {
	return Departures{slices.Repeat([]int32{NoExit}, n), slices.Repeat([]float64{math.NaN()}, n)}
}

// exits is what all the groups of a run know of the exits.
type exits struct {
	Departures
	// sets gives the indicator of each exit. survey gives the values of a [sight], for so many edges.
	sets, survey pde.VectorFunc
	count, edges int
}

// newExits returns nil for a problem that has none.
func newExits(p *plan, problem *fokkerplanck.Problem) *exits {
	if len(problem.Exits) == 0 {
		return nil
	}
	var sets []pde.Func
	for _, exit := range problem.Exits {
		sets = append(sets, exit.Set)
	}
	edges, survey := pde.Switches(sets...), varianceOf(problem)
	// An exit that reaches a seam has an edge there.
	names, box := []string{"x", "y"}[:p.dim], problem.Domain.Box()
	for k, name := range names {
		if problem.Domain.Periodic[k] {
			along, one := pde.MustFormula(name, names...), pde.MustFormula("1", names...)
			edges = append(edges, along.Plus(one.Scaled(-box.Min[k])), along.Plus(one.Scaled(-box.Max[k])))
		}
	}
	for _, edge := range edges {
		slope := append(edge.Gradient().Components(p.dim), zeroOnLine)
		survey = append(survey, edge, slope[0], slope[1])
	}
	return &exits{NewDepartures(p.total()), p.wrapping(pde.Stack(sets...)), pde.Stack(survey...), len(sets), len(edges)}
}

// absorber takes the particles that reach an exit out of a group.
type absorber struct {
	*plan
	*exits
	rng *rand.Rand
	// group holds all its particles, from number first of the run, and rows the survivors' places in it.
	group pde.Points
	first int
	rows  []int
	// sagging is the share of a step's reach by which an edge may bend and pass for flat.
	sagging float64
	// The rest is scratch. surveys and sights are those of the start, the middle and the end of a step.
	setsAt, surveyAt *probe
	within, middles  pde.Points
	surveys          [3]pde.Points
	sights           [3]sight
}

func newAbsorber(p *plan, e *exits, first int, group pde.Points, rng *rand.Rand) *absorber {
	n, width := group.Len(), entries+perEdge*e.edges
	a := &absorber{plan: p, exits: e, rng: rng, group: group, first: first, rows: make([]int, n), sagging: math.Sqrt(samplingNoise(p.Particles)) / 3,
		setsAt: newProbe(e.sets, p.dim, e.count), surveyAt: newProbe(e.survey, p.dim, width), within: pde.NewPoints(e.count, n), middles: pde.NewPoints(p.dim, n)}
	for i := range a.rows {
		a.rows[i] = i
	}
	for j := range a.surveys {
		a.surveys[j], a.sights[j].values = pde.NewPoints(width, n), make([]float64, width)
	}
	return a
}

// begin absorbs the particles that start in an exit, and returns a copy of the others.
func (a *absorber) begin() pde.Points {
	x := a.sift(law.Clone(a.group), a.start)
	a.publish(x)
	return x
}

// follow absorbs the particles that meet an exit in a step from x to free, which is its end before any reflection.
func (a *absorber) follow(x, free pde.Points, from, to float64) {
	middles := a.middles.Slice(0, x.Len())
	for k := range x {
		for i := range x[k] {
			middles[k][i] = (x[k][i] + free[k][i]) / 2
		}
	}
	places := [3]pde.Points{x, middles, free}
	for j, t := range [3]float64{from, (from + to) / 2, to} {
		a.sights[j].t = t
		a.survey(a.surveys[j].Slice(0, x.Len()), places[j], t)
	}
	for i, row := range a.rows {
		for j := range a.sights {
			s := &a.sights[j]
			s.at = wall.At(places[j], i)
			for k, values := range a.surveys[j] {
				s.values[k] = values[i]
			}
		}
		if exit, when := a.cross(&a.sights[0], &a.sights[1], &a.sights[2], 0); exit != NoExit {
			a.Exit[a.first+row], a.ExitTime[a.first+row] = exit, when
		}
	}
}

// sift absorbs those of the particles x that lie in an exit, and moves the survivors to the front. It returns them.
func (a *absorber) sift(x pde.Points, t float64) pde.Points {
	within, alive := a.within.Slice(0, x.Len()), 0
	a.sets(within, x, t)
	for i, row := range a.rows {
		exit := &a.Exit[a.first+row]
		for k, set := range within {
			if set[i] > 0 && *exit == NoExit {
				*exit, a.ExitTime[a.first+row] = int32(k), t
			}
		}
		if *exit != NoExit {
			wall.Put(a.group, row, r2.Vec{X: math.NaN(), Y: math.NaN()})
			continue
		}
		wall.Put(x, alive, wall.At(x, i))
		a.rows[alive], alive = row, alive+1
	}
	a.rows = a.rows[:alive]
	return x.Slice(0, alive)
}

// publish puts the survivors x in their rows of the group.
func (a *absorber) publish(x pde.Points) {
	for i, row := range a.rows {
		wall.Put(a.group, row, wall.At(x, i))
	}
}
