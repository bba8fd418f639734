package conformance

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

// manyQueues is more than a card has hardware queues, channels or spare streams.
const manyQueues = 200

// node is a kernel in a graph of dependencies. It adds up the results of the earlier nodes that it waits for.
type node struct {
	queue int
	after []int
}

// path returns nodes that each wait for the one before, on the queues that next names.
func path(length int, next func(i int) (queue int)) []node {
	nodes := []node{{queue: next(0)}}
	for i := 1; i < length; i++ {
		nodes = append(nodes, node{next(i), []int{i - 1}})
	}
	return nodes
}

func randomGraph(seed uint64) []node {
	rng := rand.New(rand.NewPCG(seed, 0))
	nodes := []node{{}}
	for i := 1; i < 2*manyQueues; i++ {
		n := node{queue: rng.IntN(manyQueues)}
		for range 1 + rng.IntN(3) {
			n.after = append(n.after, rng.IntN(i))
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func fanOut() []node {
	nodes := []node{{}}
	for queue := 1; queue < manyQueues; queue++ {
		nodes = append(nodes, node{queue, []int{0}})
	}
	return nodes
}

// In each of these graphs, every node depends on the first.
var graphs = []struct {
	name  string
	nodes []node
}{
	{"chain", path(manyQueues, func(i int) int { return i })},
	{"chain backwards", path(manyQueues, func(i int) int { return manyQueues - 1 - i })},
	{"ring", path(3*manyQueues, func(i int) int { return i % manyQueues })},
	{"fan-out", fanOut()},
	{"random 1", randomGraph(1)},
	{"random 2", randomGraph(2)},
}

func (r *rig) queues(n int) []*doorbell.Queue {
	queues := make([]*doorbell.Queue, n)
	for i := range queues {
		queues[i] = r.queue()
	}
	return queues
}

// runGraph runs nodes on new queues, after the rig's own. It calls submitted before it waits for the results.
func (r *rig) runGraph(name string, nodes []node, submitted func(last *doorbell.Event)) {
	// A node's word starts as a seed that its sum includes, so a sum that was read too soon shows.
	want := series[uint32](len(nodes), 1)
	words := pinned(r, want...)
	var spans []span
	for i, n := range nodes {
		spans = append(spans, span{words.Slice(i, i+1).Addr(), 1})
		for _, earlier := range n.after {
			spans = append(spans, span{words.Slice(earlier, earlier+1).Addr(), 1})
			want[i] += want[earlier]
		}
	}
	table, queues := pinned(r, spans...), r.queues(manyQueues)

	must.OK(r, queues[nodes[0].queue].Wait(r.record(r.q)))
	var events []*doorbell.Event
	for i, n := range nodes {
		q, count := queues[n.queue], 1+len(n.after)
		for _, earlier := range n.after {
			must.OK(r, q.Wait(events[earlier]))
		}
		r.run(q, "sum_spans", words.Slice(i, i+1), table, uint32(count))
		table, events = table.Slice(count, table.Len()), append(events, r.record(q))
	}
	submitted(events[len(events)-1])
	for _, q := range queues {
		if err := q.Sync(r.ctx); err != nil {
			r.Fatalf("%s: %v", name, err)
		}
		must.OK(r, q.Close())
	}
	if !slices.Equal(words.Host(), want) {
		r.Errorf("%s: a kernel ran before one that it waits for", name)
	}
}

func TestManyQueuesWaitForOneAnother(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, g := range graphs {
			r.runGraph(g.name, g.nodes, func(*doorbell.Event) {})
		}
	})
}

// The queues are made while the kernel runs. It ends only once a further queue gets past all those that wait for it.
func TestManyQueuesWaitForResidentKernel(t *testing.T) {
	onEach(t, func(r *rig) {
		for _, g := range graphs {
			gate := r.gate()
			r.run(r.q, "gate", gate)
			r.runGraph(g.name, g.nodes, func(last *doorbell.Event) {
				r.pending(last)
				r.run(r.queue(), "set_signal", gate, int64(1))
			})
		}
	})
}

func TestResidentKernelHoldsUpNoneOfManyQueues(t *testing.T) {
	onEach(t, func(r *rig) {
		r.block(r.q)
		queues, want := r.queues(manyQueues), series[uint32](manyQueues, 1)
		words := pinned(r, make([]uint32, manyQueues)...)
		for i, q := range queues {
			r.run(q, "store", words.Slice(i, i+1), uint32(0)) // so that each has been given a place
		}
		r.block(queues[manyQueues-1])
		for i, q := range queues[:manyQueues-1] {
			r.run(q, "store", words.Slice(i, i+1), want[i])
			must.OK(r, q.Sync(r.ctx))
		}
		same(r, words.Host()[:manyQueues-1], want[:manyQueues-1]...)
	})
}

// More kernels stay resident than an NVIDIA context has channels, and an event follows each.
func TestManyResidentKernelsWaitForOneQueue(t *testing.T) {
	onEach(t, func(r *rig) {
		gate := r.gate()
		var events []*doorbell.Event
		for _, q := range r.queues(10) {
			r.run(q, "gate", gate)
			events = append(events, r.record(q))
		}
		r.usable()
		r.pending(events[len(events)-1])
		r.run(r.q, "set_signal", gate, int64(1))
		for _, e := range events {
			must.OK(r, e.Sync(r.ctx))
		}
	})
}
