package coulomb

import (
	"math"
	"slices"

	"github.com/fempde/fempde/internal/par"
	"github.com/fempde/fempde/internal/simd"
)

const (
	// separation is the distance, in a cluster's radii, from which its series is used.
	separation = 2.2
	mostTerms  = 32
)

// series holds the coefficients of an expansion about a cluster's centre c, in units of its radius R.
type series [mostTerms]point

// realProduct returns Re Σ aₖbₖ.
func realProduct(a, b []point) float64 {
	re, im := 0.0, 0.0
	for k, other := range b[:len(a)] {
		re, im = re+real(a[k])*real(other), im+imag(a[k])*imag(other)
	}
	return re - im
}

// expand returns each cluster's layer potential from afar: Re Σ aₖ(R/(z − c))ᵏ, with
// ln|z − c| for k = 0. It follows from
// ln(z − y) = ln(z − c) − Σ ((y − c)/(z − c))ᵏ/k and its derivative along the normal.
func (l *layer) expand(t trace) []series {
	all := make([]series, len(l.clusters))
	for n, c := range l.clusters {
		a := &all[n]
		for i := 3 * c.lo; i < 3*c.hi && c.isSource(len(l.panels)); i++ {
			offset, dipole, power := times(1/c.radius, l.at[i]-c.centre), times(t.value[i]/c.radius, complex(l.nx[i], l.ny[i])), point(1)
			a[0] += complex(t.flux[i], 0)
			for k := 1; k < l.terms; k++ {
				a[k] += power * (dipole - times(t.flux[i]/float64(k), offset))
				power *= offset
			}
		}
	}
	return all
}

// isSource reports whether a cluster is given a series. The largest few would seldom use theirs.
func (c *cluster) isSource(panels int) bool { return c.halves == nil || 12*(c.hi-c.lo) < panels }

// potential is the field of a support with a given trace.
type potential struct {
	trace
	series []series
}

func (l *layer) newPotential(t trace) potential {
	if l.front.solid {
		return potential{trace: t}
	}
	return potential{t, l.expand(t)}
}

// potentials returns 2U + f at each of the points, for each potential. values holds each f
// there. Points are taken in groups, which should be compact.
func (l *layer) potentials(at []point, group int, values [][]float64, of []potential) [][]float64 {
	of = append(slices.Clip(of), l.angle)
	sums := make([][]float64, len(of))
	for j := range sums {
		sums[j] = make([]float64, len(at))
	}
	if l.front.solid {
		l.ringSums(sums, at, of)
	} else {
		l.planarSums(sums, at, group, of)
	}
	angles := sums[len(values)]
	for j, f := range values {
		for i := range at {
			sums[j][i] = f[i] - (sums[j][i]-angles[i]*f[i])/(2*math.Pi)
		}
	}
	return sums[:len(values)]
}

// planarSums sets sums to ∫ ln r flux − value ∂ln r/∂n at the points, for each potential.
func (l *layer) planarSums(sums [][]float64, at []point, group int, of []potential) {
	par.For(len(at), max(group, 32)/group*group, func(_, lo, hi int) {
		near := l.spare.Get().(*neighbourhood)
		defer l.spare.Put(near)
		for ; lo < hi; lo += group {
			points := at[lo:min(lo+group, hi)]
			near.reset(l, points, of)
			for i, z := range points {
				near.addDirect(sums, lo+i, z)
				near.addSeries(sums, lo+i, z, of)
			}
		}
	})
}

// addSeries adds the far clusters' potentials at z to sums[·][at].
func (n *neighbourhood) addSeries(sums [][]float64, at int, z point, of []potential) {
	l, logs := n.layer, n.logs[:len(n.far)]
	for k, c := range n.far {
		d := z - l.clusters[c].centre
		logs[k] = dot(d, d)
	}
	simd.Log(logs, logs)
	var powers series
	for k, c := range n.far {
		ratio, terms := over(complex(l.clusters[c].radius, 0), z-l.clusters[c].centre), n.terms[k]
		powers[0], powers[1] = complex(logs[k]/2, 0), ratio
		for p := 2; p < terms; p++ {
			powers[p] = powers[p/2] * powers[p-p/2]
		}
		for j := range of {
			sums[j][at] += realProduct(of[j].series[c][:terms], powers[:])
		}
	}
}
