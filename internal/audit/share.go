package audit

import (
	"math"

	"github.com/fempde/fempde/internal/taylor"
)

// trim cuts off a part of a box in which the weight is too small for anything to matter, and
// reports whether it has. What lies out there must not set sizes for the rest.
func (f *features) trim(n *node[Point], effect float64) bool {
	if f.Weight == nil {
		return false
	}
	if axes := f.vastAxes(n.Box); axes != 0 {
		return cut(f.bounder, n, axes)
	}
	if f.Undiluted {
		return false // it would pare an island of weight down until it called for no size
	}
	const part = 0.3
	whole := taylor.Model{Lo: math.Inf(-1), Remainder: math.Inf(1)}
	if f.weight.enclosure != nil {
		whole = *f.weightOn(n.Box)
	}
	for k := range f.Dim {
		for side, at := range [2]float64{n.Min[k] + part*n.width(k), n.Max[k] - part*n.width(k)} {
			// Mostly the whole box's model shows that the weight matters where the part begins.
			u := float64(2*side-1) * (1 - 2*part)
			if least := max(whole.Lo, whole.Centre+u*(whole.Slope[k]+u*whole.Curve[k][k])-whole.Remainder); f.matters(effect, f.shareAt(n.Box, least)) {
				continue
			}
			outer := n.Box
			if outer.Max[k] = at; side == 1 {
				outer.Min[k], outer.Max[k] = at, n.Max[k]
			}
			// Only the weight's fall counts, and not that the part is smaller.
			if n.divisible(k) && !f.matters(effect, f.share(outer, false)/part) {
				n.split(k, at)
				return true
			}
		}
	}
	return false
}

// weightOn returns the model of the weight, which is a formula, on a box.
func (f *features) weightOn(box Box) *taylor.Model {
	if f.weighed.box != box || f.weighed.motion != f.motion {
		f.SkipPoles = true
		f.bound(&f.weighed.model, f.weight, box)
		f.SkipPoles, f.weighed.box, f.weighed.motion = false, box, f.motion
	}
	return &f.weighed.model
}

// share bounds the part of the whole that a box stands for, or else estimates it by samples.
func (f *features) share(box Box, sampled bool) float64 {
	if f.Weight == nil {
		return math.Exp(box.logVolume(f.plain) - f.Box.logVolume(f.plain))
	}
	from, to := f.timesOf(box)
	top := math.Inf(-1)
	if f.weight.enclosure != nil && !sampled {
		top = f.weightOn(box).Hi
	} else {
		points := make([]Point, len(lattices[f.Dim]))
		for i, u := range lattices[f.Dim] {
			points[i] = box.at(u)
		}
		for _, v := range f.valuesAt(f.Weight, (from+to)/2, points...) {
			top = max(top, Usable(v)+lightSlack)
		}
	}
	return f.shareAt(box, top)
}

func (f *features) timesOf(box Box) (from, to float64) {
	if f.N > f.Dim {
		return box.Min[f.Dim], box.Max[f.Dim]
	}
	return f.Start, f.Start
}

// shareAt returns the part of the whole that a box would stand for if the weight were top throughout.
func (f *features) shareAt(box Box, top float64) float64 {
	if f.Undiluted && top > 0 {
		return 1
	} else if f.Undiluted {
		return 0
	}
	height := top - f.LogMass(f.timesOf(box))
	passable := height > -impassable
	if f.faint && height < 0 {
		height /= faintness
	}
	share := math.Exp(min(height+box.logVolume(f.plain), 0))
	if core := f.Core; core != nil && passable {
		part := 1.0
		for k := range f.plain {
			part *= max(0, min(box.Max[k], core.Max[k])-max(box.Min[k], core.Min[k])) / core.width(k)
		}
		if part > share {
			return part
		}
	}
	return share
}

// impassable is the depth at which a weight is further below the mass than the range of a float64, so
// that no part of a core counts, as in the middle of a thin ring.
const impassable = 1500

// faintness is how many times deeper than the rest of the weight its modes count.
const faintness = 4

// weightFall is the factor by which a box's share, or its effect, must be below its parent's to count as having fallen.
const weightFall = 16

// counts reports whether a leaf matters enough to get a size, given the effect for which its parent was cut.
// Where the weight turns out far lower than its bound on the parent, it does not.
func (f *features) counts(n *node[Point], feared float64, sampled bool) bool {
	if f.Weight == nil {
		return true
	}
	defer func(faint bool) { f.faint = faint }(f.faint)
	f.faint = f.faint && f.holdsMode(n.Box)
	return f.matters(feared, weightFall*f.share(n.Box, sampled))
}

// holdsMode reports whether the weight, which is a formula, has a maximum in space within or just beside a box.
func (f *features) holdsMode(box Box) bool {
	m := f.weightOn(box)
	for k := range f.Dim {
		if !(math.Abs(m.Slope[k]) < -4*m.Curve[k][k] && m.Remainder < -m.Curve[k][k]) {
			return false
		}
	}
	return true
}
