package solvers

import "math"

// roundOff is the fraction of Σ|b| below which a net load cannot be told from zero.
const roundOff = 1e-14

// A network is the Laplacian of one component reduced to its pins, the heaviest
// first. It is eliminated from the lightest up in the manner of Grassmann, Taksar
// and Heyman: a pivot is the sum of the row's conductances, never a difference.
type network struct {
	first int     // the number of its first basin
	pins  []int32 // rows
	// Entry k·n+l, for l < k, is first the conductance between two pins, and after
	// elimination the share of k's load that passes to l.
	share []float64
	pivot []float64
}

func (w *network) eliminate() error {
	n := len(w.pins)
	w.pivot = make([]float64, n)
	for k := n - 1; k > 0; k-- {
		row := w.share[k*n:][:k]
		for _, conductance := range row {
			w.pivot[k] += conductance
		}
		if !(w.pivot[k] > 0) {
			return &PivotError{int(w.pins[k])}
		}
		for l, conductance := range row {
			for m, share := range row[:l] {
				w.share[l*n+m] += conductance * share
			}
			row[l] /= w.pivot[k]
		}
	}
	return nil
}

// solve takes each pin's net load and the sum of sizes from which it came, and
// overwrites both. It returns the energy and the n×n differences of potential. Two
// pins that are close to each other may be far from the first, so differences are
// carried throughout, not taken at the end.
//
// If noisy is set, the load across each cut is its round-off instead.
func (w *network) solve(load, size []float64, noisy bool) (energy float64, gaps []float64) {
	n := len(w.pins)
	for k := n - 1; k > 0; k-- {
		if noisy {
			load[k] = roundOff * size[k]
		} else if math.Abs(load[k]) <= roundOff*size[k] {
			load[k] = 0
		}
		for l, share := range w.share[k*n:][:k] {
			load[l] += share * load[k]
			size[l] += share * size[k]
		}
	}
	gaps = make([]float64, n*n)
	for k := 1; k < n; k++ {
		rise, row := load[k]/w.pivot[k], gaps[k*n:][:k]
		energy += load[k] * rise
		for l, share := range w.share[k*n:][:k] {
			for m, gap := range gaps[l*n:][:k] {
				row[m] += share * gap
			}
		}
		for m := range row {
			row[m] += rise
			gaps[m*n+k] = -row[m]
		}
	}
	return energy, gaps
}
