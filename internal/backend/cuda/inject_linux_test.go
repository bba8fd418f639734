package cuda_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// lifeOfADevice uses most of the driver, and checks the result unless it returns an error.
func lifeOfADevice(ctx context.Context, t *testing.T) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err, _ = r.(error)
		}
	}()
	d := must.Get(doorbell.Open("cuda"))
	defer d.Close()
	step := must.Get(must.Get(d.Load(ctx, []byte(testImage))).Kernel("step"))
	first, second, sum := must.Get(d.NewQueue()), must.Get(d.NewQueue()), must.Get(doorbell.Alloc[uint64](d, 1))
	must.Do(sum.Write(ctx, first, []uint64{0}))
	want, got := uint64(0), make([]uint64, 1)
	for range 40 {
		must.Do(first.Launch(ctx, step, doorbell.Cover(1, 1), sum, uint32(2)))
		want = want*31 + 3
	}
	must.Do(second.Wait(must.Get(first.Record())))
	if must.Do(sum.Read(ctx, second, got)); got[0] != want {
		t.Errorf("no error, and a sum of %d for %d", got[0], want)
	}
	return nil
}

// These give something back, so after a failure there is nothing to be done, or they describe an error. The last two
// fail only once the context runs nothing any more, which the tests of faults cover.
var cannotFail = []string{"Destroy", "Free", "Release", "Unmap", "Unload", "Pop", "GetError", "Push", "StreamQuery"}

func TestEachDriverCallFailsInTurn(t *testing.T) {
	run := func(t *testing.T, failing fakeCall) (calls map[string]int) {
		r := &rig{T: t, ctx: testenv.Within(t, time.Minute), fake: newFake(t)}
		r.fake.failing = failing
		err := lifeOfADevice(r.ctx, t)
		if err != nil && (failing.nth == 0 || !strings.Contains(err.Error(), failing.symbol) ||
			!errors.Is(err, doorbell.ErrOutOfMemory) && !errors.Is(err, doorbell.ErrNoDevice)) {
			t.Errorf("got %v", err)
		}
		if failing.symbol != "cuCtxCreate" && r.fake.count("cuCtxCreate") > 0 {
			r.checkReleased()
		}
		r.fake.locked(func() { calls = maps.Clone(r.fake.calls) })
		return calls
	}
	calls := run(t, fakeCall{})
	for _, symbol := range slices.Sorted(maps.Keys(calls)) {
		if !strings.HasPrefix(symbol, "cu") ||
			slices.ContainsFunc(cannotFail, func(word string) bool { return strings.Contains(symbol, word) }) {
			continue
		}
		for _, nth := range slices.Compact([]int{1, (calls[symbol] + 1) / 2, calls[symbol]}) {
			t.Run(fmt.Sprint(symbol, " ", nth), func(t *testing.T) { run(t, fakeCall{symbol, nth}) })
		}
	}
}
