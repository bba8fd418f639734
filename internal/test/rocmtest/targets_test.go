//go:build linux && amd64

package rocmtest

import (
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

// These tests name their own targets, so once is enough.
func skipUnlessDefaultTarget(t *testing.T) {
	t.Helper()
	if *target != defaultTarget {
		t.Skip("it runs with " + defaultTarget)
	}
	t.Parallel()
}

func TestHIPPicksItsCodeFromAFatBinary(t *testing.T) {
	skipUnlessDefaultTarget(t)
	object := compile(t, testenv.Tool(t, "clang++-22"), "testdata/which.hip", append(clang22Flags(t, 64),
		"-c", "-O2", "-U__gfx1030__", "--offload-arch=gfx90a:xnack-,gfx90a:xnack+,gfx942:sramecc+,gfx1030,gfx1100")...)
	program := compile(t, testenv.Tool(t, "g++"), object, hip6(t)...)
	for _, c := range []struct{ target, xnack, want string }{
		{"gfx90a", "", "gfx90a:xnack- on gfx90a:sramecc+:xnack-, with waves of 64"},
		{"gfx90a", "1", "gfx90a:xnack+ on gfx90a:sramecc+:xnack+, with waves of 64"},
		{"gfx90a:sramecc-:xnack+", "0", "gfx90a:xnack+ on gfx90a:sramecc-:xnack+, with waves of 64"},
		{"gfx942:xnack-", "1", "gfx942:sramecc+ on gfx942:sramecc+:xnack-, with waves of 64"},
		{"gfx942:sramecc-", "", ""},
		{"gfx1030", "", "gfx1030 on gfx1030, with waves of 32"},
		{"gfx1100", "1", "gfx1100 on gfx1100, with waves of 32"},
	} {
		o := job{program: program, target: c.target, env: []string{"HSA_XNACK=" + c.xnack}}.run(t)
		if strings.TrimSpace(o.stdout) != c.want || o.state.Success() != (c.want != "") {
			t.Errorf("%+v: %v", c, o)
		}
	}
}

func TestLiboffloadTakesGenericCode(t *testing.T) {
	skipUnlessDefaultTarget(t)
	for _, c := range []struct {
		code, target string
		runs         bool
	}{
		{"gfx10-3-generic", "gfx1030", true},
		{"gfx11-generic", "gfx1100", true},
		{"gfx11-generic", "gfx1151", true},
		{"gfx11-generic", "gfx1030", false},
		{"gfx12-generic", "gfx1200", true},
		{"gfx9-4-generic", "gfx942", true},
		{"gfx9-4-generic", "gfx950", true},
		{"gfx9-4-generic:xnack+", "gfx942:xnack+", true},
		{"gfx9-4-generic:xnack+", "gfx942", false},
		{"gfx9-generic", "gfx90a", false},
	} {
		j := offloadJob(t, c.code)
		j.target, j.args = c.target, []string{"globals"}
		if o := j.run(t); o.state.Success() != c.runs || !c.runs && !strings.Contains(o.stderr, "olCreateProgram") {
			t.Errorf("%+v: %v", c, o)
		}
	}
}
