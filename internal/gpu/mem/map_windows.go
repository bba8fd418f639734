package mem

import (
	"fmt"

	"golang.org/x/sys/windows"
)

// Map returns size bytes of zeroed, page-aligned memory outside the Go heap. Pages get storage when first touched.
func Map(size uint64) ([]byte, error) {
	base, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return nil, fmt.Errorf("map %d bytes: %w", size, err)
	}
	return Bytes(uint64(base), size), nil
}

// Unmap releases the whole of a slice that Map returned.
func Unmap(b []byte) error {
	return windows.VirtualFree(uintptr(AddressOf(b)), 0, windows.MEM_RELEASE)
}
