package semantics

import "fmt"

const (
	signal, await = "s_barrier_signal -1", "s_barrier_wait -1"
	waveNumber    = "s_bfe_u32 s32, ttmp8, 0x50019"
)

// counting is a case of four waves that share a counter, in which wave 0 does one thing and the others another. Each
// then gives the counter.
func counting(first, others string, want uint64) directed {
	c := exact("s_mov_bW MASK, EXEC; s_mov_bW EXEC, 1; v_mov_b32 v16, 0; ds_write_b32 v16, v16; s_barrier; "+
		waveNumber+"; s_cmp_eq_u32 s32, 0; s_cbranch_scc0 1f; "+first+"; s_branch 2f; 1:; "+others+"; 2:; s_barrier; "+
		"ds_read_b32 v17, v16; v_readlane_b32 s33, v17, 0; s_mov_bW EXEC, MASK; v_mov_b32 d, s33",
		func(x item) uint64 { return replace(x.d, 0, 32, want) })
	c.waves = 4
	return c
}

func count(by any) string { return fmt.Sprintf("; v_mov_b32 v17, %v; ds_add_u32 v16, v17; ", by) }

func untilCounted(n int) string {
	return fmt.Sprintf("; 3:; s_sleep 1; ds_read_b32 v17, v16; v_readlane_b32 s33, v17, 0; s_cmp_lt_u32 s33, %d; "+
		"s_cbranch_scc1 3b; ", n)
}

func splitBarrierCases() []directed {
	const (
		countIfFirst = "s_barrier_signal_isfirst -1; s_cselect_b32 s33, 1, 0"
		readState    = "s_get_barrier_state s33, -1"
		readComplete = "s_getreg_b32 s33, hwreg(HW_REG_STATE_PRIV, 2, 1)"
		leave        = "s_mov_bW EXEC, -1; v_mov_b32 v17, 7; v_cndmask_b32 d, d, v17, MASK; " +
			"global_store_dwordx2 v[12:13], D, off offset:96; s_endpgm"
	)
	twice := func(text string) string { return text + "; " + text }
	numbered := exact(waveNumber+"; s_mov_b32 d, s32", func(x item) uint64 { return uint64(x.first / x.lanes % 4) })
	unsignalled := failing(await, "has not signalled the barrier")
	numbered.waves, unsignalled.waves = 4, 2
	return only(gfx1201, numbered, unsignalled,
		// A signal does not wait,
		counting(signal+count(1)+await, "s_nop 0"+untilCounted(1)+signal+"; "+await, 1),
		// and a wait needs only the others' signals, even while they go on to the next barrier.
		counting(signal+untilCounted(3)+await+count(4)+"s_barrier", signal+"; "+await+count(1)+"s_barrier", 7),
		counting(signal+"; "+await+count(1)+signal+untilCounted(4)+await,
			signal+untilCounted(1)+await+"; "+signal+count(1)+await, 4),
		counting(twice(countIfFirst+count("s33")+await), twice(countIfFirst+count("s33")+await), 2),
		counting("s_nop 0"+untilCounted(3)+readState+count("s33")+"s_barrier", signal+count(1)+await, 3+(3<<16|4<<4|1)),
		counting(signal+"; "+readComplete+"; s_lshl_b32 s33, s33, 4; s_add_u32 s33, s33, 1"+count("s33")+"s_nop 0"+
			untilCounted(4)+readComplete+count("s33")+await, "s_nop 0"+untilCounted(1)+signal+count(1)+await, 5),
		// Waves that end no longer count.
		counting(signal+"; "+await+count(7)+"s_barrier", leave, 7),
		counting(leave, signal+"; "+await+count("s32")+"s_barrier; s_cmp_eq_u32 s32, 3; s_cselect_b32 s33, 1, 0"+
			count("s33")+"s_nop 0", 7),
		// Barriers do nothing for a wave that is alone, nor does that of the trap handler.
		exact("s_barrier_signal_isfirst -1; "+twice(await), unchanged).flagged(func(item) bool { return false }),
		counting("s_barrier_signal -2; s_barrier_wait -2", "s_nop 0"+count(1)+"s_nop 0", 3),
		failing("s_barrier_signal m0", "unsupported instruction"), failing("s_barrier_wait 1", "unsupported instruction"))
}
