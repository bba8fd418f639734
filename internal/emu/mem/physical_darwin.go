package mem

import "golang.org/x/sys/unix"

// Physical returns the size of the machine's memory, or zero if that is unknown.
func Physical() uint64 {
	size, _ := unix.SysctlUint64("hw.memsize")
	return size
}
