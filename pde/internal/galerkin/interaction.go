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
	levels []float64
	// accuracy is that of the force, and detail a spacing that shows every feature of the kernel.
	accuracy, detail float64
	// changes says that the kernel does from one sum to the next.
	changes bool

	pairs  *convolve.Pairs
	places *convolve.Places
	// sampler, unless nil, takes nodal values to the density at the lattice's centres.
	sampler *solvers.CSR
	density []float64
	// frame is that for which the lattice was laid.
	frame affine
	// logarithm is the multiple of ln|d| that is left to newton, whose latest solution is psi.
	logarithm float64
	newton    *newtonian
	psi       *fem.Function
}

// mostLatticeCells bounds a lattice.
const mostLatticeCells = 1 << 17

var errLattice = &pde.ToleranceError{Limit: "the density has details too fine, beside its whole width, for the even grid on which the interaction is summed"}

// sum sets the convolution of a density, which has the given masses at the points, and its gradient there.
func (s *sums) sum(values []float64, gradient pde.Points, k convolve.Kernel, at reading, masses []float64) (err error) {
	whole, dim := k, len(s.X)
	if s.logarithm = 0; dim == 2 && s.domain.Shape == nil && at.frame == identity {
		s.logarithm = logarithmIn(k)
	}
	if s.logarithm != 0 {
		k = withoutLogarithm(k, s.logarithm)
	} else if at.frame != identity {
		// The lattice lies in the frame.
		k = func(out []float64, d [][]float64) {
			turned := pde.NewPoints(dim, len(out))
			affine{matrix: at.frame.matrix}.apply(turned, d)
			whole(out, turned)
		}
	}
	// A kernel is taken to keep its scales through a slab, as long as the frame does.
	fresh := s.pairs == nil || at.frame != s.frame
	if s.frame = at.frame; fresh {
		if err := s.lay(k, s.accuracy*s.forceOf(k, masses)); err != nil {
			return err
		}
	}
	if s.sumOnLattice(k, fresh || s.changes, at.nodal, masses); s.newton == nil && s.logarithm != 0 {
		if s.newton, err = newNewtonian(s.Operator); err != nil {
			return err
		}
	}
	if s.pairs.Read(values, gradient[:dim], s.places); s.logarithm != 0 {
		s.psi = s.newton.solve(at.Density, masses)
		s.Apply(nil, s.psi.Values, func(first int, value []float64, slopes [][]float64) {
			for k, part := range append(slopes[:dim:dim], value) {
				floats.AddScaled([][]float64{gradient[0], gradient[1], values}[k][first:][:len(part)], s.logarithm, part)
			}
		})
	} else if at.frame != identity {
		affine{matrix: transposed(at.frame.inverse().matrix)}.apply(gradient[:dim], gradient[:dim])
	}
	return nil
}

func (s *sums) sumOnLattice(k convolve.Kernel, changed bool, nodal, masses []float64) {
	if s.sampler == nil {
		if changed {
			s.pairs.SetForPoints(k)
		}
		s.pairs.SumPoints(s.places, masses)
		return
	}
	if changed {
		s.pairs.SetForDensity(k, s.detail/4)
	}
	s.sampler.MulVec(s.density, nodal)
	s.pairs.SumDensity(s.density)
}

// at sets the latest sum and its gradient at any points of a mesh that stands still.
func (s *sums) at(values []float64, gradient, x pde.Points) {
	if s.pairs.Read(values, gradient, s.pairs.Place(x)); s.logarithm == 0 {
		return
	}
	psi := pde.NewPoints(3, len(values))
	s.psi.Evaluate(psi[2], psi[:2], x)
	for k, sum := range [][]float64{gradient[0], gradient[1], values} {
		floats.AddScaled(sum, s.logarithm, psi[k])
	}
}

// survey returns the box of the cells that hold mass, the spacing along each axis that resolves
// the density in them, and the least that a kernel may need for the operator's points to resolve it.
func (s *sums) survey() (box mesh.Box, fine [2]float64, coarse float64) {
	// A cell of degree p spans p/degreesPerSpacing spacings, and fewer by this root of its level.
	// Its rule integrates a kernel that needs spacingsPerDegree·p of them.
	const degreesPerSpacing, root, spacingsPerDegree = 2.4, 8, 3
	m, p := s.Space.Mesh, float64(s.Space.Degree)
	box, fine = mesh.Box{Min: [2]float64{math.Inf(1), math.Inf(1)}, Max: [2]float64{math.Inf(-1), math.Inf(-1)}}, [2]float64{math.Inf(1), math.Inf(1)}
	for c := range m.NumCells() {
		level, unit := 1.0, m.Unit(c)
		if s.levels != nil {
			level = min(1, s.levels[c])
		}
		if level < s.accuracy/300 {
			continue
		}
		own := boxOf(m, c, identity)
		box.Include(own.Min)
		box.Include(own.Max)
		for k := range m.Dim {
			fine[k] = min(fine[k], degreesPerSpacing/(p*math.Hypot(unit[k], unit[2+k])*math.Pow(level, 1./root)))
		}
		coarse = max(coarse, m.Diameter(c)*math.Pow(level, 1./root)/(spacingsPerDegree*p))
	}
	return box, fine, coarse
}

// lay chooses the lattice, given the error that the force may have.
func (s *sums) lay(k convolve.Kernel, allowed float64) error {
	dim := s.Space.Mesh.Dim
	live, fine, coarse := s.survey()
	reach, smooth := [2]float64{live.Max[0] - live.Min[0], live.Max[1] - live.Min[1]}, [2]float64{}
	for axis := range dim {
		// The two runs have lattices of their own, so that their difference shows the error.
		smooth[axis] = k.Spacing(dim, axis, reach, min(fine[axis], coarse), allowed) * min(1, 4/math.Sqrt(float64(s.Space.Degree+12)))
		smooth[axis] = min(smooth[axis], s.detail/math.Hypot(s.frame.matrix[axis], s.frame.matrix[2+axis]))
	}
	forPoints, fits := s.lattice(live, smooth, false)
	// Where the density jumps at a wall, or the kernel has a kink, the order is low. On the line many nodes cost little.
	if dim == 1 {
		fine[0] = min(fine[0]/2, (live.Max[0]-live.Min[0])/float64(50*s.Space.Degree))
	}
	forDensity, fallback := s.lattice(live, fine, true)
	switch {
	case fits && (slices.Min(smooth[:dim]) >= coarse || !fallback || s.domain.Bounded() && s.domain.Periods() == nil && dim == 2):
		s.pairs, s.sampler = convolve.NewPairs(forPoints), nil
	case s.sampler != nil:
		return nil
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
		force = max(force, math.Abs(s.logarithm)/math.Sqrt(variance))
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
