package amd64

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
)

// AVX512 returns the engine that generates AVX-512 code, and why this machine cannot run that, if it cannot.
func AVX512() (wave.Engine, error) {
	x := &cpu.X86
	if !x.HasAVX512F || !x.HasAVX512CD || !x.HasAVX512DQ || !x.HasAVX512BW || !x.HasAVX512VL || !x.HasBMI2 {
		return engine{&avx512Target}, errors.New("the CPU lacks AVX-512")
	}
	return engine{&avx512Target}, mayExecute()
}

// AVX2 returns the engine that generates AVX2 code, or why this machine cannot run it.
func AVX2() (wave.Engine, error) {
	// Every processor that has these has F16C and LZCNT too.
	if x := &cpu.X86; !x.HasAVX2 || !x.HasFMA || !x.HasBMI1 || !x.HasBMI2 {
		return nil, errors.New("the CPU lacks AVX2")
	}
	return engine{&avx2Target}, mayExecute()
}

// mayExecute asks anew each time, since a process may give up the right at any moment.
func mayExecute() error {
	code, err := install([]byte{0})
	switch {
	case err == nil:
		return unmapCode(code)
	case errors.Is(err, ErrDenied):
		return err
	}
	return nil // Memory is short, and may not be when there is code for it.
}

// install copies code to pages of its own, which are never writable and executable at once.
func install(code []byte) ([]byte, error) {
	pages, err := mapCode(len(code))
	if err != nil {
		return nil, fmt.Errorf("memory for generated code: %w", err)
	}
	copy(pages, code)
	switch err = unix.Mprotect(pages, unix.PROT_READ|unix.PROT_EXEC); {
	case err == nil:
		return pages, nil
	case errors.Is(err, unix.ENOMEM):
		err = fmt.Errorf("memory for generated code: %w", err)
	default:
		err = fmt.Errorf("%w (mprotect: %w)", ErrDenied, err)
	}
	return nil, errors.Join(err, unmapCode(pages))
}

// mapCode keeps out of small holes in the address space. One may be registered memory that a program has unmapped, and
// a kernel that loads from there must fault, not read its own code.
func mapCode(size int) ([]byte, error) {
	const smallestHole = 2 << 20
	start, err := unix.MmapPtr(-1, 0, nil, uintptr(smallestHole+size),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	_ = unix.MunmapPtr(start, smallestHole) // If that fails, only addresses are lost.
	return unsafe.Slice((*byte)(unsafe.Add(start, smallestHole)), size), nil
}

func unmapCode(code []byte) error {
	return unix.MunmapPtr(unsafe.Pointer(&code[0]), uintptr(len(code)))
}

// hasWideRegisters is for enter.
var hasWideRegisters = cpu.X86.HasAVX512F && cpu.X86.HasAVX512VL //nolint:unused // assembly reads it

// enter runs generated code from an address until it returns.
//
//go:noescape
func enter(group *wave.Group, frame, cache, address uint64) (why reason, detail uint32)
