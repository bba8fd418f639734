package amdgpu

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/test/must"
)

// card is a software GPU whose driver has few hardware queues.
type card struct {
	hsa.Agent

	mu              sync.Mutex
	limit           int
	made, destroyed int
}

type cardQueue struct {
	hsa.Queue
	card *card
}

func (c *card) NewQueue(config hsa.QueueConfig) (hsa.Queue, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.made-c.destroyed >= c.limit {
		return nil, hsa.Errorf(hsa.StatusOutOfResources, "no more hardware queues")
	}
	q, err := c.Agent.NewQueue(config)
	c.made++
	return cardQueue{q, c}, err
}

func (q cardQueue) Destroy() {
	q.Queue.Destroy()
	q.card.locked(func() { q.card.destroyed++ })
}

func (c *card) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func (c *card) counts() (made, destroyed int) {
	c.locked(func() { made, destroyed = c.made, c.destroyed })
	return made, destroyed
}

// newCardRig returns a device whose pool grows beyond its usual size only if a test shortens stallTime.
func newCardRig(t *testing.T, limit int) (*rig, *card) {
	r := newRig(t, imageV6)
	c := &card{Agent: r.agent, limit: limit}
	p := NewPools(r.runtime).byCard[0]
	r.pool, p.agent, p.stallTime = p, c, time.Hour
	t.Cleanup(func() {
		for q := range r.queues {
			q.Close()
		}
		// The runtime of a real pool is never closed, so nothing else waits for a hardware queue that is being made.
		must.Eventually(context.Background(), t, "the pool has stopped growing", func() bool {
			p.mu.Lock()
			defer p.mu.Unlock()
			return !p.growing
		})
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, h := range p.hardware {
			h.withdraw()
		}
	})
	return r, c
}

func (r *rig) manyQueues(n int) (queues []*testQueue) {
	for range n {
		queues = append(queues, r.queue())
	}
	return queues
}

func TestQueuesThatTakeTurnsNeedOneHardwareQueue(t *testing.T) {
	r, c := newCardRig(t, 127)
	for _, q := range r.manyQueues(300) {
		must.OK(r, q.Launch(r.launch("empty")))
		q.sync()
		q.Close()
	}
	if made, destroyed := c.counts(); made != 1 || destroyed != 0 {
		t.Errorf("%d hardware queues were made, and %d destroyed", made, destroyed)
	}
}

func TestRandomWaitsOnFewHardwareQueues(t *testing.T) {
	for _, limit := range []int{1, 2, 127} {
		r, c := newCardRig(t, limit)
		rng, queues := rand.New(rand.NewPCG(uint64(limit), 0)), r.manyQueues(200)
		sum, spare, want := r.alloc(8), r.alloc(8), uint64(0)
		last := queues[0]
		open := r.block(last)
		for step := range uint64(600) {
			q := queues[rng.IntN(len(queues))]
			if at := last.marker(false); q != last {
				must.OK(r, q.Wait(last.queue, at))
			}
			must.OK(r, q.Launch(r.launch("fold", sum, step)))
			if step%5 == 0 {
				must.OK(r, q.Copy(spare, sum, 8))
				sum, spare = spare, sum
			}
			if last, want = q, want*31+step; step == 300 {
				open()
			}
		}
		if last.sync(); *mem.At[uint64](sum) != want {
			t.Errorf("with %d hardware queues, the steps ran out of order", limit)
		}
		if made, _ := c.counts(); made > usualHardwareQueues {
			t.Errorf("%d hardware queues were made", made)
		}
	}
}

func TestWaitsForResidentKernelLeaveHardwareQueuesFree(t *testing.T) {
	r, _ := newCardRig(t, 127)
	resident, waiters := r.queue(), r.manyQueues(50)
	open := r.block(resident)
	at := resident.marker(false)
	for _, q := range waiters {
		must.OK(r, q.Wait(resident.queue, at))
		q.marker(false)
		r.queue().sync()
	}
	waiters[0].stuck()
	open()
	for _, q := range waiters {
		q.reach(q.last)
	}
}

func TestPoolGrowsPastResidentKernelsUpToItsBound(t *testing.T) {
	r, c := newCardRig(t, 127)
	r.pool.stallTime = time.Millisecond
	for range maxHardwareQueues - 1 {
		r.block(r.queue())
	}
	r.queue().sync()

	open, late := r.block(r.queue()), r.queue()
	late.stuck()
	open()
	late.reach(late.last)
	if made, _ := c.counts(); made != maxHardwareQueues {
		t.Errorf("%d hardware queues were made", made)
	}
}

func TestQueueThatIsNeverIdleStarvesNoOther(t *testing.T) {
	r, _ := newCardRig(t, 1)
	busy, other := r.queue(), r.queue()
	open := r.block(busy)
	at := other.marker(false)
	r.block(busy)
	open()
	other.reach(at)
}

func TestFaultOnCardFailsOneQueue(t *testing.T) {
	r, _ := newCardRig(t, 1)
	q, waiter, healthy, out := r.queue(), r.queue(), r.queue(), r.alloc(8)
	open := r.block(q)
	must.OK(r, q.Launch(r.launch("fold", out+8, 1)))
	bad := q.marker(false)
	must.OK(r, waiter.Wait(q.queue, bad))
	must.OK(r, waiter.Launch(r.launch("fold", out, 1)))
	must.OK(r, healthy.Launch(r.launch("fold", out, 7)))
	must.OK(r, q.Launch(r.launch("fold", out, 1))) // it waits on the host, for the next hardware queue
	open()

	healthy.sync() // though nobody has closed q
	q.Await(r.ctx, bad)
	_, err := q.Progress()
	must.Fail(t, err, backend.ErrFault)
	if waiter.stuck(); *mem.At[uint64](out) != 7 {
		t.Error("work ran after the fault")
	}
}

func TestCloseOnCardAbortsOnlyUnfinishedWork(t *testing.T) {
	r, c := newCardRig(t, 1)
	resident, next := r.queue(), r.queue()
	r.block(resident)
	at := next.marker(false)
	resident.Close()
	next.reach(at)
	next.Close()
	if made, destroyed := c.counts(); made != 2 || destroyed != 1 {
		t.Errorf("%d hardware queues were made, and %d destroyed", made, destroyed)
	}
}

func TestDriverThatMakesNoHardwareQueue(t *testing.T) {
	r, c := newCardRig(t, 1)
	resident, q := r.queue(), r.queue()
	r.block(resident)
	at := q.marker(false)
	c.locked(func() { c.limit = 0 })
	resident.Close()
	q.Await(r.ctx, at)
	_, progress := q.Progress()
	if _, err := r.NewQueue(); !errors.Is(err, backend.ErrOutOfMemory) || !errors.Is(progress, backend.ErrOutOfMemory) {
		t.Errorf("a new queue got %v, and a waiting one %v", err, progress)
	}
}

func TestLossReachesQueuesWithNoHardwareQueue(t *testing.T) {
	r, _ := newCardRig(t, 1)
	q := r.queue()
	r.pool.onError(r.pool.hardware[0], &hsa.Error{Err: errors.New("reset"), Fatal: true})
	if _, err := q.Progress(); !errors.Is(err, backend.ErrDeviceLost) || r.Err() == nil {
		t.Errorf("got %v, and %v for the device", err, r.Err())
	}
}

func TestKernelIsToldItsHardwareQueue(t *testing.T) {
	r, _ := newCardRig(t, 1)
	q, l := r.queue(), r.launch("empty")
	k := *l.Kernel.(*kernel)
	k.argsSize, k.hidden = 8, []hiddenArg{{size: 8, value: hiddenValues[hiddenQueuePointer], isQueue: true}}
	l.Kernel = &k
	must.OK(r, q.Launch(l))
	if q.sync(); *mem.At[uint64](q.args.addr) != r.pool.hardware[0].ring.ABI().Address() {
		t.Errorf("it was given %#x", *mem.At[uint64](q.args.addr))
	}
}

func TestFullQueueOnCardDoesNotBlock(t *testing.T) {
	r, _ := newCardRig(t, 1)
	q, other, a := r.queue(), r.queue(), r.alloc(8)
	open := r.block(q)
	for range (q.Capacity() - 2) / 2 {
		must.OK(r, q.Fill(a, []byte{0}, 8))
		must.OK(r, q.Launch(r.launch("fold", a, 9)))
	}
	q.marker(false)
	other.stuck()
	open()
	other.reach(other.last)
}

func TestLaunchOnCardDoesNotAllocate(t *testing.T) {
	r, _ := newCardRig(t, 127)
	queues, l := r.manyQueues(2), r.launch("empty")
	burst := func() {
		for _, q := range queues {
			for range backend.MarkerInterval - 1 {
				must.OK(r, q.Launch(l))
			}
			q.sync()
		}
	}
	if allocations := testing.AllocsPerRun(100, burst); allocations > 0 {
		t.Errorf("bursts of launches allocate %v times", allocations)
	}
}
