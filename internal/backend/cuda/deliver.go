//go:build linux

package cuda

import (
	"unsafe"

	cu "github.com/doorbell/doorbell/internal/driver/cuda"
)

// This file is how a queue's calls reach the driver: from the submitter, or from the feeder, alone or in chains.

// The routes that a kernel's launches may take. A launch that is left with the feeder can no longer be refused.
const (
	untried  uint32 = iota // the driver may refuse the kernel itself
	direct                 // it may refuse some launches, or the arguments are too large to keep
	fedAlone               // a chain cannot take it
	chained
)

const (
	maxFedArgs = 4096

	// farBehind is how many unfinished commands keep the GPU busy for longer than the feeder takes to start.
	farBehind = 128

	// firstChain is the longest that a burst begins with. Each later one may be as long as all before it together, so
	// that the GPU has work while it is being written.
	firstChain = 8
)

// chooseRoute is for a kernel that the driver has launched. It needs the context current.
func (k *kernel) chooseRoute(argBytes int) uint32 {
	has := func(attribute uintptr) bool {
		var value int32
		return cu.FuncGetAttribute.Status(uintptr(unsafe.Pointer(&value)), attribute, k.function) == cu.Success && value != 0
	}
	switch {
	case argBytes > maxFedArgs || has(cu.FuncClusterMustBeSet) || has(cu.FuncClusterWidth):
		return direct // with clusters, the driver refuses a grid that they do not divide
	case argBytes > maxChainedArgs:
		return fedAlone
	}
	return chained
}

// submit makes the queue's next call, or leaves it with the feeder.
func (q *queue) submit() (err error) {
	if q.lane.shared {
		q.dev.shared.mu.Lock()
		defer q.dev.shared.mu.Unlock()
		if err := q.pickStream(); err != nil {
			return err
		}
	}
	switch c := &q.next; {
	case c.kernel != nil && c.kernel.route.Load() < fedAlone:
		q.feeder.drain()
		err = q.callNow(c)
	case !q.feeder.take(c):
		if c.kernel != nil && q.dev.batching && !q.lane.shared {
			q.feeder.launching(q.unfinished() >= farBehind) // it gets no call before this one has been made
		}
		err = q.callNow(c)
	}
	if err == nil {
		q.unmarked = q.next.function != cu.StreamWriteValue64
	}
	return err
}

func (q *queue) callNow(c *call) error {
	q.dev.gate.RLock()
	defer q.dev.gate.RUnlock()
	return q.dev.do(func() error { return q.perform(c) })
}

// perform needs the gate read-locked and the context current. The call and its data must be on the heap.
func (q *queue) perform(c *call) error {
	args := c.args[:c.count]
	args[c.streamArg] = q.stream()
	if c.kernel != nil {
		args[len(args)-1] = q.extras.with(c.data)
	}
	err := invoke(c.function, args...)
	defer q.lane.stream.markBusy()
	switch {
	case c.function == cu.StreamWaitEvent:
		c.event.undelivered.Add(-1)
	case err != nil:
	case c.function == cu.StreamWriteValue64:
		q.lane.stream.board.Store(q.lane.board)
		q.dev.record(c.event, q.stream())
		q.lane.delivered.Store(c.mark)
	case c.kernel != nil && c.kernel.route.Load() == untried:
		c.kernel.route.Store(c.kernel.chooseRoute(len(c.data)))
	}
	return err
}

// chainer is the courier that makes runs of launches through chains.
type chainer struct {
	q      *queue
	chains *chainSet // borrowed for this burst, or nil
	chain  *chain    // for the launches that begin this batch, or nil
}

func (c *chainer) equip() bool {
	if c.chains == nil {
		c.chains = c.q.dev.borrowChains(c.q.lane)
	}
	return c.chains != nil
}

func (c *chainer) rest() {
	if c.chains != nil {
		c.q.dev.returnChains(c.chains)
	}
	c.chains = nil
}

func (c *call) chainable() bool { return c.kernel != nil && c.kernel.route.Load() == chained }

// choose takes a chain or else one call, and what follows up to the next launch that may begin a chain. Anything but a
// launch ends a chain, so each mark is written as soon as the work before it has finished, whatever comes after.
func (c *chainer) choose(calls backlog, before int) int {
	run := 0
	for limit := min(calls.len, max(firstChain, before), chainLengths[0]); run < limit && calls.at(run).chainable(); {
		run++
	}
	n := 1
	if c.chain = nil; run >= shortestChain && c.equip() {
		c.chain, n = c.chains.longest(run)
	}
	for n < calls.len && !calls.at(n).chainable() {
		n++
	}
	return n
}

func (c *chainer) prepare(batch backlog) {
	if c.chain == nil {
		return
	}
	c.q.whileOpen(func() error {
		if !c.chains.write(c.chain, batch) {
			c.chain = nil
		}
		return nil
	})
}

// deliver makes each call by itself if the driver did not take the chain.
func (c *chainer) deliver(batch backlog) {
	q := c.q
	q.whileOpen(func() (err error) {
		made := 0
		if c.chain != nil && c.chains.launch(c.chain, q.stream()) {
			c.chains.last.begin(q.lane, q.lane.delivered.Load())
			q.lane.stream.markBusy()
			made = len(c.chain.nodes)
		}
		for ; made < batch.len && err == nil; made++ {
			err = q.perform(batch.at(made))
		}
		return err
	})
}

// whileOpen runs f as the feeder must call the driver, unless the queue has ended. The root has checked each call, and
// the driver has taken each kernel before, so only a loss is expected.
func (q *queue) whileOpen(f func() error) {
	d := q.dev
	d.gate.RLock()
	defer d.gate.RUnlock()
	if d.closed || q.final.Load() != nil {
		return
	}
	if err := d.do(f); err != nil {
		q.end(d.check(asLoss(err)))
	}
}
