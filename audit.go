package doorbell

import (
	"fmt"
	"reflect"

	"github.com/doorbell/doorbell/internal/ledger"
)

// A device of doorbelltest has a ledger. It lists what the user makes and must close, but not the device's own.

func init() {
	ledger.Attach = func(device any, l *ledger.Ledger) { device.(*Device).ledger = l }
}

// handOut returns a buffer that the user owns.
func handOut[T any](v view) *Buffer[T] {
	if l := v.owner.dev.ledger; l != nil {
		l.Opened(fmt.Sprintf("buffer [%d]%v", v.len, reflect.TypeFor[T]()), v.owner.closed)
	}
	return &Buffer[T]{v}
}

func (q *Queue) wasClosed() bool {
	select {
	case <-q.closing:
		return true
	default:
		return false
	}
}
