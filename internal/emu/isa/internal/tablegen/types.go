package main

import (
	"regexp"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
)

// What no probe reveals of the types of sources is taken from mnemonics.

// sourceTypes gives the types of the first two sources and of the third.
var sourceTypes = []struct {
	pattern *regexp.Regexp
	name    string
	third   string
}{
	{regexp.MustCompile(`_mix`), "F16", "F16"},
	{regexp.MustCompile(`^v_pk_.*_f16$`), "PackedF16", "PackedF16"},
	{regexp.MustCompile(`^v_pk_.*16$`), "PackedB16", "PackedB16"},
	{regexp.MustCompile(`^v_pk_.*32$`), "PackedF32", "PackedF32"},
	{regexp.MustCompile(`dot2_f16_f16$`), "PackedF16", "F16"},
	{regexp.MustCompile(`dot2_bf16_bf16$`), "PackedBF16", "BF16"},
	{regexp.MustCompile(`dot.*_f16$`), "PackedF16", "F32"},
	{regexp.MustCompile(`dot.*_bf16$`), "PackedBF16", "F32"},
	{regexp.MustCompile(`dot4_f32_`), "B32", "F32"},
	{regexp.MustCompile(`dot.*16$`), "PackedB16", "B32"},
	{regexp.MustCompile(`_f16$`), "F16", "F16"},
	{regexp.MustCompile(`_bf16$`), "BF16", "BF16"},
	{regexp.MustCompile(`_f32$`), "F32", "F32"},
	{regexp.MustCompile(`_[biu]16$`), "B16", "B16"},
}

func (op *opcode) typeSourcesByName() {
	for _, t := range sourceTypes {
		if !t.pattern.MatchString(op.name) {
			continue
		}
		for i, name := range []string{t.name, t.name, t.third} {
			if op.types[layout.Src0+i] != "" {
				op.types[layout.Src0+i] = name
			}
		}
		return
	}
}

var packedName = regexp.MustCompile(`^v_(dual_)?(pk_|dot)`)

// copyTypes tells halves from words in a family that has no literals to probe with.
func (found *opcodeTable) copyTypes(reference *opcodeTable) {
	known := reference.longForms()
	for name, op := range found.longForms() {
		vop3 := known[name]
		if vop3 == nil && strings.HasSuffix(name, "16") && !smallConversion.MatchString(name) {
			op.typeSourcesByName()
		} else if vop3 != nil {
			copy(op.types[layout.Src0:], vop3.types[layout.Src0:])
		}
	}
}

// smallConversion matches a conversion to or from floats of up to 8 bits. It captures whether that is scaled,
// how it is packed, and then either the small result and the source, or the small source.
var smallConversion = regexp.MustCompile(
	`^v_cvt_(scalef32_)?(?:sr_)?(\w*pk\d*_)?(?:((?:fp|bf)[468])_(b?f\d\d)|b?f\d\d_((?:fp|bf)[468]))$`)

// describeConversions types the sources of the conversions of small floats, and says what their op_sel picks.
func (found *opcodeTable) describeConversions() {
	for name, op := range found.longForms() {
		m := smallConversion.FindStringSubmatch(name)
		if m == nil {
			continue
		}
		scaled, packing, small, source := m[1] != "", m[2], m[3]+m[5], strings.ToUpper(m[4])
		if scaled { // by the last source
			op.types[layout.Src0+slices.Index(op.types[layout.Src0:], "")-1] = "F32"
		}
		switch first := &op.types[layout.Src0]; {
		case source == "" || packing != "" && packing != "pk_":
		case packing == "" || source == "F32" && *first == "F32":
			*first = source
		default:
			*first = "Packed" + source
		}
		switch oneByte := packing == "" || small == "fp4"; {
		case !op.has("hasOpSel") && !op.has("hasByteSel"):
		case oneByte && source != "":
			op.add("selectsDstByte")
		case oneByte:
			op.add("selectsSrcByte")
		case source == "" && op.types[layout.Src0] == "B32":
			op.add("selectsSrcWord")
		}
	}
}

func (found *opcodeTable) longForms() map[string]*opcode {
	long := map[string]*opcode{}
	for _, op := range found.opcodes {
		if op.format.Name == "VOP3" && !op.has("opaque") {
			long[op.name] = op
		}
	}
	return long
}

// typeVectorForms gives each short vector encoding the source types of its VOP3 form.
func (found *opcodeTable) typeVectorForms() {
	long := found.longForms()
	for _, op := range found.opcodes {
		vop3 := long[strings.Replace(op.name, "_dual", "", 1)]
		switch {
		case !strings.HasPrefix(op.format.Name, "VOP") || op.has("opaque") || op.isMatrix():
		case vop3 == nil || packedName.MatchString(op.name):
			op.typeSourcesByName()
		default:
			copy(op.types[layout.Src0:], vop3.types[layout.Src0:])
		}
	}
}

// These match the scalar operations on floats, and those of them whose result has 16 bits.
var (
	scalarFloat = regexp.MustCompile(`^s_.*_f(16|32)$`)
	scalarHalf  = regexp.MustCompile(`^(v_)?s_([a-z]+(_num)?_f16|cvt_f16_f32)$`)
)

func (found *opcodeTable) typeScalarFloats() {
	for _, op := range found.opcodes {
		if scalarFloat.MatchString(op.name) && op.name != "s_cvt_hi_f32_f16" { // That takes a whole register.
			op.typeSourcesByName()
		}
		if scalarHalf.MatchString(op.name) {
			op.add("clearsHighHalf")
		}
	}
}

// findWholeResults finds the one instruction of 16 bits that the manuals have write a whole register on every family,
// unless it names a half.
func (found *opcodeTable) findWholeResults() {
	for _, op := range found.opcodes {
		if op.name == "v_sat_pk_u8_i16" && !op.has("halfDst") {
			op.add("clearsHighHalf")
		}
	}
}

// findClearing finds the instructions whose 16-bit results clear the rest of their registers. They are those
// that the family took over from earlier ones without op_sel.
func (found *opcodeTable) findClearing() {
	short := func(name string) bool {
		return slices.ContainsFunc(found.opcodes, func(op *opcode) bool { return op.name == name && op.format.Words == 1 })
	}
	for _, op := range found.opcodes {
		halves := strings.HasPrefix(op.name, "v_") && strings.Contains(op.name, "16") && op.types[layout.Dst] == "B32"
		if halves && (short(op.name) || strings.Contains(op.name, "_legacy_")) {
			op.add("clearsHighHalf")
		}
	}
}
