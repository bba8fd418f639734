package devicetest

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/devices"
	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

var (
	images   = flag.String("images", "", "take compiled kernels from this directory, and add those that it lacks")
	optimize = flag.String("optimize", "2", "optimisation level of the kernels")
	targets  = flag.String("targets", "gfx1030,sm_70", "what to compile for; each takes as long again")
)

// compile makes a bundle of a source, which must give no warning.
func compile(t *testing.T, name, level, source string) []byte {
	t.Helper()
	saved := filepath.Join(*images, name+"-O"+level+"-"+*targets+".bundle")
	if bundle, err := os.ReadFile(saved); *images != "" && err == nil {
		return bundle
	}
	testenv.Clang(t)
	path := filepath.Join(t.TempDir(), name)
	must.OK(t, os.WriteFile(path, []byte(source), 0o600))
	var warnings strings.Builder
	opts := kernelc.Options{Optimize: level, Diagnostics: &warnings}
	for target := range strings.SplitSeq(*targets, ",") {
		opts.Targets = append(opts.Targets, must.Get(image.ParseTarget(target)))
	}
	bundle, err := kernelc.Compile(t.Context(), path, opts)
	if err == nil && *images != "" {
		err = os.WriteFile(saved, bundle, 0o600)
	}
	if err != nil || warnings.Len() > 0 {
		t.Fatal(err, warnings.String())
	}
	return bundle
}

// A rig has a program loaded on a device.
type rig struct {
	*testing.T
	device  *doorbell.Device
	program *doorbell.Program
	queue   *doorbell.Queue
}

func onEveryDevice(t *testing.T, bundle []byte, test func(rig)) {
	t.Helper()
	for _, info := range must.Get(devices.All()) {
		t.Run(info.Name, func(t *testing.T) {
			device := must.Get(doorbell.Open(info.Name))
			defer device.Close()
			if err := device.Fits(bundle); err != nil {
				t.Skip(err)
			}
			program, err := device.Load(t.Context(), bundle)
			must.OK(t, err)
			test(rig{t, device, program, must.Get(device.NewQueue())})
		})
	}
}

func (r rig) run(name string, grid doorbell.Grid, args ...any) {
	r.Helper()
	kernel, err := r.program.Kernel(name)
	must.OK(r, err)
	must.OK(r, errors.Join(r.queue.Launch(r.Context(), kernel, grid, args...), r.queue.Sync(r.Context())))
}

func upload[T any](r rig, values []T) *doorbell.Buffer[T] {
	r.Helper()
	buffer := must.Get(doorbell.Alloc[T](r.device, len(values)))
	must.OK(r, buffer.Write(r.Context(), r.queue, values))
	return buffer
}

func zeros[T any](r rig, n int) *doorbell.Buffer[T] { return upload(r, make([]T, n)) }

func download[T any](r rig, buffer *doorbell.Buffer[T]) []T {
	r.Helper()
	values := make([]T, buffer.Len())
	must.OK(r, buffer.Read(r.Context(), r.queue, values))
	return values
}

func tabulate[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}
