package coulomb

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/convolve"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// slope returns 2k∗c by direct sums, for a cloud of few points.
func (c cloud) slope(k pde.Func) pde.Func {
	k = evenPart(k)
	return func(out []float64, x pde.Points, t float64) {
		differences, values := pde.NewPoints(len(x), len(c.at)), make([]float64, len(c.at))
		for i := range out {
			for j, source := range c.at {
				d := pointAt(x, i) - source
				differences[len(x)-1][j] = imag(d)
				differences[0][j] = real(d)
			}
			k(values, differences, t)
			out[i] = 2 * floats.Dot(values, c.mass)
		}
	}
}

// lattice is a square grid with a quintic B-spline Bᵢ on each node. In the plane a
// pair function is replaced by Σ Bᵢ(x) Kᵢⱼ Bⱼ(x′), which is symmetric and smooth, and
// whose sums over i − j are Fourier transforms.
type lattice struct {
	origin  point
	spacing float64
	size    [2]int
}

// splineReach is the number of nodes that a spline covers on each side.
const splineReach = 3

// latticeAbout returns a lattice that serves the box. Its nodes are multiples of the
// spacing, so that the box does not change the kernel.
func latticeAbout(b box, spacing float64) lattice {
	l, lo, hi := lattice{spacing: spacing}, coordinates(b.lo), coordinates(b.hi)
	for k := range lo {
		first := math.Floor(lo[k]/spacing) - splineReach
		l.size[k] = (int(hi[k]/spacing-first) + splineReach + 9) &^ 7
		lo[k] = first * spacing
	}
	l.origin = pointOf(lo)
	return l
}

// locate returns the first of the 6×6 nodes about z and z's place in its cell, or −1
// if some of them are missing.
func (l lattice) locate(z point) (first int, s, t float64) {
	x, y := real(z-l.origin)/l.spacing, imag(z-l.origin)/l.spacing
	if !(x >= splineReach-1 && y >= splineReach-1 && x < float64(l.size[0]-splineReach) && y < float64(l.size[1]-splineReach)) {
		return -1, 0, 0
	}
	i, j := int(x), int(y)
	return (j-splineReach+1)*l.size[0] + i - splineReach + 1, x - float64(i), y - float64(j)
}

// nearest returns the point nearest to z at which the splines are complete.
func (l lattice) nearest(z point) point {
	p, origin := coordinates(z), coordinates(l.origin)
	for k, first := range origin {
		p[k] = min(max(p[k], first+(splineReach-0.99)*l.spacing), first+(float64(l.size[k]-splineReach)-0.01)*l.spacing)
	}
	return pointOf(p)
}

func (l lattice) serves(b box) bool {
	lo, _, _ := l.locate(b.lo)
	hi, _, _ := l.locate(b.hi)
	return lo >= 0 && hi >= 0
}

// splines sets w to the given derivative of the six splines that cover t in [0, 1].
func splines(w *[6]float64, t float64, derivative int) {
	s := 1 - t
	tt, ss := t*t, s*s
	switch derivative {
	case 0:
		near := func(t, tt float64) float64 {
			return (26 + 50*t + tt*(20-20*t+tt*(10*t-20))) * (1.0 / 120)
		}
		middle := func(t, tt float64) float64 { return (0.2 + t + tt*(2+2*t+tt*(1-t))) * (1.0 / 24) }
		w[0], w[1], w[2] = ss*ss*s*(1.0/120), middle(s, ss), near(s, ss)
		w[5], w[4], w[3] = tt*tt*t*(1.0/120), middle(t, tt), near(t, tt)
	case 1:
		near := func(t, tt float64) float64 { return (5 + 4*t + tt*(5*tt-8*t-6)) * (1.0 / 12) }
		middle := func(t, tt float64) float64 { return (1 + 4*t + tt*(6+4*t-5*tt)) * (1.0 / 24) }
		w[0], w[1], w[2] = -ss*ss*(1.0/24), -middle(s, ss), -near(s, ss)
		w[5], w[4], w[3] = tt*tt*(1.0/24), middle(t, tt), near(t, tt)
	default:
		near := func(t, tt float64) float64 { return 1.0/3 - t + tt*(t*(5.0/3)-2) }
		middle := func(t, tt float64) float64 { return 1.0/6 + t/2 + tt*(0.5-t*(5.0/6)) }
		w[0], w[1], w[2] = ss*s*(1.0/6), middle(s, ss), near(s, ss)
		w[5], w[4], w[3] = tt*t*(1.0/6), middle(t, tt), near(t, tt)
	}
}

// deposit adds ∫Bᵢ dc to moments.
func (l lattice) deposit(moments []float64, c cloud) {
	var across, ups [6]float64
	for k, z := range c.at {
		first, s, t := l.locate(z)
		if first < 0 || !scalar.Finite(c.mass[k]) {
			continue
		}
		splines(&across, s, 0)
		splines(&ups, t, 0)
		for j, up := range &ups {
			row := (*[6]float64)(moments[first+j*l.size[0]:])
			up *= c.mass[k]
			for i, w := range &across {
				row[i] += up * w
			}
		}
	}
}

// coarsen returns a few hundred signed masses, on a coarser grid, that have the measure's
// moments through the third. Each node's share goes to the 4×4 about it as in cubic interpolation.
func (l lattice) coarsen(moments []float64) (c cloud) {
	longest := max(l.size[0], l.size[1])
	stride := longest/(10+longest/16) + 1
	cubic := make([][4]float64, stride)
	for k := range cubic {
		t := float64(k) / float64(stride)
		cubic[k] = [4]float64{-t * (t - 1) * (t - 2) / 6, (t*t - 1) * (t - 2) / 2, -t * (t + 1) * (t - 2) / 2, t * (t*t - 1) / 6}
	}
	width, sharp := l.size[0]/stride+4, slices.Clone(moments)
	masses := make([]float64, width*(l.size[1]/stride+4))
	sharpen(sharp, l.size[0], 6)
	for k, m := range sharp {
		if i, j := k%l.size[0], k/l.size[0]; m != 0 {
			for b, up := range &cubic[j%stride] {
				row := (*[4]float64)(masses[(j/stride+b)*width+i/stride:])
				for a, across := range &cubic[i%stride] {
					row[a] += m * up * across
				}
			}
		}
	}
	for k, m := range masses {
		if m != 0 {
			c.add(l.origin+times(l.spacing*float64(stride), complex(float64(k%width-1), float64(k/width-1))), m)
		}
	}
	return c
}

// sharpen undoes, along both axes of a table, the blur sinc(ξ/2) to the given power, by the
// first terms 1 + as + bs² of its inverse in s = 4 sin²(ξ/2). Two rows and columns about
// the table's edge are lost.
func sharpen(table []float64, width int, power float64) {
	a := power / 24
	b := power*11/2880 + a*a/2
	for _, stride := range []int{1, width} {
		blurred := slices.Clone(table)
		for at := 2 * stride; at < len(table)-2*stride; at++ {
			table[at] = (1+2*a+6*b)*blurred[at] - (a+4*b)*(blurred[at-stride]+blurred[at+stride]) + b*(blurred[at-2*stride]+blurred[at+2*stride])
		}
	}
}

// fit returns the coefficients of a spline that is close to f.
func (l lattice) fit(f pde.Func) []float64 {
	width := l.size[0] + 4
	x := pde.NewPoints(2, width*(l.size[1]+4))
	for k := range x.Len() {
		x[0][k], x[1][k] = real(l.origin)+float64(k%width-2)*l.spacing, imag(l.origin)+float64(k/width-2)*l.spacing
	}
	table := sample(f, x)
	sharpen(table, width, 6)
	var coefficients []float64
	for j := range l.size[1] {
		coefficients = append(coefficients, table[(j+2)*width+2:][:l.size[0]]...)
	}
	return coefficients
}

// plan returns the convolution with 2Kᵢⱼ. K is k averaged against a tent, which
// integrates a kink at the origin or along an axis, and then sharpened to undo the
// blur of the tent and of both splines through fifth order.
func (l lattice) plan(k pde.Func) *convolve.Grid {
	const margin = 3
	reach := l.size[0] + margin
	width, height := 2*reach+1, l.size[1]+2*margin+1
	table, even := make([]float64, width*height), evenPart(k)
	// A strip of cells adds to the rows below and above it, so strips of one parity are independent.
	for parity := range 2 {
		par.For((height-parity)/2, 4, func(_, lo, hi int) {
			x, values := pde.NewPoints(2, 3*(width-1)), make([]float64, 3*(width-1))
			for p := range values {
				x[0][p] = (float64(p/3-reach) + gaussPoints[p%3]) * l.spacing
			}
			for j := 2*lo + parity; j < 2*hi; j += 2 {
				for b, t := range gaussPoints {
					for p := range values {
						x[1][p] = (float64(j-margin) + t) * l.spacing
					}
					even(values, x, 0)
					for p, value := range values {
						s, at := gaussPoints[p%3], j*width+p/3
						value *= 2 * gaussWeights[p%3] * gaussWeights[b]
						table[at] += value * (1 - s) * (1 - t)
						table[at+1] += value * s * (1 - t)
						table[at+width] += value * (1 - s) * t
						table[at+width+1] += value * s * t
					}
				}
			}
		})
	}
	sharpen(table, width, 14)
	grid := convolve.NewGrid(l.size, [2]float64{l.spacing, l.spacing})
	grid.SetTable(func(i, j int) float64 { return table[(j+margin)*width+i+reach] })
	return grid
}

// pairSpline is δS/δμ = 2k∗μ of a pair statistic S in the plane.
type pairSpline struct {
	lattice
	coefficients []float64
	// far stands for μ beyond the lattice.
	far cloud
}

// plans keeps the convolutions that have been planned.
type plans map[planKey]*convolve.Grid

type planKey struct {
	index   int
	spacing float64
	size    [2]int
}

// convolve returns the slope of t for the measure with the given moments.
func (p plans) convolve(t *term, l lattice, moments []float64) *pairSpline {
	key := planKey{t.index, l.spacing, l.size}
	if p[key] == nil {
		p[key] = l.plan(t.Pair.Value)
	}
	spline := &pairSpline{l, slices.Clone(moments), l.coarsen(moments)}
	p[key].Apply(spline.coefficients, nil)
	return spline
}

// convolved returns the slope of term i for some masses at the sites. A new lattice has the spacing that suits its box.
func (s *sites) convolved(i int, mass []float64, spacing func(box) float64) *pairSpline {
	var c cloud
	for k, m := range mass {
		if m != 0 {
			c.add(s.at[k], m)
		}
	}
	if bounds := s.charged().bounds(); !s.lattice.serves(bounds) {
		if bounds.include(bounds.centre(), 0.65*bounds.width()+s.mean(s.width)); s.dim == 1 {
			bounds.lo, bounds.hi = complex(real(bounds.lo), 0), complex(real(bounds.hi), 0)
		}
		s.lattice, s.plans = latticeAbout(bounds, spacing(bounds)), plans{}
	}
	l, t := s.lattice, s.terms[i]
	if s.dim == 1 {
		t.Pair.Value = t.Pair.Value.Embedded(2, 0)
	}
	moments := make([]float64, l.size[0]*l.size[1])
	l.deposit(moments, c)
	return s.plans.convolve(&t, l, moments)
}

// splines returns the slope of each pair term.
func (s *sites) splines(spline func(i int, mass []float64) *pairSpline) []*pairSpline {
	splines := make([]*pairSpline, len(s.terms))
	for i, t := range s.terms {
		if t.isPair() {
			splines[i] = spline(i, s.mass)
		}
	}
	return splines
}

// sum returns the coefficients about a point, weighted along each axis.
func (p *pairSpline) sum(first int, across, up *[6]float64) (sum float64) {
	for j, w := range up {
		row := (*[6]float64)(p.coefficients[first+j*p.size[0]:])
		sum += w * (row[0]*across[0] + row[1]*across[1] + row[2]*across[2] + row[3]*across[3] + row[4]*across[4] + row[5]*across[5])
	}
	return sum
}

// function returns the spline as a function. Beyond the lattice it has only a value.
func (p *pairSpline) function(k pde.Func) Function {
	// derivatives returns the sum of the partial derivatives of the given orders.
	derivatives := func(beyond pde.Func, orders ...[2]int) pde.Func {
		scale := math.Pow(p.spacing, -float64(orders[0][0]+orders[0][1]))
		return func(out []float64, x pde.Points, _ float64) {
			var across, up [6]float64
			for i := range out {
				out[i] = 0
				if first, s, t := p.locate(pointAt(x, i)); first >= 0 {
					for _, order := range orders {
						splines(&across, s, order[0])
						splines(&up, t, order[1])
						out[i] += scale * p.sum(first, &across, &up)
					}
				} else if beyond != nil {
					beyond(out[i:i+1], x.Slice(i, i+1), 0)
				}
			}
		}
	}
	return Function{
		Value:     derivatives(p.far.slope(k), [2]int{0, 0}),
		Gradient:  pde.Stack(derivatives(nil, [2]int{1, 0}), derivatives(nil, [2]int{0, 1})),
		Laplacian: derivatives(nil, [2]int{2, 0}, [2]int{0, 2}),
	}
}
