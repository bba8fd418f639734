package report

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf16"

	"github.com/doorbell/doorbell/internal/test/must"
)

func at(kind Kind, kernel, place string) Report {
	return Report{Kind: kind, Message: "m", Sides: []Side{{Action: "load", Kernel: kernel, Place: place}}, Fix: "f"}
}

func TestRepeatsAreFoldedAndCounted(t *testing.T) {
	var out strings.Builder
	log := &Log{Kinds: Kinds{QueueRace, Leak}, Out: &out}
	log.Summarize()
	log.Report(Report{Kind: Leak, Message: "a queue"})
	for range 3 {
		log.Report(at(QueueRace, "k", "k.cu:1"))
		log.Report(at(SharedRace, "k", "k.cu:1"))
	}
	log.Note(Report{Kind: "load", Message: "no"})
	log.Summarize()
	log.Summarize()
	const want = `doorbell: leak: a queue
doorbell: queue-race: m
    load by kernel k at k.cu:1
    fix: f
doorbell: load: no
doorbell: 2 reports, and 2 repeats not shown
    3 x queue-race in k k.cu:1
    1 x leak
`
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}

func TestAFloodIsBoundedAndHidesNoOtherKind(t *testing.T) {
	var out strings.Builder
	log := &Log{Kinds: all, Out: &out}
	for i := range maxPerKind + 50 {
		log.Report(at(OutOfBounds, "k", fmt.Sprint(i)))
	}
	log.Report(at(SharedRace, "k", ""))
	log.Fault(at(OutOfBounds, "fatal", ""))
	log.Summarize()
	if n := len(log.Findings()); n != maxPerKind+1 {
		t.Errorf("it keeps %d findings", n)
	}
	for _, want := range []string{"doorbell: shared-race: ", "kernel fatal", "51 more past the limit"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("it does not print %q", want)
		}
	}
}

func TestLogsShareAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "reports")
	var writers sync.WaitGroup
	for range 4 {
		log := &Log{Kinds: all, Out: io.Discard, JSON: path}
		for i := range 25 {
			writers.Go(func() { log.Report(at(Leak, strings.Repeat("k", 9000), fmt.Sprint(i))) })
		}
	}
	writers.Wait()
	text, _ := os.ReadFile(path)
	lines := slices.Collect(strings.Lines(string(text)))
	for _, line := range lines {
		var got struct {
			Kind    string
			Process int
		}
		if err := json.Unmarshal([]byte(line), &got); err != nil || got.Kind != "leak" || got.Process != os.Getpid() {
			t.Fatalf("a line reads as %v: %v", got, err)
		}
	}
	if len(lines) != 100 {
		t.Errorf("there are %d lines, want 100", len(lines))
	}
}

func TestSuppressions(t *testing.T) {
	file := filepath.Join(t.TempDir(), "list")
	must.OK(t, os.WriteFile(file, []byte("# known\n\nleak\r\n  shared-race: scan\n"), 0o666))
	r := at(SharedRace, "void lib::scan<int, 3>(int*, int)", "src/scan.cu:12")
	for list, want := range map[string]bool{
		"shared-race": true, "scan": true, "lib::scan": true, "lib::*": true, "sc*n": true, "scan.cu": true,
		"scan.cu:12": true, "shared-race:lib::scan": true, "leak,scan<int, 3>(int*, int)": true, "@" + file: true,
		"other*int, 3>": false, "other<*, 3>": false, "sc*int, 3>,leak": true, "other*, 3>(int*, int)": false,
		"other, scan": true, "other, scan<int, 3>": true, "shared-race, 4>": true, JoinLists("other<*", "scan"): true,
		"": false, "leak": false, "leak:scan": false, "sca": false, "scan.cu:1": false, "other<int, 3>": false,
	} {
		if set, err := ParseSuppressions(list); err != nil || set.match(&r) != want {
			t.Errorf("%q: want %v (error: %v)", list, want, err)
		}
	}
	for _, list := range []string{"shard-race", "shard-race:scan", "@" + file + "x", "\xff"} {
		if _, err := ParseSuppressions(list); err == nil {
			t.Errorf("%q is accepted", list)
		}
	}
}

func TestSuppressionFilesAsEditorsSaveThem(t *testing.T) {
	const text = "scan<int, 3>\n# für später\nleak"
	inUTF16 := func(order binary.AppendByteOrder, text string) string {
		var b []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			b = order.AppendUint16(b, unit)
		}
		return string(b)
	}
	parse := func(content string) (Suppressions, error) {
		path := filepath.Join(t.TempDir(), "list")
		must.OK(t, os.WriteFile(path, []byte(content), 0o666))
		return ParseSuppressions("@" + path)
	}
	first, last := at(SharedRace, "scan<int, 3>", "scan.cu:12"), at(Leak, "", "main.go:1")
	for _, content := range []string{
		text, "\ufeff" + text, "# joined\n\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"),
		strings.ReplaceAll(text, "\n", "\r"), strings.ReplaceAll(text, "ü", "\xfc"),
		inUTF16(binary.LittleEndian, "\ufeff"+text), inUTF16(binary.BigEndian, "\ufeff"+text),
	} {
		if set, err := parse(content); err != nil || len(set) != 2 || !set.match(&first) || !set.match(&last) {
			t.Errorf("%q gives %v and %v", content, set, err)
		}
	}
	for content, want := range map[string]string{
		inUTF16(binary.LittleEndian, text): "list:1: .* UTF-8", "leak\r\nf\xfcr.cu": "list:2: .* UTF-8",
		"\ufeffshard-race": "list:1: .*shard-race",
	} {
		if _, err := parse(content); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%q gives %v, want %s", content, err, want)
		}
	}
}

func TestCommasInTheSuppressionFilesPath(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a,b", "a,b, c.txt", "open(1", "plain"} {
		must.OK(t, os.WriteFile(name, nil, 0o666))
	}
	for list, want := range map[string][]string{
		"@a,b":                       {"@a,b"},
		"leak, @a,b, c.txt ,f(x, y)": {"leak", "@a,b, c.txt", "f(x, y)"},
		"@plain,@a,b,leak":           {"@plain", "@a,b", "leak"},
		"@open(1,leak":               {"@open(1", "leak"},
		JoinLists("@no,such", "b"):   {"@no,such", "b"},
	} {
		if got := SplitList(list); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", list, got, want)
		}
	}
}

func TestParseKinds(t *testing.T) {
	for list, want := range map[string]Kinds{
		"0": nil, "none": nil, "1": all.without(Leak), "all": all, "+leak": all, "leak, deadlock": {Leak, Deadlock},
		"-deadlock": all.without(Leak).without(Deadlock),
	} {
		if got, err := ParseKinds(list, true); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %v and %v", list, got, err)
		}
	}
}
