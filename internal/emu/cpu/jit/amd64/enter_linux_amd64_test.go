package amd64

import (
	"bytes"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestGeneratedCodeFindsNothingOfTheHostInVectorRegisters(t *testing.T) {
	target := &avx512Target
	if _, err := AVX512(); err != nil {
		target = &avx2Target
	}
	if _, err := AVX2(); err != nil {
		t.Skip(err)
	}
	var a x86.Assembler
	for n := range target.vectorCount {
		a.Emit(x86.VMOVUPS, groupShared.Plus(n*target.vectorSize), x86.Vector(n, target.vectorSize))
	}
	a.Return()
	code, err := install(a.Finish())
	must.OK(t, err)
	defer func() { _ = unmapCode(code) }()

	g := wave.NewGroup(target.vectorCount * target.vectorSize)
	saved := g.Shared
	copy(saved[:256], bytes.Repeat([]byte("secret"), 50)) // which goes through the registers
	enter(g, 0, 0, mem.AddressOf(code))
	if left := bytes.Trim(saved, "\x00"); len(left) > 0 {
		t.Errorf("the registers hold %q", left)
	}
}
