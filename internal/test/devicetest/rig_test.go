package devicetest

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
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
	opts := testrig.Options(t, *targets)
	opts.Optimize = level
	bundle := testrig.Compile(t, name, source, opts)
	if *images != "" {
		must.OK(t, os.WriteFile(saved, bundle, 0o600))
	}
	return bundle
}

type rig = testrig.Rig

// onEveryDevice skips the devices that the bundle has no code for.
func onEveryDevice(t *testing.T, bundle []byte, test func(rig)) {
	testrig.OnEveryDevice(t, nil, func(r rig) {
		if err := r.Device.Fits(bundle); err != nil {
			r.Skip(err)
		}
		r.Program = must.Get(r.Device.Load(r.Context(), bundle))
		test(r)
	}, strings.Split(*targets, ",")...)
}

func upload[T any](r rig, values []T) *doorbell.Buffer[T] {
	r.Helper()
	buffer := must.Get(doorbell.Alloc[T](r.Device, len(values)))
	must.OK(r, buffer.Write(r.Context(), r.Queue, values))
	return buffer
}

func zeros[T any](r rig, n int) *doorbell.Buffer[T] { return upload(r, make([]T, n)) }

func download[T any](r rig, buffer *doorbell.Buffer[T]) []T {
	r.Helper()
	values := make([]T, buffer.Len())
	must.OK(r, buffer.Read(r.Context(), r.Queue, values))
	return values
}

func tabulate[T any](n int, f func(i int) T) []T {
	values := make([]T, n)
	for i := range values {
		values[i] = f(i)
	}
	return values
}
