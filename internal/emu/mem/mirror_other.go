//go:build !linux

package mem

import "errors"

// ReserveMirrored needs Linux.
func ReserveMirrored(uint64) ([]byte, error) { return nil, errors.ErrUnsupported }

// ResetMirrored has nothing to work on here.
func ResetMirrored([]byte) bool { return false }

// TouchedPages has nothing to work on here.
func TouchedPages(_, _ uint64) func(yield func(page uint64) bool) { return func(func(uint64) bool) {} }

// CheckMirroring says that it does not work here.
func CheckMirroring() error { return errors.ErrUnsupported }
