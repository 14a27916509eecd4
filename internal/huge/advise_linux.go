package huge

import "golang.org/x/sys/unix"

// advise asks for the huge pages that cover a range of the heap. It changes no
// contents, so neither the neighbours in those pages nor a refusal matter.
func advise(address, size uintptr) {
	const page = 2 << 20
	first, end := address&^(page-1), (address+size+page-1)&^(page-1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, first, end-first, unix.MADV_HUGEPAGE)
}
