package inverse

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/pde/transport"
)

// hessian is the curvature of a reduced problem, as dense matrices. Its steps are
// Gauss–Newton's, damped in the Fisher metric, or Newton's where the whole second
// derivative is positive.
type hessian struct {
	*scheme
	at   *iterate
	line timeline
	size int
	// atStations has matrices on the value and the rate, atFrames on the value.
	atStations, atFrames []local
	jacobians            [][][]float64
	// These are assembled for the first step.
	gaussNewton, newton, metric *blocks
	// softest is about the least curvature, in the metric, that the action gives a motion.
	softest float64
	// escape, unless it is nil, is a direction of negative curvature. pinned counts
	// those that are flat.
	escape []float64
	pinned int
}

// local holds the Gauss–Newton part of a second derivative, the rest, and the
// Fisher matrix.
type local struct{ positive, rest, fisher []float64 }

func newHessian(it *iterate) *hessian {
	s := it.scheme
	return &hessian{scheme: s, at: it, line: it.line, size: it.family.size(),
		atStations: make([]local, len(s.timePoints)), atFrames: make([]local, len(s.Data)), jacobians: make([][][]float64, len(s.Data))}
}

// addTimePoint solves twice for each function, all with the energy's one factorisation.
func (h *hessian) addTimePoint(ctx context.Context, i int, e *transport.Energy, t table) error {
	l, out, zero := local{fisher: fisher(t, e.Mass)}, newCovector(len(e.Mass)), make([]float64, len(e.Mass))
	for k := range 2 * h.size {
		eta, zeta := t.direction(unit(h.size, k%h.size)), zero
		if k >= h.size {
			eta, zeta = zeta, eta
		}
		if err := e.Curvature(ctx, out, eta, zeta); err != nil {
			return err
		}
		l.positive = slices.Concat(l.positive, t.project(out.H), t.project(out.Rate))
		e.Remainder(out, eta, zeta)
		l.rest = slices.Concat(l.rest, t.project(out.H), t.project(out.Rate))
	}
	h.atStations[i] = l
	return nil
}

func (h *hessian) addFrame(k int, v *view, pulls []float64) {
	h.jacobians[k] = v.jacobian()
	l := local{positive: gram(h.jacobians[k], func(j int) float64 { return h.weight(k, j) }), fisher: fisher(v.table, v.mass)}
	pull := v.combined(pulls)
	for i := range h.size {
		l.rest = append(l.rest, v.bend(pull, unit(h.size, i))...)
	}
	h.atFrames[k] = l
}

func (h *hessian) jacobian(k int) [][]float64 { return h.jacobians[k] }

func (h *hessian) assemble() {
	n := h.size
	rest := newBlocks(h.line, n)
	h.gaussNewton, h.metric = newBlocks(h.line, n), newBlocks(h.line, n)
	h.gaussNewton.addNorms(mat.DenseCopyOf(h.penalty.value).RawMatrix().Data, mat.DenseCopyOf(h.penalty.rate).RawMatrix().Data)
	h.softest = math.Inf(1)
	for i, at := range h.timePoints {
		l := h.atStations[i]
		h.gaussNewton.addTimePoint(at, h.Lambda/2, l.positive)
		rest.addTimePoint(at, h.Lambda/2, l.rest)
		h.metric.add(at.element, at.weight, at.value, at.value, l.fisher, n)
		for k := range n {
			h.softest = min(h.softest, h.Lambda/2*l.positive[(n+k)*(2*n+1)]/l.fisher[k*(n+1)]/(h.span()*h.span()))
		}
	}
	for k, l := range h.atFrames {
		node := h.line.node(h.Data[k].Time)
		h.gaussNewton.addNode(node, l.positive)
		rest.addNode(node, l.rest)
		share := h.line.length(min(node/h.line.degree, h.line.elements()-1)) / float64(2*h.line.degree)
		h.metric.addNode(node, floats.ScaleTo(make([]float64, n*n), share, l.fisher))
	}
	h.newton = h.gaussNewton.plus(1, rest)
}

func (h *hessian) measure(move []float64) (size float64) {
	for i, at := range h.timePoints {
		change, _ := at.read(move, h.size)
		size = max(size, quadratic(h.atStations[i].fisher, change))
	}
	for k, l := range h.atFrames {
		size = max(size, quadratic(l.fisher, move[h.line.node(h.Data[k].Time)*h.size:][:h.size]))
	}
	return math.Sqrt(size)
}

// leastDamping, times the softest curvature, keeps a flat direction from being singular.
const leastDamping = 1e-9

func (h *hessian) step(_ context.Context, gradient []float64, radius float64) (*step, error) {
	if h.newton == nil {
		h.assemble()
		h.inspect()
	}
	downhill := floats.ScaleTo(make([]float64, len(gradient)), -1, gradient)
	// In the metric's dual, the gradient over the radius is about the most damping that can be needed.
	ample := 0.0
	if metric := h.metric.clone(); metric.factor() {
		ample = math.Sqrt(floats.Dot(gradient, metric.solve(gradient))/h.span()) / radius
	}
	for attempt, damping := 0, leastDamping*h.softest; attempt < 100; attempt++ {
		for _, model := range []*blocks{h.newton, h.gaussNewton} {
			damped := model.plus(damping, h.metric)
			if !damped.factor() {
				continue
			}
			s := &step{move: damped.solve(downhill), damped: attempt > 0, solve: damped.solve}
			if s.size = h.measure(s.move); s.size <= radius {
				return s, nil
			}
		}
		damping = max(3*damping, 1e-9*ample)
	}
	return nil, errors.New("a density has shrunk so far that rounding hides how it changes")
}

// flattest returns the path of size 1 along which Newton's matrix curves least,
// and that curvature.
func (h *hessian) flattest() (direction []float64, curvature float64) {
	direction = noise(h.line.nodes()*h.size, 1)
	for shift := 1e-7 * h.softest; shift > 0 && scalar.Finite(shift); shift *= 4 {
		if shifted := h.newton.plus(shift, h.metric); shifted.factor() {
			for range 12 {
				direction = shifted.solve(h.metric.times(direction))
				floats.Scale(1/h.measure(direction), direction)
			}
			return direction, floats.Dot(direction, h.newton.times(direction))
		}
	}
	return direction, math.Inf(1)
}

// inspect looks for a way down from a saddle, and pins the directions that the
// objective does not determine. Without the norms, what the features cannot see
// may cost nothing to change for all time, and a step along it would be the
// quotient of two errors.
func (h *hessian) inspect() {
	motion := h.Lambda * h.at.actionScale()
	negligible := h.flatness*motion + 1e-11*h.softest*h.span()
	for range h.size {
		direction, curvature := h.flattest()
		if curvature < -negligible {
			h.escape = direction
		}
		if h.Mu > 0 || h.Gamma > 0 || !(max(math.Abs(curvature), math.Abs(floats.Dot(h.at.gradient, direction))) < negligible) || h.sees(direction) {
			return
		}
		h.pin(direction, 1e3*(motion+h.softest*h.span()))
	}
}

// sees reports whether the data respond to a direction at any time. The objective
// is flat too where a density shrinks to a point, but that is no minimum.
func (h *hessian) sees(direction []float64) bool {
	const leastCorrelation = 0.01
	moves := path{h.at.family, h.line, direction}
	for k, observation := range h.Data {
		v := h.sensors.view(h.at.frame(observation.Time))
		for _, row := range v.correlations(func(j int) bool { return h.weight(k, j) > 0 }) {
			if !(math.Abs(floats.Dot(row, moves.frame(observation.Time))) < leastCorrelation) {
				return true
			}
		}
	}
	return false
}

// pin makes a direction stiff at the frame where it is largest.
func (h *hessian) pin(direction []float64, stiffness float64) {
	at := func(k int) []float64 { return direction[h.line.node(h.Data[k].Time)*h.size:][:h.size] }
	sizes := make([]float64, len(h.atFrames))
	for k, l := range h.atFrames {
		sizes[k] = quadratic(l.fisher, at(k))
	}
	k, row := floats.MaxIdx(sizes), make([]float64, h.size)
	rows{h.atFrames[k].fisher, h.size}.Add(row, at(k))
	stiff := gram([][]float64{row}, func(int) float64 { return stiffness })
	h.newton.addNode(h.line.node(h.Data[k].Time), stiff)
	h.gaussNewton.addNode(h.line.node(h.Data[k].Time), stiff)
	h.pinned++
}
