package difftest

import (
	"crypto/sha256"
	"fmt"
)

// miscompiled lists the builds whose machine code, when shrunk and read, is not what the source says. A key covers one
// kernel's text and one build's flags, so an entry lapses when the generator changes. docs/internals/difftest.md has
// the shapes that are common enough for the generator to avoid.
var miscompiled = map[string]string{
	"44 gfx1151 0f1668d3":   halfSwapped,
	"50 gfx1101 e1754ff2":   wrongOperandOfDPP,
	"50 gfx1102 3cd8f0f2":   wrongOperandOfDPP,
	"50 gfx1201 8caf6988":   wrongOperandOfDPP,
	"384 gfx1100 16707f78":  lowHalfDropped,
	"522 gfx1201 7f94f07b":  wrongOperandOfDPP,
	"879 gfx1030 d97be212":  signLostInSDWA,
	"879 gfx950 0df88d49":   signLostInSDWA,
	"881 gfx1151 0814812c":  wrongOperandOfDPP,
	"971 gfx1201 82331af1":  halfSwapped,
	"1228 gfx1151 fa8271e2": wrongOperandOfDPP,
	"1564 gfx1151 de3de975": halfSwapped,
	"1845 gfx1201 9da5c3a4": halfSwapped,
	"1929 gfx1201 682261e5": halfSwapped,
	"2681 gfx1100 cfb67762": lowHalfDropped,
	"2920 gfx1100 4a02bfd9": lowHalfDropped,
	"3224 gfx1100 875ae4d3": halfSwapped,
	"3273 gfx1100 3332a856": wrongOperandOfDPP,
	"4026 gfx1100 577ba1e9": halfSwapped,
	"4067 gfx1100 983ce2bb": wrongOperandOfDPP,
	"4123 gfx1100 3c5720e0": signOfWrongHalf,
	"4163 gfx1100 10c427b4": shiftInDotProduct,
	"4163 gfx90a 9e6b5efb":  shiftInDotProduct,
	"4163 gfx942 7828b514":  shiftInDotProduct,
	"4786 gfx1030 582ed69f": maskDropped,
	"4786 gfx1100 e49c8f80": maskDropped,
	"4786 gfx942 e8fc616c":  maskDropped,
	"4819 gfx1100 cce7a5ca": wrongOperandOfDPP,
	"4908 gfx1100 1d219492": halfSwapped,
	"4975 gfx1100 c3b983d4": wrongOperandOfDPP,
}

const (
	halfSwapped       = "with real-true16 at -O0, a 64-bit byte swap copies only 16 bits of each word"
	lowHalfDropped    = "with real-true16, the low half of a vector is never computed if the high half is loaded"
	maskDropped       = "a 24-bit product becomes v_mad_u64_u32 of an operand that is not masked"
	shiftInDotProduct = "a product shifted right by n becomes a term of v_dot4_u32_u8, with n added"
	signLostInSDWA    = "a sign extension is lost in the SDWA operand of a float instruction"
	signOfWrongHalf   = "with real-true16, the high half of a register is extended with the sign of the low"
	wrongOperandOfDPP = "DPP of a constant is applied to the other operand of the instruction that uses it"
)

// Fingerprint identifies a generated kernel and a build of it.
func Fingerprint(seed uint64, b Build) string {
	digest := sha256.Sum256(fmt.Append(nil, Source(seed), b))
	return fmt.Sprintf("%d %s %x", seed, b.Target, digest[:4])
}

// reclassifyKnownMiscompile reclassifies a failure that is known to be clang's. Wrong code is wrong on every engine.
func reclassifyKnownMiscompile(f *Failure, engines int) {
	if reason, ok := miscompiled[Fingerprint(f.Seed, f.Build)]; ok && len(f.Engines) == engines {
		f.Kind, f.Detail = Miscompiled, reason
	}
}
