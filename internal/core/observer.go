package core

import (
	"github.com/doorbell/doorbell/internal/check/ledger"
	"github.com/doorbell/doorbell/internal/check/report"
)

// startLedger is for a device that is not yet in use.
func (d *Device) startLedger(o *Options) {
	d.log, d.ledger = o.log, o.Ledger
	switch {
	case o.Ledger != nil:
		o.Ledger.Log = o.log
	case o.settings.Kinds.Has(report.Leak):
		d.ledger = &ledger.Ledger{Log: o.log}
	}
}

// reportLeaks is for a device that is being closed. A test that does so is done with all that it made.
func (d *Device) reportLeaks() {
	if d.ledger != nil && !d.log.Held {
		d.ledger.ReportLeaks()
	}
}

// notifySynced notes that the user has been told that the queue has reached a position.
func (q *Queue) notifySynced(at position) {
	if q.dev.watched != nil {
		q.dev.watched.Saw(q.untraced(at))
	}
	q.dev.trace.Flush()
}

// mustForwardWait reports whether the back end has to be given a wait for an event that is complete. If the event ended
// on the host, the back end would wait for a later marker, which may never be reached. Then the host has seen it. It
// has also seen an event that another device waits for, since that device may pass the news back.
func (q *Queue) mustForwardWait(e *Event) bool {
	if e.queue.dev.watched == nil {
		return false
	}
	if e.queue.dev == q.dev && position(e.queue.reachedMarker.Load()) >= e.at {
		return true
	}
	e.queue.notifySynced(e.at)
	return false
}
