// Package ledger records what a program does with a device, so that leaks can be named, and doorbelltest can judge a
// test without the root package exporting anything for the purpose.
package ledger

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/check/report"
)

// Option returns the doorbell.Option that makes a device write to a ledger, and hold its reports back in the ledger's
// log. The root package sets it.
var Option func(l *Ledger) any

// A Ledger is the record of one device. The zero value is empty, and a nil one records nothing.
type Ledger struct {
	Checks string      // stands in for $DOORBELL_CHECK if that is empty
	Log    *report.Log // the device's

	OnLoad func(image []byte) // if set, is called by Load, on its goroutine

	mu       sync.Mutex
	objects  []object
	pruneAt  int
	failures []error
}

type object struct {
	what    string
	closed  func() bool
	callers []uintptr
}

// Opened notes something that its maker must close.
func (l *Ledger) Opened(what string, closed func() bool) {
	if l == nil {
		return
	}
	callers := make([]uintptr, 8)
	callers = callers[:runtime.Callers(2, callers)]
	l.mu.Lock()
	defer l.mu.Unlock()
	l.objects = append(l.objects, object{what, closed, callers})
	if len(l.objects) > l.pruneAt {
		l.objects = slices.DeleteFunc(l.objects, func(o object) bool { return o.closed() })
		l.pruneAt = 2 * len(l.objects)
	}
}

// Failed notes why a queue has failed, if a test is to judge that. Otherwise the list would only grow.
func (l *Ledger) Failed(err error) {
	if l == nil || !l.Log.Held {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failures = append(l.failures, err)
}

// Failures returns the errors of the queues that have failed, oldest first.
func (l *Ledger) Failures() []error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.failures)
}

// ReportLeaks tells the log of what is still open, oldest first. Like objects from one line are counted, not repeated.
func (l *Ledger) ReportLeaks() {
	l.mu.Lock()
	defer l.mu.Unlock()
	type leak struct{ what, place string }
	var leaks []leak
	counts := map[leak]int{}
	for _, o := range l.objects {
		if o.closed() {
			continue
		}
		k := leak{o.what, origin(o.callers)}
		if counts[k]++; counts[k] == 1 {
			leaks = append(leaks, k)
		}
	}
	for _, k := range leaks {
		message := k.what + " from " + k.place
		if counts[k] > 1 {
			message += fmt.Sprintf(" (%d times)", counts[k])
		}
		l.Log.Report(report.Report{
			Kind: report.Leak, Message: message, Key: message,
			Sides: []report.Side{{Action: "made", Place: k.place}},
			Fix:   "close it before the device; it lives on until the work that uses it is complete",
		})
	}
}

// origin returns the first caller outside the package that called Opened.
func origin(callers []uintptr) string {
	frames := runtime.CallersFrames(callers)
	frame, more := frames.Next()
	for root := filepath.Dir(frame.File); more && filepath.Dir(frame.File) == root; {
		frame, more = frames.Next()
	}
	return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
}
