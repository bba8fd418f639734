package rocr

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/driver/rocr"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

const (
	debianROCr     = "/usr/lib/x86_64-linux-gnu/" + rocr.Library
	driverVariable = "DOORBELL_TEST_KERNEL_DRIVER"
)

// A process opens the library once, so each way of failing needs its own.
func TestMain(m *testing.M) {
	driver, child := os.LookupEnv(driverVariable)
	if !child {
		os.Exit(m.Run())
	}
	kernelDrivers = []string{driver}
	_, err := Open()
	maps, _ := os.ReadFile("/proc/self/maps")
	fmt.Printf("absent %v, loaded %v: %v", errors.Is(err, ErrAbsent), strings.Contains(string(maps), "libhsa-"), err)
}

// These run AMD's real library, as far as it goes without a card.
func TestAbsentIsToldFromBroken(t *testing.T) {
	testenv.Native(t)
	if _, err := Open(); !errors.Is(err, ErrAbsent) {
		t.Skip("this machine has an AMD GPU")
	}
	testenv.Installed(t, debianROCr)
	present, absent := t.TempDir(), filepath.Join(t.TempDir(), "kfd")
	for want, env := range map[string][]string{
		"absent true, loaded false: found no AMD GPU": {driverVariable + "=" + absent},
		"absent true, loaded true: found no AMD GPU":  {driverVariable + "=" + absent, "LD_PRELOAD=" + debianROCr},

		"absent false, loaded true: ROCr does not start: hsa_init: ": {driverVariable + "=" + present},
	} {
		cmd := testenv.Self(t)
		cmd.Env = append(append(os.Environ(), "GORACE=atexit_sleep_ms=0"), env...)
		if out, err := cmd.CombinedOutput(); err != nil || !strings.HasPrefix(string(out), want) {
			t.Errorf("with %q: got %q and error %v, want %q", env, out, err, want)
		}
	}
}
