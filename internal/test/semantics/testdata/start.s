// A kernel for start_test.go, as a Go template. Its second argument is where each work-item stores v0, the third
// argument and the number of the group.
	.text
	.p2align 8
	.globl start
	.type start, @function
start:
{{if .Preload}}
	s_trap 2                            // firmware that preloads arguments skips these 256 bytes
	.p2align 8
{{else}}
	s_load_dwordx4 s[4:7], s[0:1], 8
{{end}}
	v_mbcnt_lo_u32_b32 v3, -1, 0
	v_mbcnt_hi_u32_b32 v3, -1, v3
	v_lshlrev_b32 v3, 4, v3
	s_waitcnt lgkmcnt(0)
	v_mov_b32 v4, v0
	v_mov_b32 v5, s6
	v_mov_b32 v6, s7
	v_mov_b32 v7, {{if .TrapIDs}}ttmp9{{else}}s8{{end}}
	global_store_dwordx4 v3, v[4:7], s[4:5]
	s_endpgm

	.rodata
	.p2align 6
	.amdhsa_kernel start
	.amdhsa_user_sgpr_kernarg_segment_ptr 1
	.amdhsa_user_sgpr_dispatch_id 1
	.amdhsa_user_sgpr_count 8
	.amdhsa_kernarg_size 24
{{if .Preload}}
	.amdhsa_user_sgpr_kernarg_preload_offset 2
	.amdhsa_user_sgpr_kernarg_preload_length 4
{{end}}
	.amdhsa_system_vgpr_workitem_id 2
	.amdhsa_next_free_vgpr 8
	.amdhsa_next_free_sgpr 16
{{if .CDNA}}
	.amdhsa_accum_offset 8
{{else}}
	.amdhsa_wavefront_size32 0
{{end}}
	.end_amdhsa_kernel
