//go:build !linux

package huge

func advise(_, _ uintptr) {}

func granted(int64) bool { return true }
