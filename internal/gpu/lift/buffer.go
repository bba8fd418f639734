package lift

import (
	mathbits "math/bits"

	"github.com/doorbell/doorbell/internal/gpu/ir"
	"github.com/doorbell/doorbell/internal/gpu/isa"
)

// Fields of a buffer descriptor, by their lowest bits.
const (
	strideAt  = 16 // in word 1
	swizzleAt = 31

	formatAt      = 12 // in word 3
	indexStrideAt = 21
	addLaneAt     = 23
	rangeCheckAt  = 28
)

// The ways of checking that an access is in range.
const (
	checkIndexAndOffset = iota
	checkIndex
	checkNotEmpty
	checkRaw
)

// ScratchDescriptor returns the buffer descriptor through which waves of that many lanes reach their private memory.
// Its base is no address of the host's: accesses through it are recognised, and go to [ir.Private].
func ScratchDescriptor(lanes int) [4]uint32 {
	const baseHigh, unbounded = 0xffff, 0xffffffff
	indexStride := uint32(mathbits.Len(uint(lanes / 16))) // 8 << indexStride lanes are interleaved
	return [4]uint32{
		0, 1<<swizzleAt | baseHigh, unbounded, indexStride<<indexStrideAt | 1<<addLaneAt | checkNotEmpty<<rangeCheckAt,
	}
}

// descriptor is a buffer descriptor taken apart.
type descriptor struct {
	words   [4]value
	scratch value // Bool

	base, stride, records value
	swizzled, interleave  value // a Bool, and the log of how many records have their words interleaved
	laneIndex             value // what each lane adds to its index
	byteLimit             value // an access must end below it, and its index lie below records

	anyIndex, anyByte value // Bool: that check is not made
}

func (l *lifter) descriptorIn(o isa.Operand) *descriptor {
	words := [4]value(l.words(o))
	if l.buffer != nil && l.buffer.words == words {
		return l.buffer
	}
	standard := ScratchDescriptor(l.lanes())
	d := &descriptor{words: words}
	d.scratch = l.and(l.Imm(ir.Eq, words[1], uint64(standard[1])), l.Imm(ir.Eq, words[3], uint64(standard[3])))
	l.buffer = d
	d.base = l.Op(ir.Pack, words[0], l.field(words[1], 0, strideAt))
	d.stride, d.records = l.field(words[1], strideAt, 14), words[2]
	if d.scratch.Is(1) {
		return d
	}
	d.swizzled, d.interleave = l.hasBit(words[1], swizzleAt), l.plus(l.field(words[3], indexStrideAt, 2), 3)
	d.laneIndex = l.zeroUnless(l.hasBit(words[3], addLaneAt), l.LaneID())

	check := l.field(words[3], rangeCheckAt, 2)
	is := func(kind uint64) value { return l.Imm(ir.Eq, check, kind) }
	raw := l.and(is(checkRaw), l.Not(l.and(d.swizzled, l.isSet(d.stride))))
	d.anyIndex = l.or(raw, l.and(is(checkNotEmpty), l.isSet(d.records)))
	d.anyByte = l.or(is(checkIndex), is(checkNotEmpty))
	d.byteLimit = l.resize(l.choose(raw, d.records, d.stride), ir.I64, false)
	return d
}

func (l *lifter) locateInBuffer(fixedOffset, size int) []location {
	in, d := &l.in, l.descriptorIn(l.in.Src[2])
	index, offset, scalarOffset := l.I32(0), l.I32(uint32(fixedOffset)), l.read(in.Src[3])
	if in.Memory&isa.IdxEn != 0 {
		index = l.activeWord(in.Src[0], 0)
	}
	if in.Memory&isa.OffEn != 0 {
		offset = l.add(l.activeWord(in.Src[0], int(in.Src[0].Count)-1), offset)
	}
	var locations []location
	if !d.scratch.Is(0) {
		// Scalar offsets count the bytes of the whole wave.
		frame := l.shr(l.add(d.words[0], scalarOffset), uint(mathbits.TrailingZeros(uint(l.lanes()))))
		locations = append(locations, location{ir.Private, l.add(offset, frame), l.and(l.writtenLanes(), d.scratch)})
	}
	if !d.scratch.Is(1) {
		index = l.add(index, d.laneIndex)
		wide := func(v value) value { return l.resize(v, ir.I64, false) }
		inRange := l.and(l.or(d.anyIndex, l.Op(ir.LtU, index, d.records)),
			l.or(d.anyByte, l.Op(ir.LeU, l.plus(wide(offset), size), d.byteLimit)))
		address := l.add(l.add(d.base, wide(scalarOffset)), wide(l.bufferOffset(d, index, offset)))
		lanes := l.and(l.and(l.writtenLanes(), l.Not(d.scratch)), inRange)
		locations = append(locations, location{ir.Global, address, lanes})
	}
	return locations
}

func (l *lifter) bufferOffset(d *descriptor, index, offset value) value {
	linear := l.add(l.mul(index, d.stride), offset)
	if d.swizzled.Is(0) {
		return linear
	}
	row := l.add(l.mul(l.Op(ir.Shr, index, d.interleave), d.stride), l.wordAligned(offset))
	column := l.add(l.shl(l.and(index, l.ones(ir.I32, d.interleave)), 2), l.field(offset, 0, 2))
	return l.choose(d.swizzled, l.add(l.Op(ir.Shl, row, d.interleave), column), linear)
}

func (l *lifter) loadScalarsFromBuffer() {
	d := l.descriptorIn(l.in.Src[0])
	wide := func(v value) value { return l.resize(v, ir.I64, false) }
	size := l.mul(wide(d.records), wide(l.Imm(ir.MaxU, d.stride, 1)))
	start := l.wordAligned(l.plus(wide(l.source(1)), int(l.in.Imm)))
	words := make([]value, l.in.Dst.Count)
	for i := range words {
		offset := l.plus(start, 4*i)
		inRange := l.Op(ir.LtU, offset, size)
		words[i] = l.zeroUnless(inRange, l.Load(ir.Global, 4, l.wordAligned(l.add(d.base, offset)), inRange)[0])
	}
	l.writeWords(l.in.Dst, words)
}
