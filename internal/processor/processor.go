// Package processor says which generated kernels may run.
package processor

import (
	"os"

	"golang.org/x/sys/cpu"
)

// AVX2 reports whether the processor has AVX2 and fused multiply-add.
func AVX2() bool { return cpu.X86.HasAVX2 && cpu.X86.HasFMA }

// AVX512 reports whether the AVX-512 kernels are possible and asked for. They have
// not been tested on a processor that runs them, so no result rests on them
// unless FEMPDE_AVX512 is 1.
func AVX512() bool {
	return AVX2() && cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && os.Getenv("FEMPDE_AVX512") == "1"
}
