package cuda

import (
	"sync"
	"testing"
	"time"
)

func init() { burstGap = time.Second }

// UseDriver puts another driver in NVIDIA's place, for the rest of a test.
func UseDriver(tb testing.TB, find func(symbol string) (uintptr, error)) {
	tb.Helper()
	before := start
	tb.Cleanup(func() { start = before; contextSets.Clear() })
	start = sync.OnceValues(func() (int32, error) { return startWith(find) })
}
