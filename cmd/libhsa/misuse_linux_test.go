package main

import (
	"cmp"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/hsa/capi"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

// call is a line for testdata/calls.c, and what it is to print.
type call struct{ line, want string }

// badValues are wrong values for an argument, each with the status that it gets.
type badValues map[string]string

const (
	succeeds    = "0"
	badArgument = "INVALID_ARGUMENT"
	garbage     = "0xdeadbeefdeadbe00"
)

func all(status string, values ...string) badValues {
	s := badValues{}
	for _, value := range values {
		s[value] = status
	}
	return s
}

func (s badValues) and(more badValues) badValues {
	maps.Copy(s, more)
	return s
}

// handles has the status for a bad handle of each kind, and whether a program can destroy the object.
var handles = map[string]struct {
	status       string
	destructible bool
}{
	"cpu": {"INVALID_AGENT", false}, "gpu": {"INVALID_AGENT", false}, "cache": {"INVALID_CACHE", false},
	"isa": {"INVALID_ISA", false}, "wavefront": {"INVALID_WAVEFRONT", false},
	"region": {"INVALID_REGION", false}, "pool": {"INVALID_MEMORY_POOL", false},
	"signal": {"INVALID_SIGNAL", true}, "group": {"INVALID_SIGNAL_GROUP", true}, "queue": {"INVALID_QUEUE", true},
	"reader": {"INVALID_CODE_OBJECT_READER", true}, "code": {"INVALID_CODE_OBJECT", true},
	"code_symbol": {"INVALID_CODE_SYMBOL", true}, "loaded_code": {"INVALID_CODE_OBJECT", true},
	"executable": {"INVALID_EXECUTABLE", true}, "linked": {"INVALID_EXECUTABLE", true},
	"physical": {"INVALID_ALLOCATION", true},
	"symbol":   {"INVALID_EXECUTABLE_SYMBOL", true},
	"image":    {badArgument, true}, "sampler": {badArgument, true},
}

var (
	unmapped   = []string{"0", "8", "unmapped", garbage}
	unreadable = append([]string{"forbidden"}, unmapped...)
)

// kinds are those of the arguments that are not handles.
var kinds = map[string]badValues{
	"out":      all(badArgument, unreadable...).and(all(badArgument, "readonly")),
	"in":       all(badArgument, unreadable...),
	"mapped":   all(badArgument, unmapped...),
	"null":     all(badArgument, "0"),
	"callback": all(badArgument, unmapped...),
	"any":      all(succeeds, unreadable...),
	"enum":     all(badArgument, "0x7777", "0xffffffff"),
	"enums":    all(badArgument, unreadable...).and(all(badArgument, "&0x7777")),
	"count":    all(badArgument, "0xffffffe0"),
	"size":     all(badArgument, "0x10000000000", "0xffffffffffffffff"),
	"amount":   all("INVALID_ALLOCATION", "0xffffffffffffffff").and(all(badArgument, "0")),
	"file":     all("INVALID_FILE", "0xffffffff", "0", "777"),
	"memory":   all("INVALID_ALLOCATION", "unmapped", "out", garbage, "stale:memory").and(all(badArgument, "0")),
	"freed":    all("INVALID_ALLOCATION", "8", "out", garbage, "stale:memory", "old:memory").and(all(succeeds, "0")),
	"inside":   all(badArgument, unreadable...).and(all(badArgument, "stale:memory", "stale:kernel")),
	"whole":    all(badArgument, "0", "4097", "0x10000000000", "0xffffffffffffffff"),
	"pages":    all(badArgument, "0", "4097").and(all("OUT_OF_RESOURCES", "0xfffffffffffff000")),
	"reserved": all("INVALID_ALLOCATION", "unmapped", "memory", garbage, "old:mapping").and(all(badArgument, "0")),
	"place":    all(badArgument, unreadable...).and(all(badArgument, "memory", "old:mapping")),
	"source":   all(badArgument, "0", garbage, "cache", "stale:physical", "old:physical"),
	"exported": all(badArgument, "0xffffffff", "0", "777", "file", "new_file"),
	"closed":   all("RESOURCE_FREE", "0xffffffff", "0", "777", "file"),
	"ticket":   all(badArgument, unreadable...).and(all(badArgument, "out", "bytes", "forged", "old:shared_buffer")),
	"scope":    all("INVALID_SYMBOL_NAME", "0", garbage, "cpu"),
	"plane": all(badArgument, unreadable...).and(all(badArgument, "no_geometry", "no_type")).
		and(all("IMAGE_FORMAT_UNSUPPORTED", "rgb_floats")).
		and(all("IMAGE_SIZE_UNSUPPORTED", "no_width", "too_high", "too_deep")),
	"texels":   all(badArgument, "0", "8", "0x10010", garbage),
	"pitch":    all("IMAGE_PITCH_UNSUPPORTED", "16", "260", "0x10000000000", "0xffffffffffffff00"),
	"foreign":  all(badArgument, unreadable...).and(all("IMAGE_FORMAT_UNSUPPORTED", "tiled", "&1")),
	"corner":   all(badArgument, unreadable...).and(all(badArgument, "outside", "wrapping")),
	"unfrozen": badHandles("executable").and(all("FROZEN_EXECUTABLE", "frozen")),
}

func badHandles(kind string) badValues {
	h, other := handles[kind], "cache"
	if kind == other {
		other = "isa"
	}
	s := all(h.status, "0", "0x1200", "unmapped", garbage, other, "old:"+kind)
	if h.destructible {
		s["stale:"+kind] = h.status
	}
	return s
}

func badValuesOf(kind string) badValues {
	if plain, ok := strings.CutSuffix(kind, "!"); ok {
		return badHandles(plain).and(all(badArgument, "0"))
	}
	if plain, ok := strings.CutSuffix(kind, "?"); ok {
		s := maps.Clone(kinds[plain])
		delete(s, "0")
		return s
	}
	if item, ok := strings.CutPrefix(kind, "&"); ok {
		s := maps.Clone(kinds["in"])
		for value, status := range badHandles(item) {
			s["&"+value] = status
		}
		return s
	}
	if _, ok := handles[kind]; ok {
		return badHandles(kind)
	}
	return kinds[kind]
}

// failure returns how a function tells of a status. Those that return an index have one way only.
func failure(function, status string) string {
	if strings.HasPrefix(function, "hsa_amd_signal_wait_") {
		return "-1"
	}
	return status
}

// callsOf returns the right call that a line of testdata/calls.txt describes, and then the wrong ones.
func callsOf(line string) []call {
	line, want, _ := strings.Cut(line, " = ")
	fields := strings.Fields(line)
	right := make([]string, len(fields))
	for i, field := range fields {
		word, kind, _ := strings.Cut(field, "/")
		right[i], fields[i] = strings.TrimRight(word, "!?"), cmp.Or(kind, word)
	}
	calls := []call{{strings.Join(right, " "), cmp.Or(want, succeeds)}}
	for i, kind := range fields {
		wrong := badValuesOf(kind)
		for _, value := range slices.Sorted(maps.Keys(wrong)) {
			words := slices.Replace(slices.Clone(right), i, i+1, value)
			calls = append(calls, call{strings.Join(words, " "), failure(right[0], wrong[value])})
		}
	}
	return calls
}

// everyMisuse returns calls of all the functions that have a status: too early, misused, and too late.
func everyMisuse(t *testing.T) []call {
	t.Helper()
	table := must.ReadFile(t, "testdata/calls.txt")
	var misused, untimely []call
	for _, e := range capi.Entries() {
		lines := regexp.MustCompile(`(?m)^`+e.Name+` .*`).FindAllString(string(table), -1)
		for _, line := range lines {
			misused = append(misused, callsOf(line)...)
		}
		switch {
		case e.Name == "hsa_init" || e.Name == "hsa_status_string":
			continue
		case e.Args > 0 && lines == nil:
			t.Errorf("testdata/calls.txt lacks %s", e.Name)
		case e.Unsupported:
			misused = append(misused, call{e.Name, "NOT_SUPPORTED"})
		}
		untimely = append(untimely, call{e.Name, failure(e.Name, "NOT_INITIALIZED")})
	}
	return slices.Concat(untimely, []call{{"hsa_init", succeeds}}, misused, []call{{"hsa_shut_down", succeeds}}, untimely)
}

// misuseWithoutStatus returns calls of the functions that the front serves, which the specification leaves undefined.
// A store to no signal, or a wait for it, would end the program with a report: see scenarios.
func misuseWithoutStatus(functions map[string]string) []call {
	calls := []call{{"hsa_init", succeeds}}
	var untimely []call
	entries := capi.Entries()
	for _, name := range slices.Sorted(maps.Keys(functions)) {
		values := []string{"0", "8", "unmapped", "forbidden", garbage, "gpu"}
		switch {
		case slices.ContainsFunc(entries, func(e capi.Entry) bool { return e.Name == name }):
			continue
		case strings.HasPrefix(name, "hsa_queue_"):
			values = append(values, "stale:queue", "old:queue", "old:soft_queue")
		case strings.HasPrefix(name, "hsa_signal_load_"):
			values = append(values, "stale:signal", "old:signal")
		default:
			values = []string{"old:signal"}
		}
		for _, value := range values {
			calls = append(calls, call{name + " " + value, ""})
		}
		untimely = append(untimely, call{name, ""})
	}
	return slices.Concat(untimely, calls, []call{{"hsa_shut_down", succeeds}}, untimely)
}

// makeCalls goes on in a new process after a call that ends one. A call that wants "" may return anything.
func makeCalls(t *testing.T, program string, env []string, calls []call) {
	t.Helper()
	t.Logf("%d calls", len(calls))
	ctx := testenv.Within(t, 2*time.Minute)
	var input, stderr strings.Builder
	for _, c := range calls {
		input.WriteString(c.line + "\n")
	}
	cmd := exec.CommandContext(ctx, program, kernels)
	cmd.Env, cmd.Stdin, cmd.Stderr = env, strings.NewReader(input.String()), &stderr
	out, err := cmd.Output()
	results := strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
	for i, got := range results {
		if c := calls[i]; got != c.want && c.want != "" {
			t.Errorf("%s: got %s, want %s", c.line, got, c.want)
		}
	}
	if defects := regexp.MustCompile(`.*internal-error.*`).FindAllString(stderr.String(), -1); defects != nil {
		t.Error(strings.Join(defects, "\n"))
	}
	if done := len(results); done < len(calls) {
		t.Errorf("%s ended the program: %v\n%s", calls[done].line, err, stderr.String()[max(0, stderr.Len()-300):])
		if done > 0 && ctx.Err() == nil {
			makeCalls(t, program, env, append([]call{{"hsa_init", succeeds}}, calls[done+1:]...))
		}
	} else if err != nil {
		t.Error(err)
	}
}
