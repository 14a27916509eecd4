package fem

import (
	"context"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/solvers"
)

// Operator applies and factors forms that need not be symmetric or linear, as time steps
// do many times on one mesh. It keeps all the quadrature points, cell after cell, and
// coefficients are arrays over them. It serves one call at a time, which uses all cores.
type Operator struct {
	Space *Space
	// X holds the points by coordinate, and W their weights.
	X [][]float64
	W []float64

	order    int
	rule     *rule
	jets     *jets
	unknowns []int32
	// inverse holds ∂(r, s)/∂(x, y) as [Batch] does: once for a straight cell, at every point of a curved one.
	inverse [][]float64
	local   []float64
}

// jets is a [table] laid out for an operator.
type jets struct {
	// byPoint has, for each point, the rows ∂r, ∂s and value of the basis. byKind has all the
	// points' rows of one kind together, and transposed is the transpose of that.
	byPoint, byKind, transposed []float64
}

var jetTables memo[tableKey, *jets]

func (e *element) jets(q *rule) *jets {
	return jetTables.get(tableKey{e, q}, func() *jets {
		t, nq := e.table(q), len(q.w)
		size := 3 * nq * e.n
		j := &jets{make([]float64, size), make([]float64, size), make([]float64, size)}
		for kind, rows := range [][]float64{t.dr, t.ds, t.value} {
			for at, value := range rows {
				i, point := at/nq, at%nq
				j.byPoint[(3*point+kind)*e.n+i], j.byKind[(kind*nq+point)*e.n+i], j.transposed[(3*i+kind)*nq+point] = value, value, value
			}
		}
		return j
	})
}

// Operator returns the space's operator with a rule that is exact to the given degree.
func (V *Space) Operator(order int) *Operator {
	m, rule := V.Mesh, ruleOf(V.Mesh.Dim, order)
	n := m.NumCells() * len(rule.w)
	o := &Operator{Space: V, order: order, rule: rule, jets: V.element.jets(rule), W: make([]float64, 0, n), X: make([][]float64, m.Dim),
		local: make([]float64, m.NumCells()*V.element.n)}
	for k := range o.X {
		o.X[k] = make([]float64, 0, n)
	}
	var b Batch
	for c, q := 0, (&Quadrature{space: V, rule: rule}); c < m.NumCells(); c++ {
		b.reset(q, c, 1)
		for k, x := range b.X {
			o.X[k] = append(o.X[k], x...)
		}
		o.W, o.inverse, o.unknowns = append(o.W, b.W...), append(o.inverse, slices.Clone(b.inverse[0])), V.CellUnknowns(o.unknowns, c)
	}
	return o
}

// Order returns the degree to which the rule was asked to be exact.
func (o *Operator) Order() int { return o.order }

// PerCell returns the number of points in each cell.
func (o *Operator) PerCell() int { return len(o.rule.w) }

// operatorCells is how many cells are taken at a time, and operatorGrain how many are worth a core.
const operatorCells, operatorGrain = 24, 192

// each calls body on runs of cells, with a batch that holds their geometry and scratch.
func (o *Operator) each(grain int, body func(b *Batch)) {
	q := &Quadrature{space: o.Space, rule: o.rule}
	par.For(len(o.inverse), grain, func(_, lo, hi int) {
		b := batches.Get().(*Batch)
		for b.First, b.q = lo, q; b.First < hi; b.First += b.Cells {
			b.Cells, b.used = min(operatorCells, hi-b.First), 0
			b.inverse = append(b.inverse[:0], o.inverse[b.First:][:b.Cells]...)
			body(b)
		}
		b.q = nil
		batches.Put(b)
	})
}

// sample returns one kind of jet of the batch's gathered coefficients.
func (o *Operator) sample(b *Batch, local []float64, kind int) []float64 {
	n, nq := o.Space.element.n, o.PerCell()
	values := b.zeros(b.Cells * nq)
	dense.Gemm(b.Cells, nq, n, 1, local, n, o.jets.transposed[kind*nq:], 3*nq, values, nq)
	return values
}

// test weighs values, and sums them against one kind of jet of the basis.
func (o *Operator) test(b *Batch, local, values []float64, kind int) {
	n, nq := o.Space.element.n, o.PerCell()
	floats.Mul(values, o.W[b.First*nq:][:len(values)])
	dense.Gemm(b.Cells, n, nq, 1, values, nq, o.jets.byKind[kind*nq*n:], n, local, n)
}

const valueJet = 2

// gather returns the batch's part of o.local, set to the coefficients of u.
func (o *Operator) gather(b *Batch, u []float64) []float64 {
	n := o.Space.element.n
	local := o.local[b.First*n:][:b.Cells*n]
	for i, unknown := range o.unknowns[b.First*n:][:len(local)] {
		local[i] = u[unknown]
	}
	return local
}

func (o *Operator) scatter(load []float64) {
	clear(load)
	for i, unknown := range o.unknowns {
		load[unknown] += o.local[i]
	}
}

// Apply sets load to ∫ s v + f·∇v for each basis function v. body is given runs of points,
// from number first on, with the values and gradient of u there. It overwrites them with s
// and f. If load is nil, it only reads.
func (o *Operator) Apply(load, u []float64, body func(first int, value []float64, gradient [][]float64)) {
	o.each(operatorGrain, func(b *Batch) {
		local, gradient := o.gather(b, u), b.coordinates[:len(o.X)]
		value := o.sample(b, local, valueJet)
		for k := range gradient {
			gradient[k] = o.sample(b, local, k)
		}
		b.transform(gradient, 2, 1)
		if body(b.First*o.PerCell(), value, gradient); load == nil {
			return
		}
		b.transform(gradient, 1, 2)
		clear(local)
		o.test(b, local, value, valueJet)
		for k, f := range gradient {
			o.test(b, local, f, k)
		}
	})
	if load != nil {
		o.scatter(load)
	}
}

// Mass sets load to ∫ c u v for each basis function v. Either of c and u may be nil, for 1.
func (o *Operator) Mass(load, c, u []float64) {
	n, nq := o.Space.element.n, o.PerCell()
	o.each(2*operatorGrain, func(b *Batch) {
		local := o.local[b.First*n:][:b.Cells*n]
		var values []float64
		if u != nil {
			values = o.sample(b, o.gather(b, u), valueJet)
		} else {
			values = b.zeros(b.Cells * nq)
			floats.AddConst(1, values)
		}
		if clear(local); c != nil {
			floats.Mul(values, c[b.First*nq:][:len(values)])
		}
		o.test(b, local, values, valueJet)
	})
	o.scatter(load)
}

// Form is ∫ (c u + b·∇u) v + (D∇u + a u)·∇v, by its coefficients at a run of an operator's points.
type Form struct {
	// Mass is c. Advection holds a by coordinate, and Convection b.
	Mass                  []float64
	Advection, Convection [2][]float64
	// Diffusion holds D by its entries xx, xy and yy.
	Diffusion [3][]float64
}

// Factors is the LU factorisation of a [Form]. The unknowns inside cells are eliminated
// first, cell by cell (static condensation). No rows are exchanged: see [solvers.LU].
type Factors struct {
	// Fixed lists unknowns on the mesh's sides at which solutions are zero, as Dirichlet's condition has it.
	// Reactions holds what the latest solution has left of the load in each of their rows.
	Fixed     []int32
	Reactions []float64
	// Rim, if set, adds the sum of RimMass·u·v over its points to the form.
	Rim     *Rim
	RimMass []float64

	operator  *Operator
	condensed Matrix
	lu        *solvers.LU
	// interior holds each cell's trapezoid of Lᵀ, and then that of U.
	interior []float64
	lock     sync.Mutex
}

// NewFactors returns factors that are still to be found.
func (o *Operator) NewFactors() *Factors {
	V, e := o.Space, o.Space.element
	return &Factors{operator: o, condensed: Matrix{Condensed: V.newMatrix(), space: V},
		interior: make([]float64, 2*V.Mesh.NumCells()*dense.TrapezoidLen(e.n, e.interior))}
}

// Factor factors a form. body is given its coefficients, all zero, on runs of points from number first on.
// Later calls keep the ordering and the storage.
func (f *Factors) Factor(ctx context.Context, body func(first int, form *Form)) (err error) {
	o, e := f.operator, f.operator.Space.element
	n, k, nq, skeleton := e.n, e.interior, o.PerCell(), e.n-e.interior
	complements := make([]float64, len(o.inverse)*skeleton*skeleton)
	o.each(operatorCells, func(b *Batch) {
		form := Form{Mass: b.zeros(b.Cells * nq)}
		for _, arrays := range [][][]float64{form.Advection[:], form.Convection[:], form.Diffusion[:]} {
			for i := range arrays {
				arrays[i] = b.zeros(b.Cells * nq)
			}
		}
		body(b.First*nq, &form)
		trials, upper, lower := b.scratch(3*nq*n), b.scratch(n*n), b.scratch(n*n)
		for c := b.First; c < b.First+b.Cells; c++ {
			o.cellMatrix(upper, trials, c, &form, (c-b.First)*nq)
			if !f.condense(c, upper, lower, complements[c*skeleton*skeleton:]) {
				f.lock.Lock()
				err = &solvers.PivotError{Row: int(o.unknowns[c*n])}
				f.lock.Unlock()
			}
		}
	})
	if err != nil {
		return err
	}
	a := f.condensed.Condensed
	if clear(a.Val); f.Rim != nil {
		f.Rim.addMass(complements, skeleton, k, f.RimMass)
	}
	for c := range o.inverse {
		f.condensed.scatter(complements[c*skeleton*skeleton:], skeleton, o.unknowns[c*n:][k:n])
	}
	// The column of a fixed unknown is the identity's, so that its row is solved for the reaction. The pattern is symmetric.
	for _, column := range f.Fixed {
		for _, row := range a.Col[a.Start[column]:a.Start[column+1]] {
			entry := &a.Val[int(a.Start[row])+slices.Index(a.Col[a.Start[row]:], column)]
			if *entry = 0; row == column {
				*entry = 1
			}
		}
	}
	if f.lu != nil {
		return f.lu.Update(a)
	}
	f.lu, err = solvers.NewLU(ctx, a, f.condensed.options(solvers.Options{}))
	return err
}

// cellMatrix sets matrix to that of cell c, whose coefficients begin at the given place.
func (o *Operator) cellMatrix(matrix, trials []float64, c int, form *Form, at int) {
	n, nq, m := o.Space.element.n, o.PerCell(), o.inverse[c]
	clear(trials)
	for i, w := range o.W[c*nq:][:nq] {
		if len(m) > 4 && i > 0 {
			m = m[4:]
		}
		xx, xy, yy := w*form.Diffusion[0][at+i], w*form.Diffusion[1][at+i], w*form.Diffusion[2][at+i]
		x, y := w*form.Advection[0][at+i], w*form.Advection[1][at+i]
		rx, ry, sx, sy := m[0]*xx+m[1]*xy, m[0]*xy+m[1]*yy, m[2]*xx+m[3]*xy, m[2]*xy+m[3]*yy
		rs, bx, by := rx*m[2]+ry*m[3], w*form.Convection[0][at+i], w*form.Convection[1][at+i]
		pulled := [9]float64{rx*m[0] + ry*m[1], rs, m[0]*x + m[1]*y, rs, sx*m[2] + sy*m[3], m[2]*x + m[3]*y, m[0]*bx + m[1]*by, m[2]*bx + m[3]*by, w * form.Mass[at+i]}
		dense.Gemm(3, n, 3, 1, pulled[:], 3, o.jets.byPoint[3*i*n:], n, trials[3*i*n:], n)
	}
	clear(matrix)
	dense.GemmTN(n, n, 3*nq, 1, o.jets.byPoint, n, trials, n, matrix, n)
}

// condense eliminates the interior of cell c from its matrix in upper, and sets its Schur complement.
func (f *Factors) condense(c int, upper, lower, complement []float64) bool {
	n, k := f.operator.Space.element.n, f.operator.Space.element.interior
	for i := range n {
		for j := i; j < n; j++ {
			lower[i*n+j] = upper[j*n+i]
		}
	}
	if k > 0 && !dense.EliminateLU(n, k, upper, lower, n) {
		return false
	}
	packed := f.interior[2*c*dense.TrapezoidLen(n, k):]
	for _, factor := range [2][]float64{lower, upper} {
		for i := range k {
			copy(packed, factor[i*n+i:(i+1)*n])
			packed[0], packed = 1/packed[0], packed[n-i:]
		}
	}
	for i := k; i < n; i++ {
		row := complement[(i-k)*(n-k):]
		for j := k; j < i; j++ {
			row[j-k] = lower[j*n+i]
		}
		copy(row[i-k:], upper[i*n+i:(i+1)*n])
	}
	return true
}

// Solve sets u to the function whose form with each basis function is load. The two may be one slice.
func (f *Factors) Solve(u, load []float64) {
	o, V := f.operator, f.operator.Space
	n, k := V.element.n, V.element.interior
	size := dense.TrapezoidLen(n, k)
	copy(u, load)
	for c := 0; c < len(o.inverse) && k > 0; c++ {
		local := o.local[c*n:][:n]
		clear(local[copy(local, u[V.skeleton+c*k:][:k]):])
		dense.Forward(k, f.interior[2*c*size:], local)
		for j, unknown := range o.unknowns[c*n:][k:n] {
			u[unknown] += local[k+j]
		}
	}
	f.lu.Precondition(u[:V.skeleton], u[:V.skeleton])
	f.Reactions = f.Reactions[:0]
	for _, unknown := range f.Fixed {
		f.Reactions, u[unknown] = append(f.Reactions, u[unknown]), 0
	}
	for c := 0; c < len(o.inverse) && k > 0; c++ {
		local := o.local[c*n:][:n]
		for j, unknown := range o.unknowns[c*n:][k:n] {
			local[k+j] = u[unknown]
		}
		dense.Backward(k, f.interior[(2*c+1)*size:], local)
		copy(u[V.skeleton+c*k:], local[:k])
	}
}
