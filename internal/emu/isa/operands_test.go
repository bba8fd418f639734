package isa

import (
	"errors"
	"testing"
)

// What the text of an instruction does not show is tested here. The encodings are from LLVM's assembler.

func decoded(t *testing.T, d Decoder, text string, code ...uint32) *Inst {
	t.Helper()
	in := new(Inst)
	if err := d.Decode(in, words(code...)); err != nil || in.String() != text || int(in.Size) != 4*len(code) {
		t.Fatalf("%s decodes as %s, %d bytes; error %v", text, in, in.Size, err)
	}
	return in
}

func TestMatrixProductsShareOps(t *testing.T) {
	for op, own := range map[Op]string{
		VMfmaF3232x32x12bF32: "v_mfma_f32_32x32x1f32", VMfmaF3216x16x4F32: "v_mfma_f32_16x16x4f32",
		VMfmaF3232x32x42bBf16: "v_mfma_f32_32x32x4bf16_1k", VMfmaF3232x32x4Bf16: "v_mfma_f32_32x32x4bf16",
		VMfmaF324x4x216bBf16: "v_mfma_f32_4x4x2bf16", VMfmaF644x4x44bF64: "v_mfma_f64_4x4x4f64",
	} {
		if got := GFX90A.Mnemonic(op); got != own {
			t.Errorf("%v is %s on gfx90a, want %s", op, got, own)
		}
	}
}

func TestConstantAccumulatorIsOneElement(t *testing.T) {
	for _, c := range []struct {
		family *Family
		text   string
		code   [2]uint32
		want   uint64
	}{
		{GFX942, "v_mfma_f32_4x4x1_16b_f32 a[0:3], v0, v1, 1.0", [2]uint32{0xd3c28000, 0x03ca0300}, 0x3f800000},
		{GFX942, "v_mfma_i32_4x4x4_16b_i8 a[0:3], v0, v1, -1", [2]uint32{0xd3d28000, 0x03060300}, 0xffffffff},
		{GFX942, "v_mfma_f64_4x4x4_4b_f64 v[0:1], v[0:1], v[2:3], 1.0", [2]uint32{0xd3ef0000, 0x03ca0500}, 0x3ff << 52},
		{GFX1100, "v_wmma_f16_16x16x16_f16 v[0:3], v[8:15], v[8:15], 1.0", [2]uint32{0xcc424000, 0x1bca1108}, 0x3c00},
		{GFX1100, "v_wmma_bf16_16x16x16_bf16 v[0:3], v[8:15], v[8:15], 1.0", [2]uint32{0xcc434000, 0x1bca1108}, 0x3f80},
	} {
		in := decoded(t, Decoder{c.family, true}, c.text, c.code[:]...)
		if got, _ := in.Constant(in.Src[2]); got != c.want || in.Src[2].Count != in.Dst.Count {
			t.Errorf("%s: C is %d registers of %#x, want %#x", c.text, in.Src[2].Count, got, c.want)
		}
	}
}

func TestAccumulatorsEndWithTheirFile(t *testing.T) {
	d := Decoder{GFX942, true}
	in := decoded(t, d, "v_mfma_f32_32x32x1_2b_f32 a[224:255], v0, v1, 0", 0xd3c080e0, 0x02020300)
	if err := d.Decode(in, words(0xd3c080e2, 0x02020300)); !errors.Is(err, ErrOperand) {
		t.Errorf("a[226:257]: %v", err)
	}
}

func TestScaledProductIsOneInstruction(t *testing.T) {
	in := decoded(t, Decoder{GFX950, true},
		"v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:9], v[12:19], v[20:23], v2, v1 "+
			"op_sel:[1,0,0] op_sel_hi:[1,1,0] cbsz:2", 0xd3ac0800, 0x18020302, 0xd3ad0a00, 0x04521904)
	if m := in.Matrix; in.Op != VMfmaF3216x16x128F8f6f4 || m.Scales[1].Reg != V0+1 || m.ScaleBytes != [2]uint8{3, 2} {
		t.Errorf("%v with %+v", in.Op, m)
	}
}

// The parts are those of AMD's pseudo-code.
func TestConversionsSelectParts(t *testing.T) {
	for _, c := range []struct {
		family   *Family
		text     string
		code     [2]uint32
		dst, src Sel
	}{
		{GFX942, "v_cvt_sr_fp8_f32 v0, v1, v2 op_sel:[0,0,1,0]", [2]uint32{0xd2a42000, 0x20501}, Byte1, Dword},
		{GFX950, "v_cvt_scalef32_f32_fp8 v0, v1, v2 op_sel:[1,0,0]", [2]uint32{0xd23b0800, 0x20501}, Dword, Byte1},
		{GFX950, "v_cvt_scalef32_pk_f32_fp8 v[0:1], v1, v2 op_sel:[1,0,0]", [2]uint32{0xd2390800, 0x20501}, Dword, Word1},
		{GFX950, "v_cvt_scalef32_pk_f32_fp4 v[0:1], v1, v2 op_sel:[0,1,0]", [2]uint32{0xd23f1000, 0x20501}, Dword, Byte2},
		{GFX950, "v_cvt_scalef32_pk_fp4_f16 v0, v1, v2 op_sel:[0,0,0,1]", [2]uint32{0xd24c4000, 0x20501}, Byte2, Dword},
	} {
		in := decoded(t, Decoder{c.family, true}, c.text, c.code[:]...)
		if in.Dst.Sel != c.dst || in.Src[0].Sel != c.src || c.dst != Dword && in.DstUnused != UnusedPreserve {
			t.Errorf("%s: writes part %d, reads part %d; want %d and %d", c.text, in.Dst.Sel, in.Src[0].Sel, c.dst, c.src)
		}
	}
}

func TestWideMemoryFormatsAreNormalised(t *testing.T) {
	d := Decoder{Family: GFX1200}
	in := decoded(t, d, "global_atomic_add_u32 v1, v2, v3, s[4:5] offset:-8 th:TH_ATOMIC_RETURN scope:SCOPE_DEV",
		0xee0d4004, 0x01980001, 0xfffff802)
	got := [...]Reg{in.Dst.Reg, in.Src[0].Reg, in.Src[1].Reg, in.Src[2].Reg}
	if in.Op != GlobalAtomicAdd || got != [...]Reg{V0 + 1, V0 + 2, V0 + 3, 4} || in.Imm != -8 || in.Scope != ScopeDevice {
		t.Errorf("%s is %v, with operands %v, offset %d and scope %d", in, in.Op, got, in.Imm, in.Scope)
	}
	in = decoded(t, d, "buffer_atomic_add_u32 v1, v2, s[4:7], s8 offen th:TH_ATOMIC_NT", 0xc40d4008, 0x40a00801, 2)
	if in.Op != BufferAtomicAdd || in.Dst.Present() || in.Src[3].Reg != 8 {
		t.Errorf("%s is %v, with the destination %+v and the offset %+v", in, in.Op, in.Dst, in.Src[3])
	}
}

func TestByteSelOfASourceIsReversed(t *testing.T) {
	in := decoded(t, Decoder{Family: GFX1200}, "v_cvt_f32_fp8_e64 v0, v1 byte_sel:1", 0xd5ec1000, 0x101)
	if in.Src[0].Sel != Byte1 {
		t.Errorf("%s reads part %d", in, in.Src[0].Sel)
	}
}

func TestHalvesShowOnlyWhereNeeded(t *testing.T) {
	d := Decoder{Family: GFX1200}
	decoded(t, d, "v_add_f16_e32 v1, v3, v2", 0x64020503)
	decoded(t, d, "v_add_f16_e32 v1.h, v3.h, v2.l", 0x65020583)
	decoded(t, d, "v_fma_f16 v0, v1, v2, v3 op_sel:[1,0,0,0]", 0xd6480800, 0x040e0501)
}

func TestSplitWaits(t *testing.T) {
	const none = -1
	for _, c := range []struct {
		text string
		word uint32
		want [4]int
	}{
		{"s_wait_loadcnt 0x3", 0xbfc00003, [4]int{3, none, none, none}},
		{"s_wait_storecnt 0x3f", 0xbfc1003f, [4]int{none, 63, none, none}},
		{"s_wait_dscnt 0x2", 0xbfc60002, [4]int{none, none, 2, none}},
		{"s_wait_kmcnt 0x0", 0xbfc70000, [4]int{none, none, none, 0}},
		{"s_wait_loadcnt_dscnt 0x501", 0xbfc80501, [4]int{5, none, 1, none}},
		{"s_wait_storecnt_dscnt 0x102", 0xbfc90102, [4]int{none, 1, 2, none}},
		{"s_wait_samplecnt 0x0", 0xbfc20000, [4]int{none, none, none, none}},
		{"s_waitcnt vmcnt(1)", 0xbf8907f7, [4]int{}}, // The manual says that it ignores its operand.
	} {
		in := decoded(t, Decoder{Family: GFX1200}, c.text, c.word)
		for counter, want := range c.want {
			if got, waits := in.WaitsFor(Counter(counter)); waits != (want != none) || waits && got != want {
				t.Errorf("%s: counter %d gives %d, %v; want %d", c.text, counter, got, waits, want)
			}
		}
	}
}

func TestHardwareRegistersKeepTheirNames(t *testing.T) {
	for _, number := range []uint8{1, 2, 5, 6, 20, 21, 23, 24} {
		if got, want := GFX1200.HardwareRegister(number), GFX1100.HardwareRegister(number); got != want {
			t.Errorf("register %d is %s, want %s", number, got, want)
		}
	}
}
