//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/doorbell/doorbell"
)

// doorbellSide does each kind of work as peer.cu does. It keeps its first error.
type doorbellSide struct {
	ctx                 context.Context
	device              *doorbell.Device
	queue               *doorbell.Queue
	kernels             map[string]*doorbell.Kernel
	sum, memory, pinned *doorbell.Buffer[uint64]
	slice               []uint64

	last outcome
	err  error
}

var single, wide = doorbell.Cover(1, 1), doorbell.Cover(1024*256, 256)

func openDoorbell(ctx context.Context, batching bool) (*doorbellSide, error) {
	d, err := doorbell.Open("cuda", doorbell.WithBatching(batching))
	if err != nil {
		return nil, err
	}
	s := &doorbellSide{ctx: ctx, device: d, kernels: map[string]*doorbell.Kernel{}, slice: make([]uint64, huge)}
	p, err := d.Load(ctx, kernelsImage)
	s.keepErr(err)
	for _, name := range p.Kernels() {
		s.kernels[name], err = p.Kernel(name)
		s.keepErr(err)
	}
	s.queue, err = d.NewQueue()
	s.keepErr(err)
	s.sum, err = doorbell.Alloc[uint64](d, 1)
	s.keepErr(err)
	s.memory, err = doorbell.Alloc[uint64](d, huge)
	s.keepErr(err)
	s.pinned, err = doorbell.AllocHost[uint64](d, large)
	if s.keepErr(err); s.err != nil {
		return nil, errors.Join(s.err, d.Close())
	}
	return s, nil
}

func (s *doorbellSide) keepErr(err error) { s.err = cmp.Or(s.err, err) }
func (s *doorbellSide) sync()             { s.keepErr(s.queue.Sync(s.ctx)) }

func (s *doorbellSide) do(w *work, seed uint64) (outcome, error) {
	s.keepErr(s.sum.Fill(s.ctx, s.queue, seed))
	result := w.doorbell(s, w, seed)
	s.last.result = result
	return s.last, s.err
}

func cpuTime() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &t) // every Linux has it
	return time.Duration(t.Nano())
}

func (s *doorbellSide) timed(times uint32, f func()) {
	s.sync()
	used, start := cpuTime(), time.Now()
	for range times {
		f()
	}
	s.sync()
	s.last = outcome{elapsed: time.Since(start), cpu: cpuTime() - used}
}

func (s *doorbellSide) readSum() uint64 {
	result := []uint64{0}
	s.keepErr(s.sum.Read(s.ctx, s.queue, result))
	return result[0]
}

func (s *doorbellSide) burst(w *work, _ uint64) uint64 {
	s.timed(1, func() { s.launchSmall(w.count) })
	return s.readSum()
}

func (s *doorbellSide) launchSmall(count uint32) {
	step, mix, fold := s.kernels["step"], s.kernels["mix"], s.kernels["fold"]
	for l := range smallLaunches(count) {
		g := doorbell.Grid{Groups: doorbell.Dim{X: int(l.groups)}, GroupSize: doorbell.Dim{X: int(l.size)}}
		switch l.kernel {
		case 0:
			s.keepErr(s.queue.Launch(s.ctx, step, g, s.sum, l.x))
		case 1:
			s.keepErr(s.queue.Launch(s.ctx, mix, g, s.sum, l.x, l.i))
		default:
			s.keepErr(s.queue.Launch(s.ctx, fold, g, l.x, s.sum, uint64(l.i)<<20))
		}
	}
}

func (s *doorbellSide) roundTrip(w *work, _ uint64) uint64 {
	return s.launchAndSync(w, "step", uint32(7))
}
func (s *doorbellSide) long(w *work, _ uint64) uint64 { return s.launchAndSync(w, "linger", w.words) }

func (s *doorbellSide) launchAndSync(w *work, name string, arg any) uint64 {
	kernel := s.kernels[name]
	s.timed(w.count, func() {
		s.keepErr(s.queue.Launch(s.ctx, kernel, single, s.sum, arg))
		s.sync()
	})
	return s.readSum()
}

func generate(host []uint64, seed uint64) {
	for i := range host {
		host[i] = word(uint64(i), seed)
	}
}

func digest(host []uint64, sum uint64) uint64 {
	for i, w := range host {
		sum += w * (2*uint64(i) + 1)
	}
	return sum
}

func (s *doorbellSide) upload(w *work, host []uint64, seed uint64, move func() error) uint64 {
	generate(host[:w.words], seed)
	s.timed(w.count, func() { s.keepErr(move()); s.sync() })
	s.keepErr(s.queue.Launch(s.ctx, s.kernels["digest"], wide, s.sum, s.memory, w.words))
	return s.readSum()
}

func (s *doorbellSide) download(w *work, host []uint64, seed uint64, move func() error) uint64 {
	s.keepErr(s.queue.Launch(s.ctx, s.kernels["generate"], wide, s.memory, w.words, seed))
	s.timed(w.count, func() { s.keepErr(move()); s.sync() })
	return digest(host[:w.words], seed)
}

func (s *doorbellSide) pinnedUp(w *work, seed uint64) uint64 {
	return s.upload(w, s.pinned.Host(), seed, func() error { return s.memory.CopyFrom(s.ctx, s.queue, s.pinned) })
}

func (s *doorbellSide) pinnedDown(w *work, seed uint64) uint64 {
	part := s.memory.Slice(0, int(w.words))
	return s.download(w, s.pinned.Host(), seed, func() error { return s.pinned.CopyFrom(s.ctx, s.queue, part) })
}

func (s *doorbellSide) sliceUp(w *work, seed uint64) uint64 {
	return s.upload(w, s.slice, seed, func() error { return s.memory.Write(s.ctx, s.queue, s.slice[:w.words]) })
}

func (s *doorbellSide) sliceDown(w *work, seed uint64) uint64 {
	return s.download(w, s.slice, seed, func() error { return s.memory.Read(s.ctx, s.queue, s.slice[:w.words]) })
}

func (s *doorbellSide) exchange(w *work, seed uint64) uint64 {
	host, increment := s.slice[:w.words], s.kernels["increment"]
	generate(host, seed)
	s.timed(w.count, func() {
		s.keepErr(s.memory.Write(s.ctx, s.queue, host))
		s.keepErr(s.queue.Launch(s.ctx, increment, doorbell.Cover(len(host), len(host)), s.memory))
		s.keepErr(s.memory.Read(s.ctx, s.queue, host))
	})
	return digest(host, seed)
}

func (s *doorbellSide) query(w *work, _ uint64) (count uint64) {
	s.keepErr(s.queue.Launch(s.ctx, s.kernels["step"], single, s.sum, uint32(7)))
	e, err := s.queue.Record()
	s.keepErr(err)
	s.timed(1, func() {
		var n uint64
		for range w.count {
			if done, err := e.Query(); done && err == nil {
				n++
			}
		}
		count = n
	})
	return count
}
