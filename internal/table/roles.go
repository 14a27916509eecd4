package table

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/scalar"
)

// The names that give a column or an array its role by default.
var (
	weightNames    = strings.Fields("weights weight w")
	logWeightNames = strings.Fields("log_weights log_weight .log_weight logweights logweight log_w logw")
	timeNames      = strings.Fields("time times t")
	chainNames     = strings.Fields(".chain chain__ chain")
	// ownMarks are the arrays by which fempde knows its own files.
	ownMarks = strings.Fields("format maker")
)

// none, in the place of a name, turns a role's default names off.
const none = "none"

// isBookkeeping reports whether a name is one of Stan's, R's or our own for what is no sample.
func isBookkeeping(name string) bool {
	return strings.HasSuffix(name, "__") || slices.Contains(ownMarks, name) || slices.Contains([]string{".chain", ".iteration", ".draw", "log_jacobian", "exit", "exit_time"}, name)
}

// isLogarithm allows finite values, and the −∞ that stands for a weight of zero.
func isLogarithm(v float64) bool { return v < math.Inf(1) }

// takeChosen gives the parts that the user has named their roles.
func (s *selection) takeChosen() error {
	given := func(word string) bool { return word != "" && word != none }
	if given(s.Weights) && given(s.LogWeights) {
		return fmt.Errorf("give --weights or --log-weights, but not both")
	}
	weights := s.Weights
	if s.logs = given(s.LogWeights); s.logs {
		weights = s.LogWeights
	}
	words, roles := slices.Clone(s.Columns), []**Part(nil)
	if given(weights) {
		words, roles = append(words, weights), append(roles, &s.weights)
	}
	if given(s.Times) {
		words, roles = append(words, s.Times), append(roles, &s.times)
	}
	chosen, err := s.choose(slices.Concat(s.columns, s.others), words...)
	if err != nil {
		return err
	}
	for k, role := range roles {
		*role = chosen[len(s.Columns)+k]
	}
	if s.Columns != nil {
		s.x = chosen[:len(s.Columns)]
	}
	return nil
}

// takeNamed fills the other roles by their default names.
func (s *selection) takeNamed() (err error) {
	// A part that is all there is, or that a coordinate is named after, has no other role.
	parts := without(slices.Concat(s.columns, s.others), slices.Concat(s.x, named(s.columns, s.Coordinates...), []*Part{s.weights, s.times})...)
	if exits := numeric(named(parts, "exit")); exits != nil && s.Absorbing {
		s.exit = exits[0]
	}
	if len(numeric(s.parts)) == 1 {
		return nil
	}
	if s.Weights == "" && s.LogWeights == "" {
		if err := s.takeWeights(named(parts, weightNames...), named(parts, logWeightNames...)); err != nil {
			return err
		}
	}
	if chains := numeric(named(parts, chainNames...)); chains != nil && s.whole == nil && isRepetitive(chains[0]) {
		s.chain = chains[0]
	}
	for _, p := range numeric(named(parts, timeNames...)) {
		switch {
		case s.Times != "" || s.marksSteps(p):
			s.passed = append(s.passed, p)
		case s.times != nil && s.Use != Places:
			return fmt.Errorf("%s has both %s and %s: say which is the time with --times", s.source, s.times.Name, p.Name)
		default:
			s.times = p
		}
	}
	s.passed = slices.Concat(s.passed, named(parts, weightNames...), named(parts, logWeightNames...))
	return nil
}

// takeWeights takes the first of the parts that are named as weights, or as their
// logarithms. Any other must say the same.
func (s *selection) takeWeights(plain, logs []*Part) error {
	var first []float64
	for k, p := range slices.Concat(plain, logs) {
		if k == 0 {
			s.weights, s.logs = p, plain == nil
		}
		if len(plain)+len(logs) == 1 || s.Use == Places {
			return nil
		}
		values, err := p.Values(isLogarithm)
		if err != nil {
			return err
		}
		const digits = 1e-3 // what a few printed digits leave of a logarithm
		if shares := Relative(values, k >= len(plain)); k == 0 {
			first = shares
		} else if !floats.EqualApprox(first, shares, digits) {
			return fmt.Errorf("%s has both %s and %s, and they differ: choose one with --weights or --log-weights", s.source, s.weights.Name, p.Name)
		}
	}
	return nil
}

// Relative returns weights, or those with the given logarithms, as shares of the largest.
func Relative(values []float64, logs bool) []float64 {
	weights, top := make([]float64, len(values)), floats.Max(values)
	for i, v := range values {
		switch {
		case logs && scalar.Finite(v):
			weights[i] = math.Exp(v - top)
		case !logs && top > 0:
			weights[i] = v / top
		}
	}
	return weights
}

// marksSteps reports whether a part has a time for each point, and too few points at
// each: it then counts the steps of some chains, unless those times are all frames.
func (s *selection) marksSteps(p *Part) bool {
	a, err := p.Array()
	if err != nil || s.areFrames(a.Values) || isRepetitive(p) {
		return false
	}
	return slices.ContainsFunc(without(s.columns, p), func(column *Part) bool {
		x, err := column.Array()
		return err == nil && len(x.Shape) > 0 && (slices.Equal(x.Shape, a.Shape) || x.Complex && x.Shape[0] == len(a.Values))
	})
}

func (s *selection) areFrames(times []float64) bool {
	return s.IsFrame != nil && !slices.ContainsFunc(times, func(t float64) bool { return !s.IsFrame(t) })
}

func valuesOrNil(p *Part) []float64 {
	if a, err := p.Array(); err == nil {
		return a.Values
	}
	return nil
}

func isCounter(p *Part) bool { return countsRows(valuesOrNil(p)) }

func isWhole(p *Part) bool {
	return !slices.ContainsFunc(valuesOrNil(p), func(v float64) bool { return v != math.Round(v) })
}

// isRepetitive reports whether a part has one value, or on average a sample's worth of rows for each.
func isRepetitive(p *Part) bool {
	values, seen := valuesOrNil(p), map[float64]bool{}
	for _, v := range values {
		if seen[v] = true; len(seen) > max(1, len(values)/Enough) {
			return false
		}
	}
	return true
}

// refuseUnexplained refuses the parts that are left, if they could be the weights or the
// times of points in an array of the given shape. Choosing among columns explains the rest of them.
func (s *selection) refuseUnexplained(shape []int) error {
	left := s.free(s.others)
	if s.Columns == nil {
		left = append(s.free(s.columns), left...)
	}
	var doubtful []*Part
	var weights, times string
	for _, p := range left {
		a, err := p.Array()
		if err != nil || a.Complex {
			continue
		}
		a = a.from(s.warmup)
		if a.Check(isLogarithm) != nil {
			continue
		}
		asWeights := s.weights == nil && s.Weights == "" && s.LogWeights == "" && couldWeigh(a, shape)
		asTimes := s.times == nil && s.Times == "" && s.couldTime(p, a, shape)
		if asWeights {
			weights = cmp.Or(weights, p.key())
		}
		if asTimes {
			times = cmp.Or(times, p.key())
		}
		if asWeights || asTimes {
			doubtful = append(doubtful, p)
		}
	}
	if doubtful == nil {
		return nil
	}
	var flags, off []string
	if weights != "" {
		flags, off = append(flags, "--weights "+weights, "--log-weights "+weights), append(off, "--weights none")
	}
	if times != "" {
		flags, off = append(flags, "--times "+times), append(off, "--times none")
	}
	if s.whole == nil {
		off = []string{"--columns " + keys(s.x)}
	}
	return fmt.Errorf("%s also holds %s, which could change the verdict: use it with %s, or leave it out with %s",
		s.source, list(labels(doubtful)), strings.Join(flags, " or "), strings.Join(off, " "))
}

// couldWeigh reports whether an array has a value for each point of a system, a frame or
// the file, and does more than repeat one or count the rows.
func couldWeigh(a *Array, shape []int) bool {
	size := 1
	for _, n := range slices.Backward(shape) {
		if size *= n; size == len(a.Values) {
			return floats.Min(a.Values) < floats.Max(a.Values) && !(countsRows(a.Values) && a.Values[1] != a.Values[0])
		}
	}
	return false
}

// couldTime reports whether the values a of a part fit the first axis of the points, the
// points themselves, or all of them at once, as times would.
func (s *selection) couldTime(p *Part, a *Array, shape []int) bool {
	switch {
	case s.IsFrame == nil:
		return false
	case len(shape) > 1 && len(a.Values) == shape[0]:
		return s.areFrames(a.Values) || slices.IsSorted(a.Values) && a.Values[0] < a.Values[shape[0]-1]
	}
	return (len(a.Values) == 1 || slices.Equal(a.Shape, shape) && isRepetitive(p)) && s.areFrames(a.Values)
}
