package convolve

// SetTable makes the kernel any even one, given by its value between nodes that are
// i apart along x and j ≥ 0 along y. It is used as it is, with no factor for the area.
func (g *Grid) SetTable(at func(i, j int) float64) {
	padded := [2]int{smoothSize(2*g.size[0] - 1), smoothSize(2*g.size[1] - 1)}
	px, py := padded[0], padded[1]
	samples := make([]float64, px*py)
	for j := range g.size[1] {
		for i := 1 - g.size[0]; i < g.size[0]; i++ {
			value := at(i, j) / float64(px*py)
			samples[j*px+(px+i)%px], samples[(py-j)%py*px+(px-i)%px] = value, value
		}
	}
	spectrum := newBlock(px * py)
	newTransform(padded, padded).spectrum(spectrum, samples)
	g.fourier, g.symbol, g.banded = newTransform(g.size, padded), spectrum.re, false
}
