package stress

import (
	_ "embed"
	"flag"
	"runtime/debug"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/doorbell/doorbell"
)

var (
	//go:embed testdata/kernels.bundle
	kernelsImage []byte
	//go:embed testdata/print.bundle
	printImage []byte
)

var patience = flag.Duration("patience", 2*time.Minute, "after how long an episode or a round counts as hanging")

var one = doorbell.Cover(1, 1)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// watchdog ends the process, with every goroutine's stack, unless it is stopped in time. A deadline on the contexts
// would hide a waiter that nothing else wakes.
func watchdog(what string) (stop func() bool) {
	return time.AfterFunc(*patience, func() {
		debug.SetTraceback("all")
		panic(what + " hangs")
	}).Stop
}
