package fem

// modes evaluates the orthogonal polynomials of a reference cell: Legendre's on
// the interval, Dubiner's on the triangle. Nodal bases are built from them, which
// keeps high degrees well conditioned.
type modes struct {
	dim, degree int
	// steps holds, for each i and j in turn, the recurrence of the Jacobi
	// polynomials P(2i+1, 0): P[j+1] = (a·y + b)·P[j] − c·P[j−1].
	steps []struct{ a, b, c float64 }
	// shares holds i/(i + 1), for Legendre's recurrence.
	shares [MaxDegree + 1]float64
}

func newModes(dim, degree int) modes {
	m := modes{dim: dim, degree: degree}
	for i := range m.shares {
		m.shares[i] = float64(i) / float64(i+1)
	}
	for i := 0; i < degree && dim == 2; i++ {
		alpha := float64(2*i + 1)
		for j := 0.0; j < float64(degree-i); j++ {
			d := (j + 1) * (j + 1 + alpha)
			m.steps = append(m.steps, struct{ a, b, c float64 }{
				(2*j + 1 + alpha) * (2*j + 2 + alpha) / (2 * d),
				alpha * alpha * (2*j + 1 + alpha) / (2 * d * (2*j + alpha)),
				j * (j + alpha) * (2*j + 2 + alpha) / (d * (2*j + alpha)),
			})
		}
	}
	return m
}

// eval fills in every mode and its two derivatives at (r, s). The recurrence in
// i is Legendre's, multiplied through by powers of 1 − s so that it has no
// singularity at the top vertex.
func (m *modes) eval(value, dr, ds []float64, r, s float64) {
	x, y, shrink := 2*r+s-1, 2*s-1, 1-s
	p, pr, ps := 1.0, 0.0, 0.0
	var before, beforeR, beforeS float64
	k, steps := 0, m.steps
	for i := 0; i <= m.degree; i++ {
		value[k], dr[k], ds[k] = p, pr, ps
		k++
		if m.dim == 2 {
			q, qs, last, lastS := 1.0, 0.0, 0.0, 0.0
			for _, step := range steps[:m.degree-i] {
				f := step.a*y + step.b
				q, qs, last, lastS = f*q-step.c*last, f*qs+2*step.a*q-step.c*lastS, q, qs
				value[k], dr[k], ds[k] = p*q, pr*q, ps*q+p*qs
				k++
			}
			steps = steps[m.degree-i:]
		}
		a, c := 1+m.shares[i], m.shares[i]*shrink
		p, pr, ps, before, beforeR, beforeS =
			a*x*p-c*shrink*before,
			a*(2*p+x*pr)-c*shrink*beforeR,
			a*(p+x*ps)-c*(shrink*beforeS-2*before),
			p, pr, ps
	}
}

// sum returns the value at (r, s) of the expansion with the given coefficients.
func (m *modes) sum(coefficients []float64, r, s float64) (value float64) {
	x, y, shrink := 2*r+s-1, 2*s-1, (1-s)*(1-s)
	p, before, steps := 1.0, 0.0, m.steps
	for i := 0; i <= m.degree; i++ {
		inner, count := coefficients[0], (m.dim-1)*(m.degree-i)
		q, last := 1.0, 0.0
		for j, step := range steps[:count] {
			q, last = (step.a*y+step.b)*q-step.c*last, q
			inner += coefficients[j+1] * q
		}
		value, steps, coefficients = value+p*inner, steps[count:], coefficients[count+1:]
		c := m.shares[i]
		p, before = (1+c)*x*p-c*shrink*before, p
	}
	return value
}
