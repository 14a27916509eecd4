package mesh

import (
	"math"
	"testing"
)

func TestForecastIsNearTheCount(t *testing.T) {
	polygon := Polygon{Vertices: [][2]float64{{0, 0}, {3, 0.2}, {2.5, 2}, {1, 0.9}, {0, 2}}}
	coarse, err := polygon.Triangulate(math.Inf(1))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		shape Shape
		least float64
	}{
		{Interval{Min: -1, Max: 2}, 1}, {Rectangle{Max: [2]float64{3, 0.7}}, 1}, {NewInterval([]float64{0, 0.1, 2}), 1},
		{polygon, 0.93}, {Disc{Radius: 1}, 0.93}, {coarse, 0.85},
	} {
		for _, size := range []float64{0.02, 0.013} {
			m, err := c.shape.Triangulate(size)
			if err != nil {
				t.Fatal(err)
			}
			cells, err := Forecast(c.shape, size)
			if share := cells / float64(m.NumCells()); err != nil || share < c.least || share > 1 {
				t.Errorf("%T at size %g: forecast %g of %d cells (%v)", c.shape, size, cells, m.NumCells(), err)
			}
		}
	}
}
