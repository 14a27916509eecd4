package langevin

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/internal/scalar"
	"github.com/fempde/fempde/internal/simd"
	"github.com/fempde/fempde/pde"
	"github.com/fempde/fempde/pde/internal/grading"
	"github.com/fempde/fempde/pde/langevin/internal/slab"
)

// observables returns each observable's mean under the masses.
//
// A sum over the nodes is spectrally accurate for a smooth observable. One with a
// jump or a kink is integrated by [patches] if it reads two coordinates at most.
// Otherwise its error counts how far the sums over every other node differ.
func (m *meter) observables(ctx context.Context, masses []float64, t float64) (qs pde.Quantities) {
	for i, observable := range m.problem.Observables {
		values := m.tabulate(observable.Func, t)
		for at, value := range values {
			if !scalar.Finite(value) && m.rough[i] { // an isolated singularity
				values[at] = 0
			}
		}
		sum := m.expect(values, masses, m.ballasted...)
		q := pde.Quantity{Group: pde.Observables, Name: observable.Name, Value: sum.value, Error: sum.beyond + m.unseen(t)*sum.size, Scale: sum.size}
		switch {
		case m.patches[i] != nil:
			p := m.patches[i]
			q.Value, q.Scale = p.mean(ctx, m.grid, masses, t)
			if sum.size > 0 { // the nodes tell only the relative error
				q.Error *= q.Scale / sum.size
			}
			q.Error += (p.tolerance/3 + p.interpolationError) * q.Scale
		case m.rough[i]:
			floats.Mul(values, masses)
			q.Error += m.alias(values) / 2
		}
		qs = append(qs, q)
	}
	return qs
}

// alias returns the sizes, added up, of the sums of terms with signs that alternate
// along some of the axes. They vanish if every other node would do for the sum.
func (g *grid) alias(terms []float64) float64 { return g.fold(terms, 0, false) }

// fold sums terms over factor k with each pattern of signs, and goes on to the next.
func (g *grid) fold(terms []float64, k int, signed bool) (total float64) {
	if k == len(g.factors) {
		if !signed {
			return 0
		}
		return math.Abs(terms[0])
	}
	f := g.factors[k]
	width := len(terms) / f.size()
	for pattern := range 1 << len(f.lines) {
		folded := make([]float64, width)
		for i, place := range f.places {
			odd := (place[0]&pattern ^ place[1]&(pattern>>1)) & 1
			floats.AddScaled(folded, float64(1-2*odd), terms[i*width:(i+1)*width])
		}
		total += g.fold(folded, k+1, signed || pattern > 0)
	}
	return total
}

// inspectObservables refuses an observable that is undefined, and finds those that
// are rough: with a switch, a feature that the grid does not show, or an alias under a
// bell that the grid resolves to 10⁻¹⁰.
func (d *design) inspectObservables(ctx context.Context, m *masses) error {
	const deviations, smooth = 7.5, 1e-8
	p := d.problem
	if len(p.Observables) == 0 {
		return nil
	}
	lines, bells := make([]line, len(d.axes)), make([][]float64, len(d.axes))
	for a := range lines {
		// Even, unequal counts put no node on an axis of symmetry or on a diagonal.
		n := []int{2: 96, 3: 48, 4: 34}[len(d.axes)] + 2*a
		if len(d.axes) == 2 && d.axes[a].details != nil {
			n += 2 * len(d.axes[a].graded(coarsest).Nodes)
		}
		lines[a] = d.axes[a].unbroken(n)
		for _, z := range grading.Even(-deviations, deviations, n).Nodes {
			bells[a] = append(bells[a], math.Exp(-z*z/2))
		}
	}
	g, bell := fullGrid(lines), slab.OuterProduct(nil, bells...)
	d.rough, d.patches = make([]bool, len(p.Observables)), make([]*patches, len(p.Observables))
	for i, observable := range p.Observables {
		d.rough[i] = observable.Func.Switches() != nil || slices.ContainsFunc(d.sizes[i], func(z *audit.Sizes) bool { return !d.shows(z) })
		for _, t := range p.timesOf(observable.Func) {
			terms := g.tabulate(observable.Func, t)
			if at := slices.IndexFunc(terms, math.IsNaN); at >= 0 {
				return pde.Refuse("observables."+observable.Name, "the formula is undefined at %.6g, where there is mass", g.point(at))
			}
			floats.Mul(terms, bell)
			d.rough[i] = d.rough[i] || !(g.alias(terms) <= smooth*floats.Norm(terms, 1)+g.rimSize(terms))
		}
		if d.rough[i] && len(d.axesRead(observable.Func)) <= 2 {
			var err error
			if d.patches[i], err = d.newPatches(ctx, observable, d.sizes[i], min(m.weights[0].scales[i], m.weights[len(m.weights)-1].scales[i])); err != nil {
				return err
			}
		}
	}
	return nil
}

// rimSize bounds the alias that terms have merely because a full grid ends.
func (g *grid) rimSize(terms []float64) (total float64) {
	sizes := make([]float64, len(terms))
	simd.OpAbs.Apply(sizes, terms, nil, nil)
	for _, view := range g.views {
		sums := view.Sums(sizes)
		total += sums[0] + sums[len(sums)-1]
	}
	return total
}
