//go:build amd64 || arm64

package mem

// These are in assembly because Go promises no access of 16 bytes that cannot tear. x86 processors with AVX, and Arm
// processors from Armv8.4, make an aligned one indivisible.

// Move16 copies 16 bytes with one load and one store.
//
//go:noescape
func Move16(to, from *[16]byte)

// Store12 replaces the first 12 bytes of an aligned 16 at once. It keeps what others store to the last 4 meanwhile.
//
//go:noescape
func Store12(to *[16]byte, from *[12]byte)
