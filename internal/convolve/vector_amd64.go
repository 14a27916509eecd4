//go:build !noasm

package convolve

import "github.com/fempde/fempde/internal/processor"

func init() {
	switch {
	case processor.AVX512():
		spreads, gathers = [2]spreadKernel{spreadXAVX512, spreadYAVX512}, [2]gatherKernel{gatherXAVX512, gatherYAVX512}
	case processor.AVX2():
		spreads, gathers = [2]spreadKernel{spreadXAVX2, spreadYAVX2}, [2]gatherKernel{gatherXAVX2, gatherYAVX2}
	}
}
