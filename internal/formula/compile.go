package formula

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fempde/fempde/internal/simd"
)

// Compile returns the program that evaluates the outputs together. Coordinates
// are the variables that differ from point to point, and scalars those that a
// whole batch shares. It is an error for an output to use any other.
func Compile(coordinates []string, scalars []string, outputs ...Expr) (*Program, error) {
	if len(outputs) == 0 {
		return nil, errors.New("formula: nothing to compile")
	}
	s, names := outputs[0].scope, slices.Concat(coordinates, scalars)
	for _, output := range outputs {
		for _, name := range output.Variables() {
			if !slices.Contains(names, name) {
				return nil, fmt.Errorf("the formula uses %s, but the variables here are: %s", name, strings.Join(names, ", "))
			}
		}
	}
	inputs := make([]*node, len(names))
	for k, name := range names {
		inputs[k] = s.variables[name] // nil, and so never read, if the scope lacks it
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	lowered := make([]*node, len(outputs))
	for k, output := range outputs {
		lowered[k] = s.graph.lowered(outputs[0].peer(output))
	}
	return schedule(inputs[:len(coordinates)], inputs[len(coordinates):], lowered), nil
}

// evaluate returns the value of a node that uses no variable.
func (g *graph) evaluate(n *node) float64 {
	if n.op == opNumber {
		return n.value()
	}
	out := [][]float64{{0}}
	schedule(nil, nil, []*node{g.lowered(n)}).Eval(out, nil)
	return out[0][0]
}

// scheduler orders the operations of a program and gives each result a slot.
type scheduler struct {
	*Program
	readers map[*node]int // how many operations and outputs have yet to read a node
	varies  map[*node]bool
	slot    map[*node]int
	sums    map[sumGroup][]*node
	free    []int // vector slots whose contents are no longer needed
}

// sumGroup tells which sums share one pass over their rows. None of a group
// needs another's value, since that one would be less deep.
type sumGroup struct {
	data   *Data
	depth  int
	varies bool
}

// schedule compiles lowered outputs, given the nodes whose values Eval supplies.
func schedule(coordinates, scalars, outputs []*node) *Program {
	s := scheduler{
		Program: &Program{coordinates: len(coordinates), scalars: len(scalars)},
		readers: map[*node]int{}, varies: map[*node]bool{}, slot: map[*node]int{}, sums: map[sumGroup][]*node{},
	}
	for _, n := range coordinates {
		s.slot[n], s.varies[n] = s.newSlot(slot{kind: inputSlot}), true
	}
	for _, n := range scalars {
		s.slot[n] = s.newSlot(slot{kind: scalarSlot})
	}
	for _, n := range outputs {
		s.count(n)
	}
	for _, n := range outputs {
		s.outputs = append(s.outputs, s.emit(n))
	}
	return s.Program
}

// count registers one more reader of n and, on first sight, classifies it.
func (s *scheduler) count(n *node) {
	s.readers[n]++
	if _, given := s.slot[n]; given || s.readers[n] > 1 {
		return
	}
	operands := n.operands()
	if n.op == opSum {
		_, operands = rowInputs(n.a)
	}
	for _, operand := range operands {
		s.count(operand)
		s.varies[n] = s.varies[n] || s.varies[operand]
	}
	if n.op == opSum {
		s.sums[s.group(n)] = append(s.sums[s.group(n)], n)
	}
}

func (s *scheduler) group(sum *node) sumGroup { return sumGroup{sum.data, sum.sumDepth, s.varies[sum]} }

// emit schedules n after all that it needs, and returns its slot.
func (s *scheduler) emit(n *node) int {
	if k, done := s.slot[n]; done {
		return k
	}
	switch n.op {
	case opNumber:
		s.slot[n] = s.newSlot(slot{kind: scalarSlot, value: n.value()})
	case opSum:
		s.emitSums(s.sums[s.group(n)])
	default:
		op, operands := s.fuse(n)
		st := step{op: op, spline: n.spline, regression: n.regression, order: n.order}
		for k, operand := range operands {
			st.in[k] = s.emit(operand)
		}
		s.release(operands)
		st.out = s.place(n)
		s.append(st, s.varies[n])
	}
	return s.slot[n]
}

// fuse merges into a sum or difference a product that nothing else reads.
func (s *scheduler) fuse(n *node) (simd.Op, []*node) {
	fusable := func(m *node) bool {
		_, given := s.slot[m]
		return m.op == simd.OpMul && s.readers[m] == 1 && s.varies[m] && !given && !s.switchable(m)
	}
	switch {
	case s.switchable(n):
		return simd.OpMulZero, n.operands()
	case n.op == simd.OpAdd && fusable(n.a):
		return simd.OpMulAdd, []*node{n.a.a, n.a.b, n.b}
	case n.op == simd.OpAdd && fusable(n.b):
		return simd.OpMulAdd, []*node{n.b.a, n.b.b, n.a}
	case n.op == simd.OpSub && fusable(n.a):
		return simd.OpMulSub, []*node{n.a.a, n.a.b, n.b}
	case n.op == simd.OpSub && fusable(n.b):
		return simd.OpNegMulAdd, []*node{n.b.a, n.b.b, n.a}
	}
	return n.op, n.operands()
}

// switchable reports whether n is a product that a weight may have to switch
// off, as a constant zero would: t·log(p) at t = 0 where p = 0. A weight is a factor
// that the batch shares, or that comes from the data alone.
func (s *scheduler) switchable(n *node) bool {
	weighs := func(a, b *node) bool {
		return (!s.varies[a] || a.variables == 0) && a.op != opNumber && s.varies[b] && !b.finite
	}
	return n.op == simd.OpMul && (weighs(n.a, n.b) || weighs(n.b, n.a))
}

// emitSums schedules one pass over the rows for a group of sums.
func (s *scheduler) emitSums(sums []*node) {
	loop, inputs := newRowLoop(sums)
	for _, n := range inputs {
		loop.in = append(loop.in, s.emit(n))
	}
	for _, n := range sums {
		loop.out = append(loop.out, s.place(n))
	}
	for _, n := range sums {
		_, read := rowInputs(n.a)
		s.release(read)
	}
	s.append(step{op: opSum, rows: loop}, s.varies[sums[0]])
}

func (s *scheduler) append(st step, varies bool) {
	if varies {
		s.loop = append(s.loop, st)
	} else {
		s.once = append(s.once, st)
	}
}

// release frees the slots of the operands that have no reader left.
func (s *scheduler) release(operands []*node) {
	for _, n := range operands {
		if s.readers[n]--; s.readers[n] == 0 && s.slots[s.slot[n]].kind == vectorSlot {
			s.free = append(s.free, s.slot[n])
		}
	}
}

// place chooses the slot of a result.
func (s *scheduler) place(n *node) int {
	switch last := len(s.free) - 1; {
	case !s.varies[n]:
		s.slot[n] = s.newSlot(slot{kind: scalarSlot})
	case last < 0:
		s.slot[n] = s.newSlot(slot{kind: vectorSlot})
	default:
		s.slot[n], s.free = s.free[last], s.free[:last]
	}
	return s.slot[n]
}

func (s *scheduler) newSlot(new slot) int {
	s.slots = append(s.slots, new)
	return len(s.slots) - 1
}
