package lift

import (
	mathbits "math/bits"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// Fields of a buffer descriptor, by their lowest bits.
const (
	strideAt  = 16 // in word 1
	swizzleAt = 31

	formatAt      = 12 // in word 3
	dataFormatAt  = 15 // where the format is split
	strideScaleAt = 18
	indexStrideAt = 21
	addLaneAt     = 23
	rangeCheckAt  = 28
)

const strideBits = 14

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
	swizzled, interleave  value // a Bool, and the log of how many records have their elements interleaved
	elementShift          value // the log of the size of what is interleaved
	laneIndex             value // what each lane adds to its index
	strideTop             value // what an instruction that takes no format adds to the stride
	bound                 value // Bool; if not, every access is out of range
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
	d.stride, d.records = l.field(words[1], strideAt, strideBits), words[2]
	if d.scratch.Is(1) {
		return d
	}
	if l.program.ScalesStride {
		const shifts = 0x5320 // a digit for each scale
		shift := l.field(l.Op(ir.Shr, l.I32(shifts), l.shl(l.field(words[3], strideScaleAt, 2), 2)), 0, 4)
		d.stride = l.Op(ir.Shl, d.stride, shift)
	}
	swizzle := l.shr(words[1], 32-l.program.SwizzleBits)
	d.swizzled, d.elementShift = l.isSet(swizzle), l.plus(swizzle, 1)
	d.interleave = l.plus(l.field(words[3], indexStrideAt, 2), 3)
	addsLane, format := l.hasBit(words[3], addLaneAt), l.formatIn(words[3])
	d.laneIndex, d.strideTop = l.zeroUnless(addsLane, l.LaneID()), l.I32(0)
	if l.program.Family.SplitBufferFormats {
		format = l.field(words[3], dataFormatAt, 4)
		d.strideTop = l.zeroUnless(addsLane, l.shl(format, strideBits))
	}
	d.bound = l.or(addsLane, l.isSet(format))
	return d
}

// inRange reports whether an access that ends at an I64 offset in a record is within its buffer. Either the
// descriptor says how that is checked (RDNA), or it follows from how the buffer is addressed (CDNA).
func (l *lifter) inRange(d *descriptor, index, end value) value {
	endsWithin := func(limit value) value { return l.Op(ir.LeU, end, l.resize(limit, ir.I64, false)) }
	hasRecord := l.Op(ir.LtU, index, d.records)
	scalarOffset := l.read(l.in.Src[3]) // It counts only against a size in bytes.
	bytes := l.sub(l.Op(ir.MaxU, d.records, scalarOffset), scalarOffset)
	if !l.program.SelectRangeCheck {
		structured := l.and(l.Bool(l.in.Memory&isa.IdxEn != 0), l.isSet(d.stride))
		return l.or(l.hasBit(d.words[3], addLaneAt), l.choose(structured, hasRecord, endsWithin(bytes)))
	}
	check := l.field(d.words[3], rangeCheckAt, 2)
	is := func(kind uint64) value { return l.Imm(ir.Eq, check, kind) }
	raw := l.and(is(checkRaw), l.Not(l.and(d.swizzled, l.isSet(d.stride))))
	anyIndex := l.or(raw, l.and(is(checkNotEmpty), l.isSet(d.records)))
	anyByte := l.or(is(checkIndex), is(checkNotEmpty))
	return l.and(l.or(anyIndex, hasRecord), l.or(anyByte, endsWithin(l.choose(raw, bytes, d.stride))))
}

func (l *lifter) usesBuffer() bool { return l.in.Format == isa.MUBUF || l.in.Format == isa.MTBUF }

// placeInRecord returns the record that each lane of a buffer instruction addresses, and the offset in it.
func (l *lifter) placeInRecord() (index, offset value) {
	in := &l.in
	index, offset = l.I32(0), l.I32(uint32(in.Imm))
	if in.Memory&isa.IdxEn != 0 {
		index = l.activeWord(in.Src[0], 0)
	}
	if in.Memory&isa.OffEn != 0 {
		offset = l.add(l.activeWord(in.Src[0], int(in.Src[0].Count)-1), offset)
	}
	return index, offset
}

// holdsBytes reports whether the first size bytes that each lane addresses are within the buffer.
func (l *lifter) holdsBytes(d *descriptor, size int) value {
	return l.holdsElement(d, l.I64(uint64(size)))
}

// holdsElement is holdsBytes for a size that is an I64.
func (l *lifter) holdsElement(d *descriptor, size value) value {
	if d.scratch.Is(1) || l.allInRange {
		return l.Bool(true)
	}
	index, offset := l.placeInRecord()
	return l.and(d.bound, l.inRange(d, l.add(index, d.laneIndex), l.add(l.resize(offset, ir.I64, false), size)))
}

// locateInBuffer is locate for a buffer instruction.
func (l *lifter) locateInBuffer(skipped, size int) []location {
	d, scalarOffset := l.descriptorIn(l.in.Src[2]), l.read(l.in.Src[3])
	index, offset := l.placeInRecord()
	offset = l.plus(offset, skipped)
	var locations []location
	if !d.scratch.Is(0) && !l.contiguous {
		// Scalar offsets count the bytes of the whole wave.
		frame := l.shr(l.add(d.words[0], scalarOffset), uint(mathbits.TrailingZeros(uint(l.lanes()))))
		locations = append(locations, location{ir.Private, l.add(offset, frame), l.and(l.writtenLanes(), d.scratch)})
	}
	if !d.scratch.Is(1) {
		wide := func(v value) value { return l.resize(v, ir.I64, false) }
		address := l.add(l.add(d.base, wide(scalarOffset)), wide(l.bufferOffset(d, l.add(index, d.laneIndex), offset)))
		lanes := l.and(l.writtenLanes(), l.or(l.Bool(l.contiguous), l.Not(d.scratch))) // Scratch is swizzled.
		lanes = l.and(lanes, l.holdsBytes(d, skipped+size))
		locations = append(locations, location{ir.Global, address, lanes})
	}
	return locations
}

// wholeOrByWords makes a buffer instruction move each lane's words in one access, so that they cannot tear. That takes
// a branch: the words of a swizzled buffer do not lie together, and of a lane that reaches past the end only some move.
// Where all lanes are in range, as is usual, a load takes a third way that needs no mask.
func wholeOrByWords(size int, access emitter) emitter {
	if size <= 4 {
		return access
	}
	return func(l *lifter) {
		if !l.usesBuffer() || l.descriptorIn(l.in.Src[2]).scratch.Is(1) {
			access(l)
			return
		}
		d := l.descriptorIn(l.in.Src[2])
		past := l.and(l.writtenLanes(), l.Not(l.holdsBytes(d, size)))
		var ends []*ir.Block
		unless := func(condition value, inRange bool) {
			then, otherwise := l.NewBlock(), l.NewBlock()
			l.If(l.or(d.swizzled, condition), otherwise, then)
			l.enter(then)
			l.contiguous, l.allInRange = true, inRange
			access(l)
			ends, l.contiguous, l.allInRange = append(ends, l.Block()), false, false
			l.enter(otherwise)
		}
		if l.in.Dst.Present() {
			unless(l.Op(ir.Any, past), true)
		}
		unless(l.Op(ir.Any, l.and(past, l.holdsBytes(d, 4))), false)
		access(l)
		done := l.NewBlock()
		for _, end := range append(ends, l.Block()) {
			l.enter(end)
			l.Goto(done)
		}
		l.enter(done)
	}
}

func (l *lifter) bufferOffset(d *descriptor, index, offset value) value {
	stride := d.stride
	if !strings.Contains(l.in.Op.String(), "_format_") {
		stride = l.or(stride, d.strideTop)
	}
	linear := l.add(l.mul(index, stride), offset)
	if d.swizzled.Is(0) || l.contiguous {
		return linear
	}
	inElement := l.and(offset, l.ones(ir.I32, d.elementShift))
	row := l.add(l.mul(l.Op(ir.Shr, index, d.interleave), stride), l.sub(offset, inElement))
	column := l.add(l.Op(ir.Shl, l.and(index, l.ones(ir.I32, d.interleave)), d.elementShift), inElement)
	return l.choose(d.swizzled, l.add(l.Op(ir.Shl, row, d.interleave), column), linear)
}

// placeInScalarBuffer returns the address of up to a word at an I64 offset, as the scalar unit reads a descriptor. It
// does not scale the stride.
func (l *lifter) placeInScalarBuffer(offset value, size int) (address, inRange value) {
	d := l.descriptorIn(l.in.Src[0])
	stride := l.Imm(ir.MaxU, l.field(d.words[1], strideAt, strideBits), 1)
	end := l.mul(l.resize(d.records, ir.I64, false), l.resize(stride, ir.I64, false))
	offset = l.aligned(offset, size)
	return l.aligned(l.add(d.base, offset), size), l.Op(ir.LtU, offset, end)
}

func (x transfer) loadScalarsFromBuffer(l *lifter) {
	start := l.plus(l.resize(l.source(1), ir.I64, false), int(l.in.Imm))
	words, size := make([]value, l.in.Dst.Count), min(x.size, 4)
	for i := range words {
		address, inRange := l.placeInScalarBuffer(l.plus(start, 4*i), size)
		words[i] = l.zeroUnless(inRange, l.Load(ir.Global, size, address, inRange)[0])
	}
	l.writeWords(l.in.Dst, x.extended(l, words))
}
