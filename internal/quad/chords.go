package quad

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// Seam is a function in the plane whose zeros hold jumps or kinks of an integrand.
type Seam = func(out []float64, x [][]float64)

// WithChords returns a spacing that also shows what some seams cut off the square. Where one reaches just across a
// side, its cap or corner could lie between the points. So could the tip of one that turns tangent to the rule's lines.
// met reports whether any seam crosses a side, or all but does.
func (p Spacing) WithChords(seams []Seam) (_ Spacing, met bool) {
	if len(seams) == 0 {
		return p, false
	}
	f := chordFinder{point: p.At, seams: seams}
	f.sizes = f.sample(stretch{u: 0.5, s: 1. / 3}, 0)
	if crossings := f.along(stretch{du: 1}) + f.along(stretch{ds: 1}) + f.along(stretch{u: 1, ds: 1}) + f.along(stretch{s: 1, du: 1}); crossings == 0 && f.chords == nil {
		return p, false
	}
	if f.addTips(); f.chords == nil {
		return p, true
	}
	return Spacing{At: p.At, Most: func(from, to [2]float64) [2]float64 {
		most := [2]float64{math.Inf(1), math.Inf(1)}
		if p.Most != nil {
			most = p.Most(from, to)
		}
		for _, c := range f.chords {
			if max(from[0]-c.middle[0], c.middle[0]-to[0], from[1]-c.middle[1], c.middle[1]-to[1]) < c.half {
				most = [2]float64{min(most[0], c.half/2), min(most[1], c.half/2)}
			}
		}
		return most
	}}, true
}

// stretch is a segment in the square. Places on it run from 0 to chordSteps.
type stretch struct{ u, s, du, ds float64 }

const chordSteps = 16

// shortChord is a stretch of a line, in the plane, that a seam may cut off.
type shortChord struct {
	middle [2]float64
	half   float64
}

type chordFinder struct {
	point func(u, s float64) [2]float64
	seams []Seam
	// sizes holds each seam's value inside the square.
	sizes  [][]float64
	chords []shortChord
}

func (f *chordFinder) at(l stretch, place float64) [2]float64 {
	return f.point(l.u+l.du*place/chordSteps, l.s+l.ds*place/chordSteps)
}

func (f *chordFinder) sample(l stretch, places ...float64) [][]float64 {
	x, values := [][]float64{make([]float64, len(places)), make([]float64, len(places))}, make([][]float64, len(f.seams))
	for i, place := range places {
		p := f.at(l, place)
		x[0][i], x[1][i] = p[0], p[1]
	}
	for k, seam := range f.seams {
		values[k] = make([]float64, len(places))
		seam(values[k], x)
	}
	return values
}

// add keeps a chord, unless it is too short to cut off anything that matters, or long enough to be seen.
func (f *chordFinder) add(l stretch, place, half float64) {
	const least, most = 1e-4, 1.5
	if half > least && half < most {
		from, to := f.at(l, max(0, place-0.5)), f.at(l, min(chordSteps, place+0.5))
		f.chords = append(f.chords, shortChord{f.at(l, place), half * math.Hypot(to[0]-from[0], to[1]-from[1])})
	}
}

// along adds the chords where a parabola through three samples of a function has two zeros close together, and
// where a zero of one function is close to that of another. It returns the number of simple zeros.
func (f *chordFinder) along(l stretch) (zeros int) {
	const onSeam, secantSteps = 1e-3, 4
	places := chordPlaces()
	values := f.sample(l, places...)
	for k, v := range values {
		if floats.Norm(v, math.Inf(1)) < onSeam*math.Abs(f.sizes[k][0]) {
			continue // the side follows this curve
		}
		for i := 1; i <= chordSteps; i++ {
			if place, depth, ok := vertexNear(v, i, 1); ok {
				f.add(l, place, math.Sqrt(math.Abs(depth)))
			}
			if !(v[i-1]*v[i] < 0) {
				continue
			}
			zero, there := places[i], [][]float64(nil)
			for value, n := v[i], 0; n < secantSteps; n++ {
				zero = min(max(zero-value/(v[i]-v[i-1]), places[i-1]), places[i])
				there = f.sample(l, zero)
				value = there[k][0]
			}
			zeros++
			for j, g := range there {
				if j != k {
					f.add(l, zero, math.Abs(g[0])/max(math.Abs(values[j][i]-g[0]), math.Abs(values[j][i-1]-g[0]))/2)
				}
			}
		}
	}
	return zeros
}

func chordPlaces() []float64 { return floats.Span(make([]float64, chordSteps+1), 0, chordSteps) }

// vertexNear returns that of the parabola through the samples about place i, if it is within reach. depth is
// the square of the distance from there to the parabola's zeros, and negative if it has none.
func vertexNear(v []float64, i int, reach float64) (place, depth float64, ok bool) {
	if i+1 >= len(v) {
		return 0, 0, false
	}
	slope, bend := (v[i+1]-v[i-1])/2, (v[i+1]+v[i-1])/2-v[i]
	offset := -slope / (2 * bend)
	return float64(i) + offset, -(v[i] + slope*offset/2) / bend, math.Abs(offset) <= reach
}

// addTips bisects between any two of the rule's lines of which only one has a chord, and marks where that ends.
func (f *chordFinder) addTips() {
	const halvings, tip = 16, 0.02
	places := chordPlaces()
	line := func(height float64) stretch { return stretch{s: height / chordSteps, du: 1} }
	// shallowest may look beyond the line's ends, since a tip may lie just inside one.
	shallowest := func(v []float64) (place, depth float64) {
		depth = math.NaN()
		for i := 1; i < chordSteps; i++ {
			reach := 1.0
			if i == 1 || i == chordSteps-1 {
				reach = chordSteps
			}
			if p, d, ok := vertexNear(v, i, reach); ok && !(math.Abs(d) > math.Abs(depth)) {
				place, depth = p, d
			}
		}
		return place, depth
	}
	before := make([]float64, len(f.seams))
	for i, height := range places {
		height = min(height, chordSteps-tip) // the last line may be a point
		for k, v := range f.sample(line(height), places...) {
			place, depth := shallowest(v)
			if lo, hi := float64(i-1), height; before[k]*depth < 0 {
				for range halvings {
					var middle float64
					if place, middle = shallowest(f.sample(line((lo+hi)/2), places...)[k]); middle*depth > 0 {
						hi = (lo + hi) / 2
					} else {
						lo = (lo + hi) / 2
					}
				}
				if place >= 0 && place <= chordSteps {
					f.add(line(lo), place, tip)
				}
			}
			before[k] = depth
		}
	}
}
