package semantics

import (
	"strings"

	"github.com/doorbell/doorbell/internal/emu/device"
)

// clock is a case that reads a counter with so many nanoseconds to a tick. It must have been read since now.
func clock(text string, tick uint64, width int) directed {
	start := device.Timestamp() / tick
	c := exact(text, func(x item) uint64 { return replace(x.d, 0, width, start) })
	c.same = func(got, want uint64) bool {
		return field(got-start, 0, width) <= device.Timestamp()/tick-start && got>>width == want>>width
	}
	return c
}

func failing(text, reason string) directed {
	c := exact(text, unchanged)
	c.fails = reason
	return c
}

func controlCases() []directed {
	interrupt := exact("s_sendmsg sendmsg(MSG_INTERRUPT)", unchanged)
	interrupt.interrupts = true
	cases := []directed{
		interrupt, failing("s_trap 2", "aborted"), failing("s_trap 9", "trapped"),
		failing("s_sethalt 1", "halted"), failing("v_illegal", "illegal instruction"),
		exact("s_mov_bW EXEC, -1; global_store_dwordx2 v[12:13], D, off offset:96; s_endpgm; v_not_b32 d, d", unchanged),

		exact("s_getpc_b64 A; s_nop 0; s_getpc_b64 B; s_sub_u32 d, b, a", func(item) uint64 { return 8 }),
		exact("s_getpc_b64 A; s_add_u32 a, a, 16; s_addc_u32 s3, s3, 0; s_swappc_b64 B, A; s_endpgm; s_sub_u32 d, a, b",
			func(item) uint64 { return 4 }),
		exact("s_call_b64 s[32:33], 2; s_add_u32 d, d, 1; s_branch 2; s_mov_b32 d, a; s_setpc_b64 s[32:33]",
			func(x item) uint64 { return x.a + 1 }),
		// The function returns past the instruction after its call, in some waves.
		exact("s_call_b64 s[32:33], 2; s_mov_b32 d, a; s_branch 4; s_and_b32 c, c, 4; s_add_u32 s32, s32, c; "+
			"s_addc_u32 s33, s33, 0; s_setpc_b64 s[32:33]", func(x item) uint64 { return pick(x.c&4 == 0, x.a, x.d) }),
		exact("s_mov_b64 exec, A; s_mov_b32 d, 0; s_subvector_loop_begin s32, 2; s_add_u32 d, d, 1; "+
			"s_subvector_loop_end s32, -2; s_cmp_eq_u64 exec, A",
			func(x item) uint64 { return bit(u32(x.a) != 0) + bit(x.a>>32 != 0) }).flagged(func(item) bool { return true }),

		// The shader clock has 1 GHz, and the constant one 100 MHz, or 25 on gfx90a.
		clock("s_memtime D", 1, 64), clock("s_memrealtime D", 10, 64).on(gfx1030 | cdna3),
		clock("s_memrealtime D", 40, 64).on(gfx90a),
		clock("s_sendmsg_rtn_b64 D, sendmsg(MSG_RTN_GET_REALTIME)", 10, 64),
		clock("s_sendmsg_rtn_b32 d, sendmsg(MSG_RTN_GET_REALTIME)", 10, 32),
	}
	noLanes := func(x item) bool { return field(x.a, 0, x.lanes) == 0 }
	for text, taken := range map[string]func(x item) bool{
		"s_branch":                            func(item) bool { return true },
		"s_cbranch_scc0":                      func(x item) bool { return x.carry() == 0 },
		"s_cbranch_scc1":                      func(x item) bool { return x.carry() == 1 },
		"s_mov_b64 vcc, A; s_cbranch_vccz":    noLanes,
		"s_mov_b64 vcc, A; s_cbranch_vccnz":   func(x item) bool { return !noLanes(x) },
		"s_mov_b64 exec, A; s_cbranch_execz":  noLanes,
		"s_mov_b64 exec, A; s_cbranch_execnz": func(x item) bool { return !noLanes(x) },
	} {
		cases = append(cases, exact(text+" 1; s_mov_b32 d, b", func(x item) uint64 { return pick(taken(x), x.d, x.b) }))
	}
	return cases
}

// idleCases are hints, waits, the upkeep of caches, and what only a debugger would notice. A wave that is alone sees
// no effect of them.
func idleCases() (cases []directed) {
	const all = `s_nop 1; v_nop; ds_nop; s_clause 1; s_inst_prefetch 1; s_set_inst_prefetch_distance 1; s_setprio 1;
		s_wakeup; s_version 0x7f; s_sleep 1; s_trap 3; s_delay_alu instid0(VALU_DEP_1); v_pipeflush; v_clrexcp;
		s_waitcnt 0; s_waitcnt_vmcnt null, 0; s_waitcnt_vscnt null, 0; s_waitcnt_expcnt null, 0;
		s_waitcnt_lgkmcnt null, 0; s_waitcnt_depctr 0xfffe; s_wait_idle; s_wait_event 1;
		s_wait_loadcnt 0; s_wait_dscnt 0; s_wait_kmcnt 0; s_wait_samplecnt 0; s_wait_bvhcnt 0; s_wait_loadcnt_dscnt 0;
		s_wait_storecnt_dscnt 0; s_sleep_var s18; s_alloc_vgpr 32;
		s_prefetch_inst s[24:25], 0, null, 1; s_prefetch_inst_pc_rel 0, null, 1; s_prefetch_data s[36:37], 0, s18, 31;
		s_prefetch_data_pc_rel 0, null, 1; s_buffer_prefetch_data s[24:27], 0, null, 1;
		global_inv scope:SCOPE_DEV; global_wb scope:SCOPE_SYS; global_wbinv scope:SCOPE_SE;
		s_icache_inv; s_dcache_inv; s_dcache_inv_vol; s_dcache_wb; s_dcache_wb_vol; s_gl1_inv;
		s_dcache_discard s[24:25], 0; s_dcache_discard_x2 s[24:25], 0;
		buffer_gl0_inv; buffer_gl1_inv; buffer_wbinvl1; buffer_wbinvl1_vol; buffer_wbl2; buffer_invl2; buffer_inv sc1;
		s_atc_probe 7, s[24:25], 0; s_atc_probe_buffer 7, s[24:27], 0;
		s_incperflevel 1; s_decperflevel 1; s_ttracedata; s_ttracedata_imm 1;
		s_cbranch_cdbgsys 1; s_cbranch_cdbguser 1; s_cbranch_cdbgsys_or_user 1; s_cbranch_cdbgsys_and_user 1`
	for text := range strings.SplitSeq(all, ";") {
		c := exact(strings.TrimSpace(text)+"; v_mov_b32 d, a", justA).flagged(func(x item) bool { return x.carry() == 1 })
		c.idle = true
		cases = append(cases, c)
	}
	return cases
}

func refusedCases() (cases []directed) {
	for text, on := range map[string]processors{
		"s_scratch_load_dword d, s[22:23], 0": cdna,
		"s_setvskip a, b":                     cdna,
		"s_cbranch_join a":                    cdna,
		"image_load_pck d, a, s[32:39] dmask:1 dim:SQ_RSRC_IMG_1D": rdna,
		"s_setkill 1": 0,
	} {
		cases = append(cases, failing(text, "unsupported instruction "+mnemonic.FindString(text)).on(on))
	}
	return cases
}
