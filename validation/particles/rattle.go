package particles

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/spatial/r2"

	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/validation/internal/wall"
)

// state is a configuration of a gas, and what has been evaluated there.
type state struct {
	// q holds the coordinates, of which x is a view, and then a slack for each statistic.
	q []float64
	x pde.Points
	// residuals holds ξ, sizes the magnitude of its terms, and normals its gradients in q.
	residuals, sizes []float64
	normals          [][]float64
	// energy is H, and force is −∇H.
	energy float64
	force  []float64
	// logDet is ln det G, with G the Gram matrix of the normals.
	logDet float64
	// counts holds the number of particles in each quota's region.
	counts []int
}

// points returns the particles' part of a vector such as q.
func (g *gas) points(vector []float64) pde.Points {
	x := make(pde.Points, g.dim)
	for k := range x {
		x[k] = vector[k*g.Particles:][:g.Particles]
	}
	return x
}

func (g *gas) newState() *state {
	m := len(g.statistics)
	size := g.dim*g.Particles + m
	s := &state{q: make([]float64, size), force: make([]float64, size), residuals: make([]float64, m), sizes: make([]float64, m), counts: make([]int, len(g.quotas))}
	for range m {
		s.normals = append(s.normals, make([]float64, size))
	}
	s.x = g.points(s.q)
	return s
}

// walker is one Markov chain.
type walker struct {
	*gas
	rng *rand.Rand
	// next is the proposal from now, and back the end of its reverse step.
	now, next, back              *state
	momentum, proposed, reversed []float64
	slacks                       []slack
	// spacing is nil but for a log-gas that meets a wall or a rim.
	spacing *spacing
	// frequency is that of the slowest motion, and rejecting the rate in the warm-up.
	dt, frequency, rejecting float64
	// uniform, in (−1, 1), decides the Metropolis tests.
	uniform float64
	done    Work

	// centre and core are the place and the size of the bulk.
	centre pde.Points
	core   float64
	// leapt is the share of the particles that a round of leaps moves, and squares its scratch.
	leapt   float64
	squares pde.Points

	sums interface {
		Sum(field, x [][]float64) float64
	}
	scratch             pde.Points
	matrix, multipliers []float64
	mirrors             []wall.Mirror
}

// step makes one move of the chain, and returns why it was rejected or, for the
// Metropolis test, with what chance.
func (w *walker) step() (r Rejection) {
	if w.done.Steps++; w.leaps() && w.done.Steps%leapEvery == 0 {
		w.leap()
	}
	damping := math.Exp(-w.friction() * w.dt)
	w.refresh(damping)
	// The test's uniform number drifts slowly instead of being drawn anew, which keeps the
	// law and the rate of rejection (Neal, 2020). Rejections then come in bursts, in
	// which their reversals cancel, and between which the gas coasts.
	if w.uniform += (1 - damping) * w.rng.Float64(); w.uniform > 1 {
		w.uniform -= 2
	}
	if r = w.propose(); r == (Rejection{}) {
		r = w.checkReverse()
	}
	if r == (Rejection{}) {
		kinetic := (floats.Dot(w.proposed, w.proposed) - floats.Dot(w.momentum, w.momentum)) / 2
		ratio := math.Exp(-w.beta*(w.next.energy-w.now.energy+kinetic) - (w.next.logDet-w.now.logDet)/2)
		if r.Metropolis = max(0, 1-ratio); math.IsNaN(ratio) {
			r.Metropolis = 1
		}
		if r.Total = r.Metropolis; math.Abs(w.uniform) < ratio {
			w.uniform /= ratio
			w.accept()
			return r
		}
	} else {
		r.Total = 1
	}
	floats.Scale(-1, w.momentum)
	return r
}

func (w *walker) accept() {
	w.now, w.next = w.next, w.now
	w.momentum, w.proposed = w.proposed, w.momentum
}

// refresh keeps a share of the momentum, and draws the rest.
func (w *walker) refresh(kept float64) {
	fresh := math.Sqrt((1 - kept*kept) / w.beta)
	for i, y := range w.momentum {
		w.momentum[i] = kept*y + fresh*w.rng.NormFloat64()
	}
	w.project(w.momentum, w.now)
}

// project removes from y its part along the normals of s, and sets s.logDet.
func (w *walker) project(y []float64, s *state) {
	for a, normal := range s.normals {
		w.multipliers[a] = floats.Dot(normal, y)
	}
	s.logDet = w.solve(s, s)
	for a, normal := range s.normals {
		floats.AddScaled(y, -w.multipliers[a], normal)
	}
}

// solve divides the multipliers by the matrix of the products of two states' normals, and
// returns the logarithm of its determinant. The matrix is tiny and nearly a Gram matrix,
// so plain elimination will do.
func (w *walker) solve(rows, columns *state) (logDet float64) {
	m, x := len(w.multipliers), w.multipliers
	for a, row := range rows.normals {
		for b, column := range columns.normals {
			w.matrix[a*m+b] = floats.Dot(row, column)
		}
	}
	for a := range m {
		pivot := w.matrix[a*m:][:m]
		for b := range m {
			if factor := w.matrix[b*m+a] / pivot[a]; b != a {
				floats.AddScaled(w.matrix[b*m:][:m], -factor, pivot)
				x[b] -= factor * x[a]
			}
		}
		logDet += math.Log(pivot[a])
	}
	for a := range x {
		x[a] /= w.matrix[a*m+a]
	}
	return logDet
}

// propose takes a RATTLE step from now to next.
func (w *walker) propose() Rejection {
	floats.AddScaledTo(w.proposed, w.momentum, w.dt/2, w.now.force)
	if !w.shoot(w.next, w.now, w.proposed) {
		return Rejection{Forward: 1}
	}
	if !w.count(w.next) {
		return Rejection{Region: 1}
	}
	w.weigh(w.next)
	floats.AddScaled(w.proposed, w.dt/2, w.next.force)
	w.project(w.proposed, w.next)
	return Rejection{}
}

// checkReverse sees that the step back from next ends at now.
func (w *walker) checkReverse() Rejection {
	if len(w.statistics) == 0 && len(w.mirrors) == 0 && len(w.quotas) == 0 {
		return Rejection{} // the leapfrog step is reversible
	}
	floats.AddScaledTo(w.reversed, w.proposed, -w.dt/2, w.next.force)
	floats.Scale(-1, w.reversed)
	if !w.shoot(w.back, w.next, w.reversed) {
		return Rejection{Backward: 1}
	}
	floats.Sub(w.back.q, w.now.q)
	allowed := 1e-6*w.dt*w.dt*floats.Dot(w.momentum, w.momentum)/float64(len(w.momentum)) + 1e-22*floats.Dot(w.now.q, w.now.q)
	if !(floats.Dot(w.back.q, w.back.q) <= allowed) {
		return Rejection{Reversibility: 1}
	}
	return Rejection{}
}

// shoot drifts from one state to another with the velocity y, to which Newton's method
// adds what it takes, along the first state's normals, to end on the constraints. It
// leaves in y the velocity on arrival, and reports whether it has converged.
func (w *walker) shoot(to, from *state, y []float64) bool {
	const mostIterations = 40
	w.raiseMirrors(from)
	for range mostIterations {
		w.drift(to, from, y, false)
		if w.constrain(to); to.holds() {
			if len(w.mirrors) > 0 {
				w.drift(to, from, y, true)
			}
			return true
		}
		copy(w.multipliers, to.residuals)
		if math.IsNaN(w.solve(to, from)) || math.IsNaN(floats.Sum(w.multipliers)) {
			return false
		}
		for a, normal := range from.normals {
			floats.AddScaled(y, -w.multipliers[a]/w.dt, normal)
		}
	}
	return false
}

// holds reports whether the constraints hold to round-off.
func (s *state) holds() bool {
	for a, residual := range s.residuals {
		if !(math.Abs(residual) <= 2e-13*s.sizes[a]) {
			return false
		}
	}
	return true
}

// drift moves for one step with the velocity y. With turn, it turns y as the mirrors do.
func (w *walker) drift(to, from *state, y []float64, turn bool) {
	moved := w.spacing.inX(y)
	floats.AddScaledTo(to.q, from.q, w.dt, moved)
	if len(w.mirrors) == 0 {
		return
	}
	velocity := w.points(moved)
	if w.dim == 3 {
		w.turnBack(to, from, velocity, turn)
		return
	}
	for i := range w.Particles {
		end, turned := wall.Bounce(wall.At(from.x, i), r2.Scale(w.dt, wall.At(velocity, i)), w.mirrors...)
		if wall.Put(to.x, i, end); turn {
			wall.Put(velocity, i, r2.Scale(1/w.dt, turned))
		}
	}
	if turn {
		w.spacing.fromX(y)
	}
}

// weigh sets the energy and the force of s.
func (w *walker) weigh(s *state) {
	w.done.ForceEvaluations++
	n, force, values, slopes := float64(w.Particles), w.points(s.force), w.scratch[0], w.scratch[1:]
	logs := w.sums.Sum(force, s.x)
	w.problem.Potential.Value(values, s.x, 0)
	w.problem.Potential.Gradient(slopes, s.x, 0)
	s.energy = w.weight*floats.Sum(values)/n - logs/(n*n)
	floats.Scale(2/(n*n), s.force)
	addScaled(force, force, -w.weight/n, slopes)
	if w.spacing.pullBack(s.force); !w.spacing.inOrder(s.x[0]) {
		s.energy = math.Inf(1)
	}
}

// settle brings the start onto the constraints by a damped Newton's method.
func (w *walker) settle() error {
	w.count(w.now)
	w.raiseMirrors(w.now)
	w.openSlacks()
	misfit := func(s *state) float64 {
		return floats.Norm(floats.DivTo(slices.Clone(s.residuals), s.residuals, w.now.sizes), 2)
	}
	for tries := 0; tries < 500 && !w.now.holds(); tries++ {
		copy(w.multipliers, w.now.residuals)
		w.solve(w.now, w.now)
		clear(w.proposed)
		for a, normal := range w.now.normals {
			floats.AddScaled(w.proposed, -w.multipliers[a], normal)
		}
		w.drift(w.next, w.now, w.proposed, false)
		if w.constrain(w.next); !(misfit(w.next) < misfit(w.now)) || !w.count(w.next) {
			w.dt /= 2
			continue
		}
		w.now, w.next, w.dt = w.next, w.now, min(1, 2*w.dt)
		w.raiseMirrors(w.now)
	}
	w.weigh(w.now)
	w.project(w.momentum, w.now)
	switch {
	case !finite(pde.Points{w.now.force, {w.now.energy}}) && w.From != nil:
		return pde.Refuse("from", "the energy there is not finite: two points coincide, or the potential is undefined at one")
	case !w.now.holds() || !w.count(w.now) || !finite(pde.Points{w.now.force, {w.now.energy, w.now.logDet}}):
		return pde.Refuse("coulomb.constraint", "no start was found for %d particles: the constraints are infeasible for so few, or their gradients are dependent", w.Particles)
	}
	return nil
}
