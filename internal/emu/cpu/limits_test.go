package cpu

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/compile"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
)

// testGPU is a gfx1030 with one buffer, whose address a kernel finds in s[0:1]. Its group's number is in s2.
type testGPU struct {
	testing.TB
	*GPU
	table  mem.Table
	buffer []byte
}

func newTestGPU(tb testing.TB, config Config) *testGPU {
	tb.Helper()
	b := &testGPU{TB: tb}
	config.Memory = &b.table
	b.GPU = must.Get(New(config))
	b.buffer = b.allocate(4 << 10)
	tb.Cleanup(b.Close)
	return b
}

func (b *testGPU) allocate(size int) []byte {
	memory := must.Get(mem.Map(uint64(size)))
	b.Cleanup(func() { _ = mem.Unmap(memory) })
	b.table.Add(mem.Region{Base: mem.AddressOf(memory), Size: uint64(size)})
	return memory
}

// load returns a dispatch of one wave of a kernel, which ends where its code does.
func (b *testGPU) load(write func(a *assembler)) (*device.Dispatch, *Code) {
	b.Helper()
	a := newAssembler(isa.GFX1030, 32)
	write(a)
	a.sopp(isa.SEndpgm, 0)
	loaded := b.allocate(image.DescriptorSize + len(a.code))
	copy(loaded, descriptorFor(32, 256))
	copy(loaded[image.DescriptorSize:], a.code)
	return &device.Dispatch{
		Descriptor: mem.AddressOf(loaded), Kernarg: mem.AddressOf(b.buffer),
		GridSize: [3]uint32{32, 1, 1}, GroupSize: [3]uint16{32, 1, 1},
	}, b.LoadCode(mem.AddressOf(loaded), uint64(len(loaded)))
}

// loadModule places a code object at a new address.
func (b *testGPU) loadModule(m *image.Module) (base uint64, text *Code) {
	memory := b.allocate(int(m.LoadSize))
	base = mem.AddressOf(memory)
	must.OK(b, m.Load(memory, base, nil))
	s := m.Segments[slices.IndexFunc(m.Segments, func(s image.Segment) bool { return s.Executable })]
	return base, b.LoadCode(base+s.Addr, s.Size)
}

// entry returns the key under which the start of a loaded kernel is compiled.
func (b *testGPU) entry(descriptor uint64) compile.Entry {
	r := run{Dispatch: &device.Dispatch{Descriptor: descriptor}, gpu: b.GPU}
	must.OK(b, r.readDescriptor())
	return r.entry
}

func (b *testGPU) mustRun(d *device.Dispatch) {
	b.Helper()
	must.OK(b, b.Run(b.Context(), d))
}

func (b *testGPU) mustLack(d *device.Dispatch, what string) {
	b.Helper()
	must.Fail(b, b.Run(b.Context(), d), device.ErrOutOfMemory, what)
}

func (b *testGPU) word(i int) uint32 { return binary.LittleEndian.Uint32(b.buffer[4*i:]) }

// storeWord writes a vector register to a word of the buffer, through v255.
func (a *assembler) storeWord(i, data uint64) {
	a.vop1(isa.VMovB32, 255, inlineZero)
	a.global(isa.GlobalStoreDword, data, 0, 255, 4*i)
}

// jumpOn goes to the next instruction in a way that the compiler cannot follow, through s[4:5].
func (a *assembler) jumpOn() {
	a.sop2(isa.SLshrB32, 6, 2, inlineZero+31)
	a.sop1(isa.SGetpcB64, 4, 0)
	a.sop2(isa.SAddU32, 4, 4, inlineZero+12)
	a.sop2(isa.SAddU32, 4, 4, 6)
	a.sop1(isa.SSetpcB64, 0, 4)
}

// spyEngine calls its functions before an engine compiles, and around each time slice.
type spyEngine struct {
	wave.Engine
	compiling func(f *ir.Func)
	running   func() (done func())
}

func (e spyEngine) Compile(f *ir.Func, listing io.Writer) (wave.Program, error) {
	if e.compiling != nil {
		e.compiling(f)
	}
	return e.Engine.Compile(f, listing)
}

func (e spyEngine) NewExecutor(g *wave.Group) wave.Executor {
	if e.running == nil {
		return e.Engine.NewExecutor(g)
	}
	return spyExecutor{e.Engine.NewExecutor(g), e.running}
}

type spyExecutor struct {
	wave.Executor
	running func() (done func())
}

func (e spyExecutor) Run() (wave.Stop, error) {
	defer e.running()()
	return e.Executor.Run()
}

func onEngines(t *testing.T, test func(b *testGPU)) {
	t.Helper()
	for _, engine := range Engines() {
		t.Run(engine, func(t *testing.T) { test(newTestGPU(t, Config{Engine: engine})) })
	}
}

// hardCode is code of about n instructions that takes some stage of the compiler more than linear effort. Each leaves
// by a computed jump, which keeps all its registers alive.
var hardCode = map[string]func(a *assembler, n int){
	"doubled address": func(a *assembler, n int) {
		a.global(isa.GlobalLoadDword, 1, 0, 0, 0)
		for range n {
			a.vop2(isa.VAddNcU32, 1, vgpr+1, 1)
		}
		a.emit(isa.DsReadB32, isa.DS, 1<<32|2<<56)
	},
	"indexed moves": func(a *assembler, n int) {
		a.sop1(isa.SMovB32, 124, 2)
		for i := range uint64(n / 2) {
			a.sop2(isa.SAddU32, 124, 124, 2)
			a.vop1(isa.VMovreldB32, 1, vgpr+i%200)
		}
	},
	"indexing loops": func(a *assembler, n int) {
		for range n / 2 {
			a.vop1(isa.VMovreldB32, 1, vgpr)
			a.sopp(isa.SCbranchExecz, -2)
		}
	},
	"many merges": func(a *assembler, n int) {
		for i := range uint64(n / 3) {
			a.emit(isa.SCmpEqU32, isa.SOPC, 2|literal<<8|i<<32)
			a.sopp(isa.SCbranchScc1, 1)
			a.vop2(isa.VAddNcU32, i%256, vgpr+(i+1)%256, 0)
		}
	},
	"nested loops": func(a *assembler, n int) {
		for i := range uint64(n / 2) {
			a.vop2(isa.VAddNcU32, i%256, vgpr+(i+1)%256, 0)
		}
		a.emit(isa.SCmpEqU32, isa.SOPC, 2|minusOne<<8)
		for i := range n / 2 {
			a.branch(isa.SCbranchScc1, 4*(n/2-1-i))
		}
	},
	"one target": func(a *assembler, n int) {
		for i := range n / 3 {
			a.vop2(isa.VAddNcU32, uint64(i%256), vgpr+uint64(i+1)%256, 0)
			a.emit(isa.SCmpEqU32, isa.SOPC, 2|(inlineZero+1+uint64(i%63))<<8)
			a.branch(isa.SCbranchScc1, n/3*12)
		}
	},
	"lane spills": func(a *assembler, n int) {
		for i := range uint64(n / 2) {
			a.vop3(isa.VWritelaneB32, 1, 2, inlineZero+i%31, 0)
			a.vop3(isa.VReadlaneB32, 8+i%64, vgpr+1, inlineZero+31, 0)
		}
	},
	"masks": func(a *assembler, n int) {
		for i := range uint64(n / 4) {
			a.emit(isa.VCmpxNeU32, isa.VOPC, vgpr+i%8)
			a.vop2(isa.VAddNcU32, 1+i%7, vgpr+i%8, 0)
			a.sop2(isa.SOrB32, execLo, execLo, 8+i%8)
			a.sop1(isa.SMovB32, 8+(i+3)%8, execLo)
		}
	},
	"formatted loads": func(a *assembler, n int) {
		a.emit(isa.SLoadDwordx4, isa.SMEM, 8<<6|a.scalarAddress(0, 0))
		for i := range uint64(n) {
			a.emit(isa.BufferLoadFormatXyzw, isa.MUBUF, 3<<12|i%200<<32|(i+2)%200<<40|2<<48|inlineZero<<56)
		}
	},
}

func (b *testGPU) loadHard(name string, n int) (*device.Dispatch, *Code) {
	d, code := b.load(func(a *assembler) {
		hardCode[name](a, n)
		a.jumpOn()
		a.sop1(isa.SMovB32, execLo, inlineZero+1)
		a.vop1(isa.VMovB32, 0, inlineZero+42)
		a.storeWord(500, 0)
	})
	d.GroupSegmentSize = 4
	return d, code
}

func TestHardCodeIsCutIntoShorterRegions(t *testing.T) {
	for _, name := range []string{"many merges", "one target"} {
		onEngines(t, func(b *testGPU) {
			b.maxEffort = 4 << 20
			regions := 0
			b.engine = spyEngine{Engine: b.engine, compiling: func(*ir.Func) { regions++ }}
			d, _ := b.loadHard(name, 600)
			if b.mustRun(d); regions <= 2 || b.word(500) != 42 {
				b.Errorf("%s: %d regions left %d", name, regions, b.word(500))
			}
		})
	}
}

// Taken apart term by term, this address would have 2^60.
func TestAddressThatIsDoubledManyTimes(t *testing.T) {
	onEngines(t, func(b *testGPU) {
		d, _ := b.loadHard("doubled address", 60)
		if b.mustRun(d); b.word(500) != 42 {
			b.Errorf("it left %d", b.word(500))
		}
	})
}

// BenchmarkHardCode compiles the first region of each, with all the attempts that takes.
func BenchmarkHardCode(b *testing.B) {
	for name := range hardCode {
		for _, engine := range Engines() {
			b.Run(name+"/"+engine, func(b *testing.B) {
				g := newTestGPU(b, Config{Engine: engine})
				b.ReportAllocs()
				for b.Loop() {
					d, code := g.loadHard(name, lift.MaxInstructions-10)
					must.Get(code.program(b.Context(), g.entry(d.Descriptor), name))
					b.ReportMetric(float64(code.compiler.Cuts()), "cuts")
					code.Unload()
				}
			})
		}
	}
}

func TestCompilingCanBeCancelled(t *testing.T) {
	onEngines(t, func(b *testGPU) {
		ctx, cancel := context.WithCancel(b.Context())
		b.engine = spyEngine{Engine: b.engine, compiling: func(*ir.Func) { cancel() }}
		d, _ := b.loadHard("many merges", 2000)
		if err := b.Run(ctx, d); !errors.Is(err, context.Canceled) || b.codeQuota.Free() != b.codeQuota.Size() {
			b.Errorf("got %v, with %d bytes compiled", err, b.codeQuota.Size()-b.codeQuota.Free())
		}
		b.mustRun(d)
	})
}

func TestCompiledCodeIsBounded(t *testing.T) {
	onEngines(t, func(b *testGPU) {
		b.codeQuota = mem.NewQuota(64 << 10)
		d, code := b.load(func(a *assembler) {
			for range 100 {
				a.jumpOn()
			}
		})
		b.mustLack(d, "compiled code")
		code.Unload()
		d, _ = b.load((*assembler).jumpOn)
		b.mustRun(d)
	})
}

func TestRegistersOfWavesAreBounded(t *testing.T) {
	onEngines(t, func(b *testGPU) {
		b.stateQuota = mem.NewQuota(16 * registerBytes)
		d, _ := b.load((*assembler).jumpOn)
		b.mustRun(d)
		d.GridSize[0], d.GroupSize[0] = 1024, 1024
		b.mustLack(d, "registers")
		if b.Trim(); b.stateQuota.Free() != b.stateQuota.Size() {
			b.Errorf("%d bytes are still taken", b.stateQuota.Size()-b.stateQuota.Free())
		}
	})
}

func TestScratchComesOutOfTheDevicesMemory(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	const size, perGroup = 1 << 20, 128 << 10
	quota := mem.NewQuota(size)
	b := newTestGPU(t, Config{Quota: quota})
	var tooMuch atomic.Bool
	b.engine = spyEngine{Engine: b.engine, running: func() func() {
		tooMuch.CompareAndSwap(false, size-quota.Free() > size/optionalScratchShare)
		return func() {}
	}}
	d, _ := b.load(func(*assembler) {})
	d.PrivateSegmentSize, d.GridSize[0] = perGroup/32, 32*parallelWaves
	if b.mustRun(d); tooMuch.Load() {
		t.Error("workers that the dispatch could do without took more than their share")
	}
	d.PrivateSegmentSize = size / 32
	b.mustRun(d)
	d.PrivateSegmentSize++
	b.mustLack(d, fmt.Sprint(size+4*32, " bytes of scratch"))
	if b.Trim(); quota.Free() != size {
		t.Errorf("%d bytes are still taken", size-quota.Free())
	}
}

func TestWorkersAreCappedOverAllDispatches(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8))
	const workers, dispatches, timeSlices = 2, 6, 200
	b := newTestGPU(t, Config{Workers: workers})
	ctx, cancel := context.WithCancel(t.Context())
	var running, begun atomic.Int32
	b.engine = spyEngine{Engine: b.engine, running: func() func() {
		if n := running.Add(1); n > workers {
			t.Errorf("%d workers run at once", n)
		}
		if runtime.Gosched(); begun.Add(1) == timeSlices {
			cancel()
		}
		return func() { running.Add(-1) }
	}}
	d, _ := b.load(func(a *assembler) { a.branch(isa.SBranch, 0) })
	d.GridSize[0] *= 4
	var all sync.WaitGroup
	for range dispatches {
		all.Go(func() {
			if err := b.Run(ctx, d); !errors.Is(err, context.Canceled) {
				t.Errorf("an endless kernel ended with %v", err)
			}
		})
	}
	all.Wait()
}

func TestPanicOfAnEngineFailsOnlyItsDispatch(t *testing.T) {
	b := newTestGPU(t, Config{Workers: 1})
	var once sync.Once
	b.engine = spyEngine{Engine: b.engine, running: func() func() {
		once.Do(func() { panic("a mistake") })
		return func() {}
	}}
	d, code := b.load(func(*assembler) {})
	if err := b.Run(t.Context(), d); err == nil || !strings.Contains(err.Error(), "a mistake") {
		t.Errorf("got %v", err)
	}
	b.mustRun(d)
	code.Unload()
}

func TestDispatchesPastTheLimitsAreRefused(t *testing.T) {
	b := newTestGPU(t, Config{})
	for want, change := range map[string]func(d *device.Dispatch){
		"must have 1 to 1024":  func(d *device.Dispatch) { d.GroupSize = [3]uint16{1 << 15, 1 << 15, 4} },
		"the limit is 65536":   func(d *device.Dispatch) { d.GroupSegmentSize = 64<<10 + 1 },
		"the limit is 262144":  func(d *device.Dispatch) { d.PrivateSegmentSize = 1<<32 - 1 },
		"too many groups":      func(d *device.Dispatch) { d.GridSize = [3]uint32{1<<32 - 1, 1<<32 - 1, 1<<32 - 1} },
		"no kernel descriptor": func(d *device.Dispatch) { d.Descriptor += 8 },
	} {
		d, _ := b.load(func(*assembler) {})
		change(d)
		if err := b.Run(t.Context(), d); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// A register that is set on only some paths once read whatever its slot last held, in the interpreter all 64 bits.
func TestUndefinedRegisterIsNoWayOutOfScratch(t *testing.T) {
	onEngines(t, func(b *testGPU) {
		d, _ := b.load(func(*assembler) {})
		b.mustRun(d)
		w := b.idle[0].waves[0]
		for i := range w.Reserve(64 << 10) {
			w.Storage[i] = ^uint64(3)
		}
		d, _ = b.load(func(a *assembler) {
			a.emit(isa.SCmpEqU32, isa.SOPC, 2|inlineZero<<8)
			a.sopp(isa.SCbranchScc1, 2)
			a.global(isa.GlobalLoadDword, 1, 0, 0, 0)
			a.emit(isa.ScratchLoadDword, isa.Scratch, 1<<32|a.null()<<48)
		})
		d.PrivateSegmentSize = 64
		if err := b.Run(b.Context(), d); err != nil && !strings.Contains(err.Error(), "scratch offset") {
			b.Error(err)
		}
	})
}

func TestAtomicOnTheLastWordSeesNothingPastIt(t *testing.T) {
	onEngines(t, func(b *testGPU) {
		host := must.Get(mem.Map(4))
		defer func() { _ = mem.Unmap(host) }()
		copy(host, []byte{5, 0xaa, 0xbb, 0xcc})
		b.table.Add(mem.Region{Base: mem.AddressOf(host), Size: 1})
		const returns = 1 << 16
		d, _ := b.load(func(a *assembler) {
			a.set(4, mem.AddressOf(host))
			a.sop1(isa.SMovB32, execLo, inlineZero+1)
			a.vop1(isa.VMovB32, 1, inlineZero+3)
			a.global(isa.GlobalAtomicAdd, 1, 4, 0, returns)
			a.storeWord(0, 1)
		})
		if b.mustRun(d); b.word(0) != 5 || string(host) != "\x08\xaa\xbb\xcc" {
			b.Errorf("it read %#x and left %#x", b.word(0), host)
		}
	})
}
