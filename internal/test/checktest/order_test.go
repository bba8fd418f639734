package checktest

import (
	"context"
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/doorbelltest"
	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

//go:generate go run ../../../cmd/doorbell gen -g --bundle-only --target gfx1030 testdata/order.cu

// pair is a device with two queues and testdata/order.cu loaded.
type pair struct {
	testrig.Rig
	first, second *doorbell.Queue
}

func newPair(t *testing.T, device *doorbell.Device) *pair {
	r := testrig.New(t, device, must.ReadFile(t, "testdata/order.bundle"))
	t.Cleanup(func() { must.OK(t, device.Close()) })
	return &pair{r, r.Queue, must.Get(device.NewQueue())}
}

func openPair(t *testing.T, opts ...doorbell.Option) *pair {
	return newPair(t, testrig.Open(t, "soft", opts...))
}

func (p *pair) launch(q *doorbell.Queue, name string, items int, args ...any) {
	p.Launch(q, name, doorbell.Cover(items, min(items, 64)), args...)
}

// follow makes the second queue wait for what another has been given.
func (p *pair) follow(q *doorbell.Queue) { must.OK(p, p.second.Wait(record(q))) }

// call gives a queue a host function that runs f once the channel is closed.
func (p *pair) call(q *doorbell.Queue, start <-chan struct{}, f func(context.Context) error) {
	must.OK(p, q.Call(p.Context(), func(ctx context.Context) error {
		<-start
		return f(ctx)
	}))
}

// Each of these has a host function wait for work, which in the faulty variant waits for that function.
var cycles = map[string]func(p *pair, start <-chan struct{}, faulty bool){
	"through an event": func(p *pair, start <-chan struct{}, faulty bool) {
		if !faulty {
			p.follow(p.first)
		}
		if p.call(p.first, start, p.second.Sync); faulty {
			p.follow(p.first)
		}
	},
	"two functions": func(p *pair, start <-chan struct{}, faulty bool) {
		earlier := must.Get(p.first.Record())
		p.call(p.first, start, p.second.Sync)
		if faulty {
			p.call(p.second, start, p.first.Sync)
		} else {
			p.call(p.second, start, earlier.Sync)
		}
	},
	"another context": func(p *pair, start <-chan struct{}, faulty bool) {
		awaited := map[bool]*doorbell.Queue{true: p.first, false: p.second}[faulty]
		p.call(p.first, start, func(context.Context) error { return awaited.Sync(context.Background()) })
	},
	"through another device": func(p *pair, start <-chan struct{}, faulty bool) {
		far := openPair(p.T, doorbell.WithCheck("none"))
		if p.call(p.first, start, far.second.Sync); faulty {
			far.follow(p.first)
		}
	},
	"unless the wait is given up": func(p *pair, start <-chan struct{}, faulty bool) {
		p.call(p.first, start, func(ctx context.Context) error {
			if faulty {
				return p.second.Sync(ctx)
			}
			ctx, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
			defer cancel()
			if err := p.second.Sync(ctx); !errors.Is(err, context.DeadlineExceeded) {
				return errors.Join(errors.New("the wait did not time out"), err)
			}
			return nil
		})
		p.follow(p.first)
	},
	"unless another goroutine waits": func(p *pair, start <-chan struct{}, faulty bool) {
		p.call(p.first, start, func(ctx context.Context) error {
			if faulty {
				return p.second.Sync(ctx)
			}
			go p.second.Sync(ctx) //nolint:errcheck // It ends with the function.
			time.Sleep(10 * time.Millisecond)
			return nil
		})
		p.follow(p.first)
	},
}

func TestDeadlockFailsTheWait(t *testing.T) {
	for name, build := range cycles {
		run := func(t *testing.T, device *doorbell.Device, faulty bool) error {
			p, start := newPair(t, device), make(chan struct{})
			build(p, start, faulty)
			close(start)
			return device.Sync(testenv.Within(t, time.Minute))
		}
		t.Run(name, func(t *testing.T) {
			must.Fail(t, run(t, doorbelltest.OpenForReport(t, "deadlock"), true), doorbell.ErrInvalidArgument)
		})
		t.Run(name+", corrected", func(t *testing.T) {
			t.Setenv("DOORBELL_DEVICE", "soft")
			must.OK(t, run(t, doorbelltest.Open(t, doorbell.WithCheck()), false))
		})
	}
}

// openLogged returns a function that waits until what the device has printed matches a pattern, and calls the
// prompts before each look.
func openLogged(t *testing.T, opts ...doorbell.Option) (*pair, func(pattern string, prompts ...func())) {
	device, recorded := openRecorded(t, "soft", opts...)
	return newPair(t, device), func(pattern string, prompts ...func()) {
		t.Helper()
		for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(5 * time.Millisecond) {
			for _, prompt := range prompts {
				prompt()
			}
			text := recorded()
			if regexp.MustCompile(pattern).MatchString(text) {
				t.Logf("\n%s", text)
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("got\n%s\nwant\n%s", text, pattern)
			}
		}
	}
}

func TestDeadlockNamesTheCycle(t *testing.T) {
	p, expect := openLogged(t, doorbell.WithCheck("deadlock"))
	start := make(chan struct{})
	p.call(p.first, start, p.second.Sync)
	p.follow(p.first)
	close(start)
	expect(`^doorbell: deadlock: .*\n +wait for queue 2 by a host function at order_test.go:\d+ \(queue 1\)\n` +
		` +wait for an event of queue 1 \(queue 2\)\n +work that is queued behind that function \(queue 1\)\n +fix: `)
}

func TestLongWaitNamesTheSpinningWaves(t *testing.T) {
	t.Setenv("DOORBELL_LONG_WAIT", "300ms")
	for _, engine := range cpu.Engines() {
		t.Run(engine, func(t *testing.T) {
			p, expect := openLogged(t, doorbell.WithEngine(engine), doorbell.WithCheck("none"))
			gate := must.Get(p.Device.NewSignal(7))
			p.launch(p.first, "spin", 64, gate)
			p.follow(p.first)
			synced := make(chan error, 1)
			go func() { synced <- p.second.Sync(t.Context()) }()
			expect(`^doorbell: long-wait: .* 300ms.*\n +wait for queue 2 by a goroutine\n(.*\n)+` +
				` +polling of .* stays 7, in 2 waves by kernel spin.* at \S*order.cu:12 \(group 0,0,0, work-item 0,0,0,`)
			gate.Store(0)
			must.OK(p, <-synced)
		})
	}
}

func TestChaosFindsAMissingWait(t *testing.T) {
	const seeds, long = 20, int32(100_000)
	for name, producer := range map[string]func(p *pair, to, from *doorbell.Buffer[int32]) (consumersRounds int32){
		"short kernel first": func(p *pair, to, from *doorbell.Buffer[int32]) int32 {
			p.launch(p.first, "increment", 1, to, from, int32(0))
			return long
		},
		"long kernel first": func(p *pair, to, from *doorbell.Buffer[int32]) int32 {
			p.launch(p.first, "increment", 1, to, from, long)
			return 0
		},
		"fill first": func(p *pair, to, _ *doorbell.Buffer[int32]) int32 {
			must.OK(p, to.Fill(p.Context(), p.first, 1))
			return 0
		},
	} {
		t.Run(name, func(t *testing.T) {
			isRight := func(seed uint64, waits bool) bool {
				p := openPair(t, doorbell.WithChaos(seed), doorbell.WithCheck("none"))
				cells := must.Get(doorbell.Alloc[int32](p.Device, 3))
				values := make([]int32, 3)
				must.OK(p, cells.Write(t.Context(), p.first, values))
				rounds := producer(p, cells.Slice(1, 2), cells)
				if waits {
					p.follow(p.first)
				}
				p.launch(p.second, "increment", 1, cells.Slice(2, 3), cells.Slice(1, 2), rounds)
				must.OK(p, p.Device.Sync(t.Context()))
				must.OK(p, cells.Read(t.Context(), p.second, values))
				return values[2] == 2
			}
			wrong := 0
			for seed := range uint64(seeds) {
				if !isRight(seed, false) {
					wrong++
				}
				if !isRight(seed, true) {
					t.Errorf("seed %d upset the program that waits", seed)
				}
			}
			if t.Logf("%d of %d seeds gave a wrong result", wrong, seeds); wrong <= seeds/2 {
				t.Fail()
			}
		})
	}
}
