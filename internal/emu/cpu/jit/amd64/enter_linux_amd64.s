#include "go_asm.h"
#include "textflag.h"

// Generated code needs the default floating-point modes, whatever the host program has set.
DATA defaultMXCSR<>+0(SB)/4, $0x1f80
GLOBL defaultMXCSR<>(SB), RODATA|NOPTR, $4

#define CLEAR4(op, a, b, c, d) op a, a, a; op b, b, b; op c, c, c; op d, d, d

// func enter(group *wave.Group, frame, cache, address uint64) (why reason, detail uint32)
//
// It must not be NOSPLIT: its stack check is where a loop around it can be pre-empted, and it leaves room for the
// few words that generated code pushes.
TEXT ·enter(SB), 0, $8-40
	STMXCSR (SP)
	LDMXCSR defaultMXCSR<>(SB)

	// A kernel can read a register that it never set, and must not find the host's data there.
	CLEAR4(VPXOR, X0, X1, X2, X3)
	CLEAR4(VPXOR, X4, X5, X6, X7)
	CLEAR4(VPXOR, X8, X9, X10, X11)
	CLEAR4(VPXOR, X12, X13, X14, X15)
	CMPB    ·hasWideRegisters(SB), $0
	JEQ     cleared
	CLEAR4(VPXORD, X16, X17, X18, X19)
	CLEAR4(VPXORD, X20, X21, X22, X23)
	CLEAR4(VPXORD, X24, X25, X26, X27)
	CLEAR4(VPXORD, X28, X29, X30, X31)
	CLEAR4(KXORW, K0, K1, K2, K3)
	CLEAR4(KXORW, K4, K5, K6, K7)

cleared:
	MOVQ    group+0(FP), R14
	ADDQ    $const_sharedOffset, R14
	MOVQ    cache+16(FP), R13
	MOVQ    address+24(FP), AX
	MOVQ    frame+8(FP), R15
	CALL    AX
	VZEROUPPER
	LDMXCSR (SP)
	MOVL    DX, why+32(FP)
	MOVL    CX, detail+36(FP)
	RET
