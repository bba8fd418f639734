package trace

import (
	"fmt"
	"sync"
	"time"
)

// Device is a Go program's device on a timeline. A nil one traces nothing.
type Device struct {
	file    *file
	process int

	calibrated sync.Once

	// These are under the file's lock.
	queues int
	clock  clock
}

// Open puts a device on the timeline at a path, which all that the process traces there share.
func Open(path, name string) (*Device, error) {
	f, err := openFile(path)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.unlock()
	f.devices++
	return &Device{file: f, process: f.newProcess(fmt.Sprintf("device %d: %s", f.devices, name))}, nil
}

// Close releases the file. The device's queues must be closed first.
func (d *Device) Close() {
	if d != nil {
		d.file.release()
	}
}

// Flush writes out the buffered events. Call it when the program learns that work has finished, since it may then exit
// with no further call.
func (d *Device) Flush() {
	if d != nil {
		d.file.flushNow()
	}
}

// Point stands for a queue's work up to some moment. The arrows of whatever depends on that work start at it.
type Point struct{ sources []*slice }

// HostWait is a goroutine's wait. A nil one does nothing.
type HostWait struct {
	file   *file
	slice  slice
	causes []*slice
}

// Wait begins a wait in the function with this name.
func (d *Device) Wait(name string) *HostWait {
	if d == nil {
		return nil
	}
	f := d.file
	w := &HostWait{file: f, slice: slice{Label: Named(hostWait, name)}}
	f.mu.Lock()
	defer f.unlock()
	f.begin(&w.slice, f.hostWaits, f.now())
	return w
}

// For adds a point to those that the wait depends on.
func (w *HostWait) For(p *Point) {
	if w != nil && p != nil {
		w.causes = union(w.causes, p.sources...)
	}
}

// End ends the wait, and returns its error.
func (w *HostWait) End(err error) error {
	if w == nil {
		return err
	}
	f := w.file
	f.mu.Lock()
	defer f.flushAndUnlock()
	f.end(&w.slice, f.now(), err, w.causes...)
	return err
}

// clock converts a device's timestamps to the host's clock. Each timestamp was taken after the host asked for it and
// before the host saw it, which bounds the offset between the clocks. The offset moves only as far as those bounds
// force it to, so it follows drift, and no work seems to start before it was submitted or to end after a wait for it.
type clock struct {
	offset time.Duration

	// The tightest bounds so far. They hold only while there has been no time to drift.
	lo, hi  time.Duration
	bounded bool
}

func (c *clock) onHost(reading, asked, seen time.Duration) time.Duration {
	lo, hi := asked-reading, seen-reading
	if !c.bounded {
		c.lo, c.hi, c.bounded = lo, hi, true
	}
	c.lo, c.hi = max(c.lo, lo), min(c.hi, hi)
	c.offset = min(max(c.offset, lo), hi)
	return reading + c.offset
}

// center sets the offset to the middle of its bounds. It follows the calibration's round trips, whose two directions
// take about as long.
func (c *clock) center() { c.offset = c.lo + (c.hi-c.lo)/2 }
