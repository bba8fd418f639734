package ir

// Watch says how a memory access is instrumented for checks such as the race detector (see wave.Watcher).
type Watch uint8

// The ways of watching.
const (
	Unwatched Watch = iota
	Logged          // its addresses are noted, and handed over later in bulk
	Watched         // the watcher performs it
)

// Syncs is the set of synchronizing operations that a wave has executed. The race detector reads it.
type Syncs uint8

// The kinds of synchronization.
const (
	Released Syncs = 1 << iota // it has waited for its stores
	Fenced                     // it has run a fence that reaches beyond its group
)

// Purpose is what a program does with an access, as far as its code shows. The watch pass finds it.
type Purpose struct {
	Polls   bool   // it may read a flag that another wave or the host sets
	Returns bool   // it is an atomic whose result is used
	Used    uint16 // the words of a load that are read at all
	Needed  uint16 // and those that are more than copied to other memory
}

// MarkSync emits the operation that adds to the Syncs of the wave and of its work-group.
func (b *Builder) MarkSync(s Syncs) { b.Append(b.f.NewValue(MarkSync, Void, uint64(s))) }
