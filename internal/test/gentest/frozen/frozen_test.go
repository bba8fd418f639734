package frozen

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/doorbelltest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestBundleIsUnchanged(t *testing.T) {
	const want = "815ed3b71d945feb194b1667204d4303fd9723ffb005857ad3d0af5bc6ca637a"
	if got := fmt.Sprintf("%x", sha256.Sum256(bundleOfFirst)); got != want {
		t.Errorf("the bundle has been generated again: its hash is %s", got)
	}
}

func TestFirstRelease(t *testing.T) {
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	defer func(old *os.File) { os.Stdout = old }(os.Stdout)
	os.Stdout = input

	ctx, device := t.Context(), doorbelltest.Open(t)
	program, queue := must(LoadFirst(ctx, device)), must(device.NewQueue())
	numbers, done := must(doorbell.AllocHost[int32](device, 2)), must(device.NewSignal(0))
	copy(numbers.Host(), []int32{100, 7})
	term := FirstTerm{Sign: '-', Value: numbers.Slice(1, 2).Addr()}
	err = errors.Join(
		program.Globals.Factor.Fill(ctx, queue, 3),
		program.ApplyInt(ctx, queue, doorbell.Cover(1, 1), term, numbers, done.Buffer(), numbers),
		queue.Sync(ctx),
	)
	total, signal := numbers.Host()[0], done.Load()
	if err := errors.Join(err, device.Close(), input.Close()); err != nil {
		t.Fatal(err)
	}
	if text := string(must(io.ReadAll(output))); total != 79 || signal != 1 || text != "total 79\n" {
		t.Errorf("got a total of %d, a signal of %d and the output %q", total, signal, text)
	}
}
