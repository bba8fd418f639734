package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

const modulePath = "github.com/doorbell/doorbell"

// runInModule runs a script in a module that requires this one, with the go command and no network.
func runInModule(t *testing.T, script string) {
	t.Helper()
	testenv.Native(t)
	testenv.Clang(t)
	caches := testenv.Run(t, "", "go", "env", "GOCACHE", "GOMODCACHE")
	root := must.Get(filepath.Abs("../.."))
	testscript.Run(t, testscript.Params{
		Files: []string{script},
		Cmds:  map[string]func(*testscript.TestScript, bool, []string){"status": wantStatus},
		Setup: func(env *testscript.Env) error {
			build, modules, _ := strings.Cut(strings.TrimSpace(string(caches)), "\n")
			env.Vars = append(env.Vars, "GOCACHE="+build, "GOMODCACHE="+modules, "GOFLAGS=-mod=mod -buildvcs=false",
				"GOPROXY=off", "GOSUMDB=off", "GOTOOLCHAIN=local", "DOORBELL_DEVICE=soft", "GORACE=atexit_sleep_ms=0")
			requirements := strings.Replace(string(must.ReadFile(t, "../../go.mod")), modulePath, "example.com/user", 1)
			requirements += fmt.Sprintf("require %s v0.0.0\nreplace %[1]s => %q\n", modulePath, root)
			must.Do(os.WriteFile(filepath.Join(env.WorkDir, "go.mod"), []byte(requirements), 0o600))
			return os.WriteFile(filepath.Join(env.WorkDir, "go.sum"), must.ReadFile(t, "../../go.sum"), 0o600)
		},
	})
}

func TestBindings(t *testing.T) { runInModule(t, "testdata/bindings.txtar") }

func TestStaleOutput(t *testing.T) { runInModule(t, "testdata/stale.txtar") }

func TestTutorial(t *testing.T) {
	page := string(must.ReadFile(t, "../../docs/guides/go-program.md"))
	script := string(must.ReadFile(t, "testdata/tutorial.txtar"))
	for _, m := range regexp.MustCompile("(?s)```\\w+\n// (\\S+)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		script += "-- " + m[1] + " --\n" + m[2]
		if m[1] == "stats.cu" {
			script += "-- wrong.txt --\n" + strings.Replace(m[2], "i < n", "i <= n", 1)
		}
	}
	script += "-- output.txt --\n" + regexp.MustCompile(`\$ go run \.\n([^` + "`]*)").FindStringSubmatch(page)[1]
	path := filepath.Join(t.TempDir(), "tutorial.txtar")
	must.OK(t, os.WriteFile(path, []byte(script), 0o600))
	runInModule(t, path)
}
