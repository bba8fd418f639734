//go:build unix

package mem

import (
	"fmt"
	"math"

	"golang.org/x/sys/unix"
)

// Map returns size bytes of zeroed, page-aligned memory outside the Go heap. Pages are committed when first touched.
func Map(size uint64) ([]byte, error) {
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

// Unmap releases the whole of a slice that Map returned.
func Unmap(b []byte) error {
	return unix.Munmap(b)
}
