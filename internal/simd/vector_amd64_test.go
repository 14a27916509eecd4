//go:build !noasm

package simd

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// The other tests run the widest kernels that the processor has.
func TestNarrowerKernels(t *testing.T) {
	if !useAVX512 {
		t.Skip("AVX2 is already the widest here")
	}
	useAVX512 = false
	defer func() { useAVX512 = true }()
	TestKernelsMatchTwins(t)
	TestAccuracy(t)
	TestReductions(t)
}

func TestAVX2KernelsKeepToSixteenRegisters(t *testing.T) {
	source, err := os.ReadFile("kernels_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	wide := regexp.MustCompile(`\b([XY](1[6-9]|[23]\d)|Z\d+|K\d)\b`)
	for _, function := range strings.Split(string(source), "TEXT ·")[1:] {
		name, _, _ := strings.Cut(function, "(")
		if strings.HasSuffix(name, "AVX2") && wide.MatchString(function) {
			t.Errorf("%s uses %s", name, wide.FindString(function))
		}
	}
}
