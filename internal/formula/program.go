package formula

import (
	"sync"
	"unsafe"

	"github.com/fempde/fempde/internal/simd"
)

// chunk is the number of points that pass through a program together: enough to
// hide the cost of a call, and few enough to stay in the first-level cache.
const chunk = 256

// Program evaluates formulas on batches of points.
type Program struct {
	coordinates, scalars int    // they take the first slots, in this order
	slots                []slot // where values are kept
	once                 []step // what all points share
	loop                 []step // what runs on each chunk
	outputs              []int
	machines             sync.Pool
}

type slotKind uint8

const (
	inputSlot  slotKind = iota // a view of the caller's coordinates
	scalarSlot                 // one value
	vectorSlot                 // a value for each point of the chunk
)

type slot struct {
	kind  slotKind
	value float64 // of a number
}

// step is one operation on slots.
type step struct {
	op         simd.Op
	order      orders
	out        int
	in         [3]int
	spline     *spline
	regression *regression
	rows       *rowLoop
}

// Eval sets out[k][i] to output k at the point whose coordinate j is x[j][i].
// The scalars come in the order given to [Compile]. It allocates nothing, and a
// point's result does not depend on the batch that it is in.
func (p *Program) Eval(out [][]float64, x [][]float64, scalars ...float64) {
	if len(out) != len(p.outputs) || len(x) < p.coordinates || len(scalars) != p.scalars {
		panic("formula: Eval's arguments do not match Compile's")
	}
	m := p.machine()
	for k, v := range scalars {
		m.values[p.coordinates+k][0] = v
	}
	m.run(p.once)
	for lo, n := 0, len(out[0]); lo < n; lo += chunk {
		hi := min(n, lo+chunk)
		m.runChunk(x, lo, hi)
		for k, result := range p.outputs {
			simd.OpCopy.Apply(out[k][lo:hi], m.values[result], nil, nil)
		}
	}
	m.release()
}

// machine is the memory of one evaluation.
type machine struct {
	*Program
	values  [][]float64 // by slot
	vectors []int       // the vector slots
	length  int         // of each of those
	// Splines are read with these.
	stencils []stencil
	sections map[sectionKey]*section
}

func (p *Program) machine() *machine {
	if m, ok := p.machines.Get().(*machine); ok {
		return m
	}
	m := &machine{Program: p, values: make([][]float64, len(p.slots)), length: chunk, sections: map[sectionKey]*section{}}
	scalars := make([]float64, len(p.slots))
	for k, s := range p.slots {
		switch s.kind {
		case scalarSlot:
			scalars[k] = s.value
			m.values[k] = scalars[k : k+1]
		case vectorSlot:
			m.vectors = append(m.vectors, k)
		}
	}
	memory := aligned(chunk * len(m.vectors))
	for j, k := range m.vectors {
		m.values[k] = memory[j*chunk : (j+1)*chunk]
	}
	return m
}

// aligned returns n floats that begin on a cache line.
func aligned(n int) []float64 {
	const line, size = 64, 8
	memory := make([]float64, n+line/size)
	return memory[-uintptr(unsafe.Pointer(&memory[0]))%line/size:][:n]
}

func (m *machine) release() {
	clear(m.values[:m.coordinates])
	m.machines.Put(m)
}

// runChunk evaluates the points lo to hi−1 of x.
func (m *machine) runChunk(x [][]float64, lo, hi int) {
	for k := range m.coordinates {
		m.values[k] = x[k][lo:hi]
	}
	if m.length != hi-lo {
		m.length = hi - lo
		for _, k := range m.vectors {
			m.values[k] = m.values[k][:m.length]
		}
	}
	m.run(m.loop)
}

func (m *machine) run(steps []step) {
	v := m.values
	for k := range steps {
		switch s := &steps[k]; s.op {
		case opSum:
			s.rows.run(v)
		case opSpline:
			m.readSpline(s)
		case opRegression:
			s.regression.eval(v[s.out], v[s.in[0]], v[s.in[1]], s.order)
		default:
			s.op.Apply(v[s.out], v[s.in[0]], v[s.in[1]], v[s.in[2]])
		}
	}
}

// element returns the value at point i of a vector or scalar slot.
func element(values []float64, i int) float64 { return values[min(i, len(values)-1)] }
