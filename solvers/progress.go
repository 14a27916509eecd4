package solvers

import "math"

// progress judges convergence from the corrections z, each of which estimates the
// error in every row, whatever the row's weight.
type progress struct {
	rz, worst []float64 // of each cycle: rᵀz, and the largest relative |zᵢ|
	step      float64   // the longest, which is at most 1/λ for the slowest mode
	energy    float64
}

// excess returns by what factor the error would exceed the tolerance once the last
// correction is added, and the factor by which it falls with each cycle. The error
// is the sum of all later corrections, taken as a geometric series.
func (p *progress) excess(tolerance float64) (excess, rate float64) {
	last := len(p.rz) - 1
	if p.worst[last] == 0 {
		return 0, 0
	}
	if last < 2 {
		return math.Inf(1), 0
	}
	span := min(last-1, 4)
	energyRate := min(0.9, math.Pow(p.rz[last]/p.rz[last-span], 1/float64(span)))
	rate = max(math.Sqrt(energyRate), min(0.98, math.Pow(p.worst[last]/p.worst[last-span], 1/float64(span))))
	inEnergy := math.Sqrt(p.rz[last] / p.energy * (max(p.step, 1.1)/(1-energyRate) - 1))
	inRows := p.worst[last] * max(p.step, 1) * rate / (1 - rate)
	return max(inEnergy, inRows/3) / tolerance, rate
}

// hopeless reports whether the cycles still to come would cost clearly more than
// elimination, whose work on a mesh grows like √rows cycles.
func (p *progress) hopeless(excess, rate float64, rows int) bool {
	done, budget := float64(len(p.rz)), max(30, math.Sqrt(float64(rows))/20)
	return done > 3*budget || done >= 10 && excess*math.Pow(rate, budget) > 1
}
