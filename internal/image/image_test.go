package image

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/google/go-cmp/cmp"

	"github.com/doorbell/doorbell/internal/test/must"
)

// testdata/sample.cubin is the PTX in sample.bundle after "ptxas -arch sm_90a" of CUDA 13.2.
//go:generate go run ../../cmd/doorbell gen --bundle-only --target gfx1030,sm_70 testdata/sample.cu

func mustTarget(s string) Target    { return must.Get(ParseTarget(s)) }
func mustParse(data []byte) *Module { return must.Get(Parse(data)) }

// sample returns testdata/sample.cu in one format.
func sample(tb testing.TB, format Format) *Module {
	tb.Helper()
	if format == Cubin {
		return mustParse(must.ReadFile(tb, "testdata/sample.cubin"))
	}
	device := map[Format]string{CodeObject: "gfx1030", PTX: "sm_90"}[format]
	return must.Get(Select(must.ReadFile(tb, "testdata/sample.bundle"), mustTarget(device)))
}

func wantError(tb testing.TB, err error, text string) {
	tb.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		tb.Errorf("got error %v, want one with %q", err, text)
	}
}

func wantEqual[T any](tb testing.TB, what string, got, want T) {
	tb.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(Descriptor{})); diff != "" {
		tb.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestEveryFormatDescribesTheSample(t *testing.T) {
	for format, want := range map[Format]struct {
		target        string
		pointer, long ArgKind
	}{
		CodeObject: {"gfx1030", ArgPointer, ArgValue},
		PTX:        {"sm_70", ArgPointer, ArgValue},
		Cubin:      {"sm_90a", ArgPointerOrValue, ArgPointerOrValue},
	} {
		t.Run(format.String(), func(t *testing.T) {
			m := sample(t, format)
			wantEqual(t, "format", m.Format, format)
			wantEqual(t, "target", m.Target.String(), want.target)
			var roles []Role
			for _, k := range m.Kernels {
				roles = append(roles, k.Role)
			}
			slices.Sort(roles)
			wantEqual(t, "roles", roles, []Role{Normal, Normal, Init, Fini})
			wantEqual(t, "arguments of mangled", len(m.Kernel("_Z7mangledv").Args), 0)
			k := m.Kernel("mixed")
			wantEqual(t, "largest group", k.MaxGroupSize, 128)
			wantEqual(t, "arguments", k.Args, []Arg{
				{Offset: 0, Size: 1}, {Kind: want.pointer, Offset: 8, Size: 8}, {Offset: 16, Size: 2},
				{Offset: 24, Size: 16}, {Kind: want.long, Offset: 40, Size: 8},
			})
			for name, size := range map[string]uint64{"counter": 4, "pointer": 8, "zeros": 400, "table": 6} {
				if g := m.Global(name); g == nil || g.Size != size {
					t.Errorf("global %s is %+v, want %d bytes", name, g, size)
				}
			}
			if m.Global("mixed") != nil || m.Global("mixed.kd") != nil || m.Kernel("counter") != nil {
				t.Error("kernels and globals are mixed up")
			}
		})
	}
}

func TestFunctionArraysAreInOrderOfPriority(t *testing.T) {
	for _, format := range []Format{PTX, Cubin} {
		m := sample(t, format)
		wantEqual(t, "constructors", m.FunctionArray(Init), FunctionArray{
			"__init_array_start", "__init_array_end",
			[]string{"__init_array_object__Z5firstv_0_200", "__init_array_object__Z6secondv_0_300"},
		})
		wantEqual(t, "destructors", m.FunctionArray(Fini).Elements, []string{"__fini_array_object__Z4lastv_0_65535"})
	}
}

func TestDescriptorLayout(t *testing.T) {
	var d Descriptor
	wantEqual(t, "size and offsets", []uintptr{
		unsafe.Sizeof(d), unsafe.Offsetof(d.PrivateSegmentSize), unsafe.Offsetof(d.KernargSize),
		unsafe.Offsetof(d.EntryOffset), unsafe.Offsetof(d.Rsrc3), unsafe.Offsetof(d.Rsrc1), unsafe.Offsetof(d.Rsrc2),
		unsafe.Offsetof(d.Properties), unsafe.Offsetof(d.KernargPreload),
	}, []uintptr{64, 4, 8, 16, 44, 48, 52, 56, 58})
	var raw [DescriptorSize]byte
	for i := range raw {
		raw[i] = byte(i + 1)
	}
	must.Get(binary.Decode(raw[:], binary.LittleEndian, &d))
	wantEqual(t, "descriptor", ReadDescriptor(&raw), d)
}

func TestParseTarget(t *testing.T) {
	for in, want := range map[string]string{
		"gfx1030": "gfx1030", "sm_90a": "sm_90a", "gfx10-3-generic": "gfx10-3-generic",
		"gfx90a:xnack-:sramecc+":           "gfx90a:sramecc+:xnack-",
		"amdgcn-amd-amdhsa--gfx942:xnack+": "gfx942:xnack+",

		"amdgcn-amd-amdhsa-gfx906": "gfx906", "amdgcn-amd-amdhsa-unknown-gfx11-generic": "gfx11-generic",
		"amdgpu9.0a-amd-amdhsa--gfx90a:xnack-": "gfx90a:xnack-", "amdgpu-amd-amdhsa--gfx1030": "gfx1030",
		"amdgpu12.50s-amd-amdhsa--gfx1250-strict": "gfx1250-strict", "amdgpu9.4-amd-amdhsa-llvm-gfx950": "gfx950",
		"amdgpu9.0a:xnack+": "gfx90a:xnack+", "amdgpu10.30-amd-amdhsa--": "gfx1030", "amdgpu12.50s": "gfx1250-strict",
		"amdgpu9.4": "gfx9-4-generic", "amdgpu11-amd-amdhsa": "gfx11-generic", "sm_121f": "sm_121f", "sm_107a": "sm_107a",
	} {
		wantEqual(t, in, mustTarget(in).String(), want)
	}
	for _, in := range []string{
		"", "gfx", "1030", "sm70", "sm_70:xnack+", "gfx90a:", "gfx90a:xnack", "gfx90a:xnack+-", "gfx90a:ecc+",
		"gfx90a:xnack+:xnack-", "amdgpu", "amdgpu9.", "amdgpu9.421", "amdgpu-amd-amdhsa", "amdgcn-amd-amdpal--gfx900",
	} {
		if got, err := ParseTarget(in); err == nil {
			t.Errorf("ParseTarget(%q) = %v, want an error", in, got)
		}
	}
}

func TestFit(t *testing.T) {
	entry := func(s string) Entry {
		name, cubin := strings.CutSuffix(s, ".cubin")
		e := Entry{Format: PTX, Target: mustTarget(name)}
		if cubin {
			e.Format = Cubin
		} else if e.Target.IsAMD() {
			e.Format = CodeObject
		}
		return e
	}
	for _, test := range []struct{ device, bestFirst, refused string }{
		{"gfx1030", "gfx1030 gfx10-3-generic", "gfx1031 gfx10-1-generic gfx11-generic sm_70"},
		{
			"gfx942:sramecc+:xnack-",
			"gfx942:sramecc+:xnack- gfx942:xnack- gfx942 gfx9-4-generic:sramecc+:xnack- gfx9-4-generic",
			"gfx942:xnack+ gfx942:sramecc- gfx9-4-generic:xnack+ gfx9-generic",
		},
		{"gfx90a", "gfx90a:xnack+", "gfx9-generic"},
		{"sm_86", "sm_86.cubin sm_80.cubin sm_86 sm_70", "sm_89 sm_89.cubin sm_75.cubin gfx1030"},
		{"sm_90", "sm_90a.cubin sm_90.cubin sm_90a sm_90 sm_89", "sm_100 sm_89.cubin"},
		{"sm_103", "sm_100.cubin sm_100f sm_100 sm_90", "sm_100a sm_100a.cubin sm_90a"},
		{"sm_120", "sm_100", "sm_100f"},
	} {
		device, worse := mustTarget(test.device), 0
		for _, s := range slices.Backward(strings.Fields(test.bestFirst)) {
			fit := entry(s).fit(device)
			if fit <= worse {
				t.Errorf("on %v, %s has fit %d, want more than %d", device, s, fit, worse)
			}
			worse = fit
		}
		for s := range strings.FieldsSeq(test.refused) {
			if entry(s).RunsOn(device) {
				t.Errorf("%s runs on %v", s, device)
			}
		}
	}
}

func TestSelect(t *testing.T) {
	damaged := Entry{Format: CodeObject, Target: mustTarget("gfx90a"), Data: []byte("BC\xc0\xde")}
	bundle := WriteBundle([]Entry{sample(t, PTX).Entry, damaged, sample(t, Cubin).Entry, sample(t, CodeObject).Entry})
	for device, want := range map[string]Format{"sm_90": Cubin, "sm_80": PTX, "gfx1030": CodeObject} {
		if m, err := Select(bundle, mustTarget(device)); err != nil || m.Format != want {
			t.Errorf("for %s: error %v, want %v", device, err, want)
		}
	}
	_, err := Select(bundle, mustTarget("gfx90a"))
	must.Fail(t, err, ErrWrongTarget, `no code for gfx90a: the image holds sm_70 (PTX), sm_90a (cubin), `+
		`gfx1030 (code object), "hipv4-amdgcn-amd-amdhsa--gfx90a", which is unreadable (LLVM bitcode is not supported`)
	_, err = Select(WriteBundle(nil), mustTarget("sm_90"))
	wantError(t, err, "holds no GPU code")
}

func TestWhatIsNotAnImage(t *testing.T) {
	hostELF := patched(sample(t, CodeObject).Data, 18, uint16(elf.EM_X86_64))
	for want, data := range map[string][]byte{
		"no data":        nil,
		"unknown format": []byte("hello"),
		"EM_X86_64":      hostELF,
		"compiled first": must.ReadFile(t, "testdata/sample.cu"),
		"offload bundle": must.ReadFile(t, "testdata/sample.bundle"),
	} {
		_, err := Parse(data)
		wantError(t, err, want)
	}
}
