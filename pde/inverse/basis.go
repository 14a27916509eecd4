package inverse

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
)

// basis is the family offset + Σ aₖφₖ. Its coefficients are those of combinations
// of the user's functions that are about orthonormal under the uniform law, so
// that neither their units nor a far origin cost digits.
type basis struct {
	functions []Function
	offset    Function
	// Row k of mixing holds combination k of the functions less their means. It
	// is lower triangular.
	mixing, means []float64
	quadratic     *norms
}

func (b *basis) size() int { return len(b.functions) }

func (b *basis) norms() *norms { return b.quadratic }

// newBasis orthonormalises the functions on a cloud that fills the domain. It
// refuses those that are undefined, constant or dependent.
func newBasis(functions []Function, offset Function, c *cloud) (*basis, error) {
	const key = "inverse.basis"
	n := len(functions)
	b := &basis{functions: functions, offset: offset, mixing: make([]float64, n*n), means: make([]float64, n)}
	mass := c.masses(make([]float64, c.x.Len()))
	done, sizes := pde.NewPoints(n, len(mass)), make([]float64, n)
	for k, values := range done {
		functions[k].Value(values, c.x, 0)
		if x := c.undefinedAt(values, scalar.NotFinite); x != nil {
			return nil, pde.Refuse(key, "%s is undefined on a region around %s: change it, or restrict the domain", nameOf(functions, k), audit.Format(x))
		}
		mend(values)
		b.means[k] = centre(values, mass)
		b.means[k] += centre(values, mass)
		sizes[k] = deviation(values, mass)
		noise := 1e-13*math.Abs(b.means[k]) + 1e-10*sizes[k]
		if !(sizes[k] > noise) {
			return nil, pde.Refuse(key, "%s is constant on the domain, and a constant does not change a density: remove it", nameOf(functions, k))
		}
		row := b.mixing[k*n:][:n]
		row[k] = 1
		// The second pass removes what rounding left.
		for l := range 2 * k {
			share := floats.Dot(covariate(values, mass), done[l%k])
			floats.AddScaled(values, -share, done[l%k])
			floats.AddScaled(row, -share, b.mixing[l%k*n:][:n])
		}
		left := deviation(values, mass)
		if !(left > noise) {
			return nil, pde.Refuse(key, "the functions are linearly dependent: %s is constant on the domain, so remove %s",
				spell(functions, row, sizes), nameOf(functions, k))
		}
		floats.Scale(1/left, values)
		floats.Scale(1/left, row)
	}
	return b, checkOffset(offset, c)
}

// checkOffset refuses an offset that is undefined. It may be −∞, for no density.
func checkOffset(offset Function, c *cloud) error {
	if offset.Value == nil {
		return nil
	}
	values := make([]float64, c.x.Len())
	offset.Value(values, c.x, 0)
	if x := c.undefinedAt(values, func(h float64) bool { return !(h < math.Inf(1)) }); x != nil {
		return pde.Refuse("inverse.offset", "it is undefined on a region around %s: change it, or restrict the domain", audit.Format(x))
	}
	if !slices.ContainsFunc(values, scalar.Finite) {
		return pde.Refuse("inverse.offset", "it makes the density zero everywhere")
	}
	return nil
}

// plain returns the same family with the user's own coefficients.
func (b *basis) plain() *basis {
	plain := &basis{functions: b.functions, offset: b.offset, means: b.means}
	for k := range b.size() {
		plain.mixing = append(plain.mixing, unit(b.size(), k)...)
	}
	return plain
}

// toUser returns the user's coefficients.
func (b *basis) toUser(a []float64) []float64 {
	user := make([]float64, len(a))
	for k, value := range a {
		floats.AddScaled(user, value, b.mixing[k*len(a):][:len(a)])
	}
	return user
}

// fromUser is the inverse of toUser.
func (b *basis) fromUser(user []float64) []float64 {
	n, a := len(user), slices.Clone(user)
	for k := n - 1; k >= 0; k-- {
		a[k] /= b.mixing[k*n+k]
		floats.AddScaled(a[:k], -a[k], b.mixing[k*n:][:k])
	}
	return a
}

// rows is a sampling with a row of values for each coefficient.
type rows struct {
	values []float64
	points int
}

func (r rows) Add(dst, a []float64) {
	for k, factor := range a {
		if factor != 0 {
			floats.AddScaled(dst, factor, r.values[k*r.points:][:r.points])
		}
	}
}

func (r rows) AddTransposed(load, weights []float64) {
	for k := range load {
		load[k] += floats.Dot(weights, r.values[k*r.points:][:r.points])
	}
}

func (b *basis) tabulate(c *cloud) table {
	n, points := b.size(), c.x.Len()
	raw, mixed, offset := make([]float64, n*points), make([]float64, n*points), make([]float64, points)
	for k, f := range b.functions {
		values := raw[k*points:][:points]
		f.Value(values, c.x, 0)
		floats.AddConst(-b.means[k], values)
		mend(values)
	}
	dense.Gemm(n, points, n, 1, b.mixing, n, raw, points, mixed, points)
	if b.offset.Value != nil {
		b.offset.Value(offset, c.x, 0)
		for i, h := range offset {
			if !scalar.Finite(h) {
				offset[i] = math.Inf(-1)
			}
		}
	}
	return table{rows{mixed, points}, offset, n}
}

func (b *basis) direction(out []float64, a []float64, x pde.Points) {
	clear(out)
	values := make([]float64, len(out))
	for k, factor := range b.toUser(a) {
		if factor != 0 {
			b.functions[k].Value(values, x, 0)
			floats.AddConst(-b.means[k], values)
			floats.AddScaled(out, factor, values)
		}
	}
}

func (b *basis) logDensity(h []float64, score [][]float64, a []float64, x pde.Points) {
	b.direction(h, a, x)
	terms, factors := b.functions, b.toUser(a)
	if b.offset.Value != nil {
		values := make([]float64, len(h))
		b.offset.Value(values, x, 0)
		floats.Add(h, values)
		terms, factors = append(slices.Clip(terms), b.offset), append(factors, 1)
	}
	if score == nil {
		return
	}
	slopes := pde.NewPoints(len(x), len(h))
	for axis := range score {
		clear(score[axis])
	}
	for k, f := range terms {
		f.Gradient(slopes, x, 0)
		for axis := range score {
			floats.AddScaled(score[axis], factors[k], slopes[axis])
		}
	}
}

func nameOf(functions []Function, k int) string {
	if name := functions[k].Name; name != "" {
		return name
	}
	return fmt.Sprintf("function %d", k+1)
}

// spell writes a combination of the functions, without the terms that are
// negligible beside the largest, given each function's size.
func spell(functions []Function, factors, sizes []float64) string {
	largest := floats.Norm(floats.MulTo(make([]float64, len(sizes)), factors, sizes), math.Inf(1))
	var text strings.Builder
	for k, factor := range slices.Backward(factors) {
		if !(math.Abs(factor*sizes[k]) > 1e-4*largest) {
			continue
		}
		sign, number, name := " + ", fmt.Sprintf("%.4g·", math.Abs(factor)), nameOf(functions, k)
		if factor < 0 {
			sign = " − "
		}
		if number == "1·" {
			number = ""
		}
		if strings.ContainsAny(name, "+-<>=") {
			name = "(" + name + ")"
		}
		text.WriteString(sign + number + name)
	}
	return strings.TrimSpace(strings.TrimPrefix(text.String(), " + "))
}
