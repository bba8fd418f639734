//go:build linux && amd64

package rocmtest

import (
	"regexp"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/waits/waitstest"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestLibraryMissesNoWait(t *testing.T) {
	t.Parallel()
	var result waitstest.Result
	for entry := range libraryCode(t) {
		must.OK(t, result.Add(must.Get(entry.Parse())))
	}
	if t.Log(result); result.Instructions == 0 || len(result.Suspects) > 0 {
		t.Error(strings.Join(result.Suspects[:min(len(result.Suspects), 20)], "\n"))
	}
}

func TestMissingWaitsInHIP(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, runtime hipRuntime) {
		program := hipProgram{name: "waits", flags: []string{"-g"}}.build(t, runtime)
		env := []string{"DOORBELL_CHECK=missing-wait"}
		for name, want := range map[string]string{
			"global": `waits.hip:10 .*\n.*waits.hip:12 .*\n.*s_wait(cnt vmcnt\(0\)|_loadcnt 0)`,
			"shared": `waits.hip:21 .*\n.*waits.hip:23 .*\n.*s_wait(cnt lgkmcnt\(0\)|_dscnt 0)`,
		} {
			o := job{program: program, args: []string{name}, env: env}.run(t)
			if !regexp.MustCompile(reportPrefix + `missing-wait: .*\n.*` + want).MatchString(o.stderr) {
				t.Errorf("%s: %v", name, o)
			}
			job{program: program, args: []string{name, "fixed"}, env: env}.pass(t)
		}
	})
}
