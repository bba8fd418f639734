package conformance

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// entries returns the code for the rig's device from the suite's bundle, and some for the other vendor's.
func (r *rig) entries() (own, other image.Entry) {
	device := must.Get(image.ParseTarget(r.dev.Info().Target))
	module := must.Get(image.Select(kernelsImage, device))
	all, _, err := image.Entries(kernelsImage)
	must.OK(r, err)
	return module.Entry, all[slices.IndexFunc(all, func(e image.Entry) bool { return e.Target.IsAMD() != device.IsAMD() })]
}

func TestDeviceInfo(t *testing.T) {
	onEach(t, func(r *rig) {
		info := r.dev.Info()
		if info.Backend != r.device || info.Engine != r.engine || info.Hardware != (r.device != "soft") ||
			!strings.HasPrefix(info.Target, r.processor) ||
			info.Model == "" || info.Target == "" || info.MemoryBytes == 0 || info.ComputeUnits < 1 ||
			info.WaveSize < 32 || info.MaxGroupSize < 256 || info.MaxSharedBytes < 32<<10 ||
			info.ClockHz == 0 || info.TimestampHz == 0 {
			r.Errorf("got %+v", info)
		}
		again := must.Get(doorbell.Open(info.Name))
		defer again.Close()
		same(r, []string{again.Info().Name, again.Info().Model}, info.Name, info.Model)
	})
}

func TestBareImageIsNotKept(t *testing.T) {
	onEach(t, func(r *rig) {
		own, _ := r.entries()
		data := bytes.Clone(own.Data)
		must.OK(r, r.dev.Fits(data))
		r.program = r.load(data)
		clear(data)
		r.usable()
	})
}

func TestCubin(t *testing.T) {
	onEach(t, func(r *rig) {
		own, _ := r.entries()
		ptxas, err := exec.LookPath("ptxas")
		if own.Format != image.PTX || err != nil {
			r.Skip("needs an NVIDIA GPU and ptxas")
		}
		ptx, cubin := filepath.Join(r.TempDir(), "k.ptx"), filepath.Join(r.TempDir(), "k.cubin")
		must.OK(r, os.WriteFile(ptx, bytes.TrimRight(own.Data, "\x00"), 0o600))
		testenv.Run(r, "", ptxas, "-arch", r.dev.Info().Target, "-o", cubin, ptx)
		data := must.ReadFile(r, cubin)
		r.fails(errorOf(r.dev.Load(r.ctx, data[:len(data)/2])), doorbell.ErrInvalidImage)

		r.program = r.load(data)
		same(r, r.kernel("echo").Info().ArgSizes, 8, 1, 1, 2, 4, 8, 4, 8, 32, 8)
		r.run(r.q, "bump")
		holds(r, global[uint32](r.program, "counter"), 8)
		r.usable()
	})
}

func TestDamagedImages(t *testing.T) {
	onEach(t, func(r *rig) {
		own, _ := r.entries()
		for _, data := range [][]byte{
			nil, []byte("not an image"), []byte("\x7fELF"), make([]byte, 4096),
			kernelsImage[:40], kernelsImage[:200], own.Data[:40],
		} {
			r.fails(r.dev.Fits(data), doorbell.ErrInvalidImage)
			r.fails(errorOf(r.dev.Load(r.ctx, data)), doorbell.ErrInvalidImage)
		}
		if own.Format == image.PTX {
			misspelt := bytes.Replace(own.Data, []byte("ret;"), []byte("frobnicate;"), 1)
			r.fails(errorOf(r.dev.Load(r.ctx, misspelt)), doorbell.ErrInvalidImage, "frobnicate", "INVALID_PTX")
		} else {
			r.fails(errorOf(r.dev.Load(r.ctx, own.Data[:len(own.Data)/2])), doorbell.ErrInvalidImage)
		}
		r.usable()
	})
}

func TestWrongTarget(t *testing.T) {
	onEach(t, func(r *rig) {
		_, other := r.entries()
		for _, data := range [][]byte{other.Data, image.WriteBundle([]image.Entry{other})} {
			words := []string{other.Target.Processor, r.dev.Info().Target}
			r.fails(r.dev.Fits(data), doorbell.ErrInvalidImage, words...)
			r.fails(errorOf(r.dev.Load(r.ctx, data)), doorbell.ErrInvalidImage, words...)
		}
		r.usable()
	})
}

func TestUnknownNames(t *testing.T) {
	onEach(t, func(r *rig) {
		r.fails(errorOf(r.program.Kernel("saxby")), doorbell.ErrNotFound, "saxby", "saxpy")
		r.fails(errorOf(r.program.Kernel("counter")), doorbell.ErrNotFound)
		r.fails(errorOf(doorbell.Global[byte](r.program, "missing")), doorbell.ErrNotFound, "missing")
		r.fails(errorOf(doorbell.Global[byte](r.program, "saxpy")), doorbell.ErrNotFound)
		r.fails(errorOf(doorbell.Global[uint64](r.program, "counter")), doorbell.ErrInvalidArgument, "4 bytes")
		r.usable()
	})
}

func TestGlobals(t *testing.T) {
	onEach(t, func(r *rig) {
		counter := global[uint32](r.program, "counter")
		table, factors := global[uint32](r.program, "table"), global[uint32](r.program, "factors")
		holds(r, counter, 7)
		holds(r, table, make([]uint32, 8)...)
		holds(r, factors, 1, 2, 3, 4, 5, 6, 7, 8)

		must.OK(r, counter.Write(r.ctx, r.q, []uint32{40}))
		r.run(r.q, "bump")
		must.OK(r, counter.Close())
		holds(r, counter, 41)
		r.run(r.q, "store", counter, uint32(50))
		holds(r, counter, 50)

		must.OK(r, table.Fill(r.ctx, r.q, 10))
		must.OK(r, factors.Slice(7, 8).CopyFrom(r.ctx, r.q, counter))
		must.OK(r, factors.Write(r.ctx, r.q, []uint32{9}))
		must.OK(r, r.q.Launch(r.ctx, r.kernel("scale_table"), doorbell.Cover(8, 8)))
		holds(r, table, 90, 20, 30, 40, 50, 60, 70, 500)

		holds(r, global[uint32](r.load(kernelsImage), "counter"), 7)
	})
}

// loadLifecycle loads a program whose destructors write to log.
func (r *rig) loadLifecycle(log *doorbell.Buffer[uint32]) *doorbell.Program {
	p := r.load(lifecycleImage)
	must.OK(r, global[uint64](p, "destructed").Write(r.ctx, r.q, []uint64{log.Addr()}))
	must.OK(r, r.q.Sync(r.ctx))
	return p
}

func TestConstructorsAndDestructors(t *testing.T) {
	onEach(t, func(r *rig) {
		log := pinned(r, uint32(0))
		p := r.loadLifecycle(log)
		same(r, p.Kernels(), "work")
		holds(r, global[uint32](p, "constructed"), 123)

		work := must.Get(p.Kernel("work"))
		open := r.block(r.q)
		must.OK(r, r.q.Launch(r.ctx, work, one))
		must.OK(r, p.Close())
		r.pending(r.record(r.q))
		same(r, log.Host(), 0)
		open()
		must.OK(r, r.dev.Sync(r.ctx))
		same(r, log.Host(), 9456)
	})
}

func TestClosingTheDeviceRunsDestructors(t *testing.T) {
	onEach(t, func(r *rig) {
		log := make([]uint32, 1)
		b := must.Get(doorbell.Pin(r.dev, log))
		r.loadLifecycle(b)
		must.OK(r, r.dev.Close())
		same(r, log, 456)
	})
}
