package galerkin

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/convolve"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

// sums convolves the densities of one space with a kernel, through a lattice. If the kernel is smooth over the cells, the lattice
// follows it, and takes the masses at the operator's points. Otherwise it follows the cells, and takes the density at its own.
type sums struct {
	*fem.Operator
	domain pde.Domain
	// levels is about the density's share of its peak in each cell, or nil.
	levels   []float64
	accuracy float64
	// changes says that the kernel does from one sum to the next.
	changes bool

	pairs  *convolve.Pairs
	places *convolve.Places
	// sampler, unless nil, takes nodal values to the density at the lattice's centres.
	sampler *solvers.CSR
	density []float64
}

// mostLatticeCells bounds a lattice.
const mostLatticeCells = 1 << 17

var errLattice = &pde.ToleranceError{Limit: "the density has details too fine, beside its whole width, for the even grid on which the interaction is summed"}

// sum makes the pairs hold the convolution of a density, which has the given masses at the points.
func (s *sums) sum(k convolve.Kernel, at reading, masses []float64) error {
	fresh := s.pairs == nil
	if fresh {
		if err := s.lay(k, masses); err != nil {
			return err
		}
	}
	if s.sampler == nil {
		if fresh || s.changes {
			s.pairs.SetForPoints(k)
		}
		s.pairs.SumPoints(s.places, masses)
		return nil
	}
	if fresh || s.changes {
		s.pairs.SetForDensity(k)
	}
	s.sampler.MulVec(s.density, at.nodal)
	s.pairs.SumDensity(s.density)
	return nil
}

// survey returns the box of the cells that hold mass, the spacing along each axis that resolves
// the density in them, and the widest spacing of the operator's points in the bulk.
func (s *sums) survey() (box mesh.Box, fine [2]float64, coarse float64) {
	// A cell of degree p spans p/degreesPerSpacing spacings, and fewer by this root of its level.
	const degreesPerSpacing, root, bulk = 2.4, 8, 1e-3
	m, p := s.Space.Mesh, float64(s.Space.Degree)
	box, fine = mesh.Box{Min: [2]float64{math.Inf(1), math.Inf(1)}, Max: [2]float64{math.Inf(-1), math.Inf(-1)}}, [2]float64{math.Inf(1), math.Inf(1)}
	for c := range m.NumCells() {
		level, unit := 1.0, m.Unit(c)
		if s.levels != nil {
			level = min(1, s.levels[c])
		}
		if level < s.accuracy/1000 {
			continue
		}
		own := boxOf(m, c, identity)
		box.Include(own.Min)
		box.Include(own.Max)
		for k := range m.Dim {
			fine[k] = min(fine[k], degreesPerSpacing/(p*math.Hypot(unit[k], unit[2+k])*math.Pow(level, 1./root)))
		}
		if level > bulk {
			coarse = max(coarse, m.Diameter(c)/(2.5*p))
		}
	}
	return box, fine, coarse
}

// lay chooses the lattice.
func (s *sums) lay(k convolve.Kernel, masses []float64) error {
	m, dim := s.Space.Mesh, s.Space.Mesh.Dim
	live, fine, coarse := s.survey()
	whole := m.Bounds()
	reach, smooth := [2]float64{whole.Max[0] - whole.Min[0], whole.Max[1] - whole.Min[1]}, [2]float64{}
	for axis := range dim {
		// The two runs have lattices of their own, so that their difference shows the error.
		smooth[axis] = k.Spacing(dim, axis, reach, min(fine[axis], coarse), s.accuracy*s.forceOf(k, masses)) * min(1, 4/math.Sqrt(float64(s.Space.Degree+12)))
	}
	forPoints, fits := s.lattice(whole, smooth, false)
	// Where the density jumps at a wall, or the kernel has a kink, the order is low. On the line many nodes cost little.
	if dim == 1 {
		fine[0] = min(fine[0]/2, (live.Max[0]-live.Min[0])/float64(50*s.Space.Degree))
	}
	forDensity, fallback := s.lattice(live, fine, true)
	switch {
	case fits && (slices.Min(smooth[:dim]) >= coarse || !fallback || s.domain.Bounded() && s.domain.Periods() == nil && dim == 2):
		s.pairs = convolve.NewPairs(forPoints)
	case !s.domain.IsBox() && s.domain.Periods() != nil:
		return &pde.ToleranceError{Limit: "on a periodic mesh, only a smooth interaction is summed: use a rectangle"}
	case fallback:
		s.pairs, s.sampler = convolve.NewPairs(forDensity), s.Space.Sampler(forDensity.Centres())
		s.density = make([]float64, s.sampler.Rows)
	default:
		return errLattice
	}
	s.places = s.pairs.Place(s.X)
	return nil
}

// forceOf returns about the largest that the kernel exerts across the width of some masses.
func (s *sums) forceOf(k convolve.Kernel, masses []float64) (force float64) {
	const distances = 8
	for axis, x := range s.X {
		mean, variance := floats.Dot(masses, x)/floats.Sum(masses), 0.0
		for i, mass := range masses {
			variance += mass * (x[i] - mean) * (x[i] - mean)
		}
		d, values := pde.NewPoints(len(s.X), distances), make([]float64, distances)
		floats.LogSpan(d[axis], math.Sqrt(variance)/10, 2*math.Sqrt(variance))
		k(values, d)
		for i := 1; i < distances; i++ {
			force = math.Max(force, math.Abs(values[i]-values[i-1])/(d[axis][i]-d[axis][i-1]))
		}
	}
	return force
}

// lattice returns one over a box with at most the given spacings, and whether it is within the limit. If wrapping, it spans any periodic axis.
func (s *sums) lattice(box mesh.Box, spacing [2]float64, wrapping bool) (l convolve.Lattice, fits bool) {
	l, cells := convolve.Lattice{Dim: s.Space.Mesh.Dim, Cells: [2]int{1, 1}}, 1.0
	for k := range l.Dim {
		if l.Wraps[k] = wrapping && s.domain.Periodic[k]; l.Wraps[k] {
			box.Min[k], box.Max[k] = s.domain.Box().Min[k], s.domain.Box().Max[k]
		}
		count := math.Ceil((box.Max[k] - box.Min[k]) / spacing[k])
		if cells *= count; !(cells <= mostLatticeCells) {
			return l, false
		}
		if l.Cells[k] = max(int(count), 1); l.Wraps[k] {
			l.Cells[k] = convolve.Rounded(l.Cells[k])
		}
		l.Low[k], l.Spacing[k] = box.Min[k], (box.Max[k]-box.Min[k])/float64(l.Cells[k])
	}
	return l, true
}
