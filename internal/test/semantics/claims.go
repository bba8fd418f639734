package semantics

import (
	"regexp"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/lift"
	emutarget "github.com/doorbell/doorbell/internal/emu/target"
)

// Bound returns by how many units in the last place an operation may miss the correctly rounded result.
func Bound(op isa.Op) int {
	if lift.AccuracyOf(op, emutarget.Processors[0].Architecture, false) == lift.WithinULP {
		return 1
	}
	return 0
}

// kinds say why an operation is unsupported. The first match counts.
var kinds = []struct {
	name    string
	pattern *regexp.Regexp
}{
	{"except before a product", regexp.MustCompile(`^v_mfma_ld_scale_`)},
	{"ray tracing", regexp.MustCompile(`_bvh`)},
	{"graphics", regexp.MustCompile(`^(exp$|image_|lds_|v_interp_|v_screen_|s_setkill)|_ordered_|_gs_reg_`)},
	{"trap handler", regexp.MustCompile(`^s_(rfe_|sendmsghalt|endpgm_saved)`)},
	{"named barrier", regexp.MustCompile(`^s_barrier_(init|join|leave)`)},
	{"old control flow", regexp.MustCompile(`^s_(cbranch_(._fork|join)|setvskip)`)},
	{"scalar scratch", regexp.MustCompile(`^s_scratch_`)},
	{"padding", regexp.MustCompile(`^s_code_end`)},
}

// Kind returns the kind of an unsupported operation, or "".
func Kind(op isa.Op) string {
	for _, kind := range kinds {
		if kind.pattern.MatchString(op.String()) {
			return kind.name
		}
	}
	return ""
}
