package doorbell

import (
	"fmt"
	"reflect"

	"github.com/doorbell/doorbell/internal/check/ledger"
	"github.com/doorbell/doorbell/internal/check/report"
)

// A device has a ledger if it is doorbelltest's, or looks for leaks. That lists what the user makes and must close, but
// not the device's own.

func init() {
	ledger.Option = func(l *ledger.Ledger) any { return Option(func(o *options) { o.ledger = l }) }
}

// startAudit is for a device that is not yet in use.
func (d *Device) startAudit(o *options) {
	d.log, d.ledger = o.log, o.ledger
	switch {
	case o.ledger != nil:
		o.ledger.Log = o.log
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

// handOut returns a buffer that the user owns.
func handOut[T any](v view) *Buffer[T] {
	if l := v.owner.dev.ledger; l != nil {
		l.Opened(fmt.Sprintf("buffer [%d]%v", v.len, reflect.TypeFor[T]()), v.owner.closed)
	}
	return &Buffer[T]{v}
}
