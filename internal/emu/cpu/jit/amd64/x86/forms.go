package x86

import (
	"strconv"
	"strings"
)

// forms lists every instruction, for the test that holds them to LLVM.
var forms []*Form

// define reads an encoding in roughly the notation of Intel's manual:
//
//	V, E, VE     VEX, EVEX, or either; otherwise legacy
//	66, F3, F2   a mandatory prefix
//	0F, 38, 3A   the opcode map
//	=58, /2      the opcode, and the digit in ModRM.reg
//	W1, WS, WE   W is 1 always, for 64-bit operands, or in EVEX only
//	L1           VEX.L is 1
//	id, ib=83    a 32-bit immediate, and the opcode for one that fits a byte
//	m/2, m/4, m4 a memory operand is half or a quarter of the vector, or 4 bytes
func define(name, layout, encoding string) *Form {
	f := &Form{name: name, layout: layout}
	number := func(text string, base int) uint8 {
		n, err := strconv.ParseUint(text, base, 8)
		if err != nil {
			panic("BUG: bad encoding for " + name)
		}
		return uint8(n)
	}
	for word := range strings.FieldsSeq(encoding) {
		switch {
		case notation[word] != nil:
			notation[word](f)
		case word[0] == '=':
			f.opcode = number(word[1:], 16)
		case word[0] == '/':
			f.digit = number(word[1:], 10)
		case word[0] == 'm':
			f.tuple = number(word[1:], 10)
		default:
			f.shortImm = number(strings.TrimPrefix(word, "ib="), 16)
		}
	}
	forms = append(forms, f)
	return f
}

var notation = map[string]func(*Form){
	"V":   func(f *Form) { f.scheme = vex },
	"E":   func(f *Form) { f.scheme = evex },
	"VE":  func(f *Form) { f.scheme = either },
	"66":  func(f *Form) { f.prefix = 1 },
	"F3":  func(f *Form) { f.prefix = 2 },
	"F2":  func(f *Form) { f.prefix = 3 },
	"0F":  func(f *Form) { f.opMap = 1 },
	"38":  func(f *Form) { f.opMap = 2 },
	"3A":  func(f *Form) { f.opMap = 3 },
	"W1":  func(f *Form) { f.w = w1 },
	"WS":  func(f *Form) { f.w = bySize },
	"WE":  func(f *Form) { f.w = inEVEX },
	"L1":  func(f *Form) { f.long = true },
	"id":  func(f *Form) { f.wideImm = true },
	"m/2": func(f *Form) { f.tuple = halfVector },
	"m/4": func(f *Form) { f.tuple = quarterVector },
}

func (f *Form) orStore(encoding string) *Form {
	f.toMemory = define(f.name, "mr", encoding)
	return f
}

func (f *Form) orImm(layout, encoding string) *Form {
	f.withImm = define(f.name, layout, encoding)
	return f
}

func arithmetic(name string, digit int) *Form {
	opcode := func(low int) string { return "WS =" + strconv.FormatInt(int64(digit<<3|low), 16) }
	return define(name, "rm", opcode(3)).orStore(opcode(1)).orImm("mi", "WS =81 id ib=83 /"+strconv.Itoa(digit))
}

// General instructions. An immediate is sign-extended from 32 bits.
var (
	ADD = arithmetic("add", 0)
	OR  = arithmetic("or", 1)
	AND = arithmetic("and", 4)
	SUB = arithmetic("sub", 5)
	XOR = arithmetic("xor", 6)
	CMP = arithmetic("cmp", 7)

	MOV        = define("mov", "rm", "WS =8B").orStore("WS =89").orImm("mi", "WS =C7 id")
	TEST       = define("test", "mr", "WS =85").orImm("mi", "WS =F7 id")
	IMUL       = define("imul", "rm", "WS 0F =AF").orImm("rmi", "WS =69 id ib=6B")
	LEA        = define("lea", "rm", "WS =8D")
	MOVZXB     = define("movzx", "rm", "0F =B6")
	MOVZXW     = define("movzx", "rm", "0F =B7")
	MOVSXD     = define("movsxd", "rm", "W1 =63")
	NEG        = define("neg", "m", "WS =F7 /3")
	SHL        = define("shl", "mi", "WS =C1 /4")
	SHR        = define("shr", "mi", "WS =C1 /5")
	SAR        = define("sar", "mi", "WS =C1 /7")
	POPCNT     = define("popcnt", "rm", "WS F3 0F =B8")
	TZCNT      = define("tzcnt", "rm", "WS F3 0F =BC")
	LZCNT      = define("lzcnt", "rm", "WS F3 0F =BD")
	XADD       = define("xadd", "mr", "WS 0F =C1")
	CMPXCHG    = define("cmpxchg", "mr", "WS 0F =B1")
	CMPXCHG16B = define("cmpxchg16b", "m", "W1 0F =C7 /1")
	PUSH       = define("push", "o", "=50")
	POP        = define("pop", "o", "=58")
	PREFETCHT0 = define("prefetcht0", "m", "0F =18 /1")
	JMP        = define("jmp", "m", "=FF /4")

	SHLX = define("shlx", "rmv", "V WS 66 38 =F7")
	SHRX = define("shrx", "rmv", "V WS F2 38 =F7")
	SARX = define("sarx", "rmv", "V WS F3 38 =F7")
	BLSR = define("blsr", "vm", "V WS 38 =F3 /1")
	PDEP = define("pdep", "rvm", "V WS F2 38 =F5")

	// CMOV and SET are indexed by condition.
	CMOV = conditional("cmov", "rm", "WS 0F =4")
	SET  = conditional("set", "m", "0F =9")
)

func conditional(name, layout, encoding string) (byCondition [16]*Form) {
	for c, suffix := range conditionNames {
		byCondition[c] = define(name+suffix, layout, encoding+strconv.FormatInt(int64(c), 16))
	}
	return byCondition
}

// Opmask instructions.
var (
	KMOVW     = define("kmovw", "rm", "V 0F =90").orStore("V 0F =91")
	KMOVWFrom = define("kmovw", "rm", "V 0F =92") // a general register
	KMOVWTo   = define("kmovw", "rm", "V 0F =93")
	KANDW     = define("kandw", "rvm", "V L1 0F =41")
	KANDNW    = define("kandnw", "rvm", "V L1 0F =42")
	KORW      = define("korw", "rvm", "V L1 0F =45")
	KXORW     = define("kxorw", "rvm", "V L1 0F =47")
	KUNPCKBW  = define("kunpckbw", "rvm", "V L1 66 0F =4B")
	KNOTW     = define("knotw", "rm", "V 0F =44")
	KORTESTW  = define("kortestw", "rm", "V 0F =98")
	KSHIFTRW  = define("kshiftrw", "rmi", "V W1 66 3A =30")
)

// Vector moves and conversions.
var (
	VMOVUPS       = define("vmovups", "rm", "VE 0F =10").orStore("VE 0F =11")
	VMOVD         = define("vmovd", "rm", "VE WS 66 0F =6E m4") // vmovq for 64 bits; from a general register
	VMOVDTo       = define("vmovd", "mr", "VE WS 66 0F =7E m4")
	VPBROADCASTD  = define("vpbroadcastd", "rm", "VE 66 38 =58 m4")
	VPBROADCASTQ  = define("vpbroadcastq", "rm", "VE WE 66 38 =59 m8")
	VPBROADCASTR  = define("vpbroadcastd", "rm", "E WS 66 38 =7C") // from a general register of either size
	VPMOVZXBD     = define("vpmovzxbd", "rm", "VE 66 38 =31 m/4")
	VPMOVZXWD     = define("vpmovzxwd", "rm", "VE 66 38 =33 m/2")
	VPMOVZXDQ     = define("vpmovzxdq", "rm", "VE 66 38 =35 m/2")
	VPMOVSXDQ     = define("vpmovsxdq", "rm", "VE 66 38 =25 m/2")
	VPMOVDB       = define("vpmovdb", "mr", "E F3 38 =31 m/4")
	VPMOVDW       = define("vpmovdw", "mr", "E F3 38 =33 m/2")
	VEXTRACTI64X4 = define("vextracti64x4", "mri", "E W1 66 3A =3B m/2")
	VINSERTI64X4  = define("vinserti64x4", "rvmi", "E W1 66 3A =3A m/2")
	VEXTRACTI128  = define("vextracti128", "mri", "V 66 3A =39")
	VINSERTI128   = define("vinserti128", "rvmi", "V 66 3A =38")
	VEXTRACTI32X4 = define("vextracti32x4", "mri", "E 66 3A =39 m16")
	VINSERTI32X4  = define("vinserti32x4", "rvmi", "E 66 3A =38 m16")
	VPSHUFD       = define("vpshufd", "rmi", "VE 66 0F =70")
	VSHUFPS       = define("vshufps", "rvmi", "VE 0F =C6")
	VPERMQ        = define("vpermq", "rmi", "VE W1 66 3A =00")
	VPUNPCKL      = Pair{define("vpunpckldq", "rvm", "VE 66 0F =62"), define("vpunpcklqdq", "rvm", "VE WE 66 0F =6C")}
	VPUNPCKH      = Pair{define("vpunpckhdq", "rvm", "VE 66 0F =6A"), define("vpunpckhqdq", "rvm", "VE WE 66 0F =6D")}
	VPSHUFB       = define("vpshufb", "rvm", "VE 66 38 =00")
	VPBLENDD      = define("vpblendd", "rvmi", "V 66 3A =02")
	VBLENDVPS     = define("vblendvps", "rvm4", "V 66 3A =4A")
	VTESTPS       = define("vtestps", "rm", "V 66 38 =0E")
	VMOVMSK       = Pair{define("vmovmskps", "rm", "V 0F =50"), define("vmovmskpd", "rm", "V 66 0F =50")}
	VPERMD        = define("vpermd", "rvm", "VE 66 38 =36")
	VPERMI2D      = define("vpermi2d", "rvm", "E 66 38 =76")
	VPGATHERDD    = define("vpgatherdd", "rm", "E 66 38 =90 m4")
	VPGATHERDQ    = define("vpgatherdq", "rm", "E W1 66 38 =90 m8")
	VPGATHERQD    = define("vpgatherqd", "rm", "E 66 38 =91 m4")
	VPBLENDMD     = define("vpblendmd", "rvm", "E 66 38 =64")
	VPBLENDMQ     = define("vpblendmq", "rvm", "E W1 66 38 =64")

	// VPINSR and VPEXTR are indexed by the size of the element, which is in memory.
	VPINSR = [...]*Form{
		1: define("vpinsrb", "rvmi", "VE 66 3A =20 m1"), 2: define("vpinsrw", "rvmi", "VE 66 0F =C4 m2"),
		4: define("vpinsrd", "rvmi", "VE 66 3A =22 m4"), 8: define("vpinsrq", "rvmi", "VE W1 66 3A =22 m8"),
	}
	VPEXTR = [...]*Form{
		1: define("vpextrb", "mri", "VE 66 3A =14 m1"), 2: define("vpextrw", "mri", "VE 66 3A =15 m2"),
		4: define("vpextrd", "mri", "VE 66 3A =16 m4"), 8: define("vpextrq", "mri", "VE W1 66 3A =16 m8"),
	}

	VCVTDQ2PS   = define("vcvtdq2ps", "rm", "VE 0F =5B")
	VCVTUDQ2PS  = define("vcvtudq2ps", "rm", "E F2 0F =7A")
	VCVTTPS2DQ  = define("vcvttps2dq", "rm", "VE F3 0F =5B")
	VCVTTPS2UDQ = define("vcvttps2udq", "rm", "E 0F =78")
	VCVTDQ2PD   = define("vcvtdq2pd", "rm", "VE F3 0F =E6 m/2")
	VCVTUDQ2PD  = define("vcvtudq2pd", "rm", "E F3 0F =7A m/2")
	VCVTTPD2DQ  = define("vcvttpd2dq", "rm", "VE WE 66 0F =E6")
	VCVTTPD2UDQ = define("vcvttpd2udq", "rm", "E W1 0F =78")
	VCVTPS2PD   = define("vcvtps2pd", "rm", "VE 0F =5A m/2")
	VCVTPD2PS   = define("vcvtpd2ps", "rm", "VE WE 66 0F =5A")
	VCVTPH2PS   = define("vcvtph2ps", "rm", "VE 66 38 =13 m/2")
	VCVTPS2PH   = define("vcvtps2ph", "mri", "VE 66 3A =1D m/2")
)

// Pair is an instruction for elements of 32 and of 64 bits.
type Pair [2]*Form

func integers(name, layout, narrow, wide string) Pair {
	return Pair{define(name+"d", layout, narrow), define(name+"q", layout, wide)}
}

func floats(name, layout, opcode string) Pair {
	return Pair{define(name+"ps", layout, "VE 0F "+opcode), define(name+"pd", layout, "VE WE 66 0F "+opcode)}
}

// byW is for floating-point instructions whose precisions differ in W alone.
func byW(name, layout, encoding string) Pair {
	return Pair{define(name+"ps", layout, encoding), define(name+"pd", layout, encoding+" W1")}
}

// Vector arithmetic.
var (
	VPADD  = integers("vpadd", "rvm", "VE 66 0F =FE", "VE WE 66 0F =D4")
	VPSUB  = integers("vpsub", "rvm", "VE 66 0F =FA", "VE WE 66 0F =FB")
	VPMULL = integers("vpmull", "rvm", "VE 66 38 =40", "E W1 66 38 =40")
	VPMINS = integers("vpmins", "rvm", "VE 66 38 =39", "E W1 66 38 =39")
	// VPGATHERUnder takes its mask as a vector.
	VPGATHERUnder = Pair{define("vpgatherdd", "rmv", "V 66 38 =90"), define("vpgatherdq", "rmv", "V W1 66 38 =90")}

	VPMINU  = integers("vpminu", "rvm", "VE 66 38 =3B", "E W1 66 38 =3B")
	VPMAXS  = integers("vpmaxs", "rvm", "VE 66 38 =3D", "E W1 66 38 =3D")
	VPMAXU  = integers("vpmaxu", "rvm", "VE 66 38 =3F", "E W1 66 38 =3F")
	VPSLL   = integers("vpsll", "vmi", "VE 66 0F =72 /6", "VE WE 66 0F =73 /6")
	VPSRL   = integers("vpsrl", "vmi", "VE 66 0F =72 /2", "VE WE 66 0F =73 /2")
	VPSRA   = integers("vpsra", "vmi", "VE 66 0F =72 /4", "E W1 66 0F =72 /4")
	VPSLLV  = integers("vpsllv", "rvm", "VE 66 38 =47", "VE W1 66 38 =47")
	VPSRLV  = integers("vpsrlv", "rvm", "VE 66 38 =45", "VE W1 66 38 =45")
	VPSRAV  = integers("vpsrav", "rvm", "VE 66 38 =46", "E W1 66 38 =46")
	VPLZCNT = integers("vplzcnt", "rm", "E 66 38 =44", "E W1 66 38 =44")
	VPCMPEQ = integers("vpcmpeq", "rvm", "V 66 0F =76", "V 66 38 =29")
	VPCMPGT = integers("vpcmpgt", "rvm", "V 66 0F =66", "V 66 38 =37")
	VPCMP   = integers("vpcmp", "rvmi", "E 66 3A =1F", "E W1 66 3A =1F")
	VPCMPU  = integers("vpcmpu", "rvmi", "E 66 3A =1E", "E W1 66 3A =1E")

	VPADDW     = define("vpaddw", "rvm", "VE 66 0F =FD")
	VPSLLW     = define("vpsllw", "vmi", "VE 66 0F =71 /6")
	VPSRLW     = define("vpsrlw", "vmi", "VE 66 0F =71 /2")
	VPSRAW     = define("vpsraw", "vmi", "VE 66 0F =71 /4")
	VPMADDUBSW = define("vpmaddubsw", "rvm", "VE 66 38 =04")
	VPDPBUSD   = define("vpdpbusd", "rvm", "E 66 38 =50")
	VPMADDWD   = define("vpmaddwd", "rvm", "VE 66 0F =F5")
	VPDPWSSD   = define("vpdpwssd", "rvm", "E 66 38 =52")
	VPMULUDQ   = define("vpmuludq", "rvm", "VE WE 66 0F =F4")
	VPMULDQ    = define("vpmuldq", "rvm", "VE WE 66 38 =28")

	VAND  = floats("vand", "rvm", "=54")
	VANDN = floats("vandn", "rvm", "=55")
	VOR   = floats("vor", "rvm", "=56")
	VXOR  = floats("vxor", "rvm", "=57")
	VADD  = floats("vadd", "rvm", "=58")
	VMUL  = floats("vmul", "rvm", "=59")
	VSUB  = floats("vsub", "rvm", "=5C")
	VMIN  = floats("vmin", "rvm", "=5D")
	VDIV  = floats("vdiv", "rvm", "=5E")
	VMAX  = floats("vmax", "rvm", "=5F")
	VSQRT = floats("vsqrt", "rm", "=51")
	VCMP  = floats("vcmp", "rvmi", "=C2")

	VRANGE    = byW("vrange", "rvmi", "E 66 3A =50")
	VSCALEF   = byW("vscalef", "rvm", "E 66 38 =2C")
	VRNDSCALE = Pair{define("vrndscaleps", "rmi", "VE 66 3A =08"), define("vrndscalepd", "rmi", "VE WE 66 3A =09")}

	// VFMA is indexed by 2*(the product is negated) + (the addend is), then by the order 132, 213 or 231.
	VFMA = fusedForms()
)

func fusedForms() (all [4][3]Pair) {
	for signs, name := range []string{"vfmadd", "vfmsub", "vfnmadd", "vfnmsub"} {
		for order, digits := range []string{"132", "213", "231"} {
			all[signs][order] = byW(name+digits, "rvm", "VE 66 38 ="+strconv.FormatInt(int64(0x98+0x10*order+2*signs), 16))
		}
	}
	return all
}
