package hsa

// RaceAnnotator is how a back end tells a race detector what happens before what. The detector cannot infer that from
// signals: a back end also reads them just to recycle them, and skips waits that it knows to be over.
type RaceAnnotator interface {
	// ClockOf returns the work that happens before the completion of a signal.
	ClockOf(Signal) VectorClock

	// Acquire orders all that the host submits from now on after the work in a clock.
	Acquire(VectorClock)

	// SetClock replaces the work that happens before the completion of a signal. Nil is no work.
	SetClock(Signal, VectorClock)

	// Pair makes reports attribute a copy queue's transfers to the queue.
	Pair(Queue, CopyQueue)

	// Forget says that memory is reused, so earlier accesses cannot race with later ones.
	Forget(addr, size uint64)

	// Trust says that the waves of a dispatch have no races in the allocation of host memory at addr.
	Trust(addr uint64)
}

// VectorClock is a set of work that has finished. Only the RaceAnnotator that made it can read it.
type VectorClock any
