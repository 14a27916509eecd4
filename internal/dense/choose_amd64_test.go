//go:build !noasm

package dense

import "testing"

// The other tests run the widest kernels; this one repeats them on the narrower ones.
func TestNarrowerKernels(t *testing.T) {
	defer func(wide, narrow bool) { useAVX512, useAVX2 = wide, narrow }(useAVX512, useAVX2)
	for _, use := range []*bool{&useAVX512, &useAVX2} {
		if *use {
			*use = false
			TestProductsMatchGonumAndSpareTheGuards(t)
			TestEliminationLeavesFactorsAndSchurComplement(t)
			TestSubstitutionsInvertTheTrapezoid(t)
		}
	}
}
