package main

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/hsa/hsalib"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

const kernels = "../../internal/hsa/soft/testdata/kernels.co"

// A scenario is one of a program in testdata, with its exit status and all that it prints.
type scenario struct {
	name   string
	status int // a signal that ends it counts as negative
	output string
}

const aborted = -int(syscall.SIGABRT)

// scenarios are those of testdata/api.c.
var scenarios = []scenario{
	{"lifetime", 0, ``},
	{"agents", 0, `doorbell: invalid-argument: hsa_agent_get_info was given a pointer to 0x100.., .*\n`},
	{"memory", 0, `doorbell: out-of-bounds: copy of 104 bytes from .* buffer of 100 bytes .*\n.* 4 bytes to 0x10000 .*\n`},
	{"other_target", 0, ``},
	{"copies", 0, ``},
	{"images", 0, ``},
	{"signals", 0, ``},
	{"queues", 0, `doorbell: invalid-packet: packet 0 of queue \d+: the dispatch has no dimensions\n`},
	{"loader", 0, `doorbell: load: .*\ndoorbell: load: a CPU agent runs no code objects\n`},
	{"forks", 0, forkLine + `doorbell: invalid-argument: hsa_system_get_info was given a pointer .*\n`},
	{"manners", 0, ``},
	{"handled_fault", 0, `doorbell: out-of-bounds: kernel store: .* 0x1230, .*\n`},
	{"overrun", aborted,
		`before the faultdoorbell: out-of-bounds: kernel store: .* 0 bytes past .* buffer of 80 bytes .*\n`},
	{"use_after_free", aborted, `doorbell: use-after-free: kernel store: .* offset 8 of .* buffer of 100000 bytes .*\n`},
	{"overrun_after_reuse", aborted, `doorbell: out-of-bounds: kernel store: .* 0 bytes past .* of 80000 bytes .*\n`},
	{"crash_in_callback", -int(syscall.SIGSEGV), ``},
	{"bad_packet", aborted, `doorbell: invalid-packet: .*\n`},
	{"stale_wait", aborted, `doorbell: signal-misuse: .* not a live signal\n`},
	{"wild_store", aborted,
		`.* 0x1200, which is not a signal\ndoorbell: signal-misuse: the program stored to 0x1200, .*\n`},
	{"stale_queue", 0, `doorbell: invalid-argument: the program used 0x\w+, which is not a live queue\n`},
	{"protected_copy", aborted, `doorbell: out-of-bounds: a copy touched 0x\w+, ` + gone + `.*\n`},
	{"wrong_orders", 0, ``},
	{"main_exits", 0, `last thread\nat exit\n`},
	{"main_exits_first", 0, `last thread\nat exit\n`},
	{"exit_during_handler", 0, `handler\nat exit\n`},
	{"wild_paths", 0, ``},
}

func TestLibrary(t *testing.T) {
	testenv.Native(t)
	cc := testenv.Tool(t, "cc")
	amd, _ := filepath.Glob("/usr/lib/*/" + hsalib.Name)
	if _, err := os.Stat("/usr/include/hsa/hsa.h"); err != nil || len(amd) == 0 {
		testenv.Missing(t, "libhsa-runtime-dev is not installed")
	}
	must.OK(t, syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}))
	dir := t.TempDir()
	must.OK(t, hsalib.Build(t.Context(), dir))
	t.Run("exports", func(t *testing.T) {
		ours := exports(t, filepath.Join(dir, hsalib.Name))
		for name, version := range exports(t, amd[0]) {
			if ours[name] != version {
				t.Errorf("%s is at version %q, and AMD's at %q", name, ours[name], version)
			}
		}
	})

	// They are linked against AMD's library, as users' programs are.
	compile := func(name string) string {
		program := filepath.Join(dir, name)
		testenv.Run(t, "", cc, "testdata/"+name+".c", "-o", program, "-lhsa-runtime64", "-lm", "-ldl", "-pthread")
		return program
	}
	program, calls := compile("api"), compile("calls")
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	env := must.Get(hsalib.Environment(os.Environ(), dir, hsalib.System{Target: "gfx1030", GPUs: 2}))
	t.Run("misuse", func(t *testing.T) { makeCalls(t, calls, env, everyMisuse(t)) })
	t.Run("misuse_without_status", func(t *testing.T) {
		makeCalls(t, calls, env, misuseWithoutStatus(exports(t, filepath.Join(dir, hsalib.Name))))
	})
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) { s.run(t, program, env) })
	}
	t.Run("process", func(t *testing.T) { testProcess(t, compile("process"), env) })
}

func (s scenario) run(t *testing.T, program string, env []string) {
	t.Helper()
	cmd := exec.CommandContext(testenv.Within(t, time.Minute), program, s.name, kernels)
	cmd.Env, cmd.WaitDelay = env, time.Second
	out, err := cmd.CombinedOutput()
	status := cmd.ProcessState.ExitCode()
	if wait, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		status = -int(wait.Signal())
	}
	if status != s.status || !regexp.MustCompile(`^`+s.output+`$`).Match(out) {
		t.Errorf("got %v and\n%s\nwant status %d and\n%s", err, out, s.status, s.output)
	}
}

// exports returns the version of each HSA function of a library.
func exports(t *testing.T, path string) map[string]string {
	t.Helper()
	file := must.Get(elf.Open(path))
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	versions := map[string]string{}
	for _, s := range symbols {
		if s.Section != elf.SHN_UNDEF && strings.HasPrefix(s.Name, "hsa_") {
			versions[s.Name] = s.Version
		}
	}
	if versions["hsa_init"] != "ROCR_1" {
		t.Fatalf("%s has no hsa_init@ROCR_1: %v", path, err)
	}
	return versions
}
