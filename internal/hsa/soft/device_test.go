package soft

import (
	"context"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/cpu/cpudev"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/test/must"
)

// asyncDevice runs nothing: it hands each dispatch to the test, which completes it. It is its own driver, and borrows
// memory and loading from the CPU's.
type asyncDevice struct {
	device.Driver
	device.Device
	submitted chan submission
}

type submission struct {
	*device.Dispatch
	aborted <-chan struct{}
}

func (a *asyncDevice) open(config device.Config, table *mem.Table, interrupt func()) (device.Driver, error) {
	a.Driver = must.Get(cpudev.Opener(nil)(config, table, interrupt))
	a.Device = a.Driver.Devices()[0]
	return a, nil
}

func (a *asyncDevice) Devices() []device.Device { return []device.Device{a} }

func (a *asyncDevice) Submit(ctx context.Context, d *device.Dispatch) {
	a.submitted <- submission{d, ctx.Done()}
}

func TestADeviceMayCompleteLater(t *testing.T) {
	gpu := &asyncDevice{submitted: make(chan submission, 3)}
	r := newRigOn(t, gpu.open, device.Config{})
	q := r.queue(4)
	first, second := q.send(r.dispatch(0, "empty")), q.send(r.dispatch(0, "bump"))
	ordered := q.send(r.dispatch(hsa.Barrier, "store"))

	// Two are in flight, and complete out of order. The barrier bit holds the third back until both have.
	a, b := <-gpu.submitted, <-gpu.submitted
	b.Client.Done(nil)
	r.await(second)
	if r.stillPending(first); a.Kernel != "empty" || len(gpu.submitted) > 0 {
		t.Fatalf("kernel %s is in flight, and %d more were submitted", a.Kernel, len(gpu.submitted))
	}
	a.Client.Done(nil)
	r.await(first)

	(<-gpu.submitted).Client.Done(&device.Fault{Kernel: "store", Reason: "bad access", Memory: true, Unmapped: true})
	if r.refused(<-q.failed, hsa.StatusMemoryFault, "kernel store: bad access"); ordered.Load() != 1 {
		t.Error("a dispatch that faulted has completed its signal")
	}

	// Destroy aborts what is in flight, and waits for the device to give it up.
	q = r.queue(4)
	q.send(r.dispatch(0, "empty"))
	last, destroyed := <-gpu.submitted, r.signal(1)
	go func() {
		q.Destroy()
		destroyed.Store(0)
	}()
	<-last.aborted
	r.stillPending(destroyed)
	last.Client.Done(context.Canceled)
	r.await(destroyed)
}
