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
	"github.com/fempde/fempde/internal/scalar"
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
	problem *Problem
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
	p := &patches{problem: d.problem, tolerance: d.problem.Target() / 10, doubt: coarsestDoubt, known: map[float64][]float64{}}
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
		p.sides[a] = axis.patchSides(split, p.tolerance, d.straightKinks(observable, p.axes[a]))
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

// straightKinks returns the places along an axis at which f has a kink or a jump on
// several lines through the mass, as one that lies square to the axis has.
func (d *design) straightKinks(f pde.Func, a int) (straight []float64) {
	const samples, lines = 1024, 12
	axis, xs := &d.axes[a], d.axes[a].unbroken(samples).nodes
	var kinks []float64
	for i := range lines {
		kinks = append(kinks, section{f, d.witnesses.At(i * d.witnesses.Len() / lines), a, d.problem.Time.End}.kinks(xs)...)
	}
	slices.Sort(kinks)
	same := func(x, y float64) bool { return math.Abs(x-y)*axis.density(x) < 1e-6 }
	for i := 1; i < len(kinks); i++ {
		if same(kinks[i-1], kinks[i]) {
			straight = append(straight, kinks[i])
		}
	}
	return slices.CompactFunc(straight, same)
}

// patchSides returns the ends of the patches along an axis: the kinks, the nodes of the
// coarsest grid, split further, and ever nearer to each cusp until the rest does not matter.
func (a *axis) patchSides(split int, tolerance float64, kinks []float64) []float64 {
	const ratio = 3
	sides := slices.Concat(a.ends(), kinks, a.graded(coarsest*split).nodes)
	for _, cusp := range a.cusps {
		cell := 1 / a.density(cusp)
		// A density of 1/√d has a mass of about √d within a distance d.
		for share := 1.0 / ratio; share > max(tolerance*tolerance, 1e-13*math.Abs(cusp)/cell); share /= ratio {
			sides = append(sides, max(a.lo, cusp-share*cell), min(a.hi, cusp+share*cell))
		}
	}
	slices.Sort(sides)
	return slices.Compact(sides)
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
	return floats.Dot(weights, p.problem.newField(pair, density, 0, p.axes[:]...).on(p.grid))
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
	patch := box{{p.sides[0][row], p.sides[0][row+1]}, {p.sides[1][column], p.sides[1][column+1]}}
	moments, err := p.moments(ctx, patch, t)
	for ab, moment := range moments {
		for i, first := range p.dual[ab/patchPoints] {
			at := (row*patchPoints+i)*p.factors[1].size() + column*patchPoints
			floats.AddScaled(weights[at:at+patchPoints], moment.Value*first, p.dual[ab%patchPoints][:])
		}
	}
	return err
}

// moments returns the integrals over a patch of the observable times Pₐ(x)P_b(y), in
// row-major order. Those that it leaves out are zero.
func (p *patches) moments(ctx context.Context, patch box, t float64) ([]fem.Integral, error) {
	// A jump on the patch's side is none within it.
	inset := make(box, len(patch))
	for a, side := range patch {
		margin := max(side.half()*p.tolerance/100, kinkPrecision*math.Abs(side.centre()))
		inset[a] = around(side.centre(), max(side.half()/2, side.half()-margin))
	}
	if value, constant := p.constantOn(inset, t); constant {
		return []fem.Integral{{Value: 4 * patch[0].half() * patch[1].half() * value}}, ctx.Err()
	}
	cells := mesh.NewGrid([]float64{patch[0].lo, patch[0].hi}, []float64{patch[1].lo, patch[1].hi})
	return fem.Integrate(ctx, cells, patchPoints*patchPoints, p.tolerance, func(out, x [][]float64) {
		var bases [2][patchPoints][]float64
		values, within := out[0], out[1:3] // scratch, until the products are formed
		for a, side := range patch {
			simd.OpSub.Apply(values, x[a], []float64{side.centre()}, nil)
			floats.Scale(1/side.half(), values)
			bases[a] = legendre(values)
			simd.OpMax.Apply(within[a], x[a], []float64{inset[a].lo}, nil)
			simd.OpMin.Apply(within[a], within[a], []float64{inset[a].hi}, nil)
		}
		p.observable(values, within, t)
		for _, basis := range bases[0] {
			floats.Mul(basis, values)
		}
		for ab := range out {
			simd.OpMul.Apply(out[ab], bases[0][ab/patchPoints], bases[1][ab%patchPoints], nil)
		}
	})
}

// constantOn returns the observable's value on a box, if it has only one there. An
// indicator has on most patches.
func (p *patches) constantOn(b box, t float64) (value float64, constant bool) {
	const n = 32
	x, values := pde.NewPoints(2, n*n), make([]float64, n*n)
	floats.Span(x[1][:n], b[1].lo, b[1].hi)
	for i, across := range floats.Span(make([]float64, n), b[0].lo, b[0].hi) {
		floats.AddConst(across, x[0][i*n:][:n])
		copy(x[1][i*n:], x[1][:n])
	}
	p.observable(values, x, t)
	return values[0], scalar.Finite(values[0]) && !slices.ContainsFunc(values, func(v float64) bool { return v != values[0] })
}
