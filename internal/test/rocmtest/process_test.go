//go:build linux && amd64

package rocmtest

import (
	"regexp"
	"strings"
	"testing"
)

func TestHostProcess(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, runtime hipRuntime) {
		program := hipProgram{name: "process"}.build(t, runtime)
		for _, name := range []string{
			"timerHandler", "threadExitUnused", "threadExit", "threadExitAfterPrintf", "threadExitWithCallback",
		} {
			t.Run(name, func(t *testing.T) { job{program: program, args: []string{name}}.pass(t) })
		}

		t.Run("forkedChildren", func(t *testing.T) {
			o := job{program: program, args: []string{"forkedChildren"}}.run(t)
			const children = 7
			if !o.passed() ||
				strings.Count(o.stderr, reportPrefix) != children || strings.Count(o.stderr, "was forked") != children {
				t.Errorf("want a line from each of %d children; got %v", children, o)
			}
		})

		report := regexp.MustCompile(`(?m)^doorbell: out-of-bounds: kernel .* the program has unmapped or protected`)
		for name, checks := range map[string]string{
			"unmappedContiguous": "0", "unmappedScattered": "1", "unmappedBeforeFirstUse": "0",
		} {
			t.Run(name, func(t *testing.T) {
				o := job{program: program, args: []string{name}, env: []string{"DOORBELL_CHECK=" + checks}}.run(t)
				if !aborted(o) || !report.MatchString(o.stderr) || strings.Contains(o.stderr, "goroutine") {
					t.Errorf("want a report and SIGABRT; got %v", o)
				}
			})
		}
	})
}
