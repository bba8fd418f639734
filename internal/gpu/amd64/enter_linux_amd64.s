#include "textflag.h"

// Generated code needs the default floating-point modes, whatever the host program has set.
DATA defaultMXCSR<>+0(SB)/4, $0x1f80
GLOBL defaultMXCSR<>(SB), RODATA|NOPTR, $4

// func enter(group *wave.Group, frame, cache, address uint64) (why reason, detail uint32)
//
// It must not be NOSPLIT: its stack check is where a loop around it can be pre-empted, and it leaves room for the
// few words that generated code pushes.
TEXT ·enter(SB), 0, $8-40
	STMXCSR (SP)
	LDMXCSR defaultMXCSR<>(SB)
	MOVQ    group+0(FP), R14
	MOVQ    cache+16(FP), R13
	MOVQ    address+24(FP), AX
	MOVQ    frame+8(FP), R15
	CALL    AX
	VZEROUPPER
	LDMXCSR (SP)
	MOVL    DX, why+32(FP)
	MOVL    CX, detail+36(FP)
	RET
