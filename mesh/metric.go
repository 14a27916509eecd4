package mesh

import (
	"math"
	"slices"
)

// Metric is a symmetric matrix {xx, xy, yy} by which lengths are measured: the step d has
// the squared length dᵀ·Metric·d. On the line only xx counts, and the others are 0 and 1.
type Metric [3]float64

func (m Metric) det() float64 { return m[0]*m[2] - m[1]*m[1] }

func (m Metric) square(d vec) float64 { return m[0]*d.x*d.x + 2*m[1]*d.x*d.y + m[2]*d.y*d.y }

func (m Metric) scaled(f float64) Metric { return Metric{f * m[0], f * m[1], f * m[2]} }

func (m Metric) plus(n Metric) Metric { return Metric{m[0] + n[0], m[1] + n[1], m[2] + n[2]} }

// Intersect returns the metric of the largest ellipse that fits in the unit balls of both.
// The zero metric asks for nothing.
func (m Metric) Intersect(n Metric) Metric {
	if m == (Metric{}) {
		return n
	}
	// The eigenvalues of m⁻¹n, by simultaneous reduction.
	mean := (m[0]*n[2] + m[2]*n[0] - 2*m[1]*n[1]) / (2 * m.det())
	spread := math.Sqrt(max(0, mean*mean-n.det()/m.det()))
	switch high, low := mean+spread, mean-spread; {
	case high <= 1:
		return m
	case low >= 1:
		return n
	default:
		share := (high - 1) / (high - low)
		return m.scaled(1 - share*low).plus(n.scaled(share))
	}
}

// Through returns the metric of the steps d for which a·d, with a matrix given by rows, has the length that m gives.
func (m Metric) Through(a [4]float64) Metric {
	first, second := vec{a[0], a[2]}, vec{a[1], a[3]}
	return Metric{m.square(first), m[0]*a[0]*a[1] + m[1]*(a[0]*a[3]+a[1]*a[2]) + m[2]*a[2]*a[3], m.square(second)}
}

// Unit returns the matrix, by rows, that takes cell c, with its sides straight, to the
// equilateral triangle (0, 0), (1, 0), (½, √3/2), or to the unit interval.
func (m *Mesh) Unit(c int) [4]float64 {
	if m.Dim == 1 {
		return [4]float64{1 / m.Measure(c), 0, 0, 1}
	}
	p, q, r := m.triangle(c)
	a, b, height := q.sub(p), r.sub(p), math.Sqrt(0.75)
	f := 1 / a.cross(b)
	return [4]float64{f * (b.y - a.y/2), f * (a.x/2 - b.x), -f * height * a.y, f * height * a.x}
}

// gauge is a metric taken apart into a shape of determinant 1 and a size, which are
// averaged apart. That commutes with linear maps, and does not round off a thin shape.
type gauge struct {
	shape Metric
	size  float64
}

func gaugeOf(m Metric) gauge {
	root := math.Sqrt(m.det())
	return gauge{m.scaled(1 / root), 1 / math.Sqrt(root)}
}

func (g gauge) length(d vec) float64 { return math.Sqrt(g.shape.square(d)) / g.size }

func (g gauge) mid(h gauge) gauge {
	return gauge{gaugeOf(g.shape.plus(h.shape)).shape, (g.size + h.size) / 2}
}

// gradation is by how much a size may grow, as a share of itself, over one of its own lengths.
const gradation = 0.7

// gauges returns the mean of the cells' metrics at each vertex, graded as by Alauzet
// (Finite Elem. Anal. Des. 46, 2010). The finer cells count the more.
func (m *Mesh) gauges(ofCell []Metric, around [][]int32) []gauge {
	metrics, queue := make([]Metric, len(around)), make([]int32, 0, len(around))
	queued := make([]bool, len(around))
	for v, cells := range around {
		var shapes Metric
		density, count := 0.0, 0.0
		for _, c := range cells {
			if wish := ofCell[c]; wish != (Metric{}) {
				root := math.Sqrt(wish.det())
				shapes, density, count = shapes.plus(wish.scaled(1/root)), density+root, count+1
			}
		}
		if count > 0 {
			metrics[v], queue, queued[v] = gaugeOf(shapes).shape.scaled(density/count), append(queue, int32(v)), true
		}
	}
	// Only a change that matters is passed on, or this would never end.
	impose := func(w int32, metric Metric) {
		if finer := metrics[w].Intersect(metric); finer.det() > 1.2*metrics[w].det() {
			if metrics[w] = finer; !queued[w] {
				queue, queued[w] = append(queue, w), true
			}
		}
	}
	images := map[int32][]int32{}
	for h, other := range m.seams() {
		from, _ := m.ends(h)
		_, to := m.ends(other)
		images[from], images[to] = append(images[from], to), append(images[to], from)
	}
	for ; len(queue) > 0; queue = queue[1:] {
		v := queue[0]
		queued[v] = false
		slices.Sort(images[v])
		for _, w := range images[v] {
			impose(w, metrics[v])
		}
		for _, c := range around[v] {
			for _, w := range m.Cell(int(c)) {
				growth := 1 + gradation*math.Sqrt(metrics[v].square(m.xy(w).sub(m.xy(v))))
				impose(w, metrics[v].scaled(1/(growth*growth)))
			}
		}
	}
	gauges := make([]gauge, len(around))
	for v, metric := range metrics {
		if gauges[v] = (gauge{Metric{1, 0, 1}, math.MaxFloat32}); metric != (Metric{}) {
			gauges[v] = gaugeOf(metric)
		}
	}
	return gauges
}
