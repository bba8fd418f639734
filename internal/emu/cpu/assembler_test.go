package cpu

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/image"
)

// catalog has an encoding, with operands of zero, for each instruction that a family can execute. It is found by asking
// the decoder.
type catalog struct {
	byFormat [isa.VINTRP + 1][]template
	byName   map[templateName]uint64
}

type template struct {
	templateName
	bits uint64
}

type templateName struct {
	op     isa.Op
	format isa.Format
}

// families are those that some target has.
var families = slices.DeleteFunc(slices.Clone(isa.Families), func(f *isa.Family) bool {
	return target.OfFamily(f) == nil
})

var catalogs = func() map[*isa.Family]func() *catalog {
	all := map[*isa.Family]func() *catalog{}
	for _, family := range isa.Families {
		all[family] = sync.OnceValue(func() *catalog { return buildCatalog(family) })
	}
	return all
}()

func buildCatalog(family *isa.Family) *catalog {
	c := &catalog{byName: map[templateName]uint64{}}
	var in isa.Inst
	try := func(bits uint64) {
		var code [isa.MaxSize]byte
		binary.LittleEndian.PutUint64(code[:], bits)
		if (isa.Decoder{Family: family}).Decode(&in, code[:]) != nil || !lift.Supports(in.Op) {
			return
		}
		if name := (templateName{in.Op, in.Format}); c.byName[name] == 0 {
			c.byName[name], c.byFormat[in.Format] = bits, append(c.byFormat[in.Format], template{name, bits})
		}
	}
	for opcode := range uint64(256) {
		try(0x7e000000 | opcode<<9) // VOP1
		try(0xbe800000 | opcode<<8) // SOP1
	}
	for high := range uint64(1 << 18) {
		if high%8 == 0 || high >= 0xb0000000>>14 { // Only these have opcodes below bit 17.
			try(high << 14)
		}
	}
	for opcode := range uint64(64) {
		try(0xf4000000 | opcode<<13) // SMEM, from RDNA 4 on
	}
	return c
}

// descriptorFor describes a kernel that follows it, and starts with the address of its arguments and its group's X.
func descriptorFor(lanes, vectors int) []byte {
	const entryAt, rsrc3At, rsrc1At, rsrc2At, propertiesAt = 16, 44, 48, 52, 56
	const ieeeMode, userScalars, groupX, kernarg = 0xaf << 16, 2 << 1, 1 << 7, 1 << 3
	d := make([]byte, image.DescriptorSize)
	d[entryAt], d[rsrc3At] = image.DescriptorSize, byte(vectors/4-1)
	d[rsrc2At], d[propertiesAt] = userScalars|groupX, kernarg
	binary.LittleEndian.PutUint32(d[rsrc1At:], ieeeMode|uint32(vectors*lanes/256-1))
	if lanes == 32 {
		d[propertiesAt+1] = 1 << 2
	}
	return d
}

// Operands, as instructions number them.
const (
	execLo, inlineZero, minusOne, literal, vgpr = 126, 128, 193, 255, 256
)

// assembler writes the few instructions that tests need by name, for any family.
type assembler struct {
	isa.Decoder
	*catalog
	code []byte
}

func newAssembler(family *isa.Family, lanes int) *assembler {
	return &assembler{Decoder: isa.Decoder{Family: family, Wave64: lanes == 64}, catalog: catalogs[family]()}
}

// try appends an instruction if it is one that can be executed, and has that operation.
func (a *assembler) try(t template, fields uint64, extra uint32) bool {
	if a.Family.HasScopeField && t.format >= isa.Flat && t.format <= isa.MTBUF {
		fields, extra = a.inThreeWords(t.format, fields)
	}
	code := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, t.bits|fields), extra)
	var in isa.Inst
	if a.Decode(&in, code) != nil || in.Op != t.op || !lift.CanExecute(&in) {
		return false
	}
	a.code = append(a.code, code[:in.Size]...)
	return true
}

// inThreeWords moves the fields of a vector memory instruction from where RDNA 3 has them to where RDNA 4 does. The
// cache bits become the scope and the hint.
func (a *assembler) inThreeWords(format isa.Format, old uint64) (fields uint64, third uint32) {
	at := func(low, width int) uint64 { return old >> low & (1<<width - 1) }
	fields, third = at(13, 2)<<50|at(16, 1)<<52, uint32(at(0, 12)<<8|at(32, 8))
	if format != isa.MUBUF && format != isa.MTBUF {
		return fields | at(48, 7) | at(56, 8)<<32 | at(55, 1)<<49 | at(40, 8)<<55, third
	}
	return fields | min(at(56, 8), a.null()) | at(40, 8)<<32 | at(48, 5)<<43 | at(19, 7)<<55 | at(54, 2)<<62, third
}

func (a *assembler) named(name templateName) template { return template{name, a.byName[name]} }

func (a *assembler) emit(op isa.Op, format isa.Format, fields uint64) {
	if !a.try(a.named(templateName{op, format}), fields, 0) {
		panic(fmt.Sprintf("%s has no %v with the fields %#x", a.Family.Name, op, fields))
	}
}

func (a *assembler) sopp(op isa.Op, immediate int) { a.emit(op, isa.SOPP, uint64(uint16(immediate))) }
func (a *assembler) sop1(op isa.Op, d, x uint64)   { a.emit(op, isa.SOP1, d<<16|x) }
func (a *assembler) sop2(op isa.Op, d, x, y uint64) {
	a.emit(op, isa.SOP2, d<<16|y<<8|x)
}
func (a *assembler) vop1(op isa.Op, d, x uint64)    { a.emit(op, isa.VOP1, d<<17|x) }
func (a *assembler) vop2(op isa.Op, d, x, y uint64) { a.emit(op, isa.VOP2, d<<17|y<<9|x) }
func (a *assembler) vop3(op isa.Op, d, x, y, z uint64) {
	a.emit(op, isa.VOP3, d|x<<32|y<<41|z<<50)
}

// set gives a pair of scalar registers a value.
func (a *assembler) set(d, value uint64) {
	a.emit(isa.SMovB32, isa.SOP1, d<<16|literal|value<<32)
	a.emit(isa.SMovB32, isa.SOP1, (d+1)<<16|literal|value>>32<<32)
}

func (a *assembler) barrier() {
	if !a.Family.HasSplitBarriers {
		a.sopp(isa.SBarrier, 0)
		return
	}
	a.sop1(isa.SBarrierSignal, 0, minusOne)
	a.sopp(isa.SBarrierWait, -1)
}

// groupX returns the register in which a kernel of [descriptorFor] finds its group's X.
func (a *assembler) groupX() uint64 {
	if target.OfFamily(a.Family).ArchitectedGroupIDs {
		return uint64(isa.TTMP0) + 9
	}
	return 2
}

// branch goes to an offset in the code.
func (a *assembler) branch(op isa.Op, to int) { a.sopp(op, (to-len(a.code))/4-1) }

// null is the number of the operand that stands for no register.
func (a *assembler) null() uint64 {
	switch {
	case !a.Family.HasWave32:
		return 127
	case a.Family == isa.GFX1030:
		return 125
	}
	return 124
}

// scalarAddress returns the fields of a scalar access with no register for its offset.
func (a *assembler) scalarAddress(base, offset uint64) uint64 {
	if !a.Family.HasWave32 {
		return base/2 | offset<<32 | 1<<17
	}
	return base/2 | offset<<32 | a.null()<<57
}

// global emits an access to a scalar base, plus a vector register and an offset.
func (a *assembler) global(op isa.Op, data, base, address, offset uint64) {
	a.emit(op, isa.Global, offset|address<<32|data<<40|base<<48|data<<56)
}
