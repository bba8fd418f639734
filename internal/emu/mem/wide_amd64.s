#include "textflag.h"

// func Move16(to, from *[16]byte)
TEXT ·Move16(SB), NOSPLIT, $0-16
	MOVQ   to+0(FP), DI
	MOVQ   from+8(FP), SI
	MOVUPS (SI), X0
	MOVUPS X0, (DI)
	RET

// func Store12(to *[16]byte, from *[12]byte)
TEXT ·Store12(SB), NOSPLIT, $0-16
	MOVQ to+0(FP), DI
	MOVQ from+8(FP), SI
	MOVQ (SI), BX
	MOVL 8(SI), SI
	MOVQ (DI), AX
	MOVQ 8(DI), DX

retry:
	MOVQ DX, CX
	SHRQ $32, CX
	SHLQ $32, CX
	ORQ  SI, CX
	LOCK
	CMPXCHG16B (DI)
	JNE  retry
	RET
