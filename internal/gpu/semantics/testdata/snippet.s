// The kernel around each snippet of directed_test.go, as a Go template. Each group is one wave.
{{range $i, $snippet := .Snippets}}
	.text
	.p2align 8
	.globl k{{$i}}
	.type k{{$i}}, @function
k{{$i}}:
	s_mov_b64 s[28:29], s[0:1]          // s[28:31] describe scratch memory
	s_mov_b64 s[30:31], s[2:3]
	s_load_dwordx2 s[24:25], s[4:5], 0  // s[24:27] describe the array of records
	s_mov_b32 s26, {{$.Bytes}}
	s_mov_b32 s27, 0x31016fac
	v_mad_u32_u24 v15, s6, {{$.Lanes}}, v0
	v_lshlrev_b32 v15, 7, v15           // v15 is the offset of this lane's record,
	s_waitcnt lgkmcnt(0)
	v_add_co_u32 v12, {{$.VCC}}, s24, v15
	v_add_co_ci_u32 v13, {{$.VCC}}, s25, 0, {{$.VCC}}  // v[12:13] its address,
	v_lshlrev_b32 v14, 4, v0            // and v14 the address of 16 bytes of LDS
	global_load_dwordx4 v[2:5], v[12:13], off offset:64
	global_load_dwordx4 v[6:9], v[12:13], off offset:80
	global_load_dword v1, v[12:13], off offset:112
	v_mov_b32 v10, 0
	v_mov_b32 v11, 0
	s_waitcnt vmcnt(0)
	v_and_b32 v16, 1, v6
	v_cmp_ne_u32 {{$.VCC}}, 0, v16
{{if $snippet.Scalar}}
	s_mov_b32 s20, 0                    // a scalar snippet runs once for each lane
.Lnext{{$i}}:
	{{range $r := $.Operands}}v_readlane_b32 s{{$r}}, v{{$r}}, s20
	{{end}}
	s_bitcmp1_b32 s6, 0
	{{$snippet.Text}}
	s_cselect_b32 s10, 1, 0
	s_mov_b{{$.Lanes}} {{$.Exec}}, -1
	v_writelane_b32 v8, s8, s20
	v_writelane_b32 v9, s9, s20
	v_writelane_b32 v10, s10, s20
	s_add_u32 s20, s20, 1
	s_cmp_lt_u32 s20, {{$.Lanes}}
	s_cbranch_scc1 .Lnext{{$i}}
{{else}}
	v_cmpx_ne_u32 0, v1
	{{$snippet.Text}}
	s_mov_b{{$.Lanes}} {{$.Exec}}, -1
{{end}}
	s_waitcnt vmcnt(0) lgkmcnt(0)
	global_store_dwordx4 v[12:13], v[8:11], off offset:96
	s_endpgm

	.rodata
	.p2align 6
	.amdhsa_kernel k{{$i}}
	.amdhsa_user_sgpr_private_segment_buffer 1
	.amdhsa_user_sgpr_kernarg_segment_ptr 1
	.amdhsa_group_segment_fixed_size 4096
	.amdhsa_private_segment_fixed_size 64
	.amdhsa_float_denorm_mode_32 3
	.amdhsa_next_free_vgpr 24
	.amdhsa_next_free_sgpr 40
	.amdhsa_wavefront_size32 {{if eq $.Lanes 32}}1{{else}}0{{end}}
	.end_amdhsa_kernel
{{end}}
