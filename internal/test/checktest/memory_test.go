package checktest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/doorbelltest"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testrig"
)

//go:generate go run ../../../cmd/doorbell gen -g --bundle-only --target gfx1030 testdata/memory.cu

// memoryRig is a device with testdata/memory.cu loaded.
type memoryRig struct{ testrig.Rig }

func newMemoryRig(t *testing.T, device *doorbell.Device) *memoryRig {
	return &memoryRig{testrig.New(t, device, must.ReadFile(t, "testdata/memory.bundle"))}
}

func (p *memoryRig) alloc(n int) *doorbell.Buffer[int32] {
	return must.Get(doorbell.Alloc[int32](p.Device, n))
}

func (p *memoryRig) run(name string, groups int, args ...any) error {
	p.Launch(p.Queue, name, doorbell.Cover(groups, 1), args...)
	return p.Queue.Sync(p.Context())
}

func (p *memoryRig) poke(addr uint64, index int32) error {
	return p.run("poke", 1, struct{ Addr uint64 }{addr}, index)
}

// openRecorded returns a device, and a function that gives what it has written to standard error so far.
func openRecorded(t *testing.T, name string, opts ...doorbell.Option) (*doorbell.Device, func() string) {
	t.Helper()
	file := must.Get(os.Create(filepath.Join(t.TempDir(), "stderr")))
	t.Cleanup(func() { _ = file.Close() })
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	os.Stderr = file // A device keeps the stream that it was opened with.
	return testrig.Open(t, name, opts...), func() string { return string(must.ReadFile(t, file.Name())) }
}

// printed runs a program on a device of its own, and returns what that writes to standard error.
func printed(t *testing.T, program func(*memoryRig), opts ...doorbell.Option) string {
	t.Helper()
	device, recorded := openRecorded(t, "soft", opts...)
	p := newMemoryRig(t, device)
	program(p)
	must.OK(p, errors.Join(p.Queue.Close(), device.Close()))
	return recorded()
}

// stale uses a buffer after many others of its size have come and gone, and while more are live.
func stale(words, others int) func(*memoryRig, bool) error {
	return func(p *memoryRig, faulty bool) error {
		b := p.alloc(words)
		defer b.Close()
		addr := b.Addr()
		if faulty {
			must.OK(p, b.Close())
		}
		for range others {
			must.OK(p, p.alloc(words).Close())
		}
		for range 40 {
			defer p.alloc(words).Close()
		}
		return p.poke(addr, 3)
	}
}

const pokeSide = `\n    store of 4 bytes by kernel poke.* at \S*memory.cu:7 ` +
	`\(group 0,0,0, work-item 0,0,0, packet \d+ of queue \d+\)\n    fix: `

var memoryFaults = []struct {
	name, report string
	run          func(p *memoryRig, faulty bool) error
}{
	{"overrun", `out-of-bounds: .* 0 bytes past the end .* of 40 bytes .*` + pokeSide + `check the index`,
		func(p *memoryRig, faulty bool) error {
			b := p.alloc(10)
			defer b.Close()
			return p.poke(b.Addr(), map[bool]int32{false: 9, true: 10}[faulty])
		}},
	{"stale", `use-after-free: .* offset 12 of a freed .* of 40 bytes .*` + pokeSide + `free it only`, stale(10, 5000)},
	{"stale and large", `use-after-free: .* of 4194304 bytes .*` + pokeSide, stale(1<<20, 500)},
	{"unpinned", `use-after-free: .* no longer pinned.*` + pokeSide + `keep the memory pinned`,
		func(p *memoryRig, faulty bool) error {
			b := must.Get(doorbell.Pin(p.Device, make([]int32, 1000)))
			defer b.Close()
			addr := b.Addr()
			if faulty {
				must.OK(p, b.Close())
			}
			return p.poke(addr, 500)
		}},
	{"trap", `trap: kernel insist.*\n.*memory.cu:10 `, func(p *memoryRig, faulty bool) error {
		return p.run("insist", 1, map[bool]int32{true: 1}[faulty])
	}},
}

func TestMemoryFaults(t *testing.T) {
	for _, c := range memoryFaults {
		t.Run(c.name, func(t *testing.T) {
			if text := printed(t, func(p *memoryRig) { must.OK(p, c.run(p, false)) }, doorbell.WithCheck()); text != "" {
				t.Errorf("the corrected twin draws\n%s", text)
			}
			var err error
			text := printed(t, func(p *memoryRig) { err = c.run(p, true) }, doorbell.WithCheck())
			if !regexp.MustCompile(`^doorbell: ` + c.report + `(?s:.*)\ndoorbell: 1 report\n`).MatchString(text) {
				t.Errorf("got\n%s\nwant %s", text, c.report)
			}
			must.Fail(t, err, doorbell.ErrFault, "memory.cu:")
			t.Log(text)
		})
	}
}

func TestAnErrorNamesAUseAfterFreeWithoutChecks(t *testing.T) {
	text := printed(t, func(p *memoryRig) {
		b := p.alloc(10)
		addr := b.Addr()
		must.OK(p, b.Close())
		must.Fail(t, p.poke(addr, 0), doorbell.ErrFault, "use-after-free")
	}, doorbell.WithCheck("none"))
	if text != "" {
		t.Errorf("it also prints\n%s", text)
	}
}

func TestLeaksAtClose(t *testing.T) {
	leak := func(p *memoryRig) {
		for range 2 {
			p.alloc(10)
		}
	}
	text := printed(t, leak, doorbell.WithCheck())
	if !regexp.MustCompile(`^doorbell: leak: buffer \[10\]int32 from memory_test.go:\d+ \(2 times\)\n`).MatchString(text) {
		t.Errorf("got\n%s", text)
	}
	known := filepath.Join(t.TempDir(), "known, old.txt")
	must.OK(t, os.WriteFile(known, []byte("\ufeffleak\r\n"), 0o666))
	for _, opt := range []doorbell.Option{
		doorbell.WithCheck("-leak"), doorbell.WithSuppress("leak:memory_test.go"), doorbell.WithSuppress("scan<*", "@"+known),
	} {
		if text := printed(t, leak, doorbell.WithCheck(), opt); text != "" {
			t.Errorf("got\n%s", text)
		}
	}
}

func contend(p *memoryRig) {
	word := p.alloc(1)
	defer word.Close()
	for range 3 {
		must.OK(p, p.run("contend", 2, word))
	}
}

func TestTheEnvironmentSteersReports(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("DOORBELL_CHECK", "1")
	t.Setenv("DOORBELL_REPORT", filepath.Join(dir, "%p.jsonl"))
	text := printed(t, contend)
	if strings.Count(text, "doorbell: global-race: ") != 1 || !strings.Contains(text, " x global-race in contend") {
		t.Errorf("got\n%s", text)
	}
	t.Setenv("DOORBELL_SUPPRESS", "memory.cu:14")
	if text := printed(t, contend); text != "" {
		t.Errorf("suppressed, it prints\n%s", text)
	}
	line, _ := os.ReadFile(filepath.Join(dir, fmt.Sprint(os.Getpid(), ".jsonl")))
	var got struct{ Kind string }
	if err := json.Unmarshal(line, &got); err != nil || got.Kind != "global-race" {
		t.Errorf("the file has %s: %v", line, err)
	}
}

func TestBadSettings(t *testing.T) {
	for _, variable := range []string{"CHECK", "SUPPRESS", "REPORT", "LONG_WAIT", "CHAOS"} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv("DOORBELL_"+variable, "@no/such")
			_, err := doorbell.Open("soft")
			must.Fail(t, err, doorbell.ErrInvalidArgument, "DOORBELL_"+variable)
		})
	}
}

func TestATestCanExpectAReport(t *testing.T) {
	t.Setenv("DOORBELL_DEVICE", "")
	p := newMemoryRig(t, doorbelltest.OpenForReport(t, "global-race"))
	defer p.Queue.Close()
	contend(p)
}
