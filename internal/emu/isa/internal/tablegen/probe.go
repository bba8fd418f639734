package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
	"github.com/doorbell/doorbell/internal/emu/isa/internal/llvm"
)

// opcode is what is known of one opcode number of one format.
type opcode struct {
	family   family
	format   *layout.Format
	number   uint32
	bits     layout.Bits // the valid encoding that shows the most operands
	text     string      // and its text, in the smallest wave
	name     string      // among all families
	mnemonic string      // in this family
	types    [layout.Slots]string
	traits   []string
}

type opcodeTable struct {
	opcodes                          []*opcode
	hardwareRegisters, bufferFormats map[uint32]string
}

// literal follows every probe, in case the instruction takes one. Only its low half is printed for a 16-bit operand.
const (
	literal     = 0x11223344
	literalText = "0x11223344"
)

// batch collects probes, so that one process answers them all.
type batch struct {
	probes  [][]byte
	answers []func(text string)
}

func (b *batch) ask(words uint8, bits layout.Bits, answer func(text string)) {
	b.probes = append(b.probes, binary.LittleEndian.AppendUint32(bits.Code(words), literal))
	b.answers = append(b.answers, answer)
}

func (b *batch) run(ctx context.Context, processor string, wave64 bool) error {
	texts, err := llvm.Disassemble(ctx, processor, wave64, b.probes)
	for i, text := range texts {
		if text != "" {
			b.answers[i](text)
		}
	}
	return err
}

func (f family) probe(ctx context.Context, reference *opcodeTable) (*opcodeTable, error) {
	found := &opcodeTable{hardwareRegisters: map[uint32]string{}, bufferFormats: map[uint32]string{}}
	var first, narrow, wide batch
	for i := range f.formats {
		for number := range f.formats[i].Opcodes() {
			op := &opcode{family: f, format: &f.formats[i], number: number}
			if layout.Find(f.formats, uint32(op.format.Encode(number, layout.Bits{}).Low)) == i {
				op.findOperands(&first)
				found.opcodes = append(found.opcodes, op)
			}
		}
	}
	if err := first.run(ctx, f.processor, f.wave64Only); err != nil {
		return nil, err
	}
	found.opcodes = slices.DeleteFunc(found.opcodes, func(op *opcode) bool { return op.text == "" })
	for _, op := range found.opcodes {
		op.readText()
		if op.isMatrix() {
			op.findMatrixControls(&narrow, &wide)
			continue
		}
		op.findModifiers(&narrow)
		op.findLaneMasks(&wide)
		if op.format.Name == "Global" && !f.wave64Only {
			wide.ask(op.format.Words, op.bits, func(text string) { op.addIfShorter("spreadsDst", layout.Dst, text) })
		}
		found.findNames(op, &narrow)
	}
	if err := narrow.run(ctx, f.processor, f.wave64Only); err != nil {
		return nil, err
	}
	if err := wide.run(ctx, f.processor, true); err != nil {
		return nil, err
	}
	if f.noLongLiterals {
		found.copyTypes(reference)
	}
	if f.clearsHighHalves {
		found.findClearing()
	}
	found.describeConversions()
	found.typeVectorForms()
	found.typeScalarFloats()
	found.findWholeResults()
	return found, nil
}

// probeRegister is the number of the register that probes put in a slot.
func probeRegister(slot int) uint32 { return 16 * uint32(slot+1) }

func withProbeRegister(bits layout.Bits, f *layout.Format, slot int) layout.Bits {
	s := f.Slots[slot]
	if s.Width == 9 {
		return bits.With(s.Field, layout.FirstVGPR+probeRegister(slot))
	}
	return bits.With(s.Field, probeRegister(slot)>>s.Shift)
}

var registerPattern = regexp.MustCompile(`\b([sva])(?:(\d+)|\[(\d+):(\d+)\])`)

// shown reports how many registers the text gives for each slot, and which of them are scalar.
func shown(text string) (counts [layout.Slots]int, scalar [layout.Slots]bool) {
	for _, m := range registerPattern.FindAllStringSubmatch(text, -1) {
		first, _ := strconv.Atoi(m[2] + m[3])
		last, _ := strconv.Atoi(m[2] + m[4])
		for slot := range layout.Slots {
			if first == int(probeRegister(slot)) {
				counts[slot], scalar[slot] = last-first+1, m[1] == "s"
			}
		}
	}
	return counts, scalar
}

// findOperands tries every subset of the slots, since a field that an opcode does not use must often be zero.
func (op *opcode) findOperands(b *batch) {
	encodings := []layout.Bits{op.format.Encode(op.number, layout.Bits{})}
	for slot := range layout.Slots {
		if op.format.Slots[slot].Width != 0 {
			for _, e := range encodings {
				encodings = append(encodings, withProbeRegister(e, op.format, slot))
			}
		}
	}
	most := -1
	for _, hint := range append([]uint64{0}, op.format.Hints...) {
		for _, bits := range encodings {
			b.ask(op.format.Words, bits.Or(hint), func(text string) {
				if _, second, dual := strings.Cut(text, " :: "); dual {
					text = second
				}
				counts, _ := shown(text)
				if n := len(slices.DeleteFunc(counts[:], func(c int) bool { return c == 0 })); n > most {
					most, op.bits, op.text = n, bits.Or(hint), text
				}
			})
		}
	}
}

func (op *opcode) has(trait string) bool { return slices.Contains(op.traits, trait) }

func (op *opcode) add(trait string) {
	if !op.has(trait) {
		op.traits = append(op.traits, trait)
	}
}

// opaqueName matches the instructions that are only named: those for graphics.
var opaqueName = regexp.MustCompile(`interp|^lds_`)

// readRegisterFiles notes the operands that are halves or accumulation registers.
func (op *opcode) readRegisterFiles(operands []string) {
	for slot, name := range [...]string{"Dst", "SDst", "Src0", "Src1", "Src2"} {
		if slices.Contains(operands, fmt.Sprintf("v%d.l", probeRegister(slot))) {
			op.add("half" + name)
		} else if slices.Contains(operands, fmt.Sprint("a", probeRegister(slot))) {
			op.add("accumulator" + name)
		}
	}
}

// readText takes the name and the operands from the text of the best probe.
func (op *opcode) readText() {
	printed, rest, _ := strings.Cut(op.text, " ")
	op.mnemonic = strings.TrimSuffix(strings.TrimSuffix(printed, "_e32"), "_e64")
	if op.name = op.family.sharedName(op.mnemonic); op.mnemonic != printed {
		op.add("suffixed")
	}
	if opaqueName.MatchString(op.name) {
		op.add("opaque")
		return
	}
	counts, scalar := shown(rest)
	for slot, n := range counts {
		if n == 2 && slot >= layout.Src0 && strings.Contains(op.name, "_i64") && op.format.Name != "DS" {
			op.types[slot] = "I64"
		} else if n > 0 {
			op.types[slot] = fmt.Sprint("B", 32*n)
		}
	}
	if scalar[layout.Dst] && op.format.Slots[layout.Dst].Base != 0 {
		op.add("scalarDst")
	}
	operands := strings.Split(rest, ", ")
	op.readRegisterFiles(operands)
	op.readMatrix()
	for i, operand := range operands {
		switch operand = strings.TrimSuffix(operand, "_lo"); {
		case operand == "vcc" && i < 2:
			op.types[layout.SDst] = "Mask"
		case operand == "vcc":
			op.types[layout.Src2] = "Mask"
		case operand == literalText && op.format.Name == "SOPK":
			op.types[layout.Src0] = "B32"
			op.add("literalSrc0")
		case operand == literalText:
			op.types[layout.Src2] = "B32"
			op.add(fmt.Sprint("literalSrc", i-1))
		}
	}
	switch {
	case strings.Contains(op.name, "_atomic_"):
		op.add("atomic")
	case strings.Contains(op.name, "buffer_load") && op.format.Name != "SMEM":
		op.add("bufferLoad")
	case strings.Contains(op.name, "_store_") && op.format.Name == "SMEM":
		op.add("scalarStore")
	case strings.Contains(op.name, "_prefetch_") && op.format.Name == "SMEM":
		op.add("prefetch")
	case strings.HasPrefix(op.name, "v_s_"):
		op.add("pseudoScalar")
	case strings.Contains(op.name, "_lds_"):
		op.add("alwaysLDS")
	case op.format.Name == "SOPP" && rest != "":
		op.add("immediate")
	}
}

// findLaneMasks finds the operands that are wider in wave64.
func (op *opcode) findLaneMasks(b *batch) {
	if op.format.Name != "VOP3" || op.has("opaque") {
		return
	}
	if op.family.wave64Only { // A mask among the sources comes with the types of the reference family.
		for _, slot := range []int{layout.Dst, layout.SDst} {
			if op.types[slot] == "B64" && (slot == layout.SDst || op.has("scalarDst")) {
				op.types[slot] = "Mask"
			}
		}
		return
	}
	narrow, _ := shown(op.text)
	third := op.format.Slots[layout.Src2].Field
	b.ask(2, op.bits.With(third, third.Get(op.bits)&^layout.FirstVGPR), func(text string) {
		wide, _ := shown(text)
		for slot := range wide {
			if wide[slot] > narrow[slot] {
				op.types[slot] = "Mask"
			}
		}
	})
}

var (
	namePattern = regexp.MustCompile(`(?:HW_REG|BUF_FMT)_(\w+)`)

	// CDNA prints the components and their kind apart, and leaves out either if it is the default.
	splitFormatPattern = regexp.MustCompile(`format:\[(?:BUF_DATA_FORMAT_(\w+))?,?(?:BUF_NUM_FORMAT_(\w+))?\]`)
)

// findNames learns the names of hardware registers and buffer formats from an instruction that prints them.
func (found *opcodeTable) findNames(op *opcode, b *batch) {
	list := func(names map[uint32]string, field layout.Field) {
		for number := range uint32(1) << field.Width {
			b.ask(op.format.Words, op.bits.With(field, number), func(text string) {
				if m := namePattern.FindStringSubmatch(text); m != nil {
					names[number] = m[1]
				} else if m := splitFormatPattern.FindStringSubmatch(text); m != nil {
					names[number] = cmp.Or(m[1], "8") + "_" + cmp.Or(m[2], "UNORM")
				}
			})
		}
	}
	switch op.name {
	case "s_getreg_b32":
		list(found.hardwareRegisters, layout.Field{Width: 6})
	case "tbuffer_load_format_x":
		found.bufferFormats[1] = "8_UNORM" // the default, which is never printed
		list(found.bufferFormats, op.format.Data)
	}
}
