package coulomb

import (
	"maps"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/mesh"
)

// seed is a disc that the support has wrongly left out or, if it is a hole, taken in.
type seed struct {
	at     point
	radius float64
	hole   bool
	// corner, unless it is negative, faces a rim along which a layer of depth radius is missing.
	corner int
}

// inspect checks the inequalities that moving the edge cannot: the density inside the
// support and the gap outside it. It returns the places at fault, and sets the violation
// to about the mass concerned.
func (d *droplet) inspect() []seed {
	d.violation = 0
	return slices.Concat(d.missingHoles(), d.missingPieces(), d.missingLayers())
}

// levelAt returns a function that gives the level at a point and the size of its cell,
// or NaN off the mesh.
func (s levelSet) levelAt() func(z point) (level, size float64) {
	var locator *mesh.Locator
	return func(z point) (level, size float64) {
		if locator == nil {
			locator = mesh.NewLocator(s.Mesh)
		}
		c, r, t := locator.Locate(real(z), imag(z))
		if c < 0 {
			return math.NaN(), math.NaN()
		}
		return s.levelIn(int(c), r, t), s.Diameter(int(c))
	}
}

// dips returns the knots at which values is below that at all the neighbours. NaN is no value.
func (f *front) dips(values []float64) (dips []int) {
	for k, knot := range f.knots {
		lowest := !math.IsNaN(values[k])
		for _, c := range knot.cells {
			for _, other := range f.knot[3*c:][:3] {
				lowest = lowest && (int(other) == k || !(values[other] <= values[k]))
			}
		}
		if lowest {
			dips = append(dips, k)
		}
	}
	return dips
}

// atKnots returns f at the knots that are picked, and NaN at the rest.
func (f *front) atKnots(fn func([]point) []float64, pick func(k int) bool) []float64 {
	at, values := make([]point, len(f.knots)), slices.Repeat([]float64{math.NaN()}, len(f.knots))
	for k, knot := range f.knots {
		at[k] = knot.at
	}
	scatter(values, pick, at, fn)
	return values
}

// missingHoles follows the density down from its dips. A hole reaches about √2 times
// as far as the density is negative.
func (d *droplet) missingHoles() (seeds []seed) {
	f, levelAt := d.front, d.front.levelAt()
	density := d.offAxis
	values := f.atKnots(density, func(k int) bool { return f.knots[k].level < 0 && !f.knots[k].onRim })
	for _, k := range f.dips(values) {
		rise := 0.0
		for _, c := range f.knots[k].cells {
			for _, other := range f.knot[3*c:][:3] {
				if step := values[other] - values[k]; step > rise {
					rise = step
				}
			}
		}
		if values[k] > rise {
			continue
		}
		at, lowest := descend(density, 2, f.knots[k].at, f.knots[k].size/2, 10)
		if !(lowest < -d.faint()) {
			continue
		}
		if level, _ := levelAt(at); level < 0 {
			radius := f.knots[k].size
			for floats.Max(density(ring(2, at, radius, 4))) > 0 && radius > 1e-6*d.radius {
				radius /= 1.5
			}
			seeds, d.violation = append(seeds, seed{at, 2 * radius, true, -1}), d.violation-lowest*math.Pi*radius*radius
		}
	}
	return seeds
}

// suspect remembers the knots away from the support and the rims at which the gap is
// negative or has a dip.
func (d *droplet) suspect(gap gapFunc) {
	const most = 200
	f := d.front
	beside := make([]bool, len(f.knots))
	for _, panel := range d.layer.panels {
		for _, k := range f.knot[3*panel.cell:][:3] {
			beside[k] = beside[k] || panel.role != loose || f.knots[k].onRim
		}
	}
	values := f.atKnots(gap, func(k int) bool { return f.knots[k].level >= 0 && !beside[k] })
	for k, is := range beside {
		if is {
			values[k] = max(0, f.knots[k].level*1e-9)
		}
	}
	for _, k := range f.dips(values) {
		if !beside[k] && values[k] < nearlyCharged && len(d.suspects) < most {
			d.suspects = append(d.suspects, well{at: f.knots[k].at, width: f.knots[k].size})
		}
	}
}

// clearance returns how far z is from every charge. It is zero if z is within a panel's
// length of one, where the gap is no better than the panel's even charge.
func (d *droplet) clearance(z point) float64 {
	nearest := d.radius
	for p, panel := range d.layer.panels {
		if d.outcome.mass[p] != 0 {
			distance := panel.distance(z)
			if nearest = min(nearest, distance); distance < 0.7*panel.length() {
				return 0
			}
		}
	}
	return nearest
}

// missingPieces follows the gap down from its dips, which are looked for among all the
// knots on the first meshes. A mass q in a disc of radius r raises the gap there by
// about 2q ln(1/r).
func (d *droplet) missingPieces() (seeds []seed) {
	levelAt, gap := d.front.levelAt(), d.within(d.gapAt(d.value), d.open)
	if d.depth < 2 {
		d.suspect(gap)
	}
	kept := d.suspects[:0]
	for _, w := range d.suspects {
		// The gap vanishes on the support, so a search that gets there has found nothing.
		if level, _ := levelAt(w.at); level < 0 || !(gap([]point{w.at})[0] < nearlyCharged) {
			continue
		}
		at, lowest := descend(gap, 2, w.at, w.width/2, 9)
		level, _ := levelAt(at)
		room := d.clearance(at)
		if level < 0 || room == 0 || slices.ContainsFunc(kept, func(other well) bool { return norm(other.at-at) < w.width/8 }) {
			continue
		}
		kept = append(kept, well{at: at, width: w.width})
		switch rho := d.offAxis([]point{at})[0]; {
		case lowest < -d.misfit && rho > d.faint():
			mass := -lowest / (1 + 2*math.Log(2+d.radius/math.Sqrt(-lowest/(math.Pi*rho))))
			radius := min(room/2, math.Sqrt(mass/(math.Pi*rho)))
			seeds, d.violation = append(seeds, seed{at, radius, false, -1}), d.violation+2*mass
		case lowest < -1e-3:
			d.violation -= lowest // only a kink makes a dip without a density
		}
	}
	d.suspects = kept
	return seeds
}

// missingLayers looks beside the charged rims for a gap that starts by falling. If a layer of
// depth t is missing, the gap is 2πρs(s − 2t) at the distance s.
func (d *droplet) missingLayers() (seeds []seed) {
	// The gap is sampled at this share of a side's length, or of the depth that would hold all of its charge.
	const offset = 0.02
	// A layer counts if it is deep for its side's length, or takes much of its charge. Less may be the even charges' own error.
	const deep, heavy = 0.1, 0.02
	f, sides, masses := d.front, map[zone][]int{}, map[int]float64{}
	for p, panel := range d.layer.panels {
		if panel.role == free || panel.role == buried || d.outcome.mass[p] <= 0 {
			continue
		}
		for _, corner := range f.rims[panel.rim].corners {
			if k := f.knot[nextCorner(corner)]; k >= 0 && !f.knots[k].shut && slices.Min(f.level[corner/3*3:][:3]) >= 0 {
				sides[f.zones[corner/3]], masses[corner] = append(sides[f.zones[corner/3]], corner), d.outcome.mass[p]
			}
		}
	}
	gapAt := sync.OnceValue(d.gaps)
	for _, in := range slices.Sorted(maps.Keys(sides)) {
		var at []point
		for _, corner := range sides[in] {
			side := f.side(corner)
			at = append(at, side.middle(), side.middle()-times(offset*side.length(), side.normal()))
		}
		rho := d.values(f.extendScalar(in, d.density), at)
		for i, corner := range sides[in] {
			if length := f.side(corner).length(); rho[2*i+1]*length*length > masses[corner] {
				at[2*i+1] = segment{at[2*i], at[2*i+1]}.at(max(offset, masses[corner]/(rho[2*i+1]*length*length)))
			}
		}
		gaps := gapAt()(f.extendScalar(in, d.value))(at)
		for i, corner := range sides[in] {
			length, rho, s := f.side(corner).length(), rho[2*i+1], norm(at[2*i+1]-at[2*i])
			depth := min(length, s/2+(gaps[2*i]-gaps[2*i+1])*d.conductivity(at[2*i])/(4*math.Pi*rho*s))
			if mass := rho * depth * length; rho > 0 && (depth > deep*length || mass > heavy*masses[corner]) {
				// However thin the layer is, its mass is not singular.
				seeds, d.violation = append(seeds, seed{radius: depth, corner: corner}), d.violation+mass*max(depth/d.radius, 1/singularScale)
			}
		}
	}
	return seeds
}

// plant draws the seeds into the front, on a mesh that resolves them.
func (d *droplet) plant(seeds []seed) {
	var discs []seed
	for _, s := range seeds {
		if s.corner < 0 {
			discs = append(discs, s)
			continue
		}
		for _, corner := range ends(s.corner) {
			knot := &d.front.knots[d.front.knot[corner]]
			knot.level = min(knot.level, -s.radius)
		}
	}
	d.front.commit()
	d.front = d.newFront(d.front.refined(func(fine levelSet, c, _ int) bool {
		t := fine.triangle(c)
		size := t.diameter()
		return slices.ContainsFunc(discs, func(s seed) bool { return size > 0.7*s.radius && norm(t.centroid()-s.at) < s.radius+size })
	}), d.active)
	for _, s := range discs {
		in, separating := d.zonesAt(s.at)[0], d.separating(d.active)&^d.seamBits()
		for k := range d.front.knots {
			knot := &d.front.knots[k]
			if (d.front.zones[knot.cells[0]]^in)&separating != 0 {
				continue
			}
			if distance := norm(knot.at-s.at) - s.radius; distance < 2*knot.size && s.hole {
				knot.level = max(knot.level, -distance)
			} else if distance < 2*knot.size {
				knot.level = min(knot.level, distance)
			}
		}
	}
	d.front.commit()
}
