package convolve

//go:generate go run ./gen -out kernels_amd64.s -stubs kernels_amd64.go -pkg convolve

// The kernels take at least one point. Point i meets the rows of a grid from node first[i] on, and lies at
// (u[i], v[i]) in its cell. table is that of [coefficients].
type (
	// A spreadKernel adds to the grid each point's spline times a, and its slope along one axis times push·w.
	spreadKernel func(grid []float64, stride int, first []int, u, v, table, a, w []float64, push float64)
	// A gatherKernel sets the values of the grid's spline at the points, and its slopes along one axis.
	gatherKernel func(grid []float64, stride int, first []int, u, v, table, values, slopes []float64)
)

// spreads and gathers hold the fastest kernel for each axis.
var (
	spreads = [2]spreadKernel{spreadPlain(0), spreadPlain(1)}
	gathers = [2]gatherKernel{gatherPlain(0), gatherPlain(1)}
)

// splinesAt returns their values and slopes along each axis.
func splinesAt(table []float64, places ...float64) (values, slopes [2]row) {
	for axis, u := range places {
		for power := order - 1; power >= 0; power-- {
			for j := range order {
				values[axis][j] = values[axis][j]*u + table[2*order*power+j]
				slopes[axis][j] = slopes[axis][j]*u + table[2*order*power+order+j]
			}
		}
	}
	return values, slopes
}

func spreadPlain(axis int) spreadKernel {
	return func(grid []float64, stride int, first []int, u, v, table, a, w []float64, push float64) {
		for i, node := range first {
			along, slopes := splinesAt(table, u[i], v[i])
			for j, slope := range slopes[axis] {
				along[axis][j] = a[i]*along[axis][j] + push*w[i]*slope
			}
			for j, y := range along[1] {
				line := (*row)(grid[node+j*stride:])
				for k, x := range along[0] {
					line[k] += x * y
				}
			}
		}
	}
}

func gatherPlain(axis int) gatherKernel {
	return func(grid []float64, stride int, first []int, u, v, table, values, slopes []float64) {
		for i, node := range first {
			along, derivatives := splinesAt(table, u[i], v[i])
			sloped := along
			sloped[axis] = derivatives[axis]
			var value, slope float64
			for j := range order {
				for k, entry := range (*row)(grid[node+j*stride:]) {
					value, slope = value+entry*along[0][k]*along[1][j], slope+entry*sloped[0][k]*sloped[1][j]
				}
			}
			values[i], slopes[i] = value, slope
		}
	}
}
