package mem

import (
	"errors"
	"os"
)

// Map returns size bytes of zeroed, page-aligned memory outside the Go heap. Pages get storage when first touched.
func Map(size uint64) ([]byte, error) {
	b, err := Reserve(size)
	if err != nil {
		return nil, err
	}
	if err := Commit(b); err != nil {
		return nil, errors.Join(err, Unmap(b))
	}
	return b, nil
}

// Discard gives the pages of b back to the system, and reports whether it could. They are to be committed again before
// use, and hold anything then. The rest of b's last page goes too.
func Discard(b []byte) bool {
	return AddressOf(b)%uint64(os.Getpagesize()) == 0 && discard(b) == nil
}

// AlignUp rounds n up to a multiple of alignment, which is a power of two.
func AlignUp(n, alignment uint64) uint64 { return (n + alignment - 1) &^ (alignment - 1) }
