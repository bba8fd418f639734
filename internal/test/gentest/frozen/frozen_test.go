package frozen

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/doorbelltest"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

func TestBundleIsUnchanged(t *testing.T) {
	const want = "815ed3b71d945feb194b1667204d4303fd9723ffb005857ad3d0af5bc6ca637a"
	if got := fmt.Sprintf("%x", sha256.Sum256(bundleOfFirst)); got != want {
		t.Errorf("the bundle has been generated again: its hash is %s", got)
	}
}

func TestFirstRelease(t *testing.T) {
	stdout := testenv.Capture(t, &os.Stdout)
	ctx, device := t.Context(), doorbelltest.Open(t)
	program, queue := must.Get(LoadFirst(ctx, device)), must.Get(device.NewQueue())
	numbers, done := must.Get(doorbell.AllocHost[int32](device, 2)), must.Get(device.NewSignal(0))
	copy(numbers.Host(), []int32{100, 7})
	term := FirstTerm{Sign: '-', Value: numbers.Slice(1, 2).Addr()}
	must.OK(t, errors.Join(
		program.Globals.Factor.Fill(ctx, queue, 3),
		program.ApplyInt(ctx, queue, doorbell.Cover(1, 1), term, numbers, done.Buffer(), numbers),
		queue.Sync(ctx),
	))
	total, signal := numbers.Host()[0], done.Load()
	must.OK(t, device.Close())
	if text := stdout(); total != 79 || signal != 1 || text != "total 79\n" {
		t.Errorf("got a total of %d, a signal of %d and the output %q", total, signal, text)
	}
}
