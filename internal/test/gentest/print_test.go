package gentest

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/doorbelltest"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

func equal(r rig, got, want string) {
	r.Helper()
	if got != want {
		r.Errorf("got %q, want %q", got, want)
	}
}

func cString(r rig, s string) *doorbell.Buffer[byte] { return testrig.Pinned(r, []byte(s+"\x00")...) }

func TestPrintfArrivesBeforeSyncReturns(t *testing.T) {
	testrig.OnEveryDevice(t, nil, func(r rig) {
		ctx, stdout := r.Context(), testenv.Capture(r, &os.Stdout)
		p := must.Get(LoadPrint(ctx, r.Device))
		equal(r, stdout(), "constructed\n")
		for n := range int32(20) {
			r.Finish(p.Mixed(ctx, r.Queue, one, cString(r, "héllo"), -n, 2.5))
			equal(r, stdout(), fmt.Sprint(-n, "  2.50|héllo  |abc|1099511627776 z -3 0x10 (null) %\n"))
		}
		r.Finish(p.Globals.Announce.Fill(ctx, r.Queue, 1))
		r.Finish(errors.Join(p.Close(), r.Device.Sync(ctx)))
		equal(r, stdout(), "destroyed\n")

		r.Finish(must.Get(LoadPrint(ctx, r.Device)).Globals.Announce.Fill(ctx, r.Queue, 1))
		r.Device.Close()
		equal(r, stdout(), "constructed\ndestroyed\n")
	})
}

func TestPrintfLosesNothingWhenTheRingFills(t *testing.T) {
	const threads, lines = 50 * 256, 12 // 205,000 slots
	testrig.OnEveryDevice(t, nil, func(r rig) {
		if r.Device.Info().Engine == "interp" {
			r.Skip("too slow for the interpreter")
		}
		ctx, stdout := r.Context(), testenv.Capture(r, &os.Stdout)
		p := must.Get(LoadPrint(ctx, r.Device))
		stdout()
		r.Finish(p.Count(ctx, r.Queue, doorbell.Cover(threads, 256), lines))
		var next [threads]int
		total := 0
		for line := range strings.Lines(stdout()) {
			var id int
			_, _ = fmt.Sscan(line, &id)
			text := "short"
			if id%3 == 0 {
				text = "a string that is too long for one slot of the ring to hold"
			}
			if want := fmt.Sprintln(id, next[id], text); line != want {
				r.Fatalf("got %q, want %q", line, want)
			}
			next[id]++
			total++
		}
		if total != threads*lines {
			r.Errorf("got %d lines, want %d", total, threads*lines)
		}
	})
}

func TestPrintfReportsACallThatIsTooLong(t *testing.T) {
	testrig.OnEveryDevice(t, nil, func(r rig) {
		ctx, stdout, stderr := r.Context(), testenv.Capture(r, &os.Stdout), testenv.Capture(r, &os.Stderr)
		p := must.Get(LoadPrint(ctx, r.Device))
		long := strings.Repeat("x", 28000)
		r.Finish(p.Say(ctx, r.Queue, doorbell.Cover(2, 2), cString(r, long+long)))
		r.Finish(p.Say(ctx, r.Queue, one, cString(r, long)))
		equal(r, stdout(), "constructed\n"+long+"\n")
		if report := stderr(); !strings.HasPrefix(report, "doorbell: printf: dropped ") {
			r.Errorf("the report is %q", report)
		}
	})
}

func TestPrintfOfARunningKernel(t *testing.T) {
	testrig.OnEveryDevice(t, nil, func(r rig) {
		ctx, stdout := r.Context(), testenv.Capture(r, &os.Stdout)
		p, gate := must.Get(LoadPrint(ctx, r.Device)), must.Get(r.Device.NewSignal(0))
		err := p.Wait(ctx, r.Queue, one, gate.Buffer())
		text := ""
		for deadline := time.Now().Add(20 * time.Second); err == nil && time.Now().Before(deadline); {
			if text += stdout(); strings.HasSuffix(text, "waiting\n") {
				break
			}
			time.Sleep(time.Millisecond)
		}
		gate.Store(1)
		r.Finish(err)
		equal(r, text, "constructed\nwaiting\n")
	})
}

// A fault on hardware poisons the process, so each device gets one of its own.
func TestAssert(t *testing.T) {
	const variable = "GENTEST_ASSERT"
	if name := os.Getenv(variable); name != "" {
		device := must.Get(doorbell.Open(name))
		defer device.Close()
		r, ctx := testrig.New(t, device, nil), t.Context()
		p := must.Get(LoadPrint(ctx, device))
		r.Finish(p.Check(ctx, r.Queue, doorbell.Cover(64, 64), 64))
		err := errors.Join(p.Check(ctx, r.Queue, doorbell.Cover(64, 64), 37), r.Queue.Sync(ctx))
		fmt.Fprintln(os.Stderr, "fault:", errors.Is(err, doorbell.ErrFault))
		return
	}
	for _, name := range testrig.DeviceNames() {
		t.Run(name, func(t *testing.T) {
			child := testenv.Self(t, "-test.run=^TestAssert$", "-test.timeout=1m")
			child.Env = append(os.Environ(), variable+"="+name)
			var stderr strings.Builder
			child.Stderr = &stderr
			err := child.Run()
			const want = "print.cu:31: check: block: [0,0,0], thread: [37,0,0] Assertion `threadIdx.x != n` failed.\n" +
				"fault: true\n"
			if err != nil || !strings.HasSuffix(stderr.String(), want) {
				t.Errorf("got %v and %q, want %q", err, stderr.String(), want)
			}
		})
	}
}

func TestThroughTheROCrInterface(t *testing.T) {
	t.Setenv("DOORBELL_TARGET", "gfx1151") // whose code is generic, so that the back end relabels it
	if log := testenv.UnderExec(t, "-test.run=/^amdgpu:0$"); !strings.Contains(log, "PASS: TestAssert/amdgpu") {
		t.Errorf("the tests did not find the library:\n%s", log)
	}
}

// The host hands the ring's slots from one wave to another, in an order that the race detector cannot see.
func TestPrintfThatReusesTheRingIsNoRace(t *testing.T) {
	t.Setenv("DOORBELL_DEVICE", "soft")
	testenv.Capture(t, &os.Stdout)
	device := doorbelltest.Open(t)
	if device.Info().Engine == "interp" {
		t.Skip("too slow for the interpreter")
	}
	// Groups that have ended leave their slots to later ones.
	r := testrig.New(t, device, nil)
	defer r.Queue.Close()
	r.Finish(must.Get(LoadPrint(t.Context(), device)).Say(t.Context(), r.Queue, doorbell.Cover(1<<18, 256), nil))
}
