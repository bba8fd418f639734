package core

import (
	"context"
	"errors"
	"slices"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/core/args"
	"github.com/doorbell/doorbell/internal/core/staging"
)

// Write queues a copy from a Go slice, which the caller may reuse on return.
func Write[T any](ctx context.Context, q *Queue, dst *Buffer, src []T) error {
	if err := dst.check(ctx, q, len(src)); err != nil {
		return err
	}
	return q.write(ctx, dst, args.Bytes(src))
}

// Read copies to a Go slice, after the queue's earlier work.
func Read[T any](ctx context.Context, q *Queue, src *Buffer, dst []T) error {
	if err := src.check(ctx, q, len(dst)); err != nil {
		return err
	}
	return q.read(ctx, src, args.Bytes(dst))
}

// check reports why q may not move n elements to or from the buffer.
func (b *Buffer) check(ctx context.Context, q *Queue, n int) error {
	switch {
	case b == nil || b.owner == nil:
		return errNilBuffer
	case q.isNil():
		return errNilQueue
	case n > b.len:
		return backend.Invalidf("%d elements, and the buffer has %d", n, b.len)
	}
	if err := q.dev.checkUsable(b.owner); err != nil {
		return err
	}
	return contextErr(ctx)
}

func (q *Queue) write(ctx context.Context, v *Buffer, src []byte) error {
	t := transfer{writeName, len(src)}
	direct := func() error {
		if v.mapped != nil {
			return q.dev.hostCopy(v.mapped, src)
		}
		return q.dev.bulkCopy(upload, v.addr, src)
	}
	// Staging frees the caller from the queue, at the price of one more copy. On an idle queue that pays only where
	// the data has to go through pinned memory anyway, and is too little for the parallel copier.
	if (len(src) > 0 && v.mapped != nil || len(src) > staging.MaxBlock) && !q.dev.detectsRaces {
		if err := q.runOnHost(ctx, v.owner, onlyIfIdle, t, direct); !errors.Is(err, errBusy) {
			return err
		}
	}

	b := newBatch()
	defer b.recycle()
	lent, ok := b.stage(q.dev, v.addr, src)
	defer lent.putBack()
	if !ok {
		return q.runOnHost(ctx, v.owner, whenever, t, direct)
	}
	b.transfer = t
	b.use(v.owner)
	_, err := q.enqueue(ctx, b)
	return err
}

func (q *Queue) read(ctx context.Context, v *Buffer, dst []byte) error {
	if len(dst) == 0 {
		return q.Sync(ctx)
	}
	t := transfer{readName, len(dst)}
	if v.mapped != nil && !q.dev.detectsRaces {
		return q.runOnHost(ctx, v.owner, whenever, t, func() error { return q.dev.hostCopy(dst, v.mapped) })
	}
	block := q.dev.stagingBlock(len(dst))
	if block == nil {
		return q.runOnHost(ctx, v.owner, whenever, t, func() error { return q.dev.bulkCopy(download, v.addr, dst) })
	}
	defer block.putBack()

	b := newBatch()
	defer b.recycle()
	b.transfer = t
	b.use(v.owner)
	b.use(&block.resource)
	b.copy(block.mem.Addr, v.addr, uint64(len(dst)))
	b.endWithMarker()
	end, err := q.enqueue(ctx, b)
	if err != nil {
		return err
	}
	if err := q.awaitAs(ctx, readName, end, b.awaited); err != nil {
		return q.report(err)
	}
	return q.dev.hostCopy(dst, block.mem.Host)
}

// Copy queues a copy between two buffers, which may overlap.
func Copy(ctx context.Context, q *Queue, dst, src *Buffer) error {
	if err := src.check(ctx, q, 0); err != nil {
		return err
	}
	if err := dst.check(ctx, q, src.len); err != nil {
		return err
	}
	b := newBatch()
	defer b.recycle()
	b.transfer.name = copyName
	b.use(dst.owner)
	b.use(src.owner)
	switch distance := max(dst.addr, src.addr) - min(dst.addr, src.addr); {
	case distance == 0:
	case distance >= src.size:
		b.copy(dst.addr, src.addr, src.size)
	default: // they overlap
		between, err := q.dev.allocate(backend.DeviceMemory, src.size)
		if err != nil {
			return err
		}
		defer between.close()
		b.use(&between.resource)
		b.copy(between.mem.Addr, src.addr, src.size)
		b.copy(dst.addr, between.mem.Addr, src.size)
	}
	_, err := q.enqueue(ctx, b)
	return err
}

// Fill queues the setting of every element to one value.
func Fill[T any](ctx context.Context, q *Queue, v *Buffer, element T) error {
	if err := v.check(ctx, q, 0); err != nil {
		return err
	}
	value := args.Bytes([]T{element})
	b := newBatch()
	defer b.recycle()
	b.transfer.name = fillName
	b.use(v.owner)
	switch size := uint64(len(value)); {
	case v.size == 0:
	case size <= backend.MaxPattern:
		b.bytes = append(b.bytes, value...)
		b.commands = append(b.commands,
			command{kind: fillCommand, dst: v.addr, size: v.size / size, launch: backend.Launch{Args: b.bytes}})
	default: // put one element in place, and keep doubling it
		first, err := q.dev.allocate(backend.HostMemory, size)
		if err != nil {
			return err
		}
		defer first.close()
		if err := q.dev.hostCopy(first.mem.Host, value); err != nil {
			return err
		}
		b.use(&first.resource)
		b.copy(v.addr, first.mem.Addr, size)
		for ; size < v.size; size *= 2 {
			b.copy(v.addr+size, v.addr, min(size, v.size-size))
		}
	}
	_, err := q.enqueue(ctx, b)
	return err
}

// hostCopy copies to or from the device's memory, which Close must not unmap meanwhile.
func (d *Device) hostCopy(dst, src []byte) error {
	if !d.acquireBackend() {
		return errDeviceClosed
	}
	defer d.releaseBackend()
	copy(dst, src)
	return nil
}

// eagerMarkerSize is the size from which a staged copy is worth a marker, to have its blocks back once it is done.
const eagerMarkerSize = 64 << 10

// putBack returns a staging block to the pool, once no work uses it.
func (a *allocation) putBack() {
	if _, last := a.setClosed(); last {
		a.free()
	}
}

type blocks []*allocation

func (bs blocks) putBack() {
	for _, b := range bs {
		b.putBack()
	}
}

// stagingBlock returns a block of at least n bytes, or nil if there is none to be had.
func (d *Device) stagingBlock(n int) *allocation {
	if n > staging.MaxBlock {
		return nil
	}
	size, free := staging.BlockSize(n), func(b *allocation) { d.free(b.mem) }
	b, reserved := d.staging.Take(size, free)
	if b == nil && !reserved {
		d.poll()
		b, reserved = d.staging.Take(size, free)
	}
	if b != nil {
		for _, o := range d.observers {
			o.reused(b.mem)
		}
	}
	if !reserved {
		return b
	}

	b, err := d.allocate(backend.HostMemory, uint64(size))
	if err != nil {
		d.staging.Put(size, nil)
		return nil
	}
	b.noun, b.pooled = "staging block", true
	b.free = func() {
		b.state.Store(0)
		d.staging.Put(size, b)
	}
	return b
}

// stage copies src to staging blocks, and adds the copies from there to dst. The caller puts the blocks back after
// enqueuing the batch. If there were too few, the batch is of no use.
func (b *batch) stage(d *Device, dst uint64, src []byte) (lent blocks, ok bool) {
	if len(src) > staging.Budget {
		return nil, false
	}
	for chunk := range slices.Chunk(src, staging.MaxBlock) {
		block := d.stagingBlock(len(chunk))
		if block == nil {
			lent.putBack()
			return nil, false
		}
		lent = append(lent, block)
	}
	for i, block := range lent {
		offset := i * staging.MaxBlock
		chunk := src[offset:min(len(src), offset+staging.MaxBlock)]
		if d.hostCopy(block.mem.Host, chunk) != nil {
			return lent, false
		}
		b.use(&block.resource)
		b.copy(dst+uint64(offset), block.mem.Addr, uint64(len(chunk)))
	}
	if len(src) >= eagerMarkerSize {
		b.endWithMarker()
	}
	return lent, true
}
