package semantics

import "fmt"

// Each group is one wave, and s21 is its number. It gets a window of the data share to itself.
const ownWindow = "s_lshl_b32 m0, s21, 26; s_or_b32 m0, m0, 1024; "

func dataShareCases() []directed {
	// Of two waves, the second passes its a to the first, which waits for it.
	handOver := func(prepare, signal, wait string) directed {
		c := exact("s_lshl_b32 m0, s21, 16; s_mov_bW EXEC, -1; v_readfirstlane_b32 s32, v0; "+prepare+
			"; v_and_b32 v17, 0x1f0, v14; ds_write_b64 v17, E; s_barrier; s_cmp_eq_u32 s32, 0; s_cbranch_scc1 1f; "+
			"s_sleep 1; v_readlane_b32 s33, a, 0; v_mov_b32 a, s33; ds_write_b32 v17, a; s_waitcnt lgkmcnt(0); "+signal+
			"; s_branch 2f; 1:; "+wait+"; 2:; v_cmp_ne_u32 VCC, 0, v1; s_mov_bW EXEC, VCC; ds_read_b32 d, v17",
			func(x item) uint64 { return x.all[x.first|x.lanes].A })
		c.waves = 2
		return c
	}
	counter := func(n int) string { return fmt.Sprintf("v_mov_b32 v16, %d; ds_gws_init v16 gds", n) }
	return []directed{
		handOver("s_nop 0", "s_barrier", "s_barrier"),
		handOver(counter(1), "ds_gws_barrier v16 gds", "ds_gws_barrier v16 gds"),
		handOver(counter(3), "s_barrier", "ds_gws_sema_p gds; ds_gws_sema_p gds; ds_gws_sema_p gds; s_barrier"),
		handOver(counter(0), "ds_gws_sema_v gds", "ds_gws_sema_p gds"),
		handOver(counter(0), "v_mov_b32 v16, 2; ds_gws_sema_br v16 gds", "ds_gws_sema_p gds; ds_gws_sema_p gds"),
		// This frees only those who wait already, so it is repeated until the first wave answers.
		handOver(counter(0), "3:; ds_gws_sema_release_all gds; s_sleep 1; ds_read_b32 v18, v17 offset:4; "+
			"v_cmp_eq_u32 VCC, 0, v18; s_cbranch_vccnz 3b",
			"ds_gws_sema_p gds; v_mov_b32 v18, 1; ds_write_b32 v17, v18 offset:4"),

		exact(ownWindow+"ds_write_b64 v14, A offset:8 gds; ds_write_b64 v14, B offset:8; ds_read_b64 D, v14 offset:8 gds",
			func(x item) uint64 { return x.a }),
		exact(ownWindow+"ds_write_b32 v14, a gds; ds_add_rtn_u32 e, v14, b gds; ds_read_b32 d, v14 gds",
			func(x item) uint64 { return x.a + x.b }).and(func(x item) uint64 { return field(x.a, 0, 32) }),
		// Outside the window nothing is stored, and loads give zero.
		exact(ownWindow+"ds_write_b32 v14, a offset:1024 gds; ds_read_b32 d, v14 offset:1024 gds",
			func(item) uint64 { return 0 }),
	}
}
