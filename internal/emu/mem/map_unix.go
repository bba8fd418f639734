//go:build unix

package mem

import (
	"fmt"
	"math"
	"runtime"

	"golang.org/x/sys/unix"
)

// Reserve returns page-aligned addresses, any part of which can be used after Commit.
func Reserve(size uint64) ([]byte, error) {
	if size > math.MaxInt {
		return nil, fmt.Errorf("map %d bytes: %w", size, unix.ENOMEM)
	}
	const flags = unix.MAP_PRIVATE | unix.MAP_ANON | unix.MAP_NORESERVE
	b, err := unix.Mmap(-1, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, flags)
	if err != nil {
		return nil, fmt.Errorf("map %d bytes: %w", size, err)
	}
	return b, nil
}

// Commit makes reserved pages usable. New ones are zero. Here they are usable already, and get storage when touched.
func Commit([]byte) error { return nil }

func discard(b []byte) error {
	if runtime.GOOS == "linux" {
		return unix.Madvise(b, unix.MADV_DONTNEED)
	}
	return unix.Madvise(b, unix.MADV_FREE) // Elsewhere MADV_DONTNEED keeps the contents.
}

// Unmap releases the whole of a slice that Map or Reserve returned.
func Unmap(b []byte) error {
	return unix.Munmap(b)
}
