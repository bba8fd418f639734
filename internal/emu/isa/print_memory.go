package isa

import (
	"math/bits"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/isa/internal/layout"
)

const addressFlags = IdxEn | OffEn

func (p *printer) memoryFlags(among MemoryFlags) {
	names := [...]string{"idxen", "offen", "glc", "slc", "dlc", "scc", "nv", "lds", "tfe", "gds"}
	if p.in.family.hasCacheScopes && p.in.Format != SMEM {
		names[layout.GLC], names[layout.SLC], names[layout.SCC] = "sc0", "nt", "sc1"
	}
	if p.in.traits&(alwaysLDS|loadsToLDS) == alwaysLDS {
		among &^= LDS
	}
	for i, name := range names {
		if 1<<i == GLC&among {
			p.cachePolicy()
		}
		p.flag(p.in.Memory&among>>i&1 != 0, name)
	}
}

var (
	scopeNames  = [...]string{ScopeSE: "SE", ScopeDevice: "DEV", ScopeSystem: "SYS"}
	loadHints   = [8]string{1: "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT"}
	storeHints  = [8]string{1: "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"}
	atomicHints = [8]string{1: "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "CASCADE_RT", "CASCADE_NT", "CASCADE_NT"}
)

// cachePolicy prints the temporal hint and the scope.
func (p *printer) cachePolicy() {
	const bypass, cascade = 3, 4
	in := p.in
	kind, name := "LOAD", loadHints[in.Hint]
	if in.Format != SMEM && in.Src[1].Present() {
		kind, name = "STORE", storeHints[in.Hint]
	}
	switch {
	case in.Hint == 0:
	case in.traits&atomic != 0 && in.Hint&cascade != 0 && in.Scope < ScopeDevice:
		p.modifier("th:TH_ATOMIC_%#x", in.Hint)
	case in.traits&atomic != 0:
		p.modifier("th:TH_ATOMIC_%s", atomicHints[in.Hint])
	case in.Hint == bypass && in.Scope == ScopeSystem:
		p.modifier("th:TH_%s_BYPASS", kind)
	case name == "":
		p.modifier("th:%#x", in.Hint)
	default:
		p.modifier("th:TH_%s_%s", kind, name)
	}
	p.flag(in.Scope != ScopeCU, "scope:SCOPE_"+scopeNames[in.Scope])
}

func (p *printer) smem() {
	in := p.in
	if in.traits&prefetch != 0 {
		p.operands(in.Src[0])
		p.item("%#x", in.Imm)
		p.operands(in.Src[1], in.Src[2])
		return
	}
	if p.operands(in.Src[2]); !in.Src[2].Present() {
		p.operands(in.Dst)
	}
	p.operands(in.Src[0])
	switch hasOffset := in.Memory&OffEn != 0; {
	case !in.Src[0].Present():
		return
	case in.Src[1].Reg == Null && hasOffset:
		p.item("%#x", in.Imm)
	case hasOffset:
		p.operands(in.Src[1])
		p.modifier("offset:%#x", in.Imm)
	default:
		p.operands(in.Src[1])
	}
	p.memoryFlags(^addressFlags)
}

func (p *printer) ds() {
	in := p.in
	p.operands(in.Dst, in.Src[0], in.Src[1], in.Src[2])
	switch {
	case in.traits&twoOffsets != 0:
		p.number("offset0", in.Imm&0xff)
		p.number("offset1", in.Imm>>8)
	case in.Op == DsSwizzleB32 && in.Imm != 0:
		p.swizzle(uint32(in.Imm))
	default:
		p.number("offset", in.Imm)
	}
	p.memoryFlags(GDS)
}

func (p *printer) swizzle(pattern uint32) {
	and, or, xor := pattern&31, pattern>>5&31, pattern>>10&31
	switch group := 32 - and; {
	case pattern >= 0xe000:
		p.modifier("offset:swizzle(FFT,%d)", and)
	case pattern >= 0xc000:
		p.modifier("offset:swizzle(ROTATE,%d,%d)", xor&1, or)
	case pattern>>8 == 0x80:
		p.modifier("offset:swizzle(QUAD_PERM,%s)", digits(pattern, 2, 4))
	case pattern >= 0x8000:
		p.modifier("offset:%d", pattern)
	case and == 31 && or == 0 && bits.OnesCount32(xor) == 1:
		p.modifier("offset:swizzle(SWAP,%d)", xor)
	case and == 31 && or == 0 && xor > 0 && xor&(xor+1) == 0:
		p.modifier("offset:swizzle(REVERSE,%d)", xor+1)
	case group > 1 && group&(group-1) == 0 && or < group && xor == 0:
		p.modifier("offset:swizzle(BROADCAST,%d,%d)", group, or)
	default:
		var text strings.Builder
		for i := 4; i >= 0; i-- { // what becomes of a 0 and of a 1: fixed, preserved or inverted
			text.WriteByte("0pi1"[(or^xor)>>i&1<<1|((and|or)^xor)>>i&1])
		}
		p.modifier("offset:swizzle(BITMASK_PERM,%q)", text.String())
	}
}

func (p *printer) flat() {
	in := p.in
	p.operands(in.Dst)
	if in.Format == Scratch {
		p.operandOrOff(in.Src[0])
	} else {
		p.operands(in.Src[0])
	}
	p.operands(in.Src[1])
	if in.Format != Flat && !in.maintainsCache() {
		p.operandOrOff(in.Src[2])
	}
	p.number("offset", in.Imm)
	p.memoryFlags(^addressFlags)
}

func (p *printer) buffer() {
	in := p.in
	if p.operands(in.Src[1]); !in.Src[1].Present() {
		p.operands(in.Dst)
	}
	if in.Src[2].Present() && in.traits&alwaysLDS == 0 {
		p.operandOrOff(in.Src[0])
	}
	p.operands(in.Src[2], in.Src[3])
	switch name := in.family.bufferFormats.of(int(in.BufferFormat)); {
	case in.Format != MTBUF || in.BufferFormat == 1:
	case name == "":
		p.modifier("format:%d", in.BufferFormat)
	case in.family.SplitBufferFormats:
		p.splitFormat(name)
	default:
		p.modifier("format:[BUF_FMT_%s]", name)
	}
	p.memoryFlags(addressFlags)
	p.number("offset", in.Imm)
	p.memoryFlags(^addressFlags)
}

// splitFormat prints the components and their kind apart, and leaves out the default of either.
func (p *printer) splitFormat(name string) {
	kind := strings.TrimPrefix(p.in.family.bufferFormats.of(int(p.in.BufferFormat&^15|1)), "8_")
	var parts []string
	if components := strings.TrimSuffix(name, "_"+kind); components != "8" {
		parts = append(parts, "BUF_DATA_FORMAT_"+components)
	}
	if kind != "UNORM" {
		parts = append(parts, "BUF_NUM_FORMAT_"+kind)
	}
	p.modifier("format:[%s]", strings.Join(parts, ","))
}
