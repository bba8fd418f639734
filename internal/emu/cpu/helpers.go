package cpu

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/doorbell/doorbell/internal/base/clock"
)

// Waking a thread takes longer than many kernels do, and Go wakes its threads one after another. So a goroutine that
// has helped with one dispatch stays awake for a moment, in case another follows.

const lingerTime = 50 * time.Microsecond

// helpers runs the workers that join a dispatch.
type helpers struct {
	awake atomic.Int64 // those that linger, less the tasks that have been promised to them
	tasks chan func()  // has room for all that may linger
}

func (h *helpers) start(task func()) {
	if h.takeOne() {
		h.tasks <- task
		return
	}
	go func() {
		for next := task; next != nil; next = h.linger() {
			next()
		}
	}()
}

func (h *helpers) takeOne() bool {
	for n := h.awake.Load(); n > 0; n = h.awake.Load() {
		if h.awake.CompareAndSwap(n, n-1) {
			return true
		}
	}
	return false
}

// linger returns the next task, or nil if none comes in time.
func (h *helpers) linger() (task func()) {
	received := func() bool {
		select {
		case task = <-h.tasks:
		default:
		}
		return task != nil
	}
	if h.awake.Add(1) <= int64(cap(h.tasks)) {
		spinUntil(received)
	}
	for task == nil && !h.takeOne() { // A task is on its way, though another may take it.
		spinUntil(received)
	}
	return task
}

// spinUntil gives up after lingerTime. Other goroutines may run meanwhile.
func spinUntil(done func() bool) {
	const triesPerTurn = 256
	for start := clock.Now(); clock.Now()-start < lingerTime; runtime.Gosched() {
		for range triesPerTurn {
			if done() {
				return
			}
		}
	}
}
