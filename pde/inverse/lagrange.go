package inverse

// lagrange is the basis of the polynomials that interpolate at some nodes of [0, 1].
type lagrange struct{ nodes, scales []float64 }

func newLagrange(nodes []float64) lagrange {
	l := lagrange{nodes, make([]float64, len(nodes))}
	for i, x := range nodes {
		l.scales[i] = 1
		for j, other := range nodes {
			if j != i {
				l.scales[i] /= x - other
			}
		}
	}
	return l
}

// values sets dst to the basis at u.
func (l lagrange) values(dst []float64, u float64) {
	left, right := 1.0, 1.0
	for i, x := range l.nodes {
		dst[i] = left * l.scales[i]
		left *= u - x
	}
	for i := len(l.nodes) - 1; i >= 0; i-- {
		dst[i] *= right
		right *= u - l.nodes[i]
	}
}

// slopes sets dst to the derivatives of the basis at u.
func (l lagrange) slopes(dst []float64, u float64) {
	for i, product := range l.scales {
		dst[i] = 0
		for j, x := range l.nodes {
			if j != i {
				dst[i], product = dst[i]*(u-x)+product, product*(u-x)
			}
		}
	}
}
