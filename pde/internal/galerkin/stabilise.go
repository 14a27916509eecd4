package galerkin

import (
	"math"

	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/mesh"
)

// Galerkin's method is unstable where a drift presses mass into a ridge that the cells do not
// resolve, however little mass that is. So such cells get the diffusion that widens the ridge
// to fit them, and are made thinner if they hold mass. Far from the mass, where cells are
// large, a diffusion along the streamlines also keeps noise from travelling.

const (
	// stablePeclet is the Péclet number, over the spacing of the nodes, down to which a cell of vacuum is brought.
	stablePeclet = 2.0
	// A cell may span ridgeWidths of a ridge's standard deviations for each degree, if it is within ridgeReach cells of it.
	ridgeWidths, ridgeReach = 1.2, 1.2
	// harmless is the growth, in e-folds over a slab, that needs no cure.
	harmless = 4.0
)

// strain is what the drift does in one cell, in the coordinates of its equilateral image.
type strain struct {
	// haste is the rate at which mass may diffuse out of the cell.
	haste float64
	// ridge is a metric in which the cell would be just short enough for a ridge, or zero.
	ridge mesh.Metric
	// share is how far the cell's diffusion is artificial.
	share float64
}

func transposed(a [4]float64) [4]float64 { return [4]float64{a[0], a[2], a[1], a[3]} }

// stabilise sets the strain and the artificial diffusion of a cell.
func (s *system) stabilise(c int) {
	nq, f, m := s.PerCell(), s.field, s.Space.Mesh
	unit, p, last := affine{matrix: m.Unit(c)}, float64(s.stableDegree), m.Dim-1
	if s.vacuum[c] == 1 {
		// No drift need cross a cell of vacuum more often than this in a slab, and a faster one would ruin the factors.
		const mostCrossings = 1e6
		for i := c * nq; i < (c+1)*nq; i++ {
			x, y := unit.turn(f.drift[0][i], f.drift[1][i])
			if excess := (math.Abs(x) + math.Abs(y)) * s.span / mostCrossings; excess > 1 {
				f.drift[0][i], f.drift[1][i] = f.drift[0][i]/excess, f.drift[1][i]/excess
			}
		}
	}
	for i := c * nq; i < (c+1)*nq && s.sponge > 0; i++ {
		f.reaction[i] = -s.sponge * s.vacuum[c]
	}
	// The moments of the drift give its mean, its size in each direction and its Jacobian.
	var mean [2]float64
	var squares mesh.Metric
	var jacobian affine
	centre, total := m.Centroid(c), 0.0
	for i := c * nq; i < (c+1)*nq; i++ {
		w, x, y := s.W[i], f.drift[0][i]+s.slope*f.pull[0][i], f.drift[1][i]+s.slope*f.pull[1][i]
		dx, dy := w*(s.X[0][i]-centre[0]), w*(s.X[last][i]-centre[last])*float64(last)
		total, mean = total+w, [2]float64{mean[0] + w*x, mean[1] + w*y}
		squares = mesh.Metric{squares[0] + w*x*x, squares[1] + w*x*y, squares[2] + w*y*y}
		a := &jacobian.matrix
		a[0], a[1], a[2], a[3] = a[0]+x*dx, a[1]+x*dy, a[2]+y*dx, a[3]+y*dy
	}
	// The equilateral triangle has a variance of 1/24 in every direction, and the interval 1/12.
	jacobian = unit.after(jacobian).after(affine{matrix: transposed(unit.matrix)})
	for k := range jacobian.matrix {
		jacobian.matrix[k] *= 12 * float64(m.Dim) / total
	}
	mean[0], mean[1] = unit.turn(mean[0]/total, mean[1]/total)
	high, low, axes := principal(squares.Through(transposed(unit.matrix)))
	speeds := [2]float64{math.Sqrt(max(0, high) / total), math.Sqrt(max(0, low) / total)}
	// The diffusion of a nonlinear equation may vanish with the density.
	var own mesh.Metric
	if s.Response == nil {
		own = mesh.Metric{s.Temperature * f.diffusion[0][c*nq], s.Temperature * f.diffusion[1][c*nq], s.Temperature * f.diffusion[2][c*nq]}.Through(transposed(unit.matrix))
	}
	along := own.Through(transposed(axes))
	added := mesh.Metric{s.vacuum[c] * max(0, 2*speeds[0]/(stablePeclet*p)-along[0]), 0, s.vacuum[c] * max(0, 2*speeds[1]/(stablePeclet*p)-along[2])}.Through(axes)
	s.strains[c] = strain{haste: p * (own[0] + own[2]), share: s.vacuum[c]}
	if rate, across := compression(jacobian.matrix); s.Response == nil && rate > harmless/s.span &&
		across[0]*mean[0]*mean[0]+2*across[1]*mean[0]*mean[1]+across[2]*mean[1]*mean[1] < ridgeReach*ridgeReach*rate*rate {
		has := (across[0]*own[0] + 2*across[1]*own[1] + across[2]*own[2]) / (across[0] + across[2])
		needs := (rate - harmless/s.span) / (ridgeWidths * p * ridgeWidths * p)
		for k, part := range across {
			s.strains[c].ridge[k], added[k] = part*needs/max(has, 1e-3*needs), added[k]+part*max(0, needs-has)
		}
		s.strains[c].share = max(s.vacuum[c], 1-has/needs)
	}
	for k, entry := range added.Through(transposed(unit.inverse().matrix)) {
		simd.OpCopy.Apply(s.viscosity[k][c*nq:][:nq], []float64{entry}, nil, nil)
	}
}

// compression returns the fastest rate at which a linear drift contracts, and the projection on the directions across which it does.
func compression(a [4]float64) (rate float64, across mesh.Metric) {
	mean, half := (a[0]+a[3])/2, (a[0]-a[3])/2
	discriminant := half*half + a[1]*a[2]
	if discriminant <= 0.1*mean*mean { // toward a point, and perhaps in a spiral
		return -mean, mesh.Metric{1, 0, 1}
	}
	// The left eigenvector.
	least := mean - math.Sqrt(discriminant)
	x, y := a[2], least-a[0]
	if u, v := least-a[3], a[1]; u*u+v*v > x*x+y*y {
		x, y = u, v
	}
	square := x*x + y*y
	return -least, mesh.Metric{x * x / square, x * y / square, y * y / square}
}

// principal returns the eigenvalues of a symmetric matrix, and the rotation whose rows are its eigenvectors.
func principal(m mesh.Metric) (high, low float64, axes [4]float64) {
	mean, half := (m[0]+m[2])/2, (m[0]-m[2])/2
	spread := math.Sqrt(half*half + m[1]*m[1])
	if !(spread > 0) {
		return mean, mean, identity.matrix
	}
	cos, sin := math.Sqrt(max(0, (1+half/spread)/2)), math.Copysign(math.Sqrt(max(0, (1-half/spread)/2)), m[1])
	return mean + spread, mean - spread, [4]float64{cos, sin, -sin, cos}
}
