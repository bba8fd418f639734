package lift

import (
	"github.com/doorbell/doorbell/internal/emu/ir"
	"github.com/doorbell/doorbell/internal/emu/isa"
)

// The registers of s_getreg and s_setreg.

// storedRegisters are the hardware registers that only keep what they are given.
var storedRegisters = map[string]ir.Reg{"FLAT_SCR_LO": flatScratch, "FLAT_SCR_HI": flatScratch + 1}

// hardwareRegister reads a register of s_getreg. Those that describe what is not modelled, such as pending counts
// and floating-point exceptions, are zero.
func (l *lifter) hardwareRegister(name string) value {
	if r, ok := storedRegisters[name]; ok {
		return l.Get(r)
	}
	switch name {
	case "MODE":
		return l.I32(uint32(l.mode &^ indexedBits))
	case "STATUS":
		return l.status()
	case "STATE_PRIV":
		const barrierComplete, scc = 2, 9
		complete := l.and(l.hasOtherWaves(), l.hasBit(l.BarrierState(), ir.CompleteAt))
		return l.or(l.shl(l.Bit(complete), barrierComplete), l.shl(l.Bit(l.flag(isa.SCC)), scc))
	case "SH_MEM_BASES":
		return l.I32(ir.SharedAperture | ir.PrivateAperture>>16)
	case "HW_ID1": // the wave's slot, then its processor, shader array and engine
		unit, id := l.Param(ir.ComputeUnit), l.Param(ir.WaveIndex)
		id = l.insert(id, l.field(unit, 0, 4), 10, 4)
		return l.insert(l.insert(id, l.field(unit, 4, 1), 16, 1), l.field(unit, 5, 3), 18, 3)
	case "HW_ID": // the wave's slot, then its unit, shader array and engine
		return l.insert(l.Param(ir.WaveIndex), l.Param(ir.ComputeUnit), 8, 8)
	case "SHADER_CYCLES":
		return l.field(l.Op(ir.Lo, l.Clock(ir.ShaderClock)), 0, 20)
	case "SHADER_CYCLES_LO":
		return l.Op(ir.Lo, l.Clock(ir.ShaderClock))
	case "SHADER_CYCLES_HI":
		return l.Op(ir.Hi, l.Clock(ir.ShaderClock))
	}
	return l.I32(0)
}

func (l *lifter) status() value {
	const scc, execZ, vccZ, inGroup, valid, wave64 = 0, 9, 10, 11, 16, 29
	status := l.I32(1 << valid)
	set := func(bit uint, flag value) { status = l.or(status, l.shl(l.Bit(flag), bit)) }
	set(execZ, l.flag(isa.ExecZ))
	set(vccZ, l.flag(isa.VCCZ))
	if l.program.PrivilegedState {
		set(inGroup, l.hasOtherWaves())
		set(wave64, l.Bool(l.decoder.Wave64))
	} else {
		set(scc, l.flag(isa.SCC))
	}
	return status
}

func (l *lifter) modeBits() mode {
	const prefetching, uncounted mode = 1 << 24, 1 << 27
	if l.program.PrivilegedState {
		return roundingBits | denormalBits | saturateHalves | prefetching | uncounted
	}
	return writableModeBits
}

func (l *lifter) hardwareField() (name string, low, width uint) {
	number, low, width := l.in.HardwareField()
	return l.program.Family.HardwareRegister(number), low, min(width, 32-low)
}

func (l *lifter) getHardwareRegister() {
	name, low, width := l.hardwareField()
	l.write(l.field(l.hardwareRegister(name), low, width))
}

// setHardwareRegister ignores the registers that only a trap handler may write, as the hardware does.
func (l *lifter) setHardwareRegister(bits value) {
	name, low, width := l.hardwareField()
	updated := l.insert(l.hardwareRegister(name), bits, low, width)
	if r, ok := storedRegisters[name]; ok {
		l.Set(r, updated)
	}
	if name == "MODE" {
		l.setMode(l.Imm(ir.And, updated, uint64(l.modeBits())))
	}
}

// setMode leaves the region unless the new mode is known.
func (l *lifter) setMode(updated value) {
	updated = l.modeAfter(updated)
	if known, ok := updated.Constant(); ok {
		l.mode = mode(known)
		return
	}
	l.jumpInMode(l.address(l.next()), updated)
}
