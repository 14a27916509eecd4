package coulomb

import (
	"cmp"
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

// cluster is a run of neighbouring panels.
type cluster struct {
	lo, hi int
	centre point
	// radius holds the panels, and beyond reach they can be taken together.
	radius, reach float64
}

// gather reorders the panels so that each cluster is a run of them. Clusters of about
// √n/2 panels balance the work near a point against that far from it.
func gather(panels []panel) (clusters []cluster) {
	size := max(8, int(0.7*math.Sqrt(float64(len(panels)))))
	var split func(lo, hi int)
	split = func(lo, hi int) {
		var b box
		for _, p := range panels[lo:hi] {
			b.include(p.a, 0)
			b.include(p.b, 0)
		}
		if hi-lo <= size {
			c := cluster{lo: lo, hi: hi, centre: b.centre()}
			for _, p := range panels[lo:hi] {
				c.radius = max(c.radius, norm(p.a-c.centre), norm(p.b-c.centre))
			}
			clusters = append(clusters, c)
			return
		}
		axis := point(1)
		if imag(b.hi-b.lo) > real(b.hi-b.lo) {
			axis = 1i
		}
		slices.SortStableFunc(panels[lo:hi], func(p, q panel) int { return cmp.Compare(dot(p.a+p.b, axis), dot(q.a+q.b, axis)) })
		split(lo, (lo+hi)/2)
		split((lo+hi)/2, hi)
	}
	split(0, len(panels))
	return clusters
}

// series is the layer potential of a cluster from afar: Re Σ aₖ(R/(z − c))ᵏ, with ln|z − c| for k = 0.
type series [mostTerms]point

// expand returns the series of each cluster for a trace. It follows from
// ln(z − y) = ln(z − c) − Σ ((y − c)/(z − c))ᵏ/k and its derivative along the normal.
func (l *layer) expand(t trace) []series {
	all := make([]series, len(l.clusters))
	for n, c := range l.clusters {
		a := &all[n]
		for i := 3 * c.lo; i < 3*c.hi; i++ {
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

// potential is the field of a support with a given trace.
type potential struct {
	trace
	series []series
}

func (l *layer) newPotential(t trace) potential { return potential{t, l.expand(t)} }

// potentials returns 2U + f at each of the points, for each potential. values holds each f
// there. Points are taken in groups, which should be compact.
func (l *layer) potentials(at []point, group int, values [][]float64, of []potential) [][]float64 {
	of = append(slices.Clip(of), l.angle)
	sums := make([][]float64, len(of))
	for j := range sums {
		sums[j] = make([]float64, len(at))
	}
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
	angles := sums[len(values)]
	for j, f := range values {
		for i := range at {
			sums[j][i] = f[i] - (sums[j][i]-angles[i]*f[i])/(2*math.Pi)
		}
	}
	return sums[:len(values)]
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
			re, im := 0.0, 0.0
			for p, a := range of[j].series[c][:terms] {
				re, im = re+real(a)*real(powers[p]), im+imag(a)*imag(powers[p])
			}
			sums[j][at] += re - im
		}
	}
}
