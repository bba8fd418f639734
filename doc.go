// Package doorbell runs compiled GPU kernels from Go, with no cgo and no vendor toolkit: on NVIDIA cards, on AMD cards,
// and on a software AMD GPU that needs nothing but a CPU. Nothing has run on a real AMD card yet.
//
// [Open] a [Device], [Device.Load] an image, [Alloc] buffers, and give work to a [Queue]:
//
//	x.Write(ctx, q, input)
//	q.Launch(ctx, scale, doorbell.Cover(x.Len(), 256), x, float32(2), uint32(x.Len()))
//	x.Read(ctx, q, output)
//
// A few rules hold on every device:
//
//   - Sync blocks the caller; Wait orders a queue.
//   - A queue runs its work in order, and starts it with no further call.
//   - Everything is safe from any goroutine. There is no current device.
//   - Cancelling a context ends a wait, not the work.
//   - Work keeps what it uses alive, so Close may be called at any time and never waits for work. Nothing is released
//     by the garbage collector: close each object, or its device.
//   - A failure sticks to its queue, and reaches every event, queue and goroutine that waits for it.
package doorbell
