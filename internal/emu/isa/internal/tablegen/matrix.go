package main

import (
	"regexp"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
)

// matrixName matches a matrix product. It captures the kind, and the type of the result.
var matrixName = regexp.MustCompile(`^v_(mfma|smfmac|wmma|swmmac)_([a-z]+\d+)_`)

var elementTypes = map[string]string{"i32": "B32", "f16": "F16", "bf16": "BF16", "f32": "F32", "f64": "F64"}

func (op *opcode) isMatrix() bool { return op.has("mfma") || op.has("wmma") }

// readMatrix gives C the type of one element. The decoder takes its size from the destination.
func (op *opcode) readMatrix() {
	m := matrixName.FindStringSubmatch(op.name)
	if m == nil {
		return
	}
	if strings.Contains(m[1], "wmma") {
		op.add("wmma")
	} else {
		op.add("mfma")
	}
	if m[1][0] == 's' {
		op.add("sparse")
	} else {
		op.types[layout.Src2] = elementTypes[m[2]]
	}
}

// findMatrixControls learns what the bits that differ between products mean.
func (op *opcode) findMatrixControls(narrow, wide *batch) {
	const fp4 = 4 // as the format of an operand
	if op.has("mfma") {
		op.try(narrow, "negatesByBLGP", op.bits.Or(1<<61), "neg:")
		narrow.ask(2, op.bits.Or(fp4<<8), func(text string) { op.addIfShorter("mixedFormats", layout.Src0, text) })
		return
	}
	op.try(narrow, "hasOpSel", op.bits.Or(1<<11), "op_sel:")
	wide.ask(2, op.bits, func(text string) {
		op.addIfShorter("spreadsDst", layout.Dst, text)
		op.addIfShorter("spreadsFactors", layout.Src1, text)
	})
}

// addIfShorter gives the opcode a trait if an operand has fewer registers in a text than it usually has.
func (op *opcode) addIfShorter(trait string, slot int, text string) {
	usual, _ := shown(op.text)
	if counts, _ := shown(text); counts[slot] < usual[slot] {
		op.add(trait)
	}
}
