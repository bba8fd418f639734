package mem

import "unsafe"

// A device address is a host address. These functions are where the one becomes the other. The memory must lie
// outside the Go heap or be pinned, and must stay mapped for as long as the result is used.

// At returns a pointer to the T at addr.
func At[T any](addr uint64) *T {
	p := uintptr(addr)
	return *(**T)(unsafe.Pointer(&p))
}

// Bytes returns the size bytes at addr.
func Bytes(addr, size uint64) []byte {
	if size == 0 {
		return nil
	}
	return unsafe.Slice(At[byte](addr), size)
}

// AddressOf returns the address of the first byte of b.
func AddressOf[T any](b []T) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b))))
}

// Words returns so many words at addr.
func Words(addr, count uint64) []uint32 { return unsafe.Slice(At[uint32](addr), count) }
