// Package tracetest reads a timeline by the rules of Perfetto's importer, and fails a test for whatever that would
// drop, move or warn of. It shares no code with the writer.
package tracetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// Slice is a slice or an instant event.
type Slice struct {
	Process, Track, Category, Name string
	Start, End                     time.Duration
	Unfinished                     bool
	Args                           map[string]any

	Error string   // the message of an instant event inside it
	After []*Slice // where the arrows come from that end at it, or at an event inside it
}

func (s *Slice) String() string {
	return fmt.Sprintf("%s: %s: %s %v, from %v to %v", s.Process, s.Track, s.Name, s.Args, s.Start, s.End)
}

// Timeline is the slices that lie in no other, by their start.
type Timeline []*Slice

// Where returns those that pass a test.
func (t Timeline) Where(keep func(*Slice) bool) Timeline {
	return slices.DeleteFunc(slices.Clone(t), func(s *Slice) bool { return !keep(s) })
}

// Named returns those of a category whose names start with a prefix.
func (t Timeline) Named(category, prefix string) Timeline {
	return t.Where(func(s *Slice) bool { return s.Category == category && strings.HasPrefix(s.Name, prefix) })
}

// One is Named where there must be exactly one.
func (t Timeline) One(tb testing.TB, category, prefix string) *Slice {
	tb.Helper()
	found := t.Named(category, prefix)
	if len(found) != 1 {
		tb.Fatalf("%d slices of category %s are named %s:\n%v", len(found), category, prefix, t)
	}
	return found[0]
}

func (t Timeline) String() string {
	var b strings.Builder
	for _, s := range t[:min(len(t), 100)] {
		fmt.Fprintln(&b, s)
	}
	return b.String()
}

type event struct {
	Ph, Cat, Name, Bp string
	Pid, Tid, ID      int
	Ts, Dur           float64
	Args              map[string]any
}

func duration(microseconds float64) time.Duration {
	return time.Duration(math.Round(microseconds * 1000))
}

// Path returns a place for a test's trace.
func Path(tb testing.TB) string {
	tb.Helper()
	if runtime.GOOS == "windows" {
		tb.Skip("the file stays open, so its folder could not be removed")
	}
	return filepath.Join(tb.TempDir(), "trace.json")
}

// Read requires the file to be valid JSON as it stands.
func Read(tb testing.TB, path string) Timeline {
	tb.Helper()
	var events []event
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &events)
	}
	if err != nil {
		tb.Fatalf("%s: %v", path, err)
	}
	if text[0] != '[' || text[len(text)-1] != ']' {
		tb.Fatal("there is something outside the array")
	}
	// At one time, whole slices come first, the longest first, and all else keeps the order of the file.
	slices.SortStableFunc(events, func(a, b event) int {
		return cmp.Or(cmp.Compare(a.Ts, b.Ts), cmp.Compare(b.Dur, a.Dur))
	})
	r := &reader{processes: map[int]string{}, threads: map[[2]int]*thread{}, arrows: map[int]*Slice{}}
	for _, e := range events {
		if err := r.take(&e); err != nil {
			tb.Fatalf("%+v: %v", e, err)
		}
	}
	if len(r.arrows) > 0 {
		tb.Fatalf("%d arrows have no end", len(r.arrows))
	}
	return r.timeline
}

type reader struct {
	timeline  Timeline
	processes map[int]string
	threads   map[[2]int]*thread
	arrows    map[int]*Slice
}

type thread struct {
	name       string
	outer, top *Slice
}

func (r *reader) take(e *event) error {
	id := [2]int{e.Pid, e.Tid}
	name, _ := e.Args["name"].(string)
	t := r.threads[id]
	switch {
	case e.Ph == "M" && e.Name == "process_name":
		r.processes[e.Pid] = name
	case e.Ph == "M" && e.Name == "thread_name":
		r.threads[id] = &thread{name: name}
	case e.Ph == "M":
	case t == nil || r.processes[e.Pid] == "":
		return fmt.Errorf("track %v has no name", id)
	case e.Ph == "X" || e.Ph == "B" || e.Ph == "i":
		return r.add(t, e)
	case e.Ph == "s" || e.Ph == "f" && e.Bp == "e":
		return r.bind(t, e)
	default:
		return fmt.Errorf("unknown phase %q", e.Ph)
	}
	return nil
}

func (r *reader) add(t *thread, e *event) error {
	s := &Slice{
		Process: r.processes[e.Pid], Track: t.name, Category: e.Cat, Name: e.Name, Args: e.Args,
		Start: duration(e.Ts), End: duration(e.Ts) + duration(e.Dur), Unfinished: e.Ph == "B",
	}
	if s.Unfinished {
		s.End = math.MaxInt64
	}
	if s.Name == "error" {
		s.Error, _ = e.Args["message"].(string)
	}
	switch inside := t.outer != nil && s.Start < t.outer.End; {
	case e.Ph == "X" && e.Dur <= 0:
		return fmt.Errorf("it lasts %v", e.Dur)
	case !inside:
		t.outer, r.timeline = s, append(r.timeline, s)
	case e.Ph != "i":
		return fmt.Errorf("it overlaps %v", t.outer)
	default:
		t.outer.Error = s.Error
	}
	t.top = s
	return nil
}

// bind ties an arrow to the slice that began last on its thread.
func (r *reader) bind(t *thread, e *event) error {
	switch from := r.arrows[e.ID]; {
	case t.top == nil || duration(e.Ts) > t.top.End:
		return fmt.Errorf("no slice of %s is there", t.name)
	case (from == nil) != (e.Ph == "s"):
		return fmt.Errorf("arrow %d starts twice, or ends before it starts", e.ID)
	case from == nil:
		r.arrows[e.ID] = t.top
	default:
		t.outer.After = append(t.outer.After, from)
		delete(r.arrows, e.ID)
	}
	return nil
}
