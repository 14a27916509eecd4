package quad

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
)

// Integral is the result of adaptive quadrature.
type Integral struct {
	Value, Error float64
	// Size is the integral of the absolute value.
	Size float64
	// Stuck is the part of Error from panels that floats can halve no more, as at a sharp pole.
	Stuck float64
}

// Add adds weight times b.
func (a *Integral) Add(b Integral, weight float64) {
	*a = Integral{a.Value + weight*b.Value, a.Error + weight*b.Error, a.Size + weight*b.Size, a.Stuck + weight*b.Stuck}
}

const (
	// maxPanels bounds the bisections along one line, and maxLines the lines in
	// the square. Past them the error is reported as it stands.
	maxPanels = 300
	maxLines  = 3000
	// Each bisection that the spacing asks for allows so many more.
	extraBisections = 20
	// poleSafety times the size of a panel's integral is its error, if it is still rough and
	// floats can halve it no more. Samples see only about 7(1 − p) of a pole |x|⁻ᵖ in such a
	// panel, so this serves up to about p = 0.99.
	poleSafety = 5
)

// Iterated is adaptive iterated quadrature on the unit interval of u, or the unit square of
// (u, s). It bisects along each line, or cuts it at a jump, and then bisects across the lines. So a jump, a kink or an
// integrable singularity costs a power of log(tolerance), wherever it lies.
//
// It keeps scratch, and serves one goroutine.
type Iterated struct {
	Dim  int
	Rule *Rule
	// F sets out[k][i] to integrand k at (u[i], s[i]). A value that is not finite counts as zero.
	F func(out [][]float64, u, s []float64)
	// Allowed holds, for each integrand, the error that one panel may have.
	Allowed []float64
	Spacing Spacing
	// Collapsed adds the weight 1 − s, with which the square is a triangle (Duffy's map).
	Collapsed bool
	// Basis, if it has nodes, asks for each integrand's moments against its tensor
	// product, with u running fastest. They are found one direction at a time.
	Basis Lagrange

	// Undefined is the first integrand that was not finite on a whole region, or −1,
	// and Hole a point of that region.
	Undefined int
	Hole      [2]float64

	sparse bool
	// lines counts those of this integration, and infinite the most such values of one integrand in a panel.
	lines, infinite int
	chord           chord
	u, s            []float64
	out             [][]float64
	shapes          []float64
}

// width returns the number of moments in one direction.
func (g *Iterated) width() int { return max(1, len(g.Basis.Nodes)) }

// Integrate sets sums to the integrals or the moments, integrand by integrand.
// It reports whether the spacing may have asked for more points.
func (g *Iterated) Integrate(sums []Integral) (sparse bool) {
	if points := len(g.Rule.X); g.u == nil {
		size := []int{points, points * points}[g.Dim-1]
		g.u, g.s, g.shapes = make([]float64, size), make([]float64, size), make([]float64, points*g.width())
		g.out = make([][]float64, len(g.Allowed))
	}
	clear(sums)
	g.lines, g.Undefined, g.chord, g.sparse = 0, -1, noChord, g.Spacing.Sparse(len(g.Rule.X))
	if g.Dim == 1 {
		g.along(sums, 0, [2]float64{0, 1})
	} else {
		g.across(sums, 0, 1)
	}
	return g.sparse
}

// Scratch returns n values for each integrand, which last until the next integration.
func (g *Iterated) Scratch(n int) [][]float64 {
	for k, values := range g.out {
		g.out[k] = slices.Grow(values[:0], n)[:n]
	}
	return g.out
}

// sample integrates along u from a to b, on each of the lines at the given heights.
func (g *Iterated) sample(sums []Integral, heights []float64, a, b float64) {
	points, width := len(g.Rule.X), g.width()
	u, s := g.u[:points*len(heights)], g.s[:points*len(heights)]
	for line, height := range heights {
		for i, x := range g.Rule.X {
			u[line*points+i], s[line*points+i] = a+(b-a)*x, height
		}
	}
	g.F(g.Scratch(len(u)), u, s)
	for k, values := range g.out {
		g.mend(k, values, b-a == 1)
		for line := range heights {
			f, size := values[line*points:][:points], 0.0
			for i, w := range g.Rule.W {
				size += w * math.Abs(f[i])
			}
			plain := Integral{Value: (b - a) * g.Rule.Sum(f), Error: (b - a) * g.Rule.Error(f), Size: (b - a) * size}
			for j := range width {
				sums[(line*len(g.out)+k)*width+j] = plain
			}
		}
	}
}

// takeMoments turns the integrals of the last sample, over a panel of that length, into moments if those are wanted.
func (g *Iterated) takeMoments(sums []Integral, length float64) {
	points, width, shaped := len(g.Rule.X), g.width(), false
	for at := 0; at < len(sums) && width > 1; at += width {
		if sums[at].Size == 0 {
			continue
		}
		for i := 0; i < points && !shaped; i++ {
			g.Basis.Values(g.shapes[i*width:][:width], g.u[i])
		}
		shaped = true
		f := g.out[at/width%len(g.out)][at/width/len(g.out)*points:]
		for j := range width {
			sum := 0.0
			for i, w := range g.Rule.W {
				sum += w * f[i] * g.shapes[i*width+j]
			}
			sums[at+j].Value = length * sum
		}
	}
}

// bracket returns a stretch about the one jump that the last sample of a panel shows, which is too short for the
// jump to matter. It fails unless one step dwarfs the others and keeps its height as the points close in.
func (g *Iterated) bracket(sums []Integral) (lo, hi float64, found bool) {
	const dominance, shortest = 4, 1e-12
	k, points := 0, len(g.Rule.X)
	for g.fine(sums[:(k+1)*g.width()]) {
		k++
	}
	u := g.u[:points]
	for before := math.NaN(); ; {
		at, largest, second := 0, 0.0, 0.0
		for i, f := 1, g.out[k]; i < points; i++ {
			if step := math.Abs(f[i] - f[i-1]); step > largest {
				at, largest, second = i, step, largest
			} else {
				second = max(second, step)
			}
		}
		if !(largest > dominance*second) || math.Abs(largest-before) > before/3 {
			return 0, 0, false
		}
		lo, hi = min(u[at-1], u[at]), max(u[at-1], u[at])
		if hi-lo < shortest || !math.IsNaN(before) && (hi-lo)*largest < g.Allowed[k]/4 {
			return lo, hi, true
		}
		floats.Span(u, lo, hi)
		before = largest
		g.F(g.Scratch(points), u, g.s[:points])
		g.mend(k, g.out[k], false)
	}
}

// mend zeroes the values that are not finite. In a first look at the whole, more of
// them than its sides hold make a region.
func (g *Iterated) mend(component int, values []float64, whole bool) {
	bad, infinite := 0, 0
	for i, value := range values {
		if scalar.Finite(value) {
			continue
		}
		if values[i] = 0; math.IsInf(value, 0) {
			infinite++
			g.infinite = max(g.infinite, infinite)
		}
		if bad++; whole && g.lines == 0 && bad > len(values)/4 && g.Undefined < 0 {
			g.Undefined, g.Hole = component, [2]float64{g.u[i], g.s[i]}
		}
	}
}

// fine reports whether the integrals along a line, or their integrals across a strip, are good enough.
func (g *Iterated) fine(sums []Integral) bool {
	width := g.width()
	for k, sum := range sums {
		if sum.Error > g.Allowed[k/width] && sum.Error > 1e-15*sum.Size {
			return false
		}
	}
	return true
}

// along adds the integrals over some panels at height s to sums, and returns the shortest chord.
// Panels are halved in turn, so the limit on their number leaves none far behind.
func (g *Iterated) along(sums []Integral, s float64, panels ...[2]float64) chord {
	parts, limit := make([]Integral, len(sums)), maxPanels
	var kept [][2]float64
	for next := 0; next < len(panels); next++ {
		a, b := panels[next][0], panels[next][1]
		if g.sparse && b-a > 1e-15 && g.Spacing.Along(len(g.Rule.X), a, b, s) {
			panels, limit = append(panels, [2]float64{a, (a + b) / 2}, [2]float64{(a + b) / 2, b}), limit+extraBisections
			continue
		}
		// Once many points round to a pole, halving would only hide it.
		g.infinite = 0
		g.sample(parts, []float64{s}, a, b)
		rough, divisible := !g.fine(parts), b-a > 1e-15*b && b-a > 1e-25 && (b-a > 1e-6 || 4*g.infinite < len(g.Rule.X))
		if rough && divisible && len(panels) < limit {
			cuts := []float64{a, (a + b) / 2, b}
			if lo, hi, found := g.bracket(parts); found && hi-lo < (b-a)/100 {
				cuts = slices.Compact([]float64{a, max(a, lo), min(hi, b), b})
			}
			for i := range cuts[1:] {
				panels = append(panels, [2]float64(cuts[i:]))
			}
			continue
		}
		g.takeMoments(parts, b-a)
		kept = append(kept, panels[next])
		for k, part := range parts {
			if rough && !divisible {
				part.Error = max(part.Error, poleSafety*part.Size)
				part.Stuck = part.Error
			}
			sums[k].Add(part, 1)
		}
	}
	return shortestChord(kept)
}

// across adds the integrals over the strip a < s < b to sums.
func (g *Iterated) across(sums []Integral, a, b float64) {
	points, width := len(g.Rule.X), g.width()
	if g.sparse && b-a > 1e-15 && g.Spacing.Across(points, a, b) {
		g.lines -= extraBisections * points
		g.across(sums, a, (a+b)/2)
		g.across(sums, (a+b)/2, b)
		return
	}
	n, scratch := len(sums)/width, make([]float64, 2*points)
	s, values := scratch[:points], scratch[points:]
	for i, x := range g.Rule.X {
		s[i] = a + (b-a)*x
	}
	lines := make([]Integral, points*n+n)
	g.sample(lines, s, 0, 1)
	g.takeMoments(lines[:points*n], 1)
	g.lines += points
	// A closed curve has two tips, so each half of the strip remembers its own chord.
	halves := [2]chord{noChord, noChord}
	for i := range s {
		if line := lines[i*n:][:n]; !g.fine(line) || g.chord.length < 1 || g.sparse && g.Spacing.Along(points, 0, 1, s[i]) {
			clear(line)
			shortest := g.along(line, s[i], [2]float64{0, g.chord.middle}, [2]float64{g.chord.middle, 1})
			g.chord.keepShorter(shortest)
			halves[2*i/points].keepShorter(shortest)
		}
	}
	strip := lines[points*n:]
	for k := range strip {
		for i := range s {
			values[i] = lines[i*n+k].Value
		}
		// The weight is held at its largest here, or a jump near the apex would go unseen.
		strip[k].Error = (b - a) * g.weight(a) * g.Rule.Error(values)
	}
	if !g.fine(strip) && g.lines < maxLines && b-a > 1e-15 {
		for side, ends := range [2][2]float64{{a, (a + b) / 2}, {(a + b) / 2, b}} {
			if halves[side] != noChord {
				g.chord = halves[side]
			}
			g.across(sums, ends[0], ends[1])
		}
		return
	}
	shapes := g.shapes[:width]
	for i, w := range g.Rule.W {
		if shapes[0] = 1; width > 1 {
			g.Basis.Values(shapes, s[i])
		}
		for k, line := range lines[i*n:][:n] {
			line.Error += strip[k].Error / (b - a) / max(g.weight((a+b)/2), 1e-300)
			for j, shape := range shapes {
				moment := line
				moment.Value *= shape
				sums[(k/width*width+j)*width+k%width].Add(moment, w*(b-a)*g.weight(s[i]))
			}
		}
	}
}

func (g *Iterated) weight(s float64) float64 {
	if g.Collapsed {
		return 1 - s
	}
	return 1
}

// chord is a stretch of a line between two jumps. Where a curve of jumps turns tangent to
// the lines, its chords become shorter than the spacing of the points, and only a point at
// their middle finds them. So a line is cut at the middle of the shortest chord near it.
type chord struct{ middle, length float64 }

var noChord = chord{0.5, math.Inf(1)}

func (c *chord) keepShorter(other chord) {
	if other.length < c.length {
		*c = other
	}
}

// shortestChord returns that among the panels of one line, whose widths are least at a jump.
func shortestChord(panels [][2]float64) chord {
	slices.SortFunc(panels, func(p, q [2]float64) int { return cmp.Compare(p[0], q[0]) })
	shortest, width, jump, narrowing := noChord, 1.0, math.Inf(-1), false
	for _, panel := range panels {
		a, b := panel[0], panel[1]
		wider := b-a > 1.5*width
		if wider && narrowing && width < 1.0/64 {
			shortest.keepShorter(chord{(a + jump) / 2, a - jump})
			jump = a
		}
		narrowing, width = !wider && (narrowing || b-a < width/1.5), b-a
	}
	return shortest
}
