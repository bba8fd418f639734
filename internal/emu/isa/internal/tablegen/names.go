package main

import (
	"regexp"
	"slices"
	"strings"
)

// AMD renames instructions from one family to the next. An operation has one name here, which is that of gfx1030 if
// it has the instruction. The rules of a family apply in order.

type rename struct {
	pattern *regexp.Regexp
	to      string
}

func renames(pairs ...string) (rules []rename) {
	for i := 0; i < len(pairs); i += 2 {
		rules = append(rules, rename{regexp.MustCompile(pairs[i]), pairs[i+1]})
	}
	return rules
}

func (f family) sharedName(mnemonic string) string {
	for _, rule := range f.renames {
		mnemonic = rule.pattern.ReplaceAllString(mnemonic, rule.to)
	}
	return mnemonic
}

var cdnaRenames = renames(
	`^v_(add|sub)_([iu](16|32))$`, "v_${1}_nc_$2",
	`^v_subrev_u32$`, "v_subrev_nc_u32",
	`^v_(add|sub)[cb](rev)?_co_u32$`, "v_$1${2}_co_ci_u32",
)

// Matrix products are named as on gfx942: with the number of blocks, if there are several. The older bf16 forms have
// half the depth of those that gfx942 kept.
var cdna2Renames = slices.Concat(cdnaRenames, renames(
	`^(v_mfma_.*x\d+)([a-z]+\d+(_1k)?)$`, "${1}_$2",
	`_(32x32x(1_f32|2_bf16|4_f16|4_i8|4_bf16_1k))$`, "_${1}_2b",
	`_(16x16x(1_f32|2_bf16|4_f16|4_i8|4_bf16_1k))$`, "_${1}_4b",
	`_(4x4x4_f64)$`, "_${1}_4b",
	`^(v_mfma_.32_4x4x.*)$`, "${1}_16b",
	`_1k`, "",
	`^(v_mfma_.*)(_[a-z]+\d+)(_\d+b)$`, "$1$3$2",
))

var rdna3Renames = append(transferRenames(), renames(
	`_d16(_hi)?_format_`, "_format_d16${1}_",
	`^(global_\w+)_addtid_b32$`, "${1}_dword_addtid",

	`_atomic_(min|max|cmpswap)_f32$`, "_atomic_f$1",
	`_atomic_(min|max)_i`, "_atomic_s${1}_u",
	`_atomic_(min|max)_u`, "_atomic_u${1}_u",
	`(_atomic_\w+)_[bu]32$`, "$1",
	`(_atomic_\w+)_[bu]64$`, "${1}_x2",

	`^ds_storexchg`, "ds_wrxchg",
	`^ds_store`, "ds_write",
	`^ds_load`, "ds_read",
	`_2addr_stride64`, "2st64",
	`_2addr`, "2",

	`^s_(and|or)_not0`, "s_${1}n1",
	`^s_(and|or)_not1`, "s_${1}n2",
	`^s_cls_`, "s_flbit_",
	`^s_clz_i32_u`, "s_flbit_i32_b",
	`^s_ctz_`, "s_ff1_",
	`^s_set_inst_prefetch_distance$`, "s_inst_prefetch",

	`^v_cls_`, "v_ffbh_",
	`^v_clz_i32_`, "v_ffbh_",
	`^v_ctz_i32_`, "v_ffbl_",
	`^v_cvt_floor_`, "v_cvt_flr_",
	`^v_cvt_nearest_`, "v_cvt_rpi_",
	`^v_cvt_pk_(norm|rtz)_`, "v_cvt_pk${1}_",
	`^(v_cmpx?)_t_f`, "${1}_tru_f",
	`_dot2acc_`, "_dot2c_",
	`_dx9_zero_`, "_legacy_",
)...)

// The minima and maxima called _num keep their names: of two NaNs they quiet one, which no mode of the older ones does
// without also passing on a lone signalling NaN.
var rdna4Renames = slices.Concat(renames(
	`^s_(add|sub|addk)_co_([iu]32)$`, "s_${1}_$2",
	`^s_add_co_ci_`, "s_addc_",
	`^s_sub_co_ci_`, "s_subb_",
	`^v_mad_co_`, "v_mad_",
	`^s_wait_alu$`, "s_waitcnt_depctr",
	`^s_wait_storecnt$`, "s_waitcnt_vscnt",
	`^s_wait_expcnt$`, "s_waitcnt_expcnt",
	`_atomic_sub_clamp_`, "_atomic_csub_",

	`^image_atomic_(min|max)_int$`, "image_atomic_s$1",
	`^image_atomic_(min|max)_uint$`, "image_atomic_u$1",
	`^image_atomic_(min|max)_flt$`, "image_atomic_f$1",
	`^(image_atomic_\w+)_uint$`, "$1",
	`^ds_(param|direct)_load$`, "lds_${1}_load",
	`^export$`, "exp",
), rdna3Renames)

// transferRenames turn flat_load_d16_hi_u8 into flat_load_ubyte_d16_hi.
func transferRenames() (rules []rename) {
	for sizes := range strings.FieldsSeq("b8:byte u8:ubyte i8:sbyte b16:short u16:ushort i16:sshort " +
		"b32:dword b64:dwordx2 b96:dwordx3 b128:dwordx4 b256:dwordx8 b512:dwordx16") {
		bits, word, _ := strings.Cut(sizes, ":")
		pattern := `^((?:flat|global|scratch|buffer|s|s_buffer)_(?:load|store))(_d16|_d16_hi)?_` + bits + `$`
		rules = append(rules, renames(pattern, "${1}_"+word+"$2")...)
	}
	return rules
}
