package convolve

// SetTable makes the kernel any even one, given by its value between nodes that are
// i apart along x and j ≥ 0 along y. It is used as it is, with no factor for the area.
func (g *Grid) SetTable(at func(i, j int) float64) {
	padded := [2]int{smoothSize(2*g.size[0] - 1), smoothSize(2*g.size[1] - 1)}
	px, py := padded[0], padded[1]
	g.symbol = make([]float64, px*py)
	for j := range g.size[1] {
		for i := 1 - g.size[0]; i < g.size[0]; i++ {
			value := at(i, j)
			g.symbol[j*px+(px+i)%px], g.symbol[(py-j)%py*px+(px-i)%px] = value, value
		}
	}
	g.fourier = newTransform(padded, padded)
	g.fourier.forward(g.symbol, nil)
	for k, c := range g.fourier.spectrum {
		g.symbol[k] = real(c) / float64(px*py)
	}
	g.fourier.size = g.size
}
