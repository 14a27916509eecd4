// Package law draws from, and integrates against, a density in one to four
// dimensions that can be evaluated anywhere.
//
// A mesh gives only an envelope, which is constant on each cell. The density
// itself then accepts, or weighs, the points that the envelope proposes, so the
// result is as accurate as the density and not merely as the mesh.
package law

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/coulomb"
	"github.com/fempde/fempde/validation/internal/random"
)

const (
	// MaxDim is the most coordinates that a point has.
	MaxDim = 4
	grain  = 4096
)

var errNoMass = errors.New("the density has no mass on its mesh")

// Law is a probability measure: a density, and perhaps charges that no density
// describes. It is safe for concurrent use.
type Law struct {
	Dim int

	density  func(ctx context.Context, x pde.Points) ([]float64, error)
	envelope envelope
	charges  []coulomb.Charge
	// charged holds the running sum of the charges' masses, from zero.
	charged []float64
	// solid says that the law is that of a gas in three dimensions, seen on its section.
	solid bool
}

// Survival returns the mass of frame k of a solution, which is below one only if there are exits.
func Survival(solution pde.Solution, k int) float64 {
	if q, ok := solution.Report().Frames[k].Find("survival"); ok {
		return q.Value
	}
	return 1
}

// OfFrame returns the law of frame k of a solution with the given fields. With exits it is the survivors'.
func OfFrame(solution pde.Solution, fields *pde.Fields, k int) (*Law, error) {
	l, survival := &Law{Dim: fields.Dim, charged: []float64{0}}, Survival(solution, k)
	gas, isGas := solution.(*coulomb.Solution)
	l.solid = isGas && gas.Solid()
	l.density = func(ctx context.Context, x pde.Points) ([]float64, error) {
		const atOnce = 1 << 18 // the other fields come too, and take many times the room
		density := make([]float64, 0, x.Len())
		for lo := 0; lo < x.Len(); lo += atOnce {
			values, err := pde.Density(ctx, solution, x.Slice(lo, min(lo+atOnce, x.Len())), fields.Times[k])
			if err != nil {
				return nil, err
			}
			density = append(density, values.Field("density")...)
		}
		floats.Scale(1/survival, density)
		for i := 0; l.solid && i < len(density); i++ {
			density[i] *= 2 * math.Pi * x[1][i]
		}
		return density, nil
	}
	density := slices.Clone(fields.Field(k, "density"))
	for v := 0; l.solid && v < len(density); v++ {
		density[v] *= 2 * math.Pi * fields.Points[2*v+1]
	}
	if floats.Scale(1/survival, density); fields.Dim <= 2 {
		l.envelope = newSimplices(fields.Dim, fields.Points, fields.Cells, density)
	} else {
		l.envelope = boxesOfNodes(fields.Dim, fields.Points, density)
	}
	if isGas {
		l.charges = gas.Singular()
		for i, charge := range l.charges {
			l.charged = append(l.charged, l.charged[i]+max(0, charge.Mass))
		}
	}
	if !(l.envelope.mass()+l.singularMass() > 0) {
		return nil, errNoMass
	}
	return l, nil
}

// Density returns the density at x, which is zero wherever it is not known.
func (l *Law) Density(ctx context.Context, x pde.Points) ([]float64, error) {
	if x.Len() == 0 {
		return nil, nil
	}
	density, err := l.density(ctx, x)
	for i, rho := range density {
		if !(rho > 0) || math.IsInf(rho, 1) {
			density[i] = 0
		}
	}
	if err == nil {
		err = ctx.Err()
	}
	return density, err
}

func (l *Law) singularMass() float64 {
	mass := l.charged[len(l.charges)]
	if mass > 0 && !(l.envelope.mass() > 1e-12) {
		return 1
	}
	return min(mass, 1)
}

// placeCharge puts point i of x at the share u of all the singular charge.
func (l *Law) placeCharge(x pde.Points, i int, u float64) {
	c, along := invert(l.charged, u)
	if a, b := l.charges[c].A[1], l.charges[c].B[1]; l.solid && along > 0 && a+b > 0 {
		along *= (a + b) / (a + math.Sqrt(a*a+along*(b*b-a*a))) // a band has more area where it is wider
	}
	for k := range x {
		x[k][i] = l.charges[c].A[k] + along*(l.charges[c].B[k]-l.charges[c].A[k])
	}
}

// invert returns the interval of a running sum that holds the share u of its whole
// rise, and the place within that interval as a share.
func invert(sums []float64, u float64) (index int, within float64) {
	last := len(sums) - 1
	target := min(sums[0]+u*(sums[last]-sums[0]), math.Nextafter(sums[last], math.Inf(-1)))
	index = min(sort.Search(last, func(i int) bool { return sums[i+1] > target }), last-1)
	if rise := sums[index+1] - sums[index]; rise > 0 {
		return index, (target - sums[index]) / rise
	}
	return index, u
}

// propose returns the images of n points of the unit cube under the envelope, with
// the density at each and its ratio to the envelope. cube is asked for the points of
// each chunk in order.
func (l *Law) propose(ctx context.Context, n int, cube func(i int, u []float64)) (x pde.Points, density, ratio []float64, err error) {
	x, ratio = pde.NewPoints(l.Dim, n), make([]float64, n)
	par.For(n, grain, func(_, lo, hi int) {
		u := make([]float64, l.Dim)
		for i := lo; i < hi; i++ {
			cube(i, u)
			ratio[i] = l.envelope.place(u)
			for k := range x {
				x[k][i] = u[k]
			}
		}
	})
	if density, err = l.Density(ctx, x); err != nil {
		return nil, nil, nil, err
	}
	for i, height := range ratio {
		if height > 0 {
			ratio[i] = density[i] / height
		}
	}
	return x, density, ratio, nil
}

// Draw returns n independent draws.
func (l *Law) Draw(ctx context.Context, n int, rng *rand.Rand) (pde.Points, error) {
	singular := 0
	for i := 0; i < n && l.singularMass() > 0; i++ {
		if rng.Float64() < l.singularMass() {
			singular++
		}
	}
	x, err := l.drawDensity(ctx, n-singular, rng)
	if err != nil {
		return nil, err
	}
	for i := n - singular; i < n; i++ {
		j := rng.IntN(i + 1) // shuffle each singular draw in among the others
		for k := range x {
			x[k] = append(x[k], 0)
			x[k][i] = x[k][j]
		}
		l.placeCharge(x, j, rng.Float64())
	}
	return x, nil
}

// drawDensity draws by rejection. The envelope bounds the density only at the
// nodes, so it is raised, and the work begun again, if the mass that it cuts off is
// over a hundredth of the sampling noise.
func (l *Law) drawDensity(ctx context.Context, n int, rng *rand.Rand) (pde.Points, error) {
	const leastBatch, mostBatch, highestBound = 2048, 1 << 20, 64
	x, bound := make(pde.Points, l.Dim), 1.02
	var tried, total, cut float64
	for x.Len() < n {
		rate := (float64(x.Len()) + 1) / (tried + 1.5)
		size := int(min(max(1.05*float64(n-x.Len())/rate, leastBatch), mostBatch))
		streams := random.Forks(rng, par.Chunks(size, grain))
		proposed, _, ratio, err := l.propose(ctx, size, func(i int, u []float64) {
			for k := range u {
				u[k] = streams[i/grain].Float64()
			}
		})
		if err != nil {
			return nil, err
		}
		for i, r := range ratio {
			total, cut = total+r, cut+max(0, r-bound)
			if bound*rng.Float64() < r && x.Len() < n {
				for k := range x {
					x[k] = append(x[k], proposed[k][i])
				}
			}
		}
		if tried += float64(size); tried > mostBatch && total < 1e-6*tried {
			return nil, errNoMass
		}
		if cut > total*0.01/math.Sqrt(float64(max(n, 10_000))) && bound < highestBound {
			x, bound, tried, total, cut = make(pde.Points, l.Dim), 1.5*bound, 0, 0, 0
		}
	}
	return x, nil
}

// Rule is a quadrature rule for a law.
type Rule struct {
	X pde.Points
	// Weights sum to one.
	Weights []float64
	// Density is zero at the points that stand for singular charge.
	Density []float64
	// Mass is the integral of the law, before the weights were scaled.
	Mass float64
}

// Rule returns a rule of about size points: a randomly shifted lattice, carried to
// the envelope and weighed by the density. Its error falls nearly as 1/size, and
// two rules differ by about that error.
func (l *Law) Rule(ctx context.Context, size int, rng *rand.Rand) (*Rule, error) {
	steps := [MaxDim]float64{1 / float64(size), math.Phi - 1, math.Sqrt2 - 1, math.Sqrt(3) - 1}
	shifts := [MaxDim]float64{rng.Float64() / float64(size), rng.Float64(), rng.Float64(), rng.Float64()}
	r := &Rule{X: make(pde.Points, l.Dim)}
	if l.singularMass() < 1 {
		var err error
		r.X, r.Density, r.Weights, err = l.propose(ctx, size, func(i int, u []float64) {
			for k := range u {
				u[k] = shifts[k] + float64(i)*steps[k]
				u[k] -= math.Floor(u[k])
			}
		})
		if err != nil {
			return nil, err
		}
		floats.Scale(l.envelope.mass()/float64(size), r.Weights)
	}
	count := int(math.Ceil(l.singularMass() * float64(size)))
	for i, shift := 0, rng.Float64(); i < count; i++ {
		for k := range r.X {
			r.X[k] = append(r.X[k], 0)
		}
		l.placeCharge(r.X, r.X.Len()-1, (float64(i)+shift)/float64(count))
		r.Weights, r.Density = append(r.Weights, l.singularMass()/float64(count)), append(r.Density, 0)
	}
	if r.Mass = floats.Sum(r.Weights); !(r.Mass > 0) {
		return nil, errNoMass
	}
	floats.Scale(1/r.Mass, r.Weights)
	return r, nil
}

// Thin returns the numbers of n points of the rule that stand for it with equal
// weights. A point may come more than once.
func (r *Rule) Thin(n int, rng *rand.Rand) []int {
	picked := make([]int, 0, n)
	next, sum := rng.Float64(), 0.0
	for i, w := range r.Weights {
		// One pick in each n-th of the mass, at random: even picks would resonate with the lattice.
		for sum += w * float64(n); next < sum && len(picked) < n; {
			picked = append(picked, i)
			next = float64(len(picked)) + rng.Float64()
		}
	}
	for len(picked) < n { // round-off has lost the last
		picked = append(picked, picked[len(picked)-1])
	}
	return picked
}
