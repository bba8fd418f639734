package checktest

import (
	"context"
	"os"
	"syscall"
	"testing"

	"github.com/doorbell/doorbell"
)

func TestWaitsAreDescribedOnRequest(t *testing.T) {
	p, expect := openLogged(t, doorbell.WithCheck("deadlock"))
	gate, err := p.device.NewSignal(1)
	p.ok(err)
	p.launch(p.first, "spin", 1, gate)
	started := make(chan struct{})
	p.ok(p.second.Call(t.Context(), func(ctx context.Context) error {
		close(started)
		return p.first.Sync(ctx)
	}))
	<-started
	// Each look asks again, since the kernel may not have started yet.
	ask := func() { p.ok(syscall.Kill(os.Getpid(), syscall.SIGUSR1)) }
	expect(`long-wait: as requested.*\n +wait for queue 1 by a goroutine\n.*\n +polling of .* stays 1, by kernel spin`,
		ask)
	gate.Store(0)
	p.ok(p.device.Sync(t.Context()))
}
