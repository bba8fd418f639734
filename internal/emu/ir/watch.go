package ir

// Watch says how an access is shown to whoever watches the wave.
type Watch uint8

// The ways of watching.
const (
	Unwatched Watch = iota
	Logged          // its addresses are noted, and handed over later in bulk
	Watched         // the watcher performs it
)

// Marks are what a wave has done to order its accesses. The Mark operation sets them.
type Marks uint8

// The marks.
const (
	Released Marks = 1 << iota // it has waited for its stores
	Fenced                     // it has run a fence that reaches beyond its group
)

// Purpose is what a program does with an access, as far as its code shows. The watch pass finds it.
type Purpose struct {
	Polls   bool   // it reads in order to hear from somebody else
	Returns bool   // it is an atomic whose result is used
	Used    uint16 // the words of a load that are read at all
	Needed  uint16 // and those that are more than copied to other memory
}

// Mark emits the operation that sets marks.
func (b *Builder) Mark(m Marks) { b.Append(b.f.NewValue(Mark, Void, uint64(m))) }
