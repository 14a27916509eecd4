package svgd

import (
	"math"

	"github.com/fempde/fempde/internal/audit"
	"github.com/fempde/fempde/pde"
)

// About the target π, with ρ = π(1 + u), the equation is π∂ₜu = div(wπ k∗[wπ∇u]). Its rates are the stationary values
// of ∫F·k∗F over the variance of u, where F = wπ∇u, and the first is the constant of the Stein–Poincaré inequality.

// checkGap refuses to look for the rates of an equation that has no spectral gap, or whose modes are not solved for.
func (p *Problem) checkGap() error {
	const key, advice = "steady.modes", "; with modes = 0 it gives the target alone"
	switch {
	case p.Steady == nil || p.Steady.Modes == 0:
		return nil
	case p.Kernel != Local && p.Langevin > 0:
		return pde.Refuse(key, "the rates of noisy SVGD are found only for the local equation"+advice)
	case p.Kernel != Local && p.Kernel != Bessel:
		return pde.Refuse(key, "a smooth kernel has no spectral gap, since it hardly moves short waves: use the local equation or the Bessel kernel, with a minorant"+advice)
	case p.Minorant == nil && p.Langevin == 0 && !p.Domain.Bounded():
		return pde.Refuse(key, "plain SVGD has no spectral gap where space has no end, since it hardly moves the tails: give a minorant"+advice)
	case p.Kernel == Bessel && p.Bandwidth.UsesMedian:
		return pde.Refuse(equation+".bandwidth", "the rates are found only for a constant one")
	case p.Kernel == Bessel:
		_, err := p.Bandwidth.Checked(0, 0)
		return err
	}
	return nil
}

// pace sets out to ln(w²π + ε), where ε is the share of noise and exp(−V) has the given logarithm of its mass.
func (p *Problem) pace(out []float64, x pde.Points, logMass float64) {
	minorant := make([]float64, len(out))
	if p.Potential(out, x, 0); p.Minorant != nil {
		p.Minorant(minorant, x, 0)
	}
	for i, v := range out {
		if p.Minorant != nil {
			out[i] = audit.Usable(v-minorant[i]) - logMass
		} else {
			out[i] = math.Log(math.Exp(audit.Usable(-v)-logMass) + p.Langevin)
		}
	}
}
