#include "textflag.h"

// The kernel calls this with the siginfo_t in SI, and restores every register afterwards.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ ·handlerPipe(SB), DI
	MOVQ $24, DX // the size of signalInfo
	MOVQ $1, AX  // write
	SYSCALL
	RET

TEXT restorer<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ $15, AX // rt_sigreturn
	SYSCALL
	INT  $3

TEXT ·handlerAddresses(SB), NOSPLIT, $0-16
	LEAQ handler<>(SB), AX
	MOVQ AX, handler+0(FP)
	LEAQ restorer<>(SB), AX
	MOVQ AX, restorer+8(FP)
	RET
