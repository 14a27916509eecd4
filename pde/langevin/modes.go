package langevin

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// mode is a local maximum of a log-density.
type mode struct {
	at   []float64
	peak float64
	// widths has the distance along each axis over which the logarithm falls by about ½.
	// spreads has the extent of that level set, which is larger on a slanted ridge.
	widths, spreads []float64
}

// logMass is right to a few units, but for a constant.
func (m mode) logMass() float64 {
	mass, slant := m.peak, 1.0
	for a, width := range m.widths {
		mass, slant = mass+math.Log(width), max(slant, m.spreads[a]/width)
	}
	return mass + math.Log(slant)
}

// holds reports whether the point x lies in the mode's top.
func (m mode) holds(x []float64) bool {
	for a, spread := range m.spreads {
		if math.Abs(x[a]-m.at[a]) > spread {
			return false
		}
	}
	return true
}

// weighty returns the distinct modes that have more than exp(−depth) of the heaviest
// one's mass, heaviest first.
func weighty(modes []mode, depth float64) (kept []mode) {
	modes = slices.DeleteFunc(slices.Clone(modes), func(m mode) bool { return !scalar.Finite(m.logMass()) })
	slices.SortStableFunc(modes, func(a, b mode) int { return cmp.Compare(b.logMass(), a.logMass()) })
	for _, m := range modes {
		same := func(other mode) bool { return m.holds(other.at) && other.holds(m.at) }
		if m.logMass() > modes[0].logMass()-depth && !slices.ContainsFunc(kept, same) {
			kept = append(kept, m)
		}
	}
	return kept
}

// seed returns the middle of the box, as a place to climb from.
func (b box) seed() mode {
	m := mode{at: make([]float64, len(b)), widths: make([]float64, len(b))}
	for a, v := range b {
		m.at[a], m.widths[a] = v.centre(), v.half()
	}
	return m
}

// beaconTops returns the places that the beacons mark, as climbed to from a box.
func (p *Problem) beaconTops(from box) (tops [][]float64) {
	const farthest = 1e12 // a beacon that rises for ever marks no place
	for _, beacon := range p.Beacons {
		if top := p.climb(beacon, from.seed()); floats.Norm(top.at, math.Inf(1)) < farthest {
			tops = append(tops, top.at)
		}
	}
	return tops
}

// startModes returns the start's modes, some of them more than once. Grids are too
// coarse to find them in three and four dimensions.
func (t *terrain) startModes() []mode {
	p, seed := t.problem, t.core.seed()
	modes := []mode{p.climb(p.LogInitial, seed)}
	for _, at := range slices.Concat(t.marks, t.strays(modes[0].at)) {
		modes = append(modes, p.climb(p.LogInitial, mode{at: at, widths: seed.widths}))
	}
	return modes
}

// strays draws points at many scales about a mode of the start. Where the start falls
// toward that mode, another one rules: the highest such points are returned.
func (t *terrain) strays(home []float64) (points [][]float64) {
	const scales, batch, most = 8, 2048, 48
	highest := func(modes []mode) []mode {
		slices.SortStableFunc(modes, func(a, b mode) int { return cmp.Compare(b.peak, a.peak) })
		return modes[:min(most, len(modes))]
	}
	p, dim := t.problem, len(home)
	found := make([][]mode, scales<<(2*dim-2))
	par.For(len(found), 1, func(_, k, _ int) {
		random := rand.New(rand.NewPCG(1, uint64(k)))
		x, nearer := pde.NewPoints(dim, batch), pde.NewPoints(dim, batch)
		for a := range x {
			for i := range batch {
				offset := math.Ldexp(t.core[a].half(), k%scales) * random.NormFloat64()
				x[a][i], nearer[a][i] = home[a]+offset, home[a]+0.999*offset
			}
		}
		there := p.valuesAt(p.LogInitial, nearer)
		for i, log := range p.valuesAt(p.LogInitial, x) {
			if log > there[i] && !math.IsInf(log, 1) {
				found[k] = append(found[k], mode{at: x.At(i), peak: log})
			}
		}
		found[k] = highest(found[k])
	})
	for _, m := range highest(slices.Concat(found...)) {
		points = append(points, m.at)
	}
	return points
}

// climb returns the mode of f that lies uphill of a place, whose widths are the first steps.
func (p *Problem) climb(f pde.Func, from mode) mode {
	const rounds, worthwhile = 8, 0.1
	h := &hiker{mode: mode{at: slices.Clone(from.at)}, f: f, time: p.Time.Start, x: pde.NewPoints(len(from.at), 1), value: []float64{0}}
	for range rounds {
		h.widths = slices.Clone(from.widths)
		h.walk()
		h.measureWidths()
		if gain := h.leap(); !(gain > worthwhile) {
			break
		}
	}
	return h.mode
}

// hiker is a mode in the making.
type hiker struct {
	mode
	f     pde.Func
	time  float64
	x     pde.Points
	value []float64
}

// height returns f at so many widths from the hiker along each axis, and −Inf for NaN.
func (h *hiker) height(steps [maxDim]float64) float64 {
	for a, at := range h.at {
		h.x[a][0] = at + steps[a]*h.widths[a]
	}
	if h.f(h.value, h.x, h.time); math.IsNaN(h.value[0]) {
		return math.Inf(-1)
	}
	return h.value[0]
}

// sides returns the heights one width below and above the hiker along an axis.
func (h *hiker) sides(a int) (below, above float64) {
	var down, up [maxDim]float64
	down[a], up[a] = -1, 1
	return h.height(down), h.height(up)
}

// walk goes uphill one axis at a time, with a step for each that doubles on success
// and halves on failure.
func (h *hiker) walk() {
	const sweeps, shortest = 200, 1e-10
	first := slices.Clone(h.widths)
	h.peak = h.height([maxDim]float64{})
	for step, stuck := 0, 0; step < sweeps*len(h.at) && stuck < len(h.at); step++ {
		a := step % len(h.at)
		if below, above := h.sides(a); max(below, above) > h.peak {
			h.at[a] += math.Copysign(h.widths[a], above-below)
			h.peak, h.widths[a] = max(below, above), 2*h.widths[a]
			stuck = 0
		} else if h.widths[a] > shortest*first[a] {
			h.widths[a], stuck = h.widths[a]/2, 0
		} else {
			stuck++
		}
	}
}

// measureWidths lengthens the steps until f falls by about ½ on both sides.
func (h *hiker) measureWidths() {
	for a := range h.widths {
		for range 100 {
			if below, above := h.sides(a); !(h.peak-max(below, above) < 0.35) {
				break
			}
			h.widths[a] *= math.Sqrt2
		}
	}
	h.spreads = slices.Clone(h.widths)
}

// leap takes a step of Newton's method if that goes uphill, as it does along a slanted
// ridge, on which the walk crawls. It sets the spreads, and returns the height gained.
func (h *hiker) leap() (gain float64) {
	slope, curvature := h.differences()
	var factors mat.Cholesky
	var covariance mat.SymDense
	if !factors.Factorize(curvature) || factors.InverseTo(&covariance) != nil {
		return 0
	}
	var step [maxDim]float64
	mat.NewVecDense(len(h.at), step[:len(h.at)]).MulVec(&covariance, slope)
	if height := h.height(step); height > h.peak {
		for a, width := range h.widths {
			h.at[a] += step[a] * width
		}
		h.peak, gain = height, height-h.peak
	}
	for a := range h.at {
		// Toward the point of the level set that lies farthest along the axis. The
		// differences may make too much of a ridge that is not smooth.
		mat.Col(step[:len(h.at)], a, &covariance)
		floats.Scale(1/math.Sqrt(step[a]), step[:])
		for step[a] > 1 && !(h.peak-h.height(step) < 2) {
			floats.Scale(0.5, step[:])
		}
		h.spreads[a] *= max(1, step[a])
	}
	return gain
}

// differences returns the gradient of f and minus its Hessian, with the widths as units.
func (h *hiker) differences() (slope *mat.VecDense, curvature *mat.SymDense) {
	const least = 1e-9 // the curvature along an axis that f does not read
	slope, curvature = mat.NewVecDense(len(h.at), nil), mat.NewSymDense(len(h.at), nil)
	for a := range h.at {
		below, above := h.sides(a)
		slope.SetVec(a, (above-below)/2)
		curvature.SetSym(a, a, 2*h.peak-below-above+least)
		for b := range a {
			corner := func(alongA, alongB float64) float64 {
				var steps [maxDim]float64
				steps[a], steps[b] = alongA, alongB
				return h.height(steps)
			}
			curvature.SetSym(a, b, (corner(1, -1)+corner(-1, 1)-corner(1, 1)-corner(-1, -1))/4)
		}
	}
	if !scalar.Finite(mat.Sum(curvature)) {
		curvature.Zero()
	}
	return slope, curvature
}
