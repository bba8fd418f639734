//go:build linux

package cuda

import (
	"unsafe"

	cu "github.com/doorbell/doorbell/internal/driver/cuda"
)

// This file is how a queue's calls reach the driver: from the submitter, or from the batcher, alone or in chains.

// The routes that a kernel's launches may take. A launch that is left with the batcher can no longer be refused.
const (
	untried   uint32 = iota // the driver may refuse the kernel itself
	direct                  // it may refuse some launches, or the arguments are too large to keep
	unchained               // a chain cannot take it
	chained
)

const (
	maxBatchedArgs = 4096

	// farBehind is how many unfinished commands keep the GPU busy for longer than the batcher takes to start.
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
	case argBytes > maxBatchedArgs || has(cu.FuncClusterMustBeSet) || has(cu.FuncClusterWidth):
		return direct // with clusters, the driver refuses a grid that they do not divide
	case argBytes > maxChainedArgs:
		return unchained
	}
	return chained
}

// submit makes the queue's next call, or leaves it with the batcher.
func (q *queue) submit() (err error) {
	if q.timeline.shared {
		q.dev.shared.mu.Lock()
		defer q.dev.shared.mu.Unlock()
		if err := q.pickStream(); err != nil {
			return err
		}
	}
	switch c := &q.next; {
	case c.kernel != nil && c.kernel.route.Load() < unchained:
		q.batcher.drain()
		err = q.callNow(c)
	case !q.batcher.take(c):
		if c.kernel != nil && q.dev.batching && !q.timeline.shared {
			q.batcher.launching(q.unfinished() >= farBehind) // it gets no call before this one has been made
		}
		err = q.callNow(c)
	}
	if err == nil {
		q.pastMarker = q.next.function != cu.StreamWriteValue64
	}
	return err
}

func (q *queue) callNow(c *call) error {
	q.dev.submitLock.RLock()
	defer q.dev.submitLock.RUnlock()
	return q.dev.do(func() error { return q.perform(c) })
}

// perform needs submitLock read-locked and the context current. The call and its data must be on the heap.
func (q *queue) perform(c *call) error {
	args := c.args[:c.count]
	args[c.streamArg] = q.stream()
	if c.kernel != nil {
		args[len(args)-1] = q.extras.with(c.data)
	}
	err := invoke(c.function, args...)
	defer q.timeline.stream.setBusy()
	switch {
	case c.function == cu.StreamWaitEvent:
		c.event.undelivered.Add(-1)
	case err != nil:
	case c.function == cu.StreamWriteValue64:
		q.timeline.stream.counter.Store(q.timeline.reached)
		q.dev.record(c.event, q.stream())
		q.timeline.delivered.Store(c.marker)
	case c.kernel != nil && c.kernel.route.Load() == untried:
		c.kernel.route.Store(c.kernel.chooseRoute(len(c.data)))
	}
	return err
}

func (c *call) chainable() bool { return c.kernel != nil && c.kernel.route.Load() == chained }

// choose returns how many of the first calls make a batch, given how many the burst has had before them. A batch is a
// chain or else one call, and what follows up to the next launch that may begin a chain. Anything but a launch ends a
// chain, so each marker is written as soon as the work before it has finished, whatever comes after.
func (w *worker) choose(calls backlog, before int) int {
	run := 0
	for limit := min(calls.len, max(firstChain, before), chainLengths[0]); run < limit && calls.at(run).chainable(); {
		run++
	}
	n := 1
	if w.chain = nil; run >= shortestChain && w.borrowChains() {
		w.chain, n = w.chains.longest(run)
	}
	for n < calls.len && !calls.at(n).chainable() {
		n++
	}
	return n
}

// prepare rewrites the chain while earlier batches are still being delivered.
func (w *worker) prepare(batch backlog) {
	if w.chain == nil {
		return
	}
	w.q.whileOpen(func() error {
		if !w.chains.write(w.chain, batch) {
			w.chain = nil
		}
		return nil
	})
}

// deliver launches the chain and makes the other calls. If the driver refuses the chain, it makes every call by itself.
func (w *worker) deliver(batch backlog) {
	q := w.q
	q.whileOpen(func() (err error) {
		made := 0
		if w.chain != nil && w.chains.launch(w.chain, q.stream()) {
			w.chains.last.begin(q.timeline, q.timeline.delivered.Load())
			q.timeline.stream.setBusy()
			made = len(w.chain.nodes)
		}
		for ; made < batch.len && err == nil; made++ {
			err = q.perform(batch.at(made))
		}
		return err
	})
}

// whileOpen runs f as the batcher must call the driver, unless the queue has ended. Package core has checked each call,
// and the driver has taken each kernel before, so only a loss is expected.
func (q *queue) whileOpen(f func() error) {
	d := q.dev
	d.submitLock.RLock()
	defer d.submitLock.RUnlock()
	if d.closed || q.final.Load() != nil {
		return
	}
	if err := d.do(f); err != nil {
		q.end(d.check(asLoss(err)))
	}
}
