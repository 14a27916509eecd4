package fem

import "math"

// In a cell that is A times longer than wide, the stiffness across is A² times that along, and
// rounding spoils the latter by A²·2⁻⁵². A space with a [Space.MostStretch] of K takes each derivative
// across such a cell as K/A times what it is, by a symmetric matrix S. The form ∫ c S∇u·S∇v is then a
// penalty method for the constraint that u be level across the cell, and its error is about 1/K².

// softening is S at a point: the unit normal across the cell, and the factor along it.
type softening struct{ x, y, factor float64 }

// soften turns an inverse Jacobian G into G·Sᵖ, for the power p, and returns S. Its factor is 1 where nothing changes.
func (V *Space) soften(g []float64, power float64) softening {
	first, second := g[0]*g[0]+g[1]*g[1], g[2]*g[2]+g[3]*g[3]
	most := V.MostStretch * math.Abs(g[0]*g[3]-g[1]*g[2])
	if V.MostStretch == 0 || V.Mesh.Dim == 1 || !(first+second > most) {
		return softening{factor: 1}
	}
	// The longer row is the first singular vector, to within 1/K².
	s := softening{g[0] / math.Sqrt(first), g[1] / math.Sqrt(first), most / (first + second)}
	if second > first {
		s.x, s.y = g[2]/math.Sqrt(second), g[3]/math.Sqrt(second)
	}
	repeated := softening{s.x, s.y, math.Pow(s.factor, power)}
	g[0], g[1] = repeated.times(g[0], g[1])
	g[2], g[3] = repeated.times(g[2], g[3])
	return s
}

func (s softening) times(x, y float64) (float64, float64) {
	across, along := s.factor*(s.x*x+s.y*y), s.x*y-s.y*x
	return across*s.x - along*s.y, across*s.y + along*s.x
}

// softenAt softens an inverse Jacobian that serves the batch's points from lo to hi.
func (b *Batch) softenAt(inverse []float64, lo, hi int) {
	s := b.q.space.soften(inverse, 1)
	if s.factor == 1 {
		return
	}
	for i := lo; i < hi; i++ {
		b.softened = append(b.softened, softenedPoint{i, s})
	}
}

type softenedPoint struct {
	point int
	softening
}

// Soften multiplies a vector at each point by S, and reports whether that has changed any. [Batch.Gradient] gives
// S∇u, so this makes it the flux S²∇u.
func (b *Batch) Soften(v [][]float64) bool {
	for _, s := range b.softened {
		v[0][s.point], v[1][s.point] = s.times(v[0][s.point], v[1][s.point])
	}
	return len(b.softened) > 0
}
