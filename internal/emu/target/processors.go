package target

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/texture"
	"github.com/doorbell/doorbell/internal/image"
)

// Processors has a row for each chip. The first is the default.
var Processors = []*Processor{
	{"gfx1030", 0x73bf, [4]uint32{16 << 10, 4 << 20}, &rdna2}, // Radeon RX 6800 and 6900
	{"gfx90a", 0x740f, [4]uint32{16 << 10, 8 << 20}, &cdna2},  // Instinct MI210
	// LLVM takes a gfx942 with an even id for an MI300A, which shares the host's memory.
	{"gfx942", 0x74a1, [4]uint32{32 << 10, 4 << 20}, &cdna3},  // Instinct MI300X
	{"gfx1100", 0x744c, [4]uint32{32 << 10, 6 << 20}, &rdna3}, // Radeon RX 7900

	{"gfx1101", 0x747e, [4]uint32{32 << 10, 4 << 20, 64 << 20}, &rdna3},  // Radeon RX 7800 XT
	{"gfx1102", 0x7480, [4]uint32{32 << 10, 2 << 20}, &rdna3},            // Radeon RX 7600
	{"gfx1151", 0x1586, [4]uint32{32 << 10, 2 << 20, 32 << 20}, &rdna35}, // Radeon 8060S, in Strix Halo

	{"gfx950", 0x75a0, [4]uint32{32 << 10, 4 << 20}, &cdna4}, // Instinct MI350X

	{"gfx1201", 0x7550, [4]uint32{32 << 10, 8 << 20, 64 << 20}, &rdna4}, // Radeon RX 9070 XT
	{"gfx1200", 0x7590, [4]uint32{32 << 10, 4 << 20, 32 << 20}, &rdna4}, // Radeon RX 9060 XT
}

// The limits that the architectures below have. docs/reference/limits.md lists them.
const (
	groupSize   = 1024
	sharedSize  = 64 << 10
	privateSize = 256 << 10
)

// GroupCapacity is the highest MaxGroupSize of any architecture. It is a constant because it sizes arrays. A kernel is
// held to the limit of its own processor.
const GroupCapacity = groupSize

var cdna2 = Architecture{
	Family: isa.GFX90A, WaveSize: 64, SIMDsPerUnit: 4, WavesPerUnit: 32, UnitsPerCore: 1,
	MaxGroupSize: groupSize, MaxSharedSize: sharedSize, MaxPrivateSize: privateSize,
	RealTimeShift: 2, SRAMECC: image.On, XNACK: image.Off,
	PackedWorkItemIDs: true, AccumOffset: true, KernargPreload: true,
	IndexingMode: true, PermuteLanes: 64, FlushesAtomicAdds: true,
	MatrixSum: ir.CDNA2Sum, MatrixMovesAnyB: true, DotSum: ir.CDNA2Sum,
	SwizzleBits: 1, Images: texture.CDNA2,
	WaitScope: ir.DeviceScope, CoherentLoad: isa.GLC,
}

var cdna3 = Architecture{
	Family: isa.GFX942, WaveSize: 64, SIMDsPerUnit: 4, WavesPerUnit: 32, UnitsPerCore: 1,
	MaxGroupSize: groupSize, MaxSharedSize: sharedSize, MaxPrivateSize: privateSize,
	SRAMECC: image.On, XNACK: image.Off,
	PackedWorkItemIDs: true, AccumOffset: true, KernargPreload: true,
	IndexingMode: true, PermuteLanes: 64,
	MatrixSum: ir.CDNA3Sum, MatrixSaturates: true,
	FP8: ir.ElemFP8FNUZ, BF8: ir.ElemBF8FNUZ, FP8SaturatesInfinity: true,
	SwizzleBits: 1,
	GroupScope:  isa.GLC, DeviceScope: isa.SC1, WaitScope: ir.GroupScope, CoherentLoad: isa.SC1,
}

var cdna4 = func() Architecture {
	a := cdna3
	a.Family, a.MaxSharedSize = isa.GFX950, 160<<10
	a.FP8, a.BF8 = ir.ElemFP8, ir.ElemBF8
	a.MatrixSum, a.DotSum, a.MatrixTakesAbs = ir.CDNA4Sum, ir.CDNA4Sum, true
	return a
}()

var rdna2 = Architecture{
	Family: isa.GFX1030, WaveSize: 32, SIMDsPerUnit: 2, WavesPerUnit: 32, UnitsPerCore: 2,
	MaxGroupSize: groupSize, MaxSharedSize: sharedSize, MaxPrivateSize: privateSize,
	PermuteLanes: 32, IgnoredFlatOffset: 1 << 11,
	SwizzleBits: 1, FormatBits: 7, SelectRangeCheck: true, Images: texture.RDNA2,
	GroupScope: isa.GLC,
}

var rdna3 = Architecture{
	Family: isa.GFX1100, WaveSize: 32, SIMDsPerUnit: 2, WavesPerUnit: 32, UnitsPerCore: 2,
	MaxGroupSize: groupSize, MaxSharedSize: sharedSize, MaxPrivateSize: privateSize,
	PackedWorkItemIDs: true,
	PermuteLanes:      32,
	MatrixLayout:      ir.RDNA3Layout, MatrixSum: ir.RDNA3Sum, DotSum: ir.RDNA3Sum,
	SwizzleBits: 2, FormatBits: 6, SelectRangeCheck: true, Images: texture.RDNA3,
}

// rdna35 is RDNA 3 with floats in the scalar unit. All its chips are APUs.
var rdna35 = func() Architecture {
	a := rdna3
	a.Family, a.Integrated = isa.GFX1150, true
	return a
}()

var rdna4 = Architecture{
	Family: isa.GFX1200, WaveSize: 32, SIMDsPerUnit: 2, WavesPerUnit: 32, UnitsPerCore: 2,
	MaxGroupSize: groupSize, MaxSharedSize: sharedSize, MaxPrivateSize: privateSize,
	PackedWorkItemIDs: true, ArchitectedGroupIDs: true,
	PermuteLanes: 64, NoIEEEMode: true, PrivilegedState: true,
	FP8: ir.ElemFP8, BF8: ir.ElemBF8,
	MatrixLayout: ir.RDNA4Layout, MatrixSum: ir.RDNA4Sum, DotSum: ir.RDNA4Sum,
	SwizzleBits: 2, FormatBits: 6, SelectRangeCheck: true, ScalesStride: true, Images: texture.RDNA4,
}
