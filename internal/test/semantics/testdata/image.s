// The kernel around each instruction of image_test.go, as a Go template. Its argument points to an imageCall.
{{range $i, $text := .Texts}}
	.text
	.p2align 8
	.globl k{{$i}}
	.type k{{$i}}, @function
k{{$i}}:
	s_load_dwordx2 s[0:1], s[0:1], 0
	v_mul_u32_u24 v0, 80, v0
	s_waitcnt lgkmcnt(0)
	s_load_dwordx8 s[8:15], s[0:1], 0    // the image
	s_load_dwordx4 s[16:19], s[0:1], 32  // the sampler
	global_load_dwordx4 v[4:7], v0, s[0:1] offset:48  // the address
	global_load_dwordx4 v[8:11], v0, s[0:1] offset:64
	global_load_dwordx4 v[12:15], v0, s[0:1] offset:80
	global_load_dwordx4 v[16:19], v0, s[0:1] offset:96  // the data
	global_load_dwordx4 v[20:23], v0, s[0:1] offset:112
	s_waitcnt vmcnt(0) lgkmcnt(0)
	{{$text}}
	s_waitcnt vmcnt(0)
	global_store_dwordx4 v0, v[16:19], s[0:1] offset:96
	global_store_dwordx4 v0, v[20:23], s[0:1] offset:112
	s_endpgm

	.rodata
	.p2align 6
	.amdhsa_kernel k{{$i}}
	.amdhsa_user_sgpr_kernarg_segment_ptr 1
	.amdhsa_float_denorm_mode_32 3
	.amdhsa_next_free_sgpr 24
	.amdhsa_next_free_vgpr 24
{{if $.CDNA}}
	.amdhsa_accum_offset 24
{{else}}
	.amdhsa_wavefront_size32 {{if eq $.Lanes 32}}1{{else}}0{{end}}
{{end}}
	.end_amdhsa_kernel
{{end}}
