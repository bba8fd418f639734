package x86

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

// shapes gives the operands of the forms that do not follow from their layouts: g is a general register of either
// size, d and q one of 4 and 8 bytes, b a byte register, k an opmask, V a vector, H and Q its half and quarter, X one
// of 16 bytes, and i an immediate. A lower-case m after a letter allows memory there; M is memory only, and G and J
// memory under a vector of indices, or half of one.
var shapes = map[*Form]string{
	LEA: "g M", MOVZXB: "d bm", MOVZXW: "d M", MOVSXD: "q dm", PUSH: "q", POP: "q", JMP: "qm", PREFETCHT0: "M",
	CMPXCHG16B: "M", VPGATHERDD: "V G", VPGATHERQD: "H G", VPGATHERDQ: "V J",
	VPGATHERUnder[0]: "V G V", VPGATHERUnder[1]: "V J V",
	KMOVW: "k km", KMOVW.toMemory: "M k", KMOVWFrom: "k d", KMOVWTo: "d k", KNOTW: "k k", KORTESTW: "k k",
	KANDW: "k k k", KANDNW: "k k k", KORW: "k k k", KXORW: "k k k", KUNPCKBW: "k k k", KSHIFTRW: "k k i",
	VMOVD: "X g", VMOVDTo: "g X", VPBROADCASTD: "V Xm", VPBROADCASTQ: "V Xm", VPBROADCASTR: "V g",
	VPMOVZXBD: "V Qm", VPMOVZXWD: "V Hm", VPMOVZXDQ: "V Hm", VPMOVSXDQ: "V Hm", VPMOVDB: "Qm V", VPMOVDW: "Hm V",
	VEXTRACTI64X4: "Hm V i", VINSERTI64X4: "V V Hm i", VCVTDQ2PD: "V Hm", VCVTUDQ2PD: "V Hm", VCVTPS2PD: "V Hm",
	VCVTTPD2DQ: "H V", VCVTTPD2UDQ: "H V", VCVTPD2PS: "H V", VCVTPH2PS: "V Hm", VCVTPS2PH: "Hm V i",
	VEXTRACTI32X4: "Xm V i", VINSERTI32X4: "V V Xm i",
	VPINSR[1]: "X X M i", VPINSR[2]: "X X M i", VPINSR[4]: "X X M i", VPINSR[8]: "X X M i",
	VPEXTR[1]: "M X i", VPEXTR[2]: "M X i", VPEXTR[4]: "M X i", VPEXTR[8]: "M X i",
	VEXTRACTI128: "Hm V i", VINSERTI128: "V V Hm i", VMOVMSK[0]: "d V", VMOVMSK[1]: "d V",
	VPCMP[0]: "k V Vm i", VPCMP[1]: "k V Vm i", VPCMPU[0]: "k V Vm i", VPCMPU[1]: "k V Vm i",
}

var unmasked = regexp.MustCompile(`vmovd|vpinsr|vpextr`)

func shapeOf(f *Form, size int) []string {
	if shape, ok := shapes[f]; ok {
		return strings.Fields(shape)
	}
	register := "V"
	switch {
	case strings.HasPrefix(f.name, "set"):
		return []string{"b"}
	case f.name[0] != 'v':
		register = "g"
	}
	var shape []string
	for i, place := range f.layout {
		switch {
		case place == 'i':
			shape = append(shape, "i")
		case place == 'm' && f.layout != "vmi":
			shape = append(shape, register+"m")
		case i == 0 && size == 64 && strings.HasPrefix(f.name, "vcmp"):
			shape = append(shape, "k")
		default:
			shape = append(shape, register)
		}
	}
	return shape
}

func randomOperand(rng *rand.Rand, f *Form, shape string, generalSize, vectorSize int) Operand {
	if shape == "M" || len(shape) > 1 && rng.IntN(2) == 0 {
		offsets := []int{0, 4, 64, -64, 127, 128, 127 * 64, 128 * 64, -128 * 32, 1 << 20}
		o := At(GPR(rng.IntN(16)), offsets[rng.IntN(len(offsets))]).As(generalSize)
		if index := rng.IntN(24); index < 16 && index != 4 {
			o = o.Indexed(GPR(index), 1<<rng.IntN(4))
		}
		return o
	}
	switch shape[0] {
	case 'G', 'J':
		indices := Vector(rng.IntN(vectorSize/2), vectorSize>>strings.Count(shape, "J"))
		return At(GPR(rng.IntN(16)), 4*rng.IntN(300)).Indexed(indices, 1<<rng.IntN(4))
	case 'g', 'd', 'q':
		return GPR(rng.IntN(16)).As(map[byte]int{'g': generalSize, 'd': 4, 'q': 8}[shape[0]])
	case 'b':
		return GPR(rng.IntN(4)).As(1)
	case 'k':
		return K(rng.IntN(8))
	case 'i':
		if f.wideImm && rng.IntN(2) == 0 {
			return Imm(1<<20 + rng.IntN(100))
		}
		return Imm(32 + rng.IntN(90)) // LLVM has other names for comparisons with lower ones.
	}
	size := map[byte]int{'V': vectorSize, 'H': vectorSize / 2, 'Q': 16, 'X': 16}[shape[0]]
	return Vector(rng.IntN(vectorSize/2), size)
}

// TestEncodingsMatchLLVM has LLVM disassemble every form with seeded operands.
func TestEncodingsMatchLLVM(t *testing.T) {
	llvm := exec.CommandContext(t.Context(), testenv.Tool(t, "llvm-mc-22"),
		"--disassemble", "--triple=x86_64", "--output-asm-variant=1")
	rng := rand.New(rand.NewPCG(1, 2))
	var input strings.Builder
	var want []string
	for _, f := range forms {
		for range 40 {
			generalSize, vectorSize := 4<<rng.IntN(2), 32<<rng.IntN(2)
			if size, fixed := map[scheme]int{vex: 32, evex: 64}[f.scheme]; fixed {
				vectorSize = size
			}
			var operands []Operand
			var texts []string
			for i, shape := range shapeOf(f, vectorSize) {
				o := randomOperand(rng, f, shape, generalSize, vectorSize)
				if i == 0 && vectorSize == 64 && f.name[0] == 'v' && !unmasked.MatchString(f.name) {
					o = o.Masked(K(max(rng.IntN(8), strings.Count(f.name, "gather"))))
				}
				if o.mask != 0 && strings.HasPrefix(f.name, "vf") && rng.IntN(2) == 0 {
					o = o.Zeroing(K(int(o.mask)))
				}
				operands, texts = append(operands, o), append(texts, o.String())
			}
			name := f.name
			if f.w == bySize && generalSize == 8 && name[0] == 'v' {
				name = name[:len(name)-1] + "q"
			}
			if vectorSize == 32 {
				name = strings.Replace(name, "rndscale", "round", 1)
			}
			var a Assembler
			a.Emit(f, operands...)
			for _, b := range a.Finish() {
				fmt.Fprintf(&input, "%#x ", b)
			}
			input.WriteByte('\n')
			want = append(want, name+strings.Join(texts, ","))
		}
	}
	llvm.Stdin = strings.NewReader(input.String())
	output, err := llvm.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	got := strings.Fields(regexp.MustCompile(`\w+ ptr|[ \t]|\.text|#.*(\n\s*#.*)*`).ReplaceAllString(string(output), ""))
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s: LLVM reads %s, want %s", strings.Split(input.String(), "\n")[i], got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("LLVM reads %d instructions, want %d", len(got), len(want))
	}
}
