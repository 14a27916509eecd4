package solvers

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

func addEdge(b *Builder, i, j int, conductance float64) {
	b.Add(i, i, conductance)
	b.Add(j, j, conductance)
	b.Add(i, j, -conductance)
	b.Add(j, i, -conductance)
}

// modes is the log-weight of unit Gaussians centred on the first axis.
func modes(centres ...float64) func(x, y float64) float64 {
	return func(x, y float64) float64 {
		terms := make([]float64, len(centres))
		for k, c := range centres {
			terms[k] = gaussian(x-c, y)
		}
		return floats.LogSumExp(terms)
	}
}

// On a chain, the flux through each edge is the load on one side of it. Here the
// flux is chosen: the modes translate and also pass mass across the gap.
func TestChasmsOnAChain(t *testing.T) {
	for _, gap := range []float64{8, 16, 20, 40} {
		for _, scale := range []float64{1e-100, 1, 1e200} {
			const n = 2000
			h, weight := (gap+16)/n, modes(0, gap)
			matrix, b, rise, energy := NewBuilder(n+1, n+1), make([]float64, n+1), make([]float64, n), 0.0
			for i := range n {
				x := -8 + (float64(i)+0.5)*h
				conductance := scale * math.Exp(weight(x, 0)) / h
				flux := conductance * h
				if x > 0 && x < gap {
					flux = scale // constant, so that no load in the gap is lost to rounding
				}
				addEdge(matrix, i, i+1, conductance)
				b[i], b[i+1] = b[i]-flux, b[i+1]+flux
				rise[i] = flux / conductance
				energy += flux * rise[i]
			}
			p := must(must(NewNeumann(t.Context(), matrix.CSR(), Options{Dim: 1})).Solve(t.Context(), b))
			worst := math.Abs(p.Energy/energy - 1)
			for i, want := range rise {
				worst = max(worst, math.Abs(p.Difference(int32(i+1), int32(i))/want-1))
			}
			if !(worst < 1e-9) {
				t.Errorf("gap %g, scale %g: the energy or a gradient is off by %.1e", gap, scale, worst)
			}
		}
	}
}

// exactly solves a Laplacian in 1000 bits, with its diagonal recomputed from the row
// sums and one row held at zero. It eliminates by increasing position.
func exactly(a *CSR, b, position []float64, pin int) []*big.Float {
	number := func(v float64) *big.Float { return big.NewFloat(v).SetPrec(1000) }
	rows, x := make([]map[int]*big.Float, a.Rows), make([]*big.Float, a.Rows)
	for i := range rows {
		rows[i], x[i] = map[int]*big.Float{i: number(0)}, number(b[i])
		cols, vals := a.Row(i)
		for k, j := range cols {
			if int(j) != i {
				rows[i][int(j)] = number(vals[k])
				rows[i][i].Sub(rows[i][i], rows[i][int(j)])
			}
		}
	}
	rows[pin][pin] = number(1e308)
	term, order := number(0), make([]int, a.Rows)
	floats.Argsort(slices.Clone(position), order)
	for _, p := range order {
		pivot := rows[p][p]
		delete(rows[p], p)
		x[p].Quo(x[p], pivot)
		for _, u := range rows[p] {
			u.Quo(u, pivot)
		}
		for i := range rows[p] {
			factor := rows[i][p]
			delete(rows[i], p)
			x[i].Sub(x[i], term.Mul(factor, x[p]))
			for j, u := range rows[p] {
				if rows[i][j] == nil {
					rows[i][j] = number(0)
				}
				rows[i][j].Sub(rows[i][j], term.Mul(factor, u))
			}
		}
	}
	for _, p := range slices.Backward(order) {
		for j, u := range rows[p] {
			x[p].Sub(x[p], term.Mul(u, x[j]))
		}
	}
	return x
}

// worstGradient returns the largest error of a difference along an entry, relative to
// the largest such difference in its row.
func worstGradient(a *CSR, p *Potential, want []*big.Float) (worst float64) {
	for i := range a.Rows {
		var wrong, size float64
		for _, j := range a.Col[a.Start[i]:a.Start[i+1]] {
			exact, _ := new(big.Float).Sub(want[i], want[j]).Float64()
			wrong, size = max(wrong, math.Abs(p.Difference(int32(i), j)-exact)), max(size, math.Abs(exact))
		}
		worst = max(worst, wrong/size)
	}
	return worst
}

func TestChasmsInThePlane(t *testing.T) {
	for _, c := range []struct {
		degree  int
		centres []float64
	}{{1, []float64{-8, 8}}, {3, []float64{-10, 10}}, {2, []float64{-20, 20}}, {2, []float64{-27, 13, 27}}} {
		if testing.Short() && c.degree > 1 {
			continue
		}
		half := 4 - c.centres[0]
		p := model{degree: c.degree, nx: int(2 * half), ny: 3, width: half, height: 2, logWeight: modes(c.centres...), jitter: 0.1}.build()
		// Besides translating, the first mode gives mass to the second; a third gains a little.
		pin, total := 0, [2]float64{}
		mode := func(i int) int { return floats.NearestIdx(c.centres, p.x[i]) }
		weight := func(i int) float64 { return math.Exp(modes(c.centres...)(p.x[i], 0)) }
		for i := range p.b {
			if mode(i) < 2 {
				total[mode(i)] += weight(i)
			}
			if p.a.At(i, i) > p.a.At(pin, pin) {
				pin = i
			}
		}
		for i := range p.b {
			p.b[i] += weight(i) * []float64{-1 / total[0], 1 / total[1], 1e-3}[mode(i)]
		}
		n := must(NewNeumann(t.Context(), p.a, p.options))
		got, want := must(n.Solve(t.Context(), p.b)), exactly(p.a, p.b, p.x, pin)
		energy := new(big.Float).SetPrec(1000)
		for i, x := range want {
			energy.Add(energy, new(big.Float).Mul(x, big.NewFloat(p.b[i])))
		}
		wantEnergy, _ := energy.Float64()
		if worst := max(worstGradient(p.a, got, want), math.Abs(got.Energy/wantEnergy-1)); !(worst < 1e-9) {
			t.Errorf("modes at %v: the energy or a gradient is off by %.1e", c.centres, worst)
		}
		if len(got.Offset) != len(c.centres) {
			t.Errorf("modes at %v: %d basins", c.centres, len(got.Offset))
		}
	}
}

// Each mode keeps its mass, so only round-off crosses the gap, and must not count.
func TestRoundOffDoesNotCrossAChasm(t *testing.T) {
	p := model{degree: 2, nx: 100, ny: 8, width: 25, height: 4, logWeight: modes(-20, 20), jitter: 0.1}.build()
	n := must(NewNeumann(t.Context(), p.a, p.options))
	got := must(n.Solve(t.Context(), p.b))
	if want := floats.Dot(p.b, p.x); math.Abs(got.Energy/want-1) > 1e-12 {
		t.Errorf("energy %g, want %g", got.Energy, want)
	}
	if noise := must(n.Noise(t.Context(), p.b)); noise.Energy < 1e50 || noise.Energy > 1e65 {
		t.Errorf("noise of energy %g, want about (1e-14)²·e²⁰⁰", noise.Energy)
	}
}

// Conductances over 60 orders of magnitude make many basins and weak links between heavy rows.
func TestRoughNetworks(t *testing.T) {
	rng := rand.New(rand.NewPCG(4, 4))
	for trial := range 20 {
		const n = 40
		matrix := NewBuilder(n, n)
		for i := 1; i < n; i++ {
			for range 2 {
				addEdge(matrix, i, max(0, i-1-rng.IntN(5)), math.Pow(10, 60*rng.Float64()))
			}
		}
		a, b := matrix.CSR(), make([]float64, n)
		b[0], b[n-1] = 1, -1
		got := must(must(NewNeumann(t.Context(), a, Options{})).Solve(t.Context(), b))
		want, _ := exactly(a, b, b, n-1)[0].Float64()
		if worst := max(math.Abs(got.Energy/want-1), math.Abs(got.Difference(0, n-1)/want-1)); !(worst < 1e-10) {
			t.Errorf("trial %d: the resistance is off by %.1e", trial, worst)
		}
	}
}

func TestComponentsAndEmptyRows(t *testing.T) {
	p := model{degree: 1, nx: 70, ny: 70, width: 5, height: 5, logWeight: gaussian}.build()
	m := p.a.Rows
	matrix, b := NewBuilder(2*m+2, 2*m+2), make([]float64, 2*m+2)
	for i := range m {
		cols, vals := p.a.Row(i)
		for k, j := range cols {
			matrix.Add(i, int(j), vals[k])
			matrix.Add(m+i, m+int(j), 1e-50*vals[k])
		}
		b[i], b[m+i] = p.b[i], 1e-50*p.b[i]
	}
	addEdge(matrix, 0, m, 0)
	matrix.Add(2*m, 2*m, 0)
	for _, method := range []Method{Direct, Multigrid} {
		n := must(NewNeumann(t.Context(), matrix.CSR(), Options{Method: method}))
		got := must(n.Solve(t.Context(), b))
		if c := n.Components(); c[m-1] != 0 || c[m] != 1 || c[2*m+1] != 3 || must(n.Noise(t.Context(), b)) != nil {
			t.Errorf("%v: wrong components, or noise between them", method)
		}
		if wrong := max(spread(got.Local[:m], p.x), spread(got.Local[m:2*m], p.x)); wrong > 1e-8 || got.Stats.Method != method {
			t.Errorf("%v: off by %.1e, %+v", method, wrong, got.Stats)
		}
	}
}

func TestUpdateFollowsThePeaks(t *testing.T) {
	m := model{degree: 2, nx: 60, ny: 6, width: 15, height: 3, logWeight: modes(-10, 10)}
	n := must(NewNeumann(t.Context(), m.build().a, Options{}))
	m.logWeight = modes(12)
	p := m.build()
	wantError[*MatrixError](t, "update", n.Update(shifted(p.a, 1)))
	_, err := n.Solve(t.Context(), p.b)
	wantError[*MatrixError](t, "solve after a failed update", err)
	if err := n.Update(p.a); err != nil {
		t.Fatal(err)
	}
	if got := must(n.Solve(t.Context(), p.b)); len(got.Offset) != 1 || spread(got.Local, p.x) > 1e-10 {
		t.Errorf("%d basins, off by %.1e", len(got.Offset), spread(got.Local, p.x))
	}
}

// The energy alone must be right where a neck carries the flow, and where the tails are too steep for the cycle.
func TestMultigridForTheEnergyOnly(t *testing.T) {
	for name, m := range map[string]model{
		"neck":  {degree: 2, nx: 60, ny: 30, width: 10, height: 5, logWeight: modes(-4.5, 4.5)},
		"steep": {degree: 4, nx: 40, ny: 40, width: 16, height: 16, logWeight: gaussian},
	} {
		p := m.build()
		for i, x := range p.x {
			p.x[i] = math.Tanh(x)
		}
		b := times(p.a, p.x)
		p.options.Method, p.options.Tolerance, p.options.EnergyOnly = Multigrid, 1e-5, true
		got := must(must(NewNeumann(t.Context(), p.a, p.options)).Solve(t.Context(), b))
		if want := floats.Dot(b, p.x); got.Stats.Method != Multigrid || !(math.Abs(got.Energy/want-1) < 1e-9) {
			t.Errorf("%s: %v gave the energy %.12g, want %.12g", name, got.Stats.Method, got.Energy, want)
		}
	}
}
