package isa

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
	"github.com/doorbell/doorbell/internal/emu/isa/internal/llvm"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

const nop = 0xbf800000

func words(list ...uint32) []byte {
	var code []byte
	for _, w := range list {
		code = binary.LittleEndian.AppendUint32(code, w)
	}
	return code
}

func TestNormalisesEncodings(t *testing.T) {
	for text, code := range map[string][]byte{
		"v_add_co_ci_u32_e32 v8, vcc_lo, v16, v24, vcc_lo": words(0x50103110),
		"v_add_co_ci_u32_e64 v8, vcc_lo, v16, v24, vcc_lo": words(0xd5286a08, 0x01aa3110),
		"v_add_co_ci_u32_sdwa v8, vcc_lo, v16, v24, vcc_lo dst_sel:DWORD dst_unused:UNUSED_PAD " +
			"src0_sel:DWORD src1_sel:DWORD": words(0x501030f9, 0x06060610),
		"v_add_co_ci_u32_dpp v8, vcc_lo, v16, v24, vcc_lo dpp8:[0,0,0,0,0,0,0,0]": words(0x501030e9, 0x10),
	} {
		var in Inst
		if err := (Decoder{Family: GFX1030}).Decode(&in, code); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		got := [...]Reg{in.Dst.Reg, in.SDst.Reg, in.Src[0].Reg, in.Src[1].Reg, in.Src[2].Reg}
		want := [...]Reg{V0 + 8, VCC, V0 + 16, V0 + 24, VCC}
		if in.Op != VAddCoCiU32 || got != want || int(in.Size) != len(code) || in.String() != text {
			t.Errorf("%s decodes as %s, operands %v, %d bytes", text, &in, got, in.Size)
		}
	}
}

func TestDecodesUnusualCode(t *testing.T) {
	for name, code := range map[string][]byte{
		// Graphics instructions are only named and skipped.
		"image_load_pck":      words(0xf0080f0a, 0x00000004, 0x00000006), // with a word of further addresses
		"exp":                 words(0xf800000f, 0x03020100),
		"v_interp_p1_f32_e32": words(0xc8000001),
		// The manuals allow a move to negate, and have it ignore an output modifier.
		"v_mov_b32_e64 v8, v2": words(0xd5818008, 0x28000102),
		// Old compilers set stray bits.
		"v_permlanex16_b32 v8, v5, 0, 0 op_sel:[0,1]": words(0xd7781208, 0x42010105),
	} {
		var in Inst
		err := Decoder{Family: GFX1030}.Decode(&in, append(code, words(nop, nop)...))
		if err != nil || in.String() != name || int(in.Size) != len(code) {
			t.Errorf("%s decodes as %s, %d bytes; error %v", name, &in, in.Size, err)
		}
	}
}

func TestRefusesBadCode(t *testing.T) {
	for name, c := range map[string]struct {
		code []byte
		want error
	}{
		"no bytes":            {nil, ErrTruncated},
		"missing second word": {words(0xd5030008), ErrTruncated},
		"missing literal":     {words(0x7e1002ff), ErrTruncated},
		"unknown format":      {words(0xffffffff, 0), ErrOpcode},
		"unknown opcode":      {words(0xbfff0000), ErrOpcode},
		"v[255:256]":          {words(0xd56400ff, 0x00023110), ErrOperand},
		"s[104:119]":          {words(0xf4101a00, 0xfa000000), ErrOperand},
		"constant as target":  {words(0x7f000510), ErrOperand},
		"SDWA selector 7":     {words(0x061030f9, 0x06070610), ErrModifier},
		"negated integer":     {words(0xd5250008, 0x20020902), ErrModifier},
	} {
		var in Inst
		if err := (Decoder{Family: GFX1030}).Decode(&in, c.code); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestDecodeDoesNotAllocate(t *testing.T) {
	var in Inst
	for _, decoder := range decoders() {
		probes := randomEncodings(decoder.Family, 1, 1)
		if n := testing.AllocsPerRun(1, func() {
			for _, code := range probes {
				_ = decoder.Decode(&in, code)
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations", decoder.Family.Name, n)
		}
	}
}

// The opcode of v_mfma_ld_scale_b32, its fields, and the bits that make its operands vector registers.
const loadScales, scaleFields, vectorScales = 0x2c, 3<<59 | 0x3ffff<<32 | 3<<11, 1<<49 | 1<<40

// randomEncodings returns n encodings of every opcode.
func randomEncodings(f *Family, seed uint64, n int) [][]byte {
	rng := rand.New(rand.NewPCG(seed, 0))
	var probes [][]byte
	for i, table := range f.formats {
		format := &f.layouts[i]
		for number, entry := range table.opcodes {
			for k := 0; k < n && entry.op != Invalid; k++ {
				bits := format.Encode(uint32(number), randomFields(rng, format, entry, k))
				literal := []uint32{rng.Uint32()&^0x3000 | 0x100, 0xfffffff0, 64}[rng.IntN(3)]
				probes = append(probes, append(bits.Code(max(format.Words, 2)), words(literal, 0, 0)...))
				if entry.traits&mixedFormats != 0 {
					scales := format.Encode(loadScales, layout.Bits{Low: rng.Uint64()&scaleFields | vectorScales})
					probes = append(probes, slices.Concat(scales.Code(2), bits.With(layout.Field{Low: 11, Width: 4}, 1).Code(3)))
				}
			}
		}
	}
	return probes
}

// randomFields returns the kth try for an opcode. Bits are set at several densities, because most opcodes need some
// fields to be zero.
func randomFields(rng *rand.Rand, format *layout.Format, entry opcode, k int) layout.Bits {
	if format.Name == "MIMG" && format.Words == 3 { // Their size is fixed, and LLVM crashes on some of their fields.
		return layout.Bits{Low: format.Hints[k%len(format.Hints)]}
	}
	bits := layout.Bits{Low: rng.Uint64(), High: rng.Uint32() >> rng.IntN(32)}
	for range rng.IntN(7) {
		bits.Low &= rng.Uint64()
	}
	for slot, s := range format.Slots {
		if entry.types[slot] == None && rng.IntN(8) > 0 {
			bits = bits.With(s.Field, 0)
		} else if entry.types[slot] != None {
			bits = bits.With(s.Field, randomOperand(rng))
		}
	}
	if entry.traits&(mfma|wmma) != 0 && k%8 != 1 { // Most of their operands are even vector registers.
		for _, s := range format.Slots[:layout.Src2+k%2] {
			bits = bits.With(s.Field, s.Get(bits)&^1|layout.FirstVGPR)
		}
	}
	if len(format.Hints) > 0 && k%4 == 0 {
		bits.Low = bits.Low&^0xffff | format.Hints[rng.IntN(len(format.Hints))]
	} else if len(format.Hints) > 0 && k%4 == 3 {
		bits.Low |= format.Hints[rng.IntN(len(format.Hints))]
	}
	return bits
}

func randomOperand(rng *rand.Rand) uint32 {
	special := []Reg{sdwaMarker, sdwaMarker, dpp16Marker, dpp8Marker, Literal, Null, noAddress, firstFloat, lastFloat}
	if rng.IntN(3) == 0 {
		return uint32(special[rng.IntN(len(special))])
	}
	return rng.Uint32()
}

// reproduced returns as much of LLVM's text as this package sets out to reproduce.
func reproduced(in *Inst, text string) string {
	text = strings.Replace(text, " scale_offset", "", 1) // a reserved bit, which LLVM prints for a later family
	text = strings.Replace(text, "  ", " ", 1)
	switch mnemonic, _, _ := strings.Cut(text, " "); {
	case in.traits&opaque != 0 || in.Format > MIMG:
		return mnemonic
	case in.Format == MIMG: // Where the registers do not suit the modifiers, LLVM prints any number of them.
		return imageRegisters.FindString(in.String()) + imageRegisters.ReplaceAllString(text, "")
	case in.Op == SAtcProbe || in.Op == SAtcProbeBuffer || in.Op == SVersion,
		in.traits&prefetch != 0 && !shortPrefetch.MatchString(text),
		in.Form == DPP8 && (in.Op == VDot2cF32F16 || in.DPP.Control>>7 == 1), // LLVM loses some bits of the pattern
		in.Format == SMEM && !in.family.hasNull && strings.Contains(text, "null"), strings.Contains(mnemonic, "discard"),
		in.Op == VPkFmacF16 && !in.family.HasWave32 && in.Form != Plain, // It drops the modifiers.
		strings.HasPrefix(mnemonic, "v_fmac_") && in.Format == VOP3 && in.Form != Plain && !in.Src[1].Reg.IsVector(),
		in.traits&wmma != 0 && in.Src[2].Reg == lastFloat,                   // It may print a double.
		(in.Op == VDot2F16F16 || in.Op == VDot2Bf16Bf16) && in.OpSel&3 != 0, // It drops these bits.
		in.Op == VMfmaLdScaleB32 && in.negated()|in.NegHi != 0,
		in.Op == BufferStoreLdsDword, // It has an order of its own for the flags.
		in.Format == VOPD && in.Literal != 0 && strings.Contains(text, "lit("),
		in.Op == VDot2Bf16Bf16 && in.Src[2].Reg == Literal, in.Op == VCndmaskB16 && strings.Contains(text, "0x"),
		// Where a bit of op_sel has no half to pick, LLVM falls back to whole registers.
		halves.MatchString(in.String()) && halves.ReplaceAllString(in.String(), "") == text,
		in.traits&(literalSrc1|literalSrc2) != 0 && in.Src[0].Reg == Literal,
		strings.HasPrefix(mnemonic, "s_sendmsg") && in.family.Message(uint16(in.Imm)) == "":
		return mnemonic + strings.TrimPrefix(in.String(), in.Mnemonic())
	}
	return text
}

var (
	halves         = regexp.MustCompile(`\.[lh]\b| op_sel:\S+`)
	imageRegisters = regexp.MustCompile(`^\w+( \[?[va][\d[]\S*,)+`)
	shortPrefetch  = regexp.MustCompile(`, [12]?\d$`) // its length has five bits, of which LLVM prints seven
)

// impossible matches what LLVM prints though no GPU can run it.
var impossible = regexp.MustCompile(strings.Join([]string{
	`not supported`, `src_flat_scratch`, `:(25[6-9]|2[6-8]\d|10[89]|11\d)\]`, // patterns and registers that do not exist
	`buffer_.*, (lit\(0xbf800000\)|-1\.0)`,                    // a literal offset
	`^v_\w+ (v\S+, )?src_`,                                    // a constant as the destination
	`^v_(cndmask|\w+_ci|\w+[cb](rev)?_co).*, v[\d[:\]]+( |$)`, // a lane mask in a vector register
	`_dpp .*(0x|lit\()\w+\)?\|?[, ].*(dpp8|row_mask)`,         // a literal beside DPP
	`^v_(\w+_[biu]16(_e32|_e64)?(_dpp)?|alignb\w+|dot8c\w+) `, // a negated half that is an integer
	`^image_`, // too few registers for its modifiers
	`only supports`, `^v_accvgpr_\w+ \w+, [^a]`,
	`^v_(ldexp|trig_preop|cmpx?_class|cvt_pk(accum)?_u8|cvt_s[cr]|cvt_pk_f32|ashr_pk|dot4c)`, // a negated integer
	// a matrix that is not in vector registers:
	`(mfma|wmma).*(null|src_|0xbf800000)`,
}, "|"))

// decoders has one for each size of wave of each family.
func decoders() (all []Decoder) {
	for _, f := range Families {
		if all = append(all, Decoder{f, true}); f.HasWave32 {
			all = append(all, Decoder{f, false})
		}
	}
	return all
}

func TestRandomEncodingsAgreeWithLLVM(t *testing.T) {
	testenv.Tool(t, llvm.MC)
	for seed, decoder := range decoders() {
		t.Run(fmt.Sprint(decoder.Family.Name, ",wave64=", decoder.Wave64), func(t *testing.T) {
			t.Parallel()
			compareWithLLVM(t, decoder, uint64(seed))
		})
	}
}

func compareWithLLVM(t *testing.T, decoder Decoder, seed uint64) {
	t.Helper()
	withHalves := *decoder.Family // as LLVM is asked to print
	withHalves.bareLowHalves, decoder.Family = false, &withHalves
	var probes [][]byte
	for _, code := range randomEncodings(decoder.Family, seed, 40) {
		var in Inst
		switch err := decoder.Decode(&in, code); {
		case in.hasLiteral() && in.Literal&0xff00 == 0 && in.Literal != 64:
			// LLVM has many ways to print a literal that is almost an inline constant.
		case in.hasLiteral() && strings.Contains(in.Op.String(), "barrier"): // LLVM crashes.
		case in.isScaled() && max(in.Src[0].Reg%vectorFile, in.Src[1].Reg%vectorFile) > vectorFile-8:
			// LLVM looks for 8 registers before it reads the format.
		case err == nil:
			probes = append(probes, code[:in.Size]) // LLVM gets no more bytes than were decoded, which checks Size.
		case in.Form != SDWA && !crashesLLVM(decoder.Family, code):
			probes = append(probes, append(code[:in.Size], words(nop)...))
		}
	}
	texts, err := llvm.Disassemble(t.Context(), decoder.Family.Name, decoder.Wave64, probes)
	must.OK(t, err)
	compared, failed := map[Op]bool{}, map[Op]bool{}
	for i, text := range texts {
		if text == "" || strings.Contains(strings.ToLower(text), "invalid") {
			continue
		}
		var in Inst
		err := decoder.Decode(&in, probes[i])
		noDataShare := !decoder.Family.hasGDS && strings.HasPrefix(text, "ds_") && probes[i][2]&1 != 0
		if errors.Is(err, ErrWaveSize) || err != nil && noDataShare || err != nil && impossible.MatchString(text) {
			continue
		}
		compared[in.Op], compared[in.second.op] = true, true
		if got := in.String(); (err != nil || got != reproduced(&in, text)) && !failed[in.Op] {
			failed[in.Op] = true
			t.Errorf("% x: error %v\n got %s\nwant %s", probes[i], err, got, text)
		}
	}
	if all := len(decoder.Family.Ops()); len(compared) < all*95/100 {
		t.Errorf("only %d of %d operations were compared", len(compared), all)
	}
}

// crashesLLVM reports whether an encoding of CDNA asks for a literal where there can be none. LLVM also crashes on
// some invalid SDWA.
func crashesLLVM(f *Family, code []byte) bool {
	bits := layout.Read(code)
	format := &f.layouts[max(layout.Find(f.layouts, uint32(bits.Low)), 0)]
	if format.Name == "VOP3P" && format.OpcodeOf(bits) == loadScales && len(code) >= 16 && crashesLLVM(f, code[8:]) {
		return true
	}
	return !f.hasLongLiterals && format.Words == 2 &&
		slices.ContainsFunc(format.Slots[:], func(s layout.Slot) bool { return Reg(s.Get(bits)) == Literal })
}

// FuzzDecode gives the same bytes to every decoder.
func FuzzDecode(f *testing.F) {
	for _, family := range Families {
		probes := randomEncodings(family, 2, 1)
		for i := 0; i < len(probes); i += 32 {
			f.Add(probes[i])
		}
	}
	all := decoders()
	f.Fuzz(func(t *testing.T, code []byte) {
		for _, decoder := range all {
			var in, again Inst
			err := decoder.Decode(&in, code)
			if in.Size < 4 || in.Size%4 != 0 || in.Size > MaxSize {
				t.Fatalf("%s: % x has %d bytes", decoder.Family.Name, code, in.Size)
			}
			if err != nil {
				continue
			}
			if int(in.Size) > len(code) || in.String() == "" {
				t.Fatalf("%s: % x decodes as %d bytes of %q", decoder.Family.Name, code, in.Size, &in)
			}
			if err := decoder.Decode(&again, code[:in.Size]); err != nil || again != in {
				t.Fatalf("%s: % x is %q, but %q without what follows it; error %v", decoder.Family.Name, code, &in, &again, err)
			}
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	probes := randomEncodings(GFX1030, 3, 1)
	var in Inst
	for i := 0; b.Loop(); i++ {
		_ = Decoder{Family: GFX1030}.Decode(&in, probes[i%len(probes)])
	}
}
