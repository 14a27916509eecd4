package huge

import "golang.org/x/sys/unix"

// advise asks for the huge pages that cover a range of the heap. It changes no
// contents, so neither the neighbours in those pages nor a refusal matter.
func advise(address, size uintptr) {
	const page = 2 << 20
	first, end := address&^(page-1), (address+size+page-1)&^(page-1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, first, end-first, unix.MADV_HUGEPAGE)
}

// granted maps so many bytes, untouched, and gives them back. Linux refuses more
// than its memory and swap together, or than a ulimit leaves.
func granted(bytes int64) bool {
	block, err := unix.Mmap(-1, 0, int(bytes), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	return err == nil && unix.Munmap(block) == nil
}
