package pairs

import (
	"math"
	"math/bits"
	"math/cmplx"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"

	"github.com/fempde/fempde/internal/dense"
	"github.com/fempde/fempde/internal/par"
)

const (
	// terms is the length of an expansion, and a multiple of the widest vector. Two nodes interact through
	// theirs if the larger radius is less than opening times the distance from its centre to the other's disc.
	terms, opening = 24, 0.56
	leafSize       = 100
)

// site is a particle, with the number that it has for the caller.
type site struct {
	z      complex128
	number int
}

// expansion holds the coefficients of a series in (z − center)/radius, or in its inverse.
type expansion [terms]complex128

// node is a disc about some of the sites. Node j has the children 2j and 2j + 1.
type node struct {
	lo, hi int
	center complex128
	radius float64
	// moments holds Σ ((z − center)/radius)ᵏ over the sites, and local the power series of all that are far from them.
	moments, local expansion
	// near holds the nodes of its level that are too close for expansions.
	near []int
}

// multipole is the fast multipole method for φ(z) = Σ log(z − zⱼ) (Greengard and Rokhlin, J. Comput. Phys. 73,
// 1987), on a balanced tree of median cuts, which fits a line or a ring as well as a disc (Engblom, Appl.
// Numer. Math. 61, 2011). The field is the conjugate of φ′. The sites keep their order from call to call, and so are nearly sorted.
type multipole struct {
	sites []site
	nodes []node
	// sorted holds the sites' coordinates, and their far fields.
	sorted cluster
	spare  []workspace
}

// workspace is what one core works with.
type workspace struct {
	near          cluster
	scaled, mixed []float64
	ratios        []complex128
}

// translation takes the moments, each times its power of radius/distance, to the local series without its own such powers.
var translation = sync.OnceValue(func() (matrix []float64) {
	for k := range terms {
		for l := range terms {
			if k == 0 {
				matrix = append(matrix, min(1, float64(l))/max(1, float64(l)))
			} else {
				matrix = append(matrix, float64(combin.Binomial(l+k-1, l))/float64(k))
			}
		}
	}
	return matrix
})

// sum is [Coulomb.Sum] on c's points.
func (m *multipole) sum(c *Coulomb) (logs float64) {
	points := &c.points
	n := len(points.x)
	if len(m.sites) != n {
		m.sites, m.nodes = make([]site, n), make([]node, 2<<bits.Len(uint((n-1)/leafSize)))
		for i := range m.sites {
			m.sites[i].number = i
		}
	}
	for i, s := range m.sites {
		m.sites[i].z = complex(points.x[s.number], points.y[s.number])
	}
	m.sorted.reset(n)
	m.spare = slices.Grow(m.spare[:0], par.Workers())[:par.Workers()]
	m.nodes[1].hi = n
	// The first few levels are one core's. Below them each branch is a task.
	const branches = 16
	for j := 1; j < branches; j++ {
		m.split(j)
	}
	par.For(branches, 1, func(_, j, _ int) { m.grow(branches + j) })
	for j := branches - 1; j > 1; j-- {
		m.gather(j)
	}
	m.nodes[1].near = []int{1}
	for j := 2; j < branches; j++ {
		m.receive(j, &m.spare[0])
	}
	parts := make([]float64, branches)
	par.For(branches, 1, func(worker, j, _ int) { parts[j] = m.descend(branches+j, &m.spare[worker]) })
	leaves := len(m.nodes) / 2
	logs = c.inBands(&m.sorted, func(worker, band int, own *cluster, p *product) {
		for j := leaves + band*leaves/bands; j < leaves+(band+1)*leaves/bands; j++ {
			m.direct(j, own, &m.spare[worker].near, p)
		}
	})
	for i, s := range m.sites {
		points.fx[s.number], points.fy[s.number] = m.sorted.fx[i], m.sorted.fy[i]
	}
	return logs + floats.Sum(parts)
}

func (m *multipole) isLeaf(j int) bool { return 2*j >= len(m.nodes) }

func scale(a float64, z complex128) complex128 { return complex(a*real(z), a*imag(z)) }
func norm2(z complex128) float64               { return real(z)*real(z) + imag(z)*imag(z) }

// split measures node j, and shares its sites between its children.
func (m *multipole) split(j int) {
	nd := &m.nodes[j]
	sites := m.sites[nd.lo:nd.hi]
	left, right, bottom, top := math.Inf(1), math.Inf(-1), math.Inf(1), math.Inf(-1)
	for _, s := range sites {
		if x := real(s.z); x < left || x > right {
			left, right = min(left, x), max(right, x)
		}
		if y := imag(s.z); y < bottom || y > top {
			bottom, top = min(bottom, y), max(top, y)
		}
	}
	nd.center, nd.radius, nd.local = complex(left+right, bottom+top)/2, math.Hypot(right-left, top-bottom)/2, expansion{}
	if m.isLeaf(j) {
		return
	}
	if top-bottom > right-left {
		partition(sites, len(sites)/2, func(s site) float64 { return imag(s.z) })
	} else {
		partition(sites, len(sites)/2, func(s site) float64 { return real(s.z) })
	}
	m.nodes[2*j].lo, m.nodes[2*j].hi = nd.lo, nd.lo+len(sites)/2
	m.nodes[2*j+1].lo, m.nodes[2*j+1].hi = nd.lo+len(sites)/2, nd.hi
}

// grow builds the branch below node j, with its moments.
func (m *multipole) grow(j int) {
	if m.split(j); !m.isLeaf(j) {
		m.grow(2 * j)
		m.grow(2*j + 1)
		m.gather(j)
		return
	}
	nd := &m.nodes[j]
	var offsets, powers [leafSize]complex128
	for i, s := range m.sites[nd.lo:nd.hi] {
		offsets[i], powers[i] = scale(1/nd.radius, s.z-nd.center), 1
		m.sorted.x[nd.lo+i], m.sorted.y[nd.lo+i] = real(s.z), imag(s.z)
	}
	for k := range nd.moments {
		var sum complex128
		for i, power := range powers[:nd.hi-nd.lo] {
			sum, powers[i] = sum+power, power*offsets[i]
		}
		nd.moments[k] = sum
	}
}

// gather sets node j's moments from its children's, by Pascal's triangle.
func (m *multipole) gather(j int) {
	nd := &m.nodes[j]
	nd.moments = expansion{}
	for _, child := range [2]*node{&m.nodes[2*j], &m.nodes[2*j+1]} {
		moments, offset := child.moments, scale(1/nd.radius, child.center-nd.center)
		moments.rescale(child.radius / nd.radius)
		for first := 1; first < terms; first++ {
			for k := terms - 1; k >= first; k-- {
				moments[k] += offset * moments[k-1]
			}
		}
		for k, moment := range &moments {
			nd.moments[k] += moment
		}
	}
}

// rescale multiplies each coefficient by its power of a ratio.
func (e *expansion) rescale(ratio float64) {
	for k, power := 0, 1.0; k < terms; k, power = k+1, power*ratio {
		e[k] = scale(power, e[k])
	}
}

// receive sets node j's local series: its parent's, and those of the nodes that are far from it but not from that.
func (m *multipole) receive(j int, w *workspace) {
	nd, parent := &m.nodes[j], &m.nodes[j/2]
	nd.local, nd.near = parent.local, nd.near[:0]
	offset := scale(1/parent.radius, nd.center-parent.center)
	for first := terms - 2; first >= 0; first-- {
		for k := first; k < terms-1; k++ {
			nd.local[k] += offset * nd.local[k+1]
		}
	}
	nd.local.rescale(nd.radius / parent.radius)
	w.scaled, w.ratios = w.scaled[:0], w.ratios[:0]
	for _, uncle := range parent.near {
		for other := 2 * uncle; other < 2*uncle+2; other++ {
			source := &m.nodes[other]
			d := nd.center - source.center
			if reach := max(nd.radius, source.radius)/opening + min(nd.radius, source.radius); !(norm2(d) > reach*reach) {
				nd.near = append(nd.near, other)
				continue
			}
			inverse := scale(1/norm2(d), cmplx.Conj(d))
			nd.local[0] += complex(real(source.moments[0])*math.Log(norm2(d))/2, 0)
			w.ratios, w.scaled = append(w.ratios, scale(-nd.radius, inverse)), append(w.scaled, make([]float64, 2*terms)...)
			row, ratio := (*[2 * terms]float64)(w.scaled[len(w.scaled)-2*terms:]), scale(source.radius, inverse)
			// Even and odd powers are two chains of products, which the processor overlaps.
			for k, even, odd, square := 0, complex(1, 0), ratio, ratio*ratio; k < terms; k, even, odd = k+2, even*square, odd*square {
				a, b := source.moments[k]*even, source.moments[k+1]*odd
				row[k], row[k+1], row[terms+k], row[terms+k+1] = real(a), real(b), imag(a), imag(b)
			}
		}
	}
	if w.mixed = padded(w.mixed, len(w.scaled)); len(w.ratios) > 0 {
		dense.Gemm(2*len(w.ratios), terms, terms, 1, w.scaled, terms, translation(), terms, w.mixed, terms)
	}
	for i, ratio := range w.ratios {
		row := (*[2 * terms]float64)(w.mixed[2*terms*i:])
		for l, even, odd, square := 0, complex(1, 0), ratio, ratio*ratio; l < terms; l, even, odd = l+2, even*square, odd*square {
			nd.local[l] -= complex(row[l], row[terms+l]) * even
			nd.local[l+1] -= complex(row[l+1], row[terms+l+1]) * odd
		}
	}
}

// descend sets the far fields of the sites below node j, and returns the sum of the far parts of Re φ.
func (m *multipole) descend(j int, w *workspace) (logs float64) {
	if m.receive(j, w); !m.isLeaf(j) {
		return m.descend(2*j, w) + m.descend(2*j+1, w)
	}
	nd := &m.nodes[j]
	var offsets, slopes [leafSize]complex128
	for i, s := range m.sites[nd.lo:nd.hi] {
		offsets[i] = scale(1/nd.radius, s.z-nd.center)
	}
	for l := terms - 1; l > 0; l-- {
		term := scale(float64(l)/nd.radius, nd.local[l])
		for i, offset := range offsets[:nd.hi-nd.lo] {
			slopes[i] = slopes[i]*offset + term
		}
	}
	for i, slope := range slopes[:nd.hi-nd.lo] {
		m.sorted.fx[nd.lo+i], m.sorted.fy[nd.lo+i] = real(slope), -imag(slope)
	}
	for l, moment := range &nd.moments {
		logs += real(moment * nd.local[l])
	}
	return logs
}

// direct lets the sites of leaf j interact with each other, and with those of the near leaves before it.
func (m *multipole) direct(j int, all, near *cluster, p *product) {
	nd, count := &m.nodes[j], 0
	before := nd.near[:slices.Index(nd.near, j)+1]
	for _, other := range before {
		count += m.nodes[other].hi - m.nodes[other].lo
	}
	near.reset(count)
	at := 0
	for _, other := range before {
		from := &m.nodes[other]
		copy(near.x[at:], all.x[from.lo:from.hi])
		at += copy(near.y[at:], all.y[from.lo:from.hi])
	}
	near.triangle(count-(nd.hi-nd.lo), count, p)
	at = 0
	for _, other := range before {
		to := &m.nodes[other]
		floats.Add(all.fx[to.lo:to.hi], near.fx[at:][:to.hi-to.lo])
		floats.Add(all.fy[to.lo:to.hi], near.fy[at:][:to.hi-to.lo])
		at += to.hi - to.lo
	}
}
