package cuda

import (
	"encoding/binary"
	"runtime"
	"testing"
	"time"
)

func TestFeederKeepsOrderAndArguments(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(max(2, runtime.GOMAXPROCS(0))))

	var made, fed uint64
	perform := func(c *call) {
		if made++; c.mark != made || binary.LittleEndian.Uint64(c.data) != made {
			t.Errorf("call %d, with data %v, came as number %d", c.mark, c.data, made)
		}
	}
	f := &feeder{deliver: func(calls []call) {
		for i := range calls {
			perform(&calls[i])
		}
		fed += uint64(len(calls))
	}}

	// Bursts and pauses, so that the goroutine starts and ends many times.
	c := call{data: make([]byte, 8)}
	for start, bursts := time.Now(), 0; bursts < 5 && !t.Failed(); {
		before := fed
		for range 2000 {
			c.mark++
			binary.LittleEndian.PutUint64(c.data, c.mark)
			if !f.take(&c) {
				perform(&c)
				f.launched()
				if f.running.Load() {
					runtime.Gosched() // on a busy machine, let it start
				}
			}
		}
		f.drain()
		if made != c.mark {
			t.Fatalf("%d of %d calls were made", made, c.mark)
		}
		if fed > before {
			bursts++
		} else if time.Since(start) > time.Minute {
			t.Fatal("bursts do not reach the feeder")
		}
	}
}
