package paths

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/mesh"
	"github.com/fempde/fempde/pde"
)

// Velocity sets speed and its divergence at the points of c, to a relative accuracy. It returns
// the length over which the velocity can change, or NaN if there is none.
type Velocity func(speed pde.Points, divergence []float64, c *Cloud, t, accuracy float64) (width float64)

// ErrUnsuited ends a run that a fixed mesh and implicit steps serve better.
var ErrUnsuited = errors.New("the flow is too stiff or too rough to follow along its paths")

// March carries a cloud through time.
type March struct {
	*Cloud
	Time     float64
	Velocity Velocity
	// Potential, if set, is a function that the cells must resolve. They must integrate its Gradient too, if that is set.
	Potential pde.Func
	Gradient  pde.VectorFunc
	Standard
	// End is the time at which the run ends.
	End float64
	// Tentative makes the run give up early if it foresees much work.
	Tentative bool
	// MaxStep, if positive, bounds the steps.
	MaxStep float64
	// Reach is the largest of the lengths to which cells have been kept, and Range holds all the places where the points have been.
	Reach float64
	Range mesh.Box
	// LongestStep is the longest that was taken.
	LongestStep float64

	// force is the gradient's typical size.
	step, width, force float64
	// stiffness is about the fastest rate of decay, and held counts the latest steps that it has held back.
	stiffness float64
	held      int
	// joined is the number of cells when halves were last joined.
	joined int
	// rates holds each stage's velocity, and then its divergence. The first is out of date unless current is set.
	rates   [len(errorWeights)]pde.Points
	current bool
	// work counts the cells of all steps, and slow the latest steps that are too short to reach the end.
	work, slow int
}

// widthsPerCell is how many of the velocity's widths Gauss's rule integrates over: to 10⁻¹² on the line, and to 10⁻⁶ in the plane.
var widthsPerCell = [2]float64{2.5, 4}

// Rates returns the velocity and its divergence at the points.
func (m *March) Rates() (speed pde.Points, divergence []float64) {
	return m.rates[0][:len(m.X)], m.rates[0][len(m.X)]
}

func (m *March) evaluate(stage int, c *Cloud, t float64) (width float64) {
	m.fitRates(stage)
	return m.Velocity(m.rates[stage][:len(c.X)], m.rates[stage][len(c.X)], c, t, m.Accuracy)
}

// fieldAt returns the field at the points of the march's own cloud, or of one that would replace some of its cells.
func (m *March) fieldAt(c *Cloud) field {
	if m.Potential == nil {
		return field{}
	}
	f := field{potential: make([]float64, len(c.Mass))}
	if m.Gradient != nil {
		f.gradient = pde.NewPoints(len(c.X), len(c.Mass))
	}
	par.For(len(c.Mass), 2048, func(_, lo, hi int) {
		if m.Potential(f.potential[lo:hi], c.X.Slice(lo, hi), m.Time); m.Gradient != nil {
			m.Gradient(f.gradient.Slice(lo, hi), c.X.Slice(lo, hi), m.Time)
		}
	})
	if c == m.Cloud {
		m.force = 1 / m.width
		for _, slope := range f.gradient {
			for i, mass := range m.Mass {
				m.force += mass * math.Abs(slope[i])
			}
		}
	}
	for _, slope := range f.gradient {
		floats.Scale(1/m.force, slope)
	}
	return f
}

// settle joins cells if they have grown many, halves them until all are good, and brings the rates up to date.
func (m *March) settle() error {
	if m.Reach == 0 {
		m.width, m.current, m.Range = m.evaluate(0, m.Cloud, m.Time), true, m.Bounds()
	}
	reach := widthsPerCell[len(m.X)-1] * m.width
	if m.joined > 0 && m.Cells() > m.joined*5/4 {
		for fine := (*Cloud)(nil); fine != m.Cloud; m.current = m.current && fine == m.Cloud {
			fine, m.Cloud = m.Cloud, m.coarsened(m.Cloud, m.fieldAt, reach)
		}
		m.joined = 0
	}
	for {
		if !(m.width > 0) || m.Cells() > maxCells[len(m.X)-1] {
			return ErrUnsuited
		}
		if fine := m.refined(m.Cloud, m.fieldAt(m.Cloud), reach); fine != m.Cloud {
			m.Cloud, m.current = fine, false
		} else if m.current {
			break
		} else if m.width, m.current = m.evaluate(0, m.Cloud, m.Time), true; m.width > 0 {
			break
		}
	}
	box := m.Bounds()
	m.Range.Include(box.Min)
	m.Range.Include(box.Max)
	m.Reach, m.joined = max(m.Reach, reach), cmp.Or(m.joined, m.Cells())
	return nil
}

// Advance moves the cloud to time t.
func (m *March) Advance(ctx context.Context, t float64) error {
	if err := m.settle(); err != nil {
		return err
	}
	if m.step == 0 {
		speed, divergence := m.Rates()
		m.step = 0.1 / (floats.Norm(divergence, math.Inf(1)) + floats.Norm(slices.Concat(speed...), math.Inf(1))/m.width)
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
		next := m.try(h)
		excess := next.excess
		factor := 0.9 * math.Pow(excess, -1/next.order)
		if !(excess <= 1) {
			if m.step = h / 4; factor > 0.25 {
				m.step = h * factor
			}
			continue
		}
		if m.Cloud, m.width, m.Time, m.step = next.Cloud, next.width, m.Time+h, min(h*factor, 3*max(h, m.step/3)); left == 1 {
			m.Time = t
		}
		m.LongestStep = max(m.LongestStep, h)
		m.rates[0], m.rates[final] = m.rates[final], m.rates[0]
		if err := m.settle(); err != nil {
			return err
		}
	}
	return nil
}

// worthwhile counts a step, and reports whether the work that is left is little enough.
// The more the cells have crowded, the more a fixed mesh would cost, and the more is allowed.
func (m *March) worthwhile() bool {
	// Work is in cells times steps.
	const leastWork, mostWork, mostSteps, patience = 1e5, 3e6, 5e3, 25
	narrowest := math.Inf(1)
	for x := range slices.Chunk(m.X[0], m.cell().size) {
		narrowest = min(narrowest, floats.Max(x)-floats.Min(x))
	}
	if m.slow++; float64(m.Cells())*(m.End-m.Time)/m.step < leastWork*max(1, m.width/narrowest/10) || len(m.X) == 2 && (m.End-m.Time)/m.step < mostSteps {
		m.slow = 0
	}
	m.work += m.Cells() * len(m.X)
	return (m.slow < patience || !m.Tentative) && m.work < mostWork
}
