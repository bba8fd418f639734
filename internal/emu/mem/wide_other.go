//go:build !amd64 && !arm64

package mem

import "sync"

// wide stands in for an indivisible access of 16 bytes. It holds between kernels, but not against the host.
var wide sync.Mutex

// Move16 copies 16 bytes.
func Move16(to, from *[16]byte) {
	wide.Lock()
	defer wide.Unlock()
	*to = *from
}

// Store12 replaces the first 12 bytes of an aligned 16.
func Store12(to *[16]byte, from *[12]byte) {
	wide.Lock()
	defer wide.Unlock()
	copy(to[:], from[:])
}
