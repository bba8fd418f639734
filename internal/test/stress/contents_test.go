package stress

import (
	"context"
	"slices"

	"github.com/doorbell/doorbell"
)

// This file has the actions that change or check what buffers hold.

const (
	ownBuffers = 6
	largeWords = 5 << 20 / 4
)

type buffer struct {
	*doorbell.Buffer[uint32]
	lifetime

	want []uint32 // what it holds after the work so far, if that succeeds
	host []uint32 // the memory, if it is the actor's own
	last *queue   // has that work
}

// buffer returns one that later work on q may use, or nil.
func (a *actor) buffer(q *queue) *buffer {
	i := a.rng.IntN(len(a.buffers))
	b := a.buffers[i]
	for try := 1; try < len(a.buffers) && b != nil && b.last.dev != q.dev; try++ {
		i = (i + 1) % len(a.buffers)
		b = a.buffers[i]
	}
	if b != nil && b.last.dev == q.dev && (!b.last.mustFail.Load() && !b.isOver() || a.chance(8)) && a.handOver(b, q) {
		return b
	}
	if b != nil {
		b.close()
	}
	a.buffers[i] = a.newBuffer(q)
	return a.buffers[i]
}

// onBuffer makes an action of one that needs a buffer.
func onBuffer(action func(*actor, context.Context, *queue, *buffer)) func(*actor, context.Context, *queue) {
	return func(a *actor, ctx context.Context, q *queue) {
		if b := a.buffer(q); b != nil {
			action(a, ctx, q, b)
		}
	}
}

func (a *actor) handOver(b *buffer, q *queue) bool {
	if b.last != q {
		if e := a.record(b.last, false); e == nil || !a.wait(q, e) {
			return false
		}
		b.last = q
	}
	return true
}

func (a *actor) newBuffer(q *queue) *buffer {
	n := 1 + a.rng.IntN(1<<a.rng.IntN(11))
	switch {
	case a.chance(30):
		n += 20_000
	case a.large && a.chance(100):
		n += largeWords
	}
	b, d := &buffer{want: make([]uint32, n), last: q}, q.dev
	if !a.try(call{name: "Alloc", uses: []*lifetime{&d.lifetime}}, func() (err error) {
		switch a.rng.IntN(6) {
		case 0:
			b.Buffer, err = doorbell.AllocHost[uint32](d.Device, n)
		case 1:
			b.Buffer, err = doorbell.AllocManaged[uint32](d.Device, n)
		case 2, 3:
			b.host = make([]uint32, n)
			b.Buffer, err = doorbell.Pin(d.Device, b.host)
		default:
			b.Buffer, err = doorbell.Alloc[uint32](d.Device, n)
		}
		return err
	}) {
		return nil
	}
	b.closer = b.Close
	a.objects.add(&b.lifetime)
	if !a.try(b.call(context.Background(), "Fill"), func() error { return b.Fill(context.Background(), q.Queue, 0) }) {
		return nil
	}
	return b
}

func (b *buffer) call(ctx context.Context, name string, others ...*lifetime) call {
	return call{name: name, ctx: ctx, queue: b.last, uses: append(others, &b.lifetime)}
}

// span is part of a buffer.
type span struct {
	*doorbell.Buffer[uint32]
	want []uint32
}

func (a *actor) spanOf(b *buffer, n int) span {
	from := a.rng.IntN(len(b.want) - n + 1)
	return span{b.Slice(from, from+n), b.want[from : from+n]}
}

// lengthUpTo is often all.
func (a *actor) lengthUpTo(n int) int { return min(n, 1+a.rng.IntN(2*n)) }

func (a *actor) write(ctx context.Context, q *queue, b *buffer) {
	s, x := a.spanOf(b, a.lengthUpTo(b.Len())), a.rng.Uint32()
	src := make([]uint32, s.Len())
	for i := range src {
		src[i] = x + uint32(i)
	}
	if a.try(b.call(ctx, "Write"), func() error { return s.Write(ctx, q.Queue, src) }) {
		copy(s.want, src)
	}
	clear(src) // it is the caller's again
}

func (a *actor) read(ctx context.Context, q *queue, b *buffer) {
	s, mustFail := a.spanOf(b, a.lengthUpTo(b.Len())), q.mustFail.Load()
	got := make([]uint32, s.Len())
	if a.try(b.call(ctx, "Read"), func() error { return s.Read(ctx, q.Queue, got) }) {
		if a.compare("Read", got, s.want); mustFail {
			a.Error("Read succeeded after work that fails")
		}
	}
	clear(got)
}

func (w *world) compare(who string, got, want []uint32) {
	w.compared.Add(1)
	for i := range want {
		if got[i] != want[i] {
			w.Errorf("%s found %#x in element %d of %d, want %#x", who, got[i], i, len(want), want[i])
			return
		}
	}
}

func (a *actor) fill(ctx context.Context, q *queue, b *buffer) {
	s, x := a.spanOf(b, a.lengthUpTo(b.Len())), a.rng.Uint32()
	if a.try(b.call(ctx, "Fill"), func() error { return s.Fill(ctx, q.Queue, x) }) {
		for i := range s.want {
			s.want[i] = x
		}
	}
}

func (a *actor) copy(ctx context.Context, q *queue) {
	dst, src := a.buffer(q), a.buffer(q) // which may be the same
	if dst == nil || src == nil {
		return
	}
	n := a.lengthUpTo(min(dst.Len(), src.Len()))
	to, from := a.spanOf(dst, n), a.spanOf(src, n)
	if a.try(dst.call(ctx, "CopyFrom", &src.lifetime), func() error { return to.CopyFrom(ctx, q.Queue, from.Buffer) }) {
		copy(to.want, from.want)
	}
}

func (a *actor) mix(ctx context.Context, q *queue)   { a.mixTimes(ctx, q, 1, 4096) }
func (a *actor) burst(ctx context.Context, q *queue) { a.mixTimes(ctx, q, a.rng.IntN(longestBurst), 8) }

func (a *actor) mixTimes(ctx context.Context, q *queue, times, longest int) {
	dst, src := a.buffer(q), a.buffer(q) // which may be the same
	if dst == nil || src == nil {
		return
	}
	n, p := a.lengthUpTo(min(dst.Len(), src.Len(), longest)), a.program(q.dev)
	to, from := a.spanOf(dst, n), a.spanOf(src, n)
	if dst == src {
		from = to
	}
	for range times {
		x := a.rng.Uint32()
		if a.launch(dst.call(ctx, "mix", &src.lifetime), p, doorbell.Cover(n, 64), to.Buffer, from.Buffer, uint32(n), x) {
			mix(to.want, from.want, x)
		}
	}
}

// mix is the kernel of that name.
func mix(dst, src []uint32, x uint32) {
	for i := range dst {
		dst[i] = dst[i]*31 + src[i] + x
	}
}

// inspect has a host function check a buffer of the actor's own memory, and change it.
func (a *actor) inspect(ctx context.Context, q *queue, b *buffer) {
	if b.host == nil {
		return
	}
	want := slices.Clone(b.want)
	if a.call(ctx, q, func(context.Context) {
		a.compare("a host function", b.host, want)
		b.host[0]++
	}) {
		b.want[0]++
	}
}
