package particles

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/spatial/r2"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/wall"
)

// kicks draws the noise of a diffusion that is not one constant temperature.
//
// The law depends on σ only through σσᵀ, so σ is taken to be the symmetric root of that. If it is the
// same everywhere, its value in the middle of the step keeps Heun's order. Otherwise the kick is that of
// Platen's explicit scheme of weak order 2 (Kloeden and Platen, Numerical Solution of Stochastic
// Differential Equations, section 15.1), with one pair of supporting points for each axis.
type kicks struct {
	*plan
	rng      *rand.Rand
	variance *probe
	// uniform says that σ is the same everywhere, and steady that it is at all times.
	uniform, steady bool
	// follows says that it depends on a mean.
	follows bool
	// temperature is the mean of D over the particles and the axes, in the latest step. In that step,
	// rough is the relative mean square change of σ along the paths, and aged that with time alone.
	temperature, rough, aged float64
	// middle is the time in the middle of that step.
	middle float64
	// The rest is scratch: σ at the start and at a pair of supporting points, whether it changes much,
	// and the random signs that stand for the Lévy areas.
	here, ahead, behind []symmetric
	sharp               []bool
	areas               []float64
	support, values     pde.Points
}

// newKicks takes the entries of σσᵀ, for at most n particles.
func newKicks(p *plan, variance []pde.Func, n int, rng *rand.Rand) *kicks {
	uses := func(axis int) bool {
		return slices.ContainsFunc(variance, func(f pde.Func) bool { return f.Uses(axis) })
	}
	return &kicks{plan: p, rng: rng, variance: newProbe(p.wrapping(pde.Stack(variance...)), p.dim, entries),
		uniform: !uses(0) && !uses(1), steady: !uses(pde.TimeAxis),
		here: make([]symmetric, n), ahead: make([]symmetric, n), behind: make([]symmetric, n), sharp: make([]bool, n),
		areas: make([]float64, n), support: pde.NewPoints(p.dim, n), values: pde.NewPoints(entries, n)}
}

// follow gives σ the means of a field, if it uses any.
func (k *kicks) follow(variance []pde.Func, f *meanField) *kicks {
	if k.follows = slices.ContainsFunc(variance, func(entry pde.Func) bool { return entry.Means() != nil }); k.follows {
		k.variance.f, k.steady = k.wrapping(f.following(pde.Stack(variance...))), false
	}
	return k
}

// roots sets σ at the points x, and returns the sum of its squares.
func (k *kicks) roots(sigma []symmetric, x pde.Points, t float64) (size float64) {
	v := k.values.Slice(0, x.Len())
	k.variance.f(v, x, t)
	for i := range v[0] {
		sigma[i] = symmetric{v[0][i], v[1][i], v[2][i]}.root()
		size += sigma[i].square()
	}
	return size
}

// hottest returns the highest temperature that the points x would have in any frame.
func (k *kicks) hottest(x pde.Points) (temperature float64) {
	for _, t := range append([]float64{k.start}, k.Times...) {
		temperature = max(temperature, k.roots(k.here, x, t)/float64(2*k.dim*x.Len()))
	}
	return temperature
}

// draw sets the kicks of a step from x, given the drift there and standard normal noise.
func (k *kicks) draw(kick, x, drift, noise pde.Points, t, h float64) {
	k.middle, k.aged = t+h/2, k.ageing(x, t, h)
	if k.uniform {
		k.temperature = k.roots(k.here, x.Slice(0, 1), k.middle) / float64(2*k.dim)
		sigma := k.here[0].scaled(math.Sqrt(h))
		for i := range x.Len() {
			wall.Put(kick, i, sigma.times(wall.At(noise, i)))
		}
		return
	}
	size := k.roots(k.here, x, t)
	k.temperature = size / float64(2*k.dim*x.Len())
	k.rough = ratio(k.platen(kick, x, drift, noise, t, h), size)
	for i, sharp := range k.sharp[:x.Len()] {
		if sharp && k.wall != nil {
			wall.Put(kick, i, k.skim(wall.At(x, i), wall.At(drift, i), wall.At(kick, i), h))
		}
	}
}

// platen sets the kicks from σ at the start, and returns the sum of the squares of its changes.
func (k *kicks) platen(kick, x, drift, noise pde.Points, t, h float64) (changed float64) {
	const much = 0.3
	root, support, share := math.Sqrt(h), k.support.Slice(0, x.Len()), h/float64(k.dim)
	for i := range x.Len() {
		wall.Put(kick, i, r2.Scale(root, k.here[i].times(wall.At(noise, i))))
	}
	clear(k.sharp)
	for i := 0; i < x.Len() && k.dim > 1; i++ {
		k.areas[i] = float64(2*k.rng.IntN(2) - 1)
	}
	for r, axis := range []r2.Vec{{X: 1}, {Y: 1}}[:k.dim] {
		for side, sigma := range [][]symmetric{k.ahead, k.behind} {
			addScaled(support, x, share, drift)
			for i, reach := 0, r2.Scale(root*float64(1-2*side), axis); i < x.Len(); i++ {
				wall.Put(support, i, r2.Add(wall.At(support, i), k.here[i].times(reach)))
			}
			k.wall.Keep(x, support)
			k.roots(sigma, support, t+share)
		}
		for i, here := range k.here[:x.Len()] {
			up, down, w := k.ahead[i].plus(-1, here), k.behind[i].plus(-1, here), wall.At(noise, i)
			double := r2.Add(r2.Scale(noise[r][i], w), r2.Vec{X: -axis.X - k.areas[i]*axis.Y, Y: k.areas[i]*axis.X - axis.Y})
			rise := up.plus(-1, down)
			wall.Put(kick, i, r2.Add(wall.At(kick, i), r2.Scale(root/4, r2.Add(up.plus(1, down).times(w), rise.times(double)))))
			changed += (up.square() + down.square()) / 2
			k.sharp[i] = k.sharp[i] || math.Abs(up.xx)+math.Abs(down.xx) > much*here.xx || math.Abs(up.yy)+math.Abs(down.yy) > much*here.yy
		}
	}
	return changed
}

// ageing returns the relative mean square by which σ changes in a step, at a few of the points x.
func (k *kicks) ageing(x pde.Points, t, h float64) float64 {
	const few = 16
	if k.steady {
		return 0
	}
	x = x.Slice(0, min(few, x.Len()))
	size, changed := k.roots(k.here, x, t+h/2), 0.0
	for _, end := range []float64{t, t + h} {
		k.roots(k.ahead, x, end)
		for i := range x.Len() {
			changed += 2 * k.ahead[i].plus(-1, k.here[i]).square()
		}
	}
	return ratio(changed, size)
}

// ideal returns the step that keeps the bias from the changes of σ below the sampling noise, after a step h.
func (k *kicks) ideal(h, noise float64) float64 {
	return h * math.Sqrt(noise) * min(0.35/k.rough, 0.7/math.Sqrt(k.aged))
}

// conormal returns Dn at a point of a wall. A zero flux reflects along that.
func (k *kicks) conormal(p, normal r2.Vec) r2.Vec {
	return symmetricOf(k.variance.at(p, k.middle)).times(normal)
}

// ratio returns a/b, which is zero if a is.
func ratio(a, b float64) float64 {
	if a == 0 {
		return 0
	}
	return a / b
}
