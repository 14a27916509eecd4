package solvers

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// An Operator is a square linear map. A [CSR] is one.
type Operator interface {
	// MulVec sets dst to A·x. The two do not overlap.
	MulVec(dst, x []float64)
}

// A Preconditioner approximates an operator's inverse. [ILU], [LU] and [SPD] are such.
type Preconditioner interface {
	// Precondition sets dst to about A⁻¹r. The two do not overlap.
	Precondition(dst, r []float64)
}

// Func makes a function an [Operator] or a [Preconditioner].
type Func func(dst, x []float64)

// MulVec calls f.
func (f Func) MulVec(dst, x []float64) { f(dst, x) }

// Precondition calls f.
func (f Func) Precondition(dst, r []float64) { f(dst, r) }

// Krylov holds the settings and the storage of iterative methods; its zero value
// works. After its first solve it allocates nothing, and it serves one solve at a time.
//
// Each method starts from the x that it is given, takes nil for no preconditioner, and
// stops when the true residual has ‖b − Ax‖₂ ≤ Tolerance·‖b‖₂. That norm is blind to
// rows that are light: scale them first if they matter. A method that does not get
// there returns an [AccuracyError].
type Krylov struct {
	Tolerance     float64 // 1e-10 by default
	MaxIterations int     // 1000 by default
	Restart       int     // GMRES's steps between restarts, 30 by default

	vectors [][]float64
	small   []float64
}

// An iteration is one solve. Its residual is scaled to length 1 at each restart, so
// that inner products neither overflow nor underflow.
type iteration struct {
	*Krylov
	ctx   context.Context
	a     Operator
	m     Preconditioner
	x, r  []float64
	unit  float64 // of the residual
	goal  float64 // for the scaled residual
	steps int
}

type krylovMethod int

const (
	conjugateGradients krylovMethod = iota
	biCGStab
	gmres
)

// CG solves Ax = b by conjugate gradients. A and M must be symmetric positive definite.
func (k *Krylov) CG(ctx context.Context, a Operator, m Preconditioner, x, b []float64) (Stats, error) {
	return k.solve(ctx, conjugateGradients, a, m, x, b)
}

// BiCGStab solves Ax = b by van der Vorst's method, preconditioned on the right.
func (k *Krylov) BiCGStab(ctx context.Context, a Operator, m Preconditioner, x, b []float64) (Stats, error) {
	return k.solve(ctx, biCGStab, a, m, x, b)
}

// GMRES solves Ax = b by Saad's flexible GMRES: M may change from step to step.
func (k *Krylov) GMRES(ctx context.Context, a Operator, m Preconditioner, x, b []float64) (Stats, error) {
	return k.solve(ctx, gmres, a, m, x, b)
}

// solve restarts a method from the true residual until that is small. A method
// returns when its own residual is small or it breaks down.
func (k *Krylov) solve(ctx context.Context, method krylovMethod, a Operator, m Preconditioner, x, b []float64) (Stats, error) {
	if len(x) != len(b) {
		panic(mat.ErrShape)
	}
	it := iteration{Krylov: k, ctx: ctx, a: a, m: m, x: x}
	it.r = it.vector(0)
	tolerance, size := cmp.Or(k.Tolerance, defaultTolerance), norm(b)
	if size == 0 {
		clear(x)
		return Stats{}, nil
	}
	for before := math.Inf(1); ; before = it.unit {
		a.MulVec(it.r, x)
		floats.SubTo(it.r, b, it.r)
		it.unit = norm(it.r)
		stats := Stats{Iterations: it.steps, BackwardError: it.unit / size}
		if stats.BackwardError <= tolerance || ctx.Err() != nil {
			return stats, ctx.Err()
		}
		if !(it.unit < before) || !it.next() {
			return stats, &AccuracyError{stats.Iterations, stats.BackwardError, tolerance}
		}
		it.goal = tolerance * size / it.unit
		floats.Scale(1/it.unit, it.r)
		switch method {
		case conjugateGradients:
			it.conjugateGradients()
		case biCGStab:
			it.biCGStab()
		case gmres:
			it.gmres()
		}
	}
}

// norm is the Euclidean norm, by the fast way if that is safe.
func norm(x []float64) float64 {
	if square := floats.Dot(x, x); square > 1e-280 && square < 1e280 {
		return math.Sqrt(square)
	}
	return floats.Norm(x, 2)
}

// next counts a step, or reports that none is left.
func (it *iteration) next() bool {
	if it.steps >= cmp.Or(it.MaxIterations, 1000) || it.ctx.Err() != nil {
		return false
	}
	it.steps++
	return true
}

func (it *iteration) vector(k int) []float64 {
	for len(it.vectors) <= k {
		it.vectors = append(it.vectors, nil)
	}
	it.vectors[k] = resized(it.vectors[k], len(it.x))
	return it.vectors[k]
}

func (it *iteration) precondition(dst, r []float64) {
	if it.m == nil {
		copy(dst, r)
		return
	}
	it.m.Precondition(dst, r)
}

// move adds step·p to x, given q = Ap, and reports whether the method is done.
func (it *iteration) move(step float64, p, q []float64) (done bool) {
	if !(math.Abs(step) <= math.MaxFloat64) || step == 0 {
		return true
	}
	floats.AddScaled(it.x, step*it.unit, p)
	floats.AddScaled(it.r, -step, q)
	return norm(it.r) <= it.goal
}

func (it *iteration) conjugateGradients() {
	z, p, q := it.vector(1), it.vector(2), it.vector(3)
	it.precondition(p, it.r)
	rz := floats.Dot(it.r, p)
	for {
		it.a.MulVec(q, p)
		if it.move(rz/floats.Dot(p, q), p, q) || !it.next() {
			return
		}
		it.precondition(z, it.r)
		before := rz
		rz = floats.Dot(it.r, z)
		floats.AddScaledTo(p, z, rz/before, p)
	}
}

func (it *iteration) biCGStab() {
	shadow, p, v, z, t := it.vector(1), it.vector(2), it.vector(3), it.vector(4), it.vector(5)
	copy(shadow, it.r)
	copy(p, it.r)
	for rho := 1.0; ; {
		it.precondition(z, p)
		it.a.MulVec(v, z)
		alpha := rho / floats.Dot(shadow, v)
		if it.move(alpha, z, v) {
			return
		}
		it.precondition(z, it.r)
		it.a.MulVec(t, z)
		length := norm(t)
		omega := floats.Dot(t, it.r) / length / length
		if it.move(omega, z, t) || !it.next() {
			return
		}
		before := rho
		rho = floats.Dot(shadow, it.r)
		floats.AddScaled(p, -omega, v)
		floats.AddScaledTo(p, it.r, rho/before*alpha/omega, p)
	}
}

// gmres keeps the orthonormal basis in the even vectors, from the residual on, and
// its preconditioned images in the odd ones.
func (it *iteration) gmres() {
	m := cmp.Or(max(it.Restart, 0), 30)
	it.small = resized(it.small, (m+3)*(m+1))
	column := func(j int) []float64 { return it.small[j*(m+1):][:m+1] } // of the Hessenberg matrix
	cos, sin, g := column(m), column(m+1), column(m+2)
	g[0] = 1
	n := 0
	for {
		z, w, h := it.vector(2*n+1), it.vector(2*n+2), column(n)
		it.precondition(z, it.vector(2*n))
		it.a.MulVec(w, z)
		for i := range n + 1 {
			h[i] = floats.Dot(w, it.vector(2*i))
			floats.AddScaled(w, -h[i], it.vector(2*i))
		}
		for i := range n {
			h[i], h[i+1] = cos[i]*h[i]+sin[i]*h[i+1], cos[i]*h[i+1]-sin[i]*h[i]
		}
		length := norm(w)
		pivot := math.Hypot(h[n], length)
		if !(pivot > 0) {
			break
		}
		cos[n], sin[n], h[n] = h[n]/pivot, length/pivot, pivot
		g[n], g[n+1] = cos[n]*g[n], -sin[n]*g[n]
		if n++; n == m || math.Abs(g[n]) <= it.goal || !it.next() {
			break
		}
		floats.Scale(1/length, w)
	}
	for j := n - 1; j >= 0; j-- {
		y := g[j] / column(j)[j]
		floats.AddScaled(g[:j], -y, column(j)[:j])
		floats.AddScaled(it.x, y*it.unit, it.vector(2*j+1))
	}
}
