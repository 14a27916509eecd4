package battery

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/spatial/kdtree"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/law"
)

// Outskirts tells how unlikely a draw is to lie as far from the mass as a given
// point. A mesh knows nothing of such places, so the tail is continued in the distance
// from the mass: as a power if the law's own tail is heavy, and else as an exponential.
type Outskirts struct {
	frame frame
	mass  *kdtree.Tree
	// thin is the density above which a point is among the mass.
	thin float64
	// All but the share rare of the law lies within radius of its centre, and within
	// gap of a point of mass.
	radius, gap float64
	power       float64
	// volume is that of the unit cube of the round frame.
	volume float64
}

const (
	rare = 2e-4
	// A tail that falls by a higher power than lightTail is continued as an exponential.
	lightTail = 6.5
)

// Outskirts returns the outskirts of the law that b was made for.
func (b *Battery) Outskirts(rules [2]*law.Rule, rng *rand.Rand) *Outskirts {
	const anchors, witnesses, steepest = 1 << 12, 1 << 15, 12
	o := &Outskirts{frame: b.frame, volume: 1}
	for k, axis := range b.frame.axes {
		o.volume /= axis[k]
	}
	z := o.frame.round(law.Pick(rules[0].X, rules[0].Thin(anchors, rng)))
	points := make(kdtree.Points, z.Len())
	for i := range points {
		points[i] = z.At(i)
	}
	o.mass = kdtree.New(points, false)

	picked := rules[1].Thin(witnesses, rng)
	z = o.frame.round(law.Pick(rules[1].X, picked))
	radii := make([]float64, len(picked))
	for k := range z {
		for i, v := range z[k] {
			radii[i] += v * v
		}
	}
	slices.Sort(radii)
	o.radius = math.Sqrt(quantile(radii, 1-rare))
	o.power = min(steepest, 0.8*math.Log(50)/math.Log(o.radius/math.Sqrt(quantile(radii, 1-50*rare))))

	// The widest gaps are where the density is lowest. Singular charge has none.
	density := rules[1].Density
	picked = slices.DeleteFunc(picked, func(i int) bool { return density[i] == 0 })
	slices.SortFunc(picked, func(i, j int) int { return cmp.Compare(density[i], density[j]) })
	if picked = picked[:len(picked)/100]; len(picked) > 0 {
		o.thin = density[picked[len(picked)-1]] / 2
		gaps := o.gaps(o.frame.round(law.Pick(rules[1].X, picked)))
		slices.Sort(gaps)
		o.gap = quantile(gaps, 1-100*rare)
	}
	return o
}

func (o *Outskirts) gaps(round pde.Points) []float64 {
	gaps := make([]float64, round.Len())
	par.For(len(gaps), 256, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			// From far away a search would visit every point, and all are about as far.
			p := round.At(i)
			if gaps[i] = floats.Norm(p, 2) - o.radius; !(o.radius > 0 && gaps[i] > 3*o.radius) {
				_, squared := o.mass.Nearest(kdtree.Point(p))
				gaps[i] = math.Sqrt(squared)
			}
		}
	})
	return gaps
}

// manyGaps is gaps for any number of points. If they are many, those in one cell of a
// grid share a search, and are given the benefit of the doubt.
func (o *Outskirts) manyGaps(round pde.Points) []float64 {
	const mostSearches = 10_000
	if round.Len() <= mostSearches {
		return o.gaps(round)
	}
	stands := make([]int, round.Len())
	for size := 0.05; ; size *= 2 {
		cells, searched := map[[law.MaxDim]float64]int{}, []int(nil)
		for i := 0; i < len(stands) && len(searched) <= mostSearches; i++ {
			var cell [law.MaxDim]float64
			for k := range round {
				cell[k] = math.Floor(round[k][i] / size)
			}
			known := false
			if stands[i], known = cells[cell]; !known {
				stands[i], cells[cell], searched = len(searched), len(searched), append(searched, i)
			}
		}
		if len(searched) <= mostSearches || math.IsInf(size, 1) {
			gaps := law.Pick(pde.Points{o.gaps(law.Pick(round, searched))}, stands)[0]
			floats.AddConst(-size*math.Sqrt(float64(len(round))), gaps)
			return gaps
		}
	}
}

// Chances returns the numbers of the points of x that lie away from the mass, and
// for each a bound on the chance that a draw lies so far out. The first spill units
// of distance are free.
func (o *Outskirts) Chances(x pde.Points, density []float64, spill float64) (away []int, chances []float64) {
	var thin []int
	for i, rho := range density {
		if rho <= o.thin {
			thin = append(thin, i)
		}
	}
	z := o.frame.round(law.Pick(x, thin))
	for j, gap := range o.manyGaps(z) {
		if gap -= spill; gap <= o.gap {
			continue
		}
		fall := math.Log((o.radius + gap) / (o.radius + o.gap))
		if o.power > lightTail {
			fall = math.Expm1(fall)
		}
		chance := 3 * rare * math.Exp(-o.power*fall)
		// Where the density is known it has the last word, as in a light and distant mode.
		if rho := density[thin[j]]; rho > 0 {
			chance += rho * o.volume * math.Pow(2*(1+gap), float64(len(x)))
		}
		away, chances = append(away, thin[j]), append(chances, chance)
	}
	return away, chances
}
