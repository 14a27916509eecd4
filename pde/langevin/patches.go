package langevin

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/langevin/internal/band"
)

// patchPoints is the number of Gauss points along a side of a patch.
const patchPoints = 8

// patches integrates an observable of two coordinates that has jumps, kinks or narrow features. On each
// rectangular patch their density is all but a polynomial, so its integral against the
// observable is a weighted sum of its values at the Gauss points. The weights take
// adaptive quadrature, but then serve every grid and, as a rule, every frame.
type patches struct {
	*grid
	problem *Problem
	name    string
	// region is that of all the coordinates, and sizes holds what the audit asks of cells in it.
	region box
	sizes  []*audit.Sizes
	// lift is the design's.
	lift float64
	// axes are the two coordinates, and observable takes only those.
	axes       [2]int
	observable pde.Func
	sides      [2][]float64
	tolerance  float64
	// parts holds for each patch, row by row, rectangles in which nothing hides from
	// adaptive quadrature. The observable is zero in the rest of it.
	parts [][]box
	// single is the number, 0 or 1, of the only axis that the observable reads, or −1.
	single int
	// negligible is a size of the observable that does not matter, even if it has it everywhere.
	negligible float64
	// oneSigned is whether the observable is known never to change its sign.
	oneSigned bool
	// interpolationError is the relative error of taking a density for a polynomial.
	interpolationError float64
	// basis is Lagrange's at the Gauss points of the unit interval.
	basis quad.Lagrange

	mutex sync.Mutex
	known map[float64][]float64 // the weights, by time
}

// newPatches returns the patches for an observable of at most two coordinates, given the
// sizes that the audit asks for and about the least E|f| that it has.
func (d *design) newPatches(ctx context.Context, o pde.Observable, sizes []*audit.Sizes, scale float64) (*patches, error) {
	// A patch is a cell of the coarsest grid, or a part of one.
	const coarsestError = 1e-7
	p := &patches{problem: d.problem, name: o.Name, region: d.box(), sizes: sizes, lift: d.lift, tolerance: d.problem.Target() / 10, interpolationError: coarsestError, known: map[float64][]float64{}}
	read := d.axesRead(o.Func)
	for a := 0; len(read) < 2; a++ {
		if !slices.Contains(read, a) {
			read = append(read, a)
		}
	}
	p.axes = [2]int{slices.Min(read), slices.Max(read)}
	if p.single = -1; len(d.axesRead(o.Func)) == 1 {
		p.single = slices.Index(p.axes[:], read[0])
	}
	// The plan or a frame may have a far smaller E|f| than the start.
	const lessened = 1e-12
	p.negligible = lessened * p.tolerance * min(scale, 1)
	p.observable = restricted(o.Func, len(d.axes), p.axes[:])
	split := 1
	for ; p.interpolationError > p.tolerance; split *= 2 {
		p.interpolationError /= 1 << patchPoints
	}
	points, weights := quad.Gauss(patchPoints)
	slices.Sort(points) // the weights are symmetric
	p.basis = quad.NewLagrange(points)
	lo, hi := p.bounds(box{p.region[p.axes[0]], p.region[p.axes[1]]}, p.problem.Time.Start, p.problem.Time.End)
	if p.oneSigned = lo >= 0 || hi <= 0; d.onTiles {
		p.single = -1
		return p, nil
	}
	var lines [2]line
	for a := range lines {
		kinks, err := d.kinksOf(ctx, o.Func, p.axes[a])
		if err != nil {
			return nil, err
		}
		p.sides[a] = d.splitSteep(p.axes[a], d.axes[p.axes[a]].patchSides(split, p.tolerance, kinks))
		for k, hi := range p.sides[a][1:] {
			side := interval{p.sides[a][k], hi}
			for i, point := range points {
				lines[a].Nodes = append(lines[a].Nodes, side.lo+2*point*side.half())
				lines[a].Widths = append(lines[a].Widths, 2*weights[i]*side.half())
			}
		}
	}
	p.grid = fullGrid(lines[:])
	all := make([]box, p.count(0)*p.count(1))
	for at := range all {
		all[at] = p.patch(at)
	}
	var err error
	p.parts, err = p.divide(all)
	return p, err
}

// kinksOf returns the straight kinks and jumps of an observable along axis a, in any frame.
func (d *design) kinksOf(ctx context.Context, f pde.Func, a int) (kinks []float64, err error) {
	const lines = 12
	through := d.box().scatter(nil, lines)
	for i := range lines {
		var point audit.Point
		copy(point[:], d.witnesses.At(i*d.witnesses.Len()/lines))
		for b := range d.axes { // witnesses share their nodes' coordinates
			point[b] += float64(i+1) / (2 * lines) / d.axes[b].density(point[b])
		}
		through = append(through, point)
	}
	for _, t := range d.problem.timesOf(f) {
		own, err := d.straightBreaks(ctx, f, t, a, d.box()[a], through)
		if err != nil {
			return nil, err
		}
		kinks = append(kinks, own...)
	}
	return kinks, nil
}

// splitSteep adds sides where the marginal of axis a falls too steeply for a polynomial, as
// in the tail where a rare event is.
func (d *design) splitSteep(a int, sides []float64) []float64 {
	// Over a fall of steepest in the logarithm, a patch is right to 10⁻⁶ of its peak.
	const steepest, mostPieces = 2.5, 8
	p := d.problem
	x := pde.PointsOf(slices.Repeat([][]float64{d.witnesses.At(d.witnesses.Len() / 4)}, len(sides))...)
	x[a] = sides
	k := a / p.Dimension
	logs, all := p.valuesAt(p.logDensity(k), x[k*p.Dimension:][:p.Dimension]), sides[:1:1]
	for i, hi := range sides[1:] {
		pieces := 1
		if fall := math.Abs(logs[i+1] - logs[i]); fall < deepest {
			pieces += min(mostPieces-1, int(fall/steepest))
		}
		all = append(append(all, floats.Span(make([]float64, pieces+1), sides[i], hi)[1:pieces]...), hi)
	}
	return all
}

const (
	// mostParts bounds the cuts that are made in the patches: some seconds' work.
	mostParts = 20_000
	// widestPart is the side of a part over the audit's size. Quadrature samples it at more places than that.
	widestPart = 8
)

// divide returns the parts of some patches, unless they are too many.
func (p *patches) divide(all []box) (parts [][]box, err error) {
	cuts, time, region := 0, p.problem.Time, slices.Clone(p.region)
	var halve func(b box) []box
	halve = func(b box) []box {
		if lo, hi := p.bounds(p.inset(b), time.Start, time.End); max(-lo, hi) < p.negligible && hi-lo > 0 || lo == 0 && hi == 0 || cuts > mostParts {
			return nil
		} else if lo == hi {
			return []box{b}
		}
		region[p.axes[0]], region[p.axes[1]] = b[0], b[1]
		worst, excess := 0, 1.0
		for _, z := range p.sizes {
			least := z.In(region.corners())
			for a, side := range b {
				if own := 2 * side.half() / (widestPart * least[p.axes[a]]); own > excess {
					worst, excess = a, own
				}
			}
		}
		if excess == 1 {
			return []box{b}
		}
		cuts++
		low, high := slices.Clone(b), slices.Clone(b)
		low[worst].hi, high[worst].lo = b[worst].centre(), b[worst].centre()
		return append(halve(low), halve(high)...)
	}
	for _, patch := range all {
		parts = append(parts, halve(patch))
	}
	if cuts > mostParts {
		return nil, &pde.ToleranceError{Limit: fmt.Sprintf("%s.%s has a narrow feature along a curve, which would take over %d cells to integrate: widen it", pde.Observables, p.name, mostParts)}
	}
	return parts, nil
}

// count returns the number of patches along an axis that are integrated apart. Along one that
// the observable does not read, they all have the same moments.
func (p *patches) count(a int) int {
	if p.single == 1-a {
		return 1
	}
	return len(p.sides[a]) - 1
}

func (p *patches) patch(at int) (b box) {
	for a, i := range [2]int{at / p.count(1), at % p.count(1)} {
		b = append(b, interval{p.sides[a][i], p.sides[a][i+1]})
		if p.single == 1-a {
			b[a].hi = slices.Max(p.sides[a])
		}
	}
	return b
}

// inset returns a rectangle less a hair, since a jump on its side is none within it.
func (p *patches) inset(b box) box {
	const rounding = 2e-12 // of the place of a jump
	inset := make(box, len(b))
	for a, side := range b {
		margin := max(side.half()*p.tolerance/100, rounding*math.Abs(side.centre()))
		inset[a] = around(side.centre(), max(side.half()/2, side.half()-margin))
	}
	return inset
}

// within returns the rectangle to which a part's samples are moved: its inset, unless that
// would cut off a pole.
func (p *patches) within(part box, t float64) box {
	if lo, hi := p.bounds(part, t, t); p.observable.IsFormula() && math.IsInf(hi-lo, 1) {
		return part
	}
	return p.inset(part)
}

// bounds returns those of the observable on a rectangle, between two times.
func (p *patches) bounds(b box, start, end float64) (lo, hi float64) {
	return p.observable.Bounds([]float64{b[0].lo, b[1].lo}, []float64{b[0].hi, b[1].hi}, start, end)
}

// patchSides returns the ends of the patches along an axis: the kinks, the nodes of the
// coarsest grid, split further, and ever nearer to each cusp until the rest does not matter.
func (a *axis) patchSides(split int, tolerance float64, kinks []float64) []float64 {
	const ratio = 3
	sides := slices.Concat(a.ends(), kinks, a.graded(coarsest*split).Nodes)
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

// mean returns the observable's mean at time t under masses on the grid g, and about that
// of its size; or NaN if the integration is interrupted.
func (p *patches) mean(ctx context.Context, g *grid, masses []float64, t float64) (mean, size float64) {
	weights := p.weights(ctx, t)
	if weights == nil {
		return math.NaN(), math.NaN()
	}
	pair, density := g.pairDensity(masses, p.axes)
	floor := 0.0
	if floats.Min(density) <= 0 {
		floor = vacantShare * p.problem.Target() * math.Exp(-p.lift)
	}
	terms := p.problem.newField(pair, density, floor, p.axes[:]...).on(p.grid)
	floats.Mul(terms, weights)
	if mean = simd.Sum(terms); p.oneSigned {
		return mean, math.Abs(mean)
	}
	return mean, floats.Norm(terms, 1)
}

// meanOnTiles is mean for a run of the elements, whose patches are a few of its own cells.
func (p *patches) meanOnTiles(ctx context.Context, run *band.Run, t float64) (mean, size float64, err error) {
	// On patches of widest cells, the density is a polynomial to accuracy.
	const widest, accuracy = 4, 1e-6
	cells, all := widest, []box{}
	if p.tolerance < accuracy {
		cells /= 2
	}
	for _, ends := range run.Patches(cells, run.Ends) {
		all = append(all, box{{ends[0][0], ends[0][1]}, {ends[1][0], ends[1][1]}})
	}
	parts, err := p.divide(all)
	if err != nil {
		return 0, 0, err
	}
	terms, seams := make([]float64, len(all)), pde.SwitchesAt(t, p.observable)
	err = par.Each(len(all), func(at int) error {
		if parts[at] == nil {
			return nil
		}
		var places [2][]float64
		for a, side := range all[at] {
			for _, node := range p.basis.Nodes {
				places[a] = append(places[a], side.lo+2*node*side.half())
			}
		}
		rows := run.On(places[0], places[1])
		for _, part := range parts[at] {
			for i, moment := range p.moments(all[at], part, t, seams) {
				terms[at] += moment * rows[i%patchPoints].At(i/patchPoints)
			}
		}
		return ctx.Err()
	})
	return simd.Sum(terms), floats.Norm(terms, 1), err
}

func (p *patches) weights(ctx context.Context, t float64) []float64 {
	key := t
	if !p.observable.Uses(pde.TimeAxis) {
		key = math.Inf(1)
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.known[key] == nil {
		weights, seams := make([]float64, p.size), pde.SwitchesAt(t, p.observable)
		if par.Each(len(p.parts), func(at int) error { return p.weigh(ctx, weights, at, t, seams) }) == nil {
			p.known[key] = weights
		}
	}
	return p.known[key]
}

// weigh sets the weights of one patch: the moments of the observable against its Lagrange basis.
func (p *patches) weigh(ctx context.Context, weights []float64, at int, t float64, seams []quad.Seam) error {
	patch, strides := p.patch(at), [2]int{p.factors[1].size(), 1}
	for _, part := range p.parts[at] {
		for i, moment := range p.moments(patch, part, t, seams) {
			if a := p.single; a >= 0 {
				for j, width := range p.lines[1-a].Widths {
					weights[(at*patchPoints+i)*strides[a]+j*strides[1-a]] += moment * width
				}
			} else {
				weights[(at/p.count(1)*patchPoints+i%patchPoints)*strides[0]+at%p.count(1)*patchPoints+i/patchPoints] += moment
			}
		}
	}
	return ctx.Err()
}

var patchRule = sync.OnceValue(func() *quad.Rule { return quad.ClenshawCurtis(16) })

// moments returns the integrals over part of a patch of the observable times the patch's
// basis, along the axes that the observable reads, with the first running fastest.
func (p *patches) moments(patch, part box, t float64, seams []quad.Seam) []float64 {
	axes, inset, measure := []int{0, 1}, p.within(part, t), 1.0
	if p.single >= 0 {
		axes = axes[p.single:][:1]
	}
	x := pde.NewPoints(2, len(patchRule().X)*len(patchRule().X))
	cubature := quad.Iterated{Dim: len(axes), Rule: patchRule(), Allowed: []float64{math.Inf(1)}, Basis: p.basis,
		F: func(out [][]float64, u, s []float64) {
			for k, shares := range [2][]float64{u, s} {
				a := (axes[0] + k) % 2
				for i, share := range shares {
					x[a][i] = min(max(part[a].lo+2*share*part[a].half(), inset[a].lo), inset[a].hi)
				}
			}
			p.observable(out[0], x.Slice(0, len(u)), t)
		}}
	if p.single < 0 {
		cubature.Spacing, _ = quad.Spacing{At: func(u, s float64) [2]float64 {
			return [2]float64{part[0].lo + 2*u*part[0].half(), part[1].lo + 2*s*part[1].half()}
		}}.WithChords(seams)
	}
	// A first look finds the size, and may have missed much of it.
	sums := make([]quad.Integral, []int{patchPoints, patchPoints * patchPoints}[len(axes)-1])
	for cubature.Integrate(sums); sums[0].Error > p.tolerance*sums[0].Size && cubature.Allowed[0] > p.tolerance*sums[0].Size/8; cubature.Integrate(sums) {
		cubature.Allowed[0] = p.tolerance * sums[0].Size / 32
	}
	// The moments are against the part's own basis, in which the patch's has its values as coefficients.
	var values [2][patchPoints][patchPoints]float64
	values[1][0][0] = 1
	for k, a := range axes {
		for i, node := range p.basis.Nodes {
			p.basis.Values(values[k][i][:], (part[a].lo-patch[a].lo+2*node*part[a].half())/(2*patch[a].half()))
		}
		measure *= 2 * part[a].half()
	}
	moments := make([]float64, len(sums))
	for i, sum := range sums {
		for j := range len(sums) / patchPoints {
			floats.AddScaled(moments[j*patchPoints:][:patchPoints], measure*sum.Value*values[1][i/patchPoints][j], values[0][i%patchPoints][:])
		}
	}
	return moments
}
