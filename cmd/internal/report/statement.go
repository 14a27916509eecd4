package report

import (
	"fmt"
	"strings"
)

// equation is an equation in words and symbols, with the page of the manual that has its keys.
type equation struct {
	name, page string
	About      string
	Formulas   []string
}

var equations = []equation{
	{
		"transport", "docs/transport.md",
		"The canonical velocity v carries the path of densities ρ ∝ exp h with the least kinetic energy, and no flux through any wall.",
		[]string{"v = ∇ψ,  −div(ρ ∇ψ) = ρ (∂ₜh − E[∂ₜh])", "kinetic energy = ∫ |v|² ρ,  action = ∫ kinetic energy dt"},
	},
	{
		"inverse", "docs/inverse.md",
		"The path of densities ρ ∝ exp h whose expected features G(h) fit the data dₖ, with its action as the penalty. It minimises",
		[]string{"½ Σₖ wₖ |G(h(tₖ)) − dₖ|² + (λ/2) action + (μ/2) ∫ (‖h‖² + ‖∂ₜh‖²) dt + (γ/2) ∫ ‖h‖²_H² dt"},
	},
	{
		"fokker-planck", "docs/evolution.md",
		"The law of dX = b dt + √(2T) dW, with the drift b given or equal to −∇V.",
		[]string{"∂ₜρ = div(T ∇ρ − ρ b)"},
	},
	{
		"svgd", "docs/evolution.md",
		"The mean-field limit of Stein variational gradient descent toward exp(−V). The weight w is 1, or exp(V − 𝕍/2) with a minorant 𝕍; the local kernel k is a point mass.",
		[]string{"∂ₜρ = div(ρ w · k ∗ [w (∇ρ + ρ ∇V)])"},
	},
	{
		"projected-langevin", "docs/langevin.md",
		"Langevin dynamics for the cost c, projected on the couplings P of exp(−U) and exp(−V). They tend to the entropic optimal plan.",
		[]string{"∂ₜP = ε ΔP − div(P b)", "b = (E[∇₁c | x] − ∇₁c − ε ∇U,  E[∇₂c | y] − ∇₂c − ε ∇V)"},
	},
	{
		"coulomb", "docs/coulomb.md",
		"The equilibrium measure μ of a Coulomb gas in the potential V. Among probability measures that meet the constraints, it minimises",
		[]string{"E(μ) = ∬ G(x − x′) dμ dμ′ + ∫ V dμ + T ∫ μ ln μ", "G = −ln|·| or, in three dimensions, 1/|·|"},
	},
}

func statement(name string) *equation {
	for _, e := range equations {
		if e.name == name {
			return &e
		}
	}
	return nil
}

// Statements returns each equation's formulas and page, for a terminal.
func Statements() string {
	var text strings.Builder
	text.WriteString("The equations, and the pages that state them in full:\n")
	for _, e := range equations {
		fmt.Fprintf(&text, "\n    %s (%s)\n", e.name, e.page)
		for _, formula := range e.Formulas {
			fmt.Fprintf(&text, "        %s\n", formula)
		}
	}
	return text.String()
}
