package x86

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
)

// Label names a position in the code. The zero value is no label.
type Label int32

// Assembler accumulates machine code.
type Assembler struct {
	Listing io.Writer // if set, gets a line for each instruction and label

	code   []byte
	labels []int32 // positions; negative until bound
	fixups []fixup
}

// fixup is a 32-bit field that holds the distance from the end of its instruction to a label.
type fixup struct {
	field, end int32
	label      Label
}

// Reset empties the assembler, and takes back what Finish returned.
func (a *Assembler) Reset() {
	*a = Assembler{code: a.code[:0], labels: a.labels[:0], fixups: a.fixups[:0]}
}

// NewLabel returns a label that is yet to be bound.
func (a *Assembler) NewLabel() Label {
	a.labels = append(a.labels, -1)
	return Label(len(a.labels))
}

// Bind puts a label at the current position.
func (a *Assembler) Bind(l Label) {
	a.labels[l-1] = int32(len(a.code))
	if a.Listing != nil {
		fmt.Fprintf(a.Listing, "%v:\n", l)
	}
}

// Here returns a new label at the current position.
func (a *Assembler) Here() Label {
	l := a.NewLabel()
	a.Bind(l)
	return l
}

// Bytes emits data.
func (a *Assembler) Bytes(data ...byte) { a.code = append(a.code, data...) }

// Align pads with no-operations to a multiple of n.
func (a *Assembler) Align(n int) {
	nops := [...]string{
		1: "\x90", 2: "\x66\x90", 3: "\x0f\x1f\x00", 4: "\x0f\x1f\x40\x00", 5: "\x0f\x1f\x44\x00\x00",
		6: "\x66\x0f\x1f\x44\x00\x00", 7: "\x0f\x1f\x80\x00\x00\x00\x00", 8: "\x0f\x1f\x84\x00\x00\x00\x00\x00",
	}
	for len(a.code)%n != 0 {
		a.code = append(a.code, nops[min(n-len(a.code)%n, 8)]...)
	}
}

// Jump emits a jump.
func (a *Assembler) Jump(to Label) { a.branch("mp", to, 0xeb, 0xe9) }

// JumpIf emits a conditional jump.
func (a *Assembler) JumpIf(c Cond, to Label) {
	a.branch(conditionNames[c], to, 0x70|byte(c), 0x0f, 0x80|byte(c))
}

// Call emits a call.
func (a *Assembler) Call(to Label) { a.branch("", to, 0, 0xe8) }

// Return emits a return.
func (a *Assembler) Return() { a.plain("ret", 0xc3) }

// Lock makes the next instruction atomic.
func (a *Assembler) Lock() { a.plain("lock", 0xf0) }

func (a *Assembler) plain(mnemonic string, opcode byte) {
	if a.Listing != nil {
		a.list(mnemonic)
	}
	a.Bytes(opcode)
}

// branch emits a call if there is no short form, and otherwise the jump whose mnemonic has that suffix.
func (a *Assembler) branch(suffix string, to Label, short byte, long ...byte) {
	if a.Listing != nil {
		a.list(map[bool]string{true: "call", false: "j" + suffix}[short == 0], to)
	}
	if at := int(a.labels[to-1]); short != 0 && at >= 0 && at-len(a.code)-2 >= math.MinInt8 {
		a.Bytes(short, byte(at-len(a.code)-2))
		return
	}
	a.Bytes(long...)
	a.refer(to, 0)
}

// refer emits the distance to a label, for an instruction that has that many more bytes.
func (a *Assembler) refer(l Label, trailing int) {
	field := int32(len(a.code))
	a.fixups = append(a.fixups, fixup{field, field + 4 + int32(trailing), l})
	a.Bytes(0, 0, 0, 0)
}

// Finish resolves the labels and returns the code, which may be placed at any multiple of 64.
func (a *Assembler) Finish() []byte {
	for _, f := range a.fixups {
		at := a.labels[f.label-1]
		if at < 0 {
			panic("BUG: a label was never bound")
		}
		binary.LittleEndian.PutUint32(a.code[f.field:], uint32(at-f.end))
	}
	return a.code
}
