package langevin

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// patchPoints is the number of Gauss points along a side of a patch.
const patchPoints = 8

// patches integrates an observable of two coordinates that has jumps or kinks. On each
// rectangular patch their density is all but a polynomial, so its integral against the
// observable is a weighted sum of its values at the Gauss points. The weights take
// adaptive quadrature, but then serve every grid and, as a rule, every frame.
type patches struct {
	*grid
	// axes are the two coordinates, and observable takes only those.
	axes       [2]int
	observable pde.Func
	sides      [2][]float64
	tolerance  float64
	// doubt is the relative error of taking a density for a polynomial.
	doubt float64
	// dual[a][i] is the share of the moment of Legendre's Pₐ in the weight of point i.
	dual [patchPoints][patchPoints]float64

	mutex sync.Mutex
	known map[float64][]float64 // the weights, by time
}

// newPatches returns the patches for an observable, or nil if it reads more than two coordinates.
func (d *design) newPatches(observable pde.Func) *patches {
	// A patch is a cell of the coarsest grid, or a part of one.
	const coarsestDoubt = 1e-7
	p := &patches{tolerance: d.problem.Target() / 10, doubt: coarsestDoubt, known: map[float64][]float64{}}
	read := d.axesRead(observable)
	if len(read) > 2 {
		return nil
	}
	for a := 0; len(read) < 2; a++ {
		if !slices.Contains(read, a) {
			read = append(read, a)
		}
	}
	p.axes = [2]int{slices.Min(read), slices.Max(read)}
	p.observable = func(out []float64, x pde.Points, t float64) {
		all := slices.Repeat(x[:1], len(d.axes))
		all[p.axes[1]] = x[1]
		observable(out, all, t)
	}
	split := 1
	for ; p.doubt > p.tolerance; split *= 2 {
		p.doubt /= 1 << patchPoints
	}
	points, weights := make([]float64, patchPoints), make([]float64, patchPoints)
	quad.Legendre{}.FixedLocations(points, weights, -1, 1)
	slices.Sort(points) // the weights are symmetric
	for a, values := range legendre(points) {
		for i, value := range values {
			p.dual[a][i] = (float64(a) + 0.5) * weights[i] * value
		}
	}
	var lines [2]line
	for a := range lines {
		axis := &d.axes[p.axes[a]]
		p.sides[a] = slices.Sorted(slices.Values(append(axis.ends(), axis.graded(coarsest*split).nodes...)))
		for k, hi := range p.sides[a][1:] {
			side := interval{p.sides[a][k], hi}
			for i, point := range points {
				lines[a].nodes = append(lines[a].nodes, side.centre()+point*side.half())
				lines[a].widths = append(lines[a].widths, weights[i]*side.half())
			}
		}
	}
	p.grid = fullGrid(lines[:])
	return p
}

// legendre returns the first Legendre polynomials at the points u.
func legendre(u []float64) (values [patchPoints][]float64) {
	all := pde.NewPoints(patchPoints, len(u))
	copy(values[:], all)
	floats.AddConst(1, values[0])
	copy(values[1], u)
	for n := 2; n < patchPoints; n++ {
		simd.OpMul.Apply(values[n], u, values[n-1], nil)
		floats.Scale(2-1/float64(n), values[n])
		floats.AddScaled(values[n], 1/float64(n)-1, values[n-2])
	}
	return values
}

// axesRead returns the coordinates that f reads: those that it notices to be NaN.
func (d *design) axesRead(f pde.Func) (axes []int) {
	g, t := fullGrid(d.linesAt(2)), d.problem.Time.End
	for a := range d.axes {
		spoiled := func(out []float64, x pde.Points, t float64) {
			x = slices.Clone(x)
			x[a] = slices.Repeat([]float64{math.NaN()}, len(out))
			f(out, x, t)
		}
		if !floats.Same(g.tabulate(f, t), g.tabulate(spoiled, t)) {
			axes = append(axes, a)
		}
	}
	return axes
}

// mean returns the observable's mean at time t under masses on the grid g, or NaN
// if the integration is interrupted.
func (p *patches) mean(ctx context.Context, g *grid, masses []float64, t float64) float64 {
	weights := p.weights(ctx, t)
	if weights == nil {
		return math.NaN()
	}
	pair, density := g.pairDensity(masses, p.axes)
	return floats.Dot(weights, newField(pair, density, p.tolerance, 0).on(p.grid))
}

func (p *patches) weights(ctx context.Context, t float64) []float64 {
	key := t
	if timeless(p.grid, p.observable, t) {
		key = math.Inf(1)
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.known[key] == nil {
		weights, columns := make([]float64, p.size), len(p.sides[1])-1
		if par.Each((len(p.sides[0])-1)*columns, func(at int) error { return p.weigh(ctx, weights, at/columns, at%columns, t) }) == nil {
			p.known[key] = weights
		}
	}
	return p.known[key]
}

// weigh sets the weights of one patch, from the Legendre moments of the observable on it.
func (p *patches) weigh(ctx context.Context, weights []float64, row, column int, t float64) error {
	xs, ys := p.sides[0][row:row+2], p.sides[1][column:column+2]
	moments, err := fem.Integrate(ctx, mesh.NewGrid(xs, ys), patchPoints*patchPoints, p.tolerance, func(out, x [][]float64) {
		var bases [2][patchPoints][]float64
		for a, side := range []interval{{xs[0], xs[1]}, {ys[0], ys[1]}} {
			simd.OpSub.Apply(out[0], x[a], []float64{side.centre()}, nil)
			floats.Scale(1/side.half(), out[0])
			bases[a] = legendre(out[0])
		}
		p.observable(out[0], x, t)
		for _, values := range bases[0] {
			floats.Mul(values, out[0])
		}
		for ab := range out {
			simd.OpMul.Apply(out[ab], bases[0][ab/patchPoints], bases[1][ab%patchPoints], nil)
		}
	})
	for ab, moment := range moments {
		for i, first := range p.dual[ab/patchPoints] {
			at := (row*patchPoints+i)*p.factors[1].size() + column*patchPoints
			floats.AddScaled(weights[at:at+patchPoints], moment.Value*first, p.dual[ab%patchPoints][:])
		}
	}
	return err
}
