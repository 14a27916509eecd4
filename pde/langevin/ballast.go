package langevin

import (
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// ballast steadies the multiplier in an implicit step's iteration.
//
// A conditional mean does not depend on how much mass its slab has, so in the far
// tails it would follow the iteration's noise, and the iteration would not converge.
// Each edge therefore sends its fluxes from the state plus a tiny mass, spread as
// the plan is. That changes no net flux, and nothing at the plan itself.
type ballast struct {
	marginals []*marginal
	// plans holds the plan in each marginal's slabs, and targets the marginals' masses.
	plans, targets [][]float64
	mass           float64
}

// ballastShare is the ballast's mass over the tolerance.
const ballastShare = 1e-4

func newBallast(l *level) *ballast {
	b, plan := &ballast{marginals: l.marginals, mass: ballastShare * l.problem.Target()}, l.plan()
	for _, m := range l.marginals {
		b.plans, b.targets = append(b.plans, m.Slabs(plan)), append(b.targets, m.masses())
	}
	return b
}

// factor scales the plan's slabs i and j of marginal k to the ballast's mass.
func (b *ballast) factor(k, i, j int) float64 {
	return b.mass / (b.targets[k][i] + b.targets[k][j] + slab.Vacuum)
}

// add returns, in room, the masses at the ends of edge e of marginal k with their ballast.
func (b *ballast) add(room, mass slab.Pair, k int, e *edge) slab.Pair {
	plan, factor := b.marginals[k].Pair(b.plans[k], e.tail, e.head), []float64{b.factor(k, e.tail, e.head)}
	simd.OpMulAdd.Apply(room.Tail, plan.Tail, factor, mass.Tail)
	simd.OpMulAdd.Apply(room.Head, plan.Head, factor, mass.Head)
	return room
}

// noise returns the mass of a slab below which its conditional law is not known.
func (f *flow) noise() float64 {
	if f.ballast == nil {
		return 0
	}
	return 10 * f.ballast.mass
}
