package huge

import (
	"slices"
	"testing"
)

func TestMakeIsZeroAndCloneIsACopy(t *testing.T) {
	for _, n := range []int{1, least, 5 << 20} {
		s := Make[int32](n)
		if len(s) != n || slices.Max(s) != 0 {
			t.Fatalf("Make(%d) is not that many zeros", n)
		}
		s[n-1] = 7
		c := Clone(s)
		if s[n-1] = 0; len(c) != n || c[n-1] != 7 {
			t.Errorf("the clone of %d entries is no copy", n)
		}
	}
}

func TestCheckRefusesOnlyWhatCannotBeHad(t *testing.T) {
	if err := Check(1e8); err != nil {
		t.Error(err)
	}
	if Check(1e16) == nil {
		t.Error("ten petabytes were granted")
	}
}
