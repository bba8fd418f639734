package mem

import (
	"fmt"

	"golang.org/x/sys/windows"
)

// Reserve returns page-aligned addresses, any part of which can be used after Commit.
func Reserve(size uint64) ([]byte, error) {
	base, err := windows.VirtualAlloc(0, uintptr(size), windows.MEM_RESERVE, windows.PAGE_READWRITE)
	if err != nil {
		return nil, fmt.Errorf("map %d bytes: %w", size, err)
	}
	return Bytes(uint64(base), size), nil
}

// Commit makes reserved pages usable. New ones are zero, and count against the system's limit even if never touched.
func Commit(b []byte) error {
	if len(b) == 0 {
		return nil
	}
	_, err := windows.VirtualAlloc(uintptr(AddressOf(b)), uintptr(len(b)), windows.MEM_COMMIT, windows.PAGE_READWRITE)
	if err != nil {
		return fmt.Errorf("commit %d bytes: %w", len(b), err)
	}
	return nil
}

func discard(b []byte) error {
	if len(b) == 0 { // which would mean the whole reservation
		return nil
	}
	return windows.VirtualFree(uintptr(AddressOf(b)), uintptr(len(b)), windows.MEM_DECOMMIT)
}

// Unmap releases the whole of a slice that Map or Reserve returned.
func Unmap(b []byte) error {
	return windows.VirtualFree(uintptr(AddressOf(b)), 0, windows.MEM_RELEASE)
}
