package flow

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// scanner looks for details in a box.
type scanner struct {
	dim int
	box mesh.Box
	// finest is the least length of a detail, and faintest its least relative height.
	finest, faintest float64
	// round chooses the points from which the search starts.
	round int
}

// landmarks returns functions whose maxima are the places where details could be:
// the top of a bump, the middle of what one seam encloses, of the strip between two,
// and of the box that four bound. Seams that belong together follow each other.
func landmarks(bumps, seams []pde.Func) []pde.Func {
	marks := slices.Clone(bumps)
	combine := func(group []pde.Func, first float64, with func(sofar, value float64) float64) {
		marks = append(marks, func(out []float64, x pde.Points, t float64) {
			values := make([]float64, len(out))
			for i := range out {
				out[i] = first
			}
			for _, f := range group {
				f(values, x, t)
				for i, value := range values {
					out[i] = with(out[i], value)
				}
			}
		})
	}
	for i := range seams {
		for _, count := range []int{1, 2} {
			for _, sign := range []float64{1, -1} {
				if i+count <= len(seams) {
					combine(seams[i:i+count], sign, func(product, value float64) float64 { return product * value })
				}
			}
		}
		if i+4 <= len(seams) {
			combine(seams[i:i+4], 0, func(sum, value float64) float64 { return sum - value*value })
		}
	}
	return marks
}

// details returns those of the functions at the maxima of the landmarks.
func (c scanner) details(landmarks, functions []pde.Func, t float64) (found []detail) {
	var places [][]float64
	for _, landmark := range landmarks {
		places = c.addMaxima(places, landmark, t)
	}
	if len(places) == 0 {
		return nil
	}
	var scales []float64
	for scale := c.finest; scale < c.size()/4; scale *= math.Sqrt2 {
		scales = append(scales, scale)
	}
	// From each place, each way along each axis, on each scale: four even points.
	rays, points := 2*c.dim, 4*len(scales)
	x := pde.NewPoints(c.dim, len(places)*rays*points)
	for i := range x.Len() {
		ray := i / points % rays
		for k := range x {
			x[k][i] = places[i/points/rays][k]
		}
		x[ray/2][i] += float64((1-ray%2*2)*(1+i%4)) * scales[i%points/4]
	}
	values := make([]float64, x.Len())
	for number, f := range functions {
		evaluate(values, f, x, t)
		height := 0.0
		for i, value := range values {
			if scalar.Finite(value) && scales[i%points/4] < c.size()/64 {
				height = max(height, math.Abs(value))
			}
		}
		for line := range len(places) * c.dim {
			ahead := hiddenScale(values[2*line*points:][:points], c.faintest*height)
			behind := hiddenScale(values[(2*line+1)*points:][:points], c.faintest*height)
			// A change on one side alone is the edge of something broad.
			if k := max(ahead, behind); min(ahead, behind) >= max(0, k-5) {
				found = append(found, detail{places[line/c.dim], line % c.dim, scales[k], number})
			}
		}
	}
	return found
}

// hiddenScale takes four even samples on each scale, and returns the first scale on
// which their third difference peaks, or −1. That of a smooth function grows with the
// scale, and that of a singularity at the origin of the samples has no peak either.
func hiddenScale(samples []float64, least float64) int {
	at := func(k int) float64 { return thirdDifference(samples[4*k:]) }
	for k := 1; 4*(k+5) < len(samples); k++ {
		if d := at(k); d > least && d > at(k-1) && d >= at(k+1) && d > 2*max(at(k+4), at(k+5)) {
			return k
		}
	}
	return -1
}

func thirdDifference(u []float64) float64 { return math.Abs(u[3] - u[0] - 3*(u[2]-u[1])) }

// size returns the box's longest side.
func (c scanner) size() float64 { return max(c.box.Max[0]-c.box.Min[0], c.box.Max[1]-c.box.Min[1]) }

// seeds returns points that are spread over the box.
func (c scanner) seeds(count int) pde.Points {
	x := pde.NewPoints(c.dim, count)
	for i := range count {
		shares := [2]float64{(float64(i) + golden(c.round)) / float64(count), golden(i + c.round*count)}
		for k := range x {
			x[k][i] = c.box.Min[k] + shares[k]*(c.box.Max[k]-c.box.Min[k])
		}
	}
	return x
}

// climber is a point on its way up a function, by compass search.
type climber struct {
	at           []float64
	height, step float64
	// moved is false for as long as the function seems constant.
	moved bool
}

// addMaxima appends the local maxima of f within the box that are not yet listed.
func (c scanner) addMaxima(places [][]float64, f pde.Func, t float64) [][]float64 {
	const mostMoves = 200
	seeds := c.seeds(16 * c.dim)
	heights, climbers := make([]float64, seeds.Len()), make([]climber, seeds.Len())
	f(heights, seeds, t)
	for i, height := range heights {
		climbers[i] = climber{at: seeds.At(i), height: height, step: c.size() / 64}
	}
	for move := 0; move < mostMoves && len(climbers) > 0; move++ {
		c.move(climbers, f, t)
		climbers = slices.DeleteFunc(climbers, func(p climber) bool {
			arrived, near := p.step < c.finest/1e3, func(place []float64) bool { return floats.Distance(place, p.at, 1) < 100*c.finest }
			if arrived && p.moved && !slices.ContainsFunc(places, near) {
				places = append(places, p.at)
			}
			return arrived || !c.holds(p.at) || !p.moved && p.step < c.size()/1e4
		})
	}
	return places
}

// move takes each climber a step along an axis if that is uphill, and otherwise
// shortens its step.
func (c scanner) move(climbers []climber, f pde.Func, t float64) {
	ways := 2 * c.dim
	x, heights := pde.NewPoints(c.dim, ways*len(climbers)), make([]float64, ways*len(climbers))
	for i := range heights {
		p := climbers[i/ways]
		for k := range x {
			x[k][i] = p.at[k]
		}
		x[i%ways/2][i] += float64(1-i%2*2) * p.step
	}
	f(heights, x, t)
	for i := range climbers {
		p, factor := &climbers[i], 0.25
		for j := i * ways; j < (i+1)*ways; j++ {
			if heights[j] > p.height {
				p.height, p.moved, factor = heights[j], true, 1.3
				for k := range x {
					p.at[k] = x[k][j]
				}
			}
		}
		p.step *= factor
	}
}

func (c scanner) holds(point []float64) bool {
	for k, x := range point {
		if x < c.box.Min[k] || x > c.box.Max[k] {
			return false
		}
	}
	return true
}

// golden returns term i of a sequence in (0, 1) that falls in line with no grid.
func golden(i int) float64 {
	_, share := math.Modf(float64(i+1) * math.Phi)
	return share
}
