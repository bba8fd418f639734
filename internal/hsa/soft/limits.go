package soft

// docs/reference/limits.md lists these.
const (
	// MaxGPUs is the most GPUs that a runtime can have.
	MaxGPUs = 32

	maxMemory  = 64 << 40 // half of what a process can address
	maxQueues  = 1 << 16
	maxSignals = 1 << 21

	// maxVirtualObjects bounds the reservations, memory handles, mappings and attached buffers together. Each takes some
	// of the 65,530 mappings that Linux gives a process, and Go ends the process if it needs one more.
	maxVirtualObjects = 1 << 14

	// The sizes that a queue may have, in packets.
	minQueueSize = 1
	maxQueueSize = 128 << 10

	// maxOverlap is how many long dispatches of one queue can run at once.
	maxOverlap = 64
)
