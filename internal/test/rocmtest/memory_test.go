//go:build linux && amd64

package rocmtest

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

func TestStalePointersAreNamed(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, runtime hipRuntime) {
		program, env := hipProgram{name: "faults"}.build(t, runtime), []string{"DOORBELL_CHECK=1"}
		for name, want := range map[string]string{
			"lateUse<4096, %v>":    "offset 12 of a freed allocation, the device buffer of 4096 bytes",
			"lateUse<3000000, %v>": "offset 12 of a freed allocation, the device buffer of 3000000 bytes",
			"registeredUse<%v>":    "of memory that is no longer pinned",
		} {
			job{program: program, args: []string{fmt.Sprintf(name, false)}, env: env}.pass(t)
			o := job{program: program, args: []string{fmt.Sprintf(name, true)}, env: env}.run(t)
			report := regexp.MustCompile(`(?m)^doorbell: use-after-free: kernel scribble\(int\*, int\): .*` + want)
			if o.state.Success() || !report.MatchString(o.stderr) {
				t.Errorf("%s: %v", name, o)
			}
		}
	})
}

// HIP may keep signals and buffers of its own to the end, so there can be other leaks either way.
func TestLeaksAreNamedOnRequest(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, runtime hipRuntime) {
		program := hipProgram{name: "faults"}.build(t, runtime)
		job{program: program, args: []string{"allocation<false>"}, env: []string{"DOORBELL_CHECK=1"}}.pass(t)
		for _, freed := range []bool{false, true} {
			name := fmt.Sprintf("allocation<%v>", freed)
			o := job{program: program, args: []string{name}, env: []string{"DOORBELL_CHECK=leak"}}.run(t)
			if strings.Contains(o.stderr, "doorbell: leak: the device buffer of 12345 bytes") == freed {
				t.Errorf("%s: %v", name, o)
			}
		}
	})
}
