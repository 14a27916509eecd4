package field

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/convolve"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// Kernel is an even function W of the difference of two points, at one time.
type Kernel struct {
	Value    pde.Func
	Gradient pde.VectorFunc
	Time     float64
}

func (k Kernel) values(out []float64, d [][]float64) { k.Value(out, d, k.Time) }

// Interaction sums a kernel over a cloud that moves. It is not safe for concurrent use.
//
// A kernel that a lattice resolves is summed as it is, and directly for few points. Any other, such as a kink or a logarithm,
// acts on the cloud's density on a lattice, as in a particle-mesh method. That mollifies it over a cell, so a collision
// does no harm, and the bias is of fourth order in the spacing. Strays beyond the lattice are summed directly.
type Interaction struct {
	domain pde.Domain
	pairs  *convolve.Pairs
	// resolved says that the lattice resolves the kernel. Otherwise bins takes the density.
	resolved bool
	bins     haloed
	// fitted is the outline that the lattice was laid for, age the number of sums since, and strays that of the points then beyond it.
	fitted      outline
	age, strays int
	// widest is the greatest width that the cloud has had.
	widest    float64
	collapsed bool
	// known holds the kernel's values at the differences probes, when it was set.
	probes pde.Points
	known  []float64
}

// NewInteraction returns the sums for a cloud in a domain.
func NewInteraction(domain pde.Domain) *Interaction { return &Interaction{domain: domain} }

// Collapsed reports whether an attracting pole has drawn the cloud's denser parts too close together for a lattice.
func (s *Interaction) Collapsed() bool { return s.collapsed }

// Sum sets values to Σⱼ mⱼ W(xᵢ − xⱼ), and gradient to its gradient in xᵢ. The points must be finite and within any periods.
func (s *Interaction) Sum(values []float64, gradient, x pde.Points, masses []float64, w Kernel) {
	const few = 48
	factor, strays := s.follow(x, w)
	if s.pairs == nil || s.resolved && x.Len() <= few {
		strays = strays[:0]
		for i := 0; i < x.Len() && s.pairs != nil; i++ {
			strays = append(strays, i)
		}
		clear(values)
		for _, component := range gradient {
			clear(component)
		}
		addDirectly(values, gradient, x, masses, make([]float64, len(masses)), strays, w)
		return
	}
	bulk := masses
	if strays != nil {
		bulk = slices.Clone(masses)
		for _, i := range strays {
			bulk[i] = 0
		}
	}
	places := s.pairs.Place(x)
	if s.resolved {
		s.pairs.SumPoints(places, bulk)
	} else {
		s.pairs.SumDensity(s.bins.density(x, bulk))
	}
	if s.pairs.Read(values, gradient, places); factor != 1 {
		for _, sums := range append(pde.Points{values}, gradient...) {
			floats.Scale(factor, sums)
		}
	}
	addDirectly(values, gradient, x, masses, bulk, strays, w)
}

// addDirectly sets the sums at the strays, and adds their terms to the sums at the points that have mass in the bulk.
func addDirectly(values []float64, gradient, x pde.Points, masses, bulk []float64, strays []int, w Kernel) {
	if len(strays) == 0 {
		return
	}
	d, terms := pde.NewPoints(len(x), x.Len()), pde.NewPoints(1+len(x), x.Len())
	for _, i := range strays {
		for k, coordinate := range x {
			floats.AddConst(coordinate[i], floats.ScaleTo(d[k], -1, coordinate))
		}
		w.Value(terms[0], d, w.Time)
		w.Gradient(terms[1:], d, w.Time)
		for k, row := range terms {
			sums, theirs, own := values, masses[i], 0.0
			if k > 0 {
				sums, theirs = gradient[k-1], -theirs
			}
			for j, term := range row {
				if !scalar.Finite(term) && !slices.ContainsFunc(d, func(along []float64) bool { return along[j] != 0 }) {
					continue // a point does not act on itself
				}
				if own += masses[j] * term; bulk[j] != 0 {
					sums[j] += theirs * term
				}
			}
			sums[i] = own
		}
	}
}

// follow lays a new lattice if the cloud or the kernel has outgrown the last. It returns the
// kernel as a multiple of the one that is set, and the numbers of the points beyond the lattice.
func (s *Interaction) follow(x pde.Points, w Kernel) (factor float64, strays []int) {
	if s.age++; s.pairs != nil {
		factor, strays = s.multiple(w), s.beyond(x)
		if scalar.Finite(factor) && len(strays) <= 2*s.strays+4 && !s.outdated(x) {
			return factor, strays
		}
	}
	if s.fit(x, w); s.pairs == nil {
		return 1, nil
	}
	strays = s.beyond(x)
	s.strays = len(strays)
	return 1, strays
}

// multiple returns w over the kernel that is set, or NaN if that is no number. So a strength that changes costs nothing.
func (s *Interaction) multiple(w Kernel) float64 {
	const rounding = 1e-12
	now := make([]float64, len(s.known))
	if w.values(now, s.probes); floats.Same(now, s.known) {
		return 1
	}
	factor, size := floats.Dot(now, s.known)/floats.Dot(s.known, s.known), floats.Norm(now, 2)
	if floats.AddScaled(now, -factor, s.known); floats.Norm(now, 2) <= rounding*size {
		return factor
	}
	return math.NaN()
}

// outdated reports whether the cloud has become much narrower or wider. Its width is measured only now and then.
func (s *Interaction) outdated(x pde.Points) bool {
	const often, much = 16, 1.4
	for k, coordinate := range x {
		if s.age%often == 0 {
			if change := denseWidth(coordinate) / s.fitted.width[k]; change > much || change > 0 && change < 1/much {
				return true
			}
		}
		if s.age < often && s.fitted.high[k] > s.fitted.low[k] {
			// The first steps are tried at lengths that differ by far.
			if least, most := extremes(coordinate); much*much*(most-least) < s.fitted.high[k]-s.fitted.low[k] {
				return true
			}
		}
	}
	return false
}

func (s *Interaction) beyond(x pde.Points) (strays []int) {
	for k, coordinate := range x {
		if s.pairs.Wraps[k] {
			continue
		}
		low, high := s.pairs.Low[k]+halo*s.pairs.Spacing[k], s.pairs.Low[k]+float64(s.pairs.Cells[k]-halo)*s.pairs.Spacing[k]
		for i, c := range coordinate {
			if c < low || c > high {
				strays = append(strays, i)
			}
		}
	}
	slices.Sort(strays)
	return slices.Compact(strays)
}

// fit lays a lattice with room for the cloud to move, and sets the kernel. There is none if the points coincide.
func (s *Interaction) fit(x pde.Points, w Kernel) {
	const room, accuracy = 0.1, 1e-5
	dim, most := len(x), mostCells(len(x), x.Len())
	// A cell holds many points, and yet the bias falls faster than the sampling noise.
	fineness := min(0.4, math.Pow(float64(x.Len()), -1/float64(4+dim)))
	o := survey(x, fineness)
	if s.pairs, s.fitted, s.age, s.collapsed = nil, o, 0, false; o.empty() {
		return
	}
	var reach, spacing, resolving [2]float64
	for k := range dim {
		margin := room * (o.high[k] - o.low[k] + o.width[k])
		o.low[k], o.high[k] = o.low[k]-margin, o.high[k]+margin
		reach[k], spacing[k] = o.high[k]-o.low[k], fineness*o.width[k]
	}
	force := s.probe(w, dim, reach)
	s.resolved = true
	for k := 0; k < dim && s.resolved; k++ {
		resolving[k] = convolve.Kernel(w.values).Spacing(dim, k, reach, max(reach[k]/most, spacing[k]/8), accuracy*force)
		s.resolved = resolving[k] > 0
	}
	if s.resolved {
		s.pairs = convolve.NewPairs(cover(pde.Domain{Dim: dim}, o, resolving, halo, most))
		s.pairs.SetForPoints(w.values)
		return
	}
	s.bins = newHaloed(cover(s.domain, o, spacing, halo, most))
	s.pairs = convolve.NewPairs(s.bins.Lattice)
	s.pairs.SetForDensity(w.values, math.Inf(1))
	s.collapsed = s.collapses(x, w, o.width[0])
}

// collapses reports whether a pole attracts, and the width along the first axis has become small beside both its past and the whole cloud.
func (s *Interaction) collapses(x pde.Points, w Kernel, width float64) bool {
	const shrunk, narrow = 8, 100
	core := []float64{0}
	w.values(core, pde.NewPoints(len(x), 1))
	least, most := extremes(x[0])
	s.widest = max(s.widest, width)
	return math.IsInf(core[0], -1) && shrunk*width < s.widest && narrow*width < most-least
}

// probe notes the kernel's values at differences of all sizes and directions within reach. It returns its typical force over the cloud.
func (s *Interaction) probe(w Kernel, dim int, reach [2]float64) (force float64) {
	const count, ratio = 48, 0.85
	s.probes, s.known = pde.NewPoints(dim, count), make([]float64, count)
	for i := range count {
		for k := range dim {
			s.probes[k][i] = reach[k] * math.Pow(ratio, float64(i)) * math.Cos(float64(dim-1)*(float64(i)*math.Phi-float64(k)*math.Pi/2))
		}
	}
	w.values(s.known, s.probes)
	slopes := pde.NewPoints(dim, count)
	w.Gradient(slopes, s.probes, w.Time)
	for i := range count {
		// The longest differences are rare, and the shortest too.
		share := math.Pow(ratio, float64(i))
		force = max(force, floats.Norm(slopes.At(i), 2)*min(4*share, math.Pow(4*share, -4)))
	}
	return force
}
