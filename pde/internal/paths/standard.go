package paths

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Standard is what cells must meet.
type Standard struct {
	// Accuracy is about the error allowed in a step, and in the integrals over the cells.
	Accuracy float64
	// Pointwise asks for that of the density at a point too, which in the plane costs more.
	Pointwise bool
	// Longest, if set, returns the longest cell along each axis that shows the functions' features in a box.
	Longest func(mesh.Box) [2]float64
}

// slack is how much larger the error of a cell's polynomials may be in the plane than that of its integrals.
const slack = 10

// field is a potential at a cloud's points, and its gradient in units of the typical force. Either may be nil.
type field struct {
	potential []float64
	gradient  pde.Points
}

// worstAxis returns that across which cell k should be halved, or −1. The cell must resolve itself and any
// field, and be no longer than reach. A light cell matters less.
func (s Standard) worstAxis(c *Cloud, k int, f field, reach float64) int {
	r, masses := c.cell(), c.in(c.Mass, k)
	mass, allowed, worst, most := floats.Sum(masses), s.Accuracy, -1, 1.0
	if r.dim == 2 && !s.Pointwise {
		allowed *= slack
	}
	if s.Longest != nil {
		longest := s.Longest(c.bounds(k*r.size, (k+1)*r.size))
		reach = min(reach, slices.Min(longest[:r.dim]))
	}
	var weights [PerSquare]float64
	floats.DivTo(weights[:r.size], masses, r.volumes)
	for axis := range r.dim {
		var misfit, length, roughest, force float64
		for j := range r.size / r.n {
			var share, off, long float64
			for i := range r.n {
				share += masses[r.place(axis, j, i)]
			}
			for _, coordinate := range c.X {
				tail, change := r.tail(c.in(coordinate, k), axis, j)
				roundOff := 1e-13 * math.Abs(coordinate[k*r.size])
				off, long = off+max(0, tail-roundOff), math.Sqrt(long*long+(change+roundOff)*(change+roundOff))
			}
			log, _ := r.tail(c.in(c.Log, k), axis, j)
			weight, _ := r.tail(weights[:], axis, j)
			own := log + off/long + weight*r.volumes[r.place(axis, j, 0)]/r.weights[0]/(share+1e-300)
			if roughest = max(roughest, own); f.potential != nil {
				tail, change := r.tail(c.in(f.potential, k), axis, j)
				own += tail / max(1, change)
			}
			for _, slope := range f.gradient {
				// Gauss's rule errs by about the square of the polynomial's relative error.
				tail, change := r.tail(c.in(slope, k), axis, j)
				force += share * tail * min(1, 3*tail/(change+1e-300))
			}
			misfit, length = misfit+share*min(1, own*own), max(length, long)
		}
		excess := max(math.Sqrt(misfit)/allowed, 2*force/s.Accuracy)
		if r.dim == 1 {
			// Even a light cell keeps its points in order. That bound falls with
			// the accuracy too, or two runs could share their cells and so their error.
			excess = max(excess, roughest/(0.3*math.Cbrt(s.Accuracy)))
		}
		if mass > s.Accuracy/[2]float64{10, 1}[r.dim-1] {
			excess = max(excess, length/reach)
		}
		if !(excess <= most) {
			worst, most = axis, excess
		}
	}
	return worst
}

func (s Standard) worstAxes(c *Cloud, f field, reach float64) []int {
	axes := make([]int, c.Cells())
	par.For(len(axes), 32, func(_, lo, hi int) {
		for k := lo; k < hi; k++ {
			axes[k] = s.worstAxis(c, k, f, reach)
		}
	})
	return axes
}

// refined returns c with each cell halved that falls short. It is c itself if there is none.
func (s Standard) refined(c *Cloud, f field, reach float64) *Cloud {
	axes := s.worstAxes(c, f, reach)
	if slices.Max(axes) < 0 {
		return c
	}
	fine := &Cloud{X: make(pde.Points, len(c.X)), median: c.median}
	for k, axis := range axes {
		if axis < 0 {
			fine.add(c, k)
		} else {
			fine.addHalves(c, k, axis)
		}
	}
	return fine
}

// coarsened returns c with each two halves joined whose whole is well within the standard. It is c itself if there are none.
func (s Standard) coarsened(c *Cloud, fieldAt func(*Cloud) field, reach float64) *Cloud {
	const margin = 4
	wholes, firsts := &Cloud{X: make(pde.Points, len(c.X))}, []int{}
	for k := 0; k+1 < c.Cells(); k++ {
		if wholes.addWhole(c, k) {
			firsts = append(firsts, k)
		}
	}
	if len(firsts) == 0 {
		return c
	}
	s.Accuracy /= margin
	coarse, next := &Cloud{X: make(pde.Points, len(c.X)), median: c.median}, 0
	for j, axis := range s.worstAxes(wholes, fieldAt(wholes), reach/2) {
		if axis < 0 && firsts[j] >= next {
			for ; next < firsts[j]; next++ {
				coarse.add(c, next)
			}
			coarse.add(wholes, j)
			next += 2
		}
	}
	if next == 0 {
		return c
	}
	for ; next < c.Cells(); next++ {
		coarse.add(c, next)
	}
	return coarse
}
