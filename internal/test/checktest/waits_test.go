package checktest

import (
	"regexp"
	"strings"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/emu/cpu"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

//go:generate go run ../../../cmd/doorbell gen -g --bundle-only --target gfx1030 testdata/waits.cu

const allLoads = `s_wait(cnt vmcnt\(0\)|_loadcnt 0)`

// missingWaits has what the one report on each faulty kernel of testdata/waits.cu must match.
var missingWaits = map[string]string{
	"noWait":            `global_load.* at waits.cu:27 .*\n.*global_atomic_swap.* at waits.cu:29 .*\n.*` + allLoads,
	"countTooHigh":      `s_wait(cnt vmcnt\(1\)|_loadcnt 1)`,
	"scalarsOutOfOrder": `missing-wait: s\d+ is used (?s:.*)s_wait(cnt lgkmcnt\(0\)|_kmcnt 0).*any order`,
	"wrongCounter":      `load .ds_bpermute_b32(?s:.*)s_wait(cnt lgkmcnt\(0\)|_dscnt 0)`,
	"roundTheLoop":      `use .v_mov_b32(?s:.*)` + allLoads,
	"oneWorkItem":       `use .* by kernel oneWorkItemFaulty .*\(group 1,0,0, work-item 70,0,0, packet \d+ of queue \d+\)`,
	"flatFromShared":    `work-item 5,0,0(?s:.*)` + allLoads + `( lgkmcnt\(0\)|; s_wait_dscnt 0)`,
	"inFunction":        `at waits.cu:76 .*\n.* at waits.cu:78 `,
}

// waitReports runs a kernel with that check alone, sees that its result is right, and returns what was printed.
func waitReports(t *testing.T, device, engine string, bundle []byte, name string) string {
	t.Helper()
	const items = 256
	d, recorded := openRecorded(t, device, doorbell.WithEngine(engine), doorbell.WithCheck("missing-wait"))
	defer d.Close()
	r := testrig.New(t, d, bundle)
	memory := must.Get(doorbell.AllocHost[int32](d, 2*items))
	for i := range items {
		memory.Host()[i], memory.Host()[items+i] = int32(i), -1
	}
	data, out := memory.Slice(0, items), memory.Slice(items, 2*items)
	r.RunKernel(name, doorbell.Cover(items, 128), data, out, int32(1), int32(1))
	for i, got := range out.Host() {
		if got != int32(i) {
			t.Fatalf("%s: element %d is %d", name, i, got)
		}
	}
	return recorded()
}

func checkWaits(t *testing.T, device, engine string, bundle []byte) {
	t.Helper()
	correct := []string{"sameCondition", "otherLanes"}
	for name, want := range missingWaits {
		correct = append(correct, name+"Fixed")
		got := waitReports(t, device, engine, bundle, name+"Faulty")
		if strings.Count(got, "doorbell: missing-wait: ") != 1 || !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%s: want one report that matches %q, got\n%s", name, want, got)
		}
	}
	for _, name := range correct {
		if got := waitReports(t, device, engine, bundle, name); got != "" {
			t.Errorf("%s is correct, but:\n%s", name, got)
		}
	}
}

func TestMissingWaits(t *testing.T) {
	bundle := must.ReadFile(t, "testdata/waits.bundle")
	for _, engine := range cpu.Engines() {
		t.Run(engine, func(t *testing.T) { checkWaits(t, "soft:gfx1030", engine, bundle) })
	}
}

func TestMissingWaitsOnEveryTarget(t *testing.T) {
	for _, name := range target.Representatives() {
		opts := testrig.Options(t, name)
		opts.Lines = true
		bundle := must.Get(kernelc.Compile(t.Context(), "testdata/waits.cu", opts))
		for _, engine := range cpu.Engines() {
			t.Run(name+","+engine, func(t *testing.T) { checkWaits(t, "soft:"+name, engine, bundle) })
		}
	}
}
