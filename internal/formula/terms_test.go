package formula

import (
	"slices"
	"testing"
)

func TestTheTermsOfAMixtureAreItsOwnExponents(t *testing.T) {
	s := NewScope("x")
	mixture, _ := s.Parse("logsumexp(-x^2, -(x - 1)^2, -(x - 2)^2)")
	want, _ := s.Parse("-(x - 1)^2")
	for _, parts := range [][]Expr{mixture.Terms(), mixture.Exponents()} {
		if len(parts) != 3 || !slices.Contains(parts, want) {
			t.Errorf("got %d parts, without the second exponent or with others", len(parts))
		}
	}
}
