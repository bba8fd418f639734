package image

import (
	"strings"
	"testing"
)

const ptxHeader = ".version 8.0\n.target sm_80, debug\n.address_size 64\n"

const handWrittenPTX = `// .entry in_a_comment() {}
/* .global .u32 in_a_comment; */` + ptxHeader + `
.file 1 "C:\src\a{.cu"
.extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b);
.extern .shared .align 16 .b8 dynamic[];
.extern .global .u32 elsewhere;
.global .texref texture;
.global .attribute(.managed) .align 8 .u64 managed = generic(a)+4, second;
.visible .const .v4.f32 vectors[2][0x3];
.global .s32 unsized[][2] = {{-1, 0}, {0, 1}, {1, 0}};
.func helper(.param .b32 x) { .reg .b32 %r; ld.global.u32 %r, [second]; { ret; } }
.entry declared(.param .u32 n);
.visible .entry first(
	.param .u64 .ptr.global.align 16 marked, // a pointer
	.param .f32 x,
	.param .u64 unmarked,
	.param .f64 d,
	.param .align 16 .b8 wide[32]
) .reqntid 8, 4 .pragma "nounroll";
{
	.global .u32 local_name;
	ret;
}
.entry bare .maxntid 16, 2, 2 { ret; }
.section .debug_info { .b32 1 .b64 first }
`

func TestPTXDeclarations(t *testing.T) {
	for name, text := range map[string]string{
		"plain":           handWrittenPTX,
		"CRLF":            strings.ReplaceAll(handWrittenPTX, "\n", "\r\n"),
		"byte-order mark": "\xef\xbb\xbf" + handWrittenPTX,
		"trailing NUL":    handWrittenPTX + "\x00\x00",
	} {
		t.Run(name, func(t *testing.T) {
			m := mustParse([]byte(text))
			wantEqual(t, "target", m.Target.Processor, "sm_80")
			wantEqual(t, "version", m.Version, 80)
			wantEqual(t, "text for the driver", strings.ReplaceAll(string(m.Data), "\r", ""), handWrittenPTX)
			wantEqual(t, "globals", m.Globals, []Global{
				{Name: "managed", Size: 8}, {Name: "second", Size: 8}, {Name: "vectors", Size: 96, Constant: true},
				{Name: "unsized", Size: 24},
			})
			wantEqual(t, "kernels", m.Kernels, []Kernel{
				{
					Name: "first", ArgsKnown: true, ArgsSize: 64, ArgsAlign: 16, RequiredGroupSize: [3]int{8, 4, 1},
					Args: []Arg{
						{Kind: ArgPointer, Size: 8}, {Offset: 8, Size: 4}, {Kind: ArgPointerOrValue, Offset: 16, Size: 8},
						{Offset: 24, Size: 8}, {Offset: 32, Size: 32},
					},
				},
				{Name: "bare", ArgsKnown: true, ArgsAlign: 1, MaxGroupSize: 64},
			})
		})
	}
}

func TestPTXErrors(t *testing.T) {
	for text, want := range map[string]string{
		".version 8.0\n.entry k() {}":                         `line 2: found ".entry", want ".target"`,
		".version x":                                          "not followed by a version",
		".version 8.0 .target debug":                          "names no architecture",
		".version 8.0 .target sm_70 .address_size 32":         "32 bits",
		ptxHeader + ".entry k() {\n{ ret; }":                  "line 5: a brace is not closed",
		ptxHeader + ".entry k(.param .u32 a":                  `want ")"`,
		ptxHeader + ".entry k(.param .u33 a) {}":              "want a type and a name",
		ptxHeader + ".entry k(.param .b8 a[2000000]) {}":      "exceed the limit",
		ptxHeader + ".entry k(.param .align 3 .b8 a[3]) {}":   "impossible alignment",
		ptxHeader + ".global .u64 a[0x10000000][0x10000000];": "too large",
		ptxHeader + ".global .u64 a":                          "cut short",
		"// by hand\r.version 8.0\r.target sm_70\r":           "CR alone",
		".version 8.0\r.target sm_70\r// k\r.entry k() {}":    "CR alone",
		"$ cat k.ptx\n" + ptxHeader:                           `must start with .version, not with "$"`,
		ptxHeader + "/* ":                                     "comment is not closed",
		ptxHeader + "\x00.entry k() {}":                       "NUL",
	} {
		_, err := Parse([]byte(text))
		wantError(t, err, want)
	}
}
