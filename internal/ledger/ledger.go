// Package ledger records what a test does with a device, so that doorbelltest can judge it afterwards without the
// root package exporting anything for the purpose.
package ledger

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
)

// Attach makes a *doorbell.Device that is not yet in use write to a ledger. The root package sets it.
var Attach func(device any, l *Ledger)

// A Ledger is the record of one device. The zero value is empty, and a nil one records nothing.
type Ledger struct {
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

// Failed notes why a queue has failed.
func (l *Ledger) Failed(err error) {
	if l == nil {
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

// Leaks describes what is still open, oldest first. Like objects from one line are counted, not repeated.
func (l *Ledger) Leaks() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var leaks []string
	counts := map[string]int{}
	for _, o := range l.objects {
		if o.closed() {
			continue
		}
		leak := o.what + " from " + origin(o.callers)
		if counts[leak]++; counts[leak] == 1 {
			leaks = append(leaks, leak)
		}
	}
	for i, leak := range leaks {
		if counts[leak] > 1 {
			leaks[i] = fmt.Sprintf("%s (%d times)", leak, counts[leak])
		}
	}
	return leaks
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
