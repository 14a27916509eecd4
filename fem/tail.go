package fem

import (
	"math"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/mesh"
)

// Tail is what a function's highest modes say of its error in one cell.
type Tail struct {
	// Peak is the function's largest size at the cell's nodes, and Mean its mean over the reference cell.
	Peak, Mean float64
	// Error has as its trace the mean square of the highest modes. It shares that among the
	// directions of the cell's equilateral image ([mesh.Mesh.Unit]) as the highest derivatives
	// do. So, for degree p, a cell that is s times as long in a principal direction has s²ᵖ times that part.
	Error mesh.Metric
}

// tailTable turns a row of nodal values into what a [Tail] needs: the mean and, for the two highest degrees,
// first the normalised modes, then the gradient of their homogeneous part in several directions.
type tailTable struct {
	columns int
	entries []float64
	// modes and directions are the numbers of each, for each degree.
	modes, directions [2]int
}

var tailTables memo[*element, *tailTable]

// leading returns the homogeneous part of highest degree of Dubiner's polynomial (i, j), at
// the step (x, y) of the equilateral triangle.
func (m *modes) leading(i, j int, x, y float64) float64 {
	s := y / math.Sqrt(0.75)
	p, before, steps := 1.0, 0.0, m.steps
	for k := range i {
		p, before = (float64(2*k+1)*2*x*p-float64(k)*s*s*before)/float64(k+1), p
		if m.dim == 2 {
			steps = steps[m.degree-k:]
		}
	}
	for _, step := range steps[:j] {
		p *= 2 * step.a * s
	}
	return p
}

func newTailTable(e *element) *tailTable {
	t := &tailTable{}
	rows := [][]float64{make([]float64, e.n)} // of the modes' coefficients
	rows[0][0] = 1
	for level := range 2 {
		degree := e.degree - level
		t.directions[level] = (e.dim - 1) * degree
		slopes := make([][]float64, 2*t.directions[level])
		for k := range slopes {
			slopes[k] = make([]float64, e.n)
		}
		for i, mode := 0, 0; i <= degree; i, mode = i+1, mode+1+(e.dim-1)*(e.degree-i) {
			j := degree - i
			if e.dim == 1 && j > 0 {
				continue
			}
			row := make([]float64, e.n)
			row[mode+j] = 1 / math.Sqrt(float64((2*i+1)*(1+(e.dim-1)*degree)))
			rows, t.modes[level] = append(rows, row), t.modes[level]+1
			for k := range t.directions[level] {
				const step = 1e-5
				y, x := math.Sincos(math.Pi * float64(k) / float64(degree))
				slopes[2*k][mode+j] = e.leading(i, j, x+step, y) - e.leading(i, j, x-step, y)
				slopes[2*k+1][mode+j] = e.leading(i, j, x, y+step) - e.leading(i, j, x, y-step)
			}
		}
		rows = append(rows, slopes...)
	}
	t.columns, t.entries = len(rows), make([]float64, e.n*len(rows))
	for k, row := range rows {
		dense.GemmNT(e.n, 1, e.n, 1, e.modal, e.n, row, e.n, t.entries[k:], t.columns)
	}
	return t
}

// Tails returns each cell's tail, for the function with the given values at the nodes. The
// degree must be at least 2. It is the error model of Dolejší (Appl. Numer. Math. 82, 2014),
// with the function's own highest derivatives in place of the next.
func (V *Space) Tails(u []float64) []Tail {
	// The modes of the degree below count a little, lest symmetry hide those of the highest.
	shares := [2]float64{1, 0.01}
	e, tails := V.element, make([]Tail, V.Mesh.NumCells())
	t := tailTables.get(e, func() *tailTable { return newTailTable(e) })
	local, products := make([]float64, operatorCells*e.n), make([]float64, operatorCells*t.columns)
	var unknowns []int32
	for first := 0; first < len(tails); first += operatorCells {
		run := tails[first:min(first+operatorCells, len(tails))]
		for c := range run {
			unknowns = V.CellUnknowns(unknowns[:0], first+c)
			for i, unknown := range unknowns {
				if local[c*e.n+i] = u[unknown]; !(math.Abs(u[unknown]) <= run[c].Peak) {
					run[c].Peak = math.Abs(u[unknown])
				}
			}
		}
		clear(products)
		dense.Gemm(len(run), t.columns, e.n, 1, local, e.n, t.entries, t.columns, products, t.columns)
		for c := range run {
			row := products[c*t.columns:]
			run[c].Mean, row = row[0], row[1:]
			for level, share := range shares {
				square, shape := 0.0, mesh.Metric{1e-300}
				for _, mode := range row[:t.modes[level]] {
					square += mode * mode
				}
				row = row[t.modes[level]:]
				for k := range t.directions[level] {
					x, y := row[2*k], row[2*k+1]
					shape = mesh.Metric{shape[0] + x*x, shape[1] + x*y, shape[2] + y*y}
				}
				row = row[2*t.directions[level]:]
				for k, part := range shape {
					run[c].Error[k] += share * square * (part / (shape[0] + shape[2]))
				}
			}
		}
	}
	return tails
}
