// Package ledger is the leak check for Go programs. It records where each buffer, queue and signal was made, and
// reports those that are not closed. For doorbelltest it also records the failures of queues.
package ledger

import (
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/doorbell/doorbell/internal/check/report"
)

// A Ledger is the record of one device. The zero value is empty.
type Ledger struct {
	Log    *report.Log        // the device's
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

// Loading passes on an image that the device is about to load.
func (l *Ledger) Loading(image []byte) {
	if l.OnLoad != nil {
		l.OnLoad(image)
	}
}

// DeviceClosing reports the leaks, except in a test: one that closes its device is done with all that it made.
func (l *Ledger) DeviceClosing() {
	if !l.Log.Held {
		l.ReportLeaks()
	}
}

// Opened notes something that its maker must close.
func (l *Ledger) Opened(what string, closed func() bool) {
	callers := make([]uintptr, 10)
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
	if !l.Log.Held {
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

// origin returns the place of the first caller that is neither in the public API nor in internal/core.
func origin(callers []uintptr) string {
	api, _, _ := strings.Cut(reflect.TypeFor[Ledger]().PkgPath(), "/internal/check/")
	frames := runtime.CallersFrames(callers)
	frame, more := frames.Next()
	for more && (strings.HasPrefix(frame.Function, api+".") || strings.HasPrefix(frame.Function, api+"/internal/core.")) {
		frame, more = frames.Next()
	}
	return fmt.Sprintf("%s:%d", filepath.Base(frame.File), frame.Line)
}
