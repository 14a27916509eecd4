package convolve

// SetSamples makes the kernel the one that gives a node i columns and j rows
// away the weight kernel(i, j), which must equal kernel(−i, −j).
func (g *Grid) SetSamples(kernel func(i, j int) float64) {
	padded := g.size
	for k, n := range g.size {
		if n > 1 {
			padded[k] = smoothSize(2*n - 1)
		}
	}
	px, py := padded[0], padded[1]
	samples := make([]float64, px*py)
	for j := 1 - g.size[1]; j < g.size[1]; j++ {
		for i := 1 - g.size[0]; i < g.size[0]; i++ {
			samples[(j+py)%py*px+(i+px)%px] = kernel(i, j) / float64(px*py)
		}
	}
	whole := newTransform(padded, padded)
	whole.forward(samples, nil)
	g.fourier, g.symbol = newTransform(g.size, padded), samples
	for i, c := range whole.spectrum {
		g.symbol[i] = real(c)
	}
}
