package backend

import (
	"context"
	"errors"
)

// MarkerInterval is the most commands that the core submits to a queue without a Marker among them. So a back end
// can recycle slots, signals and argument blocks behind the markers that are reached, and need track nothing else.
const MarkerInterval = 64

// Weight returns how many commands a launch counts as, against a queue's capacity: drivers run out of space for
// arguments too.
func (l *Launch) Weight() int { return min(max(1, (len(l.Args)+4095)/4096), MaxWeight) }

// MaxWeight is the most that Weight returns.
const MaxWeight = 8

// MaxPattern is the length of the longest pattern that Fill is given.
const MaxPattern = 256

// ErrHoldWait is how Queue.Wait declines. It is no failure.
var ErrHoldWait = errors.New("the wait must be held in Go")

// Queue runs commands one after another. Each starts with no further call, once the one before it has finished, and
// sees all that it wrote.
//
// The commands are Launch, Copy, Fill, Marker and Wait. The core submits them one at a time, and never during or after
// Close. They do not block, keep none of the memory that their arguments point to, and in a steady state do not
// allocate. If one returns an error, it queued nothing. On a queue that has failed they may fail or do nothing.
//
// Progress, Await and Timestamp may be called at any moment, also during and after Close.
type Queue interface {
	// Capacity returns how many commands the queue can hold without blocking: at least 4*MarkerInterval. The core
	// counts each command as held until Progress has reported a marker that is the command or follows it.
	Capacity() int

	Launch(*Launch) error

	// Copy copies between ranges of any kind of memory, at any alignment. They do not overlap.
	Copy(dst, src, size uint64) error

	// Fill writes count copies of pattern from dst on. The pattern has any length up to MaxPattern, and dst any
	// alignment.
	Fill(dst uint64, pattern []byte, count uint64) error

	// Marker records the point after all earlier commands, as cuEventRecord or clEnqueueMarker does. When the queue
	// reaches it, their writes are visible to the host and to other queues. A timed marker also reads the device's clock.
	Marker(at Position, timed bool) error

	// Wait holds later commands until other, another queue of this device, reaches a marker that it has already
	// been given. Other may be long past the marker, may be taking commands meanwhile, and may be closed at any time,
	// before this call too. If it fails or is closed short of the marker, the later commands must never run: this queue
	// may simply stay blocked, and the core will close it.
	//
	// If a blocked queue could hold up others, Wait may return ErrHoldWait. The core then holds back the wait and what
	// follows it, and may ask again until the marker is reached.
	Wait(other Queue, marker Position) error

	// Progress returns the last marker reached, or zero. If the queue has failed it also returns why, and the position
	// is then final. A fault wraps ErrFault, and ErrDeviceLost too if it took the device with it.
	//
	// It is called often, so where it can it reads memory rather than asking a driver. It may notice a failure late, but
	// repeated calls must notice it, whether or not a marker follows the command that failed.
	Progress() (Position, error)

	// Await blocks until a marker that the queue has been given is reached, the queue fails or is closed, or ctx ends.
	// The core then asks Progress what happened. Await spins briefly before it sleeps, since it is the path of a
	// launch's round trip. However many goroutines wait for a queue, at most two are in Await.
	Await(ctx context.Context, marker Position)

	// Timestamp returns when a timed marker was reached. The core asks once for each, in order, after Progress has
	// reported it; until then the back end keeps the reading. It may be NoTimestamp.
	Timestamp(marker Position) Timestamp

	// Close discards unfinished commands, aborts a running one if the device can, and releases the queue, without
	// waiting for work. From then on Progress reports an error, ErrClosed if there was no other. The core closes a
	// queue when it is drained, has failed or is blocked for good, and when the device is closing. It may free the
	// memory of discarded commands straight afterwards.
	Close()
}

// Batcher is a Queue that can start several commands for less than it takes to start each.
type Batcher interface {
	// StartBatch lets the queue keep commands from starting until Flush, which the core calls as soon as it has
	// submitted those that it has, unless it has closed the queue.
	StartBatch()
	Flush()
}

// Lender is a Queue that lets the vendor's libraries give it work.
type Lender interface {
	// Lend is a command: the work that the borrower gives the queue. The core calls the loan once, holding no lock, and
	// submits nothing until that has returned. It may close the queue and the device meanwhile.
	Lend() Loan
}

// Loan runs use with the handles ready for the calling goroutine, and returns its error.
type Loan func(use func(Handles) error) error

// Handles are what the vendor's own API calls a queue and its device.
type Handles struct {
	Device          int
	Context, Stream uintptr
}
