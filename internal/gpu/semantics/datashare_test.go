package semantics

import "testing"

// Each group is one wave, and s6 is its number. It gets a window of the data share to itself.
const ownWindow = "s_lshl_b32 m0, s6, 26; s_or_b32 m0, m0, 1024; "

func TestGlobalDataShare(t *testing.T) {
	runDirected(t, []directed{
		exact(ownWindow+"ds_write_b64 v14, A offset:8 gds; ds_write_b64 v14, B offset:8; ds_read_b64 D, v14 offset:8 gds",
			func(x item) uint64 { return x.a }),
		exact(ownWindow+"ds_write_b32 v14, a gds; ds_add_rtn_u32 e, v14, b gds; ds_read_b32 d, v14 gds",
			func(x item) uint64 { return x.a + x.b }).and(func(x item) uint64 { return field(x.a, 0, 32) }),
		// Outside the window nothing is stored, and loads give zero.
		exact(ownWindow+"ds_write_b32 v14, a offset:1024 gds; ds_read_b32 d, v14 offset:1024 gds",
			func(item) uint64 { return 0 }),
	})
}
