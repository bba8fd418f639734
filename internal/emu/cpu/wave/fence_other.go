//go:build !arm64

package wave

import "sync/atomic"

var fenceWord atomic.Uint32

// Fence performs ir.Fence.
func Fence() { fenceWord.Add(1) }
