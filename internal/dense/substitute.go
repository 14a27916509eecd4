package dense

// A trapezoid is the first k rows of an n×n upper triangular matrix, packed row
// after row, each beginning with the inverse of its diagonal entry. The rows that
// are left out are those of the identity.

// TrapezoidLen returns the number of entries in a trapezoid.
func TrapezoidLen(n, k int) int { return k*n - k*(k-1)/2 }

// Forward overwrites w with U⁻ᵀw, for the trapezoid u of k rows and len(w) columns.
func Forward(k int, u, w []float64) {
	if k > 0 {
		_, _ = u[TrapezoidLen(len(w), k)-1], w[k-1]
		forward(k, u, w)
	}
}

// Backward overwrites w with U⁻¹w, for the trapezoid u of k rows and len(w) columns.
func Backward(k int, u, w []float64) {
	if k > 0 {
		_, _ = u[TrapezoidLen(len(w), k)-1], w[k-1]
		backward(k, u, w)
	}
}

func forwardPlain(k int, u, w []float64) {
	for j := range k {
		pivot, rest := w[j]*u[0], w[j+1:]
		w[j] = pivot
		for i, v := range u[1:][:len(rest)] {
			rest[i] -= pivot * v
		}
		u = u[1+len(rest):]
	}
}

func backwardPlain(k int, u, w []float64) {
	for j := k - 1; j >= 0; j-- {
		row, sum, rest := u[TrapezoidLen(len(w), j):], w[j], w[j+1:]
		for i, v := range row[1:][:len(rest)] {
			sum -= rest[i] * v
		}
		w[j] = sum * row[0]
	}
}
