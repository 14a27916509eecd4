package report

// equation is an equation in words and symbols.
type equation struct {
	About    string
	Formulas []string
}

func statement(name string) *equation {
	switch name {
	case "transport":
		return &equation{
			"The canonical velocity v carries the path of densities ρ ∝ exp h with the least kinetic energy, and no flux through any wall.",
			[]string{"v = ∇ψ,  −div(ρ ∇ψ) = ρ (∂ₜh − E[∂ₜh])", "kinetic energy = ∫ |v|² ρ,  action = ∫ kinetic energy dt"},
		}
	case "inverse":
		return &equation{
			"The path of densities ρ ∝ exp h whose expected features G(h) fit the data dₖ, with its action as the penalty. It minimises",
			[]string{"½ Σₖ wₖ |G(h(tₖ)) − dₖ|² + (λ/2) action + (μ/2) ∫ (‖h‖² + ‖∂ₜh‖²) dt + (γ/2) ∫ ‖h‖²_H² dt"},
		}
	case "fokker-planck":
		return &equation{
			"The law of dX = b dt + √(2T) dW, with the drift b given or equal to −∇V.",
			[]string{"∂ₜρ = div(T ∇ρ − ρ b)"},
		}
	case "svgd":
		return &equation{
			"The mean-field limit of Stein variational gradient descent toward exp(−V). The weight w is 1, or exp(V − 𝕍/2) with a minorant 𝕍; the local kernel k is a point mass.",
			[]string{"∂ₜρ = div(ρ w · k ∗ [w (∇ρ + ρ ∇V)])"},
		}
	case "projected-langevin":
		return &equation{
			"Langevin dynamics for the cost c, projected on the couplings P of exp(−U) and exp(−V). They tend to the entropic optimal plan.",
			[]string{"∂ₜP = ε ΔP − div(P b)", "b = (E[∇₁c | x] − ∇₁c − ε ∇U,  E[∇₂c | y] − ∇₂c − ε ∇V)"},
		}
	case "coulomb":
		return &equation{
			"The equilibrium measure μ of a Coulomb gas in the potential V. Among probability measures that meet the constraints, it minimises",
			[]string{"E(μ) = ∬ G(x − x′) dμ dμ′ + ∫ V dμ + T ∫ μ ln μ", "G = −ln|·| or, in three dimensions, 1/|·|"},
		}
	}
	return nil
}
