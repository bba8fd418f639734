package doorbell

import (
	"cmp"
	"strings"

	"github.com/doorbell/doorbell/internal/core"
)

// An Option changes how [Open] opens a device.
type Option func(*options)

type options = core.Options

// apply returns the defaults as the options change them. A nil option changes nothing.
func apply[T any, O ~func(*T)](defaults T, opts []O) T {
	for _, opt := range opts {
		if opt != nil {
			opt(&defaults)
		}
	}
	return defaults
}

// WithEngine chooses what runs the software GPU's kernels: "avx512", "avx2" or "interp". It overrides
// $DOORBELL_ENGINE, and the default is the fastest that the CPU supports. Hardware ignores it.
func WithEngine(name string) Option { return func(o *options) { o.Engine = name } }

// WithMath chooses how the software GPU rounds matrix and dot products of narrow floats: "exact", the default, gives
// the card's bits, and "fast" uses the CPU's fused multiply-adds. It overrides $DOORBELL_MATH. Hardware ignores it.
func WithMath(name string) Option { return func(o *options) { o.Math = name } }

// WithBatching says whether launches that back up on a queue may go to the device together, which is the default.
// It changes only speed. Without it, an NVIDIA GPU's driver is called once for each launch, as a profiler may prefer.
func WithBatching(on bool) Option { return func(o *options) { o.Unbatched = !on } }

// WithMemoryLimit gives the software GPU that many bytes of memory, for buffers from [Alloc], loaded programs and
// kernels' scratch. It overrides $DOORBELL_MEMORY, and 0 gives it as much as the machine or its container has, which
// is the default. Hardware ignores it.
func WithMemoryLimit(bytes int64) Option { return func(o *options) { o.MemoryBytes = &bytes } }

// WithWorkers lets the software GPU compile and run kernels on at most n cores at once, over all its queues. It
// overrides $DOORBELL_WORKERS, and 0 gives the default: GOMAXPROCS, or a container's CPU quota if that is less.
// Hardware ignores it.
func WithWorkers(n int) Option { return func(o *options) { o.Workers = &n } }

// WithCheck makes the software GPU look for races, reads of unwritten memory and other faults that hardware hides, and
// report them on standard error. It overrides $DOORBELL_CHECK. On hardware it finds only leaks, which are the buffers,
// queues and signals that are still open at [Device.Close].
//
// With no kinds it looks for all. Otherwise name those to look for, as in WithCheck("queue-race", "leak"), or those to
// leave out, as in WithCheck("-leak"). WithCheck("none") looks for nothing. docs/reference/checks.md describes the
// kinds.
func WithCheck(kinds ...string) Option {
	list := cmp.Or(strings.Join(kinds, ","), "all")
	return func(o *options) { o.Check.Kinds = list }
}

// WithSuppress hides the reports that match any of the patterns: a kind, a kernel or a place in the source, as in
// "histogram", "scan.cu:41" or "global-race:blur*". They add to those of $DOORBELL_SUPPRESS.
func WithSuppress(patterns ...string) Option {
	return func(o *options) { o.Check.Suppress = append(o.Check.Suppress, patterns...) }
}

// WithChaos makes the software GPU delay and reorder whatever nothing orders, with choices that the seed fixes. It
// overrides $DOORBELL_CHAOS. Hardware ignores it.
func WithChaos(seed uint64) Option { return func(o *options) { o.Check.Chaos = &seed } }

// WithTrace writes the device's timeline to a file that Perfetto opens. In the path, %p stands for the process id. It
// overrides $DOORBELL_TRACE, and an empty path writes none.
func WithTrace(path string) Option { return func(o *options) { o.Check.Trace = &path } }
