package solvers

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"
)

// A model is a weighted Laplacian by Lagrange elements on a triangulated rectangle,
// with the cells' interior unknowns condensed. Its load makes the solution the
// first coordinate.
type model struct {
	degree, nx, ny int
	width, height  float64                    // half-lengths of the sides
	logWeight      func(x, y float64) float64 // nil for a weight of 1
	jitter         float64                    // of the vertices, in cells
	graded         bool
	shuffled       bool
}

type problem struct {
	a       *CSR
	b, x    []float64
	options Options
}

func gaussian(x, y float64) float64 { return -(x*x + y*y) / 2 }

// lattice lists a cell's nodes by their integer barycentric coordinates, interior last.
func lattice(p int) (nodes [][3]int, outer int) {
	var inner [][3]int
	for i := 0; i <= p; i++ {
		for j := 0; i+j <= p; j++ {
			if node := [3]int{p - i - j, i, j}; slices.Contains(node[:], 0) {
				nodes = append(nodes, node)
			} else {
				inner = append(inner, node)
			}
		}
	}
	return append(nodes, inner...), len(nodes)
}

// barycentric spreads the lattice as Blyth and Pozrikidis do, from Chebyshev points.
func barycentric(p int, node [3]int) (l [3]float64) {
	mean := 0.0
	for k, i := range node {
		l[k] = (1 - math.Cos(math.Pi*float64(i)/float64(p))) / 2
		mean += l[k] / 3
	}
	return [3]float64{l[0] + 1.0/3 - mean, l[1] + 1.0/3 - mean, l[2] + 1.0/3 - mean}
}

// reference tabulates the basis's two derivatives at a rule's points (u, v, weight).
func reference(p int) (points [][3]float64, du, dv *mat.Dense) {
	nodes, _ := lattice(p)
	t, w := make([]float64, p+1), make([]float64, p+1)
	quad.Legendre{}.FixedLocations(t, w, 0, 1)
	for i := range t {
		for j := range t {
			points = append(points, [3]float64{t[i], (1 - t[i]) * t[j], w[i] * w[j] * (1 - t[i])})
		}
	}
	power := func(x float64, k int) float64 { return math.Pow(x-1.0/3, float64(max(k, 0))) }
	n := len(nodes)
	vandermonde, du, dv := mat.NewDense(n, n, nil), mat.NewDense(len(points), n, nil), mat.NewDense(len(points), n, nil)
	for m, e := range nodes {
		for k, node := range nodes {
			l := barycentric(p, node)
			vandermonde.Set(k, m, power(l[1], e[1])*power(l[2], e[2]))
		}
		for q, at := range points {
			du.Set(q, m, float64(e[1])*power(at[0], e[1]-1)*power(at[1], e[2]))
			dv.Set(q, m, float64(e[2])*power(at[0], e[1])*power(at[1], e[2]-1))
		}
	}
	var inverse mat.Dense
	if err := inverse.Inverse(vandermonde); err != nil {
		panic(err)
	}
	du.Mul(du, &inverse)
	dv.Mul(dv, &inverse)
	return points, du, dv
}

func (m model) vertices() [][2]float64 {
	rng := rand.New(rand.NewPCG(7, 8))
	place := func(i, n int, half float64) float64 {
		s := 2*(float64(i)+m.jitter*(2*rng.Float64()-1))/float64(n) - 1
		if m.graded {
			s = math.Sinh(4*s) / math.Sinh(4)
		}
		return half * s
	}
	var vertices [][2]float64
	for j := 0; j <= m.ny; j++ {
		for i := 0; i <= m.nx; i++ {
			vertices = append(vertices, [2]float64{place(i, m.nx, m.width), place(j, m.ny, m.height)})
		}
	}
	return vertices
}

// number gives a row to each point of the fine lattice on a vertex or edge, vertices first.
func (m model) number() (row []int, rows int) {
	p, stride := m.degree, m.degree*m.nx+1
	row, rows = make([]int, stride*(p*m.ny+1)), (m.nx+1)*(m.ny+1)
	for k := range row {
		switch i, j := k%stride, k/stride; {
		case i%p == 0 && j%p == 0:
			row[k] = j/p*(m.nx+1) + i/p
		case i%p == 0 || j%p == 0 || i%p == j%p:
			row[k] = rows
			rows++
		}
	}
	if m.shuffled {
		order := rand.New(rand.NewPCG(9, 10)).Perm(rows)
		for k := range row {
			row[k] = order[row[k]]
		}
	}
	return row, rows
}

func (m model) build() problem {
	p, vertices := m.degree, m.vertices()
	nodes, outer := lattice(p)
	points, du, dv := reference(p)
	row, rows := m.number()
	matrix, coarse := NewBuilder(rows, rows), NewBuilder(rows, len(vertices))
	out := problem{b: make([]float64, rows), x: make([]float64, rows), options: Options{Dim: 2, Coords: make([]float64, 2*rows)}}
	seen, local, at := make([]bool, rows), make([]float64, len(nodes)*len(nodes)), make([]int, outer)
	for cell := range 2 * m.nx * m.ny {
		i, j, upper := cell/2%m.nx, cell/2/m.nx, cell%2
		var corner [3][2]float64
		grid := [3][2]int{{i, j}, {i + 1 - upper, j + upper}, {i + 1, j + 1}}
		for c, g := range grid {
			corner[c] = vertices[g[1]*(m.nx+1)+g[0]]
		}
		for k, node := range nodes[:outer] {
			point := 0
			for c, g := range grid {
				point += node[c] * (g[1]*(p*m.nx+1) + g[0])
			}
			if at[k] = row[point]; seen[at[k]] {
				continue
			}
			seen[at[k]] = true
			for c, l := range barycentric(p, node) {
				if node[c] > 0 {
					coarse.Add(at[k], grid[c][1]*(m.nx+1)+grid[c][0], l)
					out.options.Coords[2*at[k]] += l * corner[c][0]
					out.options.Coords[2*at[k]+1] += l * corner[c][1]
				}
			}
			out.x[at[k]] = out.options.Coords[2*at[k]]
		}
		m.cellMatrix(local, corner, points, du, dv)
		condense(local, len(nodes), outer)
		for k, r := range at {
			for l, c := range at {
				if v := local[max(k, l)*len(nodes)+min(k, l)]; k != l {
					matrix.Add(r, c, v)
					matrix.Add(r, r, -v)
					out.b[r] += v * (out.x[c] - out.x[r])
				}
			}
		}
	}
	out.a, out.options.Coarse = matrix.CSR(), coarse.CSR()
	return out
}

// cellMatrix fills the lower triangle of a cell's stiffness matrix.
func (m model) cellMatrix(local []float64, corner [3][2]float64, points [][3]float64, du, dv *mat.Dense) {
	clear(local)
	ax, ay := corner[1][0]-corner[0][0], corner[1][1]-corner[0][1]
	bx, by := corner[2][0]-corner[0][0], corner[2][1]-corner[0][1]
	for q, at := range points {
		weight := at[2] / math.Abs(ax*by-ay*bx)
		if m.logWeight != nil {
			weight *= math.Exp(m.logWeight(corner[0][0]+at[0]*ax+at[1]*bx, corner[0][1]+at[0]*ay+at[1]*by))
		}
		u, v := du.RawRowView(q), dv.RawRowView(q)
		for k := range u {
			gx, gy := weight*(by*u[k]-ay*v[k]), weight*(ax*v[k]-bx*u[k])
			for l := range k + 1 {
				local[k*len(u)+l] += (gx*by-gy*bx)*u[l] + (gy*ax-gx*ay)*v[l]
			}
		}
	}
}

// condense eliminates the last unknowns of a lower triangle.
func condense(a []float64, n, keep int) {
	for p := n - 1; p >= keep; p-- {
		for k := range p {
			factor := a[p*n+k] / a[p*n+p]
			for l := range k + 1 {
				a[k*n+l] -= factor * a[p*n+l]
			}
		}
	}
}

// spread returns how far got − want is from a constant.
func spread(got, want []float64) float64 {
	lo, hi := math.Inf(1), math.Inf(-1)
	for i := range got {
		lo, hi = min(lo, got[i]-want[i]), max(hi, got[i]-want[i])
	}
	return hi - lo
}

// shifted returns a copy of a with its diagonal multiplied by 1 + shift.
func shifted(a *CSR, shift float64) *CSR {
	a = a.Clone()
	for i := range a.Rows {
		a.Val[a.Find(i, i)] *= 1 + shift
	}
	return a
}

func times(a *CSR, x []float64) []float64 {
	b := make([]float64, a.Rows)
	a.MulVec(b, x)
	return b
}

func randomVector(n int) []float64 {
	rng, x := rand.New(rand.NewPCG(11, 12)), make([]float64, n)
	for i := range x {
		x[i] = rng.NormFloat64()
	}
	return x
}
