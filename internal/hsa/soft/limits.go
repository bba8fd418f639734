package soft

// docs/reference/limits.md lists these.
const (
	// MaxGPUs is the most GPUs that a runtime can have.
	MaxGPUs = 32

	maxMemory  = 64 << 40 // half of what a process can address
	maxQueues  = 1 << 16
	maxSignals = 1 << 21

	// The sizes that a queue may have, in packets.
	minQueueSize = 1
	maxQueueSize = 128 << 10

	// maxOverlap is how many long dispatches of one queue can run at once.
	maxOverlap = 64
)
