// Package huge allocates large slices on huge pages, and tells whether there is
// room for them.
//
// Most Linux systems give a process huge pages only if it asks, and Go's runtime
// does not. Faulting in small pages then takes a quarter of a large solve.
package huge

import "unsafe"

// least is the size in bytes from which asking is worth a system call.
const least = 256 << 10

// Make is make([]T, n) for a slice that will be filled.
func Make[T any](n int) []T {
	s := make([]T, n)
	if size := uintptr(n) * unsafe.Sizeof(*new(T)); size >= least {
		advise(uintptr(unsafe.Pointer(&s[0])), size)
	}
	return s
}

// Clone returns a copy of s from [Make].
func Clone[T any](s []T) []T {
	c := Make[T](len(s))
	copy(c, s)
	return c
}
