//go:build linux && amd64

package rocmtest

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

// protocolJob runs a case of testdata/protocol.c. The variant is "faulty" or "correct".
func protocolJob(t *testing.T, name, variant string, env ...string) job {
	t.Helper()
	if *execFlags != "" {
		t.Skip("these programs choose their own checks")
	}
	testenv.Installed(t, "/usr/include/hsa/hsa.h")
	testenv.Installed(t, llvm22+"/bin/ld.lld")
	kernels := compile(t, testenv.Tool(t, "clang-22"), "testdata/protocol_kernels.c",
		"-O2", "-gline-tables-only", "--target=amdgcn-amd-amdhsa", "-mcpu="+*target, "-nogpulib", "-nostdlibinc")
	program := compile(t, testenv.Tool(t, "gcc"), "testdata/protocol.c", "-O2", "-pthread", "-lhsa-runtime64")
	return job{program: program, args: []string{kernels, name, variant}, env: env}
}

func TestProtocolMistakes(t *testing.T) {
	t.Parallel()
	const goesOn, ended = 66, -1 // the second is by SIGABRT
	const cleared = `invalid-packet: a slot stopped being INVALID .* it was cleared`
	const needed = `signal-misuse: signal 0x\w+ was destroyed while it was still needed\n +`
	const cycle = `deadlock: work waits in a cycle.*\n` +
		`.* by a barrier-AND \(packet 0 of queue 1\)\n.* by kernel increment \(packet 1 of queue 2\)\n` +
		`.* by a barrier-AND \(packet 0 of queue 2\)\n.* by kernel increment \(packet 1 of queue 1\)\n.* by host thread`
	for name, want := range map[string]struct {
		status int
		report string
	}{
		"bad_type":              {ended, `invalid-packet: .* type 9`},
		"bad_kernel_object":     {ended, `invalid-packet: .* kernel object`},
		"reserved_bits":         {goesOn, `invalid-packet: .* reserved bits set\n.* kernel increment \(packet 0 of queue 1`},
		"fence_scope":           {goesOn, `invalid-packet: .* scope 3`},
		"reserved_field":        {goesOn, `invalid-packet: reserved1 of a barrier-AND is 0x100`},
		"unused_dimension":      {goesOn, `invalid-packet: .* 1-dimensional, yet grid_size_y is 4`},
		"empty_grid":            {goesOn, `invalid-packet: grid_size_x is 0`},
		"large_group":           {goesOn, `invalid-packet: .* 128 work-items, .* at most 64`},
		"small_group_segment":   {goesOn, `invalid-packet: group_segment_size is 0, and the kernel needs \d+`},
		"small_private_segment": {ended, `invalid-packet: private_segment_size is 0`},
		"misaligned_arguments":  {goesOn, `invalid-packet: kernarg_address 0x\w+8 is not aligned to 16`},
		"unmapped_arguments":    {ended, `invalid-packet: the 24 bytes of arguments .* not in memory`},
		"cleared_slot":          {goesOn, cleared},
		"header_first":          {goesOn, `invalid-packet: a slot .* said kernel dispatch before workgroup_size`},
		"cleared_around_call":   {goesOn, cleared + `.*\n.*packet 100 of queue 1`},
		"cleared_around_sleep":  {goesOn, cleared},
		"arguments_late":        {goesOn, `invalid-packet: .* header was stored, argument 3.* from 0x0 to 0x5`},
		"batch":                 {goesOn, `invalid-packet: a slot .*\n.*packet 0 of queue 1`},
		"side_effects":          {goesOn, cleared},

		"packet_changed":              {goesOn, `packet-rewritten: .* had rung: grid_size\n.*packet 1 of queue 1`},
		"completion_set_late":         {goesOn, `packet-rewritten: .* had rung: completion_signal`},
		"arguments_reused":            {goesOn, `packet-rewritten: .* argument 1.* changed`},
		"arguments_changed_in_flight": {goesOn, `packet-rewritten: .* while it ran, argument 1.* to 0x0\n.* kernel spin`},
		"overrun":                     {goesOn, `packet-rewritten: .* overrun: packet 65 was written over packet 1,`},

		"destroyed_completion":    {goesOn, needed + `use as the completion signal by kernel increment`},
		"destroyed_while_running": {goesOn, needed + `use as the completion signal by kernel spin`},
		"destroyed_dependency":    {goesOn, needed + `.*\n +use as a dependency by a barrier-AND \(packet 0 of queue 2`},
		"destroyed_under_copy":    {goesOn, needed + `use as the completion signal by a copy of 8 bytes`},
		"destroyed_under_waiter":  {goesOn, needed + `wait by host thread`},
		"destroyed_twice":         {goesOn, `signal-misuse: .* was destroyed again`},
		"used_after_destroy":      {goesOn, `signal-misuse: .* was changed after it had been destroyed`},

		"value_polled":  {goesOn, `queue-race: `},
		"handle_polled": {goesOn, `queue-race: `},

		"cycle":               {ended, cycle},
		"cycle_behind_join":   {ended, cycle},
		"never_signalled":     {ended, `deadlock: every host thread waits.*\n.*\(now 1\) is 0 by host thread`},
		"never_rung":          {ended, `deadlock: .*\n.*\n.* doorbell, which has not been rung, by kernel increment`},
		"handler_waits":       {ended, `deadlock: .*\n.* by host thread \d+\n.* by host thread \d+\n.*\(packet 1 of queue 1`},
		"cycle_with_timeouts": {0, `long-wait: work waits in a cycle`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			o := protocolJob(t, name, "faulty", "DOORBELL_CHECK=1").run(t)
			if o.state.ExitCode() != want.status || want.status != ended && o.stdout != "PASS\n" ||
				want.status == ended && !aborted(o) ||
				!regexp.MustCompile(`^`+reportPrefix+want.report).MatchString(o.stderr) {
				t.Errorf("want status %d and a first report like\n%s\ngot %v", want.status, want.report, o)
			}
			t.Log(o.stderr)
			protocolJob(t, name, "correct", "DOORBELL_CHECK=1").pass(t)
		})
	}
}

func TestManyProducersDrawNoReport(t *testing.T) {
	t.Parallel()
	for _, seed := range []string{"", "1", "2"} {
		protocolJob(t, "many_producers", "correct", "DOORBELL_CHECK=1", "DOORBELL_CHAOS="+seed).pass(t)
	}
}

func TestLongWaitIsDescribed(t *testing.T) {
	t.Parallel()
	want := regexp.MustCompile(`^doorbell: long-wait: .*\n.* so far by kernel spin \(packet 0 of queue 1\)\n` +
		` +polling of offset 8 of the host buffer .* stays 1, by kernel spin at \S*protocol_kernels.c:14 .*\n` +
		` +wait until signal \w+ \(now 1\) is 0 by a barrier-AND \(packet 0 of queue 2\)\n$`)
	for name, j := range map[string]job{
		"on request":   protocolJob(t, "long_wait", "faulty", "DOORBELL_CHECK=1"),
		"after a time": protocolJob(t, "long_wait", "correct", "DOORBELL_LONG_WAIT=200ms"),
	} {
		o := j.run(t)
		if !o.state.Success() || !want.MatchString(o.stderr) {
			t.Errorf("%s: %v", name, o)
		}
		t.Log(o.stderr)
	}
}

// failsUnderMostSeeds runs the faulty and the correct variant of a program that checks its own result.
func failsUnderMostSeeds(t *testing.T, seeds int, variant func(name, chaos string) job) {
	t.Helper()
	wrong := 0
	for seed := range seeds {
		chaos := fmt.Sprint("DOORBELL_CHAOS=", seed)
		if o := variant("faulty", chaos).run(t); o.state.ExitCode() == 1 && !strings.Contains(o.stderr, reportPrefix) {
			wrong++
		}
		variant("correct", chaos).pass(t)
	}
	if t.Logf("%d of %d seeds gave a wrong result", wrong, seeds); wrong <= seeds/2 {
		t.Fail()
	}
}

func TestChaosUpsetsRawHSA(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"short_then_long", "long_then_short", "barrier_bit", "copy_then_kernel", "input_after_header",
	} {
		t.Run(name, func(t *testing.T) {
			failsUnderMostSeeds(t, 10, func(variant, chaos string) job { return protocolJob(t, name, variant, chaos) })
		})
	}
}

func TestChaosUpsetsHIP(t *testing.T) {
	if *execFlags != "" {
		t.Skip("this program chooses its own checks")
	}
	onEachRuntime(t, func(t *testing.T, runtime hipRuntime) {
		program, runs := hipProgram{name: "chaos"}.build(t, runtime), 0
		failsUnderMostSeeds(t, 8, func(variant, chaos string) job {
			rounds := [...][]string{{"0", "200000"}, {"200000", "0"}}[runs/2%2]
			runs++
			return job{program: program, args: append([]string{variant}, rounds...), env: []string{chaos}}
		})
	})
}
