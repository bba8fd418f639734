package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/hsa"
)

// This file wraps the back end, and the HSA runtime below it, so that any call can fail and all objects are counted.

var errInjected = errors.New("injected")

// injector fails one call, and the next of its name, which may be a second try. If that loses the device, all later
// calls fail.
type injector struct {
	call  string
	nth   int
	fatal bool

	mu           sync.Mutex
	calls        map[string]int
	live         map[string]int // objects, by kind
	armed, fired bool
}

// fail counts a call, and returns the error that it is to have.
func (in *injector) fail(call string) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.calls[call]++; in.armed && call == in.call && (in.calls[call] == in.nth || in.calls[call] == in.nth+1) {
		in.fired = true
	} else if !in.fired || !in.fatal {
		return nil
	}
	switch {
	case strings.HasPrefix(call, "hsa."):
		return &hsa.Error{Status: hsa.StatusOutOfResources, Err: errInjected, Fatal: in.fatal}
	case in.fatal:
		return fmt.Errorf("%w: %w", backend.ErrDeviceLost, errInjected)
	}
	return fmt.Errorf("%w: %w", backend.ErrOutOfMemory, errInjected)
}

func (in *injector) arm() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.armed = true
	clear(in.calls)
}

// disarm returns the calls since arm, and whether one of them failed.
func (in *injector) disarm() (calls map[string]int, fired bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.armed = false
	return maps.Clone(in.calls), in.fired
}

func (in *injector) add(kind string, n int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.live[kind] += n; in.live[kind] < 0 {
		panic("a " + kind + " was released twice")
	}
}

func (in *injector) count(kind string) int {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.live[kind]
}

// attempt makes a call unless it is to fail, and counts what it makes, if that has a kind.
func attempt[T any](in *injector, call, kind string, f func() (T, error)) (result T, err error) {
	if err = in.fail(call); err == nil {
		if result, err = f(); err == nil && kind != "" {
			in.add(kind, 1)
		}
	}
	return result, err
}

func (in *injector) try(call string, f func() error) error {
	if err := in.fail(call); err != nil {
		return err
	}
	return f()
}

type faultyDevice struct {
	backend.Device
	*injector
}

func (d faultyDevice) Load(ctx context.Context, image []byte) (backend.Program, error) {
	p, err := attempt(d.injector, "Load", "program", func() (backend.Program, error) { return d.Device.Load(ctx, image) })
	return faultyProgram{p, d.injector}, err
}

func (d faultyDevice) Alloc(kind backend.MemoryKind, size uint64) (backend.Memory, error) {
	return attempt(d.injector, "Alloc", "memory", func() (backend.Memory, error) { return d.Device.Alloc(kind, size) })
}

func (d faultyDevice) Pin(host []byte) (backend.Memory, error) {
	return attempt(d.injector, "Pin", "memory", func() (backend.Memory, error) { return d.Device.Pin(host) })
}

func (d faultyDevice) Free(m backend.Memory) {
	d.Device.Free(m)
	d.add("memory", -1)
}

func (d faultyDevice) NewQueue() (backend.Queue, error) {
	q, err := attempt(d.injector, "NewQueue", "queue", d.Device.NewQueue)
	return &faultyQueue{Queue: q, injector: d.injector}, err
}

func (d faultyDevice) Err() error {
	if !d.fatal {
		return d.Device.Err() // it reports only a loss
	}
	return d.try("Err", d.Device.Err)
}

func (d faultyDevice) Close() error {
	if n := d.count("queue"); n > 0 {
		panic(fmt.Sprint("the device was closed before ", n, " of its queues"))
	}
	return d.Device.Close()
}

type faultyProgram struct {
	backend.Program
	*injector
}

func (p faultyProgram) Global(name string) (backend.Memory, error) {
	return attempt(p.injector, "Global", "", func() (backend.Memory, error) { return p.Program.Global(name) })
}

func (p faultyProgram) Unload() {
	p.Program.Unload()
	p.add("program", -1)
}

type faultyQueue struct {
	backend.Queue
	*injector

	ending  sync.Mutex
	stopped bool // the inner queue is closed
	failure error
}

// command does nothing on a queue that has failed, since the inner one takes no command once it is closed.
func (q *faultyQueue) command(call string, f func() error) error {
	q.ending.Lock()
	defer q.ending.Unlock()
	if q.stopped {
		return q.failure
	}
	return q.try(call, f)
}

func (q *faultyQueue) Launch(l *backend.Launch) error {
	return q.command("Launch", func() error { return q.Queue.Launch(l) })
}

func (q *faultyQueue) Copy(dst, src, size uint64) error {
	return q.command("Copy", func() error { return q.Queue.Copy(dst, src, size) })
}

func (q *faultyQueue) Fill(dst uint64, pattern []byte, count uint64) error {
	return q.command("Fill", func() error { return q.Queue.Fill(dst, pattern, count) })
}

func (q *faultyQueue) Marker(at position, timed bool) error {
	return q.command("Marker", func() error { return q.Queue.Marker(at, timed) })
}

func (q *faultyQueue) Wait(other backend.Queue, at position) error {
	return q.command("Wait", func() error { return q.Queue.Wait(other.(*faultyQueue).Queue, at) })
}

// Progress fails as it does after a fault: for good, and with the queue stopped.
func (q *faultyQueue) Progress() (position, error) {
	q.ending.Lock()
	defer q.ending.Unlock()
	if !q.stopped {
		if q.failure = q.fail("Progress"); q.failure != nil {
			q.stop()
		}
	}
	at, err := q.Queue.Progress()
	return at, cmp.Or(q.failure, err)
}

func (q *faultyQueue) stop() {
	if !q.stopped {
		q.stopped = true
		q.Queue.Close()
	}
}

func (q *faultyQueue) Close() {
	q.ending.Lock()
	defer q.ending.Unlock()
	q.stop()
	q.add("queue", -1)
}

type faultyRuntime struct {
	hsa.Runtime
	*injector

	mapped bool     // the host reaches device memory
	kinds  sync.Map // of allocations, by address
}

func (r *faultyRuntime) Agents() (agents []hsa.Agent) {
	for _, a := range r.Runtime.Agents() {
		agents = append(agents, faultyAgent{a, r})
	}
	return agents
}

func (r *faultyRuntime) NewSignal(value int64) (hsa.Signal, error) {
	return attempt(r.injector, "hsa.NewSignal", "hsa.signal", func() (hsa.Signal, error) {
		return r.Runtime.NewSignal(value)
	})
}

func (r *faultyRuntime) AllowAccess(addr uint64, agents ...hsa.Agent) error {
	return r.try("hsa.AllowAccess", func() error { return r.Runtime.AllowAccess(addr, agents[0].(faultyAgent).Agent) })
}

func (r *faultyRuntime) Free(addr uint64) error {
	kind, _ := r.kinds.LoadAndDelete(addr)
	r.add(kind.(string), -1)
	return r.Runtime.Free(addr)
}

func (r *faultyRuntime) Lock(addr, size uint64, agents ...hsa.Agent) (uint64, error) {
	return attempt(r.injector, "hsa.Lock", "hsa.memory", func() (uint64, error) {
		return r.Runtime.Lock(addr, size, agents[0].(faultyAgent).Agent)
	})
}

func (r *faultyRuntime) Unlock(addr uint64) error {
	r.add("hsa.memory", -1)
	return r.Runtime.Unlock(addr)
}

type faultyAgent struct {
	hsa.Agent
	r *faultyRuntime
}

func (a faultyAgent) Info() hsa.AgentInfo {
	info := a.Agent.Info()
	info.HostMemory = a.r.mapped
	return info
}

func (a faultyAgent) Pools() (pools []hsa.Pool) {
	for _, p := range a.Agent.Pools() {
		pools = append(pools, faultyPool{p, a.r})
	}
	return pools
}

func (a faultyAgent) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	q, err := attempt(a.r.injector, "hsa.NewQueue", "hsa.queue", func() (hsa.Queue, error) {
		return a.Agent.NewQueue(config)
	})
	return faultyRing{q, a.r.injector}, err
}

func (a faultyAgent) NewCopyQueue(onError func(error)) (hsa.CopyQueue, error) {
	m, err := attempt(a.r.injector, "hsa.NewCopyQueue", "hsa.copy queue", func() (hsa.CopyQueue, error) {
		return a.Agent.NewCopyQueue(onError)
	})
	return faultyCopyQueue{m, a.r.injector}, err
}

func (a faultyAgent) Load(code []byte) (hsa.Executable, error) {
	e, err := attempt(a.r.injector, "hsa.Load", "hsa.executable", func() (hsa.Executable, error) {
		return a.Agent.Load(code)
	})
	return faultyExecutable{e, a.r.injector}, err
}

type faultyPool struct {
	hsa.Pool
	r *faultyRuntime
}

func (p faultyPool) Allocate(size uint64) (uint64, error) {
	kind := "hsa.memory"
	if p.Info().Flags&hsa.Kernarg != 0 {
		kind = "hsa.kernarg"
	}
	addr, err := attempt(p.r.injector, "hsa.Allocate", kind, func() (uint64, error) { return p.Pool.Allocate(size) })
	p.r.kinds.Store(addr, kind)
	return addr, err
}

type faultyRing struct {
	hsa.Queue
	*injector
}

func (q faultyRing) Destroy() {
	q.Queue.Destroy()
	q.add("hsa.queue", -1)
}

type faultyCopyQueue struct {
	hsa.CopyQueue
	*injector
}

func (m faultyCopyQueue) Start(t hsa.Transfer) error {
	return m.try("hsa.Start", func() error { return m.CopyQueue.Start(t) })
}

func (m faultyCopyQueue) Destroy() {
	m.CopyQueue.Destroy()
	m.add("hsa.copy queue", -1)
}

type faultyExecutable struct {
	hsa.Executable
	*injector
}

func (e faultyExecutable) Symbol(name string) (hsa.Symbol, error) {
	return attempt(e.injector, "hsa.Symbol", "", func() (hsa.Symbol, error) { return e.Executable.Symbol(name) })
}

func (e faultyExecutable) Destroy() {
	e.Executable.Destroy()
	e.add("hsa.executable", -1)
}
