// The kernel around each instruction of wave_test.go, as a Go template. Its argument is the registers of one wave.
{{range $i, $k := .Kernels}}
	.text
	.p2align 8
	.globl k{{$i}}
	.type k{{$i}}, @function
k{{$i}}:
	s_load_dwordx2 s[4:5], s[0:1], 0
	v_mul_u32_u24 v127, {{$.LaneBytes}}, v0
	s_waitcnt lgkmcnt(0)
	{{range $k.Quads}}global_load_dwordx4 {{.Name}}, v127, s[4:5] offset:{{.Offset}}
	{{end}}
	s_waitcnt vmcnt(0)
	s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 10), {{$k.FloatMode}}
	s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), {{$k.Overflow}}
	s_mov_b32 exec_lo, {{$k.Exec}}
	{{if eq $.Lanes 64}}s_mov_b32 exec_hi, {{$k.Exec}}{{end}}
	{{$k.Text}}
	s_mov_b{{$.Lanes}} exec{{if eq $.Lanes 32}}_lo{{end}}, -1
	{{range $k.Quads}}global_store_dwordx4 v127, {{.Name}}, s[4:5] offset:{{.Offset}}
	{{end}}
	s_endpgm

	.rodata
	.p2align 6
	.amdhsa_kernel k{{$i}}
	.amdhsa_user_sgpr_kernarg_segment_ptr 1
	.amdhsa_next_free_sgpr 8
{{if $.CDNA}}
	.amdhsa_accum_offset 128
	.amdhsa_next_free_vgpr 256
{{else}}
	.amdhsa_next_free_vgpr 128
	.amdhsa_wavefront_size32 {{if eq $.Lanes 32}}1{{else}}0{{end}}
{{end}}
	.end_amdhsa_kernel
{{end}}
