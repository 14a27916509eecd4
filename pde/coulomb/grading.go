package coulomb

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
)

const (
	firstFineness = 0.08
	// growth is how fast the size of a cell of the line may grow with distance.
	growth = 0.25
	// lightest is the mass, over the tolerance's square root, below which a cell at a detail is not refined.
	lightest = 0.1
	// scoutedShare is the size of the first cells at a break within a cut, over its distance from the next.
	// It leaves about ten cells between two breaks, which tell whether a bound on the mass there binds.
	scoutedShare = 1.0 / 16
)

// feature asks for cells of size·(d/length)^power at distance d from a place, between
// lo and hi. It asks for none smaller than their distance.
type feature struct {
	at, lo, hi          float64
	size, length, power float64
}

func (f feature) smallest() float64 {
	return f.size * math.Pow(min(1, f.size/f.length), f.power/(1-f.power))
}

func (f feature) sizeAt(x float64) float64 {
	return max(f.smallest(), f.size*math.Pow(math.Abs(x-f.at)/f.length, f.power))
}

// evenly returns the feature of one size between lo and hi.
func evenly(lo, hi, size float64) feature { return feature{lo, lo, hi, size, hi - lo, 0} }

// sizing is the size wanted of the cells of the line, linear between ascending places.
type sizing struct {
	x, size []float64
	// breaks are the places that must be nodes, the two ends among them.
	breaks []float64
}

// findBreaks returns lo and hi and, between them, the ends of the regions and the seams.
func (g *gas) findBreaks(lo, hi float64) []float64 {
	const mostRoots = 160 // each costs graded cells on both of its sides
	breaks, candidates := []float64{lo, hi}, []float64(nil)
	for _, shape := range g.shapes {
		candidates = append(candidates, shape.Bounds().Min[0], shape.Bounds().Max[0])
	}
	var seams []float64
	for _, f := range g.switches {
		// A seam that is not found only slows the convergence.
		roots, _ := g.space.Roots(g.ctx, f, audit.Point{}, 0, 0, lo, hi)
		seams = append(seams, roots...)
	}
	for _, x := range append(candidates, seams[:min(len(seams), mostRoots)]...) {
		if x > lo && x < hi && !slices.ContainsFunc(breaks, func(other float64) bool { return math.Abs(x-other) < 10*g.hair(complex(x, 0)) }) {
			breaks = append(breaks, x)
		}
	}
	slices.Sort(breaks)
	return breaks
}

// endsAbout returns those of a bounded domain, or else of its part within some distance of a box.
func (g *gas) endsAbout(b box, spare float64) (lo, hi float64) {
	own := g.Domain.Box()
	if g.Domain.Bounded() {
		return own.Min[0], own.Max[0]
	}
	return max(real(b.lo)-spare, own.Min[0]), min(real(b.hi)+spare, own.Max[0])
}

// newSizing covers a bounded domain, or else the features with room to spare.
// limit is a further bound on the size, which changes at the given places.
func (g *gas) newSizing(features []feature, limit func(x float64) float64, places []float64) sizing {
	var hull box
	for _, f := range features {
		hull.include(complex(f.lo, 0), 0)
		hull.include(complex(f.hi, 0), 0)
		places = append(places, f.at, f.lo, f.hi)
		for d := f.smallest(); d < f.hi-f.lo; d *= 1.3 {
			places = append(places, f.at-d, f.at+d)
		}
	}
	spare := hull.width()
	g.enclose(&hull)
	lo, hi := g.endsAbout(hull, spare)
	within := func(xs []float64) []float64 {
		xs = slices.DeleteFunc(append(xs, lo, hi), func(x float64) bool { return x < lo || x > hi })
		slices.Sort(xs)
		return slices.Compact(xs)
	}
	places = within(append(places, floats.Span(make([]float64, 64), lo, hi)[:63]...))
	s := sizing{breaks: g.findBreaks(lo, hi)}
	s.x = within(append(places, s.breaks...))
	s.size = slices.Repeat([]float64{(hi - lo) / 24}, len(s.x))
	for _, f := range features {
		for i, _ := slices.BinarySearch(s.x, f.lo); i < len(s.x) && s.x[i] <= f.hi; i++ {
			s.size[i] = min(s.size[i], f.sizeAt(s.x[i]))
		}
	}
	for i, x := range s.x {
		s.size[i] = max(min(s.size[i], limit(x)), 2e-13*(math.Abs(x)+spare))
	}
	for i, n := 1, len(s.x); i < n; i++ {
		s.size[i] = min(s.size[i], s.size[i-1]+growth*(s.x[i]-s.x[i-1]))
	}
	for i := len(s.x) - 2; i >= 0; i-- {
		s.size[i] = min(s.size[i], s.size[i+1]+growth*(s.x[i+1]-s.x[i]))
	}
	return s
}

func (s sizing) at(x float64) float64 {
	i := cellOf(s.x, x)
	if i < 0 {
		return math.Inf(1)
	}
	return s.size[i] + (x-s.x[i])/(s.x[i+1]-s.x[i])*(s.size[i+1]-s.size[i])
}

// nodes puts the same share of ∫dx/size in each cell between two breaks.
func (s sizing) nodes() []float64 {
	count, slopes := make([]float64, len(s.x)), make([]float64, len(s.x))
	for i := range len(s.x) - 1 {
		slopes[i] = (s.size[i+1]-s.size[i])/(s.x[i+1]-s.x[i]) + 1e-30
		count[i+1] = count[i] + math.Log1p(slopes[i]*(s.x[i+1]-s.x[i])/s.size[i])/slopes[i]
	}
	nodes, i := []float64{s.x[0]}, 0
	for _, end := range s.breaks[1:] {
		last, _ := slices.BinarySearch(s.x, end)
		from, span := count[i], count[last]-count[i]
		for k, n := 1.0, math.Ceil(span-1e-9); k < n && len(nodes) <= maxDense+1; k++ {
			share := from + span*k/n
			for count[i+1] < share {
				i++
			}
			nodes = append(nodes, s.x[i]+s.size[i]*math.Expm1(slopes[i]*(share-count[i]))/slopes[i])
		}
		nodes, i = append(nodes, end), last
	}
	return slices.Compact(nodes)
}

func unlimited(float64) float64 { return math.Inf(1) }

func (w well) feature() feature {
	return evenly(real(w.at)-w.width, real(w.at)+w.width, w.width/8)
}

// detailShrinking is the factor by which the cells at a detail have shrunk. They must do so with the rest, or
// the changes between meshes would not show their error. That goes as the square of a cell's mass, so light cells are spared.
func (l *line) detailShrinking(w well, fineness float64) float64 {
	x, shrinking := real(w.at), fineness/firstFineness
	probed := l.Probes.Len() > 0 && slices.ContainsFunc(l.Probes[0], func(probe float64) bool { return math.Abs(probe-x) < 3*w.width })
	if c := cellOf(l.nodes, real(w.at+w.floor)); c >= 0 && !probed {
		return max(shrinking, min(1, lightest*math.Sqrt(l.Target())*l.width[c]/(detailCell*w.width*l.mass[c])))
	}
	return shrinking
}

// firstLine returns a mesh about the deepest well.
func (g *gas) firstLine(wells []well) (discretisation, error) {
	l, err := newLine(g, g.newSizing([]feature{wells[0].feature()}, unlimited, nil), firstFineness, nil)
	if err != nil {
		return nil, err
	}
	l.known = wells
	return l, nil
}

// cuts returns the runs of cells that carry mass, each as its first cell and the one past its last.
func cuts(mass []float64) (runs [][2]int) {
	for c, m := range mass {
		if m > 0 && (c == 0 || mass[c-1] <= 0) {
			runs = append(runs, [2]int{c, c})
		}
		if m > 0 {
			runs[len(runs)-1][1]++
		}
	}
	return runs
}

// sizing returns the sizes that keep the error of third order. A soft edge, where the
// density is like √d, needs cells like √d, and a hard one, with 1/√d, cells like d^¾.
// Elsewhere they go as 1/√|ρ′|, which finds the kinks of the field.
func (l *line) sizing(fineness float64, wells []well) sizing {
	var features []feature
	for _, w := range wells {
		if !w.detail {
			features = append(features, w.feature())
		}
	}
	var charged []well
	uncharged := relevantWells(fieldOf(l), l.gapAt, l.details.wells, func(w well) bool {
		if c := cellOf(l.nodes, real(w.at+w.floor)); c >= 0 && l.mass[c] > 0 && l.width[c] < w.width {
			charged = append(charged, w) // its gap need not be summed
			return false
		}
		return true
	})
	for _, w := range append(charged, uncharged...) {
		features = append(features, evenly(real(w.at)-w.width, real(w.at)+w.width, detailCell*w.width*l.detailShrinking(w, fineness)))
	}
	longest := 0.0
	limits := slices.Repeat([]float64{math.Inf(1)}, len(l.cells))
	for _, run := range cuts(l.mass) {
		a, b, mass := l.nodes[run[0]], l.nodes[run[1]], 0.0
		for c := run[0]; c < run[1]; c++ {
			if mass += l.mass[c]; c >= run[0]+3 && c < run[1]-3 {
				slope := (l.mass[c+1]/l.width[c+1] - l.mass[c-1]/l.width[c-1]) / real(l.at[c+1]-l.at[c-1])
				limits[c] = 2 * fineness / math.Sqrt(math.Abs(slope))
			}
		}
		// An end may yet move by a few of its cells.
		lo, hi := a-2*l.width[run[0]], b+2*l.width[run[1]-1]
		size := (b - a) * fineness / math.Cbrt(mass)
		features = append(features, feature{a, lo, hi, size, b - a, 0.5}, feature{b, lo, hi, size, b - a, 0.5})
		for k, wall := range l.breaks {
			if wall > a && wall < b && fineness == firstFineness && !l.hasPairs() {
				// Cells that only find the cuts need not show the density here.
				h := min(wall-l.breaks[k-1], l.breaks[k+1]-wall) * scoutedShare
				features = append(features, evenly(wall-h, wall+h, h))
			} else if wall >= a && wall <= b {
				features = append(features, feature{wall, a, b, size, b - a, 0.75})
			}
		}
		longest = max(longest, b-a)
	}
	for c, gap := range l.gap {
		before, after := max(c-1, 0), min(c+1, len(l.gap)-1)
		if gap < nearlyCharged && gap <= l.gap[before] && gap <= l.gap[after] && l.mass[before]+l.mass[c]+l.mass[after] == 0 {
			// A new cut may be about to open here.
			features = append(features, evenly(l.nodes[c], l.nodes[c+1], max(l.width[c]/4, longest*fineness/8)))
		}
	}
	return l.newSizing(features, func(x float64) float64 {
		if c := cellOf(l.nodes, x); c >= 0 {
			return limits[c]
		}
		return math.Inf(1)
	}, slices.Clone(l.nodes))
}

func (l *line) adapt(wells []well) (discretisation, error) {
	const patience = 12
	missed := relevantWells(fieldOf(l), l.gapAt, wells, func(w well) bool {
		c := cellOf(l.nodes, real(w.at))
		if w.detail {
			c = cellOf(l.nodes, real(w.at+w.floor))
		}
		return c < 0 || l.width[c] >= w.width/2
	})
	// The empty wells that are resolved stay so, or two that are missed in turn would never end.
	kept := relevantWells(fieldOf(l), l.gapAt, wells, func(w well) bool {
		c := cellOf(l.nodes, real(w.at))
		return !w.detail && c >= 0 && l.mass[c] == 0 && l.width[c] < w.width/2
	})
	wanted, last, walls := l.sizing(l.fineness, slices.Concat(missed, kept)), len(l.cells)-1, l.Domain.Box()
	escapes := l.nodes[0] > walls.Min[0] && l.mass[0]+l.mass[1] > 0 || l.nodes[last+1] < walls.Max[0] && l.mass[last-1]+l.mass[last] > 0
	coarse := false
	for c, width := range l.width {
		coarse = coarse || l.gap[c] < nearlyCharged && width > 3*wanted.at(real(l.at[c]))
	}
	if len(missed) == 0 && !escapes && (!coarse || l.remeshes >= patience) {
		l.remeshes = 0
		return nil, nil
	}
	next, err := newLine(l.gas, wanted, l.fineness, l)
	if err != nil {
		return nil, err
	}
	next.remeshes = l.remeshes + 1
	return next, nil
}
