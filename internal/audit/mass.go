package audit

import (
	"cmp"
	"container/heap"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/taylor"
	"github.com/fempde/fempde/pde"
)

// Density is exp(Log) at one time, not normalised.
type Density struct {
	// Key names it in refusals.
	Key  string
	Log  pde.Func
	Time float64
	// Depth is minus the logarithm of the least share of the mass that is of interest.
	Depth float64
	// Near holds places where a Go function is known to have mass, such as its peaks a moment
	// before. It is then searched only about those.
	Near []Peak
	// Frame, unless nil, holds the axes to begin with: those of [Mass.Frame] for a like density.
	Frame *Frame
}

// Peak is a place at or beside a local maximum of a density.
type Peak struct {
	At Point
	// Log is the density's logarithm there, and Width about how far along each axis that has fallen by one.
	Log   float64
	Width Point
	// Mass is the logarithm of the mass about it, to within a few units.
	Mass float64
}

// Mass says where a density's mass is.
type Mass struct {
	// Peaks holds the highest first. Any hill that rises a few e-folds above its surroundings,
	// and holds mass of interest, has one; a ridge has many. It is empty if there is no mass.
	Peaks []Peak
	// Log is the logarithm of the mass, to within a few units. That of a Go function is too low along a thin slanted ridge.
	Log float64
	// Ridges holds points all along any thin ridge.
	Ridges []Peak
	// Undefined holds some points at which the density is NaN.
	Undefined []Point

	*bounder
	density Density
	// alone is the logarithm of the density, and sum that of the density times any factor.
	alone, sum bounded
	root       *region
	waiting    queue
	settled    []*region
	// seeds are the peaks that a search of a Go function has found.
	seeds  []Peak
	guides []guide
	// remote counts the boxes that were bounded beyond the horizon, and poles those probed.
	remote, poles int
}

type region = node[massBound]

// massBound is what is known of the density on a box.
type massBound struct {
	// top and bottom bound its logarithm, and most that of its mass.
	top, bottom, most float64
	model             taylor.Model
	// sampled says that the bounds are only those of samples, and pole that they leave out a pole.
	sampled, pole, unprobed bool
	lies                    overlap
	peak                    Peak
	// summit says that the peak is a maximum of the model, and not at a face of the box. ridge says that it lies on a thin one.
	summit, ridge bool
}

const (
	// Beyond the horizon a formula is bounded on at most mostRemote boxes, and then sampled.
	// Out there an expanded polynomial, whose terms cancel, needs millions.
	horizon    = 1e6
	mostRemote = 3000
	// After so many boxes the axes may be turned.
	patience = 10_000
	// An integral is infinite if a shell near the end of the space holds exp(−farShare) of it.
	farShare = 5
	// A box is settled once its bound is within slack of what is seen in it, or within lightSlack
	// if it holds under exp(−light) of the mass.
	slack, lightSlack, light = 1.5, 3, 10
)

// Mass audits a density. It refuses one that is not integrable.
func (s *Space) Mass(ctx context.Context, d Density) (*Mass, error) {
	m, where, err := s.mass(ctx, d, nil)
	switch {
	case where == nil:
		return m, err
	case where.far:
		return nil, s.NotIntegrable(d, where.at)
	}
	return nil, pde.Refuse(d.Key, "at t = %g, the density is not integrable: it grows too fast toward %s", d.Time, Format(where.at[:s.Dim]))
}

// NotIntegrable returns the refusal of a density that does not decay toward a point.
func (s *Space) NotIntegrable(d Density, toward Point) error {
	return pde.Refuse(d.Key, "at t = %g, the density is not integrable: it does not decay fast enough toward %s. "+
		"Make it decay in every direction, or give a bounded domain", d.Time, Format(toward[:s.Dim]))
}

// Expectation audits what the expectation of an observable integrates: |f| times a density.
// The result's Log, less the density's, is the logarithm of E|f|. It is −Inf only if f is
// zero wherever the density is not. An infinite expectation is refused.
func (s *Space) Expectation(ctx context.Context, d Density, o pde.Observable) (*Mass, error) {
	m, where, err := s.mass(ctx, d, o.Func.LogAbs())
	if where == nil {
		return m, err
	}
	cause := "it has a pole at "
	if where.far {
		cause = "the density does not fall fast enough to make up for it toward "
	}
	return nil, pde.Refuse(pde.Observables+"."+o.Name, "at t = %g, its expectation is infinite: %s%s. Remove it, or cut it off", d.Time, cause, Format(where.at[:s.Dim]))
}

// divergence is a place toward which an integral grows without bound.
type divergence struct {
	at  Point
	far bool
}

// toward returns the divergence in the direction of a far point.
func toward(p Point) *divergence {
	floats.Scale(1000/floats.Norm(p[:], 2), p[:])
	return &divergence{p, true}
}

func (s *Space) mass(ctx context.Context, d Density, factor pde.Func) (*Mass, *divergence, error) {
	m := &Mass{Log: math.Inf(-1), density: d, sum: boundedOf(d.Log), root: &region{Box: s.Box}, bounder: s.bounder(ctx, d.Time, "where all the mass of "+d.Key+" is")}
	if m.alone = m.sum; factor != nil {
		m.sum = boundedOf(d.Log.Plus(factor))
	}
	if m.sum.enclosure == nil {
		if where := m.search(); where != nil {
			return nil, where, nil
		}
		return m, nil, ctx.Err()
	}
	m.frame = d.Frame
	where, err := m.explore()
	if where != nil {
		where.at = m.frame.place(where.at)
	}
	if where != nil || err != nil {
		return nil, where, err
	}
	m.findPeaks()
	return m, nil, nil
}

// explore cuts the box that may hold the most mass, until all are settled or of no interest.
func (m *Mass) explore() (*divergence, error) {
	m.assess(m.root)
	heap.Push(&m.waiting, m.root)
	for len(m.waiting) > 0 && (m.waiting[0].data.unprobed || m.waiting[0].data.most > m.Log-m.density.Depth) {
		r := heap.Pop(&m.waiting).(*region)
		if r.data.unprobed {
			if where := m.probe(r); where != nil {
				return where, nil
			}
			if r.data.unprobed = false; r.data.most < math.Inf(1) {
				heap.Push(&m.waiting, r)
				continue
			}
		}
		if err := m.spend(r.Box); err != nil {
			return nil, err
		}
		if m.boxes == patience && m.frame == nil && m.turn(r) {
			return m.explore()
		}
		mass, axes := m.settle(r)
		if axes != 0 && cut(m.bounder, r, axes) {
			for _, half := range r.halves {
				if m.assess(half); half.data.top > math.Inf(-1) {
					heap.Push(&m.waiting, half)
				}
			}
			continue
		}
		if r.data.top == math.Inf(1) {
			if where := m.diverges(r); where != nil {
				return where, nil
			}
			r.data.most = mass
		}
		r.data.peak.Mass = mass
		m.settled, m.Log = append(m.settled, r), floats.LogSumExp([]float64{m.Log, mass})
		// Nothing of a finite integral is made at the end of the space, so the rest need not be seen.
		if m.whole && floats.Norm(r.data.peak.At[:], 2) > Farthest/1e3 && mass >= m.Log-farShare &&
			!slices.ContainsFunc(m.waiting, func(other *region) bool { return other.data.most > mass+light && other.distance(m.Dim) <= horizon }) {
			return toward(r.data.peak.At), nil
		}
	}
	// A ridge that runs on past the horizon ends only where rounding hides it.
	for _, r := range m.settled {
		if peak := r.data.peak; m.remote > mostRemote && peak.Mass >= m.Log-farShare && slices.Max(peak.Width[:]) > horizon {
			return toward(peak.At), nil
		}
	}
	return nil, nil
}

// turn starts again with one axis along a long thin strip, and reports whether it has. That is
// for when the bounds are loose along a slanted line, as they are across a funnel's mouth.
func (m *Mass) turn(r *region) bool {
	const thinness = 300
	for _, other := range m.waiting {
		if d := other.distance(m.Dim); d < horizon && d > r.distance(m.Dim) && other.data.most > r.data.most-slack {
			r = other
		}
	}
	if !m.whole || m.Dim == 1 || m.sum.enclosure == nil || r.distance(m.Dim) < thinness*r.width(0) {
		return false
	}
	// The strip's other end is among the mass, or at the nearest box that is as open as this one.
	var origin Point
	nearest := math.Inf(1)
	for _, other := range slices.Concat(m.waiting, m.settled) {
		if d := other.distance(m.Dim); d < nearest && other.data.top > r.data.top-light {
			origin, nearest = other.centre(), d
		}
	}
	// A curved strip gains nothing.
	halfway := &region{Box: r.Box}
	for k := range m.Dim {
		shift := (origin[k] - r.centre()[k]) / 2
		halfway.Min[k], halfway.Max[k] = r.Min[k]+shift-r.width(k), r.Max[k]+shift+r.width(k)
	}
	if m.assess(halfway); halfway.data.top < r.data.top-light {
		return false
	}
	*m = Mass{Log: math.Inf(-1), density: m.density, alone: m.alone, sum: m.sum, bounder: m.bounder, root: &region{Box: m.Box}}
	m.frame = frameAlong(origin, m.straightened(origin, r.centre()), m.Dim)
	return true
}

// straightened returns a point in about the same direction from origin as another: exactly along the level
// sets of a linear form in the formula, if there is one that near.
func (m *Mass) straightened(origin, to Point) Point {
	const near = 0.03
	if m.Dim != 2 {
		return to
	}
	dx, dy := to[0]-origin[0], to[1]-origin[1]
	for _, d := range Directions(m.time, m.sum.Func) {
		if across := d[0]*dx + d[1]*dy; math.Abs(across) < near*math.Hypot(dx, dy) {
			return Point{to[0] - across*d[0], to[1] - across*d[1]}
		}
	}
	return to
}

// assess bounds the density on a box.
func (m *Mass) assess(r *region) {
	b := &r.data
	remote := r.distance(m.Dim) > horizon && m.whole
	if remote {
		m.remote++
	}
	switch b.lies, b.sampled = m.overlap(r.Box), m.sum.enclosure == nil || remote && m.remote > mostRemote; {
	case b.lies == outside:
		b.top = math.Inf(-1)
	case b.sampled:
		_, values := m.look(r)
		b.top, b.bottom = slices.Max(values), slices.Min(values)
	default:
		m.SkipPoles = false
		if m.bound(&b.model, m.sum, r.Box); b.model.Hi == math.Inf(1) {
			m.SkipPoles = true
			m.bound(&b.model, m.sum, r.Box)
			b.pole = b.model.Hi < math.Inf(1)
			b.unprobed = b.pole && m.poles < mostProbes
		}
		if b.model.Hi == math.Inf(1) && m.alone.enclosure != m.sum.enclosure {
			b.model.Hi = m.topWhereMassIs(r.Box)
		}
		if b.top, b.bottom = b.model.Hi, b.model.Lo; b.model.Empty() {
			m.look(r) // for the points where it is undefined
		}
	}
	b.most = b.top + r.logVolume(m.Dim)
}

// topWhereMassIs bounds the sum on a box, side by side of any one jump, and only where the density
// is not zero: an observable may be infinite elsewhere.
func (m *Mass) topWhereMassIs(box Box) float64 {
	var model taylor.Model
	if m.bound(&model, m.alone, box); model.Hi == math.Inf(-1) {
		return model.Hi
	} else if m.bound(&model, m.sum, box); m.Seams() != 1 {
		return math.Inf(1)
	}
	top := math.Inf(-1)
	for _, m.Side = range [2]float64{-1, 1} {
		if m.bound(&model, m.alone, box); model.Hi > math.Inf(-1) {
			m.bound(&model, m.sum, box)
			top = max(top, model.Hi)
		}
	}
	m.Side = 0
	return top
}

// lattice returns the points of [−1, 1]ⁿ at which a box is sampled: near its corners, the
// middles of its edges and faces, and its centre.
func lattice(dim int) []Point {
	points := []Point{{}}
	for k := range dim {
		var more []Point
		for _, p := range points {
			for _, u := range []float64{-0.97 + 0.003*float64(k), 0.0123 * float64(k+1), 0.97 + 0.002*float64(k)} {
				p[k] = u
				more = append(more, p)
			}
		}
		points = more
	}
	return points
}

var lattices = [...][]Point{1: lattice(1), lattice(2), lattice(3), lattice(4)}

// look samples a box, on its lattice and then as near as it comes to some other points.
// Values that are no mass are −Inf.
func (m *Mass) look(r *region, others ...Point) ([]Point, []float64) {
	points := make([]Point, 0, len(lattices[m.Dim])+len(others)+len(m.seeds))
	for _, u := range lattices[m.Dim] {
		points = append(points, r.at(u))
	}
	points = append(points, others...)
	for _, seed := range m.seeds {
		for k := range seed.At {
			seed.At[k] = min(max(seed.At[k], r.Min[k]), r.Max[k])
		}
		points = append(points, seed.At)
	}
	return points, m.values(points...)
}

func (m *Mass) values(points ...Point) []float64 {
	const mostUndefined = 200
	values := m.valuesAt(m.sum.Func, m.time, points...)
	for i, v := range values {
		if math.IsNaN(v) && len(m.Undefined) < mostUndefined {
			m.Undefined = append(m.Undefined, m.frame.place(points[i]))
		}
		if !(v < math.Inf(1)) {
			values[i] = math.Inf(-1)
		}
	}
	return values
}

// settle finds the peak of a box and the logarithm of its mass. If these are not yet to be
// trusted, it also returns the axes to cut.
func (m *Mass) settle(r *region) (mass float64, axes taylor.Axes) {
	b, allowed, all := &r.data, float64(slack), taylor.Axes(1<<m.Dim-1)
	if b.most < m.Log-light {
		allowed = lightSlack
	}
	u, reach := m.Summit(&b.model)
	points, values := m.look(r, r.at(u))
	best, n := floats.MaxIdx(values), len(lattices[m.Dim])
	b.peak = Peak{At: points[best], Log: values[best]}
	for k := range m.Dim {
		b.peak.Width[k] = r.width(k) / 2
	}
	if !b.sampled && !b.pole && b.lies == inside && b.model.Remainder <= allowed && values[n] > math.Inf(-1) {
		// The model is the density, however steep: its summit is the only one.
		b.summit, mass = true, values[n]
		for k := range m.Dim {
			b.peak.Width[k] *= reach[k]
			b.summit, mass = b.summit && math.Abs(u[k]) < 1, mass+math.Log(b.peak.Width[k])
		}
		// A tail must be seen shell by shell, unless it is a Gaussian's.
		for k := range m.Dim {
			if m.isVast(r.Box, k) && (math.Abs(u[k]) == 1 || reach[k] > 1.0/vast) {
				axes |= 1 << k
			}
		}
		return mass, axes
	}
	// Otherwise the samples must bear the bound out, as they do along a jump or a zero.
	if b.pole {
		allowed += lightSlack // the bound holds to within a sliver of the pole
	}
	mean := floats.LogSumExp(values[:n]) - math.Log(float64(n))
	mass = min(mean, b.top) + r.logVolume(m.Dim)
	// A box that falls far may hide a lower hill, and mass may have to cross the gap before it.
	fallen := func(v float64) bool { return v < b.top-2*allowed && v > math.Inf(-1) }
	falls := b.model.Hidden > allowed && !b.sampled && (fallen(b.bottom) || slices.ContainsFunc(values[:n], fallen))
	level := b.top-mean <= 2*allowed && typical(values[:n]) > b.top-4*allowed
	if !level || falls {
		if ridge, settled := m.followRidge(r, allowed, level); settled {
			return max(mass, ridge), 0
		}
	}
	switch {
	case m.vastAxes(r.Box) != 0 && (b.sampled || b.top-mean <= 2*allowed):
		return mass, m.vastAxes(r.Box)
	case level && !falls, b.lies == grazing,
		b.sampled && (m.sum.enclosure != nil || m.boxes > mostRemote):
		return mass, 0
	case b.sampled:
		return mass, all
	case b.lies == across && b.top-b.bottom <= allowed:
		return mass, longest(r.Box, m.Dim)
	case b.lies == inside && b.model.Remainder < b.model.Width()/4:
		return mass, m.Roughest(&b.model)
	}
	return mass, m.Varying(&b.model)
}

// typical returns the value that a third of some samples reach. One lucky sample says little of a box.
func typical(values []float64) float64 {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return sorted[len(sorted)-len(sorted)/3]
}

// Parts returns the highest point and the mass of each piece into which the audit has cut the
// mass of interest. For a Go function they are its peaks.
func (m *Mass) Parts() (parts []Peak) {
	if m.sum.enclosure == nil {
		return m.Peaks
	}
	for _, r := range m.settled {
		parts = append(parts, m.placed(r.data.peak))
	}
	return parts
}

// Frame returns the axes to which the audit had to turn, or nil. Other audits of the density will need them too.
func (m *Mass) Frame() *Frame { return m.frame }

// placed returns a peak in the space's own coordinates.
func (m *Mass) placed(p Peak) Peak {
	if m.frame != nil {
		least := slices.Min(p.Width[:m.Dim])
		p.At, p.Width = m.frame.place(p.At), Point{least, least, least, least}
	}
	return p
}

// findPeaks keeps the peaks of the settled boxes that no neighbour outdoes.
func (m *Mass) findPeaks() {
	m.Peaks = m.ridgePeaks()
	for _, r := range m.settled {
		own := r.data.peak
		highest := own.Log > math.Inf(-1) && !r.data.ridge && (r.data.summit || m.root.leaves(r.Box, func(other *region) bool {
			return other.data.peak.Width[0] == 0 || other.data.peak.Log <= own.Log
		}))
		if highest {
			m.Peaks = append(m.Peaks, m.placed(own))
		}
	}
	slices.SortStableFunc(m.Peaks, func(a, b Peak) int { return cmp.Compare(b.Log, a.Log) })
}

// queue holds boxes, with those that have a pole to probe first, and then those that may hold the most mass.
type queue []*region

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q queue) Less(i, j int) bool {
	a, b := &q[i].data, &q[j].data
	if a.unprobed != b.unprobed {
		return a.unprobed
	}
	// Of unbounded boxes the smallest comes first, which gets to the bottom of one pole soon.
	return a.most > b.most || a.most == b.most && q[i].width(0)+q[i].width(1) < q[j].width(0)+q[j].width(1)
}
func (q *queue) Push(r any) { *q = append(*q, r.(*region)) }
func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
