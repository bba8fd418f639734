package doorbelltest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

// probe is a test whose failures are kept, not reported.
type probe struct {
	testing.TB
	errors   []string
	cleanups []func()
}

func (p *probe) Error(args ...any) { p.errors = append(p.errors, fmt.Sprint(args...)) }
func (p *probe) Fatal(args ...any) { p.Error(args...); runtime.Goexit() }
func (p *probe) Failed() bool      { return len(p.errors) > 0 }
func (p *probe) Cleanup(f func())  { p.cleanups = append(p.cleanups, f) }

// verdict runs a test, and checks that its errors match some patterns, one each.
func verdict(t *testing.T, test func(*probe), patterns ...string) {
	t.Helper()
	p, done := &probe{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(p)
	}()
	<-done
	for _, f := range slices.Backward(p.cleanups) {
		f()
	}
	if !slices.EqualFunc(p.errors, patterns, func(got, pattern string) bool {
		return regexp.MustCompile(pattern).MatchString(got)
	}) {
		t.Errorf("the test's errors are\n%s\nwant\n%s", strings.Join(p.errors, "\n"), strings.Join(patterns, "\n"))
	}
}

// saxpy runs a kernel over n elements of a buffer that has 4, and tidies up. It returns without waiting.
func saxpy(device *doorbell.Device, n int) *doorbell.Event {
	ctx := context.Background()
	program := must.Get(device.Load(ctx, must.Get(os.ReadFile("../internal/test/conformance/testdata/kernels.bundle"))))
	q, x := must.Get(device.NewQueue()), must.Get(doorbell.Alloc[float32](device, 4))
	defer q.Close()
	defer x.Close()
	must.Do(x.Fill(ctx, q, 1))
	must.Do(q.Launch(ctx, must.Get(program.Kernel("saxpy")), doorbell.Cover(n, 64), x, x, float32(2), uint32(n)))
	return must.Get(q.Record())
}

func TestATidyTestPassesAndItsDeviceIsClosed(t *testing.T) {
	var device *doorbell.Device
	verdict(t, func(tb *probe) {
		device = Open(tb)
		saxpy(device, 4)
		signal := must.Get(device.NewSignal(0))
		tb.Cleanup(func() { signal.Close() })
	})
	must.Fail(t, device.Err(), doorbell.ErrClosed)
}

func TestFaults(t *testing.T) {
	t.Setenv("DOORBELL_DEVICE", "soft")
	const fault = `^doorbell: fault: .*saxpy.*out-of-bounds`
	verdict(t, func(tb *probe) { saxpy(Open(tb), 5) }, fault)
	verdict(t, func(tb *probe) {
		device := Open(tb)
		<-saxpy(device, 5).Done()
		_ = device.Sync(tb.Context())
		device.Close()
	}, fault)
	verdict(t, func(tb *probe) {
		saxpy(Open(tb), 5)
		tb.Fatal("wrong answer")
	}, "wrong answer", fault)
}

func TestExpectedFaults(t *testing.T) {
	verdict(t, func(tb *probe) { saxpy(OpenForFault(tb), 5) })
	verdict(t, func(tb *probe) { saxpy(OpenForFault(tb), 4) }, "expects a fault")
}

func TestLeaks(t *testing.T) {
	leak := func(tb *probe) *doorbell.Device {
		device := Open(tb)
		for range 3 {
			must.Get(doorbell.Alloc[float32](device, 10)).Slice(0, 1).Close()
			must.Get(doorbell.AllocHost[byte](device, 1)).Close()
		}
		must.Get(doorbell.Pin(device, make([]int16, 2)))
		must.Get(device.NewQueue())
		must.Get(device.NewSignal(0))
		return device
	}
	const here = ` from doorbelltest_test.go:\d+`
	verdict(t, func(tb *probe) { leak(tb) },
		`^doorbell: leak: buffer \[10\]float32`+here+` \(3 times\)$`, `buffer \[2\]int16`+here+`$`,
		"queue"+here, "signal"+here)
	verdict(t, func(tb *probe) { leak(tb).Close() })
	verdict(t, func(tb *probe) {
		leak(tb)
		tb.Fatal("cut short")
	}, "cut short")
}

func TestOtherFailuresCountOnlyIfUnseen(t *testing.T) {
	failing := func(tb *probe) *doorbell.Queue {
		q := must.Get(Open(tb).NewQueue())
		tb.Cleanup(func() { q.Close() })
		must.Do(q.Call(tb.Context(), func(context.Context) error { return errors.New("disk full") }))
		return q
	}
	verdict(t, func(tb *probe) { failing(tb) }, "a queue failed: .*disk full")
	verdict(t, func(tb *probe) { _ = failing(tb).Sync(tb.Context()) })
}

func TestWorkThatNeverEnds(t *testing.T) {
	defer func(usual time.Duration) { drainTimeout = usual }(drainTimeout)
	drainTimeout = 10 * time.Millisecond
	verdict(t, func(tb *probe) {
		q := must.Get(Open(tb).NewQueue())
		defer q.Close()
		must.Do(q.Call(tb.Context(), func(ctx context.Context) error {
			<-ctx.Done()
			return nil
		}))
	}, "still running")
}

func TestNoDevice(t *testing.T) {
	t.Setenv("DOORBELL_DEVICE", "abacus")
	verdict(t, func(tb *probe) { Open(tb) }, "abacus")
}

// unwritten runs a kernel on memory that nothing has written.
func unwritten(device *doorbell.Device) {
	ctx := context.Background()
	program := must.Get(device.Load(ctx, must.Get(os.ReadFile("../internal/test/conformance/testdata/kernels.bundle"))))
	q := must.Get(device.NewQueue())
	x, y := must.Get(doorbell.Alloc[float32](device, 4)), must.Get(doorbell.Alloc[float32](device, 4))
	must.Do(x.Fill(ctx, q, 1))
	must.Do(q.Launch(ctx, must.Get(program.Kernel("saxpy")), doorbell.Cover(4, 64), x, y, float32(2), uint32(4)))
	must.Do(errors.Join(q.Close(), x.Close(), y.Close()))
}

func TestReports(t *testing.T) {
	t.Setenv("DOORBELL_DEVICE", "soft")
	t.Setenv("DOORBELL_CHECK", "")
	const report = `^doorbell: uninitialized: .*\n.*saxpy.*\n    fix: `
	verdict(t, func(tb *probe) { unwritten(Open(tb)) }, report)
	verdict(t, func(tb *probe) {
		unwritten(Open(tb))
		tb.Fatal("wrong answer")
	}, "wrong answer", report)
	verdict(t, func(tb *probe) { unwritten(Open(tb, doorbell.WithCheck("-uninitialized"))) })
	verdict(t, func(tb *probe) { unwritten(Open(tb, doorbell.WithSuppress("saxpy"))) })

	t.Setenv("DOORBELL_CHECK", "0")
	verdict(t, func(tb *probe) { unwritten(Open(tb)) })
	verdict(t, func(tb *probe) { saxpy(Open(tb), 5) }, "^doorbell: fault: ")
	verdict(t, func(tb *probe) { unwritten(OpenForReport(tb, "uninitialized")) })
	verdict(t, func(tb *probe) { saxpy(OpenForReport(tb, "out-of-bounds"), 5) })
	verdict(t, func(tb *probe) { saxpy(OpenForReport(tb, "use-after-free"), 5) }, "out-of-bounds", "expects a report")
	verdict(t, func(tb *probe) { unwritten(OpenForReport(tb, "leak")) }, report, "expects a report of leak")
	verdict(t, func(tb *probe) { OpenForReport(tb, "race") }, `no check is called "race"`)
}
