package conformance

import (
	"regexp"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

// Under `doorbell exec` the amdgpu target is there without a card, and takes the whole path that a card would: the
// back end, purego, and ROCr's C interface.
func TestThroughTheROCrInterface(t *testing.T) {
	log := testenv.UnderExec(t, "-test.run=/^amdgpu$")
	passed := len(regexp.MustCompile(`(?m)^ +--- PASS: \w+/amdgpu `).FindAllString(log, -1))
	if passed == 0 || strings.Contains(log, "has no amdgpu device") {
		t.Fatalf("the suite did not find the library:\n%s", log)
	}
	t.Logf("%d tests passed", passed)
}
