// Package testrig sets up tests that run kernels through the public API: it compiles a source, opens a device, loads a
// bundle and makes a queue. Any error fails the test.
package testrig

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/doorbell/doorbell"
	emutarget "github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// Rig is a test with a device, a program on it and a queue.
type Rig struct {
	*testing.T
	Device  *doorbell.Device
	Program *doorbell.Program // nil without a bundle
	Queue   *doorbell.Queue
}

// New loads a bundle, unless that is nil, on a device that is open already.
func New(t *testing.T, device *doorbell.Device, bundle []byte) Rig {
	t.Helper()
	r := Rig{T: t, Device: device}
	var err error
	if bundle != nil {
		r.Program, err = device.Load(t.Context(), bundle)
		must.OK(t, err)
	}
	r.Queue, err = device.NewQueue()
	must.OK(t, err)
	return r
}

// Open opens a device, which is closed when the test ends.
func Open(tb testing.TB, name string, opts ...doorbell.Option) *doorbell.Device {
	tb.Helper()
	device, err := doorbell.Open(name, opts...)
	must.OK(tb, err)
	tb.Cleanup(func() { device.Close() })
	return device
}

var devices = sync.OnceValues(doorbell.Devices)

// SkipWithout skips a test unless the machine has a device of a back end, such as "cuda".
func SkipWithout(t *testing.T, backend string) {
	t.Helper()
	infos, err := devices()
	if !slices.ContainsFunc(infos, func(d doorbell.DeviceInfo) bool { return d.Backend == backend }) {
		must.OK(t, err)
		t.Skipf("this machine has no %s device", backend)
	}
}

// DeviceNames lists the machine's devices, and then the software GPU as one chip of each other architecture.
// Of the targets in more, it adds those that the software GPU can be.
func DeviceNames(more ...string) (names []string) {
	for _, info := range must.Get(devices()) {
		names = append(names, info.Name)
	}
	for _, target := range slices.Concat(emutarget.Representatives(), more) {
		if name := "soft:" + target; emutarget.Lookup(target) != nil && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// OnEveryDevice runs a subtest for each of [DeviceNames].
func OnEveryDevice(t *testing.T, bundle []byte, test func(Rig), more ...string) {
	for _, name := range DeviceNames(more...) {
		t.Run(name, func(t *testing.T) { test(New(t, Open(t, name), bundle)) })
	}
}

// Launch submits one of the program's kernels to a queue.
func (r Rig) Launch(q *doorbell.Queue, name string, grid doorbell.Grid, args ...any) {
	r.Helper()
	kernel, err := r.Program.Kernel(name)
	must.OK(r, err)
	must.OK(r, q.Launch(r.Context(), kernel, grid, args...))
}

// RunKernel launches a kernel on the rig's queue, and waits for it.
func (r Rig) RunKernel(name string, grid doorbell.Grid, args ...any) {
	r.Helper()
	r.Launch(r.Queue, name, grid, args...)
	r.Finish(nil)
}

// Finish takes the result of submitting work to the rig's queue, and waits for that work.
func (r Rig) Finish(submitted error) {
	r.Helper()
	must.OK(r, submitted)
	must.OK(r, r.Queue.Sync(r.Context()))
}

// Pinned returns pinned host memory that holds some values.
func Pinned[T any](r Rig, values ...T) *doorbell.Buffer[T] {
	b := must.Get(doorbell.AllocHost[T](r.Device, len(values)))
	copy(b.Host(), values)
	return b
}

// Options returns the compiler's options for a comma-separated list of targets. It skips the test without clang.
func Options(t *testing.T, targets string) (opts kernelc.Options) {
	t.Helper()
	testenv.Clang(t)
	for target := range strings.SplitSeq(targets, ",") {
		opts.Targets = append(opts.Targets, must.Get(image.ParseTarget(target)))
	}
	return opts
}

// Compile makes a bundle of a source file's text, which must give no warning.
func Compile(t *testing.T, name, source string, opts kernelc.Options) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must.OK(t, os.WriteFile(path, []byte(source), 0o600))
	var warnings strings.Builder
	opts.Diagnostics = &warnings
	bundle, err := kernelc.Compile(t.Context(), path, opts)
	if err != nil || warnings.Len() > 0 {
		t.Fatal(err, warnings.String())
	}
	return bundle
}
