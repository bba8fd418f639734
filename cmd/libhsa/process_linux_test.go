package main

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/cpu"
)

const (
	forkLine = `doorbell: init: process \d+ was forked after hsa_init, .*\n`
	gone     = `which the program has unmapped or protected`
	goneLine = `doorbell: out-of-bounds: kernel store: .* offset 8 of the pinned host memory .*` + gone + `.*\n`
)

// processScenarios are those of testdata/process.c.
var processScenarios = []scenario{
	{"any_signal", 0, ``},
	{"large_handler_on_stack", 0, ``},
	{"jumps_out", 0, ``},
	{"timeouts_under_signals", 0, ``},
	{"queued_signals", 0, ``},
	{"blocked_signals", 0, ``},
	{"terminated_in_wait", -int(syscall.SIGTERM), ``},
	{"other_threads_in_wait", 0, ``},
	{"closed_pipe", 0, ``},
	{"callback_mask", 0, ``},
	{"own_faults", -int(syscall.SIGSEGV), `repaired\npassed on\n`},
	{"copy_from_gone", 0, `(doorbell: out-of-bounds: a (copy|fill) touched .*` + gone + `.*\n){3}`},
	{"abort_handler", aborted, `doorbell: out-of-bounds: .*\naborting\n`},
	{"forked_children", 0, `(` + forkLine + `){6}`},
	{"main_exits_with_handler", 0, `at exit\n`},
	{"main_exits_terminated", -int(syscall.SIGTERM), ``},
	{"out_of_scratch", 0, `(doorbell: out-of-memory: .* scratch.*\n){2}`},
}

// goneScenarios depend on the engine.
var goneScenarios = []scenario{
	{"unmapped", aborted, goneLine},
	{"protected", aborted, goneLine},
	{"truncated", aborted, goneLine},
}

func testProcess(t *testing.T, program string, env []string) {
	// With the C library first, the program's calls of sigaction miss the library, as they do after a dlopen.
	behind := slices.Clone(env)
	for i, entry := range behind {
		behind[i] = strings.Replace(entry, "LD_PRELOAD=", "LD_PRELOAD=libc.so.6:", 1)
	}
	for name, env := range map[string][]string{"preloaded": env, "behind_libc": append(behind, "BEHIND_LIBC=1")} {
		for _, s := range processScenarios {
			t.Run(name+"/"+s.name, func(t *testing.T) { s.run(t, program, env) })
		}
		for _, engine := range []string{"interp", "avx2", "avx512"} {
			for _, s := range goneScenarios {
				t.Run(name+"/"+s.name+"/"+engine, func(t *testing.T) {
					g, err := cpu.New(cpu.Config{Engine: engine})
					if err != nil {
						t.Skip(err)
					}
					g.Close()
					s.run(t, program, append(slices.Clone(env), "DOORBELL_ENGINE="+engine))
				})
			}
		}
	}
}
