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
	t, _ := contextSets.LoadOrStore(d.handle, new(contextSet))
	return t.(*contextSet)
}

func (t *contextSet) add(d *device) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.devices = append(t.devices, d)
}

// takeEmptied returns a closed device whose context is fit for another, or nil.
func (t *contextSet) takeEmptied() *device {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.IndexFunc(t.devices, func(d *device) bool { return d.emptied && d.lost.Load() == nil })
	if i < 0 {
		return nil
	}
	d := t.devices[i]
	t.devices, t.stall = slices.Delete(t.devices, i, i+1), stallBackoff{}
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

	t := contextsBeside(d)
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.destroyClosed(idleLag)
}

// destroyClosed destroys the contexts of closed devices, or tries again later. It needs mu.
func (t *contextSet) destroyClosed(timeout time.Duration) (err error) {
	var busy []*stream
	deadline := time.Now().Add(timeout)
	for _, d := range t.devices {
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
	if t.retry != nil {
		t.retry.Stop()
	}
	if len(busy) > 0 && slices.ContainsFunc(t.devices, func(d *device) bool { return d.closed }) {
		t.stall.noteBusy(busy)
		t.retry = time.AfterFunc(idlePollPeriod, func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			_ = t.destroyClosed(t.stall.next()) // Close has returned, so nobody can be told
		})
		return nil
	}

	t.stall = stallBackoff{} // it reads the memory of streams, which may be about to go
	t.devices = slices.DeleteFunc(t.devices, func(d *device) bool {
		if d.closed {
			err = errors.Join(err, d.destroy())
		}
		return d.closed
	})
	return err
}

// own has release called when the device is emptied, unless the function that it returns has called it before. The
// context is then current. A call that releases something fails only in a lost context, so release returns no error.
func (d *device) own(release func()) func() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.owned[&release] = struct{}{}
	return func() {
		d.mu.Lock()
		delete(d.owned, &release)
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
		programs, owned := slices.Collect(maps.Keys(d.programs)), d.owned
		clear(d.programs)
		d.owned = map[*func()]struct{}{}
		d.mu.Unlock()

		for _, p := range append(programs, d.builtinProgram) {
			if p != nil {
				p.unload()
			}
		}
		for release := range owned {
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
