package isa

import (
	"cmp"
	"fmt"
	"strings"
)

func (p *printer) sopk() {
	in := p.in
	switch in.Op {
	case SGetregB32:
		p.operands(in.Dst)
		p.hardwareField()
	case SSetregB32, SSetregImm32B32:
		p.hardwareField()
		p.operands(in.Dst, in.Src[0])
	case SCallB64, SCbranchIFork, SSubvectorLoopBegin, SSubvectorLoopEnd:
		p.operands(in.Dst)
		p.item("%d", uint16(in.Imm))
	default:
		p.operands(in.Dst)
		p.item("%#x", uint16(in.Imm))
	}
}

func (p *printer) hardwareField() {
	register, low, width := p.in.HardwareField()
	text := fmt.Sprint(register)
	if name := p.in.family.hardwareRegisters.of(int(register)); name != "" {
		text = "HW_REG_" + name
	}
	if low != 0 || width != 32 {
		text += fmt.Sprintf(", %d, %d", low, width)
	}
	p.item("hwreg(%s)", text)
}

func (p *printer) sopp() {
	switch op, imm := p.in.Op, uint16(p.in.Imm); {
	case p.in.traits&immediate == 0 && imm == 0:
	case op == SWaitcnt:
		p.counters(joinWaits(imm), p.in.family.waitCounters)
	case op == SDelayAlu:
		p.delays(imm)
	case op == SSetGprIdxMode:
		p.indexedOperands(imm)
	case op == SWaitcntDepctr && imm&dependencyGaps == 0:
		p.counters(uint64(imm), dependencyCounters)
	case op == SSendmsg || op == SSendmsghalt:
		p.message(imm)
	case op == SEndpgm || strings.Contains(op.String(), "branch"), imm <= 64 && p.in.traits&hexadecimal == 0 &&
		op != SWaitcntDepctr:
		p.item("%d", imm)
	default:
		p.item("%#x", imm)
	}
}

const dependencyGaps = 0x60

var dependencyCounters = []counter{
	{"depctr_hold_cnt", 7, 1}, {"depctr_sa_sdst", 0, 1}, {"depctr_va_vdst", 12, 4}, {"depctr_va_sdst", 9, 3},
	{"depctr_va_ssrc", 8, 1}, {"depctr_va_vcc", 1, 1}, {"depctr_vm_vsrc", 2, 3},
}

// counters prints those that are waited for, or all of them if none is.
func (p *printer) counters(bits uint64, list []counter) {
	var all, waited []string
	for _, c := range list {
		value := field(bits, c.low, c.width)
		all = append(all, fmt.Sprintf("%s(%d)", c.name, value))
		if value != 1<<c.width-1 {
			waited = append(waited, all[len(all)-1])
		}
	}
	if waited == nil {
		waited = all
	}
	p.item("%s", strings.Join(waited, " "))
}

var (
	delayCauses = [16]string{
		"NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2",
		"TRANS32_DEP_3", "FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
	}
	delaySkips = [8]string{"SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"}
)

func (p *printer) delays(imm uint16) {
	var parts []string
	part := func(name string, value uint16, names []string) {
		if value != 0 {
			parts = append(parts, fmt.Sprintf("%s(%s)", name, cmp.Or(names[value], fmt.Sprint(value))))
		}
	}
	part("instid0", imm&15, delayCauses[:])
	part("instskip", imm>>4&7, delaySkips[:])
	part("instid1", imm>>7&15, delayCauses[:])
	p.item("%s", cmp.Or(strings.Join(parts, " | "), "0"))
}

func (p *printer) indexedOperands(imm uint16) {
	if imm > 15 {
		p.item("%#x", imm)
		return
	}
	var names []string
	for i, name := range [...]string{"SRC0", "SRC1", "SRC2", "DST"} {
		if imm>>i&1 != 0 {
			names = append(names, name)
		}
	}
	p.item("gpr_idx(%s)", strings.Join(names, ","))
}

// scalarImmediate prints the number that a SOP1 or SOPC instruction has in place of a source.
func (p *printer) scalarImmediate() {
	switch imm := uint16(p.in.Imm); p.in.Op {
	case SSendmsgRtnB32, SSendmsgRtnB64:
		p.message(imm)
	case SSetGprIdxOn:
		p.indexedOperands(imm)
	default:
	}
}

func (p *printer) message(imm uint16) {
	if name := p.in.family.Message(imm); name != "" {
		p.item("sendmsg(MSG_%s)", name)
		return
	}
	p.item("%d", imm)
}
