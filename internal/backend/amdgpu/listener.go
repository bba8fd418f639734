package amdgpu

import (
	"bytes"
	"context"
	"fmt"
	"math/bits"
	"sync"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/service/hostcall"
)

const (
	minPackets = 16

	// oversubscribedWaves is how many waves the software GPU may make resident beyond its compute units, when those that
	// run are all waiting.
	oversubscribedWaves = 8192
)

// residentWaves returns the most waves of a launch that can run at once.
func (k *kernel) residentWaves(l *backend.Launch) uint64 {
	info := &k.device.info
	limit := uint64(info.ComputeUnits * info.WavesPerUnit)
	if info.Engine != "" {
		limit += oversubscribedWaves
	}
	waves := uint64((int(l.GroupSize[0]*l.GroupSize[1]*l.GroupSize[2]) + k.waveSize - 1) / k.waveSize)
	for _, groups := range l.Groups {
		waves = min(waves*uint64(groups), limit)
	}
	return waves
}

// A listener serves a queue's hostcalls. Its goroutine sleeps until a wave rings the doorbell.
type listener struct {
	queue    *queue
	doorbell hsa.Signal
	stop     context.CancelFunc

	// There is a new buffer whenever a launch needs more packets than the last has. Earlier ones may still be in use.
	mu      sync.Mutex
	buffers []listenedBuffer
}

type listenedBuffer struct {
	*hostcall.Buffer
	memory backend.Memory
}

// hostcallBuffer returns the address of a buffer for some waves.
func (q *queue) hostcallBuffer(waves uint64) (uint64, error) {
	d := q.device
	if q.listener == nil {
		doorbell, err := d.runtime.NewSignal(0)
		if err != nil {
			return 0, Classify(err)
		}
		ctx, stop := context.WithCancel(hsa.Listening(context.Background()))
		l := &listener{queue: q, doorbell: doorbell, stop: stop}
		q.listener = l
		d.services.running.Go(func() { l.run(ctx) })
	}
	l := q.listener
	if all := l.all(); len(all) > 0 && all[len(all)-1].Packets() >= waves {
		return all[len(all)-1].memory.Addr, nil
	}
	packets := uint64(1) << bits.Len64(max(waves, minPackets)-1)
	memory, err := d.Alloc(backend.HostMemory, hostcall.BufferSize(packets))
	if err != nil {
		return 0, err
	}
	d.trust(memory.Addr)
	buffer := hostcall.NewBuffer(memory.Host, memory.Addr, packets, uint64(l.doorbell.Handle()))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.buffers = append(l.buffers, listenedBuffer{buffer, memory})
	return memory.Addr, nil
}

func (l *listener) all() []listenedBuffer {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buffers
}

func (l *listener) run(ctx context.Context) {
	if err := l.serve(ctx); ctx.Err() == nil {
		l.queue.onError(err)
	}
	<-ctx.Done() // until then, waves may use the buffers
	for _, b := range l.all() {
		l.queue.device.Free(b.memory)
	}
	l.doorbell.Destroy()
}

func (l *listener) serve(ctx context.Context) (err error) {
	server := hostcall.NewServer(l)
	for rung := int64(0); ; {
		if rung, err = l.doorbell.Sync(ctx, hsa.NotEqual, rung); err != nil {
			return err
		}
		for _, b := range l.all() {
			if err := server.Serve(b.Buffer); err != nil {
				return fmt.Errorf("hostcall: %w", err)
			}
		}
	}
}

// Print keeps the message of a failed assertion for the queue's error, since its wave is about to trap.
func (l *listener) Print(text []byte, isError bool) {
	const maxMessage = 1 << 10
	if isError && bytes.Contains(text, []byte("Device-side assertion")) {
		message := string(bytes.TrimRight(text[:min(len(text), maxMessage)], ".\n"))
		l.queue.assertion.CompareAndSwap(nil, &message)
	}
	l.queue.device.print(text, isError)
}

func (l *listener) Allocate(size uint64) uint64 {
	d := l.queue.device
	return d.services.blocks.Allocate(size, func(size uint64, slab bool) (uint64, func(), error) {
		memory, err := d.Alloc(backend.DeviceMemory, size)
		if err == nil && slab {
			d.trust(memory.Addr)
		}
		return memory.Addr, func() { d.Free(memory) }, err
	})
}

func (l *listener) Free(addr uint64) bool { return l.queue.device.services.blocks.Free(addr) }
