package kernelc

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/image"
)

// CUDA source keeps work for newer cards under conditions such as __CUDA_ARCH__ >= 800. So a source that compares that
// macro is preprocessed again for each later architecture, and compiled for those where it has more work. On NVIDIA
// each makes another entry of the bundle. An AMD processor has one entry, which gets the last that compiles.
//
// A source that only does the same work in another way keeps its architecture, on which its callers may depend.

// architectures are those that sources tell apart. One that ends in "a" has features that later ones lack.
var architectures = []string{"75", "80", "86", "89", "90", "90a", "100", "100a", "120", "120a"}

var (
	archMacro   = regexp.MustCompile(`__CUDA_ARCH\w+`)
	archDefined = regexp.MustCompile(`(?:ifn?def|defined)[\s(]*__CUDA_ARCH__`)
)

// specificInstructions has those that only one architecture has. Sources guard them with no more than >= 900.
var specificInstructions = map[string]string{"wgmma.": "sm_90a", "tcgen05.": "sm_100a"}

// An omission is work that a target's code lacks.
type omission struct {
	target string
	arch   int    // the value of __CUDA_ARCH__ that has it
	reason string // completes "the code for __CUDA_ARCH__ 800 ..."
}

func (j *job) comparesArchitecture() bool {
	return j.mentions(func(text string) bool { return archMacro.MatchString(archDefined.ReplaceAllString(text, "")) })
}

// forArchitecture returns a job like j for a later architecture, or nil if there is no such thing.
func (j *job) forArchitecture(name string) *job {
	number, specific := parseArchitecture(name)
	_, ownSpecific := parseArchitecture(j.target.Processor)
	next := &job{compilation: j.compilation, target: j.target, id: j.id + "-" + name, arch: number}
	switch {
	case j.target.IsAMD() && !specific && number > j.arch:
		next.flags = []string{"-D__CUDA_ARCH__=" + strconv.Itoa(next.arch)}
	case j.target.IsAMD() || ownSpecific || number < j.arch || number == j.arch && !specific:
		return nil
	default:
		next.target = image.Target{Processor: "sm_" + name}
	}
	return next
}

// parseArchitecture returns the __CUDA_ARCH__ of a name such as "sm_90a" or "80". For AMD's it is that of dialects.h.
func parseArchitecture(name string) (arch int, specific bool) {
	digits, specific := strings.CutSuffix(strings.TrimPrefix(name, "sm_"), "a")
	if number, err := strconv.Atoi(digits); err == nil {
		return 10 * number, specific
	}
	return 700, false
}

// firstThatCompiles is for a job that has failed, perhaps because the source is only for newer cards. It may find none.
func (j *job) firstThatCompiles(ctx context.Context) *job {
	if !j.comparesArchitecture() || !j.target.IsAMD() && !j.opts.AddTargets {
		return nil
	}
	tried := j.own.text
	for _, name := range architectures {
		next := j.forArchitecture(name)
		if next == nil || next.preprocess(ctx) != nil || next.own.text == tried || next.needsAnotherCard() {
			continue
		}
		if tried = next.own.text; next.compileAsAdded(ctx) == nil && len(next.module.Kernels) > 0 {
			return next
		}
	}
	return nil
}

func (j *job) compileAsAdded(ctx context.Context) error {
	// The driver refuses an instruction that is newer than the PTX, and clang does not look into inline assembly.
	j.newerPTX = tokenize(j.own.text).has("asm", "__asm", "__asm__")
	return j.compile(ctx)
}

// withLaterArchitectures returns the jobs whose code goes into the bundle for j, which has been compiled.
func (j *job) withLaterArchitectures(ctx context.Context) (jobs []*job, omitted []omission) {
	jobs = []*job{j}
	if !j.comparesArchitecture() {
		return jobs, nil
	}
	best, tried := j, j.own.text
	for _, name := range architectures {
		next := j.forArchitecture(name)
		if next == nil {
			continue
		}
		_, specific := parseArchitecture(name)
		if !j.target.IsAMD() && slices.Contains(j.opts.Targets, next.target) { // it has a job of its own
			if specific {
				continue
			}
			break
		}
		if next.preprocess(ctx) != nil || next.own.text == tried || !next.hasMoreWorkThan(best) || next.needsAnotherCard() {
			continue
		}
		if !specific {
			tried = next.own.text
		}
		switch reason := next.tryInPlaceOf(ctx, best); {
		case reason != "":
			omitted = append(omitted, omission{j.target.String(), next.arch, reason})
		case j.target.IsAMD():
			jobs[0], best, omitted = next, next, nil
		case specific:
			jobs = append(jobs, next)
		default:
			jobs, best = append(jobs, next), next
		}
	}
	return jobs, omitted
}

// needsAnotherCard reports whether the driver would refuse the job's PTX, and with it the kernels that were fine.
func (j *job) needsAnotherCard() bool {
	for instruction, processor := range specificInstructions {
		if !j.target.IsAMD() && j.target.Processor != processor && strings.Contains(j.own.text, instruction) {
			return true
		}
	}
	return false
}

// tryInPlaceOf compiles j, and says why it cannot serve the devices that would otherwise get the code of earlier.
func (j *job) tryInPlaceOf(ctx context.Context, earlier *job) (reason string) {
	if !j.target.IsAMD() && !j.opts.AddTargets {
		return fmt.Sprintf("needs %v in --target", j.target)
	}
	if j.compileAsAdded(ctx) != nil {
		if j.target.IsAMD() {
			return fmt.Sprintf("does not compile there; -D__CUDA_ARCH__=%d shows why", j.arch)
		}
		return fmt.Sprintf("does not compile; --target %v shows why", j.target)
	}
	for _, k := range earlier.module.Kernels {
		if k.Role == image.Normal && j.module.Kernel(k.Name) == nil {
			return fmt.Sprintf("would take away kernel %s; choose one with -D__CUDA_ARCH__ or --target", readable(k.Name))
		}
	}
	if j.types != nil {
		if err := earlier.types.checkCompatible(j.types); err != nil {
			return fmt.Sprintf("cannot share the Go file: %v", err)
		}
	}
	return ""
}

// hasMoreWorkThan reports whether j's text has a kernel that the other lacks, or a function that does all that the
// other's does and more.
func (j *job) hasMoreWorkThan(other *job) bool {
	before := map[string][]string{}
	for _, p := range tokenize(other.own.text).pieces() {
		before[p.head.withoutAttributes().String()] = p.body.statements()
	}
	for _, p := range tokenize(j.own.text).pieces() {
		old, known := before[p.head.withoutAttributes().String()]
		now := p.body.statements()
		switch {
		case !known && p.head.hasAttribute("global"):
			return true
		case !known || slices.Equal(old, now):
		case len(old) < len(now) && isSubsequence(old, now):
			return true
		case slices.ContainsFunc(now, func(s string) bool { return newlyHolds(s, other.arch, j.arch) }):
			return true
		}
	}
	return false
}

var condition = regexp.MustCompile(`\bif\b.*?\b(\d{3,4}) *([<>=]=?) *(\d{3,4})\b`)

// newlyHolds reports whether a statement was "if (__CUDA_ARCH__ >= 800)" or the like, and turns between two values.
func newlyHolds(statement string, earlier, arch int) bool {
	m := condition.FindStringSubmatch(statement)
	if m == nil || m[1] != strconv.Itoa(arch) {
		return false
	}
	bound, _ := strconv.Atoi(m[3])
	if m[2] == ">" || m[2] == "<=" {
		bound++
	}
	return earlier < bound && bound <= arch
}

// placeholder matches the statements that stand where an architecture has no code.
var placeholder = regexp.MustCompile(
	`^(\( ?void ?\)|return$|printf\b|__trap\b|__builtin_(trap|unreachable)\b|asm.*"trap;?")|\bassertion_failed\b`)

// statements splits a body at every semicolon and brace, and leaves out placeholders.
func (ts tokens) statements() (list []string) {
	start := 0
	for i := range ts {
		if !ts.is(i, ";", "{", "}") {
			continue
		}
		if s := ts[start:i].String(); s != "" && !placeholder.MatchString(s) {
			list = append(list, s)
		}
		start = i + 1
	}
	return list
}

func isSubsequence(part, whole []string) bool {
	for _, s := range whole {
		if len(part) > 0 && part[0] == s {
			part = part[1:]
		}
	}
	return len(part) == 0
}
