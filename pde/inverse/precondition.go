package inverse

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/fem"
	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/quad"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/solvers"
)

// preconditioner approximates the inverse of an ambient problem's curvature.
//
// The norms hold the highest derivatives in space and in time, and all else is
// compact beside them, so inverting them keeps the iterations level under
// refinement. In the modes of time they fall apart into one sparse system
// value + θ·rate for each mode.
//
// The data and the action outweigh the norms on a few dozen smooth functions that
// live where the mass is. On their span, the norms' inverse is replaced by that of
// a block-tridiagonal model of the whole curvature. The data are so stiff that even
// what they see of the other functions would matter, so that coupling is
// eliminated, as in a block factorisation.
type preconditioner struct {
	nodes, size int
	// modes has a column for each mode of time. It has the θ in thetas, rounded
	// so that a few factorisations serve all, and is solved by systems.
	modes, thetas []float64
	systems       []*solvers.SPD

	// coarse has a row for each smooth function. In it, rate is the identity and
	// value is the diagonal stiffness. transposed has a column for each.
	coarse, transposed, stiffness []float64
	// motion is the norms and the action on them, and model the factors, at the
	// breaks, of that plus the data's term. seen holds each frame's Jacobian on them.
	motion *condensed
	model  *blocks
	seen   [][][]float64

	// products is how many iterations the last solve took, and near whether its
	// step was small. drift sums the steps' sizes since motion was assembled,
	// and failures counts the solves that did not converge.
	products, failures int
	near               bool
	drift              float64
}

// The coarse functions and their motion are found anew once the iterations and
// the drift are past these.
const staleProducts, staleDrift = 8, 0.3

// If fresh ones need more than manyProducts iterations, their number is doubled, up to maxCoarse.
const manyProducts, maxCoarse = 20, 128

// prepare gives the scheme a preconditioner that suits this operator.
func (o *operator) prepare(ctx context.Context) (err error) {
	if o.inverse == nil {
		if o.inverse, err = newPreconditioner(ctx, o); err != nil {
			return err
		}
	}
	p := o.inverse
	size := max(o.coarseSize, min(28+4*len(o.Features), maxCoarse))
	if p.products > manyProducts && p.drift < staleDrift {
		size = min(2*size, maxCoarse)
	}
	if p.motion == nil || size > o.coarseSize || p.products > staleProducts && p.drift > staleDrift {
		o.coarseSize = size
		if err := p.findCoarse(o); err != nil {
			return err
		}
		if err := p.assembleMotion(ctx, o); err != nil {
			return err
		}
	}
	p.seen = make([][][]float64, len(o.frames))
	grams := make([][]float64, len(o.frames))
	par.For(len(o.frames), 1, func(_, k, _ int) {
		p.seen[k] = slices.Collect(slices.Chunk(p.restrict(slices.Concat(o.frames[k].jacobian...)), len(p.stiffness)))
		grams[k] = gram(p.seen[k], func(j int) float64 { return o.weight(k, j) })
	})
	for _, stiffening := range stiffenings {
		p.model = p.motion.breaks.clone()
		for k, local := range grams {
			p.model.addNode(p.model.line.node(o.Data[k].Time), local)
		}
		if p.model.stiffen(stiffening).factor() {
			return nil
		}
	}
	return errRounding
}

// Rounding in its largest terms can make the model indefinite. These shares of its
// diagonal are added until it is not.
var stiffenings = [...]float64{0, 1e-12, 1e-9, 1e-6}

var errRounding = errors.New("rounding has made the norms indefinite: the cells are too small for the H² norm")

func newPreconditioner(ctx context.Context, o *operator) (*preconditioner, error) {
	p := &preconditioner{nodes: o.line.nodes(), size: o.size, near: !o.searching}
	thetas, modes, ok := eigenpairs(mat.DenseCopyOf(o.penalty.stiffness), mat.DenseCopyOf(o.penalty.mass))
	if !ok {
		return nil, errRounding
	}
	p.modes = modes.RawMatrix().Data
	for _, theta := range thetas {
		p.thetas = append(p.thetas, math.Exp2(math.Round(math.Log2(1+max(0, theta))))-1)
	}
	options := solvers.Options{Method: solvers.Direct, Dim: o.mesh.Dim, Coords: interleave(o.whole.space.Nodes())}
	distinct := slices.Compact(slices.Clone(p.thetas))
	systems := make([]*solvers.SPD, len(distinct))
	if par.Each(len(distinct), func(i int) (err error) {
		a := o.penalty.value.Clone()
		floats.AddScaled(a.Val, distinct[i], o.penalty.rate.Val)
		systems[i], err = solvers.NewSPD(ctx, a, options)
		return err
	}) != nil {
		return nil, errRounding
	}
	for _, theta := range p.thetas {
		p.systems = append(p.systems, systems[slices.Index(distinct, theta)])
	}
	return p, nil
}

// interleave returns coordinates point after point.
func interleave(x [][]float64) (flat []float64) {
	for i := range x[0] {
		for k := range x {
			flat = append(flat, x[k][i])
		}
	}
	return flat
}

// eigenpairs solves a·v = θ·b·v for symmetric a and positive b. The values ascend,
// and the vectors are columns, orthonormal under b.
func eigenpairs(a, b *mat.Dense) (values []float64, vectors *mat.Dense, ok bool) {
	n, _ := a.Dims()
	var cholesky mat.Cholesky
	var root mat.TriDense
	if !cholesky.Factorize(mat.NewSymDense(n, b.RawMatrix().Data)) {
		return nil, nil, false
	}
	cholesky.UTo(&root)
	// A warning of ill conditioning leaves the inverse in place.
	_ = root.InverseTri(&root)
	var reduced, inner mat.Dense
	reduced.Product(root.T(), a, &root)
	var eigen mat.EigenSym
	if !scalar.Finite(mat.Sum(&reduced)) || !eigen.Factorize(mat.NewSymDense(n, reduced.RawMatrix().Data), true) {
		return nil, nil, false
	}
	eigen.VectorsTo(&inner)
	vectors = new(mat.Dense)
	vectors.Mul(&root, &inner)
	return eigen.Values(nil), vectors, true
}

// findCoarse finds the functions with the most variance under the densities for
// their norm, by subspace iteration: two rounds from noise, or one from the last found.
func (p *preconditioner) findCoarse(o *operator) error {
	mass, t := make([]float64, len(o.energies[0].Mass)), o.table
	for _, e := range o.energies {
		floats.Add(mass, e.Mass)
	}
	functions := make([][]float64, min(p.size, o.coarseSize))
	from, rounds := t, 2
	if last := o.lastCoarse; len(last.functions) == len(functions) && last.space.Mesh == o.mesh {
		// They are read at this scheme's points, whatever their degree.
		copy(functions, last.functions)
		from.sampling, rounds = last.space.Sampling(o.whole.r, o.whole.s), 1
	} else {
		for k := range functions {
			functions[k] = noise(p.size, uint64(k))
		}
	}
	// This mode turns about once between two observations.
	system := p.systems[min(len(o.Data), p.nodes)-1]
	for range rounds {
		par.For(len(functions), 1, func(_, k, _ int) {
			values := from.direction(functions[k])
			floats.Mul(values, mass)
			functions[k] = make([]float64, p.size)
			system.Precondition(functions[k], t.project(values))
		})
		functions = orthonormalise(functions, o.penalty.rate)
	}
	o.lastCoarse.space, o.lastCoarse.functions = o.whole.space, functions
	n, flat := len(functions), slices.Concat(functions...)
	products := func(a *solvers.CSR) *mat.Dense {
		images, sums := make([]float64, len(flat)), make([]float64, n*n)
		par.For(n, 1, func(_, k, _ int) { a.MulVec(images[k*p.size:][:p.size], functions[k]) })
		dense.GemmNT(n, n, p.size, 1, flat, p.size, images, p.size, sums, n)
		return mat.NewDense(n, n, sums)
	}
	stiffness, turn, ok := eigenpairs(products(o.penalty.value), products(o.penalty.rate))
	if !ok {
		return errRounding
	}
	p.stiffness, p.coarse = stiffness, make([]float64, len(flat))
	dense.GemmTN(n, p.size, n, 1, turn.RawMatrix().Data, n, flat, p.size, p.coarse, p.size)
	p.transposed = mat.DenseCopyOf(mat.NewDense(n, p.size, p.coarse).T()).RawMatrix().Data
	return nil
}

// orthonormalise is Gram and Schmidt's method under a product. It drops the
// vectors that depend on those before them.
func orthonormalise(vectors [][]float64, product *solvers.CSR) (kept [][]float64) {
	var images [][]float64
	for _, v := range vectors {
		before := floats.Norm(v, 2)
		for l := range 2 * len(kept) {
			floats.AddScaled(v, -floats.Dot(v, images[l%len(kept)]), kept[l%len(kept)])
		}
		if !(floats.Norm(v, 2) > 1e-12*before) {
			continue
		}
		image := make([]float64, len(v))
		product.MulVec(image, v)
		scale := 1 / math.Sqrt(floats.Dot(v, image))
		floats.Scale(scale, v)
		floats.Scale(scale, image)
		kept, images = append(kept, v), append(images, image)
	}
	return kept
}

// restrict returns the products of some vectors with the coarse functions.
func (p *preconditioner) restrict(vectors []float64) []float64 {
	n, count := len(p.stiffness), len(vectors)/p.size
	products := make([]float64, count*n)
	par.For(count, rowsAtOnce, func(_, lo, hi int) {
		dense.Gemm(hi-lo, n, p.size, 1, vectors[lo*p.size:], p.size, p.transposed, n, products[lo*n:], n)
	})
	return products
}

// rowsAtOnce is the share of a matrix product that one core takes.
const rowsAtOnce = 12

// prolong adds factor times a path of coarse functions to dst.
func (p *preconditioner) prolong(dst []float64, factor float64, coefficients []float64) {
	n := len(p.stiffness)
	par.For(p.nodes, rowsAtOnce, func(_, lo, hi int) {
		dense.Gemm(hi-lo, p.size, n, factor, coefficients[lo*n:], n, p.coarse, p.size, dst[lo*p.size:], p.size)
	})
}

// tabulate returns the coarse functions and their gradients, a row for each point of a patch.
func (p *preconditioner) tabulate(on *patch) (values []float64, gradients [][]float64) {
	n := len(p.stiffness)
	arrays := pde.NewPoints(1+len(on.x), n*on.x.Len())
	on.q.ForBatches(func(b *fem.Batch) {
		own := append([][]float64{b.Array()}, b.Vector()...)
		for k := range n {
			u := &fem.Function{Space: on.space, Values: p.coarse[k*p.size:][:p.size]}
			b.Values(own[0], u)
			b.Gradient(own[1:], u)
			for j, array := range arrays {
				for i, value := range own[j] {
					array[(b.First*on.q.PerCell()+i)*n+k] = value
				}
			}
		}
	})
	return arrays[0], arrays[1:]
}

// assembleMotion assembles the norms and the action's curvature on the coarse functions.
func (p *preconditioner) assembleMotion(ctx context.Context, o *operator) error {
	n := len(p.stiffness)
	motion := newBlocks(o.line, n)
	values, gradients := p.tabulate(o.whole)
	timePoints := o.line.quadrature(quad.Gauss(o.line.degree + 1))
	err := par.Each(o.line.elements(), func(e int) error {
		// The action's model at the middle time point serves the whole element.
		first, end := o.within(o.line, e)
		local := galerkinCurvature(o.energies[(first+end)/2], n, values, gradients)
		if local == nil {
			local = make([]float64, 4*n*n)
		}
		floats.Scale(o.Lambda/2, local)
		for k, stiffness := range p.stiffness {
			local[k*(2*n+1)] += stiffness
			local[(n+k)*(2*n+1)]++
		}
		motion.addSteady(timePoints[e*(o.line.degree+1):][:o.line.degree+1], local)
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	for _, stiffening := range stiffenings {
		if p.motion, p.drift = motion.stiffen(stiffening).condense(), 0; p.motion != nil {
			return nil
		}
	}
	return errRounding
}

// solveRest applies the inverse of the norms, less its part on the coarse functions.
func (p *preconditioner) solveRest(residual []float64) []float64 {
	n := len(p.stiffness)
	loads, solved := make([]float64, len(residual)), make([]float64, len(residual))
	dense.GemmTN(p.nodes, p.size, p.nodes, 1, p.modes, p.nodes, residual, p.size, loads, p.size)
	par.For(p.nodes, 1, func(_, i, _ int) {
		p.systems[i].Precondition(solved[i*p.size:][:p.size], loads[i*p.size:][:p.size])
	})
	own := p.restrict(loads)
	for i := range own {
		own[i] /= p.stiffness[i%n] + p.thetas[i/n]
	}
	p.prolong(solved, -1, own)
	clear(loads)
	dense.Gemm(p.nodes, p.size, p.nodes, 1, p.modes, p.nodes, solved, p.size, loads, p.size)
	return loads
}

// precondition solves on the coarse functions, then on the rest, and then on the
// coarse functions again.
func (o *operator) precondition(residual []float64) []float64 {
	p := o.inverse
	n := len(p.stiffness)
	coarse := sight{
		part:     func(x []float64, k int) []float64 { return x[p.model.line.node(o.Data[k].Time)*n:][:n] },
		jacobian: func(k int) [][]float64 { return p.seen[k] },
	}
	load, extend := p.motion.reduce(p.restrict(residual))
	rest := slices.Clone(residual)
	o.addData(rest, -1, o.sight(), coarse, p.model.solve(load))
	z := p.solveRest(rest)
	o.addData(load, -1, coarse, o.sight(), z)
	p.prolong(z, 1, extend(p.model.solve(load)))
	return z
}
