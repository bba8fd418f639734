package hsa

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/base/clock"
)

// SpinTime is how long a waiter polls before it sleeps: a few times what it costs to put a thread to sleep and wake it.
const SpinTime = 50 * time.Microsecond

// pollsPerYield is most of a microsecond, within which a partner on another core usually answers. More is slower
// when pollers outnumber cores.
const pollsPerYield = 128

// singleThreaded remembers whether GOMAXPROCS was 1 when last seen. Then no partner can answer until the poller yields.
var singleThreaded atomic.Bool

// Spin polls done for about limit, and reports whether it came true. It keeps yielding to other goroutines, so it
// delays neither the one it waits for nor real work.
func Spin(limit time.Duration, done func() bool) bool {
	var deadline time.Duration
	for round := 0; ; round++ {
		polls := pollsPerYield
		if singleThreaded.Load() {
			polls = 1
		}
		for range polls {
			if done() {
				return true
			}
		}
		if round == 0 {
			if is := runtime.GOMAXPROCS(0) == 1; is != singleThreaded.Load() {
				singleThreaded.Store(is)
			}
		}
		runtime.Gosched()
		if done() {
			return true
		}
		if now := clock.Now(); round == 0 {
			deadline = now + limit
		} else if now > deadline {
			return false
		}
	}
}
