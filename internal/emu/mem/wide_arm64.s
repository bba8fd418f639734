#include "textflag.h"

// func Move16(to, from *[16]byte)
TEXT ·Move16(SB), NOSPLIT, $0-16
	MOVD to+0(FP), R0
	MOVD from+8(FP), R1
	LDP  (R1), (R2, R3)
	STP  (R2, R3), (R0)
	RET

// func Store12(to *[16]byte, from *[12]byte)
TEXT ·Store12(SB), NOSPLIT, $0-16
	MOVD  to+0(FP), R0
	MOVD  from+8(FP), R1
	MOVD  (R1), R2
	MOVWU 8(R1), R3

retry:
	LDXP (R0), (R4, R5)
	BFI  $0, R3, $32, R5
	STXP (R2, R5), (R0), R6
	CBNZ R6, retry
	RET
