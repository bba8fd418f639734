//go:build unix

package trace_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
	"github.com/doorbell/doorbell/internal/trace/tracetest"
)

const (
	roleVariable   = "TRACE_TEST_ROLE"
	deviceVariable = "TRACE_TEST_DEVICE"
	fileLimit      = 20_000
)

// roles are what child processes do. None closes its device.
var roles = map[string]func(*rig){
	"exit": func(r *rig) {
		r.run(r.q, "bump")
		for e := must.Get(r.q.Record()); !must.Get(e.Query()); {
			runtime.Gosched()
		}
	},
	"fault": func(r *rig) {
		open := r.block(r.q)
		r.run(r.q, "store_at", must.Get(doorbell.Alloc[uint32](r.dev, 1)), uint64(1)<<40)
		r.run(r.q, "bump")
		if open(); !errors.Is(r.q.Sync(r.ctx), doorbell.ErrFault) {
			r.Fatal("no fault")
		}
	},
	"kill": func(r *rig) {
		started, words := must.Get(r.dev.NewSignal(0)), must.Get(doorbell.AllocHost[uint32](r.dev, 1))
		words.Host()[0] = 1
		r.run(r.q, "bump")
		r.run(r.q, "await_words", words, started)
		must.OK(r, started.Sync(r.ctx, doorbell.Equal, 1))
		must.OK(r, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	},
	"full": func(r *rig) {
		must.OK(r, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: fileLimit, Max: fileLimit}))
		for range 1000 {
			r.run(r.q, "bump")
			must.OK(r, r.q.Sync(r.ctx))
		}
	},
}

func TestChild(t *testing.T) {
	role := roles[os.Getenv(roleVariable)]
	if role == nil {
		t.Skip("other tests run it")
	}
	role(newRig(t, os.Getenv(deviceVariable), os.Getenv("DOORBELL_TRACE")))
	syscall.Exit(0)
}

func child(t *testing.T, role, device, path string) (output string, pid int) {
	t.Helper()
	cmd := testenv.Self(t, "-test.run=^TestChild$", "-test.timeout=1m")
	cmd.Env = append(os.Environ(), roleVariable+"="+role, deviceVariable+"="+device, "DOORBELL_TRACE="+path)
	out, err := cmd.CombinedOutput()
	if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); role == "kill" && status.Signal() == syscall.SIGKILL {
		err = nil
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return string(out), cmd.Process.Pid
}

func TestProgramEndsWithoutClose(t *testing.T) {
	onEachDevice(t, func(t *testing.T, device string) {
		after := func(role string) tracetest.Timeline {
			path := tracetest.Path(t)
			child(t, role, device, path)
			return tracetest.Read(t, path)
		}
		if s := after("exit").One(t, "kernel", "bump"); s.Unfinished {
			t.Errorf("%v is unfinished", s)
		}
		fault := after("fault")
		if s := fault.One(t, "kernel", "store_at"); !strings.Contains(s.Error, "store_at") {
			t.Errorf("the error of %v is %q", s, s.Error)
		}
		if len(fault.Named("kernel", "bump")) > 0 {
			t.Errorf("work behind the fault shows:\n%v", fault)
		}
		killed := after("kill")
		if killed.One(t, "kernel", "bump").Unfinished || !killed.One(t, "kernel", "await_words").Unfinished {
			t.Errorf("only the second kernel was running:\n%v", killed)
		}
	})
}

func TestFullDiskIsSaidOnce(t *testing.T) {
	path := tracetest.Path(t)
	out, _ := child(t, "full", "soft", path)
	if strings.Count(out, "\n") != 1 || !strings.HasPrefix(out, "doorbell: trace: "+path) {
		t.Errorf("the program printed %q", out)
	}
	if n := len(tracetest.Read(t, path).Named("kernel", "bump")); n == 0 || n > fileLimit/100 {
		t.Errorf("%d kernels", n)
	}
}

func TestDevicesAndProcessesShareAPath(t *testing.T) {
	path := tracetest.Path(t)
	link := filepath.Join(t.TempDir(), "link.json")
	must.OK(t, errors.Join(os.WriteFile(path, make([]byte, 1<<20), 0o666), os.Symlink(path, link)))
	use := func(path string) {
		r := newRig(t, "soft", path)
		r.run(r.q, "bump")
		must.OK(r, errors.Join(r.q.Sync(r.ctx), r.dev.Close()))
	}
	expect := func(path string, want int) {
		t.Helper()
		if timeline := tracetest.Read(t, path); len(timeline.Named("kernel", "bump")) != want {
			t.Errorf("want %d kernels:\n%v", want, timeline)
		}
	}
	use(path)
	_, pid := child(t, "exit", "soft", path)
	expect(strings.TrimSuffix(path, "json")+strconv.Itoa(pid)+".json", 1)
	_, pid = child(t, "exit", "soft", path+".%p")
	expect(path+"."+strconv.Itoa(pid), 1)
	use(link)
	expect(path, 2)

	for _, spoil := range []func() error{
		func() error { return os.Remove(path) },
		func() error { return os.Truncate(path, 10) },
	} {
		must.OK(t, spoil())
		use(path)
		expect(path, 1)
	}
}

func TestPathThatCannotBeWritten(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	must.OK(t, syscall.Mkfifo(pipe, 0o666))
	for path, kind := range map[string]error{
		filepath.Join(dir, "absent", "trace.json"): fs.ErrNotExist,
		dir:  doorbell.ErrInvalidArgument,
		pipe: doorbell.ErrInvalidArgument,
	} {
		_, err := doorbell.Open("soft", doorbell.WithTrace(path))
		must.Fail(t, err, kind, "trace to "+path)
	}
}

func TestMemoryStaysFlat(t *testing.T) {
	onEach(t, func(r *rig) {
		heap := func() int64 {
			must.OK(r, r.dev.Sync(r.ctx))
			return testenv.LiveHeap()
		}
		bump, queues := must.Get(r.program.Kernel("bump")), [...]*doorbell.Queue{r.q, must.Get(r.dev.NewQueue())}
		idle := must.Get(r.dev.NewQueue())
		launch := func(n int) {
			for i := range n {
				q := queues[i/10%2]
				if i%10 == 0 {
					e := must.Get(queues[1-i/10%2].Record())
					must.OK(r, errors.Join(q.Wait(e), idle.Wait(e)))
				}
				must.OK(r, q.Launch(r.ctx, bump, one))
			}
		}
		open := r.block(r.q) // so that the backlogs reach their full size
		launch(6000)
		open()
		early := heap()
		launch(*launches)
		late := heap()
		r.Logf("%d launches: heap from %d to %d bytes, file %d", *launches, early, late, must.Get(os.Stat(r.path)).Size())
		if late > early+3<<20 { // a slice that was kept would be 200 bytes
			r.Error("memory use grew")
		}
	})
}

func BenchmarkLaunch(b *testing.B) {
	for _, info := range must.Get(doorbell.Devices()) {
		for _, mode := range []string{"off", "traced"} {
			for name, between := range map[string]int{"burst": 1 << 30, "round trip": 1} {
				b.Run(info.Backend+"/"+mode+"/"+name, func(b *testing.B) {
					r := newRig(b, info.Name, map[string]string{"traced": tracetest.Path(b)}[mode])
					bump := must.Get(r.program.Kernel("bump"))
					b.ReportAllocs()
					b.ResetTimer()
					for i := 1; i <= b.N; i++ {
						err := r.q.Launch(r.ctx, bump, one)
						if err == nil && (i%between == 0 || i == b.N) {
							err = r.q.Sync(r.ctx)
						}
						must.OK(b, err)
					}
				})
			}
		}
	}
}
