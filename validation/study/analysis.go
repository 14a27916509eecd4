package study

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/output"
	"github.com/fempde/fempde/pde"
)

// DensityDistance is the name, in each frame, of the L¹ distance between a run's
// density and its limit's.
const DensityDistance = "density_distance"

// Basis says what a quantity's errors are taken against.
type Basis string

// The bases of errors.
const (
	// Itself marks a quantity that is an error or a distance already.
	Itself Basis = "itself"
	// Against marks errors against the limit that the plan names.
	Against Basis = "against"
	// Differences marks the differences from each run to the next finer.
	Differences Basis = "differences"
)

// Series holds the runs that differ only along the axis of the orders.
type Series struct {
	// Label gives the values of the other axes, if there are any.
	Label string
	// Runs holds places in [Result.Runs], coarsest first. Failed runs are left out.
	Runs []int
	// Positions holds those runs' values as numbers, and Steps their h. Both are
	// NaN where a value has none.
	Positions, Steps []float64
	Quantities       []Convergence
}

// Convergence tells how one quantity behaves along a series. What cannot be told
// is NaN.
type Convergence struct {
	// Path is the quantity's path in a summary, such as "frames.0.kinetic_energy".
	Path  string
	Basis Basis
	// Values, their Uncertainties and their Errors have an entry for each run. An
	// uncertainty is the solver's estimate, or half of a 95% band over replicas.
	Values, Uncertainties, Errors []float64
	// Orders holds the observed orders, coarsest first: one for each two
	// successive runs or, from differences, each three. Caveats matches it.
	Orders  []float64
	Caveats []Caveat
	// Order is the best single figure for the order, from those with no caveat.
	Order float64
	// Limit is the value extrapolated to h = 0, and LimitError an estimate of its
	// error.
	Limit, LimitError float64
}

// Find returns the convergence of the quantity with the given path.
func (s Series) Find(path string) (Convergence, bool) {
	if i := slices.IndexFunc(s.Quantities, func(c Convergence) bool { return c.Path == path }); i >= 0 {
		return s.Quantities[i], true
	}
	return Convergence{}, false
}

// measure is one number of a run.
type measure struct {
	Path        string        `json:"path"`
	Value       output.Number `json:"value"`
	Uncertainty output.Number `json:"uncertainty"`
	Scale       output.Number `json:"scale"`
	// Floor is the size below which a change or an error is lost among others.
	Floor output.Number `json:"floor"`
	// Spread is the standard error of a mean over replicas.
	Spread output.Number `json:"spread"`
	// IsError marks a number that tends to zero.
	IsError bool `json:"is_error"`
}

// measuresOf returns the numbers of a report that approximate something.
func measuresOf(r *pde.Report) []measure {
	if r == nil {
		return nil
	}
	var measures []measure
	add := func(prefix string, quantities pde.Quantities) {
		for _, q := range quantities {
			m := measure{Path: prefix + q.Path(), Value: output.Number(q.Value), Scale: output.Number(max(math.Abs(q.Value), q.Scale))}
			switch {
			case q.Group == pde.ExactErrors:
				m.IsError, m.Scale = true, max(m.Scale, 1)
			case q.Role == pde.Diagnostic:
				continue
			case r.HasErrors:
				m.Uncertainty, m.Floor = output.Number(q.Error), output.Number(q.Error)
			}
			measures = append(measures, m)
		}
	}
	add("results.", r.Results)
	for k, frame := range r.Frames {
		add(fmt.Sprintf("frames.%d.", k), frame.Quantities)
	}
	return measures
}

func (s *Study) analyse(runs []Run) []Series {
	var all []Series
	places := map[string]int{}
	for i, run := range runs {
		label := s.label(run.Values, s.along)
		k, known := places[label]
		if !known {
			k, places[label], all = len(all), len(all), append(all, Series{Label: label})
		}
		if run.Err == nil {
			all[k].Runs = append(all[k].Runs, i)
		}
	}
	for k := range all {
		s.analyseSeries(&all[k], runs)
	}
	return all
}

func (s *Study) analyseSeries(series *Series, runs []Run) {
	key := s.plan.Vary[s.along].Key
	coarse := func(i int) float64 { return coarseness(key, runs[i].Values[s.along]) }
	if !slices.ContainsFunc(series.Runs, func(i int) bool { return math.IsNaN(coarse(i)) }) {
		slices.SortStableFunc(series.Runs, func(a, b int) int { return cmp.Compare(coarse(b), coarse(a)) })
	}
	var paths []string
	byPath, limits := map[string][]measure{}, map[string]measure{}
	for k, i := range series.Runs {
		value := runs[i].Values[s.along]
		series.Positions, series.Steps = append(series.Positions, positionOf(key, value)), append(series.Steps, stepOf(key, value))
		measures := runs[i].measures
		if !s.sampled() {
			measures = slices.Concat(measures, measuresOf(runs[i].Report))
		}
		for _, m := range measures {
			if byPath[m.Path] == nil {
				paths = append(paths, m.Path)
				byPath[m.Path] = slices.Repeat([]measure{{Value: output.Number(math.NaN()), IsError: m.IsError}}, len(series.Runs))
			}
			byPath[m.Path][k] = m
		}
		for _, m := range measuresOf(runs[i].limit) {
			limits[m.Path] = m
		}
	}
	for _, path := range paths {
		var limit *measure
		if m, ok := limits[path]; ok {
			limit = &m
		}
		series.Quantities = append(series.Quantities, converge(path, series.Steps, byPath[path], limit))
	}
}

// converge analyses one quantity, given at each step h, against its limit if it
// has one.
func converge(path string, h []float64, measures []measure, limit *measure) Convergence {
	c := Convergence{Path: path, Order: math.NaN(), Limit: math.NaN(), LimitError: math.NaN()}
	for _, m := range measures {
		c.Values, c.Uncertainties = append(c.Values, float64(m.Value)), append(c.Uncertainties, float64(m.Uncertainty))
	}
	if measures[0].IsError {
		c.Basis = Itself
		c.fromErrors(h, measures, measure{})
		return c
	}
	c.Basis = Differences
	if c.fromDifferences(h, measures); limit != nil {
		c.Basis = Against
		c.fromErrors(h, measures, *limit)
	}
	return c
}

func observe(h float64, m, other measure) observation {
	return observation{h, math.Abs(float64(m.Value - other.Value)), float64(m.Floor + other.Floor), float64(m.Scale), float64(m.Spread)}
}

func (c *Convergence) fromErrors(h []float64, measures []measure, limit measure) {
	c.Errors, c.Orders, c.Caveats = nil, nil, nil
	var observations []observation
	var spreads []float64
	for i, m := range measures {
		o := observe(h[i], m, limit)
		if c.Errors, observations = append(c.Errors, o.error), append(observations, o); i > 0 {
			order, spread := orderOfErrors(observations[i-1], o)
			c.add(order, cmp.Or(o.caveat(), observations[i-1].caveat()))
			spreads = append(spreads, spread)
		}
	}
	judge(c.Orders, spreads, c.Caveats)
	if c.Order = c.finestOrder(); slices.ContainsFunc(spreads, func(s float64) bool { return s > 0 }) {
		c.Order = fitOrder(observations, c.Orders, c.Caveats) // noise calls for all the runs
	}
}

func (c *Convergence) add(order float64, caveat Caveat) {
	if math.IsInf(order, 0) {
		order = math.NaN()
	}
	c.Orders, c.Caveats = append(c.Orders, order), append(c.Caveats, caveat)
}

func (c *Convergence) sound(i int) bool { return c.Caveats[i] == "" && !math.IsNaN(c.Orders[i]) }

func (c *Convergence) finestOrder() float64 {
	for i, order := range slices.Backward(c.Orders) {
		if c.sound(i) {
			return order
		}
	}
	return math.NaN()
}

func (c *Convergence) fromDifferences(h []float64, measures []measure) {
	q := c.Values
	var previous observation
	var oneSided []bool // whether the three values of each order approach from one side
	for i := 1; i < len(q); i++ {
		o := observe(h[i-1], measures[i-1], measures[i])
		if c.Errors = append(c.Errors, o.error); i > 1 {
			caveat := cmp.Or(o.caveat(), previous.caveat())
			oneSided = append(oneSided, (q[i-2]-q[i-1])*(q[i-1]-q[i]) >= 0)
			if caveat == "" && !oneSided[i-2] && !math.IsNaN(h[i]) {
				caveat = NotAsymptotic
			}
			c.add(orderOfDifferences(h[i-2], h[i-1], h[i], previous.error/o.error), caveat)
		}
		previous = o
	}
	c.Errors = append(c.Errors, math.NaN())
	clearSteady(c.Orders, oneSided, c.Caveats)
	judge(c.Orders, make([]float64, len(c.Orders)), c.Caveats)
	c.Order = c.finestOrder()
	c.findLimit(h, measures)
}

// findLimit extrapolates with the finest sound order of the differences. The limit's error
// is taken as its change from the limit before, or else as the whole correction.
func (c *Convergence) findLimit(h []float64, measures []measure) {
	q, before := c.Values, math.NaN()
	for i, order := range c.Orders {
		limit := extrapolate(q[i+1], q[i+2], h[i+1]/h[i+2], order)
		if c.sound(i) {
			c.Limit, c.LimitError = limit, math.Abs(limit-q[i+2])
			if !math.IsNaN(before) {
				c.LimitError = math.Abs(limit - before)
			}
			// The runs' own errors are magnified with the correction.
			gain := 1 + 2*math.Abs((limit-q[i+2])/(q[i+2]-q[i+1]))
			c.LimitError += gain * float64(max(measures[i+1].Floor, measures[i+2].Floor, roundOff*measures[i+2].Scale))
		}
		before = limit
	}
}
