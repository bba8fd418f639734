package hsa

// Witness looks for races in what a runtime does, and so has to know what orders the work. A back end reads signals for
// its own reasons, such as to recycle them, and skips waits that it knows to be over. So it says which are meant.
type Witness interface {
	// Proof returns what the completion of a signal vouches for.
	Proof(Signal) Proof

	// Learn orders all that the host submits from now on after the work in a proof.
	Learn(Proof)

	// Vouch makes a signal vouch for a proof's work and no other. The proof may be nil.
	Vouch(Signal, Proof)

	// Pair says that reports should call a mover's transfers the queue's.
	Pair(Queue, CopyQueue)

	// Forget says that whatever has touched some memory is over.
	Forget(addr, size uint64)

	// Trust says that the waves of a dispatch have no races in the allocation of host memory at addr.
	Trust(addr uint64)
}

// Proof is a set of work that has finished. Only the Witness that made it can read it.
type Proof any
