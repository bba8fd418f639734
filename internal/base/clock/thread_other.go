//go:build !linux

package clock

import "time"

// Thread stands for the processor time that the calling thread has used. Here a thread counts as always running.
func Thread() time.Duration { return Now() }
