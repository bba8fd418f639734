package checktest

import (
	"context"
	"os"
	"syscall"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestWaitsAreDescribedOnRequest(t *testing.T) {
	p, expect := openLogged(t, doorbell.WithCheck("deadlock"))
	gate := must.Get(p.Device.NewSignal(1))
	p.launch(p.first, "spin", 1, gate)
	started := make(chan struct{})
	must.OK(p, p.second.Call(t.Context(), func(ctx context.Context) error {
		close(started)
		return p.first.Sync(ctx)
	}))
	<-started
	// Each look asks again, since the kernel may not have started yet.
	ask := func() { must.OK(p, syscall.Kill(os.Getpid(), syscall.SIGUSR1)) }
	expect(`long-wait: as requested.*\n +wait for queue 1 by a goroutine\n.*\n +polling of .* stays 1, by kernel spin`,
		ask)
	gate.Store(0)
	must.OK(p, p.Device.Sync(t.Context()))
}
