package galerkin

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/interp"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/evolve"
)

// affine is the map ξ ↦ shift + matrix·ξ, with the matrix by rows.
type affine struct {
	shift  [2]float64
	matrix [4]float64
}

var identity = affine{matrix: [4]float64{1, 0, 0, 1}}

func (a affine) det() float64 { return a.matrix[0]*a.matrix[3] - a.matrix[1]*a.matrix[2] }

func (a affine) turn(x, y float64) (float64, float64) {
	return a.matrix[0]*x + a.matrix[1]*y, a.matrix[2]*x + a.matrix[3]*y
}

func (a affine) at(p [2]float64) [2]float64 {
	x, y := a.turn(p[0], p[1])
	return [2]float64{a.shift[0] + x, a.shift[1] + y}
}

// after returns the map that applies b, and then a.
func (a affine) after(b affine) (c affine) {
	c.shift = a.at(b.shift)
	c.matrix[0], c.matrix[2] = a.turn(b.matrix[0], b.matrix[2])
	c.matrix[1], c.matrix[3] = a.turn(b.matrix[1], b.matrix[3])
	return c
}

func (a affine) inverse() affine {
	f := 1 / a.det()
	b := affine{matrix: [4]float64{f * a.matrix[3], -f * a.matrix[1], -f * a.matrix[2], f * a.matrix[0]}}
	b.shift[0], b.shift[1] = b.turn(-a.shift[0], -a.shift[1])
	return b
}

// apply sets dst to the images of the points x.
func (a affine) apply(dst, x pde.Points) {
	last := len(x) - 1
	for i, xi := range x[0] {
		p := a.at([2]float64{xi, float64(last) * x[last][i]})
		dst[last][i], dst[0][i] = p[1], p[0]
	}
}

func (a affine) of(m *mesh.Mesh) *mesh.Mesh {
	if a == identity {
		return m
	}
	return m.Mapped(a.shift, a.matrix)
}

func (a affine) vector() []float64 { return append(a.shift[:], a.matrix[:]...) }

func affineOf(v []float64) affine { return affine{[2]float64(v), [4]float64(v[2:])} }

// motion is an affine frame that follows a cloud. It moves with the linear field that best
// fits the velocity which the cloud would have if it kept its shape in the frame. So a Gaussian
// under a linear drift stands still in it. Any smooth frame gives the same solution.
//
// It is an [evolve.System], whose state takes a round cloud of unit width to the present
// one, in the coordinates in which the first is round.
type motion struct {
	equation *Equation
	// boundary, if set, is what the frame follows in place of a cloud. since takes a slab's mesh back to where the frame began.
	boundary *boundary
	since    affine
	// round takes those coordinates to the space.
	round affine
	// The cloud is known by its density and gradient at points that are spread as its mass is.
	points, gradient pde.Points
	density          []float64
	// weighed, in a mean field, holds the points once more, moved to have the cloud's own mean and covariance.
	weighed pde.Points
	// gain is by how much the frame slows the change of the density, at first.
	gain float64
	// pace is the rate of that change where the frame stands still.
	pace float64

	newton mat.LU
	// times, states and rates are those of the steps so far, which paths interpolates.
	times         []float64
	states, rates [6][]float64
	paths         [6]interp.PiecewiseCubic
	field         *field
}

// cloudPoints is the number of points by which a frame knows its cloud.
const cloudPoints = 64

// newMotion returns the frame of a state.
func newMotion(e *Equation, s *Samples, t float64) *motion {
	dim, masses := len(s.X), floats.MulTo(make([]float64, len(s.W)), s.W, s.Density)
	floats.CumSum(masses, masses)
	m := &motion{equation: e, since: identity, points: pde.NewPoints(dim, cloudPoints), gradient: pde.NewPoints(2, cloudPoints), field: newField(cloudPoints)}
	var picked []int
	for i, at := 0, 0; i < cloudPoints; i++ {
		for at < len(masses)-1 && masses[at] < masses[len(masses)-1]*(float64(i)+0.5)/cloudPoints {
			at++
		}
		picked = append(picked, at)
		for k := range dim {
			m.points[k][i], m.gradient[k][i] = s.X[k][at], s.Gradient[k][at]
		}
	}
	m.round = roundOf(m.points, evenMasses)
	m.round.inverse().apply(m.points, m.points)
	for i, at := range picked {
		a, gx, gy := m.round.matrix, m.gradient[0][i]*m.round.det(), m.gradient[1][i]*m.round.det()
		m.density = append(m.density, s.Density[at]*m.round.det())
		m.gradient[0][i], m.gradient[1][i] = a[0]*gx+a[2]*gy, a[1]*gx+a[3]*gy
	}
	if e.MeanField != nil {
		m.weighed = pde.NewPoints(dim, cloudPoints)
		m.round.inverse().after(roundOf(s.X, floats.MulTo(masses, s.W, s.Density))).apply(m.weighed, m.points)
	}
	v, fit := m.velocities(identity, t)
	var still, moving float64
	for i, rho := range m.density {
		linear := fit.at([2]float64{m.points[0][i], float64(dim-1) * m.points[dim-1][i]})
		across := func(x, y float64) float64 { return (x*m.gradient[0][i] + y*m.gradient[1][i]) / rho }
		still, moving = math.Hypot(still, across(v[0][i], v[1][i])), math.Hypot(moving, across(v[0][i]-linear[0], v[1][i]-linear[1]))
	}
	m.gain, m.pace = still/moving, still/math.Sqrt(cloudPoints)
	return m
}

var evenMasses = slices.Repeat([]float64{1. / cloudPoints}, cloudPoints)

// roundOf returns a map from coordinates in which masses at some points have mean 0 and covariance 1.
func roundOf(x pde.Points, masses []float64) (a affine) {
	total, last := floats.Sum(masses), len(x)-1
	a.shift = [2]float64{floats.Dot(x[0], masses) / total, float64(last) * floats.Dot(x[last], masses) / total}
	xx, xy, yy := 0.0, 0.0, float64(1-last)
	for i, mass := range masses {
		dx, dy, share := x[0][i]-a.shift[0], float64(last)*x[last][i]-a.shift[1], mass/total
		xx, xy, yy = xx+dx*dx*share, xy+dx*dy*share, yy+dy*dy*share
	}
	a.matrix = [4]float64{math.Sqrt(xx), 0, xy / math.Sqrt(xx), math.Sqrt(yy - xy*xy/xx)}
	return a
}

// velocities returns those of the cloud's points in a state, in the round coordinates, and their linear fit.
func (m *motion) velocities(state affine, t float64) (v pde.Points, fit affine) {
	dim, place := len(m.points), m.round.after(state)
	x, v, back, inward := pde.NewPoints(dim, cloudPoints), pde.NewPoints(2, cloudPoints), m.round.inverse(), place.inverse().matrix
	place.apply(x, m.points)
	equation := m.equation
	if equation.MeanField == nil {
		equation.sample(m.field, x, t, func(int) {})
	} else {
		sources := pde.NewPoints(dim, cloudPoints)
		place.apply(sources, m.weighed)
		equation = equation.MeanField.sampleAmong(m.field, x, sources, t)
	}
	for i := range cloudPoints {
		gx, gy := m.gradient[0][i], m.gradient[1][i]
		v[0][i], v[1][i] = inward[0]*gx+inward[2]*gy, inward[1]*gx+inward[3]*gy
	}
	equation.flux(m.field, 0, m.density, v[:dim], place.det(), nil)
	for i, rho := range m.density {
		v[0][i], v[1][i] = back.turn(v[0][i]/rho, v[1][i]/rho)
	}
	for k := range dim {
		fit.shift[k] = floats.Sum(v[k]) / cloudPoints
		for j, coordinate := range m.points {
			fit.matrix[2*k+j] = floats.Dot(v[k], coordinate) / cloudPoints
		}
	}
	return v, fit
}

func (m *motion) Rate(dst, y []float64, t float64) {
	var fit affine
	if m.boundary != nil {
		fit, _ = m.boundary.fit(m.round, affineOf(y), t)
	} else {
		_, fit = m.velocities(affineOf(y), t)
	}
	copy(dst, fit.vector())
}

func (m *motion) Prepare(y []float64, t, shift float64) error {
	jacobian := mat.NewDense(len(y), len(y), nil)
	fd.Jacobian(jacobian, func(dst, y []float64) { m.Rate(dst, y, t) }, y, &fd.JacobianSettings{Step: 1e-6 * m.narrowest(y)})
	jacobian.Scale(-shift, jacobian)
	for i := range y {
		jacobian.Set(i, i, jacobian.At(i, i)+1)
	}
	m.newton.Factorize(jacobian)
	return nil
}

func (m *motion) Precondition(dst, r []float64) {
	_ = m.newton.SolveVecTo(mat.NewVecDense(len(dst), dst), false, mat.NewVecDense(len(r), r)) // a poor condition only slows the iteration
}

func (m *motion) Limit(y []float64) float64 {
	if affineOf(y).det() > 0 {
		return 0
	}
	return math.Inf(1)
}

// Residual and MulMass tell the stepper that the state is no list of masses.
func (m *motion) Residual(dst, y, known []float64, t, shift float64) {
	m.Rate(dst, y, t)
	for i := range dst {
		dst[i] = known[i] - y[i] + shift*dst[i]
	}
}

func (m *motion) MulMass(dst, y []float64) { copy(dst, y) }

// narrowest returns about the least width of the cloud in a state.
func (m *motion) narrowest(y []float64) float64 {
	if len(m.points) == 1 {
		return math.Abs(y[2])
	}
	return math.Abs(affineOf(y).det()) / floats.Norm(y[2:], 2)
}

// follow finds the frame over a span of time, with wiggles of about the given accuracy. It ends
// early after some hundreds of steps or a failure, and returns the time that it has reached
// and how far the cloud has gone by then, in its own widths.
func (m *motion) follow(ctx context.Context, span pde.Time, timeline evolve.Timeline, accuracy float64) (end, travel float64) {
	const mostSteps = 1000
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s, last, rate := evolve.StepperFor(m, identity.vector(), span), identity, make([]float64, 6)
	s.Timeline, m.times, m.states, m.rates = timeline, nil, [6][]float64{}, [6][]float64{}
	s.Observe = func(y []float64, t float64) {
		step := last.inverse().after(affineOf(y))
		a := step.matrix
		travel, last = travel+math.Hypot(step.shift[0], step.shift[1])+math.Abs(a[0]-1)+math.Abs(a[3]-1)+math.Abs(a[1]+a[2]), affineOf(y)
		if m.Rate(rate, y, within(t, span.Start, span.End)); len(m.times) == 0 || t > m.times[len(m.times)-1] {
			m.times = append(m.times, t)
			for k := range y {
				m.states[k], m.rates[k] = append(m.states[k], y[k]), append(m.rates[k], rate[k])
			}
		}
		if s.Tolerance = max(accuracy*m.narrowest(y), 1e-13*floats.Norm(y, 1)); len(m.times) > mostSteps {
			stop()
		}
		s.Residual = 1e-2 * s.Tolerance
	}
	s.Observe(s.Y, span.Start)
	if s.Advance(ctx, span.End-s.Origin) == nil {
		m.times[len(m.times)-1] = span.End
	}
	for k := 0; k < len(m.paths) && len(m.times) > 1; k++ {
		m.paths[k].FitWithDerivatives(m.times, m.states[k], m.rates[k])
	}
	return m.times[len(m.times)-1], travel
}

// within returns a time that is clear of the ends of a span, at which a coefficient may jump.
func within(t, from, to float64) float64 {
	hair := min(1e-13*math.Abs(t)+1e-150, (to-from)/2)
	return min(max(t, from+hair), to-hair)
}

// at returns the map from where the cloud's points were at first to where they are at time t,
// and its rate of change. A nil motion stands still.
func (m *motion) at(t float64) (place, rate affine) {
	if m == nil {
		return identity, affine{}
	}
	var y, dy [6]float64
	t = min(max(t, m.times[0]), m.times[len(m.times)-1])
	for k := range y {
		y[k], dy[k] = m.paths[k].Predict(t), m.paths[k].PredictDerivative(t)
	}
	back := m.round.inverse().after(m.since)
	return m.round.after(affineOf(y[:])).after(back), affine{matrix: m.round.matrix}.after(affineOf(dy[:])).after(back)
}

// sweep returns the box that a mesh passes through, and the least time in which its points move by a length.
func (m *motion) sweep(cells *mesh.Mesh, length float64) (box mesh.Box, least float64) {
	own := cells.Bounds()
	box, least = own, math.Inf(1)
	for _, t := range slices.Clip(m.times) {
		place, rate := m.at(t)
		for _, corner := range [4][2]float64{own.Min, own.Max, {own.Min[0], own.Max[1]}, {own.Max[0], own.Min[1]}} {
			v := rate.at(corner)
			box.Include(place.at(corner))
			least = min(least, length/math.Hypot(v[0], v[1]))
		}
	}
	return box, least
}
