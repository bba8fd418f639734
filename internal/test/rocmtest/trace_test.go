//go:build linux && amd64

package rocmtest

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/trace/tracetest"
)

func TestTrace(t *testing.T) {
	onEachRuntime(t, func(t *testing.T, runtime hipRuntime) {
		path := filepath.Join(t.TempDir(), "trace.json")
		traced := func(program, name string) job {
			return job{
				program: hipProgram{name: program}.build(t, runtime), args: []string{name},
				env: []string{"DOORBELL_TRACE=" + path},
			}
		}

		// Two streams take 50 turns.
		traced("streams", "streamWaitsForEvent").pass(t)
		timeline := tracetest.Read(t, path)
		steps := timeline.Named("kernel", "step(unsigned int*, unsigned long, unsigned int)")
		if len(steps) != 50 {
			t.Fatalf("%d steps:\n%v", len(steps), timeline)
		}
		for i := 1; i < len(steps); i++ {
			s, before := steps[i], steps[i-1]
			// The first turns are held back. Later on, HIP drops the waits that are already over.
			if s.Start < before.End || s.Track == before.Track || i <= 3 && !slices.Contains(s.After, before) {
				t.Errorf("%v comes after %v, want %v", s, s.After, before)
			}
		}

		// Eight callbacks each follow a kernel.
		traced("streams", "callbacks").pass(t)
		timeline = tracetest.Read(t, path)
		for _, step := range timeline.Named("kernel", "step")[:8] {
			if !slices.ContainsFunc(timeline.Named("call", ""), func(s *tracetest.Slice) bool {
				return slices.Contains(s.After, step)
			}) {
				t.Errorf("no handler comes after %v:\n%v", step, timeline)
			}
		}

		traced("faults", "nullPointer").run(t)
		timeline = tracetest.Read(t, path)
		if s := timeline.One(t, "kernel", "scribble(int*, int)"); !strings.Contains(s.Error, "0x190") {
			t.Errorf("the error of %v is %q", s, s.Error)
		}

		traced("streams", "longStream").pass(t)
		if n := len(tracetest.Read(t, path).Named("kernel", "step")); n != 20000 {
			t.Errorf("%d steps, want 20000", n)
		}

		// A wait that is over before it begins is not recorded, so the program makes a hundred.
		traced("streams", "waitForEachLaunch").pass(t)
		timeline = tracetest.Read(t, path)
		if !slices.ContainsFunc(timeline.Named("sync", ""), func(s *tracetest.Slice) bool { return len(s.After) > 0 }) {
			t.Errorf("no wait is ended by the device:\n%v", timeline)
		}

		path = filepath.Join(path, "impossible")
		if o := traced("streams", "longStream").run(t); o.state.Success() || !strings.Contains(o.stderr, path) {
			t.Errorf("want an error that names the file: %v", o)
		}
	})
}
