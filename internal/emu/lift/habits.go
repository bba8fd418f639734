package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// habits are the ways in which families differ over the instructions that they share.
type habits struct {
	permutedLanes     int  // how far the LDS permutations reach
	ignoredFlatOffset int  // bits of a flat instruction's offset that have no effect
	flushesAtomicAdds bool // of singles, outside the LDS, whatever the mode

	// A family without s_waitcnt_vscnt has no wait that is for stores alone. What orders a sequentially consistent
	// store before a later load must then go with the load, which has this flag.
	coherentLoad isa.MemoryFlags

	groupScope, deviceScope isa.MemoryFlags // the cache bits that stand for these scopes and no wider one, or 0
	waitScope               ir.Scope        // how far stores have got after s_waitcnt vmcnt(0), if that counts them

	// In a buffer descriptor:
	swizzleBits uint // at the top of word 1; they give the size of an element
	formatBits  uint
}

var habitsOf = map[*isa.Family]habits{
	isa.GFX90A: {
		permutedLanes: 64, flushesAtomicAdds: true, coherentLoad: isa.GLC, swizzleBits: 1,
		waitScope: ir.DeviceScope,
	},
	isa.GFX942: {
		permutedLanes: 64, coherentLoad: isa.SC1, swizzleBits: 1,
		groupScope: isa.GLC, deviceScope: isa.SC1, waitScope: ir.GroupScope,
	},
	isa.GFX1030: {permutedLanes: 32, ignoredFlatOffset: 1 << 11, swizzleBits: 1, formatBits: 7, groupScope: isa.GLC},
	isa.GFX1100: {permutedLanes: 32, swizzleBits: 2, formatBits: 6},
}
