package paths

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/fempde/fempde/pde"
)

// Velocity sets speed and its slope at the points of c. It returns the length over
// which the velocity can change, or NaN if there is none.
type Velocity func(speed, slope []float64, c *Cloud, t float64) (width float64)

// ErrUnsuited ends a run that a fixed mesh and implicit steps serve better.
var ErrUnsuited = errors.New("the flow is too stiff or too rough to follow along its paths")

// The pair of Dormand and Prince: the weights of the slopes in each stage, of which the
// last is the step, and in the estimate of its error.
var (
	stages = [...][]float64{
		{1. / 5},
		{3. / 40, 9. / 40},
		{44. / 45, -56. / 15, 32. / 9},
		{19372. / 6561, -25360. / 2187, 64448. / 6561, -212. / 729},
		{9017. / 3168, -355. / 33, 46732. / 5247, 49. / 176, -5103. / 18656},
		{35. / 384, 0, 500. / 1113, 125. / 192, -2187. / 6784, 11. / 84},
	}
	errorWeights = [...]float64{71. / 57600, 0, -71. / 16695, 71. / 1920, -17253. / 339200, 22. / 525, -1. / 40}
)

// March carries a cloud through time.
type March struct {
	*Cloud
	Time     float64
	Velocity Velocity
	// Potential is a function that the cells must resolve.
	Potential pde.Func
	// Accuracy is the error allowed in a step and in a cell, and End the time at which the run ends.
	Accuracy, End float64
	// Tentative makes the run give up early if it foresees much work.
	Tentative bool
	// MaxStep, if positive, bounds the steps.
	MaxStep float64
	// Reach is the largest of the lengths to which cells have been kept, and Low and High
	// the farthest that the points have been.
	Reach, Low, High float64
	// Longest is the longest step taken.
	Longest float64

	step, width float64
	// speeds and slopes hold those of each stage. The first are nil once they are out of date.
	speeds, slopes [len(errorWeights)][]float64
	// work counts the cells of all steps, and slow the latest steps that are too short to reach the end.
	work, slow int
}

// widthsPerCell is how many of the velocity's widths Gauss's rule integrates over, to 10⁻¹².
const widthsPerCell = 2.5

// Rates returns the velocity and its slope at the points.
func (m *March) Rates() (speed, slope []float64) { return m.speeds[0], m.slopes[0] }

func (m *March) evaluate(stage int, c *Cloud, t float64) (width float64) {
	m.speeds[stage], m.slopes[stage] = make([]float64, len(c.X)), make([]float64, len(c.X))
	return m.Velocity(m.speeds[stage], m.slopes[stage], c, t)
}

// settle halves cells until all are good, and brings the rates up to date.
func (m *March) settle() error {
	for {
		if m.speeds[0] == nil {
			m.width = m.evaluate(0, m.Cloud, m.Time)
		}
		if !(m.width > 0) || m.Cells() > maxCells {
			return ErrUnsuited
		}
		values := make([]float64, len(m.X))
		m.Potential(values, pde.Points{m.X}, m.Time)
		fine := m.refined(values, widthsPerCell*m.width, m.Accuracy)
		if fine == m.Cloud {
			break
		}
		m.Cloud, m.speeds[0] = fine, nil
	}
	if m.Reach == 0 {
		m.Low, m.High = m.X[0], m.X[0]
	}
	m.Reach, m.Low, m.High = max(m.Reach, widthsPerCell*m.width), min(m.Low, m.X[0]), max(m.High, m.X[len(m.X)-1])
	return nil
}

// Advance moves the cloud to time t.
func (m *March) Advance(ctx context.Context, t float64) error {
	if err := m.settle(); err != nil {
		return err
	}
	if m.step == 0 {
		m.step = 0.1 / (floats.Norm(m.slopes[0], math.Inf(1)) + floats.Norm(m.speeds[0], math.Inf(1))/m.width)
	}
	for m.Time < t {
		if ctx.Err() != nil || !m.worthwhile() {
			return errors.Join(ctx.Err(), ErrUnsuited)
		}
		if m.MaxStep > 0 {
			m.step = min(m.step, m.MaxStep)
		}
		left := max(1, math.Ceil((t-m.Time)/m.step-1e-9))
		h := (t - m.Time) / left
		next, width, excess := m.try(h)
		factor := 0.9 * math.Pow(excess, -0.2)
		if !(excess <= 1) {
			if m.step = h / 4; factor > 0.25 {
				m.step = h * factor
			}
			continue
		}
		if m.Cloud, m.width, m.Time, m.step = next, width, m.Time+h, min(h*factor, 3*max(h, m.step/3)); left == 1 {
			m.Time = t
		}
		m.Longest = max(m.Longest, h)
		m.speeds[0], m.slopes[0] = m.speeds[len(stages)], m.slopes[len(stages)]
		if err := m.settle(); err != nil {
			return err
		}
	}
	return nil
}

// try returns the cloud after a step, the velocity's width there, and the step's error
// over that allowed.
func (m *March) try(h float64) (next *Cloud, width, excess float64) {
	next = m.Clone()
	for s, weights := range stages {
		copy(next.X, m.X)
		copy(next.Log, m.Log)
		for j, w := range weights {
			floats.AddScaled(next.X, h*w, m.speeds[j])
			floats.AddScaled(next.Log, -h*w, m.slopes[j])
		}
		width = m.evaluate(s+1, next, m.Time+h*floats.Sum(weights))
	}
	length := min(width, stat.PopStdDev(next.X, next.Mass))
	for i, mass := range m.Mass {
		var place, log float64
		for j, w := range errorWeights {
			place, log = place+w*m.speeds[j][i], log+w*m.slopes[j][i]
		}
		excess = max(excess, h*(math.Abs(place)/length+math.Abs(log))*max(math.Sqrt(mass)/m.Accuracy, 1e3))
	}
	return next, width, excess
}

// worthwhile counts a step, and reports whether the work that is left is little enough.
// The more the cells have crowded, the more a fixed mesh would cost, and the more is allowed.
func (m *March) worthwhile() bool {
	// Work is in cells times steps.
	const leastWork, mostWork, patience = 1e5, 3e6, 25
	narrowest := math.Inf(1)
	for x := range slices.Chunk(m.X, perCell) {
		narrowest = min(narrowest, math.Abs(x[perCell-1]-x[0]))
	}
	if m.slow++; float64(m.Cells())*(m.End-m.Time)/m.step < leastWork*max(1, m.width/narrowest/10) {
		m.slow = 0
	}
	m.work += m.Cells()
	return (m.slow < patience || !m.Tentative) && m.work < mostWork
}
