package core

import (
	"errors"
	"fmt"
	"math/bits"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/backend/amdgpu"
	"github.com/doorbell/doorbell/internal/check"
	"github.com/doorbell/doorbell/internal/emu/cpu/cpudev"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/mem"
	emutarget "github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/hsa/soft"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// A pcieBus puts the software GPU behind a bus that drops the atomics on the host's memory which it does not carry.
type pcieBus struct {
	runtime *soft.Runtime
	decoder isa.Decoder
	carries *regexp.Regexp // mnemonics

	dropped, deviceCAS atomic.Int64
}

var (
	pcieAtomics = regexp.MustCompile(`_atomic_(add|swap|cmpswap)(_x2|_[ub]32|_[ub]64)?$`)
	noAtomics   = regexp.MustCompile(`^$`)
)

// pcieTargets are the Radeon 6000, the Radeon 7000 and the MI200.
var pcieTargets = []string{"gfx1030", "gfx1100", "gfx90a"}

func openBehindPCIe(t *testing.T, target string, carries *regexp.Regexp) (*Device, *pcieBus) {
	t.Helper()
	bus := &pcieBus{decoder: emutarget.Lookup(target).Decoder(32), carries: carries}
	config := soft.Config{Config: device.Config{Target: target, WatchGlobal: ir.Watched}}
	bus.runtime = must.Get(soft.New(cpudev.Opener(bus.watch), config))
	d := newDevice(must.Get(amdgpu.Open(bus.runtime, 0)), "pcie", "0", Options{})
	t.Cleanup(func() { d.Close() })
	return d, bus
}

func (b *pcieBus) watch(_ *device.Dispatch, g *wave.Group) wave.Watcher {
	return busWatcher{wave.NopWatcher{Group: g}, b}
}

type busWatcher struct {
	wave.NopWatcher
	bus *pcieBus
}

func (w busWatcher) Perform(r *wave.Request) error {
	if r.Op != ir.Atomic || r.Access.Watch == ir.Unwatched {
		return w.PerformUnwatched(r)
	}
	var in isa.Inst
	if err := w.bus.decoder.Decode(&in, mem.Bytes(r.Access.PC, 8)); err != nil {
		return err
	}
	all := r.Mask
	defer func() { r.Mask = all }()
	for lanes := all; lanes != 0; lanes &= lanes - 1 {
		lane := bits.TrailingZeros64(lanes)
		region, _ := w.bus.runtime.Region(r.Addresses[lane])
		switch onHost := strings.Contains(region.Label, "host"); {
		case onHost && !w.bus.carries.MatchString(in.Op.String()):
			w.bus.dropped.Add(1)
			r.Mask &^= 1 << lane
			clear(r.Data[lane*r.Pitch:][:r.Access.Size])
		case !onHost && r.Access.Atomic == ir.AtomicCompareSwap:
			w.bus.deviceCAS.Add(1)
		}
	}
	return w.PerformUnwatched(r)
}

func loadAtomics(t *testing.T, d *Device) (*Program, *Queue) {
	t.Helper()
	return must.Get(d.Load(t.Context(), must.Get(os.ReadFile("../test/gentest/testdata/atomics.bundle")))), newQueue(d)
}

// atomicCase is the twin of Case.
type atomicCase struct {
	_      uint64
	result int64
	name   [48]byte
}

const atomicThreads, atomicCases = 96, 95

type integer interface {
	int32 | uint32 | int64 | uint64 | uint8
}

// fold returns what the updates of all threads leave in a word.
func fold[T integer](op string) int64 {
	word := T(77)
	for thread := range atomicThreads {
		v := T(thread*74 - 3001)
		word = map[string]T{
			"add": word + v, "sub": word - v, "min": min(word, v), "max": max(word, v), "none": word,
			"and": word & v, "or": word | v, "xor": word ^ v, "inc": (word + 1) % 101, "dec": (word + 100) % 101,
		}[op]
	}
	return int64(word)
}

// The floats stay whole and small, so they act as integers.
var folds = map[string]func(op string) int64{
	"int": fold[int32], "unsigned": fold[uint32], "long": fold[int64], "uint64_t": fold[uint64], "uint8_t": fold[uint8],
	"float": fold[int64], "double": fold[int64],
}

func checkAtomics(t *testing.T, d *Device) {
	t.Helper()
	program, q := loadAtomics(t, d)
	defer q.Close()
	for kind, memory := range map[string]backend.MemoryKind{
		"device": backend.DeviceMemory, "pinned": backend.HostMemory, "managed": backend.ManagedMemory,
	} {
		buffer, cases := must.Get(Alloc[atomicCase](d, memory, atomicCases)), make([]atomicCase, atomicCases)
		must.OK(t, errors.Join(
			Write(t.Context(), q, buffer, cases),
			q.Launch(t.Context(), must.Get(program.Kernel("update")), groups(1, atomicThreads), nil, buffer),
			Read(t.Context(), q, buffer, cases), buffer.Close(),
		))
		for _, c := range cases {
			name := strings.Fields(strings.TrimRight(string(c.name[:]), "\x00"))
			if want := folds[name[0]](name[1]); c.result != want {
				t.Errorf("%v on %s memory: got %v, want %v", name, kind, c.result, want)
			}
		}
	}
}

func TestAtomicsCrossPCIe(t *testing.T) {
	for _, target := range pcieTargets {
		t.Run(target, func(t *testing.T) {
			d, bus := openBehindPCIe(t, target, pcieAtomics)
			if checkAtomics(t, d); bus.dropped.Load() > 0 {
				t.Errorf("the bus dropped %d updates", bus.dropped.Load())
			}
		})
	}
}

func TestAtomicsOnEveryDevice(t *testing.T) {
	var names []string
	for _, target := range emutarget.Representatives() {
		names = append(names, "soft:"+target)
	}
	for _, info := range must.Get(Devices()) {
		if info.Hardware {
			names = append(names, info.Name)
		}
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			d := must.Get(Open(name, Options{Check: check.Options{Kinds: "all"}}))
			defer d.Close()
			d.log.Held = true
			if checkAtomics(t, d); len(d.log.Findings()) > 0 {
				t.Errorf("false reports: %v", d.log.Findings())
			}
		})
	}
}

func TestAtomicsOnDeviceMemoryNeedNoLoop(t *testing.T) {
	for _, target := range pcieTargets {
		t.Run(target, func(t *testing.T) {
			d, bus := openBehindPCIe(t, target, pcieAtomics)
			program, q := loadAtomics(t, d)
			ctx, mixed := t.Context(), must.Get(program.Kernel("mixed"))
			onCard, onHost, words := alloc[uint32](d, 2), must.Get(Alloc[uint32](d, backend.HostMemory, 1)), alloc[uint64](d, 2)
			others := make([]*Buffer, 100)
			for i := range others {
				others[i] = alloc[uint32](d, 1)
			}
			got := []uint32{0, 0}
			// The kernel finds a buffer among few and among many. With too many to list, the last gets a loop.
			for i, uses := range []Uses{{onHost, onCard}, {others[:28], onCard}, {onHost, others, onCard}} {
				must.OK(t, errors.Join(
					Fill(ctx, q, onCard, uint32(0)), Fill(ctx, q, onHost, uint32(0)),
					Write(ctx, q, words, []uint64{onCard.Addr(), onHost.Addr()}),
					q.Launch(ctx, mixed, groups(4, 64), uses, words), Read(ctx, q, onCard, got),
				))
				if loops := bus.deviceCAS.Load(); got[0] != 128 || Host[uint32](onHost)[0] != 128 || (loops > 0) != (i == 2) {
					t.Errorf("launch %d counted %v and %v, with %d swaps on the card", i, got, Host[uint32](onHost), loops)
				}
			}
		})
	}
}

func TestPrintfAndAssertNeedNoPCIeAtomics(t *testing.T) {
	for _, target := range pcieTargets {
		t.Run(target, func(t *testing.T) {
			stdout, stderr := testenv.Capture(t, &os.Stdout), testenv.Capture(t, &os.Stderr)
			d, bus := openBehindPCIe(t, target, noAtomics)
			defer d.Close()
			program, q := loadAtomics(t, d)
			say := must.Get(program.Kernel("say"))
			err := errors.Join(q.Launch(t.Context(), say, groups(1, 32), nil, int32(5)), q.Sync(t.Context()))
			text := stdout() + stderr()
			for thread := range 32 {
				if line := fmt.Sprintf("thread %d\n", thread); strings.Count(text, line) != 1 {
					t.Errorf("the output does not have %q once", line)
				}
			}
			if !errors.Is(err, backend.ErrFault) || bus.dropped.Load() > 0 || !strings.Contains(text, "[5,0,0] Assertion") {
				t.Errorf("got %v, %d dropped updates and the output %q", err, bus.dropped.Load(), text)
			}
		})
	}
}

// Within a listed range a kernel uses atomics that PCIe does not carry, and a signal is in the host's memory.
func TestSignalIsNotListedAsDeviceMemory(t *testing.T) {
	b := newFixture(t)
	s := must.Get(b.dev.NewSignal(0))
	for _, arg := range []any{s, s.Buffer()} {
		var launch batch
		must.OK(t, launch.launch(b.dev, must.Get(b.program.Kernel("gate")), oneItem, nil, []any{arg}))
		if len(launch.ranges) > 0 || Host[int64](s.Buffer()) != nil {
			t.Errorf("a %T gives the ranges %x, and the host %v", arg, launch.ranges, Host[int64](s.Buffer()))
		}
	}
}
