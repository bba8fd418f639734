package isa

import (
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
	case SCallB64, SSubvectorLoopBegin, SSubvectorLoopEnd:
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
	if name := p.in.family.HardwareRegister(register); name != "" {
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
		p.counters(imm&15|imm>>14<<4|imm>>4&7<<6|imm>>8&63<<9, waitCounters)
	case op == SWaitcntDepctr && imm&dependencyGaps == 0:
		p.counters(imm, dependencyCounters)
	case op == SSendmsg || op == SSendmsghalt:
		p.message(imm)
	case op == SEndpgm || strings.Contains(op.String(), "branch"), imm <= 64 && op != SClause && op != SInstPrefetch &&
		op != SRoundMode && op != SWaitcntDepctr && op != STtracedataImm:
		p.item("%d", imm)
	default:
		p.item("%#x", imm)
	}
}

type counter struct {
	name       string
	low, width uint
}

const dependencyGaps = 0x60

var (
	waitCounters       = []counter{{"vmcnt", 0, 6}, {"expcnt", 6, 3}, {"lgkmcnt", 9, 6}}
	dependencyCounters = []counter{
		{"depctr_hold_cnt", 7, 1}, {"depctr_sa_sdst", 0, 1}, {"depctr_va_vdst", 12, 4}, {"depctr_va_sdst", 9, 3},
		{"depctr_va_ssrc", 8, 1}, {"depctr_va_vcc", 1, 1}, {"depctr_vm_vsrc", 2, 3},
	}
)

// counters prints those that are waited for, or all of them if none is.
func (p *printer) counters(bits uint16, list []counter) {
	var all, waited []string
	for _, c := range list {
		value := field(uint64(bits), c.low, c.width)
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

// messageNames are the messages that take no argument.
var messageNames = map[uint16]string{
	1: "INTERRUPT", 4: "SAVEWAVE", 5: "STALL_WAVE_GEN", 6: "HALT_WAVES", 7: "ORDERED_PS_DONE", 9: "GS_ALLOC_REQ",
	10: "GET_DOORBELL", 11: "GET_DDID",
}

func (p *printer) message(imm uint16) {
	if name, ok := messageNames[imm]; ok {
		p.item("sendmsg(MSG_%s)", name)
		return
	}
	p.item("%d", imm)
}
