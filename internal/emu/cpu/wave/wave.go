// Package wave holds what the interpreter and the code generator share while they run a work-group (thread block): the
// state of its waves (warps) and the order in which they take turns ([Group]), bounds-checked memory accesses
// ([Request]), and the hook for checks ([Watcher]). Both implement [Engine].
package wave

import (
	"encoding/gob"
	"io"
	"reflect"
	"unsafe"

	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// Registers is a wave's register file. Scalar and Vector are current only between two programs.
type Registers struct {
	Scalar [ir.NumScalars]uint32
	Vector [ir.NumVectors][ir.MaxLanes]uint32
	Array  [ir.NumElements][ir.MaxLanes]uint32
}

// Wave is one wave of a group. Generated code reads and writes its fields.
type Wave struct {
	Next      *Wave      // who runs when this wave reaches a barrier or ends
	Previous  *Wave      // whose Next it is
	Registers *Registers // set before the wave enters a program that uses them

	// The executor defines these. In generated code they are the addresses of the next instruction, of the program's
	// entry (for the next group), of the spill slots, and of the cached bounds of allocations.
	Resume, Restart, Frame, Cache uint64

	Code     uint64 // ir.CodeAddress
	Launched uint64 // ir.LaunchedLanes
	Scratch  uint64 // the address of the lanes' private memory, interleaved word by word
	Target   uint64 // where the wave jumped to
	Index    uint64
	Phase    uint64 // at how many barriers the wave has begun to wait
	Arrivals uint64 // how often it has run ir.Arrive
	WorkItem [3][ir.MaxLanes]uint32
	Syncs    uint64 // ir.Syncs; only the watcher clears it

	Storage []uint64 // see Reserve
}

// Reserve returns at least size bytes for the values of the program that the wave enters. They start at a cache line.
func (w *Wave) Reserve(size int) []uint64 {
	const line, page = 64, 4 << 10
	if 8*len(w.Storage) < size {
		// Each wave starts at another line of a page, so that the waves of a group do not evict each other.
		skew := int(w.Index) * 7 * line % page
		space := make([]uint64, (size+skew+line+7)/8)
		w.Storage = space[(skew+int(-mem.AddressOf(space)%line))/8:]
	}
	return w.Storage
}

// Group runs work-groups, one after another, on one worker. Generated code reads and writes its fields.
//
// The waves form a ring: Current, then the others that have yet to reach the next barrier, then those that wait at
// it. So a wave that reaches a barrier just hands over to its successor, and nobody counts arrivals. That also serves
// for ir.Await, unless a wave waits for another between its ir.Arrive and its ir.Await. Its time slice then ends, and
// [Group.Rotate] finds that the barrier is complete.
type Group struct {
	// Staging is for the executor's own use. It comes first, where it is aligned to cache lines.
	Staging [2048]byte
	// Tile is the address of the executor's memory for matrix products, once a program has needed it.
	Tile uint64

	Params  [ir.NumParameters]uint64 // except those that belong to a wave
	Budget  int64                    // the executor stops soon after this turns negative
	LastX   uint64                   // the executor starts groups by itself until ir.GroupX has been this
	Live    uint64                   // waves that have not ended
	Current *Wave
	Polled  uint64 // set to 1 by each operation that [ir.Value.Polls]

	// Complete is how many barriers are known to be complete. An ir.Await of one of those does not hand over.
	Complete uint64

	Shared    []byte // lies at SharedOffset from the group
	Waves     []*Wave
	Lanes     int
	Memory    *mem.Table
	Node      int    // of the GPU, for the rights of regions
	Chaos     uint64 // unless 0, waves do not yield, so the races that a card hides have an effect
	Interrupt func()
	Observe   func(pc, exec uint64) // serves ir.Observe, for the check for missing waits
	Exits     map[string]int        // if set, counts by cause how often generated code needed Go
	StrayLoad func(StrayLoad)       // if set, loads outside memory that a card would survive go on, and it is told

	recent [8]mem.Region // most recently used first

	Executed [isa.OpCount]byte // set by ir.Tally

	Watcher Watcher
	Syncs   uint64 // the union of its waves' Syncs
	Logged  uint64 // how much of Log is in use
	Log     [LogSize]byte
}

// The sizes of what lies between a Group and its shared memory, for the executor's own use.
const (
	ShadowSize = 48 << 10
	SpillSize  = 32 << 10
)

// SharedOffset is how far behind the start of a Group its shared memory starts, at a cache line.
const SharedOffset = (unsafe.Sizeof(Group{})+63)&^63 + ShadowSize + SpillSize

// NewGroup returns a group with that many bytes of shared memory. They are one allocation, so that generated code
// reaches both from one register.
func NewGroup(sharedSize int) *Group {
	tail := int(SharedOffset-unsafe.Sizeof(Group{})) + sharedSize
	block := reflect.New(reflect.StructOf([]reflect.StructField{
		{Name: "Group", Type: reflect.TypeFor[Group]()},
		{Name: "Tail", Type: reflect.ArrayOf(tail, reflect.TypeFor[byte]())},
	})).Elem()
	g, _ := reflect.TypeAssert[*Group](block.Field(0).Addr())
	g.Shared = block.Field(1).Bytes()[tail-sharedSize:]
	return g
}

// SleepCost is what ir.Sleep takes from the budget, so that a wave that waits soon lets others run. The budget's unit
// is about a nanosecond.
const SleepCost = 8 << 10

// Stop is why an executor returned.
type Stop uint8

// The stops.
const (
	Finished Stop = iota // the group ir.GroupX has ended; so has the budget, or it was LastX
	Paused               // the budget ran out inside a group
	Jumped               // the current wave needs the program for its Target
)

// Engine turns IR into something that runs.
type Engine interface {
	// Compile writes the code that it generates to listing, unless that is nil.
	Compile(f *ir.Func, listing io.Writer) (Program, error)
	NewExecutor(g *Group) Executor
}

// Archiver is an Engine whose programs can serve another process of the same build.
type Archiver interface {
	// Extensions describes the optional instructions that its code may use.
	Extensions() string
	Save(to *gob.Encoder, p Program) error
	// Load is told how much higher the machine code lies than it did.
	Load(from *gob.Decoder, moved uint64) (Program, error)
}

// Program is a compiled Func. Executors of the engine that made it can share it.
type Program interface {
	// Code returns the generated code, if there is any.
	Code() []byte
	Footprint() Footprint
	// Release frees the program. No wave may be inside it.
	Release()
}

// Footprint is about how many bytes a program takes: once, for each executor that enters it, and for each wave that is
// inside it.
type Footprint struct{ Code, Worker, Wave int }

// Executor runs the waves of one Group.
type Executor interface {
	// Enter points a wave at the start of a program. It sets Restart too.
	Enter(w *Wave, p Program)
	// Run runs waves, from the current one on. The caller holds the group's memory table. An error is a *Fault.
	Run() (Stop, error)
	// ForgetMemory drops what is cached about the memory table.
	ForgetMemory()
	// ForgetPrograms drops what is kept for programs. No wave may be inside one.
	ForgetPrograms()
}

// Ended is the Phase of a wave that has ended. It stays in the ring, and passes its turn on.
const Ended = ^uint64(0)

// Start readies all waves, which have entered their programs, for a new group.
func (g *Group) Start() {
	for i, w := range g.Waves {
		w.Resume, w.Phase, w.Arrivals = w.Restart, 0, 0
		w.Link(g.Waves[(i+1)%len(g.Waves)])
	}
	g.Current, g.Live, g.Complete = g.Waves[0], uint64(len(g.Waves)), 0
}

// Link makes next follow w in the ring.
func (w *Wave) Link(next *Wave) { w.Next, next.Previous = next, w }

// Arrived returns at how many barriers the wave has arrived, whether or not they are split.
func (w *Wave) Arrived() uint64 { return max(w.Arrivals, w.Phase) }

func (g *Group) completeBarriers() uint64 {
	complete := Ended
	for _, w := range g.Waves {
		complete = min(complete, w.Arrived())
	}
	return complete
}

// BarrierState serves ir.BarrierState.
func (g *Group) BarrierState() uint64 {
	complete, state := g.completeBarriers(), g.Live<<ir.MembersAt
	for _, w := range g.Waves {
		if w.Arrivals > complete {
			state += 1 << ir.ArrivedAt
		}
	}
	if g.Current.Phase < complete {
		state |= 1 << ir.CompleteAt
	}
	return state
}

// Rotate lets the other waves that no barrier holds back run before the current one goes on.
func (g *Group) Rotate() {
	g.Complete = g.completeBarriers()
	first := g.Current
	tail := first.Previous
	last := tail
	for last != first && last.Phase > g.Complete {
		last = last.Previous
	}
	if last == first {
		return
	}
	g.Current = first.Next
	if last != tail {
		tail.Link(first.Next)
		first.Link(last.Next)
		last.Link(first)
	}
}

// Yield serves ir.Yield. It may change the current wave.
func (g *Group) Yield() {
	if g.Chaos == 0 {
		g.Rotate()
	}
}

// ID returns the coordinates of the work-group that is running.
func (g *Group) ID() [3]uint32 {
	return [3]uint32{uint32(g.Params[ir.GroupX]), uint32(g.Params[ir.GroupX+1]), uint32(g.Params[ir.GroupX+2])}
}

// WorkItem returns the coordinates, within the work-group, of a lane of the current wave.
func (g *Group) WorkItem(lane int) [3]uint32 {
	ids := &g.Current.WorkItem
	return [3]uint32{ids[0][lane], ids[1][lane], ids[2][lane]}
}

// Param returns an input of the current wave.
func (g *Group) Param(p ir.Parameter) uint64 {
	switch p {
	case ir.LaunchedLanes:
		return g.Current.Launched
	case ir.CodeAddress:
		return g.Current.Code
	case ir.WaveIndex:
		return g.Current.Index
	}
	return g.Params[p]
}

// The rates of the clocks, in hertz.
const (
	ShaderClockRate   = 1_000_000_000
	RealTimeClockRate = 100_000_000
)

// Clock reads a clock.
func Clock(kind ir.ClockKind) uint64 {
	if kind == ir.RealTimeClock {
		return device.Timestamp() / (device.TimestampHz / RealTimeClockRate)
	}
	return device.Timestamp() / (device.TimestampHz / ShaderClockRate)
}
