package flow

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A point start is shared among the nodes about it so that its variance does not
// depend on where in its cell the point lies. The error then stays smooth in h.

// depositOnGrid returns the shares of a quintic B-spline, whose first five moments
// are the same wherever it stands.
func (n *Network) depositOnGrid(point []float64) []float64 {
	mass, along := n.NewNodal(), [2][]float64{1: {1}}
	for k, nodes := range n.Axes {
		along[k] = splineShares(nodes, point[k])
	}
	for v := range mass {
		mass[v] = along[0][v%len(along[0])] * along[1][v/len(along[0])]
	}
	return mass
}

// splineShares returns each node's share, with those beyond a wall reflected.
func splineShares(nodes []float64, x float64) []float64 {
	var s stencil
	(&ruler{nodes: nodes}).place(&s, x)
	place := 0.0 // x as a node number
	for i, w := range s.value[:s.size] {
		place += w * float64(s.first+i)
	}
	shares, last := make([]float64, len(nodes)), len(nodes)-1
	for i := int(place) - 3; i <= int(place)+3; i++ {
		power := func(reach float64) float64 { return math.Pow(max(0, reach-math.Abs(float64(i)-place)), 5) }
		folded := (i + 4*last) % (2 * last)
		shares[min(folded, 2*last-folded)] += (power(3) - 6*power(2) + 15*power(1)) / 120
	}
	return shares
}

// depositOnTriangles returns shares in proportion to a Gaussian of the given width,
// tilted so that its mean and covariance are exact. Beside a wall that cannot be, and
// need not: there the solution depends on the square of the distance from the wall.
func (n *Network) depositOnTriangles(point []float64, width float64) []float64 {
	nodes := n.nodesAbout(point, 4.5*width)
	normal, distance := n.nearestWall(point)
	shares, free, walled := make([]float64, len(nodes)), mat.NewDense(len(nodes), 6, nil), mat.NewDense(len(nodes), 4, nil)
	for i, v := range nodes {
		dx, dy := (n.X[0][v]-point[0])/width, (n.X[1][v]-point[1])/width
		out, along := dx*normal[0]+dy*normal[1], dx*normal[1]-dy*normal[0]
		shares[i] = n.Volume[v] * math.Exp(-(dx*dx+dy*dy)/2)
		free.SetRow(i, []float64{1, along, along*along - 1, out, out*out - 1, out * along})
		walled.SetRow(i, []float64{1, along, along*along - 1, out*out + 2*out*distance/width - 1})
	}
	floats.Scale(1/floats.Sum(shares), shares)
	if beside := distance < 2*width; !beside || !tilt(shares, walled) {
		tilt(shares, free)
	}
	mass := n.NewNodal()
	for i, v := range nodes {
		mass[v] = shares[i]
	}
	return mass
}

// nodesAbout returns the corners of a point's cell, and the nodes within a distance of
// it. Going along the edges leaves out what lies across a slit.
func (n *Network) nodesAbout(point []float64, distance float64) []int32 {
	cell, _, _ := n.locator().Locate(point[0], point[1])
	nodes := slices.Clone(n.triangles.Cell(int(cell)))
	for next := 0; next < len(nodes); next++ {
		for _, e := range n.edgesAt(nodes[next]) {
			if u := n.across(e, nodes[next]); math.Hypot(n.X[0][u]-point[0], n.X[1][u]-point[1]) < distance && !slices.Contains(nodes, u) {
				nodes = append(nodes, u)
			}
		}
	}
	return nodes
}

// nearestWall returns the normal of the boundary edge that is nearest to a point,
// toward the point, and the distance between them.
func (n *Network) nearestWall(point []float64) (normal [2]float64, nearest float64) {
	nearest = math.Inf(1)
	for e, a := range n.From {
		if n.triangles.Edges().Cells[2*e+1] >= 0 {
			continue
		}
		ex, ey := n.X[0][n.To[e]]-n.X[0][a], n.X[1][n.To[e]]-n.X[1][a]
		px, py, length := point[0]-n.X[0][a], point[1]-n.X[1][a], math.Hypot(ex, ey)
		along, out := (px*ex+py*ey)/length, (py*ex-px*ey)/length
		if distance := math.Hypot(out, max(0, -along, along-length)); distance < nearest {
			side := math.Copysign(1/length, out)
			nearest, normal = distance, [2]float64{-ey * side, ex * side}
		}
	}
	return normal, nearest
}

// tilt multiplies the shares by the exponential of a combination of the columns, so
// that they sum to one and every column but the first, of ones, has mean zero. If
// Newton's method finds none, the shares stay as they are.
func tilt(shares []float64, columns *mat.Dense) (found bool) {
	tilted := mat.VecDenseCopyOf(mat.NewVecDense(len(shares), shares))
	for range 12 {
		var weighted, hessian mat.Dense
		var miss, step, exponents mat.VecDense
		weighted.Apply(func(i, _ int, value float64) float64 { return tilted.AtVec(i) * value }, columns)
		hessian.Mul(columns.T(), &weighted)
		miss.MulVec(columns.T(), tilted)
		if miss.SetVec(0, miss.AtVec(0)-1); miss.Norm(1) < 1e-12 {
			copy(shares, tilted.RawVector().Data)
			return true
		}
		if step.SolveVec(&hessian, &miss) != nil {
			break
		}
		exponents.MulVec(columns, &step)
		for i := range shares {
			tilted.SetVec(i, tilted.AtVec(i)*math.Exp(-exponents.AtVec(i)))
		}
	}
	return false
}
