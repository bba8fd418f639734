package cpu

import (
	"runtime"
	"sync"
	"testing"
)

func TestHelpersRunEveryTaskAtOnceAndThenLeave(t *testing.T) {
	h := helpers{tasks: make(chan func(), 2)}
	var starters sync.WaitGroup
	for range 3 {
		starters.Go(func() {
			for round := range 300 {
				var met, ended sync.WaitGroup
				met.Add(round % 5)
				ended.Add(round % 5)
				for range round % 5 {
					h.start(func() {
						met.Done()
						met.Wait() // as groups that wait for each other do
						ended.Done()
					})
				}
				ended.Wait()
			}
		})
	}
	starters.Wait()
	for h.awake.Load() != 0 {
		runtime.Gosched()
	}
	if n := len(h.tasks); n != 0 {
		t.Errorf("%d tasks are left", n)
	}
}
