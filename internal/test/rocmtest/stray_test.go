//go:build linux && amd64

package rocmtest

import (
	"regexp"
	"strings"
	"testing"
)

func TestStrayLoadsThatACardSurvivesGoOn(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, runtime hipRuntime) {
		program := hipProgram{name: "stray"}.build(t, runtime)
		for name, count := range map[string]string{
			"pastBuffer": "3 loads", "withinBlock": "32 loads", "withinPage": "1 load", "pastShared": "66 loads",
			"pastScratch": "1 load",
		} {
			o := job{program: program, args: []string{name}}.run(t)
			line := regexp.MustCompile(`\Adoorbell: stray-load: ` + count + ` .*--check.*\n\z`)
			if !o.passed() || !line.MatchString(o.stderr) {
				t.Errorf("%s: want success, and one line that counts %s: %v", name, count, o)
			}
		}
	})
}

func TestStrayLoadsAreReportsUnderCheck(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, runtime hipRuntime) {
		const reportedStatus = 66
		for _, name := range []string{"pastBuffer", "pastShared"} {
			j := job{program: hipProgram{name: "stray"}.build(t, runtime), args: []string{name}}
			j.env = []string{"DOORBELL_CHECK=1"}
			o := j.run(t)
			if o.state.ExitCode() != reportedStatus || !strings.HasSuffix(o.stdout, "PASS\n") ||
				!strings.Contains(o.stderr, "doorbell: out-of-bounds: kernel peek") {
				t.Errorf("%s: want a report, and the program to reach its end: %v", name, o)
			}
			j.env = append(j.env, "DOORBELL_SUPPRESS=out-of-bounds:peek*")
			j.pass(t)
		}
	})
}

func TestMaskedAccessesToSharedMemoryAreNoMistake(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, runtime hipRuntime) {
		j := job{program: hipProgram{name: "stray"}.build(t, runtime), args: []string{"maskedShared"}}
		for _, j.env = range [][]string{nil, {"DOORBELL_CHECK=1"}} {
			if o := j.run(t); !o.passed() || o.stderr != "" {
				t.Errorf("with %q: want success and no message: %v", j.env, o)
			}
		}
	})
}

func TestWildLoadsAndStrayStoresEndTheProgram(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, runtime hipRuntime) {
		program := hipProgram{name: "stray"}.build(t, runtime)
		for name, want := range map[string]string{
			"pastBlock": "out-of-bounds load", "pastLargeBlock": "out-of-bounds load", "pastPage": "out-of-bounds load",
			"throughNull": "null pointer", "afterFree": "use-after-free load", "farFromScratch": "out-of-bounds load",
			"storePastShared": "out-of-bounds store", "storePastBuffer": "out-of-bounds store",
		} {
			o := job{program: program, args: []string{name}}.run(t)
			if o.state.Success() || strings.Contains(o.stdout, "PASS") || !strings.Contains(o.stderr, want) {
				t.Errorf("%s: want %q to end it: %v", name, want, o)
			}
		}
	})
}
