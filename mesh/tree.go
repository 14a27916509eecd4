package mesh

import "github.com/fempde/fempde/internal/par"

// site is a numbered point that is to be sorted in space.
type site struct {
	at [2]float64
	id int32
}

// splitSites cuts the box, which holds the sites, across its longer axis. It
// moves the sites below the cut to the front, and returns how many they are and
// a box for each part. Neither part is empty.
func splitSites(sites []site, box Box) (axis, count int, low, high Box) {
	for tight := false; ; tight = true {
		axis = 0
		if box.Max[1]-box.Min[1] > box.Max[0]-box.Min[0] {
			axis = 1
		}
		cut := box.Min[axis]/2 + box.Max[axis]/2
		count = partition(sites, axis, cut)
		low, high = box, box
		if 0 < count && count < len(sites) {
			low.Max[axis], high.Min[axis] = cut, cut
			return axis, count, low, high
		}
		if tight { // the sites coincide
			return axis, len(sites) / 2, low, high
		}
		box = boxOfSites(sites)
	}
}

// partition swaps at every step, so that it has no branch to mispredict, and field
// by field, because whole sites move as overlapping words that stall later loads.
func partition(sites []site, axis int, cut float64) (count int) {
	for i := range sites {
		s, front := &sites[i], &sites[count]
		below := 0
		if s.at[axis&1] < cut {
			below = 1
		}
		s.at[0], front.at[0] = front.at[0], s.at[0]
		s.at[1], front.at[1] = front.at[1], s.at[1]
		s.id, front.id = front.id, s.id
		count += below
	}
	return count
}

func boxOfSites(sites []site) Box {
	box := emptyBox()
	for i := range sites {
		box.include(vecOf(sites[i].at))
	}
	return box
}

// sortSites orders the sites so that those near in space are mostly near in the
// list, down to groups of the given size.
func sortSites(sites []site, box Box, group int) {
	if len(sites) <= group {
		return
	}
	_, count, low, high := splitSites(sites, box)
	if len(sites) < grain {
		sortSites(sites[:count], low, group)
		sortSites(sites[count:], high, group)
		return
	}
	both(func() { sortSites(sites[:count], low, group) }, func() { sortSites(sites[count:], high, group) })
}

// both runs two jobs, side by side if there are cores for it.
func both(jobs ...func()) { par.For(len(jobs), 1, func(_, i, _ int) { jobs[i]() }) }

// centroids returns the centroid of each cell.
func (m *Mesh) centroids() []site {
	sites := make([]site, m.NumCells())
	par.For(len(sites), grain, func(_, lo, hi int) {
		for c := lo; c < hi; c++ {
			p := m.centroid(c)
			sites[c].at[0], sites[c].at[1], sites[c].id = p.x, p.y, int32(c)
		}
	})
	return sites
}
