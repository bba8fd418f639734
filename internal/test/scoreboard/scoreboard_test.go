//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/doorbell/doorbell/internal/test/must"
)

// fakeGTest has a test for each way of ending. It runs those in its filter, and logs that it has.
const fakeGTest = `#!/bin/sh
tests="pass skip fail crash hang after"
case $1 in --gtest_list_tests)
	echo "A banner"; echo "Suite.  # TypeParam = int"
	for t in $tests DISABLED_off; do echo "  $t  # GetParam() = 1"; done; exit;;
esac
for t in $tests; do
	case $2: in *Suite.$t:*) ;; *) continue;; esac
	echo $t >>"$0.ran"; echo "[ RUN      ] Suite.$t"
	case $t in
	pass | after) printf 'no newline[       OK ] Suite.%s (1 ms)\n' $t;;
	skip) echo "[  SKIPPED ] Suite.$t (0 ms)";;
	fail) echo "wrong sum"; echo "[  FAILED  ] Suite.$t, where GetParam() = 1 (0 ms)";;
	crash) kill -ABRT $$;;
	hang) sleep 1000;;
	esac
done
`

func fakeRun(t *testing.T, f framework, script string) *run {
	t.Helper()
	dir := t.TempDir()
	command := filepath.Join(dir, "doorbell")
	must.OK(t, os.WriteFile(command, []byte("#!/bin/sh\nuntil [ $1 = -- ]; do shift; done; shift; exec \"$@\"\n"), 0o755))
	must.OK(t, os.WriteFile(filepath.Join(dir, "program"), []byte(script), 0o755))
	return &run{
		options: &options{Count: 100, Jobs: 2, Limit: 2 * time.Second, Doorbell: command},
		suite:   suite{name: "fake", dir: dir, programs: []string{"program"}, framework: f},
		target:  "gfx1030", dir: filepath.Join(dir, "out"),
	}
}

func verdicts(s score) map[string]verdict {
	all := map[string]verdict{}
	for _, r := range s.results {
		all[r.Name] = r.Verdict
	}
	return all
}

func TestEachEndingOfAGoogleTest(t *testing.T) {
	r := fakeRun(t, gtest{}, fakeGTest)
	s := must.Get(r.score(t.Context()))
	want := map[string]verdict{
		"Suite.pass": passed, "Suite.skip": skipped, "Suite.fail": failed, "Suite.crash": failed,
		"Suite.hang": timedOut, "Suite.after": passed,
	}
	if diff := cmp.Diff(want, verdicts(s)); diff != "" {
		t.Error(diff)
	}
	if log := must.ReadFile(t, r.results[test{"program", "Suite.fail"}].Log); !bytes.Contains(log, []byte("wrong sum")) {
		t.Errorf("the log of a failure is %q", log)
	}
	err := judge([]score{s})
	for _, complaint := range []string{"Suite.fail failed", "Suite.crash failed", "1 of 5 tests ran out of time"} {
		if err == nil || !strings.Contains(err.Error(), complaint) {
			t.Errorf("got %v, want %q", err, complaint)
		}
	}

	ran := filepath.Join(r.suite.dir, "program.ran")
	must.OK(t, os.Remove(ran))
	r.Resume = true
	must.Get(r.score(t.Context()))
	got := slices.Sorted(strings.FieldsSeq(string(must.ReadFile(t, ran))))
	if !slices.Equal(got, []string{"crash", "fail", "hang"}) {
		t.Errorf("resuming ran %q", got)
	}
}

func TestAProgramThatEndsBadlyHasNotPassed(t *testing.T) {
	const list = "#!/bin/sh\ncase $1 in --gtest_list*) printf 'S.\\n  t\\n'; exit;; --list) echo S.t; exit;; esac\n"
	for name, c := range map[string]struct {
		framework
		script string
	}{
		"crash at exit":         {gtest{}, "echo '[ RUN      ] S.t'; echo '[       OK ] S.t'; kill -SEGV $$"},
		"nothing run":           {gtest{}, "true"},
		"nothing run by Thrust": {thrust, "echo 'Totals: 0 failures, 0 known failures, 0 errors, and 0 passes.'"},
	} {
		s := must.Get(fakeRun(t, c.framework, list+c.script).score(t.Context()))
		if got := verdicts(s)["S.t"]; got != failed {
			t.Errorf("%s: the test has %s", name, got)
		}
	}
}

func TestGroupsTakeTurnsInTheSample(t *testing.T) {
	names := []string{"b.0", "b.1", "c.0"}
	for i := range 100 {
		names = append(names, fmt.Sprint("a.", i))
	}
	draw := func(names []string, seed uint64) []string {
		return shuffle(names, seed, func(name string) (group, key string) { return name[:1], name })
	}
	order := draw(names, 1)
	if first := order[:5]; !slices.Contains(first, "b.0") || !slices.Contains(first, "b.1") ||
		!slices.Contains(first[:3], "c.0") {
		t.Errorf("the sample starts with %v", first)
	}
	slices.Reverse(names)
	if !slices.Equal(draw(names, 1), order) || slices.Equal(draw(names, 2), order) {
		t.Error("the sample must depend on the seed, and not on the order of the listing")
	}
}

func TestRecordsOfTheTierAreSampled(t *testing.T) {
	const padding = 8
	record := func(names ...string) []byte {
		b := make([]byte, padding+3*nameSize)
		for i, name := range names {
			copy(b[padding+i*nameSize:], name)
		}
		return b
	}
	header := slices.Concat([]byte("first\x00"), record(), []byte("last\x00"))
	quick := record("gemm", "small", "quick")
	file := slices.Concat(header, record("gemm", "large", "nightly"), record("gemm_bad_arg", "any", "quick"), quick)
	d := records{first: "first", last: "last", tier: "quick"}
	if got := must.Get(d.sample(file, 1, 10)); !bytes.Equal(got, slices.Concat(header, quick)) {
		t.Errorf("got %q", got)
	}
	if _, err := d.sample(file[:len(file)-1], 1, 10); err == nil {
		t.Error("a file that is cut short was taken")
	}
}
