package amd64

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/jit/amd64/x86"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// A lane's aligned access must not tear. Processors with AVX promise that for one instruction that moves up to 16
// aligned bytes. They split a wider vector only at multiples of 16, though their manuals do not say so.

// transfer performs the lane's access on memory whose words lie spread words apart.
func (g *generator) transfer(k routineKey, memory operand, spread int) {
	if k.op == ir.Atomic {
		g.update(k, memory.As(k.size))
		return
	}
	record, visible := g.record(stagedData, k.size), k.space == ir.Global || k.space == ir.Flat
	switch {
	case spread > 1:
		for offset := 0; offset < k.size; offset += 4 {
			to, from := record.Plus(offset), memory.Plus(offset*spread)
			if k.op == ir.Store {
				to, from = from, to
			}
			g.copyBytes(to, from, min(k.size, 4))
		}
	case visible && k.op == ir.Load:
		g.loadWhole(record, memory, k.size)
	case visible && k.size == 12:
		g.store12(record)
	case k.op == ir.Load:
		g.copyBytes(record, memory, k.size)
	default:
		g.copyBytes(memory, record, k.size)
	}
}

// copyBytes copies in the widest pieces that fit. It overwrites RAX and scratch vector 0.
func (g *generator) copyBytes(to, from operand, size int) {
	for offset := 0; offset < size; {
		piece, form, through := min(size-offset, 8), x86.MOV, x86.RAX
		if size-offset >= 16 {
			piece, form, through = 16, x86.VMOVUPS, g.scratch(0)
		}
		g.Emit(form, through.As(piece), from.Plus(offset).As(piece))
		g.Emit(form, to.Plus(offset).As(piece), through.As(piece))
		offset += piece
	}
}

// loadWhole is copyBytes for memory that others may be writing. Twelve bytes are read as 16 unless that would reach
// into another page, so the word after the record is lost.
func (g *generator) loadWhole(record, memory operand, size int) {
	if size != 12 {
		g.copyBytes(record, memory, size)
		return
	}
	const pageSize = 4 << 10
	done := g.NewLabel()
	g.Emit(x86.LEA, x86.RAX, memory.Plus(15))
	g.Emit(x86.TEST, x86.EAX, x86.Imm(pageSize-4))
	g.JumpIf(x86.Equal, g.later(func() {
		g.copyBytes(record, memory, size)
		g.Jump(done)
	}))
	g.copyBytes(record, memory, 16)
	g.Bind(done)
}

// store12 stores a record at hostAddress. No instruction stores 12 bytes at once, so aligned ones are swapped in
// together with the word after them.
func (g *generator) store12(record operand) {
	memory, done := x86.At(hostAddress, 0), g.NewLabel()
	g.Emit(x86.TEST, hostAddress.As(4), x86.Imm(15))
	g.JumpIf(x86.Equal, g.later(func() {
		g.Emit(x86.MOV, stagedSpare, x86.RBX)
		g.Emit(x86.MOV, stagedSpare.Plus(8), x86.RCX)
		g.Emit(x86.MOV, x86.RBX, record.As(8))
		g.Emit(x86.MOV, x86.RSI.As(4), record.Plus(8).As(4)) // The lane's number is done with.
		g.Emit(x86.MOV, x86.RAX, memory.As(8))
		g.Emit(x86.MOV, x86.RDX, memory.Plus(8).As(8))
		retry := g.Here()
		g.Emit(x86.MOV, x86.RCX, x86.RDX)
		g.Emit(x86.SHR, x86.RCX, x86.Imm(32))
		g.Emit(x86.SHL, x86.RCX, x86.Imm(32))
		g.Emit(x86.OR, x86.RCX, x86.RSI)
		g.Lock()
		g.Emit(x86.CMPXCHG16B, memory)
		g.JumpIf(x86.NotEqual, retry)
		g.Emit(x86.MOV, x86.RBX, stagedSpare)
		g.Emit(x86.MOV, x86.RCX, stagedSpare.Plus(8))
		g.Jump(done)
	}))
	g.copyBytes(memory, record, 12)
	g.Bind(done)
}
