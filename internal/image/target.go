package image

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Feature is the setting of an AMDGPU target feature.
type Feature uint8

// The settings of a feature.
const (
	Any Feature = iota // the code runs either way, or the processor lacks the feature
	Off
	On
)

// A Target is the processor that code was compiled for, or that a device has.
type Target struct {
	Processor      string // "gfx1030", "gfx10-3-generic", "sm_70", "sm_90a"
	SRAMECC, XNACK Feature
}

const (
	amdTriple    = "amdgcn-amd-amdhsa"
	nvidiaTriple = "nvptx64-nvidia-cuda"
)

var (
	amdProcessor    = regexp.MustCompile(`^gfx(\d+[0-9a-f]{2}(-strict)?|\d+(-\d+)?-generic)$`)
	nvidiaProcessor = regexp.MustCompile(`^sm_(\d{2,3})([af]?)$`)

	// Since LLVM 23 the architecture of a triple may be "amdgpu" and a subarchitecture, which names a processor.
	amdTriplePrefix = regexp.MustCompile(`^amd(gcn|gpu[\d.a-fs]*)-amd-amdhsa-([a-z]*-)?`)
	amdSubarch      = regexp.MustCompile(`^amdgpu(\d+)(?:\.(\d)(?:([0-9a-f])(s)?)?)?(?:-amd-amdhsa(?:-[a-z]*-?)?)?$`)
)

// ParseTarget reads a target such as "gfx1030", "gfx90a:sramecc+:xnack-" or "sm_90". It also takes HSA's names of
// instruction sets, which start with a triple as in "amdgcn-amd-amdhsa--gfx942", and LLVM's "amdgpu9.42".
func ParseTarget(s string) (Target, error) {
	fields := strings.Split(s, ":")
	t := Target{Processor: processorNamed(fields[0])}
	if !amdProcessor.MatchString(t.Processor) && !nvidiaProcessor.MatchString(t.Processor) {
		return Target{}, fmt.Errorf("unknown target %.40q: want one like gfx1030, gfx90a:xnack- or sm_70", s)
	}
	for _, field := range fields[1:] {
		name := strings.TrimRight(field, "+-")
		feature := map[string]*Feature{"sramecc": &t.SRAMECC, "xnack": &t.XNACK}[name]
		setting := map[string]Feature{"-": Off, "+": On}[field[len(name):]]
		if !t.IsAMD() || feature == nil || *feature != Any || setting == Any {
			return Target{}, fmt.Errorf("target %q: bad feature %q: AMD targets take sramecc and xnack, "+
				"once each, followed by + or -", s, field)
		}
		*feature = setting
	}
	return t, nil
}

// processorNamed drops a triple before the name of a processor, and turns a subarchitecture into such a name.
func processorNamed(name string) string {
	match := amdSubarch.FindStringSubmatch(name)
	if match == nil {
		return amdTriplePrefix.ReplaceAllString(name, "")
	}
	switch major, minor, stepping, strict := match[1], match[2], match[3], match[4]; {
	case minor == "":
		return "gfx" + major + "-generic"
	case stepping == "":
		return "gfx" + major + "-" + minor + "-generic"
	case strict != "":
		return "gfx" + major + minor + stepping + "-strict"
	default:
		return "gfx" + major + minor + stepping
	}
}

// targetInLabel returns the target in which a container's label for some code ends, or zero.
func targetInLabel(label string) (t Target) {
	for _, start := range []string{"gfx", "sm_", "amdgpu"} {
		if i := strings.Index(label, start); i >= 0 {
			t, _ = ParseTarget(label[i:])
			break
		}
	}
	return t
}

// UnmarshalText is [ParseTarget] for flags and the like.
func (t *Target) UnmarshalText(text []byte) (err error) {
	*t, err = ParseTarget(string(text))
	return err
}

// String returns the target as LLVM writes it.
func (t Target) String() string {
	suffix := func(name string, f Feature) string { return [...]string{"", name + "-", name + "+"}[f] }
	return t.Processor + suffix(":sramecc", t.SRAMECC) + suffix(":xnack", t.XNACK)
}

// IsAMD reports whether the target is AMD's rather than NVIDIA's.
func (t Target) IsAMD() bool { return strings.HasPrefix(t.Processor, "gfx") }

// IsGeneric reports whether the target stands for a family of AMD's processors.
func (t Target) IsGeneric() bool { return strings.HasSuffix(t.Processor, "-generic") }

// Triple returns LLVM's name for the target's architecture, vendor and system.
func (t Target) Triple() string {
	if t.IsAMD() {
		return amdTriple
	}
	return nvidiaTriple
}

// Processors returns the processors that run the target's code: its own, or the members of a generic one.
func (t Target) Processors() []string {
	if members := genericMembers[t.Processor]; members != nil {
		return slices.Clone(members)
	}
	return []string{t.Processor}
}

// Generic returns the generic target whose code the processor runs, with the same settings, if there is one.
func (t Target) Generic() (Target, bool) {
	t.Processor = genericOf(t.Processor)
	return t, t.Processor != ""
}

// VectorFileSize returns how many bytes of vector registers a SIMD of an AMD processor has. For a generic target it is
// the least of any member.
func (t Target) VectorFileSize() int {
	least := math.MaxInt
	for _, processor := range t.Processors() {
		least = min(least, cmp.Or(vectorFileSizes[processor], 128<<10))
	}
	return least
}

// vectorFileSizes has the processors whose SIMDs do not have 128 KiB.
var vectorFileSizes = map[string]int{
	"gfx900": 64 << 10, "gfx902": 64 << 10, "gfx904": 64 << 10, "gfx906": 64 << 10, "gfx908": 64 << 10,
	"gfx909": 64 << 10, "gfx90c": 64 << 10,
	"gfx1100": 192 << 10, "gfx1101": 192 << 10, "gfx1151": 192 << 10, "gfx1200": 192 << 10, "gfx1201": 192 << 10,
}

// RunsOn reports whether a device can run the entry. A feature that the device leaves at Any suits all code.
func (e Entry) RunsOn(device Target) bool { return e.fit(device) > 0 }

// fit is zero if the device cannot run the entry, and higher the more closely the entry was made for it.
func (e Entry) fit(device Target) int {
	if e.Format == CodeObject {
		return amdFit(e.Target, device)
	}
	return nvidiaFit(e.Format, e.Target, device)
}

func amdFit(code, device Target) int {
	var fit int
	switch code.Processor {
	case device.Processor:
		fit = 4
	case genericOf(device.Processor):
		fit = 1
	default:
		return 0
	}
	for _, f := range [][2]Feature{{code.SRAMECC, device.SRAMECC}, {code.XNACK, device.XNACK}} {
		switch wanted, has := f[0], f[1]; {
		case wanted == Any || has == Any:
		case wanted == has:
			fit++
		default:
			return 0
		}
	}
	return fit
}

// nvidiaFit prefers a cubin, which needs no compiling, and then the newest architecture.
func nvidiaFit(format Format, code, device Target) int {
	wanted, suffix := code.capability()
	has, _ := device.capability()
	oneFamily := format == Cubin || suffix == "f"
	if wanted == 0 || wanted > has || suffix == "a" && wanted != has || oneFamily && wanted/10 != has/10 {
		return 0
	}
	fit := 2*wanted + len(suffix)
	if format == Cubin {
		fit += 1 << 16
	}
	return fit
}

// capability splits "sm_90a" into 90 and "a". It returns zero for AMD's targets.
func (t Target) capability() (number int, suffix string) {
	match := nvidiaProcessor.FindStringSubmatch(t.Processor)
	if match == nil {
		return 0, ""
	}
	number, _ = strconv.Atoi(match[1])
	return number, match[2]
}

// amdProcessors maps the low byte of a code object's ELF flags to its processor.
var amdProcessors = map[uint8]string{
	0x20: "gfx600", 0x21: "gfx601", 0x3a: "gfx602",
	0x22: "gfx700", 0x23: "gfx701", 0x24: "gfx702", 0x25: "gfx703", 0x26: "gfx704", 0x3b: "gfx705",
	0x28: "gfx801", 0x29: "gfx802", 0x2a: "gfx803", 0x3c: "gfx805", 0x2b: "gfx810",
	0x2c: "gfx900", 0x2d: "gfx902", 0x2e: "gfx904", 0x2f: "gfx906", 0x30: "gfx908", 0x31: "gfx909",
	0x3f: "gfx90a", 0x32: "gfx90c", 0x40: "gfx940", 0x4b: "gfx941", 0x4c: "gfx942", 0x4f: "gfx950",
	0x33: "gfx1010", 0x34: "gfx1011", 0x35: "gfx1012", 0x42: "gfx1013",
	0x36: "gfx1030", 0x37: "gfx1031", 0x38: "gfx1032", 0x39: "gfx1033", 0x3e: "gfx1034", 0x3d: "gfx1035",
	0x45: "gfx1036",
	0x41: "gfx1100", 0x46: "gfx1101", 0x47: "gfx1102", 0x44: "gfx1103",
	0x43: "gfx1150", 0x4a: "gfx1151", 0x55: "gfx1152", 0x58: "gfx1153", 0x57: "gfx1154",
	0x5d: "gfx1170", 0x5e: "gfx1171", 0x5c: "gfx1172",
	0x48: "gfx1200", 0x4e: "gfx1201", 0x49: "gfx1250", 0xeb: "gfx1250-strict", 0x5a: "gfx1251",
	0x50: "gfx1310",
	0x51: "gfx9-generic", 0x5f: "gfx9-4-generic", 0x52: "gfx10-1-generic", 0x53: "gfx10-3-generic",
	0x54: "gfx11-generic", 0x62: "gfx11-7-generic", 0x59: "gfx12-generic", 0x5b: "gfx12-5-generic",
	0x63: "gfx13-generic",
}

// genericMembers lists the processors that run the code of each generic target.
var genericMembers = map[string][]string{
	"gfx9-generic":    {"gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"},
	"gfx9-4-generic":  {"gfx942", "gfx950"},
	"gfx10-1-generic": {"gfx1010", "gfx1011", "gfx1012", "gfx1013"},
	"gfx10-3-generic": {"gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"},
	"gfx11-generic":   {"gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153", "gfx1154"},
	"gfx11-7-generic": {"gfx1170", "gfx1171", "gfx1172"},
	"gfx12-generic":   {"gfx1200", "gfx1201"},
	"gfx12-5-generic": {"gfx1250", "gfx1251"},
	"gfx13-generic":   {"gfx1310"},
}

func genericOf(processor string) string {
	for generic, members := range genericMembers {
		if slices.Contains(members, processor) {
			return generic
		}
	}
	return ""
}
