package fem

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/fempde/fempde/internal/quad"
)

// MaxOrder is the highest degree to which a quadrature rule is exact.
const MaxOrder = 2 * len(triangleOrbits)

// rule is a quadrature rule on the reference cell. On the interval, s is zero.
type rule struct{ r, s, w []float64 }

// memo is a table of values that are made on first use and never change.
type memo[K comparable, V any] struct {
	lock   sync.Mutex
	values map[K]func() V
}

func (m *memo[K, V]) get(key K, build func() V) V {
	m.lock.Lock()
	value, ok := m.values[key]
	if !ok {
		if m.values == nil {
			m.values = map[K]func() V{}
		}
		value = sync.OnceValue(build)
		m.values[key] = value
	}
	m.lock.Unlock()
	return value()
}

var rules memo[[2]int, *rule]

// ruleOf returns a rule that is exact to the given degree.
func ruleOf(dim, order int) *rule {
	if order > MaxOrder {
		panic(fmt.Sprintf("fem: quadrature order %d is above %d", order, MaxOrder))
	}
	half := max(1, (order+1)/2)
	return rules.get([2]int{dim, half}, func() *rule {
		if dim == 1 {
			x, w := quad.Gauss(half + 1)
			return &rule{x, make([]float64, len(x)), w}
		}
		return triangleRule(triangleOrbits[half-1])
	})
}

func triangleRule(orbits []orbit) *rule {
	q := &rule{}
	for _, o := range orbits {
		c := 1 - o.a - o.b
		if math.Abs(c-o.a) < 1e-14 {
			c = o.a
		}
		var points [][2]float64
		for _, p := range [][2]float64{{o.a, o.b}, {o.b, o.a}, {o.a, c}, {c, o.a}, {o.b, c}, {c, o.b}} {
			if !slices.Contains(points, p) {
				points = append(points, p)
				q.r, q.s, q.w = append(q.r, p[0]), append(q.s, p[1]), append(q.w, o.weight/2)
			}
		}
	}
	return q
}
