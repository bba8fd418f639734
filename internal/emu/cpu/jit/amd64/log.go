package amd64

import (
	"unsafe"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// A logged access takes its usual path, and leaves an entry in the group's log. Go reads the log when it is full, and
// whenever the executor returns.
//
// Most accesses go on where they stopped in the part or the wave before, and then only lengthen their latest entry.
// A spare site's cachedBounds.base holds that entry's offset. The log starts with a zero entry, which never grows.

// entry is a run of bytes, or some lanes of one part.
type entry struct {
	address uint64 // of the first lane, or the base of the indices
	extent  uint64 // the end of a run, or the lanes
	cache   uint64 // wave.Wave.Cache, which identifies the program
	site    uint32
	kind    entryKind
}

type entryKind uint32

const (
	runEntry    entryKind = iota // its site is the spare one
	inLineEntry                  // the lanes step evenly
	serialEntry                  // the indices from the staging area follow
)

const (
	entrySize  = int(unsafe.Sizeof(entry{}))
	indexBytes = baseOffset - indexOffset
)

var (
	groupLogged = inGroup(unsafe.Offsetof(wave.Group{}.Logged))

	// The entry whose offset is in RCX:
	entryAddress = inGroup(unsafe.Offsetof(wave.Group{}.Log)).Indexed(x86.RCX, 1)
	entryExtent  = entryAddress.Plus(int(unsafe.Offsetof(entry{}.extent)))
	entryCache   = entryAddress.Plus(int(unsafe.Offsetof(entry{}.cache)))
	entrySite    = entryAddress.Plus(int(unsafe.Offsetof(entry{}.site))).As(4)
	entryKindOf  = entryAddress.Plus(int(unsafe.Offsetof(entry{}.kind))).As(4)
)

func (s *site) logged() bool { return s.access.Watch == ir.Logged }

// reserveLogSpace has Go empty the log unless it can take the entries of both the in-line and the serial path.
func (l *lowering) reserveLogSpace() {
	back := l.NewLabel()
	l.Emit(x86.CMP, groupLogged, x86.Imm(wave.LogSize-3*entrySize-indexBytes))
	l.JumpIf(x86.Above, l.later(func() {
		l.callGo(logFull, 0)
		l.Jump(back)
	}))
	l.Bind(back)
}

// startEntry logs the address in RAX, and leaves the entry's offset in RCX.
func (l *lowering) startEntry(kind entryKind, site int) {
	l.Emit(x86.MOV, x86.RCX, groupLogged)
	l.Emit(x86.ADD, x86.RCX, x86.Imm(entrySize))
	l.Emit(x86.MOV, groupLogged, x86.RCX)
	l.Emit(x86.MOV, entryAddress, x86.RAX)
	l.Emit(x86.MOV, entryCache, cacheRegister)
	l.Emit(x86.MOV, entrySite, x86.Imm(site))
	l.Emit(x86.MOV, entryKindOf, x86.Imm(int(kind)))
}

func (l *lowering) logLanes(p *partAccess, in []operand) {
	l.activeLanes(p, in)
	l.Emit(x86.MOV, entryExtent, x86.RAX)
}

// logInLine follows locate, and keeps RAX.
func (l *lowering) logInLine(p *partAccess, in []operand) {
	logSome := func() {
		l.startEntry(inLineEntry, p.number)
		l.logLanes(p, in)
		l.Emit(x86.MOV, x86.RAX, entryAddress)
	}
	done, latest := l.NewLabel(), x86.At(cacheRegister, p.address.spareSite*boundsSize)
	if mask := in[maskUse]; mask.Exists() && p.shared {
		l.isa.testMasks(mask, mask)
		l.JumpIf(x86.Equal, done)
	} else if mask.Exists() {
		l.isa.bitsFromMask(x86.ECX, mask)
		l.Emit(x86.CMP, x86.ECX, x86.Imm(1<<l.partLanes()-1))
		l.JumpIf(x86.NotEqual, l.later(func() {
			logSome()
			l.Jump(done)
		}))
	}
	l.Emit(x86.MOV, x86.RCX, latest)
	if p.shared {
		l.Emit(x86.CMP, x86.RAX, entryAddress)
		l.JumpIf(x86.Equal, done)
	}
	l.Emit(x86.CMP, x86.RAX, entryExtent)
	lengthen := l.NewLabel()
	l.JumpIf(x86.Equal, lengthen)
	l.startEntry(runEntry, p.address.spareSite)
	l.Emit(x86.MOV, latest, x86.RCX)
	l.Emit(x86.MOV, entryExtent, x86.RAX)
	l.Bind(lengthen)
	l.Emit(x86.ADD, entryExtent, x86.Imm(p.span))
	l.Bind(done)
}

// logStaged follows stageAddresses.
func (l *lowering) logStaged(p *partAccess, in []operand) {
	l.startEntry(serialEntry, p.number)
	l.Emit(x86.ADD, groupLogged, x86.Imm(indexBytes))
	for offset := 0; offset < p.indexSize()*l.partLanes(); offset += l.vectorSize {
		l.move(vector, l.scratch(0), stagedIndices.Plus(offset))
		l.move(vector, entryAddress.Plus(entrySize+offset), l.scratch(0))
	}
	l.logLanes(p, in)
}

func (x indexing) indexSize() int { return [...]int{counted: 4, narrow: 4, wide: 8}[x.kind] }

// readLog hands the log to the watcher.
func (e *executor) readLog() {
	g := e.group
	var (
		cache  uint64
		sites  []site
		bounds []cachedBounds
	)
	for at := uint64(entrySize); at <= g.Logged; at += uint64(entrySize) {
		x := mem.At[entry](mem.AddressOf(g.Log[:]) + at)
		if x.cache != cache {
			cache = x.cache
			sites, bounds = e.sitesOf(cache)
		}
		switch s := &sites[x.site]; x.kind {
		case runEntry:
			bounds[x.site].base = 0
			g.Watcher.Touched(s.op, s.access, x.address, x.extent-x.address)
		case inLineEntry:
			addresses := e.lanes[0][:s.lanes]
			for i := range addresses {
				addresses[i] = x.address + uint64(i*s.size)
			}
			g.Watcher.TouchedEach(s.op, s.access, addresses, x.extent)
		case serialEntry:
			g.Watcher.TouchedEach(s.op, s.access, e.addresses(s, x.address, g.Log[at+uint64(entrySize):]), x.extent)
			at += indexBytes
		}
	}
	g.Logged = 0
}

func (e *executor) sitesOf(cache uint64) ([]site, []cachedBounds) {
	for p, bounds := range e.bounds {
		if len(bounds) > 0 && mem.AddressOf(bounds) == cache {
			return p.sites, bounds
		}
	}
	panic("BUG: a log entry of no program")
}
