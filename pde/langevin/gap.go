package langevin

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

// The rates about the plan π are the stationary values of ε Ī(u) over the mean square of u, less its projection on the
// functions f(x) + g(y), which neither side sees. They are found by the method of Rayleigh and Ritz, with the functions
// Tₖ(x) qⱼ(y | x)/√μ(x): along the plan Chebyshev's polynomials, and across it those that are orthonormal given x.

// ritz is the plan on a grid of Gauss's points, with a basis. Matrices over the grid have a row for each x.
type ritz struct {
	*grid
	epsilon float64
	// given holds the masses of y given x, and costSlope the cost's derivative by x.
	given, costSlope *mat.Dense
	// logMu and nu are the marginals' masses, and potentialSlope is U′.
	logMu, nu, potentialSlope []float64
	ends                      [2][2]float64
	// along holds each Tₖ in a row, and alongSlope the derivative of Tₖ/√μ, times √μ.
	along, alongSlope *mat.Dense
	// across holds each qⱼ but the constant, and byX and byY its derivatives. That by x is less its mean given x.
	across, byX, byY []*mat.Dense
}

// setBasis tabulates so many functions along the plan and across it.
func (r *ritz) setBasis(along, across int) {
	nx, ny := r.given.Dims()
	r.along, r.alongSlope = mat.NewDense(along, nx, nil), mat.NewDense(along, nx, nil)
	for range across {
		r.across, r.byX, r.byY = append(r.across, mat.NewDense(nx, ny, nil)), append(r.byX, mat.NewDense(nx, ny, nil)), append(r.byY, mat.NewDense(nx, ny, nil))
	}
	par.For(nx, 16, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			half, root := (r.ends[0][1]-r.ends[0][0])/2, math.Sqrt(r.lines[0].Widths[i])
			angle := math.Acos((r.lines[0].Nodes[i]-r.ends[0][0])/half - 1)
			for k := range along {
				sin, cos := math.Sincos(float64(k) * angle)
				r.along.Set(k, i, root*cos)
				r.alongSlope.Set(k, i, root*(float64(k)*sin/(half*math.Sin(angle))+r.potentialSlope[i]/2*cos))
			}
			r.setRow(i)
		}
	})
}

// setRow tabulates the functions across the plan at one x, by Arnoldi's recurrence. Their
// derivatives by x are those that keep them orthonormal as the logarithm of the masses changes by −∂ₓc/ε.
func (r *ritz) setRow(i int) {
	masses, y, pull := r.given.RawRowView(i), r.lines[1].Nodes, slices.Clone(r.costSlope.RawRowView(i))
	floats.AddConst(-floats.Dot(pull, masses), pull)
	floats.Scale(1/r.epsilon, pull)
	values, slopes, weighted := [][]float64{slices.Repeat([]float64{1}, len(y))}, [][]float64{make([]float64, len(y))}, make([]float64, len(y))
	for j := range r.across {
		value, slope := floats.MulTo(r.across[j].RawRowView(i), y, values[j]), floats.MulTo(r.byY[j].RawRowView(i), y, slopes[j])
		floats.Add(slope, values[j])
		for l := range 2 * len(values) {
			part := floats.Dot(floats.MulTo(weighted, masses, value), values[l%len(values)])
			floats.AddScaled(value, -part, values[l%len(values)])
			floats.AddScaled(slope, -part, slopes[l%len(values)])
		}
		size := math.Sqrt(floats.Dot(floats.MulTo(weighted, masses, value), value))
		floats.Scale(1/size, value)
		floats.Scale(1/size, slope)
		floats.Mul(floats.MulTo(weighted, masses, value), pull)
		floats.ScaleTo(r.byX[j].RawRowView(i), floats.Dot(weighted, value)/2, value)
		for _, lower := range values[1:] {
			floats.AddScaled(r.byX[j].RawRowView(i), floats.Dot(weighted, lower), lower)
		}
		values, slopes = append(values, value), append(slopes, slope)
	}
}

// term is a list of products of a function along the plan and one across it. The former runs fastest.
type term struct {
	along  *mat.Dense
	across []*mat.Dense
}

// means returns the means under the plan of the products of two terms' functions.
func (r *ritz) means(a, b term) *mat.Dense {
	k, nx := a.along.Dims()
	out := mat.NewDense(k*len(a.across), k*len(b.across), nil)
	par.For(len(a.across), 1, func(_, j, _ int) {
		var weighted mat.Dense
		weighted.MulElem(a.across[j], r.given)
		scaled, inner := mat.NewDense(k, nx, nil), make([]float64, nx)
		for l, other := range b.across {
			for i := range inner {
				inner[i] = floats.Dot(weighted.RawRowView(i), other.RawRowView(i))
			}
			for row := range k {
				floats.MulTo(scaled.RawRowView(row), a.along.RawRowView(row), inner)
			}
			out.Slice(j*k, (j+1)*k, l*k, (l+1)*k).(*mat.Dense).Mul(scaled, b.along.T())
		}
	})
	return out
}

// coupling returns the plan over the root of the product of its marginals.
func (r *ritz) coupling() *mat.Dense {
	var c mat.Dense
	c.Apply(func(i, l int, mass float64) float64 { return mass * math.Exp(r.logMu[i]/2) / math.Sqrt(r.nu[l]) }, r.given)
	return &c
}

// givenY returns a term's means given y, times √ν, with a row for each function.
func givenY(t term, coupling *mat.Dense) *mat.Dense {
	k, _ := t.along.Dims()
	_, ny := coupling.Dims()
	out := mat.NewDense(k*len(t.across), ny, nil)
	par.For(len(t.across), 1, func(_, j, _ int) {
		var weighted mat.Dense
		weighted.MulElem(t.across[j], coupling)
		out.Slice(j*k, (j+1)*k, 0, ny).(*mat.Dense).Mul(t.along, &weighted)
	})
	return out
}

func symmetric(m *mat.Dense) *mat.SymDense {
	return mat.NewSymDense(m.RawMatrix().Rows, m.RawMatrix().Data)
}

// forms returns Ī and the mean square. fit has a column for each function: the g, times √ν, of its projection.
func (r *ritz) forms() (stiffness, mass, fit *mat.Dense, ok bool) {
	// A function that is f(x) + g(y) but for rounding is stiff by this share of its mean square.
	// It must have far less mass than that, so the projection is made regular by far less.
	const rounding, regular = 1e-9, 1e-13
	u, first, second, byY, coupling := term{r.along, r.across}, term{r.alongSlope, r.across}, term{r.along, r.byX}, term{r.along, r.byY}, r.coupling()
	mass, stiffness = r.means(u, u), r.means(byY, byY)
	var part mat.Dense
	slopes, mixed := givenY(byY, coupling), r.means(first, second)
	part.Mul(slopes, slopes.T())
	stiffness.Sub(stiffness, &part)
	part.Scale(rounding*mat.Max(stiffness)/mat.Max(mass), mass)
	for _, m := range []mat.Matrix{&part, r.means(first, first), r.means(second, second), mixed, mixed.T()} {
		stiffness.Add(stiffness, m)
	}
	// These are the means of the products of g(y) − E[g | x], but that a constant g counts too.
	var gram mat.Dense
	gram.Mul(coupling.T(), coupling)
	gram.Apply(func(l, m int, value float64) float64 { return math.Sqrt(r.nu[l]*r.nu[m]) - value }, &gram)
	for l := range r.nu {
		gram.Set(l, l, gram.At(l, l)+1+regular)
	}
	var factors mat.Cholesky
	values, fit := givenY(u, coupling), new(mat.Dense)
	if !factors.Factorize(symmetric(&gram)) || factors.SolveTo(fit, values.T()) != nil {
		return nil, nil, nil, false
	}
	part.Mul(values, fit)
	mass.Sub(mass, &part)
	return stiffness, mass, fit, true
}

// slowest returns the least rates, and each one's change of the density on the grid. guess is near the first, or zero.
func (r *ritz) slowest(ctx context.Context, count int, guess, accuracy float64) (rates []complex128, modes []*mat.Dense, err error) {
	stiffness, mass, fit, ok := r.forms()
	// The form less a shift is definite only if that is below all rates.
	var factors mat.Cholesky
	var shift float64
	if !ok || !slices.ContainsFunc([]float64{0.98, 0.8, 0}, func(share float64) bool {
		var shifted mat.Dense
		shift = share * guess / r.epsilon
		shifted.Scale(-shift, mass)
		shifted.Add(&shifted, stiffness)
		return factors.Factorize(symmetric(&shifted))
	}) {
		return nil, nil, &pde.ToleranceError{Limit: "round-off defeats the solve for the modes"}
	}
	// The mean square is all but singular, so the pencil is taken in the variables in which the other form is the identity.
	n, root := mass.RawMatrix().Rows, factors.RawU().(*mat.TriDense).RawTriangular()
	divide := func(u []float64, side blas.Transpose) []float64 {
		blas64.Trsv(side, root, blas64.Vector{N: n, Data: u, Inc: 1})
		return u
	}
	found, err := solvers.Pencil{Symmetric: true, Shift: -shift, Diagonal: slices.Repeat([]float64{1}, n), Mass: solvers.Func(func(dst, u []float64) { copy(dst, u) }),
		Inverse: solvers.Func(func(dst, u []float64) {
			mat.NewVecDense(n, dst).MulVec(mass, mat.NewVecDense(n, divide(slices.Clone(u), blas.NoTrans)))
			divide(dst, blas.Trans)
		})}.Slowest(ctx, count, accuracy)
	if err != nil {
		return nil, nil, &pde.ToleranceError{Limit: err.Error()}
	}
	for _, mode := range found[:count] {
		rates, modes = append(rates, complex(r.epsilon, 0)*mode.Value), append(modes, r.change(divide(mode.Real, blas.NoTrans), fit))
	}
	return rates, modes, nil
}

// change returns the plan's density times a combination of the basis, less its projection.
func (r *ritz) change(coefficients []float64, fit *mat.Dense) *mat.Dense {
	nx, ny := r.given.Dims()
	out, g, factors := mat.NewDense(nx, ny, nil), mat.NewVecDense(ny, nil), new(mat.Dense)
	g.MulVec(fit, mat.NewVecDense(len(coefficients), coefficients))
	for l, mass := range r.nu {
		g.SetVec(l, g.AtVec(l)/math.Sqrt(mass))
	}
	factors.Mul(mat.NewDense(len(r.across), len(coefficients)/len(r.across), coefficients), r.along)
	for i := range nx {
		row, masses, root := out.RawRowView(i), r.given.RawRowView(i), math.Exp(r.logMu[i]/2)
		floats.ScaleTo(row, -root, g.RawVector().Data)
		floats.AddConst(-floats.Dot(row, masses), row)
		for j, across := range r.across {
			floats.AddScaled(row, factors.At(j, i), across.RawRowView(i))
		}
		floats.Scale(root/r.lines[0].Widths[i], floats.DivTo(row, floats.MulTo(row, row, masses), r.lines[1].Widths))
	}
	return out
}
