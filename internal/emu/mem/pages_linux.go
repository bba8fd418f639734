package mem

import (
	"os"

	"golang.org/x/sys/unix"
)

// AdviseHugePages says whether b should be backed by huge pages. The kernel is free to refuse.
func AdviseHugePages(b []byte, want bool) {
	advice := unix.MADV_NOHUGEPAGE
	if want {
		advice = unix.MADV_HUGEPAGE
	}
	_ = unix.Madvise(b, advice)
}

// IsMapped reports whether the process has memory at all of the range.
func IsMapped(addr, size uint64) bool {
	start := addr &^ uint64(os.Getpagesize()-1)
	_, _, errno := unix.Syscall(unix.SYS_MSYNC, uintptr(start), uintptr(addr-start+size), unix.MS_ASYNC)
	return addr+size >= addr && errno != unix.ENOMEM
}
