package cpu

import (
	"fmt"
	"unsafe"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/emu/target"
)

const (
	registerBytes = uint64(unsafe.Sizeof(wave.Registers{}))
	groupBytes    = uint64(wave.SharedOffset) // without its shared memory
	entryBytes    = 256                       // for a program in a map, and what goes with it
)

// reservation is the memory that a worker has taken from the GPU's quotas. It is kept from program to program.
type reservation struct {
	scratch []byte

	state         uint64                            // bytes taken from stateQuota, for what follows
	frames        [target.GroupCapacity / 32]uint64 // by wave, so the first is the largest
	registerFiles int                               // of the first waves
	programBytes  uint64                            // what it keeps for the programs that it knows
	counted       bool                              // state covers those
}

// urgency says whether a dispatch fails if a worker gets no memory.
type urgency bool

const needed, optional urgency = true, false

// take takes from a quota. What is optional gets only a share of it, and idle workers give way to what is needed.
func (g *GPU) take(q *mem.Quota, n uint64, u urgency, share uint64) bool {
	if u == optional {
		return q.TakeWithin(n, q.Size()/share)
	}
	if q.Take(n) {
		return true
	}
	g.Trim()
	return q.Take(n)
}

func (r *run) privateSize() uint64 { return (uint64(r.PrivateSegmentSize) + 3) &^ 3 }

func (r *run) scratchPerWave() uint64 { return r.privateSize() * uint64(r.entry.Lanes) }

// takeScratch gives the worker scratch memory for a group of a dispatch.
func (w *worker) takeScratch(r *run, u urgency) (err error) {
	g, size := w.gpu, r.scratchPerWave()*uint64(r.waves)
	if size <= uint64(len(w.scratch)) {
		return nil
	}
	w.releaseScratch()
	if g.take(g.scratchQuota, size, u, optionalScratchShare) {
		if g.take(g.deviceQuota, size, u, 1) {
			if w.scratch, err = mem.Map(size); err == nil {
				return nil
			}
			g.deviceQuota.Give(size)
		}
		g.scratchQuota.Give(size)
	}
	if err != nil {
		return fmt.Errorf("%w for scratch: %w", device.ErrOutOfMemory, err)
	}
	return fmt.Errorf("%w: a group needs %d bytes of scratch, and the device has %d of %d free",
		device.ErrOutOfMemory, size, g.deviceQuota.Free(), g.deviceQuota.Size())
}

func (w *worker) releaseScratch() {
	if w.scratch == nil {
		return
	}
	_ = mem.Unmap(w.scratch) // It fails only for what was never mapped.
	w.gpu.deviceQuota.Give(uint64(len(w.scratch)))
	w.gpu.scratchQuota.Give(uint64(len(w.scratch)))
	w.scratch = nil
}

// reserveFor takes the memory that the waves need for a program, before any enters it.
func (w *worker) reserveFor(p *compiled) error {
	if last := w.run.largest.Load(); last == nil || p.waveBytes() > last.waveBytes() {
		w.run.largest.CompareAndSwap(last, p)
	}
	if waves := w.run.waves; w.counted && w.frames[waves-1] >= uint64(p.footprint.Wave) &&
		(w.registerFiles >= waves || !p.UsesRegisters) {
		return nil
	}
	return w.takeState(w.run.waves, p, needed)
}

func (p *compiled) waveBytes() uint64 {
	if p.UsesRegisters {
		return uint64(p.footprint.Wave) + registerBytes
	}
	return uint64(p.footprint.Wave)
}

// takeState grows the reservation until it covers that many waves inside a program.
func (w *worker) takeState(waves int, p *compiled, u urgency) error {
	g, next := w.gpu, w.reservation
	if p.UsesRegisters {
		next.registerFiles = max(next.registerFiles, waves)
	}
	size := groupBytes + uint64(len(w.group.Shared)) + next.programBytes + uint64(next.registerFiles)*registerBytes
	for i := range next.frames {
		if i < waves {
			next.frames[i] = max(next.frames[i], uint64(p.footprint.Wave))
		}
		size += next.frames[i]
	}
	if next.state = max(w.state, size); size > w.state && !g.take(g.stateQuota, size-w.state, u, optionalStateShare) {
		return fmt.Errorf("%w: the registers of all running waves may take %d bytes, and a group needs %d",
			device.ErrOutOfMemory, g.stateQuota.Size(), size)
	}
	next.counted = true
	w.reservation = next
	return nil
}

// isOversized reports whether idle workers like this one would leave busy ones less than half of their share.
func (w *worker) isOversized() bool {
	g := w.gpu
	idle := 2 * uint64(g.properties.ComputeUnits)
	return uint64(len(w.scratch)) > g.scratchQuota.Size()/optionalScratchShare/idle ||
		w.state > g.stateQuota.Size()/optionalStateShare/idle
}

// release ends the worker's life.
func (w *worker) release() {
	w.releaseScratch()
	w.gpu.stateQuota.Give(w.state)
	w.state = 0
}
