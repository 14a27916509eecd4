package solvers

import (
	"cmp"
	"math"
	"slices"

	"github.com/fempde/fempde/internal/huge"
)

const (
	// prominence is how far a peak must stand above its saddle to get a pin of its own.
	prominence = 1e5
	// weakLink is the fraction of the lighter end's diagonal below which an entry
	// joins its ends only at its own level.
	weakLink = 1e-3
	// Weights are sorted into levels by their exponent; each level spans a factor 16.
	levelShift = 54
	levels     = 1 << (63 - levelShift)
)

// levelOf numbers the levels from the heaviest down.
func levelOf(weight float64) int32 {
	return levels - 1 - int32(math.Float64bits(math.Abs(weight))>>levelShift)
}

// A landscape is a Laplacian's diagonal, seen as heights, from which the water
// drains. Islands appear and join; each is named by its highest row.
type landscape struct {
	height []float64
	parent []int32 // towards the island's name, or −1 under water
	peaks  []int32
}

func (l *landscape) island(i int32) int32 {
	for l.parent[i] != i {
		l.parent[i] = l.parent[l.parent[i]]
		i = l.parent[i]
	}
	return i
}

// higher orders rows from the highest down.
func (l *landscape) higher(i, j int32) int {
	return cmp.Or(cmp.Compare(l.height[j], l.height[i]), cmp.Compare(i, j))
}

// join unites two different islands at a saddle, and returns the new name.
func (l *landscape) join(i, j int32, saddle float64) int32 {
	if l.height[j] > l.height[i] || l.height[j] == l.height[i] && j < i {
		i, j = j, i
	}
	if l.height[j] > prominence*saddle {
		l.peaks = append(l.peaks, j)
	}
	l.parent[j] = i
	return i
}

// findPeaks returns each row's connected component and, for each component, its
// prominent peaks from the highest down. With these rows pinned, every row is
// joined to a pin by a path that is nowhere much lighter than the row itself, so
// the matrix is well conditioned after scaling.
func findPeaks(a *CSR, diagonal []float64) (component []int32, peaks [][]int32) {
	l := &landscape{height: diagonal, parent: huge.Make[int32](a.Rows)}
	level := huge.Make[int32](a.Rows)
	for i, d := range diagonal {
		level[i], l.parent[i] = levelOf(d), -1
	}
	order, start := sortByKey(level, levels)
	type link struct {
		i, j   int32
		weight float64
	}
	var later [levels][]link
	for now := range int32(levels) {
		for _, i := range order[start[now]:start[now+1]] {
			l.parent[i] = i
			own := i
			cols, vals := a.Row(int(i))
			for k, j := range cols {
				if p := l.parent[j]; p == own || p < 0 {
					continue
				}
				other, weight := l.island(j), math.Abs(vals[k])
				switch {
				case other == own || weight == 0:
				case weight >= weakLink*diagonal[i]:
					own = l.join(own, other, diagonal[i])
				default:
					at := levelOf(weight)
					later[at] = append(later[at], link{i, j, weight})
				}
			}
		}
		for _, e := range later[now] {
			if i, j := l.island(e.i), l.island(e.j); i != j {
				l.join(i, j, e.weight)
			}
		}
	}
	return level, l.label(level)
}

// label numbers the components in the order of their highest rows' indices, and
// returns their peaks.
func (l *landscape) label(component []int32) (peaks [][]int32) {
	for i, p := range l.parent {
		if int(p) == i {
			component[i] = int32(len(peaks))
			peaks = append(peaks, []int32{p})
		}
	}
	for i := range component {
		component[i] = component[l.island(int32(i))]
	}
	slices.SortFunc(l.peaks, l.higher)
	for _, i := range l.peaks {
		peaks[component[i]] = append(peaks[component[i]], i)
	}
	return peaks
}
