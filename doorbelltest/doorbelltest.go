// Package doorbelltest gives a test a device, and fails the test if it faults, races or leaks:
//
//	func TestScale(t *testing.T) {
//		device := doorbelltest.Open(t)
//		...
//	}
//
// On a machine with no GPU the device is the software one, so the test runs anywhere.
package doorbelltest

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/check/ledger"
	"github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/core"
)

// drainTimeout is how long work may go on after its test has ended.
var drainTimeout = 30 * time.Second

// Open returns the device that doorbell.Open("") chooses: $DOORBELL_DEVICE, else the first hardware GPU, else the
// software GPU. Each call gives a separate device, so tests may run in parallel.
//
// When the test and the cleanups that it registers later have ended, Open waits for the device's work and closes it.
// It fails the test if
//
//   - it has loaded a bundle whose source is at hand, and has changed since doorbell gen ran;
//   - a kernel has faulted, whether or not the test saw the error;
//   - a check has reported something, such as a race;
//   - a queue has failed in some other way, and the test never saw that;
//   - a buffer, queue or signal is still open, unless the test has closed the device itself;
//   - work is still running after 30 seconds.
//
// All checks are on, unless $DOORBELL_CHECK or [doorbell.WithCheck] says otherwise. A benchmark looks only for
// leaks by default.
func Open(tb testing.TB, opts ...doorbell.Option) *doorbell.Device {
	tb.Helper()
	return open(tb, "", expectation{}, opts)
}

// OpenForFault is like [Open], but fails the test unless a kernel faults. Its device is always the software GPU:
// hardware misses most bad accesses, and one that it catches takes the GPU from every later test in the process. It
// has the target in $DOORBELL_DEVICE, if that names the software GPU.
func OpenForFault(tb testing.TB, opts ...doorbell.Option) *doorbell.Device {
	tb.Helper()
	return open(tb, softName(), expectation{fault: true}, opts)
}

// OpenForReport is like [OpenForFault], but fails the test unless there is a report of one kind, such as "queue-race".
// Reports of other kinds fail it as usual. All checks are on unless an option says otherwise.
func OpenForReport(tb testing.TB, kind string, opts ...doorbell.Option) *doorbell.Device {
	tb.Helper()
	want := expectation{kind: report.Kind(kind)}
	if err := want.kind.Check(); err != nil && want.kind != report.Trap {
		tb.Fatal("doorbell: ", err)
	}
	want.fault = faultKinds.Has(want.kind)
	return open(tb, softName(), want, append([]doorbell.Option{doorbell.WithCheck()}, opts...))
}

func softName() string {
	if name := os.Getenv("DOORBELL_DEVICE"); strings.HasPrefix(name, "soft:") {
		return name
	}
	return "soft"
}

// faultKinds are the reports that come with a fault.
var faultKinds = report.Kinds{report.OutOfBounds, report.UseAfterFree, report.Trap}

// expectation is what a test means to go wrong.
type expectation struct {
	fault bool
	kind  report.Kind
}

func open(tb testing.TB, name string, want expectation, opts []doorbell.Option) *doorbell.Device {
	tb.Helper()
	var stale staleBundles
	record, kinds := &ledger.Ledger{OnLoad: stale.check}, "all"
	if _, ok := tb.(*testing.B); ok {
		kinds = string(report.Leak)
	}
	withLedger := func(o *core.Options) { o.Ledger, o.Check.DefaultKinds = record, kinds }
	device, err := doorbell.Open(name, append(slices.Clip(opts), withLedger)...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		tb.Helper()
		// A test that was cut short had no chance to tidy up, so then only faults and reports count: they may be why.
		cutShort := tb.Failed() || tb.Skipped()
		unfinished := finish(device, record, cutShort)
		closeErr := device.Close()
		for _, problem := range slices.Concat(stale.list(), unexpected(record, want, cutShort), unfinished) {
			tb.Error("doorbell: " + problem)
		}
		if closeErr != nil {
			tb.Error(closeErr)
		}
	})
	return device
}

// finish waits for the work of a test that has ended, and has its leaks reported. It returns what else is wrong.
func finish(device *doorbell.Device, record *ledger.Ledger, cutShort bool) (problems []string) {
	wait := drainTimeout
	if cutShort {
		wait = min(wait, time.Second)
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	err := device.Sync(ctx)
	if cutShort || errors.Is(device.Err(), doorbell.ErrClosed) {
		return nil
	}
	record.ReportLeaks()
	switch {
	case err == context.DeadlineExceeded: //nolint:errorlint // a queue's failure may wrap it
		return []string{"work is still running " + wait.String() + " after the test"}
	case err != nil && !errors.Is(err, doorbell.ErrFault):
		return []string{"a queue failed: " + err.Error()}
	}
	return nil
}

// unexpected lists the faults and reports that were not expected, and those that were and are missing.
func unexpected(record *ledger.Ledger, want expectation, cutShort bool) (problems []string) {
	for _, err := range record.Failures() {
		if problem := "fault: " + err.Error(); errors.Is(err, doorbell.ErrFault) && !slices.Contains(problems, problem) {
			problems = append(problems, problem)
		}
	}
	faults := len(problems)
	if want.fault {
		problems = nil
	}
	seen := false
	for _, r := range record.Log.Findings() {
		switch {
		case r.Kind == want.kind:
			seen = true
		case r.Kind == report.Leak:
			problems = append(problems, "leak: "+r.Message)
		case faultKinds.Has(r.Kind) && want == expectation{fault: true}:
		case faultKinds.Has(r.Kind) && faults > 0 && !want.fault:
			problems[faults-1] += "\n" + r.String()
		default:
			problems = append(problems, strings.TrimPrefix(r.String(), "doorbell: "))
		}
	}
	switch {
	case cutShort:
	case want.kind != "" && !seen:
		problems = append(problems, "the test expects a report of "+string(want.kind)+", and there was none")
	case want.fault && faults == 0:
		problems = append(problems, "the test expects a fault, and no kernel faulted")
	}
	return problems
}
