// The kernel around each snippet of directed_test.go, as a Go template. A snippet lies between two s_nop 13.
{{range $i, $snippet := .Snippets}}
	.text
	.p2align 8
	.globl k{{$i}}
	.type k{{$i}}, @function
k{{$i}}:
{{if $.Architected}}
	s_load_dwordx2 s[24:25], s[0:1], 0  // s[24:27] describe the array of records
	s_mov_b32 s21, {{if $.TrapIDs}}ttmp9{{else}}s2{{end}}  // s21 is the number of the group
{{else}}
	s_load_dwordx2 s[24:25], s[4:5], 0
	s_mov_b32 s21, s8
	s_add_u32 s28, s0, s9               // s[28:31] describe scratch memory
	s_addc_u32 s29, s1, 0
	s_mov_b64 s[30:31], s[2:3]
{{if $.CDNA}}
	s_add_u32 flat_scratch_lo, s6, s9
	s_addc_u32 flat_scratch_hi, s7, 0
{{end}}
{{end}}
	s_mov_b32 s26, {{$.Bytes}}
	s_mov_b32 s27, WORD3
	s_mul_i32 s20, s21, {{$snippet.GroupSize}}
	v_add_lshl_u32 v15, s20, v0, 7      // v15 is the offset of this lane's record,
	s_waitcnt lgkmcnt(0)
	v_mov_b32 v13, s25
	v_add_co_u32 v12, {{$.VCC}}, s24, v15
	v_add_co_ci_u32 v13, {{$.VCC}}, 0, v13, {{$.VCC}}  // v[12:13] its address,
	v_lshlrev_b32 v14, 4, v0            // and v14 the address of 16 bytes of LDS
	global_load_dwordx4 v[2:5], v[12:13], off offset:64
	global_load_dwordx4 v[6:9], v[12:13], off offset:80
	global_load_dword v1, v[12:13], off offset:112
	v_lshlrev_b64 v[10:11], 0, 0
	s_waitcnt vmcnt(0)
{{if $snippet.Scalar}}
	s_mov_b32 s20, 0                    // a scalar snippet runs once for each lane
.Lnext{{$i}}:
	{{range $r := $.Operands}}v_readlane_b32 s{{$r}}, v{{$r}}, s20
	{{end}}
	v_readlane_b32 s19, v15, s20        // s19 is the offset of the record, and s[22:23] its address
	s_add_u32 s22, s24, s19
	s_addc_u32 s23, s25, 0
	s_bitcmp1_b32 s6, 0
{{else}}
	v_cmp_ne_u32 s[18:{{if eq $.Lanes 32}}18{{else}}19{{end}}], 0, v1
	v_and_b32 v16, 1, v6
	v_cmp_ne_u32 {{$.VCC}}, 0, v16
	s_mov_b{{$.Lanes}} {{$.Exec}}, s[18:{{if eq $.Lanes 32}}18{{else}}19{{end}}]
	s_mov_b32 s18, 4                    // s18 is an offset
{{end}}
	s_nop 13
	{{$snippet.Text}}
	s_nop 13
	s_mov_b{{$.Lanes}} {{$.Exec}}, -1
{{if $snippet.Scalar}}
	s_cselect_b32 s10, 1, 0
	s_mov_b32 m0, s20
	v_writelane_b32 v8, s8, m0
	v_writelane_b32 v9, s9, m0
	v_writelane_b32 v10, s10, m0
	s_add_u32 s20, s20, 1
	s_cmp_lt_u32 s20, {{$.Lanes}}
	s_cbranch_scc1 .Lnext{{$i}}
{{end}}
	s_waitcnt vmcnt(0) lgkmcnt(0)
	global_store_dwordx4 v[12:13], v[8:11], off offset:96
	s_endpgm

	.rodata
	.p2align 6
	.amdhsa_kernel k{{$i}}
{{if $.Architected}}
	.amdhsa_enable_private_segment 1
{{else}}
	.amdhsa_user_sgpr_private_segment_buffer 1
	.amdhsa_user_sgpr_flat_scratch_init 1
	.amdhsa_system_sgpr_private_segment_wavefront_offset 1
{{end}}
	.amdhsa_user_sgpr_kernarg_segment_ptr 1
	.amdhsa_group_segment_fixed_size {{$snippet.Shared}}
	.amdhsa_private_segment_fixed_size 64
	.amdhsa_float_denorm_mode_32 3
	.amdhsa_next_free_sgpr 48
{{if $.CDNA}}
	.amdhsa_accum_offset {{$snippet.Vectors}}
	.amdhsa_next_free_vgpr {{$snippet.Vectors}} + 24
{{else}}
	.amdhsa_next_free_vgpr {{$snippet.Vectors}}
	.amdhsa_wavefront_size32 {{if eq $.Lanes 32}}1{{else}}0{{end}}
{{end}}
	.end_amdhsa_kernel
{{end}}
