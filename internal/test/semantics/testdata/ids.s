// A kernel for start_test.go, as a Go template. Each wave appends TTMP7 to TTMP9 and its system register to a list,
// whose first word counts the bytes.
	.text
	.p2align 8
	.globl ids
	.type ids, @function
ids:
	s_load_b64 s[4:5], s[0:1], 0
	s_mov_b32 exec_lo, 1
	v_mov_b32 v0, ttmp7
	v_mov_b32 v1, ttmp8
	v_mov_b32 v2, ttmp9
	v_mov_b32 v3, s2
	v_mov_b32 v4, 0
	v_mov_b32 v5, 16
	s_wait_kmcnt 0
	global_atomic_add_u32 v4, v4, v5, s[4:5] th:TH_ATOMIC_RETURN scope:SCOPE_DEV
	s_wait_loadcnt 0
	global_store_b128 v4, v[0:3], s[4:5] offset:16
	s_endpgm

	.rodata
	.p2align 6
	.amdhsa_kernel ids
	.amdhsa_user_sgpr_kernarg_segment_ptr 1
	.amdhsa_kernarg_size 8
	.amdhsa_system_sgpr_workgroup_id_y {{.Y}}
	.amdhsa_system_sgpr_workgroup_id_z {{.Z}}
	.amdhsa_system_sgpr_workgroup_info 1
	.amdhsa_next_free_vgpr 8
	.amdhsa_next_free_sgpr 8
	.amdhsa_wavefront_size32 1
	.end_amdhsa_kernel
