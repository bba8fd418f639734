//go:build linux

package cuda

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	cu "github.com/doorbell/doorbell/internal/driver/cuda"
)

// contextSet is the contexts that this package has on one GPU. cuCtxDestroy waits for the kernels of them all, and
// cuCtxCreate waits for that (seen on driver 580). So a closed device keeps its context until all are idle, or until
// a new device takes it over.
type contextSet struct {
	mu      sync.Mutex // taken before any device's submitLock
	devices []*device  // closed ones too, which keeps the memory that they have pinned alive
	retry   *time.Timer
	stall   stallBackoff
}

var contextSets sync.Map // by CUdevice

func contextsBeside(d *device) *contextSet {
	set, _ := contextSets.LoadOrStore(d.handle, new(contextSet))
	return set.(*contextSet)
}

func (set *contextSet) add(d *device) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.devices = append(set.devices, d)
}

// takeEmptied returns a closed device whose context is fit for another, or nil.
func (set *contextSet) takeEmptied() *device {
	set.mu.Lock()
	defer set.mu.Unlock()
	i := slices.IndexFunc(set.devices, func(d *device) bool { return d.emptied && d.lost.Load() == nil })
	if i < 0 {
		return nil
	}
	d := set.devices[i]
	set.devices, set.stall = slices.Delete(set.devices, i, i+1), stallBackoff{}
	return d
}

// Close destroys the context, which releases all that it holds, or has that done once the GPU is idle.
func (d *device) Close() error {
	d.submitLock.Lock()
	d.closed = true
	d.submitLock.Unlock()
	d.mu.Lock()
	if d.idleTimer != nil {
		d.idleTimer.Stop()
	}
	d.mu.Unlock()

	set := contextsBeside(d)
	set.mu.Lock()
	defer set.mu.Unlock()
	return set.destroyClosed(idleLag)
}

// destroyClosed destroys the contexts of closed devices, or tries again later. It needs mu.
func (set *contextSet) destroyClosed(timeout time.Duration) (err error) {
	var busy []*stream
	deadline := time.Now().Add(timeout)
	for _, d := range set.devices {
		d.submitLock.Lock()
		defer d.submitLock.Unlock()
		own, lost := d.awaitIdle(time.Until(deadline))
		if lost != nil {
			own = nil // a lost context runs nothing
		}
		if d.closed && len(own) == 0 && !d.emptied {
			d.empty()
		}
		busy = append(busy, own...)
	}
	if set.retry != nil {
		set.retry.Stop()
	}
	if len(busy) > 0 && slices.ContainsFunc(set.devices, func(d *device) bool { return d.closed }) {
		set.stall.noteBusy(busy)
		set.retry = time.AfterFunc(idlePollPeriod, func() {
			set.mu.Lock()
			defer set.mu.Unlock()
			_ = set.destroyClosed(set.stall.next()) // Close has returned, so nobody can be told
		})
		return nil
	}

	set.stall = stallBackoff{} // it reads the memory of streams, which may be about to go
	set.devices = slices.DeleteFunc(set.devices, func(d *device) bool {
		if d.closed {
			err = errors.Join(err, d.destroy())
		}
		return d.closed
	})
	return err
}

// addCleanup has empty call release, with the context current. The function that it returns calls release early and
// cancels that. Releasing fails only in a lost context, so there is no error to return.
func (d *device) addCleanup(release func()) func() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cleanups[&release] = struct{}{}
	return func() {
		d.mu.Lock()
		delete(d.cleanups, &release)
		d.mu.Unlock()
		release()
	}
}

// empty releases all but the context and its streams, which needs only this context to be idle.
func (d *device) empty() {
	d.emptied = true
	for _, s := range *d.streams.Load() {
		s.counter.Store(nil)
		s.lastUser = nil
	}
	_ = d.do(func() error { // these calls fail only in a context that is lost
		d.destroyChains() // first, or each unloading would make them anew
		d.runIdleTasks()
		d.destroyChains() // a task may have added some

		d.mu.Lock()
		programs, cleanups := slices.Collect(maps.Keys(d.programs)), d.cleanups
		clear(d.programs)
		d.cleanups = map[*func()]struct{}{}
		d.mu.Unlock()

		for _, p := range append(programs, d.builtinProgram) {
			if p != nil {
				p.unload()
			}
		}
		for release := range cleanups {
			(*release)()
		}
		return nil
	})
}

func (d *device) destroy() error {
	err := invoke(cu.CtxDestroy, d.context...)
	if d.lost.Load() != nil {
		return nil // a poisoned context fails this too, and its users have had the error
	}
	return err
}
