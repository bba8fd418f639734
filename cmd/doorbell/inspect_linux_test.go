package main

import (
	"encoding/json"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/image/inspect"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

func TestVerifyROCmLibraries(t *testing.T) {
	testenv.Native(t)
	// The least that Debian's builds hold, by llvm-objdump's count.
	for _, c := range []struct {
		name, target string
		instructions int
	}{
		{"librocrand.so.1", "gfx1030", 44_000},
		{"librocrand.so.1", "gfx90a:xnack-", 44_000},
		{"librocsparse.so.0", "gfx1030", 6_700_000},
		{"librocsparse.so.0", "gfx90a:xnack-", 6_000_000},
	} {
		t.Run(c.name+"/"+c.target, func(t *testing.T) {
			path := testenv.Installed(t, "/usr/lib/x86_64-linux-gnu/"+c.name)
			var stderr strings.Builder
			cmd := exec.CommandContext(t.Context(), "doorbell", "inspect", "--verify", "--json", "--target", c.target, path)
			cmd.Stderr = &stderr
			out, err := cmd.Output()
			if err != nil {
				t.Fatalf("%v: %s\n%.2000s", err, &stderr, out)
			}
			var v inspect.Verification
			if err := json.Unmarshal(out, &v); err != nil || len(v.Targets) != 1 || v.Targets[0].Instructions < c.instructions {
				t.Errorf("error %v; want at least %d instructions in %s", err, c.instructions, out)
			}
			// Processor time, unlike the clock, does not depend on what else the machine is doing.
			state := cmd.ProcessState
			spent, resident := state.UserTime()+state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss<<10
			t.Logf("%v and %d MiB", spent, resident>>20)
			if spent > time.Minute || resident > 2<<30 {
				t.Error("want under a minute and 2 GiB")
			}
		})
	}
}
