package semantics

import (
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestARunListsItsApproximateInstructions(t *testing.T) {
	t.Parallel()
	on, lanes := targets[0], targets[0].waveSizes[0]
	var trials []trial
	for _, text := range []string{
		"v_add_f32 e, a, b",
		"v_rcp_f32 e, a; s_mov_b32 EXEC, 0; v_sin_f32 e, a; s_cbranch_execz 1; v_cos_f32 e, a",
		"v_rcp_f32 e, a; v_dot2_f32_f16 e, a, b, c",
	} {
		c := exact(text, unchanged)
		trials = append(trials, trial{directed: &c, assembly: text, lanes: lanes, wanted: c.results(lanes)})
	}
	object := assembleTrials(t, on, trials, false)
	const want = "doorbell: approximate: v_rcp_f32 is within 1 ulp of the true result, and the card approximates too; " +
		"first in kernel k1\n" +
		"doorbell: approximate: v_dot2_f32_f16 is rounded after each product, and how the card rounds it is not known; " +
		"first in kernel k2\n"
	for _, engine := range engines() {
		var list strings.Builder
		m := newMachine(t, cpu.Config{Verify: true, Target: on.id, Engine: engine, ListApproximate: &list}, object)
		memory := m.allocate(recordBytes)
		for i := range trials {
			must.OK(t, trials[i].run(m, memory))
		}
		if list.String() != want {
			t.Errorf("%s lists\n%swant\n%s", engine, &list, want)
		}
	}
}
