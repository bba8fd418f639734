package mem

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// The functions here put memory at chosen addresses, which are whole pages. What they share is left out of a forked
// child, as a card's memory is, so that the child cannot change the parent's.

const (
	readWrite = unix.PROT_READ | unix.PROT_WRITE
	anonymous = unix.MAP_ANON | unix.MAP_NORESERVE
)

func mapAt(addr, size uint64, protection, flags, fd int) (uint64, error) {
	got, _, errno := unix.Syscall6(unix.SYS_MMAP,
		uintptr(addr), uintptr(size), uintptr(protection), uintptr(flags), uintptr(fd), 0)
	if errno != 0 {
		return 0, fmt.Errorf("map %d bytes: %w", size, errno)
	}
	return uint64(got), nil
}

// ReserveAddresses returns a range of addresses that cannot be accessed. It starts at the hint if that is free.
func ReserveAddresses(hint, size uint64) (uint64, error) {
	return mapAt(hint, size, unix.PROT_NONE, unix.MAP_PRIVATE|anonymous, -1)
}

// ReleaseAddresses unmaps what ReserveAddresses or MapShared returned.
func ReleaseAddresses(addr, size uint64) {
	_, _, _ = unix.Syscall(unix.SYS_MUNMAP, uintptr(addr), uintptr(size), 0)
}

// Vacate makes a range as ReserveAddresses left it.
func Vacate(addr, size uint64) error {
	_, err := mapAt(addr, size, unix.PROT_NONE, unix.MAP_PRIVATE|anonymous|unix.MAP_FIXED, -1)
	return err
}

// SetWritable lets a mapped range be written, or only read.
func SetWritable(addr, size uint64, writable bool) error {
	if writable {
		return unix.Mprotect(Bytes(addr, size), readWrite)
	}
	return unix.Mprotect(Bytes(addr, size), unix.PROT_READ)
}

// MapShared returns zeroed memory that Alias can give more addresses.
func MapShared(size uint64) (uint64, error) {
	addr, err := mapAt(0, size, readWrite, unix.MAP_SHARED|anonymous, -1)
	if err == nil {
		keepFromChildren(addr, size)
	}
	return addr, err
}

func keepFromChildren(addr, size uint64) {
	_ = unix.Madvise(Bytes(addr, size), unix.MADV_DONTFORK)
	_ = unix.Madvise(Bytes(addr, size), unix.MADV_DONTDUMP) // A core dump would give storage to every unused page.
}

// Alias maps the shared memory at source at addr too, in place of what was there.
func Alias(addr, source, size uint64) error {
	// With an old size of 0, mremap maps the same pages again.
	_, _, errno := unix.Syscall6(unix.SYS_MREMAP,
		uintptr(source), 0, uintptr(size), unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED, uintptr(addr), 0)
	if errno != 0 {
		return fmt.Errorf("map %d bytes again: %w", size, errno)
	}
	return nil
}

// Renew puts zeroed memory in a range, like that of Reserve or, if its mirror lies shift lower, of ReserveMirrored.
func Renew(addr, size, shift uint64) error {
	if shift == 0 {
		_, err := mapAt(addr, size, readWrite, unix.MAP_PRIVATE|anonymous|unix.MAP_FIXED, -1)
		AdviseHugePages(Bytes(addr, size), false)
		return err
	}
	if _, err := mapAt(addr-shift, size, readWrite, unix.MAP_SHARED|anonymous|unix.MAP_FIXED, -1); err != nil {
		return err
	}
	AdviseHugePages(Bytes(addr-shift, size), false)
	_ = unix.Madvise(Bytes(addr-shift, size), unix.MADV_DONTDUMP)
	return Alias(addr, addr-shift, size)
}
