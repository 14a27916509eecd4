// Package processor says which generated kernels may run. GODEBUG=cpu.avx512f=off
// keeps to those of AVX2.
package processor

import "golang.org/x/sys/cpu"

// AVX2 reports whether the processor has AVX2 and fused multiply-add.
func AVX2() bool { return cpu.X86.HasAVX2 && cpu.X86.HasFMA }

// AVX512 reports whether the processor also has the parts of AVX-512 that the kernels use.
func AVX512() bool { return AVX2() && cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ }
